//! The user's profiles.

use flightdeck_domain::profile::{Profile, SavedProfile};
use sqlx::AnyConnection;

use crate::select::Select;
use crate::view::is_its_own_view;
use crate::{View, ViewError};

is_its_own_view!(SavedProfile);

impl View for SavedProfile {
    const TABLE: &'static str = "view_profiles";
}

/// Oldest first.
pub async fn saved(connection: &mut AnyConnection) -> Result<Vec<Profile>, ViewError> {
    let rows =
        Select::<SavedProfile>::rows(connection, |select| select.then("ORDER BY created", []))
            .await?;
    Ok(rows.iter().filter_map(|row| row.current.clone()).collect())
}
