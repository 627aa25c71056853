//! Starts and steers source synchronisations.

mod round;

use std::path::{Path, PathBuf};

use flightdeck_adapters::git::{Repo, SyncSide};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::host::Host;
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::sync::{self, Conflict, Side, SourceSync, SyncCommand, SyncTerms};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, HostId, Problem, SyncId};
use flightdeck_projections::{Shared, workspace};
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::round::Rounds;
use crate::host::Opened;
use crate::id::{self, not_found};
use crate::log::Done;
use crate::project::check_path;
use crate::{Actor, App, Caller, Result};

const LONGEST_SHOWN: usize = 1 << 20;

#[derive(Serialize)]
pub struct NewSync {
    pub project: String,
    pub host: String,
    pub folder: String,
    pub scopes: Vec<String>,
}

#[derive(Serialize)]
pub enum SyncChange {
    Run,
    Resolve(String, Side),
    Pause(bool),
    Remove,
}

fn overlaps(one: &Folder, other: &Folder) -> bool {
    one.host == other.host
        && (Path::new(&one.path).starts_with(&other.path) || Path::new(&other.path).starts_with(&one.path))
}

impl App {
    pub async fn syncs(&self) -> Result<Vec<Shared<SourceSync>>> {
        Ok(workspace::present(&mut *self.log.read().await?).await?)
    }

    pub async fn sync_row(&self, typed: &str) -> Result<Shared<SourceSync>> {
        let id = self.full_id::<SyncId>(typed).await?.map(|id| id.to_string()).unwrap_or_default();
        self.log.view(&id).await?.ok_or_else(|| not_found("sync", typed, "`flightdeck sync list` shows them."))
    }

    /// The other folder is made if it is not there.
    pub async fn start_sync(&self, caller: &Caller, new: NewSync) -> Result<Done<SyncId>> {
        let origin = caller.origin(Scope::Operate, "startSync", &new)?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let (scopes, home) = (sync::check_scopes(&new.scopes)?, self.locate_project(None, &new.project).await?);
        check_path("folder", &new.folder)?;
        self.require_folder(&home.host, &home.path).await?;
        let host = self.host_row(&new.host).await?;
        host.require_usable()?;
        let taken = || {
            Problem::new(
                Code::AlreadyExists,
                format!("{} overlaps the project, or another sync's folder", new.folder),
                "choose another.",
            )
        };
        if overlaps(&home, &Folder { host: host.id(), path: new.folder.clone() }) {
            return Err(taken());
        }
        let machine = self.hosts.get(&host.id());
        machine.create_folder(new.folder.as_ref()).await?;
        let real = machine.canonicalize(new.folder.as_ref()).await?.unwrap_or(new.folder.clone().into());
        let (away, taken) = (Folder { host: host.id(), path: crate::project::path_text(real)? }, taken());
        let start = self.log.submit(origin, move |decision| {
            async move {
                let others = workspace::present::<SourceSync>(decision.connection().await?).await?;
                if overlaps(&home, &away) || others.iter().any(|other| overlaps(&other.terms.away, &away)) {
                    return Err(taken);
                }
                let id = id::fresh::<SyncId>();
                let (short_id, project) = (decision.short_id(&id).await?, decision.project_at(home).await?);
                decision.open::<SourceSync>(&id, None, SyncTerms { short_id, project, away, scopes }).await.map(|()| id)
            }
            .boxed()
        });
        start.await
    }

    pub async fn change_sync(&self, caller: &Caller, typed: &str, change: SyncChange) -> Result<Done<SyncId>> {
        let origin = caller.origin(Scope::Operate, "changeSync", &(typed, &change))?;
        let id = self.sync_row(typed).await?.id();
        let command = match change {
            SyncChange::Run => SyncCommand::Request,
            SyncChange::Resolve(path, keep) => SyncCommand::Choose { path, keep },
            SyncChange::Pause(paused) => SyncCommand::Pause(paused),
            SyncChange::Remove => SyncCommand::Remove,
        };
        let change = self.log.submit(origin, move |decision| {
            async move { decision.change::<SourceSync>(&id, command).await.map(|()| id) }.boxed()
        });
        change.await.map_err(|problem| problem.prevents("change", typed))
    }

    /// The private store of one side. Both may be on one host.
    async fn store_of(&self, sync: &Shared<SourceSync>, host: &HostId, side: Side) -> Result<Repo> {
        let folder = PathBuf::from(&self.log.row::<Host>(host).await?.require_usable()?.folder);
        let name = if side == Side::Home { "home" } else { "away" };
        Ok(self.repo_at(host, &folder.join("syncs").join(&sync.id).join(name), &Environment::default()))
    }

    async fn home_of_sync(&self, sync: &SourceSync) -> Result<Folder> {
        Ok(self.log.row::<Project>(&sync.terms.project).await?.home())
    }

    /// One side of a conflict. The home's store has both. `None` if that side has no such file.
    pub async fn side_of_conflict(
        &self,
        actor: &Actor,
        sync: &Shared<SourceSync>,
        conflict: &Conflict,
        side: Side,
    ) -> Result<Option<Opened>> {
        actor.grant.require(Scope::Operate)?;
        let Some(version) = (if side == Side::Home { &conflict.home } else { &conflict.away }) else { return Ok(None) };
        let store = self.store_of(sync, &self.home_of_sync(sync).await?.host, Side::Home).await?;
        let (bytes, is_cut) = SyncSide::read(&store, &version.hash, LONGEST_SHOWN).await?;
        Ok(Some(Opened { bytes, is_cut }))
    }
}
