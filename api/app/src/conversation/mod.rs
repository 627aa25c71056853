//! Conversations: what can be said to one, its transcript, and the runs behind it.

mod answer;
mod builtin;
mod file;
mod live;
mod open;
mod output_reader;
mod process;
mod query;
mod queue;
mod reader;
mod recap;
mod report;
mod run_session;
mod sandbox;
mod talk;
mod turn_runner;
mod watchdog;

use flightdeck_domain::ConversationId;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome, Turn};
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};

pub use self::answer::Response;
pub(crate) use self::builtin::is_command_of;
pub use self::file::File;
pub use self::live::Delta;
pub(crate) use self::live::Live;
pub use self::open::NewConversation;
pub(crate) use self::queue::Queue;
pub(crate) use self::sandbox::no_sandbox;
pub use self::talk::{Said, SettingsChange};
pub(crate) use self::turn_runner::TurnRunner;
use crate::Result;
use crate::log::UnitOfWork;

impl UnitOfWork {
    /// Changes a conversation. If that ends its turn, its worktree is released, and so gets a snapshot.
    pub(crate) async fn converse(&mut self, id: &ConversationId, command: ConversationCommand) -> Result<()> {
        self.change::<Conversation>(id, command).await?;
        let conversation = self.need::<Conversation>(id).await?;
        match conversation.terms.worktree() {
            Some(worktree) if !conversation.is_running() => {
                let completed = matches!(conversation.turn, Turn::Ended { outcome: Outcome::Completed, .. });
                let release = WorktreeCommand::Release {
                    conversation: id.clone(),
                    turn: conversation.last_ended_turn(),
                    completed,
                };
                self.change::<Worktree>(worktree, release).await
            }
            _ => Ok(()),
        }
    }
}
