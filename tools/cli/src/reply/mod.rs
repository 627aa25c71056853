//! What the server says about Flights, attempts and conversations. `--json` prints these as they came.

mod attempt;
mod conversation;
pub mod enums;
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

use cynic::QueryFragment;
use serde::Serialize;

pub use self::attempt::{Attempt, AttemptStatus, Landing, LandingState, Snapshot};
pub use self::conversation::{Conversation, ConversationStatus, Permissions};
pub use self::evidence::{CheckResult, CheckRun, Comment, Review};
pub use self::flight::{Flight, FlightGroup, FlightStatus, Priority, WarnedFlight};
pub use self::forge::{Forge, ForgeDelivery, Mirror, MirrorBrief, PullBrief, PullRequest, Trigger};
pub use self::issue::{Issue, IssueChange, IssueColumn, IssueComment, IssueItem, LinkedIssue};
pub use self::plan::{Integration, Plan};
pub use self::provenance::{Act, Contribution, Provenance};
pub use self::request::{PermissionRequest, Question};
pub use self::supervision::{Policy, Supervision};
pub use self::work::{ChangedWork, Work};
use crate::schema;
use crate::terminal::TerminalSafe;

/// A part of a long text.
#[derive(Default, QueryFragment)]
pub struct TextPart {
    pub text: TerminalSafe,
    pub next_offset: Option<String>,
}

impl TextPart {
    /// The most bytes that the server gives at once.
    pub const LARGEST: u32 = 1024 * 1024;
}

/// What a sync, a terminal or the like says of its host.
#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Host")]
pub struct HostName {
    pub name: TerminalSafe,
}
