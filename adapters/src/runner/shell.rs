//! Runs one of a recipe's commands to its end. A run that was started before is found, and is not started again.

use std::time::{Duration, Instant};

use flightdeck_domain::{RunId, Text, boxed, headline};

use super::{Exit, OVERFLOWED, Pace, RunInput, RunState, RunStatus, Runs, Spool};
use crate::agent::decode;
use crate::host::{HostError, without_colour};
use crate::model::Secrets;
use crate::place::Place;

/// Of longer output, the start and the end are kept.
const KEPT_START: u64 = 1 << 20;
const KEPT_END: u64 = 7 << 20;
const QUOTED_LINES: usize = 10;

/// Runs its arguments, the lines of a script, and ends it at the first that fails. `set -e` alone lets `a && b` and
/// `! a` fail unnoticed. The shell itself says where a command of several lines is complete.
const LINE_BY_LINE: &str = r#"exec 2>&1
script='flightdeck_line() { case $1$- in 0*) ;; *e*) exit "$1" ;; esac; return "$1"; }; ' open=
for line do
    open="$open$line
"
    /bin/sh -n -c "{ :
$open}" 2>/dev/null || continue
    script="$script${open}flightdeck_line \$?; " open=
done
exec /bin/sh -e -c "$script$open""#;

/// A shell line, and where and for how long it may run.
pub struct Command<'a> {
    pub text: &'a Text,
    pub timeout_seconds: u32,
    /// Whether the lines after one that fails are run all the same.
    pub goes_on: bool,
}

/// How a [`Command`] ended, with its output.
pub struct Ran {
    pub state: RunState,
    /// Stdout and stderr in the order in which they were written, with no colour and no secret.
    pub output: String,
    /// Whether its middle has been left out.
    pub is_cut: bool,
    pub milliseconds: u64,
}

impl Command<'_> {
    #[boxed]
    pub async fn run(&self, runs: &dyn Runs, run: &RunId, place: &Place) -> Result<Ran, HostError> {
        self.run_under(Vec::new(), runs, run, place).await
    }

    /// `wrapper` is a script with its first arguments. It is given the command's own shell as the rest.
    pub(crate) async fn run_under(
        &self,
        wrapper: Vec<String>,
        runs: &dyn Runs,
        run: &RunId,
        place: &Place,
    ) -> Result<Ran, HostError> {
        let text = self.text.inline();
        let shell = (!wrapper.is_empty()).then(|| "/bin/sh".to_owned());
        let mut args = Vec::from_iter(wrapper.into_iter().chain(shell).chain(["-c".to_owned()]));
        match text.contains('\n') && !self.goes_on {
            true => args.extend(
                [LINE_BY_LINE, "sh"]
                    .into_iter()
                    .chain(text.lines())
                    .map(str::to_owned),
            ),
            false => args.push(format!("exec 2>&1; {text}")),
        }
        let began = Instant::now();
        runs.start(
            run,
            &place.run(
                "/bin/sh",
                args,
                Some(Duration::from_secs(self.timeout_seconds.into())),
            ),
        )
        .await?;
        // A command that asks a question gets the end of its input, rather than waiting for its timeout.
        runs.send(
            run,
            1,
            &RunInput {
                bytes: Vec::new(),
                last: true,
            },
        )
        .await?;
        let mut pace = Pace::default();
        let status = loop {
            let status = runs.status(run).await?;
            match status.state {
                RunState::Running => pace.rest().await,
                RunState::Lost => break runs.stop(run).await.map(|()| status)?,
                RunState::Absent | RunState::Ended(_) => break status,
            }
        };
        let milliseconds = began.elapsed().as_millis() as u64;
        let output = without_colour(&output_of(runs, run, &status).await?);
        Ok(Ran {
            output: Secrets::of(&place.environment, |_| false).hide_in(&output),
            is_cut: status.stdout_bytes > KEPT_START + KEPT_END,
            state: status.state,
            milliseconds,
        })
    }

    /// What went wrong, if anything did, with the end of the output. It completes a sentence about the command.
    pub fn failure(&self, ran: &Ran) -> Option<String> {
        let how = match &ran.state {
            RunState::Ended(Exit::Code(0)) => return None,
            RunState::Ended(Exit::Code(code)) => format!("exited with code {code}"),
            RunState::Ended(Exit::Signal(signal)) => format!("was ended by signal {signal}"),
            RunState::Ended(Exit::TimedOut) => {
                format!("did not finish within {} seconds", self.timeout_seconds)
            }
            RunState::Ended(Exit::Overflowed) => OVERFLOWED.into(),
            RunState::Ended(Exit::NotStarted { .. }) => "could not be started".into(),
            _ => "was interrupted".into(),
        };
        Some(format!(
            "`{}` {how}{}",
            headline(self.text.inline(), 200),
            ran.last_lines()
        ))
    }
}

impl Ran {
    /// Each indented, after a line break.
    pub fn last_lines(&self) -> String {
        let lines = Vec::from_iter(self.output.trim_end().lines().rev().take(QUOTED_LINES));
        lines
            .iter()
            .rev()
            .map(|line| format!("\n  {}", headline(line, 300)))
            .collect()
    }
}

/// Stderr holds only what was said before the shell could redirect it, such as a syntax error.
async fn output_of(runs: &dyn Runs, run: &RunId, status: &RunStatus) -> Result<String, HostError> {
    let read = async |spool, from, bytes: u64| {
        Ok::<_, HostError>(decode(&runs.read(run, spool, from, bytes as usize).await?, true).0)
    };
    let mut output = read(Spool::Stderr, 0, KEPT_START).await?;
    match status.stdout_bytes.saturating_sub(KEPT_START + KEPT_END) {
        0 => output += &read(Spool::Stdout, 0, KEPT_START + KEPT_END).await?,
        left_out => {
            output += &read(Spool::Stdout, 0, KEPT_START).await?;
            output += &format!("\n[{left_out} bytes are left out here]\n");
            output += &read(Spool::Stdout, KEPT_START + left_out, KEPT_END).await?;
        }
    }
    if let RunState::Ended(Exit::NotStarted { reason, .. }) = &status.state {
        output += reason;
    }
    Ok(output)
}

/// Ends and forgets every run whose id starts with `prefix`, so that it would run afresh.
#[boxed]
pub async fn discard_all(runs: &dyn Runs, prefix: &str) -> Result<(), HostError> {
    for run in runs
        .list()
        .await?
        .iter()
        .filter(|run| run.as_str().starts_with(prefix))
    {
        runs.discard(run).await?;
    }
    Ok(())
}
