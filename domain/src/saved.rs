//! Text as people's programs save it.

use crate::{Code, Problem};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    #[error("line {0}: this is not UTF-8")]
    Malformed(usize),
    #[error("line {0}: this holds a NUL, as does UTF-16 with no byte order mark")]
    Nul(usize),
}

impl NotText {
    /// `name` is how the refusal refers to the file.
    pub fn refusal(self, code: Code, name: &str) -> Problem {
        Problem::new(code, format!("{name}, {self}"), "save the file as UTF-8.")
    }
}

/// UTF-8, or UTF-16 with a byte order mark. No mark is left in the text.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| NotText::Malformed(1))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match (rest.iter().position(|byte| *byte == 0), str::from_utf8(rest)) {
            (Some(offset), _) => Err(NotText::Nul(line_at(rest, offset))),
            (_, Err(error)) => Err(NotText::Malformed(line_at(rest, error.valid_up_to()))),
            (_, Ok(text)) => Ok(text.to_owned()),
        },
    }
}

pub(crate) fn line_at(source: &[u8], offset: usize) -> usize {
    1 + source.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_dropped_and_what_is_no_text_is_named_by_its_line() {
        for bytes in [&b"a\n"[..], b"\xef\xbb\xbfa\n", b"\xff\xfea\0\n\0", b"\xfe\xff\0a\0\n"] {
            assert_eq!(decode(bytes).unwrap(), "a\n");
        }
        assert_eq!(decode(b"a\0\n\0"), Err(NotText::Nul(1)));
        assert_eq!(decode(b"a\n\xe9"), Err(NotText::Malformed(2)));
    }
}
