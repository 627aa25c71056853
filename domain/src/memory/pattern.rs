//! Patterns: short things that hold beyond one Flight. A project's are told to its agents, and global ones only found.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::MemoryScope;
use crate::{ConversationId, Entity, FlightId, PatternId, ShortId, Text};

const REPEAT_GAINS: i32 = 5;
/// In percent.
const CONFIDENT: u8 = 60;
const LEAST_CONFIDENCE: i32 = 10;

/// What sort of thing a pattern says.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "snake_case")]
#[graphql(name = "PatternCategory")]
pub enum Category {
    /// How the project is built.
    Architecture,
    /// How things are done in it.
    Convention,
    /// What its people like.
    Preference,
    /// What goes wrong. It is told only to a related task, and may be its hint.
    Pitfall,
    /// What has been settled.
    Decision,
    /// The machines and tools at hand.
    Environment,
    /// The steps of a job.
    Procedure,
    /// About the user.
    Personal,
    /// Anything else.
    Other,
}

/// A pattern as it was learnt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Learning {
    pub short_id: ShortId,
    pub scope: MemoryScope,
    pub text: Text,
    pub category: Category,
    /// In percent.
    pub confidence: u8,
    /// The conversation in which a model wrote it. `None` when a person did.
    pub conversation: Option<ConversationId>,
}

/// A sentence that holds beyond one Flight, and what has become of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    pub learning: Learning,
    pub pinned: bool,
    pub edited: bool,
    pub retired: bool,
    pub replaced_by: Option<PatternId>,
    /// How many times it was learned.
    pub times: u32,
}

impl Pattern {
    /// In characters.
    pub const LONGEST: usize = 800;
    /// The confidence that a person's starts with.
    pub const BY_A_PERSON: u8 = 80;

    /// What a person wrote, edited or pinned is not for a model to replace.
    pub fn is_a_persons(&self) -> bool {
        self.pinned || self.edited || self.learning.conversation.is_none()
    }

    /// Whether it is told to no agent. A person's holds until they retire it.
    pub fn is_doubted(&self) -> bool {
        self.learning.confidence < CONFIDENT && !self.is_a_persons()
    }

    fn shifted(&self, by: i32) -> u8 {
        (i32::from(self.learning.confidence) + by).clamp(LEAST_CONFIDENCE, 100) as u8
    }

    fn edit(&self, text: Option<Text>, category: Option<Category>) -> Option<PatternEvent> {
        let text = text.filter(|text| *text != self.learning.text);
        let category = category.filter(|category| *category != self.learning.category);
        (text.is_some() || category.is_some()).then_some(PatternEvent::Edited { text, category })
    }

    fn weigh(&self, flight: FlightId, by: i32) -> Option<PatternEvent> {
        let confidence = self.shifted(by);
        (confidence != self.learning.confidence)
            .then_some(PatternEvent::Weighed { flight, confidence })
    }
}

pub enum PatternCommand {
    /// One that is retired stays so, and gains nothing.
    Repeat,
    Edit {
        text: Option<Text>,
        category: Option<Category>,
    },
    Pin(bool),
    Retire(bool),
    /// A model's wish, which a person's pattern does not follow.
    ReplaceBy(PatternId),
    Weigh {
        flight: FlightId,
        by: i32,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum PatternEvent {
    /// A model distilled a pattern, or a person wrote one.
    Learned(Learning),
    /// It was learned again, and the repeat was merged into it.
    Repeated { confidence: u8 },
    /// A person changed its words or its category.
    Edited {
        text: Option<Text>,
        category: Option<Category>,
    },
    /// It is in every brief from now on, or no longer is.
    Pinned { pinned: bool },
    /// It is no longer found or told to agents.
    Retired { replaced_by: Option<PatternId> },
    /// A person brought it back.
    Restored {},
    /// The outcome of a Flight that was told it moved its confidence.
    Weighed { flight: FlightId, confidence: u8 },
}

impl Entity for Pattern {
    const KIND: &'static str = "pattern";
    type Id = PatternId;
    type Opening = Learning;
    type Command = PatternCommand;
    type Event = PatternEvent;
    type Error = Infallible;

    fn opened(learning: Learning) -> PatternEvent {
        PatternEvent::Learned(learning)
    }

    fn begin(event: PatternEvent) -> Option<Self> {
        let PatternEvent::Learned(learning) = event else {
            return None;
        };
        Some(Self {
            learning,
            pinned: false,
            edited: false,
            retired: false,
            replaced_by: None,
            times: 1,
        })
    }

    fn decide(&self, command: PatternCommand) -> Result<Vec<PatternEvent>, Infallible> {
        use PatternCommand::*;
        Ok(Vec::from_iter(match command {
            Repeat => (!self.retired).then(|| PatternEvent::Repeated {
                confidence: self.shifted(REPEAT_GAINS),
            }),
            Edit { text, category } => self.edit(text, category),
            Pin(pinned) => (pinned != self.pinned).then_some(PatternEvent::Pinned { pinned }),
            Retire(true) => (!self.retired).then_some(PatternEvent::Retired { replaced_by: None }),
            Retire(false) => self.retired.then_some(PatternEvent::Restored {}),
            ReplaceBy(_) if self.retired || self.is_a_persons() => None,
            ReplaceBy(other) => Some(PatternEvent::Retired {
                replaced_by: Some(other),
            }),
            Weigh { flight, by } => self.weigh(flight, by),
        }))
    }

    fn evolve(&mut self, event: PatternEvent) {
        let learning = &mut self.learning;
        match event {
            PatternEvent::Learned(_) => {}
            PatternEvent::Repeated { confidence } => {
                (learning.confidence, self.times) = (confidence, self.times + 1)
            }
            PatternEvent::Edited { text, category } => {
                learning.text = text.unwrap_or(std::mem::take(&mut learning.text));
                learning.category = category.unwrap_or(learning.category);
                self.edited = true;
            }
            PatternEvent::Pinned { pinned } => self.pinned = pinned,
            PatternEvent::Retired { replaced_by } => {
                (self.retired, self.replaced_by) = (true, replaced_by)
            }
            PatternEvent::Restored {} => {
                (self.retired, self.replaced_by, self.edited) = (false, None, true)
            }
            PatternEvent::Weighed { confidence, .. } => learning.confidence = confidence,
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::stream::testing::when;

    pub fn learned(text: &str, category: Category, confidence: u8) -> PatternEvent {
        let scope = MemoryScope::Global;
        let conversation = Some("cnv_1".into());
        PatternEvent::Learned(Learning {
            short_id: "L-1".into(),
            scope,
            text: text.into(),
            category,
            confidence,
            conversation,
        })
    }

    #[test]
    fn confidence_stays_between_a_tenth_and_one() {
        for (before, by, after) in [
            (98, 5, Some(100)),
            (100, 5, None),
            (15, -10, Some(10)),
            (10, -10, None),
        ] {
            let weighed = after.map(|confidence| PatternEvent::Weighed {
                flight: "flt_1".into(),
                confidence,
            });
            when::<Pattern>(
                vec![learned("Rule", Category::Other, before)],
                PatternCommand::Weigh {
                    flight: "flt_1".into(),
                    by,
                },
            )
            .then_expect_events(Vec::from_iter(weighed));
        }
    }

    #[test]
    fn a_model_neither_replaces_what_a_person_chose_nor_revives_what_they_retired() {
        let rule = || learned("Rule", Category::Other, 70);
        let replace = || PatternCommand::ReplaceBy("pat_2".into());
        when::<Pattern>(vec![rule()], replace()).then_expect_events(vec![PatternEvent::Retired {
            replaced_by: Some("pat_2".into()),
        }]);
        for choice in [
            PatternEvent::Pinned { pinned: true },
            PatternEvent::Edited {
                text: None,
                category: None,
            },
        ] {
            when::<Pattern>(vec![rule(), choice], replace()).then_expect_events(vec![]);
        }
        when::<Pattern>(
            vec![rule(), PatternEvent::Retired { replaced_by: None }],
            PatternCommand::Repeat,
        )
        .then_expect_events(vec![]);
    }
}
