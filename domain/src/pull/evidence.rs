//! What a pull request says of its result: a part of its body, and the statuses of its commit.
//!
//! A forge may be public. So prompts and the output of checks, which may hold anything, stay here.

use super::{CiState, Head};
use crate::check::{CheckResult, CheckRun};
use crate::forge::marker::{inert, signature};
use crate::review::{GateState, Report};
use crate::worktree::Worktree;
use crate::{MicroUsd, headline};

/// Opens the name of each of our statuses.
pub const CONTEXT: &str = "flightdeck/";
/// GitHub refuses a longer one.
const LONGEST_DESCRIPTION: usize = 140;
const MOST_FINDINGS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub context: String,
    pub state: CiState,
    pub description: String,
}

pub struct Evidence<'a> {
    /// One sentence on whose work it is.
    pub origin: String,
    pub head: &'a Head,
    /// Where the checks ran, and the reviewers read. Only what is about the head's tree is told.
    pub proof: &'a Worktree,
    /// False for an integration branch, whose tasks were reviewed one by one.
    pub is_reviewed_whole: bool,
    pub cost: Option<MicroUsd>,
    /// The forge's own issues that it sets out to fix.
    pub fixes: Vec<u64>,
}

fn how(result: &CheckResult) -> String {
    let whole = result.describe();
    whole.strip_prefix(&format!("`{}` ", headline(result.command.inline(), 200))).unwrap_or(&whole).to_owned()
}

impl Evidence<'_> {
    fn run(&self) -> Option<&CheckRun> {
        let evidence = &self.proof.evidence;
        evidence.landing_checked.iter().chain(&evidence.checked).find(|run| run.tree == self.head.tree)
    }

    fn gate(&self) -> GateState {
        match self.proof.gate_state() {
            _ if !self.is_reviewed_whole => GateState::Off,
            state if state == GateState::Off || self.proof.result().is_some_and(|it| it.tree == self.head.tree) => {
                state
            }
            _ => GateState::Stale,
        }
    }

    fn reports(&self) -> impl Iterator<Item = &Report> {
        let round =
            self.proof.evidence.round.iter().filter(|round| round.tree == self.head.tree && self.is_reviewed_whole);
        round.flat_map(|round| &round.seats).filter_map(|seat| seat.report())
    }

    /// One for each check, and one for the Reviewer Gate. What has not run on this tree is pending.
    pub fn statuses(&self) -> Vec<Status> {
        let status = |context: String, state, description: String| Status {
            context: format!("{CONTEXT}{context}"),
            state,
            description: headline(&description, LONGEST_DESCRIPTION),
        };
        let checks = self.proof.plan.recipe.checks.iter().enumerate().map(|(index, command)| {
            let (state, how) = match self.run().and_then(|run| run.results.get(index)) {
                Some(result) => (if result.passed() { CiState::Passed } else { CiState::Failed }, how(result)),
                None => (CiState::Pending, "has not run on this tree".into()),
            };
            status(format!("check-{}", index + 1), state, format!("{}: {how}", headline(command.inline(), 90)))
        });
        let gate = match self.gate() {
            GateState::Off => None,
            GateState::Passed | GateState::Overridden => Some(CiState::Passed),
            GateState::Pending | GateState::Running | GateState::Stale => Some(CiState::Pending),
            GateState::ChangesRequested | GateState::Blocked | GateState::Error => Some(CiState::Failed),
        };
        let gate = gate.map(|state| status("review".into(), state, format!("The review {}", self.gate().describe())));
        checks.chain(gate).collect()
    }

    fn section(&self) -> String {
        let (commit, tree) = (self.head.commit.as_str(), self.head.tree.as_str());
        let cost = self.cost.map(|cost| format!(" It cost ${cost}.")).unwrap_or_default();
        let mut lines = vec![format!("{}{cost}\n\n### Evidence for {commit:.12} (tree `{tree:.12}`)\n", self.origin)];
        match self.run() {
            _ if self.proof.plan.recipe.checks.is_empty() => lines.push("- There are no checks.".into()),
            None => lines.push("- The checks have not run on this tree.".into()),
            Some(run) => lines.extend(run.results.iter().map(|result| {
                let how = if result.passed() {
                    "passed".into()
                } else {
                    format!("**did not pass**: {}", inert(&how(result), 200))
                };
                format!(
                    "- {} {how} ({:.1} s)",
                    inert(result.command.inline(), 200),
                    result.milliseconds as f64 / 1000.0
                )
            })),
        }
        if self.gate() != GateState::Off {
            lines.push(format!("- The review {}.", self.gate().describe()));
        }
        for report in self.reports() {
            lines.push(format!("  - {}: {}", report.effective_verdict(), inert(report.summary.inline(), 500)));
            let findings = report.findings.iter().take(MOST_FINDINGS);
            lines.extend(findings.map(|it| format!("    - {}: {}", it.severity, inert(it.title.inline(), 200))));
        }
        if let Some(it) = self.proof.evidence.accept_override.as_ref().filter(|_| self.is_reviewed_whole) {
            lines.push(format!("- It was **accepted without proof**: {}", inert(it.reason.inline(), 500)));
        }
        lines.extend(self.fixes.iter().map(|number| format!("\nFixes #{number}")));
        lines.join("\n")
    }

    /// `body` with our part made current. What people wrote around it stays.
    pub fn written_into(&self, body: &str) -> String {
        let (opening, closing) = (signature("evidence"), signature("end"));
        let (before, rest) = body.split_once(&opening).unwrap_or((body, ""));
        let after = rest.split_once(&closing).map_or(rest, |(_, after)| after);
        let gap = if before.is_empty() || before.ends_with('\n') { "" } else { "\n\n" };
        format!("{before}{gap}{opening}\n{}\n\n{closing}{after}", self.section())
    }
}
