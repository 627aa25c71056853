//! The Reviewer Gate, overrides, and a person's comments.

use async_graphql::{Enum, ID, SimpleObject};
use flightdeck_domain::{Text, attempt, review, worktree};
use flightdeck_projections::attempt::AttemptRows;

use super::check::CheckState;
use super::evidence::EvidenceKind;
use super::scalar::int;
use super::text::{Problem, plain, plain_list};

/// Who must pass a result before it can be accepted, and against what.
#[derive(SimpleObject)]
pub struct Gate {
    /// In the form that a launch takes. Each reviews on its own, and all must pass.
    reviewers: Vec<String>,
    /// What they hold the result to.
    criteria: Vec<String>,
}

impl From<&review::Gate> for Gate {
    fn from(gate: &review::Gate) -> Self {
        Self { reviewers: plain_list(&gate.reviewers), criteria: plain_list(&gate.criteria) }
    }
}

/// An attempt's Reviewer Gate, and its latest review.
#[derive(SimpleObject)]
pub struct Review {
    /// What it says of the tree that the attempt holds now.
    state: GateState,
    /// Null when the state is `OFF`.
    gate: Option<Gate>,
    /// The tree that `reviewers` are about. When the state is `STALE`, it is not the present one.
    tree: Option<String>,
    /// Each reviewer's part in the latest review.
    reviewers: Vec<Reviewer>,
    /// Set while the state is `OVERRIDDEN`.
    override_reason: Option<String>,
}

impl Review {
    pub fn of(rows: &AttemptRows) -> Self {
        let (evidence, state) = (&rows.worktree.evidence, rows.worktree.gate_state());
        let agents = evidence.gate.iter().flat_map(|gate| &gate.reviewers);
        let seats = evidence.round.iter().flat_map(|round| &round.seats);
        let overridden = evidence.gate_override.as_ref().filter(|_| state == review::GateState::Overridden);
        Self {
            state: state.into(),
            gate: evidence.gate.as_ref().map(Gate::from),
            tree: evidence.round.as_ref().map(|round| round.tree.to_string()),
            reviewers: agents.zip(seats).map(|(agent, seat)| Reviewer::of(agent, seat, rows)).collect(),
            override_reason: overridden.map(|(_, reason)| plain(reason)),
        }
    }
}

/// One reviewer's part in a review.
#[derive(SimpleObject)]
struct Reviewer {
    /// In the form that a launch takes.
    agent: String,
    /// What counts. A pass with an error among its findings is `CHANGES_REQUESTED`.
    state: GateState,
    /// Its conversation, once it has started.
    conversation_id: Option<ID>,
    /// What it reported.
    report: Option<Report>,
    /// Why it gave no verdict.
    problem: Option<Problem>,
}

impl Reviewer {
    fn of(agent: &Text, seat: &review::Seat, rows: &AttemptRows) -> Self {
        let problem = seat.outcome.as_ref().and_then(|outcome| outcome.as_ref().err());
        Self {
            agent: plain(agent),
            state: seat.state().into(),
            conversation_id: seat.conversation.as_ref().map(ID::from),
            report: seat.report().map(|report| Report {
                verdict: report.verdict.into(),
                summary: plain(&report.summary),
                findings: report.findings.iter().map(Finding::from).collect(),
                evidence: plain_list(&report.evidence),
            }),
            problem: problem.map(|problem| Problem::about(problem, &rows.launch().short_id)),
        }
    }
}

/// A `packetbench-review-gate` block.
#[derive(SimpleObject)]
struct Report {
    /// As the reviewer gave it.
    verdict: ReviewVerdict,
    /// Why.
    summary: String,
    /// What it found.
    findings: Vec<Finding>,
    /// What it rests on.
    evidence: Vec<String>,
}

/// One thing that a reviewer found.
#[derive(SimpleObject)]
struct Finding {
    /// How grave it is.
    severity: Severity,
    /// One line.
    title: String,
    /// The rest.
    details: String,
    /// The file, as the reviewer names it.
    file_path: Option<String>,
    /// Counted from 1.
    line: Option<i32>,
}

impl From<&review::Finding> for Finding {
    fn from(it: &review::Finding) -> Self {
        let (title, details, file_path) = (plain(&it.title), plain(&it.details), it.path.as_ref().map(plain));
        Self { severity: it.severity.into(), title, details, file_path, line: it.line.map(int) }
    }
}

/// A person's decision to accept a tree that was not proven.
#[derive(SimpleObject)]
pub struct Override {
    /// Why.
    reason: String,
    /// How the checks stood.
    checks: CheckState,
    /// How the review stood.
    review: GateState,
    /// The kinds of evidence that stood in the way. Empty for an override of an earlier release.
    set_aside: Vec<EvidenceKind>,
}

impl From<&worktree::Override> for Override {
    fn from(it: &worktree::Override) -> Self {
        let set_aside = it.set_aside.iter().map(|mark| mark.kind.into()).collect();
        Self { reason: plain(&it.reason), checks: it.checks.into(), review: it.gate.into(), set_aside }
    }
}

/// A person's remark on one line.
#[derive(SimpleObject)]
pub struct Comment {
    /// It is never used twice in one attempt.
    number: i32,
    /// The result that it was made on.
    tree: String,
    /// From the top of the repository.
    path: String,
    /// Counted from 1.
    line: i32,
    /// Whether `line` counts in the base, as for a line that was deleted.
    in_base: bool,
    /// The line itself.
    quote: String,
    /// The remark.
    text: String,
}

impl From<&attempt::Comment> for Comment {
    fn from(it: &attempt::Comment) -> Self {
        let (tree, path, quote, text) = (it.tree.to_string(), it.path.clone(), plain(&it.quote), plain(&it.text));
        Self { number: int(it.number), tree, path, line: int(it.line), in_base: it.in_base, quote, text }
    }
}

/// What a Reviewer Gate, or one reviewer, says of a tree.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "review::GateState")]
pub enum GateState {
    /// There is no gate.
    Off,
    /// The review has not begun.
    Pending,
    /// A reviewer is at work.
    Running,
    /// Every reviewer passed it.
    Passed,
    /// A reviewer found gaps that the builder can close.
    ChangesRequested,
    /// A reviewer lacked the evidence to decide.
    Blocked,
    /// A reviewer could not be started, failed, or gave no verdict that can be read.
    Error,
    /// A person let it through.
    Overridden,
    /// The tree has changed since the review.
    Stale,
}

/// What a reviewer concludes.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "review::ReviewVerdict")]
enum ReviewVerdict {
    /// Every criterion is met.
    Pass,
    /// There are gaps that the builder can close.
    ChangesRequested,
    /// It lacks the evidence to decide.
    Blocked,
}

/// How grave a finding is.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "review::Severity")]
enum Severity {
    /// Worth knowing.
    Info,
    /// Worth fixing.
    Warning,
    /// It keeps the result from passing.
    Error,
}
