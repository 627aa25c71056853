//! `supervise`: a Flight's policy, and the default one.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::budget::usd;
use super::{OneFlight, Waiting, warn_about};
use crate::arguments::{Globals, api_path};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::reply::{Flight, Policy};
use crate::view;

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
    supervision: Option<Mode>,
    #[command(flatten)]
    bounds: Bounds,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Mode {
    /// You launch, retry and accept
    Assisted,
    /// As `flightdeck supervise default` says
    #[value(name = "default")]
    SettingsDefault,
    /// Within the bounds below, which start from the default ones
    Yolo,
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

impl Bounds {
    /// Null when none is given.
    fn input(&self) -> Outcome<Value> {
        let roots =
            self.roots.as_ref().map(|roots| roots.iter().map(|root| api_path(root)).collect::<Result<Vec<_>, _>>());
        let input = json!({
            "maxTotalCostUsd": self.max_cost, "maxDurationMinutes": self.max_minutes, "maxRetriesPerTask": self.max_retries,
            "maxReviewRounds": self.max_rounds, "maxConcurrentAgents": self.max_agents,
            "autoRecovery": is_on(self.recovery), "autoReviewRemediation": is_on(self.remediation),
            "autoRunTaskGraph": is_on(self.task_graph), "allowedRoots": roots.transpose()?, "allowedHosts": self.hosts,
            "allowDraftPrPublishing": is_on(self.draft_prs),
            "toolPosture": is_on(self.unattended_tools).map(|on| if on { "ALLOW_IN_PROJECT" } else { "APPROVAL_GATED" }),
        });
        Ok(if input.as_object().is_some_and(|fields| fields.values().all(Value::is_null)) {
            Value::Null
        } else {
            input
        })
    }
}

impl Choice {
    /// For a launch. Bounds alone do not turn autonomy on: the server refuses them.
    pub fn input(&self) -> Outcome<Value> {
        let policy = self.bounds.input()?;
        let mode = self.supervision.or((!policy.is_null()).then_some(Mode::Assisted));
        Ok(mode.map_or(Value::Null, |mode| json!({ "mode": mode, "policy": policy })))
    }
}

impl Supervise {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let flight = match self {
            Self::Set { target, choice, waiting } => {
                let supervision =
                    json!({ "mode": choice.supervision.unwrap_or(Mode::Yolo), "policy": choice.bounds.input()? });
                let flight = client
                    .equip_flight("superviseFlight", &target.flight, json!({ "supervision": supervision }))
                    .await?;
                return follow(globals, &client, flight, &waiting).await;
            }
            Self::Play { target, waiting } => {
                let flight = client
                    .change_flight("playSupervision", &target.flight, json!({ "environment": client.environment() }))
                    .await?;
                return follow(globals, &client, flight, &waiting).await;
            }
            Self::Show(target) => client.flight(&target.flight).await?,
            Self::Pause(target) => client.change_flight("pauseSupervision", &target.flight, json!({})).await?,
            Self::Stop(target) => {
                let flight = client.change_flight("stopSupervision", &target.flight, json!({})).await?;
                globals.follower(&client).watch_quietly(flight, |it| it.settled).await?
            }
            Self::Default { autonomous, bounds } => {
                return default(globals, &client, is_on(autonomous), bounds.input()?).await;
            }
        };
        globals.report(&flight, || {
            view::sections([view::flight::heading(&flight), view::supervision::page(&flight.supervision)])
        })
    }
}

async fn follow(globals: &Globals, client: &Client, mut flight: Flight, waiting: &Waiting) -> Outcome {
    if !waiting.detach && flight.supervision.policy.is_some() {
        flight = globals.follower(client).watch(flight, |it| it.settled).await?;
    }
    warn_about(&flight.attempts);
    globals.report(&flight, || view::flight::summary(&flight))?;
    if flight.supervision.hard_stop.is_some() { Err(Failure::Reported) } else { Ok(()) }
}

async fn default(globals: &Globals, client: &Client, autonomous: Option<bool>, policy: Value) -> Outcome {
    const FIELDS: &str = "supervisionDefault { autonomous policy { ...PolicyParts } }";
    #[derive(Serialize, Deserialize)]
    struct Default {
        autonomous: bool,
        policy: Policy,
    }
    let default: Default = match autonomous.is_none() && policy.is_null() {
        true => client.query(&format!("{{ {FIELDS} }}"), json!({})).await?,
        false => {
            client
                .mutate_for("setSupervisionDefault", json!({ "autonomous": autonomous, "policy": policy }), FIELDS)
                .await?
        }
    };
    let meaning = if default.autonomous {
        "The default is this policy."
    } else {
        "The default is to be assisted. YOLO starts from this policy."
    };
    globals.report(&default, || view::sections([meaning.into(), view::supervision::policy(&default.policy)]))
}
