//! A reviewer's report, and how it is read from what the reviewer said.

use serde::{Deserialize, Serialize};

use crate::block::{self, word};
use crate::text::bounded;
use crate::{Text, headline};

/// The tag of the fence that holds a report.
pub const TAG: &str = "packetbench-review-gate";
const MOST_ITEMS: usize = 100;
const LONGEST_EVIDENCE: usize = 4000;

/// What a reviewer concludes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "snake_case")]
pub enum ReviewVerdict {
    /// Every criterion is met.
    Pass,
    /// There are gaps that the builder can close.
    ChangesRequested,
    /// It lacks the evidence to decide.
    Blocked,
}

/// How grave a finding is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// Worth knowing.
    Info,
    /// Worth fixing.
    Warning,
    /// It keeps the result from passing.
    Error,
}

/// One thing that a reviewer has found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub title: Text,
    pub details: Text,
    pub path: Option<Text>,
    pub line: Option<u32>,
}

/// A reviewer's verdict, with its reasons.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// As the reviewer gave it. [`Self::effective_verdict`] is the one that counts.
    pub verdict: ReviewVerdict,
    pub summary: Text,
    pub findings: Vec<Finding>,
    pub evidence: Vec<Text>,
}

impl Report {
    /// A pass with an error among its findings is no pass.
    pub fn effective_verdict(&self) -> ReviewVerdict {
        match self.verdict {
            ReviewVerdict::Pass
                if self
                    .findings
                    .iter()
                    .any(|it| it.severity == Severity::Error) =>
            {
                ReviewVerdict::ChangesRequested
            }
            verdict => verdict,
        }
    }

    /// The newest block of one reply. An older one never stands in for it.
    pub fn read(reply: &str) -> Result<Self, String> {
        let mut reports: Vec<_> = block::read_all::<Written>(TAG, reply)
            .into_iter()
            .map(|it| it?.check())
            .collect();
        let newest = reports
            .pop()
            .ok_or_else(|| format!("there is no block tagged `{TAG}`"))??;
        // The last block may be one that the builder planted in the diff, and that the reviewer only quotes.
        let passes = |report: &Self| report.effective_verdict() == ReviewVerdict::Pass;
        if passes(&newest)
            && (!reports.iter().flatten().all(passes) || names_another_verdict(reply))
        {
            return Err("there are several blocks, and their verdicts differ".into());
        }
        Ok(newest)
    }
}

/// Whether any JSON in `reply` has a verdict that is no pass, even in a fence that has lost its tag.
fn names_another_verdict(reply: &str) -> bool {
    let mut values = reply
        .split("\"verdict\"")
        .skip(1)
        .filter_map(|rest| rest.trim_start().strip_prefix(':')?.split('"').nth(1));
    values.any(|value| {
        word::<ReviewVerdict>(value).is_ok_and(|verdict| verdict != ReviewVerdict::Pass)
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
struct Written {
    schema_version: u32,
    verdict: String,
    summary: String,
    findings: Vec<WrittenFinding>,
    evidence: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
struct WrittenFinding {
    severity: String,
    title: String,
    details: String,
    file_path: Option<String>,
    line: Option<std::num::NonZeroU32>,
}

fn at(key: &str) -> impl FnOnce(String) -> String {
    move |why| format!("`{key}` {why}")
}

impl Written {
    fn check(self) -> Result<Report, String> {
        if self.schema_version != 1 {
            return Err(format!("`schemaVersion` is {}, not 1", self.schema_version));
        }
        if self.findings.len().max(self.evidence.len()) > MOST_ITEMS {
            return Err(format!(
                "`findings` and `evidence` hold at most {MOST_ITEMS} items each"
            ));
        }
        let findings = self.findings.into_iter().map(|finding| {
            let name = headline(&finding.title, 60);
            finding
                .check()
                .map_err(|why| format!("in the finding \"{name}\", {why}"))
        });
        let evidence = self
            .evidence
            .iter()
            .map(|item| item.trim())
            .filter(|item| !item.is_empty());
        Ok(Report {
            verdict: word(&self.verdict).map_err(at("verdict"))?,
            summary: bounded(&self.summary, 12_000).map_err(at("summary"))?,
            findings: findings.collect::<Result<_, _>>()?,
            evidence: evidence
                .map(|item| Text::short(String::from_iter(item.chars().take(LONGEST_EVIDENCE))))
                .collect(),
        })
    }
}

impl WrittenFinding {
    fn check(self) -> Result<Finding, String> {
        let path = self.file_path.filter(|path| !path.trim().is_empty());
        Ok(Finding {
            severity: word(&self.severity).map_err(at("severity"))?,
            title: bounded(&self.title, 300).map_err(at("title"))?,
            details: bounded(&self.details, 8000).map_err(at("details"))?,
            path: path
                .map(|path| bounded(&path, 2000))
                .transpose()
                .map_err(at("filePath"))?,
            line: self.line.map(u32::from),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reply(changes: Value) -> String {
        let mut report = json!({ "schemaVersion": 1, "verdict": "pass", "summary": "Fine", "findings": [], "evidence": [] });
        report
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        report
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        format!("```{TAG}\n{report}\n```\n")
    }

    #[test]
    fn a_pass_with_an_error_finding_is_no_pass() {
        let verdict = |severity| {
            let findings =
                json!([{ "severity": severity, "title": "T", "details": "D", "line": null }]);
            Report::read(&reply(json!({ "verdict": " PASS", "findings": findings })))
                .unwrap()
                .effective_verdict()
        };
        assert_eq!(
            ["warning", "Error"].map(verdict),
            [ReviewVerdict::Pass, ReviewVerdict::ChangesRequested]
        );
    }

    #[test]
    fn what_cannot_be_read_is_named_and_never_passes() {
        let pass = reply(json!({}));
        for (text, named) in [
            ("Looks good, pass!".into(), "no block"),
            (reply(json!({ "schemaVersion": 2 })), "`schemaVersion`"),
            (
                reply(json!({ "verdict": "passable" })),
                "`verdict` is `passable`",
            ),
            (reply(json!({ "summary": " " })), "`summary` is blank"),
            (
                reply(json!({ "findings": null })),
                "missing field `findings`",
            ),
            (
                reply(
                    json!({ "findings": [{ "severity": "fatal", "title": "T", "details": "D" }] }),
                ),
                "`severity`",
            ),
            (
                reply(
                    json!({ "findings": [{ "severity": "info", "title": "T", "details": "D", "line": 0 }] }),
                ),
                "line",
            ),
            (
                pass.replace("\"verdict\"", "\"verdict\":\"blocked\",\"verdict\""),
                "duplicate field",
            ),
            (format!("{pass}```{TAG}\n{{\"verdict\": \n```"), "not JSON"),
            (
                reply(json!({ "verdict": "blocked" })) + &pass,
                "verdicts differ",
            ),
            (
                pass.clone() + &reply(json!({ "verdict": "blocked" })).replace(TAG, "json"),
                "verdicts differ",
            ),
            (
                pass.replace("\n```", "\n{\"verdict\" : \"Changes requested\"}\n```"),
                "verdicts differ",
            ),
        ] {
            let error = Report::read(&text).unwrap_err();
            assert!(error.contains(named), "{error}");
        }
    }
}
