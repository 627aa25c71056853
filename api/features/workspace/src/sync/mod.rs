//! Starts and steers source synchronisations.

mod round;

use std::path::{Path, PathBuf};

use flightdeck_adapters::git::{Repo, SyncSide};
use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::conversation::require_folder;
use flightdeck_core::host::{Opened, host_row, locate_project};
use flightdeck_core::project::{check_path, path_text, project_at, repo_at};
use flightdeck_domain::host::Host;
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::sync::{Conflict, Side, SourceSync, SyncCommand, SyncTerms};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, HostId, Problem, SyncId, boxed, sync};
use flightdeck_kernel::id::{full_id, not_found};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Actor, Caller, Result, id, input};
use flightdeck_projections::{Shared, workspace};
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::round::Rounds;

const LONGEST_SHOWN: usize = 1 << 20;

input! {
    /// Two folders to keep the same.
    pub struct StartSyncInput {
        /// A folder in the project.
        #[serde(rename = "project")]
        pub project_path: String,
        /// The host of the other side.
        pub host: String,
        /// The folder there. It is made if need be.
        pub folder: String,
        /// Files and folders, from the project's top. `.` is all of it.
        pub scopes: Vec<String>,
    }
}

/// What a person can tell a sync to do.
#[derive(Serialize)]
pub enum SyncChange {
    Run,
    Resolve(String, Side),
    Pause(bool),
    Remove,
}

fn overlaps(one: &Folder, other: &Folder) -> bool {
    one.host == other.host
        && (Path::new(&one.path).starts_with(&other.path)
            || Path::new(&other.path).starts_with(&one.path))
}

pub async fn syncs(log: &Log) -> Result<Vec<Shared<SourceSync>>> {
    Ok(workspace::present(&mut *log.read().await?).await?)
}

#[boxed]
pub async fn sync_row(log: &Log, typed: &str) -> Result<Shared<SourceSync>> {
    let id = full_id::<SyncId>(log, typed)
        .await?
        .map(|id| id.to_string())
        .unwrap_or_default();
    log.view(&id)
        .await?
        .ok_or_else(|| not_found("sync", typed, "`flightdeck sync list` shows them."))
}

/// The other folder is made if it is not there.
#[boxed]
pub async fn start_sync(core: &Core, caller: &Caller, new: StartSyncInput) -> Result<Done<SyncId>> {
    let origin = caller.origin(Scope::Operate, "startSync", &new)?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let scopes = sync::check_scopes(&new.scopes)?;
    let home = locate_project(core, None, &new.project_path).await?;
    check_path("folder", &new.folder)?;
    require_folder(&core.hosts, &home.host, &home.path).await?;
    let host = host_row(core, &new.host).await?;
    host.require_usable()?;
    let taken = || {
        Problem::new(
            Code::AlreadyExists,
            format!(
                "{} overlaps the project, or another sync's folder",
                new.folder
            ),
            "choose another.",
        )
    };
    if overlaps(
        &home,
        &Folder {
            host: host.id(),
            path: new.folder.clone(),
        },
    ) {
        return Err(taken());
    }
    let machine = core.hosts.get(&host.id());
    machine.create_folder(new.folder.as_ref()).await?;
    let real = machine
        .canonicalize(new.folder.as_ref())
        .await?
        .unwrap_or(new.folder.clone().into());
    let away = Folder {
        host: host.id(),
        path: path_text(real)?,
    };
    let taken = taken();
    let start = core.log.submit(origin, move |unit| {
        async move {
            let others = workspace::present::<SourceSync>(unit.connection().await?).await?;
            if overlaps(&home, &away)
                || others
                    .iter()
                    .any(|other| overlaps(&other.terms.away, &away))
            {
                return Err(taken);
            }
            let id = id::fresh::<SyncId>();
            let short_id = unit.short_id(&id).await?;
            let project = project_at(unit, home).await?;
            unit.open::<SourceSync>(
                &id,
                None,
                SyncTerms {
                    short_id,
                    project,
                    away,
                    scopes,
                },
            )
            .await
            .map(|()| id)
        }
        .boxed()
    });
    start.await
}

#[boxed]
pub async fn change_sync(
    log: &Log,
    caller: &Caller,
    typed: &str,
    change: SyncChange,
) -> Result<Done<SyncId>> {
    let origin = caller.origin(Scope::Operate, "changeSync", &(typed, &change))?;
    let id = sync_row(log, typed).await?.id();
    let command = match change {
        SyncChange::Run => SyncCommand::Request,
        SyncChange::Resolve(path, keep) => SyncCommand::Choose { path, keep },
        SyncChange::Pause(paused) => SyncCommand::Pause(paused),
        SyncChange::Remove => SyncCommand::Remove,
    };
    let change = log.submit(origin, move |unit| {
        async move { unit.change::<SourceSync>(&id, command).await.map(|()| id) }.boxed()
    });
    change
        .await
        .map_err(|problem| problem.prevents("change", typed))
}

/// The private store of one side. Both may be on one host.
async fn store_of(
    core: &Core,
    sync: &Shared<SourceSync>,
    host: &HostId,
    side: Side,
) -> Result<Repo> {
    let folder = PathBuf::from(&core.log.row::<Host>(host).await?.require_usable()?.folder);
    let name = if side == Side::Home { "home" } else { "away" };
    Ok(repo_at(
        &core.hosts,
        host,
        &folder.join("syncs").join(&sync.id).join(name),
        &Environment::default(),
    ))
}

async fn home_of_sync(log: &Log, sync: &SourceSync) -> Result<Folder> {
    Ok(log.row::<Project>(&sync.terms.project).await?.home())
}

/// One side of a conflict. The home's store has both. `None` if that side has no such file.
#[boxed]
pub async fn side_of_conflict(
    core: &Core,
    actor: &Actor,
    sync: &Shared<SourceSync>,
    conflict: &Conflict,
    side: Side,
) -> Result<Option<Opened>> {
    actor.grant.require(Scope::Operate)?;
    let Some(version) = (if side == Side::Home {
        &conflict.home
    } else {
        &conflict.away
    }) else {
        return Ok(None);
    };
    let store = store_of(
        core,
        sync,
        &home_of_sync(&core.log, sync).await?.host,
        Side::Home,
    )
    .await?;
    let (bytes, is_cut) = SyncSide::read(&store, &version.hash, LONGEST_SHOWN).await?;
    Ok(Some(Opened { bytes, is_cut }))
}
