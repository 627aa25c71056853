//! Hands the API's schema to `cynic`, which checks every operation against it, and says how the program is linked.

const SCHEMA: &str = "schema.graphql";

/// `cynic` ties a built-in scalar to one Rust type. As custom ones, a count can be a `u32` and an id a `String`.
/// These names are never sent: `client/scalar.rs` declares variables by the real ones.
const AS_CUSTOM: [(&str, &str); 2] = [("Int", "WholeNumber"), ("ID", "Identifier")];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={SCHEMA}");
    let mut sdl = std::fs::read_to_string(SCHEMA)?;
    for (built_in, custom) in AS_CUSTOM {
        sdl = format!(
            "{}\nscalar {custom}\n",
            with_word_replaced(&sdl, built_in, custom)
        );
    }
    cynic_codegen::register_schema("flightdeck")
        .from_sdl(&sdl)?
        .as_default()?;
    // The program starts for each command, runner and guard. Position-independent, it would spend most of each start
    // having the loader write 180,000 addresses. The stack, the heap and the libraries still get random ones.
    if std::env::var("TARGET")?.ends_with("linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    Ok(())
}

fn with_word_replaced(text: &str, old: &str, new: &str) -> String {
    let is_boundary = |c: char| !c.is_alphanumeric() && c != '_';
    let pieces = text.split_inclusive(is_boundary);
    pieces
        .map(|it| {
            if it.trim_end_matches(is_boundary) == old {
                it.replace(old, new)
            } else {
                it.into()
            }
        })
        .collect()
}
