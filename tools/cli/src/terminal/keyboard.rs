//! Questions that are answered at the terminal.

use std::io::{self, IsTerminal};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

pub struct Keyboard(());

impl Keyboard {
    /// `None` when nobody would see a question, or when reading the answer would suspend a background job.
    pub fn at_hand() -> Option<Self> {
        let in_foreground =
            tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp());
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
    pub async fn answer(&self) -> Option<String> {
        Some(self.line().await?.to_lowercase())
    }

    /// The next line, trimmed.
    pub async fn line(&self) -> Option<String> {
        Self::typed().await;
        Some(String::from_utf8_lossy(&Self::read()?).trim().to_owned())
    }

    /// The next line and all that is there after it, so that a paste is one message.
    pub async fn lines(&self) -> Option<String> {
        Self::typed().await;
        let mut text = Self::read()?;
        while let Some(line) = Self::has_input().then(Self::read).flatten() {
            text.extend(line);
        }
        Some(String::from_utf8_lossy(&text).trim().to_owned())
    }

    /// It polls, because a blocked read could not be given up when the question is answered elsewhere.
    async fn typed() {
        while !Self::has_input() {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }

    fn has_input() -> bool {
        poll(
            &mut [PollFd::new(&io::stdin(), PollFlags::IN)],
            Some(&Timespec::default()),
        )
        .unwrap_or(0)
            > 0
    }

    fn read() -> Option<Vec<u8>> {
        let mut line = [0; 4096];
        let length = rustix::io::read(io::stdin(), &mut line)
            .ok()
            .filter(|length| *length > 0)?;
        Some(line[..length].to_vec())
    }
}
