//! Internal to Flightdeck: the schema of the log.
