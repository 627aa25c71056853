//! Reads the project chat, and posts to it. A post and the calls that it makes are recorded together, or not at all.

use flightdeck_domain::message::{Acknowledgement, Message, MessageCommand, MessageKind, Posting, Sender};
use flightdeck_domain::team::{
    Author, Block, Call, CallCommand, CallKind, ChatPart, REPLY_WINDOW, Request, Role, Route, StoredFile, check_text,
};
use flightdeck_domain::{CallId, Code, DeliveryId, MessageId, Position, Problem, ProjectId, Text};
use flightdeck_projections::{Shared, team};
use futures::{FutureExt, Stream, TryStreamExt};
use serde::Serialize;

use super::Team;
use super::calls::CallRequest;
use crate::caller::Origin;
use crate::id::{self, not_found};
use crate::log::{Done, EventFilter, UnitOfWork};
use crate::{Actor, App, Caller, Result, clock};

const PLATFORM: &str = "flightdeck";

#[derive(Serialize)]
pub struct Attachment {
    pub name: String,
    #[serde(skip)]
    pub content: Vec<u8>,
}

#[derive(Default, Serialize)]
pub struct NewPost {
    pub project: Option<String>,
    pub text: String,
    /// With none, it is routed by its mentions and its quote.
    pub to: Vec<String>,
    /// `None` is a post in the chat, in which a role's mention is a consultation.
    pub kind: Option<CallKind>,
    pub quote: Option<String>,
    pub attachments: Vec<Attachment>,
    pub delivery: Option<String>,
    pub task: Option<String>,
    pub timeout_seconds: Option<u32>,
    /// From a role: it cannot go on without a person.
    pub is_blocker: bool,
}

/// The message, and its calls in the order of their roles.
pub type Posted = (MessageId, Vec<CallId>);

fn chat_of(message: &Message) -> Option<&ChatPart> {
    message.posting.chat.as_ref()
}

/// What Flightdeck itself says in a chat. A blocker waits for a person.
pub(super) fn notice(project: &ProjectId, kind: MessageKind, body: Text) -> Posting {
    let sender = Sender { name: PLATFORM.into(), conversation: None };
    Posting::in_chat(ChatPart::by(Author::Platform, project.clone()), sender, kind, body, None)
}

impl App {
    /// The message that holds the call which a role is working on. It is not shown the others' answers to that, so
    /// that reviews of one commit stay independent.
    async fn blind_spot(&self, own: Option<&Shared<Role>>) -> Result<Option<MessageId>> {
        match own.and_then(|role| role.shift.as_ref()) {
            Some(shift) => Ok(Some(self.log.row::<Call>(&shift.call).await?.request.message.clone())),
            None => Ok(None),
        }
    }

    /// Newest first.
    pub async fn chat(
        &self,
        team: &Team,
        words: &str,
        mut before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<Message>>> {
        let (hidden, mut found) = (self.blind_spot(team.own.as_ref()).await?, Vec::new());
        while let Some(project) = team.project.as_ref().filter(|_| found.len() < limit) {
            let page = team::chat(&mut *self.log.read().await?, (project, words), before, limit).await?;
            found.extend(page.iter().filter(|row| hidden.is_none() || row.posting.reply_to != hidden).cloned());
            let Some(last) = page.get(limit - 1) else { break };
            before = Some(last.created.position);
        }
        Ok(found)
    }

    pub async fn chat_message(&self, actor: &Actor, typed: &str) -> Result<Option<Shared<Message>>> {
        let row = self.in_sight::<Message>(actor, typed, |it| chat_of(it).map(|chat| &chat.project)).await?;
        let hidden = self.blind_spot(self.own_role(actor).await?.as_ref()).await?;
        Ok(row.filter(|row| hidden.is_none() || row.posting.reply_to != hidden))
    }

    /// Each message of the chat after `after`.
    pub fn follow_chat(
        &self,
        project: ProjectId,
        after: Position,
    ) -> impl Stream<Item = Result<Shared<Message>>> + use<> {
        let (app, posted) =
            (self.clone(), EventFilter { after, types: vec!["message.posted"], ..EventFilter::default() });
        let rows = self.log.follow(posted).and_then(move |stored| {
            let app = app.clone();
            async move { app.log.row::<Message>(&stored.read()?.envelope.stream.into()).await }
        });
        rows.try_filter(move |row| std::future::ready(chat_of(row).is_some_and(|chat| chat.project == project)))
    }

    /// Also gives a warning if nobody is called who might have been expected to be.
    pub async fn post_to_chat(&self, caller: &Caller, new: NewPost) -> Result<(Done<Posted>, Vec<String>)> {
        let origin = caller.origin_or_agent(if new.kind.is_some() { "callRoles" } else { "postToChat" }, &new)?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok((done, Vec::new()));
        }
        check_text(&new.text)?;
        StoredFile::check_names(new.attachments.iter().map(|file| file.name.as_str()))?;
        let (actor, timeout_seconds) = (&caller.actor, Request::timeout(new.timeout_seconds)?);
        let team = self.team(actor, new.project.as_deref()).await?;
        let (parent, quoted) = (team.current_call()?, self.quoted(actor, &team, new.quote.as_deref()).await?);
        let route = Route::of(&new.text, &new.to, &team.author(), quoted.is_some())?;
        let roles = self.addressees(&team, &route, quoted.as_ref()).await?;
        let kind = new.kind.unwrap_or(if parent.is_some() { CallKind::Consult } else { CallKind::Post });
        if new.kind.is_some() && (new.to.is_empty() || (kind == CallKind::Transfer && roles.len() > 1)) {
            return Err(Problem::invalid(
                "a call names a role, and a transfer only one",
                "`flightdeck role list` shows them.",
            ));
        }
        futures::future::try_join_all(roles.iter().map(|role| self.require_available(actor, role))).await?;
        let project = self.register(&origin, &team).await?;
        let task = self.task_named(&project, new.task.as_deref()).await?;
        let delivery = self.delivery_to_hand(&origin, actor, &team, (kind, new.delivery.as_deref()), &new.text).await?;
        let summons = CallRequest {
            kind,
            roles: roles.iter().map(|role| role.id()).collect(),
            parent: parent.clone(),
            follows: parent,
            task,
            timeout_seconds,
        };
        let body = self.texts.keep(new.text.trim_end().to_owned()).await?;
        if let Some(first) = self.first_sending(&summons, &body, delivery.as_ref()).await? {
            return Ok((Done { reply: first, position: self.head().await?.position }, Vec::new()));
        }

        let warning = roles.is_empty() && matches!(route, Route::Unaddressed | Route::Quoted);
        let warning =
            warning.then(|| "no role was called. Mention one as @NAME, or give the project a manager".to_owned());
        let attachments = self.store_attachments(&project, new.attachments).await?;
        let chat = ChatPart { attachments, delivery, ..ChatPart::by(team.author(), project) };
        let message_kind = match kind {
            _ if new.is_blocker && team.own.is_some() => MessageKind::Blocker,
            CallKind::Handoff => MessageKind::Handoff,
            _ => MessageKind::Instruction,
        };
        let posting = Posting::in_chat(chat, team.sender(actor), message_kind, body, quoted.map(|row| row.id()));
        Ok((self.record_post(origin, posting, summons).await?, Vec::from_iter(warning)))
    }

    /// A call that meets a bound is refused, and a person is told of that.
    async fn record_post(&self, origin: Origin, posting: Posting, summons: CallRequest) -> Result<Done<Posted>> {
        let (parent, preliminary) = (summons.parent.clone(), origin.preliminary());
        let sent = self.log.submit(origin, move |decision| decision.post_in_chat(posting, summons).boxed()).await;
        if let (Err(problem), Some(parent)) = (&sent, parent)
            && problem.code == Code::CallBound
        {
            let why = problem.to_string();
            self.log
                .submit(preliminary, move |decision| async move { decision.escalate(&parent, &why).await }.boxed())
                .await?;
        }
        sent
    }

    async fn quoted(&self, actor: &Actor, team: &Team, typed: Option<&str>) -> Result<Option<Shared<Message>>> {
        let Some(typed) = typed else { return Ok(None) };
        let row = self.chat_message(actor, typed).await?;
        let row = row.filter(|row| chat_of(row).map(|chat| &chat.project) == team.project.as_ref());
        row.map(Some).ok_or_else(|| not_found("message", typed, "`flightdeck team chat` shows this project's."))
    }

    async fn addressees(
        &self,
        team: &Team,
        route: &Route<'_>,
        quoted: Option<&Shared<Message>>,
    ) -> Result<Vec<Shared<Role>>> {
        let (mut roles, author) =
            (Vec::<Shared<Role>>::new(), |row: &Shared<Message>| chat_of(row).map(|chat| chat.author.clone()));
        match (route, quoted.and_then(author), &team.project) {
            (Route::Named(names), ..) => {
                for name in names {
                    let role = self.role_row(team, name).await?;
                    if team.own.as_ref().is_some_and(|own| own.id == role.id) {
                        return Err(Problem::invalid(
                            format!("`{name}` is yourself"),
                            "do the work, or call another role.",
                        ));
                    }
                    roles.extend(roles.iter().all(|known| known.id != role.id).then_some(role));
                }
            }
            (Route::Quoted, Some(Author::Role(id)), _) => roles.push(self.log.row::<Role>(&id).await?),
            (Route::Unaddressed, _, Some(project)) => {
                let all = self.roles(team).await?;
                let answers =
                    team::answers_since(&mut *self.log.read().await?, project, clock::now() - REPLY_WINDOW).await?;
                let eligible = |author| all.iter().find(|role| role.enabled && author == Author::Role(role.id()));
                let manager = all.iter().find(|role| role.is_manager());
                roles.extend(answers.iter().filter_map(author).find_map(eligible).or(manager).cloned());
            }
            _ => {}
        }
        Ok(roles)
    }

    /// An agent whose request got no reply sends it again. While its calls are open, that makes no second ones.
    async fn first_sending(
        &self,
        summons: &CallRequest,
        body: &Text,
        delivery: Option<&DeliveryId>,
    ) -> Result<Option<Posted>> {
        let Some(parent) = &summons.parent else { return Ok(None) };
        let made = self.log.views::<Call>(&self.log.row::<Call>(parent).await?.children).await?;
        let is_alike = |it: &&Shared<Call>| (it.request.kind, it.request.delivery.as_ref()) == (summons.kind, delivery);
        for call in made.iter().filter(is_alike).filter(|call| call.is_outstanding() || call.is_open()) {
            let message = self.log.row::<Message>(&call.request.message).await?;
            let calls = chat_of(&message).map(|chat| chat.calls.clone()).unwrap_or_default();
            let roles =
                calls.iter().filter_map(|id| made.iter().find(|it| it.id == id.as_str())).map(|it| &it.request.role);
            if message.posting.body == *body && roles.eq(&summons.roles) {
                return Ok(Some((message.id(), calls)));
            }
        }
        Ok(None)
    }
}

impl UnitOfWork {
    pub(super) async fn say(&mut self, id: &MessageId, posting: Posting) -> Result<()> {
        let posting = Posting { short_id: self.short_id(id).await?, ..posting };
        self.open::<Message>(id, None, posting).await
    }

    pub(super) async fn announce(&mut self, posting: Posting) -> Result<MessageId> {
        let id = id::fresh();
        self.say(&id, posting).await.map(|()| id)
    }

    /// To quote what waits for a person is to answer it.
    async fn post_in_chat(&mut self, posting: Posting, summons: CallRequest) -> Result<Posted> {
        if let Some(quoted) = posting.reply_to.as_ref().filter(|_| posting.sender.conversation.is_none())
            && self.need::<Message>(quoted).await?.awaits_person()
        {
            let seen = Acknowledgement { by: posting.sender.name.clone(), at: clock::now(), note: None };
            self.change::<Message>(quoted, MessageCommand::Acknowledge(seen)).await?;
        }
        let blocked = summons
            .parent
            .clone()
            .filter(|_| posting.kind == MessageKind::Blocker)
            .map(|call| (call, posting.body.clone()));
        let posted = self.summon(posting, summons).await?;
        if let Some((call, why)) = blocked {
            self.change::<Call>(&call, CallCommand::Block(Some(Block { by: posted.0.to_string(), why }))).await?;
        }
        Ok(posted)
    }
}
