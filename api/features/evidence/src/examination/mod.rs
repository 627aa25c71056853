//! Checks each attempt's base while its agent works, and compares each checked result with that, test by test.

mod examiner;
mod trial;

use flightdeck_core::worktree::record_on_worktree;
use flightdeck_domain::WorktreeId;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{BaseCheck, ExaminationCommand, Worktree, WorktreeCommand};
use flightdeck_kernel::Result;
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

pub(crate) use self::examiner::Examiner;
pub(crate) use self::trial::{DroppedTrials, TrialTurns, report_of};
use crate::Context;

/// The reconciler that checks each base, and compares each result with it.
pub(crate) struct Examinations;

impl Reconciler for Examinations {
    const NAME: &'static str = "examination";
    type Context = Context;
    type Item = WorktreeId;

    fn wakes_on(event: &Envelope) -> bool {
        let name = event
            .type_name
            .strip_prefix("worktree.")
            .unwrap_or_default();
        matches!(
            name,
            "prepared"
                | "claimed"
                | "checks_requested"
                | "checks_ended"
                | "snapshot_taken"
                | "recipe_updated"
        )
    }

    async fn pending(context: &Context) -> Result<Vec<WorktreeId>> {
        Ok(worktree::to_examine(&mut *context.core.log.read().await?).await?)
    }

    async fn reconcile(context: &Context, id: &WorktreeId) -> Result<()> {
        while let row = context.core.log.row::<Worktree>(id).await?
            && has_work(&row)
        {
            attend(context, &row).await?;
        }
        Ok(())
    }
}

/// Takes one step, unless that stops being wanted first.
async fn attend(context: &Context, row: &Shared<Worktree>) -> Result<()> {
    let id = &row.id::<WorktreeId>();
    // The base's run goes on into the examination, which needs it too.
    let is_wanted = |now: &Worktree| {
        let is_same_run =
            !row.is_examination_due() || now.evidence.check_runs == row.evidence.check_runs;
        has_work(now)
            && is_same_run
            && now.plan.recipe == row.plan.recipe
            && now.base() == row.base()
    };
    let unwanted = async {
        loop {
            let mut watch = context.core.log.watch();
            if !is_wanted(&context.core.log.row::<Worktree>(id).await?.view) {
                return Ok(());
            }
            watch.until_change_in(&[id.as_str()]).await;
        }
    };
    let commands = tokio::select! {
        commands = step(context, row).boxed() => commands?,
        unwanted = unwanted => return unwanted,
    };
    record_on_worktree(
        &context.core.log,
        row,
        commands
            .into_iter()
            .map(WorktreeCommand::Examination)
            .collect(),
    )
    .await
}

fn has_work(worktree: &Worktree) -> bool {
    worktree.is_base_check_due() || worktree.is_examination_due()
}

async fn step(context: &Context, row: &Shared<Worktree>) -> Result<Vec<ExaminationCommand>> {
    let mut commands = Vec::new();
    if row.is_examination_due() {
        let outcome = match async { Examiner::of(context, row).await?.examine().await }.await {
            Err(problem) if is_transient(&problem) => return Err(problem),
            outcome => outcome,
        };
        commands.push(ExaminationCommand::Record(row.evidence.check_runs, outcome));
    }
    let base = match async { Examiner::of(context, row).await?.check_base().await }.await {
        Ok(base) => base,
        Err(problem) if is_transient(&problem) => return Err(problem),
        Err(problem) => BaseCheck {
            commit: row.base().clone(),
            passed: false,
            problem: Some(problem),
        },
    };
    commands.insert(0, ExaminationCommand::RecordBase(base));
    Ok(commands)
}
