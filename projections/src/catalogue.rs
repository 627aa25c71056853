//! Projects, hosts, agents, tokens and webhooks.

use flightdeck_domain::agent::Agent;
use flightdeck_domain::host::Host;
use flightdeck_domain::log::LogAudit;
use flightdeck_domain::project::Project;
use flightdeck_domain::supervision::SupervisionDefault;
use flightdeck_domain::token::{Grant, Token};
use flightdeck_domain::webhook::Webhook;
use flightdeck_domain::{Position, boxed};
use sqlx::AnyConnection;

use crate::select::Select;
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::{Row, Shared, View, ViewError};

is_its_own_view!(
    Project,
    Host,
    Agent,
    Token,
    SupervisionDefault,
    Webhook,
    LogAudit
);

impl View for LogAudit {
    const TABLE: &'static str = "view_custody";
}

impl View for Webhook {
    const TABLE: &'static str = "view_webhooks";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("removed", NUMBER)];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        vec![row.removed.into()]
    }
}

impl View for SupervisionDefault {
    const TABLE: &'static str = "view_supervision_default";
}

impl View for Project {
    const TABLE: &'static str = "view_projects";
    const INDEXES: &'static [&'static str] = &["created"];
}

impl View for Host {
    const TABLE: &'static str = "view_hosts";
}

impl View for Agent {
    const TABLE: &'static str = "view_agents";
}

impl View for Token {
    const TABLE: &'static str = "view_tokens";
    const COLUMNS: &'static [(&'static str, &'static str)] =
        &[("digest", TEXT), ("name", TEXT), ("scoped", NUMBER)];
    const INDEXES: &'static [&'static str] = &["digest", "name", "scoped, created"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let scoped = matches!(row.issued.grant, Grant::Scope(_) | Grant::Host(_));
        vec![
            row.issued.digest.as_str().into(),
            row.issued.name.to_lowercase().as_str().into(),
            scoped.into(),
        ]
    }
}

/// The rows of a view that were created after `after`, oldest first.
#[boxed]
pub async fn page<V: View>(
    connection: &mut AnyConnection,
    after: Position,
    limit: usize,
) -> Result<Vec<Shared<V>>, ViewError> {
    let bounds = [after.0.into(), (limit as i64).into()];
    Select::rows(connection, |select| {
        select.then("WHERE created > ? ORDER BY created LIMIT ?", bounds)
    })
    .await
}

/// Those that are not removed, oldest first.
#[boxed]
pub async fn webhooks(connection: &mut AnyConnection) -> Result<Vec<Shared<Webhook>>, ViewError> {
    Select::rows(connection, |select| {
        select.then("WHERE removed = 0 ORDER BY created", [])
    })
    .await
}

pub async fn token_with_digest(
    connection: &mut AnyConnection,
    digest: &str,
) -> Result<Option<Shared<Token>>, ViewError> {
    let newest = "WHERE digest = ? ORDER BY created DESC LIMIT 1";
    Ok(
        Select::rows(connection, |select| select.then(newest, [digest.into()]))
            .await?
            .pop(),
    )
}

/// The newest token with this name, in any letter case.
#[boxed]
pub async fn token_named(
    connection: &mut AnyConnection,
    name: &str,
) -> Result<Option<Shared<Token>>, ViewError> {
    let newest = "WHERE name = ? ORDER BY created DESC LIMIT 1";
    let name = name.to_lowercase();
    Ok(Select::rows(connection, |select| {
        select.then(newest, [name.as_str().into()])
    })
    .await?
    .pop())
}

/// The tokens of people, programs and workers, oldest first. Agents' own are left out.
pub async fn scoped_tokens(
    connection: &mut AnyConnection,
    after: Position,
    limit: usize,
) -> Result<Vec<Shared<Token>>, ViewError> {
    let rest = "WHERE scoped = 1 AND created > ? ORDER BY created LIMIT ?";
    let bounds = [after.0.into(), (limit as i64).into()];
    Select::rows(connection, |select| select.then(rest, bounds)).await
}
