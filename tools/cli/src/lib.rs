//! The `flightdeck` program: a GraphQL client, the server that it talks to, and the runner that agents run under.
//!
//! This crate's Rust interface is internal. Flightdeck's stable interfaces are its GraphQL API and its command line.

mod arguments;
mod client;
mod commands;
mod failure;
mod follow;
mod git;
#[doc(hidden)]
pub mod manual;
mod moment;
mod reply;
mod server;
mod settings;
mod terminal;
mod view;

/// A marker type for each type, field and argument of the API. Every operation is checked against them.
#[cynic::schema("flightdeck")]
mod schema {}

use std::ffi::OsString;
use std::process::ExitCode;

use flightdeck_domain::Code;

use self::arguments::Arguments;
use self::commands::Verb;
use self::failure::{Failure, Outcome, Refusal, cannot};

/// Resolving a query mostly allocates.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const VERSION: &str = env!("CARGO_PKG_VERSION");

const WRONG_USAGE: u8 = 2;
/// What a shell reports for a program that SIGINT ended.
const INTERRUPTED: u8 = 130;

pub fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    // Before anything else is set up: there is a runner for each agent, so it must stay small.
    if let [_, verb, folder] = &words[..]
        && verb == "runner"
    {
        return flightdeck_adapters::runner::main(folder.as_ref());
    }
    if let [_, verb, rules, command @ ..] = &words[..]
        && verb == "guard"
    {
        return flightdeck_adapters::guard::main(rules, command);
    }
    if let [_, verb, command @ ..] = &words[..]
        && verb == "pty"
        && !command.is_empty()
    {
        return flightdeck_adapters::terminal::main(command);
    }
    let arguments = match Arguments::read(&words) {
        Ok(arguments) => arguments,
        Err(error) => return explain_usage(&error, &words),
    };
    let json = arguments.globals.json;
    match run(arguments) {
        Ok(()) | Err(Failure::PipeClosed) => ExitCode::SUCCESS,
        Err(Failure::Reported) => ExitCode::FAILURE,
        Err(Failure::Interrupted) => ExitCode::from(INTERRUPTED),
        Err(Failure::Refused(refusal)) => {
            terminal::refuse(&refusal);
            if json {
                print_refusal(&refusal);
            }
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { verb, globals }: Arguments) -> Outcome {
    if matches!(&verb, Verb::Serve(serve) if serve.background) {
        server::background::detach();
    }
    let mut builder = match verb {
        Verb::Serve(_) | Verb::Demo(_) | Verb::Worker(_) => {
            tokio::runtime::Builder::new_multi_thread()
        }
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    // A build that is not optimised polls a reconciler's nested futures on more than the usual 2 MiB.
    let runtime = builder
        .thread_stack_size(16 << 20)
        .enable_all()
        .build()
        .map_err(cannot("start the runtime"))?;
    let outcome = runtime.block_on(verb.run(&globals));
    // Whatever still blocks a thread, such as a name lookup, has nobody left to answer.
    runtime.shutdown_background();
    outcome
}

/// clap reports `--help` and `--version` as errors too.
fn explain_usage(error: &clap::Error, words: &[OsString]) -> ExitCode {
    // It quotes what was typed, which a script may have taken from an agent.
    let is_plain = |word: &OsString| {
        terminal::TerminalSafe::from(&*word.to_string_lossy())
            .to_string()
            .as_str()
            == word
    };
    match words.iter().all(is_plain) || !error.use_stderr() {
        true => _ = error.print(),
        false => terminal::note_part(
            &terminal::TerminalSafe::from(error.to_string().as_str()).to_string(),
        ),
    }
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    if words
        .iter()
        .take_while(|word| *word != "--")
        .any(|word| word == "--json")
    {
        let text = error.to_string();
        let cause = text
            .trim_start_matches("error: ")
            .split("\n\n")
            .next()
            .unwrap_or_default();
        let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
        print_refusal(&Refusal::new(
            Code::InvalidInput,
            cause,
            "add `--help` to see what the command takes.",
        ));
    }
    ExitCode::from(WRONG_USAGE)
}

fn print_refusal(refusal: &Refusal) {
    // stderr and the exit code have told of it already.
    let _ = terminal::print_json(&serde_json::json!({ "error": refusal }));
}
