//! Internal to Flightdeck: use cases and reconcilers.
