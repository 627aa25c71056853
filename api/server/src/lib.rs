//! Internal to Flightdeck: the GraphQL server.
