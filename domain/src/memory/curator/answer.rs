//! What the curator's model answers, and how much of that is kept.

use serde::Deserialize;

use super::Topic;
use crate::block::{self, word};
use crate::memory::lesson::LONGEST_LESSON;
use crate::memory::{Category, Pattern, gist};
use crate::secret::guesses;
use crate::{Code, Problem, Text};

/// The tag of the fence that holds an answer.
pub const TAG: &str = "flightdeck-memory";
const LONGEST_SUMMARY: usize = 1000;
const MOST_LESSONS: usize = 5;
const MOST_TAGS: usize = 8;
const MOST_PROPOSALS: usize = 30;
const LEAST_CONFIDENCE: f64 = 0.5;
const USUAL_CONFIDENCE: f64 = 0.6;

/// What the curator's agent replied, once it has been read.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Summary {
        text: Text,
        lessons: Vec<Text>,
        tags: Vec<Text>,
    },
    Patterns(Vec<Proposal>),
}

/// A pattern that the curator has drawn.
#[derive(Debug, PartialEq)]
pub struct Proposal {
    pub text: Text,
    pub category: Category,
    pub confidence: u8,
    /// The short id of a known pattern that says the same.
    pub repeats: Option<String>,
    /// Those of known ones that it corrects or joins.
    pub replaces: Vec<String>,
}

#[derive(Deserialize)]
struct Written {
    summary: Option<String>,
    lessons: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    patterns: Option<Vec<WrittenPattern>>,
}

#[derive(Deserialize)]
struct WrittenPattern {
    text: String,
    category: Option<String>,
    confidence: Option<f64>,
    repeats: Option<String>,
    replaces: Option<Vec<String>>,
}

impl WrittenPattern {
    /// One that is cut, or that has lost its credential, would no longer say what it meant.
    fn kept(self) -> Option<Proposal> {
        let confidence = self.confidence.unwrap_or(USUAL_CONFIDENCE);
        let confidence = if confidence > 1.0 {
            confidence / 100.0
        } else {
            confidence
        };
        let fits = (1..=Pattern::LONGEST).contains(&self.text.trim().chars().count());
        (fits && confidence >= LEAST_CONFIDENCE && guesses::refuse("pattern", &self.text).is_ok())
            .then(|| Proposal {
                text: gist(&self.text, Pattern::LONGEST),
                category: self
                    .category
                    .and_then(|category| word(&category).ok())
                    .unwrap_or(Category::Other),
                confidence: (confidence.min(1.0) * 100.0).round() as u8,
                repeats: self.repeats,
                replaces: self.replaces.unwrap_or_default(),
            })
    }
}

fn gists(texts: Option<Vec<String>>, most: usize, longest: usize) -> Vec<Text> {
    texts
        .iter()
        .flatten()
        .filter(|text| !text.trim().is_empty())
        .take(most)
        .map(|text| gist(text, longest))
        .collect()
}

impl Answer {
    /// From the newest block of a reply. Small models often leave the tag out, so a reply that is one object will do.
    pub fn read(topic: &Topic, reply: &str) -> Result<Self, Problem> {
        let unreadable = |why: &str| {
            let hint =
                "if that repeats, choose another agent with `flightdeck memory settings --agent`.";
            Problem::new(
                Code::UnreadableAnswer,
                format!("the answer cannot be read: {}", gist(why, 200).inline()),
                hint,
            )
        };
        let bare = || {
            let object = reply
                .find('{')
                .zip(reply.rfind('}'))
                .and_then(|(start, end)| reply.get(start..=end));
            object.map_or_else(
                || Err(format!("there is no block tagged `{TAG}`")),
                block::read_bare,
            )
        };
        let written: Written = block::read_all(TAG, reply)
            .pop()
            .unwrap_or_else(bare)
            .map_err(|why| unreadable(&why))?;
        match (
            topic,
            written.summary.filter(|text| !text.trim().is_empty()),
            written.patterns,
        ) {
            (Topic::Summary { .. }, Some(text), _) => Ok(Self::Summary {
                text: gist(&text, LONGEST_SUMMARY),
                lessons: gists(written.lessons, MOST_LESSONS, LONGEST_LESSON),
                tags: gists(written.tags, MOST_TAGS, 40),
            }),
            (Topic::Summary { .. }, None, _) => Err(unreadable("it has no `summary`")),
            (_, _, Some(all)) => Ok(Self::Patterns(
                all.into_iter()
                    .filter_map(WrittenPattern::kept)
                    .take(MOST_PROPOSALS)
                    .collect(),
            )),
            (_, _, None) => Err(unreadable("it has no `patterns`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_confident_pattern_with_no_credential_is_kept() {
        let topic = Topic::Global {
            position: crate::Position(1),
        };
        let reply = r#"Sure! ```json {"patterns": [
            {"text": "Deploy on Fridays", "category": "Procedure", "confidence": 85},
            {"text": "Unsure", "confidence": 0.49}, {"text": " "}, {"text": "The password is hunter22"},
            {"text": "Odd", "category": "gossip", "repeats": null},
        ]} ```"#;
        let Ok(Answer::Patterns(kept)) = Answer::read(&topic, reply) else {
            panic!()
        };
        let kept = Vec::from_iter(
            kept.iter()
                .map(|it| (it.text.inline(), it.category, it.confidence)),
        );
        assert_eq!(
            kept,
            [
                ("Deploy on Fridays", Category::Procedure, 85),
                ("Odd", Category::Other, 60)
            ]
        );
        for reply in [
            "",
            "} {",
            "{}",
            "```flightdeck-memory\n{\"patterns\": []}\n```\n```flightdeck-memory\n{",
        ] {
            assert_eq!(
                Answer::read(&topic, reply).unwrap_err().code,
                Code::UnreadableAnswer,
                "{reply}"
            );
        }
    }
}
