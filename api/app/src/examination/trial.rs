//! Runs a trial once, for however many need it.
//!
//! Whoever needs one holds its turn while it runs. So a trial that has started, and whose turn is free, was dropped.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use flightdeck_adapters::git::Scene;
use flightdeck_adapters::stage::Stage;
use flightdeck_domain::check::{CheckResult, CheckRun};
use flightdeck_domain::examination::{RunReport, Tests};
use flightdeck_domain::log::{Envelope, digest};
use flightdeck_domain::trial::{Trial, TrialEvent, TrialStart};
use flightdeck_domain::worktree::{PortRange, Worktree};
use flightdeck_domain::{CommitId, Id, Position, Snapshot, TreeId, TrialId};
use flightdeck_projections::{Shared, trial};
use futures::FutureExt;
use tokio::sync::OwnedMutexGuard;

use crate::caller::Origin;
use crate::host::lock;
use crate::reconcile::{Reconciler, is_transient};
use crate::worktree::{StageUse, carry_on};
use crate::{App, Result};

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

impl App {
    pub(crate) async fn trial(&self, row: &Shared<Worktree>, subject: &Subject<'_>) -> Result<CheckRun> {
        let plan = &row.plan;
        let terms = serde_json::json!([plan.project, plan.host, plan.recipe, subject.tree, subject.overlay]);
        let id = TrialId::compose(&digest(&[&terms.to_string()])[..26]);
        let _turn = self.trial_turns.take(&id).await;
        let known = self.log.view::<Trial>(id.as_str()).await?;
        if let Some(known) = &known
            && let Some(run) = &known.run
            && known.updated.position >= subject.since
            // What it lacked may have been installed since.
            && (known.updated.position > row.created.position || !run.results.iter().any(CheckResult::could_not_run))
        {
            return Ok(run.clone());
        }
        let _slot = self.check_slots.acquire(row).await;
        let ports = match known.and_then(|it| it.under_way.clone()).filter(|start| start.worktree == row.id()) {
            Some(start) => {
                self.hosts.get(&plan.host).outwait_dropped().await;
                start.ports
            }
            None => self.start_trial(&id, row, subject.tree.clone()).await?,
        };
        let stage = self.trial_stage(&id, row, ports).await?;
        let run = self.run_trial(row, &stage, subject).await;
        carry_on(stage.strike().await.map_err(Into::into), "a stage is left behind")?;
        match run {
            Ok(run) => self.note_trial(id, TrialEvent::Ended(run.clone())).await.map(|()| run),
            Err(problem) if is_transient(&problem) => Err(problem),
            Err(problem) => self.note_trial(id, TrialEvent::CalledOff {}).await.and(Err(problem)),
        }
    }

    async fn start_trial(&self, id: &TrialId, row: &Shared<Worktree>, tree: TreeId) -> Result<PortRange> {
        let (app, id, worktree) = (self.clone(), id.clone(), row.id());
        let start = self.log.submit(Origin::following(row.updated), move |decision| {
            async move {
                let ports = decision.free_ports(&app.settings).await?;
                let start = TrialStart { tree, worktree, ports };
                match decision.state::<Trial>(&id).await? {
                    Some(_) => decision.change::<Trial>(&id, TrialEvent::Started(start)).await?,
                    None => decision.open::<Trial>(&id, None, start).await?,
                }
                Ok(ports)
            }
            .boxed()
        });
        Ok(start.await?.reply)
    }

    async fn trial_stage(&self, id: &TrialId, row: &Shared<Worktree>, ports: PortRange) -> Result<Stage> {
        let callers = self.environment_store.get(&row.id).await?;
        self.stage(row, StageUse::Trial(id), row.plan.recipe.clone(), ports, &callers).await
    }

    async fn run_trial(&self, row: &Shared<Worktree>, stage: &Stage, subject: &Subject<'_>) -> Result<CheckRun> {
        self.ship_out(row, &[&subject.head]).await?;
        let scene = Scene {
            branch: row.plan.branch.clone(),
            head: subject.head.clone(),
            base_branch: row.plan.base_branch.clone(),
            tree: subject.tree.clone(),
            nested_from: subject.nested_from.cloned(),
            is_sparse: false,
        };
        stage.lay_out(&scene).await?;
        stage.lay_over(subject.overlay).await?;
        self.run_all(stage, subject.tree.clone()).await
    }

    async fn note_trial(&self, id: TrialId, event: TrialEvent) -> Result<()> {
        let note =
            self.log.submit(Origin::system(), move |it| async move { it.change::<Trial>(&id, event).await }.boxed());
        note.await.map(drop)
    }

    /// A check that did not get to run, since setup failed, has failed.
    pub(crate) async fn report_of(&self, run: &CheckRun, checks: usize) -> Result<RunReport> {
        let mut report = RunReport::default();
        for index in 0..checks {
            let Some(result) = run.results.get(index).filter(|result| !result.is_setup) else {
                report.add_check(false, Vec::new(), "");
                continue;
            };
            let tests = match &result.tests {
                Some(tests) => Tests::read(&self.whole_text(&tests.report).await?),
                None => Vec::new(),
            };
            let output =
                if result.passed() { String::new() } else { self.end_of_output(result, SEARCHED_OUTPUT).await? };
            report.add_check(result.passed(), tests, &output);
        }
        Ok(report)
    }
}

/// Ends each trial that nobody waits for any more, and removes its stage.
pub(crate) struct DroppedTrials;

impl Reconciler for DroppedTrials {
    const NAME: &'static str = "dropped trials";
    type Item = TrialId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "trial.started"
    }

    async fn pending(app: &App) -> Result<Vec<TrialId>> {
        Ok(trial::under_way(&mut *app.log.read().await?).await?.iter().map(|row| row.id()).collect())
    }

    async fn reconcile(app: &App, id: &TrialId) -> Result<()> {
        drop(app.trial_turns.take(id).await);
        if app.log.row::<Trial>(id).await?.under_way.is_some() {
            tokio::time::sleep(TIME_TO_RETRY).await;
        }
        let _turn = app.trial_turns.take(id).await;
        let Some(TrialStart { worktree, ports, .. }) = app.log.row::<Trial>(id).await?.under_way.clone() else {
            return Ok(());
        };
        let row = app.log.row::<Worktree>(&worktree).await?;
        if !app.log.row::<flightdeck_domain::host::Host>(&row.plan.host).await?.removed {
            app.hosts.get(&row.plan.host).outwait_dropped().await;
            let struck = async { Ok(app.trial_stage(id, &row, ports).await?.strike().await?) };
            carry_on(struck.await, "a stage is left behind")?;
        }
        app.note_trial(id.clone(), TrialEvent::CalledOff {}).await
    }
}
