//! The little that the command line asks of git itself, for `init`, `doctor` and `demo`. The server does the rest.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use flightdeck_adapters::host::Environment;
use flightdeck_domain::{Code, Problem};

use crate::failure::cannot;

/// What git prints in `folder`, less its last newline.
pub fn output(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, Problem> {
    let mut git = Command::new("git");
    // Inside a hook or an alias, our own environment would point git at another repository.
    git.env_clear()
        .envs(Environment::of_this_process().iter())
        .env("GIT_OPTIONAL_LOCKS", "0");
    let mut output = match git
        .arg("-C")
        .arg(folder)
        .args(arguments)
        .stdin(Stdio::null())
        .output()
    {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(Problem::new(
                Code::NotInstalled,
                "git is not installed, or is not on PATH",
                "install git.",
            ));
        }
        output => output.map_err(cannot("run git"))?,
    };
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Problem::new(
            Code::GitFailed,
            said.trim(),
            format!("try `git {}` by hand.", arguments.join(" ")),
        ));
    }
    output.stdout.pop_if(|last| *last == b'\n');
    Ok(output.stdout)
}

pub fn text(folder: &Path, arguments: &[&str]) -> Result<String, Problem> {
    Ok(String::from_utf8_lossy(&output(folder, arguments)?).into_owned())
}

/// The top folder of the checkout that holds `folder`.
pub fn top_folder(folder: &Path) -> Result<PathBuf, Problem> {
    match output(folder, &["rev-parse", "--show-toplevel"]) {
        Ok(top) => Ok(OsStr::from_bytes(&top).into()),
        Err(problem) if problem.code == Code::GitFailed => Err(Problem::new(
            Code::NotARepository,
            format!(
                "{} is not in a git checkout ({})",
                folder.display(),
                flightdeck_domain::headline(&problem.to_string(), 200)
            ),
            "run this inside one, or name one with `--repo DIR`.",
        )),
        Err(problem) => Err(problem),
    }
}
