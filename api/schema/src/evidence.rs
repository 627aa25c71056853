//! The list of an attempt's evidence.

use async_graphql::SimpleObject;
use flightdeck_domain::worktree::{
    Proof, ProofKind as EvidenceKind, ProofState as EvidenceState, Remedy, Worktree,
};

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
            kind: mark.kind,
            tree: worktree.result().map(|result| result.tree.to_string()),
            state: mark.state,
            remedy: mark.remedy,
            summary,
        };
        worktree.proofs().into_iter().map(item).collect()
    }
}
