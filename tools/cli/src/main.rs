fn main() -> std::process::ExitCode {
    flightdeck::main()
}
