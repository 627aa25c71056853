//! What becomes of a call when its role's turn is over.

use super::{Call, CallKind};
use crate::conversation::Outcome;
use crate::{Code, Problem};

/// The next state of an open call whose turn has ended.
#[derive(Debug, PartialEq)]
pub enum AfterTurn {
    Cancelled,
    /// It goes on once the calls that it has made are answered.
    Waiting,
    /// The turn's reply is its answer.
    Answered,
    Failed(Problem),
}

impl Call {
    /// `children` are the calls that it has made.
    pub fn after_turn(
        &self,
        outcome: Outcome,
        reply_is_blank: bool,
        children: &[Call],
    ) -> AfterTurn {
        let failed = |why| {
            AfterTurn::Failed(Problem::new(
                Code::AgentFailed,
                why,
                "ask again. Its work so far is kept.",
            ))
        };
        match outcome {
            Outcome::Stopped => AfterTurn::Cancelled,
            Outcome::Failed(failure) => AfterTurn::Failed(super::for_a_role(failure.problem)),
            Outcome::Interrupted => failed("its turn did not finish"),
            Outcome::Completed if children.iter().any(Call::is_outstanding) => AfterTurn::Waiting,
            Outcome::Completed if reply_is_blank && self.request.kind == CallKind::Consult => {
                failed("it gave no answer")
            }
            Outcome::Completed => AfterTurn::Answered,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CallKind::{Consult, Direct};
    use super::Outcome::{Completed, Interrupted, Stopped};
    use super::*;
    use crate::team::call::tests::call;

    #[test]
    fn a_blank_reply_fails_only_a_consultation() {
        assert_eq!(
            call(Direct).after_turn(Completed, true, &[]),
            AfterTurn::Answered
        );
        assert_eq!(
            call(Consult).after_turn(Completed, false, &[]),
            AfterTurn::Answered
        );
        assert!(matches!(
            call(Consult).after_turn(Completed, true, &[]),
            AfterTurn::Failed(_)
        ));
    }

    #[test]
    fn only_a_turn_that_completes_waits_for_the_calls_that_it_made() {
        let after = |outcome| call(Consult).after_turn(outcome, true, &[call(Direct)]);
        assert_eq!(after(Completed), AfterTurn::Waiting);
        assert_eq!(after(Stopped), AfterTurn::Cancelled);
        assert!(matches!(after(Interrupted), AfterTurn::Failed(_)));
    }
}
