//! Finds out what a check says of each of its tests, with no set-up by the user.
//!
//! A check runs under `run.sh`, which has the usual runners name their tests wherever in it they are started. Some
//! then write a report, and others print one.

mod console;
mod files;
mod tap;

use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;
use flightdeck_domain::examination::TestResult;

use crate::git::tools_of;
use crate::host::{Host, HostError};

const REPORTERS: [(&str, &str); 4] = [
    ("run", include_str!("run.sh")),
    ("shim", include_str!("shim.sh")),
    ("sitecustomize.py", include_str!("sitecustomize.py")),
    ("node.cjs", include_str!("node.cjs")),
];
const LARGEST_REPORT: u64 = 64 << 20;
const MOST_REPORTS: usize = 2000;

/// The reports of the check at `index` on the stage at `stage`.
pub(crate) struct Reports<'a> {
    pub host: &'a dyn Host,
    pub stage: &'a Path,
    pub index: usize,
}

impl Reports<'_> {
    fn reporters(&self) -> PathBuf {
        tools_of(self.stage).join("reporters")
    }

    fn folder(&self) -> PathBuf {
        tools_of(self.stage).join(format!("reports/{}", self.index))
    }

    /// To be called just before the check starts, so that nothing which ran earlier has a part in its reports.
    #[boxed]
    pub async fn prepare(&self) -> Result<(), HostError> {
        let reporters = self.reporters();
        self.host
            .remove_all(&[self.folder(), reporters.clone()])
            .await?;
        let write = async |(name, content): (&str, &str)| {
            self.host
                .write(&reporters.join(name), content.as_bytes())
                .await
        };
        futures::future::try_join_all(REPORTERS.map(write))
            .await
            .map(drop)
    }

    /// The arguments of `sh` that go before the check's own program. `checkout` is the user's.
    pub fn wrapper(&self, checkout: &Path) -> Vec<String> {
        [self.reporters().join("run"), self.folder(), checkout.into()]
            .map(|path| path.to_string_lossy().into_owned())
            .into()
    }

    /// `named` are the reports that the recipe names. If they hold any test, nothing else is read.
    #[boxed]
    pub async fn read(
        &self,
        named: &[PathBuf],
        printed: &str,
    ) -> Result<Vec<TestResult>, HostError> {
        let mut tests = self.read_files(named).await?;
        if tests.is_empty() {
            let written = self.host.list(&self.folder()).await?;
            tests = self
                .read_files(&Vec::from_iter(
                    written.iter().map(|name| self.folder().join(name)),
                ))
                .await?;
            tests.extend(console::read(printed));
        }
        // Each stage has another path, and a test's name must be the same on all.
        let own_path = format!("{}/", self.stage.display());
        tests
            .iter_mut()
            .for_each(|test| test.name = test.name.replace(&own_path, ""));
        tests.retain(|test| !test.name.is_empty());
        Ok(tests)
    }

    async fn read_files(&self, paths: &[PathBuf]) -> Result<Vec<TestResult>, HostError> {
        let contents = self
            .host
            .read_all(&paths[..paths.len().min(MOST_REPORTS)], LARGEST_REPORT)
            .await?;
        Ok(contents
            .into_iter()
            .flatten()
            .flat_map(|content| files::read(&content))
            .collect())
    }
}

#[cfg(test)]
fn in_brief(tests: Vec<TestResult>) -> Vec<String> {
    let missing = |test: &TestResult| {
        test.missing
            .as_ref()
            .map(|name| format!(" ({name})"))
            .unwrap_or_default()
    };
    tests
        .iter()
        .map(|test| format!("{} {}{}", test.outcome, test.name, missing(test)))
        .collect()
}
