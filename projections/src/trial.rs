//! Trials, found by whether they have a stage.

use flightdeck_domain::boxed;
use flightdeck_domain::trial::Trial;
use sqlx::AnyConnection;

use crate::select::Select;
use crate::view::{Cell, NUMBER, is_its_own_view};
use crate::{Row, Shared, View, ViewError};

is_its_own_view!(Trial);

impl View for Trial {
    const TABLE: &'static str = "view_trials";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("is_under_way", NUMBER)];
    const INDEXES: &'static [&'static str] = &["id WHERE is_under_way = 1"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        vec![row.under_way.is_some().into()]
    }
}

#[boxed]
pub async fn under_way(connection: &mut AnyConnection) -> Result<Vec<Shared<Trial>>, ViewError> {
    Select::rows(connection, |select| {
        select.then("WHERE is_under_way = 1", [])
    })
    .await
}
