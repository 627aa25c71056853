//! Agents: how one is named at launch, and what has been configured for it.

mod capability;
mod choice;

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::capability::Capability;
pub use self::choice::{AcpDialect, AgentChoice, DriverChoice, Endpoint, OnRateLimit, Protocol, Variable};
use crate::{AgentId, Code, Entity, Id, Problem, closest, headline};

/// An agent that Flightdeck knows how to drive, other than a `cmd:` line.
#[derive(Debug)]
pub struct KnownAgent {
    pub name: &'static str,
    pub title: &'static str,
    /// Found on PATH unless another has been configured.
    pub program: &'static str,
    pub install: &'static str,
    aliases: &'static [&'static str],
    driver: fn(String) -> DriverChoice,
}

pub static KNOWN_AGENTS: [KnownAgent; 1] = [KnownAgent {
    name: "claude",
    title: "Claude Code",
    program: "claude",
    install: "npm install -g @anthropic-ai/claude-code",
    aliases: &["claude-code", "api-claude-oauth"],
    driver: |program| DriverChoice::ClaudeCode { program },
}];

impl KnownAgent {
    pub fn named(name: &str) -> Result<&'static Self, Problem> {
        let answers_to = |agent: &&Self| [agent.name].iter().chain(agent.aliases).any(|n| n.eq_ignore_ascii_case(name));
        KNOWN_AGENTS.iter().find(answers_to).ok_or_else(|| {
            let names = KNOWN_AGENTS.each_ref().map(|agent| agent.name);
            let guess = closest(name, names).map(|name| format!("did you mean `{name}`? ")).unwrap_or_default();
            Problem::new(
                Code::UnknownAgent,
                format!("there is no agent named `{}`", headline(name, 80)),
                format!("{guess}Use `{}`, or `cmd:SHELL LINE` for any program.", names.join("`, `")),
            )
        })
    }

    pub fn id(&self) -> AgentId {
        AgentId::compose(self.name)
    }

    pub fn choose(&self, program: String, model: Option<String>) -> AgentChoice {
        AgentChoice { model, ..AgentChoice::plain(self.name, "anthropic", (self.driver)(program)) }
    }

    pub fn missing(&self, program: &str) -> Problem {
        let Self { name, title, install, .. } = self;
        Problem::new(
            Code::NotInstalled,
            format!("{title} is not installed: `{program}` was not found"),
            format!("run `{install}`, or name the program with `flightdeck agent set {name} --program PATH`."),
        )
    }
}

/// What a person typed after `--agent`: `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
#[derive(Debug)]
pub enum AgentSpec<'a> {
    Known { agent: &'static KnownAgent, model: Option<&'a str> },
    Command { line: &'a str },
}

impl<'a> AgentSpec<'a> {
    /// Linux allows no single argument of 128 KiB or more.
    const LONGEST_LINE: usize = 100 * 1024;

    pub fn parse(spec: &'a str) -> Result<Self, Problem> {
        let (name, rest) = spec.split_once(':').map_or((spec, None), |(name, rest)| (name, Some(rest)));
        if !name.trim().eq_ignore_ascii_case("cmd") {
            let agent = KnownAgent::named(name.trim())?;
            return Ok(Self::Known { agent, model: rest.map(|model| check_model(model.trim())).transpose()? });
        }
        match rest.unwrap_or_default() {
            line if line.trim().is_empty() => {
                Err(Problem::invalid("`cmd:` has no command", "put a shell line after it, as in `cmd:./my-agent`."))
            }
            line if line.len() > Self::LONGEST_LINE || line.contains('\0') => Err(Problem::invalid(
                "the `cmd:` line is over 100 KiB or holds a NUL byte",
                "put the commands in a script, and name that.",
            )),
            line => Ok(Self::Command { line }),
        }
    }
}

/// A model's name goes into a program's arguments, where it must not pass for a flag.
pub fn check_model(model: &str) -> Result<&str, Problem> {
    let odd = model.starts_with('-') || model.chars().any(|c| c.is_whitespace() || c.is_control());
    if odd || !(1..=200).contains(&model.len()) {
        let message = format!("`{}` is not the name of a model", headline(model, 80));
        return Err(Problem::invalid(message, "write it as in `claude:sonnet`, or leave the colon out."));
    }
    Ok(model)
}

/// What a user has set for a known agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub program: Option<String>,
    pub model: Option<String>,
}

pub enum AgentCommand {
    Configure(Agent),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(derive(EnumIter, EnumMessage, IntoStaticStr), strum(serialize_all = "snake_case"))]
pub enum AgentEvent {
    /// The agent's program and default model were set. Null means the built-in default.
    Configured(Agent),
}

impl Entity for Agent {
    const KIND: &'static str = "agent";
    type Id = AgentId;
    type Opening = Self;
    type Command = AgentCommand;
    type Event = AgentEvent;
    type Error = Infallible;

    fn opened(agent: Self) -> AgentEvent {
        AgentEvent::Configured(agent)
    }

    fn begin(AgentEvent::Configured(agent): AgentEvent) -> Option<Self> {
        Some(agent)
    }

    fn decide(&self, AgentCommand::Configure(agent): AgentCommand) -> Result<Vec<AgentEvent>, Infallible> {
        Ok(if agent == *self { vec![] } else { vec![AgentEvent::Configured(agent)] })
    }

    fn evolve(&mut self, AgentEvent::Configured(agent): AgentEvent) {
        *self = agent;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_colon_parts_the_name_from_the_rest() {
        let parsed = AgentSpec::parse("cmd:curl http://localhost:1").unwrap();
        assert!(matches!(parsed, AgentSpec::Command { line: "curl http://localhost:1" }));
        let AgentSpec::Known { agent, model } = AgentSpec::parse("API-Claude-OAuth:us.sonnet:0").unwrap() else {
            panic!("not a known agent");
        };
        assert_eq!((agent.name, model), ("claude", Some("us.sonnet:0")));
    }

    #[test]
    fn a_misspelt_agent_gets_a_suggestion() {
        let problem = AgentSpec::parse("cluade").unwrap_err();
        assert_eq!(problem.code, Code::UnknownAgent);
        assert!(problem.hint.inline().starts_with("did you mean `claude`?"));
    }

    #[test]
    fn an_empty_command_and_a_model_that_is_a_flag_are_refused() {
        for spec in ["cmd", "cmd:  ", "claude:", "claude:--dangerously-skip-permissions"] {
            assert_eq!(AgentSpec::parse(spec).unwrap_err().code, Code::InvalidInput, "{spec}");
        }
    }
}
