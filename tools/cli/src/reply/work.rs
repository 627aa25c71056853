//! An attempt or a conversation on its own, for the verbs that take either.

use cynic::QueryFragment;
use flightdeck_domain::Code;
use serde::Serialize;

use super::{Attempt, Conversation, Landing, Snapshot};
use crate::client::{Client, Mutation};
use crate::failure::Refusal;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Work {
    Attempt(Box<Attempt>),
    Conversation(Box<Conversation>),
}

/// A field that both have.
macro_rules! either {
    ($work:expr, $field:ident) => {
        match $work {
            Work::Attempt(it) => &it.$field,
            Work::Conversation(it) => &it.$field,
        }
    };
}

impl Work {
    /// The API takes either kind of id where it asks for a conversation.
    pub fn id(&self) -> &str {
        either!(self, id)
    }

    pub fn short_id(&self) -> &str {
        either!(self, short_id)
    }

    pub fn is_settled(&self) -> bool {
        *either!(self, settled)
    }

    pub fn last_ended_turn(&self) -> u32 {
        *either!(self, last_ended_turn)
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        either!(self, snapshot).as_ref()
    }

    pub fn landing(&self) -> Option<&Landing> {
        either!(self, landing).as_ref()
    }

    pub fn warning(&self) -> Option<&Refusal> {
        either!(self, warning).as_ref()
    }

    /// `None` when it has no worktree.
    pub fn base_branch(&self) -> Option<&TerminalSafe> {
        match self {
            Self::Attempt(it) => Some(&it.base_branch),
            Self::Conversation(it) => it.base_branch.as_ref(),
        }
    }

    pub fn has_folder(&self) -> bool {
        match self {
            Self::Attempt(it) => it.worktree_path.is_some(),
            Self::Conversation(it) => it.folder.is_some(),
        }
    }
}

impl From<Attempt> for Work {
    fn from(attempt: Attempt) -> Self {
        Self::Attempt(attempt.into())
    }
}

impl From<Conversation> for Work {
    fn from(conversation: Conversation) -> Self {
        Self::Conversation(conversation.into())
    }
}

/// The reply to a mutation of a conversation, which may be an attempt's.
#[derive(QueryFragment)]
#[cynic(graphql_type = "ConversationPayload")]
pub struct ChangedWork {
    attempt: Option<Attempt>,
    conversation: Conversation,
}

impl Client {
    pub async fn find_work(&self, id: &str) -> Result<Option<Work>, Refusal> {
        Ok(match self.find_conversation(id).await? {
            Some(Conversation {
                attempt_id: Some(attempt),
                ..
            }) => self.find_attempt(&attempt).await?.map(Work::from),
            found => found.map(Work::from),
        })
    }

    pub async fn work(&self, id: &str) -> Result<Work, Refusal> {
        match self.find_work(id).await? {
            Some(work) => Ok(work),
            None if id.trim().to_ascii_uppercase().starts_with("C-") => {
                let message = format!("there is no conversation `{}`", id.trim());
                Err(Refusal::new(
                    Code::NotFound,
                    message,
                    "`flightdeck conversation list` shows them.",
                ))
            }
            None => self.attempt(id).await.map(Work::from),
        }
    }

    /// Runs a mutation whose payload is a conversation, and its attempt if it has one.
    pub async fn change_work(
        &self,
        mutation: impl Into<Mutation<ChangedWork>>,
    ) -> Result<Work, Refusal> {
        let ChangedWork {
            attempt,
            conversation,
        } = self.mutate(mutation).await?;
        Ok(attempt.map_or_else(|| conversation.into(), Work::from))
    }
}
