//! How verbs print what the server gave: all of it with `--json`, and else in words.

use flightdeck_domain::Problem;
use serde::Serialize;

use crate::arguments::{Globals, api_path};
use crate::failure::{Outcome, Refusal};
use crate::terminal;

pub fn here(globals: &Globals) -> Outcome<String> {
    Ok(api_path(&globals.repo())?)
}

pub fn report<T: Serialize>(
    globals: &Globals,
    value: &T,
    in_words: impl FnOnce(&T) -> String,
) -> Outcome {
    globals.report(value, || in_words(value))
}

pub fn report_list<T: Serialize>(
    globals: &Globals,
    all: Vec<T>,
    in_words: impl Fn(&[T]) -> String,
    none: &str,
) -> Outcome {
    if all.is_empty() && !globals.json {
        terminal::note(none);
        return Ok(());
    }
    globals.report(&all, || in_words(&all))
}

pub fn found<T>(value: Option<T>, what: &str, typed: &str, lister: &str) -> Result<T, Refusal> {
    value.ok_or_else(|| {
        Problem::not_found(what, typed, &format!("`flightdeck {lister}` shows them.")).into()
    })
}
