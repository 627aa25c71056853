//! Worktrees: where they go, what runs in them, and the reconcilers that make, save, land and remove them.

mod away;
mod checks;
mod commands;
mod environments;
mod folders;
mod landings;
mod place;
mod presence;
mod recipe;
mod request;
mod rescue;
mod rework;
mod saving;
mod secrets;
mod turn;
mod waiting;

use flightdeck_adapters::git::{NewWorktree, SnapshotRequest};
use flightdeck_domain::conversation::{ConversationCommand, Outcome};
use flightdeck_domain::host::Host;
use flightdeck_domain::worktree::{Phase, PortPool, PortRange, Recipe, Site, Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{Code, Problem, ProjectId, Snapshot, WorktreeId};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

pub(crate) use self::checks::Checks;
pub(crate) use self::commands::owns_run;
pub(crate) use self::environments::StrayEnvironments;
pub(crate) use self::folders::Folders;
pub(crate) use self::landings::Landings;
pub(crate) use self::place::{StageUse, worktrees_on};
pub(crate) use self::presence::Presence;
pub(crate) use self::recipe::read_recipe;
pub use self::request::LandingInput;
pub(crate) use self::request::LandingTerms;
pub(crate) use self::saving::TurnSnapshots;
pub(crate) use self::turn::briefing;
use crate::caller::Origin;
use crate::log::UnitOfWork;
use crate::project::path_text;
use crate::reconcile::is_transient;
use crate::{App, Result, Settings};

fn site_of(worktree: &Worktree) -> Result<&Site> {
    Ok(worktree.site().ok_or(WorktreeError::OutOfStep)?)
}

/// For a step that the work can do without. Only a problem that will pass has it tried again.
pub(crate) fn carry_on(result: Result<()>, consequence: &str) -> Result<()> {
    match result {
        Err(problem) if !is_transient(&problem) => tracing::warn!(%problem, "{consequence}"),
        result => result?,
    }
    Ok(())
}

impl UnitOfWork {
    /// Has the folder made and set up, unless it is ready or on its way.
    pub(crate) async fn request_checkout(&mut self, settings: &Settings, id: &WorktreeId) -> Result<()> {
        let worktree = self.need::<Worktree>(id).await?;
        let path = match worktree.path() {
            Some(path) => path.to_owned(),
            // The name comes from an id, so no title or prompt can break it.
            None => {
                let host = self.need::<Host>(&worktree.plan.host).await?;
                path_text(worktrees_on(settings, &host)?.join(worktree.plan.owner.id()))?
            }
        };
        let ports = self.ports_for(settings, &worktree).await?;
        self.change::<Worktree>(id, WorktreeCommand::RequestCheckout { path, ports }).await
    }

    /// The ports that the worktree holds, or else the first that are free.
    pub(crate) async fn ports_for(&mut self, settings: &Settings, worktree: &Worktree) -> Result<PortRange> {
        match worktree.own_ports() {
            Some(held) => Ok(held),
            None => self.free_ports(settings).await,
        }
    }

    pub(crate) async fn free_ports(&mut self, settings: &Settings) -> Result<PortRange> {
        let mut taken = worktree::taken_ports(self.connection().await?).await?;
        taken.extend(self.touched::<Worktree>().flat_map(|it| [it.ports(), it.stage_ports()]).flatten());
        let trials = flightdeck_projections::trial::under_way(self.connection().await?).await?;
        let trials = trials.iter().map(|row| &row.view).chain(self.touched::<flightdeck_domain::trial::Trial>());
        taken.extend(trials.filter_map(|trial| Some(trial.under_way.as_ref()?.ports)));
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

impl App {
    /// Makes the folder from the latest snapshot. One that is already whole is adopted as it is. Tells of a
    /// `post-checkout` hook that failed.
    async fn check_out(&self, worktree: &Shared<Worktree>, hooks: bool) -> Result<Option<Problem>> {
        let plan = &worktree.plan;
        let new = NewWorktree {
            path: site_of(worktree)?.path.clone().into(),
            branch: plan.branch.clone(),
            base_branch: plan.base_branch.clone(),
            base: plan.base.clone(),
            from: worktree.snapshot.clone(),
            hooks,
        };
        self.revive(worktree).await?;
        let commits = [&plan.base].into_iter().chain(worktree.snapshot.iter().map(|it| &it.commit));
        self.ship_out(worktree, &Vec::from_iter(commits)).await?;
        let (_, site) = self.home_and_site(worktree, &self.environment_store.get(&worktree.id).await?).await?;
        let (complaint, shown) =
            tokio::join!(site.add_worktree(&new), self.show_on_branch(worktree, new.from.as_ref()));
        shown?;
        let hint = "the worktree was made all the same. If the hook prepares it, mend the hook.";
        Ok(complaint?
            .map(|said| Problem::new(Code::HookFailed, format!("the post-checkout hook failed: {said}"), hint)))
    }

    /// Moves the worktree's branch in the user's repository to `result`, or else to the base.
    async fn show_on_branch(&self, worktree: &Shared<Worktree>, result: Option<&Snapshot>) -> Result<()> {
        let home = self.repo_of(worktree).await?;
        let shown = async {
            let commit = match result {
                Some(result) => self.commit_to_show(worktree, result).await?,
                None => Some(worktree.plan.base.clone()),
            };
            let Some(commit) = commit else { return Ok(()) };
            Ok(home.move_branch(&worktree.plan.branch, &commit).await?)
        };
        carry_on(shown.await, "its branch stays where it was")
    }

    pub(crate) async fn take_snapshot(&self, worktree: &Shared<Worktree>) -> Result<Snapshot> {
        self.revive_commits(worktree).await?;
        let repo = self.site_repo(worktree).await?;
        let mut snapshot = repo.snapshot(&self.snapshot_request(worktree)?).await?;
        let unresolved = if worktree.has_had_conflicts { repo.unresolved(&snapshot).await? } else { Vec::new() };
        if worktree.snapshot.as_ref().is_none_or(|known| known.commit != snapshot.commit) {
            self.ship_home(worktree, &snapshot.commit).await?;
            let callers = self.environment_store.get(&worktree.id).await?;
            snapshot.secrets = self.added_secrets(worktree, &callers, &snapshot.base, &snapshot.tree).await?;
            self.show_on_branch(worktree, Some(&snapshot)).await?;
        } else {
            snapshot.secrets = worktree.snapshot.iter().flat_map(|known| known.secrets.clone()).collect();
        }
        let home = self.repo_of(worktree).await?;
        let rules = async |commit| Result::Ok(home.read_file(commit, Recipe::FILE).await?.unwrap_or_default());
        let changes_rules = Recipe::rules_differ(&rules(&snapshot.base).await?, &rules(&snapshot.commit).await?);
        Ok(Snapshot { unresolved, changes_rules, ..snapshot })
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

    /// After a project has moved, mends the links of its worktrees, and saves those that could not be closed meanwhile.
    pub(crate) async fn relink_worktrees(&self, project: &ProjectId) -> Result<()> {
        let in_use = worktree::in_use(&mut *self.log.read().await?).await?;
        for row in in_use.iter().filter(|row| row.plan.project == *project && row.plan.away.is_none()) {
            let Some(site) = row.site().filter(|_| !row.is_being_prepared()) else { continue };
            let repo = self.site_repo(row).await?;
            repo.lend_again(site.path.as_ref()).await?;
            if site.phase == Phase::Kept {
                self.record(row, vec![WorktreeCommand::RequestRemoval]).await?;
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
