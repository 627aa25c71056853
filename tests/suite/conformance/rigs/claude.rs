//! The pinned Claude Code CLI.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use super::{Fault, KEY, Rig, export};
use crate::component;
use crate::fixture::Deck;

pub struct Agent;

impl Rig for Agent {
    const NAME: &'static str = "claude";
    const MODELS: [&'static str; 2] = ["claude-opus-5-6", "claude-haiku-4-5"];
    const PICKS_ITS_MODEL: bool = true;

    fn set_up(deck: &mut Deck, model_url: &str) -> Value {
        let safe = component::claude_environment(model_url, &deck.path("home"));
        deck.environment.extend(safe);
        // Otherwise MCP tools are missing from the list that the model is offered, until it searches for them.
        export(
            deck,
            [("ANTHROPIC_API_KEY", KEY), ("ENABLE_TOOL_SEARCH", "false")],
        );
        json!({ "name": Self::NAME, "program": component::claude() })
    }

    fn write(path: &str, content: &str) -> Step {
        Step::tool("Write", json!({ "file_path": path, "content": content }))
    }

    fn shell(command: &str) -> Step {
        Step::tool("Bash", json!({ "command": command }))
    }

    fn error(fault: Fault) -> Step {
        super::anthropic_error(fault)
    }
}
