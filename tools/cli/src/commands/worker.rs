//! `worker`: offers this machine to a server.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flightdeck_adapters::data_folder::{DataFolder, write_private};
use flightdeck_adapters::host::{Environment, Host, LocalHost, platform};
use flightdeck_adapters::remote::{self, Hello, Wire};
use flightdeck_adapters::runner::LocalRuns;
use flightdeck_domain::host::{self, Facts};
use flightdeck_domain::log::digest;
use flightdeck_domain::{Code, Problem};
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::{Globals, api_path};
use crate::client::{Client, missing, mutations};
use crate::failure::{Outcome, cannot};
use crate::server::{Announcement, Tenancy, program};
use crate::settings::variable;
use crate::terminal;

const LONGEST_PAUSE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Worker {
    /// What `--host` calls it
    #[arg(long)]
    name: String,
    /// A folder that the server may use. Give it once for each. Worktrees go under the first
    #[arg(long = "root", value_name = "DIR", required = true)]
    roots: Vec<PathBuf>,
    /// How many agents may work here at once
    #[arg(long, value_name = "N", default_value_t = 8)]
    capacity: u32,
    /// A server. Give it once for each, and it moves to the next when one is away. Default: FLIGHTDECK_URL
    #[arg(long = "url", value_name = "URL")]
    urls: Vec<String>,
}

mutations! {
    #[derive(cynic::InputObject)]
    enrol_worker(EnrolWorkerInput { name: String }) -> "WorkerEnrolled" { secret: Option<String> };
}

fn refusal(message: &str, hint: &str) -> Problem {
    Problem::new(Code::InvalidConfig, message, hint)
}

/// The worker's own token, and the one that it was started with.
struct Tokens {
    file: PathBuf,
    own: Option<String>,
    given: Option<String>,
}

impl Tokens {
    /// The one that it was started with is used only if it is another than last time. So a restart undoes no revocation.
    fn read(file: PathBuf) -> Self {
        let kept = std::fs::read_to_string(&file).unwrap_or_default();
        let (own, came_from) = kept.trim().split_once(' ').unzip();
        let given = variable("token")
            .map(|it| it.trim().to_owned())
            .filter(|given| came_from != Some(&digest(&[given])));
        Self {
            own: own.map(Into::into),
            given,
            file,
        }
    }

    async fn dial(&mut self, url: &str, name: &str) -> Result<Wire, Problem> {
        let dial = async |token: &str| {
            remote::dial(&format!("{url}/worker"), token, remote::Worker::PATIENCE).await
        };
        let mut refused = refusal(
            "the worker has no token",
            "set FLIGHTDECK_TOKEN to what `flightdeck host enrol NAME` prints.",
        );
        if let Some(own) = &self.own {
            match dial(own).await {
                Err(problem) if problem.code == Code::Unauthenticated => {
                    refused = Problem {
                        hint: format!("`flightdeck host enrol {name}` makes a new one.")
                            .as_str()
                            .into(),
                        ..problem
                    };
                }
                dialled => return dialled,
            }
        }
        let given = self.given.clone().ok_or(refused)?;
        let (own, wire) = match dial(&given).await {
            Err(problem) if problem.code == Code::Forbidden => {
                let server = Announcement {
                    url: url.into(),
                    token: given.clone(),
                    pid: 0,
                };
                let enrol = async {
                    let secret = Client::of(&server)?
                        .mutate(EnrolWorkerInput { name: name.into() })
                        .await?;
                    secret.ok_or_else(|| missing("secret"))
                };
                (
                    enrol.await.map_err(|said| {
                        Problem::new(
                            Code::Forbidden,
                            format!("cannot enrol: {}", said.message),
                            said.hint.to_string(),
                        )
                    })?,
                    None,
                )
            }
            dialled => (given.clone(), Some(dialled?)),
        };
        write_private(
            &self.file,
            format!("{own} {}\n", digest(&[&given])).as_bytes(),
        )?;
        self.own = Some(own.clone());
        self.given = None;
        match wire {
            Some(wire) => Ok(wire),
            None => dial(&own).await,
        }
    }
}

impl Worker {
    pub async fn run(self, globals: &Globals) -> Outcome {
        host::check_name(&self.name)?;
        let urls = if self.urls.is_empty() {
            Vec::from_iter(variable("url"))
        } else {
            self.urls
        };
        let urls = Vec::from_iter(urls.iter().map(|url| {
            url.trim()
                .trim_end_matches('/')
                .trim_end_matches("/graphql")
                .to_owned()
        }));
        if urls.is_empty()
            || !urls
                .iter()
                .all(|url| url.starts_with("http://") || url.starts_with("https://"))
        {
            return Err(refusal(
                "no server is named by an http or https URL",
                "set FLIGHTDECK_URL, or give `--url`.",
            )
            .into());
        }
        let real = |root: &PathBuf| {
            root.canonicalize()
                .map_err(cannot(format!("use the root {}", root.display())))
        };
        let roots = self.roots.iter().map(real).collect::<Result<Vec<_>, _>>()?;
        let data = DataFolder::create(
            &globals
                .data_dir()?
                .join("workers")
                .join(self.name.to_lowercase()),
        )?;
        let is_running = |_| {
            refusal(
                &format!("a worker named {} runs here already", self.name),
                "stop it, or choose another name.",
            )
        };
        let _tenancy = Tenancy::take(data.root()).map_err(is_running)?;

        let runs = Arc::new(LocalRuns::new(data.root().join("runs"), program()?));
        let mut machine = LocalHost::new(runs, Environment::of_this_process())
            .taking_over(data.commands())
            .await
            .map_err(Problem::from)?;
        let folder = roots[0].join(".flightdeck");
        machine.contact.program = api_path(&program()?)?;
        machine.private = vec![globals.data_dir()?, folder.clone()];
        // The root may be a repository.
        machine
            .write_new(&folder.join(".gitignore"), b"*\n")
            .await
            .map_err(Problem::from)?;
        let facts = Facts {
            folder: api_path(&folder)?,
            capacity: host::check_capacity(self.capacity)?,
            platform: platform(),
            roots: roots
                .iter()
                .map(|root| api_path(root))
                .collect::<Result<_, _>>()?,
        };
        let hello = Hello {
            protocol: Hello::PROTOCOL,
            name: self.name,
            facts,
        };
        let worker = remote::Worker::new(machine, roots);
        let listen = |kind| signal(kind).map_err(cannot("listen for signals"));
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        tokio::select! {
            refused = attend(&worker, &hello, &urls, data.root()) => Err(refused.into()),
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    }
}

/// Goes on until a server refuses it.
async fn attend(
    worker: &Arc<remote::Worker>,
    hello: &Hello,
    urls: &[String],
    data: &Path,
) -> Problem {
    let mut tokens = Tokens::read(data.join("token"));
    let mut failures = 0;
    for url in urls.iter().cycle() {
        let outcome = match tokens.dial(url, &hello.name).await {
            Ok(wire) => {
                let joined = || {
                    terminal::note(format!("{} has joined {url}.", hello.name));
                    failures = 0;
                };
                worker.attend(wire, url, hello, joined).await
            }
            Err(problem) => Err(problem),
        };
        match outcome {
            Err(problem) if problem.code != Code::HostUnreachable => return problem,
            _ if failures >= urls.len() => {}
            Err(problem) => terminal::warn(format!(
                "{}. It keeps trying",
                terminal::TerminalSafe::from(&*problem.to_string())
            )),
            Ok(()) => terminal::warn(format!("the link to {url} was cut. Agents keep running")),
        }
        failures += 1;
        tokio::time::sleep(
            (Duration::from_millis(100) * (failures / urls.len()) as u32).min(LONGEST_PAUSE),
        )
        .await;
    }
    refusal("no server is named", "give `--url`.")
}
