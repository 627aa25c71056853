//! What the user's `~/.ssh/config` says of a name. OpenSSH itself is asked, since only it knows `Include` and `Match`.

use std::path::Path;

use flightdeck_domain::Problem;

use crate::host::{Environment, Exec, Host, HostError};

#[derive(Default)]
pub struct Resolved {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub user: Option<String>,
    /// The first of its keys that exists.
    pub key: Option<String>,
}

/// Without the `ssh` program, nothing is known.
pub async fn resolve(here: &dyn Host, name: &str, environment: &Environment) -> Result<Resolved, Problem> {
    let home = environment.get("HOME").unwrap_or("/");
    let config = format!("{home}/.ssh/config");
    let config = if here.stat(config.as_ref()).await?.is_some() { &*config } else { "none" };
    let args = ["-G", "-F", config, "--", name].map(Into::into).into();
    let output = match here.exec(Exec { args, ..Exec::new("ssh", "/", environment.clone()) }).await {
        Err(HostError::NotInstalled { .. }) => return Ok(Resolved::default()),
        output => output?,
    };
    if output.code != Some(0) {
        let said = flightdeck_domain::headline(&String::from_utf8_lossy(&output.stderr), 300);
        return Err(Problem::invalid(format!("ssh cannot read its settings: {said}"), "correct that, then try again."));
    }
    let mut resolved = Resolved::default();
    for (setting, value) in String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| line.split_once(' ')) {
        match setting {
            "hostname" => resolved.host = Some(value.into()),
            "port" => resolved.port = value.parse().ok(),
            "user" => resolved.user = Some(value.into()),
            "identityfile" if resolved.key.is_none() => {
                let path = value.strip_prefix("~/").map_or(value.into(), |rest| format!("{home}/{rest}"));
                resolved.key = here.stat(Path::new(&path)).await?.map(|_| path);
            }
            "proxyjump" | "proxycommand" => {
                let message = format!("`{name}` is reached through a proxy, and Flightdeck connects only directly");
                return Err(Problem::invalid(message, "forward a port to it, or run `flightdeck worker` there."));
            }
            _ => {}
        }
    }
    Ok(resolved)
}
