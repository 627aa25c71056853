//! What is settled when a conversation is opened.

use serde::{Deserialize, Serialize};

use super::AgentPolicy;
use crate::agent::AgentChoice;
use crate::mcp::McpGrant;
use crate::{
    AttemptId, Code, ConversationId, HostId, Problem, ProjectId, ShortId, Text, WorktreeId,
};

/// Which agent a conversation has, where it works, and what it may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConversationConfig {
    pub home: Home,
    pub project: ProjectId,
    pub host: HostId,
    pub agent: AgentChoice,
    pub conduct: AgentPolicy,
    /// The servers that were trusted at the start. Trusting more later does not widen this.
    pub mcp: Vec<McpGrant>,
    pub lineage: Option<Lineage>,
    pub purpose: Option<Purpose>,
}

/// Why Flightdeck itself opened a conversation. Its worktree is never landed as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Purpose {
    Plan,
    Review,
    /// The curator's work on memory. It has an empty folder, and no worktree.
    Study,
    /// A role's. It takes its turns from the role's queue, and from nowhere else.
    Role,
}

/// Whether a conversation belongs to an attempt, or stands alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "SCREAMING_SNAKE_CASE",
    rename_all_fields = "camelCase"
)]
pub enum Home {
    Attempt {
        attempt: AttemptId,
        worktree: WorktreeId,
    },
    /// A conversation on its own.
    Own {
        short_id: ShortId,
        title: Text,
        workplace: Workplace,
    },
}

/// Where the agent of a conversation on its own works.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Workplace {
    Worktree(WorktreeId),
    /// A folder that is not ours, so nothing in it is saved, landed or removed.
    Folder(String),
}

/// What a role's conversation goes on with, when that has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunConfig {
    pub host: HostId,
    pub agent: AgentChoice,
    pub conduct: AgentPolicy,
    pub mcp: Vec<McpGrant>,
    pub workplace: Workplace,
}

/// An earlier session that a conversation starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Lineage {
    /// One that the user began in the agent's own CLI. It is continued.
    Native { session: String },
    /// Another conversation's. A copy is taken, so that one stays as it was.
    Aside { of: ConversationId, session: String },
}

impl ConversationConfig {
    /// A role's turns come from its queue alone, so that each answer reaches the right caller.
    pub fn refuse_for_a_role(&self, hint: &str) -> Result<(), Problem> {
        match self.purpose {
            Some(Purpose::Role) => Err(Problem::new(
                Code::IllegalTransition,
                "that conversation is a role's",
                hint,
            )),
            _ => Ok(()),
        }
    }

    pub fn worktree(&self) -> Option<&WorktreeId> {
        match &self.home {
            Home::Attempt { worktree, .. }
            | Home::Own {
                workplace: Workplace::Worktree(worktree),
                ..
            } => Some(worktree),
            Home::Own { .. } => None,
        }
    }

    pub fn seating(&self) -> Option<RunConfig> {
        let Self {
            home: Home::Own { workplace, .. },
            host,
            agent,
            conduct,
            mcp,
            ..
        } = self.clone()
        else {
            return None;
        };
        Some(RunConfig {
            host,
            agent,
            conduct,
            mcp,
            workplace,
        })
    }

    pub(super) fn reseat(&mut self, seating: RunConfig) {
        self.host = seating.host;
        self.agent = seating.agent;
        self.conduct = seating.conduct;
        self.mcp = seating.mcp;
        if let Home::Own { workplace, .. } = &mut self.home {
            *workplace = seating.workplace;
        }
    }

    pub fn attempt(&self) -> Option<&AttemptId> {
        if let Home::Attempt { attempt, .. } = &self.home {
            Some(attempt)
        } else {
            None
        }
    }
}
