//! The table of tests against attempts.

use super::Contender;
use crate::ShortId;
use crate::examination::{RivalOutcome, TestName, TestNote, TestVerdict};

const MOST_ROWS: usize = 200;
/// For each result, so that one which breaks everything does not crowd out the rest.
const MOST_OF_BASE: usize = 8;

/// One test's outcomes across the attempts of a race.
pub struct TestRow {
    pub test: TestName,
    /// `None` for one of the base's tests.
    pub author: Option<ShortId>,
    /// One for each contender. `None` where it has not been run.
    pub cells: Vec<Option<RivalOutcome>>,
}

/// The base's tests that any result fixes or harms, and then each result's telling tests, and its others
/// that a rival fails.
pub fn test_table(contenders: &[&Contender]) -> Vec<TestRow> {
    use TestVerdict::*;
    let mut rows = Vec::<TestRow>::new();
    let of_base = |note: &&TestNote| {
        matches!(
            note.verdict,
            Weakened | Vanished | Skipped | Broken | Changed | Fixed
        )
    };
    let examinations = contenders.iter().flat_map(|it| &it.examination);
    for note in examinations.flat_map(|it| it.notes.iter().filter(of_base).take(MOST_OF_BASE)) {
        let cell = |contender: &&Contender| {
            let examination = contender.examination.as_ref()?;
            let own = examination.notes.iter().find(|it| it.test == note.test);
            let is_cut = examination
                .notes
                .last()
                .is_some_and(|last| last.verdict < Fixed)
                && examination.counts.values().sum::<u32>() as usize > examination.notes.len();
            Some(match own.map(|own| own.verdict) {
                None if is_cut => return None,
                None | Some(Fixed | Flaky | Telling | New) => RivalOutcome::Passed,
                Some(_) => RivalOutcome::Failed,
            })
        };
        if rows.iter().all(|row| row.test != note.test) {
            rows.push(TestRow {
                test: note.test.clone(),
                author: None,
                cells: contenders.iter().map(cell).collect(),
            });
        }
    }
    for author in contenders {
        let Some(examination) = author.examination.as_ref().filter(|it| !it.is_gamed) else {
            continue;
        };
        let mut tests = Vec::from_iter(&examination.telling);
        let runs = contenders
            .iter()
            .flat_map(|it| &it.rivals)
            .filter(|run| run.author == author.id);
        for test in runs.flat_map(|run| run.with(RivalOutcome::Failed).take(MOST_OF_BASE)) {
            if !tests.contains(&test) && rows.iter().all(|row| row.test != *test) {
                tests.push(test);
            }
        }
        for test in tests {
            let cell = |contender: &&Contender| {
                if contender.id == author.id {
                    return Some(RivalOutcome::Passed);
                }
                let run = contender
                    .rivals
                    .iter()
                    .find(|run| run.author == author.id)?;
                let mut outcomes = [RivalOutcome::Failed, RivalOutcome::NotApplicable].into_iter();
                Some(
                    outcomes
                        .find(|it| run.with(*it).any(|name| name == test))
                        .unwrap_or(RivalOutcome::Passed),
                )
            };
            let cells = contenders.iter().map(cell).collect();
            rows.push(TestRow {
                test: test.clone(),
                author: Some(author.short_id.clone()),
                cells,
            });
        }
    }
    rows.truncate(MOST_ROWS);
    rows
}
