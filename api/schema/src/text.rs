//! Long text in parts, and problems.

use async_graphql::SimpleObject;
use flightdeck_domain::attempt::Action;
use flightdeck_domain::{ShortId, Text};

use crate::Result;
use crate::scalar::BigInt;

/// How much of a long text, or of a patch, comes without asking for more.
pub const FIRST_PART: usize = 64 * 1024;
const LARGEST_PART: i32 = 1024 * 1024;

/// For a text that is known to be short.
pub fn plain(text: &Text) -> String {
    text.inline().to_owned()
}

pub fn plain_list(texts: &[Text]) -> Vec<String> {
    texts.iter().map(plain).collect()
}

/// The offset and the size of the part that a caller asked for.
pub fn span(offset: Option<BigInt>, limit: Option<i32>) -> Result<(u64, usize)> {
    let limit = limit.unwrap_or(FIRST_PART as i32);
    if !(1..=LARGEST_PART).contains(&limit) {
        let message = format!("`limit` is {limit}, and a part holds 1 to {LARGEST_PART} bytes");
        return Err(flightdeck_domain::Problem::invalid(
            message,
            "ask for less, and go on from `nextOffset`.",
        )
        .into());
    }
    Ok((offset.unwrap_or_default().0, limit as usize))
}

/// A stretch of a long text. It never splits a character.
#[derive(Clone, SimpleObject)]
pub struct TextPart {
    /// The stretch itself.
    text: String,
    /// The byte offset of the next part. Null when this one reaches the end.
    next_offset: Option<BigInt>,
}

impl From<flightdeck_adapters::texts::TextPart> for TextPart {
    fn from(part: flightdeck_adapters::texts::TextPart) -> Self {
        Self {
            text: part.text,
            next_offset: part.next_offset.map(BigInt),
        }
    }
}

/// Something that went wrong after the mutation that set it off had returned.
#[derive(SimpleObject)]
pub struct Problem {
    /// One of the stable codes that errors carry in `extensions.code`.
    code: &'static str,
    /// The cause.
    message: String,
    /// The next step.
    hint: String,
    /// The action that gets an attempt past this, if there is one. Errors carry it in `extensions.remedy`.
    remedy: Option<Action>,
}

impl Problem {
    pub fn about(problem: &flightdeck_domain::Problem, attempt: &ShortId) -> Self {
        problem.clone().about(attempt).into()
    }
}

impl From<flightdeck_domain::Problem> for Problem {
    fn from(problem: flightdeck_domain::Problem) -> Self {
        Self {
            code: problem.code.into(),
            message: problem.to_string(),
            hint: problem.hint.inline().to_owned(),
            remedy: problem.remedy(),
        }
    }
}
