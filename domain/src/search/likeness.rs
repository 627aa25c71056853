//! Whether two texts are about the same thing. Unlike a rank, that needs no other text to compare with.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::{Query, words};

/// A text says what it is about near its start.
const MOST_KEYWORDS: usize = 40;
const CHARACTERS_READ: usize = 4000;
/// The share of the shorter text's keywords that the other must have, in percent.
const RELATED: usize = 30;

/// What any task, or any lesson about one, might say.
static GENERIC: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let listed = "add all also any change check code could error exit fail file fix found get make must need new no not \
                  now please rejected result reviewer run set should some sure test update use will work would";
    words::to_seek(listed).into_iter().collect()
});

/// The terms that tell what a text is about, in the order in which it has them.
pub struct Keywords(Vec<String>);

impl Keywords {
    pub fn of(text: &str) -> Self {
        let mut keywords = Vec::new();
        for term in words::to_seek(&text[..text.floor_char_boundary(CHARACTERS_READ)]) {
            if keywords.len() < MOST_KEYWORDS
                && !GENERIC.contains(&term)
                && !keywords.contains(&term)
            {
                keywords.push(term);
            }
        }
        Self(keywords)
    }

    /// Finds the texts that are worth asking [`Self::likeness`] about.
    pub fn query(&self) -> Query {
        Query::of(self.0.clone(), false)
    }

    /// In percent, and 0 if `text` is not related. One shared keyword is chance, unless it is all that both say.
    pub fn likeness(&self, text: &str) -> usize {
        self.likeness_to(&Self::of(text))
    }

    /// Its likeness to the one that it is most like.
    pub fn nearest(&self, others: &[Self]) -> usize {
        others
            .iter()
            .map(|other| self.likeness_to(other))
            .max()
            .unwrap_or_default()
    }

    fn likeness_to(&self, Self(theirs): &Self) -> usize {
        let shared = self
            .0
            .iter()
            .filter(|keyword| theirs.contains(keyword))
            .count();
        let share = 100 * shared / self.0.len().min(theirs.len()).max(1);
        if (shared >= 2 || self.0 == *theirs) && share >= RELATED {
            share
        } else {
            0
        }
    }

    /// A quick test for a text that is too long to weigh in full: two keywords occur in it.
    pub fn occur_in(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.0
            .iter()
            .filter(|keyword| text.contains(*keyword))
            .nth(1)
            .is_some()
    }

    /// Whether they differ only in articles, endings, letter case and punctuation. Any other word may turn one round.
    pub fn say_the_same(one: &str, other: &str) -> bool {
        let [a, b] = [one, other].map(|text| {
            let text = text.to_lowercase();
            let words = text
                .split(|it: char| !it.is_alphanumeric())
                .filter(|it| !["", "a", "an", "the"].contains(it));
            Vec::from_iter(words.map(|word| {
                Some(words::to_seek(word).concat())
                    .filter(|it| !it.is_empty())
                    .unwrap_or(word.into())
            }))
        });
        one == other || (!a.is_empty() && a == b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_are_related_by_their_subject_and_not_by_what_every_task_says() {
        let is_related = |prompt, text| Keywords::of(prompt).likeness(text) > 0;
        assert!(is_related(
            "Add a migration for the invoices table",
            "Migrate the invoice totals"
        ));
        assert!(
            is_related("Fix login", "fix the LOGIN")
                && is_related("修复登录页面", "登录页面的错误")
        );
        assert!(!is_related(
            "Fix the failing test, and add a check",
            "The check failed: fix the test"
        ));
        assert!(!is_related(
            "Style the invoice page",
            "Migrate the invoice totals"
        ));
        let long = "alpha beta gamma delta epsilon zeta eta theta";
        assert!(!is_related(
            long,
            "alpha beta one two three four five six seven"
        ));
    }

    #[test]
    fn a_sentence_is_repeated_by_a_rewording_and_not_by_its_opposite() {
        let said = "Run the database migrations before the integration tests";
        assert!(Keywords::say_the_same(
            said,
            "run database migration before integration tests."
        ));
        assert!(!Keywords::say_the_same(
            said,
            "Never run the database migrations before the integration tests"
        ));
        assert!(!Keywords::say_the_same(
            said,
            "Run the linter before the integration tests"
        ));
        for (one, other) in [
            ("?", "!"),
            ("Use tabs instead of spaces", "Use spaces instead of tabs"),
            ("It requires Python 3.9", "It requires Python 2.7"),
            (
                "You should commit the lock file",
                "You shouldn't commit the lock file",
            ),
            (
                "Copy from main to the branch",
                "Copy to main from the branch",
            ),
        ] {
            assert!(!Keywords::say_the_same(one, other), "{one}");
        }
    }
}
