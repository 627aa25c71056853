//! References to secrets. The log says where a secret is, and never what it is.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Problem;

/// Where a secret is to be found. The secret itself is never stored.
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
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .bytes()
                    .all(|it| it.is_ascii_alphanumeric() || it == b'_')
        };
        match reference.split_once(':') {
            Some(("env", name)) if is_name(name) => Ok(Self::Env(name.into())),
            Some(("file", path)) if path.starts_with('/') && !path.contains('\0') => {
                Ok(Self::File(path.into()))
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_in_place_of_its_reference_is_refused_and_not_repeated() {
        for typed in ["sk-secret", "env:sk-secret", "file:sk-secret"] {
            assert!(
                !format!("{:?}", typed.parse::<Credential>().unwrap_err()).contains("sk-secret")
            );
        }
        for typed in ["env:MY_KEY", "file:/run/key"] {
            assert_eq!(typed.parse::<Credential>().unwrap().to_string(), typed);
        }
    }
}
