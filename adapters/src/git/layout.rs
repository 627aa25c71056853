//! Finds a repository's parts from the files that link them, without starting git.

use std::path::{Component, Path, PathBuf};

use flightdeck_domain::boxed;

use super::command::{path, records, text, under};
use super::workdir::{SOURCE, state_of};
use super::{GitError, Repo};
use crate::host::{FileKind, Host, HostError};

/// A file in the state folder of a worktree or a stage. It says that it is neither half made nor half removed.
pub(super) const READY: &str = "flightdeck-ready";

/// A working tree, and the git folder that holds its index and HEAD.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Checkout {
    pub path: PathBuf,
    pub git_dir: PathBuf,
}

/// The one folder that stands for the repository holding `path`: its main checkout, or the bare repository.
/// A path that is missing, or is in no repository, stands for itself.
#[boxed]
pub async fn project_root(host: &dyn Host, path: &Path) -> PathBuf {
    let Ok(Some(real)) = host.canonicalize(path).await else {
        return tidy(path);
    };
    main_checkout(host, &real)
        .await
        .ok()
        .flatten()
        .unwrap_or(real)
}

/// The path of `folder` from the top of the checkout that holds it.
#[boxed]
pub async fn folder_in_checkout(
    host: &dyn Host,
    folder: &Path,
) -> Result<Option<PathBuf>, HostError> {
    let Some(real) = host.canonicalize(folder).await? else {
        return Ok(None);
    };
    Ok(nearest_top(host, &real)
        .await?
        .and_then(|top| Some(real.strip_prefix(top).ok()?.into())))
}

/// As git does, this passes over a `.git` folder with no `HEAD`. A sandbox that is killed can leave an empty one.
async fn nearest_top<'a>(host: &dyn Host, real: &'a Path) -> Result<Option<&'a Path>, HostError> {
    let links: Vec<_> = real.ancestors().map(|folder| folder.join(".git")).collect();
    for (top, link) in real.ancestors().zip(host.stat_all(&links).await?) {
        let Some(link) = link else { continue };
        if link.kind != FileKind::Folder || host.stat(&top.join(".git/HEAD")).await?.is_some() {
            return Ok(Some(top));
        }
    }
    Ok(None)
}

async fn main_checkout(host: &dyn Host, real: &Path) -> Result<Option<PathBuf>, HostError> {
    let Some(top) = nearest_top(host, real).await? else {
        return Ok(None);
    };
    let top = source_of(host, top).await?.unwrap_or_else(|| top.into());
    let Some(checkout) = checkout_at(host, &top).await? else {
        return Ok(Some(top));
    };
    let common = common_dir(host, &checkout.git_dir).await?;
    // A submodule's git folder lies apart from its checkout, and names it in its config.
    let config = text(&host.read(&common.join("config")).await?.unwrap_or_default());
    let named = config
        .lines()
        .find_map(|line| line.trim().strip_prefix("worktree = "));
    let bare = config.lines().any(|line| line.trim() == "bare = true");
    let main = match named {
        _ if common == checkout.git_dir && !bare => checkout.path,
        Some(folder) => common.join(folder.trim_matches('"')),
        None if common.ends_with(".git") && !bare => common.join(".."),
        None => common,
    };
    host.canonicalize(&main).await
}

/// The user's checkout that the worktree or the stage at `top` was made from, if it is one.
pub(super) async fn source_of(host: &dyn Host, top: &Path) -> Result<Option<PathBuf>, HostError> {
    Ok(host
        .read(&state_of(top).join(SOURCE))
        .await?
        .map(|source| path(&source)))
}

/// The folders outside the checkout at `top` that a commit or a build in it writes to. None when it is no checkout.
#[boxed]
pub async fn git_folders(host: &dyn Host, top: &Path) -> Vec<PathBuf> {
    let Ok(Some(Checkout { git_dir, .. })) = checkout_at(host, top).await else {
        return Vec::new();
    };
    let is_ours = git_dir.starts_with(state_of(top));
    let other = if is_ours {
        Some(super::tools_of(top))
    } else {
        common_dir(host, &git_dir).await.ok()
    };
    other
        .into_iter()
        .filter(|other| *other != git_dir)
        .chain([git_dir.clone()])
        .collect()
}

/// Resolves `.` and `..` by spelling alone.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => drop(tidied.pop()),
            Component::ParentDir if tidied.has_root() => {}
            part => tidied.push(part),
        }
    }
    tidied
}

/// The path in one of git's one-line link files, which may be relative to `folder`.
fn linked(folder: &Path, content: &[u8]) -> PathBuf {
    let line = content.strip_suffix(b"\n").unwrap_or(content);
    tidy(&folder.join(path(line.strip_prefix(b"gitdir: ").unwrap_or(line))))
}

/// The checkout whose top folder is `top`, by what its `.git` says.
pub(super) async fn checkout_at(
    host: &dyn Host,
    top: &Path,
) -> Result<Option<Checkout>, HostError> {
    let link = top.join(".git");
    let git_dir = match host.read(&link).await? {
        Some(content) => Some(linked(top, &content)),
        None => host.canonicalize(&link).await?,
    };
    Ok(git_dir.map(|git_dir| Checkout {
        path: top.to_owned(),
        git_dir,
    }))
}

pub(super) async fn common_dir(host: &dyn Host, git_dir: &Path) -> Result<PathBuf, HostError> {
    let link = host.read(&git_dir.join("commondir")).await?;
    Ok(link.map_or_else(|| git_dir.to_owned(), |content| linked(git_dir, &content)))
}

impl Repo {
    /// Whether the folder and its `.git` file are still there. Starts no process.
    #[boxed]
    pub async fn worktree_exists(&self, path: &Path) -> bool {
        // A host that cannot be asked has not shown that anything is gone.
        self.host
            .stat(&path.join(".git"))
            .await
            .map_or(true, |link| link.is_some_and(|l| l.kind == FileKind::File))
    }

    pub(super) async fn exists(&self, path: &Path) -> Result<bool, GitError> {
        Ok(self.host.stat(path).await?.is_some())
    }

    /// The git folder that all worktrees share.
    pub(super) async fn common_dir(&self) -> Result<PathBuf, GitError> {
        if let Some(git_dir) = &self.git_dir {
            return Ok(git_dir.clone());
        }
        match checkout_at(&*self.host, &self.root).await? {
            Some(main) => Ok(common_dir(&*self.host, &main.git_dir).await?),
            None => Ok(self.root.clone()),
        }
    }

    /// Every linked worktree that git has on record, whether or not its folder is still there.
    pub(super) async fn registered(&self) -> Result<Vec<Checkout>, GitError> {
        let records = self.common_dir().await?.join("worktrees");
        let git_dirs = under(&records, self.host.list(&records).await?);
        let links: Vec<_> = git_dirs
            .iter()
            .map(|git_dir| git_dir.join("gitdir"))
            .collect();
        let links = self.host.read_all(&links, 64 << 10).await?;
        let checkouts = git_dirs
            .into_iter()
            .zip(links)
            .filter_map(|(git_dir, link)| {
                Some(Checkout {
                    path: linked(&git_dir, &link?).parent()?.to_owned(),
                    git_dir,
                })
            });
        Ok(checkouts.collect())
    }

    /// The main checkout, if there is one, and then the linked ones.
    pub(super) async fn checkouts(&self) -> Result<Vec<Checkout>, GitError> {
        let main = checkout_at(&*self.host, &self.root).await?;
        Ok(main.into_iter().chain(self.registered().await?).collect())
    }

    /// `path` with the symlinks resolved in as much of it as exists.
    pub(crate) async fn real_path(&self, path: &Path) -> Result<PathBuf, GitError> {
        for folder in path.ancestors() {
            if let (Some(real), Ok(rest)) = (
                self.host.canonicalize(folder).await?,
                path.strip_prefix(folder),
            ) {
                return Ok(tidy(&real.join(rest)));
            }
        }
        Ok(tidy(path))
    }

    /// The user's checkout of `branch`, wherever it is.
    pub(super) async fn checkout_of(&self, branch: &str) -> Result<Option<Checkout>, GitError> {
        let listing = self
            .git()
            .words("worktree list --porcelain -z")
            .bytes()
            .await?;
        let wanted = format!("branch refs/heads/{branch}");
        let mut folder = None;
        for line in records(&listing) {
            if let Some(listed) = line.strip_prefix(b"worktree ") {
                // The first is the main checkout, which git misnames when the git folder lies elsewhere.
                folder = Some(if folder.is_none() {
                    self.root.clone()
                } else {
                    path(listed)
                });
            } else if let Some(folder) = folder.as_ref().filter(|_| line == wanted.as_bytes())
                && let Some(checkout) = checkout_at(&*self.host, folder).await?
            {
                return Ok(Some(checkout));
            }
        }
        Ok(None)
    }
}

/// A name that no other call will pick, for files that one call needs for a moment.
pub(super) fn scratch_name() -> String {
    format!("flightdeck-{:016x}", rand::random::<u64>())
}
