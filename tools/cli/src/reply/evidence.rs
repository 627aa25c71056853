//! What an attempt has been shown to be: its checks, its review, and what else bears on landing it.

use serde::{Deserialize, Serialize};

use crate::failure::Refusal;
use crate::terminal::TerminalSafe;

pub(super) const RUN: &str = "CheckRun { tree undoneCommit stage { unguardedBecause borrowed }
    results { command isSetup outcome summary exitCode milliseconds editedFiles outputBytes
        tests { passed failed skipped } }
}";

pub(super) const REVIEW: &str = "Review { state tree overrideReason reviewers {
    agent state conversationId problem { ...ProblemParts }
    report { verdict summary evidence findings { severity title details filePath line } }
} }";

#[derive(Clone, Serialize, Deserialize)]
pub struct Evidence {
    pub kind: String,
    pub state: String,
    pub remedy: Option<String>,
    pub summary: TerminalSafe,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Examination {
    pub tests: Vec<ExaminedTest>,
    pub gamed: bool,
    pub by_exit_code: Vec<TerminalSafe>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ExaminedTest {
    pub name: TerminalSafe,
    pub verdict: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checks {
    pub state: String,
    pub base_passed: Option<bool>,
    pub cannot_run_on_base: bool,
    pub commands: Vec<TerminalSafe>,
    pub run: Option<CheckRun>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckRun {
    pub tree: String,
    pub undone_commit: Option<String>,
    pub stage: Option<CheckStage>,
    pub results: Vec<CheckResult>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckStage {
    pub unguarded_because: Option<TerminalSafe>,
    pub borrowed: Vec<TerminalSafe>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    pub command: TerminalSafe,
    pub is_setup: bool,
    pub outcome: String,
    pub summary: TerminalSafe,
    pub exit_code: Option<i32>,
    pub milliseconds: u64,
    pub edited_files: Vec<TerminalSafe>,
    pub output_bytes: String,
    pub tests: Option<TestCounts>,
    /// Only a landing's have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<TerminalSafe>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub state: String,
    pub tree: Option<String>,
    pub override_reason: Option<TerminalSafe>,
    pub reviewers: Vec<Reviewer>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reviewer {
    pub agent: TerminalSafe,
    pub state: String,
    pub conversation_id: Option<String>,
    pub problem: Option<Refusal>,
    pub report: Option<Report>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub verdict: String,
    pub summary: TerminalSafe,
    pub evidence: Vec<TerminalSafe>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub severity: String,
    pub title: TerminalSafe,
    pub details: TerminalSafe,
    pub file_path: Option<TerminalSafe>,
    pub line: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Override {
    pub reason: TerminalSafe,
    pub checks: String,
    pub review: String,
    pub set_aside: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    pub number: u32,
    pub path: TerminalSafe,
    pub line: u32,
    pub in_base: bool,
    pub quote: TerminalSafe,
    pub text: TerminalSafe,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Collision {
    pub attempt_id: String,
    pub short_id: String,
    pub files: Vec<TerminalSafe>,
    pub conflicts: Vec<TerminalSafe>,
}

impl CheckResult {
    pub fn passed(&self) -> bool {
        self.outcome == "PASSED"
    }
}
