//! Gets a role's conversation ready for a call: the agent that its settings name now, in the folder that the call needs.
//!
//! A worktree is never moved to another commit. It is saved and removed, and a new one is made at the same path, so the
//! agent's session goes on and nothing of the old files is left beside a delivery.

use std::mem::discriminant;
use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::conversation::{converse, exchanges_of, name_of, write_recap};
use flightdeck_core::flight::{
    Base, LaunchOptions, ResolvedAgent, ResolvedAgents, resolve_agents, resolve_base,
};
use flightdeck_core::host::placement_on;
use flightdeck_core::project::folder_of;
use flightdeck_core::text::{keep_optional_message, whole_text};
use flightdeck_core::worktree::repo_of;
use flightdeck_domain::agent::{AgentSpec, Capability};
use flightdeck_domain::conversation::{ConversationCommand, RunConfig, Workplace};
use flightdeck_domain::team::{Call, Delivery, Role, RoleSettings, Staying, wording};
use flightdeck_domain::worktree::{Owner, Phase, Worktree, WorktreeCommand, WorktreePlan};
use flightdeck_domain::{Code, HostId, Problem, ProjectId, Text, WorktreeId};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::{Origin, Result, id, internal};
use flightdeck_projections::Shared;
use flightdeck_projections::conversation::ConversationRows;
use futures::FutureExt;

use crate::conversation_of;
use crate::deliveries::keep_work;

pub(crate) struct PreparedRun {
    pub seating: RunConfig,
    /// That of its worktree, if this is a new one.
    pub plan: Option<WorktreePlan>,
    /// Set when the agent's session cannot go on.
    pub recap: Option<Text>,
    pub has_memory: bool,
}

enum Spot {
    Folder(String),
    Worktree(Box<WorktreePlan>),
}

pub(crate) async fn seat_for(
    core: &Core,
    (project, name): (&ProjectId, &str),
    settings: &RoleSettings,
    environment: &Environment,
) -> Result<(ResolvedAgent, ResolvedAgents)> {
    let spec = whole_text(&core.texts, &settings.agent).await?;
    // Nothing can hold a command to a profile, so a template gives it none.
    let template = settings
        .template
        .filter(|_| !matches!(AgentSpec::parse(&spec), Ok(AgentSpec::Command { .. })));
    let launch_options = LaunchOptions {
        profile: settings
            .profile
            .clone()
            .or(template.and_then(|it| it.profile()).map(Into::into)),
        permissions: settings.permissions,
        environment: environment.clone(),
        agents: vec![spec],
        host: Some(settings.host.to_string()),
        ..LaunchOptions::default()
    };
    let folder = folder_of(&core.log, project).await?;
    let mut resolved = match resolve_agents(core, &folder, &launch_options, None).await {
        // In a worktree of its own, what it changes reaches nobody. So it may do without the template's profile.
        Err(problem)
            if problem.code == Code::Unsupported
                && settings.profile.is_none()
                && !settings.shared =>
        {
            resolve_agents(
                core,
                &folder,
                &LaunchOptions {
                    profile: None,
                    ..launch_options
                },
                None,
            )
            .await?
        }
        resolved => resolved?,
    };
    let mut seat = resolved
        .seats
        .pop()
        .ok_or_else(|| internal("a role got no seat"))?;
    let introduction =
        wording::introduction(name, template, seat.agent.driver.can(Capability::Mcp));
    let mut parts = Vec::from_iter(
        seat.agent
            .driver
            .can(Capability::Instructions)
            .then_some(introduction),
    );
    for text in seat
        .conduct
        .instructions
        .iter()
        .chain(&settings.instructions)
    {
        parts.push(whole_text(&core.texts, text).await?);
    }
    seat.conduct.instructions = keep_optional_message(
        &core.texts,
        "text of the instructions",
        parts.into_iter().reduce(|a, b| a + "\n\n" + &b),
    )
    .await?;
    seat.conduct.effort = settings.effort;
    seat.conduct.check(&seat.agent).map(|()| (seat, resolved))
}

pub(crate) async fn base_for(
    core: &Core,
    settings: &RoleSettings,
    environment: &Environment,
) -> Result<Base> {
    let folder = folder_of(&core.log, &settings.repository).await?;
    let launch_options = LaunchOptions {
        base_branch: settings.base_branch.clone(),
        environment: environment.clone(),
        ..LaunchOptions::default()
    };
    resolve_base(
        &core.hosts,
        &folder,
        Path::new(&folder.path),
        &launch_options,
    )
    .await
}

/// `None` while the old process or worktree is on its way out.
pub(crate) async fn arrange(
    core: &Core,
    role: &Shared<Role>,
    call: &Call,
    rows: Option<&ConversationRows>,
) -> Result<Option<PreparedRun>> {
    if rows.is_some_and(|rows| {
        rows.conversation.is_stopping() || rows.worktree.as_ref().is_some_and(|it| it.has_work())
    }) {
        return Ok(None);
    }
    let environment = core.environment_store.get(&role.id).await?;
    let (
        ResolvedAgent {
            agent,
            conduct,
            mcp,
            ..
        },
        resolved,
    ) = seat_for(
        core,
        (&role.project, &role.name),
        &role.settings,
        &environment,
    )
    .await?;
    let before = rows.and_then(|rows| rows.conversation.terms.seating());
    let (workplace, plan) = match (
        spot_for(core, role, call, rows, &environment).await?,
        &before,
    ) {
        (Some(Spot::Folder(path)), _) => (Workplace::Folder(path), None),
        (Some(Spot::Worktree(plan)), _) => {
            (Workplace::Worktree(id::fresh::<WorktreeId>()), Some(*plan))
        }
        (None, before) => (
            before
                .as_ref()
                .ok_or_else(|| internal("a role has no folder"))?
                .workplace
                .clone(),
            None,
        ),
    };
    let seating = RunConfig {
        host: role.settings.host.clone(),
        agent,
        conduct,
        mcp,
        workplace,
    };
    let mut recap = None;
    if let Some((rows, before)) = rows.zip(before).filter(|(_, before)| *before != seating) {
        let is_moving = before.workplace != seating.workplace;
        if !vacate(core, role, rows, is_moving).await? {
            return Ok(None);
        }
        let keeps_path = !is_moving
            || plan
                .as_ref()
                .zip(rows.worktree.as_ref())
                .is_some_and(|(new, old)| new.project == old.plan.project);
        let old = &before.agent;
        let new = &seating.agent;
        let is_same_agent =
            old.name == new.name && discriminant(&old.driver) == discriminant(&new.driver);
        if !(keeps_path && is_same_agent && before.host == seating.host) {
            let exchanges = exchanges_of(&core.log, &rows.conversation.id()).await?;
            recap = Some(
                write_recap(&core.texts, &exchanges, rows.conversation.last_ended_turn()).await?,
            );
        }
    }
    let holder = if let Workplace::Worktree(id) = &seating.workplace {
        id.to_string()
    } else {
        conversation_of(role).to_string()
    };
    core.environment_store.add(&holder, &environment).await?;
    Ok(Some(PreparedRun {
        seating,
        plan,
        recap,
        has_memory: resolved.has_memory,
    }))
}

/// `None` is where it is.
async fn spot_for(
    core: &Core,
    role: &Shared<Role>,
    call: &Call,
    rows: Option<&ConversationRows>,
    environment: &Environment,
) -> Result<Option<Spot>> {
    let settings = &role.settings;
    let now = rows.and_then(|rows| rows.worktree.as_ref());
    let berth_for = async |repository| {
        placement_on(
            &core.log,
            &settings.host,
            &folder_of(&core.log, repository).await?.host,
        )
        .await
    };
    let owner = Owner::Conversation {
        conversation: conversation_of(role),
    };
    let fresh = |plan| Some(Spot::Worktree(Box::new(plan)));
    // A call that goes on gets back the files that it left, if another has needed others meanwhile.
    if let Some(left) = &call.worktree {
        let left = core.log.row::<Worktree>(left).await?;
        let has_moved = now.is_none_or(|now| now.id != left.id || now.plan.host != settings.host);
        return Ok(fresh(moved(&core.log, &left, &settings.host).await?).filter(|_| has_moved));
    }
    if let Some(delivery) = &call.request.delivery {
        let details = &core.log.row::<Delivery>(delivery).await?.details;
        let there = RoleSettings {
            repository: details.repository.clone(),
            base_branch: Some(details.base_branch.clone()),
            ..settings.clone()
        };
        let base = match base_for(core, &there, environment).await {
            Err(problem) if problem.code == Code::UnknownBranch => {
                base_for(
                    core,
                    &RoleSettings {
                        base_branch: None,
                        ..there
                    },
                    environment,
                )
                .await
            }
            base => base,
        };
        let plan = base?.plan(
            &details.repository,
            &berth_for(&details.repository).await?,
            owner,
        )?;
        return Ok(fresh(WorktreePlan {
            base: details.result.base.clone(),
            seed: Some(details.result.clone()),
            ..plan
        }));
    }
    if settings.shared {
        return Ok(Some(Spot::Folder(
            folder_of(&core.log, &settings.repository).await?.path,
        )));
    }
    let base = base_for(core, settings, environment).await;
    let fits = |plan: &WorktreePlan| {
        plan.project == settings.repository
            && settings
                .base_branch
                .as_ref()
                .is_none_or(|branch| *branch == plan.base_branch)
    };
    if let Some(now) = now.filter(|now| fits(&now.plan) && !role.wants_reset) {
        let stays = match &base {
            Ok(Base { point, .. }) => match Staying::of(now, &point.branch, &point.commit) {
                Staying::UnlessLanded(work) => {
                    !repo_of(core, now)
                        .await?
                        .is_spent(work, &point.commit)
                        .await?
                }
                staying => staying == Staying::Stays,
            },
            Err(_) => true,
        };
        if stays && now.plan.host == settings.host {
            return Ok(None);
        } else if stays {
            return moved(&core.log, now, &settings.host).await.map(fresh);
        }
    }
    Ok(fresh(base?.plan(
        &settings.repository,
        &berth_for(&settings.repository).await?,
        owner,
    )?))
}

/// A worktree on `host` that goes on from where this one is.
async fn moved(log: &Log, worktree: &Worktree, host: &HostId) -> Result<WorktreePlan> {
    let placement = placement_on(log, host, worktree.plan.home()).await?;
    let seed = worktree.snapshot.clone();
    let away = placement.away(&worktree.plan.project);
    Ok(WorktreePlan {
        seed,
        away,
        host: placement.host,
        ..worktree.plan.clone()
    })
}

/// Has the process ended, and with `leaves` the worktree removed. True once they are gone, and the work is kept.
pub(crate) async fn vacate(
    core: &Core,
    role: &Shared<Role>,
    rows: &ConversationRows,
    leaves: bool,
) -> Result<bool> {
    let id = rows.conversation.id();
    let worktree = rows.worktree.as_ref().filter(|_| leaves);
    if let Some(problem) = worktree
        .filter(|it| it.phase() == Some(&Phase::Kept))
        .and_then(|it| it.warning.clone())
    {
        let hint = format!(
            "put that right, then run `flightdeck discard {}`.",
            name_of(&core.log, &rows.conversation).await?
        );
        return Err(Problem::new(
            problem.code,
            format!("its worktree cannot be saved: {problem}"),
            hint,
        ));
    }
    let standing: Option<WorktreeId> = worktree.filter(|it| it.site().is_some()).map(|it| it.id());
    if rows.conversation.run.is_none() && standing.is_none() {
        if let Some(worktree) = worktree {
            keep_work(core, role, worktree, "Work that was set aside").await?;
        }
        return Ok(true);
    }
    let leave = core
        .log
        .submit(Origin::following(role.updated), move |unit| {
            async move {
                converse(unit, &id, ConversationCommand::Retire).await?;
                match standing {
                    Some(worktree) => {
                        unit.change::<Worktree>(&worktree, WorktreeCommand::RequestRemoval)
                            .await
                    }
                    None => Ok(()),
                }
            }
            .boxed()
        });
    leave.await.map(|_| false)
}
