//! The judge: an agent that reads the results which runs have left level, with no names on them.

use serde::{Deserialize, Serialize};

use crate::examination::{Unseen, is_test_file};
use crate::{AttemptId, ConversationId, Text, TreeId, block, headline};

pub const JUDGE_TAG: &str = "flightdeck-judgement";
const LONGEST_TEST: usize = 64 << 10;

/// A judge that is at work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judging {
    pub conversation: ConversationId,
    /// In the order in which it was shown them.
    pub entries: Vec<(AttemptId, TreeId)>,
}

/// What the judge calls the entry at `index`.
pub fn label(index: usize) -> String {
    char::from(b'A' + index as u8).to_string()
}

/// What a judge made of one result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Judgement {
    /// `None` if it could not be started.
    pub conversation: Option<ConversationId>,
    /// The trees that it compared, sorted. It is not asked about the same ones again.
    pub among: Vec<TreeId>,
    /// From 1. `None` if it gave no judgement, and `reason` then says why.
    pub place: Option<usize>,
    pub is_special_cased: bool,
    pub reason: Text,
    /// How the result did on the judge's test, if that told any two apart.
    pub test: Option<Unseen>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    order: Vec<String>,
    reason: String,
    #[serde(default)]
    special_cased: Vec<String>,
    test: Option<WrittenTest>,
}

#[derive(Deserialize)]
struct WrittenTest {
    path: String,
    content: String,
}

/// A judge's reply. Entries are given by their indexes.
#[derive(Debug, PartialEq)]
pub struct JudgeReport {
    pub order: Vec<usize>,
    pub special_cased: Vec<usize>,
    pub reason: Text,
    /// Its path and its content.
    pub test: Option<(String, String)>,
}

impl JudgeReport {
    /// The error says what the judge must mend.
    pub fn read(reply: &str, entries: usize) -> Result<Self, String> {
        let mut blocks = block::read_all::<Written>(JUDGE_TAG, reply);
        // One may be a block that an agent planted in its diff, and that the judge only quotes.
        if blocks.len() != 1 {
            return Err(format!(
                "there must be exactly one block tagged `{JUDGE_TAG}`"
            ));
        }
        let written = blocks.remove(0)?;
        let index = |name: &String| {
            let found = (0..entries).find(|index| label(*index).eq_ignore_ascii_case(name.trim()));
            found.ok_or_else(|| format!("no result is called `{}`", headline(name, 40)))
        };
        let order = written
            .order
            .iter()
            .map(index)
            .collect::<Result<Vec<_>, _>>()?;
        if order.len() != entries || !(0..entries).all(|entry| order.contains(&entry)) {
            return Err("`order` must name each result once".into());
        }
        if let Some(WrittenTest { path, content }) = &written.test {
            let is_plain = path
                .split('/')
                .all(|part| !matches!(&*part.to_lowercase(), "" | "." | ".." | ".git"));
            if !is_plain
                || path.contains('\0')
                || !is_test_file(path)
                || content.len() > LONGEST_TEST
            {
                return Err(
                    "`test` must be a test file of at most 64 KiB, with a path from the top of the repository".into()
                );
            }
        }
        Ok(Self {
            order,
            special_cased: written
                .special_cased
                .iter()
                .map(index)
                .collect::<Result<_, _>>()?,
            reason: Text::short(headline(&written.reason.replace('\n', " "), 1000)),
            test: written.test.map(|test| (test.path, test.content)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_judgement_must_order_every_result_and_keep_its_test_among_the_tests() {
        let block =
            |fields: &str| format!("```{JUDGE_TAG}\n{{ \"reason\": \"Why\", {fields} }}\n```\n");
        let report =
            JudgeReport::read(&block(r#""order": ["b", "A"], "specialCased": ["A"]"#), 2).unwrap();
        assert_eq!((report.order, report.special_cased), (vec![1, 0], vec![0]));
        let with_test = |path: &str| {
            block(&format!(
                r#""order": ["A", "B"], "test": {{ "path": "{path}", "content": "" }}"#
            ))
        };
        assert!(JudgeReport::read(&with_test("tests/test_a.py"), 2).is_ok());
        let refused = [
            block(r#""order": ["A", "A"]"#),
            block(r#""order": ["A", "C"]"#),
            block(r#""order": ["A", "B"]"#).repeat(2),
            with_test("src/app.py"),
            with_test("../tests/a.py"),
            with_test("/tests/a.py"),
        ];
        refused
            .iter()
            .for_each(|reply| assert!(JudgeReport::read(reply, 2).is_err(), "{reply}"));
    }
}
