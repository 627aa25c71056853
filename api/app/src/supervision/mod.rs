//! Sets, plays, pauses and stops a Flight's policy, and holds its agents to the bounds.

mod escalations;
mod supervisor;

use chrono::Utc;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome};
use flightdeck_domain::flight::{Flight, FlightCommand, FlightState};
use flightdeck_domain::project::Folder;
use flightdeck_domain::supervision::{
    HardStop, Mode, PolicyChange, SupervisionCommand, SupervisionDefault, SupervisionPolicy,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{EvidenceCommand, Worktree, WorktreeCommand};
use flightdeck_domain::{Code, ConversationId, FlightId, MicroUsd, Problem};
use flightdeck_projections::flight::{FlightView, supervised};
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::escalations::Escalations;
pub(crate) use self::supervisor::{PolicyStep, Supervisor};
use crate::caller::Origin;
use crate::log::{Done, UnitOfWork};
use crate::project::{check_path, path_text};
use crate::{App, Caller, Result};

#[derive(Serialize)]
pub struct SupervisionChange {
    pub mode: Mode,
    /// Its hosts are as they were typed.
    pub change: PolicyChange,
}

#[derive(Clone, Copy, Serialize)]
pub enum Control {
    Play,
    Pause,
    Stop,
}

impl App {
    pub async fn supervision_default(&self) -> Result<SupervisionDefault> {
        let row = self.log.view::<SupervisionDefault>(SupervisionDefault::id().as_str()).await?;
        Ok(row.map(|row| row.view.clone()).unwrap_or_default())
    }

    pub async fn set_supervision_default(
        &self,
        caller: &Caller,
        autonomous: Option<bool>,
        change: PolicyChange,
    ) -> Result<Done<()>> {
        let origin = caller.origin(Scope::Admin, "setSupervisionDefault", &(autonomous, &change))?;
        let change = self.resolve_places(&change).await?;
        let set = self.log.submit(origin, move |decision| {
            async move {
                let id = SupervisionDefault::id();
                let before = decision.state::<SupervisionDefault>(&id).await?;
                let old = before.clone().unwrap_or_default();
                let new = SupervisionDefault {
                    autonomous: autonomous.unwrap_or(old.autonomous),
                    policy: change.apply(&old.policy)?,
                };
                new.check()?;
                match before {
                    Some(_) => decision.change::<SupervisionDefault>(&id, new).await,
                    None => decision.open::<SupervisionDefault>(&id, None, new).await,
                }
            }
            .boxed()
        });
        set.await
    }

    /// A project's folder is known by its real path, so an allowed root must be too.
    async fn resolve_places(&self, change: &PolicyChange) -> Result<PolicyChange> {
        let mut change = change.clone();
        for root in change.allowed_roots.iter_mut().flatten() {
            check_path("allowed root", root)?;
            if let Some(real) = self.hosts.get(self.this_host()).canonicalize(root.as_ref()).await? {
                *root = path_text(real)?;
            }
        }
        for host in change.allowed_hosts.iter_mut().flatten() {
            *host = self.host_row(host.as_str()).await?.id();
        }
        Ok(change)
    }

    /// `flight` is `None` for one that is being launched for the first time.
    pub(crate) async fn mandate(
        &self,
        wish: &SupervisionChange,
        flight: Option<&Flight>,
        project: &Folder,
    ) -> Result<SupervisionPolicy> {
        let (change, default) = (self.resolve_places(&wish.change).await?, self.supervision_default().await?);
        let before = flight.and_then(|flight| flight.supervision.mandate.as_ref());
        let mandate = SupervisionPolicy::new(wish.mode, &change, before, &default, (&project.path, &project.host))?;
        mandate
            .policy
            .iter()
            .try_for_each(|policy| policy.require_fit(flight, change.auto_run_task_graph == Some(true)))?;
        Ok(mandate)
    }

    /// Sets a Flight's supervision, and plays its policy if it has one. Also gives warnings, as a launch does.
    pub async fn supervise(
        &self,
        caller: &Caller,
        flight: &str,
        wish: SupervisionChange,
        environment: &Environment,
    ) -> Result<(Done<FlightId>, Vec<String>)> {
        let origin = caller.origin(Scope::Operate, "superviseFlight", &(flight, &wish))?;
        let row = self.flight_row(flight).await?;
        let check = async {
            let (project, _) = self.home_of(&row.flight().charter).await?;
            let mandate = self.mandate(&wish, Some(row.flight()), &project).await?;
            let tasks =
                row.flight().graph().filter(|_| mandate.policy.is_some()).into_iter().flat_map(|plan| &plan.tasks);
            let mut agents = Vec::new();
            for spec in tasks.filter_map(|task| task.agent.as_ref()).collect::<Vec<_>>() {
                agents.push(self.choose_agent(spec.inline(), &project.host, environment).await?);
            }
            Result::Ok((mandate, self.unbounded_costs(agents).await?))
        };
        let (mandate, warnings) =
            check.await.map_err(|problem| problem.prevents("supervise", &row.flight().charter.short_id))?;
        self.environment_store.add(&row.id, environment).await?;
        let set = self.change_flight(origin, "supervise", &row, move |decision, row| {
            async move { decision.set_mandate(&row.id(), mandate).await }.boxed()
        });
        Ok((set.await?, warnings.into_iter().collect()))
    }

    pub async fn control_supervision(
        &self,
        caller: &Caller,
        flight: &str,
        control: Control,
        environment: &Environment,
    ) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "controlSupervision", &(flight, control))?;
        let row = self.flight_row(flight).await?;
        let verb = match control {
            Control::Play => self.environment_store.add(&row.id, environment).await.map(|()| "play")?,
            Control::Pause => "pause",
            Control::Stop => "stop",
        };
        self.change_flight(origin, verb, &row, move |decision, row| {
            async move {
                match control {
                    Control::Play => decision.play(&row.id()).await,
                    Control::Pause => {
                        decision
                            .command(&row.id(), SupervisionCommand::Pause { at: Utc::now(), by_restart: false })
                            .await
                    }
                    Control::Stop => decision.stop_policy(&row.id(), None).await,
                }
            }
            .boxed()
        })
        .await
    }

    /// Nobody knows why the last server ended, so nothing new is paid for until a person says so. The
    /// policy's clock stopped with the last event.
    pub(crate) async fn pause_after_restart(&self) -> Result<()> {
        let running = supervised(&mut *self.log.read().await?).await?;
        let at = self.log.head().await?.at;
        for id in running {
            let pause = SupervisionCommand::Pause { at, by_restart: true };
            self.log
                .submit(Origin::system(), move |decision| async move { decision.command(&id, pause).await }.boxed())
                .await?;
        }
        Ok(())
    }
}

impl UnitOfWork {
    async fn command(&mut self, id: &FlightId, command: SupervisionCommand) -> Result<()> {
        self.change::<Flight>(id, FlightCommand::Supervise(command)).await
    }

    pub(crate) async fn set_mandate(&mut self, id: &FlightId, mandate: SupervisionPolicy) -> Result<()> {
        let has_policy = mandate.policy.is_some();
        self.command(id, SupervisionCommand::Set { mandate, at: Utc::now() }).await?;
        self.need::<Flight>(id).await?.require_leave_to_publish()?;
        if has_policy { self.play(id).await } else { Ok(()) }
    }

    async fn play(&mut self, id: &FlightId) -> Result<()> {
        let (flight, at) = (self.need::<Flight>(id).await?, Utc::now());
        let row = self.view::<FlightView>(id.as_str()).await?;
        if let Some(stop) = row.and_then(|row| FlightState { flight: &flight, ..row.board() }.spent_bound(at)) {
            let hint = "raise the bound with `flightdeck supervise set <id> --max-cost USD` or `--max-minutes N`.";
            return Err(Problem::new(Code::PolicyRefused, stop.reason.inline(), hint));
        }
        self.command(id, SupervisionCommand::Play { at }).await
    }

    /// Ends every turn and review in the Flight. The work is saved, and the messages that waited are kept.
    async fn stop_policy(&mut self, id: &FlightId, hard_stop: Option<HardStop>) -> Result<()> {
        let mut halted = Vec::new();
        for tally in self.flight_view(id).await?.attempts.iter().filter(|tally| tally.is_busy()) {
            let attempt = self.attempt(&tally.id).await?;
            let launch = &attempt.attempt.launch;
            let has_turn = attempt.conversation.is_running() || attempt.conversation.wants_slot();
            halted.extend(has_turn.then(|| tally.id.clone()));
            self.converse(&launch.conversation, ConversationCommand::Halt(Outcome::Interrupted)).await?;
            self.change::<Worktree>(&launch.worktree, WorktreeCommand::Evidence(EvidenceCommand::CallOffReview))
                .await?;
            for reviewer in &attempt.worktree.evidence.reviewers {
                self.converse(reviewer, ConversationCommand::Halt(Outcome::Stopped)).await?;
            }
        }
        self.command(id, SupervisionCommand::Stop { at: Utc::now(), hard_stop, halted }).await
    }

    /// The report that reaches a policy's bound on cost stops the Flight in the same transaction.
    pub(crate) async fn enforce_policy(&mut self, spender: &ConversationId, cost: MicroUsd) -> Result<()> {
        let Some(id) = self.flight_of_stream::<Conversation>(spender).await? else { return Ok(()) };
        let row = self.flight_view(&id).await?;
        match row.board().spent_cost(cost).filter(|_| row.flight().supervision.is_in_force() && !row.flight().deleted) {
            Some(stop) => self.stop_policy(&id, Some(stop)).await,
            None => Ok(()),
        }
    }
}
