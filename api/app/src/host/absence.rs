//! Gives up on the work of a host that stays away, so that nobody waits for ever. Its files are left as they are.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome};
use flightdeck_domain::host::Host;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::token::{Token, TokenCommand};
use flightdeck_domain::worktree::{EvidenceCommand, ExaminationCommand, Phase, WorktreeCommand::*};
use flightdeck_domain::{HostId, Problem};
use flightdeck_projections::{Shared, conversation, worktree};
use futures::FutureExt;

use super::lock;
use crate::caller::Origin;
use crate::reconcile::Reconciler;
use crate::{App, Result};

/// For work that has not begun, where waiting saves nothing.
const TO_BEGIN: Duration = Duration::from_secs(30);

pub(crate) struct Absences;

impl Reconciler for Absences {
    const NAME: &'static str = "absent hosts";
    const EVERY: Duration = Duration::from_secs(1);
    type Item = HostId;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(app: &App) -> Result<Vec<HostId>> {
        let mut hosts: HashSet<_> = conversation::busy_hosts(&mut *app.log.read().await?).await?.into_iter().collect();
        hosts.extend(worktree::busy_hosts(&mut *app.log.read().await?).await?);
        hosts.extend(lock(&app.hosts.absent_since).keys().cloned());
        hosts.remove(app.this_host());
        Ok(hosts.into_iter().collect())
    }

    async fn reconcile(app: &App, id: &HostId) -> Result<()> {
        let host = app.log.row::<Host>(id).await?;
        let Some(problem) = app.trouble_with(&host).await else {
            let was_absent = lock(&app.hosts.absent_since).remove(id).is_some();
            // An agent that was given up on may still be at work there.
            return if was_absent { app.discard_strays(id).await } else { Ok(()) };
        };
        let away = lock(&app.hosts.absent_since).entry(id.clone()).or_insert_with(Instant::now).elapsed();
        let limit = if host.removed { Duration::ZERO } else { app.settings.limits.host_timeout };
        let (is_gone, cannot_begin) = (away >= limit, away >= limit.min(TO_BEGIN));
        let hint = "run `flightdeck resume <id>` once it is back, or `flightdeck fork <id> --host local`. Its files there are kept.";
        let problem = Problem { hint: hint.into(), ..problem };

        for row in worktree::in_use(&mut *app.log.read().await?).await?.iter().filter(|row| row.plan.host == *id) {
            let unprepared = RecordPreparation { result: Err(problem.clone()), output: None };
            let left_there = || {
                let message = format!("its worktree was left on {}, which has been removed", host.name);
                let hint = "its last snapshot is here. Delete the folder there, once you have what you need.";
                RecordRemoval { problem: Some(Problem::new(problem.code, message, hint)), output: None }
            };
            let commands = match row.phase() {
                _ if is_gone && row.is_being_checked() => vec![RecordDutyFailure(problem.clone())],
                _ if is_gone && row.is_examination_due() => {
                    vec![Examination(ExaminationCommand::Record(row.evidence.check_runs, Err(problem.clone())))]
                }
                _ if host.removed && row.evidence.stage.is_some() => {
                    vec![Evidence(EvidenceCommand::RecordStageRemoval)]
                }
                Some(Phase::CheckingOut) if cannot_begin && row.setups > 0 => vec![RecordCheckout, unprepared],
                Some(Phase::CheckingOut) if cannot_begin => vec![unprepared],
                Some(Phase::SettingUp) if is_gone => vec![unprepared],
                Some(Phase::Unsaved) if is_gone => vec![RecordSnapshot(Err(problem.clone()))],
                Some(Phase::Ready) if is_gone && row.duty.is_some() => vec![RecordDutyFailure(problem.clone())],
                Some(Phase::Closing | Phase::Abandoned) if host.removed => vec![ClearForRemoval, left_there()],
                Some(Phase::Clearing) if host.removed => vec![left_there()],
                _ => continue,
            };
            app.record(row, commands).await?;
        }
        let attended = conversation::attended(&mut *app.log.read().await?).await?;
        for row in app.log.views::<Conversation>(&attended).await?.into_iter().filter(|row| row.terms.host == *id) {
            if is_gone || (cannot_begin && row.run.is_none() && row.terms.worktree().is_none()) {
                give_up(app, row, problem.clone()).await?;
            }
        }
        Ok(())
    }
}

async fn give_up(app: &App, row: Shared<Conversation>, problem: Problem) -> Result<()> {
    let end = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            let (id, outcome) = (row.id(), Outcome::Failed(problem.into()));
            let now = decision.need::<Conversation>(&id).await?;
            if now.is_running() {
                decision.converse(&id, ConversationCommand::Halt(outcome.clone())).await?;
            }
            let Some(run) = now.run else { return Ok(()) };
            decision.converse(&id, ConversationCommand::EndRun(outcome)).await?;
            decision.change::<Token>(&run.token, TokenCommand::Revoke).await
        }
        .boxed()
    });
    end.await.map(drop)
}
