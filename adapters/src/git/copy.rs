//! Copies the files that git does not carry, such as `.env`, into a worktree.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use flightdeck_domain::boxed;

use super::command::{folders_of, path, records, under};
use super::error::shown;
use super::layout::{Checkout, scratch_name, tidy};
use super::{GitError, Repo};
use crate::host::FileKind;

/// A file in a worktree's git folder that names every file that was copied in. There may be very many.
const COPIES: &str = "flightdeck-copies";

/// The files to copy, by their paths in the checkout.
#[derive(Default)]
struct FilesToCopy {
    as_they_are: Vec<PathBuf>,
    /// Links that lead inside the checkout by way of its own path, each after the target that it is to have.
    relinked: Vec<(PathBuf, PathBuf)>,
    /// Files that are reached through a link to outside the checkout.
    followed: Vec<PathBuf>,
}

impl FilesToCopy {
    fn names(&self) -> impl Iterator<Item = &PathBuf> {
        self.as_they_are
            .iter()
            .chain(self.relinked.iter().map(|(_, name)| name))
            .chain(&self.followed)
    }
}

/// What the link `name` must say to lead to `target`. Both are relative to the same folder.
pub(crate) fn relative_link(name: &Path, target: &Path) -> PathBuf {
    let up = folders_of(name)
        .map(|_| Path::new(".."))
        .collect::<PathBuf>();
    Some(tidy(&up.join(target)))
        .filter(|link| !link.as_os_str().is_empty())
        .unwrap_or_else(|| ".".into())
}

impl Repo {
    /// Copies the untracked or ignored files that `patterns` match in the user's checkout to the folder `to` of `site`,
    /// and returns every file that was ever copied there. A pattern is a path or a glob, relative to the checkout. A file
    /// that is there already is neither overwritten nor taken for a copy.
    #[boxed]
    pub async fn copy_files(
        &self,
        site: &Repo,
        to: &Path,
        patterns: &[String],
    ) -> Result<Vec<String>, GitError> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let (repo, target) = site.open(to).await?;
        let from = self.real_path(&self.source).await?;
        let mut matched = self
            .matching(
                &from,
                patterns,
                target.path.parent().filter(|_| self.is_beside(site)),
            )
            .await?;

        let tracked = repo.git().words("ls-files -z").listed().await?;
        let deleted = repo.git().words("ls-files -z --deleted").listed().await?;
        // A copied file that the agent committed is tracked yet absent when its worktree is made again.
        let files: HashSet<&Path> = tracked
            .iter()
            .filter(|name| !deleted.contains(name))
            .map(|n| &**n)
            .collect();
        let folders: HashSet<&Path> = files.iter().flat_map(|name| folders_of(name)).collect();
        matched.retain(|name| {
            !folders.contains(&**name) && !name.ancestors().any(|part| files.contains(part))
        });

        let names = self.files_within(&from, matched).await?;
        let there = site.host.stat_all(&under(&target.path, &names)).await?;
        let missing: Vec<_> = names
            .into_iter()
            .zip(there)
            .filter_map(|(name, info)| info.is_none().then_some(name))
            .collect();
        let mut copies = site.copies(&target).await?;
        let details = self.details(&from, missing).await?;
        copies.extend(details.names().cloned());
        // Noted first, so that no crash leaves a copy that would pass for the agent's work.
        site.note_copies(&target, &copies).await?;
        if self.is_beside(site) {
            self.unpack_parcel(&details, &from, &target.path).await?;
        } else {
            let scratch = self.common_dir().await?.join(scratch_name());
            let sent = async {
                self.unpack_parcel(&details, &from, &scratch).await?;
                self.send_files(
                    &scratch,
                    &Vec::from_iter(details.names().cloned()),
                    site,
                    &target.path,
                )
                .await
            };
            let sent = sent.await;
            self.host.remove(&scratch).await?;
            sent?;
        }
        Ok(copies.iter().map(|name| shown(name)).collect())
    }

    /// Sorts `names` by how each is copied. A link that leads outside `from` stands for the files that it leads to.
    async fn details(&self, from: &Path, names: Vec<PathBuf>) -> Result<FilesToCopy, GitError> {
        let targets = self.host.read_links(&under(from, &names)).await?;
        let all: HashSet<_> = names.iter().cloned().collect();
        let mut details = FilesToCopy::default();
        for (name, target) in names.into_iter().zip(targets) {
            let Some(target) = target else {
                details.as_they_are.push(name);
                continue;
            };
            let spelt = tidy(&name.parent().unwrap_or(&name).join(&target));
            let is_spelt_inside = spelt
                .components()
                .all(|part| matches!(part, Component::Normal(_)));
            if is_spelt_inside && all.contains(&spelt) {
                details.as_they_are.push(name);
                continue;
            }
            // A link that is part of a loop leads nowhere.
            let real = self
                .host
                .canonicalize(&from.join(&name))
                .await
                .ok()
                .flatten();
            match real
                .clone()
                .unwrap_or_else(|| from.join(&spelt))
                .strip_prefix(from)
            {
                Ok(_) if is_spelt_inside => details.as_they_are.push(name),
                Ok(inner) if real.is_some() || spelt.is_absolute() => {
                    details.relinked.push((relative_link(&name, inner), name));
                }
                _ if real.is_none() => {}
                _ if real.is_some_and(|real| from.starts_with(real)) => {
                    return Err(GitError::LinkAroundCheckout(name));
                }
                _ => {
                    let find =
                        r#"find -L "./$1" -name .git -prune -o -type f -print0 2>/dev/null; true"#;
                    let files = self.shell(from, find, [&name]).await?;
                    details
                        .followed
                        .extend(records(&files).map(|file| tidy(&path(file))));
                }
            }
        }
        Ok(details)
    }

    async fn unpack_parcel(
        &self,
        details: &FilesToCopy,
        from: &Path,
        to: &Path,
    ) -> Result<(), GitError> {
        self.host.create_folder(to).await?;
        self.host.copy(from, to, &details.as_they_are).await?;
        self.make_links(to, &details.relinked).await?;
        let follow = r#"from=$1; shift; for name; do
            [ -e "./$name" ] && continue
            case $name in */*) [ -d "./${name%/*}" ] || mkdir -p "./${name%/*}" ;; esac
            cp -Lp "$from/$name" "./$name.flightdeck-partial" && mv "./$name.flightdeck-partial" "./$name" || exit
        done"#;
        for names in details.followed.chunks(500) {
            self.shell(
                to,
                follow,
                [from].into_iter().chain(names.iter().map(|name| &**name)),
            )
            .await?;
        }
        Ok(())
    }

    /// Makes each link, given as its target and then its name in `top`, in place of any that is there.
    pub(crate) async fn make_links(
        &self,
        top: &Path,
        links: &[(PathBuf, PathBuf)],
    ) -> Result<(), GitError> {
        let link = r#"while [ $# -gt 0 ]; do
            mkdir -p "$(dirname "./$2")" && rm -f "./$2" && ln -s -- "$1" "./$2" || exit; shift 2
        done"#;
        for links in links.chunks(250) {
            self.shell(
                top,
                link,
                Vec::from_iter(links.iter().flat_map(|(target, name)| [target, name])),
            )
            .await?;
        }
        Ok(())
    }

    /// The folders in the user's checkout that hold no tracked file, and are in one that does.
    pub(crate) async fn untracked_folders(&self) -> Result<Vec<PathBuf>, GitError> {
        if self.source == self.common_dir().await? {
            return Ok(Vec::new());
        }
        let others = self
            .git_at(&self.source)
            .words("ls-files -z --others --directory")
            .bytes()
            .await?;
        Ok(records(&others)
            .filter_map(|name| name.strip_suffix(b"/"))
            .map(path)
            .collect())
    }

    /// The checkout's files at or under `names` that it does not track, by their whole paths.
    pub(crate) async fn untracked(&self, names: &[&str]) -> Vec<PathBuf> {
        if self
            .host
            .stat_all(&under(&self.source, names))
            .await
            .unwrap_or_default()
            .iter()
            .all(Option::is_none)
        {
            return Vec::new();
        }
        let listed = self
            .git_at(&self.source)
            .words("ls-files -z --others --")
            .args(names)
            .listed()
            .await;
        under(&self.source, listed.unwrap_or_default())
    }

    /// The untracked or ignored paths in `from` that `patterns` match.
    pub(super) async fn matching(
        &self,
        from: &Path,
        patterns: &[String],
        ours: Option<&Path>,
    ) -> Result<Vec<PathBuf>, GitError> {
        let patterns = patterns
            .iter()
            .map(|pattern| inside(pattern))
            .collect::<Result<Vec<_>, _>>()?;
        if from == self.common_dir().await? {
            return Ok(Vec::new());
        }
        let globs = patterns
            .iter()
            .flat_map(|glob| [format!(":(glob){glob}"), format!(":(glob){glob}/**")]);
        let mut others = self
            .git_at(from)
            .words("ls-files -z --others --")
            .args(globs);
        // Worktrees, and the folder that holds ours, may lie inside the checkout.
        let mut off_limits: Vec<_> = self
            .registered()
            .await?
            .into_iter()
            .map(|worktree| worktree.path)
            .collect();
        off_limits.extend(ours.map(Path::to_owned));
        off_limits.push(from.join(super::FORMAT_1_FOLDER));
        let off_limits: Vec<_> = off_limits
            .iter()
            .filter_map(|path| path.strip_prefix(from).ok())
            .collect();
        let off_limits: Vec<_> = off_limits
            .into_iter()
            .filter(|path| path.file_name().is_some())
            .collect();
        others = others.args(
            off_limits
                .iter()
                .map(|path| format!(":(exclude,literal){}", path.display())),
        );
        let mut matched = others.listed().await?;
        matched.retain(|name| !off_limits.iter().any(|path| name.starts_with(path)));
        Ok(matched)
    }

    pub(super) async fn copies(&self, worktree: &Checkout) -> Result<BTreeSet<PathBuf>, GitError> {
        let list = self
            .host
            .read_all(&under(&worktree.git_dir, [COPIES]), u64::MAX)
            .await?
            .pop()
            .flatten();
        Ok(records(&list.unwrap_or_default()).map(path).collect())
    }

    pub(super) async fn note_copies(
        &self,
        worktree: &Checkout,
        copies: &BTreeSet<PathBuf>,
    ) -> Result<(), GitError> {
        let names: Vec<_> = copies
            .iter()
            .map(|name| name.as_os_str().as_bytes())
            .collect();
        Ok(self
            .host
            .write(&worktree.git_dir.join(COPIES), &names.join(&0))
            .await?)
    }

    /// git lists a nested repository as one folder. This puts its files, less `.git`, in its place.
    async fn files_within(
        &self,
        from: &Path,
        mut names: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>, GitError> {
        let mut files = Vec::new();
        while !names.is_empty() {
            let found = self.host.stat_all(&under(from, &names)).await?;
            for (name, info) in std::mem::take(&mut names).into_iter().zip(found) {
                if info.is_some_and(|info| info.kind == FileKind::Folder) {
                    let contents = self.host.list(&from.join(&name)).await?;
                    names.extend(under(
                        &name,
                        contents.iter().filter(|entry| *entry != Path::new(".git")),
                    ));
                } else {
                    files.push(name);
                }
            }
        }
        Ok(files)
    }
}

fn inside(pattern: &str) -> Result<String, GitError> {
    let tidied = tidy(Path::new(pattern));
    match tidied.components().next() {
        Some(Component::Normal(_)) => Ok(shown(&tidied)),
        _ => Err(GitError::PatternOutside(pattern.to_owned())),
    }
}
