//! A manager proposes roles, and a person confirms them.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::Effort;
use flightdeck_domain::message::{Message, MessageCommand, MessageKind, Posting};
use flightdeck_domain::team::{
    ChatPart, Draft, NewRole, Proposal, Role, RoleCommand, RoleError, RoleKind, RoleSettings, Template, check_role_name,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, MessageId, Problem, RoleId};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;

use super::{RoleChange, sender_of};
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result, id};

const MOST_PROPOSED: usize = 12;

#[derive(Serialize)]
pub struct ProposedRole {
    pub name: String,
    pub agent: String,
    pub effort: Option<Effort>,
    pub template: Option<Template>,
    pub responsibility: Option<String>,
}

impl App {
    /// A proposed role acts as freely as its manager, unless its template has a profile.
    async fn appointment_of(&self, manager: &Shared<Role>, draft: &Draft, environment: Environment) -> Result<NewRole> {
        let change = RoleChange {
            agent: Some(self.whole_text(&draft.agent).await?),
            effort: Some(draft.effort),
            template: Some(draft.template),
            responsibility: Some(draft.responsibility.as_ref().map(|text| text.inline().to_owned())),
            permissions: Some(
                manager.settings.permissions.filter(|_| draft.template.and_then(Template::profile).is_none()),
            ),
            environment,
            ..RoleChange::default()
        };
        let settled = self.settle((&manager.project, &draft.name), None, change).await;
        let (settings, _) = settled.map_err(|problem| problem.prevents("add", format!("`{}`", draft.name)))?;
        Ok(NewRole { project: manager.project.clone(), name: draft.name.clone(), kind: RoleKind::Member, settings })
    }

    /// The reply is the message that asks the user.
    pub async fn propose_team(
        &self,
        caller: &Caller,
        roles: Vec<ProposedRole>,
        reason: String,
    ) -> Result<Done<MessageId>> {
        let origin = caller.origin_or_agent("proposeTeam", &(&roles, &reason))?;
        let refusal =
            || Problem::new(Code::Forbidden, "only a project's manager proposes a team", "use `flightdeck role add`.");
        let manager = self.own_role(&caller.actor).await?.filter(|role| role.is_manager()).ok_or_else(refusal)?;
        if !(1..=MOST_PROPOSED).contains(&roles.len()) {
            return Err(Problem::invalid(
                format!("a proposal has 1 to {MOST_PROPOSED} roles"),
                "name those that are missing.",
            ));
        }
        flightdeck_domain::team::check_text(&reason)?;
        let (team, mut drafts, mut text) = (self.team(&caller.actor, None).await?, Vec::<Draft>::new(), reason + "\n");
        for ProposedRole { name, agent, effort, template, responsibility } in roles {
            let name = check_role_name(&name)?;
            let is_taken = self.role(&team, &name).await?.is_some_and(|role| !role.removed);
            if is_taken || template == Some(Template::Manager) || drafts.iter().any(|it| it.name == name) {
                return Err(Problem::new(
                    Code::AlreadyExists,
                    format!("the team has `{name}`, or a manager, already"),
                    "leave it out.",
                ));
            }
            text += &format!("\n- {name}");
            let responsibility = responsibility.as_deref().map(RoleSettings::read_responsibility).transpose()?;
            let draft = Draft { name, agent: self.texts.keep(agent).await?, effort, template, responsibility };
            self.appointment_of(&manager, &draft, self.environment_store.get(&manager.id).await?).await?;
            drafts.push(draft);
        }
        let body =
            self.texts.keep(text + "\n\n`flightdeck role confirm` shows these roles in full, and adds them.").await?;
        let chat = ChatPart::by(team.author(), manager.project.clone());
        let posting = Posting::in_chat(chat, sender_of(&manager), MessageKind::Question, body, None);
        let propose = self.log.submit(origin, move |decision| {
            async move {
                let (id, message) = (manager.id(), id::fresh::<MessageId>());
                if let Some(earlier) = decision.need::<Role>(&id).await?.proposal {
                    decision.change::<Message>(&earlier.message, MessageCommand::Archive).await?;
                }
                decision.say(&message, posting).await?;
                let proposal = Proposal { message: message.clone(), roles: drafts };
                decision.change::<Role>(&id, RoleCommand::Propose(proposal)).await.map(|()| message)
            }
            .boxed()
        });
        propose.await
    }

    /// `message` names the proposal that the person has read. All of its roles are added, or none.
    pub async fn settle_proposal(
        &self,
        caller: &Caller,
        (project, message): (&str, &str),
        confirmed: bool,
        environment: &Environment,
    ) -> Result<Done<Vec<RoleId>>> {
        let origin = caller.origin(Scope::Operate, "settleProposal", &(project, message, confirmed))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let (roles, named) =
            (self.roles(&self.team(&caller.actor, Some(project)).await?).await?, self.full_id(message).await?);
        let proposed = roles.into_iter().find_map(|role| Some((role.proposal.clone()?, role)));
        let (proposal, manager) =
            proposed.filter(|(it, _)| Some(&it.message) == named.as_ref()).ok_or(RoleError::OtherProposal)?;
        let (environment, mut appointments) =
            (self.environment_store.get(&manager.id).await?.under(environment), Vec::new());
        for draft in proposal.roles.iter().filter(|_| confirmed) {
            let (id, appointment) =
                (id::fresh::<RoleId>(), self.appointment_of(&manager, draft, environment.clone()).await?);
            self.environment_store.add(id.as_str(), &environment).await?;
            appointments.push((id, appointment));
        }
        let settle = self.log.submit(origin, move |decision| {
            async move { decision.settle_proposal(&manager.id(), proposal.message, appointments).await }.boxed()
        });
        settle.await
    }
}

impl UnitOfWork {
    async fn settle_proposal(
        &mut self,
        manager: &RoleId,
        message: MessageId,
        appointments: Vec<(RoleId, NewRole)>,
    ) -> Result<Vec<RoleId>> {
        let (confirmed, mut added) = (!appointments.is_empty(), Vec::new());
        for (id, appointment) in appointments {
            self.appoint(&id, appointment).await?;
            added.push(id);
        }
        self.change::<Message>(&message, MessageCommand::Archive).await?;
        self.change::<Role>(manager, RoleCommand::SettleProposal { message, confirmed }).await.map(|()| added)
    }
}
