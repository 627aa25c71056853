//! Links the program under test at a fixed address, as `tools/cli/build.rs` does the real one.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu")) {
        println!("cargo::rustc-link-arg-bin=flightdeck-under-test=-no-pie");
    }
}
