//! A project's team: its roles, the chat that they share, the calls that give them work, and what they hand over.
//!
//! A role has one conversation for life, and takes its calls from a queue, one turn at a time. A call's text and its
//! answer are messages in the chat.

mod after_turn;
mod call;
mod chain;
mod chat;
mod delivery;
mod reminder;
mod role;
mod settings;
mod task;
pub mod wording;
mod workplace;

pub use self::after_turn::AfterTurn;
pub use self::call::{
    Block, Call, CallCommand, CallError, CallEvent, CallKind, CallState, CallUpdate, Ending,
    Request, Wait,
};
pub use self::chain::Chain;
pub use self::chat::{Author, ChatPart, REPLY_WINDOW, Route, StoredFile, check_text, mentions};
pub use self::delivery::{Delivery, DeliveryDetails, DeliveryEvent};
pub use self::reminder::{Reminder, ReminderCommand, ReminderEvent, ReminderTerms, Schedule};
pub use self::role::{
    ActiveCall, NewRole, Proposal, Role, RoleCommand, RoleError, RoleEvent, RoleKind,
};
pub use self::settings::{Draft, RoleSettings, Template, check_role_name, same_name, suggest_name};
pub use self::task::{TaskInput, is_left_hanging};
pub use self::workplace::Staying;

/// A role's conversation cannot be resumed or launched again, which is what a turn's failure would advise.
pub fn for_a_role(problem: crate::Problem) -> crate::Problem {
    match problem.hint.inline().contains("flightdeck resume") {
        true => crate::Problem {
            hint: "put right what it names, and ask the role again. Its work is kept.".into(),
            ..problem
        },
        false => problem,
    }
}
