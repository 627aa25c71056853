//! Keeps what repositories inside a worktree hold: submodules, and those that an agent made or cloned.
//!
//! Their objects go into a snapshot as one pack file each, stored as a blob. Fetching them would mix a foreign
//! history into the user's repository, and fails for shallow clones.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flightdeck_domain::Snapshot;
use serde::{Deserialize, Serialize};

use super::command::{joined, object_ids, path};
use super::layout::{Checkout, common_dir, scratch_name};
use super::{GitError, Repo};

/// A file in a submodule's git folder: the commit that we filled it at, then the other tips that came with it.
pub(super) const BORROWED: &str = "flightdeck-borrowed";

/// What a snapshot knows beyond its tree. It is the body of the snapshot commit's message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    /// The commits of a merge that was not yet committed.
    pub merging: Vec<String>,
    /// There are repositories inside the worktree, listed below or not.
    pub has_nested: bool,
    /// By [`key`] of the path in the worktree. A submodule that is just as we filled it is not listed.
    pub nested: BTreeMap<String, Kept>,
    /// A repository that the agent made in place of the worktree's `.git` file. Only its commits are kept here.
    pub replacement: Option<Kept>,
    /// The copied files that the agent edited, by [`key`].
    pub edited_copies: BTreeSet<String>,
    /// The result's tree with those files in it, if there are any.
    pub with_copies: Option<String>,
    /// The other branches that the agent made or moved.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub branches: BTreeMap<String, String>,
    /// The oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stashes: Vec<String>,
    /// Commits that HEAD has been at, and that nothing else reaches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_behind: Vec<String>,
    /// A tree of what the agent wrote where git does not look.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored: Option<String>,
    /// A tree of the content that only the index had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staged: Option<String>,
    /// Trees of what was written while the worktree was torn down.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub late: Vec<String>,
    /// A tree of the content of the agent's LFS files, which `git lfs prune` would take from the user's store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub large: Option<String>,
}

/// Paths need not be UTF-8, and JSON must be.
pub(super) fn key(path: &Path) -> String {
    hex::encode(path.as_os_str().as_bytes())
}

pub(super) fn unkey(key: &str) -> PathBuf {
    path(&hex::decode(key).unwrap_or_default())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Kept {
    pub history: History,
    /// A commit of the files as they were: HEAD itself, unless there was uncommitted work. The gitlink names it.
    pub files: String,
    /// A remote-tracking branch reached HEAD.
    pub published: bool,
    /// The blob that holds the pack.
    pub pack: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct History {
    pub head: Option<String>,
    pub branch: Option<String>,
    pub refs: BTreeMap<String, String>,
    /// The oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stashes: Vec<String>,
    /// What the pack leaves out, because the submodule's source has it. See [`BORROWED`].
    pub borrowed: Vec<String>,
    /// Where a shallow clone's history ends.
    pub shallow: String,
    /// It is a worktree of the project itself, so the snapshot keeps its HEAD as a parent and borrows from there.
    pub shared: bool,
}

impl History {
    pub fn tips(&self) -> BTreeSet<&String> {
        self.head
            .iter()
            .chain(self.refs.values())
            .chain(&self.stashes)
            .collect()
    }

    pub fn is_as_borrowed(&self) -> bool {
        let borrowed: BTreeSet<_> = self.borrowed.iter().collect();
        self.head.is_some()
            && self.head.as_ref() == self.borrowed.first()
            && self.tips().is_subset(&borrowed)
    }

    /// Input for a revision walk over all that only this repository has.
    fn own_revisions(&self, and: Option<&String>) -> String {
        let wanted = self
            .tips()
            .into_iter()
            .chain(and)
            .map(|tip| format!("{tip}\n"));
        wanted
            .chain(self.borrowed.iter().map(|tip| format!("^{tip}\n")))
            .collect()
    }
}

impl Manifest {
    /// The tree that is written when `snapshot` is turned back into files.
    pub fn files_of<'a>(&'a self, snapshot: &'a Snapshot) -> &'a str {
        self.with_copies
            .as_deref()
            .unwrap_or(snapshot.tree.as_str())
    }

    /// The trees that it names, other than the result's.
    pub fn trees(&self) -> impl Iterator<Item = &String> {
        [&self.with_copies, &self.ignored, &self.staged, &self.large]
            .into_iter()
            .flatten()
            .chain(&self.late)
    }

    pub fn message(&self) -> String {
        format!("Flightdeck snapshot\n\n{}\n", serde_json::json!(self))
    }
}

impl Repo {
    pub(super) async fn manifest(&self, snapshot: &Snapshot) -> Result<Manifest, GitError> {
        if snapshot.is_plain_commit() {
            return Ok(Manifest::default());
        }
        let commit = self
            .git()
            .words("cat-file commit")
            .arg(snapshot.commit.as_str())
            .text()
            .await?;
        serde_json::from_str(commit.lines().last().unwrap_or_default()).map_err(|error| {
            GitError::Failed {
                command: "cat-file".into(),
                said: format!("{} is not a snapshot: {error}", snapshot.commit),
            }
        })
    }

    pub(super) async fn history(&self, nested: &Checkout) -> Result<History, GitError> {
        let git = self.git_in(nested);
        let ([head], branch, refs) = tokio::try_join!(
            git.clone().resolve(["HEAD"]),
            git.clone().head_branch(),
            git.refs(&[])
        )?;
        let mut borrowed = object_ids(
            &self
                .host
                .read(&nested.git_dir.join(BORROWED))
                .await?
                .unwrap_or_default(),
        );
        let shallow = object_ids(
            &self
                .host
                .read(&nested.git_dir.join("shallow"))
                .await?
                .unwrap_or_default(),
        )
        .join("\n");
        if !borrowed.is_empty() {
            // A tip that was since deleted and collected would stop every revision walk.
            let check = self
                .git_in(nested)
                .words("cat-file --batch-check=%(objectname)");
            let known = check.stdin(borrowed.join("\n") + "\n").text().await?;
            borrowed = known
                .lines()
                .filter(|line| !line.contains(' '))
                .map(str::to_owned)
                .collect();
        }
        let shared = common_dir(&*self.host, &nested.git_dir).await? == self.common_dir().await?;
        if shared {
            borrowed.extend(head.clone());
        }
        let mut refs = refs
            .into_iter()
            .filter(|(name, _)| !shared || Some(name) == branch.as_ref())
            .collect();
        let stashes = self.git_in(nested).take_stashes(&mut refs).await?;
        Ok(History {
            head,
            branch,
            refs,
            stashes,
            borrowed,
            shallow,
            shared,
        })
    }

    /// About how many bytes [`Repo::keep_nested`] would store for the commits.
    pub(super) async fn history_size(
        &self,
        nested: &Checkout,
        history: &History,
    ) -> Result<u64, GitError> {
        if history.is_as_borrowed() || history.tips().is_empty() {
            return Ok(0);
        }
        let walk = self
            .git_in(nested)
            .words("rev-list --objects --disk-usage --stdin");
        Ok(walk
            .stdin(history.own_revisions(None))
            .text()
            .await?
            .parse()
            .unwrap_or(0))
    }

    /// Stores a nested repository whose files are `tree`. Returns the commit for its gitlink, and its entry in the
    /// manifest if it needs one.
    pub(super) async fn keep_nested(
        &self,
        nested: &Checkout,
        scratch: &Path,
        history: History,
        tree: &str,
        before: Option<&Kept>,
    ) -> Result<(String, Option<Kept>), GitError> {
        let git = self.git_in(nested);
        let [committed] = git.clone().resolve(["HEAD^{tree}"]).await?;
        let head = history.head.as_deref();
        let files = match head.filter(|_| committed.as_deref() == Some(tree)) {
            Some(head) if history.is_as_borrowed() => return Ok((head.to_owned(), None)),
            Some(head) => head.to_owned(),
            None => {
                git.clone()
                    .record(tree, head.as_slice(), "Uncommitted work\n")
                    .await?
            }
        };
        if let Some(same) =
            before.filter(|before| before.history == history && before.files == files)
        {
            return Ok((files, Some(same.clone())));
        }
        let published = head.is_some()
            && !git
                .clone()
                .refs(&["--contains=HEAD", "refs/remotes"])
                .await?
                .is_empty();
        // git writes a pack among its objects and then renames it, which cannot be done from one mount to another.
        let objects = joined(
            common_dir(&*self.host, &nested.git_dir)
                .await?
                .join("objects"),
            "\n",
        );
        self.host
            .write(&scratch.join("info/alternates"), objects.as_bytes())
            .await?;
        let git = git.env("GIT_OBJECT_DIRECTORY", scratch.to_string_lossy());
        let pack = git
            .config("pack.packSizeLimit=0")
            .words("pack-objects --quiet --revs --threads=1");
        let name = pack
            .arg(scratch.join("kept"))
            .stdin(history.own_revisions(Some(&files)))
            .text()
            .await?;
        let store = self.git().words("hash-object -w --no-filters --");
        let pack = store
            .arg(scratch.join(format!("kept-{name}.pack")))
            .text()
            .await?;
        Ok((
            files.clone(),
            Some(Kept {
                history,
                files,
                published,
                pack,
            }),
        ))
    }

    /// The repository that has taken the place of the worktree's `.git` file, if there is one and it has commits.
    pub(super) async fn replacement(
        &self,
        worktree: &Checkout,
    ) -> Result<Option<(Checkout, History)>, GitError> {
        let checkout = Checkout {
            path: worktree.path.clone(),
            git_dir: worktree.path.join(".git"),
        };
        if !self.exists(&checkout.git_dir.join("HEAD")).await? {
            return Ok(None);
        }
        let history = self.history(&checkout).await?;
        Ok((!history.tips().is_empty()).then_some((checkout, history)))
    }

    /// Stores that repository's commits. Once it has given way to the worktree again, `before` is handed on.
    pub(super) async fn keep_replacement(
        &self,
        worktree: &Checkout,
        before: Option<Kept>,
        scratches: &mut Vec<PathBuf>,
    ) -> Result<Option<Kept>, GitError> {
        let Some((checkout, history)) = self.replacement(worktree).await? else {
            return Ok(before);
        };
        let scratch = worktree.git_dir.join(scratch_name());
        scratches.push(scratch.clone());
        self.host.create_folder(&scratch).await?;
        let tree = match self.git_in(&checkout).resolve(["HEAD^{tree}"]).await? {
            [Some(tree)] => tree,
            [None] => self.git_in(&checkout).arg("mktree").text().await?,
        };
        Ok(self
            .keep_nested(&checkout, &scratch, history, &tree, before.as_ref())
            .await?
            .1)
    }

    /// Puts back the commits and refs of `kept` in a repository that has what it borrowed.
    pub(super) async fn unpack(&self, nested: &Checkout, kept: &Kept) -> Result<(), GitError> {
        let History {
            head,
            branch,
            refs,
            borrowed,
            shallow,
            ..
        } = &kept.history;
        let git = self.git_in(nested);
        // A private index holding only the blob lets git write it out, however large, as a file.
        let index = nested.git_dir.join(scratch_name());
        let common = self.common_dir().await?;
        let packs = Checkout {
            path: nested.git_dir.join("objects/pack"),
            git_dir: common,
        };
        let name = format!("pack-{}.pack", kept.pack);
        let writer = self
            .git_in(&packs)
            .index(&index)
            .config("core.splitIndex=false")
            .config("core.autocrlf=false");
        let writer = writer.config("core.attributesFile=/dev/null");
        writer
            .clone()
            .words("update-index --add --cacheinfo")
            .arg(format!("100644,{},{name}", kept.pack))
            .run()
            .await?;
        writer.words("checkout-index --all").run().await?;
        self.host.remove(&index).await?;
        git.clone()
            .arg("index-pack")
            .arg(packs.path.join(name))
            .run()
            .await?;

        for (file, lines) in [
            ("shallow", shallow.clone()),
            (BORROWED, borrowed.join("\n")),
        ] {
            if !lines.is_empty() {
                self.host
                    .write(&nested.git_dir.join(file), (lines + "\n").as_bytes())
                    .await?;
            }
        }
        let updates = refs
            .iter()
            .map(|(name, object)| format!("option no-deref\nupdate {name} {object}\n"));
        git.clone()
            .words("update-ref --stdin")
            .stdin(updates.collect::<String>())
            .run()
            .await?;
        git.clone().put_stashes(&kept.history.stashes).await?;
        match (branch, head) {
            (Some(branch), _) => git.words("symbolic-ref HEAD").arg(branch).run().await,
            (None, Some(head)) => {
                git.words("update-ref --no-deref HEAD")
                    .arg(head)
                    .run()
                    .await
            }
            (None, None) => Ok(()),
        }
    }
}
