//! Puts unlanded snapshots into a backup, and brings them back for a repository that has lost them.

use std::collections::BTreeMap;

use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_adapters::git::Repo;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::worktree::{Landing, Worktree};
use flightdeck_domain::{Position, ProjectId, Snapshot, boxed};
use flightdeck_kernel::Result;
use flightdeck_projections::{Shared, catalogue};

use super::place::repo_of;
use super::saving::own_folder;
use crate::Core;
use crate::host::Hosts;
use crate::project::repo_at;

const PAGE: usize = 500;

fn store_in(hosts: &Hosts, data: &DataFolder, project: &ProjectId) -> Repo {
    repo_at(
        hosts,
        hosts.here(),
        &data.rescued().join(format!("{project}.git")),
        &Environment::default(),
    )
    .as_store()
}

/// Gives a warning for each project whose work it could not read.
#[boxed]
pub async fn back_up_snapshots(core: &Core, to: &DataFolder) -> Result<Vec<String>> {
    let mut unlanded = BTreeMap::<ProjectId, Vec<Shared<Worktree>>>::new();
    let mut after = Position::START;
    while let page = catalogue::page::<Worktree>(&mut *core.log.read().await?, after, PAGE).await?
        && let Some(last) = page.last()
    {
        after = last.created.position;
        for row in page
            .iter()
            .filter(|row| !matches!(row.landing, Landing::Landed(_)))
        {
            let Some(snapshot) = &row.snapshot else {
                continue;
            };
            let side_work = async {
                Result::Ok(
                    holder_of(core, row, snapshot)
                        .await?
                        .kept_aside(snapshot)
                        .await?,
                )
            };
            if snapshot.changes.files > 0
                || !snapshot.ignored.kept.is_empty()
                || side_work.await.is_ok_and(|commits| !commits.is_empty())
            {
                unlanded
                    .entry(row.plan.project.clone())
                    .or_default()
                    .push(row.clone());
            }
        }
    }
    back_up_checkouts(core, to).await?;
    let mut warnings = Vec::new();
    for (project, rows) in unlanded {
        let mut lacking = 0;
        for row in &rows {
            for snapshot in row.snapshot.iter().chain(&row.accepted) {
                let copy = async {
                    let holder = holder_of(core, row, snapshot).await?;
                    let folder = format!("snapshots/{}", row.id);
                    Result::Ok(
                        holder
                            .copy_snapshot(&store_in(&core.hosts, to, &project), &folder, snapshot)
                            .await?,
                    )
                };
                lacking += usize::from(
                    copy.await
                        .inspect_err(|problem| tracing::warn!(%problem, "not backed up"))
                        .is_err(),
                );
            }
        }
        warnings.extend((lacking > 0).then(|| {
            format!(
                "{lacking} snapshots of {} cannot be read, or were let go by `flightdeck gc`",
                rows[0].plan.source
            )
        }));
    }
    Ok(warnings)
}

/// The project's repository, unless only a restored backup has the snapshot.
pub(crate) async fn holder_of(
    core: &Core,
    row: &Shared<Worktree>,
    snapshot: &Snapshot,
) -> Result<Repo> {
    let home = repo_of(core, row).await?;
    let store = store_in(&core.hosts, &core.data, &row.plan.project);
    let is_rescued = core.data.rescued().exists()
        && !home.has_snapshot(snapshot).await
        && store.has_snapshot(snapshot).await;
    Ok(if is_rescued { store } else { home })
}

/// A conversation's checkout as it was before its latest turn, and the repository that has that.
pub(crate) async fn saved_checkout(
    core: &Core,
    row: &Shared<Conversation>,
) -> Result<Option<(Repo, Snapshot)>> {
    let Some((home, _)) = own_folder(core, row).await? else {
        return Ok(None);
    };
    let store = Some(store_in(&core.hosts, &core.data, &row.terms.project))
        .filter(|_| core.data.rescued().exists());
    for repo in [home].into_iter().chain(store) {
        // The folder may be no repository, or no more.
        if let Ok(Some(snapshot)) = repo.before_latest_turn(&row.id()).await {
            return Ok(Some((repo, snapshot)));
        }
    }
    Ok(None)
}

async fn back_up_checkouts(core: &Core, to: &DataFolder) -> Result<()> {
    let mut after = Position::START;
    while let page =
        catalogue::page::<Conversation>(&mut *core.log.read().await?, after, PAGE).await?
        && let Some(last) = page.last()
    {
        after = last.created.position;
        for row in page.iter().filter(|row| !row.terms.conduct.is_read_only()) {
            if let Ok(Some((repo, snapshot))) = saved_checkout(core, row).await {
                let folder = format!("before-turn/{}", row.id);
                repo.copy_snapshot(
                    &store_in(&core.hosts, to, &row.terms.project),
                    &folder,
                    &snapshot,
                )
                .await?;
            }
        }
    }
    Ok(())
}

/// Gives the project's repository the worktree's snapshots and their history, if only a restored backup has them.
pub(crate) async fn revive_commits(core: &Core, row: &Shared<Worktree>) -> Result<()> {
    for snapshot in row
        .snapshot
        .iter()
        .chain(&row.accepted)
        .filter(|_| core.data.rescued().exists())
    {
        let home = repo_of(core, row).await?;
        let store = store_in(&core.hosts, &core.data, &row.plan.project);
        if !home.has_snapshot(snapshot).await && store.has_snapshot(snapshot).await {
            store
                .ship(
                    &home,
                    &format!("snapshots/{}", row.id),
                    snapshot.commit.as_str(),
                )
                .await?;
        }
    }
    Ok(())
}

/// Gives the project's repository all that the worktree's result needs, if it has lost any.
pub(crate) async fn revive(core: &Core, row: &Shared<Worktree>) -> Result<()> {
    revive_commits(core, row).await?;
    let home = repo_of(core, row).await?;
    for snapshot in row.snapshot.iter().chain(
        row.accepted
            .iter()
            .filter(|it| Some(*it) != row.snapshot.as_ref()),
    ) {
        home.revive_large_files(snapshot).await?;
    }
    Ok(())
}
