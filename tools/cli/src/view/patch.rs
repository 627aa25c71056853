//! Colours a patch that arrives in parts, which may end in the middle of a line.

use crate::terminal::{TerminalSafe, paint};

#[derive(Default)]
pub struct PatchPainter {
    /// The first character of the line that is not finished yet.
    open_line: Option<char>,
    /// Between `diff` and the first hunk, `+` and `-` start file names and not changes.
    in_header: bool,
}

impl PatchPainter {
    pub fn paint(&mut self, part: &TerminalSafe) -> String {
        part.to_string()
            .split_inclusive('\n')
            .map(|piece| self.paint_piece(piece))
            .collect()
    }

    fn paint_piece(&mut self, piece: &str) -> String {
        let first = self.open_line.or(piece.chars().next());
        self.in_header = first == Some('d') || (self.in_header && first != Some('@'));
        let (text, end) = piece
            .strip_suffix('\n')
            .map_or((piece, ""), |text| (text, "\n"));
        self.open_line = first.filter(|_| end.is_empty());
        let painted = match first {
            _ if self.in_header => paint::strong(text),
            Some('@') => paint::busy(text),
            Some('+') => paint::good(text),
            Some('-') => paint::bad(text),
            _ => text.to_owned(),
        };
        painted + end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_keeps_its_colour_across_parts_and_a_header_is_not_a_change() {
        let mut painter = PatchPainter::default();
        let painted = ["diff\n--- a\n@@\n+x", "-y\n"]
            .map(|part| painter.paint(&part.into()))
            .concat();
        let expected = [
            paint::strong("diff"),
            paint::strong("--- a"),
            paint::busy("@@"),
            paint::good("+x"),
        ]
        .join("\n");
        assert_eq!(painted, format!("{expected}{}\n", paint::good("-y")));
    }
}
