//! Links the program under test at a fixed address.
//!
//! Unoptimised and position-independent, it has the loader write about 5 MB of addresses at each start. The tests start
//! it thousands of times, and one of them measures its memory. A release build has far fewer to write.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu")) {
        println!("cargo::rustc-link-arg-bin=flightdeck-under-test=-no-pie");
    }
}
