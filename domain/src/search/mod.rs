//! How text is ranked for a search. The databases only store and add up these numbers, so both give the same order.
//!
//! It is BM25, with one change: a text's length is compared with a constant, and not with the average. So a term's
//! weight depends on its own text alone, and is never computed again.

mod likeness;
mod words;

use std::collections::BTreeMap;

pub use self::likeness::Keywords;
use crate::Problem;

const SATURATION: f64 = 1.2;
const LENGTH_MATTERS: f64 = 0.75;
/// In terms.
const USUAL_LENGTH: f64 = 40.0;
const TITLE_COUNTS: usize = 3;
const LONGEST_QUERY: usize = 4096;
const MOST_TERMS: usize = 32;
/// A shorter term begins too many others.
const SHORTEST_PREFIX: usize = 4;
const EXCERPT: usize = 300;
const LEAD_IN: usize = 60;

/// How many times a whole term counts for more than one that only begins with what was sought.
pub const EXACT: i64 = 2;

/// The terms of a text, each with its weight in thousandths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Weights(pub BTreeMap<String, i64>);

impl Weights {
    pub fn of(title: &str, body: &str) -> Self {
        let mut counts = BTreeMap::<String, usize>::new();
        let mut length = 0.0;
        for (text, times) in [(title, TITLE_COUNTS), (body, 1)] {
            for term in words::to_index(text) {
                *counts.entry(term).or_default() += times;
                length += 1.0;
            }
        }
        let damping = SATURATION * (1.0 - LENGTH_MATTERS + LENGTH_MATTERS * length / USUAL_LENGTH);
        let weight =
            |count: f64| (1000.0 * count * (SATURATION + 1.0) / (count + damping)).ceil() as i64;
        Self(
            counts
                .into_iter()
                .map(|(term, count)| (term, weight(count as f64)))
                .collect(),
        )
    }

    /// What a text scores for one term, before that term's [`rarity`]. It is 0 if the text does not have it.
    pub fn score(&self, sought: &QueryTerm) -> i64 {
        let found = self.0.range(sought.term.clone()..=sought.last());
        found
            .map(|(term, weight)| {
                if *term == sought.term {
                    weight * EXACT
                } else {
                    *weight
                }
            })
            .sum()
    }
}

/// What a term is worth when `matching` of `all` texts have it, in thousandths.
pub fn rarity(matching: i64, all: i64) -> i64 {
    let (matching, others) = (matching as f64, (all - matching).max(0) as f64);
    (1000.0 * (1.0 + (others + 0.5) / (matching + 0.5)).ln()).ceil() as i64
}

/// One word that a search looks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueryTerm {
    pub term: String,
    is_prefix: bool,
}

impl QueryTerm {
    /// The last term that it matches, in the order of their bytes.
    pub fn last(&self) -> String {
        if self.is_prefix {
            format!("{}{}", self.term, char::MAX)
        } else {
            self.term.clone()
        }
    }

    fn matches(&self, term: &str) -> bool {
        if self.is_prefix {
            term.starts_with(&self.term)
        } else {
            term == self.term
        }
    }
}

/// A text is found if it has any of the terms. There are no operators, so nothing that is typed is a syntax error.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query(pub Vec<QueryTerm>);

impl Query {
    pub fn typed(typed: &str) -> Result<Self, Problem> {
        if typed.trim().is_empty() || typed.len() > LONGEST_QUERY {
            return Err(Problem::invalid(
                "a search takes 1 to 4,096 bytes of words",
                "give a few words to look for.",
            ));
        }
        Ok(Self::of(words::to_seek(typed), true))
    }

    fn of(terms: impl IntoIterator<Item = String>, takes_prefixes: bool) -> Self {
        let mut all = Vec::<QueryTerm>::new();
        for term in terms {
            if all.len() < MOST_TERMS && all.iter().all(|known| known.term != term) {
                all.push(QueryTerm {
                    is_prefix: takes_prefixes && term.chars().count() >= SHORTEST_PREFIX,
                    term,
                });
            }
        }
        Self(all)
    }

    /// One line of `text`, from a little before the first word that matches.
    pub fn excerpt(&self, text: &str) -> String {
        let line = Vec::from_iter(text.split_whitespace()).join(" ");
        let is_sought = |term: &String| self.0.iter().any(|sought| sought.matches(term));
        let pieces = || line.split_inclusive(|letter: char| !letter.is_alphanumeric());
        let before = pieces()
            .position(|piece| words::to_index(piece).iter().any(is_sought))
            .unwrap_or_default();
        let found: usize = pieces().take(before).map(str::len).sum();
        let start = line.floor_char_boundary(found.saturating_sub(LEAD_IN));
        match line[start..found]
            .find(' ')
            .map_or(found, |gap| start + gap + 1)
        {
            start if found > LEAD_IN => format!("…{}", crate::headline(&line[start..], EXCERPT)),
            _ => crate::headline(&line, EXCERPT),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn score(query: &str, title: &str, body: &str) -> i64 {
        Query::typed(query)
            .unwrap()
            .0
            .iter()
            .map(|sought| Weights::of(title, body).score(sought))
            .sum()
    }

    #[test]
    fn a_word_is_found_however_it_is_written() {
        for (query, text) in [
            ("migrations", "We migrated it"),
            ("cafe", "Café"),
            ("CAFÉ", "cafe\u{301}"),
            ("strasse", "Straße"),
            ("lodz", "Łódź"),
            ("config", "parseConfigFile"),
            ("server", "HTTPServer"),
            ("retry", "max_retry_count"),
            ("auth", "Authentication"),
            ("api", "ＡＰＩ"),
            ("数据库", "先迁移数据库再部署"),
            ("库", "数据库"),
            ("redis", "使用Redis缓存"),
            ("テスト", "ﾃｽﾄを実行する"),
            ("배포", "배포하기 전에"),
            ("ошибка", "ОШИБКА"),
            ("\"deploy* OR (", "deploy"),
        ] {
            assert!(score(query, "", text) > 0, "{query} in {text}");
        }
        for (query, text) in [
            ("cat", "category"),
            ("the", "the end"),
            ("数据", "数量根据"),
            ("port", "import"),
        ] {
            assert_eq!(score(query, "", text), 0, "{query} in {text}");
        }
    }

    #[test]
    fn a_title_a_repeat_a_short_text_a_whole_word_and_a_rare_one_count_for_more() {
        let plain = score("cache", "", "cache disk");
        assert!(
            score("cache", "cache", "disk") > plain && score("cache", "", "cache cache") > plain
        );
        assert!(score("cache", "", &format!("cache {}", "disk ".repeat(99))) < plain);
        assert!(score("cache", "", "cachepot disk") < plain);
        assert!(rarity(1, 100) > rarity(50, 100) && rarity(200, 100) > 0);
    }

    #[test]
    fn an_excerpt_starts_at_a_word_before_the_match() {
        let text = format!(
            "{}\nthe flaky test {}",
            "padding ".repeat(50),
            "tail ".repeat(200)
        );
        let excerpt = Query::typed("flaky").unwrap().excerpt(&text);
        assert!(
            excerpt.starts_with("…padding ") && excerpt.contains("padding the flaky test"),
            "{excerpt}"
        );
        assert_eq!(
            Query::typed("absent").unwrap().excerpt("Short\ntext"),
            "Short text"
        );
    }

    proptest! {
        #![proptest_config(flightdeck_mangling::seeded())]

        #[test]
        fn any_text_has_every_term_that_a_search_for_it_seeks(text in "x\\PC{0,60}") {
            let (query, weights) = (Query::typed(&text).unwrap(), Weights::of("", &text));
            prop_assert!(query.0.iter().all(|sought| weights.score(sought) > 0));
            prop_assert!(query.excerpt(&text.repeat(9)).chars().count() <= EXCERPT + 1);
        }
    }
}
