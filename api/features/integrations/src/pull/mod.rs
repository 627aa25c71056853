//! Asks for draft pull requests, by hand or after each attempt, and hands their comments to the agent.

mod merge;
mod round;
mod work;

use flightdeck_core::Core;
use flightdeck_core::attempt::{QueuedTurn, attempt_rows, attempt_state, queue_turn};
use flightdeck_core::flight::{
    change_flight, connection_to, find_flight, flight_row, flight_view, record_publishing,
};
use flightdeck_core::text::keep_message;
use flightdeck_core::worktree::refresh_snapshot;
use flightdeck_domain::attempt::{Action, LandingProgress};
use flightdeck_domain::conversation::ConversationCommand;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::pull::{PullCommand, PullRequest, PullState, Remark, Request};
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Landing, Worktree, WorktreeError};
use flightdeck_domain::{
    AttemptId, Code, FlightId, ForgeId, Id, Problem, PullId, ShortId, WorktreeId, boxed,
};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Caller, Origin, Result};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::{FlightView, to_publish};
use futures::FutureExt;

pub(crate) use self::round::PullRequests;
use crate::Context;
use crate::forge::forge_of_flight;

/// One message carries no more comments than this. The rest wait for the next.
const MOST_RELAYED: usize = 50;

fn not_now(why: &str, hint: &str) -> Problem {
    Problem::new(Code::IllegalTransition, why, hint)
}

fn require_waiting(pull: &PullRequest, ids: &[String]) -> Result<()> {
    match ids
        .iter()
        .find(|id| !pull.remarks.iter().any(|remark| remark.id == **id))
    {
        Some(id) => Err(not_found(
            "waiting comment",
            id,
            "`flightdeck pr show <id>` lists them.",
        )),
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

/// `attempt` is `None` for the integration branch.
async fn request_pull(
    unit: &mut UnitOfWork,
    flight: &Shared<FlightView>,
    attempt: Option<AttemptId>,
    forge: ForgeId,
) -> Result<PullId> {
    let worktree = match &attempt {
        Some(id) => {
            let state = attempt_state(unit, id).await?;
            if state.attempt.launch.task.is_some() {
                let hint = format!(
                    "`flightdeck pr open {}` publishes all that is integrated.",
                    flight.flight().details.short_id
                );
                return Err(not_now(
                    "it is a task's, whose base is not on the forge",
                    &hint,
                ));
            }
            state.allows(Action::PrOpen)?;
            if state
                .worktree
                .result()
                .is_none_or(|result| result.changes.files == 0)
            {
                return Err(Problem::new(
                    Code::NothingToLand,
                    "it changes nothing",
                    "ask for a change with `flightdeck send <id> TEXT`.",
                ));
            }
            state.attempt.launch.worktree
        }
        None if !flight
            .attempts
            .iter()
            .any(|it| matches!(it.delivery, LandingProgress::Landed(_)) && !it.is_empty) =>
        {
            return Err(not_now(
                "no change is integrated yet",
                "`flightdeck plan show <id>` shows where each task stands.",
            ));
        }
        None => flight.flight().require_graph()?.1.clone(),
    };
    let id = PullId::of(&worktree);
    let Worktree { plan, landing, .. } = unit.need::<Worktree>(&worktree).await?;
    if let Landing::Landed(commit) = landing {
        return Err(WorktreeError::LandedForGood(commit).into());
    }
    let host = connection_to(unit, &forge).await?.host;
    let branch = plan.branch;
    let base_branch = plan.base_branch;
    let request = Request {
        flight: flight.id(),
        attempt,
        worktree,
        forge,
        host,
        branch,
        base_branch,
    };
    match unit.state::<PullRequest>(&id).await? {
        None => {
            unit.open::<PullRequest>(&id, Some(&flight.id()), request)
                .await?
        }
        Some(known) if known.standing.state == PullState::Merged => {
            let hint = match request.attempt {
                Some(_) => "`flightdeck fork <id> TEXT` starts another attempt from it.",
                None => {
                    "once its tasks are done, pull the base, and `flightdeck land <id>` lands the rest here."
                }
            };
            return Err(not_now("its pull request is merged", hint));
        }
        Some(known) if known.is_followed() && known.request.forge != request.forge => {
            return Err(not_now(
                "it has a pull request through another connection",
                "leave `--forge` out.",
            ));
        }
        Some(_) => {
            unit.change::<PullRequest>(&id, PullCommand::Request(request))
                .await?
        }
    }
    Ok(id)
}

/// `typed` is an attempt, or a cooperative Flight.
async fn find_subject(log: &Log, typed: &str) -> Result<Subject> {
    if let Some(flight) = find_flight(log, typed).await? {
        let name = flight.flight().details.short_id.clone();
        let hint = format!("name one of its attempts, or run `flightdeck pr auto {name} on`.");
        let worktree = flight
            .flight()
            .integration
            .clone()
            .ok_or_else(|| not_now(&format!("{name} is not cooperative"), &hint))?;
        return Ok(Subject {
            flight,
            attempt: None,
            worktree,
            name,
        });
    }
    let rows = attempt_rows(log, typed).await?;
    let launch = rows.launch().clone();
    let attempt = Some(rows.id());
    Ok(Subject {
        flight: log.row::<Flight>(&launch.flight).await?,
        attempt,
        worktree: launch.worktree,
        name: launch.short_id,
    })
}

async fn pull_row(log: &Log, subject: &Subject) -> Result<Shared<PullRequest>> {
    let missing = || {
        Problem::new(
            Code::NotFound,
            format!("{} has no pull request", subject.name),
            "run `flightdeck pr open <id>`.",
        )
    };
    log.view(PullId::of(&subject.worktree).as_str())
        .await?
        .ok_or_else(|| missing().about(&subject.name))
}

/// What a retry is known by. Stored digests of requests without a reason have no place for one.
pub fn request_form<'a>(
    subject: &'a str,
    forge: Option<&'a str>,
    reason: Option<&'a str>,
) -> Vec<Option<&'a str>> {
    [Some(subject), forge]
        .into_iter()
        .chain(reason.map(Some))
        .collect()
}

/// One that exists is kept, and one that was closed is reopened.
#[boxed]
pub async fn open_pull_request(
    core: &Core,
    caller: &Caller,
    typed: &str,
    forge: Option<String>,
    override_reason: Option<String>,
) -> Result<Done<PullId>> {
    let asked = request_form(typed, forge.as_deref(), override_reason.as_deref());
    let origin = caller.origin(Scope::Operate, "openPullRequest", &asked)?;
    let override_reason = override_reason
        .as_deref()
        .map(flightdeck_domain::review::override_reason)
        .transpose()?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let subject = find_subject(&core.log, typed).await?;
    let open = async {
        let before = pull_row(&core.log, &subject)
            .await
            .ok()
            .map(|row| row.request.forge.clone());
        let before = before.or(subject.flight.flight().publishing.clone());
        let forge = forge_of_flight(core, &subject.flight, forge.as_deref(), before).await?;
        refresh_snapshot(
            core,
            &origin,
            &core.log.row::<Worktree>(&subject.worktree).await?,
        )
        .await?;
        let flight = subject.flight.id();
        let attempt = subject.attempt.clone();
        let worktree = subject.worktree.clone();
        let request = core.log.submit(origin, move |unit| {
            async move {
                let flight = flight_view(unit, &flight).await?;
                flight.flight().ensure_present()?;
                if let Some(reason) = override_reason {
                    unit.change::<Worktree>(
                        &worktree,
                        flightdeck_domain::worktree::WorktreeCommand::AllowSecrets(reason),
                    )
                    .await?;
                }
                unit.need::<Worktree>(&worktree)
                    .await?
                    .require_fit_to_push()?;
                request_pull(unit, &flight, attempt, forge).await
            }
            .boxed()
        });
        request.await
    };
    open.await
        .map_err(|problem| problem.prevents("publish", &subject.name))
}

/// Has a round begin now, and waits a while for it. The request itself is no event.
#[boxed]
pub async fn sync_pull_request(
    context: &Context,
    caller: &Caller,
    typed: &str,
) -> Result<Done<PullId>> {
    caller.origin(Scope::Operate, "syncPullRequest", &typed)?;
    let row = pull_row(
        &context.core.log,
        &find_subject(&context.core.log, typed).await?,
    )
    .await?;
    if row.is_followed() {
        context.rounds.ask(&row.id::<PullId>()).await;
    }
    Ok(Done {
        reply: row.id(),
        position: context.core.log.head().await?.position,
    })
}

/// Whether each result gets a pull request from now on. Those that exist go on being followed.
#[boxed]
pub async fn set_publishing(
    core: &Core,
    caller: &Caller,
    flight: &str,
    is_on: bool,
    forge: Option<String>,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "setPublishing", &(flight, is_on, &forge))?;
    let row = flight_row(&core.log, flight).await?;
    let forge = match is_on {
        true => Some(
            forge_of_flight(
                core,
                &row,
                forge.as_deref(),
                row.flight().publishing.clone(),
            )
            .await?,
        ),
        false => None,
    };
    change_flight(&core.log, origin, "publish", &row, move |unit, row| {
        async move {
            record_publishing(unit, &row.id(), forge).await?;
            unit.need::<Flight>(&row.id())
                .await?
                .require_leave_to_publish()
        }
        .boxed()
    })
    .await
}

/// With no `ids`, it is all that wait, whoever made them.
#[boxed]
pub async fn send_remarks(
    core: &Core,
    caller: &Caller,
    typed: &str,
    ids: Vec<String>,
) -> Result<Done<QueuedTurn>> {
    let origin = caller.origin(Scope::Operate, "sendPullRequestComments", &(typed, &ids))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let subject = find_subject(&core.log, typed).await?;
    let row = pull_row(&core.log, &subject).await?;
    let relayed = match require_waiting(&row, &ids) {
        Err(problem) => Err(problem),
        Ok(()) => {
            relay(core, origin, &row, |remark| {
                ids.is_empty() || ids.contains(&remark.id)
            })
            .await
        }
    };
    relayed.map_err(|problem| problem.prevents("send comments to", &subject.name))
}

/// With no `ids`, it is all that wait.
#[boxed]
pub async fn dismiss_remarks(
    log: &Log,
    caller: &Caller,
    typed: &str,
    ids: Vec<String>,
) -> Result<Done<PullId>> {
    let origin = caller.origin(Scope::Operate, "dismissPullRequestComments", &(typed, &ids))?;
    let subject = find_subject(log, typed).await?;
    let id = pull_row(log, &subject).await?.id::<PullId>();
    let dismiss = log.submit(origin, move |unit| {
        async move {
            let pull = unit.need::<PullRequest>(&id).await?;
            require_waiting(&pull, &ids)?;
            let chosen = pull
                .remarks
                .into_iter()
                .map(|it| it.id)
                .filter(|it| ids.is_empty() || ids.contains(it));
            unit.change::<PullRequest>(&id, PullCommand::Dismiss(chosen.collect()))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    dismiss
        .await
        .map_err(|problem| problem.prevents("dismiss comments of", &subject.name))
}

/// The comments are marked as sent by the command that queues them, so none goes twice.
async fn relay(
    core: &Core,
    origin: Origin,
    row: &Shared<PullRequest>,
    is_wanted: impl Fn(&Remark) -> bool,
) -> Result<Done<QueuedTurn>> {
    let remarks = Vec::from_iter(
        row.remarks
            .iter()
            .filter(|it| is_wanted(it))
            .take(MOST_RELAYED)
            .cloned(),
    );
    let hint = "add a task for what they ask, with `flightdeck task set <id> KEY`.";
    let attempt = row
        .request
        .attempt
        .clone()
        .ok_or_else(|| not_now("no one agent made it", hint))?;
    let Some(page) = row.page.as_ref().filter(|_| !remarks.is_empty()) else {
        return Err(not_now(
            "no comment waits to be sent",
            "`flightdeck pr sync <id>` looks for new ones.",
        ));
    };
    let settings = core.settings.clone();
    let id = row.id();
    let text = keep_message(
        &core.texts,
        "message",
        Remark::message(page.number, &remarks),
    )
    .await?;
    let send = core.log.submit(origin, move |unit| {
        async move {
            let attempt = attempt_state(unit, &attempt).await?;
            let waiting = unit.need::<PullRequest>(&id).await?.remarks;
            attempt.allows(Action::Send)?;
            if !remarks.iter().all(|remark| waiting.contains(remark)) {
                return Err(WorktreeError::OutOfStep.into());
            }
            unit.change::<PullRequest>(
                &id,
                PullCommand::Relay(remarks.into_iter().map(|it| it.id).collect()),
            )
            .await?;
            let turn =
                queue_turn(unit, &settings, &attempt, ConversationCommand::Queue(text)).await?;
            Ok((attempt.id, turn))
        }
        .boxed()
    });
    send.await
}

/// Asks for a pull request for each result of a Flight that publishes.
pub(crate) struct Publisher;

impl Reconciler for Publisher {
    const NAME: &'static str = "publisher";

    type Context = Log;
    type Item = FlightId;

    fn wakes_on(event: &Envelope) -> bool {
        let ends_work = [
            "snapshot_taken",
            "checks_ended",
            "reviewer_dismissed",
            "landed",
            "removed",
        ];
        event
            .type_name
            .strip_prefix("worktree.")
            .is_some_and(|name| ends_work.contains(&name))
            || event.type_name == "flight.publishing_set"
    }

    async fn pending(log: &Log) -> Result<Vec<FlightId>> {
        Ok(to_publish(&mut *log.read().await?).await?)
    }

    async fn reconcile(log: &Log, id: &FlightId) -> Result<()> {
        let origin = Origin::following(log.row::<Flight>(id).await?.updated);
        let id = id.clone();
        let publish = log.submit(origin, move |unit| {
            async move {
                let flight = flight_view(unit, &id).await?;
                let Some(forge) = &flight.flight().publishing else {
                    return Ok(());
                };
                for attempt in flight.unpublished() {
                    request_pull(unit, &flight, attempt.cloned(), forge.clone()).await?;
                }
                Ok(())
            }
            .boxed()
        });
        publish.await.map(drop)
    }
}
