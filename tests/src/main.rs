//! The `flightdeck` program, built inside this package so that cargo always hands the tests a fresh one.

mod faults;

fn main() -> std::process::ExitCode {
    if faults::ledger().is_some() {
        flightdeck_app::step::inject(faults::fails);
    }
    flightdeck::main()
}
