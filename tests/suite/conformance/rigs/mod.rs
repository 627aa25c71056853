//! How each agent is pointed at the scripted model, and what its tools and its provider's errors are called.

pub mod anthropic;
pub mod claude;
pub mod codex;
pub mod gemini;
pub mod openai;
pub mod opencode;
pub mod responses;

use flightdeck_scripted_model::Step;
use serde_json::Value;

use crate::fixture::Deck;

/// A dummy, but one that a search would find.
pub const KEY: &str = "sk-dummy-5f1c0b7e";

#[derive(Clone, Copy)]
pub enum Fault {
    BadKey,
    NoCredit,
    TooManyRequests,
    ServerDown,
    TooLong,
}

pub trait Rig {
    const NAME: &'static str;
    /// The one to start with, and one to change to.
    const MODELS: [&'static str; 2];
    /// Whether the program picks the first of them by itself. It is then started with no model named.
    const PICKS_ITS_MODEL: bool = false;
    /// How long it may go without progress in the cases that wait for that. It must cover a slow start.
    const PATIENCE_SECONDS: u32 = 10;
    const REPORTS_CONTEXT: bool = true;
    /// Otherwise its model has to look them up.
    const LISTS_MCP_TOOLS: bool = true;
    const HAS_MCP_WHILE_READ_ONLY: bool = true;

    /// Prepares the server's environment and home folder, and gives the input of `configureAgent`.
    fn set_up(deck: &mut Deck, model_url: &str) -> Value;

    /// How a launch names it.
    fn agent() -> String {
        match Self::PICKS_ITS_MODEL {
            true => Self::NAME.into(),
            false => format!("{}:{}", Self::NAME, Self::MODELS[0]),
        }
    }

    /// `path` is absolute.
    fn write(path: &str, content: &str) -> Step;

    fn shell(command: &str) -> Step;

    /// The name by which its model calls a tool of an MCP server.
    fn mcp_tool(server: &str, tool: &str) -> String {
        format!("mcp__{server}__{tool}")
    }

    /// As its usual provider words it.
    fn error(fault: Fault) -> Step;
}

/// The tools that a model was offered, without those of Flightdeck's own MCP server, which every agent gets.
pub fn but_for_ours<R: Rig>(tools: &[String]) -> Vec<String> {
    // OpenCode adds tools that list and read a server's resources.
    let is_ours = |tool: &str| {
        tool.starts_with(&R::mcp_tool("flightdeck", "")) || tool.contains("_mcp_resource")
    };
    tools
        .iter()
        .filter(|tool| !is_ours(tool))
        .cloned()
        .collect()
}

fn export<const N: usize>(deck: &mut Deck, variables: [(&str, &str); N]) {
    deck.environment
        .extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
}

fn anthropic_error(fault: Fault) -> Step {
    match fault {
        Fault::BadKey => Step::error(401, "invalid x-api-key"),
        Fault::NoCredit => Step::error(400, "Your credit balance is too low to access the API."),
        Fault::TooManyRequests => Step::error(429, "Slow down."),
        Fault::ServerDown => Step::error(500, "Something broke."),
        Fault::TooLong => Step::error(400, "prompt is too long: 250000 tokens > 200000 maximum"),
    }
}

fn openai_error(fault: Fault) -> Step {
    match fault {
        Fault::BadKey => Step::error(401, "Incorrect API key provided."),
        Fault::NoCredit => Step::error(429, "insufficient_quota: You exceeded your current quota."),
        Fault::TooManyRequests => Step::error(429, "rate_limit_exceeded: Rate limit reached."),
        Fault::ServerDown => Step::error(500, "Internal server error."),
        Fault::TooLong => Step::error(
            400,
            "context_length_exceeded: This model's maximum context length is 128000 tokens.",
        ),
    }
}
