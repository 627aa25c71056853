//! Runs the Reviewer Gate: starts each reviewer on a copy of the tree, hears its verdict, and dismisses it.

mod brief;

use flightdeck_core::Core;
use flightdeck_core::attempt::attempt_rows;
use flightdeck_core::conversation::{
    Hearing, choose_reader, end_conversation, equip_reader, hear_answer, open_reader,
};
use flightdeck_domain::conversation::Purpose;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::review::{Report, Round};
use flightdeck_domain::worktree::WorktreeCommand::Evidence;
use flightdeck_domain::worktree::{EvidenceCommand, Worktree, WorktreeError, WorktreePlan};
use flightdeck_domain::{Code, ConversationId, Problem, Text, WorktreeId};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

pub(crate) use self::brief::first_request;

/// The reconciler that gets a verdict from each reviewer.
pub(crate) struct Reviews;

impl Reconciler for Reviews {
    const NAME: &'static str = "review";

    type Context = Core;
    type Item = WorktreeId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "worktree.review_requested"
    }

    async fn pending(core: &Core) -> Result<Vec<WorktreeId>> {
        Ok(worktree::under_review(&mut *core.log.read().await?).await?)
    }

    async fn reconcile(core: &Core, id: &WorktreeId) -> Result<()> {
        loop {
            let mut watch = core.log.watch();
            let row = core.log.row::<Worktree>(id).await?;
            let Some(attempt) = row
                .plan
                .owner
                .attempt()
                .filter(|_| row.evidence.review_has_work())
            else {
                return Ok(());
            };
            let rows = attempt_rows(&core.log, attempt.as_str()).await?;
            if !step(core, &rows).boxed().await? {
                watch.until_change_of(row.flight.as_ref()).await;
            }
        }
    }
}

/// False when there is nothing to do yet.
async fn step(core: &Core, rows: &AttemptRows) -> Result<bool> {
    let row = &rows.worktree;
    let evidence = &rows.worktree.evidence;
    if let Some(reviewer) = evidence
        .reviewers
        .iter()
        .find(|reviewer| !evidence.awaits(reviewer))
    {
        return dismiss(&core.log, row, reviewer.clone())
            .await
            .map(|()| true);
    }
    let Some(round) = evidence.open_round() else {
        return Ok(true);
    };
    for (seat, state) in round
        .seats
        .iter()
        .enumerate()
        .filter(|(_, seat)| seat.outcome.is_none())
    {
        let heard = match &state.conversation {
            Some(reviewer) => hear(core, reviewer, Report::read, brief::FORMAT).await,
            None if may_start(&core.log, rows, round).await? => {
                start(core, rows, round, seat).await.map(|()| Reply::Acted)
            }
            None => continue,
        };
        let outcome = match heard {
            Ok(Reply::Nothing) => continue,
            Ok(Reply::Acted) => return Ok(true),
            Ok(Reply::Read(report)) => Ok(report),
            Err(problem) if is_transient(&problem) => return Err(problem),
            Err(problem) => Err(problem),
        };
        let id = row.id();
        let round = round.clone();
        let record = core
            .log
            .submit(Origin::following(row.updated), move |unit| {
                async move {
                    require_same(&unit.need::<Worktree>(&id).await?, &round)?;
                    unit.change::<Worktree>(
                        &id,
                        Evidence(EvidenceCommand::RecordVerdict { seat, outcome }),
                    )
                    .await
                }
                .boxed()
            });
        return record.await.map(|_| true);
    }
    Ok(false)
}

/// What was found out about one round must not be put down to the next, which may be on another tree.
fn require_same(worktree: &Worktree, round: &Round) -> Result<()> {
    if worktree.evidence.open_round() == Some(round) {
        Ok(())
    } else {
        Err(WorktreeError::OutOfStep.into())
    }
}

async fn may_start(log: &Log, rows: &AttemptRows, round: &Round) -> Result<bool> {
    let row = log.row::<Flight>(&rows.launch().flight).await?;
    Ok(round.may_start_a_reviewer(
        &rows.conversation,
        &rows.worktree,
        row.flight().supervision.is_in_force(),
    ))
}

async fn start(core: &Core, rows: &AttemptRows, round: &Round, seat: usize) -> Result<()> {
    let row = &rows.worktree;
    let spec = row
        .evidence
        .gate
        .as_ref()
        .and_then(|gate| gate.reviewers.get(seat))
        .ok_or(WorktreeError::OutOfStep)?;
    let environment = core.environment_store.get(&row.id).await?;
    let reader = choose_reader(
        core,
        spec.inline(),
        Purpose::Review,
        row.plan.home(),
        &environment,
    )
    .await?;
    let brief = core.texts.keep(brief::of(core, rows).await?).await?;
    equip_reader(&core.environment_store, &reader, &environment).await?;
    let settings = core.settings.clone();
    let id = row.id();
    let round = round.clone();
    let launch = rows.launch().clone();
    let plan = WorktreePlan {
        seed: row.snapshot.clone(),
        ..row.plan.clone()
    };
    let start = core
        .log
        .submit(Origin::following(row.updated), move |unit| {
            async move {
                require_same(&unit.need::<Worktree>(&id).await?, &round)?;
                let started = EvidenceCommand::StartReviewer {
                    seat,
                    conversation: reader.id.clone(),
                };
                unit.change::<Worktree>(&id, Evidence(started)).await?;
                let title = Text::short(format!("Review of {}", launch.short_id));
                open_reader(
                    unit,
                    &settings,
                    reader,
                    (&launch.flight, plan),
                    title,
                    brief,
                )
                .await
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
    core: &Core,
    reviewer: &ConversationId,
    read: impl Fn(&str) -> std::result::Result<T, String>,
    format: &str,
) -> Result<Reply<T>> {
    let no_verdict = |code, name, why: String| {
        let hint = format!(
            "`flightdeck logs {name}` shows what it said, and `flightdeck review <id>` tries again."
        );
        Problem::new(code, why, hint)
    };
    let reply = match hear_answer(core, reviewer).await? {
        Hearing::Waiting => return Ok(Reply::Nothing),
        Hearing::Failed(name, why) => return Err(no_verdict(Code::AgentFailed, name, why)),
        Hearing::Answered(reply) => reply,
    };
    match read(&reply.text) {
        Ok(report) => Ok(Reply::Read(report)),
        Err(why) if reply.is_repair => {
            let why = format!("its verdict cannot be read, even after a request for repair: {why}");
            Err(no_verdict(Code::UnreadableVerdict, reply.name, why))
        }
        Err(why) => {
            let request = format!("Your verdict cannot be read: {why}.\n\n{format}");
            reply
                .ask_for_repair(core, &request)
                .await
                .map(|()| Reply::Acted)
        }
    }
}

async fn dismiss(log: &Log, row: &Shared<Worktree>, reviewer: ConversationId) -> Result<()> {
    let id = row.id();
    let dismiss = log.submit(Origin::following(row.updated), move |unit| {
        async move {
            end_conversation(unit, &reviewer).await?;
            unit.change::<Worktree>(&id, Evidence(EvidenceCommand::Dismiss(reviewer)))
                .await
        }
        .boxed()
    });
    dismiss.await.map(drop)
}
