//! Flights, each with a summary of each of its attempts, and the queries over them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use flightdeck_domain::attempt::{AttemptStatus, AttemptSummary, LandingProgress};
use flightdeck_domain::flight::{Flight, FlightEvent, FlightGroup, FlightState, FlightStatus};
use flightdeck_domain::issue::LinkedIssue;
use flightdeck_domain::memory::FlightProgress;
use flightdeck_domain::supervision::Runtime;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{
    AttemptId, CommitId, FlightId, ForgeId, Position, ProjectId, PullId, Usage, boxed,
};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::select::{Select, Statement};
use crate::view::{Cell, NUMBER, TEXT};
use crate::views::Scope;
use crate::{Row, Shared, Streamed, View, ViewError};
use flightdeck_domain::log::Envelope;

/// A Flight's row, with a summary of each thing that belongs to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlightView {
    pub flight: Flight,
    /// In launch order.
    pub attempts: Vec<AttemptSummary>,
    /// What was used by the conversations on their own that are linked to it.
    pub linked: Usage,
    pub issues: Vec<LinkedIssue>,
    /// The landing of its integration branch.
    pub delivery: LandingProgress,
    /// The attempt that was integrated last, and the commit that this left the branch at.
    pub last_integrated: Option<(AttemptId, CommitId)>,
    pub pulls: Vec<PullTally>,
    /// How far its memory goes.
    pub(crate) remembered: Option<FlightProgress>,
    /// The ids of all that its agents were told from memory.
    pub memory_hits: BTreeSet<String>,
    /// When each task was last changed, by its key, and the title under the empty key. That settles a mirror's conflicts.
    edited: BTreeMap<String, DateTime<Utc>>,
}

/// A pull request, as its Flight's row sums it up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullTally {
    pub id: PullId,
    /// `None` for that of the integration branch.
    pub attempt: Option<AttemptId>,
    pub is_open: bool,
}

impl FlightView {
    pub fn board(&self) -> FlightState<'_> {
        FlightState {
            flight: &self.flight,
            attempts: &self.attempts,
            delivery: &self.delivery,
            linked: self.linked,
            issues: &self.issues,
        }
    }

    pub fn status(&self) -> FlightStatus {
        self.board().status()
    }

    /// Where the tasks have left the integration branch.
    pub fn integration_head<'a>(&'a self, integration: &'a Worktree) -> &'a CommitId {
        self.last_integrated
            .as_ref()
            .map_or(&integration.plan.base, |(_, commit)| commit)
    }

    /// The results that are due a pull request and have none. `None` is the integration branch.
    pub fn unpublished(&self) -> Vec<Option<&AttemptId>> {
        let is_result = |it: &&AttemptSummary| {
            let is_done = matches!(
                it.status,
                AttemptStatus::Reviewing | AttemptStatus::Completed
            ) && it.settled;
            is_done && it.task.is_none() && !it.is_empty && !it.has_landed()
        };
        let has_integrated = self
            .attempts
            .iter()
            .any(|it| it.task.is_some() && it.has_landed() && !it.is_empty);
        let branch = (has_integrated && !matches!(self.delivery, LandingProgress::Landed(_)))
            .then_some(None);
        let results = self
            .attempts
            .iter()
            .filter(is_result)
            .map(|attempt| Some(&attempt.id))
            .chain(branch);
        let is_publishing = self.flight.publishing.is_some() && !self.flight.deleted;
        results
            .filter(|it| {
                is_publishing && self.pulls.iter().all(|pull| pull.attempt.as_ref() != *it)
            })
            .collect()
    }

    /// How far it has come, if that is worth remembering and is not remembered yet.
    pub fn unremembered(&self) -> Option<FlightProgress> {
        self.board()
            .milepost()
            .filter(|milepost| self.remembered != Some(*milepost))
    }

    pub fn group(&self) -> FlightGroup {
        FlightGroup::of(self.status(), self.open_prompts() > 0)
    }

    pub fn open_prompts(&self) -> usize {
        self.attempts
            .iter()
            .map(|attempt| attempt.open_prompts)
            .sum()
    }

    pub fn usage(&self) -> Usage {
        self.board().usage()
    }

    pub(crate) fn summary(&mut self, summary: AttemptSummary) {
        if let (LandingProgress::Landed(commit), Some(_)) = (&summary.delivery, &summary.task)
            && !self
                .attempts
                .iter()
                .any(|known| known.id == summary.id && known.has_landed())
        {
            self.last_integrated = Some((summary.id.clone(), commit.clone()));
        }
        match self
            .attempts
            .iter_mut()
            .find(|known| known.id == summary.id)
        {
            Some(known) => *known = summary,
            None => self.attempts.push(summary),
        }
    }
}

impl From<Flight> for FlightView {
    fn from(flight: Flight) -> Self {
        Self {
            flight,
            attempts: Vec::new(),
            linked: Usage::default(),
            issues: Vec::new(),
            delivery: LandingProgress::None,
            last_integrated: None,
            pulls: Vec::new(),
            remembered: None,
            memory_hits: BTreeSet::new(),
            edited: BTreeMap::new(),
        }
    }
}

impl Streamed for Flight {
    type View = FlightView;

    fn of(view: &FlightView) -> &Self {
        &view.flight
    }

    fn of_mut(view: &mut FlightView) -> &mut Self {
        &mut view.flight
    }
}

impl View for FlightView {
    const TABLE: &'static str = "view_flights";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("deleted", NUMBER),
        ("project", TEXT),
        ("priority", NUMBER),
        ("status", TEXT),
        ("sidebar_group", TEXT),
        ("search", TEXT),
        // The host of its project, while its policy is running.
        ("supervisor", TEXT),
        ("escalation_due", NUMBER),
        // The forge that it publishes to by itself.
        ("publishing", TEXT),
        ("publication_due", NUMBER),
        ("memory_due", NUMBER),
        ("ranking_due", NUMBER),
    ];
    const INDEXES: &'static [&'static str] = &[
        "deleted, created",
        "deleted, sidebar_group, created",
        "id WHERE supervisor > ''",
        "id WHERE escalation_due = 1",
        "id WHERE publication_due = 1",
        "id WHERE memory_due = 1",
        "id WHERE ranking_due = 1",
    ];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let Flight {
            details,
            supervision,
            deleted,
            ..
        } = row.flight();
        let running = supervision
            .mandate
            .as_ref()
            .filter(|_| supervision.runtime == Runtime::Running && !deleted);
        let search = [
            &row.id,
            details.short_id.as_str(),
            details.title.inline(),
            details.objective.inline(),
        ];
        vec![
            row.flight().deleted.into(),
            details.project.as_str().into(),
            (details.priority as i64).into(),
            <&str>::from(row.status()).into(),
            <&str>::from(row.group()).into(),
            search.join("\n").to_lowercase().as_str().into(),
            running.map_or("", |mandate| mandate.host.as_str()).into(),
            row.board().escalation_due().is_some().into(),
            row.flight()
                .publishing
                .as_ref()
                .filter(|_| !deleted)
                .map_or("", ForgeId::as_str)
                .into(),
            (!row.unpublished().is_empty()).into(),
            row.unremembered().is_some().into(),
            row.board().ranking_has_work().into(),
        ]
    }
}

impl Row<FlightView> {
    pub fn flight(&self) -> &Flight {
        &self.view.flight
    }

    /// With no `task`, it is the title.
    pub fn edited_at(&self, task: Option<&str>) -> DateTime<Utc> {
        self.edited
            .get(task.unwrap_or_default())
            .copied()
            .unwrap_or(self.created.at)
    }
}

pub(crate) async fn note_edits(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    event: &FlightEvent,
) -> Result<(), ViewError> {
    let keys = match event {
        FlightEvent::Edited { title: Some(_), .. } => vec![String::new()],
        FlightEvent::TaskSet(task) => vec![task.key.clone()],
        FlightEvent::PlanApplied(plan) => plan.tasks.iter().map(|task| task.key.clone()).collect(),
        _ => return Ok(()),
    };
    if let Some(row) = scope.get::<FlightView>(&envelope.stream).await? {
        scope.change(row, |row| {
            row.view
                .edited
                .extend(keys.into_iter().map(|key| (key, envelope.at)))
        });
    }
    Ok(())
}

/// The Flights whose policy is running.
pub async fn supervised(connection: &mut AnyConnection) -> Result<Vec<FlightId>, ViewError> {
    Statement::new("SELECT id FROM view_flights")
        .then("WHERE supervisor > ''", [])
        .ids(connection)
        .await
}

/// The Flights that are stuck, and have not been escalated for it.
pub async fn stuck(connection: &mut AnyConnection) -> Result<Vec<FlightId>, ViewError> {
    Statement::new("SELECT id FROM view_flights WHERE escalation_due = 1")
        .ids(connection)
        .await
}

/// The Flights whose results are to be ranked, or whose judge is to be dismissed.
pub async fn to_rank(connection: &mut AnyConnection) -> Result<Vec<FlightId>, ViewError> {
    Statement::new("SELECT id FROM view_flights WHERE ranking_due = 1")
        .ids(connection)
        .await
}

/// The Flights that have a result to publish.
pub async fn to_publish(connection: &mut AnyConnection) -> Result<Vec<FlightId>, ViewError> {
    Statement::new("SELECT id FROM view_flights WHERE publication_due = 1")
        .ids(connection)
        .await
}

pub async fn publishing_to(
    connection: &mut AnyConnection,
    forge: &ForgeId,
) -> Result<Vec<FlightId>, ViewError> {
    Statement::new("SELECT id FROM view_flights")
        .then("WHERE publishing = ?", [forge.as_str().into()])
        .ids(connection)
        .await
}

/// Which Flights to list. The default is all that are not deleted.
#[derive(Clone, Debug, Default)]
pub struct FlightFilter {
    pub status: Option<FlightStatus>,
    pub group: Option<FlightGroup>,
    pub project: Option<ProjectId>,
    /// Words that must all occur in the title, the objective or an id, in any letter case.
    pub search: String,
}

impl FlightFilter {
    fn narrow(&self, statement: Statement) -> Statement {
        let equalities = [
            ("status", self.status.map(<&str>::from)),
            ("sidebar_group", self.group.map(<&str>::from)),
            ("project", self.project.as_ref().map(ProjectId::as_str)),
        ];
        statement
            .then("WHERE deleted = 0", [])
            .then_equals(equalities)
            .then_finds(&self.search)
    }

    /// Newest first, among those created before `before`.
    #[boxed]
    pub async fn page(
        &self,
        connection: &mut AnyConnection,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<FlightView>>, ViewError> {
        Select::newest(connection, |select| self.narrow(select), before, limit).await
    }

    pub async fn count(&self, connection: &mut AnyConnection) -> Result<i64, ViewError> {
        self.narrow(Statement::new("SELECT COUNT(*) FROM view_flights"))
            .count(connection)
            .await
    }
}
