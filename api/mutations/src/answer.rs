//! Mutations that answer an agent's requests.

use async_graphql::{Context, ID, Object};
use flightdeck_core::conversation::{Response, answer_request};
use flightdeck_core::rule::RuleScope;
use flightdeck_domain::conversation::Answer as PermissionAnswer;
use flightdeck_schema::{Result, app};

use crate::conversation::ConversationPayload;
use crate::{caller, input};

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
        scope: Option<RuleScope>,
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

#[derive(Default)]
pub struct AnswerMutations;

#[Object]
impl AnswerMutations {
    /// Answers an agent's request to use a tool.
    async fn answer_permission(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The request and the answer.")] input: AnswerPermissionInput,
    ) -> Result<ConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let scope = input
            .scope
            .or(input.prefix.as_ref().map(|_| RuleScope::Flight));
        let response = match (input.answer, scope) {
            (answer, None) => Response::Permission {
                answer,
                reason: input.reason,
            },
            (PermissionAnswer::Always, Some(scope)) => Response::Rule {
                scope,
                prefix: input.prefix,
            },
            _ => {
                return Err(flightdeck_domain::Problem::invalid(
                    "only the answer `always` makes a rule",
                    "answer so, or leave out its scope and prefix.",
                )
                .into());
            }
        };
        ConversationPayload::of(
            app,
            answer_request(&app.core, &caller, &input.id, response).await?,
        )
        .await
    }

    /// Answers an agent's questions.
    async fn answer_questions(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The request and the replies.")] input: AnswerQuestionsInput,
    ) -> Result<ConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        ConversationPayload::of(
            app,
            answer_request(
                &app.core,
                &caller,
                &input.id,
                Response::Replies(input.replies),
            )
            .await?,
        )
        .await
    }
}
