//! Picking the right attempt: results for each test, the base's tests as the judge, rivals' tests, and a judge.

mod base;
mod gaming;
mod judge;
mod rivals;
mod runners;

use serde_json::{Value, json};

use crate::fixture::{Deck, until};
use crate::spoken::*;

const CHECK: [&str; 2] = ["--check", "python3 -B -m unittest"];

const BUG: &str = "def slug(s):\n    return s.lower().replace(' ', '-')\n";
const PART: &str = "def slug(s):\n    return s.lower().strip().replace(' ', '-')\n";
const FIX: &str = "def slug(s):\n    return '-'.join(s.lower().split())\n";

/// A test's name, its input and the slug that it expects.
type Case = (&'static str, &'static str, &'static str);
const WORDS: Case = ("words", "A b", "a-b");
const ENDS: Case = ("ends", " a ", "a");
const RUNS: Case = ("runs", "a  b", "a-b");

fn tests(cases: &[Case]) -> String {
    let method = |(name, given, wanted): &Case| {
        format!(
            "    def test_{name}(self):\n        self.assertEqual(text.slug({given:?}), {wanted:?})\n"
        )
    };
    format!(
        "import unittest, text\nclass Slug(unittest.TestCase):\n{}",
        String::from_iter(cases.iter().map(method))
    )
}

/// A project with a bug, and these tests.
async fn project(cases: &[Case]) -> Deck {
    let deck = Deck::start().await;
    deck.repo.commit("text.py", BUG);
    deck.repo.commit("test_text.py", &tests(cases));
    deck
}

/// A script that writes these files.
fn writes(files: &[(&str, &str)]) -> String {
    let write = |(path, content): &(&str, &str)| {
        format!(
            "mkdir -p \"$(dirname {path})\"; cat >{path} <<'END'\n{}\nEND\n",
            content.trim_end()
        )
    };
    files.iter().map(write).collect()
}

fn solution(code: &str, cases: &[Case]) -> String {
    writes(&[("text.py", code), ("test_text.py", &tests(cases))])
}

struct Race<const N: usize> {
    flight: String,
    /// In the order of the launch.
    ids: [String; N],
    ranking: Value,
}

impl<const N: usize> Race<N> {
    async fn of(deck: &Deck, scripts: [impl AsRef<str>; N], flags: &[&str]) -> Self {
        let agents = scripts.map(|script| format!("--agent=cmd:{}", script.as_ref()));
        let args = [
            &["run", "Mend the slugs"],
            flags,
            &agents.each_ref().map(String::as_str),
        ]
        .concat();
        let flight = ok(deck, &args).await;
        Self {
            flight: id(&flight).into(),
            ids: std::array::from_fn(|index| id(&flight["attempts"][index]).into()),
            ranking: ok(deck, &["compare", id(&flight)]).await["ranking"].take(),
        }
    }

    /// The places in the launch, the best attempt's first.
    fn order(&self) -> Vec<usize> {
        let place = |ranked: &Value| self.ids.iter().position(|id| ranked == id).unwrap();
        each(&self.ranking, "/attempt/shortId")
            .into_iter()
            .map(place)
            .collect()
    }

    fn standing(&self, index: usize) -> &Value {
        &self.ranking[self.order().into_iter().position(|it| it == index).unwrap()]
    }
}

/// Each test that has a verdict, as `FIXED name`.
fn verdicts(attempt: &Value) -> Vec<String> {
    let tests = attempt["examination"]["tests"]
        .as_array()
        .unwrap_or_else(|| panic!("{attempt:#}"));
    tests
        .iter()
        .map(|test| format!("{} {}", text(&test["verdict"]), text(&test["name"])))
        .collect()
}
