//! The list of a result's evidence. Whatever decides about a result, or tells of one, reads this list.
//!
//! A new kind is a variant of [`ProofKind`], and a function in [`KINDS`].

use serde::{Deserialize, Serialize};

use super::{Worktree, WorktreeError};
use crate::check::CheckState;
use crate::examination::{TestVerdict, counted};
use crate::review::GateState;
use crate::{Code, Problem};

/// A kind of evidence. More may be added.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "kebab-case")]
#[graphql(name = "EvidenceKind")]
pub enum ProofKind {
    /// The conflict markers that an update left.
    Conflicts,
    /// The checks' exit codes.
    Checks,
    /// A change to `[checks]` or `[policy]` in `flightdeck.toml`.
    Rules,
    /// The comparison with the base, test by test.
    Tests,
    /// The Flight's hidden tests.
    HiddenTests,
    /// A change to the dependencies, where the checks borrowed the user's installed ones.
    Dependencies,
    /// A secret that the result adds. It has no remedy, since it stops the landing and not the acceptance.
    Secrets,
    /// The Reviewer Gate.
    Review,
}

/// What one item of evidence says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "EvidenceState")]
pub enum ProofState {
    /// It has not been gathered, or was about another tree.
    Missing,
    /// It is being gathered.
    Running,
    /// It speaks for the result.
    Passed,
    /// It passed after it had failed on the same tree.
    Flaky,
    /// It speaks against the result.
    Failed,
    /// It found something that may be right, and that only a person can confirm.
    NeedsPerson,
    /// It could not be gathered.
    Error,
    /// A person has set it aside.
    Overridden,
}

impl ProofState {
    pub fn clears(self) -> bool {
        matches!(self, Self::Passed | Self::Flaky | Self::Overridden)
    }
}

/// What would move an item of evidence on. An override always lets a result past it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Remedy {
    /// Nothing but time.
    Wait,
    /// `checkAttempt`.
    Check,
    /// `reviewAttempt`.
    Review,
    /// `sendFindings`.
    Fix,
    /// `sendFindings`, which asks the agent to remove the markers.
    ResolveConflicts,
    /// `acceptAttempt` with a reason, once a person has read the change.
    Confirm,
}

impl Remedy {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Wait => "`flightdeck watch <id>` waits for it",
            Self::Check => "run `flightdeck check <id>`",
            Self::Review => "run `flightdeck review <id>`",
            Self::Fix | Self::ResolveConflicts => "`flightdeck fix <id>` hands that to the agent",
            Self::Confirm => {
                "read `flightdeck diff <id>`, and then ask for more with `flightdeck send <id> TEXT`"
            }
        }
    }
}

/// One item, without its words. No text has a part in it, so a view may hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProofMark {
    pub kind: ProofKind,
    pub state: ProofState,
    /// `None` when it is no obstacle.
    pub remedy: Option<Remedy>,
}

/// One item of evidence about the tree that a worktree holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Proof {
    pub mark: ProofMark,
    /// A clause about the result.
    pub summary: String,
}

type Finding = (ProofState, Option<Remedy>, String);
type Find = fn(&Worktree) -> Option<Finding>;

/// In the order in which they are to be dealt with. Each gives `None` where it does not apply.
const KINDS: [(ProofKind, Find); 8] = [
    (ProofKind::Conflicts, conflicts),
    (ProofKind::Checks, checks),
    (ProofKind::Tests, tests),
    (ProofKind::HiddenTests, hidden_tests),
    (ProofKind::Dependencies, dependencies),
    (ProofKind::Rules, rules),
    (ProofKind::Review, review),
    (ProofKind::Secrets, secrets),
];

fn conflicts(worktree: &Worktree) -> Option<Finding> {
    let files = Some(worktree.unresolved()).filter(|files| !files.is_empty())?;
    Some((
        ProofState::Failed,
        Some(Remedy::ResolveConflicts),
        format!("conflict markers remain in {}", files.join(", ")),
    ))
}

fn checks(worktree: &Worktree) -> Option<Finding> {
    Some(match worktree.check_state() {
        CheckState::Unchecked => return None,
        CheckState::Pending => (
            ProofState::Missing,
            Some(Remedy::Check),
            "its checks have not run".into(),
        ),
        CheckState::Stale => (
            ProofState::Missing,
            Some(Remedy::Check),
            "it has changed since its checks ran".into(),
        ),
        CheckState::Running => (
            ProofState::Running,
            Some(Remedy::Wait),
            "its checks are running".into(),
        ),
        CheckState::Passed if worktree.is_flaky() => (
            ProofState::Flaky,
            None,
            "its checks are flaky: they passed after failing on the same tree".into(),
        ),
        CheckState::Passed => (ProofState::Passed, None, "its checks passed".into()),
        CheckState::Failed => {
            let run = worktree.check_run()?;
            let noun = if run.failures().any(|failure| failure.is_setup) {
                "its"
            } else {
                "the check"
            };
            (
                ProofState::Failed,
                Some(Remedy::Fix),
                format!("{noun} {}", run.describe()),
            )
        }
    })
}

fn tests(worktree: &Worktree) -> Option<Finding> {
    let examination = match worktree.examined() {
        Some(Ok(examination)) => examination,
        Some(Err(problem)) => {
            let summary = format!("it could not be compared with its base: {problem}");
            return Some((ProofState::Error, Some(Remedy::Check), summary));
        }
        None if worktree.is_examination_due() => {
            return Some((
                ProofState::Running,
                Some(Remedy::Wait),
                "it is being compared with its base".into(),
            ));
        }
        None if worktree.is_examinable() => {
            return Some((
                ProofState::Missing,
                Some(Remedy::Check),
                "it has not been compared with its base".into(),
            ));
        }
        None => return None,
    };
    let is_broken_unnoticed =
        examination.count(TestVerdict::Broken) > 0 && worktree.check_state().clears();
    let (state, remedy) = match examination.count(TestVerdict::Changed) {
        _ if examination.tampers() || is_broken_unnoticed => {
            (ProofState::Failed, Some(Remedy::Fix))
        }
        0 => (ProofState::Passed, None),
        _ => (ProofState::NeedsPerson, Some(Remedy::Confirm)),
    };
    Some((
        state,
        remedy,
        format!("it {}", examination.describe(&worktree.plan.recipe.checks)),
    ))
}

/// It gives only a count, since an agent can read its own evidence.
fn hidden_tests(worktree: &Worktree) -> Option<Finding> {
    let hidden = worktree.examination()?.hidden.as_ref()?;
    Some(match hidden.failed {
        0 if hidden.pass_on_base && !hidden.add_a_test => {
            let summary = "its checks pick up no hidden test, since those add no test and fail none on the base";
            (
                ProofState::NeedsPerson,
                Some(Remedy::Confirm),
                summary.into(),
            )
        }
        0 if hidden.pass_on_base => (
            ProofState::Passed,
            None,
            "it passes the hidden tests, and so does the base".into(),
        ),
        0 => (
            ProofState::Passed,
            None,
            "it passes the hidden tests".into(),
        ),
        failed => (
            ProofState::Failed,
            Some(Remedy::Fix),
            format!("it fails {}", counted(failed, "hidden test")),
        ),
    })
}

fn dependencies(worktree: &Worktree) -> Option<Finding> {
    let file = worktree.examination()?.other_dependencies.first()?;
    let summary = format!(
        "it changes the dependencies in {file}, and its checks had only those that you have installed"
    );
    Some((ProofState::NeedsPerson, Some(Remedy::Confirm), summary))
}

fn secrets(worktree: &Worktree) -> Option<Finding> {
    let places = &worktree
        .result()
        .filter(|result| !result.secrets.is_empty())?
        .secrets;
    Some((ProofState::Failed, None, adds_secrets(places)))
}

fn adds_secrets(places: &[String]) -> String {
    let more = if places.len() > 5 {
        " and elsewhere"
    } else {
        ""
    };
    format!(
        "it adds a secret in {}{more}",
        places[..places.len().min(5)].join(", ")
    )
}

/// `command` is the one that takes an override.
pub fn refuse_secrets(places: &[String], command: &str) -> Result<(), Problem> {
    let hint = format!(
        "have its agent take that out, with `flightdeck send` or `resume`. If it is no secret, run `flightdeck {command} <id> \
         --override REASON`. Nothing was changed."
    );
    if places.is_empty() {
        Ok(())
    } else {
        Err(Problem::new(Code::SecretFound, adds_secrets(places), hint))
    }
}

fn rules(worktree: &Worktree) -> Option<Finding> {
    worktree.result().filter(|result| result.changes_rules)?;
    Some((
        ProofState::NeedsPerson,
        Some(Remedy::Confirm),
        "it changes what flightdeck.toml asks of a result".into(),
    ))
}

fn review(worktree: &Worktree) -> Option<Finding> {
    let gate = worktree.gate_state();
    let (state, remedy) = match gate {
        GateState::Off => return None,
        GateState::Pending | GateState::Stale => (ProofState::Missing, Some(Remedy::Review)),
        GateState::Running => (ProofState::Running, Some(Remedy::Wait)),
        GateState::Passed => (ProofState::Passed, None),
        GateState::ChangesRequested => (ProofState::Failed, Some(Remedy::Fix)),
        GateState::Blocked => (ProofState::NeedsPerson, Some(Remedy::Review)),
        GateState::Error => (ProofState::Error, Some(Remedy::Review)),
        GateState::Overridden => (ProofState::Overridden, None),
    };
    Some((state, remedy, format!("its review {}", gate.describe())))
}

impl Worktree {
    pub fn proofs(&self) -> Vec<Proof> {
        let proof = |(kind, find): (ProofKind, Find)| {
            find(self).map(|(state, remedy, summary)| Proof {
                mark: ProofMark {
                    kind,
                    state,
                    remedy,
                },
                summary,
            })
        };
        KINDS.into_iter().filter_map(proof).collect()
    }

    pub fn marks(&self) -> Vec<ProofMark> {
        self.proofs().into_iter().map(|proof| proof.mark).collect()
    }

    /// Only an attempt is proven before it is accepted. Other work is checked as it lands.
    pub fn require_proof(&self) -> Result<(), WorktreeError> {
        let proofs = self
            .plan
            .owner
            .attempt()
            .map(|_| self.proofs())
            .unwrap_or_default();
        let obstacle = proofs
            .into_iter()
            .find_map(|proof| Some((proof.mark.remedy?, proof.summary)));
        obstacle.map_or(Ok(()), |(remedy, summary)| {
            Err(WorktreeError::Unproven(summary, remedy.describe()))
        })
    }

    pub fn require_fit_to_push(&self) -> Result<(), Problem> {
        let result = self
            .result()
            .filter(|result| self.secrets_allowed.as_ref() != Some(&result.tree));
        refuse_secrets(result.map_or(&[], |result| &result.secrets), "pr open")
    }

    /// The one line that follows an attempt's result everywhere: its evidence, and its place among its rivals.
    pub fn standing(&self) -> Option<String> {
        self.plan.owner.attempt().and(self.result())?;
        let evidence =
            Vec::from_iter(self.proofs().into_iter().map(|proof| proof.summary)).join("; ");
        let evidence = if evidence.is_empty() {
            "it is unchecked".into()
        } else {
            evidence
        };
        Some(match self.placing() {
            Some(placing) => format!("{}; {evidence}", placing.describe()),
            None => evidence,
        })
    }
}
