//! The kinds of agent that Flightdeck can drive. Each is also an agent of that name, unless it needs settings first.

use super::{AcpDialect, DriverChoice, Protocol};
use crate::{Code, Problem, Text};

/// One sort of agent that Flightdeck knows how to run.
#[derive(Debug)]
pub struct Kind {
    pub name: &'static str,
    pub title: &'static str,
    pub provider: &'static str,
    pub form: Form,
    aliases: &'static [&'static str],
}

/// Whether an agent is a vendor's program, or a model that the built-in loop drives.
#[derive(Debug)]
pub enum Form {
    Cli(Cli),
    Api(Api),
}

/// What is known of an agent that is a program.
#[derive(Debug)]
pub struct Cli {
    /// Found on PATH unless another has been configured.
    pub program: Option<&'static str>,
    pub args: &'static [&'static str],
    /// Arguments with which it exits 0 only if it is signed in.
    pub login_check: Option<&'static [&'static str]>,
    package: Option<&'static str>,
    pub(super) driver: fn(String, Vec<Text>) -> DriverChoice,
}

/// What is known of an agent that is a model's API.
#[derive(Debug)]
pub struct Api {
    pub protocol: Protocol,
    pub base_url: Option<&'static str>,
    /// The variable that replaces `base_url`.
    pub url_variable: Option<&'static str>,
    pub key_variable: Option<&'static str>,
    /// An alias, so that it moves on with the price table.
    pub model: Option<&'static str>,
}

const PLAIN_ACP: Cli = Cli {
    program: None,
    args: &[],
    login_check: None,
    package: None,
    driver: |program, args| DriverChoice::Acp {
        program,
        args,
        dialect: AcpDialect::Plain,
    },
};

const CHAT: Api = Api {
    protocol: Protocol::ChatCompletions,
    base_url: None,
    url_variable: None,
    key_variable: None,
    model: None,
};

const fn kind(names: [&'static str; 3], aliases: &'static [&'static str], form: Form) -> Kind {
    Kind {
        name: names[0],
        title: names[1],
        provider: names[2],
        form,
        aliases,
    }
}

pub static KINDS: [Kind; 14] = [
    kind(
        ["claude", "Claude Code", "anthropic"],
        &["claude-code", "api-claude-oauth"],
        Form::Cli(Cli {
            program: Some("claude"),
            args: &[],
            login_check: Some(&["auth", "status"]),
            package: Some("@anthropic-ai/claude-code"),
            driver: |program, _| DriverChoice::ClaudeCode { program },
        }),
    ),
    kind(
        ["codex", "Codex", "openai"],
        &[],
        Form::Cli(Cli {
            program: Some("codex"),
            args: &[],
            login_check: Some(&["login", "status"]),
            package: Some("@openai/codex"),
            driver: |program, _| DriverChoice::Codex { program },
        }),
    ),
    kind(
        ["opencode", "OpenCode", "opencode"],
        &[],
        Form::Cli(Cli {
            program: Some("opencode"),
            args: &["acp"],
            login_check: None,
            package: Some("opencode-ai"),
            driver: |program, args| DriverChoice::Acp {
                program,
                args,
                dialect: AcpDialect::OpenCode,
            },
        }),
    ),
    kind(
        ["gemini", "Gemini CLI", "google"],
        &[],
        Form::Cli(Cli {
            program: Some("gemini"),
            args: &["--acp"],
            login_check: None,
            package: Some("@google/gemini-cli"),
            driver: |program, args| DriverChoice::Acp {
                program,
                args,
                dialect: AcpDialect::Gemini,
            },
        }),
    ),
    kind(
        ["grok", "Grok Build", "x-ai"],
        &[],
        Form::Cli(Cli {
            program: Some("grok"),
            args: &["agent", "stdio"],
            ..PLAIN_ACP
        }),
    ),
    kind(
        ["packetcode", "PacketCode", "packetcode"],
        &["api-packetcode"],
        Form::Cli(Cli {
            program: Some("packetcode"),
            args: &["acp"],
            ..PLAIN_ACP
        }),
    ),
    kind(
        ["agy", "Antigravity", "google"],
        &["antigravity"],
        Form::Cli(Cli {
            program: Some("agy"),
            driver: |program, _| DriverChoice::Antigravity { program },
            ..PLAIN_ACP
        }),
    ),
    kind(["acp", "An ACP agent", "acp"], &[], Form::Cli(PLAIN_ACP)),
    kind(
        ["anthropic", "Anthropic API", "anthropic"],
        &["api-claude"],
        Form::Api(Api {
            protocol: Protocol::AnthropicMessages,
            base_url: Some("https://api.anthropic.com"),
            url_variable: Some("ANTHROPIC_BASE_URL"),
            key_variable: Some("ANTHROPIC_API_KEY"),
            model: Some("sonnet"),
        }),
    ),
    kind(
        ["openai", "OpenAI API", "openai"],
        &["api-openai", "api-openai-agents"],
        Form::Api(Api {
            base_url: Some("https://api.openai.com/v1"),
            url_variable: Some("OPENAI_BASE_URL"),
            key_variable: Some("OPENAI_API_KEY"),
            model: Some("gpt"),
            ..CHAT
        }),
    ),
    kind(
        ["openrouter", "OpenRouter", "openrouter"],
        &["api-openrouter"],
        Form::Api(Api {
            base_url: Some("https://openrouter.ai/api/v1"),
            key_variable: Some("OPENROUTER_API_KEY"),
            ..CHAT
        }),
    ),
    kind(
        ["minimax", "MiniMax", "minimax"],
        &["api-minimax", "api-minimax-api"],
        Form::Api(Api {
            base_url: Some("https://api.minimax.io/v1"),
            key_variable: Some("MINIMAX_API_KEY"),
            model: Some("minimax"),
            ..CHAT
        }),
    ),
    kind(
        ["ollama", "Ollama", "ollama"],
        &["api-ollama"],
        Form::Api(Api {
            base_url: Some("http://127.0.0.1:11434/v1"),
            ..CHAT
        }),
    ),
    kind(
        ["custom", "An OpenAI-compatible API", "custom"],
        &["api-custom"],
        Form::Api(CHAT),
    ),
];

impl Kind {
    pub fn named(name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| {
            [kind.name]
                .iter()
                .chain(kind.aliases)
                .any(|known| known.eq_ignore_ascii_case(name))
        })
    }

    /// Whether it names no program or endpoint of its own, and so is only a pattern for the user's agents.
    pub fn is_template(&self) -> bool {
        matches!(
            self.form,
            Form::Cli(Cli { program: None, .. }) | Form::Api(Api { base_url: None, .. })
        )
    }

    /// `agent` is the name under which it was asked for.
    pub fn missing(&self, agent: &str, program: &str) -> Problem {
        let install = match &self.form {
            Form::Cli(Cli {
                package: Some(package),
                ..
            }) => format!("run `npm install -g {package}`"),
            _ => "install it".to_owned(),
        };
        Problem::new(
            Code::NotInstalled,
            format!("{} is not installed: `{program}` was not found", self.title),
            format!(
                "{install}, or name the program with `flightdeck agent set {agent} --program PATH`."
            ),
        )
    }
}
