//! The `flightdeck` program, built inside this package so that cargo always hands the tests a fresh one.

fn main() -> std::process::ExitCode {
    flightdeck::main()
}
