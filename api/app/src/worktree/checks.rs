//! Runs each worktree's checks on a stage, and removes that afterwards. The agent may go on meanwhile.

use flightdeck_adapters::git::Scene;
use flightdeck_adapters::runner::shell::discard_all;
use flightdeck_adapters::stage::{Stage, Verdict};
use flightdeck_domain::check::{CheckResult, CheckRun};
use flightdeck_domain::examination::Tests;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{Checking, EvidenceCommand::*, PortRange, Worktree, WorktreeCommand::*};
use flightdeck_domain::{TreeId, WorktreeId};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

use super::place::StageUse;
use super::{carry_on, site_of};
use crate::caller::Origin;
use crate::log::Watch;
use crate::reconcile::{Reconciler, is_transient};
use crate::{App, Result};

/// The events after which the checks that were under way are no longer wanted.
const CALLS_OFF: [&str; 5] = [
    "worktree.checks_requested",
    "worktree.duty_failed",
    "worktree.lost",
    "worktree.preparation_failed",
    "worktree.removal_requested",
];

pub(crate) struct Checks;

impl Reconciler for Checks {
    const NAME: &'static str = "checks";
    type Item = WorktreeId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "worktree.checks_requested"
    }

    async fn pending(app: &App) -> Result<Vec<WorktreeId>> {
        Ok(worktree::with_stage_work(&mut *app.log.read().await?).await?)
    }

    async fn reconcile(app: &App, id: &WorktreeId) -> Result<()> {
        let mut slot = None;
        loop {
            let watch = app.log.watch();
            let row = app.log.row::<Worktree>(id).await?;
            let mut checker = Checker { app, row: &row, watch };
            let stepped = match (&row.evidence.checking, row.evidence.stage) {
                (None, None) => return Ok(()),
                (None | Some(Checking { run: None, .. }), Some(ports)) => {
                    checker.strike(ports).boxed().await?;
                    continue;
                }
                (Some(_), _) if slot.is_none() => {
                    slot = checker.unless_called_off(app.check_slots.acquire(&row).map(Ok)).await?;
                    continue;
                }
                (Some(checking), None) => checker.start(checking).boxed().await,
                (Some(checking @ Checking { run: Some(so_far), .. }), Some(ports)) => {
                    checker.step(checking, so_far, ports).boxed().await
                }
            };
            match stepped {
                Err(problem) if !is_transient(&problem) => checker.give_up(problem).await?,
                stepped => stepped?,
            }
        }
    }
}

struct Checker<'a> {
    app: &'a App,
    row: &'a Shared<Worktree>,
    /// It was taken before `row` was read.
    watch: Watch,
}

impl Checker<'_> {
    async fn unless_called_off<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let id = self.row.id.clone();
        let called_off = self.watch.until(move |event| event.stream == id && CALLS_OFF.contains(&&*event.type_name));
        tokio::select! {
            done = work => return done.map(Some),
            () = called_off => {}
        }
        self.app.hosts.get(&self.row.plan.host).outwait_dropped().await;
        Ok(None)
    }

    async fn stage(&self, ports: PortRange) -> Result<Stage> {
        let callers = self.app.environment_store.get(&self.row.id).await?;
        self.app.stage(self.row, StageUse::Checks, self.row.plan.recipe.clone(), ports, &callers).await
    }

    async fn start(&self, checking: &Checking) -> Result<()> {
        // Format 1 started these in the agent's folder, and what they wrote there must stay out of its result.
        if checking.run.is_some() {
            discard_all(self.app.hosts.get(&self.row.plan.host).runs(), &format!("{}-Check-", self.row.id)).await?;
            self.app.site_repo(self.row).await?.end_preparing(site_of(self.row)?.path.as_ref()).await?;
        }
        let app = self.app.clone();
        let id = self.row.id();
        let start = self.app.log.submit(Origin::following(self.row.updated), move |decision| {
            async move {
                let ports = decision.free_ports(&app.settings).await?;
                decision.change::<Worktree>(&id, Evidence(RecordChecksStart(ports))).await
            }
            .boxed()
        });
        start.await.map(drop)
    }

    /// Makes the stage, or runs one check on it, or records that all have run.
    async fn step(&mut self, checking: &Checking, so_far: &CheckRun, ports: PortRange) -> Result<()> {
        let app = self.app;
        let plan = &self.row.plan;
        let stage = self.stage(ports).await?;
        let Some(staging) = stage.staging().await? else {
            let scene = Scene {
                branch: plan.branch.clone(),
                head: stage.site.commit_of(&checking.snapshot).await?,
                base_branch: plan.base_branch.clone(),
                tree: so_far.tree.clone(),
                nested_from: Some(checking.snapshot.clone()),
                is_sparse: false,
            };
            // Copying is seen through, since it could not be stopped from writing into a folder that is being removed.
            if self.unless_called_off(async { Ok(stage.lay_out(&scene).await?) }).await?.is_some() {
                stage.furnish().await?;
            }
            return Ok(());
        };
        let command = match self.unless_called_off(app.next_result(&stage, so_far)).await? {
            Some(Some(result)) => RecordCheck(result),
            Some(None) => RecordChecksEnd(staging),
            None => return Ok(()),
        };
        app.record(self.row, vec![Evidence(command)]).await
    }

    /// The failure says nothing of checks that were asked for since.
    async fn give_up(&self, problem: flightdeck_domain::Problem) -> Result<()> {
        let now = self.app.log.row::<Worktree>(&self.row.id()).await?;
        if now.is_being_checked() && now.evidence.check_runs == self.row.evidence.check_runs {
            self.app.record(&now, vec![RecordDutyFailure(problem)]).await?;
        }
        Ok(())
    }

    async fn strike(&self, ports: PortRange) -> Result<()> {
        let struck = async { Ok(self.stage(ports).await?.strike().await?) };
        carry_on(struck.await, "a stage is left behind")?;
        self.app.record(self.row, vec![Evidence(RecordStageRemoval)]).await
    }
}

impl App {
    /// Runs what is next on a stage, or attaches to it. `None` when all has run.
    async fn next_result(&self, stage: &Stage, so_far: &CheckRun) -> Result<Option<CheckResult>> {
        let Some(Verdict { result, ran, tests }) = stage.check(so_far).await? else { return Ok(None) };
        let tests = match tests.is_empty() {
            true => None,
            false => Some(Tests::of(&tests, self.texts.keep(Tests::write(&tests)).await?)),
        };
        Ok(Some(CheckResult { output: self.texts.keep(ran.output).await?, tests, ..result }))
    }

    /// Furnishes a stage that has been laid out with `tree`, and runs every check on it.
    pub(crate) async fn run_all(&self, stage: &Stage, tree: TreeId) -> Result<CheckRun> {
        let mut run = CheckRun { staging: Some(stage.furnish().await?), ..CheckRun::on(tree) };
        while let Some(result) = self.next_result(stage, &run).await? {
            run.results.push(result);
        }
        Ok(run)
    }
}
