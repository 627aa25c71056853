//! The machine that the server runs on.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use async_trait::async_trait;
use flightdeck_domain::boxed;
use tokio::sync::OnceCell;

use super::{
    Contact, Environment, Exec, FileInfo, Host, HostError, Output, Surroundings, files, process,
};
use crate::data_folder::blocking;
use crate::guard;
use crate::runner::{Ledger, Runs};

/// This machine, as a [`Host`].
pub struct LocalHost {
    runs: Arc<dyn Runs>,
    environment: Environment,
    commands: process::Commands,
    /// Why the guard does not work here, if it does not.
    guard_refusal: OnceCell<Option<String>>,
    pub contact: Contact,
    /// Flightdeck's own folders.
    pub private: Vec<PathBuf>,
}

/// What this machine calls itself.
pub fn machine_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// As `uname -sm` prints it.
pub fn platform() -> String {
    let system = rustix::system::uname();
    format!(
        "{} {}",
        system.sysname().to_string_lossy(),
        system.machine().to_string_lossy()
    )
}

impl LocalHost {
    pub fn new(runs: Arc<dyn Runs>, environment: Environment) -> Self {
        let (commands, guard_refusal, contact, private) = Default::default();
        Self {
            runs,
            environment,
            commands,
            guard_refusal,
            contact,
            private,
        }
    }

    /// Ends the commands that an earlier server noted in `folder`, and notes its own there from now on.
    #[boxed]
    pub async fn taking_over(mut self, folder: PathBuf) -> Result<Self, HostError> {
        let take_over = move || {
            Ledger::take_over(&folder).map_err(HostError::io("end the commands in", &folder))
        };
        self.commands.ledger = Some(blocking(take_over).await?);
        Ok(self)
    }
}

/// Does blocking `work` for each path, off the runtime's threads, and stops at the first failure.
async fn for_each<T: Send + 'static>(
    action: &'static str,
    paths: &[PathBuf],
    work: impl Fn(&Path) -> io::Result<T> + Send + 'static,
) -> Result<Vec<T>, HostError> {
    let paths = paths.to_vec();
    let all = move || {
        paths
            .iter()
            .map(|path| work(path).map_err(HostError::io(action, path)))
            .collect()
    };
    tokio::task::spawn_blocking(all)
        .await
        .map_err(|error| HostError::io(action, Path::new("files"))(error.into()))?
}

async fn for_one<T: Default + Send + 'static>(
    action: &'static str,
    path: &Path,
    work: impl Fn(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, HostError> {
    Ok(for_each(action, &[path.to_owned()], work)
        .await?
        .pop()
        .unwrap_or_default())
}

#[async_trait]
impl Host for LocalHost {
    fn environment(&self) -> &Environment {
        &self.environment
    }

    async fn contact(&self) -> Result<Contact, HostError> {
        Ok(self.contact.clone())
    }

    async fn surroundings(&self) -> Result<Surroundings, HostError> {
        let program = super::OwnProgram::at(self.contact.program.clone().into())
            .to_run()
            .to_string_lossy()
            .into_owned();
        let probe = async || match &*program {
            "" => Ok(Some("no `flightdeck` program is known there".into())),
            program => self
                .exec(guard::probe(program))
                .await
                .map(|output| guard::refusal_in(&output)),
        };
        let guard = self
            .guard_refusal
            .get_or_try_init(probe)
            .await?
            .clone()
            .map_or(Ok(program), Err);
        let known = Surroundings::names()
            .filter_map(|name| Some((name.into(), self.environment.get(name)?.into())));
        Ok(Surroundings {
            guard,
            private: self.private.clone(),
            variables: Environment::inherited(known),
            home_checkout: None,
            is_sandboxed: false,
        })
    }

    fn runs(&self) -> &dyn Runs {
        &*self.runs
    }

    async fn exec(&self, command: Exec) -> Result<Output, HostError> {
        process::exec(command, &self.commands).await
    }

    async fn outwait_dropped(&self) {
        self.commands.outwait_dropped().await;
    }

    async fn find_program(
        &self,
        program: &str,
        environment: &Environment,
    ) -> Result<Option<PathBuf>, HostError> {
        let search = environment.get("PATH").map(str::to_owned);
        for_one("find", Path::new(program), move |program| {
            Ok(which::which_in(program, search.as_ref(), "/").ok())
        })
        .await
    }

    fn local_path(&self, path: &Path) -> Option<PathBuf> {
        Some(path.to_owned())
    }

    async fn canonicalize(&self, path: &Path) -> Result<Option<PathBuf>, HostError> {
        for_one("resolve", path, |path| {
            files::present(fs::canonicalize(path))
        })
        .await
    }

    async fn stat_all(&self, paths: &[PathBuf]) -> Result<Vec<Option<FileInfo>>, HostError> {
        for_each("inspect", paths, files::stat).await
    }

    async fn read_all(
        &self,
        paths: &[PathBuf],
        limit: u64,
    ) -> Result<Vec<Option<Vec<u8>>>, HostError> {
        for_each("read", paths, move |path| files::read(path, limit)).await
    }

    async fn read_links(&self, paths: &[PathBuf]) -> Result<Vec<Option<PathBuf>>, HostError> {
        for_each("read the link", paths, |path| Ok(fs::read_link(path).ok())).await
    }

    async fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, HostError> {
        for_one("list", folder, files::list).await
    }

    async fn write(&self, path: &Path, bytes: &[u8]) -> Result<(), HostError> {
        let bytes = bytes.to_vec();
        for_one("write", path, move |path| {
            files::write(path, &bytes, true).map(drop)
        })
        .await
    }

    async fn write_new(&self, path: &Path, bytes: &[u8]) -> Result<bool, HostError> {
        let bytes = bytes.to_vec();
        for_one("create", path, move |path| {
            files::write(path, &bytes, false)
        })
        .await
    }

    async fn create_folder(&self, path: &Path) -> Result<(), HostError> {
        for_one("create", path, |path| fs::create_dir_all(path)).await
    }

    async fn copy(&self, from: &Path, to: &Path, names: &[PathBuf]) -> Result<(), HostError> {
        let from = from.to_owned();
        let to = to.to_owned();
        for_each("copy", names, move |name| {
            files::copy(&from.join(name), &to.join(name))
        })
        .await
        .map(drop)
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<(), HostError> {
        let from = from.to_owned();
        for_one("replace", to, move |to| fs::rename(&from, to)).await
    }

    async fn remove_all(&self, paths: &[PathBuf]) -> Result<(), HostError> {
        for_each("remove", paths, files::remove).await.map(drop)
    }

    async fn remove_empty_folders(&self, folders: &[PathBuf]) -> Result<(), HostError> {
        for_each("remove", folders, files::remove_if_empty)
            .await
            .map(drop)
    }
}
