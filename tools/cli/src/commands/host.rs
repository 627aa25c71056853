//! `host`: the machines that agents run on.

use std::io::IsTerminal;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use cynic::QueryFragment;
use flightdeck_domain::Problem;
use serde::Serialize;

use super::printing::{report, report_list};
use crate::arguments::{Globals, api_path};
use crate::client::{Client, Mutation, VariableInput, mutations, query};
use crate::failure::{Outcome, Refusal};
use crate::reply::enums::{EntryType, HostKind};
use crate::reply::team::Quota;
use crate::schema;
use crate::terminal::{self, Keyboard, Table, TerminalSafe, paint};
use crate::view::lowercase;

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

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Host")]
#[serde(rename_all = "camelCase")]
struct Shown {
    id: String,
    name: TerminalSafe,
    kind: HostKind,
    leads: bool,
    problem: Option<Refusal>,
    running_turns: u32,
    waiting_turns: u32,
    max_running_turns: Option<u32>,
    platform: Option<TerminalSafe>,
    roots: Vec<TerminalSafe>,
    address: Option<TerminalSafe>,
    pinned_key: Option<TerminalSafe>,
    unguarded_because: Option<TerminalSafe>,
    agents: Vec<Agent>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "HostAgent")]
struct Agent {
    name: TerminalSafe,
    path: TerminalSafe,
    quota: Option<Quota>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Host")]
struct Identity {
    id: String,
    name: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "WorkerEnrolled")]
struct Enrolled {
    host: Identity,
    secret: Option<String>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "HostEntry")]
struct Entry {
    name: TerminalSafe,
    kind: EntryType,
    bytes: String,
}

#[derive(Serialize, QueryFragment)]
pub(super) struct HostFile {
    base64: String,
    cut: bool,
}

query!(HostsQuery {} => hosts: Vec<Shown>);
query!(KeyQuery { name: String } => host(name: $name) on "Host" { offered_key: String });
query!(FolderQuery { name: String, path: String } => host(name: $name) on "Host" { files(path: $path): Vec<Entry> });
query!(FileQuery { name: String, path: String } => host(name: $name) on "Host" { file(path: $path): HostFile });
mutations! {
    #[derive(cynic::InputObject)]
    set_ssh_host(SetSshHostInput {
        name: String, destination: Option<String>, port: Option<u16>, key: Option<String>, passphrase: Option<String>,
        password: Option<String>, folder: Option<String>, capacity: Option<u32>,
        environment: Option<Vec<VariableInput>>,
    }),
    pin_host(PinHostInput { name: String, fingerprint: String }),
    install_worker(InstallWorkerInput {
        host: String, name: String, roots: Vec<String>, capacity: Option<u32>, url: Option<String>,
    }) -> "HostPayload" { host: Shown };
    remove_host(RemoveHostInput { name: String, force: bool }) -> "HostPayload" { host: Identity };
    enrol_worker(EnrolWorkerInput { name: String }) -> Enrolled;
}

fn hosts(all: &[Shown]) -> String {
    let mut table = Table::new([
        "HOST", "KIND", "STATE", "RUNNING", "WAITING", "AGENTS", "AT",
    ]);
    for it in all {
        let agent = |agent: &Agent| match agent.quota.as_ref().and_then(|quota| quota.used_percent)
        {
            Some(used) => format!("{} ({used}% used)", agent.name),
            None => agent.name.to_string(),
        };
        table.row([
            paint::strong(&it.name),
            lowercase(&it.kind),
            if it.problem.is_some() {
                "away"
            } else if it.leads {
                "leading"
            } else {
                "ready"
            }
            .into(),
            format!(
                "{} of {}",
                it.running_turns,
                it.max_running_turns.unwrap_or_default()
            ),
            it.waiting_turns.to_string(),
            Vec::from_iter(it.agents.iter().map(agent)).join(", "),
            Vec::from_iter(
                it.address
                    .iter()
                    .chain(&it.roots)
                    .map(TerminalSafe::on_one_line),
            )
            .join(", "),
        ]);
    }
    let problems = all
        .iter()
        .filter_map(|it| Some(format!("\n\n{}", terminal::with_hint(it.problem.as_ref()?))));
    let unguarded = all.iter().filter_map(|it| {
        Some(format!(
            "\n\n{} has no guard, since {}.",
            it.name,
            it.unguarded_because.as_ref()?.on_one_line()
        ))
    });
    table.fitted() + &String::from_iter(problems.chain(unguarded))
}

/// Shows the key, and asks.
async fn confirmed_key(client: &Client, name: &str) -> Outcome<String> {
    let offered = client.query(KeyQuery { name: name.into() }).await?;
    terminal::note(format!(
        "{name} shows the key {offered}.\nCompare it with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` there."
    ));
    if let Some(keyboard) = Keyboard::at_hand().filter(|_| std::io::stderr().is_terminal()) {
        terminal::note_part("Trust it? [y/N] ");
        if keyboard
            .line()
            .await
            .is_some_and(|typed| typed.trim().eq_ignore_ascii_case("y"))
        {
            return Ok(offered);
        }
    }
    Err(Problem::invalid(
        "no key was pinned",
        format!("if it is right, add `--fingerprint {offered}`."),
    )
    .into())
}

impl Host {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let mutation: Mutation<_> = match self {
            Self::List => {
                return report_list(globals, client.query(HostsQuery {}).await?, hosts, "");
            }
            Self::Ls(Place { name, path }) => {
                return list(globals, &client.query(FolderQuery { name, path }).await?);
            }
            Self::Cat(Place { name, path }) => {
                return print_file(globals, &client.query(FileQuery { name, path }).await?);
            }
            Self::Enrol { name } => {
                let enrolled = client
                    .mutate(EnrolWorkerInput { name: name.clone() })
                    .await?;
                terminal::note(format!(
                    "Give it to `flightdeck worker --name {name}` as FLIGHTDECK_TOKEN. It is shown only now."
                ));
                return globals.report(&enrolled, || enrolled.secret.clone().unwrap_or_default());
            }
            Self::Remove { name, force } => {
                let removed = client
                    .mutate(RemoveHostInput {
                        name: name.clone(),
                        force,
                    })
                    .await?;
                return globals.report(&removed, || format!("Removed {name}."));
            }
            Self::Add(Add {
                name,
                destination,
                port,
                key,
                passphrase,
                password,
                folder,
                capacity,
            }) => {
                let key = key.as_deref().map(api_path).transpose()?;
                let environment = client.environment();
                SetSshHostInput {
                    name,
                    destination,
                    port,
                    key,
                    passphrase,
                    password,
                    folder,
                    capacity,
                    environment,
                }
                .into()
            }
            Self::Pin {
                name,
                fingerprint: Some(fingerprint),
            } => PinHostInput { name, fingerprint }.into(),
            Self::Pin {
                name,
                fingerprint: None,
            } => PinHostInput {
                fingerprint: confirmed_key(&client, &name).await?,
                name,
            }
            .into(),
            Self::Install {
                host,
                name,
                roots,
                capacity,
                url,
            } => InstallWorkerInput {
                host,
                name,
                roots,
                capacity,
                url,
            }
            .into(),
        };
        let host = client.mutate(mutation).await?;
        report(globals, &host, |host| hosts(std::slice::from_ref(host)))
    }
}

fn list(globals: &Globals, entries: &[Entry]) -> Outcome {
    globals.report(&entries, || {
        let mut table = Table::new(["KIND", "BYTES", "NAME"]);
        for it in entries {
            table.row([
                lowercase(&it.kind),
                if it.kind == EntryType::File {
                    it.bytes.clone()
                } else {
                    String::new()
                },
                it.name.on_one_line(),
            ]);
        }
        table.whole()
    })
}

pub(super) fn bytes_of(base64: &str) -> Outcome<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(base64).map_err(|_| {
        Problem::invalid(
            "the server's answer is not base64",
            "install the same version on both sides.",
        )
    })?)
}

pub(super) fn print_file(globals: &Globals, file: &HostFile) -> Outcome {
    if globals.json {
        return terminal::print_json(file);
    }
    if file.cut {
        terminal::warn("this is only its first MiB");
    }
    terminal::print_content(&bytes_of(&file.base64)?)
}
