//! How a person names an agent: `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.

use super::Kind;
use crate::{Code, Problem, closest, headline};

/// An agent as a launch names it.
#[derive(Debug, PartialEq, Eq)]
pub enum AgentSpec<'a> {
    Named {
        name: String,
        model: Option<&'a str>,
    },
    Command {
        line: &'a str,
    },
}

impl<'a> AgentSpec<'a> {
    /// Linux allows no single argument of 128 KiB or more.
    const LONGEST_LINE: usize = 100 * 1024;

    pub fn parse(spec: &'a str) -> Result<Self, Problem> {
        let (name, rest) = spec
            .split_once(':')
            .map_or((spec, None), |(name, rest)| (name, Some(rest)));
        let name = canonical_name(name);
        if name != "cmd" {
            return Ok(Self::Named {
                name,
                model: rest.map(|model| check_model(model.trim())).transpose()?,
            });
        }
        match rest.unwrap_or_default() {
            line if line.trim().is_empty() => Err(Problem::invalid(
                "`cmd:` has no command",
                "put a shell line after it, as in `cmd:./my-agent`.",
            )),
            line if line.len() > Self::LONGEST_LINE || line.contains('\0') => {
                Err(Problem::invalid(
                    "the `cmd:` line is over 100 KiB or holds a NUL byte",
                    "put the commands in a script, and name that.",
                ))
            }
            line => Ok(Self::Command { line }),
        }
    }
}

/// In lower case, and with an alias replaced by what it stands for.
pub fn canonical_name(typed: &str) -> String {
    Kind::named(typed.trim()).map_or_else(
        || typed.trim().to_ascii_lowercase(),
        |kind| kind.name.to_owned(),
    )
}

pub fn unknown_agent(name: &str, known: &[&str]) -> Problem {
    let guess = closest(name, known.iter().copied())
        .map(|name| format!("did you mean `{name}`? "))
        .unwrap_or_default();
    Problem::new(
        Code::UnknownAgent,
        format!("there is no agent named `{}`", headline(name, 80)),
        format!(
            "{guess}Use `{}`, or `cmd:SHELL LINE` for any program.",
            known.join("`, `")
        ),
    )
}

/// A model's name goes into a program's arguments, where it must not pass for a flag.
pub fn check_model(model: &str) -> Result<&str, Problem> {
    let odd = model.starts_with('-') || model.chars().any(|c| c.is_whitespace() || c.is_control());
    if odd || !(1..=200).contains(&model.len()) {
        let message = format!("`{}` is not the name of a model", headline(model, 80));
        return Err(Problem::invalid(
            message,
            "write it as in `claude:sonnet`, or leave the colon out.",
        ));
    }
    Ok(model)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_colon_parts_the_name_from_the_rest() {
        assert_eq!(
            AgentSpec::parse("cmd:curl http://a:1"),
            Ok(AgentSpec::Command {
                line: "curl http://a:1"
            })
        );
        let named = |name: &str, model| {
            Ok(AgentSpec::Named {
                name: name.into(),
                model,
            })
        };
        assert_eq!(
            AgentSpec::parse("API-Claude-OAuth:us.sonnet:0"),
            named("claude", Some("us.sonnet:0"))
        );
        assert_eq!(AgentSpec::parse("api-claude"), named("anthropic", None));
    }

    #[test]
    fn an_empty_command_and_a_model_that_is_a_flag_are_refused() {
        for spec in [
            "cmd",
            "cmd:  ",
            "claude:",
            "claude:--dangerously-skip-permissions",
        ] {
            assert_eq!(
                AgentSpec::parse(spec).unwrap_err().code,
                Code::InvalidInput,
                "{spec}"
            );
        }
    }
}
