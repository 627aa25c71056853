//! Text as people's programs save it.

use crate::{Code, Problem};

/// Why bytes cannot be read as text.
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
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let line_of = |letter| Some(line_at(text.as_bytes(), text.find(letter)?));
    match line_of('\0') {
        Some(line) => Err(NotText::Nul(line)),
        None if is_malformed => Err(NotText::Malformed(
            line_of(char::REPLACEMENT_CHARACTER).unwrap_or(1),
        )),
        None => Ok(text.into_owned()),
    }
}

pub(crate) fn line_at(source: &[u8], offset: usize) -> usize {
    1 + source
        .iter()
        .take(offset)
        .filter(|byte| **byte == b'\n')
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_dropped_and_what_is_no_text_is_named_by_its_line() {
        for bytes in [
            &b"a\n"[..],
            b"\xef\xbb\xbfa\n",
            b"\xff\xfea\0\n\0",
            b"\xfe\xff\0a\0\n",
        ] {
            assert_eq!(decode(bytes).unwrap(), "a\n");
        }
        assert_eq!(decode(b"a\0\n\0"), Err(NotText::Nul(1)));
        assert_eq!(decode(b"a\n\xe9"), Err(NotText::Malformed(2)));
    }
}
