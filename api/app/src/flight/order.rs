//! Carries out a launch. Everything that could refuse it is checked first, and then all of it is recorded by one
//! command, so a refusal leaves no Flight, branch or worktree behind.

use std::collections::HashMap;
use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::attempt::{Action, Attempt, AttemptStatus, Decision as Verdict, Fork, Launch};
use flightdeck_domain::conversation::Permissions;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Home, Outcome, Output, Purpose};
use flightdeck_domain::flight::{Flight, FlightCommand, FlightError, Standards};
use flightdeck_domain::memory::brief::Brief;
use flightdeck_domain::project::Folder;
use flightdeck_domain::review::Gate;
use flightdeck_domain::supervision::{Runtime, SupervisionPolicy};
use flightdeck_domain::team::Delivery;
use flightdeck_domain::worktree::{Owner, Rework, ReworkCommand, Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{
    AttemptId, ConversationId, DeliveryId, FlightId, ForgeId, ShortId, Snapshot, Text, WorktreeId, check,
};
use flightdeck_projections::flight::FlightView;
use futures::FutureExt;
use serde::Serialize;

use super::crew::{Base, LaunchOptions, ResolvedAgents, Seat};
use super::{Draft, Launched};
use crate::caller::Origin;
use crate::log::{Done, UnitOfWork};
use crate::memory::Recalled;
use crate::project::path_text;
use crate::review::GateInput;
use crate::supervision::SupervisionChange;
use crate::{App, Result, Settings, id};

/// What a launch adds to its Flight's standards and supervision.
#[derive(Default, Serialize)]
pub struct LaunchChecks {
    pub checks: Vec<String>,
    /// Where the checks were given. `None` is the folder of the launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_folder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_tests: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
    pub gate: GateInput,
    pub supervision: Option<SupervisionChange>,
    /// Whether results get draft pull requests. `None` leaves that as it is, or for a new Flight to the connection.
    pub publish: Option<bool>,
    /// `None` is the connection that the project's `origin` leads to.
    pub forge: Option<String>,
}

pub(crate) struct Assignment {
    pub prompt: String,
    pub task: Option<String>,
    pub replaces: Option<AttemptId>,
}

/// What an attempt starts from, in place of its base.
#[derive(Clone)]
pub(crate) enum Source {
    Attempt(Fork),
    /// It is the attempt's result as it is, so no agent is run.
    Delivery(DeliveryId, ShortId),
}

pub(crate) struct Forking {
    pub source: Source,
    pub seed: Snapshot,
    pub recap: Text,
}

pub(crate) struct Order {
    pub crew: LaunchOptions,
    /// One for each of the crew's agents.
    pub assignments: Vec<Assignment>,
    pub oversight: LaunchChecks,
    /// In place of the Flight's, for these attempts alone.
    pub gate: Option<Gate>,
    pub fork: Option<Forking>,
    /// Whether it is what follows a rate limit, which a stop or a person may call off until it is recorded.
    pub is_recourse: bool,
}

impl Order {
    /// Every agent gets the same prompt.
    pub fn alike(crew: LaunchOptions, prompt: String) -> Self {
        let assignments = crew.agents.iter().map(|_| Assignment { prompt: prompt.clone(), task: None, replaces: None });
        Self {
            assignments: assignments.collect(),
            crew,
            oversight: LaunchChecks::default(),
            gate: None,
            fork: None,
            is_recourse: false,
        }
    }
}

pub(super) enum Target {
    New(Draft),
    Existing(FlightId),
}

struct Entry {
    seat: Seat,
    worktree: WorktreeId,
    prompt: Text,
    brief: Option<Brief>,
    task: Option<String>,
    replaces: Option<AttemptId>,
    is_recourse: bool,
}

/// An order that has passed every check.
pub(super) struct ValidatedLaunch {
    project: Folder,
    base: Base,
    entries: Vec<Entry>,
    raise: FlightCommand,
    mandate: Option<SupervisionPolicy>,
    publishing: Option<ForgeId>,
    sets_publishing: bool,
    gate: Option<Gate>,
    fork: Option<Forking>,
    environment: Environment,
    warnings: Vec<String>,
}

impl ValidatedLaunch {
    pub fn checkout(&self) -> Result<String> {
        path_text(self.base.point.checkout.clone())
    }
}

type Ids = (FlightId, Vec<AttemptId>);

fn launched(Done { reply: (flight, attempts), position }: Done<Ids>, warnings: Vec<String>) -> Done<Launched> {
    Done { reply: Launched { flight, attempts, warnings }, position }
}

impl App {
    pub(crate) async fn recall_launch(&self, origin: &Origin) -> Result<Option<Done<Launched>>> {
        Ok(self.log.recall(origin).await?.map(|done| launched(done, Vec::new())))
    }

    pub(crate) async fn launch_on(&self, origin: Origin, flight: &FlightId, order: Order) -> Result<Done<Launched>> {
        let row = self.log.row::<Flight>(flight).await?;
        row.flight().ensure_present()?;
        let (project, from) = self.home_of(&row.flight().charter).await?;
        let cleared = self.clear((&project, &from), order, Some((flight, &row))).boxed().await?;
        self.record_launch(origin, Target::Existing(flight.clone()), cleared).await
    }

    pub(super) async fn clear(
        &self,
        (project, from): (&Folder, &Path),
        order: Order,
        flight: Option<(&FlightId, &FlightView)>,
    ) -> Result<ValidatedLaunch> {
        let Order { mut crew, assignments, oversight, gate, fork, is_recourse } = order;
        let typed = assignments.iter().map(|it| &it.prompt).chain(&oversight.checks).chain(&crew.agents);
        let confided =
            self.log.known.confide_from(Environment::default(), typed.chain(&oversight.gate.reviewers).map(|it| &**it));
        self.note_secrets_of(&confided);
        let (id, view) = flight.unzip();
        let flight = view.map(|view| &view.flight);
        let gate_before = flight.and_then(|flight| flight.standards.gate.as_ref());
        let new_gate = self.gate(&oversight.gate, gate_before, &project.host, &crew.environment).await?;
        let given_in = oversight.check_folder.as_ref().map_or(from, Path::new);
        let checks = self.checks_given_in(project, given_in, &oversight.checks).await?;
        let hidden = match &oversight.hidden_tests {
            Some(folder) => Some(self.read_hidden_tests(project, folder).await?),
            None => None,
        };
        let judge = oversight.judge.as_deref().map(str::trim);
        if let Some(spec) = judge {
            self.choose_reader(spec, Purpose::Review, &project.host, &crew.environment).await?;
        }
        let has_checks = !checks.is_empty() || flight.is_some_and(|it| !it.standards.checks.is_empty());
        let raise = FlightCommand::Raise(Standards { checks, gate: new_gate, hidden, judge: judge.map(Into::into) });
        let mandate = match &oversight.supervision {
            Some(wish) => Some(self.mandate(wish, flight, project).await?),
            None => None,
        };
        let policy = mandate.as_ref().map_or(flight.and_then(|it| it.supervision.policy()), |it| it.policy.as_ref());
        let publishing = match (oversight.publish, &oversight.forge, flight.and_then(|it| it.publishing.clone())) {
            (Some(true), None, Some(before)) => Some(before),
            (Some(true), name, _) => Some(self.forge_for(project, name.as_deref()).await?.id()),
            (None, ..) if flight.is_none() => self.default_publishing(project).await?,
            _ => None,
        };
        let of_policy =
            policy.filter(|_| crew.profile.is_none() && crew.permissions.is_none()).map(|it| it.permissions());
        crew.permissions = crew.permissions.or(of_policy);
        let ResolvedAgents { mut seats, mut warnings, has_memory } = self.resolve_agents(project, &crew, id).await?;
        // A `cmd:` program has no tools that a policy could allow.
        let has_tools = |seat: &&mut Seat| !matches!(seat.agent.driver, DriverChoice::Command { .. });
        for seat in seats.iter_mut().filter(has_tools).filter(|_| of_policy == Some(Permissions::Auto)) {
            match self.require_sandbox(project, &seat.placement.host).await {
                Ok(()) => seat.conduct.permissions = Permissions::Sandbox,
                Err(problem) => warnings.push(format!("`{}` runs its tools unasked, and {problem}", seat.agent.name)),
            }
        }
        if policy.is_some() {
            warnings.extend(self.unbounded_costs(seats.iter().map(|seat| seat.agent.clone()).collect()).await?);
        }
        let recipe = match view {
            Some(view) => self.prepare_integration(view).await?,
            None => None,
        };
        let mut base = self.base_with(project, from, &crew, recipe).await?;
        if oversight.hidden_tests.is_some() && !has_checks && base.recipe.checks.is_empty() {
            return Err(flightdeck_domain::Problem::invalid(
                "no check would run the hidden tests",
                "add one with `--check`.",
            ));
        }
        if let Some(forking) = &fork {
            base.point.commit = forking.seed.base.clone();
        }
        let (mut entries, mut briefs) = (Vec::new(), HashMap::new());
        for (seat, Assignment { prompt, task, replaces }) in seats.into_iter().zip(assignments) {
            if !briefs.contains_key(&prompt) {
                let Recalled { brief, familiar } = self.recall(project, &prompt, id).await;
                warnings.extend(familiar.filter(|_| briefs.is_empty()).map(|hint| hint.to_string()));
                briefs.insert(prompt.clone(), brief.filter(|_| has_memory));
            }
            entries.push(Entry {
                brief: briefs[&prompt].clone(),
                seat,
                worktree: id::fresh(),
                prompt: self.message("prompt", prompt).await?,
                task,
                replaces,
                is_recourse,
            });
        }
        let recipe_lines = base.recipe.lines();
        let environment = self.log.known.confide_from(crew.environment.under(&confided), [&*recipe_lines]);
        Ok(ValidatedLaunch {
            project: project.clone(),
            base,
            entries,
            raise,
            mandate,
            sets_publishing: publishing.is_some() || oversight.publish.is_some(),
            publishing,
            gate,
            fork,
            environment,
            warnings,
        })
    }

    pub(super) async fn record_launch(
        &self,
        origin: Origin,
        target: Target,
        cleared: ValidatedLaunch,
    ) -> Result<Done<Launched>> {
        // Saved first, since an agent may start as soon as the command commits.
        let (Target::New(Draft { id: flight, .. }) | Target::Existing(flight)) = &target;
        let worktrees = cleared.entries.iter().map(|entry| entry.worktree.as_str());
        for holder in worktrees.chain(cleared.mandate.iter().map(|_| flight.as_str())).collect::<Vec<_>>() {
            self.environment_store.add(holder, &cleared.environment).await?;
        }
        let (app, warnings) = (self.clone(), cleared.warnings.clone());
        let of_base = cleared.base.warnings();
        let launch = self.log.submit(origin, move |decision| {
            async move { decision.launch(&app.settings, target, cleared).await }.boxed()
        });
        Ok(launched(launch.await?, [warnings, of_base.await].concat()))
    }
}

impl UnitOfWork {
    async fn launch(&mut self, settings: &Settings, target: Target, cleared: ValidatedLaunch) -> Result<Ids> {
        let ValidatedLaunch {
            project: Folder { path: root, .. },
            base,
            entries,
            raise,
            mandate,
            publishing,
            sets_publishing,
            gate,
            fork,
            ..
        } = cleared;
        let (id, busy) = match target {
            Target::New(draft) => (self.create_flight(draft).await?, 0),
            Target::Existing(id) => {
                let row = self.flight_view(&id).await?;
                for entry in &entries {
                    self.make_way(&row, entry, fork.is_some()).await?;
                }
                let is_replaced = |id| entries.iter().any(|entry| entry.replaces.as_ref() == Some(id));
                (id, row.attempts.iter().filter(|attempt| attempt.is_busy() && !is_replaced(&attempt.id)).count())
            }
        };
        self.change::<Flight>(&id, raise).await?;
        if sets_publishing {
            self.set_publishing(&id, publishing).await?;
        }
        if let Some(mandate) = mandate {
            self.set_mandate(&id, mandate).await?;
        }
        self.need::<Flight>(&id).await?.require_leave_to_publish()?;
        let Flight { charter, standards, supervision, .. } = self.need::<Flight>(&id).await?;
        if let Some(policy) = supervision.policy().filter(|_| supervision.runtime == Runtime::Running) {
            for host in entries.iter().map(|entry| &entry.seat.placement.host) {
                if let Err(refusal) = policy.require_place(&root, host) {
                    let name = self.need::<flightdeck_domain::host::Host>(host).await?.name;
                    let message = refusal.message.inline().replace(host.as_str(), &name);
                    return Err(flightdeck_domain::Problem::new(refusal.code, message, refusal.hint.inline()));
                }
            }
            policy.require_room(busy + entries.len())?;
        }
        let (mut attempts, mut conversations) = (Vec::new(), Vec::<ConversationId>::new());
        for Entry { seat, worktree, prompt, brief, task, replaces, .. } in entries {
            let (attempt, conversation) = (id::fresh::<AttemptId>(), id::fresh::<ConversationId>());
            let mut plan = base.plan(
                &charter.project,
                &seat.placement,
                Owner::Attempt { attempt: attempt.clone(), conversation: conversation.clone() },
            )?;
            plan.recipe.checks = check::joined(&plan.recipe.checks, &standards.checks)?;
            (plan.gate, plan.seed) = (gate.clone().or(standards.gate.clone()), fork.as_ref().map(|it| it.seed.clone()));
            plan.hidden = standards.hidden.clone();
            self.open::<Worktree>(&worktree, Some(&id), plan).await?;
            let home = Home::Attempt { attempt: attempt.clone(), worktree: worktree.clone() };
            self.open::<Conversation>(&conversation, Some(&id), seat.terms(home, charter.project.clone())).await?;
            let (short_id, source) = (self.short_id(&attempt).await?, fork.as_ref().map(|it| it.source.clone()));
            let forked_from = if let Some(Source::Attempt(fork)) = &source { Some(fork.clone()) } else { None };
            let launch = Launch {
                short_id,
                flight: id.clone(),
                conversation: conversation.clone(),
                worktree: worktree.clone(),
                replaces,
                forked_from,
                task,
            };
            self.open::<Attempt>(&attempt, Some(&id), launch).await?;
            let recap = fork.iter().map(|it| ConversationCommand::Rewind { turn: 0, recap: it.recap.clone() });
            let brief = brief.map(ConversationCommand::Brief);
            for command in recap.chain(brief).chain([ConversationCommand::Queue(prompt)]).collect::<Vec<_>>() {
                self.change::<Conversation>(&conversation, command).await?;
            }
            attempts.push(attempt);
            match source.zip(fork.as_ref()) {
                Some((Source::Delivery(delivery, name), forking)) => {
                    self.change::<Delivery>(&delivery, id.clone()).await?;
                    self.adopt(settings, (&conversation, &worktree), name, forking.recap.clone()).await?;
                }
                _ => conversations.push(conversation),
            }
        }
        self.start_if_room(settings, &conversations).await?;
        Ok((id, attempts))
    }

    /// Ends the first turn without a run, and has the seed checked out and proven.
    async fn adopt(
        &mut self,
        settings: &Settings,
        (conversation, worktree): (&ConversationId, &WorktreeId),
        delivery: ShortId,
        recap: Text,
    ) -> Result<()> {
        use ConversationCommand::*;
        let text = Text::short(format!("No agent was run: the result is delivery {delivery}."));
        for command in
            [StartTurn, Record(Output::Notice { text }), Abort(Outcome::Completed), Rewind { turn: 1, recap }]
        {
            self.change::<Conversation>(conversation, command).await?;
        }
        self.request_checkout(settings, worktree).await?;
        self.change::<Worktree>(worktree, WorktreeCommand::Rework(ReworkCommand::Request(Rework::Adopt { delivery })))
            .await
    }

    /// Refuses an entry that its Flight has no place for, and puts away the attempt that it replaces.
    async fn make_way(&mut self, view: &FlightView, entry: &Entry, is_fork: bool) -> Result<()> {
        match &entry.task {
            Some(key) if is_fork => _ = view.board().open_task(key)?,
            Some(key) => _ = view.board().launchable(key)?,
            None if view.flight.integration.is_some() => return Err(FlightError::Cooperative.into()),
            None => {}
        }
        let Some(old) = &entry.replaces else { return Ok(()) };
        let old = self.attempt(old).await?;
        old.allows(Action::Reassign)?;
        if entry.is_recourse && !old.conversation.rate_limits.recourse_due {
            return Err(WorktreeError::OutOfStep.into());
        }
        // Left as it is, it would go on asking for a person.
        if old.status() == AttemptStatus::Interrupted {
            self.close_attempt(&old, Verdict::Cancel).await
        } else if entry.task.is_some() || view.flight.supervision.runtime == Runtime::Running {
            self.acknowledge_ending(&old.attempt.launch.conversation).await
        } else {
            Ok(())
        }
    }
}
