//! The guard: what the operating system keeps a program from reading and writing.
//!
//! A guarded command is `flightdeck guard RULES PROGRAM…`, which changes its own view of the files and then becomes the
//! program. So it has the program's process id and pipes, and runs on any host that has Flightdeck.

#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespace;
mod sandbox;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use flightdeck_domain::boxed;
use serde::{Deserialize, Serialize};

pub use self::sandbox::Sandbox;
use crate::host::{Exec, Host, HostError, Output};
use crate::runner::RunSpec;

/// The one file in a folder that the guard hides.
const HIDDEN_MARK: &str = ".hidden-by-flightdeck";
/// In place of the rules, this tries each kind of mount and runs nothing.
const PROBE: &str = "--probe";
/// A shell's codes for a program that cannot be run, and one that is not there.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Of two rules, the one about the deeper folder wins. One about a folder that does not exist is passed over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rule {
    /// It looks empty, and cannot be written.
    Hide(PathBuf),
    ReadOnly(PathBuf),
    /// It is as the user has it.
    Open(PathBuf),
    /// `at` shows `folder`, in place of its own files.
    Show {
        folder: PathBuf,
        at: PathBuf,
    },
    /// `at` shows `folder`, under the files of `layer/patched`. What is written there goes to `layer`.
    Lend {
        folder: PathBuf,
        layer: PathBuf,
        at: PathBuf,
    },
    /// It is an empty folder in memory, which can be written.
    Scratch(PathBuf),
    /// All that no other rule opens is read-only or hidden, and the network is closed.
    Sandbox(Sandbox),
}

/// The rules that a program is started under.
#[derive(Clone, Debug)]
pub struct Guard {
    /// The `flightdeck` program on the host.
    program: String,
    rules: Vec<Rule>,
}

impl Guard {
    pub fn new(program: String) -> Self {
        Self {
            program,
            rules: Vec::new(),
        }
    }

    pub fn with(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        self.rules.extend(rules);
        self
    }

    pub fn without(mut self, rule: &Rule) -> Self {
        self.rules.retain(|kept| kept != rule);
        self
    }

    /// The words that go before a program and its arguments.
    pub fn prefix(&self) -> [String; 3] {
        // A path that is not UTF-8 gives no rules that can be read, so the program does not start.
        [
            self.program.clone(),
            "guard".into(),
            serde_json::to_string(&self.rules).unwrap_or_default(),
        ]
    }

    pub fn around(&self, exec: Exec) -> Exec {
        let [program, verb, rules] = self.prefix();
        let args = [verb, rules, exec.program]
            .into_iter()
            .map(OsString::from)
            .chain(exec.args)
            .collect();
        Exec {
            program,
            args,
            ..exec
        }
    }

    pub fn around_run(&self, spec: RunSpec) -> RunSpec {
        let [program, verb, rules] = self.prefix();
        RunSpec {
            program,
            args: [verb, rules, spec.program]
                .into_iter()
                .chain(spec.args)
                .collect(),
            ..spec
        }
    }
}

/// The command that finds out whether `program` can guard anything on its host.
pub(crate) fn probe(program: &str) -> Exec {
    Exec {
        args: vec!["guard".into(), PROBE.into()],
        ..Exec::new(program, "/", Default::default())
    }
}

/// Why `guard` cannot be made a sandbox on `host`, which takes more of the system.
#[boxed]
pub async fn sandbox_refusal(host: &dyn Host, guard: Guard) -> Result<Option<String>, HostError> {
    let idle = Exec {
        args: vec!["-c".into(), ":".into()],
        ..Exec::new("/bin/sh", "/", Default::default())
    };
    let output = host
        .exec(guard.with([Rule::Sandbox(Sandbox::default())]).around(idle))
        .await?;
    let said = String::from_utf8_lossy(&output.stderr);
    Ok((output.code != Some(0))
        .then(|| flightdeck_domain::headline(said.trim_start_matches("error: "), 200)))
}

/// Why the guard does not work, if what the [`probe`] gave says so.
pub(crate) fn refusal_in(output: &Output) -> Option<String> {
    let said = String::from_utf8_lossy(&output.stdout);
    match said.trim() {
        _ if output.code == Some(0) => None,
        "" => Some("its `flightdeck` has no guard, and needs an upgrade".into()),
        said => Some(flightdeck_domain::headline(said, 200)),
    }
}

/// Whether this process is under a guard that hides `folder`.
pub fn hides(folder: &Path) -> bool {
    folder
        .ancestors()
        .any(|folder| folder.join(HIDDEN_MARK).exists())
}

/// What `flightdeck guard` does. If a rule cannot be kept, the program is not run.
pub fn main(rules: &OsString, command: &[OsString]) -> ExitCode {
    let Some((program, args)) = command.split_first() else {
        let tried = if rules == PROBE {
            try_out()
        } else {
            Err(io::Error::other("no program is named"))
        };
        return tried
            .inspect_err(|error| println!("{error}"))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    };
    let entered = sandbox::serve_as(rules, command).unwrap_or_else(|| {
        serde_json::from_slice(rules.as_encoded_bytes())
            .map_err(io::Error::from)
            .and_then(|rules| enter(rules, command))
    });
    match entered {
        Ok(Some(code)) => code,
        Ok(None) => cannot_run(program, &Command::new(program).args(args).exec()),
        Err(error) => {
            eprintln!("error: the guard cannot be set up: {error}");
            ExitCode::from(CANNOT_RUN)
        }
    }
}

fn cannot_run(program: &OsString, error: &io::Error) -> ExitCode {
    eprintln!("cannot run `{}`: {error}", program.display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound {
        NOT_FOUND
    } else {
        CANNOT_RUN
    })
}

#[cfg(target_os = "linux")]
fn enter(rules: Vec<Rule>, command: &[OsString]) -> io::Result<Option<ExitCode>> {
    // A sandbox runs the program as a child, and gives its exit code.
    if let Some(Rule::Sandbox(sandbox)) = rules
        .iter()
        .find(|rule| matches!(rule, Rule::Sandbox(_)))
        .cloned()
    {
        return sandbox::run(&sandbox, rules, command).map(Some);
    }
    namespace::enter(nix::sched::CloneFlags::empty())?;
    mounts::apply(rules, &[])?;
    namespace::lock().map(|()| None)
}

#[cfg(target_os = "linux")]
fn try_out() -> io::Result<()> {
    namespace::enter(nix::sched::CloneFlags::empty())
        .and_then(|()| mounts::try_out())
        .and_then(|()| namespace::lock())
}

#[cfg(not(target_os = "linux"))]
fn enter(_: Vec<Rule>, _: &[OsString]) -> io::Result<Option<ExitCode>> {
    try_out().map(|()| None)
}

#[cfg(not(target_os = "linux"))]
fn try_out() -> io::Result<()> {
    Err(io::Error::other("the guard needs Linux"))
}
