//! `role`: the members of a project's team.

use std::io::IsTerminal;

use flightdeck_domain::{Code, Problem};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{read, warned};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, unreadable};
use crate::commands::printing::{here, report, report_list};
use crate::failure::Outcome;
use crate::reply::Permissions;
use crate::reply::team::ProposedRole;
use crate::terminal::{self, Keyboard};
use crate::view::team as view;

#[derive(clap::Subcommand)]
pub enum Role {
    /// List the project's roles and peers, with whether each can take a call
    List,
    /// Show a role, and its queue
    Show(OneRole),
    /// Add a role. Its agent gets this shell's environment
    Add {
        /// 1 to 32 letters and digits, with `_` or `-` between them
        name: String,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`
        #[arg(long, short)]
        agent: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change a role from its next turn on, and hand it this shell's environment
    Set {
        #[command(flatten)]
        target: OneRole,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`
        #[arg(long, short)]
        agent: Option<String>,
        #[command(flatten)]
        settings: Settings,
        /// Take a setting away. Give it once for each
        #[arg(long, value_name = "SETTING", value_parser = RESETTABLE)]
        reset: Vec<String>,
    },
    /// Let a role take calls again
    Enable(OneRole),
    /// Have a role refuse calls. It finishes its turn, and keeps its queue
    Disable(OneRole),
    /// Move calls to the front of a role's queue
    Reorder {
        #[command(flatten)]
        target: OneRole,
        /// Such as K-7K2Q, in the order that they are to have
        #[arg(required = true)]
        calls: Vec<String>,
    },
    /// Have a role's next call start from the tip of its base. Its work stays in a delivery
    Reset(OneRole),
    /// Take a role off the team. Its work stays in a delivery
    Remove {
        #[command(flatten)]
        target: OneRole,
        /// Cancel its open calls, which otherwise refuse this
        #[arg(long)]
        cancel: bool,
    },
    /// For the manager: ask the user to add roles
    Propose {
        /// Why
        #[arg(allow_hyphen_values = true)]
        reason: String,
        /// One role. Give it once for each
        #[arg(long = "role", value_name = "NAME[/TEMPLATE]=AGENT", required = true, value_parser = proposed)]
        roles: Vec<Value>,
    },
    /// Show the roles that the manager has proposed, and add them
    Confirm {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Turn the manager's proposal down
    Decline,
}

const RESETTABLE: [&str; 9] =
    ["effort", "profile", "permissions", "template", "responsibility", "instructions", "repository", "base", "shared"];

#[derive(clap::Args)]
pub struct OneRole {
    /// Its name
    pub(super) name: String,
}

#[derive(clap::Args)]
pub struct Settings {
    /// What it starts from. A project has one manager
    #[arg(long, short, ignore_case = true)]
    template: Option<Template>,
    /// How hard its model is asked to think
    #[arg(long, ignore_case = true)]
    effort: Option<Effort>,
    /// How it behaves. Default: its template's
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// When it must ask. Default: as the profile says
    #[arg(long, value_name = "MODE", ignore_case = true)]
    permissions: Option<Permissions>,
    /// What the others are told that it is for
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    responsibility: Option<String>,
    /// Added to its system prompt. `-` reads them from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    instructions: Option<String>,
    /// One of the project's further repositories to work in
    #[arg(long, value_name = "NAME")]
    repository: Option<String>,
    /// The branch that its worktree starts from. Default: the one that is checked out
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Work in the repository's own checkout, where nothing is saved in snapshots, in place of a worktree
    #[arg(long)]
    shared: bool,
    /// Where it runs. Default: the server's machine
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Template {
    Manager,
    Planner,
    Developer,
    Reviewer,
    Tester,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Effort {
    Low,
    Medium,
    High,
}

fn proposed(typed: &str) -> Result<Value, String> {
    let (name, agent) = typed.split_once('=').ok_or("write it as in `qa/tester=codex`")?;
    let (name, template) = name.split_once('/').map_or((name, None), |(name, template)| (name, Some(template)));
    let template = template.map(|typed| <Template as clap::ValueEnum>::from_str(typed, true)).transpose()?;
    Ok(json!({ "name": name, "template": template, "agent": agent }))
}

impl Settings {
    /// `input`, with what is given or `reset`, the project and this shell's environment.
    pub(super) fn added_to(
        self,
        (globals, client): (&Globals, &Client),
        mut input: Value,
        reset: &[String],
    ) -> Outcome<Value> {
        for (flag, field, value) in [
            ("template", "template", json!(self.template)),
            ("effort", "effort", json!(self.effort)),
            ("profile", "profile", json!(self.profile)),
            ("permissions", "permissions", json!(self.permissions)),
            ("responsibility", "responsibility", json!(self.responsibility)),
            ("instructions", "instructions", json!(self.instructions.map(text_or_stdin).transpose()?)),
            ("repository", "repository", json!(self.repository)),
            ("base", "baseBranch", json!(self.base)),
            ("host", "host", json!(self.host)),
        ] {
            if !value.is_null() || reset.iter().any(|reset| reset == flag) {
                input[field] = value;
            }
        }
        input["shared"] = json!((self.shared || reset.iter().any(|reset| reset == "shared")).then_some(self.shared));
        (input["project"], input["environment"]) = (json!(here(globals)?), client.environment());
        Ok(input)
    }
}

pub(super) async fn list(globals: &Globals, client: &Client, keep: fn(&Value) -> bool, none: &str) -> Outcome {
    let team = read(globals, client, "roles { ...RoleParts } proposal { messageId }").await?;
    let roles = team["roles"].as_array().into_iter().flatten().filter(|role| keep(role)).cloned();
    report_list(globals, roles.collect(), view::roles, none)?;
    if team["proposal"].is_object() {
        terminal::note("\nThe manager has proposed further roles. `flightdeck role confirm` shows them.");
    }
    Ok(())
}

pub(super) async fn change(globals: &Globals, client: &Client, mutation: &str, mut input: Value) -> Outcome {
    input["project"] = json!(here(globals)?);
    report(globals, &warned(client, mutation, input, ("role", "...RoleParts")).await?, view::role)
}

impl Role {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (mutation, input) = match self {
            Self::List => {
                return list(
                    globals,
                    &client,
                    |_| true,
                    "No roles. `flightdeck role add NAME --agent AGENT` makes one.",
                )
                .await;
            }
            Self::Show(OneRole { name }) => {
                let query = "query($project: String, $name: String!) { team(project: $project) { role(name: $name) { ...RoleParts } } }";
                let team: Value = client.query(query, json!({ "project": here(globals)?, "name": name })).await?;
                return report(globals, &team["role"], view::role);
            }
            Self::Propose { reason, roles } => {
                let message = warned(
                    &client,
                    "proposeTeam",
                    json!({ "reason": reason, "roles": roles }),
                    ("message", "...ChatParts"),
                );
                return report(globals, &message.await?, view::message);
            }
            Self::Confirm { yes } => return settle(globals, &client, true, yes).await,
            Self::Decline => return settle(globals, &client, false, true).await,
            Self::Add { name, agent, settings } => {
                ("addRole", settings.added_to((globals, &client), json!({ "name": name, "agent": agent }), &[])?)
            }
            Self::Set { target, agent, settings, reset } => (
                "changeRole",
                settings.added_to((globals, &client), json!({ "name": target.name, "agent": agent }), &reset)?,
            ),
            Self::Enable(target) => ("enableRole", json!({ "name": target.name, "enabled": true })),
            Self::Disable(target) => ("enableRole", json!({ "name": target.name, "enabled": false })),
            Self::Reorder { target, calls } => ("reorderQueue", json!({ "name": target.name, "first": calls })),
            Self::Reset(target) => ("resetRole", json!({ "name": target.name })),
            Self::Remove { target, cancel } => ("removeRole", json!({ "name": target.name, "cancel": cancel })),
        };
        change(globals, &client, mutation, input).await
    }
}

async fn settle(globals: &Globals, client: &Client, confirm: bool, is_sure: bool) -> Outcome {
    let proposal = read(globals, client, "proposal { messageId roles { name agent template responsibility } }").await?
        ["proposal"]
        .take();
    if proposal.is_null() {
        return Err(Problem::new(Code::NotFound, "no proposal waits", "ask the manager for one.").into());
    }
    if !is_sure {
        terminal::note(view::proposal(&Vec::<ProposedRole>::deserialize(&proposal["roles"]).map_err(unreadable)?));
        let mut typed = None;
        if let Some(keyboard) = Keyboard::at_hand().filter(|_| std::io::stderr().is_terminal()) {
            terminal::note_part("Add them? [y/N] ");
            typed = keyboard.line().await;
        }
        if !typed.is_some_and(|typed| typed.trim().eq_ignore_ascii_case("y")) {
            return Err(Problem::invalid("no role was added", "`flightdeck role confirm --yes` adds them.").into());
        }
    }
    let input = json!({ "project": here(globals)?, "messageId": proposal["messageId"], "confirm": confirm, "environment": client.environment() });
    report_list(
        globals,
        client.mutate_for("settleProposal", input, "roles { ...RoleParts }").await?,
        view::roles,
        "Declined.",
    )
}
