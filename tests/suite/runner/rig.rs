//! A real runner for a test to drive.

use std::fs;
use std::path::{Path, PathBuf};

use flightdeck_adapters::host::Environment;
use flightdeck_adapters::runner::{LocalRuns, RunInput, RunSpec, RunState, Runs, Spool};
use flightdeck_domain::RunId;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub use crate::fixture::{PROGRAM, until};

/// One run in a folder of its own.
pub struct Rig {
    pub folder: TempDir,
    pub runs: LocalRuns,
    pub run: RunId,
}

impl Rig {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            runs: LocalRuns::new(folder.path().join("runs"), PROGRAM.into()),
            run: "run_1".into(),
            folder,
        }
    }

    pub async fn running(script: &str) -> Self {
        let rig = Self::new();
        rig.start(script).await;
        rig
    }

    pub async fn start(&self, script: &str) {
        self.runs
            .start(&self.run, &shell(script, self.folder.path()))
            .await
            .unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn run_file(&self, name: &str) -> PathBuf {
        self.path("runs").join(self.run.as_str()).join(name)
    }

    pub fn runner(&self) -> Pid {
        pid(fs::read_to_string(self.run_file("pid"))
            .unwrap()
            .split(' ')
            .next()
            .unwrap())
    }

    pub async fn send(&self, number: u64, text: &str, last: bool) {
        self.runs
            .send(
                &self.run,
                number,
                &RunInput {
                    bytes: text.into(),
                    last,
                },
            )
            .await
            .unwrap();
    }

    pub async fn state(&self) -> RunState {
        self.runs.status(&self.run).await.unwrap().state
    }

    pub async fn outcome(&self) -> RunState {
        until("the run is over", async || {
            self.state().await != RunState::Running
        })
        .await;
        self.state().await
    }

    pub async fn output(&self, spool: Spool) -> String {
        String::from_utf8(
            self.runs
                .read(&self.run, spool, 0, usize::MAX)
                .await
                .unwrap(),
        )
        .unwrap()
    }

    pub async fn wait_for_output(&self, text: &str) {
        until(text, async || {
            self.output(Spool::Stdout).await.contains(text)
        })
        .await;
    }

    pub async fn kill_runner(&self) {
        kill_process(self.runner(), Signal::KILL).unwrap();
        assert_eq!(self.outcome().await, RunState::Lost);
    }

    /// Starts a run that is over, and takes back its claim: what a server leaves when it dies before the runner starts.
    pub async fn unclaimed(script: &str) -> Self {
        let rig = Self::running(script).await;
        rig.outcome().await;
        for file in [
            rig.run_file("pid"),
            rig.run_file("exit"),
            rig.path("starts"),
        ] {
            fs::remove_file(file).unwrap();
        }
        rig
    }
}

/// Even after a failed test, no process is left to write into the folder as it is deleted.
impl Drop for Rig {
    fn drop(&mut self) {
        let stop = || {
            tokio::runtime::Builder::new_current_thread()
                .build()
                .unwrap()
                .block_on(self.runs.stop(&self.run))
        };
        // On a thread of its own, since a runtime cannot be entered from within another.
        std::thread::scope(|scope| drop(scope.spawn(stop)));
    }
}

pub fn shell(script: &str, cwd: &Path) -> RunSpec {
    let environment = Environment::default().with("PATH", "/usr/bin:/bin");
    RunSpec {
        program: "sh".into(),
        args: vec!["-c".into(), script.into()],
        cwd: cwd.into(),
        environment,
        timeout: None,
    }
}

pub fn pid(text: &str) -> Pid {
    Pid::from_raw(text.trim().parse().unwrap()).unwrap()
}
