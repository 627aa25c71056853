//! The bounds on calls that lead to further calls.

use serde::{Deserialize, Serialize};

use super::{Call, CallKind};
use crate::{CallId, Code, Problem, RoleId};

const DEEPEST: usize = 4;
const MOST_CALLS: usize = 20;
const MOST_TRANSFERS: u32 = 8;

/// Where a call stands among those that one message set off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chain {
    /// The first call, which may be this one.
    pub root: CallId,
    /// The roles that wait for it, or for a call that does.
    pub above: Vec<RoleId>,
    /// How many transfers in a row led to it.
    pub transfers: u32,
}

impl Chain {
    pub fn starting_at(root: CallId) -> Self {
        Self {
            root,
            above: Vec::new(),
            transfers: 0,
        }
    }

    /// The chain of a call that follows from `from`. `calls` is how many the root has led to already.
    pub fn onward(from: &Call, kind: CallKind, to: &RoleId, calls: usize) -> Result<Self, Problem> {
        let Self {
            root,
            mut above,
            transfers,
        } = from.request.chain.clone();
        // Nobody waits for a task's return, so it closes no circle.
        above.retain(|_| kind != CallKind::Return);
        above.extend(kind.returns().then(|| from.request.role.clone()));
        let transfers = transfers + u32::from(kind == CallKind::Transfer);
        let broken = if above.contains(to) {
            "that role is waiting for this very work, so the two would go round in a circle".into()
        } else if above.len() > DEEPEST {
            format!("calls go at most {DEEPEST} deep")
        } else if transfers > MOST_TRANSFERS {
            format!("the work has been transferred {MOST_TRANSFERS} times in a row")
        } else if calls >= MOST_CALLS {
            format!("one request may lead to {MOST_CALLS} calls, and this one has")
        } else {
            return Ok(Self {
                root,
                above,
                transfers,
            });
        };
        Err(Problem::new(
            Code::CallBound,
            broken,
            "end your turn with an answer that says where things stand.",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::super::call::tests::call;
    use super::*;

    /// How many calls are made before a bound stops them.
    fn length(kind: CallKind, role: impl Fn(usize) -> usize) -> usize {
        let mut last = call(CallKind::Direct);
        (0..)
            .find(|&made| {
                let to = RoleId::from(format!("rol_{}", role(made + 1)));
                let chain = Chain::onward(&last, kind, &to, made);
                chain
                    .map(|chain| (last.request.chain, last.request.role) = (chain, to))
                    .is_err()
            })
            .unwrap()
    }

    #[test]
    fn every_way_of_going_on_for_ever_meets_a_bound() {
        assert_eq!(length(CallKind::Consult, |step| step % 2), 1);
        assert_eq!(length(CallKind::Consult, |step| step), 4);
        assert_eq!(length(CallKind::Transfer, |step| step % 2), 8);
        assert_eq!(length(CallKind::Return, |_| 0), 20);
    }
}
