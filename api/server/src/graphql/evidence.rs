//! The list of an attempt's evidence.

use async_graphql::{Enum, SimpleObject};
use flightdeck_domain::worktree::{self, Proof, Worktree};

/// One thing that is known, or still wanted, about an attempt's result.
#[derive(SimpleObject)]
pub struct Evidence {
    /// What it is.
    kind: EvidenceKind,
    /// The tree that it is about. Null before the first snapshot.
    tree: Option<String>,
    /// What it says of that tree.
    state: EvidenceState,
    /// What would move it on. Null when it does not keep the result from being accepted.
    remedy: Option<Remedy>,
    /// A clause about the result, for people to read. Its wording may change.
    summary: String,
}

impl Evidence {
    pub fn all_of(worktree: &Worktree) -> Vec<Self> {
        let item = |Proof { mark, summary }| Self {
            kind: mark.kind.into(),
            tree: worktree.result().map(|result| result.tree.to_string()),
            state: mark.state.into(),
            remedy: mark.remedy.map(Into::into),
            summary,
        };
        worktree.proofs().into_iter().map(item).collect()
    }
}

/// A kind of evidence. More may be added.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "worktree::ProofKind")]
pub enum EvidenceKind {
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
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "worktree::ProofState")]
enum EvidenceState {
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

/// What would move an item of evidence on. An override always lets a result past it.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "worktree::Remedy")]
enum Remedy {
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
