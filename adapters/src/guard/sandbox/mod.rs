//! The sandbox: a guard under which a program can harm nothing.
//!
//! It takes three processes beside the program. The first sets up the namespaces and waits. The gate stays outside
//! them, and is the only way to the network. The last is process 1 inside, and takes everything there with it.

#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod gate;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod settings;

use std::path::PathBuf;

use flightdeck_domain::secret::{names_a_secret, secrets_of_variable};
use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub(super) use self::processes::{run, serve_as};
use super::Rule;
use crate::host::Environment;
use crate::place::Place;

/// Where packages come from.
const REGISTRIES: [&str; 15] = [
    "files.pythonhosted.org",
    "index.crates.io",
    "index.rubygems.org",
    "jsr.io",
    "proxy.golang.org",
    "pypi.org",
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "repo.maven.apache.org",
    "repo.packagist.org",
    "repo1.maven.org",
    "rubygems.org",
    "static.crates.io",
    "static.rust-lang.org",
    "sum.golang.org",
];
/// Each may name a mirror of one.
const MIRRORS: [&str; 6] = [
    "GOPROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "npm_config_registry",
];
/// Only the gate uses these.
const PROXIES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];

/// What a program in the sandbox may still write and reach, and what is hidden from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sandbox {
    /// The agent's own folders, which it may write.
    pub state: Vec<PathBuf>,
    /// Folders in those that other sessions use too. It gets empty ones in their place.
    pub private: Vec<PathBuf>,
    /// What it may read and not write. One in its own folders is made, empty, so that the agent cannot make it.
    pub settings: Vec<PathBuf>,
    /// Those that it reaches without the gate's asking the server.
    pub hosts: Vec<String>,
}

impl Sandbox {
    /// `HOST:PORT`, if `url` is one of the web.
    pub fn address_of(url: &str) -> Option<String> {
        let url = url::Url::parse(url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))?;
        Some(format!(
            "{}:{}",
            url.host_str()?,
            url.port_or_known_default()?
        ))
    }

    /// `place` inside it, with no secret variables but those named in `keys`. `None` if it has no guard to build on.
    pub fn around(mut self, place: Place, keys: &[String]) -> Option<Place> {
        let named = MIRRORS
            .iter()
            .chain(&["FLIGHTDECK_URL"])
            .filter_map(|name| place.environment.get(name));
        self.hosts.extend(
            named
                .flat_map(|urls| urls.split(','))
                .filter_map(Self::address_of),
        );
        self.hosts.extend(REGISTRIES.map(Into::into));
        let is_kept = |(name, value): &(&str, &str)| {
            let is_needed = keys.iter().any(|key| key == name)
                || ["FLIGHTDECK_", "GIT_CONFIG_KEY_"]
                    .iter()
                    .any(|it| name.starts_with(it))
                || PROXIES.contains(name);
            let is_secret = names_a_secret(name) || !secrets_of_variable(name, value).is_empty();
            is_needed || !(is_secret || *name == "SSH_AUTH_SOCK")
        };
        let kept = place.environment.iter().filter(is_kept);
        let environment = kept.fold(Environment::default(), |all, (name, value)| {
            all.with(name, value)
        });
        Some(Place {
            guard: Some(place.guard?.with([Rule::Sandbox(self)])),
            environment,
            ..place
        })
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn serve_as(
    _: &std::ffi::OsString,
    _: &[std::ffi::OsString],
) -> Option<std::io::Result<Option<std::process::ExitCode>>> {
    None
}
