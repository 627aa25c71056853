//! Mutations on the chat, calls and task records. A role's token may run each, in its own project.

use async_graphql::{Context, ID, InputObject, Object};
use base64::Engine;
use flightdeck_domain::issue::{Issue, IssueStatus};
use flightdeck_domain::message::Message;
use flightdeck_domain::team::{CallKind, TaskInput};
use flightdeck_domain::{CallId, MessageId, Problem, team};
use flightdeck_kernel::log::Done;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::team::{Call, ChatMessage, TaskRecord, Update};
use flightdeck_schema::{Result, actor, app};
use flightdeck_team::{
    Attachment, NewPost, await_calls, call_row, cancel_call, post_to_chat, record_task, take_news,
    team_of,
};

use crate::{caller, input, payload};

/// A file that goes with a message.
#[derive(InputObject)]
struct AttachmentInput {
    /// A plain, relative name.
    name: String,
    /// Its content. A whole request holds 8 MiB.
    #[graphql(secret)]
    base64: String,
}

fn attachments(given: Option<Vec<AttachmentInput>>) -> flightdeck_kernel::Result<Vec<Attachment>> {
    let read =
        |AttachmentInput { name, base64 }| match base64::prelude::BASE64_STANDARD.decode(base64) {
            Ok(content) => Ok(Attachment { name, content }),
            Err(_) => Err(Problem::invalid(
                "an attachment is not in base64",
                "use the standard alphabet, with padding.",
            )),
        };
    given.into_iter().flatten().map(read).collect()
}

input! {
    /// A message for a project's chat.
    struct PostToChatInput {
        /// The project's id, or a folder in it. A role leaves it out.
        project: Option<String>,
        /// 1 to 12,000 characters. Each `@name` outside code calls that role, up to four.
        text: String,
        /// The roles to call, in place of any that it mentions.
        to: Option<Vec<String>>,
        /// A message to quote. If no role is named, that message's role is called.
        quote_id: Option<ID>,
        /// Up to eight.
        attachments: Option<Vec<AttachmentInput>>,
        /// The issue that it is about.
        task_id: Option<ID>,
        /// From a role: it cannot go on without a person, whose attention this is listed for.
        blocker: Option<bool>,
    }
}

input! {
    /// A request to roles.
    struct CallRolesInput {
        /// The project's id, or a folder in it. A role leaves it out.
        project: Option<String>,
        /// Their names: 1 to 12, and for a transfer one.
        roles: Vec<String>,
        /// 1 to 12,000 characters.
        text: String,
        /// `CONSULT`, `HANDOFF`, `TRANSFER`, or the default, `DIRECT`.
        kind: Option<CallKind>,
        /// The commit that their folders are to hold. For a role's handoff or transfer, the default is its own work.
        delivery_id: Option<ID>,
        /// The issue that it is about. For a role, the default is that of its own call.
        task_id: Option<ID>,
        /// Up to eight.
        attachments: Option<Vec<AttachmentInput>>,
        /// When the caller is told that one is overdue, counted from its start: 60 to 86,400. The default is 1,800.
        timeout_seconds: Option<u32>,
        /// Wait up to this long, 50 at most, for each to end or be blocked. What has by then counts as told.
        wait_seconds: Option<u32>,
    }
}

input! {
    /// What a role wants before its next turn.
    struct AwaitCallsInput {
        /// Some of the calls that it has made. The default is all.
        call_ids: Option<Vec<ID>>,
        /// It gets this back with the answers.
        note: Option<String>,
    }
}

input! {
    /// A call to cancel.
    struct CancelCallInput {
        /// The call.
        call_id: ID,
    }
}

input! {
    /// Which news to take.
    struct TakeUpdatesInput {
        /// The project's id, or a folder in it. A role leaves it out.
        project: Option<String>,
        /// The default is all of the project's calls that this token has made.
        call_ids: Option<Vec<ID>>,
        /// Wait up to this long, 50 at most: for each of those that are named, or else for any.
        wait_seconds: Option<u32>,
    }
}

input! {
    /// A new task, or a change to one. A field that is left out is kept.
    struct RecordTaskInput {
        /// The project's id, or a folder in it. A role leaves it out.
        project: Option<String>,
        /// The issue's id or ticket. With none, one is made.
        task_id: Option<ID>,
        /// One line.
        title: Option<String>,
        /// What is wanted.
        description: Option<String>,
        /// A role's name. A role's new task is its own by default.
        owner: Option<String>,
        /// `DONE` needs every step to be checked.
        status: Option<IssueStatus>,
        /// Steps to add.
        add_steps: Option<Vec<String>>,
        /// The numbers of steps to tick off.
        check: Option<Vec<u32>>,
        /// For its history, such as the outcome.
        comment: Option<String>,
    }
}

payload! {
    /// A message that was posted to a chat.
    struct MessagePosted {
        /// The message, with its calls.
        message: ChatMessage,
        /// What the caller should know, such as that no role was called.
        warnings: Vec<String>,
    }
}

payload! {
    /// Calls that were made.
    struct CallsPayload {
        /// In the order of their roles, and as they are after any wait.
        calls: Vec<Call>,
        /// What the caller should know, as for a launch.
        warnings: Vec<String>,
    }
}

payload! {
    /// A call after a change.
    struct CallPayload {
        /// The call.
        call: Call,
    }
}

payload! {
    /// News of calls.
    struct UpdatesPayload {
        /// In the order of their calls. None is given twice.
        updates: Vec<Update>,
    }
}

payload! {
    /// A task after a change.
    struct TaskRecordPayload {
        /// The task.
        task: TaskRecord,
    }
}

impl MessagePosted {
    pub(crate) async fn of(
        context: &Context<'_>,
        id: &MessageId,
        position: flightdeck_domain::Position,
        warnings: Vec<String>,
    ) -> Result<Self> {
        Ok(Self {
            message: ChatMessage(app(context).log().row::<Message>(id).await?),
            warnings,
            position: Position(position),
        })
    }
}

impl CallsPayload {
    pub(crate) async fn of(
        context: &Context<'_>,
        (calls, position): (Vec<CallId>, flightdeck_domain::Position),
        warnings: Vec<String>,
        wait: Option<u32>,
    ) -> Result<Self> {
        if let Some((seconds, first)) = wait.filter(|seconds| *seconds > 0).zip(calls.first()) {
            let project = Call::of(context, first).await?.0.request.project.clone();
            let team = team_of(&app(context).core, actor(context)?, Some(project.as_str())).await?;
            take_news(
                app(context).log(),
                &caller(context, None)?,
                &team,
                &calls,
                seconds,
            )
            .await?;
        }
        Ok(Self {
            calls: Call::all(context, &calls).await?,
            warnings,
            position: Position(position),
        })
    }
}

impl CallPayload {
    async fn of(context: &Context<'_>, done: Done<CallId>) -> Result<Self> {
        Ok(Self {
            call: Call::of(context, &done.reply).await?,
            position: Position(done.position),
        })
    }
}

#[derive(Default)]
pub struct CallMutations;

#[Object]
impl CallMutations {
    /// Posts to a project's chat. The user's post that names and quotes nobody goes to the role that answered in the
    /// last 30 minutes, or else to the manager. If any of its roles cannot take a call, nothing is posted.
    async fn post_to_chat(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The message.")] input: PostToChatInput,
    ) -> Result<MessagePosted> {
        let new = NewPost {
            project: input.project,
            text: input.text,
            to: input.to.unwrap_or_default(),
            quote: input.quote_id.map(|id| id.0),
            attachments: attachments(input.attachments)?,
            task: input.task_id.map(|id| id.0),
            is_blocker: input.blocker == Some(true),
            ..NewPost::default()
        };
        let (done, warnings) = post_to_chat(
            &app(context).team,
            &caller(context, input.idempotency_key)?,
            new,
        )
        .await?;
        MessagePosted::of(context, &done.reply.0, done.position, warnings).await
    }

    /// Queues a call for each role. A role gets the answers as its next turn, and any other caller from `takeUpdates`.
    async fn call_roles(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The request.")] input: CallRolesInput,
    ) -> Result<CallsPayload> {
        let kind = input.kind.map_or(team::CallKind::Direct, Into::into);
        if !kind.returns() && kind != team::CallKind::Transfer {
            return Err(Problem::invalid(
                format!("nobody makes a call of the kind {kind}"),
                "use CONSULT, DIRECT, HANDOFF or TRANSFER.",
            )
            .into());
        }
        let new = NewPost {
            project: input.project,
            text: input.text,
            to: input.roles,
            kind: Some(kind),
            attachments: attachments(input.attachments)?,
            delivery: input.delivery_id.map(|id| id.0),
            task: input.task_id.map(|id| id.0),
            timeout_seconds: input.timeout_seconds,
            ..NewPost::default()
        };
        let (done, warnings) = post_to_chat(
            &app(context).team,
            &caller(context, input.idempotency_key)?,
            new,
        )
        .await?;
        CallsPayload::of(
            context,
            (done.reply.1, done.position),
            warnings,
            input.wait_seconds,
        )
        .await
    }

    /// For a role's own token: says which answers it wants before its next turn. It takes effect when this turn ends.
    async fn await_calls(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The wait.")] input: AwaitCallsInput,
    ) -> Result<CallPayload> {
        let calls = Vec::from_iter(input.call_ids.into_iter().flatten().map(|id| id.0));
        CallPayload::of(
            context,
            await_calls(
                &app(context).core,
                &caller(context, input.idempotency_key)?,
                &calls,
                input.note,
            )
            .await?,
        )
        .await
    }

    /// Takes a call out of its queue or ends its turn, and does the same to the calls that it waits for.
    async fn cancel_call(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The call.")] input: CancelCallInput,
    ) -> Result<CallPayload> {
        CallPayload::of(
            context,
            cancel_call(
                app(context).log(),
                &caller(context, input.idempotency_key)?,
                &input.call_id,
            )
            .await?,
        )
        .await
    }

    /// Gives the news of this token's calls that it has not had: that one has ended, is blocked or is overdue.
    async fn take_updates(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Which.")] input: TakeUpdatesInput,
    ) -> Result<UpdatesPayload> {
        let app = app(context);
        let caller = crate::writer(context, input.idempotency_key)?;
        let mut calls = Vec::new();
        for id in input.call_ids.iter().flatten() {
            calls.push(call_row(app.log(), &caller.actor, id).await?.id());
        }
        let team = team_of(&app.core, &caller.actor, input.project.as_deref()).await?;
        let done = take_news(
            app.log(),
            &caller,
            &team,
            &calls,
            input.wait_seconds.unwrap_or_default(),
        )
        .await?;
        Ok(UpdatesPayload {
            updates: Update::all(context, done.reply).await?,
            position: Position(done.position),
        })
    }

    /// Makes or changes a task, which is an issue. A role can only add to another's, unless it is the manager.
    async fn record_task(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The task.")] input: RecordTaskInput,
    ) -> Result<TaskRecordPayload> {
        let asked = TaskInput {
            title: input.title,
            description: input.description,
            owner: input.owner,
            status: input.status,
            add_steps: input.add_steps.unwrap_or_default(),
            check: input.check.unwrap_or_default(),
            comment: input.comment,
        };
        let caller = caller(context, input.idempotency_key)?;
        let task = input.task_id.as_deref().map(String::as_str);
        let done = record_task(
            &app(context).core,
            &caller,
            input.project.as_deref(),
            task,
            asked,
        )
        .await?;
        Ok(TaskRecordPayload {
            task: TaskRecord(app(context).log().row::<Issue>(&done.reply).await?),
            position: Position(done.position),
        })
    }
}
