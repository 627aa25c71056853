//! The built-in loop on Anthropic Messages.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use super::{Fault, KEY, Rig, export};

use crate::fixture::Deck;

pub struct Agent;

impl Rig for Agent {
    const NAME: &'static str = "anthropic";
    const MODELS: [&'static str; 2] = ["claude-sonnet-5-5", "claude-haiku-4-5"];
    const PATIENCE_SECONDS: u32 = 4;

    fn set_up(deck: &mut Deck, model_url: &str) -> Value {
        export(
            deck,
            [
                ("ANTHROPIC_BASE_URL", model_url),
                ("ANTHROPIC_API_KEY", KEY),
            ],
        );
        json!({ "name": Self::NAME })
    }

    fn write(path: &str, content: &str) -> Step {
        Step::tool("write_file", json!({ "path": path, "content": content }))
    }

    fn shell(command: &str) -> Step {
        Step::tool("bash", json!({ "command": command, "timeout": 120 }))
    }

    fn error(fault: Fault) -> Step {
        super::anthropic_error(fault)
    }
}
