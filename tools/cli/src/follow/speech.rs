//! Joins the pieces of a message that is being written with the whole message, so that each word shows once.
//!
//! They come on two streams, and either may be ahead.

#[derive(Default)]
pub struct Speech {
    /// The message that is being written, as far as its pieces have come.
    draft: String,
    /// What is on screen of a message that is not whole yet.
    shown: String,
    /// The whole messages. Their late pieces are no news.
    finished: Vec<String>,
}

impl Speech {
    /// Gives what to add to the screen.
    pub fn piece(&mut self, restart: bool, text: &str) -> String {
        if restart {
            self.draft.clear();
        }
        self.draft.push_str(text);
        let is_late = self.shown.is_empty()
            && self
                .finished
                .iter()
                .any(|whole| whole.starts_with(&self.draft));
        let new = self
            .draft
            .strip_prefix(&self.shown)
            .filter(|_| !is_late)
            .unwrap_or_default()
            .to_owned();
        self.shown.push_str(&new);
        new
    }

    /// Gives what to add to the screen. A draft that came to nothing, as when a call was retried, stays above it.
    pub fn whole(&mut self, text: String) -> String {
        let new = text
            .strip_prefix(&std::mem::take(&mut self.shown))
            .map_or_else(|| format!("\n{text}"), str::to_owned);
        self.finished.push(text);
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_shows_once_whichever_stream_is_ahead() {
        let mut speech = Speech::default();
        let screen = [
            speech.piece(true, "One"),
            speech.piece(false, " two"),
            speech.whole("One two three.".into()),
            speech.piece(false, " three."),
            speech.piece(true, ""),
            speech.piece(true, "One"),
            speech.piece(false, " more"),
            speech.piece(true, "Last"),
            speech.whole("One more.".into()),
            speech.piece(false, " words"),
            speech.whole("Other".into()),
        ];
        assert_eq!(
            screen,
            [
                "One",
                " two",
                " three.",
                "",
                "",
                "",
                "One more",
                "",
                ".",
                "Last words",
                "\nOther"
            ]
        );
    }
}
