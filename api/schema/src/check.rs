//! Checks and their results.

use async_graphql::{Context, Object};
use flightdeck_core::attempt::end_of_output;
use flightdeck_core::text::text_part;
use flightdeck_domain::check;
use flightdeck_domain::check::{CheckOutcome, CheckState};
use flightdeck_domain::worktree::Worktree;
use flightdeck_projections::Shared;

use crate::examination::TestReport;
use crate::scalar::{BigInt, int};
use crate::text::{TextPart, span};
use crate::{Result, app};

const TAIL: u64 = 4096;

pub struct Checks(pub Shared<Worktree>);

/// The commands that prove an attempt, and what they found.
#[Object]
impl Checks {
    /// What they say of the tree that the attempt holds now.
    async fn state(&self) -> CheckState {
        self.0.check_state()
    }

    /// Those of the base commit's `flightdeck.toml`, and then the Flight's own.
    async fn commands(&self) -> Vec<&str> {
        self.0
            .plan
            .recipe
            .checks
            .iter()
            .map(|command| command.inline())
            .collect()
    }

    /// Whether they all pass on the commit that it builds on. Null until they have run there.
    async fn base_passed(&self) -> Option<bool> {
        self.0.examining.base.as_ref().map(|base| base.passed)
    }

    /// Whether one could not be run there at all, and has not run on a result. The attempt's `warning` says why.
    async fn cannot_run_on_base(&self) -> bool {
        self.0.base_problem().is_some()
    }

    /// The run that is under way, or else the latest. When the state is `STALE`, it is about another tree.
    async fn run(&self) -> Option<CheckRun> {
        self.0.check_run().cloned().map(CheckRun)
    }
}

pub struct CheckRun(pub check::CheckRun);

/// The checks on one tree.
#[Object]
impl CheckRun {
    /// The tree.
    async fn tree(&self) -> &str {
        self.0.tree.as_str()
    }

    /// Those that have ended, in order. One that fails does not keep the rest from running.
    async fn results(&self) -> Vec<CheckResult<'_>> {
        self.0.results.iter().map(CheckResult).collect()
    }

    /// What their stage had besides the tree. Null while they run, and for a run of an earlier release, which had none.
    async fn stage(&self) -> Option<CheckStage<'_>> {
        self.0.staging.as_ref().map(CheckStage)
    }

    /// For a run of an earlier release: a commit that keeps what was taken out of the agent's folder afterwards.
    async fn undone_commit(&self) -> Option<&str> {
        self.0.undone.as_ref().map(AsRef::as_ref)
    }
}

struct CheckStage<'a>(&'a check::Staging);

/// The fresh folder in which checks ran.
#[Object]
impl CheckStage<'_> {
    /// Why the checks ran without the guard. Null when they had it.
    async fn unguarded_because(&self) -> Option<&str> {
        self.0.unguarded.as_deref()
    }

    /// The user's folders of installed dependencies that it was lent, such as `node_modules`.
    async fn borrowed(&self) -> &[String] {
        &self.0.borrowed
    }
}

pub struct CheckResult<'a>(&'a check::CheckResult);

/// One check that has ended.
#[Object]
impl CheckResult<'_> {
    /// The shell line.
    async fn command(&self) -> &str {
        self.0.command.inline()
    }

    /// Whether it is a setup command that failed on the stage or changed a tracked file there. Then no check has run.
    async fn is_setup(&self) -> bool {
        self.0.is_setup
    }

    /// How it ended.
    async fn outcome(&self) -> CheckOutcome {
        self.0.outcome
    }

    /// One line for people to read. Its wording may change.
    async fn summary(&self) -> String {
        self.0.describe()
    }

    /// Null unless it ended by itself.
    async fn exit_code(&self) -> Option<i32> {
        self.0.exit_code
    }

    /// How long it took. If the server restarted meanwhile, this counts from then.
    async fn milliseconds(&self) -> i32 {
        int(self.0.milliseconds)
    }

    /// Null when it gave no readable report.
    async fn tests(&self) -> Option<TestReport<'_>> {
        self.0.tests.as_ref().map(TestReport)
    }

    /// The first 20 tracked files that a `VOID` check changed.
    async fn edited_files(&self) -> &[String] {
        &self.0.edited
    }

    /// The length of its output. Of more than 8 MiB, the first 1 and the last 7 are kept.
    async fn output_bytes(&self) -> BigInt {
        BigInt(self.0.output.bytes())
    }

    /// A part of its stdout and stderr, in the order in which they were written.
    async fn output(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The byte to start at. The default is 0.")] offset: Option<BigInt>,
        #[graphql(desc = "How many bytes to give: 64 KiB by default, and 1 MiB at most.")]
        limit: Option<i32>,
    ) -> Result<TextPart> {
        let (offset, limit) = span(offset, limit)?;
        Ok(
            text_part(&app(context).core.texts, &self.0.output, offset, limit)
                .await?
                .into(),
        )
    }

    /// The last 4 KiB of its output.
    async fn tail(&self, context: &Context<'_>) -> Result<String> {
        Ok(end_of_output(&app(context).core.texts, self.0, TAIL).await?)
    }
}
