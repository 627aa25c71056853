//! The parts of the manual that are generated from the code.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

use crate::arguments::Arguments;
use crate::commands::server::in_words;
use crate::settings::{Values, variable_for};

/// Every command with its arguments, in Markdown.
pub fn command_reference() -> String {
    let mut root = Arguments::command().disable_help_subcommand(true);
    root.build();
    let mut page = format!("### Options of every command\n\n{}", table(&root, true));
    root.get_subcommands()
        .for_each(|verb| describe(verb, "", &mut page));
    page
}

fn describe(command: &Command, parent: &str, page: &mut String) {
    let name = format!("{parent}{}", command.get_name());
    if command.has_subcommands() {
        return command
            .get_subcommands()
            .for_each(|verb| describe(verb, &format!("{name} "), page));
    }
    let about = command
        .get_about()
        .map(ToString::to_string)
        .unwrap_or_default();
    let usage = command
        .clone()
        .render_usage()
        .to_string()
        .replace("Usage: ", "");
    let _ = write!(page, "\n### {name}\n\n{about}.\n\n    {usage}\n");
    if documented(command, false).next().is_some() {
        let _ = write!(page, "\n{}", table(command, false));
    }
}

fn documented(command: &Command, global: bool) -> impl Iterator<Item = &Arg> {
    let is_built_in = |argument: &Arg| matches!(argument.get_id().as_str(), "help" | "version");
    command
        .get_arguments()
        .filter(move |it| it.is_global_set() == global && !it.is_hide_set() && !is_built_in(it))
}

fn table(command: &Command, global: bool) -> String {
    let rows = documented(command, global).map(|argument| {
        let short = argument
            .get_short()
            .map(|letter| format!("`-{letter}`, "))
            .unwrap_or_default();
        let mut meaning = argument
            .get_help()
            .map(ToString::to_string)
            .unwrap_or_default();
        if argument.get_action().takes_values() {
            let values: Vec<_> = argument
                .get_possible_values()
                .iter()
                .map(|it| format!("`{}`", it.get_name()))
                .collect();
            if !values.is_empty() {
                let _ = write!(meaning, ". One of {}", values.join(", "));
            }
            if let [default] = argument.get_default_values() {
                let _ = write!(meaning, ". Default: `{}`", default.display());
            }
        }
        format!("| {short}`{argument}` | {meaning} |\n")
    });
    format!(
        "| Argument | Meaning |\n|---|---|\n{}",
        rows.collect::<String>()
    )
}

/// Every setting of a machine with its default, in Markdown.
pub fn settings_table() -> String {
    let rows = Values::default().rows().into_iter().map(|row| {
        format!(
            "| `{}` | `{}` | {} | {} |\n",
            row.key,
            variable_for(row.key),
            in_words(&row.value),
            row.meaning
        )
    });
    format!(
        "| Key | Variable | Default | Meaning |\n|---|---|---|---|\n{}",
        rows.collect::<String>()
    )
}
