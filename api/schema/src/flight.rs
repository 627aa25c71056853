//! The `Flight` type, and its timeline.

use std::sync::Arc;

use async_graphql::{Context, ID, Object, SimpleObject};
use flightdeck_app::App;
use flightdeck_core::attempt::attempts_of;
use flightdeck_core::flight::{PastFlight, count_flights, timeline_of};
use flightdeck_core::text::whole_text;
use flightdeck_domain::flight::{FlightDetails, FlightGroup, FlightStatus, Priority};
use flightdeck_domain::{Code, FlightId, Id, MirrorId, Problem, PullId, project};
use flightdeck_kernel::clock;
use flightdeck_memory::memory_hits;
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::flight::{FlightFilter, FlightView};
use flightdeck_projections::timeline::TimelineKind;
use flightdeck_projections::{Shared, timeline};

use crate::attempt::Attempt;
use crate::catalogue::Project;
use crate::compare::Standing;
use crate::issue::LinkedIssue;
use crate::loader::Loaders;
use crate::memory::BriefLine;
use crate::mirror::Mirror;
use crate::page::{Page, connection};
use crate::plan::{Integration, Plan};
use crate::pull::PullRequest;
use crate::removal::RemovalPreview;
use crate::review::Gate;
use crate::scalar::{BigInt, Position, Time, Usd, int};
use crate::supervision::Supervision;
use crate::text::plain_list;
use crate::{Result, app};

/// The moment that an object, and everything under it, answers for. `None` is the present.
pub type Past = Option<Arc<PastFlight>>;

pub struct Flight {
    row: Shared<FlightView>,
    /// `None` leaves them to a loader.
    attempts: Option<Vec<AttemptRows>>,
    past: Past,
}

impl From<Shared<FlightView>> for Flight {
    fn from(row: Shared<FlightView>) -> Self {
        Self {
            row,
            attempts: None,
            past: None,
        }
    }
}

impl From<Arc<PastFlight>> for Flight {
    fn from(past: Arc<PastFlight>) -> Self {
        Self {
            row: past.flight.clone(),
            attempts: Some(past.attempts.clone()),
            past: Some(past),
        }
    }
}

impl Flight {
    /// Reads the attempts now, and takes the status and the totals from them, so that the two cannot disagree.
    pub async fn with_attempts(app: &App, mut row: Shared<FlightView>) -> Result<Self> {
        let attempts = if row.attempts.is_empty() {
            Vec::new()
        } else {
            attempts_of(app.log(), &[row.id()]).await?
        };
        Arc::make_mut(&mut row).view.attempts = attempts.iter().map(AttemptRows::summary).collect();
        Ok(Self {
            row,
            attempts: Some(attempts),
            past: None,
        })
    }

    async fn attempt_rows(&self, context: &Context<'_>) -> Result<Vec<AttemptRows>> {
        Ok(match &self.attempts {
            Some(attempts) => attempts.clone(),
            None if self.row.attempts.is_empty() => Vec::new(),
            None => Loaders::of(context)
                .attempts
                .load_one(self.row.id())
                .await?
                .unwrap_or_default(),
        })
    }

    fn details(&self) -> &FlightDetails {
        &self.row.flight().details
    }
}

/// An objective, and the attempts at it.
#[Object]
impl Flight {
    /// The full id.
    async fn id(&self) -> ID {
        self.row.id()
    }

    /// Such as `F-7K2Q`. It is never given out twice, and works wherever the id does.
    async fn short_id(&self) -> &str {
        self.details().short_id.as_str()
    }

    /// A name for lists, and the commit message of a landing that is given none.
    async fn title(&self) -> &str {
        self.details().title.inline()
    }

    /// What is to be done. It is the prompt of attempts that are given no other.
    async fn objective(&self, context: &Context<'_>) -> Result<String> {
        Ok(whole_text(&app(context).core.texts, &self.details().objective).await?)
    }

    /// Where it stands.
    async fn status(&self) -> FlightStatus {
        self.row.status()
    }

    /// Its section of the sidebar.
    async fn group(&self) -> FlightGroup {
        self.row.group()
    }

    /// How urgent it is.
    async fn priority(&self) -> Priority {
        self.details().priority
    }

    /// Whether every attempt is settled, and no ranking, landing or step of its policy is outstanding, so that
    /// nothing more will happen until someone acts.
    async fn settled(&self) -> bool {
        self.row.board().is_settled()
    }

    /// The sum of the costs that are known.
    async fn cost_usd(&self) -> Usd {
        Usd(self.row.usage().cost.unwrap_or_default())
    }

    /// How many attempts have no known cost, and so are missing from `costUsd`.
    async fn attempts_with_unknown_cost(&self) -> i32 {
        int(self
            .row
            .attempts
            .iter()
            .filter(|attempt| attempt.usage.cost.is_none())
            .count())
    }

    /// All input of all attempts, cached or not.
    async fn input_tokens(&self) -> BigInt {
        BigInt(self.row.usage().input_tokens())
    }

    /// All output of all attempts.
    async fn output_tokens(&self) -> BigInt {
        BigInt(self.row.usage().output_tokens)
    }

    /// How many permission requests wait for an answer.
    async fn open_permission_requests(&self) -> i32 {
        int(self.row.open_prompts())
    }

    /// The project that it belongs to.
    async fn project(&self, context: &Context<'_>) -> Result<Project> {
        let id = &self.details().project;
        let row = match &self.past {
            Some(past) => {
                app(context)
                    .log()
                    .row_as_of::<project::Project>(id, past.position)
                    .await?
            }
            None => {
                Loaders::of(context)
                    .projects
                    .load_one(id.to_string())
                    .await?
            }
        };
        let missing = || {
            Problem::new(
                Code::Internal,
                format!("project {id} has no view"),
                "run `flightdeck log rebuild`.",
            )
        };
        Ok(row.ok_or_else(missing)?.into())
    }

    /// The folder that it was created in. The branch checked out there is the base, unless a launch names another.
    async fn project_path(&self) -> &str {
        &self.details().folder
    }

    /// When it was created.
    async fn created_at(&self) -> Time {
        Time(self.row.created.at)
    }

    /// When it, or the status or cost of one of its attempts, last changed.
    async fn updated_at(&self) -> Time {
        Time(self.row.updated.at)
    }

    /// The position of that change.
    async fn position(&self) -> Position {
        Position(self.row.updated.position)
    }

    /// In launch order.
    async fn attempts(&self, context: &Context<'_>) -> Result<Vec<Attempt>> {
        Ok(self
            .attempt_rows(context)
            .await?
            .into_iter()
            .map(|rows| Attempt::new(rows, self.past.clone()))
            .collect())
    }

    /// Its attempts by their evidence, the best first. It reads their trees with git, so ask for it only when it is wanted.
    async fn ranking(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only the attempts of this task.")] task_key: Option<String>,
    ) -> Result<Vec<Standing>> {
        let mut attempts = self.attempt_rows(context).await?;
        if let Some(key) = task_key {
            let plan = self.row.flight().require_plan().map_err(Problem::from);
            plan.and_then(|plan| plan.task(&key))
                .map_err(|problem| problem.about(&self.details().short_id))?;
            attempts.retain(|rows| rows.launch().task.as_ref() == Some(&key));
        }
        Standing::all(app(context), attempts, &self.past).await
    }

    /// Whether a ranking is on its way that waits for no agent: rivals are examining each other, or the judge is at work.
    async fn is_being_ranked(&self) -> bool {
        self.row.board().is_being_ranked()
    }

    /// The agent that decides between results when runs do not.
    async fn judge(&self) -> Option<&str> {
        self.row
            .flight()
            .standards
            .judge
            .as_ref()
            .map(|judge| judge.inline())
    }

    /// The folder that its hidden tests were read from.
    async fn hidden_tests(&self) -> Option<&str> {
        self.row
            .flight()
            .standards
            .hidden
            .as_ref()
            .map(|tests| &*tests.folder)
    }

    /// The checks that launches have added to those of `flightdeck.toml`. Later attempts get them too.
    async fn checks(&self) -> Vec<String> {
        plain_list(&self.row.flight().standards.checks)
    }

    /// The Reviewer Gate of the attempts that are launched from now on.
    async fn gate(&self) -> Option<Gate> {
        self.row.flight().standards.gate.as_ref().map(Gate::from)
    }

    /// The conversation in which its plan is worked out.
    async fn planner_id(&self) -> Option<ID> {
        self.row
            .flight()
            .planner
            .as_ref()
            .map(|planner| (&planner.conversation).into())
    }

    /// Null until one is applied.
    async fn plan(&self) -> Option<Plan> {
        self.row
            .flight()
            .plan
            .as_ref()
            .map(|plan| Plan::of(plan, &self.row.attempts))
    }

    /// Null unless it is cooperative.
    async fn integration(&self, context: &Context<'_>) -> Result<Option<Integration>> {
        let row = match (&self.past, &self.row.flight().integration) {
            (_, None) => return Ok(None),
            (Some(past), _) => past.integration.clone(),
            (None, Some(id)) => {
                Loaders::of(context)
                    .worktrees
                    .load_one(id.to_string())
                    .await?
            }
        };
        let attempts = self.attempt_rows(context).await?;
        Ok(row.and_then(|row| Integration::of(&self.row, &row, &attempts)))
    }

    /// The issues that are linked to it, in that order.
    async fn issues(&self) -> Vec<LinkedIssue> {
        self.row.issues.iter().map(LinkedIssue::from).collect()
    }

    /// Null unless it has been mirrored to a forge.
    async fn mirror(&self, context: &Context<'_>) -> Result<Option<Mirror>> {
        let row = match &self.past {
            Some(past) => past.mirror.clone(),
            None => {
                Loaders::of(context)
                    .mirrors
                    .load_one(MirrorId::of(&self.row.id::<FlightId>()).to_string())
                    .await?
            }
        };
        Ok(row.map(|row| Mirror {
            row,
            flight: self.row.clone(),
            is_past: self.past.is_some(),
        }))
    }

    /// The connection through which each of its results gets a draft pull request. Null when none does by itself.
    async fn publishes_to(&self) -> Option<ID> {
        self.row.flight().publishing.as_ref().map(ID::from)
    }

    /// That of its integration branch. Each attempt has its own.
    async fn pull_request(&self, context: &Context<'_>) -> Result<Option<PullRequest>> {
        let Some(worktree) = &self.row.flight().integration else {
            return Ok(None);
        };
        PullRequest::load(
            context,
            &self.past,
            &PullId::of(worktree),
            &self.details().short_id,
        )
        .await
    }

    /// How far it runs by itself.
    async fn supervision(&self) -> Supervision {
        Supervision::of(
            &self.row.board(),
            self.past
                .as_ref()
                .map_or_else(clock::now, |_| self.row.updated.at),
        )
    }

    /// Set while every attempt has failed or was cancelled, from a few seconds after that came about.
    async fn stuck(&self) -> Option<Stuck> {
        self.row.board().stuck().map(|stuck| Stuck {
            suggested_agent: stuck.suggested_agent.clone(),
        })
    }

    /// How many patterns, memories and notes its agents were told of.
    async fn memory_hit_count(&self) -> i32 {
        int(self.row.memory_hits.len())
    }

    /// The lines of its agents' briefs, each once.
    async fn memory_hits(&self, context: &Context<'_>) -> Result<Vec<BriefLine>> {
        let lines = memory_hits(
            app(context).log(),
            &self.row,
            self.past.as_ref().map(|past| past.position),
        )
        .await?;
        Ok(lines.into_iter().map(Into::into).collect())
    }

    /// What happened, oldest first.
    async fn timeline(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<TimelineConnection> {
        let page = Page::new(first, after)?;
        let window = page.window(self.past.as_ref().map(|past| past.position));
        let entries = timeline_of(app(context).log(), &self.row.id(), window, page.limit()).await?;
        Ok(TimelineConnection(
            page.fill(
                entries
                    .into_iter()
                    .map(|entry| (entry.position.0, entry.into())),
            ),
        ))
    }

    /// What deleting it would do to each attempt. This looks at the worktrees, so it cannot be asked of the past.
    async fn deletion_preview(&self, context: &Context<'_>) -> Result<Vec<RemovalPreview>> {
        let mut previews = Vec::new();
        for attempt in self.attempts(context).await? {
            previews.push(RemovalPreview::of(app(context), attempt).await?);
        }
        Ok(previews)
    }
}

connection!(FlightConnection, FlightEdge, Flight, FlightFilter, {
    /// How many Flights match, on all pages.
    async fn total_count(&self, context: &Context<'_>) -> Result<i32> {
        Ok(int(count_flights(app(context).log(), &self.1).await?))
    }
});

/// Advice for a Flight that has no attempt left that could succeed.
#[derive(SimpleObject)]
struct Stuck {
    /// An agent that could be launched, and has not been tried.
    suggested_agent: Option<String>,
}

/// The size of one section of the sidebar.
#[derive(SimpleObject)]
pub struct FlightGroupCount {
    /// The section.
    pub group: FlightGroup,
    /// How many Flights it holds.
    pub count: i32,
}

/// One thing that happened in a Flight.
#[derive(SimpleObject)]
pub struct TimelineEntry {
    /// The event that it tells of.
    position: Position,
    /// When.
    at: Time,
    /// The name of the token that caused it, or `flightdeck`.
    actor: String,
    /// What sort of thing.
    kind: TimelineKind,
    /// The attempt that it concerns, if any.
    attempt_id: Option<ID>,
    /// One line for people to read. Its wording may change.
    summary: String,
}

impl From<timeline::TimelineEntry> for TimelineEntry {
    fn from(
        timeline::TimelineEntry {
            position,
            at,
            actor,
            kind,
            attempt,
            summary,
        }: timeline::TimelineEntry,
    ) -> Self {
        Self {
            position: Position(position),
            at: Time(at),
            actor,
            kind,
            attempt_id: attempt.map(ID::from),
            summary,
        }
    }
}

connection!(TimelineConnection, TimelineEdge, TimelineEntry);
