//! Launches a Flight for each labelling that a rule has noticed, and reports back on the issue.

use flightdeck_adapters::forge::ForgeError;
use flightdeck_core::Core;
use flightdeck_core::attempt::attempts_of;
use flightdeck_core::flight::LaunchChecks;
use flightdeck_core::issue::launch_issue;
use flightdeck_domain::attempt::AttemptSummary;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::forge::{Forge, Report, Trigger, TriggerCommand};
use flightdeck_domain::issue::Issue;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::pull::PullRequest;
use flightdeck_domain::review::GateState;
use flightdeck_domain::worktree::ProofKind;
use flightdeck_domain::{Code, FlightId, ForgeId, Id, Position, Problem, PullId, TriggerId, boxed};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Caller, Origin, Result};
use flightdeck_projections::{Shared, forge};
use futures::FutureExt;

use super::client::client_of;
use super::rule::crew_of;
use crate::Context;

/// The reconciler that launches for each labelling, and comments on its issue.
pub(crate) struct Triggers;

/// Newest first, among those noticed before `before`.
#[boxed]
pub async fn triggers(
    log: &Log,
    forge: &ForgeId,
    before: Option<Position>,
    limit: usize,
) -> Result<Vec<Shared<Trigger>>> {
    Ok(forge::triggers(&mut *log.read().await?, forge, before, limit).await?)
}

impl Reconciler for Triggers {
    const NAME: &'static str = "labelled issues";

    type Context = Context;
    type Item = TriggerId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "trigger.noticed"
    }

    async fn pending(context: &Context) -> Result<Vec<TriggerId>> {
        let open = forge::open_triggers(&mut *context.core.log.read().await?).await?;
        let mut ours = Vec::new();
        for row in open {
            if context
                .core
                .log
                .row::<Forge>(&row.sighting.forge)
                .await?
                .connection
                .host
                == *context.core.hosts.here()
            {
                ours.push(row.id());
            }
        }
        Ok(ours)
    }

    async fn reconcile(context: &Context, id: &TriggerId) -> Result<()> {
        loop {
            let mut watch = context.core.log.watch();
            let row = context.core.log.row::<Trigger>(id).await?;
            let (report, text) = match (&row.outcome, row.report_due()) {
                (None, _) => {
                    let outcome = match launch(&context.core, &row).boxed().await {
                        Err(problem) if is_transient(&problem) => return Err(problem),
                        outcome => outcome,
                    };
                    record(
                        &context.core.log,
                        &row,
                        outcome.as_ref().ok().cloned(),
                        TriggerCommand::Conclude(outcome),
                    )
                    .await?;
                    continue;
                }
                (_, None) => return Ok(()),
                (Some(Err(problem)), Some(report)) => (report, refusal(problem)),
                (Some(Ok(flight)), Some(Report::Launch)) => (
                    Report::Launch,
                    announcement(&context.core.log, &row, flight).await?,
                ),
                (Some(Ok(flight)), Some(Report::Result)) => {
                    match results(&context.core.log, flight).await? {
                        Some(text) => (Report::Result, text),
                        None => {
                            watch.until_change_of(Some(flight)).await;
                            continue;
                        }
                    }
                }
            };
            if !context
                .core
                .log
                .row::<Forge>(&row.sighting.forge)
                .await?
                .removed
            {
                let client = client_of(context, &row.sighting.forge).await?;
                match client
                    .comment_once(row.sighting.number, &format!("{id}:{report}"), &text)
                    .await
                {
                    // The issue has gone, or is locked. The Flight does not depend on its comment.
                    Err(
                        error @ (ForgeError::Missing(_)
                        | ForgeError::Refused(_)
                        | ForgeError::Forbidden(_)),
                    ) => {
                        tracing::warn!(%error, "the issue gets no comment")
                    }
                    commented => commented?,
                }
            }
            record(
                &context.core.log,
                &row,
                row.outcome.clone().and_then(Result::ok),
                TriggerCommand::Report(report),
            )
            .await?;
        }
    }
}

async fn record(
    log: &Log,
    row: &Shared<Trigger>,
    flight: Option<FlightId>,
    command: TriggerCommand,
) -> Result<Done<()>> {
    let id = row.id();
    let origin = Origin::following(row.updated);
    log.submit(origin, move |unit| {
        async move { unit.change_within::<Trigger>(&id, flight, command).await }.boxed()
    })
    .await
}

/// The card's link commits with the launch, so it tells after a crash whether there was one.
async fn launch(core: &Core, row: &Shared<Trigger>) -> Result<FlightId> {
    if let Some(flight) = core
        .log
        .row::<Issue>(&row.sighting.issue)
        .await?
        .issue
        .flight()
    {
        return Ok(flight.clone());
    }
    let forge = core.log.row::<Forge>(&row.sighting.forge).await?;
    let gone = || {
        Problem::new(
            Code::NotFound,
            "the rule was removed",
            "set it again, then put the label on again.",
        )
    };
    let rule = forge.rule.as_ref().ok_or_else(gone)?;
    let checks = rule
        .checks
        .iter()
        .map(|check| check.inline().to_owned())
        .collect();
    let launch_checks = LaunchChecks {
        checks,
        publish: Some(rule.publishes),
        forge: Some(forge.id.clone()),
        ..LaunchChecks::default()
    };
    let caller = Caller::system(Some(row.id.clone()), None);
    Ok(launch_issue(
        core,
        &caller,
        row.sighting.issue.as_str(),
        None,
        (crew_of(rule), launch_checks),
    )
    .await?
    .reply
    .flight)
}

/// The cause may name paths of this machine, and the issue may be public.
fn refusal(problem: &Problem) -> String {
    match problem.code {
        Code::IllegalTransition => {
            "No Flight was launched, since one is still at work on this issue.".into()
        }
        code => {
            format!("No Flight could be launched (`{code}`). `flightdeck forge show` says why.")
        }
    }
}

async fn announcement(log: &Log, row: &Trigger, flight: &FlightId) -> Result<String> {
    let attempts = attempts_of(log, std::slice::from_ref(flight)).await?;
    let agents = Vec::from_iter(
        attempts
            .iter()
            .map(|rows| format!("`{}`", rows.conversation.terms.agent.public_name())),
    );
    let name = log
        .row::<Flight>(flight)
        .await?
        .flight()
        .details
        .short_id
        .clone();
    Ok(format!(
        "Flight {name} was launched for `{}`, with {}.",
        row.sighting.user,
        agents.join(", ")
    ))
}

/// `None` while the Flight is at work, or a pull request of its is on its way.
async fn results(log: &Log, id: &FlightId) -> Result<Option<String>> {
    let flight = log.row::<Flight>(id).await?;
    if !flight.board().is_settled() || !flight.unpublished().is_empty() {
        return Ok(None);
    }
    let mut lines = vec![
        format!("Flight {} has settled.\n", flight.flight().details.short_id),
        "| Attempt | Agent | Status | Checks | Review | Files | Pull request |\n|---|---|---|---|---|---|---|".into(),
    ];
    for rows in attempts_of(log, std::slice::from_ref(id)).await? {
        let pull = log
            .view::<PullRequest>(PullId::of(&rows.launch().worktree).as_str())
            .await?;
        if pull
            .as_ref()
            .is_some_and(|it| it.page.is_none() && it.problem.is_none() && it.is_followed())
        {
            return Ok(None);
        }
        let AttemptSummary {
            short_id,
            status,
            evidence,
            ..
        } = rows.summary();
        let gate = rows.worktree.gate_state();
        let others = evidence.iter().filter(|it| {
            it.remedy.is_some() && !matches!(it.kind, ProofKind::Checks | ProofKind::Review)
        });
        let checks = others.fold(rows.worktree.check_state().to_string(), |told, it| {
            format!("{told}, held by `{}`", it.kind)
        });
        let pull = pull
            .and_then(|pull| Some(format!("#{}", pull.page.as_ref()?.number)))
            .unwrap_or_default();
        let agent = rows.conversation.terms.agent.public_name();
        let files = rows.worktree.result().map_or(0, |it| it.changes.files);
        let gate = if gate == GateState::Off {
            ""
        } else {
            gate.describe()
        };
        lines.push(format!(
            "| {short_id} | `{agent}` | {status} | {checks} | {gate} | {files} | {pull} |"
        ));
    }
    Ok(Some(lines.join("\n")))
}
