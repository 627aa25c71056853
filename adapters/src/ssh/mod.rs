//! A host that is reached by SSH, and has only a POSIX shell and git.
//!
//! Each order is one session, which calls a function of `host.sh`. That script and `runner.sh` are uploaded on connecting.

mod command;
mod config;
mod login;
mod proxy;
mod requests;
mod session;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use flightdeck_domain::boxed;
use flightdeck_domain::log::digest;
use tokio::sync::{Mutex, OnceCell, RwLock, Semaphore};

use self::command::ShellLine;
pub use self::config::{Resolved, resolve};
pub(crate) use self::session::Session;
pub use self::session::{Destination, Secrets, fingerprint, scan};
use crate::host::{HostError, Surroundings};
use crate::remote::{Answer, Carrier, HostRequest};

const SCRIPTS: [(&str, &str); 2] = [
    ("host.sh", include_str!("host.sh")),
    ("runner.sh", include_str!("runner.sh")),
];
/// OpenSSH allows ten sessions on a connection. The rest are for ending commands, and for those that are still closing.
const SESSIONS: usize = 6;
/// A host that has just failed to answer is not asked again by every reconciler.
const FAILURE_HOLDS: Duration = Duration::from_secs(1);

/// A machine that is reached by SSH, with its connection.
pub struct SshHost {
    pub destination: Destination,
    /// Where Flightdeck keeps its things there.
    folder: String,
    /// Tells this server's commands from those of others.
    owner: String,
    /// Where the reverse forward leads.
    server: String,
    state: Mutex<State>,
}

enum State {
    Untried,
    Failed(Instant, flightdeck_domain::Problem),
    Open(Arc<Connection>),
}

struct Connection {
    session: Session,
    /// The start of every order's line. It loads `host.sh`.
    prelude: ShellLine,
    sessions: Arc<Semaphore>,
    /// Read-locked by each dropped command until it has ended.
    dying: Arc<RwLock<()>>,
    /// Tells its commands from those of a connection that was cut.
    name: String,
    forward: Mutex<Forward>,
    surroundings: OnceCell<Surroundings>,
}

#[derive(Default)]
struct Forward {
    port: Option<u32>,
    is_open: bool,
    tried: Option<Instant>,
}

/// What a host says of itself.
pub struct HostFacts {
    pub home: String,
    /// `uname -sm`.
    pub platform: String,
    pub has_git: bool,
    /// That of a login shell, where people install their agents.
    path: String,
}

async fn survey_on(session: &Session) -> Result<HostFacts, HostError> {
    let ask = r#"p=$("${SHELL:-sh}" -lc 'printf "\nPATH=%s\n" "$PATH"' </dev/null 2>/dev/null | sed -n 's/^PATH=//p');
        PATH=${p:-$PATH}; printf '\nflightdeck:ok\n%s\n%s\n%s\n' "$HOME" "$(uname -sm)" "$PATH"; command -v git; true"#;
    let said = session.run(&ShellLine::default().then(ask), &[]).await?;
    let said = String::from_utf8_lossy(&said);
    let mut lines = said.lines().map(str::to_owned);
    let mut next = || lines.next().ok_or_else(HostError::garbled);
    Ok(HostFacts {
        home: next()?,
        platform: next()?,
        path: next()?,
        has_git: next().is_ok(),
    })
}

impl Session {
    /// Uploads them to Flightdeck's `folder` there, and gives the start of a line that loads `host.sh`.
    pub(crate) async fn load_scripts(&self, folder: &str) -> Result<ShellLine, HostError> {
        // Named for what they hold, so that a runner's script never changes under it.
        let scripts = format!(
            "{folder}/scripts/{}",
            &digest(&SCRIPTS.map(|(_, text)| text))[..16]
        );
        let mut upload = ShellLine::default()
            .then("umask 077; mkdir -p")
            .word(&scripts)
            .then("&& cd")
            .word(&scripts);
        for (name, text) in SCRIPTS {
            upload = upload
                .then("&& { [ -e")
                .word(name)
                .then("] || { printf %s")
                .word(text);
            upload = upload.then("> .$$ && mv .$$").word(name).then("; }; }");
        }
        self.run(&upload.then(r"&& printf '\nflightdeck:ok\n'"), &[])
            .await?;

        Ok((ShellLine::default()
            .set("PATH", survey_on(self).await?.path)
            .then("export PATH;"))
        .set("fd_home", folder)
        .set("fd_scripts", &scripts)
        .set("fd_largest", crate::runner::LARGEST_SPOOL.to_string())
        .then(r#". "$fd_scripts/host.sh";"#))
    }
}

/// Signs in once.
#[boxed]
pub async fn survey(destination: &Destination) -> Result<HostFacts, HostError> {
    survey_on(&Session::open(destination, None).await?).await
}

impl SshHost {
    /// `server` is the `HOST:PORT` at which this process reaches its own API.
    pub fn new(destination: Destination, folder: String, owner: String, server: String) -> Self {
        Self {
            destination,
            folder,
            owner,
            server,
            state: Mutex::new(State::Untried),
        }
    }

    async fn connection(&self) -> Result<Arc<Connection>, HostError> {
        let mut state = self.state.lock().await;
        match &*state {
            State::Open(connection) if !connection.session.is_closed() => {
                return Ok(connection.clone());
            }
            State::Failed(at, why) if at.elapsed() < FAILURE_HOLDS => {
                return Err(HostError::Reported(why.clone()));
            }
            _ => {}
        }
        let opened = self
            .open()
            .await
            .map(Arc::new)
            .map_err(flightdeck_domain::Problem::from);
        *state = opened
            .clone()
            .map_or_else(|why| State::Failed(Instant::now(), why), State::Open);
        opened.map_err(HostError::Reported)
    }

    async fn open(&self) -> Result<Connection, HostError> {
        let session = Session::open(&self.destination, Some(self.server.clone())).await?;
        let name = format!("{:016x}", rand::random::<u64>());
        let prelude = session
            .load_scripts(&self.folder)
            .await?
            .set("fd_owner", &self.owner);
        session
            .run(&prelude.clone().then("fd_take_over"), &[])
            .await?;
        let sessions = Arc::new(Semaphore::new(SESSIONS));
        let (dying, forward, surroundings) = Default::default();
        Ok(Connection {
            session,
            prelude,
            sessions,
            dying,
            name,
            forward,
            surroundings,
        })
    }
}

impl Connection {
    /// The port there that leads to the server. It stays the same for the agents that know it. A connection that was
    /// cut may hold it until the host notices, so a failure is tried again with a later order.
    async fn forward(&self) -> Result<u32, HostError> {
        let mut forward = self.forward.lock().await;
        if !forward.is_open
            && forward
                .tried
                .is_none_or(|tried| tried.elapsed() > FAILURE_HOLDS)
        {
            forward.tried = Some(Instant::now());
            let known = self
                .session
                .run(&self.prelude.clone().then("fd_port"), &[])
                .await?;
            let known = String::from_utf8_lossy(&known).trim().parse().ok();
            let granted = self.session.forward(known.unwrap_or_default()).await;
            if let (None, Some(port)) = (known, granted) {
                self.session
                    .run(
                        &self.prelude.clone().then("fd_port").word(port.to_string()),
                        &[],
                    )
                    .await?;
            }
            forward.port = known.or(granted);
            forward.is_open = granted.is_some();
        }
        Ok(forward.port.unwrap_or_default())
    }
}

#[async_trait]
impl Carrier for SshHost {
    async fn carry(&self, epoch: Option<u64>, order: HostRequest) -> Result<Answer, HostError> {
        let connection = self.connection().await?;
        // Only one server can hold the port, so that is the leader.
        let port = if epoch.is_some() {
            connection.forward().await?
        } else {
            0
        };
        connection.carry(epoch, order, port).await
    }
}
