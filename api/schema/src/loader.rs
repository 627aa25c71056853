//! Data loaders, so that the number of SQL statements does not grow with a page. They batch, and cache nothing.

use std::collections::HashMap;
use std::marker::PhantomData;

use async_graphql::Context;
use async_graphql::dataloader::{DataLoader, Loader};
use async_trait::async_trait;
use flightdeck_app::App;
use flightdeck_core::attempt::attempts_of;
use flightdeck_domain::mirror::Mirror;
use flightdeck_domain::project::Project;
use flightdeck_domain::pull::PullRequest;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{FlightId, Problem};
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::flight::FlightView;
use flightdeck_projections::issue::IssueView;
use flightdeck_projections::{Shared, View};

pub struct Loaders {
    pub attempts: DataLoader<AttemptsOfFlights>,
    pub flights: DataLoader<Rows<FlightView>>,
    pub issues: DataLoader<Rows<IssueView>>,
    pub mirrors: DataLoader<Rows<Mirror>>,
    pub pulls: DataLoader<Rows<PullRequest>>,
    pub projects: DataLoader<Rows<Project>>,
    pub worktrees: DataLoader<Rows<Worktree>>,
}

impl Loaders {
    pub fn new(app: &App) -> Self {
        Self {
            attempts: DataLoader::new(AttemptsOfFlights(app.clone()), tokio::spawn),
            flights: DataLoader::new(Rows(app.clone(), PhantomData), tokio::spawn),
            issues: DataLoader::new(Rows(app.clone(), PhantomData), tokio::spawn),
            mirrors: DataLoader::new(Rows(app.clone(), PhantomData), tokio::spawn),
            pulls: DataLoader::new(Rows(app.clone(), PhantomData), tokio::spawn),
            projects: DataLoader::new(Rows(app.clone(), PhantomData), tokio::spawn),
            worktrees: DataLoader::new(Rows(app.clone(), PhantomData), tokio::spawn),
        }
    }

    pub fn of<'a>(context: &Context<'a>) -> &'a Self {
        context.data_unchecked()
    }
}

pub struct AttemptsOfFlights(App);

#[async_trait]
impl Loader<FlightId> for AttemptsOfFlights {
    type Value = Vec<AttemptRows>;
    type Error = Problem;

    async fn load(&self, flights: &[FlightId]) -> Result<HashMap<FlightId, Self::Value>, Problem> {
        let mut by_flight = HashMap::<_, Self::Value>::new();
        for rows in attempts_of(self.0.log(), flights).await? {
            by_flight
                .entry(rows.launch().flight.clone())
                .or_default()
                .push(rows);
        }
        Ok(by_flight)
    }
}

/// The rows of one view, by id.
pub struct Rows<V>(App, PhantomData<V>);

#[async_trait]
impl<V: View> Loader<String> for Rows<V> {
    type Value = Shared<V>;
    type Error = Problem;

    async fn load(&self, ids: &[String]) -> Result<HashMap<String, Shared<V>>, Problem> {
        Ok(self
            .0
            .log()
            .views::<V>(ids)
            .await?
            .into_iter()
            .map(|row| (row.id.clone(), row))
            .collect())
    }
}
