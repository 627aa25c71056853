//! A stage: a folder that holds exactly one tree, set up afresh, in which checks run or a landing is committed.
//!
//! Each step looks at what is there, so a server that has restarted goes on where the last one stopped.

use std::path::PathBuf;

use flightdeck_domain::check::{CheckOutcome, CheckResult, CheckRun, Staging};
use flightdeck_domain::examination::TestResult;
use flightdeck_domain::worktree::Recipe;
use flightdeck_domain::{RunId, Text, boxed};
use serde::{Deserialize, Serialize};

use crate::git::{GitError, Repo, StageContent, View, state_of};
use crate::host::Environment;
use crate::model::Secrets;
use crate::place::{self, Place};
use crate::reports::Reports;
use crate::runner::shell::{Command, Ran, discard_all};
use crate::runner::{Exit, RunState};

/// A file in the state folder, which holds a [`Progress`].
const PROGRESS: &str = "progress";
const MOST_NAMED_EDITS: usize = 20;

/// The folder in which one tree is set up and checked, or committed.
pub struct Stage {
    /// The user's repository, whose checkout has the files to copy.
    pub home: Repo,
    /// The repository that lends it objects: the user's, or a replica on the stage's host.
    pub site: Repo,
    pub path: PathBuf,
    pub recipe: Recipe,
    /// Setup, teardown, hooks and checks may all run the result's code, so it has no forge's token.
    pub environment: Environment,
    /// Starts the id of each of its runs. No other stage at `path` has the same.
    pub name: String,
    /// For code that was written in one. It needs a guard.
    pub sandbox: Option<crate::guard::Sandbox>,
}

#[derive(Serialize, Deserialize)]
struct Progress {
    name: String,
    staging: Staging,
    is_set_up: bool,
}

/// How a setup command or a check ended.
pub struct CommandOutcome {
    /// Its `output` and `tests` are empty, for the caller to fill with the texts as it keeps them.
    pub result: CheckResult,
    pub ran: Ran,
    pub tests: Vec<TestResult>,
}

impl Stage {
    async fn progress(&self) -> Result<Option<Progress>, GitError> {
        let record = self
            .site
            .host()
            .read(&state_of(&self.path).join(PROGRESS))
            .await?;
        Ok(record.and_then(|record| serde_json::from_slice(&record).ok()))
    }

    async fn note(&self, progress: &Progress) -> Result<(), GitError> {
        let record = serde_json::json!(progress).to_string();
        Ok(self
            .site
            .host()
            .write(&state_of(&self.path).join(PROGRESS), record.as_bytes())
            .await?)
    }

    /// Says what it has besides its tree, if it has been made.
    #[boxed]
    pub async fn staging(&self) -> Result<Option<Staging>, GitError> {
        let is_there = self.site.host().stat(&self.path).await?.is_some();
        Ok(self
            .progress()
            .await?
            .filter(|it| it.name == self.name && is_there)
            .map(|it| it.staging))
    }

    /// Makes the folder afresh, with the tree alone.
    #[boxed]
    pub async fn lay_out(&self, stage_content: &StageContent) -> Result<(), GitError> {
        self.strike().await?;
        self.site.add_stage(&self.path, stage_content).await
    }

    /// Adds the recipe's copies, and what it borrows.
    #[boxed]
    pub async fn furnish(&self) -> Result<Staging, GitError> {
        self.home
            .copy_files(&self.site, &self.path, &self.recipe.copy)
            .await?;
        let borrowed = place::lend(
            &self.site,
            &self.path,
            &self.environment,
            &self.recipe.setup,
        )
        .await?;
        let staging = Staging {
            unguarded: self.site.guard().err(),
            borrowed,
        };
        self.note(&Progress {
            name: self.name.clone(),
            staging: staging.clone(),
            is_set_up: false,
        })
        .await?;
        Ok(staging)
    }

    /// Lays tests over the tree, each given by its path and its content.
    pub async fn lay_over(&self, files: &[(String, Vec<u8>)]) -> Result<(), GitError> {
        if files.is_empty() {
            Ok(())
        } else {
            self.site.lay_over(&self.path, files).await
        }
    }

    #[boxed]
    pub async fn place(&self, view: View) -> Result<Place, GitError> {
        let place =
            Place::of_workdir(&self.site, &self.path, self.environment.clone(), view).await?;
        let Some(sandbox) = self.sandbox.clone() else {
            return Ok(place);
        };
        let said = "it was written in the sandbox, which needs the guard".into();
        sandbox.around(place, &[]).ok_or(GitError::Failed {
            command: "stage".into(),
            said,
        })
    }

    /// Runs the setup commands, and gives the first that fails. With `is_to_prove`, so does one that edits the tree.
    #[boxed]
    pub async fn set_up(&self, is_to_prove: bool) -> Result<Option<CommandOutcome>, GitError> {
        let Some(progress) = self.progress().await?.filter(|it| !it.is_set_up) else {
            return Ok(None);
        };
        let place = self.place(View::Working).await?;
        let mut last = None;
        for (index, text) in self.recipe.setup.iter().enumerate() {
            let command = Command {
                text,
                timeout_seconds: self.recipe.timeout_seconds,
                goes_on: false,
            };
            let mut verdict = self
                .run(&command, Vec::new(), &format!("Setup-{index}"), &place)
                .await?;
            verdict.result.is_setup = true;
            if !verdict.result.passed() {
                return Ok(Some(verdict));
            }
            // A later command may put back what an earlier one changed, so only the state at the end counts.
            if is_to_prove {
                let edited = self.edited().await?;
                last = last
                    .filter(|(_, known)| *known == edited)
                    .or(Some((verdict, edited)));
            }
        }
        if let Some((verdict, edited)) = last.filter(|(_, edited)| !edited.is_empty()) {
            return Ok(Some(voided(verdict, edited)));
        }
        self.note(&Progress {
            is_set_up: true,
            ..progress
        })
        .await
        .map(|()| None)
    }

    /// Takes `so_far` a step on: it gives the setup command that fails, or else the next check. What the one before
    /// edited is put back first. `None` when all have run.
    #[boxed]
    pub async fn check(&self, so_far: &CheckRun) -> Result<Option<CommandOutcome>, GitError> {
        let Some(text) = so_far.next(&self.recipe.checks) else {
            return Ok(None);
        };
        if let Some(failure) = self.set_up(true).await? {
            return Ok(Some(failure));
        }
        let name = format!("Check-{}", so_far.results.len());
        let follows_void = so_far
            .results
            .last()
            .is_some_and(|last| last.outcome == CheckOutcome::Void);
        let place = self.place(View::Checking).await?;
        let host = self.site.host();
        let reports = Reports {
            host,
            stage: &place.path,
            index: so_far.results.len(),
        };
        let named_reports = async || {
            self.site
                .written_on(&place.path, &self.recipe.reports)
                .await
        };
        if host.runs().status(&self.run_id(&name)).await?.state == RunState::Absent {
            if follows_void {
                self.site.edited_on(&self.path, true).await?;
            }
            host.remove_all(&named_reports().await?).await?;
            reports.prepare().await?;
        }
        let command = Command {
            text,
            timeout_seconds: self.recipe.check_timeout_seconds,
            goes_on: false,
        };
        let mut verdict = self
            .run(&command, reports.wrapper(self.site.source()), &name, &place)
            .await?;
        let printed = if verdict.ran.is_cut {
            ""
        } else {
            &verdict.ran.output
        };
        verdict.tests = reports.read(&named_reports().await?, printed).await?;
        let secrets = Secrets::of(&place.environment, |_| false);
        verdict
            .tests
            .iter_mut()
            .for_each(|test| test.name = secrets.hide_in(&test.name));
        Ok(Some(voided(verdict, self.edited().await?)))
    }

    async fn edited(&self) -> Result<Vec<String>, GitError> {
        Ok(self
            .site
            .edited_on(&self.path, false)
            .await?
            .into_iter()
            .take(MOST_NAMED_EDITS)
            .collect())
    }

    fn run_id(&self, name: &str) -> RunId {
        format!("{}-{name}", self.name).into()
    }

    async fn run(
        &self,
        command: &Command<'_>,
        wrapper: Vec<String>,
        name: &str,
        place: &Place,
    ) -> Result<CommandOutcome, GitError> {
        let ran = command
            .run_under(wrapper, self.site.host().runs(), &self.run_id(name), place)
            .await?;
        let (outcome, exit_code) = match ran.state {
            RunState::Ended(Exit::Code(0)) => (CheckOutcome::Passed, Some(0)),
            RunState::Ended(Exit::Code(code)) => (CheckOutcome::Failed, Some(code)),
            RunState::Ended(Exit::Signal(_) | Exit::Overflowed) => (CheckOutcome::Failed, None),
            RunState::Ended(Exit::TimedOut) => (CheckOutcome::TimedOut, None),
            _ => (CheckOutcome::Error, None),
        };
        let result = CheckResult {
            command: command.text.clone(),
            outcome,
            exit_code,
            milliseconds: ran.milliseconds,
            output: Text::default(),
            edited: Vec::new(),
            is_setup: false,
            tests: None,
        };
        Ok(CommandOutcome {
            result,
            ran,
            tests: Vec::new(),
        })
    }

    /// Ends what runs on the stage that is at `path`, be it this one or an earlier, tears it down and removes it.
    #[boxed]
    pub async fn strike(&self) -> Result<(), GitError> {
        let runs = self.site.host().runs();
        if let Some(Progress { name, .. }) = self.progress().await? {
            discard_all(runs, &format!("{name}-Setup-")).await?;
            discard_all(runs, &format!("{name}-Check-")).await?;
            for (index, text) in self.recipe.teardown.iter().enumerate() {
                let command = Command {
                    text,
                    timeout_seconds: self.recipe.timeout_seconds,
                    goes_on: true,
                };
                let run = format!("{name}-Teardown-{index}").into();
                let ran = command
                    .run(runs, &run, &self.place(View::Working).await?)
                    .await?;
                if let Some(failure) = command.failure(&ran) {
                    tracing::warn!(failure, "a stage's teardown failed");
                }
            }
            self.site
                .host()
                .remove(&state_of(&self.path).join(PROGRESS))
                .await?;
            discard_all(runs, &format!("{name}-")).await?;
        }
        discard_all(runs, &format!("{}-", self.name)).await?;
        self.site.remove_worktree(&self.path).await
    }
}

fn voided(mut verdict: CommandOutcome, edited: Vec<String>) -> CommandOutcome {
    if !edited.is_empty() {
        verdict.result.outcome = CheckOutcome::Void;
        verdict.result.edited = edited;
    }
    verdict
}
