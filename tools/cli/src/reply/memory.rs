//! Memory as the API gives it. Each constant is what `--json` prints, and each struct the part that is put into words.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::failure::Refusal;
use crate::terminal::TerminalSafe;

pub const HIT: &str = "kind sourceId name title excerpt projectId at score";
pub const MEMORY: &str = "id shortId kind scope { key projectId } origin outcome title asked body lessons tags
    summary { text lessons conversationId } forgotten createdAt updatedAt";
pub const PATTERN: &str =
    "id shortId scope { key projectId } text category confidence doubted pinned retired replacedById times
    conversationId createdAt updatedAt";
pub const NOTE: &str = "id path revision title tags provenanceIds archived createdAt updatedAt links { id path title }
    backlinks { id path title } brokenLinks";
pub const BRIEF: &str = "text truncated";
pub const LINE: &str = "kind sourceId origin text";
pub const SETTINGS: &str =
    "agent inject budget distilAfter organiseAt hasWork conversationId problem { ...ProblemParts } retriesAt";

#[derive(Deserialize)]
pub struct Hit {
    pub kind: String,
    pub name: TerminalSafe,
    pub title: TerminalSafe,
    pub excerpt: TerminalSafe,
    pub at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
pub struct Warning {
    pub message: TerminalSafe,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    pub short_id: String,
    pub kind: String,
    pub origin: TerminalSafe,
    pub outcome: Option<String>,
    pub title: TerminalSafe,
    pub body: TerminalSafe,
    pub lessons: Vec<TerminalSafe>,
    pub tags: Vec<TerminalSafe>,
    pub summary: Option<Summary>,
    pub forgotten: bool,
    pub created_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub struct Summary {
    pub text: TerminalSafe,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pattern {
    pub short_id: String,
    pub text: TerminalSafe,
    pub category: String,
    pub confidence: f64,
    pub doubted: bool,
    pub pinned: bool,
    pub retired: bool,
    pub times: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    pub path: TerminalSafe,
    pub revision: String,
    pub title: TerminalSafe,
    #[serde(default)]
    pub body: TerminalSafe,
    pub tags: Vec<TerminalSafe>,
    pub archived: bool,
    pub links: Vec<Link>,
    pub backlinks: Vec<Link>,
    pub broken_links: Vec<TerminalSafe>,
}

#[derive(Deserialize)]
pub struct Link {
    pub title: TerminalSafe,
}

#[derive(Deserialize)]
pub struct Brief {
    pub text: TerminalSafe,
    pub truncated: bool,
}

#[derive(Deserialize)]
pub struct Line {
    pub kind: String,
    pub origin: TerminalSafe,
    pub text: TerminalSafe,
}

#[derive(Deserialize)]
pub struct Recall {
    pub brief: Option<Brief>,
    pub familiar: Option<Familiar>,
}

#[derive(Deserialize)]
pub struct Familiar {
    pub line: Line,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub agent: Option<TerminalSafe>,
    pub inject: bool,
    pub budget: u32,
    pub distil_after: u32,
    pub organise_at: String,
    pub has_work: bool,
    pub problem: Option<Refusal>,
    pub retries_at: Option<DateTime<Utc>>,
}
