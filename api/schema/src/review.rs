//! The Reviewer Gate, overrides, and a person's comments.

use async_graphql::{ID, SimpleObject};
use flightdeck_domain::check::CheckState;
use flightdeck_domain::review::{GateState, ReviewVerdict, Severity};
use flightdeck_domain::worktree::ProofKind as EvidenceKind;
use flightdeck_domain::{Text, attempt, review, worktree};
use flightdeck_projections::attempt::AttemptRows;

use crate::scalar::int;
use crate::text::{Problem, plain, plain_list};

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
        Self {
            reviewers: plain_list(&gate.reviewers),
            criteria: plain_list(&gate.criteria),
        }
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
        let evidence = &rows.worktree.evidence;
        let state = rows.worktree.gate_state();
        let agents = evidence.gate.iter().flat_map(|gate| &gate.reviewers);
        let seats = evidence.round.iter().flat_map(|round| &round.seats);
        let overridden = evidence
            .gate_override
            .as_ref()
            .filter(|_| state == review::GateState::Overridden);
        Self {
            state,
            gate: evidence.gate.as_ref().map(Gate::from),
            tree: evidence.round.as_ref().map(|round| round.tree.to_string()),
            reviewers: agents
                .zip(seats)
                .map(|(agent, seat)| Reviewer::of(agent, seat, rows))
                .collect(),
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
        let problem = seat
            .outcome
            .as_ref()
            .and_then(|outcome| outcome.as_ref().err());
        Self {
            agent: plain(agent),
            state: seat.state(),
            conversation_id: seat.conversation.as_ref().map(ID::from),
            report: seat.report().map(|report| Report {
                verdict: report.verdict,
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
        let title = plain(&it.title);
        let details = plain(&it.details);
        let file_path = it.path.as_ref().map(plain);
        Self {
            severity: it.severity,
            title,
            details,
            file_path,
            line: it.line.map(int),
        }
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
        let set_aside = it.set_aside.iter().map(|mark| mark.kind).collect();
        Self {
            reason: plain(&it.reason),
            checks: it.checks,
            review: it.gate,
            set_aside,
        }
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
        let tree = it.tree.to_string();
        let path = it.path.clone();
        let quote = plain(&it.quote);
        let text = plain(&it.text);
        Self {
            number: int(it.number),
            tree,
            path,
            line: int(it.line),
            in_base: it.in_base,
            quote,
            text,
        }
    }
}
