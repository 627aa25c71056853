//! The pinned Gemini CLI.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use super::{Fault, KEY, Rig, export};
use crate::component;
use crate::fixture::Deck;

pub struct Agent;

impl Rig for Agent {
    const NAME: &'static str = "gemini";
    const MODELS: [&'static str; 2] = ["gemini-3.1-pro-preview-customtools", "gemini-2.5-flash"];
    const PICKS_ITS_MODEL: bool = true;
    const PATIENCE_SECONDS: u32 = 20;

    const HAS_MCP_WHILE_READ_ONLY: bool = false;

    fn set_up(deck: &mut Deck, model_url: &str) -> Value {
        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "telemetry": { "enabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        });
        crate::fixture::Repository::at(deck.path("home"))
            .write(".gemini/settings.json", &settings.to_string());
        export(
            deck,
            [
                ("GEMINI_API_KEY", KEY),
                ("GOOGLE_GEMINI_BASE_URL", model_url),
            ],
        );
        json!({ "name": Self::NAME, "program": component::gemini() })
    }

    fn write(path: &str, content: &str) -> Step {
        Step::tool(
            "write_file",
            json!({ "file_path": path, "content": content }),
        )
    }

    fn shell(command: &str) -> Step {
        Step::tool("run_shell_command", json!({ "command": command }))
    }

    fn mcp_tool(server: &str, tool: &str) -> String {
        format!("mcp_{server}_{tool}")
    }

    fn error(fault: Fault) -> Step {
        match fault {
            Fault::BadKey => Step::error(400, "API key not valid. Please pass a valid API key."),
            Fault::NoCredit => Step::error(429, "Your prepayment credits are depleted."),
            Fault::TooManyRequests => Step::error(
                429,
                "You exceeded your quota. Check your plan and billing details. Please retry in 5s.",
            ),
            Fault::ServerDown => Step::error(500, "An internal error has occurred."),
            Fault::TooLong => Step::error(
                400,
                "The input token count (1200000) exceeds the maximum number of tokens allowed.",
            ),
        }
    }
}
