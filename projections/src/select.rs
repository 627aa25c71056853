//! Builds the SQL that reads and writes views. Values are always bound, never written into the text.

use std::marker::PhantomData;

use flightdeck_domain::{Position, boxed};
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{AnyConnection, Arguments, AssertSqlSafe, Row as _};

use crate::view::Cell;
use crate::{Shared, View, ViewError};

const MOST_WORDS: usize = 32;
/// SQLite refuses a pattern of 50,000 bytes.
const LONGEST_WORD: usize = 4096;

/// SQL with a `?` for each cell.
#[derive(Clone, Default)]
pub(crate) struct Statement {
    text: String,
    cells: Vec<Cell>,
}

impl Statement {
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            cells: Vec::new(),
        }
    }

    pub fn then(mut self, text: &str, cells: impl IntoIterator<Item = Cell>) -> Self {
        self.text.push(' ');
        self.text.push_str(text);
        self.cells.extend(cells);
        self
    }

    /// Adds `column IN (…)`, which holds for no row when there are no values.
    pub fn then_among<T: AsRef<str>>(self, column: &str, values: &[T]) -> Self {
        // Padding to a power of two keeps the number of distinct statements small.
        let padded = values.iter().cycle().take(values.len().next_power_of_two());
        let cells: Vec<Cell> = padded.map(|value| value.as_ref().into()).collect();
        match cells.len() {
            0 => self.then("1 = 0", []),
            count => self.then(
                &format!("{column} IN ({})", vec!["?"; count].join(", ")),
                cells,
            ),
        }
    }

    /// Adds that `column`, which is in lower case, holds this text. The two databases disagree on letter case in LIKE.
    pub fn then_holds(self, column: &str, text: &str) -> Self {
        let text = &text[..text.floor_char_boundary(LONGEST_WORD)];
        let literal = text
            .to_lowercase()
            .replace('!', "!!")
            .replace('%', "!%")
            .replace('_', "!_");
        self.then(
            &format!("AND {column} LIKE ? ESCAPE '!'"),
            [format!("%{literal}%").as_str().into()],
        )
    }

    /// Adds that the column `search` holds each word.
    pub fn then_finds(self, words: &str) -> Self {
        words
            .split_whitespace()
            .take(MOST_WORDS)
            .fold(self, |statement, word| statement.then_holds("search", word))
    }

    /// Adds that each column has its value, where one is given.
    pub fn then_equals<'a>(
        self,
        pairs: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Self {
        let given = pairs
            .into_iter()
            .filter_map(|(column, value)| Some((column, value?)));
        given.fold(self, |statement, (column, value)| {
            statement.then(&format!("AND {column} = ?"), [value.into()])
        })
    }

    #[boxed]
    pub async fn fetch(self, connection: &mut AnyConnection) -> Result<Vec<AnyRow>, ViewError> {
        // SQLite would take a missing value for NULL, and say nothing.
        assert_eq!(
            self.text.matches('?').count(),
            self.cells.len(),
            "{}",
            self.text
        );
        let sql = flightdeck_migrations::with_placeholders(self.text, connection);
        let mut arguments = AnyArguments::default();
        for cell in self.cells {
            let added = match cell {
                Cell::Number(number) => arguments.add(number),
                Cell::Text(text) => arguments.add(text),
            };
            added.map_err(sqlx::Error::Encode)?;
        }
        Ok(sqlx::query_with(AssertSqlSafe(sql), arguments)
            .fetch_all(connection)
            .await?)
    }

    #[boxed]
    pub async fn execute(self, connection: &mut AnyConnection) -> Result<(), ViewError> {
        self.fetch(connection).await.map(drop)
    }

    /// The first column of each row.
    #[boxed]
    pub async fn ids<I: From<String>>(
        self,
        connection: &mut AnyConnection,
    ) -> Result<Vec<I>, ViewError> {
        self.fetch(connection)
            .await?
            .iter()
            .map(|row| Ok(row.try_get::<String, _>(0)?.into()))
            .collect()
    }

    #[boxed]
    pub async fn count(self, connection: &mut AnyConnection) -> Result<i64, ViewError> {
        Ok(self
            .fetch(connection)
            .await?
            .first()
            .map(|row| row.try_get(0))
            .transpose()?
            .unwrap_or_default())
    }
}

pub(crate) fn document<T: DeserializeOwned>(row: &AnyRow, column: usize) -> Result<T, ViewError> {
    Ok(serde_json::from_str(&row.try_get::<String, _>(column)?)?)
}

/// Reads whole rows of one view.
pub(crate) struct Select<V>(PhantomData<V>);

impl<V: View> Select<V> {
    /// Newest first, among those created before `before`. `narrow` adds a WHERE clause.
    pub async fn newest(
        connection: &mut AnyConnection,
        narrow: impl FnOnce(Statement) -> Statement,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<V>>, ViewError> {
        let bounds = [
            before.map_or(i64::MAX, |before| before.0).into(),
            (limit as i64).into(),
        ];
        Self::rows(connection, |select| {
            narrow(select).then("AND created < ? ORDER BY created DESC LIMIT ?", bounds)
        })
        .await
    }

    /// `rest` finishes `SELECT doc FROM table`.
    pub async fn rows(
        connection: &mut AnyConnection,
        rest: impl FnOnce(Statement) -> Statement,
    ) -> Result<Vec<Shared<V>>, ViewError> {
        let statement = rest(Statement::new(format!("SELECT doc FROM {}", V::TABLE)));
        statement
            .fetch(connection)
            .await?
            .iter()
            .map(|row| document(row, 0))
            .collect()
    }
}

/// The rows with these ids, in no set order.
pub async fn by_ids<V: View>(
    connection: &mut AnyConnection,
    ids: &[impl AsRef<str> + Sync],
) -> Result<Vec<Shared<V>>, ViewError> {
    Select::rows(connection, |select| {
        select.then("WHERE", []).then_among("id", ids)
    })
    .await
}
