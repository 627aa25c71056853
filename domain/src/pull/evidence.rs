//! What a pull request says of its result: a part of its body, and the statuses of its commit.
//!
//! A forge may be public. So prompts and the output of checks, which may hold anything, stay here.

use super::{CiState, Head};
use crate::check::{CheckResult, CheckRun};
use crate::forge::marker::{signature, terminal_safe};
use crate::review::GateState;
use crate::worktree::{Proof, ProofKind, ProofState, Worktree};
use crate::{MicroUsd, headline};

/// Opens the name of each of our statuses.
pub const CONTEXT: &str = "flightdeck/";
/// GitHub refuses a longer one.
const LONGEST_DESCRIPTION: usize = 140;
const MOST_FINDINGS: usize = 10;

/// One status that is posted on a pull request's commit.
#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub context: String,
    pub state: CiState,
    pub description: String,
}

/// A worktree, with the key of its task if it has one.
type Part<'a> = (Option<&'a str>, &'a Worktree);

/// What a pull request's description and statuses are made from.
pub struct PullEvidence<'a> {
    /// One sentence on whose work it is.
    pub origin: String,
    pub head: &'a Head,
    /// Where the checks ran. Only what is about the head's tree is told.
    pub proof: &'a Worktree,
    /// What was reviewed and accepted: one attempt, or each task of an integration branch.
    pub parts: Vec<Part<'a>>,
    pub cost: Option<MicroUsd>,
    /// The forge's own issues that it sets out to fix.
    pub fixes: Vec<u64>,
}

fn how(result: &CheckResult) -> String {
    let whole = result.describe();
    whole
        .strip_prefix(&format!("`{}` ", headline(result.command.inline(), 200)))
        .unwrap_or(&whole)
        .to_owned()
}

impl PullEvidence<'_> {
    fn run(&self) -> Option<&CheckRun> {
        let evidence = &self.proof.evidence;
        evidence
            .landing_checked
            .iter()
            .chain(&evidence.checked)
            .find(|run| run.tree == self.head.tree)
    }

    /// A task was reviewed before it was integrated, so on a tree of its own.
    fn gate(&self, (task, worktree): Part<'_>) -> GateState {
        let is_current = task.is_some()
            || worktree
                .result()
                .is_some_and(|it| it.tree == self.head.tree);
        match worktree.gate_state() {
            state if state == GateState::Off || is_current => state,
            _ => GateState::Stale,
        }
    }

    fn review_lines(&self, part: Part<'_>) -> Vec<String> {
        let (task, worktree) = part;
        let gate = self.gate(part);
        let mut lines = Vec::new();
        let evidence = &worktree.evidence;
        let name = task.map(|key| format!("task {}", terminal_safe(key, 80)));
        if gate != GateState::Off {
            let of = name
                .as_ref()
                .map(|name| format!(" of {name}"))
                .unwrap_or_default();
            let reason = evidence
                .gate_override
                .as_ref()
                .filter(|_| gate == GateState::Overridden);
            let reason = reason
                .map(|(_, reason)| format!(": {}", terminal_safe(reason.inline(), 500)))
                .unwrap_or_default();
            lines.push(format!("- The review{of} {}{reason}.", gate.describe()));
        }
        // Those of sixty tasks would not fit in a body.
        let round = evidence
            .round
            .iter()
            .filter(|round| task.is_none() && round.tree == self.head.tree);
        for report in round
            .flat_map(|round| &round.seats)
            .filter_map(|seat| seat.report())
        {
            lines.push(format!(
                "  - {}: {}",
                report.effective_verdict(),
                terminal_safe(report.summary.inline(), 500)
            ));
            let findings = report.findings.iter().take(MOST_FINDINGS);
            lines.extend(findings.map(|it| {
                format!(
                    "    - {}: {}",
                    it.severity,
                    terminal_safe(it.title.inline(), 200)
                )
            }));
        }
        lines.extend(evidence.accept_override.iter().map(|it| {
            let name = name.as_deref().unwrap_or("result");
            format!(
                "- The {name} was **accepted without proof**: {}",
                terminal_safe(it.reason.inline(), 300)
            )
        }));
        lines
    }

    fn is_current(&self) -> bool {
        self.proof
            .result()
            .is_some_and(|result| result.tree == self.head.tree)
    }

    /// Checks and the review are told of in more detail.
    fn other_proofs(&self) -> Vec<Proof> {
        let mut proofs = self.proof.proofs();
        proofs.retain(|proof| {
            self.is_current() && !matches!(proof.mark.kind, ProofKind::Checks | ProofKind::Review)
        });
        proofs
    }

    /// One for each check, and one for each other kind of evidence. What has not run on this tree is pending.
    pub fn statuses(&self) -> Vec<Status> {
        let status = |context: String, state, description: String| Status {
            context: format!("{CONTEXT}{context}"),
            state,
            description: headline(&description, LONGEST_DESCRIPTION),
        };
        let checks = self
            .proof
            .plan
            .recipe
            .checks
            .iter()
            .enumerate()
            .map(|(index, command)| {
                let (state, how) = match self.run().and_then(|run| run.results.get(index)) {
                    Some(result) => (
                        if result.passed() {
                            CiState::Passed
                        } else {
                            CiState::Failed
                        },
                        how(result),
                    ),
                    None => (CiState::Pending, "has not run on this tree".into()),
                };
                status(
                    format!("check-{}", index + 1),
                    state,
                    format!("{}: {how}", headline(command.inline(), 90)),
                )
            });
        let gates = self
            .parts
            .iter()
            .map(|part| self.gate(*part))
            .filter_map(|gate| {
                let state = match gate {
                    GateState::Off => return None,
                    GateState::Passed => CiState::Passed,
                    GateState::Pending | GateState::Running | GateState::Stale => CiState::Pending,
                    // An override here must not satisfy a rule that protects a branch there.
                    GateState::Overridden
                    | GateState::ChangesRequested
                    | GateState::Blocked
                    | GateState::Error => CiState::Failed,
                };
                Some((state, gate))
            });
        let worst = gates.max_by_key(|(state, _)| *state);
        let gate = worst.map(|(state, gate)| {
            status(
                "review".into(),
                state,
                format!("The review {}", gate.describe()),
            )
        });
        let others = self
            .other_proofs()
            .into_iter()
            .map(|Proof { mark, summary }| {
                let state = match mark.state {
                    ProofState::Passed | ProofState::Flaky => CiState::Passed,
                    ProofState::Missing | ProofState::Running => CiState::Pending,
                    _ => CiState::Failed,
                };
                status(mark.kind.to_string(), state, summary)
            });
        checks.chain(others).chain(gate).collect()
    }

    fn section(&self) -> String {
        let commit = self.head.commit.as_str();
        let tree = self.head.tree.as_str();
        let cost = self
            .cost
            .map(|cost| format!(" It cost ${cost}."))
            .unwrap_or_default();
        let mut lines = vec![format!(
            "{}{cost}\n\n### Evidence for {commit:.12} (tree `{tree:.12}`)\n",
            self.origin
        )];
        match self.run() {
            _ if self.proof.plan.recipe.checks.is_empty() => {
                lines.push("- There are no checks.".into())
            }
            None => lines.push("- The checks have not run on this tree.".into()),
            Some(run) => lines.extend(run.results.iter().map(|result| {
                let how = if result.passed() {
                    "passed".into()
                } else {
                    format!("**did not pass**: {}", terminal_safe(&how(result), 200))
                };
                format!(
                    "- {} {how} ({:.1} s)",
                    terminal_safe(result.command.inline(), 200),
                    result.milliseconds as f64 / 1000.0
                )
            })),
        }
        let standing = self.proof.standing().filter(|_| self.is_current());
        lines.extend(standing.map(|line| format!("- In short: {}", terminal_safe(&line, 1000))));
        lines.extend(self.parts.iter().flat_map(|part| self.review_lines(*part)));
        lines.extend(self.fixes.iter().map(|number| format!("\nFixes #{number}")));
        lines.join("\n")
    }

    /// `body` with our part made current. What people wrote around it stays.
    pub fn written_into(&self, body: &str) -> String {
        let opening = signature("evidence");
        let closing = signature("end");
        let (before, rest) = body.split_once(&opening).unwrap_or((body, ""));
        let after = rest.split_once(&closing).map_or(rest, |(_, after)| after);
        let gap = if before.is_empty() || before.ends_with('\n') {
            ""
        } else {
            "\n\n"
        };
        format!(
            "{before}{gap}{opening}\n{}\n\n{closing}{after}",
            self.section()
        )
    }
}
