//! References to secrets. The log says where a secret is, and never what it is.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Problem;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Credential {
    /// A variable of the caller's environment, or else of the server's.
    Env(String),
    /// A file on the server's machine, by its absolute path.
    File(String),
}

impl FromStr for Credential {
    type Err = Problem;

    /// A refusal never quotes its input, which may be the secret itself.
    fn from_str(reference: &str) -> Result<Self, Problem> {
        let is_name = |name: &str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        match reference.split_once(':') {
            Some(("env", name)) if is_name(name) => Ok(Self::Env(name.into())),
            Some(("file", path)) if path.starts_with('/') && !path.contains('\0') => Ok(Self::File(path.into())),
            _ => Err(Problem::invalid(
                "a secret is given by reference, and that is not one",
                "write `env:NAME` or `file:/absolute/path`. The secret itself is never stored.",
            )),
        }
    }
}

impl fmt::Display for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "env:{name}"),
            Self::File(path) => write!(f, "file:{path}"),
        }
    }
}

/// Whether a variable's name says that it holds a secret.
pub fn names_a_secret(variable: &str) -> bool {
    variable.to_ascii_uppercase().split('_').any(|word| ["KEY", "TOKEN", "SECRET", "PASSWORD"].contains(&word))
}

/// Local servers take words such as `ollama` for a key, and some variables name the file that holds one. Masking those
/// would mangle ordinary text, and hide nothing.
pub fn is_worth_hiding(value: &str) -> bool {
    let shortest = if value.bytes().any(|byte| byte.is_ascii_digit()) { 8 } else { 16 };
    value.len() >= shortest && !value.starts_with('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_in_place_of_its_reference_is_refused_and_not_repeated() {
        for typed in ["sk-secret", "env:sk-secret", "file:sk-secret"] {
            assert!(!format!("{:?}", typed.parse::<Credential>().unwrap_err()).contains("sk-secret"));
        }
        for typed in ["env:MY_KEY", "file:/run/key"] {
            assert_eq!(typed.parse::<Credential>().unwrap().to_string(), typed);
        }
    }
}
