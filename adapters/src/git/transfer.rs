//! Carries objects and files from one repository to another, through the server. No remote is needed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flightdeck_domain::boxed;

use super::command::{Git, last_words};
use super::layout::{Checkout, scratch_name};
use super::sync::VERBATIM;
use super::{GitError, Repo};

/// The most that is in memory, or on a link, at once.
const PART: usize = 4 << 20;
const MOST_LOOSE: u32 = 100;

impl Repo {
    /// Has `to` keep `object`, and all that it reaches, under `refs/flightdeck/<folder>/`.
    #[boxed]
    pub async fn ship(&self, to: &Repo, folder: &str, object: &str) -> Result<(), GitError> {
        let theirs = to.git().refs(&["refs/flightdeck", "refs/heads"]).await?;
        if theirs.iter().any(|(_, held)| held == object) {
            to.keep(folder, object).await?;
            return to.flush(&[]).await;
        }
        let shared = self.present(theirs.iter().map(|(_, held)| held)).await?;
        self.ship_beyond(
            to,
            folder,
            object,
            &Vec::from_iter(shared.iter().map(String::as_str)),
        )
        .await?;
        to.flush(&[]).await
    }

    /// Like [`Repo::ship`], where both are known to have all that `shared` reaches.
    pub(super) async fn ship_beyond(
        &self,
        to: &Repo,
        folder: &str,
        object: &str,
        shared: &[&str],
    ) -> Result<(), GitError> {
        let walk = format!(
            "{object}\n{}",
            String::from_iter(shared.iter().map(|held| format!("^{held}\n")))
        );
        self.send_pack(
            to,
            self.git()
                .words("pack-objects --quiet --revs")
                .stdin(walk.clone()),
        )
        .await?;
        match to
            .git()
            .words("rev-list --objects --quiet --stdin")
            .stdin(walk)
            .output()
            .await?
        {
            checked if checked.code == Some(0) => to.keep(folder, object).await,
            checked => Err(GitError::Incomplete(last_words(&checked.stderr))),
        }
    }

    /// Those of `objects` that this repository has.
    pub(super) async fn present(
        &self,
        objects: impl Iterator<Item = &String>,
    ) -> Result<Vec<String>, GitError> {
        let asked = String::from_iter(objects.map(|object| format!("{object}\n")));
        let found = self
            .git()
            .words("cat-file --batch-check=%(objectname)")
            .stdin(asked)
            .text()
            .await?;
        Ok(found
            .lines()
            .filter(|line| !line.contains(' '))
            .map(str::to_owned)
            .collect())
    }

    pub(super) async fn send_pack(&self, to: &Repo, pack: Git<'_>) -> Result<(), GitError> {
        if let (whole, false) = pack.clone().arg("--stdout").window(0, PART).await? {
            // As git does for a fetch: a file for each of many objects is slow, and a pack for each few is litter.
            let count = whole
                .get(8..12)
                .and_then(|it| it.try_into().ok())
                .map_or(0, u32::from_be_bytes);
            let take_in = if count < MOST_LOOSE {
                "unpack-objects -q"
            } else {
                "index-pack --stdin"
            };
            return to.git().words(take_in).stdin(whole).run().await;
        }
        let here = self.common_dir().await?.join(scratch_name());
        let there = to.common_dir().await?.join(scratch_name());
        let sent = async {
            self.host.create_folder(&here).await?;
            for name in pack.arg(here.join("pack")).text().await?.lines() {
                self.send_file(to, &here.join(format!("pack-{name}.pack")), &there)
                    .await?;
                let take_in = "cat part-* | git --git-dir=.. --work-tree=. index-pack --stdin >/dev/null && rm part-*";
                to.shell(&there, take_in, [""; 0]).await?;
            }
            Ok(())
        };
        let sent = sent.await;
        let tidied = self
            .host
            .remove(&here)
            .await
            .and(to.host.remove(&there).await);
        sent.and(Ok(tidied?))
    }

    /// As numbered parts in `folder`.
    async fn send_file(&self, to: &Repo, file: &Path, folder: &Path) -> Result<(), GitError> {
        for number in 0.. {
            let args = [
                file.into(),
                (number * PART + 1).to_string().into(),
                PathBuf::from(PART.to_string()),
            ];
            let part = self
                .shell(&self.root, r#"tail -c "+$2" "$1" | head -c "$3""#, &args)
                .await?;
            to.host
                .write(&folder.join(format!("part-{number:08}")), &part)
                .await?;
            if part.len() < PART {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn is_beside(&self, other: &Repo) -> bool {
        Arc::ptr_eq(&self.host, &other.host)
    }

    /// Copies the files and links `names` from a folder here to one on the host of `to`. Between hosts they travel as
    /// one pack, by way of two throwaway repositories, and only their owner can read them afterwards.
    pub(super) async fn send_files(
        &self,
        from: &Path,
        names: &[PathBuf],
        to: &Repo,
        into: &Path,
    ) -> Result<(), GitError> {
        if names.is_empty() || self.is_beside(to) {
            return Ok(self.host.copy(from, into, names).await?);
        }
        let here = self.bare(&self.common_dir().await?.join(scratch_name()));
        let there = to.bare(&to.common_dir().await?.join(scratch_name()));
        let sent = async {
            for store in [&here, &there] {
                store.found(&store.root, "none").await?;
                store
                    .host
                    .write(&store.root.join("info/attributes"), VERBATIM)
                    .await?;
            }
            let git = here.git_in(&Checkout {
                path: from.into(),
                git_dir: here.root.clone(),
            });
            git.clone()
                .words("update-index --add -z --stdin")
                .records(names)
                .run()
                .await?;
            let tree = git.arg("write-tree").text().await?;
            here.send_pack(
                &there,
                here.git()
                    .words("pack-objects --quiet --revs --window=0")
                    .stdin(format!("{tree}\n")),
            )
            .await?;
            let lay_out = r#"umask 077 && mkdir -p "$2" && export GIT_DIR="$PWD" GIT_WORK_TREE="$2" && cd "$2" &&
                git -c core.hooksPath=/dev/null read-tree "$1" && git checkout-index --all --force"#;
            there
                .shell(&there.root, lay_out, [tree.as_ref(), into])
                .await
                .map(drop)
        };
        let sent = sent.await;
        let tidied = self
            .host
            .remove(&here.root)
            .await
            .and(to.host.remove(&there.root).await);
        sent.and(Ok(tidied?))
    }
}
