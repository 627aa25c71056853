//! A project's team. Each use case here is for the holder of a scope, and most are also for a role in its own project.

mod adoption;
mod availability;
mod calls;
mod chat;
mod deliveries;
mod files;
mod news;
mod peers;
mod proposals;
mod reminders;
mod roles;
mod seating;
mod shifts;
mod tasks;
mod telling;

use flightdeck_domain::message::Sender;
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::team::{Author, Role};
use flightdeck_domain::{CallId, Code, ConversationId, Id, Problem, ProjectId, RoleId, Shortened, closest};
use flightdeck_projections::conversation::ConversationRows;
use flightdeck_projections::{Shared, Streamed, team};

pub use self::adoption::Adoption;
pub use self::availability::Availability;
pub(crate) use self::availability::SignIns;
pub use self::chat::{Attachment, NewPost, Posted};
pub use self::deliveries::NewDelivery;
pub(crate) use self::news::Waits;
pub use self::peers::NewPeer;
pub use self::proposals::ProposedRole;
pub use self::reminders::NewReminder;
pub(crate) use self::reminders::Reminders;
pub use self::roles::RoleChange;
pub(crate) use self::shifts::Shifts;
use crate::id::not_found;
use crate::{Actor, App, Result};

/// One project's team, as one caller sees it.
#[derive(Clone)]
pub struct Team {
    /// `None` for a folder that is no project yet, and so has no team.
    pub project: Option<ProjectId>,
    folder: Folder,
    /// Set for a role's own token.
    pub own: Option<Shared<Role>>,
}

impl Team {
    fn author(&self) -> Author {
        self.own.as_ref().map_or(Author::User, |role| Author::Role(role.id()))
    }

    fn sender(&self, actor: &Actor) -> Sender {
        self.own.as_ref().map_or(Sender { name: actor.name.clone(), conversation: None }, sender_of)
    }

    /// The call that a role is working on, and `None` for any other caller.
    fn current_call(&self) -> Result<Option<CallId>> {
        let idle = || Problem::new(Code::Forbidden, "a role acts only during its own turn", "wait for the next call.");
        self.own.as_ref().map(|role| Ok(role.shift.as_ref().ok_or_else(idle)?.call.clone())).transpose()
    }
}

fn conversation_of(role: &Shared<Role>) -> ConversationId {
    ConversationId::of(&role.id::<RoleId>())
}

fn sender_of(role: &Shared<Role>) -> Sender {
    Sender { name: role.name.clone(), conversation: Some(conversation_of(role)) }
}

impl App {
    /// `None` for a token with a scope. An agent that is no role has no part in a team.
    pub async fn own_role(&self, actor: &Actor) -> Result<Option<Shared<Role>>> {
        let Some(conversation) = self.conversation_of(actor).await? else { return Ok(None) };
        let role = self.log.view::<Role>(RoleId::of(&conversation.id::<ConversationId>()).as_str()).await?;
        let refusal = || Problem::new(Code::Forbidden, "this agent is no role of a team", "use its Flight's inbox.");
        role.filter(|role| !role.removed).map(Some).ok_or_else(refusal)
    }

    /// `project` is an id or a folder. A role need not name its own, and may name it by any of its repositories.
    pub async fn team(&self, actor: &Actor, mut project: Option<&str>) -> Result<Team> {
        let own = self.own_role(actor).await?;
        if let Some((role, path)) = own.as_ref().zip(project.filter(|typed| typed.starts_with('/'))) {
            let (named, home) = (self.project_with_path(path).await?, self.log.row::<Project>(&role.project).await?);
            project =
                project.filter(|_| named.is_none_or(|named| !home.repositories.values().any(|it| *it == named.id())));
        }
        let site = self.site(actor, project).await?;
        Ok(Team { project: site.project, folder: site.folder, own })
    }

    /// Oldest first.
    pub async fn roles(&self, team: &Team) -> Result<Vec<Shared<Role>>> {
        let Some(project) = &team.project else { return Ok(Vec::new()) };
        Ok(team::roles(&mut *self.log.read().await?, project).await?)
    }

    /// The latest to have that name. It may have been removed.
    pub async fn role(&self, team: &Team, name: &str) -> Result<Option<Shared<Role>>> {
        let Some(project) = &team.project else { return Ok(None) };
        Ok(team::role_named(&mut *self.log.read().await?, project, name.trim().trim_start_matches('@')).await?)
    }

    pub async fn role_row(&self, team: &Team, name: &str) -> Result<Shared<Role>> {
        if let Some(role) = self.role(team, name).await? {
            return Ok(role);
        }
        let roles = self.roles(team).await?;
        let names = Vec::from_iter(roles.iter().map(|role| role.name.as_str()));
        let hint = match closest(name, names.iter().copied()) {
            Some(name) => format!("did you mean `{name}`?"),
            None if names.is_empty() => "`flightdeck role add NAME --agent AGENT` makes the first.".into(),
            None => format!("this project has `{}`. A name in backticks is no mention.", names.join("`, `")),
        };
        Err(not_found("role", name, &hint))
    }

    /// `None` until it has had a turn.
    pub async fn conversation_of_role(&self, role: &Shared<Role>) -> Result<Option<ConversationRows>> {
        self.conversation(conversation_of(role).as_str()).await
    }

    pub(crate) async fn folder_of(&self, project: &ProjectId) -> Result<Folder> {
        Ok(self.log.row::<Project>(project).await?.home())
    }

    /// A call, a message, a delivery or a reminder. A role finds only those of its own project.
    async fn in_sight<E: Streamed<Id: Shortened>>(
        &self,
        actor: &Actor,
        typed: &str,
        project_of: fn(&E::View) -> Option<&ProjectId>,
    ) -> Result<Option<Shared<E::View>>> {
        let own = self.own_role(actor).await?;
        let Some(id) = self.full_id::<E::Id>(typed).await? else { return Ok(None) };
        let is_visible = |project: &ProjectId| own.as_ref().is_none_or(|role| role.project == *project);
        Ok(self.log.view::<E::View>(id.as_ref()).await?.filter(|row| project_of(&row.view).is_some_and(is_visible)))
    }
}
