//! Carries out a rewind, or an update from the base.

use std::path::Path;

use flightdeck_domain::conversation::{ConversationCommand, Outcome};
use flightdeck_domain::worktree::{
    Rework, ReworkCommand, Worktree, WorktreeCommand, WorktreeError, WorktreeJob,
};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::Shared;
use futures::FutureExt;

use super::away::ship_out;
use super::place::site_repo;
use super::recipe::updated_recipe;
use super::{record_on_worktree, site_of, take_snapshot};
use crate::Core;
use crate::conversation::{converse, exchanges_of, write_recap};

/// The files are saved and that is recorded first. So nothing is lost, and a repeat starts from the same tree.
pub(super) async fn carry_out_rework(core: &Core, row: &Shared<Worktree>) -> Result<()> {
    let (
        Some(WorktreeJob {
            rework, is_started, ..
        }),
        Some(from),
        Some(conversation),
    ) = (
        &row.job,
        &row.snapshot,
        row.plan.owner.conversation().cloned(),
    )
    else {
        return Err(WorktreeError::OutOfStep.into());
    };
    let repo = site_repo(core, row).await?;
    let path = Path::new(&site_of(row)?.path);
    let plan = &row.plan;
    if !is_started {
        match rework {
            Rework::Rewind { to, .. } => ship_out(core, row, &[&to.commit]).await?,
            Rework::Update { onto } => {
                // A recipe that cannot be read refuses the update while nothing has changed.
                updated_recipe(core, row, onto).await?;
                ship_out(core, row, &[onto]).await?;
                repo.refresh_refs(path, &plan.base_branch).await?;
            }
            Rework::Adopt { .. } => {}
        }
        let saved = take_snapshot(core, row).await?;
        repo.require_way_clear(path, &saved, rework).await?;
        let saved = WorktreeCommand::RecordSnapshot(Ok(saved));
        return record_on_worktree(
            &core.log,
            row,
            vec![saved, WorktreeCommand::Rework(ReworkCommand::RecordStart)],
        )
        .await;
    }

    let (conflicts, told) = match rework {
        Rework::Rewind { turn, to } => {
            repo.rewind(path, &plan.branch, from, to).await?;
            let recap = write_recap(
                &core.texts,
                &exchanges_of(&core.log, &conversation).await?,
                *turn,
            )
            .await?;
            (
                Vec::new(),
                Some(ConversationCommand::Rewind { turn: *turn, recap }),
            )
        }
        Rework::Adopt { .. } => (Vec::new(), None),
        Rework::Update { onto } => match repo.update(path, &plan.branch, from, onto).await? {
            none if none.is_empty() => (none, None),
            files => {
                let request = core
                    .texts
                    .keep(request_to_resolve(&plan.base_branch, &files))
                    .await?;
                (files, Some(ConversationCommand::Queue(request)))
            }
        },
    };
    let recipe = match rework {
        Rework::Update { onto } => updated_recipe(core, row, onto).await?,
        _ => plan.recipe.clone(),
    };
    let id = row.id();
    let record = core
        .log
        .submit(Origin::following(row.updated), move |unit| {
            async move {
                unit.change::<Worktree>(&id, WorktreeCommand::UpdateRecipe(recipe))
                    .await?;
                let must_halt = !conflicts.is_empty()
                    && unit.need::<Worktree>(&id).await?.is_rework_called_off();
                unit.change::<Worktree>(
                    &id,
                    WorktreeCommand::Rework(ReworkCommand::RecordEnd { conflicts }),
                )
                .await?;
                for command in told
                    .into_iter()
                    .chain(must_halt.then_some(ConversationCommand::Halt(Outcome::Interrupted)))
                {
                    converse(unit, &conversation, command).await?;
                }
                Ok(())
            }
            .boxed()
        });
    record.await.map(drop)
}

fn request_to_resolve(base: &str, files: &[String]) -> String {
    format!(
        "The branch {base} has moved on, and has been merged into your work. These files are in conflict:\n\n- {}\n\n\
         Resolve each so that both sides' intent survives, and remove every conflict marker. In a marked file your side \
         comes first. One with no markers was deleted on one side, or is not text: `git status` says which. \
         Do not abort the merge. You need not commit.",
        files.join("\n- ")
    )
}
