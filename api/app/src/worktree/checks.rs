//! Runs a worktree's checks: in its own folder after a turn, and on the stage of a landing.
//!
//! Each result is recorded before what the check changed is undone. So a crash cannot turn a void check into a pass.

use std::time::{Duration, Instant};

use flightdeck_adapters::agent::decode;
use flightdeck_adapters::git::Repo;
use flightdeck_adapters::host::without_colour;
use flightdeck_adapters::model::Secrets;
use flightdeck_adapters::runner::{Exit, RunSpec, RunState, RunStatus, Runs, Spool};
use flightdeck_domain::check::{CheckOutcome, CheckResult, CheckRun};
use flightdeck_domain::worktree::{Duty, EvidenceCommand::*, Worktree, WorktreeCommand::*};
use flightdeck_domain::{RunId, Text, TreeId, WorktreeId};
use flightdeck_projections::Shared;

use super::Place;
use super::commands::run_to_end;
use crate::{App, Result};

/// Of longer output, the start and the end are kept.
const KEPT_START: u64 = 1 << 20;
const KEPT_END: u64 = 7 << 20;
const MOST_NAMED_EDITS: usize = 20;

fn run_prefix(worktree: &Shared<Worktree>) -> String {
    format!("{}-Check-", worktree.id)
}

/// The checks of one worktree, on one tree in one folder.
struct Checker<'a> {
    app: &'a App,
    row: &'a Shared<Worktree>,
    repo: &'a Repo,
    place: &'a Place,
    /// Tells this run from the worktree's others.
    name: String,
}

impl Checker<'_> {
    /// Runs the next check, or attaches to it. `None` when all have run.
    async fn next(&self, so_far: &CheckRun) -> Result<Option<CheckResult>> {
        let (plan, index) = (&self.row.plan, so_far.results.len());
        let Some(command) = plan.recipe.checks.get(index) else { return Ok(None) };
        let (host, run) =
            (self.app.hosts.get(&plan.host), RunId::from(format!("{}{}-{index}", run_prefix(self.row), self.name)));
        let follows_void = so_far.results.last().is_some_and(|last| last.outcome == CheckOutcome::Void);
        if follows_void && host.runs().status(&run).await?.state == RunState::Absent {
            self.repo.undo_since(&self.place.path, &so_far.tree, false, &self.row.id).await?;
        }
        let spec = RunSpec {
            program: "/bin/sh".into(),
            args: vec!["-c".into(), format!("exec 2>&1; {}", command.inline())],
            cwd: self.place.path.clone(),
            // It runs the agent's code.
            environment: self.app.without_forge_secrets(&self.place.environment).await?,
            timeout: Some(Duration::from_secs(plan.recipe.check_timeout_seconds.into())),
        };
        let began = Instant::now();
        let status = run_to_end(host.runs(), &run, &spec).await?;
        let milliseconds = began.elapsed().as_millis() as u64;
        let mut edited = self.repo.edited_since(&self.place.path, &so_far.tree).await?;
        edited.truncate(MOST_NAMED_EDITS);
        let (outcome, exit_code) = match status.state {
            RunState::Ended(Exit::Code(0)) => (CheckOutcome::Passed, Some(0)),
            RunState::Ended(Exit::Code(code)) => (CheckOutcome::Failed, Some(code)),
            RunState::Ended(Exit::Signal(_) | Exit::Overflowed) => (CheckOutcome::Failed, None),
            RunState::Ended(Exit::TimedOut) => (CheckOutcome::TimedOut, None),
            _ => (CheckOutcome::Error, None),
        };
        let outcome = if edited.is_empty() { outcome } else { CheckOutcome::Void };
        let output = self.keep_output(output_of(host.runs(), &run, &status).await?).await?;
        Ok(Some(CheckResult { command: command.clone(), outcome, exit_code, milliseconds, output, edited }))
    }

    async fn keep_output(&self, output: String) -> Result<Text> {
        let secrets = Secrets::of(&self.place.environment, |_| false);
        Ok(self.app.texts.keep(secrets.hide_in(&without_colour(&output))).await?)
    }
}

/// Stderr holds only what the shell said before it could redirect it, such as a syntax error.
async fn output_of(runs: &dyn Runs, run: &RunId, status: &RunStatus) -> Result<String> {
    let read =
        async |spool, from, bytes: u64| Result::Ok(decode(&runs.read(run, spool, from, bytes as usize).await?, true).0);
    let mut output = read(Spool::Stderr, 0, KEPT_START).await?;
    match status.stdout_bytes.saturating_sub(KEPT_START + KEPT_END) {
        0 => output += &read(Spool::Stdout, 0, KEPT_START + KEPT_END).await?,
        left_out => {
            output += &read(Spool::Stdout, 0, KEPT_START).await?;
            output += &format!("\n[{left_out} bytes are left out here]\n");
            output += &read(Spool::Stdout, KEPT_START + left_out, KEPT_END).await?;
        }
    }
    if let RunState::Ended(Exit::NotStarted { reason, .. }) = &status.state {
        output += reason;
    }
    Ok(output)
}

impl App {
    /// Sees the checks that were asked for through to their end.
    pub(super) async fn check(&self, id: &WorktreeId) -> Result<()> {
        let _slot = self.check_slots.acquire().await;
        loop {
            let row = self.log.row::<Worktree>(id).await?;
            let Some(Duty::Checks(so_far)) = &row.duty else { return self.discard_checks(&row).await };
            // They may have waited long for their slot, so the tree is only fixed now.
            let Some(so_far) = so_far else {
                let snapshot = self.take_snapshot(&row).await?;
                let had_extras = !row.plan.recipe.copy.is_empty()
                    || self.site_repo(&row).await?.has_ignored_files(super::site_of(&row)?.path.as_ref()).await?;
                self.record(&row, vec![RecordSnapshot(Ok(snapshot)), Evidence(RecordChecksStart { had_extras })])
                    .await?;
                continue;
            };
            let (repo, place) = (self.site_repo(&row).await?, self.place_of(&row).await?);
            // Whatever cannot be undone, such as a change to a file that setup wrote, then stays out of the result too.
            repo.begin_preparing(&self.snapshot_request(&row)?).await?;
            let checker =
                Checker { app: self, row: &row, repo: &repo, place: &place, name: row.evidence.check_runs.to_string() };
            let commands = match checker.next(so_far).await? {
                Some(result) => vec![Evidence(RecordCheck(result))],
                None => {
                    let undone = repo.undo_since(&place.path, &so_far.tree, true, &row.id).await?;
                    repo.end_preparing(&place.path).await?;
                    vec![RecordSnapshot(Ok(self.take_snapshot(&row).await?)), Evidence(RecordChecksEnd { undone })]
                }
            };
            self.record(&row, commands).await?;
        }
    }

    /// `place` is a stage that is about to be removed.
    pub(super) async fn check_landing(
        &self,
        row: &Shared<Worktree>,
        repo: &Repo,
        place: &Place,
        tree: &TreeId,
    ) -> Result<CheckRun> {
        let _slot = self.check_slots.acquire().await;
        // A hook may have changed files without adding them to the commit.
        repo.undo_since(&place.path, tree, false, &row.id).await?;
        let checker = Checker { app: self, row, repo, place, name: format!("Landing{}", row.builds) };
        let mut run = CheckRun::on(tree.clone());
        while let Some(result) = checker.next(&run).await? {
            run.results.push(result);
        }
        Ok(run)
    }

    /// Ends checks that were cut short, and takes back what they did to the folder.
    pub(super) async fn abandon_checks(&self, row: &Shared<Worktree>) -> Result<()> {
        let (runs, host) = (self.check_runs(row).await?, self.hosts.get(&row.plan.host));
        let (Some(path), Some(snapshot), false) = (row.path(), &row.snapshot, runs.is_empty()) else { return Ok(()) };
        for run in &runs {
            host.runs().stop(run).await?;
        }
        let repo = self.site_repo(row).await?;
        let undo = async {
            if repo.is_being_prepared(path.as_ref()).await? {
                repo.undo_since(path.as_ref(), &snapshot.tree, true, &row.id).await?;
            }
            Result::Ok(())
        };
        if let Err(problem) = undo.await {
            tracing::warn!(%problem, "what a check changed stays in the folder, and out of the result");
        }
        self.discard_checks(row).await
    }

    pub(super) async fn discard_checks(&self, row: &Shared<Worktree>) -> Result<()> {
        for run in self.check_runs(row).await? {
            self.hosts.get(&row.plan.host).runs().discard(&run).await?;
        }
        Ok(())
    }

    async fn check_runs(&self, row: &Shared<Worktree>) -> Result<Vec<RunId>> {
        if row.plan.recipe.checks.is_empty() {
            return Ok(Vec::new());
        }
        let all = self.hosts.get(&row.plan.host).runs().list().await?;
        Ok(all.into_iter().filter(|run| run.as_str().starts_with(&run_prefix(row))).collect())
    }
}
