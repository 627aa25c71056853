//! `doctor`: checks what a launch and a landing will need. It leaves nothing changed, and starts neither server nor
//! agent.

mod proof;

use std::path::{Path, PathBuf};

use flightdeck_domain::agent::{AgentSettings, KINDS, NamedAgent};
use flightdeck_domain::worktree::Recipe;
use flightdeck_domain::{Code, Problem};
use rustix::fs::Access;
use serde::Serialize;
use serde_json::json;

use crate::arguments::Globals;
use crate::client::{Client, Remote};
use crate::failure::{Failure, Outcome, Refusal, cannot};
use crate::git;
use crate::server::Presence;
use crate::settings::Settings;
use crate::terminal::{TerminalSafe, paint};

const OLDEST_GIT: (u32, u32) = (2, 39);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    Ok,
    /// Some things will work, and others not.
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    name: String,
    status: Status,
    message: TerminalSafe,
    code: Option<String>,
    hint: Option<TerminalSafe>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    /// `otherwise` is how much it matters if `found` is a problem.
    fn add(
        &mut self,
        name: &str,
        otherwise: Status,
        found: Result<String, impl Into<Refusal>>,
    ) -> bool {
        let (status, message, code, hint) = match found.map_err(Into::into) {
            Ok(message) => (Status::Ok, message.as_str().into(), None, None),
            Err(Refusal {
                code,
                message,
                hint,
            }) => (otherwise, message, Some(code), Some(hint)),
        };
        self.0.push(Finding {
            name: name.into(),
            status,
            message,
            code,
            hint,
        });
        status == Status::Ok
    }

    fn in_words(&self) -> String {
        let lines = self.0.iter().map(
            |Finding {
                 name,
                 status,
                 message,
                 hint,
                 ..
             }| {
                let status = match status {
                    Status::Ok => paint::good("ok     "),
                    Status::Warning => paint::waiting("warning"),
                    Status::Failed => paint::bad("failed "),
                };
                let fix = hint
                    .as_ref()
                    .map(|hint| format!("\n{:26}{} {hint}", "", paint::busy("hint:")));
                format!("{status}  {name:15}  {message}{}", fix.unwrap_or_default())
            },
        );
        lines.collect::<Vec<_>>().join("\n")
    }
}

#[derive(clap::Args)]
pub struct Doctor {
    /// Leave out the setup and the checks
    #[arg(long)]
    quick: bool,
}

impl Doctor {
    pub async fn run(self, globals: &Globals) -> Outcome {
        examine(globals, self.quick).await
    }
}

async fn examine(globals: &Globals, is_quick: bool) -> Outcome {
    let mut findings = Findings::default();
    let data_dir = globals.data_dir()?;
    let has_git = findings.add("git", Status::Failed, git_version());
    findings.add("data folder", Status::Failed, data_folder(&data_dir));
    findings.add("settings", Status::Failed, settings(&data_dir));
    let client = match server(&data_dir).await {
        Ok(Some((client, mismatch))) => {
            let matching = format!("version {} at {}", crate::VERSION, client.url());
            findings.add(
                "server",
                Status::Warning,
                mismatch.map_or(Ok(matching), Err),
            );
            Some(client)
        }
        absent => {
            let found =
                absent.map(|_| "not running; the first command that needs it starts it".into());
            findings.add("server", Status::Failed, found);
            None
        }
    };
    let top = if has_git {
        check_repository(&mut findings, globals)
    } else {
        None
    };
    let trial = proof::Trial::prepare(&data_dir, top.as_deref()).await?;
    findings.add("guard", Status::Warning, trial.guard());
    if !is_quick
        && top.is_some()
        && findings
            .0
            .iter()
            .all(|finding| finding.status != Status::Failed)
    {
        findings.add("checks", Status::Failed, trial.run_checks().await?);
    }
    check_agents(&mut findings, client.as_ref()).await;

    let is_well = findings
        .0
        .iter()
        .all(|finding| finding.status != Status::Failed);
    globals.report(&json!({ "ok": is_well, "checks": findings.0 }), || {
        findings.in_words()
    })?;
    if is_well {
        Ok(())
    } else {
        Err(Failure::Reported)
    }
}

fn git_version() -> Result<String, Problem> {
    let said = git::text("/".as_ref(), &["--version"])?;
    let mut numbers = said
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|number| number.parse().ok());
    if numbers
        .next()
        .zip(numbers.next())
        .is_some_and(|version| version >= OLDEST_GIT)
    {
        return Ok(said);
    }
    let hint = format!("install git {}.{} or later.", OLDEST_GIT.0, OLDEST_GIT.1);
    Err(Problem::new(
        Code::NotInstalled,
        format!("{said} is too old"),
        hint,
    ))
}

fn data_folder(data_dir: &Path) -> Result<String, Problem> {
    let nearest = data_dir
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(data_dir);
    let writable = rustix::fs::access(nearest.join("."), Access::WRITE_OK | Access::EXEC_OK);
    writable
        .map_err(Into::into)
        .map_err(cannot(format!("write in {}", nearest.display())))?;
    Ok(format!(
        "{}{}",
        data_dir.display(),
        if nearest == data_dir {
            ""
        } else {
            " (not made yet)"
        }
    ))
}

fn settings(data_dir: &Path) -> Result<String, Problem> {
    Settings::for_background(data_dir)?;
    let file = Settings::file(data_dir);
    Ok(if file.exists() {
        file.display().to_string()
    } else {
        "no config.toml, which is fine".into()
    })
}

/// The server, if there should be one, and how its version differs from ours.
async fn server(data_dir: &Path) -> Result<Option<(Client, Option<Refusal>)>, Refusal> {
    if Remote::from_environment()?.is_none()
        && matches!(
            Presence::of(data_dir)?,
            Presence::Killed | Presence::Stopped
        )
    {
        return Ok(None);
    }
    let client = Client::find(|| Ok(data_dir.to_owned())).await?;
    let mismatch = client.greet().await?;
    Ok(Some((client, mismatch)))
}

/// Gives the top of the checkout.
fn check_repository(findings: &mut Findings, globals: &Globals) -> Option<PathBuf> {
    match git::top_folder(&globals.repo()) {
        Ok(top) => {
            findings.add("repository", Status::Failed, base_branch(&top));
            match (recipe(&top), require_committed(&top)) {
                (Ok(_), Err(uncommitted)) => {
                    findings.add(Recipe::FILE, Status::Warning, Err(uncommitted))
                }
                (found, _) => findings.add(Recipe::FILE, Status::Failed, found),
            };
            if let Err(problem) = require_copies(&top) {
                findings.add("copy", Status::Warning, Err(problem));
            }
            findings.add("identity", Status::Failed, identity(&top));
            Some(top)
        }
        // Being outside any repository is no fault, unless one was named.
        Err(problem) => {
            findings.add(
                "repository",
                if globals.repo.is_some() {
                    Status::Failed
                } else {
                    Status::Warning
                },
                Err(problem),
            );
            None
        }
    }
}

fn base_branch(top: &Path) -> Result<String, Problem> {
    git::output(top, &["rev-parse", "--verify", "HEAD"]).map_err(|_| {
        Problem::new(
            Code::NoCommits,
            format!("{} has no commits yet", top.display()),
            "make a first commit.",
        )
    })?;
    Ok(match git::text(top, &["symbolic-ref", "--short", "HEAD"]) {
        Ok(branch) => format!("{}, on {branch}", top.display()),
        Err(_) => format!(
            "{}, on no branch, so a launch needs `--base`",
            top.display()
        ),
    })
}

/// Checks the file in the checkout, since that is the one to correct, and else the committed one.
fn recipe(top: &Path) -> Result<String, Problem> {
    let committed = || {
        git::output(
            top,
            &["cat-file", "blob", &format!("HEAD:{}", Recipe::FILE)],
        )
        .ok()
    };
    let Some(bytes) = std::fs::read(top.join(Recipe::FILE))
        .ok()
        .or_else(committed)
    else {
        let names = std::fs::read_dir(top).into_iter().flatten().flatten();
        Recipe::refuse_misnamed(names.filter_map(|entry| entry.file_name().into_string().ok()))?;
        return Ok("none; `flightdeck init` proposes one".into());
    };
    let Recipe {
        copy,
        setup,
        teardown,
        ..
    } = Recipe::parse(&bytes)?;
    Ok(format!(
        "{} to copy, {} to set up, {} to tear down",
        copy.len(),
        setup.len(),
        teardown.len()
    ))
}

/// A launch goes on without them, since not everyone has each file. So only here does a misspelt name show.
fn require_copies(top: &Path) -> Result<(), Problem> {
    let recipe = std::fs::read(top.join(Recipe::FILE))
        .ok()
        .and_then(|bytes| Recipe::parse(&bytes).ok());
    for pattern in recipe.unwrap_or_default().copy {
        let glob = format!(":(glob){}", pattern.trim_end_matches('/'));
        if git::output(
            top,
            &["ls-files", "--others", "--", &glob, &format!("{glob}/**")],
        )?
        .is_empty()
        {
            let message = format!("`{pattern}` matches no untracked or ignored file");
            return Err(Problem::new(
                Code::InvalidConfig,
                message,
                "check its spelling and its letter case.",
            ));
        }
    }
    Ok(())
}

fn require_committed(top: &Path) -> Result<(), Problem> {
    if git::output(
        top,
        &["status", "--porcelain", "--ignored", "--", Recipe::FILE],
    )?
    .is_empty()
    {
        return Ok(());
    }
    let message = format!("{} has changes that attempts will not see", Recipe::FILE);
    Err(Problem::new(Code::InvalidConfig, message, "commit it."))
}

fn identity(top: &Path) -> Result<String, Problem> {
    let identity = git::text(top, &["var", "GIT_AUTHOR_IDENT"])
        .and(git::text(top, &["var", "GIT_COMMITTER_IDENT"]));
    let identity = identity.map_err(|_| {
        let hint = "run `git config --global user.name NAME` and `git config --global user.email ADDRESS`.";
        Problem::new(Code::IdentityMissing, "git has no name and email to commit a landing with", hint)
    })?;
    Ok(identity
        .split_inclusive('>')
        .next()
        .unwrap_or_default()
        .to_owned())
}

/// Only the server knows the programs that `agent set` has named. Without one, the usual names are looked for.
async fn check_agents(findings: &mut Findings, client: Option<&Client>) {
    let found: Vec<(String, String)> = match client {
        Some(client) => {
            let listed = super::agent::all(client, false)
                .await
                .unwrap_or_default()
                .into_iter();
            listed
                .filter_map(|agent| Some((agent.name, agent.installed_at?.on_one_line())))
                .collect()
        }
        None => {
            let usual = KINDS
                .iter()
                .filter_map(|kind| NamedAgent::new(kind.name, AgentSettings::default()).ok());
            usual
                .filter_map(|agent| {
                    Some((
                        agent.name.clone(),
                        which::which(agent.program()?).ok()?.display().to_string(),
                    ))
                })
                .collect()
        }
    };
    if found.is_empty() {
        let hint = "install one, such as Claude Code or Codex, or use an API or `cmd:`. `flightdeck agent list` shows them.";
        findings.add(
            "agents",
            Status::Warning,
            Err::<String, _>(Problem::new(
                Code::NotInstalled,
                "no agent's CLI was found",
                hint,
            )),
        );
    }
    for (name, path) in found {
        findings.add(&name, Status::Warning, Ok::<_, Problem>(path));
    }
}
