//! The pinned Codex CLI, with its own provider.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use super::{Fault, KEY, Rig, export};
use crate::component;
use crate::fixture::Deck;

pub struct Agent;

impl Rig for Agent {
    const NAME: &'static str = "codex";
    const MODELS: [&'static str; 2] = ["gpt-6.3-astra", "gpt-6.1-sol"];
    const PICKS_ITS_MODEL: bool = true;
    const LISTS_MCP_TOOLS: bool = false;

    fn set_up(deck: &mut Deck, model_url: &str) -> Value {
        let config = format!(
            "openai_base_url = '{model_url}/v1'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\n\
             features = {{ plugins = false, apps = false }}\n"
        );
        let home = crate::fixture::Repository::at(deck.path("home"));
        home.write(".codex/config.toml", &config);
        home.write(
            ".codex/auth.json",
            &json!({ "OPENAI_API_KEY": KEY }).to_string(),
        );
        export(deck, [("OPENAI_API_KEY", KEY)]);
        json!({ "name": Self::NAME, "program": component::codex() })
    }

    fn write(path: &str, content: &str) -> Step {
        Step::tool(
            "apply_patch",
            format!("*** Begin Patch\n*** Add File: {path}\n+{content}\n*** End Patch").into(),
        )
    }

    fn shell(command: &str) -> Step {
        Step::tool(
            "exec_command",
            json!({ "cmd": command, "yield_time_ms": 30_000 }),
        )
    }

    fn error(fault: Fault) -> Step {
        super::openai_error(fault)
    }
}
