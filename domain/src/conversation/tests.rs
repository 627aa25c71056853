use super::ConversationCommand as Command;
use super::ConversationEvent::*;
use super::samples::{ended, running};
use super::*;
use crate::StreamError::Refused;
use crate::stream::testing::{after, when};
use crate::{Failure, FailureCategory};

fn prompt(id: &str, tool: &str) -> Prompt {
    let (summary, input) = ("ls".into(), "{}".into());
    Prompt { id: id.into(), short_id: id.into(), request: id.into(), tool: tool.into(), summary, input }
}

fn answered(id: &str, answer: Answer) -> ConversationEvent {
    PermissionAnswered { prompt: id.into(), answer, reason: None }
}

fn running_then<const N: usize>(more: [ConversationEvent; N]) -> Vec<ConversationEvent> {
    running().into_iter().chain(more).collect()
}

#[test]
fn a_follow_up_waits_for_the_running_turn() {
    let history = running_then([MessageQueued(Message { turn: 2, text: "More".into() })]);
    assert!(!after::<Conversation>(history.clone()).wants_slot());
    when::<Conversation>(history, Command::StartTurn).then_expect_error(Refused(ConversationError::OutOfStep));
}

#[test]
fn the_same_output_cannot_be_reported_twice() {
    let to = Cursor { stdout_offset: 10, ..Cursor::default() };
    let again = Command::Advance { run: "run_1".into(), from: Cursor::default(), to: to.clone() };
    when::<Conversation>(running_then([OutputRead(to)]), again)
        .then_expect_error(Refused(ConversationError::OutOfStep));
}

#[test]
fn an_input_keeps_its_number_when_earlier_ones_have_been_sent() {
    let numbers = |history| after::<Conversation>(history).run.unwrap().unsent().map(|(n, _)| n).collect::<Vec<_>>();
    let asked = running_then([PermissionRequested(prompt("p1", "Bash")), answered("p1", Answer::Allow)]);
    assert_eq!(numbers(asked.clone()), [1, 2]);
    assert_eq!(numbers([asked, vec![OutputRead(Cursor { inputs_sent: 1, ..Cursor::default() })]].concat()), [2]);
}

#[test]
fn always_covers_open_and_later_requests_for_that_tool_only() {
    let open = running_then(["p1", "p2"].map(|id| PermissionRequested(prompt(id, "Bash"))));
    let settled = vec![answered("p1", Answer::Always), answered("p2", Answer::Allow)];
    when::<Conversation>(open.clone(), Command::Answer { prompt: "p1".into(), answer: Answer::Always, reason: None })
        .then_expect_events(settled.clone());

    let history = [open, settled].concat();
    when::<Conversation>(history.clone(), Command::RequestPermission(prompt("p3", "Bash")))
        .then_expect_events(vec![PermissionRequested(prompt("p3", "Bash")), answered("p3", Answer::Allow)]);
    when::<Conversation>(history, Command::RequestPermission(prompt("p4", "WebFetch")))
        .then_expect_events(vec![PermissionRequested(prompt("p4", "WebFetch"))]);
}

#[test]
fn a_request_is_answered_once() {
    let history = running_then([PermissionRequested(prompt("p1", "Bash")), answered("p1", Answer::Deny)]);
    when::<Conversation>(history, Command::Answer { prompt: "p1".into(), answer: Answer::Allow, reason: None })
        .then_expect_error(Refused(ConversationError::PromptClosed));
}

#[test]
fn a_halt_leaves_nothing_waiting() {
    let more = MessageQueued(Message { turn: 2, text: "More".into() });
    let history = running_then([PermissionRequested(prompt("p1", "Bash")), more]);
    when::<Conversation>(history, Command::Halt(Outcome::Stopped)).then_expect_events(vec![
        PermissionWithdrawn { prompt: "p1".into() },
        TurnEnded { turn: 1, outcome: Outcome::Stopped },
        QueueCleared {},
        RunStopRequested { run: "run_1".into() },
    ]);
}

#[test]
fn a_failed_turn_ends_its_process_and_is_asked_again() {
    let failed = Outcome::Failed(Failure::of_agent(FailureCategory::Auth, "401"));
    when::<Conversation>(running(), Command::FinishTurn(failed.clone())).then_expect_events(vec![
        TurnEnded { turn: 1, outcome: failed.clone() },
        RunStopRequested { run: "run_1".into() },
    ]);
    assert_eq!(after::<Conversation>(ended(failed)).unfinished_message(), Some(&"Fix it".into()));
    assert_eq!(after::<Conversation>(ended(Outcome::Completed)).unfinished_message(), None);
}

#[test]
fn an_idle_process_that_dies_does_not_take_the_next_turn_with_it() {
    let next = vec![MessageQueued(Message { turn: 2, text: "More".into() }), TurnStarted { turn: 2 }];
    when::<Conversation>([ended(Outcome::Completed), next].concat(), Command::EndRun(Outcome::Interrupted))
        .then_expect_events(vec![RunEnded { run: "run_1".into() }]);
}
