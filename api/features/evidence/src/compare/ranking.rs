//! Has the rivals of a race examine each other, asks the judge if that leaves the best level, and records the ranking.

use flightdeck_core::attempt::{attempts_of, diff_of};
use flightdeck_core::host::Hosts;
use flightdeck_core::worktree::record_on_worktree;
use flightdeck_domain::attempt::AttemptStatus;
use flightdeck_domain::compare::{Contender, Placing};
use flightdeck_domain::examination::{Author, Protection};
use flightdeck_domain::flight::Flight;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{ExaminationCommand, Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{Code, FlightId, Text};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::flight::FlightView;
use flightdeck_projections::{Shared, flight};
use futures::FutureExt;
use futures::future::try_join_all;

use super::judge::Heard;
use super::{MOST_EXAMINED, authors, examiners_of, judge, rank_attempts, read_diff, rival_run};
use crate::Context;
use crate::examination::{Examiner, report_of};

/// The reconciler that runs rivals' tests, consults a judge, and gives each result its place.
pub(crate) struct Rankings;

impl Reconciler for Rankings {
    const NAME: &'static str = "ranking";
    type Context = Context;
    type Item = FlightId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name.starts_with("worktree.") || event.type_name.starts_with("attempt.")
    }

    async fn pending(context: &Context) -> Result<Vec<FlightId>> {
        Ok(flight::to_rank(&mut *context.core.log.read().await?).await?)
    }

    async fn reconcile(context: &Context, id: &FlightId) -> Result<()> {
        loop {
            let mut watch = context.core.log.watch();
            let row = context.core.log.row::<Flight>(id).await?;
            if !row.board().ranking_has_work() {
                return Ok(());
            }
            let mut has_acted = false;
            for task in row.board().races_to_rank() {
                has_acted |= step(context, &row, task).boxed().await?;
            }
            if row.board().races_to_rank().is_empty() {
                judge::dismiss(&context.core.log, &row).await?;
            } else if !has_acted {
                // An agent's output changes nothing here, and there is much of it.
                let flight = Some(id.clone());
                let is_news = move |event: &Envelope| {
                    event.flight == flight && !event.type_name.contains("output")
                };
                watch.until(is_news).await;
            }
        }
    }
}

/// False when there is nothing to do yet.
async fn step(context: &Context, flight: &Shared<FlightView>, task: Option<&str>) -> Result<bool> {
    let is_quiet = flight
        .board()
        .race(task)
        .all(|attempt| attempt.settled && !attempt.status.is_live());
    if !is_quiet
        && flight.attempts.iter().all(|attempt| {
            attempt
                .state_of(flightdeck_domain::worktree::ProofKind::Tests)
                .is_none()
        })
    {
        return Ok(false);
    }
    let mut race = attempts_of(&context.core.log, &[flight.id()]).await?;
    race.retain(|rows| rows.launch().task.as_deref() == task && rows.summary().has_result());
    // Once a person has chosen, no more is spent on choosing.
    let is_open = race
        .iter()
        .all(|rows| rows.progress().status != AttemptStatus::Completed);
    if is_open && examine_rivals(context, &race).await? {
        return Ok(true);
    }
    if !is_quiet || race.len() < 2 {
        return Ok(false);
    }
    let mut ranked = rank_attempts(&context.core, race, true).await?;
    match if is_open {
        judge::consult(context, flight, &mut ranked).boxed().await?
    } else {
        Heard::All
    } {
        Heard::Nothing => Ok(false),
        Heard::Acted => Ok(true),
        Heard::All => record(&context.core.log, flight, &ranked)
            .await
            .map(|()| true),
    }
}

/// Runs each author's telling tests on the rivals that have not had them. False if there are none.
async fn examine_rivals(context: &Context, race: &[AttemptRows]) -> Result<bool> {
    let authors = authors(race);
    let examined = race
        .iter()
        .filter(|rows| rows.worktree.examination().is_some())
        .take(MOST_EXAMINED);
    let pairs = examined.flat_map(|rows| {
        examiners_of(rows, &authors)
            .into_iter()
            .map(move |author| (rows, author))
    });
    let due = Vec::from_iter(pairs.filter(|(rows, author)| rival_run(rows, author).is_none()));
    let runs = Vec::from_iter(
        due.iter()
            .map(|(rows, author)| examine_rival(context, rows, author)),
    );
    try_join_all(runs).await.map(|_| !due.is_empty())
}

async fn examine_rival(context: &Context, rows: &AttemptRows, author: &AttemptRows) -> Result<()> {
    let (own, theirs) = rows
        .worktree
        .examination()
        .zip(author.worktree.examination())
        .ok_or(WorktreeError::OutOfStep)?;
    let run = async {
        let diff = diff_of(&context.core, &author.worktree)
            .await?
            .ok_or(WorktreeError::NoSnapshot)?;
        let recipe = &author.worktree.plan.recipe;
        let new_names = read_diff(&diff, &Protection::of(recipe)).await?.new_names;
        let at_home = author
            .worktree
            .check_run()
            .ok_or(WorktreeError::OutOfStep)?;
        let here = Examiner::of(context, &rows.worktree)
            .await?
            .run_under(&theirs.tree, &[])
            .await?;
        Result::Ok((
            here,
            report_of(&context.core.texts, at_home, recipe.checks.len()).await?,
            new_names,
        ))
    };
    let (here, report, new_names) = tokio::select! {
        run = run => match run {
            Err(problem) if is_transient(&problem) && !is_given_up(&context.core.hosts, rows, problem.code) => return Err(problem),
            run => run.inspect_err(|problem| tracing::warn!(%problem, "a rival's tests say nothing")).unwrap_or_default(),
        },
        changed = until_either_moves_on(&context.core.log, [rows, author]) => return changed,
    };
    let run = Author {
        id: author.id(),
        examination: theirs,
        report,
        new_names,
    }
    .examine(own, &here);
    record_on_worktree(
        &context.core.log,
        &rows.worktree,
        vec![WorktreeCommand::Examination(
            ExaminationCommand::RecordRival(run),
        )],
    )
    .await
}

/// A ranking does not wait for a host that is away.
fn is_given_up(hosts: &Hosts, rows: &AttemptRows, code: Code) -> bool {
    code == Code::HostUnreachable && hosts.is_absent(&rows.worktree.plan.host)
}

/// Returns once one of them is being closed, or has another result.
pub(super) async fn until_either_moves_on<const N: usize>(
    log: &Log,
    attempts: [&AttemptRows; N],
) -> Result<()> {
    loop {
        let mut watch = log.watch();
        for seen in attempts.map(|rows| &rows.worktree) {
            let now = log.row::<Worktree>(&seen.id()).await?;
            if now.is_being_removed()
                || now.site().is_some() != seen.site().is_some()
                || now.result() != seen.result()
            {
                return Err(WorktreeError::OutOfStep.into());
            }
        }
        watch
            .until_change_in(&attempts.map(|rows| rows.worktree.id.as_str()))
            .await;
    }
}

async fn record(
    log: &Log,
    flight: &Shared<FlightView>,
    ranked: &[(AttemptRows, Contender)],
) -> Result<()> {
    let mut placings = Vec::new();
    for (index, (rows, contender)) in ranked.iter().enumerate() {
        let first = &ranked[0].1;
        let other = &ranked[index.max(1)].1;
        let placing = Placing {
            tree: rows
                .worktree
                .result()
                .ok_or(WorktreeError::NoSnapshot)?
                .tree
                .clone(),
            marks: contender.evidence.clone(),
            check_runs: rows.worktree.evidence.check_runs,
            rank: index + 1,
            of: ranked.len(),
            reason: Text::short(first.why_before(other)),
            basis: first.basis_before(other),
            judgement: contender.judgement.clone(),
        };
        placings.push((
            rows.worktree.id(),
            WorktreeCommand::Examination(ExaminationCommand::Place(placing)),
        ));
    }
    let record = log.submit(Origin::following(flight.updated), move |unit| {
        async move {
            for (worktree, placing) in placings {
                unit.change::<Worktree>(&worktree, placing).await?;
            }
            Ok(())
        }
        .boxed()
    });
    record.await.map(drop)
}
