//! The projections, their versions and their tables.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use flightdeck_domain::attention::Deferral;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::profile::SavedProfile;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{agent, boxed, host, memory, project, sync, team, token, workspace};
use sqlx::{AnyConnection, Row as _};
use strum::VariantArray;

use crate::attempt::AttemptView;
use crate::attention::Concerns;
use crate::flight::FlightView;
use crate::lookup::{Alias, Reply};
use crate::select::Statement;
use crate::view::TEXT;
use crate::{View, ViewError, search};

/// Views that are folded and rebuilt together.
// They are folded in this order, since `Search` reads `Work`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::IntoStaticStr,
    strum::VariantArray,
    async_graphql::Enum,
)]
#[strum(serialize_all = "snake_case")]
pub enum Projection {
    /// Flights, attempts, conversations, worktrees, costs, messages, issues, mirrors, pull requests and memory.
    Work,
    /// Projects, hosts, agents, tokens, and other settings.
    Catalogue,
    /// Short ids, folders and idempotency keys.
    Lookups,
    /// The index of memory and history.
    Search,
}

struct Shape {
    table: &'static str,
    columns: &'static [(&'static str, &'static str)],
    indexes: &'static [&'static str],
}

fn shape<V: View>() -> Shape {
    Shape {
        table: V::TABLE,
        columns: V::COLUMNS,
        indexes: V::INDEXES,
    }
}

impl Projection {
    pub const ALL: &'static [Self] = Self::VARIANTS;

    /// Raise it with any change to a fold, a column, or the shape of a view or of the state inside it.
    /// The projection then rebuilds itself at the next start.
    fn version(self) -> i64 {
        match self {
            Self::Work => 16,
            Self::Catalogue => 8,
            Self::Lookups => 5,
            Self::Search => 2,
        }
    }

    fn shapes(self) -> Vec<Shape> {
        match self {
            Self::Work => {
                vec![
                    shape::<FlightView>(),
                    shape::<AttemptView>(),
                    shape::<Conversation>(),
                    shape::<Worktree>(),
                    shape::<crate::cost::Spending>(),
                    shape::<Concerns>(),
                    shape::<Deferral>(),
                    shape::<flightdeck_domain::mirror::Mirror>(),
                    shape::<flightdeck_domain::pull::PullRequest>(),
                    shape::<flightdeck_domain::forge::Trigger>(),
                    shape::<crate::issue::IssueView>(),
                    shape::<flightdeck_domain::message::Message>(),
                    shape::<memory::Memory>(),
                    shape::<memory::Pattern>(),
                    shape::<team::Role>(),
                    shape::<team::Call>(),
                    shape::<team::Delivery>(),
                    shape::<team::Reminder>(),
                    shape::<workspace::Workspace>(),
                    shape::<workspace::Terminal>(),
                    shape::<sync::SourceSync>(),
                    shape::<flightdeck_domain::trial::Trial>(),
                ]
            }
            Self::Catalogue => {
                vec![
                    shape::<project::Project>(),
                    shape::<host::Host>(),
                    shape::<agent::Agent>(),
                    shape::<token::Token>(),
                    shape::<flightdeck_domain::cost::Budget>(),
                    shape::<SavedProfile>(),
                    shape::<flightdeck_domain::rule::Rule>(),
                    shape::<memory::curator::Curator>(),
                    shape::<memory::note::Notebook>(),
                    shape::<flightdeck_domain::log::LogAudit>(),
                    shape::<flightdeck_domain::forge::Forge>(),
                    shape::<flightdeck_domain::webhook::Webhook>(),
                    shape::<flightdeck_domain::supervision::SupervisionDefault>(),
                ]
            }
            Self::Lookups => vec![shape::<Alias>(), shape::<Reply>()],
            Self::Search => vec![shape::<search::Document>()],
        }
    }

    /// Makes the projection's tables anew, empty and in their current shape.
    #[boxed]
    pub async fn recreate(self, connection: &mut AnyConnection) -> Result<(), ViewError> {
        for Shape {
            table,
            columns,
            indexes,
        } in self.shapes()
        {
            let columns: String = columns
                .iter()
                .map(|(name, kind)| format!(", {name} {kind} NOT NULL"))
                .collect();
            let create = format!(
                "CREATE TABLE {table} (id TEXT PRIMARY KEY, created BIGINT NOT NULL{columns}, doc TEXT NOT NULL)"
            );
            let indexes = indexes.iter().enumerate().map(|(number, index)| {
                let (columns, condition) =
                    index.split_at(index.find(" WHERE ").unwrap_or(index.len()));
                format!("CREATE INDEX {table}_{number} ON {table} ({columns}){condition}")
            });
            for sql in [format!("DROP TABLE IF EXISTS {table}"), create]
                .into_iter()
                .chain(indexes)
            {
                Statement::new(sql).execute(connection).await?;
            }
        }
        if self == Self::Search {
            search::recreate(connection).await?;
        }
        Statement::new("INSERT INTO projections (name, version)")
            .then(
                "VALUES (?, ?)",
                [<&str>::from(self).into(), self.version().into()],
            )
            .then(
                "ON CONFLICT (name) DO UPDATE SET version = excluded.version",
                [],
            )
            .execute(connection)
            .await
    }

    /// Empties the tables. Unlike [`Self::recreate`], this leaves readers their old rows until the commit.
    #[boxed]
    pub async fn clear(self, connection: &mut AnyConnection) -> Result<(), ViewError> {
        for Shape { table, .. } in self.shapes() {
            Statement::new(format!("DELETE FROM {table}"))
                .execute(connection)
                .await?;
        }
        if self == Self::Search {
            search::clear(connection).await
        } else {
            Ok(())
        }
    }
}

/// The projections whose tables are missing, or were built by another version.
#[boxed]
pub async fn stale(connection: &mut AnyConnection) -> Result<Vec<Projection>, ViewError> {
    let built: Vec<(String, i64)> = sqlx::query_as("SELECT name, version FROM projections")
        .fetch_all(connection)
        .await?;
    let is_current = |projection: Projection| {
        built.contains(&(<&str>::from(projection).into(), projection.version()))
    };
    Ok(Projection::ALL
        .iter()
        .copied()
        .filter(|projection| !is_current(*projection))
        .collect())
}

/// How many rows are read at a time.
const PAGE: i64 = 1000;

/// Gives `each` every stored row of these views, as its table and id, and then the rest.
async fn scan(
    connection: &mut AnyConnection,
    projections: &[Projection],
    mut each: impl FnMut(String, String),
) -> Result<(), ViewError> {
    for Shape { table, columns, .. } in Vec::from_iter(
        projections
            .iter()
            .flat_map(|projection| projection.shapes()),
    ) {
        let names = ["created", "doc"]
            .into_iter()
            .chain(columns.iter().map(|(name, _)| *name));
        let rest =
            Vec::from_iter(names.map(|name| format!("CAST({name} AS {TEXT})"))).join(" || ' ' || ");
        let mut after = Some(String::new());
        while let Some(id) = after.take() {
            let page = Statement::new(format!("SELECT id, {rest} FROM {table}"));
            for row in page
                .then(
                    "WHERE id > ? ORDER BY id LIMIT ?",
                    [id.as_str().into(), PAGE.into()],
                )
                .fetch(connection)
                .await?
            {
                each(
                    format!("{table} {}", after.insert(row.try_get(0)?)),
                    row.try_get(1)?,
                );
            }
        }
    }
    if projections.contains(&Projection::Search) {
        search::scan(connection, each).await
    } else {
        Ok(())
    }
}

/// A digest of each row, to compare one build of the views with another.
#[boxed]
pub async fn fingerprints(
    connection: &mut AnyConnection,
    projections: &[Projection],
) -> Result<BTreeMap<String, u64>, ViewError> {
    let mut found = BTreeMap::new();
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    scan(connection, projections, |key, rest| {
        _ = found.insert(key, hasher.hash_one(rest))
    })
    .await
    .map(|()| found)
}

/// Every row whole, one a line and in order.
pub async fn dump(connection: &mut AnyConnection) -> Result<Vec<String>, ViewError> {
    let mut lines = Vec::new();
    scan(connection, Projection::ALL, |key, rest| {
        lines.push(format!("{key} {rest}"))
    })
    .await?;
    lines.sort();
    Ok(lines)
}
