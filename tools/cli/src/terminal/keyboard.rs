//! Questions that are answered at the terminal.

use std::io::{self, IsTerminal};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

pub struct Keyboard(());

impl Keyboard {
    /// `None` when nobody would see a question, or when reading the answer would suspend a background job.
    pub fn at_hand() -> Option<Self> {
        let in_foreground = tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp());
        (in_foreground && io::stderr().is_terminal()).then_some(Self(()))
    }

    /// Whatever was typed before the question was there to be read does not answer it.
    pub fn ask(&self, question: &str) {
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        super::note_part(question);
    }

    /// Takes the question off the screen, with whatever has been typed after it.
    pub fn withdraw(&self) {
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        let _ = console::Term::stderr().clear_line();
    }

    /// The next line, trimmed and in lower case, or `None` at the end of input.
    ///
    /// It polls, because a blocked read could not be given up when the question is answered elsewhere.
    pub async fn answer(&self) -> Option<String> {
        let stdin = io::stdin();
        while poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default())).unwrap_or(0) == 0 {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        let mut line = [0; 4096];
        let length = rustix::io::read(&stdin, &mut line).ok().filter(|length| *length > 0)?;
        Some(String::from_utf8_lossy(&line[..length]).trim().to_lowercase())
    }
}
