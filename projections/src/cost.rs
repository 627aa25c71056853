//! What was spent: one row for each conversation, model and day, and the sums that reports and caps read.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, NaiveDate, Utc};
use flightdeck_domain::conversation::{Conversation, UsageReport};
use flightdeck_domain::cost::{Budget, CapScope};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{FlightId, MicroUsd, Usage, boxed};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Row as _};

use crate::flight::FlightView;
use crate::select::{Select, Statement};
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::views::Scope;
use crate::{Row, Shared, View, ViewError, Views};

is_its_own_view!(Budget);

impl View for Budget {
    const TABLE: &'static str = "view_budget";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spending {
    /// A value for each of the text columns.
    keys: [String; 8],
    usage: Usage,
    unpriced_tokens: u64,
    is_estimate: bool,
}

impl View for Spending {
    const TABLE: &'static str = "view_spending";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("conversation", TEXT),
        ("owner", TEXT),
        ("flight", TEXT),
        ("project", TEXT),
        ("agent", TEXT),
        ("provider", TEXT),
        ("model", TEXT),
        ("day", TEXT),
        ("input_tokens", NUMBER),
        ("output_tokens", NUMBER),
        ("unpriced_tokens", NUMBER),
        ("cost", NUMBER),
        ("priced", NUMBER),
        ("estimated", NUMBER),
    ];
    const INDEXES: &'static [&'static str] = &["day", "flight", "conversation"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let keys = row.keys.iter().map(|key| key.as_str().into());
        keys.chain(row.numbers().map(|number| Cell::Number(number as i64)))
            .collect()
    }
}

impl Spending {
    /// Bounded, because a sum that overflows is an error in SQL, and an agent may report any number.
    fn numbers(&self) -> [u64; 6] {
        let usage = self.usage;
        let cost = self.usage.cost.unwrap_or_default().0;
        let numbers = [
            usage.input_tokens(),
            usage.output_tokens,
            self.unpriced_tokens,
            cost,
            usage.cost.is_some().into(),
            self.is_estimate.into(),
        ];
        numbers.map(|number| number.min(1 << 44))
    }
}

/// Those that spending is folded from.
pub const EVENT_TYPES: [&str; 2] = ["conversation.opened", "conversation.usage_reported"];

pub(crate) async fn fold(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    report: &UsageReport,
) -> Result<(), ViewError> {
    let Some(conversation) = scope.get::<Conversation>(&envelope.stream).await? else {
        return Ok(());
    };
    let terms = &conversation.terms;
    let day = envelope.at.date_naive().to_string();
    let flight = conversation.flight.as_ref().map_or("", FlightId::as_str);
    let id = format!("{} {day} {}", conversation.id, report.model);
    if scope.get::<Spending>(&id).await?.is_none() {
        let owner = terms
            .attempt()
            .map_or(conversation.id.as_str(), AsRef::as_ref);
        let project = terms.project.as_str();
        let agent = &terms.agent;
        let keys = [
            &*conversation.id,
            owner,
            flight,
            project,
            &agent.name,
            &agent.provider,
            &report.model,
            &day,
        ];
        let keys = keys.map(str::to_owned);
        let is_estimate = agent.subscription;
        scope.put(Row::new(
            id.clone(),
            envelope,
            Spending {
                keys,
                usage: Usage::default(),
                unpriced_tokens: 0,
                is_estimate,
            },
        ));
    }
    if let Some(row) = scope.get::<Spending>(&id).await? {
        scope.change(row, |row| {
            row.view.usage = row.usage + report.usage;
            row.view.is_estimate |= report.is_estimate();
            row.view.unpriced_tokens = row
                .unpriced_tokens
                .saturating_add(report.usage.unpriced_tokens());
        });
    }
    if terms.attempt().is_none()
        && let Some(flight) = scope.get::<FlightView>(flight).await?
    {
        scope.change(flight, |row| {
            row.view.linked = row.linked + report.usage;
            row.updated = envelope.into();
        });
    }
    Ok(())
}

/// What costs are summed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, async_graphql::Enum)]
#[strum(serialize_all = "snake_case")]
#[graphql(name = "CostGrouping")]
pub enum Grouping {
    /// Each attempt, and each conversation on its own.
    #[strum(serialize = "owner")]
    Attempt,
    /// Each Flight. What belongs to none has an empty key.
    Flight,
    /// Each project.
    Project,
    /// Each agent's name.
    Agent,
    /// Whom it is paid to.
    Provider,
    /// Each model, as the agent names it.
    Model,
    /// Each day, in UTC.
    Day,
}

/// Both days are included.
#[derive(Clone, Debug, Default)]
pub struct CostFilter {
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    pub flight: Option<FlightId>,
    pub provider: Option<String>,
    pub conversation: Option<String>,
}

/// The tokens and the cost of one group of calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollup {
    pub key: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub unpriced_tokens: u64,
    pub cost: Option<MicroUsd>,
    pub is_estimate: bool,
}

impl Rollup {
    fn of(
        key: String,
        [
            input_tokens,
            output_tokens,
            unpriced_tokens,
            cost,
            priced,
            estimated,
        ]: [u64; 6],
    ) -> Self {
        Self {
            key,
            input_tokens,
            output_tokens,
            unpriced_tokens,
            cost: (priced > 0).then_some(MicroUsd(cost)),
            is_estimate: estimated > 0,
        }
    }
}

impl CostFilter {
    /// What counts towards a cap now. With no `conversation`, the cap on each conversation counts nothing.
    pub fn under(scope: &CapScope, now: DateTime<Utc>, conversation: Option<&str>) -> Self {
        let all = Self::default();
        let today = now.date_naive();
        // What a wrong clock has dated far ahead would otherwise count on every day until then.
        let so_far = Self {
            to: today.succ_opt(),
            ..Self::default()
        };
        match scope {
            CapScope::Daily => Self {
                from: Some(today),
                ..so_far
            },
            CapScope::Monthly => Self {
                from: today.with_day(1),
                ..so_far
            },
            CapScope::Conversation => Self {
                conversation: Some(conversation.unwrap_or_default().into()),
                ..all
            },
            CapScope::Provider(name) => Self {
                from: today.with_day(1),
                provider: Some(name.clone()),
                ..so_far
            },
            CapScope::Flight(id) => Self {
                flight: Some(id.clone()),
                ..all
            },
        }
    }

    /// Each is a column, and the value that it must not be less or greater than.
    fn bounds(&self) -> impl Iterator<Item = (&'static str, Ordering, String)> {
        let flight = self.flight.as_ref().map(FlightId::to_string);
        let day = |day: Option<NaiveDate>| day.map(|it| it.to_string());
        let bounds = [
            ("day", Ordering::Greater, day(self.from)),
            ("day", Ordering::Less, day(self.to)),
            ("flight", Ordering::Equal, flight),
            ("provider", Ordering::Equal, self.provider.clone()),
            ("conversation", Ordering::Equal, self.conversation.clone()),
        ];
        bounds
            .into_iter()
            .filter_map(|(column, may_be, value)| Some((column, may_be, value?)))
    }

    fn narrow(&self, select: String) -> Statement {
        self.bounds().fold(
            Statement::new(select).then("FROM view_spending WHERE 1 = 1", []),
            |statement, (column, may_be, value)| {
                let sign = match may_be {
                    Ordering::Less => "<=",
                    Ordering::Equal => "=",
                    Ordering::Greater => ">=",
                };
                statement.then(&format!("AND {column} {sign} ?"), [value.as_str().into()])
            },
        )
    }

    /// As [`Self::roll_up`], over views that were folded from the [`EVENT_TYPES`] up to some moment.
    pub fn roll_up_folded(&self, views: &mut Views, by: Grouping) -> Vec<Rollup> {
        let mut sums = BTreeMap::<String, [u64; 6]>::new();
        for row in views.all_folded::<Spending>() {
            let key = |column: &str| {
                Spending::COLUMNS
                    .iter()
                    .zip(&row.keys)
                    .find(|((name, _), _)| *name == column)
                    .map(|(_, key)| key)
            };
            if self.bounds().all(|(column, may_be, value)| {
                [Ordering::Equal, may_be].contains(&key(column).cmp(&Some(&value)))
            }) {
                let sum = sums
                    .entry(key(by.into()).cloned().unwrap_or_default())
                    .or_default();
                sum.iter_mut()
                    .zip(row.numbers())
                    .for_each(|(sum, number)| *sum += number);
            }
        }
        sums.into_iter()
            .map(|(key, sums)| Rollup::of(key, sums))
            .collect()
    }

    pub async fn spent(&self, connection: &mut AnyConnection) -> Result<MicroUsd, ViewError> {
        Ok(MicroUsd(
            self.narrow(format!("SELECT {}", sum("cost")))
                .count(connection)
                .await?
                .unsigned_abs(),
        ))
    }

    /// In the order of their keys, which for days and ids is the order of time.
    #[boxed]
    pub async fn roll_up(
        &self,
        connection: &mut AnyConnection,
        by: Grouping,
    ) -> Result<Vec<Rollup>, ViewError> {
        let key = <&str>::from(by);
        let sums = [
            "input_tokens",
            "output_tokens",
            "unpriced_tokens",
            "cost",
            "priced",
            "estimated",
        ]
        .map(sum);
        let select = self
            .narrow(format!("SELECT {key}, {}", sums.join(", ")))
            .then(&format!("GROUP BY {key}"), []);
        let mut rollups = Vec::new();
        for row in select.fetch(connection).await? {
            let number = |column: usize| row.try_get::<i64, _>(column).map(i64::unsigned_abs);
            rollups.push(Rollup::of(
                row.try_get(0)?,
                [
                    number(1)?,
                    number(2)?,
                    number(3)?,
                    number(4)?,
                    number(5)?,
                    number(6)?,
                ],
            ));
        }
        // Sorted here, because the two databases collate differently.
        rollups.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(rollups)
    }
}

/// PostgreSQL's sum of whole numbers is a decimal.
fn sum(column: &str) -> String {
    format!("CAST(COALESCE(SUM({column}), 0) AS BIGINT)")
}

/// The conversations that have a turn running or waiting.
#[boxed]
pub async fn under_way(
    connection: &mut AnyConnection,
) -> Result<Vec<Shared<Conversation>>, ViewError> {
    Select::rows(connection, |select| {
        select.then("WHERE activity IN ('running', 'asking', 'waiting')", [])
    })
    .await
}

/// The conversations that are to be resumed or handed over after a rate limit.
pub async fn rate_limited<I: From<String>>(
    connection: &mut AnyConnection,
) -> Result<Vec<I>, ViewError> {
    let select = Statement::new("SELECT id FROM view_conversations WHERE activity = 'limited'");
    select.ids(connection).await
}
