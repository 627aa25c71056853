//! Hosts that are reached by messages. An [`HostRequest`] is one call to a host, and a [`Carrier`] takes it there.

mod fence;
mod fenced_try;
mod link;
mod request;
mod roots;
mod wire;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use async_trait::async_trait;
use flightdeck_domain::RunId;

pub use self::fence::Fence;
pub use self::fenced_try::FencedTry;
pub use self::link::{Link, Request, serve};
pub use self::request::{Answer, Bytes, HostRequest, carry_out};
pub use self::wire::{LARGEST_MESSAGE, Wire, dial};
pub use self::worker::{Hello, Welcome, Worker};
use crate::host::{Contact, Environment, Exec, FileInfo, Host, HostError, Output, Surroundings};
use crate::runner::{RunInput, RunSpec, RunStatus, Runs, Spool};

/// A way to get a request to a host and its answer back.
#[async_trait]
pub trait Carrier: Send + Sync {
    /// `epoch` is that of the leader whose reconciler asks. The host refuses one that has been succeeded.
    async fn carry(&self, epoch: Option<u64>, order: HostRequest) -> Result<Answer, HostError>;
}

/// Another machine, as a host whose every call goes through a [`Carrier`].
pub struct RemoteHost<C>(pub C);

impl<C: Carrier> RemoteHost<C> {
    async fn send_order(&self, order: HostRequest) -> Result<Answer, HostError> {
        let Some(fenced_try) = FencedTry::current() else {
            return self.0.carry(None, order).await;
        };
        fenced_try.go_on()?;
        self.0
            .carry(Some(fenced_try.epoch), order)
            .await
            .inspect_err(|error| fenced_try.note(error))
    }

    async fn have_done(&self, order: HostRequest) -> Result<(), HostError> {
        self.send_order(order).await.map(drop)
    }
}

/// Sends a request, and takes its answer apart.
macro_rules! ask {
    ($host:ident, $order:expr, $answer:ident) => {
        match $host.send_order($order).await? {
            Answer::$answer(value) => value,
            _ => return Err(HostError::garbled()),
        }
    };
}

fn all(paths: &[PathBuf]) -> Vec<Bytes> {
    paths.iter().map(|path| Bytes::from(&**path)).collect()
}

#[async_trait]
impl<C: Carrier> Host for RemoteHost<C> {
    fn environment(&self) -> &Environment {
        static NONE: LazyLock<Environment> = LazyLock::new(Environment::default);
        &NONE
    }

    /// A caller's PATH and HOME mean nothing there, and its keys are not for that machine.
    fn environment_for(&self, _: &Environment) -> Environment {
        Environment::default()
    }

    async fn contact(&self) -> Result<Contact, HostError> {
        Ok(ask!(self, HostRequest::Contact, Contact))
    }

    async fn surroundings(&self) -> Result<Surroundings, HostError> {
        Ok(ask!(self, HostRequest::Surroundings, Surroundings))
    }

    fn runs(&self) -> &dyn Runs {
        self
    }

    async fn exec(&self, command: Exec) -> Result<Output, HostError> {
        Ok(ask!(self, HostRequest::Exec(command), Output))
    }

    async fn outwait_dropped(&self) {
        // A host that cannot be asked ends them before it takes the next order.
        let _ = self.have_done(HostRequest::OutwaitDropped).await;
    }

    async fn find_program(
        &self,
        program: &str,
        _: &Environment,
    ) -> Result<Option<PathBuf>, HostError> {
        Ok(ask!(self, HostRequest::FindProgram(program.into()), Path).map(Into::into))
    }

    fn local_path(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    async fn canonicalize(&self, path: &Path) -> Result<Option<PathBuf>, HostError> {
        Ok(ask!(self, HostRequest::Canonicalize(path.into()), Path).map(Into::into))
    }

    async fn stat_all(&self, paths: &[PathBuf]) -> Result<Vec<Option<FileInfo>>, HostError> {
        Ok(if paths.is_empty() {
            Vec::new()
        } else {
            ask!(self, HostRequest::Stat(all(paths)), Infos)
        })
    }

    async fn read_all(
        &self,
        paths: &[PathBuf],
        limit: u64,
    ) -> Result<Vec<Option<Vec<u8>>>, HostError> {
        let found = if paths.is_empty() {
            Vec::new()
        } else {
            ask!(self, HostRequest::Read(all(paths), limit), Contents)
        };
        Ok(found.into_iter().map(|content| Some(content?.0)).collect())
    }

    async fn read_links(&self, paths: &[PathBuf]) -> Result<Vec<Option<PathBuf>>, HostError> {
        let found = if paths.is_empty() {
            Vec::new()
        } else {
            ask!(self, HostRequest::ReadLinks(all(paths)), Contents)
        };
        Ok(found
            .into_iter()
            .map(|target| target.map(Into::into))
            .collect())
    }

    async fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, HostError> {
        Ok(ask!(self, HostRequest::List(folder.into()), Names)
            .into_iter()
            .map(Into::into)
            .collect())
    }

    async fn write(&self, path: &Path, bytes: &[u8]) -> Result<(), HostError> {
        self.have_done(HostRequest::Write(path.into(), Bytes(bytes.into())))
            .await
    }

    async fn write_new(&self, path: &Path, bytes: &[u8]) -> Result<bool, HostError> {
        Ok(ask!(
            self,
            HostRequest::WriteNew(path.into(), Bytes(bytes.into())),
            Flag
        ))
    }

    async fn create_folder(&self, path: &Path) -> Result<(), HostError> {
        self.have_done(HostRequest::CreateFolder(path.into())).await
    }

    async fn copy(&self, from: &Path, to: &Path, names: &[PathBuf]) -> Result<(), HostError> {
        self.have_done(HostRequest::Copy {
            from: from.into(),
            to: to.into(),
            names: all(names),
        })
        .await
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<(), HostError> {
        self.have_done(HostRequest::Rename {
            from: from.into(),
            to: to.into(),
        })
        .await
    }

    async fn remove_all(&self, paths: &[PathBuf]) -> Result<(), HostError> {
        self.have_done(HostRequest::Remove(all(paths))).await
    }

    async fn remove_empty_folders(&self, folders: &[PathBuf]) -> Result<(), HostError> {
        self.have_done(HostRequest::RemoveEmpty(all(folders))).await
    }
}

#[async_trait]
impl<C: Carrier> Runs for RemoteHost<C> {
    async fn start(&self, run: &RunId, spec: &RunSpec) -> Result<(), HostError> {
        self.have_done(HostRequest::Start(run.clone(), spec.clone()))
            .await
    }

    async fn status(&self, run: &RunId) -> Result<RunStatus, HostError> {
        Ok(ask!(self, HostRequest::Status(run.clone()), Status))
    }

    async fn send(&self, run: &RunId, number: u64, input: &RunInput) -> Result<(), HostError> {
        self.have_done(HostRequest::Send {
            run: run.clone(),
            number,
            input: input.clone(),
        })
        .await
    }

    async fn append(&self, run: &RunId, from: u64, bytes: &[u8]) -> Result<u64, HostError> {
        Ok(ask!(
            self,
            HostRequest::Append {
                run: run.clone(),
                from,
                bytes: Bytes(bytes.into())
            },
            Number
        ))
    }

    async fn read(
        &self,
        run: &RunId,
        spool: Spool,
        offset: u64,
        limit: usize,
    ) -> Result<Vec<u8>, HostError> {
        Ok(ask!(
            self,
            HostRequest::ReadSpool {
                run: run.clone(),
                spool,
                offset,
                limit
            },
            Bytes
        )
        .0)
    }

    async fn stop(&self, run: &RunId) -> Result<(), HostError> {
        self.have_done(HostRequest::Stop(run.clone())).await
    }

    async fn discard(&self, run: &RunId) -> Result<(), HostError> {
        self.have_done(HostRequest::Discard(run.clone())).await
    }

    async fn list(&self) -> Result<Vec<RunId>, HostError> {
        Ok(ask!(self, HostRequest::ListRuns, Runs))
    }
}
