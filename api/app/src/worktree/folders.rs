//! Brings each worktree's folder to the state that was asked for: made and set up, saved, or removed.

use std::path::Path;

use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{Phase, Worktree, WorktreeCommand::*};
use flightdeck_domain::{Code, Problem, WorktreeId};
use flightdeck_projections::{Shared, worktree};

use super::commands::{Chore, Chored};
use super::site_of;
use crate::log::Watch;
use crate::reconcile::Reconciler;
use crate::{App, Result};

pub(crate) struct Folders;

impl Reconciler for Folders {
    const NAME: &'static str = "worktree";
    type Item = WorktreeId;

    fn wakes_on(event: &Envelope) -> bool {
        matches!(&*event.type_name, "worktree.checkout_requested" | "worktree.released" | "worktree.removal_requested")
    }

    async fn pending(app: &App) -> Result<Vec<WorktreeId>> {
        Ok(worktree::with_folder_work(&mut *app.log.read().await?, app.this_host()).await?)
    }

    async fn reconcile(app: &App, id: &WorktreeId) -> Result<()> {
        loop {
            let watch = app.log.watch();
            let row = app.log.row::<Worktree>(id).await?;
            match row.phase() {
                Some(Phase::CheckingOut) => make(app, &row).await?,
                Some(Phase::SettingUp) => set_up(app, &row, watch).await?,
                Some(Phase::Unsaved) => save(app, &row).await?,
                Some(Phase::Closing | Phase::Abandoned) => close(app, &row, watch).await?,
                Some(Phase::Clearing) => remove(app, &row).await?,
                _ => return Ok(()),
            }
        }
    }
}

async fn exists(app: &App, row: &Shared<Worktree>) -> Result<bool> {
    Ok(app.repo_of(row).await?.worktree_exists(site_of(row)?.path.as_ref()).await)
}

async fn fill(app: &App, row: &Shared<Worktree>) -> Result<Vec<String>> {
    app.check_out(row).await?;
    let (source, path) = (app.source_of(row).await?, &site_of(row)?.path);
    Ok(app.repo_of(row).await?.copy_files(&source, path.as_ref(), &row.plan.recipe.copy).await?)
}

async fn make(app: &App, row: &Shared<Worktree>) -> Result<()> {
    let prepared = |result| RecordPreparation { result, output: None };
    let commands = match fill(app, row).await {
        Ok(copied) if row.plan.recipe.setup.is_empty() => vec![RecordCheckout { copied }, prepared(Ok(()))],
        Ok(copied) => vec![RecordCheckout { copied }],
        // A folder that is there must stay on the books, so that it is saved and removed in the end.
        Err(problem) if exists(app, row).await? => vec![RecordCheckout { copied: Vec::new() }, prepared(Err(problem))],
        Err(problem) => vec![prepared(Err(problem))],
    };
    app.record(row, commands).await
}

async fn set_up(app: &App, row: &Shared<Worktree>, mut watch: Watch) -> Result<()> {
    let (place, stream) = (app.place_of(row).await?, [row.id.as_str()]);
    let Chored { result, output } = tokio::select! {
        chored = app.run_chore(row, Chore::Setup, &place) => chored?,
        // It may have been cancelled. If not, the next round finds the same runs and goes on waiting.
        () = watch.until_change_in(&stream) => return Ok(()),
    };
    app.record(row, vec![RecordPreparation { result, output }]).await?;
    app.discard_chores(row, &[Chore::Setup]).await
}

async fn save(app: &App, row: &Shared<Worktree>) -> Result<()> {
    let taken = app.take_snapshot(row).await;
    // With only its `.git` file gone, a folder can still be saved, though no agent can go on in it.
    let commands = match exists(app, row).await? {
        true => vec![RecordSnapshot(taken)],
        false => taken.map(|snapshot| RecordSnapshot(Ok(snapshot))).into_iter().chain([RecordLoss]).collect(),
    };
    app.record(row, commands).await
}

/// Nothing is removed until every process in the folder has ended and a snapshot has been taken after that.
async fn close(app: &App, row: &Shared<Worktree>, mut watch: Watch) -> Result<()> {
    let conversation = app.log.row::<Conversation>(&row.plan.conversation).await?;
    if conversation.run.is_some() {
        watch.until_change_in(&[&conversation.id]).await;
        return Ok(());
    }
    app.discard_chores(row, &[Chore::Setup]).await?;

    let path = Path::new(&site_of(row)?.path);
    let holds_files = || async { Result::Ok(!app.hosts.get(&row.plan.host)?.list(path).await?.is_empty()) };
    if row.phase() == Some(&Phase::Abandoned) && holds_files().await? {
        // Half a checkout would be saved as if most of its files had been deleted.
        if let Err(problem) = app.check_out(row).await {
            return app.record(row, vec![RecordSnapshot(Err(problem))]).await;
        }
    }
    let commands = match app.take_snapshot(row).await {
        Ok(snapshot) => vec![RecordSnapshot(Ok(snapshot)), ClearForRemoval],
        Err(_) if !holds_files().await? => vec![ClearForRemoval],
        Err(problem) if exists(app, row).await? => vec![RecordSnapshot(Err(problem))],
        Err(_) => {
            let message = format!("{} is no longer a git worktree, so its files cannot be saved", path.display());
            let hint = "it is kept. Take what you need, delete the folder, then run `flightdeck clean <id>`.";
            vec![RecordSnapshot(Err(Problem::new(Code::WorktreeLost, message, hint)))]
        }
    };
    app.record(row, commands).await
}

/// The work is safe by now, so a failure here is reported and holds nothing up.
async fn remove(app: &App, row: &Shared<Worktree>) -> Result<()> {
    let (path, mut trouble) = (Path::new(&site_of(row)?.path), Ok(()));
    // Teardown commands expect the repository's own scripts around them, even if someone deleted the folder.
    if !row.plan.recipe.teardown.is_empty() && !exists(app, row).await? {
        trouble = fill(app, row).await.map(drop);
    }
    let Chored { result, output } = app.run_chore(row, Chore::Teardown, &app.place_of(row).await?).await?;
    let removed = app.repo_of(row).await?.remove_worktree(path, &row.plan.branch, row.accepted.is_some()).await;
    let problem = removed.map_err(Problem::from).and(trouble).and(result).err();
    app.vault.forget(&row.id).await?;
    app.record(row, vec![RecordRemoval { problem, output }]).await?;
    app.discard_chores(row, &[Chore::Teardown]).await
}
