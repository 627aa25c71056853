//! Gives the log out as JSON Lines, a page at a time.

use std::collections::BTreeMap;

use flightdeck_adapters::store::EventFilter;
use flightdeck_core::text::whole_text;
use flightdeck_domain::log::{EventLine, LastLine};
use flightdeck_domain::{Code, Position, Problem, boxed};
use flightdeck_kernel::log::was_redacted_after;
use flightdeck_kernel::{Result, internal};

use crate::Context;
use crate::verify::sign_if_whole;

const EVENTS: usize = 500;
/// A page ends with the event that takes it past this.
const BYTES: usize = 4 << 20;

/// Some lines of an export.
pub struct ExportPage {
    pub lines: String,
    /// Where the next page starts. `None` when this one holds the last line.
    pub next: Option<Position>,
}

#[boxed]
pub async fn export(context: &Context, after: Position, through: Position) -> Result<ExportPage> {
    context
        .core
        .log
        .check_position(Some(through.max(after)), None)
        .await?;
    let before = context
        .core
        .log
        .events(&EventFilter::at(after), 1)
        .await?
        .pop();
    let mut previous = before.map_or(context.core.log.id().to_string(), |stored| stored.hash);
    let mut at = after;
    let mut lines = String::new();
    for stored in context
        .core
        .log
        .events(
            &EventFilter {
                after,
                through: Some(through),
                ..EventFilter::default()
            },
            EVENTS,
        )
        .await?
    {
        let mut files = BTreeMap::new();
        for text in stored.unfolded()?.content.values() {
            if let Some(file) = text.file()
                && !context.core.texts.is_missing(text).await
            {
                files.insert(
                    file.sha256.clone(),
                    whole_text(&context.core.texts, text).await?,
                );
            }
        }
        let hash = stored.hash.clone();
        at = stored.position;
        lines += &serde_json::to_string(&EventLine::new(
            stored,
            std::mem::replace(&mut previous, hash),
            files,
        )?)
        .map_err(internal)?;
        lines.push('\n');
        if lines.len() > BYTES {
            break;
        }
    }
    // The last line is a page of its own, so that a log which cannot be signed still gives all of its events.
    if at > after {
        return Ok(ExportPage {
            lines,
            next: Some(at),
        });
    }
    let checkpoint = sign_if_whole(context, through, previous.clone()).await?;
    if was_redacted_after(&context.core.log, through).await? {
        let hint = "delete what was exported, which may hold the secret, and export again.";
        return Err(Problem::new(
            Code::Overtaken,
            format!("the log was redacted after event {through}"),
            hint,
        ));
    }
    let last = LastLine {
        count: through,
        checkpoint,
        hash: previous,
    };
    Ok(ExportPage {
        lines: format!("{}\n", serde_json::json!(last)),
        next: None,
    })
}
