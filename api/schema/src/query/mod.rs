//! The root of all queries.

mod catalogue;
mod history;
mod work;

use async_graphql::MergedObject;

/// Reads. An id may be a full one or a short one, in any letter case. An id that names nothing gives null.
#[derive(Default, MergedObject)]
pub struct Query(
    work::WorkQueries,
    catalogue::CatalogueQueries,
    history::HistoryQueries,
    crate::memory::MemoryQueries,
    crate::team::TeamQueries,
    crate::host::HostQueries,
    crate::workspace::WorkspaceQueries,
    crate::sync::SyncQueries,
    crate::garbage::GarbageQueries,
    crate::rule::RuleQueries,
);
