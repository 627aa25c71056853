//! Asks for draft pull requests, by hand or after each attempt, and hands their comments to the agent.

mod merge;
mod round;
mod work;

use flightdeck_domain::attempt::{Action, Delivery};
use flightdeck_domain::conversation::ConversationCommand;
use flightdeck_domain::flight::{Flight, FlightCommand};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::pull::{PullCommand, PullRequest, PullState, Remark, Request};
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Landing, Worktree, WorktreeError};
use flightdeck_domain::{AttemptId, Code, FlightId, ForgeId, Id, Problem, PullId, ShortId, WorktreeId};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::{FlightView, to_publish};
use futures::FutureExt;

pub(crate) use self::round::PullRequests;
use crate::attempt::QueuedTurn;
use crate::caller::Origin;
use crate::log::{Done, UnitOfWork};
use crate::reconcile::Reconciler;
use crate::{App, Caller, Result};

/// One message carries no more comments than this. The rest wait for the next.
const MOST_RELAYED: usize = 50;

fn not_now(why: &str, hint: &str) -> Problem {
    Problem::new(Code::IllegalTransition, why, hint)
}

fn require_waiting(pull: &PullRequest, ids: &[String]) -> Result<()> {
    match ids.iter().find(|id| !pull.remarks.iter().any(|remark| remark.id == **id)) {
        Some(id) => Err(crate::id::not_found("waiting comment", id, "`flightdeck pr show <id>` lists them.")),
        None => Ok(()),
    }
}

/// What a pull request is of.
struct Subject {
    flight: Shared<FlightView>,
    attempt: Option<AttemptId>,
    worktree: WorktreeId,
    name: ShortId,
}

impl UnitOfWork {
    pub(crate) async fn set_publishing(&mut self, flight: &FlightId, forge: Option<ForgeId>) -> Result<()> {
        if let Some(forge) = &forge {
            self.connection_to(forge).await?;
        }
        self.change::<Flight>(flight, FlightCommand::Publish(forge)).await
    }

    /// `attempt` is `None` for the integration branch.
    async fn request_pull(
        &mut self,
        flight: &Shared<FlightView>,
        attempt: Option<AttemptId>,
        forge: ForgeId,
    ) -> Result<PullId> {
        let worktree = match &attempt {
            Some(id) => {
                let state = self.attempt(id).await?;
                if state.attempt.launch.task.is_some() {
                    let hint = format!(
                        "`flightdeck pr open {}` publishes all that is integrated.",
                        flight.flight().charter.short_id
                    );
                    return Err(not_now("it is a task's, whose base is not on the forge", &hint));
                }
                state.allows(Action::Publish)?;
                if state.worktree.result().is_none_or(|result| result.changes.files == 0) {
                    return Err(Problem::new(
                        Code::NothingToLand,
                        "it changes nothing",
                        "ask for a change with `flightdeck send <id> TEXT`.",
                    ));
                }
                state.attempt.launch.worktree
            }
            None if !flight.attempts.iter().any(|it| matches!(it.delivery, Delivery::Landed(_)) && !it.is_empty) => {
                return Err(not_now(
                    "no change is integrated yet",
                    "`flightdeck plan show <id>` shows where each task stands.",
                ));
            }
            None => flight.flight().require_graph()?.1.clone(),
        };
        let (id, Worktree { plan, landing, .. }) = (PullId::of(&worktree), self.need::<Worktree>(&worktree).await?);
        if let Landing::Landed(commit) = landing {
            return Err(WorktreeError::LandedForGood(commit).into());
        }
        let (host, branch, base_branch) = (self.connection_to(&forge).await?.host, plan.branch, plan.base_branch);
        let request = Request { flight: flight.id(), attempt, worktree, forge, host, branch, base_branch };
        match self.state::<PullRequest>(&id).await? {
            None => self.open::<PullRequest>(&id, Some(&flight.id()), request).await?,
            Some(known) if known.standing.state == PullState::Merged => {
                let hint = match request.attempt {
                    Some(_) => "`flightdeck fork <id> TEXT` starts another attempt from it.",
                    None => "once its tasks are done, pull the base, and `flightdeck land <id>` lands the rest here.",
                };
                return Err(not_now("its pull request is merged", hint));
            }
            Some(known) if known.is_followed() && known.request.forge != request.forge => {
                return Err(not_now("it has a pull request through another connection", "leave `--forge` out."));
            }
            Some(_) => self.change::<PullRequest>(&id, PullCommand::Request(request)).await?,
        }
        Ok(id)
    }
}

impl App {
    /// `typed` is an attempt, or a cooperative Flight.
    async fn subject(&self, typed: &str) -> Result<Subject> {
        if let Some(flight) = self.flight(typed).await? {
            let name = flight.flight().charter.short_id.clone();
            let hint = format!("name one of its attempts, or run `flightdeck pr auto {name} on`.");
            let worktree = flight
                .flight()
                .integration
                .clone()
                .ok_or_else(|| not_now(&format!("{name} is not cooperative"), &hint))?;
            return Ok(Subject { flight, attempt: None, worktree, name });
        }
        let rows = self.attempt_rows(typed).await?;
        let (launch, attempt) = (rows.launch().clone(), Some(rows.id()));
        Ok(Subject {
            flight: self.log.row::<Flight>(&launch.flight).await?,
            attempt,
            worktree: launch.worktree,
            name: launch.short_id,
        })
    }

    async fn pull_row(&self, subject: &Subject) -> Result<Shared<PullRequest>> {
        let missing = || {
            Problem::new(
                Code::NotFound,
                format!("{} has no pull request", subject.name),
                "run `flightdeck pr open <id>`.",
            )
        };
        self.log.view(PullId::of(&subject.worktree).as_str()).await?.ok_or_else(|| missing().about(&subject.name))
    }

    /// One that exists is kept, and one that was closed is reopened.
    pub async fn open_pull_request(
        &self,
        caller: &Caller,
        typed: &str,
        forge: Option<String>,
        override_reason: Option<String>,
    ) -> Result<Done<PullId>> {
        let origin = caller.origin(Scope::Operate, "openPullRequest", &(typed, &forge, &override_reason))?;
        let override_reason = override_reason.as_deref().map(flightdeck_domain::review::override_reason).transpose()?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let subject = self.subject(typed).await?;
        let open = async {
            let before = self.pull_row(&subject).await.ok().map(|row| row.request.forge.clone());
            let before = before.or(subject.flight.flight().publishing.clone());
            let forge = self.forge_of_flight(&subject.flight, forge.as_deref(), before).await?;
            self.refresh_snapshot(&origin, &self.log.row::<Worktree>(&subject.worktree).await?).await?;
            let (flight, attempt) = (subject.flight.id(), subject.attempt.clone());
            let worktree = subject.worktree.clone();
            let request = self.log.submit(origin, move |decision| {
                async move {
                    let flight = decision.flight_view(&flight).await?;
                    flight.flight().ensure_present()?;
                    if let Some(reason) = override_reason {
                        decision
                            .change::<Worktree>(
                                &worktree,
                                flightdeck_domain::worktree::WorktreeCommand::AllowSecrets(reason),
                            )
                            .await?;
                    }
                    decision.need::<Worktree>(&worktree).await?.require_fit_to_push()?;
                    decision.request_pull(&flight, attempt, forge).await
                }
                .boxed()
            });
            request.await
        };
        open.await.map_err(|problem| problem.prevents("publish", &subject.name))
    }

    /// Has a round begin now, and waits a while for it. The request itself is no event.
    pub async fn sync_pull_request(&self, caller: &Caller, typed: &str) -> Result<Done<PullId>> {
        caller.origin(Scope::Operate, "syncPullRequest", &typed)?;
        let row = self.pull_row(&self.subject(typed).await?).await?;
        if row.is_followed() {
            self.rounds.ask(&row.id::<PullId>()).await;
        }
        Ok(Done { reply: row.id(), position: self.head().await?.position })
    }

    /// Whether each result gets a pull request from now on. Those that exist go on being followed.
    pub async fn set_publishing(
        &self,
        caller: &Caller,
        flight: &str,
        is_on: bool,
        forge: Option<String>,
    ) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "setPublishing", &(flight, is_on, &forge))?;
        let row = self.flight_row(flight).await?;
        let forge = match is_on {
            true => Some(self.forge_of_flight(&row, forge.as_deref(), row.flight().publishing.clone()).await?),
            false => None,
        };
        self.change_flight(origin, "publish", &row, move |decision, row| {
            async move {
                decision.set_publishing(&row.id(), forge).await?;
                decision.need::<Flight>(&row.id()).await?.require_leave_to_publish()
            }
            .boxed()
        })
        .await
    }

    /// With no `ids`, it is all that wait, whoever made them.
    pub async fn send_remarks(&self, caller: &Caller, typed: &str, ids: Vec<String>) -> Result<Done<QueuedTurn>> {
        let origin = caller.origin(Scope::Operate, "sendPullRequestComments", &(typed, &ids))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let subject = self.subject(typed).await?;
        let row = self.pull_row(&subject).await?;
        let relayed = match require_waiting(&row, &ids) {
            Err(problem) => Err(problem),
            Ok(()) => self.relay(origin, &row, |remark| ids.is_empty() || ids.contains(&remark.id)).await,
        };
        relayed.map_err(|problem| problem.prevents("send comments to", &subject.name))
    }

    /// With no `ids`, it is all that wait.
    pub async fn dismiss_remarks(&self, caller: &Caller, typed: &str, ids: Vec<String>) -> Result<Done<PullId>> {
        let origin = caller.origin(Scope::Operate, "dismissPullRequestComments", &(typed, &ids))?;
        let subject = self.subject(typed).await?;
        let id = self.pull_row(&subject).await?.id::<PullId>();
        let dismiss = self.log.submit(origin, move |decision| {
            async move {
                let pull = decision.need::<PullRequest>(&id).await?;
                require_waiting(&pull, &ids)?;
                let chosen = pull.remarks.into_iter().map(|it| it.id).filter(|it| ids.is_empty() || ids.contains(it));
                decision.change::<PullRequest>(&id, PullCommand::Dismiss(chosen.collect())).await.map(|()| id)
            }
            .boxed()
        });
        dismiss.await.map_err(|problem| problem.prevents("dismiss comments of", &subject.name))
    }

    /// The comments are marked as sent by the command that queues them, so none goes twice.
    async fn relay(
        &self,
        origin: Origin,
        row: &Shared<PullRequest>,
        is_wanted: impl Fn(&Remark) -> bool,
    ) -> Result<Done<QueuedTurn>> {
        let remarks = Vec::from_iter(row.remarks.iter().filter(|it| is_wanted(it)).take(MOST_RELAYED).cloned());
        let hint = "add a task for what they ask, with `flightdeck task set <id> KEY`.";
        let attempt = row.request.attempt.clone().ok_or_else(|| not_now("no one agent made it", hint))?;
        let Some(page) = row.page.as_ref().filter(|_| !remarks.is_empty()) else {
            return Err(not_now("no comment waits to be sent", "`flightdeck pr sync <id>` looks for new ones."));
        };
        let (app, id, text) =
            (self.clone(), row.id(), self.message("message", Remark::message(page.number, &remarks)).await?);
        let send = self.log.submit(origin, move |decision| {
            async move {
                let (attempt, waiting) =
                    (decision.attempt(&attempt).await?, decision.need::<PullRequest>(&id).await?.remarks);
                attempt.allows(Action::Send)?;
                if !remarks.iter().all(|remark| waiting.contains(remark)) {
                    return Err(WorktreeError::OutOfStep.into());
                }
                decision
                    .change::<PullRequest>(&id, PullCommand::Relay(remarks.into_iter().map(|it| it.id).collect()))
                    .await?;
                let turn = decision.queue_turn(&app.settings, &attempt, ConversationCommand::Queue(text)).await?;
                Ok((attempt.id, turn))
            }
            .boxed()
        });
        send.await
    }
}

/// Asks for a pull request for each result of a Flight that publishes.
pub(crate) struct Publisher;

impl Reconciler for Publisher {
    const NAME: &'static str = "publisher";

    type Item = FlightId;

    fn wakes_on(event: &Envelope) -> bool {
        let ends_work = ["snapshot_taken", "checks_ended", "reviewer_dismissed", "landed", "removed"];
        event.type_name.strip_prefix("worktree.").is_some_and(|name| ends_work.contains(&name))
            || event.type_name == "flight.publishing_set"
    }

    async fn pending(app: &App) -> Result<Vec<FlightId>> {
        Ok(to_publish(&mut *app.log.read().await?).await?)
    }

    async fn reconcile(app: &App, id: &FlightId) -> Result<()> {
        let (origin, id) = (Origin::following(app.log.row::<Flight>(id).await?.updated), id.clone());
        let publish = app.log.submit(origin, move |decision| {
            async move {
                let flight = decision.flight_view(&id).await?;
                let Some(forge) = &flight.flight().publishing else { return Ok(()) };
                for attempt in flight.unpublished() {
                    decision.request_pull(&flight, attempt.cloned(), forge.clone()).await?;
                }
                Ok(())
            }
            .boxed()
        });
        publish.await.map(drop)
    }
}
