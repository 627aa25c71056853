//! Cuts an agent's output into frames of one JSON value a line, in bounded memory.

use serde_json::Value;

use super::{LONGEST_FRAME, Observation, Reading};

/// What one frame is. All but a [`FrameKind::Whole`] may be read many times, so they must not change the driver's state.
pub(super) enum FrameKind {
    /// Part of a message, which is whole when a frame of another kind follows.
    Piece(Stream, String),
    /// The same, but it begins a message even if the last frame was a piece too.
    FirstPiece(Stream, String),
    /// The piece that ends its message, and what else its frame says. Like a whole frame, it is read once.
    LastPiece(Stream, String, Vec<Observation>),
    /// It means nothing, and does not end the message that is being written.
    Filler,
    /// The same, but it shows that the model is at work, as on a thought or a tool's arguments.
    Pulse,
    Whole(Vec<Observation>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    /// Shown live, and then observed as [`Observation::Said`].
    Speech,
    /// Observed as [`Observation::Thought`].
    Thought,
    /// Only shown live, since a later frame repeats the whole message.
    Preview,
}

impl From<Vec<Observation>> for FrameKind {
    fn from(observations: Vec<Observation>) -> Self {
        Self::Whole(observations)
    }
}

/// Hands each whole frame to `interpret`, up to the one that ends a turn. The pieces of a message stay unconsumed
/// until it is whole. `skipping` says that the output continues in the middle of a frame that was too long.
pub(super) fn read<M: Into<FrameKind>>(
    stdout: &[u8],
    at_end: bool,
    skipping: &mut bool,
    mut interpret: impl FnMut(&Value) -> M,
) -> Reading {
    let mut reader = Reader::default();
    while !matches!(
        reader.reading.observations.last(),
        Some(Observation::TurnEnded(_))
    ) {
        let rest = &stdout[reader.at..];
        let newline = memchr::memchr(b'\n', rest);
        let line = &rest[..newline.unwrap_or(rest.len())];
        if reader.at - reader.reading.consumed + line.len() >= LONGEST_FRAME
            || (at_end && rest.is_empty())
        {
            reader.finish_message();
        }
        let meaning = if rest.is_empty() {
            break;
        } else if *skipping || line.len() >= LONGEST_FRAME {
            let is_new = !std::mem::replace(skipping, newline.is_none());
            FrameKind::Whole(Vec::from_iter(is_new.then(|| {
                skipped(&format!("is longer than {} MiB", LONGEST_FRAME >> 20))
            })))
        } else if newline.is_none() && !at_end {
            break;
        } else if line.trim_ascii().is_empty() {
            FrameKind::Filler
        } else if let Some(frame) = parse(line) {
            interpret(&frame).into()
        } else {
            let opening = flightdeck_domain::headline(&String::from_utf8_lossy(line), 120);
            FrameKind::Whole(vec![skipped(&format!("is not a JSON object: {opening}"))])
        };
        reader.take(meaning, newline.map_or(rest.len(), |at| at + 1));
    }
    if let Some((Stream::Speech | Stream::Preview, text)) = reader.message {
        reader.reading.unfinished = text;
    }
    reader.reading
}

#[derive(Default)]
struct Reader {
    reading: Reading,
    /// Where the next frame starts. It is ahead of what is consumed by the frames of `message`.
    at: usize,
    message: Option<(Stream, String)>,
}

impl Reader {
    fn take(&mut self, meaning: FrameKind, length: usize) {
        if matches!(
            meaning,
            FrameKind::Pulse | FrameKind::Piece(Stream::Thought, _)
        ) {
            self.reading.pulse = Some(self.at);
        }
        match (meaning, &mut self.message) {
            (FrameKind::Filler | FrameKind::Pulse, _) => {}
            (FrameKind::Piece(stream, piece), Some((open, text))) if stream == *open => {
                text.push_str(&piece)
            }
            (FrameKind::LastPiece(stream, piece, observations), _) => {
                self.take(FrameKind::Piece(stream, piece), 0);
                self.take(FrameKind::Whole(observations), 0);
            }
            (FrameKind::Piece(stream, piece) | FrameKind::FirstPiece(stream, piece), _) => {
                self.finish_message();
                self.message = Some((stream, piece));
            }
            (FrameKind::Whole(observations), _) => {
                self.finish_message();
                self.reading.observations.extend(observations);
            }
        }
        self.at += length;
        if self.message.is_none() {
            self.reading.consumed = self.at;
        }
    }

    fn finish_message(&mut self) {
        self.reading.consumed = self.at;
        match self
            .message
            .take()
            .filter(|(_, text)| !text.trim().is_empty())
        {
            Some((Stream::Speech, text)) => self.reading.observations.push(Observation::Said(text)),
            Some((Stream::Thought, text)) => {
                self.reading.observations.push(Observation::Thought(text))
            }
            Some((Stream::Preview, _)) | None => {}
        }
    }
}

fn skipped(reason: &str) -> Observation {
    Observation::Notice(format!(
        "skipped a line of the agent's output that {reason}"
    ))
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
    let mut mended = String::with_capacity(line.len());
    let mut rest = &*line;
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

#[cfg(test)]
mod tests {
    use super::Observation::{Notice, Said, Thought};
    use super::*;

    fn read_pieces(stdout: &str, at_end: bool) -> Reading {
        read(stdout.as_bytes(), at_end, &mut false, |frame| {
            let streams = [
                ("say", Stream::Speech),
                ("think", Stream::Thought),
                ("show", Stream::Preview),
            ];
            let piece = streams
                .into_iter()
                .find_map(|(key, stream)| Some((stream, frame[key].as_str()?)));
            match (piece, frame["note"].as_str()) {
                (Some((stream, text)), _) => FrameKind::Piece(stream, text.into()),
                (None, Some(note)) => FrameKind::Whole(vec![Notice(note.into())]),
                (None, None) => FrameKind::Filler,
            }
        })
    }

    #[test]
    fn a_message_is_left_unconsumed_until_it_is_whole_wherever_the_output_is_cut() {
        let frames =
            r#"{"think":"hm"} {"say":"a"} {} {"say":"b"} {"note":"n"} {"show":"c"} {"say":"d"}"#;
        let stdout = frames.replace(' ', "\n");
        let halfway = read_pieces(&stdout[..stdout.find("note").unwrap()], false);
        assert_eq!(
            halfway,
            Reading {
                consumed: 15,
                observations: vec![Thought("hm".into())],
                unfinished: "ab".into(),
                pulse: Some(0)
            }
        );
        for cut in 0..=stdout.len() {
            let first = read_pieces(&stdout[..cut], false);
            let seen = [
                first.observations,
                read_pieces(&stdout[first.consumed..], true).observations,
            ]
            .concat();
            assert_eq!(
                seen,
                [
                    Thought("hm".into()),
                    Said("ab".into()),
                    Notice("n".into()),
                    Said("d".into())
                ]
            );
        }
    }

    #[test]
    fn an_endless_message_is_cut_at_the_same_frame_however_much_is_offered() {
        let stdout = format!("{{\"say\":\"{}\"}}\n", "x".repeat(LONGEST_FRAME / 3)).repeat(4);
        for offered in [LONGEST_FRAME, stdout.len()] {
            let reading = read_pieces(&stdout[..offered], false);
            assert!(reading.consumed == stdout.len() / 2 && reading.observations.len() == 1);
        }
    }
}
