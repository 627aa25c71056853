//! Replaces and deletes files in a folder in which someone may be saving them, and in a round that may be killed.
//!
//! Nothing is written in place. A new version is made whole in a hidden folder beside its file. The file is then moved
//! to another such folder, which takes whatever was last saved, and the new version gets its name if that is still free.
//! Only then is the old one compared, and put back if it is not what was expected.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;
use flightdeck_domain::sync::Version;

use super::{Change, SyncSide};
use crate::git::GitError;
use crate::git::command::{folders_of, joined, records, under};
use crate::host::FileKind;

/// The two hidden folders. No round lists what is in them.
const OLD: &str = ".flightdeck-old";
const NEW: &str = ".flightdeck-new";
/// A file in the store, with the names of those that are being changed.
const CHANGING: &str = "changing";

fn folder_of(name: &str) -> &Path {
    Path::new(name).parent().unwrap_or(Path::new(""))
}

/// Where the file `name` is while it is in the hidden folder beside it.
fn hidden(name: &str, hiding: &str) -> PathBuf {
    folder_of(name)
        .join(hiding)
        .join(Path::new(name).file_name().unwrap_or_default())
}

fn names<'a>(changes: &[Change<'a>], is_wanted: impl Fn(&Change<'a>) -> bool) -> Vec<&'a str> {
    changes
        .iter()
        .filter(|it| is_wanted(it))
        .map(|it| it.0)
        .collect()
}

impl SyncSide {
    /// Changes each file from one version to another, where `None` is no file, and gives those that it changed and
    /// those that have something in their way. One that has changed meanwhile is left as it is.
    #[boxed]
    pub async fn apply<'a>(
        &self,
        from: &Self,
        changes: &'a [Change<'a>],
    ) -> Result<(Vec<Change<'a>>, BTreeSet<String>), GitError> {
        let host = &self.store.host;
        let now = self
            .take_in(changes.iter().map(|it| it.0.to_owned()).collect())
            .await?;
        let mut due = changes.to_vec();
        due.retain(|(name, old, _)| now.files.get(*name) == *old && !now.left_out.contains(*name));
        let all = names(&due, |_| true);
        host.write(&self.store.root.join(CHANGING), all.join("\0").as_bytes())
            .await?;
        let replaced = self.replace(from, due).await;
        self.clear_up(&all).await?;
        let (done, stuck) = replaced?;

        let gone = names(&done, |it| it.2.is_none());
        let emptied = BTreeSet::from_iter(gone.iter().flat_map(|name| folders_of(name.as_ref())));
        host.remove_empty_folders(&under(&self.checkout.path, emptied.into_iter().rev()))
            .await?;
        Ok((done, &now.left_out | &stuck))
    }

    /// Clears up after a round that was cut short.
    pub(super) async fn recover(&self) -> Result<(), GitError> {
        let note = under(&self.store.root, [CHANGING]);
        match self
            .store
            .host
            .read_all(&note, u64::MAX)
            .await?
            .pop()
            .flatten()
        {
            Some(note) => {
                self.clear_up(&Vec::from_iter(
                    String::from_utf8_lossy(&note).split_terminator('\0'),
                ))
                .await
            }
            None => Ok(()),
        }
    }

    /// Gives the changes that were made, and the files that could not be moved.
    async fn replace<'a>(
        &self,
        from: &Self,
        mut due: Vec<Change<'a>>,
    ) -> Result<(Vec<Change<'a>>, BTreeSet<String>), GitError> {
        let old = names(&due, |it| it.1.is_some());
        let new = names(&due, |it| it.2.is_some());
        self.write_new(from, &due).await?;
        self.exchange((&old, OLD), (&new, NEW)).await?;
        let held = self.keep(&old, OLD).await?;
        let unplaced = self.found(&new, NEW).await?;

        let was_saved = |(name, old, _): &Change<'_>| {
            held.get(name)
                .is_some_and(|hash| hash.as_ref() != old.map(|it| &it.hash))
        };
        let saved = names(&due, was_saved);
        let placed = names(&due, |it| {
            was_saved(it) && it.2.is_some() && !unplaced.contains_key(it.0)
        });
        self.exchange((&placed, NEW), (&saved, OLD)).await?;
        self.keep(&placed, NEW).await?;

        let unmoved = names(&due, |it| it.1.is_some() && !held.contains_key(it.0));
        let mut stuck = self.found(&unmoved, "").await?;
        stuck.retain(|name, _| unplaced.contains_key(name) || !new.contains(name));
        due.retain(|it| {
            !was_saved(it) && !unplaced.contains_key(it.0) && !stuck.contains_key(it.0)
        });
        self.remove(&names(&due, |it| it.1.is_some()), OLD).await?;
        Ok((due, stuck.into_keys().map(String::from).collect()))
    }

    async fn write_new(&self, from: &Self, changes: &[Change<'_>]) -> Result<(), GitError> {
        let new = Vec::from_iter(
            changes
                .iter()
                .filter_map(|(name, _, to)| Some((*name, (*to)?))),
        );
        if new.is_empty() {
            return Ok(());
        }
        let index = self.checkout.git_dir.join("new");
        self.store
            .host
            .remove_all(&[index.clone(), index.with_extension("lock")])
            .await?;
        let git = self.git().index(&index);
        let mode = |version: &Version| {
            if version.is_executable {
                "100755"
            } else {
                "100644"
            }
        };
        let entries = new
            .iter()
            .map(|(name, to)| joined(format!("{} {}\t", mode(to), to.hash), hidden(name, NEW)));
        git.clone()
            .words("update-index -z --index-info")
            .records(entries)
            .run()
            .await?;
        git.words("checkout-index --force --all").run().await?;

        // Git knows no modes but two.
        let paths = Vec::from_iter(new.iter().map(|it| format!("./{}", it.0)));
        let (theirs, ours) =
            tokio::try_join!(from.private_among(&paths), self.private_among(&paths))?;
        let private = Vec::from_iter(theirs.iter().chain(&ours).map(|name| hidden(name, NEW)));
        if !private.is_empty() {
            self.store
                .shell(&self.checkout.path, r#"chmod go-rwx "$@""#, &private)
                .await?;
        }
        Ok(())
    }

    /// Moves some files into one hidden folder, and others out of another to those of their names that are free. It takes
    /// one folder at a time, and is not stopped in between, so that no name is missing for long. What has failed shows
    /// afterwards.
    async fn exchange(
        &self,
        (leaving, to): (&[&str], &str),
        (coming, from): (&[&str], &str),
    ) -> Result<(), GitError> {
        let mut folders = BTreeMap::<&Path, [Vec<PathBuf>; 2]>::new();
        for name in leaving {
            folders.entry(folder_of(name)).or_default()[0].push(name.into());
        }
        for name in coming {
            folders.entry(folder_of(name)).or_default()[1].push(hidden(name, from));
        }
        if folders.is_empty() {
            return Ok(());
        }
        let mut args = Vec::new();
        let mut word = |path: &PathBuf| {
            args.push(Path::new(".").join(path));
            format!(r#" "${{{}}}""#, args.len())
        };
        let mut script = String::from("trap '' TERM HUP; exec 2>/dev/null\n");
        for (folder, [leaving, coming]) in folders {
            if !leaving.is_empty() {
                let files = String::from_iter(leaving.iter().map(&mut word));
                let hiding = word(&folder.join(to));
                script += &format!("mkdir -p{hiding} && mv -f{files}{hiding}\n");
            }
            if !coming.is_empty() {
                let files = String::from_iter(coming.iter().map(&mut word));
                script += &format!("mv -n{files}{}\n", word(&folder.into()));
            }
        }
        self.store
            .shell(&self.checkout.path, &(script + "true"), args)
            .await
            .map(drop)
    }

    /// Stores those of `names` that are in a hidden folder, and lists them under `replaced/`. Gives each with its hash,
    /// if it is a plain file.
    async fn keep<'a>(
        &self,
        names: &[&'a str],
        hiding: &str,
    ) -> Result<BTreeMap<&'a str, Option<String>>, GitError> {
        let found = self.found(names, hiding).await?;
        let mut held = BTreeMap::from_iter(found.keys().map(|name| (*name, None)));
        let files = Vec::from_iter(
            found
                .into_iter()
                .filter(|it| it.1 == FileKind::File)
                .map(|it| it.0),
        );
        if files.is_empty() {
            return Ok(held);
        }
        let store = self.git().words("hash-object -w --no-filters --");
        let hashes = store
            .args(files.iter().map(|name| hidden(name, hiding)))
            .text()
            .await?;
        let mut lines = String::new();
        for (name, hash) in files.into_iter().zip(hashes.lines()) {
            lines += &format!("{hash}\t{name}\n");
            held.insert(name, Some(hash.into()));
        }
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

    /// An old version that is still hidden gets its name back. If a later one has that, it goes to the store.
    async fn clear_up(&self, names: &[&str]) -> Result<(), GitError> {
        let left = Vec::from_iter(self.found(names, OLD).await?.into_keys());
        self.exchange((&[], NEW), (&left, OLD)).await?;
        let mut stored = self.keep(&left, OLD).await?;
        stored.retain(|_, hash| hash.is_some());
        self.remove(&Vec::from_iter(stored.into_keys()), OLD)
            .await?;
        let hidings =
            |hiding| BTreeSet::from_iter(names.iter().map(|name| folder_of(name).join(hiding)));
        let host = &self.store.host;
        host.remove_all(&under(&self.checkout.path, hidings(NEW)))
            .await?;
        host.remove_empty_folders(&under(&self.checkout.path, hidings(OLD)))
            .await?;
        Ok(host.remove(&self.store.root.join(CHANGING)).await?)
    }

    /// Those of `names` that are in a hidden folder, or with none in their own place.
    async fn found<'a>(
        &self,
        names: &[&'a str],
        hiding: &str,
    ) -> Result<BTreeMap<&'a str, FileKind>, GitError> {
        let paths = under(
            &self.checkout.path,
            names.iter().map(|name| hidden(name, hiding)),
        );
        let found = names.iter().zip(self.store.host.stat_all(&paths).await?);
        Ok(found
            .filter_map(|(name, info)| Some((*name, info?.kind)))
            .collect())
    }

    async fn remove(&self, names: &[&str], hiding: &str) -> Result<(), GitError> {
        let paths = under(
            &self.checkout.path,
            names.iter().map(|name| hidden(name, hiding)),
        );
        Ok(self.store.host.remove_all(&paths).await?)
    }

    /// Those that only their owner can read.
    async fn private_among(&self, names: &[String]) -> Result<Vec<String>, GitError> {
        let find =
            r#"find "$@" -prune -type f ! -perm -040 ! -perm -004 -print0 2>/dev/null; true"#;
        let found = self.store.shell(&self.checkout.path, find, names).await?;
        Ok(records(&found)
            .map(|name| String::from_utf8_lossy(name).into())
            .collect())
    }
}
