//! Finds what a snapshot must take from a checkout, and then writes it as a tree. Finding writes no objects.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;

use super::command::{Git, fields_and_path, folders_of, joined, records, under};
use super::error::shown;
use super::layout::{Checkout, checkout_at};
use super::objects::GITLINK;
use super::{GitError, Repo};
use crate::host::FileKind;

/// One checkout's uncommitted work, measured against a private copy of its index.
pub(super) struct Scan {
    pub checkout: Checkout,
    pub scratch: PathBuf,
    /// Files to add, update or drop, with their sizes.
    pub changed: BTreeMap<PathBuf, u64>,
    pub unmerged: BTreeSet<PathBuf>,
    /// Index entries that are among the excluded paths.
    pub excluded: Vec<PathBuf>,
    /// Repositories that are a gitlink in the tree.
    pub linked: BTreeSet<PathBuf>,
    /// Repositories made in a folder of tracked files. Those files stay plain files in the tree.
    pub overlaid: BTreeSet<PathBuf>,
    /// Whether the copy of the index has had to be changed, as is seldom so.
    pub is_index_changed: bool,
}

/// Paths that a snapshot leaves out, with all that is under them.
#[derive(Default)]
pub(super) struct Excluded(HashSet<PathBuf>);

impl Excluded {
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self(paths.into_iter().map(Into::into).collect())
    }

    pub fn covers(&self, path: &Path) -> bool {
        let listed = |path: &Path| path.ancestors().any(|part| self.0.contains(part));
        // Callers list paths as text, which is lossy for names that are not UTF-8.
        !self.0.is_empty() && (listed(path) || listed(Path::new(&shown(path))))
    }
}

impl Repo {
    /// `prefix` is where the checkout lies in the worktree. The caller removes `scratch`.
    pub(super) async fn scan(
        &self,
        checkout: Checkout,
        scratch: PathBuf,
        prefix: &Path,
        excluded: &Excluded,
    ) -> Result<Scan, GitError> {
        self.host.create_folder(&scratch).await?;
        // The copy keeps the index's time, by which git tells which of its cached file times it can trust.
        self.host
            .copy(&checkout.git_dir, &scratch, &["index".into()])
            .await?;
        let (changed, unmerged, linked, overlaid) = Default::default();
        let mut scan = Scan {
            checkout,
            scratch,
            changed,
            unmerged,
            excluded: Vec::new(),
            linked,
            overlaid,
            is_index_changed: false,
        };
        let is_excluded = |path: &Path| excluded.covers(&prefix.join(path));
        let list = scan
            .git(self)
            .words("ls-files -z --modified --others --exclude-standard");
        let (listed, scanned) = tokio::join!(
            list.clone().listed(),
            self.scan_index(&mut scan, &is_excluded)
        );
        scanned?;
        let listed = if scan.is_index_changed {
            list.listed().await?
        } else {
            listed?
        };
        let mut names: BTreeSet<PathBuf> = listed
            .iter()
            .map(|name| name.components().collect())
            .collect();
        names.extend(scan.unmerged.iter().cloned());
        let tracked: HashSet<&PathBuf> = scan.excluded.iter().collect();
        names.retain(|name| {
            !scan.linked.contains(name) && (tracked.contains(name) || !is_excluded(name))
        });
        let found = self
            .host
            .stat_all(&under(&scan.checkout.path, &names))
            .await?;
        let mut symlinks = HashSet::new();
        for (name, info) in names.into_iter().zip(found) {
            let kind = info.map(|info| info.kind);
            if folders_of(&name).any(|folder| symlinks.contains(folder)) {
                // git refuses paths beyond a symlink, and drops them by itself when it adds the link.
            } else if kind == Some(FileKind::Folder)
                && self.is_repository(&scan.checkout.path.join(&name)).await?
            {
                scan.linked.insert(name);
            } else {
                if kind == Some(FileKind::Symlink) {
                    symlinks.insert(name.clone());
                }
                let counted =
                    info.filter(|info| info.kind == FileKind::File && !is_excluded(&name));
                scan.changed
                    .insert(name, counted.map_or(0, |info| info.bytes));
            }
        }
        Ok(scan)
    }

    /// Notes what the index holds, and clears whatever in it would make git overlook a file.
    async fn scan_index(
        &self,
        scan: &mut Scan,
        is_excluded: &(impl Fn(&Path) -> bool + Sync),
    ) -> Result<(), GitError> {
        if !self.exists(&scan.scratch.join("index")).await? {
            // Fails when there is no commit yet, and then the index is rightly empty.
            scan.git(self).words("read-tree HEAD").output().await?;
            scan.is_index_changed = true;
        }
        let listing = scan
            .git(self)
            .words("ls-files -z -v --stage")
            .bytes()
            .await?;
        let mut assumed = vec![];
        let mut skipped = vec![];
        let mut gitlinks = vec![];
        let mut folders = BTreeSet::new();
        for (fields, path) in records(&listing).filter_map(fields_and_path) {
            let [tag, mode, _, stage] = fields[..] else {
                continue;
            };
            if is_excluded(&path) {
                scan.excluded.push(path.clone());
            } else if !path.parent().is_some_and(|parent| folders.contains(parent)) {
                folders.extend(folders_of(&path).map(Path::to_owned));
            }
            for (list, applies) in [
                (&mut assumed, matches!(tag, "h" | "s")),
                (&mut skipped, matches!(tag, "S" | "s")),
                (&mut gitlinks, mode == GITLINK && !is_excluded(&path)),
            ] {
                list.extend(applies.then(|| path.clone()));
            }
            scan.unmerged.extend((stage != "0").then_some(path));
        }
        let top = scan.checkout.path.clone();
        // Outside a sparse checkout's patterns, a missing file was not deleted, but one that is there counts.
        let present = self.host.stat_all(&under(&top, &skipped)).await?;
        let skipped: Vec<_> = skipped
            .into_iter()
            .zip(present)
            .filter_map(|(path, info)| info.map(|_| path))
            .collect();
        scan.update(self, "--no-assume-unchanged", &assumed).await?;
        scan.update(self, "--no-skip-worktree", &skipped).await?;

        let mut replaced = Vec::new();
        for path in gitlinks {
            if self.is_repository(&top.join(&path)).await? {
                scan.linked.insert(path);
            } else if !self.host.list(&top.join(&path)).await?.is_empty() {
                replaced.push(path);
            }
        }
        scan.update(self, "--force-remove", &replaced).await?;
        scan.is_index_changed |= [assumed, skipped, replaced]
            .iter()
            .any(|paths| !paths.is_empty());
        let links: Vec<_> = folders
            .iter()
            .map(|folder| top.join(folder).join(".git"))
            .collect();
        for (folder, link) in folders.into_iter().zip(self.host.stat_all(&links).await?) {
            if link.is_some() && self.is_repository(&top.join(&folder)).await? {
                scan.overlaid.insert(folder);
            }
        }
        Ok(())
    }

    async fn is_repository(&self, folder: &Path) -> Result<bool, GitError> {
        if self
            .host
            .stat(folder)
            .await?
            .is_none_or(|info| info.kind != FileKind::Folder)
        {
            return Ok(false);
        }
        match checkout_at(&*self.host, folder).await? {
            Some(checkout) => self.exists(&checkout.git_dir.join("HEAD")).await,
            None => Ok(false),
        }
    }
}

impl Scan {
    /// git on the private index, free of the settings that would hide a file or refuse it.
    pub fn git<'a>(&self, repo: &'a Repo) -> Git<'a> {
        let off = [
            "core.ignoreStat",
            "core.safecrlf",
            "core.sparseCheckout",
            "core.splitIndex",
            "index.sparse",
        ];
        let git = repo
            .git_in(&self.checkout)
            .index(&self.scratch.join("index"));
        off.into_iter()
            .fold(git, |git, setting| git.config(format!("{setting}=false")))
    }

    #[boxed]
    pub async fn update(
        &self,
        repo: &Repo,
        how: &'static str,
        paths: &[PathBuf],
    ) -> Result<(), GitError> {
        if paths.is_empty() {
            return Ok(());
        }
        self.git(repo)
            .arg("update-index")
            .words(how)
            .words("-z --stdin")
            .records(paths)
            .run()
            .await
    }

    /// Writes the tree, without the paths `dropped`, and with each linked repository at the commit in `gitlinks`.
    #[boxed]
    pub async fn write_tree(
        &self,
        repo: &Repo,
        dropped: &[PathBuf],
        gitlinks: &[(PathBuf, String)],
    ) -> Result<String, GitError> {
        self.update(repo, "--force-remove", dropped).await?;
        let dropped: HashSet<_> = dropped.iter().collect();
        let changed: Vec<_> = self
            .changed
            .keys()
            .filter(|path| !dropped.contains(path))
            .cloned()
            .collect();
        self.update(repo, "--add --remove --replace", &changed)
            .await?;
        if !gitlinks.is_empty() {
            let entries: Vec<_> = gitlinks
                .iter()
                .map(|(path, at)| joined(format!("{GITLINK} {at}\t"), path))
                .collect();
            self.git(repo)
                .words("update-index --add --replace -z --index-info")
                .records(entries)
                .run()
                .await?;
        }
        self.git(repo).arg("write-tree").text().await
    }
}
