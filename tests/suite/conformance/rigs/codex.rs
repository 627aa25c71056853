//! The pinned Codex CLI.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use super::{Fault, KEY, Rig, export};
use crate::component;
use crate::fixture::Deck;

pub struct Agent;

impl Rig for Agent {
    const NAME: &'static str = "codex";
    const MODELS: [&'static str; 2] = ["mock-model", "mock-other"];

    fn set_up(deck: &mut Deck, model_url: &str) -> Option<Value> {
        let config = format!(
            "model_provider = 'mock'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\n\
             features = {{ plugins = false, apps = false }}\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{model_url}/v1'\nwire_api = 'responses'\nenv_key = 'MOCK_KEY'\n"
        );
        crate::fixture::Repository::at(deck.path("home")).write(".codex/config.toml", &config);
        export(deck, [("MOCK_KEY", KEY)]);
        Some(json!({ "name": Self::NAME, "program": component::codex()? }))
    }

    fn write(path: &str, content: &str) -> Step {
        Self::shell(&format!(
            "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path}\n+{content}\n*** End Patch\nEOF"
        ))
    }

    fn shell(command: &str) -> Step {
        Step::tool("exec_command", json!({ "cmd": command, "yield_time_ms": 30_000 }))
    }

    fn error(fault: Fault) -> Step {
        super::openai_error(fault)
    }
}
