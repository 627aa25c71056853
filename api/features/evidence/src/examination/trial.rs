//! Runs a trial once, for however many need it.
//!
//! Whoever needs one holds its turn while it runs. So a trial that has started, and whose turn is free, was dropped.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use flightdeck_adapters::git::StageContent;
use flightdeck_adapters::stage::Stage;
use flightdeck_adapters::texts::Texts;
use flightdeck_core::Core;
use flightdeck_core::attempt::end_of_output;
use flightdeck_core::text::whole_text;
use flightdeck_core::worktree::{StageUse, carry_on, free_ports, run_all, ship_out, stage};
use flightdeck_domain::check::{CheckResult, CheckRun};
use flightdeck_domain::examination::{RunReport, Tests};
use flightdeck_domain::log::{Envelope, digest};
use flightdeck_domain::trial::{Trial, TrialEvent, TrialStart};
use flightdeck_domain::worktree::{PortRange, Worktree};
use flightdeck_domain::{CommitId, Id, Position, Snapshot, TreeId, TrialId};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::mutex::lock;
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::{Shared, trial};
use futures::FutureExt;
use tokio::sync::OwnedMutexGuard;

use crate::Context;

/// How much of a failed check's output is searched for a name that it missed.
const SEARCHED_OUTPUT: u64 = 16 << 10;
/// Whoever dropped a trial for a passing failure has this long to take it up again.
const TIME_TO_RETRY: std::time::Duration = std::time::Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct TrialTurns(Mutex<HashMap<TrialId, Weak<tokio::sync::Mutex<()>>>>);

impl TrialTurns {
    async fn take(&self, id: &TrialId) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = lock(&self.0);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(id).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(id.clone(), Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }
}

/// What a trial runs the checks of a worktree on.
pub(crate) struct Subject<'a> {
    pub tree: TreeId,
    /// The commit that the stage stands on.
    pub head: CommitId,
    /// The snapshot that keeps its nested repositories, if its code is a result's.
    pub nested_from: Option<&'a Snapshot>,
    /// Tests that are laid over the tree.
    pub overlay: &'a [(String, Vec<u8>)],
    /// A run that ended before this does not count.
    pub since: Position,
}

pub(crate) async fn trial(
    context: &Context,
    row: &Shared<Worktree>,
    subject: &Subject<'_>,
) -> Result<CheckRun> {
    let plan = &row.plan;
    let terms = serde_json::json!([
        plan.project,
        plan.host,
        plan.recipe,
        subject.tree,
        subject.overlay
    ]);
    let id = TrialId::compose(&digest(&[&terms.to_string()])[..26]);
    let _turn = context.trial_turns.take(&id).await;
    let known = context.core.log.view::<Trial>(id.as_str()).await?;
    if let Some(known) = &known
            && let Some(run) = &known.run
            && known.updated.position >= subject.since
            // What it lacked may have been installed since.
            && (known.updated.position > row.created.position || !run.results.iter().any(CheckResult::could_not_run))
    {
        return Ok(run.clone());
    }
    let _slot = context.core.check_slots.acquire(row).await;
    let ports = match known
        .and_then(|it| it.under_way.clone())
        .filter(|start| start.worktree == row.id())
    {
        Some(start) => {
            context.core.hosts.get(&plan.host).outwait_dropped().await;
            start.ports
        }
        None => start_trial(&context.core, &id, row, subject.tree.clone()).await?,
    };
    let stage = trial_stage(&context.core, &id, row, ports).await?;
    let run = run_trial(&context.core, row, &stage, subject).await;
    carry_on(
        stage.strike().await.map_err(Into::into),
        "a stage is left behind",
    )?;
    match run {
        Ok(run) => note_trial(&context.core.log, id, TrialEvent::Ended(run.clone()))
            .await
            .map(|()| run),
        Err(problem) if is_transient(&problem) => Err(problem),
        Err(problem) => note_trial(&context.core.log, id, TrialEvent::CalledOff {})
            .await
            .and(Err(problem)),
    }
}

async fn start_trial(
    core: &Core,
    id: &TrialId,
    row: &Shared<Worktree>,
    tree: TreeId,
) -> Result<PortRange> {
    let settings = core.settings.clone();
    let id = id.clone();
    let worktree = row.id();
    let start = core
        .log
        .submit(Origin::following(row.updated), move |unit| {
            async move {
                let ports = free_ports(unit, &settings).await?;
                let start = TrialStart {
                    tree,
                    worktree,
                    ports,
                };
                match unit.state::<Trial>(&id).await? {
                    Some(_) => {
                        unit.change::<Trial>(&id, TrialEvent::Started(start))
                            .await?
                    }
                    None => unit.open::<Trial>(&id, None, start).await?,
                }
                Ok(ports)
            }
            .boxed()
        });
    Ok(start.await?.reply)
}

async fn trial_stage(
    core: &Core,
    id: &TrialId,
    row: &Shared<Worktree>,
    ports: PortRange,
) -> Result<Stage> {
    let callers = core.environment_store.get(&row.id).await?;
    stage(
        core,
        row,
        StageUse::Trial(id),
        row.plan.recipe.clone(),
        ports,
        &callers,
    )
    .await
}

async fn run_trial(
    core: &Core,
    row: &Shared<Worktree>,
    stage: &Stage,
    subject: &Subject<'_>,
) -> Result<CheckRun> {
    ship_out(core, row, &[&subject.head]).await?;
    let stage_content = StageContent {
        branch: row.plan.branch.clone(),
        head: subject.head.clone(),
        base_branch: row.plan.base_branch.clone(),
        tree: subject.tree.clone(),
        nested_from: subject.nested_from.cloned(),
        is_sparse: false,
    };
    stage.lay_out(&stage_content).await?;
    stage.lay_over(subject.overlay).await?;
    run_all(&core.texts, stage, subject.tree.clone()).await
}

async fn note_trial(log: &Log, id: TrialId, event: TrialEvent) -> Result<()> {
    let note = log.submit(Origin::system(), move |it| {
        async move { it.change::<Trial>(&id, event).await }.boxed()
    });
    note.await.map(drop)
}

/// A check that did not get to run, since setup failed, has failed.
pub(crate) async fn report_of(texts: &Texts, run: &CheckRun, checks: usize) -> Result<RunReport> {
    let mut report = RunReport::default();
    for index in 0..checks {
        let Some(result) = run.results.get(index).filter(|result| !result.is_setup) else {
            report.add_check(false, Vec::new(), "");
            continue;
        };
        let tests = match &result.tests {
            Some(tests) => Tests::read(&whole_text(texts, &tests.report).await?),
            None => Vec::new(),
        };
        let output = if result.passed() {
            String::new()
        } else {
            end_of_output(texts, result, SEARCHED_OUTPUT).await?
        };
        report.add_check(result.passed(), tests, &output);
    }
    Ok(report)
}

/// Ends each trial that nobody waits for any more, and removes its stage.
pub(crate) struct DroppedTrials;

impl Reconciler for DroppedTrials {
    const NAME: &'static str = "dropped trials";
    type Context = Context;
    type Item = TrialId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "trial.started"
    }

    async fn pending(context: &Context) -> Result<Vec<TrialId>> {
        Ok(trial::under_way(&mut *context.core.log.read().await?)
            .await?
            .iter()
            .map(|row| row.id())
            .collect())
    }

    async fn reconcile(context: &Context, id: &TrialId) -> Result<()> {
        drop(context.trial_turns.take(id).await);
        if context.core.log.row::<Trial>(id).await?.under_way.is_some() {
            tokio::time::sleep(TIME_TO_RETRY).await;
        }
        let _turn = context.trial_turns.take(id).await;
        let Some(TrialStart {
            worktree, ports, ..
        }) = context.core.log.row::<Trial>(id).await?.under_way.clone()
        else {
            return Ok(());
        };
        let row = context.core.log.row::<Worktree>(&worktree).await?;
        if !context
            .core
            .log
            .row::<flightdeck_domain::host::Host>(&row.plan.host)
            .await?
            .removed
        {
            context
                .core
                .hosts
                .get(&row.plan.host)
                .outwait_dropped()
                .await;
            let struck = async {
                Ok(trial_stage(&context.core, id, &row, ports)
                    .await?
                    .strike()
                    .await?)
            };
            carry_on(struck.await, "a stage is left behind")?;
        }
        note_trial(&context.core.log, id.clone(), TrialEvent::CalledOff {}).await
    }
}
