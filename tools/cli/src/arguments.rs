//! The command line's grammar. Each verb's own arguments are beside its code, in `commands`.

use std::any::TypeId;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, ValueHint};
use flightdeck_domain::{Problem, closest};
use serde::Serialize;

use crate::client::Client;
use crate::commands::Verb;
use crate::failure::{Outcome, cannot};
use crate::follow::Follower;
use crate::{settings, terminal};

/// Races coding agents in git worktrees and lands the winner
#[derive(Parser)]
#[command(
    name = "flightdeck",
    bin_name = "flightdeck",
    version,
    max_term_width = 110
)]
#[command(
    after_help = "New here? `flightdeck demo` shows it all in a few seconds, and needs no account."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub verb: Verb,
    #[command(flatten)]
    pub globals: Globals,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Globals {
    /// Print one JSON value on stdout, also for a refusal
    #[arg(long, global = true)]
    pub json: bool,
    /// A folder in the repository. Default: the current one, except for `list`, which then shows every project
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub repo: Option<PathBuf>,
    /// Where the log and the settings are kept. Default: FLIGHTDECK_DATA_DIR, or the platform's data folder
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub data_dir: Option<PathBuf>,
}

impl Arguments {
    pub fn read(words: &[OsString]) -> Result<Self, clap::Error> {
        let mut command = with_home_in_paths(Self::command());
        let matches = command.try_get_matches_from_mut(words)?;
        // Free text may start with a dash, so a mistyped flag would be sent to an agent, and paid for.
        if let Some((name, given)) = matches.subcommand()
            && let Some(verb) = command.find_subcommand_mut(name)
            && let Ok(Some(text)) = given.try_get_one::<String>("text")
            && let Some(typed) = text
                .strip_prefix("--")
                .filter(|typed| !typed.contains(char::is_whitespace))
            && let Some(meant) =
                closest(typed, verb.get_arguments().filter_map(clap::Arg::get_long))
                    .map(str::to_owned)
            && !words.iter().any(|word| word == "--")
        {
            let message = format!(
                "unexpected argument '{text}'. Did you mean '--{meant}'? If not, put '--' before it"
            );
            return Err(verb.error(ErrorKind::UnknownArgument, message));
        }
        Self::from_arg_matches(&matches)
    }
}

/// A shell leaves the `~` in `--file=~/x` alone.
fn with_home_in_paths(command: clap::Command) -> clap::Command {
    let expanding = |argument: clap::Arg| match argument.get_value_parser().type_id()
        == TypeId::of::<PathBuf>()
    {
        true => argument.value_parser(
            PathBufValueParser::new().map(|path| settings::in_home(&path).unwrap_or(path)),
        ),
        false => argument,
    };
    command
        .mut_args(expanding)
        .mut_subcommands(with_home_in_paths)
}

impl Globals {
    pub fn data_dir(&self) -> Result<PathBuf, Problem> {
        settings::data_dir(self.data_dir.as_deref())
    }

    pub fn repo(&self) -> PathBuf {
        settings::absolute(self.repo.as_deref().unwrap_or(Path::new(".")))
    }

    pub async fn connect(&self) -> Outcome<Client> {
        let client = Client::find(|| self.data_dir()).await?;
        if let Some(mismatch) = client.greet().await? {
            terminal::warn_of(&mismatch);
        }
        Ok(client)
    }

    pub fn follower<'a>(&self, client: &'a Client) -> Follower<'a> {
        Follower {
            client,
            json: self.json,
        }
    }

    /// Prints a command's result: `value` with `--json`, and else `in_words`.
    pub fn report(&self, value: &impl Serialize, in_words: impl FnOnce() -> String) -> Outcome {
        if self.json {
            return terminal::print_json(value);
        }
        let text = in_words();
        if text.is_empty() {
            Ok(())
        } else {
            terminal::print(text)
        }
    }
}

/// `text`, or all of stdin when it is a lone dash.
pub fn text_or_stdin(text: String) -> Result<String, Problem> {
    if text == "-" {
        text_in(text.as_ref())
    } else {
        Ok(text)
    }
}

/// The text of a file as a person saved it. `-` is stdin.
pub fn text_in(file: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    let is_stdin = file == Path::new("-");
    let name = if is_stdin {
        "stdin".to_owned()
    } else {
        file.display().to_string()
    };
    let read = match is_stdin {
        true => std::io::stdin().read_to_end(&mut bytes),
        false => std::fs::File::open(file).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(cannot(format!("read {name}")))?;
    flightdeck_domain::saved::decode(&bytes)
        .map_err(|fault| fault.refusal(flightdeck_domain::Code::InvalidInput, &name))
}

/// A path as the API takes it: absolute, and in UTF-8.
pub fn api_path(path: &Path) -> Result<String, Problem> {
    settings::absolute(path)
        .into_os_string()
        .into_string()
        .map_err(|path| {
            Problem::invalid(
                format!("the path {} is not UTF-8", path.display()),
                "rename it, or use another.",
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &[&str]) -> Result<Arguments, clap::Error> {
        Arguments::read(
            &["flightdeck"]
                .iter()
                .chain(line)
                .map(OsString::from)
                .collect::<Vec<_>>(),
        )
    }

    #[test]
    fn the_grammar_is_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn text_may_start_with_a_dash_unless_it_is_nearly_a_flag() {
        for text in ["- fix it", "-x", "--force is broken", "--frobnicate"] {
            assert!(
                read(&["run", text, "--agent", "claude", "--json"])
                    .unwrap()
                    .globals
                    .json,
                "{text}"
            );
        }
        let mistyped = read(&["resume", "A-1", "--detatch"]).err().unwrap();
        assert!(
            mistyped.to_string().contains("Did you mean '--detach'?"),
            "{mistyped}"
        );
        assert!(read(&["resume", "A-1", "--", "--detatch"]).is_ok());
    }
}
