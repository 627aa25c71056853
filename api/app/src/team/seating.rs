//! Gets a role's conversation ready for a call: the agent that its settings name now, in the folder that the call needs.
//!
//! A worktree is never moved to another commit. It is saved and removed, and a new one is made at the same path, so the
//! agent's session goes on and nothing of the old files is left beside a delivery.

use std::mem::discriminant;
use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::{AgentSpec, Capability};
use flightdeck_domain::conversation::{ConversationCommand, Seating, Workplace};
use flightdeck_domain::team::{Call, Delivery, Role, RoleSettings, wording};
use flightdeck_domain::worktree::{Owner, Phase, Plan, Worktree, WorktreeCommand};
use flightdeck_domain::{Code, HostId, Problem, ProjectId, Text, WorktreeId};
use flightdeck_projections::Shared;
use flightdeck_projections::conversation::ConversationRows;
use futures::FutureExt;

use super::conversation_of;
use crate::caller::{Origin, internal};
use crate::flight::{Base, LaunchOptions, ResolvedAgents, Seat};
use crate::{App, Result, id};

pub(super) struct Arrangement {
    pub seating: Seating,
    /// That of its worktree, if this is a new one.
    pub plan: Option<Plan>,
    /// Set when the agent's session cannot go on.
    pub recap: Option<Text>,
    pub has_memory: bool,
}

enum Spot {
    Folder(String),
    Worktree(Box<Plan>),
}

impl App {
    pub(super) async fn seat_for(
        &self,
        (project, name): (&ProjectId, &str),
        settings: &RoleSettings,
        environment: &Environment,
    ) -> Result<(Seat, ResolvedAgents)> {
        let spec = self.whole_text(&settings.agent).await?;
        // Nothing can hold a command to a profile, so a template gives it none.
        let template = settings.template.filter(|_| !matches!(AgentSpec::parse(&spec), Ok(AgentSpec::Command { .. })));
        let crew = LaunchOptions {
            profile: settings.profile.clone().or(template.and_then(|it| it.profile()).map(Into::into)),
            permissions: settings.permissions,
            environment: environment.clone(),
            agents: vec![spec],
            host: Some(settings.host.to_string()),
            ..LaunchOptions::default()
        };
        let folder = self.folder_of(project).await?;
        let mut resolved = match self.resolve_agents(&folder, &crew, None).await {
            // In a worktree of its own, what it changes reaches nobody. So it may do without the template's profile.
            Err(problem) if problem.code == Code::Unsupported && settings.profile.is_none() && !settings.shared => {
                self.resolve_agents(&folder, &LaunchOptions { profile: None, ..crew }, None).await?
            }
            resolved => resolved?,
        };
        let mut seat = resolved.seats.pop().ok_or_else(|| internal("a role got no seat"))?;
        let introduction = wording::introduction(name, template, seat.agent.driver.can(Capability::Mcp));
        let mut parts = Vec::from_iter(seat.agent.driver.can(Capability::Instructions).then_some(introduction));
        for text in seat.conduct.instructions.iter().chain(&settings.instructions) {
            parts.push(self.whole_text(text).await?);
        }
        seat.conduct.instructions =
            self.optional_message("text of the instructions", parts.into_iter().reduce(|a, b| a + "\n\n" + &b)).await?;
        seat.conduct.effort = settings.effort;
        seat.conduct.check(&seat.agent).map(|()| (seat, resolved))
    }

    pub(super) async fn base_for(&self, settings: &RoleSettings, environment: &Environment) -> Result<Base> {
        let folder = self.folder_of(&settings.repository).await?;
        let crew = LaunchOptions {
            base_branch: settings.base_branch.clone(),
            environment: environment.clone(),
            ..LaunchOptions::default()
        };
        self.base(&folder, Path::new(&folder.path), &crew).await
    }

    /// `None` while the old process or worktree is on its way out.
    pub(super) async fn arrange(
        &self,
        role: &Shared<Role>,
        call: &Call,
        rows: Option<&ConversationRows>,
    ) -> Result<Option<Arrangement>> {
        if rows.is_some_and(|rows| {
            rows.conversation.is_stopping() || rows.worktree.as_ref().is_some_and(|it| it.has_work())
        }) {
            return Ok(None);
        }
        let environment = self.environment_store.get(&role.id).await?;
        let (Seat { agent, conduct, mcp, .. }, resolved) =
            self.seat_for((&role.project, &role.name), &role.settings, &environment).await?;
        let before = rows.and_then(|rows| rows.conversation.terms.seating());
        let (workplace, plan) = match (self.spot_for(role, call, rows, &environment).await?, &before) {
            (Some(Spot::Folder(path)), _) => (Workplace::Folder(path), None),
            (Some(Spot::Worktree(plan)), _) => (Workplace::Worktree(id::fresh::<WorktreeId>()), Some(*plan)),
            (None, before) => {
                (before.as_ref().ok_or_else(|| internal("a role has no folder"))?.workplace.clone(), None)
            }
        };
        let (seating, mut recap) = (Seating { host: role.settings.host.clone(), agent, conduct, mcp, workplace }, None);
        if let Some((rows, before)) = rows.zip(before).filter(|(_, before)| *before != seating) {
            let is_moving = before.workplace != seating.workplace;
            if !self.vacate(role, rows, is_moving).await? {
                return Ok(None);
            }
            let keeps_path = !is_moving
                || plan.as_ref().zip(rows.worktree.as_ref()).is_some_and(|(new, old)| new.project == old.plan.project);
            let (old, new) = (&before.agent, &seating.agent);
            let is_same_agent = old.name == new.name && discriminant(&old.driver) == discriminant(&new.driver);
            if !(keeps_path && is_same_agent && before.host == seating.host) {
                let exchanges = self.exchanges(&rows.conversation.id()).await?;
                recap = Some(self.recap(&exchanges, rows.conversation.last_ended_turn()).await?);
            }
        }
        let holder = if let Workplace::Worktree(id) = &seating.workplace {
            id.to_string()
        } else {
            conversation_of(role).to_string()
        };
        self.environment_store.add(&holder, &environment).await?;
        Ok(Some(Arrangement { seating, plan, recap, has_memory: resolved.has_memory }))
    }

    /// `None` is where it is.
    async fn spot_for(
        &self,
        role: &Shared<Role>,
        call: &Call,
        rows: Option<&ConversationRows>,
        environment: &Environment,
    ) -> Result<Option<Spot>> {
        let (settings, now) = (&role.settings, rows.and_then(|rows| rows.worktree.as_ref()));
        let berth_for =
            async |repository| self.placement(&settings.host, &self.folder_of(repository).await?.host).await;
        let (owner, fresh) =
            (Owner::Conversation { conversation: conversation_of(role) }, |plan| Some(Spot::Worktree(Box::new(plan))));
        // A call that goes on gets back the files that it left, if another has needed others meanwhile.
        if let Some(left) = &call.worktree {
            let left = self.log.row::<Worktree>(left).await?;
            let has_moved = now.is_none_or(|now| now.id != left.id || now.plan.host != settings.host);
            return Ok(fresh(self.moved(&left, &settings.host).await?).filter(|_| has_moved));
        }
        if let Some(delivery) = &call.request.delivery {
            let parcel = &self.log.row::<Delivery>(delivery).await?.parcel;
            let there = RoleSettings {
                repository: parcel.repository.clone(),
                base_branch: Some(parcel.base_branch.clone()),
                ..settings.clone()
            };
            let base = match self.base_for(&there, environment).await {
                Err(problem) if problem.code == Code::UnknownBranch => {
                    self.base_for(&RoleSettings { base_branch: None, ..there }, environment).await
                }
                base => base,
            };
            let plan = base?.plan(&parcel.repository, &berth_for(&parcel.repository).await?, owner)?;
            return Ok(fresh(Plan { base: parcel.result.base.clone(), seed: Some(parcel.result.clone()), ..plan }));
        }
        if settings.shared {
            return Ok(Some(Spot::Folder(self.folder_of(&settings.repository).await?.path)));
        }
        let base = self.base_for(settings, environment).await;
        let fits = |plan: &Plan| {
            plan.project == settings.repository
                && settings.base_branch.as_ref().is_none_or(|branch| *branch == plan.base_branch)
        };
        // Its own work stays until it has landed, and what it was handed until the base moves. Otherwise it follows the base.
        if let Some(now) = now.filter(|now| fits(&now.plan) && !role.wants_reset) {
            let stays = match (&base, &now.snapshot) {
                (Ok(Base { point, .. }), Some(work))
                    if work.base != point.commit || now.plan.base_branch != point.branch =>
                {
                    let is_only_handed =
                        now.plan.seed.as_ref().is_some_and(|it| it.is_plain_commit() && it.tree == work.tree);
                    !is_only_handed && !self.repo_of(now).await?.is_spent(work, &point.commit).await?
                }
                (Ok(base), None) => now.plan.base == base.point.commit,
                _ => true,
            };
            if stays && now.plan.host == settings.host {
                return Ok(None);
            } else if stays {
                return self.moved(now, &settings.host).await.map(fresh);
            }
        }
        Ok(fresh(base?.plan(&settings.repository, &berth_for(&settings.repository).await?, owner)?))
    }

    /// A worktree on `host` that goes on from where this one is.
    async fn moved(&self, worktree: &Worktree, host: &HostId) -> Result<Plan> {
        let placement = self.placement(host, worktree.plan.home()).await?;
        let (seed, away) = (worktree.snapshot.clone(), placement.away(&worktree.plan.project));
        Ok(Plan { seed, away, host: placement.host, ..worktree.plan.clone() })
    }

    /// Has the process ended, and with `leaves` the worktree removed. True once they are gone, and the work is kept.
    pub(super) async fn vacate(&self, role: &Shared<Role>, rows: &ConversationRows, leaves: bool) -> Result<bool> {
        let (id, worktree) = (rows.conversation.id(), rows.worktree.as_ref().filter(|_| leaves));
        if let Some(problem) = worktree.filter(|it| it.phase() == Some(&Phase::Kept)).and_then(|it| it.warning.clone())
        {
            let hint =
                format!("put that right, then run `flightdeck discard {}`.", self.name_of(&rows.conversation).await?);
            return Err(Problem::new(problem.code, format!("its worktree cannot be saved: {problem}"), hint));
        }
        let standing: Option<WorktreeId> = worktree.filter(|it| it.site().is_some()).map(|it| it.id());
        if rows.conversation.run.is_none() && standing.is_none() {
            if let Some(worktree) = worktree {
                self.keep_work(role, worktree, "Work that was set aside").await?;
            }
            return Ok(true);
        }
        let leave = self.log.submit(Origin::following(role.updated), move |decision| {
            async move {
                decision.converse(&id, ConversationCommand::Retire).await?;
                match standing {
                    Some(worktree) => decision.change::<Worktree>(&worktree, WorktreeCommand::RequestRemoval).await,
                    None => Ok(()),
                }
            }
            .boxed()
        });
        leave.await.map(|_| false)
    }
}
