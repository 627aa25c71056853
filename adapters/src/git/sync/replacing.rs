//! Replaces and deletes files in a folder in which someone may be saving them.
//!
//! Nothing is overwritten. A file is first renamed, which takes whatever was last saved, and only then compared. Its
//! next version is written only if the name is still free.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;
use flightdeck_domain::sync::Version;
use sha2::{Digest, Sha256};

use super::{Change, SyncSide};
use crate::git::GitError;
use crate::git::command::{folders_of, records, under};
use crate::host::FileKind;

/// A file in the store, with the names of those that are set aside at the moment.
const SET_ASIDE: &str = "set-aside";
/// Takes pairs of names. What could not be renamed shows afterwards.
const RENAME: &str =
    r#"while [ $# -gt 0 ]; do mv -n "./$1" "./$2" 2>/dev/null; shift 2; done; true"#;

/// It is in the same folder, and so on the same file system. No round lists such a name.
fn aside(name: &str) -> PathBuf {
    let digest = hex::encode(&Sha256::digest(name)[..8]);
    Path::new(name).with_file_name(format!(".flightdeck-old-{digest}"))
}

impl SyncSide {
    /// Changes each file from one version to another, where `None` is no file, and gives those that it changed and
    /// those that have something in their way. One that has changed meanwhile is left as it is.
    #[boxed]
    pub async fn apply<'a>(
        &self,
        from: &Self,
        changes: &[Change<'a>],
    ) -> Result<(Vec<Change<'a>>, BTreeSet<String>), GitError> {
        let now = self
            .take_in(changes.iter().map(|it| it.0.to_owned()).collect())
            .await?;
        let is_due = |(name, from, _): &Change<'_>| {
            now.files.get(*name) == *from && !now.left_out.contains(*name)
        };
        let due = Vec::from_iter(changes.iter().copied().filter(is_due));
        // Git makes each file anew, and knows no modes but two.
        let written = due.iter().filter(|it| it.2.is_some());
        let written = Vec::from_iter(written.map(|it| format!("./{}", it.0)));
        let (theirs, ours) =
            tokio::try_join!(from.private_among(&written), self.private_among(&written))?;

        let old = Vec::from_iter(due.iter().filter(|it| it.1.is_some()).map(|it| it.0));
        let done = self.replace(due, &old).await;
        self.put_back(&old).await?;
        let done = done?;
        let private = [theirs, ours].concat();
        if !private.is_empty() {
            self.store
                .shell(&self.checkout.path, r#"chmod go-rwx "$@""#, &private)
                .await?;
        }
        Ok((done, now.left_out))
    }

    /// Puts back what a round that was cut short has set aside.
    pub(super) async fn recover(&self) -> Result<(), GitError> {
        let note = under(&self.store.root, [SET_ASIDE]);
        let note = self
            .store
            .host
            .read_all(&note, u64::MAX)
            .await?
            .pop()
            .flatten();
        let note = String::from_utf8_lossy(note.as_deref().unwrap_or_default());
        self.put_back(&Vec::from_iter(note.split_terminator('\0')))
            .await
    }

    async fn replace<'a>(
        &self,
        mut due: Vec<Change<'a>>,
        old: &[&str],
    ) -> Result<Vec<Change<'a>>, GitError> {
        let host = &self.store.host;
        let top = &self.checkout.path;
        if !old.is_empty() {
            let note = old.join("\0");
            host.write(&self.store.root.join(SET_ASIDE), note.as_bytes())
                .await?;
            let pairs = old.iter().flat_map(|name| [name.into(), aside(name)]);
            self.store.shell(top, RENAME, Vec::from_iter(pairs)).await?;
            let held = self.keep_set_aside(old).await?;
            due.retain(|(name, old, _)| held.get(name) == old.map(|it| &it.hash));
        }
        let gone = Vec::from_iter(due.iter().filter(|it| it.2.is_none()).map(|it| it.0));
        if !gone.is_empty() {
            let emptied =
                BTreeSet::from_iter(gone.iter().flat_map(|name| folders_of(name.as_ref())));
            host.remove_all(&under(top, gone.iter().map(|name| aside(name))))
                .await?;
            host.remove_empty_folders(&under(top, emptied.into_iter().rev()))
                .await?;
        }
        let taken = self.write(&due).await?;
        due.retain(|change| !taken.contains(change.0));
        let replaced = due.iter().filter(|it| it.1.is_some() && it.2.is_some());
        host.remove_all(&under(top, replaced.map(|it| aside(it.0))))
            .await?;
        Ok(due)
    }

    /// Gives the names that someone else has written first.
    async fn write(&self, changes: &[Change<'_>]) -> Result<BTreeSet<String>, GitError> {
        let written = Vec::from_iter(
            changes
                .iter()
                .filter_map(|(name, _, to)| Some((*name, (*to)?))),
        );
        if written.is_empty() {
            return Ok(BTreeSet::new());
        }
        let mode = |version: &Version| {
            if version.is_executable {
                "100755"
            } else {
                "100644"
            }
        };
        let entries = written
            .iter()
            .map(|(name, to)| format!("{} {}\t{name}", mode(to), to.hash));
        self.git()
            .words("update-index -z --index-info")
            .records(entries)
            .run()
            .await?;
        let names = || written.iter().map(|it| it.0);
        let check_out = self
            .git()
            .words("checkout-index -u -z --stdin")
            .records(names());
        let Err(error) = check_out.run().await else {
            return Ok(BTreeSet::new());
        };
        let now = self.take_in(names().map(String::from).collect()).await?;
        if names().any(|name| !now.files.contains_key(name)) {
            return Err(error);
        }
        let taken = written
            .iter()
            .filter(|(name, to)| now.files.get(*name) != Some(to));
        Ok(taken.map(|it| it.0.into()).collect())
    }

    /// Stores those of `names` that are set aside, and lists them under `replaced/`. Gives their hashes.
    async fn keep_set_aside<'a>(
        &self,
        names: &[&'a str],
    ) -> Result<BTreeMap<&'a str, String>, GitError> {
        let names = self
            .set_aside_among(names, |kind| kind == FileKind::File)
            .await?;
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        let store = self.git().words("hash-object -w --no-filters --");
        let hashes = store
            .args(names.iter().map(|name| aside(name)))
            .text()
            .await?;
        let held = BTreeMap::from_iter(names.into_iter().zip(hashes.lines().map(String::from)));
        let lines = String::from_iter(held.iter().map(|(name, hash)| format!("{hash}\t{name}\n")));
        let list = format!(
            "replaced/{}",
            chrono::Utc::now().format("%Y-%m-%dT%H-%M-%S%.6fZ")
        );
        self.store
            .host
            .write(&self.store.root.join(list), lines.as_bytes())
            .await?;
        Ok(held)
    }

    /// What is still set aside gets its name back. If a later version has that, it goes to the store.
    async fn put_back(&self, names: &[&str]) -> Result<(), GitError> {
        if names.is_empty() {
            return Ok(());
        }
        let top = &self.checkout.path;
        let left = self.set_aside_among(names, |_| true).await?;
        if !left.is_empty() {
            let pairs = left.iter().flat_map(|name| [aside(name), name.into()]);
            self.store.shell(top, RENAME, Vec::from_iter(pairs)).await?;
            let stored = self.keep_set_aside(&left).await?.into_keys();
            self.store
                .host
                .remove_all(&under(top, stored.map(aside)))
                .await?;
        }
        Ok(self
            .store
            .host
            .remove(&self.store.root.join(SET_ASIDE))
            .await?)
    }

    async fn set_aside_among<'a>(
        &self,
        names: &[&'a str],
        is_wanted: fn(FileKind) -> bool,
    ) -> Result<Vec<&'a str>, GitError> {
        let paths = under(&self.checkout.path, names.iter().map(|name| aside(name)));
        let found = names.iter().zip(self.store.host.stat_all(&paths).await?);
        Ok(found
            .filter(|(_, info)| info.is_some_and(|it| is_wanted(it.kind)))
            .map(|it| *it.0)
            .collect())
    }

    /// Those that only their owner can read.
    async fn private_among(&self, names: &[String]) -> Result<Vec<String>, GitError> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let find =
            r#"find "$@" -prune -type f ! -perm -040 ! -perm -004 -print0 2>/dev/null; true"#;
        let found = self.store.shell(&self.checkout.path, find, names).await?;
        Ok(records(&found)
            .map(|name| String::from_utf8_lossy(name).into())
            .collect())
    }
}
