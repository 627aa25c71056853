//! `demo`: the whole job on a sample repository, with scripts for agents.
//!
//! Its server runs inside this process, on a data folder of its own, so the user's own Flights are not touched. A second
//! one then shows the result in the dashboard, and stops by itself.

mod sample;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flightdeck_domain::{Code, Problem};
use serde_json::json;

use super::diff::Changes;
use super::launch::Launched;
use super::token::Scope;
use super::{check, compare, land, open, verdict};
use crate::arguments::{Globals, api_path};
use crate::client::{Client, VariableInput, mutations};
use crate::failure::{Failure, Outcome, Refusal, cannot};
use crate::follow::{Follower, interrupts};
use crate::reply::{Attempt, Flight};
use crate::server::{BusyPort, Running, background};
use crate::settings::{self, Settings};
use crate::terminal::{self, TerminalSafe, indented, paint};
use crate::{git, view};

const DASHBOARD_MINUTES: u64 = 30;

#[derive(clap::Args)]
pub struct Demo {
    /// A folder to make for the sample and its log. Default: a new one among the temporary files
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
    /// Leave no server running for the dashboard. --json implies this
    #[arg(long)]
    no_dashboard: bool,
}

impl Demo {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let folder = self.make_folder()?;
        let repo = folder.join("sample");
        let data_dir = folder.join("data");
        sample::create(&repo)?;
        let mut settings = Settings::from_file(&data_dir)?;
        settings.values.listen.0.set_port(0);

        let mut interrupts = interrupts()?;
        let server = Running::start(&settings, BusyPort::Refuse).await?;
        let client = Client::of(&server.announcement)?;
        let tour = Tour {
            follower: Follower {
                client: &client,
                json: false,
            },
            repo: &repo,
            json: globals.json,
        };
        let toured = server.serve_until(async {
            let toured = tokio::select! {
                biased;
                _ = interrupts.recv() => Err(Failure::Interrupted),
                toured = tour.give() => toured,
            };
            if toured.is_err() {
                tour.stop_scripts().await;
            }
            toured
        });
        let flight = toured.await??;

        let mut link = None;
        if !self.no_dashboard && !globals.json {
            let server = background::start_for_a_while(
                &data_dir,
                Duration::from_secs(DASHBOARD_MINUTES * 60),
            )
            .await?;
            link = Some(
                open::link(
                    &Client::of(&server)?,
                    Scope::Admin,
                    &format!("flights/{}", flight.short_id),
                )
                .await?,
            );
        }
        let repo = api_path(&repo)?;
        let data_dir = api_path(&data_dir)?;
        let printed = json!({ "repo": repo, "dataDir": data_dir, "flight": flight });
        globals.report(&printed, || farewell(&flight, &repo, &data_dir, link))
    }

    fn make_folder(&self) -> Result<PathBuf, Problem> {
        let Some(dir) = self.dir.as_deref().map(settings::absolute) else {
            let made = tempfile::Builder::new()
                .prefix("flightdeck-demo-")
                .tempdir();
            return Ok(made.map_err(cannot("make a temporary folder"))?.keep());
        };
        if std::fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_some()) {
            let message = format!("{} is not empty", dir.display());
            return Err(Problem::new(
                Code::AlreadyExists,
                message,
                "name a new folder, or leave `--dir` out.",
            ));
        }
        std::fs::create_dir_all(&dir).map_err(cannot(format!("make {}", dir.display())))?;
        Ok(dir)
    }
}

mutations! {
    #[derive(cynic::InputObject)]
    launch_flight(LaunchFlightInput {
        prompt: String, project_path: String, agents: Vec<String>, checks: Vec<String>,
        environment: Option<Vec<VariableInput>>,
    }) -> Launched;
}

struct Tour<'a> {
    follower: Follower<'a>,
    repo: &'a Path,
    /// Then stdout is kept for the result, and the story goes to stderr.
    json: bool,
}

impl Tour<'_> {
    async fn give(&self) -> Outcome<Flight> {
        self.say("Flightdeck races agents, each in its own git worktree, and lands the one that is proven.")?;
        self.say("These three are shell scripts, not AI, so need no account. All else is real.")?;
        self.step("1. The sample repository has a failing test", "sh test.sh")?;
        self.say(sample::test(self.repo)?.1)?;

        let flight = self.race().await?;
        let winner = self.judge(&flight).await?;
        self.land(&winner).await?;

        self.step(
            "5. The test now passes on main",
            "git log --oneline && sh test.sh",
        )?;
        self.say(indented(TerminalSafe::from(&*git::text(
            self.repo,
            &["log", "--format=%h %s", "--no-show-signature"],
        )?)))?;
        let (passed, said) = sample::test(self.repo)?;
        self.say(said)?;
        if !passed {
            return Err(went_wrong("the test fails on the landed result").into());
        }
        Ok(self.follower.client.flight(&flight.id).await?)
    }

    async fn race(&self) -> Outcome<Flight> {
        let agents = sample::agents();
        let flags: String = agents
            .iter()
            .map(|agent| format!(" \\\n    --agent '{agent}'"))
            .collect();
        self.step(
            "2. Three scripts race to fix it",
            format!(
                "flightdeck run '{}' --check '{}'{flags}",
                sample::TASK,
                sample::CHECK
            ),
        )?;
        let input = LaunchFlightInput {
            prompt: sample::TASK.into(),
            project_path: api_path(self.repo)?,
            agents,
            checks: vec![sample::CHECK.into()],
            environment: self.follower.client.environment(),
        };
        let launched = Launched::by(self.follower.client, input.into()).await?;
        let (flight, _) = launched.follow(&self.follower).await?;
        self.say(view::attempt::table(&flight.attempts))?;
        Ok(flight)
    }

    /// The attempt that ranks first.
    async fn judge(&self, flight: &Flight) -> Outcome<Attempt> {
        self.step(
            "3. All three pass their check. So their tests are run on the base, and on each other",
            format!("flightdeck compare {}", flight.short_id),
        )?;
        let ranking = compare::ranking(self.follower.client, flight, None).await?;
        self.say(compare::in_words(&ranking))?;
        for failed in flight
            .attempts
            .iter()
            .filter(|attempt| attempt.unproven.is_some())
        {
            self.say("")?;
            self.command(format!("flightdeck accept {}", failed.short_id))?;
            match self
                .follower
                .client
                .mutate(verdict::acceptance(failed, None, None))
                .await
            {
                Err(refusal) => self.say(paint::bad(&refusal.message))?,
                Ok(_) => {
                    return Err(went_wrong("a result that hides a failure was accepted").into());
                }
            }
            if !self.json {
                self.command(format!("flightdeck check --last {}", failed.short_id))?;
                check::print_results(self.follower.client, failed, false).await?;
            }
        }
        let winner = ranking
            .into_iter()
            .next()
            .ok_or_else(|| went_wrong("there is no attempt"))?
            .attempt;
        if !self.json {
            self.say("")?;
            self.command(format!("flightdeck diff {}", winner.short_id))?;
            Changes::of(self.follower.client, (&winner.clone().into(), None), &[])
                .await?
                .print(true)
                .await?;
        }
        Ok(winner)
    }

    async fn land(&self, winner: &Attempt) -> Outcome {
        let id = &winner.short_id;
        self.say(paint::strong(format!(
            "\n4. {id} wins, and lands as one commit"
        )))?;
        self.command(format!(
            "flightdeck accept {id} && flightdeck land {id} --reject-others"
        ))?;
        let tested = winner
            .snapshot
            .as_ref()
            .map(|snapshot| snapshot.tree.clone());
        let accepted =
            verdict::carry_out(&self.follower, verdict::acceptance(winner, tested, None));
        let landed = land::land(
            &self.follower,
            &accepted.await?,
            land::Terms::default(),
            true,
        )
        .await?;
        self.say(land::landed(&landed.into()))
    }

    /// Agents outlive a server by design, so a demo that is cut short ends its own.
    async fn stop_scripts(&self) {
        let client = self.follower.client;
        let Ok(flights) = super::flight::all(client).await else {
            return;
        };
        for attempt in flights
            .iter()
            .flat_map(|flight| &flight.attempts)
            .filter(|attempt| !attempt.settled)
        {
            // One that cannot be cancelled has ended by itself.
            let _ = verdict::carry_out(&self.follower, verdict::cancellation(attempt)).await;
        }
    }

    fn step(&self, title: &str, command: impl Display) -> Outcome {
        self.say(paint::strong(format!("\n{title}")))?;
        self.command(command)
    }

    fn command(&self, line: impl Display) -> Outcome {
        self.say(paint::busy(format!("$ {line}")))
    }

    fn say(&self, text: impl Display) -> Outcome {
        if !self.json {
            return terminal::print(text);
        }
        terminal::note(text);
        Ok(())
    }
}

fn went_wrong(what: &str) -> Refusal {
    Refusal::new(
        Code::AgentFailed,
        format!("the demo went wrong: {what}"),
        "`flightdeck doctor` checks this machine.",
    )
}

fn farewell(flight: &Flight, repo: &str, data_dir: &str, link: Option<String>) -> String {
    let own = format!(
        "flightdeck --data-dir '{}'",
        data_dir.replace('\'', r"'\''")
    );
    let look_back = match link {
        Some(link) => format!(
            "See it in the dashboard. This link signs one browser in:\n  {link}\n\
             Its server stops by itself in {DASHBOARD_MINUTES} minutes. For another link, and to stop it sooner:"
        ),
        None => {
            "Nothing is left running. To look back at this Flight, and then stop the server that this starts:".into()
        }
    };
    format!(
        "\nThe sample is in {repo}\n\
         {look_back}\n\
         \x20 {own} open {}\n\
         \x20 {own} stop\n\n\
         {}\n\
         \x20 flightdeck doctor\n\
         \x20 flightdeck init\n\
         \x20 flightdeck run 'Fix the failing test' --check 'make test' --agent claude --agent codex",
        flight.short_id,
        paint::strong("Next, in a repository of your own"),
    )
}
