//! `run`, `launch` and `reassign`: the verbs that start attempts.

use std::collections::HashSet;
use std::path::PathBuf;

use cynic::QueryFragment;
use flightdeck_domain::Code;

use super::review::Gate;
use super::supervise::{Choice, SupervisionInput};
use super::{Target, Waiting, turn, warn_about};
use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::client::{Client, Mutation, VariableInput, mutations};
use crate::failure::{Failure, Outcome, Refusal};
use crate::follow::Follower;
use crate::reply::enums::SupervisionState;
use crate::reply::{Attempt, Flight, Permissions, Priority};
use crate::terminal::{self, TerminalSafe};
use crate::{schema, view};

#[derive(clap::Args)]
pub struct Run {
    /// What the agents are to do. `-` reads it from stdin
    #[arg(value_name = "PROMPT", allow_hyphen_values = true)]
    text: String,
    /// The Flight's title, and the message of its landing. Default: the prompt's first line
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// A higher priority leaves the queue first
    #[arg(long, ignore_case = true)]
    priority: Option<Priority>,
    #[command(flatten)]
    options: LaunchOptions,
}

#[derive(clap::Args)]
pub struct Launch {
    /// A Flight's id, such as F-3M9X
    flight: String,
    /// What these agents are to do. `-` reads it from stdin. Default: the Flight's objective
    #[arg(long, allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten)]
    options: LaunchOptions,
}

#[derive(clap::Args)]
pub struct LaunchOptions {
    /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`. Give it once for each attempt
    #[arg(long = "agent", short, value_name = "AGENT", required = true)]
    agents: Vec<String>,
    /// The branch to start from and land on. Default: the one that is checked out
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Where the attempts run: a host, `any` for one with room, or several with commas between, which are dealt to the
    /// agents in turn. Default: the project's own machine
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// A shell line that each result must pass, besides those of flightdeck.toml. It runs in the folder where it is
    /// given. Give it once for each
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// A folder of tests, laid out as the repository is. Each result must pass them, and no agent can read them
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    hidden_tests: Option<PathBuf>,
    /// An agent that decides between the best results when running their tests does not
    #[arg(long, value_name = "AGENT")]
    judge: Option<String>,
    /// Push each result, and open a draft pull request for it. The Flight keeps this
    #[arg(long, overrides_with = "no_pr")]
    pr: bool,
    /// Do not, whatever the Flight or its forge connection says
    #[arg(long)]
    no_pr: bool,
    /// The connection to publish through. Default: the one that `origin` leads to
    #[arg(long, value_name = "NAME", requires = "pr")]
    forge: Option<String>,
    #[command(flatten)]
    behaviour: Behaviour,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    supervision: Choice,
}

#[derive(clap::Args)]
pub struct Behaviour {
    /// How the agent behaves. `flightdeck profile list` shows the choices
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// When the agent must ask. Default: as the profile says
    #[arg(long, value_name = "MODE", ignore_case = true)]
    pub permissions: Option<Permissions>,
}

#[derive(clap::Args)]
pub struct Reassign {
    #[command(flatten)]
    target: Target,
    /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`
    #[arg(long, short)]
    agent: String,
    /// The machine. Default: the same
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

/// What a [`LaunchOptions`] is launched on.
pub enum Subject {
    NewFlight {
        prompt: String,
        project_path: String,
        title: Option<String>,
        priority: Option<Priority>,
    },
    Flight {
        flight_id: String,
        prompt: Option<String>,
    },
    Issue {
        issue_id: String,
        note: Option<String>,
    },
}

mutations! {
    #[derive(cynic::InputObject)]
    launch_flight(LaunchFlightInput {
        prompt: String, project_path: String, title: Option<String>, priority: Option<Priority>, agents: Vec<String>,
        base_branch: Option<String>, host: Option<String>, publish: Option<bool>, forge: Option<String>,
        profile: Option<String>, permissions: Option<Permissions>, reviewers: Vec<String>, criteria: Vec<String>,
        checks: Vec<String>, supervision: Option<SupervisionInput>, check_folder: String, hidden_tests: Option<String>,
        judge: Option<String>, environment: Option<Vec<VariableInput>>,
    }),
    launch_attempts(LaunchAttemptsInput {
        flight_id: String, prompt: Option<String>, agents: Vec<String>, base_branch: Option<String>,
        host: Option<String>, publish: Option<bool>, forge: Option<String>, profile: Option<String>,
        permissions: Option<Permissions>, reviewers: Vec<String>, criteria: Vec<String>, checks: Vec<String>,
        supervision: Option<SupervisionInput>, check_folder: String, hidden_tests: Option<String>,
        judge: Option<String>, environment: Option<Vec<VariableInput>>,
    }),
    launch_issue(LaunchIssueInput {
        issue_id: String, note: Option<String>, agents: Vec<String>, base_branch: Option<String>, host: Option<String>,
        publish: Option<bool>, forge: Option<String>, profile: Option<String>, permissions: Option<Permissions>,
        reviewers: Vec<String>, criteria: Vec<String>, checks: Vec<String>, supervision: Option<SupervisionInput>,
        check_folder: String, hidden_tests: Option<String>, judge: Option<String>,
        environment: Option<Vec<VariableInput>>,
    }),
    reassign_attempt(ReassignAttemptInput {
        attempt_id: String, agent: String, host: Option<String>, environment: Option<Vec<VariableInput>>,
    }) -> Launched;
}

impl Run {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let prompt = text_or_stdin(self.text)?;
        let path = api_path(&globals.repo())?;
        let subject = Subject::NewFlight {
            prompt,
            project_path: path,
            title: self.title,
            priority: self.priority,
        };
        self.options
            .launch(globals, &globals.connect().await?, subject)
            .await
    }
}

impl Launch {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let prompt = self.prompt.map(text_or_stdin).transpose()?;
        let client = globals.connect().await?;
        let flight_id = client.flight(&self.flight).await?.id;
        self.options
            .launch(globals, &client, Subject::Flight { flight_id, prompt })
            .await
    }
}

impl Reassign {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, old) = self.target.find(globals).await?;
        let input = ReassignAttemptInput {
            attempt_id: old.id,
            agent: self.agent,
            host: self.host,
            environment: client.environment(),
        };
        let new = Launched::by(&client, input.into()).await?.only()?;
        terminal::note(format!(
            "{} takes over from {}.",
            new.short_id, old.short_id
        ));
        turn::see_through(globals, &client, new, Some(1), &self.waiting).await
    }
}

impl LaunchOptions {
    pub async fn launch(self, globals: &Globals, client: &Client, subject: Subject) -> Outcome {
        macro_rules! with_crew {
            ($input:ident { $($own:ident),+ }) => {
                Mutation::from($input {
                    $($own,)+
                    agents: self.agents,
                    base_branch: self.base,
                    host: self.host,
                    publish: (self.pr || self.no_pr).then_some(self.pr),
                    forge: self.forge,
                    profile: self.behaviour.profile,
                    permissions: self.behaviour.permissions,
                    reviewers: self.gate.reviewers,
                    criteria: self.gate.criteria,
                    checks: self.checks,
                    supervision: self.supervision.input()?,
                    check_folder: api_path(&globals.repo())?,
                    hidden_tests: self.hidden_tests.as_deref().map(api_path).transpose()?,
                    judge: self.judge,
                    environment: client.environment(),
                })
            };
        }
        let mutation = match subject {
            Subject::NewFlight {
                prompt,
                project_path,
                title,
                priority,
            } => {
                with_crew!(LaunchFlightInput {
                    prompt,
                    project_path,
                    title,
                    priority
                })
            }
            Subject::Flight { flight_id, prompt } => {
                with_crew!(LaunchAttemptsInput { flight_id, prompt })
            }
            Subject::Issue { issue_id, note } => with_crew!(LaunchIssueInput { issue_id, note }),
        };
        Launched::by(client, mutation)
            .await?
            .see_through(globals, client, &self.waiting)
            .await
    }
}

#[derive(QueryFragment)]
#[cynic(graphql_type = "LaunchPayload")]
pub(super) struct Launched {
    flight: Flight,
    attempts: Vec<Attempt>,
    warnings: Vec<TerminalSafe>,
}

impl Launched {
    pub async fn by(client: &Client, mutation: Mutation<Self>) -> Outcome<Self> {
        let launched = client.mutate(mutation).await?;
        launched.warnings.iter().for_each(terminal::warn);
        Ok(launched)
    }

    /// The attempt of a launch that makes one.
    pub fn only(mut self) -> Result<Attempt, Refusal> {
        self.attempts.pop().ok_or_else(|| {
            Refusal::new(
                Code::Internal,
                "the server started no attempt",
                "look at its log.",
            )
        })
    }

    pub async fn see_through(
        self,
        globals: &Globals,
        client: &Client,
        waiting: &Waiting,
    ) -> Outcome {
        let (flight, succeeded) = match waiting.detach {
            true => (self.flight, true),
            false => self.follow(&globals.follower(client)).await?,
        };
        warn_about(&flight.attempts);
        globals.report(&flight, || view::flight::summary(&flight))?;
        if succeeded {
            return Ok(());
        }
        let hint = format!("`flightdeck show {}` says why.", flight.short_id);
        terminal::refuse(&Refusal::new(
            Code::AgentFailed,
            "no attempt reached review",
            hint,
        ));
        Err(Failure::Reported)
    }

    /// The Flight once these attempts have settled, and whether any of them got to review, even if only for a while.
    pub async fn follow(self, follower: &Follower<'_>) -> Outcome<(Flight, bool)> {
        let count = terminal::counted(self.attempts.len(), "attempt");
        terminal::note(format!("Launched {count} in {}.", self.flight.short_id));
        let mut ours: HashSet<_> = self
            .attempts
            .into_iter()
            .map(|attempt| attempt.id)
            .collect();
        let mut reached_review = false;
        let followed = follower.watch(self.flight, |flight| {
            for attempt in &flight.attempts {
                if attempt
                    .replaces_id
                    .as_ref()
                    .is_some_and(|replaced| ours.contains(replaced))
                {
                    ours.insert(attempt.id.clone());
                }
            }
            let mut attempts = flight
                .attempts
                .iter()
                .filter(|attempt| ours.contains(&attempt.id));
            reached_review |= attempts.clone().any(Attempt::has_result);
            attempts.all(|attempt| attempt.settled)
                && (flight.settled || flight.supervision.state != SupervisionState::Running)
        });
        let flight = followed.await?;
        match follower.await_ranking(&flight.id).await {
            Err(Failure::Refused(refusal)) if refusal.is(Code::NotFound) => {
                Ok((flight, reached_review))
            }
            ranked => Ok((ranked?, reached_review)),
        }
    }
}
