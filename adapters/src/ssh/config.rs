//! What the user's `~/.ssh/config` says of a name. OpenSSH itself is asked, since only it knows `Include` and `Match`.

use std::path::PathBuf;

use flightdeck_domain::host::Identities;
use flightdeck_domain::{Problem, boxed};

use crate::host::{Environment, Exec, Host, HostError};

/// The address and the keys that `ssh` would use for a name.
#[derive(Default)]
pub struct Resolved {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub identities: Identities,
    pub proxy: Option<Proxy>,
}

/// What `ssh` would connect through.
pub enum Proxy {
    Jump { config: String, hops: String },
    Command(String),
}

impl Proxy {
    /// The program and the arguments that lead to `host`, which the user calls `name`.
    pub fn command(&self, name: &str, user: &str, host: &str, port: u16) -> Vec<String> {
        match self {
            Self::Jump { config, hops } => {
                let (earlier, last) = hops
                    .rsplit_once(',')
                    .map_or((None, &**hops), |(earlier, last)| (Some(earlier), last));
                let jumps = earlier
                    .into_iter()
                    .flat_map(|earlier| ["-J".to_owned(), earlier.into()]);
                let to = format!("[{host}]:{port}");
                let via = format!("ssh://{}", last.trim_start_matches("ssh://"));
                let words = ["ssh", "-F", config, "-oBatchMode=yes", "-W", &to].map(String::from);
                words.into_iter().chain(jumps).chain([via]).collect()
            }
            Self::Command(line) => {
                let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
                let tokens = [
                    ("%h", quoted(host)),
                    ("%n", quoted(name)),
                    ("%p", port.to_string()),
                    ("%r", quoted(user)),
                ];
                let filled = line.split("%%").map(|part| {
                    tokens.iter().fold(part.to_owned(), |it, (token, value)| {
                        it.replace(token, value)
                    })
                });
                vec![
                    "/bin/sh".into(),
                    "-c".into(),
                    format!("exec {}", Vec::from_iter(filled).join("%")),
                ]
            }
        }
    }
}

/// Without the `ssh` program, nothing is known.
#[boxed]
pub async fn resolve(
    here: &dyn Host,
    name: &str,
    environment: &Environment,
) -> Result<Resolved, Problem> {
    let home = environment.get("HOME").unwrap_or("/");
    let config = format!("{home}/.ssh/config");
    let config = if here.stat(config.as_ref()).await?.is_some() {
        &*config
    } else {
        "none"
    };
    let args = ["-G", "-F", config, "--", name].map(Into::into).into();
    let output = match here
        .exec(Exec {
            args,
            ..Exec::new("ssh", "/", environment.clone())
        })
        .await
    {
        Err(HostError::NotInstalled { .. }) => return Ok(Resolved::default()),
        output => output?,
    };
    if output.code != Some(0) {
        let said = flightdeck_domain::headline(&String::from_utf8_lossy(&output.stderr), 300);
        return Err(Problem::invalid(
            format!("ssh cannot read its settings: {said}"),
            "correct that, then try again.",
        ));
    }
    let mut resolved = Resolved::default();
    for (setting, value) in String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| line.split_once(' '))
    {
        let path = value
            .strip_prefix("~/")
            .or(value.strip_prefix("%d/"))
            .map_or(value.into(), |rest| format!("{home}/{rest}"));
        let path = path
            .replace("%h", resolved.host.as_deref().unwrap_or(name))
            .replace("%r", resolved.user.as_deref().unwrap_or_default());
        let identities = &mut resolved.identities;
        match setting {
            "hostname" => resolved.host = Some(value.into()),
            "port" => resolved.port = value.parse().ok(),
            "user" => resolved.user = Some(value.into()),
            "identitiesonly" => identities.only = value == "yes",
            "identityagent" if value != "SSH_AUTH_SOCK" => {
                identities.agent = value
                    .strip_prefix('$')
                    .map_or(Some(path), |name| environment.get(name).map(Into::into))
            }
            "identityfile" => {
                // The secret half may be in the agent alone.
                let halves = [path.clone(), format!("{path}.pub")].map(PathBuf::from);
                identities.keys.extend(
                    here.stat_all(&halves)
                        .await?
                        .into_iter()
                        .flatten()
                        .next()
                        .map(|_| path),
                );
            }
            "certificatefile" => identities.certificates.push(path),
            "proxyjump" => {
                resolved.proxy = Some(Proxy::Jump {
                    config: config.into(),
                    hops: value.into(),
                })
            }
            "proxycommand" if value != "none" => {
                resolved.proxy = Some(Proxy::Command(value.into()))
            }
            _ => {}
        }
    }
    Ok(resolved)
}
