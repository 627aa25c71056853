//! Source synchronisations.

use async_graphql::{Context, ID, Object};
use flightdeck_domain::sync;
use flightdeck_domain::sync::{Conflict, Side as SyncSide};
use flightdeck_projections::Shared;
use flightdeck_workspace::sync::{side_of_conflict, sync_row, syncs};

use crate::host::{Host, HostFile};
use crate::scalar::int;
use crate::text::Problem;
use crate::{Result, actor, app, reader};

#[derive(Default)]
pub struct SyncQueries;

#[Object]
impl SyncQueries {
    /// Those that have not been removed, oldest first.
    async fn syncs(&self, context: &Context<'_>) -> Result<Vec<SourceSync>> {
        Ok(syncs(reader(context)?.log())
            .await?
            .into_iter()
            .map(SourceSync)
            .collect())
    }

    /// One synchronisation. An unknown one is an error.
    async fn sync(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The sync.")] id: ID,
    ) -> Result<SourceSync> {
        Ok(SourceSync(sync_row(reader(context)?.log(), &id).await?))
    }
}

pub struct SourceSync(pub Shared<sync::SourceSync>);

/// Parts of a project's folder, kept the same as a folder on a host.
#[Object]
impl SourceSync {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `Y-7K2Q`.
    async fn short_id(&self) -> &str {
        self.0.terms.short_id.as_str()
    }

    /// The project, whose folder is the home side.
    async fn project_id(&self) -> ID {
        (&self.0.terms.project).into()
    }

    /// The host of the other side.
    async fn host(&self, context: &Context<'_>) -> Result<Host> {
        Host::of(context, &self.0.terms.away.host).await
    }

    /// The folder there.
    async fn folder(&self) -> &str {
        &self.0.terms.away.path
    }

    /// The files and folders that it covers. None is all.
    async fn scopes(&self) -> &[String] {
        &self.0.terms.scopes
    }

    /// Whether it runs only when it is asked to.
    async fn paused(&self) -> bool {
        self.0.paused
    }

    /// Whether every round that was asked for has ended.
    async fn settled(&self) -> bool {
        self.0.is_settled()
    }

    /// How many files the sides have agreed on.
    async fn files(&self) -> i32 {
        int(self.0.standing.files)
    }

    /// The first 200 files that have changed differently on both sides. Each side keeps its own.
    async fn conflicts(&self) -> Vec<SyncConflict> {
        self.0
            .standing
            .conflicts
            .iter()
            .map(|it| SyncConflict(self.0.clone(), it.clone()))
            .collect()
    }

    /// One of them.
    async fn conflict(&self, #[graphql(desc = "The file.")] path: String) -> Option<SyncConflict> {
        self.0
            .standing
            .conflicts
            .iter()
            .find(|it| it.path == path)
            .map(|it| SyncConflict(self.0.clone(), it.clone()))
    }

    /// The first 200 that are no plain files, are over 20 MiB, or have something in their way.
    async fn left_out(&self) -> &[String] {
        &self.0.standing.left_out
    }

    /// Why its last round stopped.
    async fn problem(&self) -> Option<Problem> {
        self.0.standing.problem.clone().map(Into::into)
    }
}

struct SyncConflict(Shared<sync::SourceSync>, Conflict);

/// A file that has changed differently on both sides.
#[Object]
impl SyncConflict {
    /// From the top of both folders.
    async fn path(&self) -> &str {
        &self.1.path
    }

    /// The side on which it was deleted, if it was.
    async fn deleted(&self) -> Option<SyncSide> {
        [
            (&self.1.home, SyncSide::Home),
            (&self.1.away, SyncSide::Away),
        ]
        .into_iter()
        .find(|it| it.0.is_none())
        .map(|it| it.1)
    }

    /// One side's version, unless it was deleted there. It takes the `OPERATE` scope.
    async fn version(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Which.")] side: SyncSide,
    ) -> Result<Option<HostFile>> {
        Ok(
            side_of_conflict(&app(context).core, actor(context)?, &self.0, &self.1, side)
                .await?
                .map(HostFile),
        )
    }
}
