//! The `flightdeck` program.

use std::process::ExitCode;

pub fn main() -> ExitCode {
    // Before anything else is set up: there is a runner for each agent, so it must stay small.
    if let [_, verb, folder] = &std::env::args_os().collect::<Vec<_>>()[..]
        && verb == "runner"
    {
        return flightdeck_adapters::runner::main(folder.as_ref());
    }
    ExitCode::SUCCESS
}
