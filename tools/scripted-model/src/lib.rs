//! A model endpoint on loopback that follows a script, for tests.
