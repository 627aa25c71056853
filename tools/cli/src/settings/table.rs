//! The table of settings. Each row is a key of `config.toml`, a variable, a flag of `serve` and a line of the manual.

use std::net::Ipv4Addr;
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use flightdeck_core::Limits;
use flightdeck_domain::{Code, Problem};
use flightdeck_server::Allowance;
use serde::Deserialize;

use super::value::{Address, Database, Folder, HostNames, Programs, Switch, Url, Value, Whole};

const MEGABYTE: u64 = 1024 * 1024;
const YEAR: u64 = 365 * 24 * 60 * 60;

pub struct Row {
    pub key: &'static str,
    pub meaning: &'static str,
    pub value: serde_json::Value,
}

macro_rules! settings {
    ($($meaning:literal $key:ident $name:literal: $kind:ty = $default:expr;)*) => {
        /// What one source says.
        #[derive(Clone, Default, Deserialize, clap::Args)]
        #[serde(deny_unknown_fields)]
        pub struct Layer {$(
            #[arg(long, value_name = $name, help = $meaning)]
            pub $key: Option<$kind>,
        )*}

        impl Layer {
            pub fn from_environment() -> Result<Self, Problem> {
                refuse_misspelt(std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()), &[$(stringify!($key)),*])?;
                Ok(Self { $($key: read_variable(stringify!($key))?,)* })
            }

            pub fn anchored(self, folder: &Path) -> Self {
                Self { $($key: self.$key.map(|value| value.anchored(folder)),)* }
            }
        }

        pub struct Values {$(pub $key: $kind,)*}

        impl Default for Values {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }

        impl Values {
            /// Takes what `layer` sets, and returns those keys.
            pub fn take(&mut self, layer: Layer) -> Vec<&'static str> {
                let mut taken = Vec::new();
                $(if let Some(value) = layer.$key {
                    self.$key = value;
                    taken.push(stringify!($key));
                })*
                taken
            }

            pub fn rows(&self) -> Vec<Row> {
                vec![$(Row { key: stringify!($key), meaning: $meaning, value: self.$key.shown() },)*]
            }
        }
    };
}

settings! {
    "The address to serve on. Port 0 picks a free one"
    listen "ADDR": Address = Address((Ipv4Addr::LOCALHOST, 4790).into());

    "The database, as `postgres://…` or `sqlite:PATH`. Unset: SQLite in the data folder"
    database_url "URL": Database = Database::default();

    "Names other than loopback's by which the server is reached, as through a proxy. Separated by commas"
    allowed_hosts "NAMES": HostNames = HostNames::default();

    "With several servers: a folder that all of them have, for long texts and keys. Unset: the data folder"
    shared_dir "DIR": Folder = Folder::default();

    "With several servers: where the others reach this one. Unset: the address that it serves on"
    peer_url "URL": Url = Url::default();

    "With several servers: how long the leader may be silent before another takes over"
    lease_seconds "N": Whole<1, 3600> = Whole(Limits::default().lease.as_secs());

    "How long a host may be away before the turns on it fail"
    host_timeout_seconds "N": Whole<1, YEAR> = Whole(Limits::default().host_timeout.as_secs());

    "The programs that a terminal may start. Separated by commas"
    terminal_programs "NAMES": Programs = Programs::default();

    "The folder that holds worktrees. Unset: `worktrees` in the data folder"
    worktrees_dir "DIR": Folder = Folder::default();

    "Whether agents, setup, checks and hooks run under the guard"
    guard "BOOL": Switch = Switch(true);

    "How many agents may work at once. The rest wait in a queue"
    max_running_turns "N": Whole<1, 10_000> = Whole(Limits::default().max_running_turns as u64);

    "How many worktrees may be set up at once"
    max_running_setups "N": Whole<1, 10_000> = Whole(Limits::default().max_running_setups as u64);

    "How many worktrees may run their checks at once"
    max_running_checks "N": Whole<1, 10_000> = Whole(Limits::default().max_running_checks as u64);

    "How many requests one token may send in a second"
    max_requests_per_second "N": Whole<1, 10_000_000> = Whole(Allowance::default().requests_per_second.get().into());

    "How many subscriptions one token may have open"
    max_subscriptions "N": Whole<1, 10_000_000> = Whole(Allowance::default().subscriptions as u64);

    "The lowest port that is given to an attempt"
    first_port "PORT": Whole<1, 65_535> = Whole(Limits::default().first_port.into());

    "How many ports each attempt gets"
    ports_per_attempt "N": Whole<1, 65_535> = Whole(Limits::default().ports_per_attempt.into());

    "How much new data one snapshot may take, in MiB"
    snapshot_limit_mb "N": Whole<1, 100_000_000> = Whole(Limits::default().snapshot_limit_bytes / MEGABYTE);

    "How long an agent's process is kept between turns"
    idle_timeout_seconds "N": Whole<0, YEAR> = Whole(Limits::default().idle_timeout.as_secs());

    "How long an agent may go without progress before its turn fails. A running tool gets six times as long"
    stall_timeout_seconds "N": Whole<1, YEAR> = Whole(Limits::default().stall_timeout.as_secs());

    "How long an agent may show no sign of work before it is listed for attention"
    silence_seconds "N": Whole<1, YEAR> = Whole(Limits::default().silence.as_secs());

    "How long a landing's commit may take, with its hooks and signing"
    commit_timeout_seconds "N": Whole<1, YEAR> = Whole(Limits::default().commit_timeout.as_secs());

    "How often a forge is asked for changes to mirrors, pull requests and labels, whatever its webhooks say"
    forge_poll_seconds "N": Whole<1, YEAR> = Whole(Limits::default().forge_poll.as_secs());

    "Hosts with private addresses that the built-in loop's `web_fetch` may reach. Separated by commas"
    web_fetch_private_hosts "NAMES": HostNames = HostNames::default();
}

impl Values {
    pub fn allowance(&self) -> Allowance {
        let requests_per_second =
            NonZeroU32::new(self.max_requests_per_second.0 as u32).unwrap_or(NonZeroU32::MAX);
        Allowance {
            requests_per_second,
            subscriptions: self.max_subscriptions.0 as usize,
        }
    }

    /// The bounds in the table make each conversion exact.
    pub fn limits(&self) -> Limits {
        Limits {
            max_running_turns: self.max_running_turns.0 as usize,
            max_running_setups: self.max_running_setups.0 as usize,
            max_running_checks: self.max_running_checks.0 as usize,
            silence: Duration::from_secs(self.silence_seconds.0),
            first_port: self.first_port.0 as u16,
            ports_per_attempt: self.ports_per_attempt.0 as u16,
            snapshot_limit_bytes: self.snapshot_limit_mb.0 * MEGABYTE,
            idle_timeout: Duration::from_secs(self.idle_timeout_seconds.0),
            stall_timeout: Duration::from_secs(self.stall_timeout_seconds.0),
            commit_timeout: Duration::from_secs(self.commit_timeout_seconds.0),
            host_timeout: Duration::from_secs(self.host_timeout_seconds.0),
            lease: Duration::from_secs(self.lease_seconds.0),
            forge_poll: Duration::from_secs(self.forge_poll_seconds.0),
            web_fetch_private_hosts: self.web_fetch_private_hosts.0.clone(),
            ..Limits::default()
        }
    }
}

pub fn variable_for(key: &str) -> String {
    format!("FLIGHTDECK_{}", key.to_uppercase())
}

/// The variable `FLIGHTDECK_<KEY>`. An empty one counts as unset.
pub fn variable(key: &str) -> Option<String> {
    let text = std::env::var_os(variable_for(key))?
        .to_string_lossy()
        .into_owned();
    (!text.trim().is_empty()).then_some(text)
}

/// Agents and scripts have variables of their own with this prefix, so only one that is nearly a setting's is refused.
fn refuse_misspelt(names: impl Iterator<Item = String>, keys: &[&str]) -> Result<(), Problem> {
    let known = Vec::from_iter(keys.iter().map(|key| variable_for(key)));
    for name in names.filter(|name| !known.contains(name)) {
        if let Some(meant) = known
            .iter()
            .find(|known| flightdeck_domain::is_misspelling(&name, known))
        {
            return Err(Problem::new(
                Code::InvalidConfig,
                format!("{name} is no setting"),
                format!("did you mean {meant}?"),
            ));
        }
    }
    Ok(())
}

fn read_variable<T: Value>(key: &str) -> Result<Option<T>, Problem> {
    variable(key)
        .map(|text| text.parse())
        .transpose()
        .map_err(|reason| {
            let name = variable_for(key);
            Problem::new(
                Code::InvalidConfig,
                format!("{name}: {reason}"),
                format!("correct {name}, or unset it."),
            )
        })
}
