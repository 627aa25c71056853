//! Keys, and how they are kept out of whatever is shown or recorded.

use flightdeck_domain::is_worth_hiding;
use flightdeck_domain::secret::{names_a_secret, unfinished_length};

use crate::host::Environment;

const MASK: &str = "[key]";

/// An API's key, if it takes one.
#[derive(Clone, Default)]
pub struct Secret(Option<String>);

impl Secret {
    pub fn new(key: Option<String>) -> Self {
        Self(key)
    }

    pub fn expose(&self) -> Option<&str> {
        self.0.as_deref()
    }

    fn worth_hiding(&self) -> Option<&str> {
        self.expose().filter(|key| is_worth_hiding(key))
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.worth_hiding().is_some_and(|key| text.contains(key))
    }

    pub fn hide_in(&self, text: &str) -> String {
        self.worth_hiding()
            .map_or_else(|| text.to_owned(), |key| text.replace(key, MASK))
    }

    /// Also holds back an ending that the next piece could complete to the key.
    pub(super) fn hide_in_unfinished(&self, text: &str) -> String {
        let mut text = self.hide_in(text);
        text.truncate(text.len() - self.opening_at_end_of(text.as_bytes()));
        text
    }

    fn opening_at_end_of(&self, bytes: &[u8]) -> usize {
        let key = self.worth_hiding().unwrap_or_default().as_bytes();
        (1..key.len())
            .rev()
            .find(|length| bytes.ends_with(&key[..*length]))
            .unwrap_or(0)
    }
}

/// The secrets of one environment, by their variables. The longest comes first, since one may hold another.
#[derive(Clone, Default)]
pub struct Secrets {
    named: Vec<(String, Secret)>,
    /// The caller's, with the secrets that it can reveal.
    callers: Environment,
}

impl Secrets {
    /// `is_secret` tells of the variables that are secrets although their names do not say so.
    pub fn of(environment: &Environment, is_secret: impl Fn(&str) -> bool) -> Self {
        let mut found: Vec<_> = environment
            .iter()
            .filter(|(name, _)| names_a_secret(name) || is_secret(name))
            .collect();
        found.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        let named = found
            .into_iter()
            .map(|(name, value)| (name.into(), Secret::new(Some(value.trim().into()))));
        Self {
            named: named.collect(),
            callers: Environment::default(),
        }
    }

    pub fn revealing(self, callers: Environment) -> Self {
        Self { callers, ..self }
    }

    pub fn hide_in(&self, text: &str) -> String {
        self.named
            .iter()
            .fold(text.to_owned(), |text, (_, secret)| secret.hide_in(&text))
    }

    pub fn hide_in_unfinished(&self, text: &str) -> String {
        let mut text = self.hide_in(text);
        text.truncate(text.floor_char_boundary(self.safe_length(text.as_bytes())));
        text
    }

    /// How much of a piece of output can be taken without cutting through a secret that the next piece completes.
    pub fn safe_length(&self, bytes: &[u8]) -> usize {
        let ends_whole = |secret: &Secret| {
            secret
                .worth_hiding()
                .is_some_and(|key| bytes.ends_with(key.as_bytes()))
        };
        let all = self.named.iter().map(|(_, it)| it.clone()).chain(
            self.callers
                .confided()
                .map(|it| Secret::new(Some(it.into()))),
        );
        let openings = all
            .filter(|it| !ends_whole(it))
            .map(|it| it.opening_at_end_of(bytes));
        bytes.len() - openings.fold(unfinished_length(bytes), usize::max)
    }

    /// Hides each under a mask that names its variable, for text that must be handed back to the agent as it was.
    pub fn seal(&self, text: &str) -> String {
        self.masks().fold(text.to_owned(), |text, (key, mask)| {
            text.replace(key, &mask)
        })
    }

    pub fn unseal(&self, text: &str) -> String {
        self.masks()
            .fold(self.callers.reveal(text), |text, (key, mask)| {
                text.replace(&mask, key)
            })
    }

    fn masks(&self) -> impl Iterator<Item = (&str, String)> {
        self.named
            .iter()
            .filter_map(|(name, secret)| Some((secret.worth_hiding()?, format!("[key:{name}]"))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_and_a_placeholder_is_not() {
        let hidden = |key: &str| Secret::new(Some(key.into())).hide_in(key) == MASK;
        assert_eq!(
            ["sk-12345", "onlylettersbutverylong"].map(hidden),
            [true; 2]
        );
        assert_eq!(
            [
                "ollama",
                "lm-studio",
                "not-needed",
                "sk-1",
                "/home/me/.ssh/id_ed25519"
            ]
            .map(hidden),
            [false; 5]
        );
    }

    #[test]
    fn the_secrets_of_an_environment_are_hidden_whole_and_can_be_sealed() {
        let environment = Environment::default()
            .with("A_KEY", "sk-12345")
            .with("B_TOKEN", "sk-12345-678");
        let secrets = Secrets::of(
            &environment
                .with("LOGIN", "me:pass1234")
                .with("PORT", "12345678"),
            |it| it == "LOGIN",
        );
        let text = "sk-12345-678 sk-12345 me:pass1234 12345678";
        assert_eq!(secrets.hide_in(text), "[key] [key] [key] 12345678");
        assert_eq!(
            secrets.seal(text),
            "[key:B_TOKEN] [key:A_KEY] [key:LOGIN] 12345678"
        );
        assert_eq!(secrets.unseal(&secrets.seal(text)), text);
        assert_eq!(secrets.hide_in_unfinished("it is sk-123"), "it is ");
    }
}
