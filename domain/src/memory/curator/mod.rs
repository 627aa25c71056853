//! The curator: the one agent that sums up, distils and organises memory. It does one study at a time, best effort.

mod answer;

use std::collections::BTreeMap;
use std::convert::Infallible;

use chrono::{DateTime, NaiveTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::answer::{Answer, Proposal, TAG};
use super::MemoryScope;
use crate::{Code, ConversationId, Entity, Id, MemoryId, Position, Problem, SettingId, Text};

/// The pause after each failure in a row, in seconds. The last is repeated.
const PAUSES: [i64; 7] = [10, 60, 600, 1800, 3600, 10_800, 21_600];
/// An answer that cannot be read was paid for, so its topic is given up. An outage is waited out, however long.
const MOST_UNREADABLE: u32 = 3;

/// Whether agents are given memory, and who curates it when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemorySettings {
    /// In the form that a launch takes. With none, no model is asked anything.
    pub agent: Option<Text>,
    /// Whether agents get a brief.
    pub inject: bool,
    /// The most characters in a brief.
    pub budget: u32,
    /// How many new summaries in a project make it distil them.
    pub distil_after: u32,
    /// In UTC.
    pub organise_at: NaiveTime,
}

impl Default for MemorySettings {
    fn default() -> Self {
        let organise_at = NaiveTime::MIN + TimeDelta::hours(3);
        Self {
            agent: None,
            inject: true,
            budget: 1800,
            distil_after: 3,
            organise_at,
        }
    }
}

impl MemorySettings {
    pub fn check(&self) -> Result<(), Problem> {
        let bounds = [
            ("budget of a brief", self.budget, 400, 4000),
            (
                "number of summaries to distil after",
                self.distil_after,
                1,
                20,
            ),
        ];
        match bounds
            .into_iter()
            .find(|(_, value, least, most)| value < least || value > most)
        {
            Some((what, value, least, most)) => Err(Problem::invalid(
                format!("the {what} is {value}"),
                format!("give {least} to {most}."),
            )),
            None => Ok(()),
        }
    }
}

/// What the curator's agent is asked to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Topic {
    /// One memory, as the event at `position` left it.
    Summary {
        memory: MemoryId,
        scope: MemoryScope,
        position: Position,
    },
    /// A scope's latest summaries.
    Patterns { scope: MemoryScope },
    /// What was said in any project, as far as `position`.
    Global { position: Position },
}

/// The one question that the curator has under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurationRun {
    pub topic: Topic,
    pub conversation: ConversationId,
}

/// Memory's settings, and how far its curation has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curator {
    pub settings: MemorySettings,
    pub study: Option<CurationRun>,
    /// The memories up to here are summed up, given up, or older than its agent.
    pub summarised_through: Position,
    /// The same, for what was said.
    pub organised_through: Position,
    /// How many summaries each scope has gained since it was last distilled.
    undistilled: BTreeMap<String, (MemoryScope, u32)>,
    /// When a person last asked it not to wait.
    hurried: Option<DateTime<Utc>>,
    /// Since the last topic was done with.
    pub failures: u32,
    /// Why the last study failed, until one succeeds.
    pub problem: Option<Problem>,
    pub rests_until: Option<DateTime<Utc>>,
}

impl Curator {
    pub fn id() -> SettingId {
        SettingId::compose("memory")
    }

    pub fn is_ready(&self, now: DateTime<Utc>) -> bool {
        self.settings.agent.is_some()
            && self.study.is_none()
            && self.rests_until.is_none_or(|end| end <= now)
    }

    pub fn scope_to_distil(&self) -> Option<&MemoryScope> {
        self.undistilled
            .values()
            .find(|(_, count)| *count >= self.settings.distil_after)
            .map(|(scope, _)| scope)
    }

    /// What was said before this is due to be organised. So that is done once a day, and after a day that was missed.
    pub fn organises_before(&self, now: DateTime<Utc>) -> DateTime<Utc> {
        let today = now
            .date_naive()
            .and_time(self.settings.organise_at)
            .and_utc();
        let daily = if today <= now {
            today
        } else {
            today - TimeDelta::days(1)
        };
        self.hurried.map_or(daily, |hurried| hurried.max(daily))
    }

    fn fail(&self, topic: Topic, problem: Problem, now: DateTime<Utc>) -> CuratorEvent {
        let is_unreadable = |problem: &Problem| problem.code == Code::UnreadableAnswer;
        let is_so_again =
            is_unreadable(&problem) && self.problem.as_ref().is_some_and(is_unreadable);
        let pause = TimeDelta::seconds(PAUSES[(self.failures as usize).min(PAUSES.len() - 1)]);
        CuratorEvent::Failed {
            topic,
            problem,
            given_up: is_so_again && self.failures + 1 >= MOST_UNREADABLE,
            rests_until: now + pause,
        }
    }

    fn leave(&mut self, topic: Topic) {
        self.failures = 0;
        match topic {
            Topic::Summary { position, .. } => {
                self.summarised_through = position.max(self.summarised_through)
            }
            Topic::Patterns { scope } => drop(self.undistilled.remove(&scope.key())),
            Topic::Global { position } => {
                self.organised_through = position.max(self.organised_through)
            }
        }
    }
}

pub enum CuratorCommand {
    /// `head` is that of the log.
    Configure {
        settings: MemorySettings,
        head: Position,
    },
    Hurry(DateTime<Utc>),
    Start(CurationRun),
    Finish(Topic),
    Fail {
        topic: Topic,
        problem: Problem,
        now: DateTime<Utc>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum CuratorEvent {
    /// Memory's settings were changed. An agent that is set where there was none studies only what follows `head`.
    Configured {
        settings: MemorySettings,
        head: Position,
    },
    /// A person asked for all that waits to be studied now.
    Hurried { at: DateTime<Utc> },
    /// A conversation was opened, to sum up a memory, distil patterns or organise global memory.
    Started(CurationRun),
    /// Its answer was taken in.
    Finished { topic: Topic },
    /// It gave no answer that can be used, or could not start. Unless it is given up, it is tried again.
    Failed {
        topic: Topic,
        problem: Problem,
        given_up: bool,
        rests_until: DateTime<Utc>,
    },
}

impl Entity for Curator {
    const KIND: &'static str = "curator";
    type Id = SettingId;
    type Opening = (MemorySettings, Position);
    type Command = CuratorCommand;
    type Event = CuratorEvent;
    type Error = Infallible;

    fn opened((settings, head): Self::Opening) -> CuratorEvent {
        CuratorEvent::Configured { settings, head }
    }

    fn begin(event: CuratorEvent) -> Option<Self> {
        let mut curator = Self::default();
        curator.evolve(event);
        Some(curator)
    }

    fn decide(&self, command: CuratorCommand) -> Result<Vec<CuratorEvent>, Infallible> {
        Ok(vec![match command {
            CuratorCommand::Configure { settings, head } => {
                CuratorEvent::Configured { settings, head }
            }
            CuratorCommand::Hurry(at) => CuratorEvent::Hurried { at },
            CuratorCommand::Start(study) => CuratorEvent::Started(study),
            CuratorCommand::Finish(topic) => CuratorEvent::Finished { topic },
            CuratorCommand::Fail {
                topic,
                problem,
                now,
            } => self.fail(topic, problem, now),
        }])
    }

    fn evolve(&mut self, event: CuratorEvent) {
        match event {
            CuratorEvent::Configured { settings, head } => {
                if self.settings.agent.is_none() {
                    self.summarised_through = head;
                    self.organised_through = head;
                }
                self.settings = settings;
                self.failures = 0;
                self.problem = None;
                self.rests_until = None;
            }
            CuratorEvent::Hurried { at } => {
                self.hurried = Some(at);
                self.rests_until = None;
                self.undistilled
                    .values_mut()
                    .for_each(|(_, count)| *count = u32::MAX);
            }
            CuratorEvent::Started(study) => self.study = Some(study),
            CuratorEvent::Finished { topic } => {
                if let Topic::Summary { scope, .. } = &topic {
                    let (_, count) = self
                        .undistilled
                        .entry(scope.key())
                        .or_insert((scope.clone(), 0));
                    *count = count.saturating_add(1);
                }
                self.study = None;
                self.problem = None;
                self.rests_until = None;
                self.leave(topic);
            }
            CuratorEvent::Failed {
                topic,
                problem,
                given_up,
                rests_until,
            } => {
                self.study = None;
                self.problem = Some(problem);
                self.rests_until = Some(rests_until);
                self.failures += 1;
                if given_up {
                    self.leave(topic);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::testing::after;

    fn curator() -> Curator {
        let settings = MemorySettings {
            agent: Some("claude".into()),
            ..MemorySettings::default()
        };
        after(vec![CuratorEvent::Configured {
            settings,
            head: Position(7),
        }])
    }

    #[test]
    fn pauses_grow_and_only_a_topic_whose_answers_cannot_be_read_is_left_behind() {
        for (code, expected) in [
            (Code::UnreadableAnswer, &PAUSES[..3]),
            (
                Code::AgentFailed,
                &[&PAUSES[..], &[21_600; 93]].concat()[..],
            ),
        ] {
            let mut curator = curator();
            let mut pauses = Vec::new();
            let now = DateTime::UNIX_EPOCH;
            while curator.organised_through == Position(7) && pauses.len() < 100 {
                curator.evolve(curator.fail(
                    Topic::Global {
                        position: Position(9),
                    },
                    Problem::new(code, "", ""),
                    now,
                ));
                assert!(!curator.is_ready(now) && curator.is_ready(now + TimeDelta::hours(6)));
                pauses.extend(curator.rests_until.map(|end| end.timestamp()));
            }
            assert_eq!(pauses, expected);
        }
    }

    #[test]
    fn what_was_said_waits_for_the_next_daily_hour_unless_a_person_asks() {
        let mut curator = curator();
        let at = |text: &str| text.parse::<DateTime<Utc>>().unwrap();
        assert_eq!(
            curator.organises_before(at("2026-03-02T02:59:59Z")),
            at("2026-03-01T03:00:00Z")
        );
        assert_eq!(
            curator.organises_before(at("2026-03-02T03:00:00Z")),
            at("2026-03-02T03:00:00Z")
        );
        curator.evolve(CuratorEvent::Hurried {
            at: at("2026-03-02T12:00:00Z"),
        });
        assert_eq!(
            curator.organises_before(at("2026-03-02T20:00:00Z")),
            at("2026-03-02T12:00:00Z")
        );
        assert_eq!(
            curator.organises_before(at("2026-03-05T04:00:00Z")),
            at("2026-03-05T03:00:00Z")
        );
    }
}
