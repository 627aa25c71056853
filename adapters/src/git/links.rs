//! Finds the symlinks by which a result would reach outside its own tree.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use flightdeck_domain::TreeId;

use super::command::path;
use super::diff::RawChange;
use super::objects::SYMLINK;
use super::{GitError, Repo};

/// As many as Linux follows for one path.
const MOST_HOPS: u32 = 40;

impl Repo {
    /// The links among `changes` that lead outside `tree`, by themselves or through its other links.
    pub(super) async fn links_out(
        &self,
        tree: &TreeId,
        changes: &[RawChange],
    ) -> Result<Vec<PathBuf>, GitError> {
        let changed = Vec::from_iter(changes.iter().filter(|change| change.new_mode == SYMLINK));
        if changed.is_empty() {
            return Ok(Vec::new());
        }
        let mut links = self
            .git()
            .words("ls-tree -r -z")
            .arg(tree.as_str())
            .entries()
            .await?;
        links.retain(|entry| entry.mode == SYMLINK);
        let asked = String::from_iter(links.iter().map(|link| format!("{}\n", link.object)));
        let contents = self
            .git()
            .words("cat-file --batch=%(objectsize)")
            .stdin(asked)
            .bytes()
            .await?;
        let mut rest = &contents[..];
        let mut next_target = || {
            let (size, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
            let (target, after) =
                after[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
            rest = after.get(1..)?;
            Some(path(target))
        };
        let targets = HashMap::from_iter(
            links
                .into_iter()
                .filter_map(|link| Some((link.path, next_target()?))),
        );
        let leads_out = |link: &PathBuf| follow(PathBuf::new(), link, &targets, &mut 0).is_none();
        Ok(changed
            .into_iter()
            .map(|change| change.path.clone())
            .filter(leads_out)
            .collect())
    }
}

/// Where `path` leads from the folder `at`. `None` is outside the tree, of which `.git` is no part.
fn follow(
    mut at: PathBuf,
    path: &Path,
    targets: &HashMap<PathBuf, PathBuf>,
    hops: &mut u32,
) -> Option<PathBuf> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => at.pop().then_some(())?,
            Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => {
                match targets.get(&at.join(name)) {
                    Some(target) if *hops < MOST_HOPS => {
                        *hops += 1;
                        at = follow(at, target, targets, hops)?;
                    }
                    _ => at.push(name),
                }
            }
            _ => return None,
        }
    }
    Some(at)
}
