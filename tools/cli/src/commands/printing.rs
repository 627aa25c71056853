//! For verbs that print with `--json` all that the server gave, and in words only a part of it.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::arguments::{Globals, api_path};
use crate::client::unreadable;
use crate::failure::{Outcome, Refusal};
use crate::terminal;

pub fn here(globals: &Globals) -> Outcome<String> {
    Ok(api_path(&globals.repo())?)
}

/// Prints all that the server gave with `--json`, and else what `in_words` makes of the part that it reads.
pub fn report<T: DeserializeOwned>(globals: &Globals, printed: &Value, in_words: impl FnOnce(&T) -> String) -> Outcome {
    let read = T::deserialize(printed).map_err(unreadable)?;
    globals.report(printed, || in_words(&read))
}

pub fn report_list<T: DeserializeOwned>(
    globals: &Globals,
    all: Vec<Value>,
    in_words: impl Fn(&[T]) -> String,
    none: &str,
) -> Outcome {
    if all.is_empty() && !globals.json {
        terminal::note(none);
        return Ok(());
    }
    report(globals, &all.into(), |all: &Vec<T>| in_words(all))
}

pub fn found(value: Value, what: &str, typed: &str, lister: &str) -> Result<Value, Refusal> {
    let refusal =
        || flightdeck_domain::Problem::not_found(what, typed, &format!("`flightdeck {lister}` shows them.")).into();
    Some(value).filter(|value| !value.is_null()).ok_or_else(refusal)
}
