//! What the server says about Flights, attempts and conversations. `--json` prints these as they came.

mod attempt;
mod conversation;
mod evidence;
mod flight;
mod forge;
mod issue;
pub mod memory;
mod plan;
mod provenance;
mod request;
mod supervision;
pub mod team;
mod work;

use serde_json::Value;

pub use self::attempt::{Attempt, AttemptStatus, Landing, LandingState, Snapshot};
pub use self::conversation::{Conversation, ConversationStatus, Permissions};
pub use self::evidence::{CheckResult, CheckRun, Comment, Review};
pub use self::flight::{Flight, FlightGroup, FlightStatus, Priority};
pub use self::forge::{Forge, ForgeDelivery, Mirror, MirrorBrief, PullBrief, PullRequest, Trigger};
pub use self::issue::{Issue, IssueChange, IssueColumn, IssueComment, IssueItem, LinkedIssue};
pub use self::plan::{Integration, Plan};
pub use self::provenance::{Act, Contribution, PROVENANCE, Provenance};
pub use self::request::{PermissionRequest, Question};
pub use self::supervision::{Policy, Supervision};
pub use self::work::Work;
use crate::client::unreadable;
use crate::failure::Refusal;
use crate::terminal::TerminalSafe;

/// A fragment comes after those that use it.
const FRAGMENTS: &[(&str, &str)] = &[
    ("FlightParts", flight::PARTS),
    ("AttemptParts", attempt::PARTS),
    ("ConversationParts", conversation::PARTS),
    ("IssueParts", issue::PARTS),
    ("RoleParts", team::ROLE),
    ("CallParts", team::CALL),
    ("CallBrief", team::CALL_BRIEF),
    ("ChatParts", team::MESSAGE),
    ("DeliveryParts", team::DELIVERY),
    ("FileParts", team::FILE),
    ("ForgeParts", forge::FORGE),
    ("MirrorParts", forge::MIRROR),
    ("PullParts", forge::PULL),
    ("PullBrief", forge::PULL_BRIEF),
    ("PlanParts", plan::PARTS),
    ("SupervisionParts", supervision::PARTS),
    ("PolicyParts", supervision::POLICY),
    ("ReviewParts", evidence::REVIEW),
    ("LandingParts", attempt::LANDING),
    ("RunParts", evidence::RUN),
    ("RequestParts", request::PARTS),
    ("ProblemParts", "Problem { code message hint }"),
    ("Paging", "PageInfo { hasNextPage endCursor }"),
];

/// Adds the fragments that `operation` uses, and no others, since GraphQL refuses an unused one.
pub fn with_fragments(operation: &str) -> String {
    FRAGMENTS.iter().fold(operation.to_owned(), |document, (name, body)| {
        if document.contains(&format!("...{name}")) {
            format!("{document}\nfragment {name} on {body}")
        } else {
            document
        }
    })
}

/// A part of a long text.
#[derive(Default, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TextPart {
    pub text: TerminalSafe,
    pub next_offset: Option<String>,
}

impl TextPart {
    /// The most bytes that the server gives at once.
    pub const LARGEST: usize = 1024 * 1024;

    /// The part that lies at `pointer` in `reply`.
    pub fn at(mut reply: Value, pointer: &str) -> Result<Self, Refusal> {
        serde_json::from_value(reply.pointer_mut(pointer).map(Value::take).unwrap_or_default()).map_err(unreadable)
    }
}
