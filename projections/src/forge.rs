//! Forge connections, and what is kept up on them: mirrors, pull requests, and launches by a label.

use flightdeck_domain::forge::{Forge, Trigger};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::mirror::Mirror;
use flightdeck_domain::pull::PullRequest;
use flightdeck_domain::{ForgeId, HostId, Position, boxed};
use sqlx::AnyConnection;

use crate::flight::{FlightView, PullTally};
use crate::select::{Select, Statement};
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::views::Scope;
use crate::{Row, Shared, View, ViewError};

is_its_own_view!(Forge, Mirror, PullRequest, Trigger);

impl View for Forge {
    const TABLE: &'static str = "view_forges";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("removed", NUMBER)];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        vec![row.removed.into()]
    }
}

/// `keeper` is the host whose server set it up, and is blank once nothing is left to do.
const KEPT: &[(&str, &str)] = &[("forge", TEXT), ("keeper", TEXT)];

fn kept(forge: &ForgeId, host: &HostId, is_live: bool) -> Vec<Cell> {
    vec![
        forge.as_str().into(),
        if is_live { host.as_str() } else { "" }.into(),
    ]
}

impl View for Mirror {
    const TABLE: &'static str = "view_mirrors";
    const COLUMNS: &'static [(&'static str, &'static str)] = KEPT;
    const INDEXES: &'static [&'static str] = &["keeper"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        kept(&row.target.forge, &row.target.host, !row.stopped)
    }
}

impl View for PullRequest {
    const TABLE: &'static str = "view_pull_requests";
    const COLUMNS: &'static [(&'static str, &'static str)] = KEPT;
    const INDEXES: &'static [&'static str] = &["keeper"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        kept(&row.request.forge, &row.request.host, row.is_followed())
    }
}

impl View for Trigger {
    const TABLE: &'static str = "view_triggers";
    const COLUMNS: &'static [(&'static str, &'static str)] =
        &[("forge", TEXT), ("is_over", NUMBER)];
    const INDEXES: &'static [&'static str] = &["is_over", "forge, created"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        vec![row.sighting.forge.as_str().into(), row.is_over().into()]
    }
}

/// Carries a pull request's state up to its Flight, and on to that Flight's issues.
pub(crate) async fn roll_up(scope: &mut Scope<'_>, envelope: &Envelope) -> Result<(), ViewError> {
    let Some(pull) = scope.get::<PullRequest>(&envelope.stream).await? else {
        return Ok(());
    };
    let summary = PullTally {
        id: pull.id(),
        attempt: pull.request.attempt.clone(),
        is_open: pull.is_open(),
    };
    let flight = scope
        .get::<FlightView>(pull.request.flight.as_str())
        .await?;
    let Some(flight) = flight.filter(|flight| !flight.pulls.contains(&summary)) else {
        return Ok(());
    };
    let issues: Vec<_> = flight.issues.iter().map(|issue| issue.id.clone()).collect();
    scope.change(flight, |row| {
        match row
            .view
            .pulls
            .iter_mut()
            .find(|known| known.id == summary.id)
        {
            Some(known) => *known = summary,
            None => row.view.pulls.push(summary),
        }
        row.updated = envelope.into();
    });
    for issue in issues {
        crate::issue::note_pull_requests(scope, envelope, &issue).await?;
    }
    Ok(())
}

/// Those that are not removed, oldest first.
#[boxed]
pub async fn forges(connection: &mut AnyConnection) -> Result<Vec<Shared<Forge>>, ViewError> {
    Select::rows(connection, |select| {
        select.then("WHERE removed = 0 ORDER BY created", [])
    })
    .await
}

/// The mirrors or the pull requests that are still looked after.
pub async fn kept_by<V: View, I: From<String>>(
    connection: &mut AnyConnection,
) -> Result<Vec<I>, ViewError> {
    Statement::new(format!("SELECT id FROM {}", V::TABLE))
        .then("WHERE keeper > ''", [])
        .ids(connection)
        .await
}

/// The mirrors or the pull requests that are still kept up on a forge.
pub async fn live_on<V: View>(
    connection: &mut AnyConnection,
    forge: &ForgeId,
) -> Result<Vec<Shared<V>>, ViewError> {
    Select::rows(connection, |select| {
        select.then(
            "WHERE keeper > '' AND forge = ? ORDER BY created",
            [forge.as_str().into()],
        )
    })
    .await
}

pub async fn open_triggers(
    connection: &mut AnyConnection,
) -> Result<Vec<Shared<Trigger>>, ViewError> {
    Select::rows(connection, |select| select.then("WHERE is_over = 0", [])).await
}

/// Newest first, among those created before `before`.
pub async fn triggers(
    connection: &mut AnyConnection,
    forge: &ForgeId,
    before: Option<Position>,
    limit: usize,
) -> Result<Vec<Shared<Trigger>>, ViewError> {
    Select::newest(
        connection,
        |select| select.then("WHERE forge = ?", [forge.as_str().into()]),
        before,
        limit,
    )
    .await
}
