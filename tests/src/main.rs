//! The `flightdeck` program, built inside this package so that cargo always hands the tests a fresh one.

mod faults;

fn main() -> std::process::ExitCode {
    if faults::ledger().is_some() {
        flightdeck_app::step::inject(faults::fails);
    }
    flightdeck_app::clock::inject(|| {
        std::fs::read_to_string(std::env::var_os("FLIGHTDECK_TEST_CLOCK")?).ok()?.parse().ok()
    });
    flightdeck::main()
}
