//! Histories for tests, each one step longer than the last.

use super::ConversationEvent::{self, *};
use super::*;
use crate::agent::{AgentChoice, DriverChoice};

pub fn queued() -> Vec<ConversationEvent> {
    queued_for(AgentChoice::plain(
        "claude",
        "anthropic",
        DriverChoice::ClaudeCode {
            program: "claude".into(),
        },
    ))
}

pub fn queued_for(agent: AgentChoice) -> Vec<ConversationEvent> {
    let terms = ConversationConfig {
        home: Home::Attempt {
            attempt: "att_1".into(),
            worktree: "wkt_1".into(),
        },
        project: "prj_1".into(),
        host: "hst_1".into(),
        agent,
        conduct: AgentPolicy::default(),
        mcp: Vec::new(),
        lineage: None,
        purpose: None,
    };
    vec![
        Conversation::opened(terms),
        MessageQueued(Message {
            turn: 1,
            text: "Fix it".into(),
        }),
    ]
}

pub fn running() -> Vec<ConversationEvent> {
    let started = RunStarted {
        run: "run_1".into(),
        token: "tok_1".into(),
    };
    [
        queued(),
        vec![TurnStarted { turn: 1 }, started, TurnHandedOver { turn: 1 }],
    ]
    .concat()
}

pub fn ended(outcome: Outcome) -> Vec<ConversationEvent> {
    [running(), vec![TurnEnded { turn: 1, outcome }]].concat()
}
