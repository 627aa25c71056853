//! Reads a TOML file as people save it, and names the line and key of a mistake.

use serde::de::DeserializeOwned;

use crate::{Code, Problem, closest};

/// `name` is how refusals refer to the file.
pub fn parse<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, Problem> {
    let source = decode(bytes).map_err(|line| {
        Problem::new(Code::InvalidConfig, format!("{name}, line {line}: this is not UTF-8"), "save the file as UTF-8.")
    })?;
    let document = toml::Deserializer::parse(&source).map_err(|error| refusal(name, &source, None, &error))?;
    serde_path_to_error::deserialize(document)
        .map_err(|error| refusal(name, &source, Some(error.path().to_string()), error.inner()))
}

/// UTF-8, or UTF-16 with a byte order mark. The error is the line at which it is neither.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| 1)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            str::from_utf8(rest).map(str::to_owned).map_err(|error| line_at(rest, error.valid_up_to()))
        }
    }
}

fn line_at(source: &[u8], offset: usize) -> usize {
    1 + source.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

fn refusal(name: &str, source: &str, key: Option<String>, error: &toml::de::Error) -> Problem {
    let line = line_at(source.as_bytes(), error.span().map_or(0, |span| span.start));
    // A syntax error comes with no path, so the key is whatever the line assigns to.
    let assigned = || Some(source.lines().nth(line - 1)?.split_once('=')?.0.trim().to_owned());
    let key = key.filter(|key| key != ".").or_else(assigned).map(|key| format!(", key `{key}`")).unwrap_or_default();
    let reason = error.message().trim().replace("unknown field", "unknown key");
    let guess = reason.strip_prefix("unknown key").and_then(|rest| {
        let mut quoted = rest.split('`').skip(1).step_by(2);
        closest(quoted.next()?, quoted)
    });
    let hint = match guess {
        Some(guess) => format!("did you mean `{guess}`?"),
        None => "correct that line. docs/settings.md lists the keys.".to_owned(),
    };
    Problem::new(Code::InvalidConfig, format!("{name}, line {line}{key}: {reason}"), hint)
}
