//! Runs the `git` program, and reads its output.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::layout::Checkout;
use super::{GitError, Repo};
use crate::host::{Exec, Output, without_colour};
use flightdeck_domain::Backoff;

/// Long enough to check out a very large repository.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Enough to list a few million paths.
const OUTPUT_LIMIT: usize = 512 << 20;
const RETRIES: u32 = 8;

/// Keeps git from starting work in the background, or in submodules, on our account. It also has each object reach the
/// disk before a ref names it, which git does not do by itself.
const ALWAYS: [&str; 7] = [
    "core.fsync=committed",
    "core.fsyncMethod=batch",
    "core.filesRefLockTimeout=3000",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

#[derive(Clone)]
pub(super) struct Git<'a> {
    repo: &'a Repo,
    exec: Exec,
    /// What goes before the subcommand.
    options: Vec<OsString>,
    hooks: bool,
}

impl Repo {
    /// git in the repository's root.
    pub(super) fn git(&self) -> Git<'_> {
        match &self.git_dir {
            Some(git_dir) => self.git_in(&Checkout {
                path: self.root.clone(),
                git_dir: git_dir.clone(),
            }),
            None => self.git_at(&self.root),
        }
    }

    /// git in the top folder of a repository. It never goes on to look in the folders above.
    pub(super) fn git_at(&self, top: &Path) -> Git<'_> {
        self.git_within(top).env(
            "GIT_CEILING_DIRECTORIES",
            top.parent().unwrap_or(top).to_string_lossy(),
        )
    }

    /// git in a checkout, whatever has become of its `.git` file.
    pub(super) fn git_in(&self, checkout: &Checkout) -> Git<'_> {
        self.git_within(&checkout.path)
            .option("--git-dir")
            .option(&checkout.git_dir)
            .option("--work-tree=.")
    }

    /// git in whichever repository holds `folder`.
    pub(super) fn git_within(&self, folder: &Path) -> Git<'_> {
        let mut exec = Exec::new(
            "git",
            folder,
            self.environment.clone().with("GIT_TERMINAL_PROMPT", "0"),
        );
        exec.timeout = TIMEOUT;
        exec.stdout_limit = OUTPUT_LIMIT;
        let git = Git {
            repo: self,
            exec,
            options: Vec::new(),
            hooks: false,
        };
        ALWAYS.into_iter().fold(git, Git::config)
    }

    /// What `script` prints. It is confined as this repository's git is.
    pub(crate) async fn shell(
        &self,
        folder: &Path,
        script: &str,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<u8>, GitError> {
        let mut exec = Exec::new("sh", folder, self.environment.clone());
        exec.args = ["-c", script, "sh"].map(OsString::from).into();
        exec.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        exec.timeout = TIMEOUT;
        exec.stdout_limit = OUTPUT_LIMIT;
        match self.host.exec(self.confine(exec, false)).await? {
            output if output.code == Some(0) => Ok(output.stdout),
            output => Err(GitError::Failed {
                command: "sh".into(),
                said: last_words(&output.stderr),
            }),
        }
    }
}

impl Git<'_> {
    /// Adds fixed arguments, separated by spaces. Anything that varies goes through [`Self::arg`].
    pub fn words(self, words: &'static str) -> Self {
        self.args(words.split(' '))
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.exec
            .args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Ends the options, and names paths that are never read as patterns.
    pub fn paths(self, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arg("--")
            .args(paths.into_iter().map(|path| joined(":(literal)", path)))
    }

    fn option(mut self, option: impl AsRef<OsStr>) -> Self {
        self.options.push(option.as_ref().to_owned());
        self
    }

    pub fn config(self, setting: impl AsRef<OsStr>) -> Self {
        self.option("-c").option(setting)
    }

    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.exec.environment = self.exec.environment.with(name, value);
        self
    }

    /// Uses an index of our own, so that the checkout's is neither changed nor locked.
    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file.to_string_lossy())
    }

    /// Runs the user's hooks, which are otherwise off.
    pub fn with_hooks(self) -> Self {
        Self {
            hooks: true,
            ..self
        }
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.exec.stdin = bytes.into();
        self
    }

    /// Feeds `records` to an option such as `-z --stdin`.
    pub fn records(self, records: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let ended = records
            .into_iter()
            .map(|record| [record.as_ref().as_bytes(), b"\0"].concat());
        self.stdin(ended.flatten().collect::<Vec<u8>>())
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.exec.timeout = timeout;
        self
    }

    /// The output, whatever the exit code.
    pub async fn output(&self) -> Result<Output, GitError> {
        let git = if self.hooks {
            self.clone()
        } else {
            let git = self
                .clone()
                .config("core.hooksPath=/dev/null")
                .env("GIT_LITERAL_PATHSPECS", "0");
            git.option("--no-optional-locks")
                .option("--no-replace-objects")
        };
        // The user's hooks run on a stage whose settings have just been put back.
        let muting = if self.hooks {
            Vec::new()
        } else {
            self.repo.muting(&self.exec, &self.options).await?
        };
        let exec = Exec {
            args: [muting, git.options, git.exec.args].concat(),
            ..git.exec
        };
        let exec = self.repo.confine(exec, self.hooks);
        let mut tries = 0;
        loop {
            let output = self.repo.host.exec(exec.clone()).await?;
            // git dies if it lists worktrees just as another git registers one, and reads a file not yet written.
            if output.code != Some(128)
                || !text(&output.stderr).contains("/commondir")
                || tries == RETRIES
            {
                return Ok(output);
            }
            tokio::time::sleep(
                Backoff {
                    first: Duration::from_millis(10),
                    longest: Duration::MAX,
                }
                .after(tries),
            )
            .await;
            tries += 1;
        }
    }

    /// At most `limit` bytes of the output from `skip` on, and whether more follows.
    pub async fn window(mut self, skip: u64, limit: usize) -> Result<(Vec<u8>, bool), GitError> {
        self.exec.stdout_skip = skip;
        self.exec.stdout_limit = limit;
        match self.output().await? {
            output if output.truncated || output.code == Some(0) => {
                Ok((output.stdout, output.truncated))
            }
            output => Err(self.failure(&output)),
        }
    }

    /// The output, and whether git said yes. Exit code 1 is its "no".
    pub async fn answer(self) -> Result<(Vec<u8>, bool), GitError> {
        match self.output().await? {
            Output {
                code: Some(code @ (0 | 1)),
                truncated: false,
                stdout,
                ..
            } => Ok((stdout, code == 0)),
            output => Err(self.failure(&output)),
        }
    }

    pub async fn optional_text(self) -> Result<Option<String>, GitError> {
        let (stdout, found) = self.answer().await?;
        Ok(found.then(|| text(&stdout)))
    }

    pub async fn setting(self, name: &str) -> Result<Option<String>, GitError> {
        self.words("config --get").arg(name).optional_text().await
    }

    pub async fn bytes(self) -> Result<Vec<u8>, GitError> {
        match self.output().await? {
            Output {
                code: Some(0),
                truncated: false,
                stdout,
                ..
            } => Ok(stdout),
            output => Err(self.failure(&output)),
        }
    }

    pub async fn run(self) -> Result<(), GitError> {
        self.bytes().await.map(drop)
    }

    pub async fn text(self) -> Result<String, GitError> {
        Ok(text(&self.bytes().await?))
    }

    /// The paths that a command with `-z` lists.
    pub async fn listed(self) -> Result<Vec<PathBuf>, GitError> {
        Ok(records(&self.bytes().await?).map(path).collect())
    }

    fn failure(&self, output: &Output) -> GitError {
        let command = self
            .exec
            .args
            .first()
            .map(|name| name.to_string_lossy().into_owned())
            .unwrap_or_default();
        match output.code {
            _ if output.truncated => GitError::Failed {
                command,
                said: "it printed too much".into(),
            },
            None => GitError::Killed { command },
            Some(_) => GitError::Failed {
                command,
                said: last_words(&output.stderr),
            },
        }
    }
}

/// The end of what a program printed, which is where it says what went wrong.
pub(super) fn last_words(printed: &[u8]) -> String {
    let plain = without_colour(&text(printed));
    let words = text(&plain.as_bytes()[plain.len().saturating_sub(2000)..]);
    if words.is_empty() {
        "no reason was given".into()
    } else {
        words.trim_start_matches("fatal: ").into()
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.trim_ascii()).into_owned()
}

pub(super) fn records(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split(|byte| *byte == 0)
        .filter(|record| !record.is_empty())
}

/// The lines of one of git's files that are object ids. An agent may have made the file a link to any other.
pub(super) fn object_ids(bytes: &[u8]) -> Vec<String> {
    let is_id = |line: &&str| {
        matches!(line.len(), 40 | 64) && line.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    text(bytes)
        .lines()
        .filter(is_id)
        .map(str::to_owned)
        .collect()
}

pub(super) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Splits a record of the form `<field> <field>…<tab><path>`.
pub(super) fn fields_and_path(record: &[u8]) -> Option<(Vec<&str>, PathBuf)> {
    let tab = record.iter().position(|byte| *byte == b'\t')?;
    Some((
        str::from_utf8(&record[..tab]).ok()?.split(' ').collect(),
        path(&record[tab + 1..]),
    ))
}

pub(super) fn joined(prefix: impl Into<OsString>, rest: impl AsRef<OsStr>) -> OsString {
    let mut whole = prefix.into();
    whole.push(rest);
    whole
}

/// Each of `names`, taken as relative to `folder`.
pub(super) fn under(
    folder: &Path,
    names: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Vec<PathBuf> {
    names.into_iter().map(|name| folder.join(name)).collect()
}

/// The folders that hold the relative path `name`, innermost first.
pub(super) fn folders_of(name: &Path) -> impl Iterator<Item = &Path> {
    name.ancestors()
        .skip(1)
        .filter(|folder| !folder.as_os_str().is_empty())
}
