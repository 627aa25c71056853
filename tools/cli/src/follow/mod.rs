//! Waits for attempts to get somewhere, shows how they are doing meanwhile, and passes their questions on.

mod board;
mod listener;
mod questions;
mod speech;
pub mod transcript;

use std::time::Duration;

use flightdeck_domain::Code;
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::board::Board;
pub use self::questions::{Answer, Questions, Response};
use crate::client::{Client, Subscription};
use crate::failure::{Failure, Outcome, Refusal, cannot};
use crate::reply::{Attempt, Flight};
use crate::terminal;

const FRAME: Duration = Duration::from_millis(100);

pub trait Followed: serde::Serialize {
    fn short_id(&self) -> &str;

    fn attempts(&self) -> &[Attempt];

    fn changes<'a>(&self, client: &'a Client) -> Subscription<'a, Self>
    where
        Self: Sized;
}

impl Followed for Flight {
    fn short_id(&self) -> &str {
        &self.short_id
    }

    fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    fn changes<'a>(&self, client: &'a Client) -> Subscription<'a, Self> {
        client.follow_flight(&self.id)
    }
}

impl Followed for Attempt {
    fn short_id(&self) -> &str {
        &self.short_id
    }

    fn attempts(&self) -> &[Attempt] {
        std::slice::from_ref(self)
    }

    fn changes<'a>(&self, client: &'a Client) -> Subscription<'a, Self> {
        client.follow_attempt(&self.id)
    }
}

pub struct Follower<'a> {
    pub client: &'a Client,
    /// Whether Ctrl-C should leave the subject on stdout as JSON.
    pub json: bool,
}

impl Follower<'_> {
    /// Follows `subject` in plain sight until `is_done`.
    pub async fn watch<T: Followed>(&self, subject: T, is_done: impl FnMut(&T) -> bool) -> Outcome<T> {
        self.follow(subject, Board::default(), is_done).await
    }

    /// For work that should take a moment: it shows on a terminal, and leaves no lines in a log.
    pub async fn settle(&self, attempt: Attempt) -> Outcome<Attempt> {
        self.watch_quietly(attempt, |attempt| attempt.settled).await
    }

    pub async fn watch_quietly<T: Followed>(&self, subject: T, is_done: impl FnMut(&T) -> bool) -> Outcome<T> {
        self.follow(subject, Board::only_live(), is_done).await
    }

    async fn follow<T: Followed>(
        &self,
        mut subject: T,
        mut board: Board,
        mut is_done: impl FnMut(&T) -> bool,
    ) -> Outcome<T> {
        let mut interrupts = interrupts()?;
        let (mut changes, mut questions) = (subject.changes(self.client), Questions::default());
        let mut frames = tokio::time::interval(FRAME);
        while !is_done(&subject) {
            let open = subject.attempts().iter().flat_map(|attempt| &attempt.permission_requests);
            if questions.is_asking() || questions.has_news(open.clone()) {
                board.hide();
            }
            questions.update(open);
            if !questions.is_asking() {
                board.show(subject.attempts());
            }
            tokio::select! {
                changed = changes.next() => subject = changed.map_err(|refusal| lost(refusal, subject.short_id()))?,
                (request, response) = questions.answer() => self.respond(&request, response).await,
                _ = frames.tick(), if board.is_live() => {}
                _ = interrupts.recv() => {
                    drop(questions);
                    board.leave_on_screen();
                    return self.detach(subject.short_id(), &subject);
                }
            }
        }
        drop(questions);
        board.finish(subject.attempts());
        Ok(subject)
    }

    async fn respond(&self, request: &str, response: Response) {
        // Somebody else may have been a moment quicker, which is no reason to stop following.
        if let Err(refusal) = self.client.respond(request, response).await {
            terminal::warn_of(&refusal);
        }
    }

    fn detach<T>(&self, id: &str, subject: &impl serde::Serialize) -> Outcome<T> {
        terminal::note(format!("\nDetached, and the work goes on. `flightdeck watch {id}` follows it again."));
        if self.json {
            terminal::print_json(subject)?;
        }
        Err(Failure::Interrupted)
    }
}

fn lost(refusal: Refusal, id: &str) -> Refusal {
    if !refusal.is(Code::NotFound) {
        return refusal;
    }
    let hint = "`flightdeck restore ATTEMPT --to DIR` still brings back the work of any of its attempts.";
    Refusal::new(Code::NotFound, format!("{id} has been deleted"), hint)
}

pub fn interrupts() -> Outcome<Signal> {
    Ok(signal(SignalKind::interrupt()).map_err(cannot("listen for Ctrl-C"))?)
}
