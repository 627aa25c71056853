//! Internal to Flightdeck: read models folded from the log.
