//! Puts unlanded snapshots into a backup, and brings them back for a repository that has lost them.

use std::collections::BTreeMap;

use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_adapters::git::Repo;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::worktree::{Landing, Worktree};
use flightdeck_domain::{Position, ProjectId, Snapshot};
use flightdeck_projections::{Shared, catalogue};

use crate::{App, Result};

const PAGE: usize = 500;

impl App {
    fn store_in(&self, data: &DataFolder, project: &ProjectId) -> Repo {
        self.repo_at(self.this_host(), &data.rescued().join(format!("{project}.git")), &Environment::default())
            .as_store()
    }

    /// Gives a warning for each project whose work it could not read.
    pub(crate) async fn back_up_snapshots(&self, to: &DataFolder) -> Result<Vec<String>> {
        let mut unlanded = BTreeMap::<ProjectId, Vec<Shared<Worktree>>>::new();
        let mut after = Position::START;
        while let page = catalogue::page::<Worktree>(&mut *self.log.read().await?, after, PAGE).await?
            && let Some(last) = page.last()
        {
            after = last.created.position;
            let has_work = |it: &Snapshot| it.changes.files > 0 || !it.ignored.kept.is_empty();
            for row in page.iter().filter(|row| !matches!(row.landing, Landing::Landed(_))) {
                if row.snapshot.as_ref().is_some_and(has_work) {
                    unlanded.entry(row.plan.project.clone()).or_default().push(row.clone());
                }
            }
        }
        let mut warnings = Vec::new();
        for (project, rows) in unlanded {
            let mut lacking = 0;
            for row in &rows {
                for snapshot in row.snapshot.iter().chain(&row.accepted) {
                    let copy = async {
                        let holder = self.holder_of(row, snapshot).await?;
                        Result::Ok(
                            holder
                                .copy_snapshots(&self.store_in(to, &project), &[(row.id(), snapshot.clone())])
                                .await?,
                        )
                    };
                    lacking += usize::from(
                        copy.await.inspect_err(|problem| tracing::warn!(%problem, "not backed up")).is_err(),
                    );
                }
            }
            warnings.extend((lacking > 0).then(|| {
                format!(
                    "{lacking} snapshots of {} cannot be read, or were let go by `flightdeck gc`",
                    rows[0].plan.source
                )
            }));
        }
        Ok(warnings)
    }

    /// The project's repository, unless only a restored backup has the snapshot.
    pub(crate) async fn holder_of(&self, row: &Shared<Worktree>, snapshot: &Snapshot) -> Result<Repo> {
        let home = self.repo_of(row).await?;
        let store = self.store_in(&self.data, &row.plan.project);
        let is_rescued =
            self.data.rescued().exists() && !home.has_snapshot(snapshot).await && store.has_snapshot(snapshot).await;
        Ok(if is_rescued { store } else { home })
    }

    /// Gives the project's repository all that the worktree's result needs, if it has lost any.
    pub(crate) async fn revive(&self, row: &Shared<Worktree>) -> Result<()> {
        let home = self.repo_of(row).await?;
        for snapshot in row.snapshot.iter().chain(row.accepted.iter().filter(|it| Some(*it) != row.snapshot.as_ref())) {
            if self.data.rescued().exists() && !home.has_snapshot(snapshot).await {
                let folder = format!("snapshots/{}", row.id);
                self.holder_of(row, snapshot).await?.ship(&home, &folder, snapshot.commit.as_str()).await?;
            }
            home.revive_large_files(snapshot).await?;
        }
        Ok(())
    }
}
