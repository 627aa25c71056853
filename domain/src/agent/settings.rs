//! What a user has set for an agent, and the agent that results.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::kind::{Api, Cli};
use super::{
    AgentChoice, AgentSpec, DriverChoice, Endpoint, Form, KINDS, Kind, OnRateLimit, Variable,
    check_model,
};
use crate::{Credential, Problem, Text};

/// Whatever is `None` is left to the kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentSettings {
    /// For an agent that is not named after its kind.
    pub kind: Option<String>,
    pub program: Option<String>,
    pub args: Option<Vec<Text>>,
    pub model: Option<String>,
    pub base_url: Option<Text>,
    pub key: Option<Credential>,
    pub context_window: Option<u64>,
    pub variables: BTreeMap<String, Variable>,
    pub subscription: bool,
    pub on_rate_limit: OnRateLimit,
}

/// An agent by name, with its kind and its settings.
#[derive(Clone, Debug)]
pub struct NamedAgent {
    pub name: String,
    pub kind: &'static Kind,
    pub settings: AgentSettings,
}

impl NamedAgent {
    pub fn new(name: &str, settings: AgentSettings) -> Result<Self, Problem> {
        let own = Kind::named(name);
        let kind = match (own, settings.kind.as_deref()) {
            (Some(own), chosen) if chosen.is_none_or(|chosen| chosen == own.name) => Some(own),
            (None, Some(chosen)) => Kind::named(chosen),
            _ => None,
        };
        let kind = kind.ok_or_else(|| {
            let kinds = KINDS.each_ref().map(|kind| kind.name).join("`, `");
            let hint = format!(
                "give an agent of your own a new name, and `--kind` with one of `{kinds}`."
            );
            Problem::invalid(
                format!("`{name}` has no kind, or cannot be of that one"),
                hint,
            )
        })?;
        Ok(Self {
            name: name.to_owned(),
            kind,
            settings,
        })
    }

    /// Whom it is paid to.
    pub fn provider(&self) -> &str {
        if self.kind.is_template() {
            &self.name
        } else {
            self.kind.provider
        }
    }

    pub fn program(&self) -> Option<&str> {
        let Form::Cli(Cli { program, .. }) = &self.kind.form else {
            return None;
        };
        self.settings.program.as_deref().or(*program)
    }

    pub fn args(&self) -> Vec<Text> {
        let Form::Cli(Cli { args, .. }) = &self.kind.form else {
            return Vec::new();
        };
        self.settings
            .args
            .clone()
            .unwrap_or_else(|| args.iter().copied().map(Text::from).collect())
    }

    pub fn model(&self) -> Option<&str> {
        self.settings
            .model
            .as_deref()
            .or(self.api().and_then(|api| api.model))
    }

    pub fn key(&self) -> Option<Credential> {
        self.settings
            .key
            .clone()
            .or_else(|| Some(Credential::Env(self.api()?.key_variable?.into())))
    }

    /// `variable` looks into the environment. The usual variable counts only for the agent that is named after its
    /// kind, so that it cannot send another account's key somewhere else.
    pub fn base_url(&self, variable: impl FnOnce(&str) -> Option<String>) -> Option<Text> {
        let api = self.api()?;
        let from_variable = api
            .url_variable
            .filter(|_| self.name == self.kind.name)
            .and_then(variable);
        let from_variable = from_variable
            .filter(|url| !url.trim().is_empty())
            .map(Text::short);
        let url = self
            .settings
            .base_url
            .clone()
            .or(from_variable)
            .or(api.base_url.map(Text::from))?;
        Some(url.inline().trim().trim_end_matches('/').into())
    }

    fn api(&self) -> Option<&'static Api> {
        if let Form::Api(api) = &self.kind.form {
            Some(api)
        } else {
            None
        }
    }

    /// `place` is where it was found: the path of its program, or its base URL.
    pub fn driver(&self, place: Text) -> DriverChoice {
        match &self.kind.form {
            Form::Cli(cli) => (cli.driver)(place.inline().to_owned(), self.args()),
            Form::Api(Api { protocol, .. }) => DriverChoice::Api(Endpoint {
                protocol: *protocol,
                base_url: place,
                key: self.key(),
                context_window: self.settings.context_window,
            }),
        }
    }

    pub fn choose(&self, place: Text, model: Option<&str>) -> Result<AgentChoice, Problem> {
        let name = &self.name;
        let model = model.or(self.model()).map(str::to_owned);
        if self.api().is_some() {
            check_url(place.inline())?;
            if model.is_none() {
                let hint = format!(
                    "write `{name}:MODEL`, or run `flightdeck agent set {name} --model MODEL`."
                );
                return Err(Problem::invalid(
                    format!("`{name}` has no default model"),
                    hint,
                ));
            }
        }
        Ok(AgentChoice {
            name: name.clone(),
            provider: self.provider().to_owned(),
            model,
            driver: self.driver(place),
            variables: self.settings.variables.clone(),
            subscription: self.settings.subscription,
            on_rate_limit: self.settings.on_rate_limit.clone(),
        })
    }

    /// Refuses settings that could not work, or that would put a secret in the log.
    pub fn check(&self) -> Result<(), Problem> {
        let name = &self.name;
        let settings = &self.settings;
        let is_word = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !is_word || !(1..=40).contains(&name.len()) || name == "cmd" {
            return Err(Problem::invalid(
                "that is not a name for an agent",
                "use 1 to 40 letters, digits, `-`, `_` or `.`.",
            ));
        }
        let is_api = self.api().is_some();
        let is_acp = matches!(self.driver(Text::default()), DriverChoice::Acp { .. });
        for (setting, is_set, applies, is_needed) in [
            (
                "program",
                settings.program.is_some(),
                !is_api,
                self.program().is_none(),
            ),
            ("arg", settings.args.is_some(), is_acp, false),
            (
                "base-url",
                settings.base_url.is_some(),
                is_api,
                self.base_url(|_| None).is_none(),
            ),
            ("key", settings.key.is_some(), is_api, false),
            (
                "context-window",
                settings.context_window.is_some(),
                is_api,
                false,
            ),
        ] {
            if is_set && !applies {
                let hint = "leave it out. A CLI takes its key and its endpoint through `--secret` and `--env`.";
                return Err(Problem::invalid(
                    format!("`--{setting}` does not apply to {}", self.kind.title),
                    hint,
                ));
            }
            if applies && is_needed {
                return Err(Problem::invalid(
                    format!("`{name}` needs a `--{setting}`"),
                    "give one.",
                ));
            }
        }
        settings.model.as_deref().map(check_model).transpose()?;
        settings
            .base_url
            .iter()
            .try_for_each(|url| check_url(url.inline()))?;
        if let OnRateLimit::Fallback { agent } = &settings.on_rate_limit {
            AgentSpec::parse(agent.inline())?;
        }
        settings
            .variables
            .iter()
            .try_for_each(|(name, variable)| check_variable(name, variable))
    }
}

/// A refusal never quotes the URL, which may hold a password.
fn check_url(url: &str) -> Result<(), Problem> {
    let rest = url
        .strip_prefix("https://")
        .or(url.strip_prefix("http://"))
        .unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    if authority.is_empty()
        || authority.contains('@')
        || url.contains(['?', '#'])
        || url.contains(char::is_whitespace)
    {
        let hint = "write it as `https://HOST/PATH`, with no login or query, and give the key by reference.";
        return Err(Problem::invalid(
            "the agent's base URL is not a plain http or https URL",
            hint,
        ));
    }
    Ok(())
}

fn check_variable(name: &str, variable: &Variable) -> Result<(), Problem> {
    if format!("env:{name}").parse::<Credential>().is_err() || name.starts_with("FLIGHTDECK_") {
        return Err(Problem::invalid(
            "that is not a variable that can be set",
            "use letters, digits and `_`.",
        ));
    }
    match variable {
        Variable::Value(_) if crate::names_a_secret(name) => Err(Problem::invalid(
            format!("{name} looks like a secret, and its value would be stored in the log"),
            format!(
                "give it by reference: `--secret {name}=env:OTHER_NAME`, or `--secret {name}=file:/path`."
            ),
        )),
        Variable::Value(value) if value.inline().contains('\0') => Err(Problem::invalid(
            format!("{name} holds a NUL byte"),
            "take it out.",
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_kind(kind: &str) -> AgentSettings {
        AgentSettings {
            kind: Some(kind.into()),
            ..AgentSettings::default()
        }
    }

    #[test]
    fn settings_that_cannot_work_or_would_store_a_secret_are_refused() {
        let literal =
            |name: &str| BTreeMap::from([(name.to_owned(), Variable::Value("hunter2".into()))]);
        for (name, settings, said) in [
            ("mine", AgentSettings::default(), "has no kind"),
            ("codex", of_kind("claude"), "cannot be of that one"),
            ("my agent", of_kind("claude"), "not a name"),
            ("mine", of_kind("acp"), "needs a `--program`"),
            ("mine", of_kind("custom"), "needs a `--base-url`"),
            (
                "mine",
                AgentSettings {
                    base_url: Some("https://a".into()),
                    ..of_kind("claude")
                },
                "does not apply",
            ),
            (
                "mine",
                AgentSettings {
                    base_url: Some("https://me:hunter2@a".into()),
                    ..of_kind("custom")
                },
                "not a plain",
            ),
            (
                "mine",
                AgentSettings {
                    variables: literal("OPENAI_API_KEY"),
                    ..of_kind("codex")
                },
                "looks like a secret",
            ),
        ] {
            let refusal = NamedAgent::new(name, settings)
                .and_then(|agent| agent.check())
                .unwrap_err()
                .to_string();
            assert!(
                refusal.contains(said) && !refusal.contains("hunter2"),
                "{refusal}"
            );
        }
        let account = AgentSettings {
            variables: literal("CODEX_HOME"),
            ..of_kind("codex")
        };
        assert_eq!(NamedAgent::new("work", account).unwrap().check(), Ok(()));
    }

    #[test]
    fn the_usual_variable_moves_only_the_agent_that_is_named_after_its_kind() {
        let url = |name, settings| {
            NamedAgent::new(name, settings)
                .unwrap()
                .base_url(|_| Some("http://proxy/v1/".into()))
        };
        assert_eq!(
            url("openai", AgentSettings::default()),
            Some("http://proxy/v1".into())
        );
        assert_eq!(
            url("work", of_kind("openai")),
            Some("https://api.openai.com/v1".into())
        );
    }
}
