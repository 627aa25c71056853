//! Gives each terminal its run, and records how that ends. The run is kept after that, since it holds the transcript.

use std::time::Duration;

use flightdeck_adapters::host::Environment;
use flightdeck_adapters::runner::{Exit, RunSpec, RunState};
use flightdeck_adapters::terminal::OverSsh;
use flightdeck_core::Core;
use flightdeck_core::host::destination_of;
use flightdeck_domain::host::Host;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::workspace::{Terminal, TerminalCommand};
use flightdeck_domain::{Id, RunId, TerminalId};
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::{Shared, workspace};
use futures::FutureExt;

const POLL: Duration = Duration::from_millis(300);

pub(crate) fn run_of(terminal: &Shared<Terminal>) -> RunId {
    terminal.id.as_str().into()
}

/// The reconciler that gives each terminal a run.
pub(crate) struct Terminals;

impl Reconciler for Terminals {
    const NAME: &'static str = "terminals";
    type Context = Core;
    type Item = TerminalId;

    fn wakes_on(event: &Envelope) -> bool {
        event.stream.starts_with(TerminalId::PREFIX)
    }

    async fn pending(core: &Core) -> Result<Vec<TerminalId>> {
        let all = workspace::present::<Terminal>(&mut *core.log.read().await?).await?;
        Ok(all
            .iter()
            .filter(|row| !row.has_ended)
            .map(|row| row.id())
            .collect())
    }

    async fn reconcile(core: &Core, id: &TerminalId) -> Result<()> {
        loop {
            let mut watch = core.log.watch();
            let row = core.log.row::<Terminal>(id).await?;
            let machine = core.hosts.get(&row.terms.carrier);
            let run = run_of(&row);
            let is_out_of_reach = core.log.row::<Host>(&row.terms.carrier).await?.removed;
            let state = if is_out_of_reach {
                RunState::Lost
            } else {
                machine.runs().status(&run).await?.state
            };
            let command = match state {
                _ if row.has_ended => return Ok(()),
                _ if is_out_of_reach => TerminalCommand::NoteEnd(None),
                RunState::Absent if !row.has_started && !row.is_stopping => {
                    match async {
                        Ok(machine
                            .runs()
                            .start(&run, &spec_of(core, &row).await?)
                            .await?)
                    }
                    .await
                    {
                        Ok(()) => TerminalCommand::NoteStart,
                        Err(problem) if is_transient(&problem) => return Err(problem),
                        Err(problem) => {
                            tracing::warn!(%problem, "a terminal cannot start");
                            TerminalCommand::NoteEnd(None)
                        }
                    }
                }
                RunState::Running if !row.has_started => TerminalCommand::NoteStart,
                RunState::Running if !row.is_stopping => {
                    let _ = tokio::time::timeout(POLL, watch.until_change_in(&[id.as_str()])).await;
                    continue;
                }
                RunState::Ended(Exit::Code(code)) => TerminalCommand::NoteEnd(Some(code)),
                _ => machine
                    .runs()
                    .stop(&run)
                    .await
                    .map(|()| TerminalCommand::NoteEnd(None))?,
            };
            if let TerminalCommand::NoteEnd(_) = command {
                core.environment_store.forget(id.as_str()).await?;
            }
            let id = id.clone();
            let note = core
                .log
                .submit(Origin::following(row.updated), move |unit| {
                    async move { unit.change::<Terminal>(&id, command).await }.boxed()
                });
            note.await?;
        }
    }
}

async fn spec_of(core: &Core, row: &Shared<Terminal>) -> Result<RunSpec> {
    let terms = &row.terms;
    let machine = core.hosts.get(&row.terms.carrier);
    let args = ["pty", &terms.program]
        .into_iter()
        .chain(terms.args.iter().map(|arg| arg.inline()));
    let (cwd, environment) = match terms.carrier == terms.folder.host {
        true => (
            terms.folder.path.clone(),
            machine.environment_for(&core.environment_store.get(&row.id).await?),
        ),
        false => {
            let host = core.log.row::<Host>(&terms.folder.host).await?;
            let destination = destination_of(core, &host).await?;
            let home = host.require_usable()?.folder.clone();
            let over_ssh = serde_json::json!(OverSsh {
                destination,
                home,
                folder: terms.folder.path.clone()
            });
            (
                "/".into(),
                Environment::default().with(OverSsh::VARIABLE, over_ssh.to_string()),
            )
        }
    };
    let program = machine.contact().await?.program;
    Ok(RunSpec {
        program,
        args: args.map(Into::into).collect(),
        cwd: cwd.into(),
        environment,
        timeout: None,
    })
}
