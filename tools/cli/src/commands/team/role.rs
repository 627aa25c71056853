//! `role`: the members of a project's team.

use std::io::IsTerminal;

use cynic::{InputObject, QueryFragment};
use flightdeck_domain::{Code, Problem};

use super::content::{MessagePosted, post};
use super::settings::{RESETTABLE, Settings};
use crate::arguments::Globals;
use crate::client::{Client, Mutation, VariableInput, mutations, query};
use crate::commands::printing::{here, report, report_list};
use crate::failure::Outcome;
use crate::reply::enums::RoleTemplate;
use crate::reply::team::{self, ProposedRole};
use crate::schema;
use crate::terminal::{self, Keyboard, TerminalSafe};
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
        #[arg(long, value_name = "SETTING", value_parser = RESETTABLE.map(|(flag, _)| flag))]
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
        roles: Vec<ProposedRoleInput>,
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

#[derive(clap::Args)]
pub struct OneRole {
    /// Its name
    pub(super) name: String,
}

#[derive(Clone, InputObject)]
pub struct ProposedRoleInput {
    name: String,
    template: Option<RoleTemplate>,
    agent: String,
}

#[derive(QueryFragment)]
pub(super) struct RolePayload {
    role: team::Role,
    warnings: Vec<TerminalSafe>,
}

/// A team's roles, and whether the manager has proposed more.
#[derive(QueryFragment)]
#[cynic(graphql_type = "Team")]
struct Roster {
    roles: Vec<team::Role>,
    proposal: Option<OpenProposal>,
}

#[derive(QueryFragment)]
#[cynic(graphql_type = "TeamProposal")]
struct OpenProposal {
    #[cynic(rename = "messageId")]
    _message_id: String,
}

#[derive(QueryFragment)]
struct TeamProposal {
    message_id: String,
    roles: Vec<ProposedRole>,
}

query!(RosterQuery { project: String } => team(project: $project): Roster);
query! {
    RoleQuery { project: String, name: String } =>
    team(project: $project) on "Team" { role(name: $name): team::Role }
}
query!(ProposalQuery { project: String } => team(project: $project) on "Team" { proposal: Option<TeamProposal> });
mutations! {
    #[derive(cynic::InputObject)]
    enable_role(EnableRoleInput { project: String, name: String, enabled: bool }),
    reorder_queue(ReorderQueueInput { project: String, name: String, first: Vec<String> }),
    reset_role(ResetRoleInput { project: String, name: String }),
    remove_role(RemoveRoleInput { project: String, name: String, cancel: bool }) -> RolePayload;
    propose_team(ProposeTeamInput { reason: String, roles: Vec<ProposedRoleInput> }) -> MessagePosted;
    settle_proposal(SettleProposalInput {
        project: String, message_id: String, confirm: bool, environment: Option<Vec<VariableInput>>,
    }) -> "RolesPayload" { roles: Vec<team::Role> };
}

fn proposed(typed: &str) -> Result<ProposedRoleInput, String> {
    let (name, agent) = typed
        .split_once('=')
        .ok_or("write it as in `qa/tester=codex`")?;
    let (name, template) = name
        .split_once('/')
        .map_or((name, None), |(name, template)| (name, Some(template)));
    let template = template
        .map(|typed| <RoleTemplate as clap::ValueEnum>::from_str(typed, true))
        .transpose()?;
    Ok(ProposedRoleInput {
        name: name.into(),
        template,
        agent: agent.into(),
    })
}

pub(super) async fn list(
    globals: &Globals,
    client: &Client,
    keep: fn(&team::Role) -> bool,
    none: &str,
) -> Outcome {
    let Roster { roles, proposal } = client
        .query(RosterQuery {
            project: here(globals)?,
        })
        .await?;
    report_list(
        globals,
        roles.into_iter().filter(keep).collect(),
        view::roles,
        none,
    )?;
    if proposal.is_some() {
        terminal::note(
            "\nThe manager has proposed further roles. `flightdeck role confirm` shows them.",
        );
    }
    Ok(())
}

pub(super) async fn change(
    globals: &Globals,
    client: &Client,
    mutation: Mutation<RolePayload>,
) -> Outcome {
    let RolePayload { role, warnings } = client.mutate(mutation).await?;
    warnings.iter().for_each(terminal::warn);
    report(globals, &role, view::role)
}

impl Role {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let mutation = match self {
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
                let role = client
                    .query(RoleQuery {
                        project: here(globals)?,
                        name,
                    })
                    .await?;
                return report(globals, &role, view::role);
            }
            Self::Propose { reason, roles } => {
                let message = post(&client, ProposeTeamInput { reason, roles }.into()).await?;
                return report(globals, &message, view::message);
            }
            Self::Confirm { yes } => return settle(globals, &client, true, yes).await,
            Self::Decline => return settle(globals, &client, false, true).await,
            Self::Add {
                name,
                agent,
                settings,
            } => settings.add_role((globals, &client), name, agent)?,
            Self::Set {
                target,
                agent,
                settings,
                reset,
            } => settings.change_role((globals, &client), target.name, agent, &reset)?,
            Self::Enable(OneRole { name }) => EnableRoleInput {
                project: here(globals)?,
                name,
                enabled: true,
            }
            .into(),
            Self::Disable(OneRole { name }) => EnableRoleInput {
                project: here(globals)?,
                name,
                enabled: false,
            }
            .into(),
            Self::Reorder { target, calls } => ReorderQueueInput {
                project: here(globals)?,
                name: target.name,
                first: calls,
            }
            .into(),
            Self::Reset(OneRole { name }) => ResetRoleInput {
                project: here(globals)?,
                name,
            }
            .into(),
            Self::Remove { target, cancel } => RemoveRoleInput {
                project: here(globals)?,
                name: target.name,
                cancel,
            }
            .into(),
        };
        change(globals, &client, mutation).await
    }
}

async fn settle(globals: &Globals, client: &Client, confirm: bool, is_sure: bool) -> Outcome {
    let Some(TeamProposal { message_id, roles }) = client
        .query(ProposalQuery {
            project: here(globals)?,
        })
        .await?
    else {
        return Err(Problem::new(
            Code::NotFound,
            "no proposal waits",
            "ask the manager for one.",
        )
        .into());
    };
    if !is_sure {
        terminal::note(view::proposal(&roles));
        let mut typed = None;
        if let Some(keyboard) = Keyboard::at_hand().filter(|_| std::io::stderr().is_terminal()) {
            terminal::note_part("Add them? [y/N] ");
            typed = keyboard.line().await;
        }
        if !typed.is_some_and(|typed| typed.trim().eq_ignore_ascii_case("y")) {
            return Err(Problem::invalid(
                "no role was added",
                "`flightdeck role confirm --yes` adds them.",
            )
            .into());
        }
    }
    let input = SettleProposalInput {
        project: here(globals)?,
        message_id,
        confirm,
        environment: client.environment(),
    };
    report_list(
        globals,
        client.mutate(input).await?,
        view::roles,
        "Declined.",
    )
}
