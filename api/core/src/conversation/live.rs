//! The message that each agent is writing just now. It is not in the log: the whole message is, once it is finished.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use flightdeck_adapters::remote::{Answer, HostRequest, Request};
use flightdeck_domain::{ConversationId, boxed};
use flightdeck_kernel::mutex::lock;
use futures::{Stream, stream};
use tokio::sync::watch;

use crate::Core;
use crate::host::peer;

const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// The messages that agents are in the middle of. They are not in the log yet.
#[derive(Default)]
pub(crate) struct Live(Mutex<HashMap<ConversationId, watch::Sender<String>>>);

/// The next piece of an unfinished message.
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

    /// The message once it is not `known`, or after a while in any case: by then another server may lead.
    #[boxed]
    pub async fn changed(&self, conversation: &ConversationId, known: &str) -> String {
        let mut receiver = self.with(conversation, watch::Sender::subscribe);
        let _ = tokio::time::timeout(LONGEST_WAIT, receiver.wait_for(|now| now != known)).await;
        receiver.borrow().clone()
    }

    fn with<T>(
        &self,
        conversation: &ConversationId,
        act: impl FnOnce(&watch::Sender<String>) -> T,
    ) -> T {
        let mut senders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        senders.retain(|_, sender| sender.receiver_count() > 0 || !sender.borrow().is_empty());
        act(senders.entry(conversation.clone()).or_default())
    }
}

/// A slow reader gets fewer and longer deltas.
pub fn follow_deltas(
    core: &Core,
    conversation: &ConversationId,
) -> impl Stream<Item = Delta> + use<> {
    stream::unfold(
        (core.clone(), conversation.clone(), String::new()),
        |(core, conversation, sent)| async move {
            let now = loop {
                match unfinished(&core, &conversation, &sent).await {
                    Some(now) if now != sent => break now,
                    Some(_) => {}
                    None => tokio::time::sleep(LONGEST_WAIT / 6).await,
                }
            };
            let added = now.strip_prefix(&sent).filter(|_| !sent.is_empty());
            Some((
                Delta {
                    restart: added.is_none(),
                    text: added.unwrap_or(&now).to_owned(),
                },
                (core, conversation, now),
            ))
        },
    )
}

/// Only the leader attends agents. `None` while that cannot be asked.
async fn unfinished(core: &Core, conversation: &ConversationId, known: &str) -> Option<String> {
    let Some(host) = lock(&core.node.other_leader).clone() else {
        return Some(core.live.changed(conversation, known).await);
    };
    let order = HostRequest::Unfinished {
        conversation: conversation.clone(),
        known: known.into(),
    };
    match peer(core, &host)
        .await
        .ok()?
        .call(Request {
            host,
            epoch: None,
            order,
        })
        .await
        .ok()?
    {
        Answer::Bytes(text) => String::from_utf8(text.0).ok(),
        _ => None,
    }
}
