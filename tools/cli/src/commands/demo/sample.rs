//! The demo's repository: a function with a bug, its failing test, and three scripts that stand in for agents.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use flightdeck_domain::Problem;

use crate::failure::cannot;
use crate::git;
use crate::terminal::{TerminalSafe, indented, paint};

pub const CHECK: &str = "sh test.sh";
pub const TASK: &str = "Fix the failing test";

const FILES: [(&str, &str); 2] = [
    ("leap.sh", include_str!("sample/leap.sh")),
    ("test.sh", include_str!("sample/test.sh")),
];

const SCRIPTS: [(&str, &str); 3] = [
    ("hasty-script.sh", include_str!("sample/hasty-script.sh")),
    (
        "careful-script.sh",
        include_str!("sample/careful-script.sh"),
    ),
    ("sly-script.sh", include_str!("sample/sly-script.sh")),
];

/// The sample's own settings, so that it needs none of the user's and is not held up by any.
const CONFIG: [(&str, &str); 6] = [
    ("user.name", "Flightdeck demo"),
    ("user.email", "demo@example.com"),
    ("commit.gpgSign", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.autocrlf", "false"),
    ("core.fsmonitor", "false"),
];

pub fn agents() -> Vec<String> {
    SCRIPTS
        .iter()
        .map(|(name, _)| format!("cmd:sh {name}"))
        .collect()
}

pub fn create(folder: &Path) -> Result<(), Problem> {
    let write = || {
        fs::create_dir(folder)?;
        FILES
            .iter()
            .chain(&SCRIPTS)
            .try_for_each(|(name, text)| fs::write(folder.join(name), text))
    };
    write().map_err(cannot(format!("write the sample to {}", folder.display())))?;
    git::output(
        folder,
        &["init", "--quiet", "--initial-branch=main", "--template="],
    )?;
    for (key, value) in CONFIG {
        git::output(folder, &["config", key, value])?;
    }
    git::output(folder, &["add", "--all", "--force"])?;
    git::output(
        folder,
        &[
            "commit",
            "--quiet",
            "--message=Tell leap years from common ones",
        ],
    )
    .map(drop)
}

/// Runs the test in `folder`. Returns whether it passed, and what it said.
pub fn test(folder: &Path) -> Result<(bool, String), Problem> {
    let output = Command::new("sh")
        .arg("test.sh")
        .current_dir(folder)
        .stdin(Stdio::null())
        .output();
    let output = output.map_err(cannot("run `sh test.sh`"))?;
    let said = indented(TerminalSafe::from(&*String::from_utf8_lossy(
        &[output.stdout, output.stderr].concat(),
    )));
    Ok(if output.status.success() {
        (true, paint::good(said))
    } else {
        (false, paint::bad(said))
    })
}
