//! Draws a run's output through its driver, in bounded memory, and decides when there is enough to record.

use std::time::{Duration, Instant};

use flightdeck_adapters::agent;
use flightdeck_adapters::agent::{Driver, Input, LONGEST_FRAME, Observation};
use flightdeck_adapters::model::Secrets;
use flightdeck_adapters::runner::{RunInput, RunState, RunStatus, Runs, Spool};
use flightdeck_domain::RunId;
use flightdeck_domain::conversation::{Cursor, Run};
use flightdeck_kernel::Result;

use super::report::Observed;

/// The most that is read at once, unless one frame needs more.
const WINDOW: usize = 1024 * 1024;
/// Raw output gathers for this long, so that a chatty program makes few events.
const GATHER: Duration = Duration::from_millis(500);
const STDERR_TAIL: u64 = 4096;

/// Reads a run's output from its cursor on.
pub(super) struct OutputReader {
    run: RunId,
    secrets: Secrets,
    /// It may be ahead of the log's, by frames that gave nothing to record. Reading those again does no harm.
    cursor: Cursor,
    /// Whether an input was sent, or the driver's state changed, since the last record.
    must_record: bool,
    unfinished: String,
    unfinished_changed: bool,
    /// The offset of the latest frame that showed the model at work, and whether that is news.
    pulse: (Option<u64>, bool),
    /// Each spool's size when it was last found to end in an unfinished frame.
    stalled_at: (Option<u64>, Option<u64>),
    last_raw: Option<Instant>,
}

impl OutputReader {
    pub fn new(run: &Run, secrets: Secrets) -> Self {
        let cursor = run.cursor.clone();
        Self {
            run: run.id.clone(),
            secrets,
            cursor,
            must_record: false,
            unfinished: String::new(),
            unfinished_changed: false,
            pulse: (None, false),
            stalled_at: (None, None),
            last_raw: None,
        }
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    /// The input counts as sent from here on.
    pub fn encode(&mut self, driver: &dyn Driver, number: u64, input: &Input<'_>) -> RunInput {
        self.cursor.inputs_sent = number;
        self.must_record = true;
        // What the driver makes of the frames that it has left unconsumed may depend on this.
        self.stalled_at.0 = None;
        driver.encode(&mut self.cursor.driver, number, input)
    }

    /// The message that is being written, if that has changed since the last call.
    pub fn take_unfinished(&mut self) -> Option<String> {
        std::mem::take(&mut self.unfinished_changed).then(|| self.unfinished.clone())
    }

    /// Whether the model has shown itself at work since the last call.
    pub fn take_pulse(&mut self) -> bool {
        std::mem::take(&mut self.pulse.1)
    }

    /// Whether drawing again at once would read anything.
    pub fn has_more(&self, status: &RunStatus) -> bool {
        self.is_due(status, Spool::Stdout) || self.is_due(status, Spool::Stderr)
    }

    fn is_due(&self, status: &RunStatus, spool: Spool) -> bool {
        let (size, offset, stalled_at) = match spool {
            Spool::Stdout => (
                status.stdout_bytes,
                self.cursor.stdout_offset,
                self.stalled_at.0,
            ),
            Spool::Stderr => (
                status.stderr_bytes,
                self.cursor.stderr_offset,
                self.stalled_at.1,
            ),
        };
        let unread = size.saturating_sub(offset);
        let gathered =
            unread >= WINDOW as u64 || self.last_raw.is_none_or(|last| last.elapsed() >= GATHER);
        unread > 0 && (status.state != RunState::Running || (gathered && stalled_at != Some(size)))
    }

    /// `None` when there is nothing to record yet.
    pub async fn draw(
        &mut self,
        runs: &dyn Runs,
        driver: &dyn Driver,
        status: &RunStatus,
    ) -> Result<Option<Observed>> {
        let stdout_due = self.is_due(status, Spool::Stdout);
        let stderr_due = self.is_due(status, Spool::Stderr);
        let stdout = if stdout_due {
            self.draw_stdout(runs, driver, status).await?
        } else {
            Vec::new()
        };
        let stderr = if stderr_due {
            self.draw_stderr(runs, status).await?
        } else {
            String::new()
        };
        if !stderr.is_empty()
            || stdout
                .iter()
                .any(|observation| matches!(observation, Observation::Wrote(_)))
        {
            self.last_raw = Some(Instant::now());
        }
        let worth_recording =
            std::mem::take(&mut self.must_record) || !stdout.is_empty() || !stderr.is_empty();
        Ok(worth_recording.then_some(Observed { stdout, stderr }))
    }

    async fn draw_stdout(
        &mut self,
        runs: &dyn Runs,
        driver: &dyn Driver,
        status: &RunStatus,
    ) -> Result<Vec<Observation>> {
        let offset = self.cursor.stdout_offset;
        let state = self.cursor.driver.clone();
        let mut window = WINDOW;
        loop {
            let bytes = runs.read(&self.run, Spool::Stdout, offset, window).await?;
            let reaches_end = offset + bytes.len() as u64 >= status.stdout_bytes;
            let at_end = reaches_end && status.state != RunState::Running;
            let whole = self.uncut(&bytes, at_end);
            let reading = driver.read(&mut self.cursor.driver, whole, at_end);
            if reading.consumed == 0 && !reaches_end && window < LONGEST_FRAME {
                window = (window * 4).min(LONGEST_FRAME);
                continue;
            }
            let pulse = reading.pulse.map(|at| offset + at as u64);
            if pulse > self.pulse.0 {
                self.pulse = (pulse, true);
            }
            self.cursor.stdout_offset += reading.consumed as u64;
            self.stalled_at.0 = (reading.consumed == 0).then_some(status.stdout_bytes);
            self.must_record |= self.cursor.driver != state;
            self.unfinished_changed |= reading.unfinished != self.unfinished;
            self.unfinished = reading.unfinished;
            return Ok(reading.observations);
        }
    }

    async fn draw_stderr(&mut self, runs: &dyn Runs, status: &RunStatus) -> Result<String> {
        let offset = self.cursor.stderr_offset;
        let bytes = runs.read(&self.run, Spool::Stderr, offset, WINDOW).await?;
        let at_end =
            offset + bytes.len() as u64 >= status.stderr_bytes && status.state != RunState::Running;
        let (text, consumed) = agent::decode(self.uncut(&bytes, at_end), at_end);
        self.cursor.stderr_offset += consumed as u64;
        self.stalled_at.1 = (consumed == 0).then_some(status.stderr_bytes);
        Ok(text)
    }

    /// A secret that was recorded in two pieces would be masked in neither.
    fn uncut<'a>(&self, bytes: &'a [u8], at_end: bool) -> &'a [u8] {
        if at_end {
            bytes
        } else {
            &bytes[..self.secrets.safe_length(bytes)]
        }
    }

    pub async fn stderr_tail(&self, runs: &dyn Runs, status: &RunStatus) -> Result<String> {
        let from = status.stderr_bytes.saturating_sub(STDERR_TAIL);
        Ok(agent::decode(
            &runs
                .read(&self.run, Spool::Stderr, from, STDERR_TAIL as usize)
                .await?,
            true,
        )
        .0)
    }
}
