//! The built-in loop on OpenAI's Responses.

use flightdeck_scripted_model::Step;
use serde_json::Value;

use super::openai::Agent as OnChat;
use super::{Fault, Rig};
use crate::fixture::Deck;

pub struct Agent;

impl Rig for Agent {
    const NAME: &'static str = OnChat::NAME;
    const MODELS: [&'static str; 2] = ["gpt-6.1-sol", "gpt-6-luna"];
    const PATIENCE_SECONDS: u32 = OnChat::PATIENCE_SECONDS;

    fn set_up(deck: &mut Deck, model_url: &str) -> Value {
        OnChat::set_up(deck, model_url)
    }

    fn write(path: &str, content: &str) -> Step {
        OnChat::write(path, content)
    }

    fn shell(command: &str) -> Step {
        OnChat::shell(command)
    }

    fn error(fault: Fault) -> Step {
        OnChat::error(fault)
    }
}
