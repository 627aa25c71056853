//! Peers: roles that are started with a prompt, by a person or by an agent of theirs that leads the others.

use flightdeck_core::Core;
use flightdeck_domain::message::{MessageKind, Posting};
use flightdeck_domain::team::{
    Author, CallKind, ChatPart, NewRole, Request, Role, RoleKind, check_role_name, check_text,
    same_name, suggest_name,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{CallId, Code, Problem, RoleId, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result, id, internal};
use flightdeck_projections::team;
use futures::FutureExt;
use serde::Serialize;

use crate::calls::{CallRequest, record_cancellation, request_call};
use crate::roles::{RoleChange, appoint, dismiss, register, settle};
use crate::{role_row, roles_of, team_of};

/// A peer to start.
#[derive(Serialize)]
pub struct NewPeer {
    pub project: String,
    pub prompt: String,
    /// `None` is one after what the prompt asks for.
    pub name: Option<String>,
    pub is_one_off: bool,
    pub settings: RoleChange,
}

/// The reply is the call that holds its prompt.
#[boxed]
pub async fn start_peer(
    core: &Core,
    caller: &Caller,
    new: NewPeer,
) -> Result<(Done<CallId>, Vec<String>)> {
    let origin = caller.origin(Scope::Operate, "startPeer", &new)?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok((done, Vec::new()));
    }
    check_text(&new.prompt)?;
    let name = new.name.as_deref().map(check_role_name).transpose()?;
    let team = team_of(core, &caller.actor, Some(&new.project)).await?;
    let id = id::fresh::<RoleId>();
    let project = register(core, &origin, &team).await?;
    let environment = new.settings.environment.clone();
    let (settings, warnings) = settle(core, (&project, ""), None, new.settings).await?;
    core.environment_store
        .add(id.as_str(), &environment)
        .await?;
    let sender = team.sender(&caller.actor);
    let body = core.texts.keep(new.prompt.clone()).await?;
    let start = core.log.submit(origin, move |unit| {
        async move {
            let roles = team::roles(unit.connection().await?, &project).await?;
            let is_taken = |name: &str| roles.iter().any(|role| same_name(&role.name, name));
            let name = name.unwrap_or_else(|| suggest_name(&new.prompt, is_taken));
            let kind = if new.is_one_off {
                RoleKind::OneOff
            } else {
                RoleKind::Peer
            };
            appoint(
                unit,
                &id,
                NewRole {
                    project: project.clone(),
                    name,
                    kind,
                    settings,
                },
            )
            .await?;
            let call_request = CallRequest {
                timeout_seconds: Request::timeout(None)?,
                ..CallRequest::of(CallKind::Direct, vec![id])
            };
            let posting = Posting::in_chat(
                ChatPart::by(Author::User, project),
                sender,
                MessageKind::Instruction,
                body,
                None,
            );
            request_call(unit, posting, call_request)
                .await?
                .1
                .pop()
                .ok_or_else(|| internal("a peer got no call"))
        }
        .boxed()
    });
    Ok((start.await?, warnings))
}

/// Cancels their calls and removes them. With no `names`, it is every peer, and no member of the team.
#[boxed]
pub async fn stop_peers(
    core: &Core,
    caller: &Caller,
    project: &str,
    names: Option<Vec<String>>,
) -> Result<Done<Vec<RoleId>>> {
    let origin = caller.origin(Scope::Operate, "stopPeers", &(project, &names))?;
    let team = team_of(core, &caller.actor, Some(project)).await?;
    let mut peers = if names.is_none() {
        roles_of(&core.log, &team).await?
    } else {
        Vec::new()
    };
    peers.retain(|role| role.kind != RoleKind::Member);
    for name in names.iter().flatten() {
        let role = role_row(&core.log, &team, name).await?;
        if role.kind == RoleKind::Member {
            let message = format!("`{name}` is a member of the team, and no peer");
            return Err(Problem::new(
                Code::IllegalTransition,
                message,
                "`flightdeck role remove` takes it away.",
            ));
        }
        peers.push(role);
    }
    let stop = core.log.submit(origin, move |unit| {
        async move {
            for peer in &peers {
                dismiss(unit, &peer.id(), true).await?;
            }
            Ok(peers.iter().map(|peer| peer.id()).collect())
        }
        .boxed()
    });
    stop.await
}

/// Cancels the call that it is working on. It goes on with its queue.
#[boxed]
pub async fn interrupt_role(
    core: &Core,
    caller: &Caller,
    (project, name): (&str, &str),
) -> Result<Done<RoleId>> {
    let origin = caller.origin(Scope::Operate, "interruptRole", &(project, name))?;
    let id: RoleId = role_row(
        &core.log,
        &team_of(core, &caller.actor, Some(project)).await?,
        name,
    )
    .await?
    .id();
    let interrupt = core.log.submit(origin, move |unit| {
        async move {
            let idle = || {
                Problem::new(
                    Code::IllegalTransition,
                    "no turn is running",
                    "there is nothing to do.",
                )
            };
            let shift = unit.need::<Role>(&id).await?.shift.ok_or_else(idle)?;
            record_cancellation(unit, &shift.call).await.map(|()| id)
        }
        .boxed()
    });
    interrupt
        .await
        .map_err(|problem| problem.prevents("interrupt", name))
}
