//! Ticket numbers: how they are shown, typed, and named in a commit message.

use std::fmt;

use serde::{Deserialize, Serialize};

const PREFIX: &str = "PKT";
const CLOSING_WORDS: [&str; 9] = [
    "fix", "fixes", "fixed", "close", "closes", "closed", "resolve", "resolves", "resolved",
];

/// Counted through the whole log, so that it names one issue whatever the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ticket(pub u32);

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}-{:03}", self.0)
    }
}

impl Ticket {
    /// `PKT-007`, `pkt-7`, `#7` or `7`.
    pub fn typed(typed: &str) -> Option<Self> {
        Self::marked(typed.trim()).or_else(|| Self::of_digits(typed.trim()))
    }

    fn marked(word: &str) -> Option<Self> {
        let after_prefix = || {
            word.split_once('-')
                .filter(|(prefix, _)| prefix.eq_ignore_ascii_case(PREFIX))
        };
        Self::of_digits(word.strip_prefix('#').or_else(|| Some(after_prefix()?.1))?)
    }

    fn of_digits(digits: &str) -> Option<Self> {
        digits
            .parse()
            .ok()
            .filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
            .map(Self)
    }
}

/// How a commit message names an issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mention {
    Ticket(Ticket),
    /// `#7`, which is a forge's number. It names only an issue that was imported.
    Number(u32),
}

impl Mention {
    fn read(word: &str) -> Option<Self> {
        Ticket::marked(word).map(|ticket| {
            if word.starts_with('#') {
                Self::Number(ticket.0)
            } else {
                Self::Ticket(ticket)
            }
        })
    }

    /// `title`, so worded that neither we nor a forge would close anything for it.
    pub fn disarm(title: &str) -> String {
        let spaced = title.replace(":#", ": #");
        let mut words = Vec::new();
        let mut is_armed = false;
        for word in spaced.split_whitespace() {
            if is_armed
                && word.contains(|c: char| c.is_ascii_digit())
                && word.contains(['#', '-', '/', '!'])
            {
                words.push("issue");
            }
            let bare = word
                .trim_end_matches(|c: char| !c.is_alphanumeric())
                .to_ascii_lowercase();
            is_armed = CLOSING_WORDS.iter().any(|closing| bare.ends_with(closing))
                || (is_armed && bare.is_empty());
            words.push(word);
        }
        words.join(" ")
    }

    /// Those that a commit message says it fixes. As on a forge, each takes a word of its own, on the same line.
    pub fn fixed_by(message: &str) -> Vec<Self> {
        let mut fixed = Vec::new();
        for line in message.lines() {
            let words: Vec<_> = line
                .split_whitespace()
                .map(|word| word.trim_matches(|c| "()[],.:;!".contains(c)))
                .collect();
            for pair in words
                .windows(2)
                .filter(|pair| CLOSING_WORDS.contains(&&*pair[0].to_ascii_lowercase()))
            {
                fixed.extend(Self::read(pair[1]).filter(|ticket| !fixed.contains(ticket)));
            }
        }
        fixed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_read_as_people_type_it() {
        assert_eq!(
            ["PKT-007", " pkt-7", "#7", "7"].map(Ticket::typed),
            [Some(Ticket(7)); 4]
        );
        assert_eq!(
            ["GH-7", "+7", "#", "7a", "99999999999"].map(Ticket::typed),
            [None; 5]
        );
    }

    #[test]
    fn a_disarmed_title_closes_nothing() {
        let title = Mention::disarm("Fix 9 bugs (Closes:#1), fixes pkt-2 and resolves a/b#3");
        assert_eq!(
            title,
            "Fix 9 bugs (Closes: issue #1), fixes issue pkt-2 and resolves issue a/b#3"
        );
        assert_eq!(Mention::fixed_by(&title), []);
    }

    #[test]
    fn only_a_closing_word_closes() {
        let message = "Fix 9 bugs (closes #1)\r\n\r\nFixes: PKT-002, see #8. RESOLVED pkt-3.\nPrefixes #7, fixes other/repo#6\nfix\n#5 fixes #1";
        assert_eq!(
            Mention::fixed_by(message),
            [
                Mention::Number(1),
                Mention::Ticket(Ticket(2)),
                Mention::Ticket(Ticket(3))
            ]
        );
    }
}
