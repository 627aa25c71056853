//! What an agent is told from memory.

use async_graphql::{Enum, ID, SimpleObject};
use flightdeck_app::memory::Recalled;
use flightdeck_domain::memory::brief;

use crate::graphql::scalar::int;
use crate::graphql::text::plain;

/// What an agent is told of earlier work.
#[derive(SimpleObject)]
pub struct Brief {
    /// Word for word.
    text: String,
    /// What it quotes, in order.
    lines: Vec<BriefLine>,
    /// Whether lines were left out to keep to the budget.
    truncated: bool,
}

impl From<brief::Brief> for Brief {
    fn from(brief: brief::Brief) -> Self {
        Self {
            text: plain(&brief.text),
            lines: brief.lines.into_iter().map(Into::into).collect(),
            truncated: brief.truncated,
        }
    }
}

/// One thing from memory, as it was when it was told.
#[derive(SimpleObject)]
pub struct BriefLine {
    /// What it is.
    kind: BriefLineKind,
    /// The id of its pattern or memory, or its note's path.
    source_id: ID,
    /// The short id of its pattern, Flight or conversation, or its note's path.
    origin: String,
    /// Up to 260 characters.
    text: String,
}

impl From<brief::Line> for BriefLine {
    fn from(line: brief::Line) -> Self {
        Self { kind: line.kind.into(), source_id: line.id.into(), origin: line.origin, text: plain(&line.text) }
    }
}

/// What a line of a brief is.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "brief::LineKind")]
enum BriefLineKind {
    /// A pattern that is no pitfall.
    Pattern,
    /// A pattern about what goes wrong.
    Pitfall,
    /// One of a memory's lessons.
    Lesson,
    /// A model's summary of a memory.
    Summary,
    /// The start of a project note.
    Note,
}

/// What memory has to say to a prompt.
#[derive(SimpleObject)]
pub struct Recall {
    /// Null when there is nothing to tell, or briefs are off.
    brief: Option<Brief>,
    /// A launch gives it among its `warnings`, and goes ahead.
    familiar: Option<Familiar>,
}

/// The lesson or pitfall that a prompt is most like.
#[derive(SimpleObject)]
struct Familiar {
    /// What it says, and where that is from.
    line: BriefLine,
    /// In how many Flights it came up.
    times: i32,
}

impl From<Recalled> for Recall {
    fn from(Recalled { brief, familiar }: Recalled) -> Self {
        Self {
            brief: brief.map(Into::into),
            familiar: familiar.map(|it| Familiar { line: it.line.into(), times: int(it.times) }),
        }
    }
}
