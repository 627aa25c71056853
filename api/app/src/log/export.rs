//! Gives the log out as JSON Lines, a page at a time.

use std::collections::BTreeMap;

use flightdeck_domain::log::{EventLine, LastLine};
use flightdeck_domain::{Code, Position, Problem};

use super::EventFilter;
use crate::caller::internal;
use crate::{App, Result};

const EVENTS: usize = 500;
/// A page ends with the event that takes it past this.
const BYTES: usize = 4 << 20;

pub struct ExportPage {
    pub lines: String,
    /// Where the next page starts. `None` when this one holds the last line.
    pub next: Option<Position>,
}

impl App {
    pub async fn export(&self, after: Position, through: Position) -> Result<ExportPage> {
        self.log.check_position(Some(through.max(after)), None).await?;
        let before = self.log.events(&EventFilter::at(after), 1).await?.pop();
        let (mut previous, mut at) = (before.map_or(self.log.id().to_string(), |stored| stored.hash), after);
        let mut lines = String::new();
        for stored in
            self.log.events(&EventFilter { after, through: Some(through), ..EventFilter::default() }, EVENTS).await?
        {
            let mut files = BTreeMap::new();
            for text in stored.unfolded()?.content.values() {
                if let Some(file) = text.file()
                    && !self.texts.is_missing(text).await
                {
                    files.insert(file.sha256.clone(), self.whole_text(text).await?);
                }
            }
            let hash = stored.hash.clone();
            at = stored.position;
            lines += &serde_json::to_string(&EventLine::new(stored, std::mem::replace(&mut previous, hash), files)?)
                .map_err(internal)?;
            lines.push('\n');
            if lines.len() > BYTES {
                break;
            }
        }
        // The last line is a page of its own, so that a log which cannot be signed still gives all of its events.
        if at > after {
            return Ok(ExportPage { lines, next: Some(at) });
        }
        let checkpoint = self.sign_if_whole(through, previous.clone()).await?;
        if self.was_redacted_after(through).await? {
            let hint = "delete what was exported, which may hold the secret, and export again.";
            return Err(Problem::new(Code::Overtaken, format!("the log was redacted after event {through}"), hint));
        }
        let last = LastLine { count: through, checkpoint, hash: previous };
        Ok(ExportPage { lines: format!("{}\n", serde_json::json!(last)), next: None })
    }
}
