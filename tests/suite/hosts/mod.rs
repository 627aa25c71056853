//! Work on other machines: a real OpenSSH server, real workers and several real servers, all on loopback.

mod away;
mod calls;
pub mod cluster;
mod conformance;
pub mod relay;
mod ssh;
mod sshd;
mod sync;
mod terminals;
mod workers;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use self::relay::Relay;
pub use self::sshd::{Sshd, libraries_in};
use crate::fixture::{Deck, PROGRAM, safe_path, until};
use crate::spoken::{ok, text};

/// It would leave a file named `run`, or split in two, wherever it was not treated as text.
const AWKWARD: &str = r#"it's "a" $(touch run) `touch run` ; b"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Local,
    Ssh,
    Worker,
}

/// Makes a test of each `async fn name(kind: Kind)` for each kind of host.
macro_rules! on_every_host {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            $crate::hosts::on_every_host!(@ $case: local Local ssh Ssh worker Worker);
        }
    )*};
    (@ $case:ident: $($name:ident $kind:ident)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            super::$case($crate::hosts::Kind::$kind).await;
        }
    )*};
}
pub(crate) use on_every_host;

/// A folder that any user can write to. It is not under TMPDIR, which may be closed to others.
pub fn open_folder() -> TempDir {
    let folder = tempfile::Builder::new()
        .prefix("flightdeck-host.")
        .tempdir_in("/tmp")
        .unwrap();
    open_to_all(folder.path());
    folder
}

fn open_to_all(path: &Path) {
    fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
}

/// Not by a symlink, since the folders on its way may be closed to an SSH host's user.
pub fn install(program: &Path, at: &Path) {
    fs::create_dir_all(at.parent().unwrap()).unwrap();
    fs::hard_link(program, at)
        .or_else(|_| fs::copy(program, at).map(drop))
        .unwrap();
}

/// `flightdeck worker`, with a cleared environment and an empty home.
pub struct Worker {
    pub root: PathBuf,
    command: std::process::Command,
    process: Child,
    folder: TempDir,
}

impl Worker {
    fn start(name: &str, token: &str, flags: &[&str]) -> Self {
        let folder = open_folder();
        let root = folder.path().join(AWKWARD);
        let home = folder.path().join("home");
        [&root, &home]
            .into_iter()
            .for_each(|it| fs::create_dir(it).unwrap());
        let mut command = std::process::Command::new(PROGRAM);
        command
            .args(["worker", "--name", name, "--root"])
            .arg(&root)
            .args(flags)
            .current_dir(&home)
            .env_clear();
        command.env(
            "PATH",
            format!("{}:{}", folder.path().join("bin").display(), safe_path()),
        );
        command.envs([("FLIGHTDECK_TOKEN", token), ("GIT_CONFIG_NOSYSTEM", "1")]);
        command
            .env("HOME", home)
            .env("SANDBOX", &root)
            .env("FLIGHTDECK_DATA_DIR", folder.path().join("data"));
        command
            .stdin(Stdio::null())
            .stderr(fs::File::create(folder.path().join("log")).unwrap());
        Self {
            process: command.spawn().unwrap(),
            command,
            root,
            folder,
        }
    }

    /// Enrols one, and waits until it has joined.
    pub async fn join(deck: &Deck, name: &str, flags: &[&str]) -> Self {
        let worker = Self::start(
            name,
            text(&ok(deck, &["host", "enrol", name]).await["secret"]),
            flags,
        );
        until_reached(deck, name, true).await;
        worker
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn kill(&mut self) {
        let _ = self.process.kill();
        self.process.wait().unwrap();
    }

    fn restart(&mut self) {
        self.kill();
        self.process = self.command.spawn().unwrap();
    }

    /// What it said, once it has given up.
    async fn refusal(&mut self) -> String {
        until("the worker ends", async || {
            self.process.try_wait().unwrap().is_some()
        })
        .await;
        assert_eq!(self.process.wait().unwrap().code(), Some(1));
        self.log()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- a worker's log ---\n{}", self.log());
        }
        stop_runs_under(self.folder.path());
    }
}

/// Ends the runs that would outlive a test. Each runner takes a file named `stop` as an order, or SIGTERM.
fn stop_runs_under(folder: &Path) {
    let find = std::process::Command::new("find")
        .arg(folder)
        .args(["-path", "*/runs/*/pid"])
        .output()
        .unwrap();
    for claim in String::from_utf8_lossy(&find.stdout).lines().map(Path::new) {
        let pid = fs::read_to_string(claim)
            .unwrap_or_default()
            .split(' ')
            .next()
            .unwrap()
            .to_owned();
        let is_its_runner = |line: Vec<u8>| {
            String::from_utf8_lossy(&line).contains(claim.parent().unwrap().to_str().unwrap())
        };
        if fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(is_its_runner) {
            let _ = rustix::process::kill_process(
                crate::runner::rig::pid(&pid),
                rustix::process::Signal::TERM,
            );
            while crate::fixture::is_running(&pid) {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        }
    }
}

async fn of_host(deck: &Deck, name: &str, selection: &str) -> Value {
    let query = format!("query($name: String!) {{ host(name: $name) {{ {selection} }} }}");
    deck.api().query(&query, json!({ "name": name })).await["host"].take()
}

async fn until_reached(deck: &Deck, name: &str, is_reached: bool) {
    until(name, async || {
        of_host(deck, name, "problem { code }").await["problem"].is_null() == is_reached
    })
    .await;
}

/// A host of a server's. Each has a link that can be cut, but for the server's own machine.
pub struct Machine {
    pub name: String,
    /// A folder there that its agents can write to.
    pub folder: PathBuf,
    pub link: Relay,
    worker: Option<Worker>,
    sshd: Option<Sshd>,
}

impl Machine {
    pub async fn add(deck: &Deck, kind: Kind, name: &str) -> Self {
        Self::add_with(deck, kind, name, &[]).await
    }

    /// An SSH host has `programs` on its PATH from the start, each under the name that is given with it.
    pub async fn add_with(deck: &Deck, kind: Kind, name: &str, programs: &[(&str, &Path)]) -> Self {
        let name = name.to_owned();
        let link = Relay::to(&deck.api().url).await;
        match kind {
            Kind::Local => {
                fs::create_dir(deck.path(AWKWARD)).unwrap();
                Self {
                    name: "local".into(),
                    folder: deck.path(AWKWARD),
                    link,
                    worker: None,
                    sshd: None,
                }
            }
            Kind::Worker => {
                let worker = Worker::join(deck, &name, &["--url", &link.url()]).await;
                Self {
                    name,
                    folder: worker.root.clone(),
                    link,
                    worker: Some(worker),
                    sshd: None,
                }
            }
            Kind::Ssh => {
                let sshd = Sshd::start().await;
                programs.iter().for_each(|(name, program)| {
                    install(program, &Path::new(&sshd.file("bin")).join(name))
                });
                link.lead_to(&sshd.address());
                let port = link.port.to_string();
                let key = sshd.file("id");
                let own = sshd.home().join(AWKWARD);
                let add = [
                    "host",
                    "add",
                    &name,
                    "worker@127.0.0.1",
                    "-p",
                    &port,
                    "-i",
                    &key,
                    "--folder",
                ];
                ok(deck, &[&add[..], &[own.to_str().unwrap()]].concat()).await;
                ok(
                    deck,
                    &["host", "pin", &name, "--fingerprint", &sshd.fingerprint()],
                )
                .await;
                Self {
                    name,
                    folder: sshd.sandbox(),
                    link,
                    worker: None,
                    sshd: Some(sshd),
                }
            }
        }
    }

    /// A server, and one host of it that is named `far`.
    pub async fn with_deck(kind: Kind) -> (Deck, Self) {
        let deck = Deck::start().await;
        let machine = Self::add(&deck, kind, "far").await;
        (deck, machine)
    }

    /// The first folder on the PATH of its programs. The server's own machine has none to itself.
    pub fn bin(&self) -> Option<PathBuf> {
        let of_worker = self
            .worker
            .as_ref()
            .map(|worker| worker.folder.path().join("bin"));
        of_worker.or(self.sshd.as_ref().map(|sshd| sshd.file("bin").into()))
    }

    /// A server comes back on another port.
    async fn restart_server(&self, deck: &mut Deck) {
        deck.crash_and_restart().await;
        if self.worker.is_some() {
            self.link.lead_to(&deck.api().url);
        }
    }

    /// A file in its folder, as a word for a shell.
    pub fn word(&self, name: &str) -> String {
        format!(
            "'{}'",
            self.folder
                .join(name)
                .to_str()
                .unwrap()
                .replace('\'', r"'\''")
        )
    }

    pub fn mark(&self, name: &str) {
        fs::write(self.folder.join(name), "").unwrap();
    }

    /// Shell code that waits for a mark.
    pub fn awaiting(&self, name: &str) -> String {
        format!("until [ -e {} ]; do sleep 0.05; done", self.word(name))
    }

    /// What a script wrote there, once it has written a whole line.
    pub async fn marked(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.folder.join(name)).unwrap_or_default();
        until(name, async || read().ends_with('\n')).await;
        read().trim_end().to_owned()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_dashboard_shows_hosts_workspaces_and_syncs() {
    let (deck, far) = Machine::with_deck(Kind::Worker).await;
    let sshd = Sshd::start().await;
    let deck = deck
        .with("ROOT", far.folder.to_str().unwrap())
        .with("SSH_PORT", &sshd.port.to_string());
    crate::dashboard::browse(
        &deck
            .with("SSH_KEY", &sshd.file("id"))
            .with("SSH_FINGERPRINT", &sshd.fingerprint()),
        "hosts",
    )
    .await;
}

/// Gives the ids of the attempts. `hosts` are dealt out to the scripts in turn.
async fn launch(deck: &Deck, hosts: &str, scripts: &[&str]) -> Vec<String> {
    let agents = Vec::from_iter(scripts.iter().map(|script| format!("cmd:{script}")));
    let input = json!({ "prompt": AWKWARD, "agents": agents, "projectPath": deck.repo.path, "host": hosts });
    let launched = deck
        .api()
        .mutate("launchFlight", input, "attempts { id }")
        .await;
    launched["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["id"]).to_owned())
        .collect()
}

async fn ends(deck: &Deck, attempt: &str, status: &str) -> Value {
    let attempt = deck.settled(attempt).await;
    assert_eq!(attempt["status"], status, "{attempt:#}");
    attempt
}
