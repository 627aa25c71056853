//! A file that an agent has worked on.

use async_graphql::Object;
use base64::prelude::{BASE64_STANDARD, Engine};

pub struct File(pub flightdeck_core::conversation::File);

/// A file in an agent's folder, or its first 4 MiB.
#[Object]
impl File {
    /// From the top of that folder.
    async fn path(&self) -> &str {
        &self.0.path
    }

    /// Whether it is longer than what is given here.
    async fn truncated(&self) -> bool {
        self.0.truncated
    }

    /// Its content, with a mark for each byte that is not UTF-8. Null for a binary file.
    async fn text(&self) -> Option<String> {
        (!self.0.bytes.contains(&0)).then(|| String::from_utf8_lossy(&self.0.bytes).into_owned())
    }

    /// Its content, exactly.
    async fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.0.bytes)
    }
}
