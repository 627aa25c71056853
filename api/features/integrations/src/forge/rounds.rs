//! When something that is kept up on a forge gets its next round: after a change here, a webhook's hint, a person's
//! request, a failure, or else the poll. Each round reads all that it needs, so none depends on why it runs.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
use flightdeck_domain::Backoff;
use flightdeck_domain::forge::{Forge, Topic};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{Code, FlightId, ForgeId, Id, Problem};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::reconcile::is_transient;
use flightdeck_kernel::{Result, clock};
use futures::FutureExt;
use serde_json::Value;
use tokio::sync::{broadcast, watch};

use super::client::rate_limited_until;
use crate::Context;

/// Hints come in bursts, and one round answers them all.
const AFTER_HINTS: Duration = Duration::from_secs(1);
/// A request for a round is answered after this long, even if the round goes on.
const PATIENCE: Duration = Duration::from_secs(20);
const QUEUED_HINTS: usize = 256;

/// How the rounds are going. It is not in the log, so that a round which finds nothing appends nothing.
#[derive(Clone, Default)]
pub struct RoundStatus {
    asked: u64,
    answered: u64,
    is_busy: bool,
    /// When a round last ended well.
    pub checked_at: Option<DateTime<Utc>>,
    /// Why the last did not.
    pub problem: Option<Problem>,
}

impl RoundStatus {
    pub fn is_syncing(&self) -> bool {
        self.is_busy || self.answered < self.asked
    }
}

/// The status of each follower's rounds, and the hints that start one early.
pub(crate) struct Rounds {
    pulses: Mutex<HashMap<String, watch::Sender<RoundStatus>>>,
    hints: broadcast::Sender<(ForgeId, Topic)>,
}

impl Default for Rounds {
    fn default() -> Self {
        Self {
            pulses: Mutex::default(),
            hints: broadcast::Sender::new(QUEUED_HINTS),
        }
    }
}

impl Rounds {
    fn pulses(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<RoundStatus>>> {
        self.pulses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sender(&self, id: &impl Id) -> watch::Sender<RoundStatus> {
        self.pulses().entry(id.to_string()).or_default().clone()
    }

    pub fn hint(&self, forge: ForgeId, topic: Topic) {
        // It fails only when nothing is followed.
        let _ = self.hints.send((forge, topic));
    }

    /// Has a round begin now, and waits for it.
    pub async fn ask(&self, id: &impl Id) {
        let mut pulse = self.sender(id).subscribe();
        let mut ours = 0;
        self.sender(id).send_modify(|pulse| {
            pulse.asked += 1;
            ours = pulse.asked;
        });
        let _ =
            tokio::time::timeout(PATIENCE, pulse.wait_for(|pulse| pulse.answered >= ours)).await;
    }
}

/// Of a mirror, a pull request, or a forge's rule.
pub fn pulse_of(context: &Context, id: &str) -> RoundStatus {
    context
        .rounds
        .pulses()
        .get(id)
        .map(|pulse| pulse.borrow().clone())
        .unwrap_or_default()
}

pub(crate) struct RoundInputs {
    pub forge: ForgeId,
    /// The one whose events may change the gist.
    pub flight: Option<FlightId>,
    /// All of our side that the forge is to reflect.
    pub gist: Value,
    /// The hints that concern it. `None` is all about issues.
    pub topics: Option<Vec<Topic>>,
}

/// Something that is kept in step with a forge, a round at a time.
pub(crate) trait Follower: Send {
    /// `None` once there is nothing to follow.
    fn look(&mut self) -> impl Future<Output = Result<Option<RoundInputs>>> + Send;

    /// A round that `is_hinted` must not repeat a write that did not take, since the hint may be that write's echo.
    fn round(&mut self, is_hinted: bool) -> impl Future<Output = Result<()>> + Send;

    /// Told how each round ended.
    fn note(&mut self, problem: Option<Problem>) -> impl Future<Output = Result<()>> + Send;
}

/// A change to the connection counts too, since it may bring a token that works.
async fn look(log: &Log, follower: &mut impl Follower) -> Result<Option<(RoundInputs, i64)>> {
    let Some(round_inputs) = follower.look().await? else {
        return Ok(None);
    };
    let version = log.row::<Forge>(&round_inputs.forge).await?.version;
    Ok(Some((round_inputs, version)))
}

fn pause(context: &Context, forge: &ForgeId, problem: Option<&Problem>, failures: u32) -> Duration {
    let poll = context.core.settings.limits.forge_poll;
    match problem.map(|problem| problem.code) {
        None => poll,
        Some(Code::ForgeRateLimited) => rate_limited_until(context, forge)
            .and_then(|until| (until - clock::now()).to_std().ok())
            .unwrap_or(AFTER_HINTS),
        Some(_) => Backoff {
            first: Duration::from_secs(1),
            longest: poll,
        }
        .after(failures),
    }
}

pub(crate) async fn follow(
    context: &Context,
    id: &impl Id,
    mut follower: impl Follower,
) -> Result<()> {
    let pulse = context.rounds.sender(id);
    let mut hints = context.rounds.hints.subscribe();
    let mut watch = context.core.log.watch();
    let mut requests = pulse.subscribe();
    let mut failures = 0;
    let mut is_hinted = false;
    'rounds: loop {
        let asked = pulse.borrow().asked;
        let Some((before, version)) = look(&context.core.log, &mut follower).await? else {
            break;
        };
        pulse.send_modify(|pulse| pulse.is_busy = true);
        let problem = match follower.round(is_hinted && failures == 0).await {
            // It was stopped or overtaken, which says nothing of the forge.
            Err(problem) if is_transient(&problem) || problem.code == Code::IllegalTransition => {
                return Err(problem);
            }
            outcome => outcome.err(),
        };
        follower.note(problem.clone()).await?;
        failures = if problem.is_some() { failures + 1 } else { 0 };
        let ended = tokio::time::Instant::now();
        let poll = ended + pause(context, &before.forge, problem.as_ref(), failures);
        pulse.send_modify(|pulse| {
            let checked_at = problem.is_none().then(clock::now).or(pulse.checked_at);
            *pulse = RoundStatus {
                asked: pulse.asked,
                answered: asked,
                is_busy: false,
                checked_at,
                problem,
            };
        });

        let mut due = poll;
        let flight = before.flight.clone();
        let forge = before.forge.clone();
        let connection = forge.to_string();
        let matters = move |it: &Envelope| {
            it.stream == connection || (flight.is_some() && it.flight == flight && !it.is_output())
        };
        is_hinted = loop {
            let Some((now, version_now)) = look(&context.core.log, &mut follower).await? else {
                break 'rounds;
            };
            if (&now.gist, &now.forge, version_now) != (&before.gist, &forge, version) {
                break false;
            }
            let concerns = |(from, topic): (ForgeId, Topic)| {
                from == forge
                    && now
                        .topics
                        .as_ref()
                        .map_or(topic != Topic::Checks, |topics| topics.contains(&topic))
            };
            // Of hints that were missed, any may have concerned it.
            let hinted = async { while !hints.recv().await.map_or(true, concerns) {} };
            tokio::select! {
                () = tokio::time::sleep_until(due) => break due < poll,
                _ = requests.wait_for(|pulse| pulse.asked > asked).map(drop) => break false,
                () = hinted, if due == poll => due = due.min(ended + AFTER_HINTS),
                () = watch.until(matters.clone()) => {}
            }
        };
        hints = hints.resubscribe();
    }
    pulse.send_modify(|pulse| pulse.answered = u64::MAX);
    context.rounds.pulses().remove(id.as_ref());
    Ok(())
}
