//! A project's team. Each use case here is for the holder of a scope, and most are also for a role in its own project.

mod active_calls;
mod adoption;
mod answering;
mod availability;
mod call_updates;
mod calls;
mod chat;
mod deliveries;
mod files;
pub mod message;
mod peers;
mod prompt;
mod proposals;
mod reminders;
mod roles;
mod run_config;
mod tasks;

use std::sync::Arc;

use flightdeck_core::Core;
use flightdeck_core::conversation::find_conversation;
use flightdeck_core::project::project_with_path;
use flightdeck_core::project_access::{find_site, own_conversation};
use flightdeck_domain::message::Sender;
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::team::{Author, Role};
use flightdeck_domain::{
    CallId, Code, ConversationId, Id, Problem, ProjectId, RoleId, Shortened, boxed, closest,
};
use flightdeck_kernel::id::{full_id, not_found};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::reconcile::Reconcilers;
use flightdeck_kernel::{Actor, Result};
use flightdeck_projections::conversation::ConversationRows;
use flightdeck_projections::{Shared, Streamed, team};

use self::active_calls::ActiveCalls;
pub use self::adoption::{Adoption, adopt_delivery};
use self::availability::SignIns;
pub use self::availability::{Availability, availability};
use self::call_updates::CallWaits;
pub use self::call_updates::take_news;
pub use self::calls::{await_calls, call, call_row, calls, cancel_call, follow_call};
pub use self::chat::{Attachment, NewPost, chat, chat_message, follow_chat, post_to_chat};
pub use self::deliveries::{DeliverInput, delivery, make_delivery, team_deliveries};
pub use self::files::stored_file;
use self::message::InboxDispatch;
pub use self::peers::{NewPeer, interrupt_role, start_peer, stop_peers};
pub use self::proposals::{ProposedRole, propose_team, settle_proposal};
use self::reminders::Reminders;
pub use self::reminders::{NewReminder, add_reminder, pause_reminder, reminders, remove_reminder};
pub use self::roles::{
    RoleChange, add_role, change_role, enable_role, remove_role, reorder_queue, reset_role,
    set_repository,
};
pub use self::tasks::record_task;

/// What this feature works with: the core, and which agents were last found signed in.
#[derive(Clone)]
pub struct Context {
    pub core: Core,
    sign_ins: Arc<SignIns>,
}

impl Context {
    pub fn new(core: Core) -> Self {
        Self {
            core,
            sign_ins: Arc::default(),
        }
    }
}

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
        self.own
            .as_ref()
            .map_or(Author::User, |role| Author::Role(role.id()))
    }

    fn sender(&self, actor: &Actor) -> Sender {
        self.own.as_ref().map_or(
            Sender {
                name: actor.name.clone(),
                conversation: None,
            },
            sender_of,
        )
    }

    /// The call that a role is working on, and `None` for any other caller.
    fn current_call(&self) -> Result<Option<CallId>> {
        let idle = || {
            Problem::new(
                Code::Forbidden,
                "a role acts only during its own turn",
                "wait for the next call.",
            )
        };
        self.own
            .as_ref()
            .map(|role| Ok(role.shift.as_ref().ok_or_else(idle)?.call.clone()))
            .transpose()
    }
}

fn conversation_of(role: &Shared<Role>) -> ConversationId {
    ConversationId::of(&role.id::<RoleId>())
}

fn sender_of(role: &Shared<Role>) -> Sender {
    Sender {
        name: role.name.clone(),
        conversation: Some(conversation_of(role)),
    }
}

/// `None` for a token with a scope. An agent that is no role has no part in a team.
#[boxed]
pub async fn own_role(log: &Log, actor: &Actor) -> Result<Option<Shared<Role>>> {
    let Some(conversation) = own_conversation(log, actor).await? else {
        return Ok(None);
    };
    let role = log
        .view::<Role>(RoleId::of(&conversation.id::<ConversationId>()).as_str())
        .await?;
    let refusal = || {
        Problem::new(
            Code::Forbidden,
            "this agent is no role of a team",
            "use its Flight's inbox.",
        )
    };
    role.filter(|role| !role.removed)
        .map(Some)
        .ok_or_else(refusal)
}

/// `project` is an id or a folder. A role need not name its own, and may name it by any of its repositories.
#[boxed]
pub async fn team_of(core: &Core, actor: &Actor, mut project: Option<&str>) -> Result<Team> {
    let own = own_role(&core.log, actor).await?;
    if let Some((role, path)) = own
        .as_ref()
        .zip(project.filter(|typed| typed.starts_with('/')))
    {
        let named = project_with_path(core, path).await?;
        let home = core.log.row::<Project>(&role.project).await?;
        project = project.filter(|_| {
            named.is_none_or(|named| !home.repositories.values().any(|it| *it == named.id()))
        });
    }
    let site = find_site(core, actor, project).await?;
    Ok(Team {
        project: site.project,
        folder: site.folder,
        own,
    })
}

/// Oldest first.
#[boxed]
pub async fn roles_of(log: &Log, team: &Team) -> Result<Vec<Shared<Role>>> {
    let Some(project) = &team.project else {
        return Ok(Vec::new());
    };
    Ok(team::roles(&mut *log.read().await?, project).await?)
}

/// The latest to have that name. It may have been removed.
#[boxed]
pub async fn find_role(log: &Log, team: &Team, name: &str) -> Result<Option<Shared<Role>>> {
    let Some(project) = &team.project else {
        return Ok(None);
    };
    Ok(team::role_named(
        &mut *log.read().await?,
        project,
        name.trim().trim_start_matches('@'),
    )
    .await?)
}

#[boxed]
pub async fn role_row(log: &Log, team: &Team, name: &str) -> Result<Shared<Role>> {
    if let Some(role) = find_role(log, team, name).await? {
        return Ok(role);
    }
    let roles = roles_of(log, team).await?;
    let names = Vec::from_iter(roles.iter().map(|role| role.name.as_str()));
    let hint = match closest(name, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => {
            "`flightdeck role add NAME --agent AGENT` makes the first.".into()
        }
        None => format!(
            "this project has `{}`. A name in backticks is no mention.",
            names.join("`, `")
        ),
    };
    Err(not_found("role", name, &hint))
}

/// `None` until it has had a turn.
#[boxed]
pub async fn conversation_of_role(
    log: &Log,
    role: &Shared<Role>,
) -> Result<Option<ConversationRows>> {
    find_conversation(log, conversation_of(role).as_str()).await
}

/// A call, a message, a delivery or a reminder. A role finds only those of its own project.
async fn in_sight<E: Streamed<Id: Shortened>>(
    log: &Log,
    actor: &Actor,
    typed: &str,
    project_of: fn(&E::View) -> Option<&ProjectId>,
) -> Result<Option<Shared<E::View>>> {
    let own = own_role(log, actor).await?;
    let Some(id) = full_id::<E::Id>(log, typed).await? else {
        return Ok(None);
    };
    let is_visible = |project: &ProjectId| own.as_ref().is_none_or(|role| role.project == *project);
    Ok(log
        .view::<E::View>(id.as_ref())
        .await?
        .filter(|row| project_of(&row.view).is_some_and(is_visible)))
}

pub fn start_reconcilers(all: &Reconcilers, context: &Context) {
    all.spawn(&context.core.log, CallWaits);
    all.spawn(&context.core.log, Reminders);
    all.spawn(context, ActiveCalls);
    all.spawn(&context.core, InboxDispatch);
}
