//! Histories for tests, each one step longer than the last.

use super::WorktreeEvent::{self, *};
use super::*;
use crate::DiffStat;

pub const PORTS: PortRange = PortRange {
    first: 20000,
    last: 20009,
};

pub fn snapshot(tree: &str) -> Snapshot {
    let changes = DiffStat {
        files: 1,
        additions: 1,
        deletions: 0,
    };
    Snapshot {
        changes_rules: false,
        secrets: Vec::new(),
        ignored: Default::default(),
        unresolved: Vec::new(),
        commit: format!("of {tree}").into(),
        tree: tree.into(),
        head: "base".into(),
        base: "base".into(),
        changes,
    }
}

pub fn request() -> LandingRequest {
    LandingRequest {
        message: "Fix".into(),
        ports: PORTS,
        reject_others: false,
        override_reason: None,
        integrates: false,
    }
}

pub fn release() -> WorktreeEvent {
    Released {
        turn: 1,
        completed: true,
    }
}

pub fn opened() -> Vec<WorktreeEvent> {
    vec![Worktree::opened(WorktreePlan {
        away: None,
        owner: Owner::Attempt {
            attempt: "att_1".into(),
            conversation: "cnv_1".into(),
        },
        project: "prj_1".into(),
        host: "hst_1".into(),
        source: "/repo".into(),
        branch: "pkt/att_1".into(),
        base_branch: "trunk".into(),
        base: "base".into(),
        recipe: Recipe::default(),
        gate: None,
        seed: None,
        hidden: None,
    })]
}

pub fn requested() -> Vec<WorktreeEvent> {
    let requested = CheckoutRequested {
        path: "/repo/.pkt-worktrees/att_1".into(),
        ports: PORTS,
    };
    [
        opened(),
        vec![
            requested,
            Claimed {
                conversation: "cnv_1".into(),
            },
        ],
    ]
    .concat()
}

pub fn claimed() -> Vec<WorktreeEvent> {
    [requested(), vec![CheckedOut {}, Prepared { output: None }]].concat()
}

pub fn released() -> Vec<WorktreeEvent> {
    [claimed(), vec![release()]].concat()
}

pub fn saved() -> Vec<WorktreeEvent> {
    [released(), vec![SnapshotTaken(snapshot("a"))]].concat()
}

pub fn landing() -> Vec<WorktreeEvent> {
    [
        saved(),
        vec![
            Accepted {
                tree: "a".into(),
                r#override: None,
            },
            LandingRequested(request()),
        ],
    ]
    .concat()
}
