//! `sqlx::migrate!` cannot see a file being added, so cargo is told to watch the folders.

fn main() {
    println!("cargo::rerun-if-changed=sqlite");
    println!("cargo::rerun-if-changed=postgres");
}
