//! Conversations: what can be said to one, its transcript, and the runs behind it.

mod answer;
mod brief;
mod builtin;
mod concerns;
mod file;
mod hearing;
mod live;
mod open;
mod output_reader;
mod process;
mod query;
mod queue;
mod read_only_agent;
mod recap;
mod report;
mod run_session;
mod sandbox;
mod talk;
mod turn_runner;
mod watchdog;

use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome, Turn};
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{ConversationId, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::UnitOfWork;

pub use self::answer::{Response, answer_request};
pub use self::brief::{Recalled, brief_of, briefs_in};
pub(crate) use self::builtin::is_command_of;
pub use self::concerns::{acknowledge_ending, record_deferral};
pub use self::file::{File, file};
pub use self::hearing::{AgentReply, Hearing, hear_answer};
pub(crate) use self::live::Live;
pub use self::live::follow_deltas;
pub(crate) use self::open::open_conversation;
pub use self::open::{NewConversation, ask_aside, require_folder, start_conversation};
pub(crate) use self::query::first_message;
pub use self::query::{
    asking_conversations, conversation_rows, conversations, find_conversation, follow_conversation,
    follow_transcript, name_of, outcome_of, transcript,
};
pub(crate) use self::queue::Queue;
pub use self::queue::start_if_room;
pub use self::read_only_agent::{choose_reader, equip_reader, open_curator, open_reader};
pub use self::recap::{exchanges_after, exchanges_of, reply_in, request_for_repair, write_recap};
pub(crate) use self::sandbox::{no_sandbox, require_sandbox};
pub use self::talk::{
    SettingsChange, change_conversation, discard_conversation, end_conversation, interrupt,
    land_conversation, report_progress, resume_conversation, say,
};
pub(crate) use self::turn_runner::TurnRunner;

/// Changes a conversation. If that ends its turn, its worktree is released, and so gets a snapshot.
#[boxed]
pub async fn converse(
    unit: &mut UnitOfWork,
    id: &ConversationId,
    command: ConversationCommand,
) -> Result<()> {
    unit.change::<Conversation>(id, command).await?;
    let conversation = unit.need::<Conversation>(id).await?;
    match conversation.terms.worktree() {
        Some(worktree) if !conversation.is_running() => {
            let completed = matches!(
                conversation.turn,
                Turn::Ended {
                    outcome: Outcome::Completed,
                    ..
                }
            );
            let release = WorktreeCommand::Release {
                conversation: id.clone(),
                turn: conversation.last_ended_turn(),
                completed,
            };
            unit.change::<Worktree>(worktree, release).await
        }
        _ => Ok(()),
    }
}
