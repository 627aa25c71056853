//! Workspaces, terminals and source synchronisations.

use flightdeck_domain::boxed;
use flightdeck_domain::sync::SourceSync;
use flightdeck_domain::workspace::{Terminal, Workspace};
use sqlx::AnyConnection;

use crate::select::Select;
use crate::view::{Cell, NUMBER, is_its_own_view};
use crate::{Row, Shared, View, ViewError};

is_its_own_view!(Workspace, Terminal, SourceSync);

const COLUMNS: &[(&str, &str)] = &[("present", NUMBER)];
const INDEXES: &[&str] = &["present, created"];

impl View for Workspace {
    const TABLE: &'static str = "view_workspaces";
    const COLUMNS: &'static [(&'static str, &'static str)] = COLUMNS;
    const INDEXES: &'static [&'static str] = INDEXES;

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        vec![(!row.removed).into()]
    }
}

impl View for Terminal {
    const TABLE: &'static str = "view_terminals";
    const COLUMNS: &'static [(&'static str, &'static str)] = COLUMNS;
    const INDEXES: &'static [&'static str] = INDEXES;

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        vec![(!(row.removed && row.has_ended)).into()]
    }
}

impl View for SourceSync {
    const TABLE: &'static str = "view_syncs";
    const COLUMNS: &'static [(&'static str, &'static str)] = COLUMNS;
    const INDEXES: &'static [&'static str] = INDEXES;

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        vec![(!row.removed).into()]
    }
}

/// Those of one of these views that have not been removed, oldest first. A terminal counts until it has also ended.
#[boxed]
pub async fn present<V: View>(connection: &mut AnyConnection) -> Result<Vec<Shared<V>>, ViewError> {
    Select::rows(connection, |select| {
        select.then("WHERE present = 1 ORDER BY created", [])
    })
    .await
}
