//! Gives up on the work of a host that stays away, so that nobody waits for ever. Its files are left as they are.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome};
use flightdeck_domain::host::Host;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::token::{Token, TokenCommand};
use flightdeck_domain::worktree::WorktreeCommand::*;
use flightdeck_domain::worktree::{EvidenceCommand, ExaminationCommand, Phase};
use flightdeck_domain::{HostId, Problem};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::mutex::lock;
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::{Shared, conversation, worktree};
use futures::FutureExt;

use super::strays::discard_strays;
use super::trouble_with;
use crate::Core;
use crate::conversation::converse;
use crate::worktree::record_on_worktree;

/// For work that has not begun, where waiting saves nothing.
const TO_BEGIN: Duration = Duration::from_secs(30);

/// The reconciler that fails the work of a host which stays away.
pub(crate) struct Absences;

impl Reconciler for Absences {
    const NAME: &'static str = "absent hosts";
    const EVERY: Duration = Duration::from_secs(1);
    type Context = Core;
    type Item = HostId;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(core: &Core) -> Result<Vec<HostId>> {
        let mut hosts: HashSet<_> = conversation::busy_hosts(&mut *core.log.read().await?)
            .await?
            .into_iter()
            .collect();
        hosts.extend(worktree::busy_hosts(&mut *core.log.read().await?).await?);
        hosts.extend(lock(&core.hosts.absent_since).keys().cloned());
        hosts.remove(core.hosts.here());
        Ok(hosts.into_iter().collect())
    }

    async fn reconcile(core: &Core, id: &HostId) -> Result<()> {
        let host = core.log.row::<Host>(id).await?;
        let Some(problem) = trouble_with(&core.hosts, &host).await else {
            let was_absent = lock(&core.hosts.absent_since).remove(id).is_some();
            // An agent that was given up on may still be at work there.
            return if was_absent {
                discard_strays(core, id).await
            } else {
                Ok(())
            };
        };
        let away = lock(&core.hosts.absent_since)
            .entry(id.clone())
            .or_insert_with(Instant::now)
            .elapsed();
        let limit = if host.removed {
            Duration::ZERO
        } else {
            core.settings.limits.host_timeout
        };
        let is_gone = away >= limit;
        let cannot_begin = away >= limit.min(TO_BEGIN);
        let hint = "run `flightdeck resume <id>` once it is back, or `flightdeck fork <id> --host local`. Its files there are kept.";
        let problem = Problem {
            hint: hint.into(),
            ..problem
        };

        for row in worktree::in_use(&mut *core.log.read().await?)
            .await?
            .iter()
            .filter(|row| row.plan.host == *id)
        {
            let unprepared = RecordPreparation {
                result: Err(problem.clone()),
                output: None,
            };
            let left_there = || {
                let message = format!(
                    "its worktree was left on {}, which has been removed",
                    host.name
                );
                let hint = "its last snapshot is here. Delete the folder there, once you have what you need.";
                RecordRemoval {
                    problem: Some(Problem::new(problem.code, message, hint)),
                    output: None,
                }
            };
            let commands = match row.phase() {
                _ if is_gone && row.is_being_checked() => vec![RecordDutyFailure(problem.clone())],
                _ if is_gone && row.is_examination_due() => {
                    vec![Examination(ExaminationCommand::Record(
                        row.evidence.check_runs,
                        Err(problem.clone()),
                    ))]
                }
                _ if host.removed && row.evidence.stage.is_some() => {
                    vec![Evidence(EvidenceCommand::RecordStageRemoval)]
                }
                Some(Phase::CheckingOut) if cannot_begin && row.setups > 0 => {
                    vec![RecordCheckout, unprepared]
                }
                Some(Phase::CheckingOut) if cannot_begin => vec![unprepared],
                Some(Phase::SettingUp) if is_gone => vec![unprepared],
                Some(Phase::Unsaved) if is_gone => vec![RecordSnapshot(Err(problem.clone()))],
                Some(Phase::Ready) if is_gone && row.job.is_some() => {
                    vec![RecordDutyFailure(problem.clone())]
                }
                Some(Phase::Closing | Phase::Abandoned) if host.removed => {
                    vec![ClearForRemoval, left_there()]
                }
                Some(Phase::Clearing) if host.removed => vec![left_there()],
                _ => continue,
            };
            record_on_worktree(&core.log, row, commands).await?;
        }
        let attended = conversation::attended(&mut *core.log.read().await?).await?;
        for row in core
            .log
            .views::<Conversation>(&attended)
            .await?
            .into_iter()
            .filter(|row| row.terms.host == *id)
        {
            if is_gone || (cannot_begin && row.run.is_none() && row.terms.worktree().is_none()) {
                give_up(&core.log, row, problem.clone()).await?;
            }
        }
        Ok(())
    }
}

async fn give_up(log: &Log, row: Shared<Conversation>, problem: Problem) -> Result<()> {
    let end = log.submit(Origin::following(row.updated), move |unit| {
        async move {
            let id = row.id();
            let outcome = Outcome::Failed(problem.into());
            let now = unit.need::<Conversation>(&id).await?;
            if now.is_running() {
                converse(unit, &id, ConversationCommand::Halt(outcome.clone())).await?;
            }
            let Some(run) = now.run else { return Ok(()) };
            converse(unit, &id, ConversationCommand::EndRun(outcome)).await?;
            unit.change::<Token>(&run.token, TokenCommand::Revoke).await
        }
        .boxed()
    });
    end.await.map(drop)
}
