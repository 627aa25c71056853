//! One side of a source synchronisation.
//!
//! Git hashes, stores and packs the files, in a private store that has an index and no commits. The folder's own
//! repository, if it has one, is never touched. The store is never pruned, so it keeps every version that it has seen.

mod replacing;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use flightdeck_domain::sync::{Base, EXCLUDED, LARGEST_FILE, Listing, Version};
use flightdeck_domain::{Problem, boxed};

use super::command::{Git, fields_and_path, folders_of, last_words, records, under};
use super::layout::Checkout;
use super::{GitError, Repo};
use crate::host::{FileKind, HostError};

/// No attribute or setting may change a file on its way.
pub(super) const VERBATIM: &[u8] = b"* -text -filter -ident -working-tree-encoding\n";

const AGREEMENT: &str = "agreed.json";

/// One of two synced folders, with its private store.
pub struct SyncSide {
    /// Its root is the store's folder.
    store: Repo,
    checkout: Checkout,
}

fn refusal(message: String, hint: &str) -> GitError {
    HostError::Reported(Problem::new(
        flightdeck_domain::Code::HostFailed,
        message,
        hint,
    ))
    .into()
}

impl SyncSide {
    #[boxed]
    pub async fn open(store: Repo, folder: &Path) -> Result<Self, GitError> {
        if store.host.canonicalize(folder).await?.is_none() {
            return Err(refusal(
                format!("{} is not there", folder.display()),
                "put it back, or remove the sync.",
            ));
        }
        let git_dir = store.root.join(".git");
        let host = &store.host;
        if !store.exists(&git_dir.join("info/attributes")).await? {
            host.create_folder(&store.root).await?;
            store
                .git()
                .words("init --quiet --object-format sha256")
                .run()
                .await?;
            host.write(&git_dir.join("info/attributes"), VERBATIM)
                .await?;
        }
        // Only one round runs at a time, so this is a killed one's.
        host.remove(&git_dir.join("index.lock")).await?;
        let side = Self {
            checkout: Checkout {
                path: folder.into(),
                git_dir,
            },
            store,
        };
        side.recover().await?;
        Ok(side)
    }

    fn git(&self) -> Git<'_> {
        self.store
            .git_in(&self.checkout)
            .config("core.excludesFile=/dev/null")
            .config("core.fileMode=true")
    }

    /// It fails rather than give part of the folder.
    #[boxed]
    pub async fn scan(&self, scopes: &[String], base: &Base) -> Result<Listing, GitError> {
        let changed = self
            .git()
            .words("ls-files -z --others --modified --exclude-standard");
        let changed = changed
            .args(EXCLUDED.map(|it| format!("--exclude={it}")))
            .paths(scopes)
            .output()
            .await?;
        if changed.code != Some(0) || changed.truncated || !changed.stderr.is_empty() {
            let message = format!(
                "{} cannot be read whole: {}",
                self.checkout.path.display(),
                last_words(&changed.stderr)
            );
            return Err(refusal(
                message,
                "make it readable, or narrow the scopes. Nothing was changed.",
            ));
        }
        // A nested repository is listed as one folder.
        let names = records(&changed.stdout).filter(|name| !name.ends_with(b"/"));
        let (names, odd): (Vec<_>, Vec<_>) = names.partition(|name| str::from_utf8(name).is_ok());
        let text = |name| String::from_utf8_lossy(name).into_owned();
        let mut listing = self.take_in(names.into_iter().map(text).collect()).await?;
        listing.left_out.extend(odd.into_iter().map(text));
        // A file that is only ignored now has not been deleted.
        let missing = BTreeSet::from_iter(
            base.keys()
                .filter(|name| !listing.files.contains_key(*name))
                .cloned(),
        );
        if missing.is_empty() {
            return Ok(listing);
        }
        let found = self
            .store
            .host
            .stat_all(&under(&self.checkout.path, &missing))
            .await?;
        let there = missing
            .into_iter()
            .zip(found)
            .filter(|(_, info)| info.is_some_and(|it| it.kind != FileKind::Folder));
        let again = self.take_in(there.map(|(name, _)| name).collect()).await?;
        Ok(Listing {
            left_out: &listing.left_out | &again.left_out,
            ..again
        })
    }

    /// Those of `names` that this side's ignore rules match, whether or not it has them.
    #[boxed]
    pub async fn ignored_among(&self, names: Vec<String>) -> Result<Vec<String>, GitError> {
        if names.is_empty() {
            return Ok(names);
        }
        // git refuses a name beyond a symlink, and such a file is left out later in any case.
        let folders = BTreeSet::from_iter(names.iter().flat_map(|name| folders_of(name.as_ref())));
        let found = folders.iter().zip(
            self.store
                .host
                .stat_all(&under(&self.checkout.path, &folders))
                .await?,
        );
        let links = Vec::from_iter(
            found
                .filter(|(_, info)| info.is_some_and(|it| it.kind == FileKind::Symlink))
                .map(|it| it.0),
        );
        let asked = names
            .iter()
            .filter(|name| !links.iter().any(|link| Path::new(name).starts_with(link)));
        let check = self
            .git()
            .words("check-ignore --no-index -z --stdin")
            .records(asked.map(|name| format!("./{name}")));
        Ok(records(&check.answer().await?.0)
            .map(|name| String::from_utf8_lossy(&name[2..]).into_owned())
            .collect())
    }

    /// What the sides last agreed on. Only the home side keeps it.
    #[boxed]
    pub async fn agreement(&self) -> Result<Option<Vec<u8>>, GitError> {
        Ok(self
            .store
            .host
            .read_all(&under(&self.store.root, [AGREEMENT]), u64::MAX)
            .await?
            .pop()
            .flatten())
    }

    #[boxed]
    pub async fn keep_agreement(&self, json: &[u8]) -> Result<(), GitError> {
        Ok(self
            .store
            .host
            .write(&self.store.root.join(AGREEMENT), json)
            .await?)
    }

    /// Stores these files as they are now, and lists all. Whatever is no plain file of a modest size is left out.
    async fn take_in(&self, names: BTreeSet<String>) -> Result<Listing, GitError> {
        let folders = BTreeSet::from_iter(names.iter().flat_map(|name| folders_of(name.as_ref())));
        let infos = self
            .store
            .host
            .stat_all(&under(&self.checkout.path, &folders))
            .await?;
        let barred = folders
            .into_iter()
            .zip(infos)
            .filter(|(_, info)| info.is_some_and(|it| it.kind != FileKind::Folder));
        let barred: HashSet<&Path> = barred.map(|(folder, _)| folder).collect();
        let infos = self
            .store
            .host
            .stat_all(&under(&self.checkout.path, &names))
            .await?;
        let mut listing = Listing::default();
        let mut readable = Vec::new();
        for (name, info) in names.iter().zip(infos) {
            let is_plain =
                info.is_none_or(|info| info.kind == FileKind::File && info.bytes <= LARGEST_FILE);
            match is_plain && !folders_of(name.as_ref()).any(|folder| barred.contains(folder)) {
                true => readable.push(name),
                false => _ = listing.left_out.insert(name.clone()),
            }
        }
        if !readable.is_empty() {
            self.git()
                .words("update-index --add --remove --replace -z --stdin")
                .records(readable)
                .run()
                .await?;
        }
        for (fields, name) in records(&self.git().words("ls-files -z --stage").bytes().await?)
            .filter_map(fields_and_path)
        {
            if let ([mode, hash, _], Some(name)) = (&fields[..], name.to_str()) {
                listing.files.insert(
                    name.into(),
                    Version {
                        hash: (*hash).into(),
                        is_executable: *mode == "100755",
                    },
                );
            }
        }
        Ok(listing)
    }

    #[boxed]
    pub async fn send(&self, to: &Self, versions: &[&Version]) -> Result<(), GitError> {
        if versions.is_empty() {
            return Ok(());
        }
        let wanted =
            String::from_iter(versions.iter().map(|version| format!("{}\n", version.hash)));
        self.store
            .send_pack(
                &to.store,
                self.store
                    .git()
                    .words("pack-objects --quiet --window=0")
                    .stdin(wanted),
            )
            .await
    }

    pub async fn read(
        store: &Repo,
        version: &str,
        limit: usize,
    ) -> Result<(Vec<u8>, bool), GitError> {
        store
            .git()
            .words("cat-file blob")
            .arg(version)
            .window(0, limit)
            .await
    }
}

/// A file's name, the version that it has, and the one that it is to have.
pub type Change<'a> = (&'a str, Option<&'a Version>, Option<&'a Version>);
