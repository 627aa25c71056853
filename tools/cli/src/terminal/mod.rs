//! What the user sees and types. Results go to stdout, and everything else to stderr.
//!
//! Text is always styled, and the styles are taken off here when the stream should have none. So text from anybody
//! else must be [`TerminalSafe`] before it gets here.

mod json;
mod keyboard;
pub mod paint;
mod progress;
mod table;
mod terminal_safe;

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::MultiProgress;

pub use self::json::{JsonSpool, print_json, print_json_line};
pub use self::keyboard::Keyboard;
pub use self::progress::progress;
pub use self::table::Table;
pub use self::terminal_safe::TerminalSafe;
use crate::failure::{Failure, Outcome, Refusal, cannot};

/// The live lines at the foot of stderr. Whatever else is written there goes above them.
pub static LIVE_LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes a line, or several, to stdout.
pub fn print(text: impl Display) -> Outcome {
    print_part(&format!("{text}\n"))
}

pub fn print_part(text: &str) -> Outcome {
    print_exactly(styled_if(console::colors_enabled(), text).as_bytes())
}

/// Somebody's bytes: as they are to a pipe or a file, and made safe for a terminal.
pub fn print_content(bytes: &[u8]) -> Outcome {
    match io::stdout().is_terminal() {
        true => print_exactly(
            TerminalSafe::from(&*String::from_utf8_lossy(bytes))
                .to_string()
                .as_bytes(),
        ),
        false => print_exactly(bytes),
    }
}

pub fn print_exactly(bytes: &[u8]) -> Outcome {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(bytes)
        .and_then(|()| stdout.flush())
        .map_err(unwritable)
}

fn unwritable(error: io::Error) -> Failure {
    if error.kind() == ErrorKind::BrokenPipe {
        Failure::PipeClosed
    } else {
        cannot("write the output")(error).into()
    }
}

/// Writes a line, or several, to stderr.
pub fn note(text: impl Display) {
    note_part(&format!("{text}\n"));
}

pub fn note_part(text: &str) {
    // There is nowhere left to report that stderr is closed.
    let _ = LIVE_LINES.suspend(|| io::stderr().write_all(for_stderr(text).as_bytes()));
}

pub fn for_stderr(text: &str) -> std::borrow::Cow<'_, str> {
    styled_if(console::colors_enabled_stderr(), text)
}

fn styled_if(coloured: bool, text: &str) -> std::borrow::Cow<'_, str> {
    if coloured {
        text.into()
    } else {
        console::strip_ansi_codes(text)
    }
}

pub fn warn(text: impl Display) {
    note(format!("{} {text}", paint::waiting("warning:")));
}

pub fn warn_of(problem: &Refusal) {
    warn(with_hint(problem));
}

pub fn refuse(problem: &Refusal) {
    note(format!("{} {}", paint::bad("error:"), with_hint(problem)));
}

pub fn with_hint(problem: &Refusal) -> String {
    format!(
        "{}\n{} {}",
        problem.message,
        paint::busy("hint:"),
        problem.hint
    )
}

/// "1 file", "2 files".
pub fn counted(number: impl TryInto<u64> + Display + Copy, noun: &str) -> String {
    format!(
        "{number} {noun}{}",
        if number.try_into().is_ok_and(|number| number == 1) {
            ""
        } else {
            "s"
        }
    )
}

pub fn indented(text: impl Display) -> String {
    text.to_string()
        .lines()
        .map(|line| format!("    {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}
