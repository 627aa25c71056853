use super::ConversationCommand as Command;
use super::ConversationEvent::*;
use super::samples::{ended, queued_for, running};
use super::*;
use crate::StreamError::Refused;
use crate::agent::AgentChoice;
use crate::stream::testing::{after, when};
use crate::{Failure, FailureCategory};

fn prompt(id: &str, tool: &str) -> Prompt {
    let summary = "ls".into();
    let input = "{}".into();
    Prompt {
        id: id.into(),
        short_id: id.into(),
        request: id.into(),
        tool: tool.into(),
        summary,
        input,
        subject: Subject::Tool,
    }
}

fn answered(id: &str, answer: Answer) -> ConversationEvent {
    PermissionAnswered {
        prompt: id.into(),
        answer,
        reason: None,
    }
}

fn running_then<const N: usize>(more: [ConversationEvent; N]) -> Vec<ConversationEvent> {
    running().into_iter().chain(more).collect()
}

#[test]
fn a_follow_up_waits_for_the_running_turn() {
    let history = running_then([MessageQueued(Message {
        turn: 2,
        text: "More".into(),
    })]);
    assert!(!after::<Conversation>(history.clone()).wants_slot());
    when::<Conversation>(history, Command::StartTurn)
        .then_expect_error(Refused(ConversationError::OutOfStep));
}

#[test]
fn the_same_output_cannot_be_reported_twice() {
    let to = Cursor {
        stdout_offset: 10,
        ..Cursor::default()
    };
    let again = Command::Advance {
        run: "run_1".into(),
        from: Cursor::default(),
        to: to.clone(),
    };
    when::<Conversation>(running_then([OutputRead(to)]), again)
        .then_expect_error(Refused(ConversationError::OutOfStep));
}

#[test]
fn an_input_keeps_its_number_when_earlier_ones_have_been_sent() {
    let numbers = |history| {
        after::<Conversation>(history)
            .run
            .unwrap()
            .unsent()
            .map(|(n, _)| n)
            .collect::<Vec<_>>()
    };
    let asked = running_then([
        PermissionRequested(prompt("p1", "Bash")),
        answered("p1", Answer::Allow),
    ]);
    assert_eq!(numbers(asked.clone()), [1, 2]);
    assert_eq!(
        numbers(
            [
                asked,
                vec![OutputRead(Cursor {
                    inputs_sent: 1,
                    ..Cursor::default()
                })]
            ]
            .concat()
        ),
        [2]
    );
}

#[test]
fn always_covers_open_and_later_requests_for_that_tool_only() {
    let open = running_then(["p1", "p2"].map(|id| PermissionRequested(prompt(id, "Bash"))));
    let settled = vec![
        answered("p1", Answer::Always),
        answered("p2", Answer::Allow),
    ];
    when::<Conversation>(
        open.clone(),
        Command::Answer {
            prompt: "p1".into(),
            answer: Answer::Always,
            reason: None,
        },
    )
    .then_expect_events(settled.clone());

    let history = [open, settled].concat();
    when::<Conversation>(
        history.clone(),
        Command::RequestPermission(prompt("p3", "Bash")),
    )
    .then_expect_events(vec![
        PermissionRequested(prompt("p3", "Bash")),
        answered("p3", Answer::Allow),
    ]);
    when::<Conversation>(
        history,
        Command::RequestPermission(prompt("p4", "WebFetch")),
    )
    .then_expect_events(vec![PermissionRequested(prompt("p4", "WebFetch"))]);
}

#[test]
fn a_request_is_answered_once() {
    let history = running_then([
        PermissionRequested(prompt("p1", "Bash")),
        answered("p1", Answer::Deny),
    ]);
    when::<Conversation>(
        history,
        Command::Answer {
            prompt: "p1".into(),
            answer: Answer::Allow,
            reason: None,
        },
    )
    .then_expect_error(Refused(ConversationError::PromptClosed));
}

#[test]
fn a_halt_leaves_nothing_waiting() {
    let more = MessageQueued(Message {
        turn: 2,
        text: "More".into(),
    });
    let history = running_then([PermissionRequested(prompt("p1", "Bash")), more]);
    when::<Conversation>(history, Command::Halt(Outcome::Stopped)).then_expect_events(vec![
        PermissionWithdrawn {
            prompt: "p1".into(),
        },
        TurnEnded {
            turn: 1,
            outcome: Outcome::Stopped,
        },
        RunStopRequested {
            run: "run_1".into(),
        },
        QueueCleared { kept: false },
    ]);
}

#[test]
fn a_failed_turn_ends_its_process_and_is_asked_again() {
    let failed = Outcome::Failed(Failure::of_agent(FailureCategory::Auth, "401"));
    when::<Conversation>(running(), Command::FinishTurn(failed.clone())).then_expect_events(vec![
        TurnEnded {
            turn: 1,
            outcome: failed.clone(),
        },
        RunStopRequested {
            run: "run_1".into(),
        },
    ]);
    when::<Conversation>(ended(failed), Command::Repeat).then_expect_events(vec![MessageQueued(
        Message {
            turn: 2,
            text: "Fix it".into(),
        },
    )]);
    when::<Conversation>(ended(Outcome::Completed), Command::Repeat).then_expect_events(vec![]);
}

#[test]
fn messages_that_a_failure_kept_from_the_agent_go_before_the_next() {
    let queued = |turn, text: &str| {
        MessageQueued(Message {
            turn,
            text: text.into(),
        })
    };
    let outcome = Outcome::Failed(Failure::of_agent(FailureCategory::Unknown, "setup failed"));
    let halted = vec![
        TurnStarted { turn: 1 },
        queued(2, "More"),
        TurnEnded { turn: 1, outcome },
        QueueCleared { kept: true },
    ];
    when::<Conversation>(
        [super::samples::queued(), halted].concat(),
        Command::Queue("Go on".into()),
    )
    .then_expect_events(vec![
        queued(3, "Fix it"),
        queued(4, "More"),
        queued(5, "Go on"),
    ]);
}

#[test]
fn an_idle_process_that_dies_does_not_take_the_next_turn_with_it() {
    let next = vec![
        MessageQueued(Message {
            turn: 2,
            text: "More".into(),
        }),
        TurnStarted { turn: 2 },
    ];
    when::<Conversation>(
        [ended(Outcome::Completed), next].concat(),
        Command::EndRun(Outcome::Interrupted),
    )
    .then_expect_events(vec![RunEnded {
        run: "run_1".into(),
    }]);
}

#[test]
fn a_driver_that_cannot_be_steered_or_interrupted_falls_back_to_the_queue_and_to_a_stop() {
    let command = [
        queued_for(AgentChoice::command("true".into())),
        running().split_off(2),
    ]
    .concat();
    when::<Conversation>(running(), Command::Steer("Left".into())).then_expect_events(vec![
        Steered {
            text: "Left".into(),
        },
    ]);
    when::<Conversation>(command.clone(), Command::Steer("Left".into())).then_expect_events(vec![
        MessageQueued(Message {
            turn: 2,
            text: "Left".into(),
        }),
    ]);
    when::<Conversation>(running(), Command::Interrupt)
        .then_expect_events(vec![InterruptRequested {}]);
    when::<Conversation>(command, Command::Interrupt).then_expect_events(vec![
        TurnEnded {
            turn: 1,
            outcome: Outcome::Stopped,
        },
        RunStopRequested {
            run: "run_1".into(),
        },
    ]);
}

#[test]
fn a_steer_that_crosses_the_end_of_the_turn_keeps_the_turn_going() {
    let steered = running_then([Steered {
        text: "Left".into(),
    }]);
    when::<Conversation>(steered.clone(), Command::FinishTurn(Outcome::Completed))
        .then_expect_events(vec![]);
    let sent = [
        steered,
        vec![OutputRead(Cursor {
            inputs_sent: 2,
            ..Cursor::default()
        })],
    ]
    .concat();
    when::<Conversation>(sent, Command::FinishTurn(Outcome::Completed)).then_expect_events(vec![
        TurnEnded {
            turn: 1,
            outcome: Outcome::Completed,
        },
    ]);
}

#[test]
fn an_interrupted_turn_is_stopped_whatever_the_agent_calls_it_and_the_process_lives_on() {
    let aborted = Outcome::Failed(Failure::of_agent(FailureCategory::Unknown, "aborted"));
    when::<Conversation>(
        running_then([InterruptRequested {}]),
        Command::FinishTurn(aborted),
    )
    .then_expect_events(vec![TurnEnded {
        turn: 1,
        outcome: Outcome::Stopped,
    }]);
}

#[test]
fn what_each_permission_mode_answers_by_itself() {
    use Answer::{Allow, Deny};
    let edit = |routine| Subject::Edit {
        patch: "".into(),
        routine,
    };
    let question = Question {
        text: "Which?".into(),
        options: vec![],
        multiple: false,
    };
    let subjects = [
        Subject::Tool,
        edit(true),
        edit(false),
        Subject::Questions {
            questions: vec![question],
        },
    ];
    for (permissions, expected) in [
        (Permissions::Ask, [None, Some(Allow), None, None]),
        (
            Permissions::Auto,
            [Some(Allow), Some(Allow), Some(Allow), None],
        ),
        (Permissions::Manual, [None; 4]),
        (
            Permissions::Plan,
            [Some(Deny), Some(Deny), Some(Deny), None],
        ),
    ] {
        let mut history = running();
        history.insert(
            1,
            SettingsChanged(RunSettings {
                model: None,
                permissions,
            }),
        );
        let answers = subjects.clone().map(|subject| {
            let request = Command::RequestPermission(Prompt {
                subject,
                ..prompt("p1", "Tool")
            });
            match when::<Conversation>(history.clone(), request)
                .inspect_result()
                .unwrap()
                .pop()
            {
                Some(PermissionAnswered { answer, .. }) => Some(answer),
                _ => None,
            }
        });
        assert_eq!(answers, expected, "{permissions:?}");
    }
}
