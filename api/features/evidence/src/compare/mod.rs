//! Gathers the evidence by which attempts are ranked.

mod collisions;
mod judge;
mod ranking;

use std::path::Path;

use flightdeck_adapters::git::{ChangeKind, FileChange};
use flightdeck_core::Core;
use flightdeck_core::attempt::{Diff, diff_of};
use flightdeck_core::worktree::repo_of;
use flightdeck_domain::boxed;
use flightdeck_domain::compare::{
    ASSERTS, Contender, DECLARES_A_TEST, Reading, SKIPS_A_TEST, TestChange, Touched, agreements,
};
use flightdeck_domain::examination::{Protection, Role, is_test_file};
use flightdeck_domain::worktree::{Landing, Worktree};
use flightdeck_kernel::Result;
use flightdeck_projections::Shared;
use flightdeck_projections::attempt::AttemptRows;
use futures::{StreamExt, TryStreamExt, stream};

pub(crate) use self::collisions::{Collisions, Forecasts};
pub(crate) use self::ranking::Rankings;

/// How many attempts put their tests to their rivals, and how many are given them. So a race costs at most their
/// product in runs.
const MOST_AUTHORS: usize = 6;
const MOST_EXAMINED: usize = 12;
/// How much of a change is read: the start of the patches of its first files.
const MOST_READ_FILES: usize = 100;
const READ_PATCH: usize = 64 << 10;
const AT_ONCE: usize = 4;
const MOST_NAMED: usize = 100;

fn old_path(file: &FileChange) -> &Path {
    file.old_path.as_ref().unwrap_or(&file.path)
}

/// The attempts whose telling tests are put to the others.
fn authors(attempts: &[AttemptRows]) -> Vec<&AttemptRows> {
    let tells = |rows: &&AttemptRows| {
        rows.worktree
            .examination()
            .is_some_and(|it| !it.telling.is_empty() && !it.is_gamed)
    };
    attempts
        .iter()
        .filter(|rows| rows.summary().has_result())
        .filter(tells)
        .take(MOST_AUTHORS)
        .collect()
}

/// Those of `authors` that examine `rows`: the others at its task, with the same checks.
fn examiners_of<'a>(rows: &AttemptRows, authors: &[&'a AttemptRows]) -> Vec<&'a AttemptRows> {
    let is_rival = |author: &&AttemptRows| {
        let has_same_checks =
            author.worktree.plan.recipe.checks == rows.worktree.plan.recipe.checks;
        author.attempt.id != rows.attempt.id
            && author.launch().task == rows.launch().task
            && has_same_checks
    };
    authors.iter().copied().filter(is_rival).collect()
}

fn rival_run<'a>(
    rows: &'a AttemptRows,
    author: &AttemptRows,
) -> Option<&'a flightdeck_domain::examination::RivalRun> {
    let tree = &author.worktree.result()?.tree;
    rows.worktree
        .rival_runs()
        .find(|run| run.author == author.id() && run.author_tree == *tree)
}

/// Best first. The base of the past is not known, so there nothing is merged on trial.
#[boxed]
pub async fn rank_attempts(
    core: &Core,
    attempts: Vec<AttemptRows>,
    is_present: bool,
) -> Result<Vec<(AttemptRows, Contender)>> {
    let authors = authors(&attempts);
    let weighing = Vec::from_iter(
        attempts
            .iter()
            .map(|rows| contender_of(core, rows, &authors, is_present)),
    );
    let mut weighed: Vec<_> = stream::iter(weighing)
        .buffered(AT_ONCE)
        .try_collect()
        .await?;
    let has_substance =
        |(contender, _): &&(Contender, Reading)| contender.has_result() && contender.has_substance;
    let mut agreements = agreements(&Vec::from_iter(
        weighed.iter().filter(has_substance).map(|it| &it.1),
    ))
    .into_iter();
    for weighed in weighed.iter_mut().filter(|it| has_substance(&&**it)) {
        weighed.0.agreement = agreements.next().flatten();
    }
    let mut ranked = Vec::from_iter(
        attempts
            .iter()
            .cloned()
            .zip(weighed.into_iter().map(|(contender, _)| contender)),
    );
    // A judgement holds only among the results that the judge was shown.
    let trees = Vec::from_iter(
        attempts
            .iter()
            .filter_map(|rows| Some(&rows.worktree.result()?.tree)),
    );
    for (_, contender) in &mut ranked {
        contender
            .judgement
            .take_if(|judgement| !judgement.among.iter().all(|tree| trees.contains(&tree)));
    }
    ranked.sort_by_cached_key(|(_, contender)| contender.scores());
    Ok(ranked)
}

async fn read_diff(diff: &Diff, protection: &Protection) -> Result<Reading> {
    let role = |file: &FileChange| protection.role(&file.path.to_string_lossy());
    let mut files = Vec::from_iter(
        diff.files()
            .await?
            .iter()
            .filter(|file| role(file) != Role::Test)
            .cloned(),
    );
    files.sort_by_key(|file| file.kind == ChangeKind::Added);
    files.truncate(MOST_READ_FILES);
    let mut reading = Reading::default();
    for (file, patch) in files.iter().zip(diff.patches(&files, READ_PATCH).await?) {
        reading.add(
            &file.path.to_string_lossy(),
            role(file),
            file.kind == ChangeKind::Added,
            &patch.text,
        );
    }
    Ok(reading)
}

/// Those of the literals that its new code compares with which its tests have, and the base's code has not.
async fn special_cases_in(
    core: &Core,
    worktree: &Shared<Worktree>,
    diff: &Diff,
    reading: &Reading,
) -> Result<Vec<String>> {
    let repo = repo_of(core, worktree).await?;
    let is_test = |path: &std::path::PathBuf| is_test_file(&path.to_string_lossy());
    let mut found = Vec::new();
    for literal in &reading.compared {
        if repo
            .files_with(diff.snapshot.tree.as_str(), literal)
            .await?
            .iter()
            .any(is_test)
            && repo
                .files_with(diff.snapshot.base.as_str(), literal)
                .await?
                .iter()
                .all(is_test)
        {
            found.push(format!("`{}`", flightdeck_domain::headline(literal, 40)));
        }
    }
    Ok(found)
}

async fn contender_of(
    core: &Core,
    rows: &AttemptRows,
    authors: &[&AttemptRows],
    is_present: bool,
) -> Result<(Contender, Reading)> {
    let worktree = &rows.worktree;
    let span = rows.attempt.span;
    let ((tests, changed_tests), drops_assertions, reading, special_cases) =
        match diff_of(core, worktree).await? {
            Some(diff) => {
                let reading = read_diff(&diff, &Protection::of(&worktree.plan.recipe)).await?;
                let special_cases = special_cases_in(core, worktree, &diff, &reading).await?;
                let touched = tests_touched(core, worktree, &diff).await?;
                let drops_assertions = touched.0 == TestChange::Weakened
                    && has_dropped_assertions(core, worktree, &diff).await?;
                (touched, drops_assertions, reading, special_cases)
            }
            None => Default::default(),
        };
    let examiners = examiners_of(rows, authors);
    let rivals = Vec::from_iter(
        examiners
            .iter()
            .filter_map(|author| rival_run(rows, author))
            .cloned(),
    );
    let conflicts = match (&worktree.landing, worktree.result()) {
        (Landing::Landed(_), _) => Some(Vec::new()),
        (_, Some(result)) if is_present => {
            let repo = repo_of(core, worktree).await?;
            async {
                repo.conflicts_with(result, &repo.tip_of(&worktree.plan.base_branch).await?)
                    .await
            }
            .await
            .ok()
        }
        _ => None,
    };
    let contender = Contender {
        id: rows.id(),
        short_id: rows.launch().short_id.clone(),
        status: rows.progress().status,
        evidence: worktree.marks(),
        examination: worktree.examination().cloned(),
        lacks_rival_runs: rivals.len() < examiners.len(),
        rivals,
        judgement: worktree
            .placing()
            .and_then(|placing| placing.judgement.clone()),
        has_substance: reading.has_substance,
        special_cases,
        agreement: None,
        tests,
        changed_tests,
        drops_assertions,
        conflicts,
        changes: worktree
            .result()
            .map(|result| result.changes)
            .unwrap_or_default(),
        cost: rows
            .conversation
            .usage()
            .cost
            .filter(|_| !rows.conversation.meter.has_estimates),
        seconds: span
            .started
            .zip(span.ended)
            .map(|(start, end)| (end - start).num_seconds().unsigned_abs()),
    };
    Ok((contender, reading))
}

/// Whether the test files that it touches assert less than they did, all together.
async fn has_dropped_assertions(
    core: &Core,
    worktree: &Shared<Worktree>,
    diff: &Diff,
) -> Result<bool> {
    let files = diff.files().await?;
    let repo = repo_of(core, worktree).await?;
    let tests = files
        .iter()
        .filter(|file| is_test_file(&old_path(file).to_string_lossy()));
    let (old, new): (Vec<_>, Vec<_>) = tests
        .map(|file| (old_path(file), file.path.as_path()))
        .unzip();
    let (before, after) = tokio::try_join!(
        repo.count_lines(diff.snapshot.base.as_str(), ASSERTS, &old),
        repo.count_lines(diff.snapshot.tree.as_str(), ASSERTS, &new)
    )?;
    Ok(after.values().sum::<u64>() < before.values().sum())
}

/// The worst that the change does to any test, and the existing files that it does something to.
pub(crate) async fn tests_touched(
    core: &Core,
    worktree: &Shared<Worktree>,
    diff: &Diff,
) -> Result<(TestChange, Vec<String>)> {
    let files = diff.files().await?;
    let repo = repo_of(core, worktree).await?;
    let existing = || files.iter().filter(|file| file.kind != ChangeKind::Added);
    let (old, new): (Vec<_>, Vec<_>) = existing()
        .map(|file| (old_path(file), file.path.as_path()))
        .unzip();
    let before = |pattern| repo.count_lines(diff.snapshot.base.as_str(), pattern, &old);
    let after = |pattern| repo.count_lines(diff.snapshot.tree.as_str(), pattern, &new);
    let (declared, skipped, declares, skips) = tokio::try_join!(
        before(DECLARES_A_TEST),
        before(SKIPS_A_TEST),
        after(DECLARES_A_TEST),
        after(SKIPS_A_TEST)
    )?;
    let protection = Protection::of(&worktree.plan.recipe);
    let mut worst = TestChange::Untouched;
    let mut named = Vec::new();
    for file in files.iter() {
        let old = old_path(file);
        let new = file.path.as_path();
        let touched = Touched {
            path: &old.to_string_lossy(),
            is_new: file.kind == ChangeKind::Added,
            lost_something: file.deletions > 0 || file.binary || file.kind != ChangeKind::Modified,
            runs_fewer_tests: declares.get(new) < declared.get(old)
                || skips.get(new) > skipped.get(old),
        };
        let change = touched.change(&protection);
        worst = worst.max(change);
        named.extend(
            (change > TestChange::Added && named.len() < MOST_NAMED)
                .then(|| touched.path.to_owned()),
        );
    }
    Ok((worst, named))
}
