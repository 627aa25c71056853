//! Which files differ between two trees.
//!
//! This always runs the program: libgit2 scores renames differently, so its summary would not match the patches.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use flightdeck_domain::{CommitId, DiffStat, TreeId, boxed};

use super::command::{Git, path, records, text};
use super::{GitError, Repo};

/// One file that differs, with its counts of lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: PathBuf,
    /// Where a renamed file was.
    pub old_path: Option<PathBuf>,
    pub kind: ChangeKind,
    pub additions: u64,
    pub deletions: u64,
    pub binary: bool,
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content, mode or type changed.
    Modified,
    /// It is gone.
    Deleted,
    /// It was moved, and may have changed too.
    Renamed,
}

/// One path that differs, as git stores it.
pub(super) struct RawChange {
    pub path: PathBuf,
    pub kind: ChangeKind,
    pub new_mode: String,
    pub new_object: String,
}

impl Repo {
    /// Every file that differs, in git's order.
    #[boxed]
    pub async fn diff_summary(
        &self,
        from: &CommitId,
        to: &TreeId,
    ) -> Result<Vec<FileChange>, GitError> {
        let listing = self
            .diff_tree(from, to)
            .words("-z --raw --numstat --find-renames")
            .bytes()
            .await?;
        Ok(summary_in(&listing))
    }

    #[boxed]
    pub async fn diff_stat(&self, from: &CommitId, to: &TreeId) -> Result<DiffStat, GitError> {
        Ok(self
            .diff_summary(from, to)
            .await?
            .iter()
            .fold(DiffStat::default(), |sum, file| DiffStat {
                files: sum.files + 1,
                additions: sum.additions + file.additions,
                deletions: sum.deletions + file.deletions,
            }))
    }

    /// How many lines of each of these files of a tree match an extended regular expression. Those with none are left out.
    #[boxed]
    pub async fn count_lines(
        &self,
        tree: &str,
        pattern: &str,
        files: &[&Path],
    ) -> Result<HashMap<PathBuf, u64>, GitError> {
        let mut counts = HashMap::new();
        for files in files.chunks(500) {
            let search = self
                .git()
                .words("grep -z --count -I --no-color --extended-regexp -e")
                .args([pattern, tree]);
            let (listing, _) = search.paths(files).answer().await?;
            for line in listing.split(|byte| *byte == b'\n') {
                if let [name, count] =
                    records(line.get(tree.len() + 1..).unwrap_or_default()).collect::<Vec<_>>()[..]
                {
                    counts.insert(path(name), text(count).parse().unwrap_or_default());
                }
            }
        }
        Ok(counts)
    }

    /// `diff-tree` ignores most of the user's diff settings. This pins the rest.
    pub(super) fn diff_tree(&self, from: &CommitId, to: &TreeId) -> Git<'_> {
        let git = self
            .git()
            .env("GIT_DIFF_OPTS", "")
            .config("core.quotePath=false");
        let git = git
            .config("diff.suppressBlankEmpty=false")
            .config("core.attributesFile=/dev/null");
        git.words("diff-tree -r --no-ext-diff --no-textconv --no-color --full-index --indent-heuristic -l1000")
            .words("--ignore-submodules=none")
            .args([from.as_str(), to.as_str()])
    }

    /// Every path that differs. A rename is a deletion and an addition.
    pub(super) async fn raw_changes(
        &self,
        from: &CommitId,
        to: &TreeId,
    ) -> Result<Vec<RawChange>, GitError> {
        let listing = self
            .diff_tree(from, to)
            .words("-z --raw --no-renames")
            .bytes()
            .await?;
        let records: Vec<_> = records(&listing).collect();
        let changes = records.chunks_exact(2).filter_map(|pair| {
            let raw = text(pair[0]);
            let [_, mode, _, object, _] = raw.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(RawChange {
                path: path(pair[1]),
                kind: kind_of(&raw),
                new_mode: mode.into(),
                new_object: object.into(),
            })
        });
        Ok(changes.collect())
    }
}

fn summary_in(listing: &[u8]) -> Vec<FileChange> {
    let mut records = records(listing).peekable();
    let mut files = Vec::new();
    while let Some(raw) = records.next_if(|record| record.starts_with(b":")) {
        let kind = kind_of(&text(raw));
        let old_path = if kind == ChangeKind::Renamed {
            records.next().map(path)
        } else {
            None
        };
        let path = path(records.next().unwrap_or_default());
        files.push(FileChange {
            path,
            old_path,
            kind,
            additions: 0,
            deletions: 0,
            binary: false,
        });
    }
    // The counts follow in the same order. Those of a rename are followed by its two paths.
    for file in &mut files {
        let counts = text(records.next().unwrap_or_default());
        let mut counts = counts.split('\t').map(|count| count.parse::<u64>().ok());
        let additions = counts.next().flatten();
        let deletions = counts.next().flatten();
        file.additions = additions.unwrap_or(0);
        file.deletions = deletions.unwrap_or(0);
        file.binary = additions.is_none();
        if file.old_path.is_some() {
            records.nth(1);
        }
    }
    files
}

fn kind_of(raw: &str) -> ChangeKind {
    match raw
        .rsplit(' ')
        .next()
        .and_then(|status| status.chars().next())
    {
        Some('A') => ChangeKind::Added,
        Some('D') => ChangeKind::Deleted,
        Some('R') => ChangeKind::Renamed,
        _ => ChangeKind::Modified,
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    const LISTING: &str = ":100644 100644 a b M\0a.rs\0:100644 100644 c d R090\0old\0new\0\
                           1\t2\ta.rs\0-\t-\t\0old\0new\0";

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_summary_has_no_file_that_was_not_listed(listing in mangled(&[LISTING])) {
            for file in summary_in(listing.as_bytes()) {
                prop_assert!(listing.contains(&*file.path.to_string_lossy()));
                prop_assert!(file.old_path.is_none() || file.kind == ChangeKind::Renamed);
            }
        }
    }
}
