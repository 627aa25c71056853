//! Worktrees, found by the work that they wait for.

use std::collections::BTreeSet;

use flightdeck_domain::worktree::{PortRange, Worktree};
use flightdeck_domain::{HostId, ProjectId, WorktreeId, boxed};
use sqlx::{AnyConnection, Row as _};

use crate::select::{Select, Statement};
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::{Row, Shared, View, ViewError};

is_its_own_view!(Worktree);

impl View for Worktree {
    const TABLE: &'static str = "view_worktrees";
    /// A worktree holds ports for as long as it has a folder or a landing under way. `first_port` is 0 at other times,
    /// so its index finds the few that are in use among all that there ever were.
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("host", TEXT),
        ("first_port", NUMBER),
        ("last_port", NUMBER),
        ("folder_has_work", NUMBER),
        ("is_landing", NUMBER),
        ("project", TEXT),
        ("review_has_work", NUMBER),
        ("stage_has_work", NUMBER),
        ("examination_has_work", NUMBER),
        ("first_stage_port", NUMBER),
        ("last_stage_port", NUMBER),
    ];
    const INDEXES: &'static [&'static str] = &["first_port", "review_has_work"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let ends = |ports: Option<PortRange>| {
            ports.map_or((0, 0), |ports| (ports.first.into(), ports.last.into()))
        };
        let (first, last) = ends(row.ports());
        let (first_on_stage, last_on_stage) = ends(row.stage_ports());
        vec![
            row.plan.host.as_str().into(),
            Cell::Number(first),
            Cell::Number(last),
            row.folder_has_work().into(),
            row.pending_landing().is_some().into(),
            row.plan.project.as_str().into(),
            row.evidence.review_has_work().into(),
            row.evidence.stage_has_work().into(),
            (row.is_base_check_due() || row.is_examination_due()).into(),
            Cell::Number(first_on_stage),
            Cell::Number(last_on_stage),
        ]
    }
}

fn sited(select: Statement) -> Statement {
    select.then("WHERE first_port > 0", [])
}

/// The worktrees that have a folder or a landing under way.
#[boxed]
pub async fn in_use(connection: &mut AnyConnection) -> Result<Vec<Shared<Worktree>>, ViewError> {
    Select::rows(connection, sited).await
}

/// Across all hosts, since several may be one machine, and a landing takes its ports along to the project's home.
pub async fn taken_ports(connection: &mut AnyConnection) -> Result<BTreeSet<PortRange>, ViewError> {
    let select = Statement::new(
        "SELECT first_port, last_port, first_stage_port, last_stage_port FROM view_worktrees",
    );
    let rows = sited(select).fetch(connection).await?;
    let range = |row: &sqlx::any::AnyRow, at: usize| {
        Ok(PortRange {
            first: row.try_get::<i64, _>(at)? as u16,
            last: row.try_get::<i64, _>(at + 1)? as u16,
        })
    };
    rows.iter()
        .flat_map(|row| [range(row, 0), range(row, 2)])
        .collect()
}

/// The worktrees whose folder is to be made, saved or removed.
pub async fn with_folder_work(
    connection: &mut AnyConnection,
) -> Result<Vec<WorktreeId>, ViewError> {
    let select = sited(Statement::new("SELECT id FROM view_worktrees"));
    select
        .then("AND folder_has_work = 1 ORDER BY created", [])
        .ids(connection)
        .await
}

/// The worktrees whose checks are to run, or whose stage is to be removed.
pub async fn with_stage_work(connection: &mut AnyConnection) -> Result<Vec<WorktreeId>, ViewError> {
    let select = sited(Statement::new("SELECT id FROM view_worktrees"));
    select
        .then("AND stage_has_work = 1 ORDER BY created", [])
        .ids(connection)
        .await
}

/// The worktrees whose base is to be checked, or whose result is to be compared with that.
pub async fn to_examine(connection: &mut AnyConnection) -> Result<Vec<WorktreeId>, ViewError> {
    let select = sited(Statement::new("SELECT id FROM view_worktrees"));
    select
        .then("AND examination_has_work = 1 ORDER BY created", [])
        .ids(connection)
        .await
}

/// The worktrees whose reviewers are to be started, heard or dismissed.
pub async fn under_review(connection: &mut AnyConnection) -> Result<Vec<WorktreeId>, ViewError> {
    let select = Statement::new("SELECT id FROM view_worktrees WHERE review_has_work = 1");
    select.ids(connection).await
}

pub async fn projects_in_use(connection: &mut AnyConnection) -> Result<Vec<ProjectId>, ViewError> {
    sited(Statement::new(
        "SELECT DISTINCT project FROM view_worktrees",
    ))
    .ids(connection)
    .await
}

/// The worktrees that are to be landed.
pub async fn landing(connection: &mut AnyConnection) -> Result<Vec<Shared<Worktree>>, ViewError> {
    Select::rows(connection, |select| {
        sited(select).then("AND is_landing = 1 ORDER BY created", [])
    })
    .await
}

/// The hosts on which a folder is to be made, saved, checked or removed.
pub async fn busy_hosts(connection: &mut AnyConnection) -> Result<Vec<HostId>, ViewError> {
    sited(Statement::new("SELECT DISTINCT host FROM view_worktrees"))
        .then(
            "AND (folder_has_work = 1 OR stage_has_work = 1 OR examination_has_work = 1)",
            [],
        )
        .ids(connection)
        .await
}
