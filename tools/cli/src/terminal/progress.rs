//! A bar on stderr for long work. It shows only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn progress(doing: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    super::LIVE_LINES.add(
        ProgressBar::new(total)
            .with_style(style)
            .with_message(doing)
            .with_finish(ProgressFinish::AndClear),
    )
}
