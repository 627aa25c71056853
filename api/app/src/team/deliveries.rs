//! Fixes a role's work, or any commit, as a delivery.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::project::Folder;
use flightdeck_domain::team::{CallKind, Delivery, Parcel, Role, StoredFile, check_text};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{CallId, Code, DeliveryId, Position, Problem, ProjectId, Snapshot, Text, TreeId, headline};
use flightdeck_projections::{Shared, team};
use futures::FutureExt;
use serde::Serialize;

use super::Team;
use crate::caller::Origin;
use crate::id::{self, not_found};
use crate::log::Done;
use crate::{Actor, App, Caller, Result};

/// A role may make this many for other calls while one waits.
const LOOKED_BACK: usize = 200;

#[derive(Default, Serialize)]
pub struct NewDelivery {
    pub project: Option<String>,
    /// Whose work it is. A role delivers only its own.
    pub role: Option<String>,
    /// `None` is all that the role's worktree holds, or else `HEAD`.
    pub commit: Option<String>,
    pub summary: String,
    /// Paths in the folder that the work is in.
    pub artifacts: Vec<String>,
}

impl App {
    pub async fn delivery(&self, actor: &Actor, typed: &str) -> Result<Option<Shared<Delivery>>> {
        self.in_sight::<Delivery>(actor, typed, |it| Some(&it.parcel.project)).await
    }

    pub(super) async fn delivery_row(&self, actor: &Actor, typed: &str) -> Result<Shared<Delivery>> {
        self.delivery(actor, typed)
            .await?
            .ok_or_else(|| not_found("delivery", typed, "`flightdeck delivery list` shows them."))
    }

    /// Newest first.
    pub async fn team_deliveries(
        &self,
        team: &Team,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<Delivery>>> {
        let Some(project) = &team.project else { return Ok(Vec::new()) };
        Ok(team::deliveries(&mut *self.log.read().await?, (project, None, None), before, limit).await?)
    }

    pub async fn make_delivery(&self, caller: &Caller, new: NewDelivery) -> Result<Done<DeliveryId>> {
        let origin = caller.origin_or_agent("deliver", &new)?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        check_text(&new.summary)?;
        StoredFile::check_names(new.artifacts.iter().map(String::as_str))?;
        let team = self.team(&caller.actor, new.project.as_deref()).await?;
        let role = match &new.role {
            Some(name) if team.own.is_none() => Some(self.role_row(&team, name).await?),
            Some(_) => {
                return Err(Problem::new(Code::Forbidden, "a role delivers only its own work", "leave the role out."));
            }
            None => team.own.clone(),
        };
        let project = self.register(&origin, &team).await?;
        let (parcel, folder) = self.parcel_now(&project, role.as_ref(), new.commit.as_deref()).await?;
        let artifacts = self.store_artifacts(&parcel, &folder, new.artifacts).await?;
        let author = role.map_or_else(|| caller.actor.name.clone(), |role| role.name.clone());
        self.record_delivery(
            origin,
            Parcel { author, artifacts, summary: self.texts.keep(new.summary).await?, ..parcel },
        )
        .await
    }

    /// A role that hands off and names no delivery hands off its own work as it is now.
    pub(super) async fn delivery_to_hand(
        &self,
        origin: &Origin,
        actor: &Actor,
        team: &Team,
        (kind, typed): (CallKind, Option<&str>),
        text: &str,
    ) -> Result<Option<DeliveryId>> {
        let missing = |why: &str| {
            Problem::invalid(
                format!("a handoff needs a delivery, and {why}"),
                "name one. `flightdeck delivery list` shows them.",
            )
        };
        let role = match (typed, kind, &team.own) {
            (Some(typed), ..) => {
                let row = self.delivery_row(actor, typed).await?;
                let is_ours = Some(&row.parcel.project) == team.project.as_ref();
                return is_ours.then(|| Some(row.id())).ok_or_else(|| missing("that one is another project's"));
            }
            (None, CallKind::Handoff, own) => own.as_ref().ok_or_else(|| missing("none is named"))?,
            // Whoever takes a task over goes on from the work so far, if there is any.
            (None, CallKind::Transfer, Some(own)) if !own.settings.shared => own,
            _ => return Ok(None),
        };
        let (parcel, _) = self.parcel_now(&role.project, Some(role), None).await?;
        if parcel.result.changes.files == 0 {
            return if kind == CallKind::Handoff { Err(missing("you have changed nothing")) } else { Ok(None) };
        }
        let known = self.delivery_of_tree(&role.project, &parcel.result.tree).await?;
        let is_untouched = role.shift.as_ref().is_some_and(|shift| shift.tree.as_ref() == Some(&parcel.result.tree));
        if let Some(known) = known.filter(|known| is_untouched || known.parcel.call == parcel.call) {
            return Ok(Some(known.id()));
        }
        let parcel = Parcel { summary: Text::short(headline(text, 200)), ..parcel };
        Ok(Some(self.record_delivery(origin.preliminary(), parcel).await?.reply))
    }

    /// Delivers a worktree's latest snapshot, unless that changes nothing or has been delivered. The turn of a call
    /// delivers whatever it has changed, since its answer has to name that.
    pub(super) async fn keep_work(
        &self,
        role: &Shared<Role>,
        worktree: &Shared<Worktree>,
        summary: &str,
    ) -> Result<()> {
        let Some(work) = worktree.snapshot.as_ref().filter(|work| work.changes.files > 0) else { return Ok(()) };
        let is_kept = match role.shift.as_ref().filter(|shift| shift.tree.as_ref() != Some(&work.tree)) {
            Some(shift) => {
                self.delivered_for(role, &shift.call).await?.is_some_and(|it| it.parcel.result.tree == work.tree)
            }
            None => self.delivery_of_tree(&role.project, &work.tree).await?.is_some(),
        };
        if !is_kept {
            let parcel = Parcel { summary: summary.into(), ..self.parcel_of(role, worktree, work).await? };
            self.record_delivery(Origin::following(worktree.updated), parcel).await?;
        }
        Ok(())
    }

    /// The latest that a role made while it worked on `call`.
    pub(super) async fn delivered_for(&self, role: &Shared<Role>, call: &CallId) -> Result<Option<Shared<Delivery>>> {
        let whose = (&role.project, Some(&role.id()), None);
        let latest = team::deliveries(&mut *self.log.read().await?, whose, None, LOOKED_BACK).await?;
        Ok(latest.into_iter().find(|it| it.parcel.call.as_ref() == Some(call)))
    }

    async fn delivery_of_tree(&self, project: &ProjectId, tree: &TreeId) -> Result<Option<Shared<Delivery>>> {
        Ok(team::deliveries(&mut *self.log.read().await?, (project, None, Some(tree)), None, 1).await?.pop())
    }

    async fn parcel_of(&self, role: &Shared<Role>, worktree: &Shared<Worktree>, work: &Snapshot) -> Result<Parcel> {
        let (repo, plan) = (self.repo_of(worktree).await?, &worktree.plan);
        let result = repo.deliver(&repo.commit_of(work).await?, work.base.clone()).await?;
        let result = Snapshot { unresolved: work.unresolved.clone(), ..result };
        Ok(blank(&role.project, Some(role), (&plan.project, plan.home(), plan.base_branch.clone()), result))
    }

    /// With the folder that the work is in. It has no summary yet.
    async fn parcel_now(
        &self,
        project: &ProjectId,
        role: Option<&Shared<Role>>,
        commit: Option<&str>,
    ) -> Result<(Parcel, Folder)> {
        let worktree = match role {
            Some(role) => self.conversation_of_role(role).await?.and_then(|rows| rows.worktree),
            None => None,
        };
        let (repository, branch, folder) = match (role, &worktree) {
            (Some(role), Some(worktree)) => {
                let plan = &worktree.plan;
                let folder = Folder { host: plan.host.clone(), path: worktree.path().unwrap_or_default().to_owned() };
                if commit.is_none() {
                    let work = if worktree.is_ready() {
                        Some(self.take_snapshot(worktree).await?)
                    } else {
                        worktree.snapshot.clone()
                    };
                    let work = work.ok_or_else(|| {
                        Problem::new(Code::NoSnapshot, "it has no work yet", "wait for its turn to end.")
                    })?;
                    return Ok((self.parcel_of(role, worktree, &work).await?, folder));
                }
                (&plan.project, Some(plan.base_branch.clone()), folder)
            }
            _ => {
                let settings = role.map(|role| &role.settings);
                let repository = settings.map_or(project, |it| &it.repository);
                (repository, settings.and_then(|it| it.base_branch.clone()), self.folder_of(repository).await?)
            }
        };
        let (repo, name, home) =
            (self.repo_in(repository).await?, commit.unwrap_or("HEAD"), self.folder_of(repository).await?);
        // `HEAD` is that of the folder which the work is in.
        let there = if folder.path.is_empty() { &home } else { &folder };
        let found = match worktree.as_ref().filter(|_| !folder.path.is_empty()) {
            Some(worktree) => self.site_repo(worktree).await?.commit_named_in(folder.path.as_ref(), name).await?,
            None => self.repo_at(&there.host, there.path.as_ref(), &Environment::default()).commit_named(name).await?,
        };
        let commit =
            found.ok_or_else(|| not_found("commit", name, "commit the work first, or leave the commit out."))?;
        if let Some(worktree) = worktree.as_ref().filter(|_| there.host != home.host) {
            self.ship_home(worktree, &commit).await?;
        }
        let branch = repo.launch_point(home.path.as_ref(), branch.as_deref()).await?.branch;
        let apart = || {
            Problem::invalid(format!("{name} shares no history with {branch}"), "deliver a commit that builds on it.")
        };
        let result = repo.deliver(&commit, repo.fork_point(&commit, &branch).await?.ok_or_else(apart)?).await?;
        Ok((blank(project, role, (repository, &home.host, branch), result), folder))
    }

    async fn record_delivery(&self, origin: Origin, parcel: Parcel) -> Result<Done<DeliveryId>> {
        let record = self.log.submit(origin, move |decision| {
            async move {
                let id = id::fresh::<DeliveryId>();
                let parcel = Parcel { short_id: decision.short_id(&id).await?, ..parcel };
                decision.open::<Delivery>(&id, None, parcel).await.map(|()| id)
            }
            .boxed()
        });
        record.await
    }
}

fn blank(
    project: &ProjectId,
    role: Option<&Shared<Role>>,
    (repository, host, base_branch): (&ProjectId, &flightdeck_domain::HostId, String),
    result: Snapshot,
) -> Parcel {
    Parcel {
        short_id: "".into(),
        project: project.clone(),
        repository: repository.clone(),
        host: host.clone(),
        role: role.map(|role| role.id()),
        call: role.and_then(|role| role.shift.as_ref()).map(|shift| shift.call.clone()),
        author: role.map(|role| role.name.clone()).unwrap_or_default(),
        result,
        base_branch,
        summary: Text::default(),
        artifacts: Vec::new(),
    }
}
