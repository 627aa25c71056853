//! The few styles that we use, named for what they mean.

use std::fmt::Display;

use console::Style;

fn with(style: Style, text: impl Display) -> String {
    style.force_styling(true).apply_to(text).to_string()
}

pub fn good(text: impl Display) -> String {
    with(Style::new().green(), text)
}

pub fn bad(text: impl Display) -> String {
    with(Style::new().red(), text)
}

/// For what needs a person.
pub fn waiting(text: impl Display) -> String {
    with(Style::new().yellow(), text)
}

pub fn busy(text: impl Display) -> String {
    with(Style::new().cyan(), text)
}

pub fn faint(text: impl Display) -> String {
    with(Style::new().dim(), text)
}

pub fn strong(text: impl Display) -> String {
    with(Style::new().bold(), text)
}
