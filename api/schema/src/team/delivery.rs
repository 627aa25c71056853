//! Deliveries.

use async_graphql::{Context, ID, Object};
use flightdeck_domain::{DeliveryId, team};
use flightdeck_projections::Shared;

use super::chat::StoredFile;
use crate::page::connection;
use crate::scalar::{Time, int};
use crate::{Result, app};

pub struct Delivery(pub Shared<team::Delivery>);

impl Delivery {
    pub async fn find(context: &Context<'_>, id: Option<&DeliveryId>) -> Result<Option<Self>> {
        let Some(id) = id else { return Ok(None) };
        Ok(Some(Self(
            app(context).log().row::<team::Delivery>(id).await?,
        )))
    }
}

/// A commit that never moves, which a ref under `refs/flightdeck/deliveries/` keeps.
#[Object]
impl Delivery {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `D-7K2Q`.
    async fn short_id(&self) -> &str {
        self.0.details.short_id.as_str()
    }

    /// The name of the role, or of the token, that made it.
    async fn author(&self) -> &str {
        &self.0.details.author
    }

    /// What its author says of it.
    async fn summary(&self) -> &str {
        self.0.details.summary.inline()
    }

    /// The project whose team made it.
    async fn project_id(&self) -> ID {
        (&self.0.details.project).into()
    }

    /// The project of the repository that holds it.
    async fn repository_id(&self) -> ID {
        (&self.0.details.repository).into()
    }

    /// Its full name.
    async fn commit(&self) -> &str {
        self.0.details.result.commit.as_str()
    }

    /// That commit's tree.
    async fn tree(&self) -> &str {
        self.0.details.result.tree.as_str()
    }

    /// The commit of the base branch that it builds on.
    async fn base(&self) -> &str {
        self.0.details.result.base.as_str()
    }

    /// The branch that it would land on.
    async fn base_branch(&self) -> &str {
        &self.0.details.base_branch
    }

    /// How many files it changes.
    async fn files(&self) -> i32 {
        int(self.0.details.result.changes.files)
    }

    /// How many lines it adds.
    async fn additions(&self) -> i32 {
        int(self.0.details.result.changes.additions)
    }

    /// How many it deletes.
    async fn deletions(&self) -> i32 {
        int(self.0.details.result.changes.deletions)
    }

    /// The files that go with it, which its commit need not hold.
    async fn artifacts(&self) -> Vec<StoredFile> {
        StoredFile::all(&self.0.id, &self.0.details.artifacts)
    }

    /// The Flights that have adopted it.
    async fn flight_ids(&self) -> Vec<ID> {
        self.0.flights.iter().map(ID::from).collect()
    }

    /// When it was made.
    async fn created_at(&self) -> Time {
        Time(self.0.created.at)
    }
}

connection!(DeliveryConnection, DeliveryEdge, Delivery);
