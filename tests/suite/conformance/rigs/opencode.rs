//! The pinned OpenCode CLI, with its own provider.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use super::{Fault, KEY, Rig, export};
use crate::component;
use crate::fixture::Deck;

pub struct Agent;

impl Rig for Agent {
    const NAME: &'static str = "opencode";
    const MODELS: [&'static str; 2] = ["opencode/big-pickle", "opencode/beam-free"];
    const PICKS_ITS_MODEL: bool = true;
    const PATIENCE_SECONDS: u32 = 30;

    fn set_up(deck: &mut Deck, model_url: &str) -> Value {
        // These models are free, and a cost of nothing would hide one that is counted wrongly.
        let priced = json!({ "cost": { "input": 3, "output": 15, "cache_read": 0.3 } });
        let config = json!({
            "autoupdate": false, "share": "disabled",
            "provider": { "opencode": {
                "options": { "baseURL": format!("{model_url}/v1") },
                "models": { "big-pickle": priced, "beam-free": priced },
            } },
        });
        export(
            deck,
            [
                ("OPENCODE_CONFIG_CONTENT", &config.to_string()),
                ("OPENCODE_API_KEY", KEY),
                ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
                ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                ("npm_config_offline", "true"),
            ],
        );
        json!({ "name": Self::NAME, "program": component::opencode() })
    }

    fn write(path: &str, content: &str) -> Step {
        Step::tool("write", json!({ "filePath": path, "content": content }))
    }

    fn shell(command: &str) -> Step {
        Step::tool(
            "bash",
            json!({ "command": command, "description": "Runs a command" }),
        )
    }

    fn mcp_tool(server: &str, tool: &str) -> String {
        format!("{server}_{tool}")
    }

    fn error(fault: Fault) -> Step {
        // It says nothing while it retries, which left to its own delays takes longer than the cases' patience.
        super::openai_error(fault).retry_after(0)
    }
}
