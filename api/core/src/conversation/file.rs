//! The files that a transcript names.

use std::path::{Component, Path, PathBuf};

use flightdeck_adapters::host::resolve_inside;
use flightdeck_domain::boxed;
use flightdeck_domain::token::Scope;
use flightdeck_kernel::{Actor, Result};
use flightdeck_projections::conversation::ConversationRows;

use crate::Core;
use crate::worktree::repo_of;

const LARGEST_FILE: usize = 4 << 20;

/// The start of a file in a conversation's folder, or all of it.
pub struct File {
    /// From the top of the agent's folder.
    pub path: String,
    pub bytes: Vec<u8>,
    pub truncated: bool,
}

impl File {
    /// `bytes` has one more than is kept, if the file is longer.
    fn new(path: &Path, mut bytes: Vec<u8>) -> Self {
        let truncated = bytes.len() > LARGEST_FILE;
        bytes.truncate(LARGEST_FILE);
        Self {
            path: path.to_string_lossy().into_owned(),
            bytes,
            truncated,
        }
    }
}

/// From the folder as it is now, for an actor that could run `cat` there anyway. Anyone else gets it from the
/// snapshot, which leaves out what is ignored, as secrets are. So does the past, which has no `actor`.
#[boxed]
pub async fn file(
    core: &Core,
    rows: &ConversationRows,
    path: &str,
    actor: Option<&Actor>,
) -> Result<Option<File>> {
    if path.contains('\0') {
        return Ok(None);
    }
    let may_look = actor.is_some_and(|actor| actor.grant.require(Scope::Operate).is_ok());
    if let Some(folder) = rows
        .folder()
        .filter(|_| may_look && core.log.require_active().is_ok())
    {
        let host = core.hosts.get(&rows.conversation.terms.host);
        let folder = Path::new(folder);
        let Some(inside) = resolve_inside(&*host, folder, Path::new(path)).await? else {
            return Ok(None);
        };
        let bytes = host
            .read_all(&[folder.join(&inside)], LARGEST_FILE as u64 + 1)
            .await?
            .pop()
            .flatten();
        return Ok(bytes.map(|bytes| File::new(&inside, bytes)));
    }
    let Some(worktree) = &rows.worktree else {
        return Ok(None);
    };
    let (Some(snapshot), Some(inside)) =
        (worktree.result(), within(worktree.plan.owner.id(), path))
    else {
        return Ok(None);
    };
    let bytes = repo_of(core, worktree)
        .await?
        .read_start(&snapshot.tree, &inside, LARGEST_FILE + 1)
        .await?;
    Ok(bytes.map(|bytes| File::new(&inside, bytes)))
}

/// `path` from the top of the worktree whose folder has this name. That folder may be gone, so only the text counts.
fn within(folder: &str, path: &str) -> Option<PathBuf> {
    let mut parts = Path::new(path).components();
    if path.starts_with('/') {
        parts.find(|part| part.as_os_str() == folder)?;
    }
    let inside = parts.try_fold(PathBuf::new(), |mut inside, part| match part {
        Component::Normal(name) => Some(inside.join(name)),
        Component::ParentDir => inside.pop().then_some(inside),
        _ => Some(inside),
    });
    inside.filter(|inside| inside.file_name().is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_taken_from_the_top_of_the_worktree_and_cannot_leave_it() {
        for path in [
            "docs/a.md",
            "./docs/x/../a.md",
            "/repo/.pkt-worktrees/att_1/docs/a.md",
        ] {
            assert_eq!(within("att_1", path), Some("docs/a.md".into()), "{path}");
        }
        for path in [
            "",
            ".",
            "../a.md",
            "docs/../../a.md",
            "/etc/passwd",
            "/repo/att_1/../att_2/a.md",
            "/repo/att_1",
        ] {
            assert_eq!(within("att_1", path), None, "{path}");
        }
    }
}
