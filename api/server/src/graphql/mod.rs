//! Puts the schema together from its three roots. A test keeps `schema.graphql` current with it.

mod budget;

use async_graphql::{Schema, SchemaBuilder};
use flightdeck_app::App;
use flightdeck_mutations::Mutation;
use flightdeck_schema::loader;
use flightdeck_schema::query::Query;
use flightdeck_schema::subscription::Subscription;

pub type FlightdeckSchema = Schema<Query, Mutation, Subscription>;

pub(crate) fn builder() -> SchemaBuilder<Query, Mutation, Subscription> {
    Schema::build(Query::default(), Mutation::default(), Subscription)
}

/// Each request, or connection, must bring its `Actor` as data.
pub fn schema(app: App) -> FlightdeckSchema {
    builder()
        .extension(budget::Budget::default())
        .data(loader::Loaders::new(&app))
        .data(app)
        .finish()
}

pub fn sdl() -> String {
    builder().finish().sdl()
}
