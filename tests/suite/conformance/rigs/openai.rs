//! The built-in loop on Chat Completions.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use super::{Fault, KEY, Rig, export};

use crate::fixture::Deck;

pub struct Agent;

impl Rig for Agent {
    const NAME: &'static str = "openai";
    const MODELS: [&'static str; 2] = ["gpt-4o", "gpt-4o-mini"];
    const PATIENCE_SECONDS: u32 = 4;

    fn set_up(deck: &mut Deck, model_url: &str) -> Value {
        export(
            deck,
            [
                ("OPENAI_BASE_URL", &format!("{model_url}/v1")),
                ("OPENAI_API_KEY", KEY),
            ],
        );
        json!({ "name": Self::NAME })
    }

    fn write(path: &str, content: &str) -> Step {
        super::anthropic::Agent::write(path, content)
    }

    fn shell(command: &str) -> Step {
        super::anthropic::Agent::shell(command)
    }

    fn error(fault: Fault) -> Step {
        super::openai_error(fault)
    }
}
