//! Finds the real components that `tools/test` installs. Nothing is looked up on PATH, so a test never runs an agent
//! that belongs to the person at this machine.
//!
//! A test whose component is missing fails, since the harness would print one that returned early as a pass.

use std::path::{Path, PathBuf};

/// A superuser's URL. Each test creates a database of its own.
pub fn postgres_url() -> String {
    find("FLIGHTDECK_TEST_POSTGRES_URL", "PostgreSQL")
}

/// The pinned Claude Code CLI. Run it only with [`claude_environment`].
pub fn claude() -> PathBuf {
    find("FLIGHTDECK_TEST_CLAUDE", "the pinned Claude Code CLI").into()
}

pub fn codex() -> PathBuf {
    find("FLIGHTDECK_TEST_CODEX", "the pinned Codex CLI").into()
}

pub fn opencode() -> PathBuf {
    find("FLIGHTDECK_TEST_OPENCODE", "the pinned OpenCode CLI").into()
}

pub fn gemini() -> PathBuf {
    find("FLIGHTDECK_TEST_GEMINI", "the pinned Gemini CLI").into()
}

/// The Gitea's `URL`, its users' `PASSWORD`, or the token of its user `OWNER`, `BOT` or `VISITOR`.
pub fn gitea(what: &str) -> String {
    find(&format!("FLIGHTDECK_TEST_GITEA_{what}"), "Gitea")
}

/// The folder of PostgreSQL's own programs, for a test that needs a server to itself.
pub fn postgres_programs() -> PathBuf {
    find("FLIGHTDECK_TEST_POSTGRES_PROGRAMS", "PostgreSQL's programs").into()
}

/// The folder in which Debian's OpenSSH is unpacked.
pub fn openssh() -> PathBuf {
    find("FLIGHTDECK_TEST_SSH", "OpenSSH").into()
}

/// The folder in which Debian's PgBouncer is unpacked.
pub fn pgbouncer() -> PathBuf {
    find("FLIGHTDECK_TEST_PGBOUNCER", "PgBouncer").into()
}

/// The folder that holds `git-lfs` and `git-crypt`.
pub fn git_extensions() -> PathBuf {
    find("FLIGHTDECK_TEST_GIT_EXTENSIONS", "git-lfs and git-crypt").into()
}

/// The folder that holds `python3`, `pytest`, `go` and `cargo-nextest`.
pub fn runners() -> PathBuf {
    find("FLIGHTDECK_TEST_RUNNERS", "pytest, Go and nextest").into()
}

/// The examples of the octokit/webhooks repository, in a folder for each event.
pub fn github_payloads() -> PathBuf {
    find(
        "FLIGHTDECK_TEST_GITHUB_PAYLOADS",
        "GitHub's example payloads",
    )
    .into()
}

pub fn chromium() -> PathBuf {
    find("FLIGHTDECK_TEST_CHROMIUM", "Chromium").into()
}

pub fn node() -> PathBuf {
    find("FLIGHTDECK_TEST_NODE", "Node.js").into()
}

/// The folder that holds the packages of `tests/node/package.json`.
pub fn node_modules() -> PathBuf {
    find("FLIGHTDECK_TEST_NODE_MODULES", "the pinned npm packages").into()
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
    variables
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
}

fn find(variable: &str, component: &str) -> String {
    let found = std::env::var(variable)
        .ok()
        .filter(|value| !value.is_empty());
    found.unwrap_or_else(|| {
        panic!("this test needs {component}, which {variable} names. Run it with tools/test.")
    })
}
