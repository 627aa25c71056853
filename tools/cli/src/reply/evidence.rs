//! What an attempt has been shown to be: its checks, its review, and what else bears on landing it.

use cynic::QueryFragment;
use serde::{Deserialize, Serialize};

use super::enums::{
    CheckOutcome, CheckState, EvidenceKind, EvidenceState, GateState, Remedy, ReviewVerdict,
    Severity, TestVerdict,
};
use crate::failure::Refusal;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Clone, Serialize, QueryFragment)]
pub struct Evidence {
    pub kind: EvidenceKind,
    pub state: EvidenceState,
    pub remedy: Option<Remedy>,
    pub summary: TerminalSafe,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Examination {
    pub tests: Vec<ExaminedTest>,
    pub gamed: bool,
    pub by_exit_code: Vec<TerminalSafe>,
}

#[derive(Clone, Serialize, QueryFragment)]
pub struct ExaminedTest {
    pub name: TerminalSafe,
    pub verdict: TestVerdict,
}

#[derive(Clone, Serialize, QueryFragment)]
#[cynic(graphql_type = "TestReport")]
pub struct TestCounts {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Checks {
    pub state: CheckState,
    pub base_passed: Option<bool>,
    pub cannot_run_on_base: bool,
    pub commands: Vec<TerminalSafe>,
    pub run: Option<CheckRun>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct CheckRun {
    pub tree: String,
    pub undone_commit: Option<String>,
    pub stage: Option<CheckStage>,
    pub results: Vec<CheckResult>,
}

/// A landing's [`CheckRun`], whose results also have their `tail`. The server merges the two selections of `results`.
#[derive(Clone, Serialize, Deserialize, QueryFragment)]
#[cynic(graphql_type = "CheckRun", no_deserialize)]
#[serde(transparent)]
pub struct LandingRun {
    #[cynic(spread)]
    pub run: CheckRun,
    #[cynic(rename = "results")]
    #[serde(skip)]
    _tails: Vec<Tail>,
}

#[derive(Clone, QueryFragment)]
#[cynic(graphql_type = "CheckResult", no_deserialize)]
struct Tail {
    #[cynic(rename = "tail")]
    _tail: TerminalSafe,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct CheckStage {
    pub unguarded_because: Option<TerminalSafe>,
    pub borrowed: Vec<TerminalSafe>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    pub command: TerminalSafe,
    pub is_setup: bool,
    pub outcome: CheckOutcome,
    pub summary: TerminalSafe,
    pub exit_code: Option<i32>,
    pub milliseconds: u64,
    pub edited_files: Vec<TerminalSafe>,
    pub output_bytes: String,
    pub tests: Option<TestCounts>,
    /// No operation has this feature, so only a [`LandingRun`] selects it.
    #[cynic(feature = "tail")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<TerminalSafe>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub state: GateState,
    pub tree: Option<String>,
    pub override_reason: Option<TerminalSafe>,
    pub reviewers: Vec<Reviewer>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Reviewer {
    pub agent: TerminalSafe,
    pub state: GateState,
    pub conversation_id: Option<String>,
    pub problem: Option<Refusal>,
    pub report: Option<Report>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub verdict: ReviewVerdict,
    pub summary: TerminalSafe,
    pub evidence: Vec<TerminalSafe>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub severity: Severity,
    pub title: TerminalSafe,
    pub details: TerminalSafe,
    pub file_path: Option<TerminalSafe>,
    pub line: Option<u32>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Override {
    pub reason: TerminalSafe,
    pub checks: CheckState,
    pub review: GateState,
    pub set_aside: Vec<EvidenceKind>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    pub number: u32,
    pub path: TerminalSafe,
    pub line: u32,
    pub in_base: bool,
    pub quote: TerminalSafe,
    pub text: TerminalSafe,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Collision {
    pub attempt_id: String,
    pub short_id: String,
    pub files: Vec<TerminalSafe>,
    pub conflicts: Vec<TerminalSafe>,
}

impl CheckResult {
    pub fn passed(&self) -> bool {
        self.outcome == CheckOutcome::Passed
    }
}
