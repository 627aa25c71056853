//! What agents ask of a person.

use async_graphql::{Context, Enum, ID, Object, SimpleObject};
use flightdeck_core::conversation::name_of;
use flightdeck_core::text::whole_text;
use flightdeck_domain::conversation::{Conversation, Prompt, Subject};
use flightdeck_projections::Shared;

use crate::{Result, app};

pub struct PermissionRequest {
    prompt: Prompt,
    conversation: Shared<Conversation>,
}

impl PermissionRequest {
    pub fn new(conversation: &Shared<Conversation>, prompt: &Prompt) -> Self {
        Self {
            prompt: prompt.clone(),
            conversation: conversation.clone(),
        }
    }

    pub fn all_of(conversation: &Shared<Conversation>) -> impl Iterator<Item = Self> {
        conversation
            .requests
            .prompts
            .iter()
            .map(|prompt| Self::new(conversation, prompt))
    }
}

/// An agent's request to use a tool, or its question. The agent waits until it is answered, also across a restart of
/// the server.
#[Object]
impl PermissionRequest {
    /// The full id.
    async fn id(&self) -> ID {
        (&self.prompt.id).into()
    }

    /// Such as `P-7K2Q`.
    async fn short_id(&self) -> &str {
        self.prompt.short_id.as_str()
    }

    /// What is asked.
    async fn kind(&self) -> RequestKind {
        match self.prompt.subject {
            Subject::Tool | Subject::Command { .. } => RequestKind::Tool,
            Subject::Host => RequestKind::Host,
            Subject::Edit { .. } => RequestKind::Edit,
            Subject::Questions { .. } => RequestKind::Questions,
        }
    }

    /// The conversation whose agent asks.
    async fn conversation_id(&self) -> ID {
        self.conversation.id()
    }

    /// The attempt that it belongs to, if any.
    async fn attempt_id(&self) -> Option<ID> {
        self.conversation.terms.attempt().map(ID::from)
    }

    /// The short id of that attempt, or else of the conversation.
    async fn asker(&self, context: &Context<'_>) -> Result<String> {
        Ok(name_of(app(context).log(), &self.conversation)
            .await?
            .to_string())
    }

    /// As the agent names it.
    async fn tool(&self) -> &str {
        &self.prompt.tool
    }

    /// The command or the path, in full.
    async fn summary(&self, context: &Context<'_>) -> Result<String> {
        Ok(whole_text(&app(context).core.texts, &self.prompt.summary).await?)
    }

    /// The tool's arguments as JSON, in full.
    async fn input(&self, context: &Context<'_>) -> Result<String> {
        Ok(whole_text(&app(context).core.texts, &self.prompt.input).await?)
    }

    /// For an edit, the change that waits.
    async fn patch(&self, context: &Context<'_>) -> Result<Option<String>> {
        let Subject::Edit { patch, .. } = &self.prompt.subject else {
            return Ok(None);
        };
        Ok(Some(whole_text(&app(context).core.texts, patch).await?))
    }

    /// The rules that `ALWAYS` with a `scope` would add. Empty if no rule can be made of it.
    async fn suggested_rules(&self) -> Vec<String> {
        flightdeck_domain::rule::Allowance::suggested_by(&self.prompt)
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    /// The questions, which `answerQuestions` answers. Empty for the other kinds.
    async fn questions(&self) -> Vec<Question<'_>> {
        let questions = self.prompt.questions().iter().map(|question| Question {
            text: question.text.inline(),
            options: question
                .options
                .iter()
                .map(|option| option.inline())
                .collect(),
            multiple: question.multiple,
        });
        questions.collect()
    }
}

/// What an agent asks for.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum RequestKind {
    /// To run a command or use another tool.
    Tool,
    /// To reach a host from the sandbox. The agent does not wait for this, so only the attention list has it.
    Host,
    /// To change files.
    Edit,
    /// Replies to its questions.
    Questions,
}

/// One question from an agent.
#[derive(SimpleObject)]
struct Question<'a> {
    /// The question.
    text: &'a str,
    /// Suggested replies. Any other is taken too.
    options: Vec<&'a str>,
    /// Whether a reply may name several, with commas between them.
    multiple: bool,
}
