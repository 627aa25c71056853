//! Finds the real components that `tools/test` installs. Nothing is looked up on PATH, so a test never runs an agent
//! that belongs to the person at this machine.
//!
//! A test returns early on `None`: `let Some(claude) = component::claude() else { return };`

use std::io::Write;
use std::path::{Path, PathBuf};

/// A superuser's URL. Each test creates a database of its own.
pub fn postgres_url() -> Option<String> {
    find("FLIGHTDECK_TEST_POSTGRES_URL", "PostgreSQL")
}

/// The pinned Claude Code CLI. Run it only with [`claude_environment`].
pub fn claude() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_CLAUDE", "the pinned Claude Code CLI").map(PathBuf::from)
}

pub fn codex() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_CODEX", "the pinned Codex CLI").map(PathBuf::from)
}

pub fn opencode() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_OPENCODE", "the pinned OpenCode CLI").map(PathBuf::from)
}

pub fn gemini() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_GEMINI", "the pinned Gemini CLI").map(PathBuf::from)
}

/// The Gitea's `URL`, its users' `PASSWORD`, or the token of its user `OWNER`, `BOT` or `VISITOR`.
pub fn gitea(what: &str) -> Option<String> {
    find(&format!("FLIGHTDECK_TEST_GITEA_{what}"), "Gitea")
}

/// The folder of PostgreSQL's own programs, for a test that needs a server to itself.
pub fn postgres_programs() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_POSTGRES_PROGRAMS", "PostgreSQL's programs").map(PathBuf::from)
}

/// The folder in which Debian's OpenSSH is unpacked.
pub fn openssh() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_SSH", "OpenSSH").map(PathBuf::from)
}

/// The folder in which Debian's PgBouncer is unpacked.
pub fn pgbouncer() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_PGBOUNCER", "PgBouncer").map(PathBuf::from)
}

/// The folder that holds `git-lfs` and `git-crypt`.
pub fn git_extensions() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_GIT_EXTENSIONS", "git-lfs and git-crypt").map(PathBuf::from)
}

/// The folder that holds `python3`, `pytest`, `go` and `cargo-nextest`.
pub fn runners() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_RUNNERS", "pytest, Go and nextest").map(PathBuf::from)
}

pub fn chromium() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_CHROMIUM", "Chromium").map(PathBuf::from)
}

pub fn node() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_NODE", "Node.js").map(PathBuf::from)
}

/// The folder that holds the packages of `tests/node/package.json`.
pub fn node_modules() -> Option<PathBuf> {
    find("FLIGHTDECK_TEST_NODE_MODULES", "the pinned npm packages").map(PathBuf::from)
}

/// The whole environment for the pinned CLI: an empty `home`, a dummy key, and no traffic but to `model_url`.
pub fn claude_environment(model_url: &str, home: &Path) -> Vec<(String, String)> {
    let variables = [
        ("HOME", home.to_str().unwrap()),
        ("PATH", crate::fixture::safe_path()),
        ("ANTHROPIC_BASE_URL", model_url),
        ("ANTHROPIC_API_KEY", "dummy"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("DISABLE_ERROR_REPORTING", "1"),
        ("DISABLE_TELEMETRY", "1"),
    ];
    variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

fn find(variable: &str, component: &str) -> Option<String> {
    let found = std::env::var(variable).ok().filter(|value| !value.is_empty());
    if found.is_none() {
        skip(component);
    }
    found
}

/// Says that the running test cannot go on without `component`. In CI that is a failure.
pub fn skip(component: &str) {
    let thread = std::thread::current();
    let reason = format!("{} needs {component}; run it with tools/test", thread.name().unwrap_or("a test"));
    assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{reason}");
    // The harness captures `eprintln!`, and shows it only for tests that fail.
    std::io::stderr().write_all(format!("SKIPPED: {reason}\n").as_bytes()).unwrap();
}
