//! A folder to measure in, with an environment in which no agent of this machine can be found.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tokio::process::Command;

const ON_THE_PATH: [&str; 3] = ["git", "sh", "sleep"];
const IDENTITY: &str = "[user]\nname = Benchmark\nemail = benchmark@localhost\n[gc]\nauto = 0\n";

pub struct Site {
    pub program: PathBuf,
    folder: TempDir,
}

impl Site {
    pub fn new(program: &Path, within: &Path) -> Result<Self> {
        fs::create_dir_all(within)?;
        let site = Self {
            program: program.canonicalize()?,
            folder: tempfile::tempdir_in(within.canonicalize()?)?,
        };
        let bin = site.folder("bin")?;
        let home = site.folder("home")?;
        for name in ON_THE_PATH {
            std::os::unix::fs::symlink(which::which(name)?, bin.join(name))?;
        }
        fs::write(home.join(".gitconfig"), IDENTITY)?;
        Ok(site)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        fs::create_dir_all(self.path(name))?;
        Ok(self.path(name))
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", self.path("bin"))
            .env("HOME", self.path("home"));
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub async fn git(&self, repository: &Path, words: &[&str]) -> Result<()> {
        let output = self
            .command(&self.path("bin/git"))
            .current_dir(repository)
            .args(words)
            .output()
            .await?;
        ensure!(
            output.status.success(),
            "git {words:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    }

    /// One commit of so many files, of a kilobyte each and fifty to a folder.
    pub async fn repository(&self, files: usize) -> Result<PathBuf> {
        for number in 0..files {
            let folder = self.folder(&format!("project/part-{}", number / 50))?;
            fs::write(
                folder.join(format!("file-{number}.txt")),
                format!("line of file {number:06}\n").repeat(50),
            )?;
        }
        let root = self.folder("project")?;
        for words in [
            &["init", "-b", "main"][..],
            &["add", "."],
            &["commit", "-m", "Begin"],
            &["repack", "-ad"],
        ] {
            self.git(&root, words).await?;
        }
        // Git reads every file that is no older than its index, which in a repository that is in use few are.
        tokio::time::sleep(Duration::from_millis(1100)).await;
        self.git(&root, &["status"]).await?;
        Ok(root)
    }
}
