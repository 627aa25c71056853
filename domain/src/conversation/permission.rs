//! What an agent asks of a person: permission to use a tool, or the answer to a question.

use serde::{Deserialize, Serialize};

use crate::rule::Part;
use crate::{PromptId, ShortId, Text};

/// An answer to a permission request.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
#[graphql(name = "PermissionAnswer")]
pub enum Answer {
    /// Allow this use.
    Allow,
    /// Allow this use, and every later use of the same tool in this conversation.
    Always,
    /// Refuse. The agent is told, and goes on.
    Deny,
}

/// A request of an agent's that waits for a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    pub id: PromptId,
    pub short_id: ShortId,
    /// The driver's own name for the request, which its answer must quote.
    pub request: String,
    pub tool: String,
    /// What the tool would do: the command, or the path.
    pub summary: Text,
    /// The tool's arguments, as JSON.
    pub input: Text,
    pub subject: Subject,
}

/// What a request is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Subject {
    #[default]
    Tool,
    /// A shell line that was understood. `parts` are those of its commands that do more than read inside the folder.
    Command {
        parts: Vec<Part>,
    },
    /// The sandbox refused a connection. The summary names the host and its port.
    Host,
    /// `patch` shows the change. `routine` says that it touches only ordinary files inside the agent's folder.
    Edit {
        patch: Text,
        routine: bool,
    },
    Questions {
        questions: Vec<Question>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: Text,
    /// Suggested answers. Any other is taken too.
    pub options: Vec<Text>,
    /// Whether several may be chosen.
    pub multiple: bool,
}

impl Prompt {
    pub fn questions(&self) -> &[Question] {
        if let Subject::Questions { questions } = &self.subject {
            questions
        } else {
            &[]
        }
    }
}
