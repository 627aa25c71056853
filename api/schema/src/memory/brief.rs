//! What an agent is told from memory.

use async_graphql::{ID, SimpleObject};
use flightdeck_core::conversation::Recalled;
use flightdeck_domain::memory::brief::{self, LineKind as BriefLineKind};

use crate::scalar::int;
use crate::text::plain;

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

impl From<brief::BriefLine> for BriefLine {
    fn from(line: brief::BriefLine) -> Self {
        Self {
            kind: line.kind,
            source_id: line.id.into(),
            origin: line.origin,
            text: plain(&line.text),
        }
    }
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
            familiar: familiar.map(|it| Familiar {
                line: it.line.into(),
                times: int(it.times),
            }),
        }
    }
}
