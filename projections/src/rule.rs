//! The rules that are in force.

use flightdeck_domain::rule::Rule;
use flightdeck_domain::{ProjectId, boxed};
use sqlx::AnyConnection;

use crate::select::Select;
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::{Row, Shared, View, ViewError};

is_its_own_view!(Rule);

impl View for Rule {
    const TABLE: &'static str = "view_rules";
    const COLUMNS: &'static [(&'static str, &'static str)] =
        &[("project", TEXT), ("owner", TEXT), ("removed", NUMBER)];
    const INDEXES: &'static [&'static str] = &["project, owner"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let owner = row.terms.within.as_deref().unwrap_or_default();
        vec![
            row.terms.project.as_str().into(),
            owner.into(),
            row.removed.into(),
        ]
    }
}

/// The project's own, and those of the Flight or the conversation `within` it.
#[boxed]
pub async fn binding(
    connection: &mut AnyConnection,
    project: &ProjectId,
    within: &str,
) -> Result<Vec<Shared<Rule>>, ViewError> {
    let filter = "WHERE project = ? AND owner IN ('', ?) AND removed = 0";
    Select::rows(connection, |select| {
        select.then(filter, [project.as_str().into(), within.into()])
    })
    .await
}

/// Those of whole projects first, and then the newest.
pub async fn latest(
    connection: &mut AnyConnection,
    project: Option<&ProjectId>,
    limit: i64,
) -> Result<Vec<Shared<Rule>>, ViewError> {
    let project = project.map_or("", ProjectId::as_str);
    let filter =
        "WHERE removed = 0 AND ? IN ('', project) ORDER BY owner <> '', created DESC LIMIT ?";
    Select::rows(connection, |select| {
        select.then(filter, [project.into(), limit.into()])
    })
    .await
}
