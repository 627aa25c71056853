//! Runs each worktree's checks on a stage, and removes that afterwards. The agent may go on meanwhile.

use flightdeck_adapters::git::StageContent;
use flightdeck_adapters::runner::shell::discard_all;
use flightdeck_adapters::stage::{CommandOutcome, Stage};
use flightdeck_adapters::texts::Texts;
use flightdeck_domain::check::{CheckResult, CheckRun};
use flightdeck_domain::examination::Tests;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::EvidenceCommand::*;
use flightdeck_domain::worktree::WorktreeCommand::*;
use flightdeck_domain::worktree::{Checking, PortRange, Worktree};
use flightdeck_domain::{TreeId, WorktreeId, boxed};
use flightdeck_kernel::log::Watch;
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

use super::place::{StageUse, site_repo, stage};
use super::{carry_on, free_ports, record_on_worktree, site_of};
use crate::Core;

/// The events after which the checks that were under way are no longer wanted.
const CALLS_OFF: [&str; 5] = [
    "worktree.checks_requested",
    "worktree.duty_failed",
    "worktree.lost",
    "worktree.preparation_failed",
    "worktree.removal_requested",
];

/// The reconciler that runs a result's checks on a stage.
pub(crate) struct Checks;

impl Reconciler for Checks {
    const NAME: &'static str = "checks";
    type Context = Core;
    type Item = WorktreeId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "worktree.checks_requested"
    }

    async fn pending(core: &Core) -> Result<Vec<WorktreeId>> {
        Ok(worktree::with_stage_work(&mut *core.log.read().await?).await?)
    }

    async fn reconcile(core: &Core, id: &WorktreeId) -> Result<()> {
        let mut slot = None;
        loop {
            let watch = core.log.watch();
            let row = core.log.row::<Worktree>(id).await?;
            let mut checker = Checker {
                core,
                row: &row,
                watch,
            };
            let stepped = match (&row.evidence.checking, row.evidence.stage) {
                (None, None) => return Ok(()),
                (None | Some(Checking { run: None, .. }), Some(ports)) => {
                    checker.strike(ports).boxed().await?;
                    continue;
                }
                (Some(_), _) if slot.is_none() => {
                    slot = checker
                        .unless_called_off(core.check_slots.acquire(&row).map(Ok))
                        .await?;
                    continue;
                }
                (Some(checking), None) => checker.start(checking).boxed().await,
                (
                    Some(
                        checking @ Checking {
                            run: Some(so_far), ..
                        },
                    ),
                    Some(ports),
                ) => checker.step(checking, so_far, ports).boxed().await,
            };
            match stepped {
                Err(problem) if !is_transient(&problem) => checker.give_up(problem).await?,
                stepped => stepped?,
            }
        }
    }
}

struct Checker<'a> {
    core: &'a Core,
    row: &'a Shared<Worktree>,
    /// It was taken before `row` was read.
    watch: Watch,
}

impl Checker<'_> {
    async fn unless_called_off<T>(
        &mut self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let id = self.row.id.clone();
        let called_off = self
            .watch
            .until(move |event| event.stream == id && CALLS_OFF.contains(&&*event.type_name));
        tokio::select! {
            done = work => return done.map(Some),
            () = called_off => {}
        }
        self.core
            .hosts
            .get(&self.row.plan.host)
            .outwait_dropped()
            .await;
        Ok(None)
    }

    async fn stage(&self, ports: PortRange) -> Result<Stage> {
        let callers = self.core.environment_store.get(&self.row.id).await?;
        stage(
            self.core,
            self.row,
            StageUse::Checks,
            self.row.plan.recipe.clone(),
            ports,
            &callers,
        )
        .await
    }

    async fn start(&self, checking: &Checking) -> Result<()> {
        // Format 1 started these in the agent's folder, and what they wrote there must stay out of its result.
        if checking.run.is_some() {
            discard_all(
                self.core.hosts.get(&self.row.plan.host).runs(),
                &format!("{}-Check-", self.row.id),
            )
            .await?;
            site_repo(self.core, self.row)
                .await?
                .end_preparing(site_of(self.row)?.path.as_ref())
                .await?;
        }
        let settings = self.core.settings.clone();
        let id = self.row.id();
        let start = self
            .core
            .log
            .submit(Origin::following(self.row.updated), move |unit| {
                async move {
                    let ports = free_ports(unit, &settings).await?;
                    unit.change::<Worktree>(&id, Evidence(RecordChecksStart(ports)))
                        .await
                }
                .boxed()
            });
        start.await.map(drop)
    }

    /// Makes the stage, or runs one check on it, or records that all have run.
    async fn step(
        &mut self,
        checking: &Checking,
        so_far: &CheckRun,
        ports: PortRange,
    ) -> Result<()> {
        let core = self.core;
        let plan = &self.row.plan;
        let stage = self.stage(ports).await?;
        let Some(staging) = stage.staging().await? else {
            let stage_content = StageContent {
                branch: plan.branch.clone(),
                head: stage.site.commit_of(&checking.snapshot).await?,
                base_branch: plan.base_branch.clone(),
                tree: so_far.tree.clone(),
                nested_from: Some(checking.snapshot.clone()),
                is_sparse: false,
            };
            // Copying is seen through, since it could not be stopped from writing into a folder that is being removed.
            if self
                .unless_called_off(async { Ok(stage.lay_out(&stage_content).await?) })
                .await?
                .is_some()
            {
                stage.furnish().await?;
            }
            return Ok(());
        };
        let command = match self
            .unless_called_off(next_result(&core.texts, &stage, so_far))
            .await?
        {
            Some(Some(result)) => RecordCheck(result),
            Some(None) => RecordChecksEnd(staging),
            None => return Ok(()),
        };
        record_on_worktree(&core.log, self.row, vec![Evidence(command)]).await
    }

    /// The failure says nothing of checks that were asked for since.
    async fn give_up(&self, problem: flightdeck_domain::Problem) -> Result<()> {
        let now = self.core.log.row::<Worktree>(&self.row.id()).await?;
        if now.is_being_checked() && now.evidence.check_runs == self.row.evidence.check_runs {
            record_on_worktree(&self.core.log, &now, vec![RecordDutyFailure(problem)]).await?;
        }
        Ok(())
    }

    async fn strike(&self, ports: PortRange) -> Result<()> {
        let struck = async { Ok(self.stage(ports).await?.strike().await?) };
        carry_on(struck.await, "a stage is left behind")?;
        record_on_worktree(&self.core.log, self.row, vec![Evidence(RecordStageRemoval)]).await
    }
}

/// Runs what is next on a stage, or attaches to it. `None` when all has run.
async fn next_result(
    texts: &Texts,
    stage: &Stage,
    so_far: &CheckRun,
) -> Result<Option<CheckResult>> {
    let Some(CommandOutcome { result, ran, tests }) = stage.check(so_far).await? else {
        return Ok(None);
    };
    let tests = match tests.is_empty() {
        true => None,
        false => Some(Tests::of(&tests, texts.keep(Tests::write(&tests)).await?)),
    };
    Ok(Some(CheckResult {
        output: texts.keep(ran.output).await?,
        tests,
        ..result
    }))
}

/// Furnishes a stage that has been laid out with `tree`, and runs every check on it.
#[boxed]
pub async fn run_all(texts: &Texts, stage: &Stage, tree: TreeId) -> Result<CheckRun> {
    let mut run = CheckRun {
        staging: Some(stage.furnish().await?),
        ..CheckRun::on(tree)
    };
    while let Some(result) = next_result(texts, stage, &run).await? {
        run.results.push(result);
    }
    Ok(run)
}
