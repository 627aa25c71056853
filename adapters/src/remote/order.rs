//! What can be asked of a host, as data. Workers speak this, so a change here needs a new [`super::Hello::PROTOCOL`].

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use flightdeck_domain::{ConversationId, RunId};
use serde::{Deserialize, Serialize};

use crate::host::{Contact, Exec, FileInfo, Host, HostError, Output, Surroundings};
use crate::runner::{RunInput, RunSpec, RunStatus, Spool};

/// A file's content, or its path, which need not be UTF-8.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bytes(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl Bytes {
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }
}

impl From<&Path> for Bytes {
    fn from(path: &Path) -> Self {
        Self(path.as_os_str().as_bytes().into())
    }
}

impl From<Bytes> for PathBuf {
    fn from(bytes: Bytes) -> Self {
        OsString::from_vec(bytes.0).into()
    }
}

/// Each is a method of [`Host`] or of its runs.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Contact,
    Surroundings,
    Exec(Exec),
    OutwaitDropped,
    FindProgram(String),
    Canonicalize(Bytes),
    Stat(Vec<Bytes>),
    Read(Vec<Bytes>, u64),
    ReadLinks(Vec<Bytes>),
    List(Bytes),
    Write(Bytes, Bytes),
    WriteNew(Bytes, Bytes),
    CreateFolder(Bytes),
    Copy {
        from: Bytes,
        to: Bytes,
        names: Vec<Bytes>,
    },
    Rename {
        from: Bytes,
        to: Bytes,
    },
    Remove(Vec<Bytes>),
    RemoveEmpty(Vec<Bytes>),
    Start(RunId, RunSpec),
    Status(RunId),
    Send {
        run: RunId,
        number: u64,
        input: RunInput,
    },
    Append {
        run: RunId,
        from: u64,
        bytes: Bytes,
    },
    ReadSpool {
        run: RunId,
        spool: Spool,
        offset: u64,
        limit: usize,
    },
    Stop(RunId),
    Discard(RunId),
    ListRuns,
    /// For a server: the message that an agent is writing, once that is not `known`.
    Unfinished {
        conversation: ConversationId,
        known: String,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Done,
    Contact(Contact),
    Surroundings(Surroundings),
    Output(Output),
    Path(Option<Bytes>),
    Infos(Vec<Option<FileInfo>>),
    Contents(Vec<Option<Bytes>>),
    Names(Vec<Bytes>),
    Flag(bool),
    Number(u64),
    Status(RunStatus),
    Bytes(Bytes),
    Runs(Vec<RunId>),
}

fn paths(all: Vec<Bytes>) -> Vec<PathBuf> {
    all.into_iter().map(Into::into).collect()
}

/// A program gets the host's own environment, under what the order brings.
pub async fn carry_out(host: &dyn Host, order: Order) -> Result<Answer, HostError> {
    let (runs, done) = (host.runs(), |()| Answer::Done);
    let found = |path: Option<PathBuf>| Answer::Path(path.as_deref().map(Into::into));
    match order {
        Order::Contact => host.contact().await.map(Answer::Contact),
        Order::Surroundings => host.surroundings().await.map(Answer::Surroundings),
        Order::Exec(exec) => {
            host.exec(Exec { environment: host.environment_for(&exec.environment), ..exec }).await.map(Answer::Output)
        }
        Order::OutwaitDropped => {
            host.outwait_dropped().await;
            Ok(Answer::Done)
        }
        Order::FindProgram(program) => host.find_program(&program, host.environment()).await.map(found),
        Order::Canonicalize(path) => host.canonicalize(path.path()).await.map(found),
        Order::Stat(all) => host.stat_all(&paths(all)).await.map(Answer::Infos),
        Order::Read(all, limit) => {
            let contents = host.read_all(&paths(all), limit).await?;
            Ok(Answer::Contents(contents.into_iter().map(|content| content.map(Bytes)).collect()))
        }
        Order::ReadLinks(all) => {
            let targets = host.read_links(&paths(all)).await?;
            Ok(Answer::Contents(targets.iter().map(|target| target.as_deref().map(Into::into)).collect()))
        }
        Order::List(folder) => {
            Ok(Answer::Names(host.list(folder.path()).await?.iter().map(|name| Bytes::from(&**name)).collect()))
        }
        Order::Write(path, bytes) => host.write(path.path(), &bytes.0).await.map(done),
        Order::WriteNew(path, bytes) => host.write_new(path.path(), &bytes.0).await.map(Answer::Flag),
        Order::CreateFolder(path) => host.create_folder(path.path()).await.map(done),
        Order::Copy { from, to, names } => host.copy(from.path(), to.path(), &paths(names)).await.map(done),
        Order::Rename { from, to } => host.rename(from.path(), to.path()).await.map(done),
        Order::Remove(all) => host.remove_all(&paths(all)).await.map(done),
        Order::RemoveEmpty(all) => host.remove_empty_folders(&paths(all)).await.map(done),
        Order::Start(run, spec) => {
            runs.start(&run, &RunSpec { environment: host.environment_for(&spec.environment), ..spec }).await.map(done)
        }
        Order::Status(run) => runs.status(&run).await.map(Answer::Status),
        Order::Send { run, number, input } => runs.send(&run, number, &input).await.map(done),
        Order::Append { run, from, bytes } => runs.append(&run, from, &bytes.0).await.map(Answer::Number),
        Order::ReadSpool { run, spool, offset, limit } => {
            Ok(Answer::Bytes(Bytes(runs.read(&run, spool, offset, limit).await?)))
        }
        Order::Stop(run) => runs.stop(&run).await.map(done),
        Order::Discard(run) => runs.discard(&run).await.map(done),
        Order::ListRuns => runs.list().await.map(Answer::Runs),
        Order::Unfinished { .. } => Err(HostError::garbled()),
    }
}
