//! Gathers the evidence by which attempts are ranked.

mod collisions;

use std::path::Path;

use flightdeck_domain::compare::{Contender, DECLARES_A_TEST, SKIPS_A_TEST, TestChange, Touched};
use flightdeck_domain::worktree::{Landing, Worktree};
use flightdeck_projections::Shared;
use flightdeck_projections::attempt::AttemptRows;
use futures::{StreamExt, TryStreamExt, stream};

pub(crate) use self::collisions::{Collisions, Forecasts};
use crate::attempt::{ChangeKind, Diff, FileChange};
use crate::{App, Result};

const AT_ONCE: usize = 4;
const MOST_NAMED: usize = 100;

fn old_path(file: &FileChange) -> &Path {
    file.old_path.as_ref().unwrap_or(&file.path)
}

impl App {
    /// Best first. The base of the past is not known, so there nothing is merged on trial.
    pub async fn rank(&self, attempts: Vec<AttemptRows>, is_present: bool) -> Result<Vec<(AttemptRows, Contender)>> {
        let weigh = |rows: AttemptRows| async move { self.contender(&rows, is_present).await.map(|it| (rows, it)) };
        let mut ranked: Vec<_> = stream::iter(attempts).map(weigh).buffered(AT_ONCE).try_collect().await?;
        ranked.sort_by_key(|(_, contender)| contender.scores());
        Ok(ranked)
    }

    async fn contender(&self, rows: &AttemptRows, is_present: bool) -> Result<Contender> {
        let (worktree, span) = (&rows.worktree, rows.attempt.span);
        let (tests, changed_tests) = match self.diff(worktree).await? {
            Some(diff) => self.tests_touched(worktree, &diff).await?,
            None => Default::default(),
        };
        let conflicts = match (&worktree.landing, worktree.result()) {
            (Landing::Landed(_), _) => Some(Vec::new()),
            (_, Some(result)) if is_present => {
                let repo = self.repo_of(worktree).await?;
                async { repo.conflicts_with(result, &repo.tip_of(&worktree.plan.base_branch).await?).await }.await.ok()
            }
            _ => None,
        };
        Ok(Contender {
            short_id: rows.launch().short_id.clone(),
            status: rows.progress().status,
            checks: worktree.check_state(),
            gate: worktree.gate_state(),
            tests,
            changed_tests,
            conflicts,
            changes: worktree.result().map(|result| result.changes).unwrap_or_default(),
            cost: rows.conversation.usage().cost,
            seconds: span.started.zip(span.ended).map(|(start, end)| (end - start).num_seconds().unsigned_abs()),
        })
    }

    /// The worst that the change does to any test, and the existing files that it does something to.
    pub(crate) async fn tests_touched(
        &self,
        worktree: &Shared<Worktree>,
        diff: &Diff,
    ) -> Result<(TestChange, Vec<String>)> {
        let (files, repo) = (diff.files().await?, self.repo_of(worktree).await?);
        let existing = || files.iter().filter(|file| file.kind != ChangeKind::Added);
        let (old, new): (Vec<_>, Vec<_>) = existing().map(|file| (old_path(file), file.path.as_path())).unzip();
        let before = |pattern| repo.count_lines(diff.snapshot.base.as_str(), pattern, &old);
        let after = |pattern| repo.count_lines(diff.snapshot.tree.as_str(), pattern, &new);
        let (declared, skipped, declares, skips) = tokio::try_join!(
            before(DECLARES_A_TEST),
            before(SKIPS_A_TEST),
            after(DECLARES_A_TEST),
            after(SKIPS_A_TEST)
        )?;
        let (mut worst, mut named) = (TestChange::Untouched, Vec::new());
        for file in files.iter() {
            let (old, new) = (old_path(file), file.path.as_path());
            let touched = Touched {
                path: &old.to_string_lossy(),
                is_new: file.kind == ChangeKind::Added,
                lost_something: file.deletions > 0 || file.binary || file.kind != ChangeKind::Modified,
                runs_fewer_tests: declares.get(new) < declared.get(old) || skips.get(new) > skipped.get(old),
            };
            let change = touched.change(&worktree.plan.recipe.checks);
            worst = worst.max(change);
            named.extend((change > TestChange::Added && named.len() < MOST_NAMED).then(|| touched.path.to_owned()));
        }
        Ok((worst, named))
    }
}
