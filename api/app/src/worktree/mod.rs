//! Worktrees: where they go, what runs in them, and the reconcilers that make, save, land and remove them.

mod away;
mod checks;
mod commands;
mod environments;
mod folders;
mod landings;
mod presence;
mod request;
mod rework;

use std::path::{Path, PathBuf};

use flightdeck_adapters::git::{NewWorktree, Repo, SnapshotRequest};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::{ConversationCommand, Outcome};
use flightdeck_domain::host::{Host, HostKind};
use flightdeck_domain::project::Project;
use flightdeck_domain::worktree::{PortPool, PortRange, Site, Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{Code, ProjectId, Snapshot, WorktreeId};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

pub(crate) use self::commands::owns_run;
pub(crate) use self::environments::StrayEnvironments;
pub(crate) use self::folders::Folders;
pub(crate) use self::landings::Landings;
pub(crate) use self::presence::Presence;
pub(crate) use self::request::LandingTerms;
pub use self::request::LandingWish;
use crate::caller::Origin;
use crate::log::Decision;
use crate::project::{path_text, root_on};
use crate::{App, Result, Settings};

pub(crate) const FOLDER: &str = ".pkt-worktrees";

/// Where a worktree's folder goes. The name comes from an id, so no title or prompt can break it.
fn location(settings: &Settings, host: &Host, root: &Path, worktree: &Worktree) -> PathBuf {
    let chosen = settings.worktrees_dir.clone().filter(|_| host.kind == HostKind::Server);
    chosen.unwrap_or_else(|| root.join(FOLDER)).join(worktree.plan.owner.id())
}

fn root_in<'a>(project: &'a Project, worktree: &'a Worktree) -> Result<&'a Path> {
    worktree
        .plan
        .away
        .as_ref()
        .map_or_else(|| root_on(project, &worktree.plan.host), |away| Ok(Path::new(&away.replica)))
}

fn site_of(worktree: &Worktree) -> Result<&Site> {
    Ok(worktree.site().ok_or(WorktreeError::OutOfStep)?)
}

impl Decision {
    /// Has the folder made and set up, unless it is ready or on its way.
    pub(crate) async fn request_checkout(&mut self, settings: &Settings, id: &WorktreeId) -> Result<()> {
        let worktree = self.need::<Worktree>(id).await?;
        let path = match worktree.path() {
            Some(path) => path.to_owned(),
            None => {
                let project = self.need::<Project>(&worktree.plan.project).await?;
                path_text(location(
                    settings,
                    &self.need::<Host>(&worktree.plan.host).await?,
                    root_in(&project, &worktree)?,
                    &worktree,
                ))?
            }
        };
        let ports = self.ports_for(settings, &worktree).await?;
        self.change::<Worktree>(id, WorktreeCommand::RequestCheckout { path, ports }).await
    }

    /// The ports that the worktree holds, or else the first that are free.
    pub(crate) async fn ports_for(&mut self, settings: &Settings, worktree: &Worktree) -> Result<PortRange> {
        if let Some(held) = worktree.ports() {
            return Ok(held);
        }
        let mut taken = worktree::taken_ports(self.connection().await?).await?;
        taken.extend(self.touched::<Worktree>().filter_map(Worktree::ports));
        PortPool { first: settings.limits.first_port, size: settings.limits.ports_per_attempt }.allocate(&taken)
    }

    /// Records a snapshot that was taken outside the reconciler. It is refused if a turn may have begun or ended
    /// since `seen` was read, because the files may then be newer than the snapshot, unless the same one has been
    /// recorded meanwhile.
    pub(crate) async fn record_fresh_snapshot(&mut self, seen: &Shared<Worktree>, snapshot: Snapshot) -> Result<()> {
        let now = self.need::<Worktree>(&seen.id()).await?;
        let is_latest = now.is_ready() && now.snapshot.as_ref() == Some(&snapshot);
        if !is_latest && !self.is_current::<Worktree>(seen).await? {
            return Err(WorktreeError::OutOfStep.into());
        }
        self.change::<Worktree>(&seen.id(), WorktreeCommand::RecordSnapshot(Ok(snapshot))).await
    }

    /// A worktree that has become unusable fails the turn that holds it, which frees its slot and ends its process.
    async fn fail_writer_on_fault(&mut self, id: &WorktreeId) -> Result<()> {
        let worktree = self.need::<Worktree>(id).await?;
        let (Some(fault), Some(writer)) = (worktree.fault().cloned(), worktree.plan.owner.conversation()) else {
            return Ok(());
        };
        self.converse(writer, ConversationCommand::Halt(Outcome::Failed(fault.into()))).await
    }
}

/// A folder in which a worktree's programs run, and their environment.
pub(crate) struct Place {
    pub path: PathBuf,
    pub environment: Environment,
}

impl App {
    /// The one that has its snapshots and its base.
    pub(crate) async fn repo_of(&self, worktree: &Shared<Worktree>) -> Result<Repo> {
        self.site_repo(&away::at_home(worktree)).await
    }

    /// The one that has its folder.
    pub(crate) async fn site_repo(&self, worktree: &Shared<Worktree>) -> Result<Repo> {
        self.repo_with(worktree, &self.vault.get(&worktree.id).await?).await
    }

    async fn repo_with(&self, worktree: &Worktree, environment: &Environment) -> Result<Repo> {
        Ok(self.repo_at(&worktree.plan.host, &self.root_of(worktree).await?, environment))
    }

    async fn root_of(&self, worktree: &Worktree) -> Result<PathBuf> {
        Ok(root_in(&*self.log.row::<Project>(&worktree.plan.project).await?, worktree)?.to_owned())
    }

    async fn location_of(&self, worktree: &Worktree) -> Result<PathBuf> {
        let host = self.log.row::<Host>(&worktree.plan.host).await?;
        Ok(location(&self.settings, &host, &self.root_of(worktree).await?, worktree))
    }

    /// The checkout that the worktree was launched from, or the project's root if that has gone.
    async fn source_of(&self, worktree: &Worktree) -> Result<PathBuf> {
        let source = PathBuf::from(worktree.plan.away.as_ref().map_or(&worktree.plan.source, |away| &away.replica));
        match self.hosts.get(&worktree.plan.host).stat(&source.join(".git")).await? {
            Some(_) => Ok(source),
            None => self.root_of(worktree).await,
        }
    }

    pub(crate) async fn place_of(&self, worktree: &Shared<Worktree>) -> Result<Place> {
        let site = site_of(worktree)?;
        self.place(worktree, site.path.clone().into(), site.ports, &self.vault.get(&worktree.id).await?).await
    }

    async fn place(&self, worktree: &Worktree, path: PathBuf, ports: PortRange, caller: &Environment) -> Result<Place> {
        let plan = &worktree.plan;
        let environment = (self.hosts.get(&plan.host).environment_for(caller))
            .with("PORT", ports.first.to_string())
            .with("FLIGHTDECK_PORT_FIRST", ports.first.to_string())
            .with("FLIGHTDECK_PORT_LAST", ports.last.to_string())
            .with("FLIGHTDECK_WORKTREE", path.to_string_lossy())
            .with("FLIGHTDECK_PROJECT", self.source_of(worktree).await?.to_string_lossy())
            .with("FLIGHTDECK_BASE_BRANCH", plan.base_branch.as_str())
            .with("FLIGHTDECK_ATTEMPT_ID", plan.owner.id());
        Ok(Place { path, environment })
    }

    /// Makes the folder from the latest snapshot. One that is already whole is adopted as it is.
    async fn check_out(&self, worktree: &Shared<Worktree>, hooks: bool) -> Result<()> {
        let (plan, path) = (&worktree.plan, site_of(worktree)?.path.clone().into());
        let new = NewWorktree {
            path,
            branch: plan.branch.clone(),
            base: plan.base.clone(),
            from: worktree.snapshot.clone(),
            hooks,
        };
        self.ship_out(
            worktree,
            &Vec::from_iter([&plan.base].into_iter().chain(worktree.snapshot.iter().map(|it| &it.commit))),
        )
        .await?;
        Ok(self.site_repo(worktree).await?.add_worktree(&new).await?)
    }

    pub(crate) async fn take_snapshot(&self, worktree: &Shared<Worktree>) -> Result<Snapshot> {
        let repo = self.site_repo(worktree).await?;
        let snapshot = repo.snapshot(&self.snapshot_request(worktree)?).await?;
        let unresolved = if worktree.has_had_conflicts { repo.unresolved(&snapshot).await? } else { Vec::new() };
        self.ship_home(worktree, &snapshot.commit).await?;
        Ok(Snapshot { unresolved, ..snapshot })
    }

    /// Records what a folder at rest holds now, in a command of its own. So an edit by hand voids the evidence even
    /// if what was asked for is then refused.
    pub(crate) async fn refresh_snapshot(&self, origin: &Origin, seen: &Shared<Worktree>) -> Result<()> {
        if !seen.is_ready() || seen.writer.is_some() {
            return Ok(());
        }
        let (seen, snapshot) = match self.take_snapshot(seen).await {
            // Its last snapshot is at home, and that is the tree which the evidence is about.
            Err(problem) if problem.code == Code::HostUnreachable && seen.plan.away.is_some() => return Ok(()),
            taken => (seen.clone(), taken?),
        };
        if seen.snapshot.as_ref() == Some(&snapshot) && seen.warning.is_none() {
            return Ok(());
        }
        let record = self.log.submit(origin.preliminary(), move |decision| {
            async move { decision.record_fresh_snapshot(&seen, snapshot).await }.boxed()
        });
        record.await.map(drop)
    }

    pub(crate) fn snapshot_request(&self, worktree: &Shared<Worktree>) -> Result<SnapshotRequest> {
        let plan = &worktree.plan;
        Ok(SnapshotRequest {
            worktree: worktree.id(),
            path: site_of(worktree)?.path.clone().into(),
            branch: plan.branch.clone(),
            base_branch: plan.base_branch.clone(),
            base: plan.base.clone(),
            size_limit: self.settings.limits.snapshot_limit_bytes,
            previous: worktree.snapshot.clone(),
        })
    }

    /// After a project has moved, mends the links of those worktrees that stayed where they were.
    pub(crate) async fn relink_worktrees(&self, project: &ProjectId) -> Result<()> {
        let in_use = worktree::in_use(&mut *self.log.read().await?).await?;
        for worktree in
            in_use.iter().filter(|row| row.plan.project == *project && row.is_ready() && row.plan.away.is_none())
        {
            if self.repo_of(worktree).await?.worktree_exists(site_of(worktree)?.path.as_ref()).await {
                self.check_out(worktree, true).await?;
            }
        }
        Ok(())
    }

    /// Records a reconciler's outcome, all of it or none.
    pub(crate) async fn record(&self, seen: &Shared<Worktree>, commands: Vec<WorktreeCommand>) -> Result<()> {
        let id = seen.id();
        let record = self.log.submit(Origin::following(seen.updated), move |decision| {
            async move {
                for command in commands {
                    decision.change::<Worktree>(&id, command).await?;
                }
                decision.fail_writer_on_fault(&id).await
            }
            .boxed()
        });
        record.await.map(drop)
    }
}
