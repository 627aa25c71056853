//! Reads a TOML file as people save it, and names the line and key of a mistake.

use serde::de::DeserializeOwned;

use crate::saved::{decode, line_at};
use crate::{Code, Problem, closest};

/// `name` is how refusals refer to the file.
pub fn parse<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, Problem> {
    let source = decode(bytes).map_err(|fault| fault.refusal(Code::InvalidConfig, name))?;
    let document =
        toml::Deserializer::parse(&source).map_err(|error| refusal(name, &source, None, &error))?;
    serde_path_to_error::deserialize(document)
        .map_err(|error| refusal(name, &source, Some(error.path().to_string()), error.inner()))
}

fn refusal(name: &str, source: &str, key: Option<String>, error: &toml::de::Error) -> Problem {
    let line = line_at(source.as_bytes(), error.span().map_or(0, |span| span.start));
    // A syntax error comes with no path, so the key is whatever the line assigns to.
    let assigned = || {
        Some(
            source
                .lines()
                .nth(line - 1)?
                .split_once('=')?
                .0
                .trim()
                .to_owned(),
        )
    };
    let key = key
        .filter(|key| key != ".")
        .or_else(assigned)
        .map(|key| format!(", key `{key}`"))
        .unwrap_or_default();
    let reason = error
        .message()
        .trim()
        .replace("unknown field", "unknown key");
    let guess = reason.strip_prefix("unknown key").and_then(|rest| {
        let mut quoted = rest.split('`').skip(1).step_by(2);
        closest(quoted.next()?, quoted)
    });
    let hint = match guess {
        Some(guess) => format!("did you mean `{guess}`?"),
        None => "correct that line. docs/settings.md lists the keys.".to_owned(),
    };
    Problem::new(
        Code::InvalidConfig,
        format!("{name}, line {line}{key}: {reason}"),
        hint,
    )
}
