//! Waits for attempts to get somewhere, shows how they are doing meanwhile, and passes their questions on.

mod board;
mod listener;
mod questions;
mod speech;
pub mod transcript;

use std::collections::HashSet;
use std::time::Duration;

use cynic::QueryFragment;
use flightdeck_domain::Code;
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::board::Board;
pub use self::questions::{Answer, Questions, Response};
use crate::client::{Client, Subscription, query};
use crate::failure::{Failure, Outcome, Refusal, cannot};
use crate::reply::{Attempt, Flight};
use crate::terminal::TerminalSafe;
use crate::{schema, terminal};

const FRAME: Duration = Duration::from_millis(100);
/// How often the hosts of work that has not settled are asked after.
const HOST_CHECK: Duration = Duration::from_secs(3);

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

/// A host, which is away if it has a problem.
#[derive(QueryFragment)]
struct Host {
    name: TerminalSafe,
    problem: Option<Problem>,
}

#[derive(QueryFragment)]
struct Problem {
    #[cynic(rename = "code")]
    _code: String,
}

query!(HostQuery { name: String } => host(name: $name): Host);

pub struct Follower<'a> {
    pub client: &'a Client,
    /// Whether Ctrl-C should leave the subject on stdout as JSON.
    pub json: bool,
}

impl Follower<'_> {
    /// Follows `subject` in plain sight until `is_done`.
    pub async fn watch<T: Followed>(
        &self,
        subject: T,
        is_done: impl FnMut(&T) -> bool,
    ) -> Outcome<T> {
        self.follow(subject, Board::default(), false, is_done).await
    }

    /// For work that should take a moment: it shows on a terminal, and leaves no lines in a log.
    pub async fn settle(&self, attempt: Attempt) -> Outcome<Attempt> {
        self.watch_quietly(attempt, |attempt| attempt.settled).await
    }

    /// The Flight as it is once no ranking is on its way.
    pub async fn await_ranking(&self, id: &str) -> Outcome<Flight> {
        // The server reads a Flight before its attempts, so one that was followed may be a step behind them.
        let flight = self.client.flight(id).await?;
        if !flight.is_being_ranked {
            return Ok(flight);
        }
        self.watch_quietly(flight, |flight| !flight.is_being_ranked)
            .await?;
        Ok(self.client.flight(id).await?)
    }

    pub async fn watch_quietly<T: Followed>(
        &self,
        subject: T,
        is_done: impl FnMut(&T) -> bool,
    ) -> Outcome<T> {
        self.follow(subject, Board::only_live(), true, is_done)
            .await
    }

    async fn follow<T: Followed>(
        &self,
        mut subject: T,
        mut board: Board,
        is_in_a_hurry: bool,
        mut is_done: impl FnMut(&T) -> bool,
    ) -> Outcome<T> {
        let mut interrupts = interrupts()?;
        let mut changes = subject.changes(self.client);
        let mut questions = Questions::default();
        let mut frames = tokio::time::interval(FRAME);
        let mut checks =
            tokio::time::interval_at(tokio::time::Instant::now() + HOST_CHECK, HOST_CHECK);
        checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut told = HashSet::new();
        let mut warned = HashSet::new();
        while !is_done(&subject) {
            let open = subject
                .attempts()
                .iter()
                .flat_map(|attempt| &attempt.permission_requests);
            if questions.is_asking() || questions.has_news(open.clone()) {
                board.hide();
            }
            questions.update(open);
            for attempt in subject.attempts() {
                let wait = attempt
                    .waits_for
                    .as_ref()
                    .map(|what| format!("{} waits for {}", attempt.short_id, what.on_one_line()));
                // A wait for a slot is the usual thing, and shows on the board.
                if let Some(wait) =
                    wait.filter(|_| !attempt.is_being_proven() || attempt.warning.is_some())
                    && warned.insert(wait.clone())
                {
                    board.hide();
                    terminal::note(wait);
                }
            }
            // A mistyped check is worth mending before the agents have finished.
            for attempt in subject
                .attempts()
                .iter()
                .filter(|it| it.checks.cannot_run_on_base && !is_in_a_hurry)
            {
                if let Some(warning) = attempt
                    .warning
                    .as_ref()
                    .filter(|it| warned.insert(it.message.to_string()))
                {
                    board.hide();
                    terminal::warn(terminal::with_hint(warning));
                }
            }
            if !questions.is_asking() {
                board.show(subject.attempts());
            }
            tokio::select! {
                changed = changes.next() => subject = changed.map_err(|refusal| lost(refusal, subject.short_id()))?,
                (request, response) = questions.answer() => self.respond(&request, response).await,
                _ = frames.tick(), if board.is_live() => {}
                _ = checks.tick() => {
                    let mut can_go_on = false;
                    for attempt in subject.attempts().iter().filter(|attempt| !attempt.settled) {
                        let away = self.absent_host(&attempt.host_id).await;
                        can_go_on |= away.is_none() || attempt.is_being_landed();
                        if let Some(name) = away.filter(|name| told.insert(name.clone())) {
                            board.hide();
                            terminal::warn(format!("{name} is away. What is left to do there is done once it is back"));
                        }
                    }
                    if is_in_a_hurry && !can_go_on && !told.is_empty() {
                        break;
                    }
                }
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

    /// Its name, if it is known to be away.
    async fn absent_host(&self, id: &str) -> Option<String> {
        let ask = self.client.query(HostQuery { name: id.into() });
        let host = tokio::time::timeout(HOST_CHECK * 2, ask).await.ok()?.ok()?;
        host.problem.map(|_| host.name.on_one_line())
    }

    async fn respond(&self, request: &str, response: Response) {
        // Somebody else may have been a moment quicker, which is no reason to stop following.
        if let Err(refusal) = self.client.respond(request, response).await {
            terminal::warn_of(&refusal);
        }
    }

    fn detach<T>(&self, id: &str, subject: &impl serde::Serialize) -> Outcome<T> {
        terminal::note(format!(
            "\nDetached, and the work goes on. `flightdeck watch {id}` follows it again."
        ));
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
    let hint =
        "`flightdeck restore ATTEMPT --to DIR` still brings back the work of any of its attempts.";
    Refusal::new(Code::NotFound, format!("{id} has been deleted"), hint)
}

pub fn interrupts() -> Outcome<Signal> {
    Ok(signal(SignalKind::interrupt()).map_err(cannot("listen for Ctrl-C"))?)
}
