//! A server process, and what the kernel says of its memory.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::process::Child;

use crate::client::Client;
use crate::site::Site;

pub struct Server {
    pub client: Client,
    pub log: PathBuf,
    pid: u32,
    process: Child,
}

impl Server {
    /// Returns once it has answered a query. Each setting is a variable, without its `FLIGHTDECK_`.
    pub async fn start(site: &Site, data: &str, settings: &[(&str, &str)]) -> Result<Self> {
        let (data, log) = (site.folder(data)?, site.path(&format!("{data}.log")));
        let mut command = site.command(&site.program);
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--data-dir"])
            .arg(&data);
        command.envs(
            settings
                .iter()
                .map(|(name, value)| (format!("FLIGHTDECK_{name}"), value)),
        );
        let output = File::create(&log)?;
        let mut process = command.stdout(output.try_clone()?).stderr(output).spawn()?;
        let pid = process.id().context("the server ended at once")?;
        let announced = until(async || {
            ensure!(
                process.try_wait()?.is_none(),
                "the server ended: {}",
                fs::read_to_string(&log)?
            );
            let announced = fs::read(data.join("server.json")).unwrap_or_default();
            Ok(serde_json::from_slice::<Value>(&announced)
                .ok()
                .filter(|announced| announced["pid"] == pid))
        });
        let client = Client::new(&announced.await?)?;
        client.head().await?;
        Ok(Self {
            client,
            log,
            pid,
            process,
        })
    }

    pub async fn stop(mut self) -> Result<()> {
        kill_process(
            Pid::from_raw(self.pid as i32).context("the server has no id")?,
            Signal::TERM,
        )?;
        ensure!(
            self.process.wait().await?.success(),
            "the server failed: {}",
            fs::read_to_string(&self.log)?
        );
        Ok(())
    }

    /// In bytes, as are the others.
    pub fn resident(&self) -> Result<i64> {
        bytes(self.pid, "status", "VmRSS:")
    }

    /// What is resident and is no copy of a file, such as the program's own code. The kernel cannot drop it.
    pub fn anonymous(&self) -> Result<i64> {
        bytes(self.pid, "status", "RssAnon:")
    }

    /// The most that has been resident since [`Self::forget_peak`].
    pub fn peak(&self) -> Result<i64> {
        bytes(self.pid, "status", "VmHWM:")
    }

    pub fn forget_peak(&self) -> Result<()> {
        Ok(fs::write(format!("/proc/{}/clear_refs", self.pid), "5")?)
    }
}

/// The memory that a process shares with no other.
pub fn private(pid: u32) -> Result<i64> {
    bytes(pid, "smaps_rollup", "Private_")
}

fn bytes(pid: u32, file: &str, label: &str) -> Result<i64> {
    let table = fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let kibibytes = |line: &str| {
        Ok(line
            .split_whitespace()
            .nth(1)
            .unwrap_or_default()
            .parse::<i64>()?
            * 1024)
    };
    table
        .lines()
        .filter(|line| line.starts_with(label))
        .map(kibibytes)
        .sum()
}

/// Looks every millisecond, so it suits what is cheap to look at.
pub async fn until<T>(look: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    until_every(Duration::from_millis(1), look).await
}

pub async fn until_every<T>(
    pause: Duration,
    mut look: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    loop {
        match look().await? {
            Some(found) => return Ok(found),
            None => tokio::time::sleep(pause).await,
        }
    }
}
