//! Tries the guard, and runs the committed checks on a stage, as they would run on an attempt that changed nothing.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_adapters::git::{self, Repo, StageContent};
use flightdeck_adapters::host::{Environment, Host, LocalHost, Surroundings};
use flightdeck_adapters::place::PlaceFacts;
use flightdeck_adapters::runner::LocalRuns;
use flightdeck_adapters::stage::{CommandOutcome, Stage};
use flightdeck_domain::check::CheckRun;
use flightdeck_domain::worktree::{PortRange, Recipe};
use flightdeck_domain::{Code, Problem};

use crate::arguments::api_path;
use crate::failure::{Failure, Outcome, cannot};
use crate::server::program;
use crate::settings::Settings;
use crate::terminal::{self, counted};

pub(super) struct Trial {
    host: Arc<LocalHost>,
    surroundings: Surroundings,
    data_dir: PathBuf,
    /// It holds the stage and its runs, and is removed afterwards.
    scratch: PathBuf,
    /// With the top of its checkout.
    repo: Option<(Repo, PathBuf)>,
}

impl Trial {
    pub async fn prepare(data_dir: &Path, top: Option<&Path>) -> Result<Self, Problem> {
        let scratch = data_dir.join(format!("doctor-{}", std::process::id()));
        let runs = Arc::new(LocalRuns::new(scratch.join("runs"), program()?));
        let mut host = LocalHost::new(runs, Environment::of_this_process());
        host.contact.program = api_path(&program()?)?;
        host.private = vec![data_dir.into()];
        let host = Arc::new(host);
        let mut surroundings = host.surroundings().await?;
        if Settings::for_background(data_dir).is_ok_and(|settings| !settings.values.guard.0) {
            surroundings = surroundings.without_guard();
        }
        let mut repo = None;
        if let Some(top) = top {
            let found = Repo::new(
                host.clone(),
                git::project_root(&*host, top).await,
                host.environment().clone(),
            );
            repo = Some((
                found.launched_from(top.into()).within(surroundings.clone()),
                top.into(),
            ));
        }
        Ok(Self {
            host,
            surroundings,
            data_dir: data_dir.into(),
            scratch,
            repo,
        })
    }

    pub fn guard(&self) -> Result<String, Problem> {
        match self
            .repo
            .as_ref()
            .map_or_else(|| self.surroundings.guard(), |(repo, _)| repo.guard())
        {
            Ok(_) => Ok("works: agents and checks cannot write your checkout".into()),
            Err(why) => {
                let hint = "agents can then write wherever you can. docs/guard.md says what the guard needs.";
                Err(Problem::new(
                    Code::NotInstalled,
                    format!("there is none, since {why}"),
                    hint,
                ))
            }
        }
    }

    /// The inner error says why they do not pass.
    pub async fn run_checks(&self) -> Outcome<Result<String, Problem>> {
        let (stage, stage_content) = match self.plan().await {
            Ok(Some(planned)) => planned,
            Ok(None) => return Ok(Ok("none, so nothing proves a result".into())),
            Err(problem) => return Ok(Err(problem)),
        };
        terminal::note("Running the setup and the checks on a stage. `--quick` leaves that out.");
        DataFolder::create(&self.data_dir).map_err(Problem::from)?;
        let proven = tokio::select! {
            proven = prove(&stage, &stage_content) => Ok(proven),
            _ = tokio::signal::ctrl_c() => Err(Failure::Interrupted),
        };
        self.host.outwait_dropped().await;
        stage.strike().await.map_err(Problem::from)?;
        self.host
            .remove(&self.scratch)
            .await
            .map_err(Problem::from)?;
        proven
    }

    async fn plan(&self) -> Result<Option<(Stage, StageContent)>, Problem> {
        let Some((repo, top)) = &self.repo else {
            return Ok(None);
        };
        let head = crate::git::text(top, &["rev-parse", "HEAD"])?.into();
        let recipe = Recipe::parse(
            &repo
                .read_file(&head, Recipe::FILE)
                .await?
                .unwrap_or_default(),
        )?;
        if recipe.checks.is_empty() {
            return Ok(None);
        }
        let base_branch = crate::git::text(top, &["branch", "--show-current"])?;
        let path = self.scratch.join("stage");
        let free =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let first = free.map_err(cannot("find a free port"))?.port();
        let ports = PortRange {
            first,
            last: first.saturating_add(9),
        };
        let place_facts = PlaceFacts {
            path: &path,
            source: top,
            base_branch: &base_branch,
            owner: "doctor",
            ports,
            checks: &recipe.checks,
        };
        let environment = place_facts.added_to(self.host.environment().clone());
        let tree = crate::git::text(top, &["rev-parse", &format!("{head}^{{tree}}")])?.into();
        let stage_content = StageContent {
            branch: "pkt/doctor".into(),
            head,
            base_branch,
            tree,
            nested_from: None,
            is_sparse: false,
        };
        let stage = Stage {
            home: repo.clone(),
            site: repo.clone(),
            path,
            recipe,
            environment: environment.without_forge_tokens(),
            name: "doctor".into(),
            sandbox: None,
        };
        Ok(Some((stage, stage_content)))
    }
}

async fn prove(stage: &Stage, stage_content: &StageContent) -> Result<String, Problem> {
    stage.lay_out(stage_content).await?;
    let borrowed = stage.furnish().await?.borrowed;
    let mut run = CheckRun::on(stage_content.tree.clone());
    while let Some(CommandOutcome { result, ran, .. }) = stage.check(&run).await? {
        if !result.passed() {
            let hint = "a stage has only what is committed, copied or set up. Mend flightdeck.toml or the code, and commit.";
            return Err(Problem::new(
                Code::ChecksFailed,
                format!("{}{}", result.describe(), ran.last_lines()),
                hint,
            ));
        }
        run.results.push(result);
    }
    let borrowing = if borrowed.is_empty() {
        String::new()
    } else {
        format!(" that borrows your {}", borrowed.join(", "))
    };
    Ok(format!(
        "{} passed on a stage{borrowing}",
        counted(run.results.len(), "check")
    ))
}
