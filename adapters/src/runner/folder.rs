//! A run's folder: all that a server and a runner say to each other. `docs/runner.md` specifies it.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::process::{ProcessId, RunMark};
use super::{Exit, RunInput, RunSpec, RunState, Spool};

const VERSION: u32 = 1;

/// What the folder asks the runner to start.
pub(super) struct StartRequest {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    pub timeout: Option<Duration>,
}

#[derive(Clone)]
pub(super) struct RunFolder(PathBuf);

impl RunFolder {
    /// Fills the empty folder `path`, which the caller then renames into place.
    pub fn draft(path: &Path, spec: &RunSpec) -> io::Result<()> {
        for inner in ["argv", "input"] {
            DirBuilder::new().mode(0o700).create(path.join(inner))?;
        }
        for (index, argument) in std::iter::once(&spec.program).chain(&spec.args).enumerate() {
            fs::write(path.join(format!("argv/{index}")), argument)?;
        }
        fs::write(
            path.join("cwd"),
            std::path::absolute(&spec.cwd)?.into_os_string().into_vec(),
        )?;
        if let Some(timeout) = spec.timeout {
            fs::write(
                path.join("timeout"),
                format!("{}\n", timeout.as_millis().min(i64::MAX as u128)),
            )?;
        }
        let folder = Self(path.to_owned());
        folder.publish("mark", &[format!("{}\n", RunMark::random()).as_bytes()])?;
        folder
            .publish("version", &[format!("{VERSION}\n").as_bytes()])
            .map(drop)
    }

    /// `None` when there is no such folder.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let folder = Self(path.to_owned());
        match folder.line::<u32>("version")? {
            Some(version) if version > VERSION => Err(io::Error::new(
                ErrorKind::Unsupported,
                format!(
                    "a newer Flightdeck made this run (protocol {version}, and this one knows {VERSION}): upgrade it"
                ),
            )),
            version => Ok(version.map(|_| folder)),
        }
    }

    pub fn order(&self) -> io::Result<StartRequest> {
        let mut args = Vec::new();
        while let Some(argument) =
            if_present(fs::read(self.0.join(format!("argv/{}", args.len() + 1))))?
        {
            args.push(OsString::from_vec(argument));
        }
        Ok(StartRequest {
            program: OsString::from_vec(fs::read(self.0.join("argv/0"))?),
            args,
            cwd: OsString::from_vec(fs::read(self.0.join("cwd"))?).into(),
            timeout: self.line("timeout")?.map(Duration::from_millis),
        })
    }

    pub fn mark(&self) -> io::Result<RunMark> {
        self.line("mark")?.ok_or_else(|| damaged("mark"))
    }

    /// Takes the one right to start the program. It is on disk before this returns, so a power cut cannot undo it.
    pub fn claim(&self, runner: &ProcessId) -> io::Result<bool> {
        let won = self.publish("pid", &[format!("{runner}\n").as_bytes()])?;
        for folder in self.0.ancestors().take(2) {
            File::open(folder)?.sync_all()?;
        }
        Ok(won)
    }

    pub fn runner(&self) -> io::Result<Option<ProcessId>> {
        self.line("pid")
    }

    pub fn state(&self) -> io::Result<RunState> {
        if let Some(exit) = self.line("exit")? {
            return Ok(RunState::Ended(exit));
        }
        Ok(match self.runner()? {
            None => RunState::Absent,
            Some(runner) if runner.is_alive()? => RunState::Running,
            // The runner may have written its exit since the first look.
            Some(_) => self.line("exit")?.map_or(RunState::Lost, RunState::Ended),
        })
    }

    pub fn record_exit(&self, exit: &Exit) -> io::Result<()> {
        let line = match exit {
            Exit::Code(code) => format!("code {code}"),
            Exit::Signal(signal) => format!("signal {signal}"),
            Exit::Stopped => "stopped".into(),
            Exit::TimedOut => "timed-out".into(),
            Exit::Overflowed => "overflowed".into(),
            Exit::NotStarted {
                reason,
                missing: true,
            } => format!("missing {reason}"),
            Exit::NotStarted {
                reason,
                missing: false,
            } => format!("not-started {reason}"),
        };
        self.publish("exit", &[line.as_bytes(), b"\n"]).map(drop)
    }

    pub fn request_stop(&self) -> io::Result<()> {
        // A second name for a file that exists takes no space, so a run that filled the disk can still be stopped.
        match fs::hard_link(self.0.join("version"), self.0.join("stop")) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
    }

    /// Also true once the folder is deleted, since nobody could read the run's output or stop it any more.
    pub fn should_stop(&self) -> bool {
        self.0.join("stop").exists() || matches!(self.0.join("pid").try_exists(), Ok(false))
    }

    /// False if that number is taken.
    pub fn queue_input(&self, number: u64, input: &RunInput) -> io::Result<bool> {
        let header = if input.last { b"last\n" } else { b"more\n" };
        self.publish(&format!("input/{number}"), &[header, &input.bytes])
    }

    /// The bytes of input `number` and whether it is the last, once it has been queued.
    pub fn input(&self, number: u64) -> io::Result<Option<(impl Read + use<>, bool)>> {
        let Some(file) = if_present(File::open(self.0.join(format!("input/{number}"))))? else {
            return Ok(None);
        };
        let mut bytes = BufReader::new(file);
        let mut header = String::new();
        bytes.read_line(&mut header)?;
        Ok(Some((bytes, header == "last\n")))
    }

    pub fn spool(&self, spool: Spool) -> PathBuf {
        self.0.join(match spool {
            Spool::Stdout => "stdout",
            Spool::Stderr => "stderr",
        })
    }

    pub fn spool_size(&self, spool: Spool) -> io::Result<u64> {
        Ok(if_present(fs::metadata(self.spool(spool)))?.map_or(0, |file| file.len()))
    }

    pub fn read_spool(&self, spool: Spool, offset: u64, limit: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(mut file) = if_present(File::open(self.spool(spool)))? {
            let length = file
                .metadata()?
                .len()
                .saturating_sub(offset)
                .min(limit as u64);
            bytes.reserve_exact(length as usize);
            file.seek(SeekFrom::Start(offset))?;
            file.take(length).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    /// Where the runner's own stderr goes.
    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    /// Makes `name` appear whole, unless it exists. Says whether this call made it.
    fn publish(&self, name: &str, parts: &[&[u8]]) -> io::Result<bool> {
        let path = self.0.join(name);
        if path.exists() {
            return Ok(false);
        }
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        parts.iter().try_for_each(|part| draft.write_all(part))?;
        draft.as_file().sync_data()?;
        match draft.persist_noclobber(path) {
            Ok(_) => Ok(true),
            Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(refusal) => Err(refusal.error),
        }
    }

    fn line<T: FromStr>(&self, name: &str) -> io::Result<Option<T>> {
        let text = if_present(fs::read_to_string(self.0.join(name)))?;
        text.map(|text| text.trim_end().parse().map_err(|_| damaged(name)))
            .transpose()
    }
}

/// Reads the line of an `exit` file.
impl FromStr for Exit {
    type Err = ();

    fn from_str(line: &str) -> Result<Self, ()> {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("code", code) => code.parse().map(Self::Code).map_err(drop),
            ("signal", signal) => signal.parse().map(Self::Signal).map_err(drop),
            ("stopped", _) => Ok(Self::Stopped),
            ("timed-out", _) => Ok(Self::TimedOut),
            ("overflowed", _) => Ok(Self::Overflowed),
            ("missing", reason) => Ok(Self::NotStarted {
                reason: reason.into(),
                missing: true,
            }),
            ("not-started", reason) => Ok(Self::NotStarted {
                reason: reason.into(),
                missing: false,
            }),
            _ => Err(()),
        }
    }
}

pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn damaged(name: &str) -> io::Error {
    io::Error::new(
        ErrorKind::InvalidData,
        format!("its `{name}` file is damaged"),
    )
}
