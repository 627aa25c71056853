//! Text from agents, repositories and other people, which must not be able to drive the terminal.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

/// It serialises as it is. Displayed, every control character but a newline and a tab becomes a visible mark.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TerminalSafe(String);

impl TerminalSafe {
    pub fn raw(&self) -> &str {
        &self.0
    }

    /// Its first line, cut to `limit` characters, without the colours that a program gave it.
    pub fn headline(&self, limit: usize) -> String {
        Self(flightdeck_domain::headline(
            &console::strip_ansi_codes(&self.0),
            limit,
        ))
        .to_string()
    }

    /// All of it on one line, as for a file's name.
    pub fn on_one_line(&self) -> String {
        self.to_string().replace('\n', "␊").replace('\t', "␉")
    }

    /// A program's output, which is easier to read without its colour codes than with marks for them.
    pub fn without_colours(&self) -> Self {
        Self(console::strip_ansi_codes(&self.0).replace("\r\n", "\n"))
    }
}

impl From<&str> for TerminalSafe {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for TerminalSafe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CONTROL_PICTURES: u32 = 0x2400;
        self.0.chars().try_for_each(|c| match c {
            '\n' | '\t' => f.write_char(c),
            '\0'..='\x1f' => {
                f.write_char(char::from_u32(CONTROL_PICTURES + u32::from(c)).unwrap_or('?'))
            }
            _ if is_unseen_control(c) => write!(f, "{}", c.escape_unicode()),
            _ => f.write_char(c),
        })
    }
}

/// The controls past ASCII's first 32, and the marks that reorder a line so that it reads as something else.
pub(super) fn is_unseen_control(c: char) -> bool {
    matches!(c, '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_move_the_cursor_or_reorder_a_line_is_shown_instead() {
        let text = TerminalSafe::from("rm -r x\r\x1b[2Kls\u{9b}1A\u{202e}\t界\n");
        assert_eq!(text.to_string(), "rm -r x␍␛[2Kls\\u{9b}1A\\u{202e}\t界\n");
    }

    #[test]
    fn a_name_cannot_start_a_line_of_its_own() {
        assert_eq!(
            TerminalSafe::from("a\ndiff --git").on_one_line(),
            "a␊diff --git"
        );
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn nothing_that_is_shown_can_drive_a_terminal(text in mangled(&["\x1b[31ma\x1b]52;c;QQ\x07\u{9b}1A\r\n"])) {
            let text = TerminalSafe::from(text.as_str());
            for shown in [text.to_string(), text.without_colours().to_string(), text.headline(9), text.on_one_line()] {
                let drives = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || c == '\u{202e}';
                prop_assert!(!shown.contains(drives));
            }
        }
    }
}
