//! A manager proposes roles, and a person confirms them.

use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::text::whole_text;
use flightdeck_domain::conversation::Effort;
use flightdeck_domain::message::{Message, MessageCommand, MessageKind, Posting};
use flightdeck_domain::team::{
    ChatPart, Draft, NewRole, Proposal, Role, RoleCommand, RoleError, RoleKind, RoleSettings,
    Template, check_role_name,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, MessageId, Problem, RoleId, boxed};
use flightdeck_kernel::id::full_id;
use flightdeck_kernel::log::{Done, UnitOfWork};
use flightdeck_kernel::{Caller, Result, id};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;

use crate::chat::record_chat_message;
use crate::roles::{RoleChange, appoint, settle};
use crate::{find_role, own_role, roles_of, sender_of, team_of};

const MOST_PROPOSED: usize = 12;

/// A role that a manager would like to have.
#[derive(Serialize)]
pub struct ProposedRole {
    pub name: String,
    pub agent: String,
    pub effort: Option<Effort>,
    pub template: Option<Template>,
    pub responsibility: Option<String>,
}

/// A proposed role acts as freely as its manager, unless its template has a profile.
async fn appointment_of(
    core: &Core,
    manager: &Shared<Role>,
    draft: &Draft,
    environment: Environment,
) -> Result<NewRole> {
    let change = RoleChange {
        agent: Some(whole_text(&core.texts, &draft.agent).await?),
        effort: Some(draft.effort),
        template: Some(draft.template),
        responsibility: Some(
            draft
                .responsibility
                .as_ref()
                .map(|text| text.inline().to_owned()),
        ),
        permissions: Some(
            manager
                .settings
                .permissions
                .filter(|_| draft.template.and_then(Template::profile).is_none()),
        ),
        environment,
        ..RoleChange::default()
    };
    let settled = settle(core, (&manager.project, &draft.name), None, change).await;
    let (settings, _) =
        settled.map_err(|problem| problem.prevents("add", format!("`{}`", draft.name)))?;
    Ok(NewRole {
        project: manager.project.clone(),
        name: draft.name.clone(),
        kind: RoleKind::Member,
        settings,
    })
}

/// The reply is the message that asks the user.
#[boxed]
pub async fn propose_team(
    core: &Core,
    caller: &Caller,
    roles: Vec<ProposedRole>,
    reason: String,
) -> Result<Done<MessageId>> {
    let origin = caller.origin_or_agent("proposeTeam", &(&roles, &reason))?;
    let refusal = || {
        Problem::new(
            Code::Forbidden,
            "only a project's manager proposes a team",
            "use `flightdeck role add`.",
        )
    };
    let manager = own_role(&core.log, &caller.actor)
        .await?
        .filter(|role| role.is_manager())
        .ok_or_else(refusal)?;
    if !(1..=MOST_PROPOSED).contains(&roles.len()) {
        return Err(Problem::invalid(
            format!("a proposal has 1 to {MOST_PROPOSED} roles"),
            "name those that are missing.",
        ));
    }
    flightdeck_domain::team::check_text(&reason)?;
    let team = team_of(core, &caller.actor, None).await?;
    let mut drafts = Vec::<Draft>::new();
    let mut text = reason + "\n";
    for ProposedRole {
        name,
        agent,
        effort,
        template,
        responsibility,
    } in roles
    {
        let name = check_role_name(&name)?;
        let is_taken = find_role(&core.log, &team, &name)
            .await?
            .is_some_and(|role| !role.removed);
        if is_taken
            || template == Some(Template::Manager)
            || drafts.iter().any(|it| it.name == name)
        {
            return Err(Problem::new(
                Code::AlreadyExists,
                format!("the team has `{name}`, or a manager, already"),
                "leave it out.",
            ));
        }
        text += &format!("\n- {name}");
        let responsibility = responsibility
            .as_deref()
            .map(RoleSettings::read_responsibility)
            .transpose()?;
        let draft = Draft {
            name,
            agent: core.texts.keep(agent).await?,
            effort,
            template,
            responsibility,
        };
        appointment_of(
            core,
            &manager,
            &draft,
            core.environment_store.get(&manager.id).await?,
        )
        .await?;
        drafts.push(draft);
    }
    let body = core
        .texts
        .keep(text + "\n\n`flightdeck role confirm` shows these roles in full, and adds them.")
        .await?;
    let chat = ChatPart::by(team.author(), manager.project.clone());
    let posting = Posting::in_chat(chat, sender_of(&manager), MessageKind::Question, body, None);
    let propose = core.log.submit(origin, move |unit| {
        async move {
            let id = manager.id();
            let message = id::fresh::<MessageId>();
            if let Some(earlier) = unit.need::<Role>(&id).await?.proposal {
                unit.change::<Message>(&earlier.message, MessageCommand::Archive)
                    .await?;
            }
            record_chat_message(unit, &message, posting).await?;
            let proposal = Proposal {
                message: message.clone(),
                roles: drafts,
            };
            unit.change::<Role>(&id, RoleCommand::Propose(proposal))
                .await
                .map(|()| message)
        }
        .boxed()
    });
    propose.await
}

/// `message` names the proposal that the person has read. All of its roles are added, or none.
#[boxed]
pub async fn settle_proposal(
    core: &Core,
    caller: &Caller,
    (project, message): (&str, &str),
    confirmed: bool,
    environment: &Environment,
) -> Result<Done<Vec<RoleId>>> {
    let origin = caller.origin(
        Scope::Operate,
        "settleProposal",
        &(project, message, confirmed),
    )?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let roles = roles_of(
        &core.log,
        &team_of(core, &caller.actor, Some(project)).await?,
    )
    .await?;
    let named = full_id(&core.log, message).await?;
    let proposed = roles
        .into_iter()
        .find_map(|role| Some((role.proposal.clone()?, role)));
    let (proposal, manager) = proposed
        .filter(|(it, _)| Some(&it.message) == named.as_ref())
        .ok_or(RoleError::OtherProposal)?;
    let environment = core
        .environment_store
        .get(&manager.id)
        .await?
        .under(environment);
    let mut appointments = Vec::new();
    for draft in proposal.roles.iter().filter(|_| confirmed) {
        let id = id::fresh::<RoleId>();
        let appointment = appointment_of(core, &manager, draft, environment.clone()).await?;
        core.environment_store
            .add(id.as_str(), &environment)
            .await?;
        appointments.push((id, appointment));
    }
    let settle = core.log.submit(origin, move |unit| {
        async move { record_settlement(unit, &manager.id(), proposal.message, appointments).await }.boxed()
    });
    settle.await
}

async fn record_settlement(
    unit: &mut UnitOfWork,
    manager: &RoleId,
    message: MessageId,
    appointments: Vec<(RoleId, NewRole)>,
) -> Result<Vec<RoleId>> {
    let confirmed = !appointments.is_empty();
    let mut added = Vec::new();
    for (id, appointment) in appointments {
        appoint(unit, &id, appointment).await?;
        added.push(id);
    }
    unit.change::<Message>(&message, MessageCommand::Archive)
        .await?;
    unit.change::<Role>(manager, RoleCommand::SettleProposal { message, confirmed })
        .await
        .map(|()| added)
}
