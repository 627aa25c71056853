//! Patches, a page of files or a part of one file at a time.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flightdeck_domain::{CommitId, TreeId, boxed};

use super::{ChangeKind, FileChange, GitError, Repo};

const HEADER: &[u8] = b"diff --git ";
/// How much one process may print for a page, beyond one file's cap.
const BATCH_BYTES: usize = 4 << 20;

/// A piece of a unified diff, and where the next begins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    /// Bytes that are not UTF-8 are replaced.
    pub text: String,
    /// More follows, from `next_offset` on.
    pub truncated: bool,
    pub next_offset: u64,
}

impl Patch {
    fn new(mut bytes: &[u8], offset: u64, truncated: bool) -> Self {
        // A character that the cut split goes to the next part, unless that would leave this one empty.
        let tail = bytes
            .utf8_chunks()
            .last()
            .map_or(0, |chunk| chunk.invalid().len());
        if truncated && tail < bytes.len() {
            bytes = &bytes[..bytes.len() - tail];
        }
        Self {
            text: String::from_utf8_lossy(bytes).into_owned(),
            truncated,
            next_offset: offset + bytes.len() as u64,
        }
    }
}

/// A stretch of one file's patch, from which parts can be cut without running git again.
pub struct PatchWindow {
    offset: u64,
    bytes: Vec<u8>,
    more: bool,
}

impl PatchWindow {
    /// What [`Repo::patch_part`] would give. `None` unless all of that lies within the window.
    pub fn part(&self, offset: u64, limit: usize) -> Option<Patch> {
        let rest = self
            .bytes
            .get(usize::try_from(offset.checked_sub(self.offset)?).ok()?..)?;
        match rest.get(..limit) {
            Some(part) => Some(Patch::new(part, offset, self.more || rest.len() > limit)),
            None => (!self.more).then(|| Patch::new(rest, offset, false)),
        }
    }
}

impl Repo {
    /// The first `cap_bytes` of the patch of each of `files`, which come from [`Repo::diff_summary`].
    #[boxed]
    pub async fn patches(
        &self,
        from: &CommitId,
        to: &TreeId,
        files: &[FileChange],
        cap_bytes: usize,
    ) -> Result<Vec<Patch>, GitError> {
        let mut patches: Vec<Option<Patch>> = vec![None; files.len()];
        while let Some(first) = patches.iter().position(Option::is_none) {
            let wanted = files
                .iter()
                .zip(&patches)
                .filter(|(_, patch)| patch.is_none());
            let paths: Vec<&Path> = wanted.flat_map(|(file, _)| paths_of(file)).collect();
            let git = self
                .diff_tree(from, to)
                .words("--patch --find-renames")
                .paths(paths);
            let (output, cut) = git.window(0, cap_bytes.saturating_add(BATCH_BYTES)).await?;
            let sections = sections(&output);
            for (file, patch) in files
                .iter()
                .zip(&mut patches)
                .filter(|(_, patch)| patch.is_none())
            {
                let Some(&(start, end)) = sections.get(&*header_of(file)) else {
                    continue;
                };
                let long = end - start > cap_bytes;
                // What was cut short within its cap waits for the next process.
                if long || !(cut && end + HEADER.len() >= output.len()) {
                    *patch = Some(Patch::new(
                        &output[start..end.min(start.saturating_add(cap_bytes))],
                        0,
                        long,
                    ));
                }
            }
            // Among fewer files, git may pair renames in another way than it did for the summary.
            if patches[first].is_none() {
                patches[first] = Some(
                    self.patch_part(from, to, &files[first], 0, cap_bytes)
                        .await?,
                );
            }
        }
        Ok(patches.into_iter().flatten().collect())
    }

    /// Up to `limit` bytes of one file's patch, from `offset` on.
    #[boxed]
    pub async fn patch_part(
        &self,
        from: &CommitId,
        to: &TreeId,
        file: &FileChange,
        offset: u64,
        limit: usize,
    ) -> Result<Patch, GitError> {
        let window = self.patch_window(from, to, file, offset, limit).await?;
        Ok(Patch::new(&window.bytes, offset, window.more))
    }

    #[boxed]
    pub async fn patch_window(
        &self,
        from: &CommitId,
        to: &TreeId,
        file: &FileChange,
        offset: u64,
        limit: usize,
    ) -> Result<PatchWindow, GitError> {
        // A path also matches all that is under it, when a folder took the file's place.
        let only = match file.kind {
            ChangeKind::Added => "--no-renames --diff-filter=A",
            ChangeKind::Modified => "--no-renames --diff-filter=MT",
            ChangeKind::Deleted => "--no-renames --diff-filter=D",
            ChangeKind::Renamed => "--find-renames --diff-filter=R",
        };
        let git = self
            .diff_tree(from, to)
            .arg("--patch")
            .words(only)
            .paths(paths_of(file));
        let (bytes, more) = git.window(offset, limit).await?;
        Ok(PatchWindow {
            offset,
            bytes,
            more,
        })
    }
}

fn paths_of(file: &FileChange) -> Vec<&Path> {
    file.old_path
        .iter()
        .chain([&file.path])
        .map(|path| &**path)
        .collect()
}

/// Where each file's patch starts and ends, by its first line. A change of type is two patches under one header.
fn sections(output: &[u8]) -> HashMap<&[u8], (usize, usize)> {
    let mut sections = HashMap::new();
    let mut header = &output[..0];
    let mut at = 0;
    for line in output.split_inclusive(|byte| *byte == b'\n') {
        if line.starts_with(HEADER) {
            header = line;
        }
        sections.entry(header).or_insert((at, at)).1 = at + line.len();
        at += line.len();
    }
    sections
}

fn header_of(file: &FileChange) -> Vec<u8> {
    let old = file.old_path.as_ref().unwrap_or(&file.path);
    [
        HEADER,
        &quoted(b"a/", old),
        b" ",
        &quoted(b"b/", &file.path),
        b"\n",
    ]
    .concat()
}

/// A path as git writes it in a patch, for the escapes that are common. Others fall back to a process of their own.
fn quoted(side: &[u8], path: &Path) -> Vec<u8> {
    let plain = path.as_os_str().as_bytes();
    let escaped = plain.iter().flat_map(|byte| match byte {
        b'"' | b'\\' | b'\t' | b'\n' => byte.escape_ascii().collect(),
        _ => vec![*byte],
    });
    match escaped.collect::<Vec<u8>>() {
        escaped if escaped == plain => [side, plain].concat(),
        escaped => [b"\"", side, &escaped, b"\""].concat(),
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    const PATCH: &str =
        "diff --git a/a b/a\n@@ -1 +1 @@\n-é\n+diff --git \ndiff --git a/部 b/部\n+🛫\n";

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_parts_of_a_patch_add_up_to_it(patch in mangled(&[PATCH]), limit in 4..40_usize) {
            for (header, (start, end)) in sections(patch.as_bytes()) {
                prop_assert!(patch.as_bytes()[start..end].starts_with(header));
            }
            let window = PatchWindow { offset: 0, bytes: patch.clone().into(), more: false };
            let next = |part: &Patch| window.part(part.next_offset, limit).filter(|_| part.truncated);
            let parts = std::iter::successors(window.part(0, limit), next);
            prop_assert_eq!(String::from_iter(parts.map(|part| part.text)), patch);
        }
    }
}
