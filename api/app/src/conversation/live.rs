//! The message that each agent is writing just now. It is not in the log: the whole message is, once it is finished.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use flightdeck_domain::ConversationId;
use futures::{Stream, stream};
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Live(Mutex<HashMap<ConversationId, watch::Sender<String>>>);

pub struct Delta {
    /// Whether `text` starts a new message, rather than adding to the one so far.
    pub restart: bool,
    pub text: String,
}

impl Live {
    /// `text` is all of the message so far. Empty means that none is being written.
    pub fn show(&self, conversation: &ConversationId, text: String) {
        self.with(conversation, |sender| {
            sender.send_if_modified(|shown| std::mem::replace(shown, text.clone()) != text)
        });
    }

    /// A slow reader gets fewer and longer deltas.
    pub fn follow(&self, conversation: &ConversationId) -> impl Stream<Item = Delta> + use<> {
        let receiver = self.with(conversation, watch::Sender::subscribe);
        stream::unfold((receiver, String::new()), |(mut receiver, sent)| async move {
            let now = receiver.wait_for(|now| *now != sent).await.ok()?.clone();
            let added = now.strip_prefix(&sent).filter(|_| !sent.is_empty());
            Some((Delta { restart: added.is_none(), text: added.unwrap_or(&now).to_owned() }, (receiver, now)))
        })
    }

    fn with<T>(&self, conversation: &ConversationId, act: impl FnOnce(&watch::Sender<String>) -> T) -> T {
        let mut senders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        senders.retain(|_, sender| sender.receiver_count() > 0 || !sender.borrow().is_empty());
        act(senders.entry(conversation.clone()).or_default())
    }
}
