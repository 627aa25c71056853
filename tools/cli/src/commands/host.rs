//! `host`: the machines that agents run on.

use std::io::IsTerminal;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use flightdeck_domain::Problem;
use serde::Deserialize;
use serde_json::{Value, json};

use super::printing::{report, report_list};
use crate::arguments::{Globals, api_path};
use crate::client::{Client, unreadable};
use crate::failure::{Outcome, Refusal};
use crate::reply::team::Quota;
use crate::terminal::{self, Keyboard, Table, TerminalSafe, paint};

const FIELDS: &str = "id name kind leads problem { ...ProblemParts } runningTurns waitingTurns maxRunningTurns platform roots address \
                      pinnedKey unguardedBecause agents { name path quota { usedPercent resetsAt } }";

#[derive(clap::Subcommand)]
pub enum Host {
    /// List the hosts, with their load and their agents, and say which cannot be reached
    List,
    /// Add an SSH host, or set anew how one is reached. What is left out comes from ~/.ssh/config
    Add(Add),
    /// Trust the key that an SSH host shows, and sign in once
    Pin {
        /// The host
        name: String,
        /// What `ssh-keygen -l` prints for the key there. Without it you are shown the key, and asked
        #[arg(long, value_name = "SHA256:…")]
        fingerprint: Option<String>,
    },
    /// Make the token of a worker, and revoke its earlier one
    Enrol {
        /// The worker's name
        name: String,
    },
    /// Copy the server's program to an SSH host, and start it there as a worker
    Install {
        /// The SSH host
        host: String,
        /// The worker's own name
        #[arg(long)]
        name: String,
        /// A folder there that it may use. Give it once for each
        #[arg(long = "root", value_name = "DIR", required = true)]
        roots: Vec<String>,
        /// How many agents may work there at once
        #[arg(long, value_name = "N")]
        capacity: Option<u32>,
        /// Where that machine reaches the server. Default: the `peer_url` setting
        #[arg(long)]
        url: Option<String>,
    },
    /// List a folder on a host
    Ls(Place),
    /// Print the first MiB of a file on a host
    Cat(Place),
    /// Take a host away, and revoke a worker's token. Its files stay
    Remove {
        /// The host
        name: String,
        /// Also if it still has worktrees, terminals or syncs. What runs there is ended
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
pub struct Add {
    /// What `--host` calls it
    name: String,
    /// Default: its name
    #[arg(value_name = "[USER@]HOST")]
    destination: Option<String>,
    /// Default: 22
    #[arg(long, short)]
    port: Option<u16>,
    /// A private key. With no key and no password, the SSH agent is used
    #[arg(long, short = 'i', value_name = "FILE")]
    key: Option<PathBuf>,
    /// That key's, as `env:NAME` or `file:PATH`
    #[arg(long, value_name = "REFERENCE")]
    passphrase: Option<String>,
    /// As `env:NAME` or `file:PATH`
    #[arg(long, value_name = "REFERENCE", conflicts_with_all = ["key", "passphrase"])]
    password: Option<String>,
    /// Where Flightdeck keeps its things there. Default: ~/.flightdeck
    #[arg(long, value_name = "DIR")]
    folder: Option<String>,
    /// How many agents may work there at once. Default: as on the server
    #[arg(long, value_name = "N")]
    capacity: Option<u32>,
}

#[derive(clap::Args)]
pub struct Place {
    /// The host
    name: String,
    /// An absolute path there
    path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    name: TerminalSafe,
    kind: String,
    leads: bool,
    problem: Option<Refusal>,
    unguarded_because: Option<TerminalSafe>,
    running_turns: u32,
    waiting_turns: u32,
    max_running_turns: Option<u32>,
    address: Option<TerminalSafe>,
    roots: Vec<TerminalSafe>,
    agents: Vec<Agent>,
}

#[derive(Deserialize)]
struct Agent {
    name: TerminalSafe,
    quota: Option<Quota>,
}

fn hosts(all: &[Shown]) -> String {
    let mut table = Table::new(["HOST", "KIND", "STATE", "RUNNING", "WAITING", "AGENTS", "AT"]);
    for it in all {
        let agent = |agent: &Agent| match agent.quota.as_ref().and_then(|quota| quota.used_percent) {
            Some(used) => format!("{} ({used}% used)", agent.name),
            None => agent.name.to_string(),
        };
        table.row([
            paint::strong(&it.name),
            it.kind.to_lowercase(),
            if it.problem.is_some() {
                "away"
            } else if it.leads {
                "leading"
            } else {
                "ready"
            }
            .into(),
            format!("{} of {}", it.running_turns, it.max_running_turns.unwrap_or_default()),
            it.waiting_turns.to_string(),
            Vec::from_iter(it.agents.iter().map(agent)).join(", "),
            Vec::from_iter(it.address.iter().chain(&it.roots).map(TerminalSafe::on_one_line)).join(", "),
        ]);
    }
    let problems = all.iter().filter_map(|it| Some(format!("\n\n{}", terminal::with_hint(it.problem.as_ref()?))));
    let unguarded = all.iter().filter_map(|it| {
        Some(format!("\n\n{} has no guard, since {}.", it.name, it.unguarded_because.as_ref()?.on_one_line()))
    });
    table.fitted() + &String::from_iter(problems.chain(unguarded))
}

async fn of_host(client: &Client, name: &str, selection: &str, path: Option<&str>) -> Outcome<Value> {
    let declared = if path.is_some() { ", $path: String!" } else { "" };
    let query = format!("query($name: String!{declared}) {{ host(name: $name) {{ it: {selection} }} }}");
    Ok(client.query::<Value>(&query, json!({ "name": name, "path": path })).await?["it"].take())
}

/// Shows the key, and asks.
async fn confirmed_key(client: &Client, name: &str) -> Outcome<String> {
    let offered = String::deserialize(of_host(client, name, "offeredKey", None).await?).map_err(unreadable)?;
    terminal::note(format!(
        "{name} shows the key {offered}.\nCompare it with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` there."
    ));
    if let Some(keyboard) = Keyboard::at_hand().filter(|_| std::io::stderr().is_terminal()) {
        terminal::note_part("Trust it? [y/N] ");
        if keyboard.line().await.is_some_and(|typed| typed.trim().eq_ignore_ascii_case("y")) {
            return Ok(offered);
        }
    }
    Err(Problem::invalid("no key was pinned", format!("if it is right, add `--fingerprint {offered}`.")).into())
}

impl Host {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (mutation, input) = match self {
            Self::List => {
                return report_list(
                    globals,
                    client.query(&format!("{{ hosts {{ {FIELDS} }} }}"), json!({})).await?,
                    hosts,
                    "",
                );
            }
            Self::Ls(place) => {
                return list(
                    globals,
                    &of_host(&client, &place.name, "files(path: $path) { name kind bytes }", Some(&place.path)).await?,
                );
            }
            Self::Cat(place) => {
                return print_file(
                    globals,
                    &of_host(&client, &place.name, "file(path: $path) { base64 cut }", Some(&place.path)).await?,
                );
            }
            Self::Enrol { name } => {
                let enrolled: Value =
                    client.mutate("enrolWorker", json!({ "name": name }), "host { id name } secret").await?;
                terminal::note(format!(
                    "Give it to `flightdeck worker --name {name}` as FLIGHTDECK_TOKEN. It is shown only now."
                ));
                return globals.report(&enrolled, || enrolled["secret"].as_str().unwrap_or_default().into());
            }
            Self::Remove { name, force } => {
                let removed: Value = client
                    .mutate_for("removeHost", json!({ "name": name, "force": force }), "host { id name }")
                    .await?;
                return globals.report(&removed, || format!("Removed {name}."));
            }
            Self::Add(it) => (
                "setSshHost",
                json!({
                    "name": it.name, "destination": it.destination, "port": it.port, "key": it.key.as_deref().map(api_path).transpose()?,
                    "passphrase": it.passphrase, "password": it.password, "folder": it.folder, "capacity": it.capacity,
                    "environment": client.environment(),
                }),
            ),
            Self::Pin { name, fingerprint: Some(fingerprint) } => {
                ("pinHost", json!({ "name": name, "fingerprint": fingerprint }))
            }
            Self::Pin { name, fingerprint: None } => {
                ("pinHost", json!({ "fingerprint": confirmed_key(&client, &name).await?, "name": name }))
            }
            Self::Install { host, name, roots, capacity, url } => (
                "installWorker",
                json!({ "host": host, "name": name, "roots": roots, "capacity": capacity, "url": url }),
            ),
        };
        let host = client.mutate_for(mutation, input, &format!("host {{ {FIELDS} }}")).await?;
        report(globals, &host, |host| hosts(std::slice::from_ref(host)))
    }
}

fn list(globals: &Globals, entries: &Value) -> Outcome {
    #[derive(Deserialize)]
    struct Entry {
        name: TerminalSafe,
        kind: String,
        bytes: String,
    }
    report(globals, entries, |entries: &Vec<Entry>| {
        let mut table = Table::new(["KIND", "BYTES", "NAME"]);
        for it in entries {
            table.row([
                it.kind.to_lowercase(),
                if it.kind == "FILE" { it.bytes.clone() } else { String::new() },
                it.name.on_one_line(),
            ]);
        }
        table.whole()
    })
}

pub(super) fn bytes_of(holder: &Value) -> Outcome<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(holder["base64"].as_str().unwrap_or_default()).map_err(|_| {
        Problem::invalid("the server's answer is not base64", "install the same version on both sides.")
    })?)
}

/// `file` has `base64` and `cut`.
pub(super) fn print_file(globals: &Globals, file: &Value) -> Outcome {
    if globals.json {
        return terminal::print_json(file);
    }
    if file["cut"] == true {
        terminal::warn("this is only its first MiB");
    }
    terminal::print_content(&bytes_of(file)?)
}
