//! The built-in loop's tools. Those that touch files or processes go through a [`Host`].

mod bash;
mod catalogue;
mod fetch;
mod files;
mod grep;

use std::sync::Arc;

use flightdeck_domain::boxed;

pub use self::catalogue::{ALL, Action, spec};
pub use self::fetch::fetch;
pub use self::files::Edit;
use crate::host::{Host, HostError};
use crate::place::Place;

/// The most that one result adds to a model's context, in bytes.
pub const LONGEST_RESULT: usize = 64 * 1024;

/// What the model is told. An error is for the model to act on, and does not end the turn.
pub type Told<T = String> = Result<T, ToolError>;

#[derive(Debug, PartialEq, Eq)]
pub struct ToolError(pub String);

impl ToolError {
    pub fn only_looking() -> Self {
        Self("Only reading, listing and searching are allowed here.".into())
    }
}

impl From<HostError> for ToolError {
    fn from(error: HostError) -> Self {
        Self(error.to_string())
    }
}

/// The folder that the tools work in.
pub struct Workbench {
    pub host: Arc<dyn Host>,
    pub place: Place,
}

impl Workbench {
    /// Carries out an action that only looks at the folder, and refuses any other.
    #[boxed]
    pub async fn look(&self, action: &Action) -> Told {
        match action {
            Action::ReadFile {
                path,
                offset,
                limit,
            } => self.read_file(path, *offset, *limit).await,
            Action::ListDirectory { path } => {
                self.list_directory(path.as_deref().unwrap_or(".")).await
            }
            Action::Grep {
                pattern,
                path,
                include,
            } => {
                self.grep(pattern, path.as_deref(), include.as_deref())
                    .await
            }
            _ => Err(ToolError::only_looking()),
        }
    }
}

/// Leaves out the middle of a text that is over `limit` bytes, since both ends tend to matter most.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!(
        "{}{}{}",
        &text[..head],
        gap((tail - head) as u64),
        &text[tail..]
    )
}

fn gap(bytes: u64) -> String {
    format!("\n[{bytes} bytes left out]\n")
}
