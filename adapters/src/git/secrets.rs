//! Looks for secrets in what a change adds, and reads the provided files that may hold some.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use flightdeck_domain::secret::Masker;
use flightdeck_domain::worktree::Recipe;
use flightdeck_domain::{CommitId, Snapshot, TreeId, boxed, saved};

use super::command::{Git, under};
use super::{GitError, Repo};
use crate::host::FileKind;

const MOST_NAMED: usize = 20;
const MOST_SETTINGS_FILES: usize = 200;
const LARGEST_SETTINGS_FILE: u64 = 64 << 10;
const PATCH: &str = "-p -U0 --text --no-renames --no-ext-diff --no-textconv --no-color --no-prefix";

/// The lines that one hunk adds.
struct Added {
    path: String,
    first_line: usize,
    text: Vec<u8>,
}

fn added_by(patch: &[u8]) -> Vec<Added> {
    let mut hunks = Vec::<Added>::new();
    let mut path = String::new();
    let mut header = String::new();
    let mut is_in_header = false;
    for line in patch.split_inclusive(|byte| *byte == b'\n') {
        if line.starts_with(b"diff --git ") {
            is_in_header = true;
            header = String::from_utf8_lossy(&line["diff --git ".len()..]).into_owned();
        } else if is_in_header && line.starts_with(b"new file mode ") {
            // Both halves of the header are its name, which may hold a secret too.
            let name =
                header[..header.floor_char_boundary(header.len().saturating_sub(1) / 2)].to_owned();
            hunks.push(Added {
                path: name.clone(),
                first_line: 1,
                text: name.into(),
            });
        } else if let Some(name) = line.strip_prefix(b"+++ ").filter(|_| is_in_header) {
            path = String::from_utf8_lossy(name.trim_ascii_end()).into_owned();
        } else if line.starts_with(b"@@ ") {
            let header = String::from_utf8_lossy(line);
            let first_line = header
                .split_once(" +")
                .and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse().ok());
            hunks.push(Added {
                path: path.clone(),
                first_line: first_line.unwrap_or(1),
                text: Vec::new(),
            });
            is_in_header = false;
        } else if let (Some(added), Some(hunk), false) =
            (line.strip_prefix(b"+"), hunks.last_mut(), is_in_header)
        {
            hunk.text.extend(added);
        }
    }
    hunks
}

impl Repo {
    /// Each as `path:line`. One that `base` holds anywhere is no news, as a test's dummy key is not.
    pub async fn added_secrets(
        &self,
        base: &CommitId,
        tree: &TreeId,
        masker: &Masker,
    ) -> Result<Vec<String>, GitError> {
        self.secrets_in(
            self.git()
                .words("diff-tree -r")
                .words(PATCH)
                .args([base.as_str(), tree.as_str()]),
            base,
            masker,
        )
        .await
    }

    async fn secrets_in(
        &self,
        patch: Git<'_>,
        base: &CommitId,
        masker: &Masker,
    ) -> Result<Vec<String>, GitError> {
        let mut places = Vec::new();
        let mut is_new = HashMap::new();
        for Added {
            path,
            first_line,
            text,
        } in added_by(&patch.config("core.quotePath=false").bytes().await?)
        {
            for span in masker.spans(&text) {
                // git looks for one line at a time.
                let longest = text[span.clone()]
                    .split(|byte| *byte == b'\n')
                    .max_by_key(|line| line.len())
                    .unwrap_or_default();
                if !is_new.contains_key(longest) {
                    let search = self
                        .git()
                        .words("grep --quiet --fixed-strings -f -")
                        .args([base.as_str(), "--"]);
                    is_new.insert(longest.to_vec(), !search.stdin(longest).answer().await?.1);
                }
                let place = format!(
                    "{path}:{}",
                    first_line + memchr::memchr_iter(b'\n', &text[..span.start]).count()
                );
                if is_new[longest] && !places.contains(&place) {
                    places.push(place);
                }
                if places.len() == MOST_NAMED {
                    return Ok(places);
                }
            }
        }
        Ok(places)
    }

    /// Whether the agent's own commits add a secret, or a file that one of the patterns `copied` names.
    #[boxed]
    pub async fn has_private_history(
        &self,
        work: &Snapshot,
        copied: &[String],
        masker: &Masker,
    ) -> Result<bool, GitError> {
        if work.head == work.base {
            return Ok(false);
        }
        let range = format!("{}..{}", work.base, work.head);
        let globs = copied
            .iter()
            .flat_map(|glob| [format!(":(glob){glob}"), format!(":(glob){glob}/**")]);
        let adding = self
            .git()
            .words("log --full-history --no-show-signature --format=%H --diff-filter=A")
            .args([&range, "--"]);
        if !copied.is_empty() && !adding.args(globs).bytes().await?.is_empty() {
            return Ok(true);
        }
        let messages = self
            .git()
            .words("rev-list --format=%B")
            .args([&range, "--"])
            .bytes()
            .await?;
        let patches = self
            .git()
            .words("log --no-show-signature --format= --diff-merges=first-parent")
            .words(PATCH);
        let added = self
            .secrets_in(patches.args([&range, "--"]), &work.base, masker)
            .await?;
        Ok(!added.is_empty() || !masker.spans(&messages).is_empty())
    }

    /// The small text files in a worktree that its repository does not have as they are: copies, and what setup wrote.
    /// Of an ignored folder, only copies count.
    #[boxed]
    pub async fn provided_settings(&self, path: &Path) -> Result<Vec<String>, GitError> {
        let (repo, worktree) = self.open(path).await?;
        let status = repo
            .git()
            .status("--untracked-files=all --ignored=matching --ignore-submodules=all")
            .await?;
        let names = Vec::from_iter(
            self.copies(&worktree)
                .await?
                .into_iter()
                .chain(status.ignored)
                .chain(status.uncommitted),
        );
        self.small_texts(&worktree.path, names).await
    }

    /// Those of the checkout that its `flightdeck.toml` would have copied.
    #[boxed]
    pub async fn settings_to_copy(&self) -> Result<Vec<String>, GitError> {
        let recipe = self
            .host
            .read(&self.root.join(Recipe::FILE))
            .await?
            .and_then(|bytes| Recipe::parse(&bytes).ok());
        let Some(recipe) = recipe.filter(|recipe| !recipe.copy.is_empty()) else {
            return Ok(Vec::new());
        };
        self.small_texts(
            &self.root,
            self.matching(&self.root, &recipe.copy, None).await?,
        )
        .await
    }

    async fn small_texts(
        &self,
        top: &Path,
        mut names: Vec<PathBuf>,
    ) -> Result<Vec<String>, GitError> {
        names.sort_by_key(|name| name.components().count());
        names.truncate(MOST_SETTINGS_FILES * 10);
        let paths = under(top, names);
        let found = paths.iter().zip(self.host.stat_all(&paths).await?);
        let small = found.filter(|(_, info)| {
            info.is_some_and(|it| it.kind == FileKind::File && it.bytes <= LARGEST_SETTINGS_FILE)
        });
        let small = Vec::from_iter(
            small
                .map(|(path, _)| path.clone())
                .take(MOST_SETTINGS_FILES),
        );
        let contents = self.host.read_all(&small, LARGEST_SETTINGS_FILE).await?;
        Ok(contents
            .into_iter()
            .flatten()
            .filter_map(|content| saved::decode(&content).ok())
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_added_line_that_looks_like_a_header_is_still_a_line() {
        let patch = "diff --git a b\n--- a\n+++ a b\t\n@@ -1 +3,2 @@ fn +9\n-old\n+++ new\n+more\n";
        let hunks = Vec::from_iter(
            added_by(patch.as_bytes())
                .into_iter()
                .map(|it| (it.path, it.first_line, it.text)),
        );
        assert_eq!(hunks, [("a b".to_owned(), 3, b"++ new\nmore\n".to_vec())]);
    }
}
