//! One entry of an `mcpServers` object: how it is read, its digest, and its variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use flightdeck_domain::mcp::{McpEntry, McpGrant, McpScope};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{McpError, McpServer, McpTransport};
use crate::host::Environment;

const LONGEST_NAME: usize = 64;

/// A server as it is written. It has no `Debug`, since any of its values may be a secret.
pub struct Definition {
    pub entry: McpEntry,
    pub file: PathBuf,
    /// With every `${VAR}` still in place.
    template: McpTransport,
}

impl Definition {
    /// The error says what is wrong without quoting a value.
    pub(super) fn read(
        name: &str,
        written: &Value,
        scope: McpScope,
        file: PathBuf,
    ) -> Result<Self, String> {
        if name.is_empty() || name.chars().count() > LONGEST_NAME {
            return Err(format!("its name must have 1 to {LONGEST_NAME} characters"));
        }
        if !written.is_object() {
            return Err("it must be an object".into());
        }
        let disabled = match written["disabled"] {
            Value::Null => false,
            Value::Bool(disabled) => disabled,
            _ => return Err("`disabled` must be true or false, without quotes".into()),
        };
        let template = transport(written)?;
        let grant = McpGrant {
            name: plain_name(name),
            digest: digest(&template),
        };
        Ok(Self {
            entry: McpEntry {
                grant,
                scope,
                disabled,
            },
            file,
            template,
        })
    }

    pub fn name(&self) -> &str {
        &self.entry.grant.name
    }

    pub fn is_http(&self) -> bool {
        matches!(self.template, McpTransport::Http { .. })
    }

    /// The names of the variables that it refers to.
    pub fn variables(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        let _ = self.filled(|name, _| {
            names.insert(name.to_owned());
            Ok(String::new())
        });
        names
    }

    pub fn expand(&self, environment: &Environment) -> Result<McpServer, McpError> {
        let transport = self.filled(|name, default| match (environment.get(name), default) {
            (None | Some(""), Some(value)) | (Some(value), _) => Ok(value.to_owned()),
            (None, None) => Err(McpError::Unset(name.to_owned())),
        })?;
        Ok(McpServer {
            name: self.name().to_owned(),
            transport,
        })
    }

    fn filled(&self, mut look_up: impl LookUp) -> Result<McpTransport, McpError> {
        let mut fill = |text: &str| fill(text, &mut look_up);
        Ok(match &self.template {
            McpTransport::Stdio {
                command,
                args,
                variables,
            } => McpTransport::Stdio {
                command: fill(command)?,
                args: args.iter().map(|arg| fill(arg)).collect::<Result<_, _>>()?,
                variables: (variables.iter())
                    .try_fold(Environment::default(), |filled, (name, value)| {
                        fill(value).map(|value| filled.with(name, value))
                    })?,
            },
            McpTransport::Http { url, headers } => McpTransport::Http {
                url: fill(url)?,
                headers: (headers.iter())
                    .map(|(name, value)| fill(value).map(|value| (name.clone(), value)))
                    .collect::<Result<_, _>>()?,
            },
        })
    }
}

/// Gives a variable's value, from its name and its default.
trait LookUp: FnMut(&str, Option<&str>) -> Result<String, McpError> {}
impl<F: FnMut(&str, Option<&str>) -> Result<String, McpError>> LookUp for F {}

/// Braces that hold no variable's name stay as they are, and a value is never expanded again.
fn fill(mut rest: &str, look_up: &mut impl LookUp) -> Result<String, McpError> {
    let mut filled = String::new();
    while let Some((before, opened)) = rest.split_once("${") {
        filled += before;
        let Some((inside, after)) = opened.split_once('}') else {
            return Ok(filled + "${" + opened);
        };
        let (name, default) = inside
            .split_once(":-")
            .map_or((inside, None), |(name, default)| (name, Some(default)));
        if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            filled += &look_up(name, default)?;
            rest = after;
        } else {
            filled += "${";
            rest = opened;
        }
    }
    Ok(filled + rest)
}

/// A name ends up in tools' names and in other programs' settings, which allow little.
pub fn plain_name(name: &str) -> String {
    name.chars()
        .take(LONGEST_NAME)
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .collect()
}

/// It covers all that decides what runs, and neither layout nor the order of keys.
fn digest(template: &McpTransport) -> String {
    let canonical = match template {
        McpTransport::Stdio {
            command,
            args,
            variables,
        } => json!(["stdio", command, args, variables]),
        McpTransport::Http { url, headers } => json!(["http", url, headers]),
    };
    hex::encode(Sha256::digest(canonical.to_string()))
}

fn transport(written: &Value) -> Result<McpTransport, String> {
    let is_http = match (&written["type"], written["type"].as_str()) {
        (Value::Null, _) => written["command"].is_null() && !written["url"].is_null(),
        (_, Some("stdio")) => false,
        (_, Some("http" | "streamable-http" | "streamableHttp")) => true,
        (_, Some("sse")) => {
            return Err(
                "the old `sse` transport is not supported, so use its `http` endpoint".into(),
            );
        }
        _ => return Err("`type` must be `stdio` or `http`".into()),
    };
    let required = |key: &str| {
        let text = Some(&written[key])
            .filter(|value| value.is_string())
            .and_then(word);
        text.filter(|text| !text.trim().is_empty())
            .ok_or_else(|| format!("it needs a `{key}`, as a string"))
    };
    if is_http {
        return Ok(McpTransport::Http {
            url: required("url")?,
            headers: pairs(written, "headers")?.collect(),
        });
    }
    let args = match &written["args"] {
        Value::Null => Some(Vec::new()),
        args => args
            .as_array()
            .and_then(|args| args.iter().map(word).collect()),
    };
    Ok(McpTransport::Stdio {
        command: required("command")?,
        args: args.ok_or("`args` must be a list of strings")?,
        variables: pairs(written, "env")?.fold(Environment::default(), |all, (name, value)| {
            all.with(name, value)
        }),
    })
}

/// Sorted by name.
fn pairs(written: &Value, key: &str) -> Result<impl Iterator<Item = (String, String)>, String> {
    let pair = |(name, value): (&String, &Value)| {
        Some((name.clone(), word(value)?))
            .filter(|_| !name.is_empty() && !name.contains(['=', '\0']))
    };
    let pairs = match &written[key] {
        Value::Null => Some(BTreeMap::new()),
        pairs => pairs
            .as_object()
            .and_then(|pairs| pairs.iter().map(pair).collect()),
    };
    pairs
        .map(BTreeMap::into_iter)
        .ok_or_else(|| format!("`{key}` must be an object of names and strings"))
}

/// People write ports and switches without quotes.
fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.contains('\0') => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn text_is_kept_around_each_variable(text in mangled(&["a ${B} ${C:-d} ${ $ } ${"])) {
            let mut as_written = |name: &str, default: Option<&str>| {
                Ok(format!("${{{name}{}}}", default.map(|default| format!(":-{default}")).unwrap_or_default()))
            };
            prop_assert_eq!(fill(&text, &mut as_written).unwrap(), text);
        }
    }
}
