//! Runs the Reviewer Gate: starts each reviewer on a copy of the tree, hears its verdict, and dismisses it.

mod brief;
mod findings;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Purpose, Standing};
use flightdeck_domain::flight::Flight;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::review::{Gate, GateState, Report, Round};
use flightdeck_domain::worktree::{EvidenceCommand, Plan, Worktree, WorktreeCommand::Evidence, WorktreeError};
use flightdeck_domain::{Code, ConversationId, HostId, Problem, Text, WorktreeId};
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::brief::{first_request, patch};
pub(crate) use self::findings::fenced;
use crate::caller::Origin;
use crate::reconcile::{Reconciler, is_transient};
use crate::{App, Result};

/// What is empty stays as it is.
#[derive(Default, Serialize)]
pub struct GateInput {
    pub reviewers: Vec<String>,
    pub criteria: Vec<String>,
}

impl App {
    /// The gate that `wish` makes of `before`, if it changes anything. A reviewer that could not start is refused.
    pub(crate) async fn gate(
        &self,
        wish: &GateInput,
        before: Option<&Gate>,
        host: &HostId,
        environment: &Environment,
    ) -> Result<Option<Gate>> {
        let gate = Gate::changed(before, &wish.reviewers, &wish.criteria)?;
        for spec in &wish.reviewers {
            self.choose_reader(spec.trim(), Purpose::Review, host, environment).await?;
        }
        Ok(gate)
    }
}

pub(crate) struct Reviews;

impl Reconciler for Reviews {
    const NAME: &'static str = "review";

    type Item = WorktreeId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "worktree.review_requested"
    }

    async fn pending(app: &App) -> Result<Vec<WorktreeId>> {
        Ok(worktree::under_review(&mut *app.log.read().await?).await?)
    }

    async fn reconcile(app: &App, id: &WorktreeId) -> Result<()> {
        loop {
            let mut watch = app.log.watch();
            let row = app.log.row::<Worktree>(id).await?;
            let Some(attempt) = row.plan.owner.attempt().filter(|_| row.evidence.review_has_work()) else {
                return Ok(());
            };
            let rows = app.attempt_rows(attempt.as_str()).await?;
            if !step(app, &rows).boxed().await? {
                watch.until_change_of(row.flight.as_ref()).await;
            }
        }
    }
}

/// False when there is nothing to do yet.
async fn step(app: &App, rows: &AttemptRows) -> Result<bool> {
    let (row, evidence) = (&rows.worktree, &rows.worktree.evidence);
    if let Some(reviewer) = evidence.reviewers.iter().find(|reviewer| !evidence.awaits(reviewer)) {
        return dismiss(app, row, reviewer.clone()).await.map(|()| true);
    }
    let Some(round) = evidence.open_round() else { return Ok(true) };
    for (seat, state) in round.seats.iter().enumerate().filter(|(_, seat)| seat.outcome.is_none()) {
        let heard = match &state.conversation {
            Some(reviewer) => hear(app, reviewer, Report::read, brief::FORMAT).await,
            None if may_start(app, rows, round).await? => start(app, rows, round, seat).await.map(|()| Reply::Acted),
            None => continue,
        };
        let outcome = match heard {
            Ok(Reply::Nothing) => continue,
            Ok(Reply::Acted) => return Ok(true),
            Ok(Reply::Read(report)) => Ok(report),
            Err(problem) if is_transient(&problem) => return Err(problem),
            Err(problem) => Err(problem),
        };
        let (id, round) = (row.id(), round.clone());
        let record = app.log.submit(Origin::following(row.updated), move |decision| {
            async move {
                require_same(&decision.need::<Worktree>(&id).await?, &round)?;
                decision.change::<Worktree>(&id, Evidence(EvidenceCommand::RecordVerdict { seat, outcome })).await
            }
            .boxed()
        });
        return record.await.map(|_| true);
    }
    Ok(false)
}

/// What was found out about one round must not be put down to the next, which may be on another tree.
fn require_same(worktree: &Worktree, round: &Round) -> Result<()> {
    if worktree.evidence.open_round() == Some(round) { Ok(()) } else { Err(WorktreeError::OutOfStep.into()) }
}

/// A builder that has another message is about to change the tree. Under a policy the reviewers take turns, so that an
/// attempt is never more than one agent.
async fn may_start(app: &App, rows: &AttemptRows, round: &Round) -> Result<bool> {
    let is_bounded = app.log.row::<Flight>(&rows.launch().flight).await?.flight().supervision.is_in_force();
    let must_wait = is_bounded && round.seats.iter().any(|seat| seat.state() == GateState::Running);
    Ok(!must_wait
        && !rows.conversation.wants_slot()
        && rows.worktree.duty.is_none()
        && !rows.worktree.is_being_checked())
}

async fn start(app: &App, rows: &AttemptRows, round: &Round, seat: usize) -> Result<()> {
    let row = &rows.worktree;
    let spec = row.evidence.gate.as_ref().and_then(|gate| gate.reviewers.get(seat)).ok_or(WorktreeError::OutOfStep)?;
    let environment = app.environment_store.get(&row.id).await?;
    let reader = app.choose_reader(spec.inline(), Purpose::Review, row.plan.home(), &environment).await?;
    let brief = app.texts.keep(brief::of(app, rows).await?).await?;
    app.equip_reader(&reader, &environment).await?;
    let (inner, id, round, launch) = (app.clone(), row.id(), round.clone(), rows.launch().clone());
    let plan = Plan { seed: row.snapshot.clone(), ..row.plan.clone() };
    let start = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            require_same(&decision.need::<Worktree>(&id).await?, &round)?;
            let started = EvidenceCommand::StartReviewer { seat, conversation: reader.id.clone() };
            decision.change::<Worktree>(&id, Evidence(started)).await?;
            let title = Text::short(format!("Review of {}", launch.short_id));
            decision.open_reader(&inner.settings, reader, (&launch.flight, plan), title, brief).await
        }
        .boxed()
    });
    start.await.map(drop)
}

pub(crate) enum Reply<T> {
    Nothing,
    Acted,
    Read(T),
}

/// Reads what a reviewer or a judge has said, and asks once for a repair in `format`. An error is why it gives no verdict.
pub(crate) async fn hear<T>(
    app: &App,
    reviewer: &ConversationId,
    read: impl Fn(&str) -> std::result::Result<T, String>,
    format: &str,
) -> Result<Reply<T>> {
    let rows = app.conversation_rows(reviewer.as_str()).await?;
    let (row, name) = (&rows.conversation, app.name_of(&rows.conversation).await?);
    let no_verdict = |code, why: String| {
        Problem::new(
            code,
            why,
            format!("`flightdeck logs {name}` shows what it said, and `flightdeck review <id>` tries again."),
        )
    };
    match row.standing(rows.worktree.as_ref().map(|worktree| &worktree.view)) {
        Standing::Idle => {}
        Standing::Failed(_) if row.rate_limits.recourse_due => return Ok(Reply::Nothing),
        Standing::Failed(failure) => return Err(no_verdict(Code::AgentFailed, failure.problem.to_string())),
        Standing::Interrupted => return Err(no_verdict(Code::AgentFailed, "the reviewer was interrupted".into())),
        Standing::Queued | Standing::Provisioning | Standing::Running => return Ok(Reply::Nothing),
    }
    let turns = app.exchanges(reviewer).await?.turns;
    let (Some(first), Some(last)) = (turns.first(), turns.last()) else { return Ok(Reply::Nothing) };
    let reply = app.reply_in(last).await?;
    let why = match read(&reply) {
        Ok(report) => return Ok(Reply::Read(report)),
        Err(why) => why,
    };
    // A turn that was asked again after a rate limit has the first one's message, and is no repair.
    if last.asked.first() != first.asked.first() {
        return Err(no_verdict(
            Code::UnreadableVerdict,
            format!("its verdict cannot be read, even after a request for repair: {why}"),
        ));
    }
    let text =
        app.request_for_repair(row, first, &reply, &format!("Your verdict cannot be read: {why}.\n\n{format}")).await?;
    let (inner, seen) = (app.clone(), row.clone());
    let repair = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            if decision.need::<Conversation>(&seen.id()).await?.last_turn != seen.last_turn {
                return Ok(());
            }
            decision.converse(&seen.id(), ConversationCommand::Queue(text)).await?;
            decision.start_if_room(&inner.settings, &[seen.id()]).await
        }
        .boxed()
    });
    repair.await.map(|_| Reply::Acted)
}

async fn dismiss(app: &App, row: &Shared<Worktree>, reviewer: ConversationId) -> Result<()> {
    let id = row.id();
    let dismiss = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            decision.wind_up(&reviewer).await?;
            decision.change::<Worktree>(&id, Evidence(EvidenceCommand::Dismiss(reviewer))).await
        }
        .boxed()
    });
    dismiss.await.map(drop)
}
