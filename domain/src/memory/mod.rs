//! Memory: what was learned from earlier work, and how much of it a later agent is told.

pub mod brief;
pub mod curator;
mod entry;
pub mod lesson;
pub mod note;
mod pattern;
pub mod record;
mod scope;

pub use self::entry::{Entry, Memory, MemoryCommand, MemoryEvent, MemoryKind, Source, Summary};
pub use self::lesson::{FlightOutcome, FlightProgress};
pub use self::pattern::{Category, Learning, Pattern, PatternCommand, PatternEvent};
pub use self::scope::MemoryScope;
use crate::secret::guesses;
use crate::{Problem, Text};

/// Text that a person or an agent wants kept. `what` names it in a refusal.
pub fn checked(what: &str, text: &str, most_characters: usize) -> Result<Text, Problem> {
    guesses::refuse(what, text)?;
    let hint = format!("give 1 to {most_characters} characters.");
    crate::text::bounded(text, most_characters)
        .map_err(|why| Problem::invalid(format!("the {what} {why}"), hint))
}

/// Text that Flightdeck itself takes from elsewhere, on one line and with no credential.
pub fn gist(text: &str, most_characters: usize) -> Text {
    let masked = guesses::masked(&text[..text.floor_char_boundary(Text::INLINE_LIMIT)]);
    Text::short(crate::headline(
        &Vec::from_iter(masked.split_whitespace()).join(" "),
        most_characters,
    ))
}

/// Text as a JSON string, which can end neither its line nor the block that it is in.
pub fn quoted(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    json.replace("</", "<\\/")
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
        .replace('\u{85}', "\\u0085")
}
