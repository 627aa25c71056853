//! Runs a recipe's setup and teardown commands under runners.
//!
//! Each run's id is made from what it is for. So after a restart a command that has run is found, and not run again.

use std::time::Duration;

use flightdeck_adapters::agent::decode;
use flightdeck_adapters::host::without_colour;
use flightdeck_adapters::runner::{Exit, RunInput, RunSpec, RunState, RunStatus, Runs, Spool};
use flightdeck_domain::worktree::{Recipe, Worktree};
use flightdeck_domain::{Code, Problem, RunId, Text, headline};
use flightdeck_projections::Shared;

use super::Place;
use crate::reconcile::Pace;
use crate::{App, Result};

/// How much of the end of each command's stdout, and of its stderr, is kept.
const KEPT_OUTPUT: u64 = 32 * 1024;
const QUOTED_LINES: usize = 10;

#[derive(Clone, Copy, Debug)]
pub(super) enum Chore {
    Setup,
    Teardown,
    LandingSetup,
    LandingTeardown,
}

impl Chore {
    fn is_setup(self) -> bool {
        matches!(self, Self::Setup | Self::LandingSetup)
    }

    fn round(self, worktree: &Worktree) -> u32 {
        if matches!(self, Self::Setup | Self::Teardown) { worktree.round } else { worktree.builds }
    }

    /// The start of the ids of this chore's runs, in any round.
    fn prefix(self, worktree: &Shared<Worktree>) -> String {
        format!("{}-{self:?}-", worktree.id)
    }

    fn failure(self, line: &Text, how: &str, said: &str) -> Problem {
        let (code, which, hint) = match self {
            Self::Setup => (
                Code::SetupFailed,
                "setup",
                "fix the cause and run `flightdeck resume <id>`. If the command is wrong, commit a new flightdeck.toml and launch again.",
            ),
            Self::LandingSetup => {
                (Code::SetupFailed, "setup", "fix the cause, then run `flightdeck land <id>`. Nothing was changed.")
            }
            Self::Teardown | Self::LandingTeardown => {
                (Code::TeardownFailed, "teardown", "clear up by hand whatever it should have.")
            }
        };
        let said = without_colour(said);
        let lines: Vec<_> = said.trim_end().lines().collect();
        let quoted: String = lines[lines.len().saturating_sub(QUOTED_LINES)..]
            .iter()
            .map(|line| format!("\n  {}", headline(line, 300)))
            .collect();
        Problem::new(code, format!("the {which} command `{}` {how}{quoted}", headline(line.inline(), 200)), hint)
    }
}

pub(crate) fn owns_run(worktree: &Shared<Worktree>, run: &RunId) -> bool {
    run.as_str().starts_with(&worktree.id)
}

pub(super) struct Chored {
    pub result: Result<()>,
    /// Each command with the end of what it printed. `None` when there were no commands.
    pub output: Option<Text>,
}

impl App {
    /// Setup stops at the first command that fails. Teardown runs them all, and tells of the first failure.
    pub(super) async fn run_chore(&self, worktree: &Shared<Worktree>, chore: Chore, place: &Place) -> Result<Chored> {
        let Recipe { setup, teardown, timeout_seconds, .. } = &worktree.plan.recipe;
        let lines = if chore.is_setup() { setup } else { teardown };
        if lines.is_empty() {
            return Ok(Chored { result: Ok(()), output: None });
        }
        let _slot = if chore.is_setup() { self.setup_slots.acquire().await.ok() } else { None };
        let host = self.hosts.get(&worktree.plan.host);
        let (mut result, mut output) = (Ok(()), String::new());
        for (index, line) in lines.iter().enumerate() {
            let run = RunId::from(format!("{}{}-{index}", chore.prefix(worktree), chore.round(worktree)));
            let spec = RunSpec {
                program: "/bin/sh".into(),
                args: vec!["-c".into(), "--".into(), line.inline().into()],
                cwd: place.path.clone(),
                environment: place.environment.clone(),
                timeout: Some(Duration::from_secs((*timeout_seconds).into())),
            };
            let (failure, said) = match run_to_end(host.runs(), &run, &spec).await {
                Ok(status) => {
                    (describe_failure(&status.state, *timeout_seconds), read_tails(host.runs(), &run, &status).await?)
                }
                Err(problem) => (Some(format!("could not be run: {problem}")), String::new()),
            };
            let said = flightdeck_adapters::model::Secrets::of(&place.environment, |_| false).hide_in(&said);
            output.push_str(&format!("$ {}\n{said}", line.inline()));
            if let Some(how) = failure {
                result = result.and(Err(chore.failure(line, &how, &said)));
                if chore.is_setup() {
                    break;
                }
            }
        }
        Ok(Chored { result, output: Some(self.texts.keep(output).await?) })
    }

    /// Ends and forgets the runs of these chores, so that they would run afresh.
    pub(super) async fn discard_chores(&self, worktree: &Shared<Worktree>, chores: &[Chore]) -> Result<()> {
        let Recipe { setup, teardown, .. } = &worktree.plan.recipe;
        if setup.is_empty() && teardown.is_empty() {
            return Ok(());
        }
        let host = self.hosts.get(&worktree.plan.host);
        for run in host.runs().list().await? {
            if chores.iter().any(|chore| run.as_str().starts_with(&chore.prefix(worktree))) {
                host.runs().discard(&run).await?;
            }
        }
        Ok(())
    }
}

pub(super) async fn run_to_end(runs: &dyn Runs, run: &RunId, spec: &RunSpec) -> Result<RunStatus> {
    runs.start(run, spec).await?;
    // A command that asks a question gets the end of its input, rather than waiting for its timeout.
    runs.send(run, 1, &RunInput { bytes: Vec::new(), last: true }).await?;
    let mut pace = Pace::new();
    loop {
        let status = runs.status(run).await?;
        match status.state {
            RunState::Running => pace.rest().await,
            RunState::Lost => return Ok(runs.stop(run).await.map(|()| status)?),
            RunState::Absent | RunState::Ended(_) => return Ok(status),
        }
    }
}

fn describe_failure(state: &RunState, timeout_seconds: u32) -> Option<String> {
    Some(match state {
        RunState::Ended(Exit::Code(0)) => return None,
        RunState::Ended(Exit::Code(code)) => format!("exited with code {code}"),
        RunState::Ended(Exit::Signal(signal)) => format!("was ended by signal {signal}"),
        RunState::Ended(Exit::TimedOut) => format!("did not finish within {timeout_seconds} seconds"),
        RunState::Ended(Exit::Overflowed) => flightdeck_adapters::runner::OVERFLOWED.into(),
        RunState::Ended(Exit::NotStarted { reason, .. }) => format!("could not be started: {reason}"),
        RunState::Ended(Exit::Stopped) | RunState::Lost | RunState::Absent | RunState::Running => {
            "was interrupted".into()
        }
    })
}

async fn read_tails(runs: &dyn Runs, run: &RunId, status: &RunStatus) -> Result<String> {
    let mut said = String::new();
    for (spool, size) in [(Spool::Stdout, status.stdout_bytes), (Spool::Stderr, status.stderr_bytes)] {
        let tail = runs.read(run, spool, size.saturating_sub(KEPT_OUTPUT), KEPT_OUTPUT as usize).await?;
        said.push_str(&decode(&tail, true).0);
        if !said.is_empty() && !said.ends_with('\n') {
            said.push('\n');
        }
    }
    Ok(said)
}
