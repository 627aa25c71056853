//! Reads a conversation back turn by turn: for a verdict or a plan, or to tell a fresh session what came before.

use flightdeck_adapters::store::EventFilter;
use flightdeck_adapters::texts::Texts;
use flightdeck_adapters::tools::clip;
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::{Conversation, ConversationEvent, Output};
use flightdeck_domain::{ConversationId, Event, Position, Text, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;
use futures::TryStreamExt;

use crate::text::whole_text;

const TYPES: [&str; 5] = [
    "conversation.message_queued",
    "conversation.turn_started",
    "conversation.steered",
    "conversation.output_recorded",
    "conversation.rewound",
];
/// A block is at the end of a reply, so of a longer one only this much of the end is read.
const LONGEST_REPLY: u64 = 4 << 20;
const RECAPPED_TURNS: usize = 30;

/// What an agent was asked in one turn, and what it said.
pub struct Exchange {
    pub turn: u32,
    /// The turn's message, and then any that steered it.
    pub asked: Vec<Text>,
    /// What the agent said, each piece with whether it is a whole message.
    said: Vec<(Text, bool)>,
    /// The turn that this one goes on from. After a rewind it is not the one before.
    pub follows: u32,
}

/// The turns that have started, and what the agent was told of another attempt's if it is a fork.
pub struct Exchanges {
    pub turns: Vec<Exchange>,
    inherited: Option<Text>,
}

#[boxed]
pub async fn exchanges_of(log: &Log, id: &ConversationId) -> Result<Exchanges> {
    exchanges_after(log, id, Position::START).await
}

/// The turns that were queued after `after`.
#[boxed]
pub async fn exchanges_after(log: &Log, id: &ConversationId, after: Position) -> Result<Exchanges> {
    let filter = EventFilter {
        stream: Some(id.to_string()),
        types: TYPES.to_vec(),
        after,
        ..EventFilter::default()
    };
    let history = log.pages(filter).try_concat().await?;
    let mut turns = Vec::<Exchange>::new();
    let mut inherited = None;
    let mut waiting = Vec::new();
    let mut latest = 0;
    for stored in history {
        let Event::Conversation(event) = stored.read()?.event else {
            continue;
        };
        match (event, turns.last_mut()) {
            (ConversationEvent::MessageQueued(message), _) => waiting.push(message),
            (ConversationEvent::TurnStarted { turn }, _) => {
                let asked = waiting
                    .extract_if(.., |it| it.turn == turn)
                    .map(|it| it.text)
                    .collect();
                turns.push(Exchange {
                    turn,
                    asked,
                    said: Vec::new(),
                    follows: std::mem::replace(&mut latest, turn),
                });
            }
            (ConversationEvent::Rewound { recap, .. }, None) => inherited = Some(recap),
            (ConversationEvent::Rewound { turn, .. }, Some(_)) => latest = turn,
            (ConversationEvent::Steered { text }, Some(last)) => last.asked.push(text),
            (ConversationEvent::OutputRecorded(Output::Message { text }), Some(last)) => {
                last.said.push((text, true))
            }
            (ConversationEvent::OutputRecorded(Output::Stdout { text }), Some(last)) => {
                last.said.push((text, false))
            }
            _ => {}
        }
    }
    Ok(Exchanges { turns, inherited })
}

#[boxed]
pub async fn reply_in(texts: &Texts, exchange: &Exchange) -> Result<String> {
    let mut reply = String::new();
    let mut ahead: u64 = exchange.said.iter().map(|(text, _)| text.bytes()).sum();
    for (text, is_whole) in &exchange.said {
        ahead -= text.bytes();
        if ahead < LONGEST_REPLY {
            reply += &whole_text(texts, text).await?;
            reply += if *is_whole { "\n" } else { "" };
        }
    }
    Ok(reply)
}

/// A command remembers nothing, so it is told again what it was asked and what it answered.
#[boxed]
pub async fn request_for_repair(
    texts: &Texts,
    conversation: &Conversation,
    first: &Exchange,
    reply: &str,
    request: &str,
) -> Result<Text> {
    let mut parts = Vec::new();
    if let (DriverChoice::Command { .. }, Some(asked)) =
        (&conversation.terms.agent.driver, first.asked.first())
    {
        parts.extend([
            whole_text(texts, asked).await?,
            format!("## Your answer was\n\n{}", clip(reply, 64 * 1024)),
        ]);
    }
    parts.push(request.to_owned());
    Ok(texts.keep(parts.join("\n\n")).await?)
}

/// What led up to the end of `turn`, and nothing of what came after it or was rewound.
#[boxed]
pub async fn write_recap(texts: &Texts, exchanges: &Exchanges, turn: u32) -> Result<Text> {
    let numbered = |turn| {
        exchanges
            .turns
            .iter()
            .find(|exchange| exchange.turn == turn)
    };
    let mut line: Vec<_> =
        std::iter::successors(numbered(turn), |exchange| numbered(exchange.follows)).collect();
    line.reverse();
    // The first message says what the work is, so it is always told.
    if line.len() > RECAPPED_TURNS {
        line.drain(1..=line.len() - RECAPPED_TURNS);
    }
    let mut parts = vec![match (&exchanges.inherited, line.is_empty()) {
        (Some(inherited), _) => whole_text(texts, inherited).await?,
        (None, true) => "This session starts from the files as they were before any work on them.".into(),
        (None, false) => {
            "This session goes on from an earlier one, which is retold here. The files are as it left them.".into()
        }
    }];
    for exchange in line {
        for asked in &exchange.asked {
            parts.push(format!(
                "## The user said\n\n{}",
                clip(&whole_text(texts, asked).await?, 32 * 1024)
            ));
        }
        parts.push(format!(
            "## You answered\n\n{}",
            clip(reply_in(texts, exchange).await?.trim(), 4 * 1024)
        ));
    }
    parts.push("(The retelling ends here.)".into());
    Ok(texts.keep(parts.join("\n\n")).await?)
}
