//! Committed objects and the refs that name them.

use std::path::{Path, PathBuf};

use flightdeck_domain::{CommitId, TreeId, boxed};

use super::command::{Git, fields_and_path, records};
use super::{GitError, Repo};

pub(super) const GITLINK: &str = "160000";
pub(super) const SYMLINK: &str = "120000";
/// The address in the commits that [`Git::record`] makes.
pub(super) const BOOKKEEPER: &str = "flightdeck@localhost";

pub(super) struct TreeEntry {
    pub mode: String,
    pub object: String,
    pub path: PathBuf,
}

impl Repo {
    /// The file at `path` in `commit`. `None` when there is no such file.
    #[boxed]
    pub async fn read_file(
        &self,
        commit: &CommitId,
        path: &str,
    ) -> Result<Option<Vec<u8>>, GitError> {
        if let Some(root) = self.host.local_path(&self.root) {
            let commit = commit.clone();
            let path = path.to_owned();
            if let Ok(Ok(found)) =
                tokio::task::spawn_blocking(move || read_in_process(&root, &commit, &path)).await
            {
                return Ok(found);
            }
        }
        self.read_by_program(commit, path).await
    }

    /// The files and folders at the top of `commit`.
    pub async fn top_names(&self, commit: &CommitId) -> Result<Vec<String>, GitError> {
        let listed = self
            .git()
            .words("ls-tree --name-only -z")
            .arg(commit.as_str())
            .listed()
            .await?;
        Ok(listed
            .iter()
            .map(|name| name.to_string_lossy().into_owned())
            .collect())
    }

    pub(super) async fn read_by_program(
        &self,
        commit: &CommitId,
        path: &str,
    ) -> Result<Option<Vec<u8>>, GitError> {
        let Some(content) = self.content_of(commit.as_str(), Path::new(path)).await? else {
            return Ok(None);
        };
        Ok(Some(content.bytes().await?))
    }

    /// The first `limit` bytes of the file at `path` in `tree`. `None` when there is no such file.
    #[boxed]
    pub async fn read_start(
        &self,
        tree: &TreeId,
        path: &Path,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, GitError> {
        let Some(content) = self.content_of(tree.as_str(), path).await? else {
            return Ok(None);
        };
        Ok(Some(content.window(0, limit).await?.0))
    }

    /// The command that prints a file of a commit or a tree.
    async fn content_of(&self, holder: &str, path: &Path) -> Result<Option<Git<'_>>, GitError> {
        let entries = self
            .git()
            .words("ls-tree -z")
            .arg(holder)
            .paths([path])
            .entries()
            .await?;
        let file = entries
            .iter()
            .find(|entry| entry.path == path && !matches!(&*entry.mode, "040000" | GITLINK));
        Ok(file.map(|file| self.git().words("cat-file blob").arg(&file.object)))
    }

    /// The commit of exactly this local branch: `main~1` is no branch.
    pub(super) async fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>, GitError> {
        let name = format!("refs/heads/{branch}");
        let matching = self.git().refs(&[&name.replace('\0', " ")]).await?;
        Ok(matching
            .into_iter()
            .find(|(listed, _)| *listed == name)
            .map(|(_, commit)| commit.into()))
    }

    pub(super) async fn require_branch(&self, branch: &str) -> Result<CommitId, GitError> {
        self.branch_tip(branch)
            .await?
            .ok_or_else(|| GitError::UnknownBranch(branch.to_owned()))
    }

    /// Keeps `commit` alive under `refs/flightdeck/<folder>/`. The ref is named for the commit, so it never moves.
    pub(super) async fn keep(&self, folder: &str, commit: &str) -> Result<(), GitError> {
        self.set_own_ref(&format!("refs/flightdeck/{folder}/{commit}"), commit)
            .await
    }

    pub(super) async fn set_own_ref(&self, name: &str, commit: &str) -> Result<(), GitError> {
        let update = self.git().arg("update-ref").args([name, commit]);
        if update.clone().run().await.is_err() {
            // git has waited for the lock already, and only we write here: a killed git of ours left it.
            self.host
                .remove(&self.common_dir().await?.join(format!("{name}.lock")))
                .await?;
            update.run().await?;
        }
        Ok(())
    }
}

/// Fails for what libgit2 cannot read: reftable, SHA-256, and objects that a partial clone has yet to fetch.
pub(super) fn read_in_process(
    root: &Path,
    commit: &CommitId,
    path: &str,
) -> Result<Option<Vec<u8>>, git2::Error> {
    let repository = git2::Repository::open(root)?;
    let mut tree = repository.find_commit(commit.as_str().parse()?)?.tree()?;
    let mut names = path.split('/').peekable();
    // By hand, since `get_path` reports a missing object as it does a missing name.
    while let Some((object, kind)) = names
        .next()
        .and_then(|name| tree.get_name(name).map(|e| (e.id(), e.kind())))
    {
        match (kind, names.peek()) {
            (Some(git2::ObjectType::Blob), None) => {
                return Ok(Some(repository.find_blob(object)?.content().to_vec()));
            }
            (Some(git2::ObjectType::Tree), Some(_)) => tree = repository.find_tree(object)?,
            _ => break,
        }
    }
    Ok(None)
}

impl Git<'_> {
    /// The object that each name stands for, if any, from one process.
    pub async fn resolve<const N: usize>(
        self,
        names: [&str; N],
    ) -> Result<[Option<String>; N], GitError> {
        let answers = self
            .words("cat-file --batch-check=%(objectname)")
            .stdin(names.join("\n") + "\n")
            .text()
            .await?;
        let mut answers = answers.lines();
        Ok(names.map(|_| {
            answers
                .next()
                .filter(|answer| !answer.contains(' '))
                .map(str::to_owned)
        }))
    }

    /// The name and object of each ref that `for-each-ref` lists with these `filters`.
    pub async fn refs(self, filters: &[&str]) -> Result<Vec<(String, String)>, GitError> {
        let listing = self
            .args(["for-each-ref", "--format=%(refname) %(objectname)"])
            .args(filters)
            .text()
            .await?;
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(a, b)| (a.into(), b.into()))
            .collect())
    }

    /// The full name of the branch that is checked out, even if it has no commit yet.
    pub async fn head_branch(self) -> Result<Option<String>, GitError> {
        self.words("symbolic-ref --quiet HEAD")
            .optional_text()
            .await
    }

    #[boxed]
    pub async fn is_ancestor(&self, ancestor: &str, of: &str) -> Result<bool, GitError> {
        Ok(ancestor == of
            || self
                .clone()
                .words("merge-base --is-ancestor")
                .args([ancestor, of])
                .answer()
                .await?
                .1)
    }

    /// What an `ls-tree -z` lists.
    pub async fn entries(self) -> Result<Vec<TreeEntry>, GitError> {
        let listing = self.bytes().await?;
        let entries = records(&listing)
            .filter_map(fields_and_path)
            .filter_map(|(fields, path)| match fields[..] {
                [mode, _, object] => Some(TreeEntry {
                    mode: mode.into(),
                    object: object.into(),
                    path,
                }),
                _ => None,
            });
        Ok(entries.collect())
    }

    /// A commit for our own books. It needs no identity or key, and the same input always gives the same commit.
    pub async fn record(
        self,
        tree: &str,
        parents: &[&str],
        message: &str,
    ) -> Result<String, GitError> {
        let mut git = self
            .config("i18n.commitEncoding=UTF-8")
            .words("commit-tree --no-gpg-sign")
            .arg(tree);
        for role in ["AUTHOR", "COMMITTER"] {
            git = git
                .env(&format!("GIT_{role}_NAME"), "Flightdeck")
                .env(&format!("GIT_{role}_EMAIL"), BOOKKEEPER)
                .env(&format!("GIT_{role}_DATE"), "2000-01-01T00:00:00Z");
        }
        git.args(
            parents
                .iter()
                .flat_map(|parent| ["-p", parent])
                .collect::<Vec<_>>(),
        )
        .stdin(message)
        .text()
        .await
    }
}
