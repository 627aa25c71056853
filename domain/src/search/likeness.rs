//! Whether two texts are about the same thing. Unlike a rank, that needs no other text to compare with.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::{Query, words};

/// A text says what it is about near its start.
const MOST_KEYWORDS: usize = 40;
const CHARACTERS_READ: usize = 4000;
/// The share of the shorter text's keywords that the other must have, in percent.
const RELATED: usize = 30;
/// The share of all their terms that both must have, in percent.
const SAME: usize = 75;

/// What any task, or any lesson about one, might say.
static GENERIC: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let listed = "add all also any change check code could error exit fail file fix found get make must need new no not \
                  now please rejected result reviewer run set should some sure test update use will work would";
    words::to_seek(listed).into_iter().collect()
});
const NEGATIONS: [&str; 7] = ["avoid", "cannot", "don", "never", "no", "not", "without"];

/// The terms that tell what a text is about, in the order in which it has them.
pub struct Keywords(Vec<String>);

impl Keywords {
    pub fn of(text: &str) -> Self {
        let mut keywords = Vec::new();
        for term in words::to_seek(&text[..text.floor_char_boundary(CHARACTERS_READ)]) {
            if keywords.len() < MOST_KEYWORDS && !GENERIC.contains(&term) && !keywords.contains(&term) {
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
        others.iter().map(|other| self.likeness_to(other)).max().unwrap_or_default()
    }

    fn likeness_to(&self, Self(theirs): &Self) -> usize {
        let shared = self.0.iter().filter(|keyword| theirs.contains(keyword)).count();
        let share = 100 * shared / self.0.len().min(theirs.len()).max(1);
        if (shared >= 2 || self.0 == *theirs) && share >= RELATED { share } else { 0 }
    }

    /// Whether one sentence only repeats another. One that negates it never does.
    pub fn say_the_same(one: &str, other: &str) -> bool {
        let [a, b] = [one, other].map(|text| BTreeSet::from_iter(words::to_seek(text)));
        let negates = |terms: &BTreeSet<String>| NEGATIONS.iter().any(|word| terms.contains(*word));
        let (both, either) = (a.intersection(&b).count(), a.union(&b).count());
        one == other || (both > 0 && negates(&a) == negates(&b) && 100 * both >= SAME * either)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_are_related_by_their_subject_and_not_by_what_every_task_says() {
        let is_related = |prompt, text| Keywords::of(prompt).likeness(text) > 0;
        assert!(is_related("Add a migration for the invoices table", "Migrate the invoice totals"));
        assert!(is_related("Fix login", "fix the LOGIN") && is_related("修复登录页面", "登录页面的错误"));
        assert!(!is_related("Fix the failing test, and add a check", "The check failed: fix the test"));
        assert!(!is_related("Style the invoice page", "Migrate the invoice totals"));
        let long = "alpha beta gamma delta epsilon zeta eta theta";
        assert!(!is_related(long, "alpha beta one two three four five six seven"));
    }

    #[test]
    fn a_sentence_is_repeated_by_a_rewording_and_not_by_its_opposite() {
        let said = "Run the database migrations before the integration tests";
        assert!(Keywords::say_the_same(said, "run database migration before integration tests."));
        assert!(!Keywords::say_the_same(said, "Never run the database migrations before the integration tests"));
        assert!(!Keywords::say_the_same(said, "Run the linter before the integration tests"));
        assert!(!Keywords::say_the_same("?", "!"));
    }
}
