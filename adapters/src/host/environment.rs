//! Environment variables. They hold keys, so they are never printed and never enter the log.

use std::collections::BTreeMap;
use std::fmt;

use flightdeck_domain::secret;
use serde::{Deserialize, Serialize};

/// Variables that would point a child's git at another repository than the one it runs in.
const GIT_LOCATIONS: [&str; 9] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
];

const FORGE_TOKENS: [&str; 6] = [
    "FORGEJO_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
];

/// Starts the name under which a secret is kept that is no variable. Its mask's id follows.
const CONFIDED: &str = "FLIGHTDECK_SECRET_";

/// The variables that a program is started with.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// What a child may inherit from `variables`: not Flightdeck's own token and settings, not a repository's
    /// location, and nothing that an operating system would refuse.
    pub fn inherited(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let passes = |(name, value): &(String, String)| {
            let well_formed =
                !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
            let ours = name.starts_with("FLIGHTDECK_");
            well_formed
                && !ours
                && !GIT_LOCATIONS.contains(&name.as_str())
                && !matches!(&**name, "PWD" | "OLDPWD")
        };
        Self(variables.into_iter().filter(passes).collect())
    }

    /// What a child may inherit from this process. Variables that are not UTF-8 are left out.
    pub fn of_this_process() -> Self {
        let variables = std::env::vars_os();
        Self::inherited(variables.filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }))
    }

    pub fn without_forge_tokens(mut self) -> Self {
        self.0
            .retain(|name, _| !FORGE_TOKENS.contains(&name.as_str()));
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(name);
        self
    }

    /// Drops every variable whose value is `secret`, whatever its name.
    pub fn without_value(mut self, secret: &str) -> Self {
        self.0.retain(|_, value| value.trim() != secret);
        self
    }

    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// Lays `other` over this one.
    pub fn under(mut self, other: &Self) -> Self {
        self.0.extend(other.0.clone());
        self
    }

    /// Lays a caller's variables over a host's own. What finds code is not taken from the shell that started the
    /// server, in some other project perhaps, if the caller has a shell of their own.
    pub fn for_caller(mut self, callers: &Self) -> Self {
        if callers.get("PATH").is_some() {
            self.0.retain(|name, _| {
                name == "HOME" || super::Surroundings::names().all(|it| it != name)
            });
        }
        self.0.extend(
            callers
                .iter()
                .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
        self
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The variables that a program gets.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .filter(|(name, _)| !name.starts_with(CONFIDED))
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Keeps a secret beside the variables, for the texts that have its mask.
    pub(crate) fn confiding(self, id: &str, secret: &str) -> Self {
        self.with(format!("{CONFIDED}{id}"), secret)
    }

    pub fn confided(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(|(name, _)| name.starts_with(CONFIDED))
            .map(|(_, secret)| secret.as_str())
    }

    /// Those of its variables, and those that are kept beside them.
    pub fn secrets(&self) -> Vec<&str> {
        self.iter()
            .flat_map(|(name, value)| secret::secrets_of_variable(name, value))
            .chain(self.confided())
            .collect()
    }

    /// `text`, with each secret that is kept here in place of its mask.
    pub fn reveal(&self, text: &str) -> String {
        secret::reveal(text, |id| self.get(&format!("{CONFIDED}{id}")))
    }

    /// No variable, and only the secrets whose masks are in `text`.
    pub fn only_to_reveal(mut self, text: &str) -> Self {
        self.0.retain(|name, _| {
            name.strip_prefix(CONFIDED)
                .is_some_and(|id| text.contains(id))
        });
        self
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Environment({} variables)", self.0.len())
    }
}
