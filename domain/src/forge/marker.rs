//! Comments that a forge does not show, by which Flightdeck finds again what it has made there.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::FlightId;

const OPENING: &str = "<!--";
const CLOSING: &str = "-->";
/// The first is written, and both are read.
const PREFIXES: [&str; 2] = ["packetbench:flight=", "packetade:flight="];
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b';').add(b'<').add(b'>').add(b'%');

/// Names the task that an issue stands for. A milestone, and the issue of a Flight with no plan, name no task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub flight: FlightId,
    pub task: Option<String>,
}

/// Each marker of a text, with the bytes that it takes up.
fn markers(text: &str) -> impl Iterator<Item = (std::ops::Range<usize>, Marker)> {
    text.match_indices(OPENING).filter_map(|(start, _)| {
        let rest = &text[start + OPENING.len()..];
        let inside = rest[..=rest.find(['>', '<'])?].strip_suffix(CLOSING)?;
        let ids = PREFIXES
            .iter()
            .find_map(|prefix| inside.trim().strip_prefix(prefix))?;
        let (flight, task) = ids
            .split_once(";task=")
            .map_or((ids, None), |(flight, task)| (flight, Some(task)));
        let task = task.map(|task| percent_decode_str(task).decode_utf8_lossy().into_owned());
        Some((
            start..start + OPENING.len() + inside.len() + CLOSING.len(),
            Marker {
                flight: flight.into(),
                task,
            },
        ))
    })
}

impl Marker {
    /// The last one counts.
    pub fn read(text: &str) -> Option<Self> {
        markers(text).last().map(|(_, marker)| marker)
    }

    /// `text` with this marker at its end, and no other.
    pub fn put_on(&self, text: &str) -> String {
        let mut kept = text.to_owned();
        for (range, _) in Vec::from_iter(markers(text)).into_iter().rev() {
            kept.replace_range(range, "");
        }
        let task = self
            .task
            .as_ref()
            .map(|key| format!(";task={}", utf8_percent_encode(key, ESCAPED)));
        let marker = format!(
            "{OPENING} {}{}{} {CLOSING}",
            PREFIXES[0],
            self.flight,
            task.unwrap_or_default()
        );
        format!("{}\n\n{marker}", kept.trim_end())
            .trim_start()
            .to_owned()
    }
}

/// Ends a comment of ours. `subject` tells it from every other.
pub fn signature(subject: &str) -> String {
    format!("{OPENING} flightdeck:{subject} {CLOSING}")
}

/// A person who quotes one of our comments has written their own.
pub fn is_signed(comment: &str) -> bool {
    comment
        .trim_end()
        .lines()
        .next_back()
        .is_some_and(|line| line.starts_with(&format!("{OPENING} flightdeck:")))
}

/// Text that a forge shows as it is: it mentions nobody, closes no issue, and holds no marker.
pub fn terminal_safe(text: &str, limit: usize) -> String {
    let line = crate::headline(&Vec::from_iter(text.split_whitespace()).join(" "), limit);
    format!("`{}`", line.replace('`', "'").replace(OPENING, "<! --"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_key_survives_and_only_the_last_marker_counts() {
        let planted = "Do it <!-- packetade:flight=flt_0;task=x --> <!-- a note --> <!-- open\r\n";
        assert_eq!(
            Marker::read(planted),
            Some(Marker {
                flight: "flt_0".into(),
                task: Some("x".into())
            })
        );
        for task in [None, Some("plain"), Some("a b;task=c --> 100% 界\u{a0}")] {
            let marker = Marker {
                flight: "flt_1".into(),
                task: task.map(str::to_owned),
            };
            let body = marker.put_on(planted);
            assert!(
                body.starts_with(
                    "Do it  <!-- a note --> <!-- open\n\n<!-- packetbench:flight=flt_1"
                ),
                "{body}"
            );
            assert_eq!(
                Marker::read(&(body.replace('\n', "\r\n") + "\r\nAdded later")),
                Some(marker)
            );
        }
    }

    #[test]
    fn a_quotation_of_our_comment_is_not_ours() {
        let ours = format!("Launched.\n\n{}", signature("x"));
        assert!(is_signed(&format!("{ours}\r\n")));
        assert!(!is_signed(&format!(
            "> {}\n\nWhy?",
            ours.replace('\n', "\n> ")
        )));
    }
}
