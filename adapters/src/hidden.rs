//! Hidden tests: reads them from the user's folder, and packs them for the log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flightdeck_domain::{Problem, boxed};

use crate::host::{FileKind, Host};

const MOST_FILES: usize = 500;
const MOST_BYTES: u64 = 8 << 20;
/// What the user's own tools have left among them.
const LITTER: [&str; 5] = [
    ".DS_Store",
    ".git",
    ".pytest_cache",
    "__pycache__",
    "node_modules",
];

/// Every file under `folder`, which must be a real path. Links to files are followed.
#[boxed]
pub async fn pack(host: &dyn Host, folder: &Path) -> Result<String, Problem> {
    let refuse = |why: String| {
        let hint = "give a folder whose files are laid out as in the repository, such as `tests/test_more.py`.";
        Problem::invalid(
            format!("the hidden tests in {} {why}", folder.display()),
            hint,
        )
    };
    let mut waiting = vec![PathBuf::new()];
    let mut files = BTreeMap::new();
    let mut bytes = 0;
    while let Some(name) = waiting.pop() {
        let path = folder.join(&name);
        let content = match host.stat(&path).await?.map(|info| info.kind) {
            Some(FileKind::Folder) => {
                let names = host
                    .list(&path)
                    .await?
                    .into_iter()
                    .filter(|name| !LITTER.iter().any(|it| name == Path::new(it)));
                waiting.extend(names.map(|inner| name.join(inner)));
                continue;
            }
            _ if name.as_os_str().is_empty() => return Err(refuse("are not a folder".into())),
            _ => host
                .read_all(&[path], MOST_BYTES + 1)
                .await?
                .pop()
                .flatten(),
        };
        let (Some(content), Some(text)) = (content, name.to_str()) else {
            return Err(refuse(format!(
                "hold {}, which is no file with a UTF-8 name",
                name.display()
            )));
        };
        bytes += content.len() as u64;
        files.insert(text.to_owned(), STANDARD.encode(content));
        if files.len() > MOST_FILES || bytes > MOST_BYTES {
            return Err(refuse(format!("are over {MOST_FILES} files or 8 MiB")));
        }
    }
    if files.is_empty() {
        Err(refuse("have no file".into()))
    } else {
        Ok(serde_json::json!(files).to_string())
    }
}

/// Each file's path and content.
pub fn unpack(packed: &str) -> Result<Vec<(String, Vec<u8>)>, Problem> {
    let damaged = || {
        Problem::invalid(
            "the hidden tests cannot be read back",
            "a redaction may have changed them. Launch again.",
        )
    };
    let files: BTreeMap<String, String> = serde_json::from_str(packed).map_err(|_| damaged())?;
    files
        .into_iter()
        .map(|(name, content)| Ok((name, STANDARD.decode(content).map_err(|_| damaged())?)))
        .collect()
}
