//! Shows an edit that waits for approval as a unified diff.

use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

/// A file inside `folder` is named from there.
pub(super) fn heading(folder: &Path, old_path: &str, new_path: &str) -> String {
    let [old, new] = [old_path, new_path].map(|path| {
        Path::new(path)
            .strip_prefix(folder)
            .unwrap_or(Path::new(path))
    });
    format!("--- {}\n+++ {}\n", old.display(), new.display())
}

pub(super) fn hunks(old: &str, new: &str) -> String {
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).to_string()
}
