//! Input that is nearly right, for the property tests of parsers. None may panic on it, and what one takes must hold
//! its promises.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer run, or another.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// What parsers trip over: their own delimiters, wide characters, letters whose case changes their length, and numbers.
#[rustfmt::skip]
const SPLINTERS: [&str; 28] = [
    "", "\n", "\r\n", "\0", "\x1b[", "\u{feff}", "é", "部", "🛫", "İ", "ß", "\u{202e}", "```",
    "\"", "\\", "{", "]", ",", ":", "/", "..", "@", "#", "%", "-->", "<!--", "-1", "99999999999999999999",
];

/// Up to five stretches of one of `samples` are replaced, or said twice.
pub fn mangled(samples: &'static [&'static str]) -> impl Strategy<Value = String> {
    let edit = (
        any::<Index>(),
        0..12_usize,
        proptest::option::weighted(0.9, select(&SPLINTERS[..])),
    );
    (select(samples), proptest::collection::vec(edit, 0..6)).prop_map(|(sample, edits)| {
        edits
            .into_iter()
            .fold(sample.to_owned(), |mut text, (at, length, splinter)| {
                let from = text.floor_char_boundary(at.index(text.len() + 1));
                let stretch = from..text.floor_char_boundary(from + length);
                let new = splinter.map_or_else(|| text[stretch.clone()].repeat(2), str::to_owned);
                text.replace_range(stretch, &new);
                text
            })
    })
}

/// The same cases on every run, unless the variables say otherwise.
pub fn seeded() -> ProptestConfig {
    let given = ProptestConfig::default();
    let rng_seed = if given.rng_seed == RngSeed::Random {
        RngSeed::Fixed(7)
    } else {
        given.rng_seed
    };
    ProptestConfig {
        rng_seed,
        failure_persistence: None,
        ..given
    }
}

/// Up to a dozen of the JSON values in `samples`, in any order. In each, up to two parts are replaced.
pub fn mangled_frames(samples: &str) -> impl Strategy<Value = Vec<Value>> + use<> {
    let samples = serde_json::Deserializer::from_str(samples)
        .into_iter()
        .collect::<Result<Vec<Value>, _>>();
    let oddities = json!([null, true, -1, 0.5, 1e300, u64::MAX, i64::MAX, "", "部\u{0}", [], [null], {}, {"type": 1}]);
    let edit = (
        any::<Index>(),
        select(oddities.as_array().cloned().unwrap_or_default()),
    );
    let frame = (
        select(samples.expect("the samples are JSON")),
        proptest::collection::vec(edit, 0..3),
    );
    let edited = frame.prop_map(|(mut frame, edits)| {
        for (at, oddity) in edits {
            let pointers = pointers(&frame);
            if let Some(part) = frame.pointer_mut(at.get::<String>(&pointers)) {
                *part = oddity;
            }
        }
        frame
    });
    proptest::collection::vec(edited, 1..12)
}

/// To `value` and to each of its parts.
fn pointers(value: &Value) -> Vec<String> {
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, item)| (index.to_string(), item));
    let parts = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, field)| (name.clone(), field))
        .chain(items);
    let deeper = parts.flat_map(|(name, part)| {
        pointers(part)
            .into_iter()
            .map(move |rest| format!("/{name}{rest}"))
    });
    deeper.chain([String::new()]).collect()
}
