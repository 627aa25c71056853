//! Fails each step of each reconciler twice: once before it is recorded, and then once after.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use flightdeck_kernel::step::{Edge, WHOLE};

/// The file that gets a line for each failure.
pub fn ledger() -> Option<OsString> {
    std::env::var_os("TEST_FAULT_LEDGER")
}

pub fn fails(
    &Edge {
        reconciler,
        item,
        step,
        is_after,
    }: &Edge<'_>,
) -> bool {
    static FAILED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut failed = FAILED.lock().unwrap_or_else(PoisonError::into_inner);
    let side = if is_after { "after" } else { "before" };
    let key = format!("{reconciler} {item} {step}");
    let fails = match (step, is_after) {
        (WHOLE, _) => failed.insert(format!("{key} {side}")),
        (_, false) => failed.insert(key),
        // The next step of this name starts afresh.
        (_, true) => failed.remove(&key),
    };
    if let Some(path) = ledger().filter(|_| fails) {
        let line = format!("{reconciler}\t{step}\t{side}\n");
        let written = File::options()
            .create(true)
            .append(true)
            .open(path)
            .and_then(|mut it| it.write_all(line.as_bytes()));
        assert!(written.is_ok(), "{written:?}");
    }
    fails
}
