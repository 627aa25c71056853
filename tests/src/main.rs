//! The `flightdeck` program, built inside this package so that cargo always hands the tests a fresh one.

mod faults;

fn main() -> std::process::ExitCode {
    if faults::ledger().is_some() {
        flightdeck_kernel::step::inject(faults::fails);
    }
    flightdeck_kernel::clock::inject(|| {
        std::fs::read_to_string(std::env::var_os("FLIGHTDECK_TEST_CLOCK")?)
            .ok()?
            .parse()
            .ok()
    });
    flightdeck::main()
}
