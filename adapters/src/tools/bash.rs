//! The `bash` tool. A command runs under a runner, so it outlives the server, and asking again does not repeat it.

use std::time::Duration;

use flightdeck_domain::{RunId, boxed};

use super::{LONGEST_RESULT, Told, ToolError, Workbench, gap};
use crate::runner::{Exit, RunInput, RunState, RunStatus, Spool};

const USUAL_SECONDS: u64 = 120;
const MOST_SECONDS: u64 = 3600;
/// How much is kept of each end of a long output.
const KEPT: u64 = LONGEST_RESULT as u64 / 4;

impl Workbench {
    /// Does nothing if `run` was started before.
    #[boxed]
    pub async fn start_command(
        &self,
        run: &RunId,
        command: &str,
        timeout: Option<u64>,
    ) -> Told<()> {
        let has_bash = self
            .host
            .find_program("bash", &self.place.environment)
            .await?
            .is_some();
        let timeout = Duration::from_secs(timeout.unwrap_or(USUAL_SECONDS).clamp(1, MOST_SECONDS));
        // One stream keeps errors next to the output that led to them.
        let args = vec!["-c".into(), format!("exec 2>&1; {command}")];
        let spec = self.place.run(
            if has_bash { "bash" } else { "/bin/sh" },
            args,
            Some(timeout),
        );
        self.host.runs().start(run, &spec).await?;
        Ok(self
            .host
            .runs()
            .send(
                run,
                1,
                &RunInput {
                    bytes: Vec::new(),
                    last: true,
                },
            )
            .await?)
    }

    /// What a command that is over printed, and how it ended.
    #[boxed]
    pub async fn command_result(&self, run: &RunId, status: &RunStatus) -> Told {
        let mut output = String::new();
        for (spool, size) in [
            (Spool::Stdout, status.stdout_bytes),
            (Spool::Stderr, status.stderr_bytes),
        ] {
            let read = async |from, length: u64| {
                let bytes = self
                    .host
                    .runs()
                    .read(run, spool, from, length as usize)
                    .await?;
                Told::Ok(String::from_utf8_lossy(&bytes).into_owned())
            };
            if size > 2 * KEPT {
                output.extend([
                    read(0, KEPT).await?,
                    gap(size - 2 * KEPT),
                    read(size - KEPT, KEPT).await?,
                ]);
            } else if size > 0 {
                output.push_str(&read(0, size).await?);
            }
        }
        let ending = match &status.state {
            RunState::Ended(Exit::Code(0)) => return Ok(output),
            RunState::Ended(Exit::Code(code)) => format!("Exit code {code}"),
            RunState::Ended(Exit::Signal(signal)) => format!("Ended by signal {signal}"),
            RunState::Ended(Exit::TimedOut) => "Stopped at its timeout".into(),
            RunState::Ended(Exit::Overflowed) => format!("It {}", crate::runner::OVERFLOWED),
            RunState::Ended(Exit::NotStarted { reason, .. }) => format!("Not started: {reason}"),
            _ => "Interrupted. It may have done part of its work".into(),
        };
        Err(ToolError(
            format!("{output}\n[{ending}.]").trim_start().to_owned(),
        ))
    }
}
