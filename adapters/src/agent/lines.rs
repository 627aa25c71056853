//! Cuts an agent's output into frames of one JSON value a line, in bounded memory.

use serde_json::Value;

use super::{LONGEST_FRAME, Observation, Reading};

/// Hands each whole frame to `interpret`, up to the one that ends a turn.
/// `skipping` says that the output continues in the middle of a frame that was too long.
pub(super) fn read(
    stdout: &[u8],
    at_end: bool,
    skipping: &mut bool,
    mut interpret: impl FnMut(&Value) -> Vec<Observation>,
) -> Reading {
    let mut reading = Reading::default();
    while reading.consumed < stdout.len() && !matches!(reading.observations.last(), Some(Observation::TurnEnded(_))) {
        let rest = &stdout[reading.consumed..];
        let newline = memchr::memchr(b'\n', rest);
        let line = &rest[..newline.unwrap_or(rest.len())];
        if *skipping || line.len() >= LONGEST_FRAME {
            if !*skipping {
                reading.observations.push(skipped(&format!("is longer than {} MiB", LONGEST_FRAME >> 20)));
            }
            *skipping = newline.is_none();
        } else if newline.is_none() && !at_end {
            break;
        } else if !line.trim_ascii().is_empty() {
            match parse(line) {
                Some(frame) => reading.observations.extend(interpret(&frame)),
                None => {
                    let opening = flightdeck_domain::headline(&String::from_utf8_lossy(line), 120);
                    reading.observations.push(skipped(&format!("is not a JSON object: {opening}")));
                }
            }
        }
        reading.consumed += newline.map_or(rest.len(), |at| at + 1);
    }
    reading
}

fn skipped(reason: &str) -> Observation {
    Observation::Notice(format!("skipped a line of the agent's output that {reason}"))
}

fn parse(line: &[u8]) -> Option<Value> {
    let frame = serde_json::from_slice(line).or_else(|_| serde_json::from_str(&mend(line)));
    frame.ok().filter(Value::is_object)
}

/// JavaScript writes half a surrogate pair when it cuts text inside an emoji. Rust refuses such a string, and to skip
/// the frame could lose the end of a turn, so each half that stands alone becomes U+FFFD.
fn mend(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(line.len()), &*line);
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (6, Some("\u{FFFD}")),
            _ => (rest.ceil_char_boundary(2), None),
        };
        mended.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    mended + rest
}
