//! Mutations on conversations.

use async_graphql::{Context, ID, Object};
use flightdeck_app::conversation::{NewConversation, Response, SettingsChange};
use flightdeck_app::flight::LaunchOptions;
use flightdeck_app::log::Done;
use flightdeck_app::{App, LandingInput};
use flightdeck_domain::ConversationId;

use super::{caller, input, inputs_on, payload};
use crate::graphql::attempt::Attempt;
use crate::graphql::catalogue::{VariableInput, environment};
use crate::graphql::conversation::Conversation;
use crate::graphql::enums::{PermissionAnswer, Permissions};
use crate::graphql::scalar::{Position, int};
use crate::graphql::{Result, app};

input! {
    /// A conversation to start on its own.
    struct StartConversationInput {
        /// The first message.
        text: String,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
        agent: String,
        /// An absolute path on the host.
        project_path: String,
        /// Whether it gets a worktree, which can be landed or discarded. Otherwise the agent works in `projectPath`
        /// itself, and nothing is snapshotted.
        worktree: Option<bool>,
        /// With a worktree, the branch to start from and land on. The default is the one that is checked out.
        base_branch: Option<String>,
        /// The default is the start of the text.
        title: Option<String>,
        /// A Flight to link it to. Its events and its cost then count as that Flight's.
        flight_id: Option<ID>,
        /// A session that was begun in the agent's own CLI, to go on with.
        session_id: Option<String>,
        /// A host's name or id. The default, `local`, is the server's machine.
        host: Option<String>,
        /// How the agent behaves.
        profile: Option<String>,
        /// The default is the profile's.
        permissions: Option<Permissions>,
        /// Laid over the server's own.
        environment: Option<Vec<VariableInput>>,
    }
}

input! {
    /// An issue to start a conversation from.
    struct StartIssueConversationInput {
        /// Its id or its ticket.
        issue_id: ID,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
        agent: String,
        /// Something to tell the agent besides the issue.
        note: Option<String>,
        /// The branch to start from and land on. The default is the one that is checked out in the project's folder.
        base_branch: Option<String>,
        /// A host's name or id. The default, `local`, is the server's machine.
        host: Option<String>,
        /// How the agent behaves.
        profile: Option<String>,
        /// The default is the profile's.
        permissions: Option<Permissions>,
        /// Laid over the server's own.
        environment: Option<Vec<VariableInput>>,
    }
}

inputs_on! {
    conversation_id: "The conversation, or the attempt that has it.";

    /// A message.
    struct SendToConversationInput {
        /// What the agent is told, in up to 1 MiB.
        text: String,
        /// Whether it should join the running turn. With a driver that cannot do that, it is queued.
        steer: Option<bool>,
        /// Laid over what the conversation had, for the agent's next process.
        environment: Option<Vec<VariableInput>>,
    }

    /// A conversation to take up again.
    struct ResumeConversationInput {
        /// What the agent is told. Without it, a turn that did not end well is asked again.
        text: Option<String>,
        /// Laid over what the conversation had, as for a corrected key.
        environment: Option<Vec<VariableInput>>,
    }

    /// A conversation whose worktree is to be saved.
    struct SnapshotConversationInput {}

    /// A turn to interrupt.
    struct InterruptConversationInput {}

    /// New settings. What is left out stays as it is.
    struct ChangeConversationInput {
        /// Another model of the same agent.
        model: Option<String>,
        /// Another permission mode, as when a plan has been agreed.
        permissions: Option<Permissions>,
    }

    /// A side question.
    struct AskAsideInput {
        /// The question.
        text: String,
        /// Laid over what the conversation had.
        environment: Option<Vec<VariableInput>>,
    }

    /// A conversation whose worktree is to land.
    struct LandConversationInput {
        /// The commit message. The default is its title. A `Flightdeck-Conversation` trailer is added.
        message: Option<String>,
        /// Why it is to land even if checks fail on the tree that would land, in 3 to 2,000 characters.
        override_reason: Option<String>,
        /// Laid over the server's own, for the setup commands, the commit hooks and signing.
        environment: Option<Vec<VariableInput>>,
    }

    /// A conversation to put away.
    struct DiscardConversationInput {}

    /// A conversation whose work is to be restored.
    struct RestoreConversationInput {
        /// An absolute path on its host, where there is nothing yet, or an empty folder.
        path: String,
    }
}

input! {
    /// An answer to a permission request.
    struct AnswerPermissionInput {
        /// The request, or an attempt or a conversation that has just one open.
        id: ID,
        /// The answer. Questions can only be declined here, with `DENY`.
        answer: PermissionAnswer,
        /// Why. With `DENY`, the agent is told where its driver allows.
        reason: Option<String>,
        /// With `ALWAYS`: add rules that hold this far, in place of allowing the whole tool.
        scope: Option<crate::graphql::rule::RuleScope>,
        /// With `ALWAYS`: the first words of the commands to allow, in place of the suggested rules. It implies `FLIGHT`.
        prefix: Option<String>,
    }
}

input! {
    /// Replies to an agent's questions.
    struct AnswerQuestionsInput {
        /// The request, or an attempt or a conversation that has just one open.
        id: ID,
        /// One for each question, in order.
        replies: Vec<String>,
    }
}

payload! {
    /// A conversation after a change.
    struct ConversationPayload {
        /// The conversation.
        conversation: Conversation,
        /// The attempt that it belongs to, if any.
        attempt: Option<Attempt>,
    }
}

payload! {
    /// A conversation with new settings.
    struct ChangeConversationPayload {
        /// The conversation.
        conversation: Conversation,
        /// The attempt that it belongs to, if any.
        attempt: Option<Attempt>,
        /// What the caller should know, such as that the new model has no price.
        warnings: Vec<String>,
    }
}

payload! {
    /// A new conversation.
    struct StartConversationPayload {
        /// The conversation.
        conversation: Conversation,
        /// What the caller should know.
        warnings: Vec<String>,
    }
}

payload! {
    /// A message that was taken.
    struct MessagePayload {
        /// The conversation.
        conversation: Conversation,
        /// The number of the turn that has the message.
        turn: i32,
        /// Whether it joined the turn that was running.
        steered: bool,
    }
}

payload! {
    /// A conversation that was taken up again.
    struct ResumeConversationPayload {
        /// The conversation.
        conversation: Conversation,
        /// The number of its new turn. Null when only its worktree is brought back.
        turn: Option<i32>,
    }
}

async fn conversation(app: &App, id: &ConversationId) -> Result<Conversation> {
    Ok(app.conversation_rows(id.as_str()).await?.into())
}

impl ConversationPayload {
    async fn of(app: &App, done: Done<ConversationId>) -> Result<Self> {
        let conversation = conversation(app, &done.reply).await?;
        let attempt = match conversation.rows.conversation.terms.attempt() {
            Some(attempt) => Some(app.attempt_rows(attempt.as_str()).await?.into()),
            None => None,
        };
        Ok(Self { conversation, attempt, position: Position(done.position) })
    }
}

impl StartConversationPayload {
    async fn of(app: &App, (Done { reply, position }, warnings): (Done<ConversationId>, Vec<String>)) -> Result<Self> {
        Ok(Self { conversation: conversation(app, &reply).await?, warnings, position: Position(position) })
    }
}

input! {
    /// How an agent's work goes.
    struct ReportProgressInput {
        /// One line of up to 500 characters.
        text: String,
    }
}

payload! {
    /// Where a report went.
    struct ReportProgressPayload {
        /// The agent's conversation.
        conversation_id: ID,
    }
}

#[derive(Default)]
pub struct ConversationMutations;

#[Object]
impl ConversationMutations {
    /// Starts a conversation that belongs to no attempt.
    async fn start_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The agent, the place and the first message.")] input: StartConversationInput,
    ) -> Result<StartConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        let new = NewConversation {
            text: input.text,
            title: input.title,
            project_path: input.project_path,
            worktree: input.worktree.unwrap_or_default(),
            flight: input.flight_id.map(|id| id.0),
            session: input.session_id,
            crew: LaunchOptions {
                agents: vec![input.agent],
                base_branch: input.base_branch,
                host: input.host,
                profile: input.profile,
                permissions: input.permissions.map(Into::into),
                environment: environment(context, input.environment),
            },
        };
        StartConversationPayload::of(app, app.start_conversation(&caller, new).await?).await
    }

    /// Starts a conversation in a worktree from an issue, and moves that to `IN_PROGRESS`.
    async fn start_issue_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue and the agent.")] input: StartIssueConversationInput,
    ) -> Result<StartConversationPayload> {
        let StartIssueConversationInput { issue_id, agent, note, base_branch, host, profile, .. } = input;
        let (permissions, environment) = (input.permissions.map(Into::into), environment(context, input.environment));
        let crew = LaunchOptions { agents: vec![agent], base_branch, host, profile, permissions, environment };
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        StartConversationPayload::of(app, app.start_issue_conversation(&caller, &issue_id, note, crew).await?).await
    }

    /// Gives the agent a message: as its next turn, or in the middle of this one. For a conversation on its own, this
    /// also takes it up again after a failure, an interruption or a discard.
    async fn send_to_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation and the text.")] input: SendToConversationInput,
    ) -> Result<MessagePayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        let (steer, environment) = (input.steer.unwrap_or_default(), environment(context, input.environment));
        let Done { reply: (id, turn, steered), position } =
            app.say(&caller, &input.conversation_id, input.text, steer, &environment).await?;
        Ok(MessagePayload {
            conversation: conversation(app, &id).await?,
            turn: int(turn),
            steered,
            position: Position(position),
        })
    }

    /// Takes up a conversation on its own after a failure, an interruption, a discard or a landing that failed.
    async fn resume_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: ResumeConversationInput,
    ) -> Result<ResumeConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        let Done { reply: (id, turn), position } = app
            .resume_conversation(&caller, &input.conversation_id, input.text, &environment(context, input.environment))
            .await?;
        let conversation = conversation(app, &id).await?;
        Ok(ResumeConversationPayload { conversation, turn: turn.map(int), position: Position(position) })
    }

    /// Saves a conversation's worktree now, so that its diff shows edits by hand. Without one, it does nothing.
    async fn snapshot_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: SnapshotConversationInput,
    ) -> Result<ConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        ConversationPayload::of(app, app.snapshot(&caller, &input.conversation_id).await?).await
    }

    /// Ends the running turn and its commands. The work so far is saved, and the session and any waiting messages remain.
    async fn interrupt_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: InterruptConversationInput,
    ) -> Result<ConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        ConversationPayload::of(app, app.interrupt(&caller, &input.conversation_id).await?).await
    }

    /// Changes the model or the permission mode, from the next turn on.
    async fn change_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation and its new settings.")] input: ChangeConversationInput,
    ) -> Result<ChangeConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        let change = SettingsChange { model: input.model, permissions: input.permissions.map(Into::into) };
        let (done, warnings) = app.change_conversation(&caller, &input.conversation_id, change).await?;
        let ConversationPayload { conversation, attempt, position } = ConversationPayload::of(app, done).await?;
        Ok(ChangeConversationPayload { conversation, attempt, warnings, position })
    }

    /// Puts a question to a read-only copy of a conversation, which is itself left as it was. The payload is the copy.
    async fn ask_aside(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation and the question.")] input: AskAsideInput,
    ) -> Result<ConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        let asked = app
            .ask_aside(&caller, &input.conversation_id, input.text, &environment(context, input.environment))
            .await?;
        ConversationPayload::of(app, asked).await
    }

    /// Asks for what the worktree of a conversation on its own holds now to become one commit on its base.
    /// `Conversation.landing` tells how that went.
    async fn land_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: LandConversationInput,
    ) -> Result<ConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        let wish = LandingInput {
            message: input.message,
            reject_others: false,
            override_reason: input.override_reason,
            environment: environment(context, input.environment),
        };
        ConversationPayload::of(app, app.land_conversation(&caller, &input.conversation_id, wish).await?).await
    }

    /// Ends the processes of a conversation on its own, and has its worktree saved and removed.
    async fn discard_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: DiscardConversationInput,
    ) -> Result<ConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        ConversationPayload::of(app, app.discard_conversation(&caller, &input.conversation_id).await?).await
    }

    /// Writes the latest snapshot of a conversation's worktree to a new folder.
    async fn restore_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation and the folder.")] input: RestoreConversationInput,
    ) -> Result<ConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        ConversationPayload::of(app, app.restore(&caller, &input.conversation_id, input.path).await?).await
    }

    /// Answers an agent's request to use a tool.
    async fn answer_permission(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The request and the answer.")] input: AnswerPermissionInput,
    ) -> Result<ConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        let scope =
            input.scope.map(Into::into).or(input.prefix.as_ref().map(|_| flightdeck_app::rule::RuleScope::Flight));
        let response = match (input.answer, scope) {
            (answer, None) => Response::Permission { answer: answer.into(), reason: input.reason },
            (PermissionAnswer::Always, Some(scope)) => Response::Rule { scope, prefix: input.prefix },
            _ => {
                return Err(flightdeck_domain::Problem::invalid(
                    "only the answer `always` makes a rule",
                    "answer so, or leave out its scope and prefix.",
                )
                .into());
            }
        };
        ConversationPayload::of(app, app.answer(&caller, &input.id, response).await?).await
    }

    /// Answers an agent's questions.
    async fn answer_questions(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The request and the replies.")] input: AnswerQuestionsInput,
    ) -> Result<ConversationPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        ConversationPayload::of(app, app.answer(&caller, &input.id, Response::Replies(input.replies)).await?).await
    }

    /// Puts a line in an agent's transcript, and makes it its `activity`. Only that agent's own token may do this.
    async fn report_progress(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The report.")] input: ReportProgressInput,
    ) -> Result<ReportProgressPayload> {
        let done = app(context).report_progress(&caller(context, input.idempotency_key)?, &input.text).await?;
        Ok(ReportProgressPayload { conversation_id: done.reply.into(), position: Position(done.position) })
    }
}
