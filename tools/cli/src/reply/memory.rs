//! Memory as the API gives it.

use cynic::QueryFragment;
use serde::{Deserialize, Serialize};

use super::enums::{BriefLineKind, FlightOutcome, MemoryKind, PatternCategory, SearchKind};
use crate::client::Timestamp;
use crate::failure::Refusal;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "SearchHit")]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    pub kind: SearchKind,
    pub source_id: String,
    pub name: TerminalSafe,
    pub title: TerminalSafe,
    pub excerpt: TerminalSafe,
    pub project_id: Option<String>,
    pub at: Option<Timestamp>,
    pub score: f64,
}

#[derive(QueryFragment)]
#[cynic(graphql_type = "NoteWarning")]
pub struct Warning {
    pub message: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    pub id: String,
    pub short_id: String,
    pub kind: MemoryKind,
    pub scope: Scope,
    pub origin: TerminalSafe,
    pub outcome: Option<FlightOutcome>,
    pub title: TerminalSafe,
    pub asked: TerminalSafe,
    pub body: TerminalSafe,
    pub lessons: Vec<TerminalSafe>,
    pub tags: Vec<TerminalSafe>,
    pub summary: Option<Summary>,
    pub forgotten: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "MemoryScope")]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    pub key: TerminalSafe,
    pub project_id: Option<String>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "MemorySummary")]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub text: TerminalSafe,
    pub lessons: Vec<TerminalSafe>,
    pub conversation_id: String,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Pattern {
    pub id: String,
    pub short_id: String,
    pub scope: Scope,
    pub text: TerminalSafe,
    pub category: PatternCategory,
    pub confidence: f64,
    pub doubted: bool,
    pub pinned: bool,
    pub retired: bool,
    pub replaced_by_id: Option<String>,
    pub times: u32,
    pub conversation_id: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    pub id: String,
    pub path: TerminalSafe,
    pub revision: String,
    pub title: TerminalSafe,
    pub tags: Vec<TerminalSafe>,
    pub provenance_ids: Vec<TerminalSafe>,
    pub archived: bool,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub links: Vec<Link>,
    pub backlinks: Vec<Link>,
    pub broken_links: Vec<TerminalSafe>,
}

/// A [`Note`] with its text.
#[derive(Serialize, Deserialize, QueryFragment)]
#[cynic(graphql_type = "Note", no_deserialize)]
pub struct WholeNote {
    #[cynic(spread)]
    #[serde(flatten)]
    pub note: Note,
    pub body: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "NoteLink")]
pub struct Link {
    pub id: String,
    pub path: TerminalSafe,
    pub title: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
pub struct Brief {
    pub text: TerminalSafe,
    pub truncated: bool,
    pub lines: Vec<Line>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "BriefLine")]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub kind: BriefLineKind,
    pub source_id: String,
    pub origin: TerminalSafe,
    pub text: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
pub struct Recall {
    pub brief: Option<Brief>,
    pub familiar: Option<Familiar>,
}

#[derive(Serialize, QueryFragment)]
pub struct Familiar {
    pub line: Line,
    pub times: u32,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "MemorySettings")]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub agent: Option<TerminalSafe>,
    pub inject: bool,
    pub budget: u32,
    pub distil_after: u32,
    pub organise_at: String,
    pub has_work: bool,
    pub conversation_id: Option<String>,
    pub problem: Option<Refusal>,
    pub retries_at: Option<Timestamp>,
}
