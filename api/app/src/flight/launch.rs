//! Launches attempts. Everything that could refuse a launch is checked first, and then all of it is recorded by one
//! command, so a refusal leaves no Flight, branch or worktree behind.

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::attempt::{Action, Attempt, AttemptStatus, Decision as Verdict, Launch};
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Home, check_message};
use flightdeck_domain::flight::{self, Flight, Priority};
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{AttemptId, FlightId, HostId, Text, WorktreeId};
use futures::FutureExt;
use serde::Serialize;

use super::Draft;
use super::crew::{Base, Crew, Muster, Seat};
use crate::caller::Origin;
use crate::log::{Decision, Done};
use crate::project::{path_text, root_on};
use crate::{App, Caller, Result, Settings, id};

#[derive(Serialize)]
pub struct FlightLaunch {
    pub prompt: String,
    pub project_path: String,
    pub title: Option<String>,
    pub priority: Option<Priority>,
    pub crew: Crew,
}

pub struct Launched {
    pub flight: FlightId,
    pub attempts: Vec<AttemptId>,
    /// A repeat has none.
    pub warnings: Vec<String>,
}

type Ids = (FlightId, Vec<AttemptId>);

impl Launched {
    fn from_ids(Done { reply: (flight, attempts), position }: Done<Ids>, warnings: Vec<String>) -> Done<Self> {
        Done { reply: Self { flight, attempts, warnings }, position }
    }
}

enum Target {
    New(Draft),
    Existing { flight: FlightId, replaces: Option<AttemptId> },
}

/// A launch that has passed every check.
struct Cleared {
    host: HostId,
    base: Base,
    prompt: Text,
    seats: Vec<(Seat, WorktreeId)>,
    warnings: Vec<String>,
}

impl App {
    pub async fn launch_flight(&self, caller: &Caller, launch: FlightLaunch) -> Result<Done<Launched>> {
        let origin = caller.origin(Scope::Operate, "launchFlight", &launch)?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(Launched::from_ids(done, Vec::new()));
        }
        let title = launch.title.as_deref().map_or_else(|| Ok(flight::title_from(&launch.prompt)), flight::title)?;
        let host = self.host_named(launch.crew.host.as_deref()).await?;
        let project = self.project_folder(&host, &launch.project_path).await?;
        let cleared = self.clear(&project, Path::new(&launch.project_path), launch.prompt, &launch.crew, None).await?;
        let (folder, objective) = (path_text(cleared.base.point.checkout.clone())?, cleared.prompt.clone());
        let draft = Draft { project, folder, title, objective, priority: launch.priority.unwrap_or_default() };
        self.record_launch(origin, Target::New(draft), cleared, &launch.crew.environment).await
    }

    /// Launches a draft, or adds attempts to a Flight. With no `prompt`, they get its objective.
    pub async fn launch_attempts(
        &self,
        caller: &Caller,
        flight: &str,
        prompt: Option<String>,
        crew: Crew,
    ) -> Result<Done<Launched>> {
        let origin = caller.origin(Scope::Operate, "launchAttempts", &(flight, &prompt, &crew))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(Launched::from_ids(done, Vec::new()));
        }
        let row = self.flight_row(flight).await?;
        let prompt = match prompt {
            Some(prompt) => prompt,
            None => self.whole_text(&row.flight().charter.objective).await?,
        };
        self.launch_on(origin, row.id(), None, prompt, crew).await
    }

    /// Gives a stuck attempt's prompt, base and permissions to another agent, which starts afresh.
    pub async fn reassign(
        &self,
        caller: &Caller,
        attempt: &str,
        agent: String,
        environment: Environment,
    ) -> Result<Done<Launched>> {
        let origin = caller.origin(Scope::Operate, "reassignAttempt", &(attempt, &agent))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(Launched::from_ids(done, Vec::new()));
        }
        let old = self.attempt_rows(attempt).await?;
        let (plan, launch) = (&old.worktree.plan, old.launch());
        let crew = Crew {
            agents: vec![agent],
            base_branch: Some(plan.base_branch.clone()),
            host: Some(plan.host.to_string()),
            profile: old.conversation.terms.conduct.profile.clone(),
            permissions: Some(old.conversation.terms.conduct.permissions),
            environment: self.vault.get(launch.worktree.as_str()).await?.under(&environment),
        };
        let prompt = self.first_message(&launch.conversation).await?;
        let launched = self.launch_on(origin, launch.flight.clone(), Some(old.id()), prompt, crew).await;
        launched.map_err(|problem| problem.prevents("reassign", &launch.short_id))
    }

    async fn launch_on(
        &self,
        origin: Origin,
        flight: FlightId,
        replaces: Option<AttemptId>,
        prompt: String,
        crew: Crew,
    ) -> Result<Done<Launched>> {
        let row = self.log.row::<Flight>(&flight).await?;
        row.flight().ensure_present()?;
        let charter = &row.flight().charter;
        let host = self.host_named(crew.host.as_deref()).await?;
        let root = root_on(&*self.log.row::<Project>(&charter.project).await?, &host)?.to_owned();
        // The folder that the Flight was made in may have gone since, or the project may have moved.
        let from = match self.hosts.get(&host)?.stat(Path::new(&charter.folder)).await? {
            Some(_) if Path::new(&self.project_folder(&host, &charter.folder).await?.path) == root => {
                charter.folder.as_ref()
            }
            _ => root.as_path(),
        };
        let project = Folder { host, path: path_text(root.clone())? };
        let cleared = self.clear(&project, from, prompt, &crew, Some(&flight)).await?;
        self.record_launch(origin, Target::Existing { flight, replaces }, cleared, &crew.environment).await
    }

    async fn clear(
        &self,
        project: &Folder,
        from: &Path,
        prompt: String,
        crew: &Crew,
        flight: Option<&FlightId>,
    ) -> Result<Cleared> {
        check_message("prompt", &prompt)?;
        let Muster { seats, mut warnings } = self.muster(project, crew, flight).await?;
        let base = self.base(project, from, crew).await?;
        warnings.extend(base.warnings());
        let seats = seats.into_iter().map(|seat| (seat, id::fresh())).collect();
        Ok(Cleared { host: project.host.clone(), base, prompt: self.texts.keep(prompt).await?, seats, warnings })
    }

    async fn record_launch(
        &self,
        origin: Origin,
        target: Target,
        cleared: Cleared,
        environment: &Environment,
    ) -> Result<Done<Launched>> {
        // Saved first, since an agent may start as soon as the command commits.
        for (_, worktree) in &cleared.seats {
            self.vault.add(worktree.as_str(), environment).await?;
        }
        let (app, warnings) = (self.clone(), cleared.warnings.clone());
        let launch = self.log.submit(origin, move |decision| {
            async move { decision.launch(&app.settings, target, cleared).await }.boxed()
        });
        Ok(Launched::from_ids(launch.await?, warnings))
    }
}

impl Decision {
    async fn launch(&mut self, settings: &Settings, target: Target, cleared: Cleared) -> Result<Ids> {
        let (flight, replaces) = match target {
            Target::New(draft) => (self.create_flight(draft).await?, None),
            Target::Existing { flight, replaces } => (flight, replaces),
        };
        let state = self.need::<Flight>(&flight).await?;
        state.ensure_present()?;
        if let Some(old) = &replaces {
            let old = self.attempt(old).await?;
            old.allows(Action::Reassign)?;
            // Left as it is, it would go on asking for a person.
            if old.status() == AttemptStatus::Interrupted {
                self.close_attempt(&old, Verdict::Cancel).await?;
            }
        }

        let (Cleared { host, base, prompt, seats, .. }, project) = (cleared, state.charter.project);
        let (mut attempts, mut conversations) = (Vec::new(), Vec::new());
        for (seat, worktree) in seats {
            let (id, conversation) = (id::fresh::<AttemptId>(), id::fresh());
            self.open::<Worktree>(&worktree, Some(&flight), base.plan(&project, &host, &conversation, Some(&id))?)
                .await?;
            let home = Home::Attempt { attempt: id.clone(), worktree: worktree.clone() };
            self.open::<Conversation>(&conversation, Some(&flight), seat.terms(home, project.clone(), host.clone()))
                .await?;
            let launch = Launch {
                short_id: self.short_id(&id).await?,
                flight: flight.clone(),
                conversation: conversation.clone(),
                worktree,
                replaces: replaces.clone(),
            };
            self.open::<Attempt>(&id, Some(&flight), launch).await?;
            self.change::<Conversation>(&conversation, ConversationCommand::Queue(prompt.clone())).await?;
            attempts.push(id);
            conversations.push(conversation);
        }
        self.start_if_room(settings, &host, &conversations).await?;
        Ok((flight, attempts))
    }
}
