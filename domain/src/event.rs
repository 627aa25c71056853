//! Every event that the log can hold, under one type, and the names by which they are stored.

use std::sync::LazyLock;

use cqrs_es::DomainEvent;
use serde_json::{Map, Value};
use strum::{EnumMessage, IntoDiscriminant, IntoEnumIterator};

use crate::agent::{Agent, AgentEvent};
use crate::attempt::{Attempt, AttemptEvent};
use crate::attention::{Deferral, DeferralEvent};
use crate::conversation::{Conversation, ConversationEvent};
use crate::cost::{Budget, BudgetEvent};
use crate::flight::{Flight, FlightEvent};
use crate::forge::{Forge, ForgeEvent, Trigger, TriggerEvent};
use crate::host::{Host, HostEvent};
use crate::issue::{Issue, IssueEvent};
use crate::log::{LogAudit, LogAuditEvent, Upcasters};
use crate::memory::curator::{Curator, CuratorEvent};
use crate::memory::note::{Notebook, NotebookEvent};
use crate::memory::{Memory, MemoryEvent, Pattern, PatternEvent};
use crate::message::{Message, MessageEvent};
use crate::mirror::{Mirror, MirrorEvent};
use crate::profile::{SavedProfile, SavedProfileEvent};
use crate::project::{Project, ProjectEvent};
use crate::pull::{PullRequest, PullRequestEvent};
use crate::rule::{Rule, RuleEvent};
use crate::supervision::{SupervisionDefault, SupervisionDefaultEvent};
use crate::sync::{SourceSync, SyncEvent};
use crate::team::{
    Call, CallEvent, Delivery, DeliveryEvent, Reminder, ReminderEvent, Role, RoleEvent,
};
use crate::token::{Token, TokenEvent};
use crate::trial::{Trial, TrialEvent};
use crate::webhook::{Webhook, WebhookEvent};
use crate::workspace::{Terminal, TerminalEvent, Workspace, WorkspaceEvent};
use crate::worktree::{Worktree, WorktreeEvent};
use crate::{Entity, Problem, closest, headline};

/// One row of the event reference.
pub struct EventType {
    pub name: String,
    pub version: u32,
    pub description: String,
}

macro_rules! events {
    ($($entity:ident($event:ident),)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Event {
            $($entity($event),)*
        }

        $(
            impl From<$event> for Event {
                fn from(event: $event) -> Self {
                    Self::$entity(event)
                }
            }

            impl DomainEvent for $event {
                fn event_type(&self) -> String {
                    format!("{}.{}", $entity::KIND, <&str>::from(self.discriminant()))
                }

                fn event_version(&self) -> String {
                    Upcasters::CURRENT.version_of(&self.event_type()).to_string()
                }
            }
        )*

        impl Event {
            /// The stored name, such as `flight.created`.
            pub fn type_name(&self) -> String {
                match self {
                    $(Self::$entity(event) => event.event_type(),)*
                }
            }

            /// The event's fields as an object, with its text still in place.
            pub(crate) fn fields(&self) -> serde_json::Result<Value> {
                let tagged = match self {
                    $(Self::$entity(event) => serde_json::to_value(event)?,)*
                };
                Ok(match tagged {
                    Value::Object(tagged) => tagged.into_values().next().unwrap_or_default(),
                    other => other,
                })
            }

            pub(crate) fn from_fields(type_name: &str, fields: Value) -> serde_json::Result<Self> {
                let (kind, variant) = type_name.split_once('.').unwrap_or_default();
                let tagged = Value::Object(Map::from_iter([(variant.to_owned(), fields)]));
                $(if kind == $entity::KIND {
                    return serde_json::from_value(tagged).map(Self::$entity);
                })*
                Err(serde::de::Error::custom(format!("unknown kind of stream `{kind}`")))
            }

            pub fn types() -> Vec<EventType> {
                let mut types = Vec::new();
                $(for variant in <$event as IntoDiscriminant>::Discriminant::iter() {
                    let name = format!("{}.{}", $entity::KIND, <&str>::from(variant));
                    let description = variant.get_documentation().unwrap_or_default().trim().replace('\n', " ");
                    types.push(EventType { version: Upcasters::CURRENT.version_of(&name), name, description });
                })*
                types
            }
        }
    };
}

impl Event {
    /// The stored name of every type.
    pub fn type_names() -> &'static [String] {
        static NAMES: LazyLock<Vec<String>> =
            LazyLock::new(|| Event::types().into_iter().map(|it| it.name).collect());
        &NAMES
    }

    /// Each pattern is a type, or a kind with `.*`.
    pub fn types_matching(patterns: &[String]) -> Vec<&'static str> {
        let matches = |pattern: &String, name: &str| {
            pattern == name
                || pattern
                    .strip_suffix(".*")
                    .is_some_and(|kind| name.split('.').next() == Some(kind))
        };
        Self::type_names()
            .iter()
            .map(String::as_str)
            .filter(|name| patterns.iter().any(|it| matches(it, name)))
            .collect()
    }

    /// A pattern that matches nothing would give nothing, in silence.
    pub fn check_patterns(patterns: &[String]) -> Result<(), Problem> {
        let Some(unknown) = patterns
            .iter()
            .find(|it| Self::types_matching(std::slice::from_ref(it)).is_empty())
        else {
            return Ok(());
        };
        let guess = closest(unknown, Self::type_names().iter().map(String::as_str));
        let hint = guess.map_or("docs/events.md lists them.".into(), |name| {
            format!("did you mean `{name}`?")
        });
        Err(Problem::invalid(
            format!("no type of event matches `{}`", headline(unknown, 80)),
            hint,
        ))
    }
}

events! {
    Flight(FlightEvent),
    Attempt(AttemptEvent),
    Conversation(ConversationEvent),
    Worktree(WorktreeEvent),
    Project(ProjectEvent),
    Host(HostEvent),
    Agent(AgentEvent),
    Token(TokenEvent),
    Budget(BudgetEvent),
    SavedProfile(SavedProfileEvent),
    Deferral(DeferralEvent),
    Message(MessageEvent),
    SupervisionDefault(SupervisionDefaultEvent),
    Issue(IssueEvent),
    Webhook(WebhookEvent),
    Forge(ForgeEvent),
    Mirror(MirrorEvent),
    PullRequest(PullRequestEvent),
    Trigger(TriggerEvent),
    LogAudit(LogAuditEvent),
    Memory(MemoryEvent),
    Pattern(PatternEvent),
    Curator(CuratorEvent),
    Notebook(NotebookEvent),
    Role(RoleEvent),
    Call(CallEvent),
    Delivery(DeliveryEvent),
    Reminder(ReminderEvent),
    Workspace(WorkspaceEvent),
    Terminal(TerminalEvent),
    SourceSync(SyncEvent),
    Trial(TrialEvent),
    Rule(RuleEvent),
}
