//! What can be asked of a host, as data. Workers speak this, so a change here needs a new [`super::Hello::PROTOCOL`].

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use flightdeck_domain::{ConversationId, RunId, boxed};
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
pub enum HostRequest {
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

/// What a host replies to a [`HostRequest`].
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
#[boxed]
pub async fn carry_out(host: &dyn Host, order: HostRequest) -> Result<Answer, HostError> {
    let runs = host.runs();
    let done = |()| Answer::Done;
    let found = |path: Option<PathBuf>| Answer::Path(path.as_deref().map(Into::into));
    match order {
        HostRequest::Contact => host.contact().await.map(Answer::Contact),
        HostRequest::Surroundings => host.surroundings().await.map(Answer::Surroundings),
        HostRequest::Exec(exec) => host
            .exec(Exec {
                environment: host.environment_for(&exec.environment),
                ..exec
            })
            .await
            .map(Answer::Output),
        HostRequest::OutwaitDropped => {
            host.outwait_dropped().await;
            Ok(Answer::Done)
        }
        HostRequest::FindProgram(program) => host
            .find_program(&program, host.environment())
            .await
            .map(found),
        HostRequest::Canonicalize(path) => host.canonicalize(path.path()).await.map(found),
        HostRequest::Stat(all) => host.stat_all(&paths(all)).await.map(Answer::Infos),
        HostRequest::Read(all, limit) => {
            let contents = host.read_all(&paths(all), limit).await?;
            Ok(Answer::Contents(
                contents
                    .into_iter()
                    .map(|content| content.map(Bytes))
                    .collect(),
            ))
        }
        HostRequest::ReadLinks(all) => {
            let targets = host.read_links(&paths(all)).await?;
            Ok(Answer::Contents(
                targets
                    .iter()
                    .map(|target| target.as_deref().map(Into::into))
                    .collect(),
            ))
        }
        HostRequest::List(folder) => Ok(Answer::Names(
            host.list(folder.path())
                .await?
                .iter()
                .map(|name| Bytes::from(&**name))
                .collect(),
        )),
        HostRequest::Write(path, bytes) => host.write(path.path(), &bytes.0).await.map(done),
        HostRequest::WriteNew(path, bytes) => host
            .write_new(path.path(), &bytes.0)
            .await
            .map(Answer::Flag),
        HostRequest::CreateFolder(path) => host.create_folder(path.path()).await.map(done),
        HostRequest::Copy { from, to, names } => host
            .copy(from.path(), to.path(), &paths(names))
            .await
            .map(done),
        HostRequest::Rename { from, to } => host.rename(from.path(), to.path()).await.map(done),
        HostRequest::Remove(all) => host.remove_all(&paths(all)).await.map(done),
        HostRequest::RemoveEmpty(all) => host.remove_empty_folders(&paths(all)).await.map(done),
        HostRequest::Start(run, spec) => runs
            .start(
                &run,
                &RunSpec {
                    environment: host.environment_for(&spec.environment),
                    ..spec
                },
            )
            .await
            .map(done),
        HostRequest::Status(run) => runs.status(&run).await.map(Answer::Status),
        HostRequest::Send { run, number, input } => runs.send(&run, number, &input).await.map(done),
        HostRequest::Append { run, from, bytes } => {
            runs.append(&run, from, &bytes.0).await.map(Answer::Number)
        }
        HostRequest::ReadSpool {
            run,
            spool,
            offset,
            limit,
        } => Ok(Answer::Bytes(Bytes(
            runs.read(&run, spool, offset, limit).await?,
        ))),
        HostRequest::Stop(run) => runs.stop(&run).await.map(done),
        HostRequest::Discard(run) => runs.discard(&run).await.map(done),
        HostRequest::ListRuns => runs.list().await.map(Answer::Runs),
        HostRequest::Unfinished { .. } => Err(HostError::garbled()),
    }
}
