//! Flights, each with a tally of its attempts, and the queries over them.

use flightdeck_domain::attempt::AttemptStatus;
use flightdeck_domain::flight::{Flight, FlightGroup, FlightStatus, StatusSources};
use flightdeck_domain::{AttemptId, Position, ProjectId, Usage};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::attempt::AttemptRows;
use crate::select::{Select, Statement};
use crate::view::{Cell, NUMBER, TEXT};
use crate::{Row, Shared, Streamed, View, ViewError};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlightView {
    pub flight: Flight,
    /// In launch order.
    pub attempts: Vec<Tally>,
    /// What was used by the conversations on their own that are linked to it.
    pub linked: Usage,
}

/// What a Flight needs to know of one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub id: AttemptId,
    pub status: AttemptStatus,
    pub settled: bool,
    pub open_prompts: usize,
    pub usage: Usage,
}

impl From<&AttemptRows> for Tally {
    fn from(rows: &AttemptRows) -> Self {
        let progress = rows.progress();
        Self {
            id: rows.id(),
            status: progress.status,
            settled: progress.settled,
            open_prompts: rows.conversation.prompts.len(),
            usage: rows.conversation.usage(),
        }
    }
}

impl FlightView {
    pub fn status(&self) -> FlightStatus {
        let attempts: Vec<_> = self.attempts.iter().map(|attempt| attempt.status).collect();
        FlightStatus::of(StatusSources { attempts: &attempts, ..StatusSources::default() })
    }

    pub fn group(&self) -> FlightGroup {
        FlightGroup::of(self.status(), self.open_prompts() > 0)
    }

    pub fn open_prompts(&self) -> usize {
        self.attempts.iter().map(|attempt| attempt.open_prompts).sum()
    }

    pub fn usage(&self) -> Usage {
        self.attempts.iter().map(|attempt| attempt.usage).sum::<Usage>() + self.linked
    }

    pub(crate) fn tally(&mut self, tally: Tally) {
        match self.attempts.iter_mut().find(|known| known.id == tally.id) {
            Some(known) => *known = tally,
            None => self.attempts.push(tally),
        }
    }
}

impl From<Flight> for FlightView {
    fn from(flight: Flight) -> Self {
        Self { flight, attempts: Vec::new(), linked: Usage::default() }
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
    ];
    const INDEXES: &'static [&'static str] = &["deleted, created", "deleted, sidebar_group, created"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let charter = &row.flight().charter;
        // Lowered here, because the two databases disagree on letter case in LIKE.
        let search = [&row.id, charter.short_id.as_str(), charter.title.inline(), charter.objective.inline()];
        vec![
            row.flight().deleted.into(),
            charter.project.as_str().into(),
            (charter.priority as i64).into(),
            <&str>::from(row.status()).into(),
            <&str>::from(row.group()).into(),
            search.join("\n").to_lowercase().as_str().into(),
        ]
    }
}

impl Row<FlightView> {
    pub fn flight(&self) -> &Flight {
        &self.view.flight
    }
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
    const MOST_WORDS: usize = 32;

    fn narrow(&self, mut statement: Statement) -> Statement {
        statement = statement.then("WHERE deleted = 0", []);
        let equalities = [
            ("status", self.status.map(<&str>::from)),
            ("sidebar_group", self.group.map(<&str>::from)),
            ("project", self.project.as_ref().map(ProjectId::as_str)),
        ];
        for (column, value) in equalities {
            if let Some(value) = value {
                statement = statement.then(&format!("AND {column} = ?"), [value.into()]);
            }
        }
        for word in self.search.to_lowercase().split_whitespace().take(Self::MOST_WORDS) {
            let literal = word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
            statement = statement.then("AND search LIKE ? ESCAPE '!'", [format!("%{literal}%").as_str().into()]);
        }
        statement
    }

    /// Newest first, among those created before `before`.
    pub async fn page(
        &self,
        connection: &mut AnyConnection,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<FlightView>>, ViewError> {
        let bounds = [before.map_or(i64::MAX, |before| before.0).into(), (limit as i64).into()];
        Select::rows(connection, |select| {
            self.narrow(select).then("AND created < ? ORDER BY created DESC LIMIT ?", bounds)
        })
        .await
    }

    pub async fn count(&self, connection: &mut AnyConnection) -> Result<i64, ViewError> {
        self.narrow(Statement::new("SELECT COUNT(*) FROM view_flights")).count(connection).await
    }
}
