//! `supervise`: a Flight's policy, and the default one.

use std::path::PathBuf;

use cynic::{InputObject, QueryFragment};
use serde::Serialize;

use super::budget::usd;
use super::{OneFlight, Waiting, warn_about};
use crate::arguments::{Globals, api_path};
use crate::client::{Client, VariableInput, mutations, query};
use crate::failure::{Failure, Outcome};
use crate::reply::enums::{SupervisionMode, ToolPosture};
use crate::reply::{Flight, Policy, WarnedFlight};
use crate::{schema, view};

#[derive(clap::Subcommand)]
pub enum Supervise {
    /// Set a Flight's supervision, which is YOLO unless you name another, and follow it. Exits 1 at a hard stop
    Set {
        #[command(flatten)]
        target: OneFlight,
        #[command(flatten)]
        waiting: Waiting,
        #[command(flatten)]
        choice: Choice,
    },
    /// Show a Flight's policy, what is left of its bounds, and what it did last
    Show(OneFlight),
    /// Let a policy go on after a pause, a stop or a restart, and follow it. Exits 1 at a hard stop
    Play {
        #[command(flatten)]
        target: OneFlight,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Keep a policy from starting anything. Agents that are at work go on
    Pause(OneFlight),
    /// End a policy's work, and every turn and review in its Flight. Their work is saved
    Stop(OneFlight),
    /// Show or change the default policy, which YOLO starts from too
    Default {
        /// Whether `--supervision default` copies this policy. Otherwise it is to be assisted
        #[arg(long, value_name = "SWITCH")]
        autonomous: Option<Switch>,
        #[command(flatten)]
        bounds: Bounds,
    },
}

#[derive(clap::Args)]
#[command(next_help_heading = "Supervision")]
pub struct Choice {
    /// How far the Flight runs by itself
    #[arg(long, value_name = "MODE", ignore_case = true)]
    supervision: Option<SupervisionMode>,
    #[command(flatten)]
    bounds: Bounds,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Switch {
    On,
    Off,
}

#[derive(clap::Args)]
pub struct Bounds {
    /// The most that the whole Flight may cost
    #[arg(long, value_name = "USD", value_parser = usd)]
    max_cost: Option<String>,
    /// How long the policy may run
    #[arg(long, value_name = "N")]
    max_minutes: Option<u32>,
    /// Relaunches and conflicts for each task or attempt
    #[arg(long, value_name = "N")]
    max_retries: Option<u32>,
    /// How often each is handed failed checks or findings
    #[arg(long, value_name = "N")]
    max_rounds: Option<u32>,
    /// How many agents may work at once
    #[arg(long, value_name = "N")]
    max_agents: Option<u32>,
    /// Relaunch what failed, and hand conflicts back
    #[arg(long, value_name = "SWITCH")]
    recovery: Option<Switch>,
    /// Hand failed checks and findings back
    #[arg(long, value_name = "SWITCH")]
    remediation: Option<Switch>,
    /// Launch the tasks that are ready
    #[arg(long, value_name = "SWITCH")]
    task_graph: Option<Switch>,
    /// Let it publish draft pull requests
    #[arg(long, value_name = "SWITCH")]
    draft_prs: Option<Switch>,
    /// Let its agents run commands without asking
    #[arg(long, value_name = "SWITCH")]
    unattended_tools: Option<Switch>,
    /// A folder that the project may lie in. Give it once for each
    #[arg(long = "allow-root", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    roots: Option<Vec<PathBuf>>,
    /// A host that its attempts may run on. Give it once for each
    #[arg(long = "allow-host", value_name = "NAME")]
    hosts: Option<Vec<String>>,
}

pub fn is_on(switch: Option<Switch>) -> Option<bool> {
    switch.map(|switch| switch == Switch::On)
}

#[derive(Default, PartialEq, InputObject)]
struct PolicyInput {
    max_total_cost_usd: Option<String>,
    max_duration_minutes: Option<u32>,
    max_retries_per_task: Option<u32>,
    max_review_rounds: Option<u32>,
    max_concurrent_agents: Option<u32>,
    auto_recovery: Option<bool>,
    auto_review_remediation: Option<bool>,
    auto_run_task_graph: Option<bool>,
    allowed_roots: Option<Vec<String>>,
    allowed_hosts: Option<Vec<String>>,
    allow_draft_pr_publishing: Option<bool>,
    tool_posture: Option<ToolPosture>,
}

#[derive(InputObject)]
pub struct SupervisionInput {
    mode: SupervisionMode,
    policy: Option<PolicyInput>,
}

#[derive(Serialize, QueryFragment)]
struct SupervisionDefault {
    autonomous: bool,
    policy: Policy,
}

query!(DefaultQuery {} => supervision_default: SupervisionDefault);
mutations! {
    #[derive(cynic::InputObject)]
    supervise_flight(SuperviseFlightInput {
        flight_id: String, supervision: SupervisionInput, environment: Option<Vec<VariableInput>>,
    }) -> WarnedFlight;
    play_supervision(PlaySupervisionInput { flight_id: String, environment: Option<Vec<VariableInput>> }),
    pause_supervision(PauseSupervisionInput { flight_id: String }),
    stop_supervision(StopSupervisionInput { flight_id: String }) -> "FlightPayload" { flight: Flight };
    set_supervision_default(SetSupervisionDefaultInput { autonomous: Option<bool>, policy: Option<PolicyInput> })
        -> "SupervisionDefaultPayload" { supervision_default: SupervisionDefault };
}

impl Bounds {
    /// `None` when none is given.
    fn input(self) -> Outcome<Option<PolicyInput>> {
        let roots = self.roots.map(|roots| {
            roots
                .iter()
                .map(|root| api_path(root))
                .collect::<Result<Vec<_>, _>>()
        });
        let posture = |on| {
            if on {
                ToolPosture::AllowInProject
            } else {
                ToolPosture::ApprovalGated
            }
        };
        let input = PolicyInput {
            max_total_cost_usd: self.max_cost,
            max_duration_minutes: self.max_minutes,
            max_retries_per_task: self.max_retries,
            max_review_rounds: self.max_rounds,
            max_concurrent_agents: self.max_agents,
            auto_recovery: is_on(self.recovery),
            auto_review_remediation: is_on(self.remediation),
            auto_run_task_graph: is_on(self.task_graph),
            allowed_roots: roots.transpose()?,
            allowed_hosts: self.hosts,
            allow_draft_pr_publishing: is_on(self.draft_prs),
            tool_posture: is_on(self.unattended_tools).map(posture),
        };
        Ok((input != PolicyInput::default()).then_some(input))
    }
}

impl Choice {
    /// For a launch. Bounds alone do not turn autonomy on: the server refuses them.
    pub fn input(self) -> Outcome<Option<SupervisionInput>> {
        let policy = self.bounds.input()?;
        let mode = self
            .supervision
            .or(policy.is_some().then_some(SupervisionMode::Assisted));
        Ok(mode.map(|mode| SupervisionInput { mode, policy }))
    }
}

impl Supervise {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let id_of =
            async |target: OneFlight| client.flight(&target.flight).await.map(|flight| flight.id);
        let flight = match self {
            Self::Set {
                target,
                choice,
                waiting,
            } => {
                let supervision = SupervisionInput {
                    mode: choice.supervision.unwrap_or(SupervisionMode::Yolo),
                    policy: choice.bounds.input()?,
                };
                let flight_id = id_of(target).await?;
                let flight = client
                    .equip_flight(SuperviseFlightInput {
                        flight_id,
                        supervision,
                        environment: client.environment(),
                    })
                    .await?;
                return follow(globals, &client, flight, &waiting).await;
            }
            Self::Play { target, waiting } => {
                let flight_id = id_of(target).await?;
                let flight = client
                    .mutate(PlaySupervisionInput {
                        flight_id,
                        environment: client.environment(),
                    })
                    .await?;
                return follow(globals, &client, flight, &waiting).await;
            }
            Self::Show(target) => client.flight(&target.flight).await?,
            Self::Pause(target) => {
                client
                    .mutate(PauseSupervisionInput {
                        flight_id: id_of(target).await?,
                    })
                    .await?
            }
            Self::Stop(target) => {
                let flight = client
                    .mutate(StopSupervisionInput {
                        flight_id: id_of(target).await?,
                    })
                    .await?;
                globals
                    .follower(&client)
                    .watch_quietly(flight, |it| it.settled)
                    .await?
            }
            Self::Default { autonomous, bounds } => {
                return default(globals, &client, is_on(autonomous), bounds.input()?).await;
            }
        };
        globals.report(&flight, || {
            view::sections([
                view::flight::heading(&flight),
                view::supervision::page(&flight.supervision),
            ])
        })
    }
}

async fn follow(
    globals: &Globals,
    client: &Client,
    mut flight: Flight,
    waiting: &Waiting,
) -> Outcome {
    if !waiting.detach && flight.supervision.policy.is_some() {
        flight = globals
            .follower(client)
            .watch(flight, |it| it.settled)
            .await?;
    }
    warn_about(&flight.attempts);
    globals.report(&flight, || view::flight::summary(&flight))?;
    if flight.supervision.hard_stop.is_some() {
        Err(Failure::Reported)
    } else {
        Ok(())
    }
}

async fn default(
    globals: &Globals,
    client: &Client,
    autonomous: Option<bool>,
    policy: Option<PolicyInput>,
) -> Outcome {
    let default = match autonomous.is_none() && policy.is_none() {
        true => client.query(DefaultQuery {}).await?,
        false => {
            client
                .mutate(SetSupervisionDefaultInput { autonomous, policy })
                .await?
        }
    };
    let meaning = if default.autonomous {
        "The default is this policy."
    } else {
        "The default is to be assisted. YOLO starts from this policy."
    };
    globals.report(&default, || {
        view::sections([meaning.into(), view::supervision::policy(&default.policy)])
    })
}
