//! Migrates a worktree of format 1, which was a linked worktree of the user's repository, where it lies.
//!
//! Its files are not touched. Until its `.git` file is rewritten the old record is whole, so a crash only repeats this.

use std::path::{Path, PathBuf};

use super::command::under;
use super::inheritance::CopyKind;
use super::layout::{Checkout, READY};
use super::workdir::{Head, state_of};
use super::{GitError, Repo};

/// Where format 1 had its worktrees, in the project's root.
pub const FORMAT_1_FOLDER: &str = ".pkt-worktrees";

/// The files of git's record that tie it to the user's repository. All others describe the worktree.
const TIES: [&str; 8] = [
    "HEAD",
    "commondir",
    "config.worktree",
    "gitdir",
    "locked",
    "modules",
    "reftable",
    READY,
];

/// `git submodule` put its repositories in the record, which is about to go. Each moves into its own folder.
const FREE_SUBMODULES: &str = r#"[ -d "$1/modules" ] || exit 0
    find . -depth -mindepth 2 -name .git -type f -exec sh -ec 'record=$1; shift; for link; do
        folder=$(git rev-parse --resolve-git-dir "$link") || continue
        case $folder in "$record"/modules/*)
            cp -Rp "$folder" "$link.new" && rm "$link" && mv "$link.new" "$link"
            git config --file "$link/config" --unset core.worktree || : ;;
        esac
    done' sh "$1" {} +"#;

impl Repo {
    /// Whether `path` is a worktree of today's format by now.
    pub(super) async fn upgrade(&self, path: &Path) -> Result<bool, GitError> {
        let _turn = self.turn(&path.to_string_lossy()).await;
        if self.exists(&state_of(path).join(READY)).await? {
            return Ok(true);
        }
        let Some(old) = self.registration(path).await? else {
            return Ok(false);
        };
        if !self.exists(&old.git_dir.join(READY)).await? {
            return Ok(false);
        }
        let branch = format!("pkt/{}", path.file_name().unwrap_or_default().display());
        let git = self.git_in(&old);
        let [head, tip] = git
            .clone()
            .resolve(["HEAD", &format!("refs/heads/{branch}")])
            .await?;
        let Some(commit) = tip.as_ref().or(head.as_ref()) else {
            return Ok(false);
        };
        let head_file = git
            .clone()
            .head_branch()
            .await?
            .map(|name| format!("ref: {name}"))
            .or(head.clone());

        let new = Checkout {
            path: path.into(),
            git_dir: state_of(path).join("git"),
        };
        self.host.remove(&state_of(path)).await?;
        self.start_workdir(
            &new,
            &Head {
                branch: &branch,
                commit,
                base_branch: "",
            },
            CopyKind::Worktree,
        )
        .await?;
        let mut own = self.host.list(&old.git_dir).await?;
        own.retain(|name| {
            !TIES.iter().any(|tie| name == Path::new(tie)) && name != Path::new("refs")
        });
        self.host.copy(&old.git_dir, &new.git_dir, &own).await?;
        self.host
            .write(
                &new.git_dir.join("HEAD"),
                (head_file.unwrap_or_default() + "\n").as_bytes(),
            )
            .await?;

        // What it has staged or committed lies in the user's repository, where only the record keeps it.
        let staged = git.words("ls-files -z --stage").bytes().await?;
        let blobs = super::command::records(&staged).filter_map(super::command::fields_and_path);
        let blobs = blobs.filter(|(fields, _)| fields[0] != super::objects::GITLINK);
        let entries = blobs
            .enumerate()
            .map(|(number, (fields, _))| format!("100644 blob {}\t{number}\n", fields[1]));
        let tree = self
            .git()
            .words("mktree --missing")
            .stdin(String::from_iter(entries))
            .text()
            .await?;
        let keeper = self
            .git()
            .record(
                &tree,
                head.as_deref().as_slice(),
                "Staged before the upgrade\n",
            )
            .await?;
        self.keep("replaced", &keeper).await?;

        self.shell(path, FREE_SUBMODULES, [&old.git_dir]).await?;
        if self.worktree_exists(path).await {
            self.link(&new).await?;
        }
        self.mark_ready(path).await?;
        self.host
            .remove_all(&[old.git_dir.join("gitdir"), old.git_dir])
            .await?;
        Ok(true)
    }

    /// git's record of the worktree at `path`, also when the folder or its `.git` file is gone or the project moved.
    pub(super) async fn registration(&self, path: &Path) -> Result<Option<Checkout>, GitError> {
        let registered = self.registered().await?;
        if let Some(found) = registered.iter().find(|checkout| checkout.path == path) {
            return Ok(Some(found.clone()));
        }
        // After a move, a record keeps the worktree's name but points to where nothing is any more.
        for old in registered
            .into_iter()
            .filter(|checkout| checkout.path.file_name() == path.file_name())
        {
            if self.exists(&old.git_dir.join(READY)).await? && !self.exists(&old.path).await? {
                return Ok(Some(Checkout {
                    path: path.into(),
                    ..old
                }));
            }
        }
        Ok(None)
    }

    /// Removes the worktree or the stage that format 1 had in place of `path`, if there is one.
    pub(super) async fn remove_registered(&self, path: &Path) -> Result<(), GitError> {
        let inside: PathBuf = self
            .root
            .join(FORMAT_1_FOLDER)
            .join(path.file_name().unwrap_or_default());
        let is_stage = path.extension().is_some();
        for old in self.registered().await? {
            if old.path == path || (is_stage && old.path == inside) {
                let record = under(&old.git_dir, [READY, "gitdir"]);
                self.host
                    .remove_all(&[record[0].clone(), old.path, record[1].clone(), old.git_dir])
                    .await?;
            }
        }
        Ok(())
    }
}
