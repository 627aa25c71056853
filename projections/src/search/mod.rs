//! Full-text search: a document for each text that can be found, and an inverted index of their terms.

mod document;
mod index;

use flightdeck_domain::log::digest;
use flightdeck_domain::search::{EXACT, Query};
use flightdeck_domain::{Position, ProjectId, boxed};
use sqlx::{AnyConnection, Row as _};

pub(crate) use self::document::fold;
pub use self::document::{Document, Kind};
pub(crate) use self::index::{clear, recreate, scan};
use crate::memory::Reach;
use crate::select::{Select, Statement};
use crate::view::Cell;
use crate::{Shared, ViewError};

/// A number stands for the project in each row of the index, to keep those small. Global memory is 0.
fn place(project: Option<&ProjectId>) -> i64 {
    project
        .and_then(|id| i64::from_str_radix(&digest(&[id.as_str()])[..15], 16).ok())
        .unwrap_or_default()
}

fn mask(kinds: &[Kind]) -> Cell {
    Cell::Number(kinds.iter().fold(0, |mask, kind| mask | kind.bit()))
}

/// A query, with where and in which kinds of text to look.
pub struct Search<'a> {
    pub query: &'a Query,
    pub reach: &'a Reach,
    pub kinds: &'a [Kind],
}

impl Search<'_> {
    fn narrow(&self, statement: Statement) -> Statement {
        let statement = statement.then("(kind & ?) <> 0", [mask(self.kinds)]);
        match self.reach {
            Reach::Everything => statement,
            Reach::EveryProject => statement.then("AND place <> 0", []),
            Reach::Only(projects) => {
                let places = projects
                    .iter()
                    .map(|project| place(project.as_ref()).into());
                statement.then(
                    &format!("AND place IN (-1{})", ", ?".repeat(projects.len())),
                    places,
                )
            }
        }
    }

    fn among_terms(&self, statement: Statement, index: usize) -> Statement {
        let sought = &self.query.0[index];
        let bounds = [sought.term.as_str().into(), sought.last().as_str().into()];
        self.narrow(statement.then("FROM view_terms WHERE term BETWEEN ? AND ? AND", bounds))
    }

    /// How many documents it may find, and how many of them match each term. Nothing beyond its reach counts, so a
    /// score tells nothing of another project.
    #[boxed]
    pub async fn counts(
        &self,
        connection: &mut AnyConnection,
    ) -> Result<(i64, Vec<i64>), ViewError> {
        let mut select = self.narrow(Statement::new(
            "SELECT (SELECT COUNT(*) FROM view_documents WHERE",
        ));
        for index in 0..self.query.0.len() {
            select = self.among_terms(select.then("), (SELECT COUNT(*)", []), index);
        }
        let Some(row) = select.then(")", []).fetch(connection).await?.pop() else {
            return Ok(Default::default());
        };
        Ok((
            row.try_get(0)?,
            (1..=self.query.0.len())
                .map(|column| row.try_get(column))
                .collect::<Result<_, _>>()?,
        ))
    }

    /// Best first, and of equals the newest. `rarities` has one for each term.
    #[boxed]
    pub async fn best(
        &self,
        connection: &mut AnyConnection,
        rarities: &[i64],
        limit: usize,
    ) -> Result<Vec<(Shared<Document>, i64)>, ViewError> {
        if rarities.is_empty() {
            return Ok(Vec::new());
        }
        let mut select = Statement::new(
            "SELECT d.doc, best.score FROM (SELECT document, CAST(SUM(score) AS BIGINT) AS score FROM (",
        );
        for (index, (sought, rarity)) in self.query.0.iter().zip(rarities).enumerate() {
            let values = [
                sought.term.as_str().into(),
                (rarity * EXACT).into(),
                (*rarity).into(),
            ];
            select = select.then(if index > 0 { "UNION ALL" } else { "" }, []);
            select = select.then(
                "SELECT document, weight * CASE WHEN term = ? THEN ? ELSE ? END AS score",
                values,
            );
            select = self.among_terms(select, index);
        }
        let select = select
            .then(") AS found GROUP BY document ORDER BY 2 DESC, 1 DESC LIMIT ?) AS best", [(limit as i64).into()])
            .then("JOIN view_documents d ON d.created = best.document ORDER BY 2 DESC, d.created DESC", []);
        select
            .fetch(connection)
            .await?
            .iter()
            .map(|row| Ok((crate::select::document(row, 0)?, row.try_get(1)?)))
            .collect()
    }
}

/// The documents of these kinds that came after `after`, oldest first.
pub async fn documents_after(
    connection: &mut AnyConnection,
    kinds: &[Kind],
    after: Position,
    limit: usize,
) -> Result<Vec<Shared<Document>>, ViewError> {
    let values = [after.0.into(), mask(kinds), (limit as i64).into()];
    Select::rows(connection, |select| {
        select.then(
            "WHERE created > ? AND (kind & ?) <> 0 ORDER BY created LIMIT ?",
            values,
        )
    })
    .await
}
