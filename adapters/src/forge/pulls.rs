//! Pull requests, with their reviews and the statuses of their commits.

use chrono::{DateTime, Utc};
use flightdeck_domain::forge::marker::is_signed;
use flightdeck_domain::pull::{
    CONTEXT, CiState, HostCheck, PullState, PullStatus, Remark, ReviewState, Status,
};
use flightdeck_domain::{CommitId, Text, boxed};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Forge, Pull, Result, wire};

const MOST_CHECKS: usize = 100;

/// A pull request to open.
pub struct NewPull {
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base_branch: String,
}

impl NewPull {
    pub(super) fn fields(&self, prefix: &str) -> Value {
        json!({ "title": format!("{prefix}{}", self.title), "body": self.body, "head": self.branch, "base": self.base_branch })
    }
}

/// All that a forge says of a pull request at one time.
pub struct PullReading {
    pub body: String,
    pub standing: PullStatus,
    /// None of ours, and none that is blank.
    pub remarks: Vec<Remark>,
}

pub(super) fn ci_state(word: &str) -> CiState {
    match word {
        "success" | "neutral" | "skipped" | "warning" => CiState::Passed,
        "pending" | "" => CiState::Pending,
        _ => CiState::Failed,
    }
}

impl Pull {
    fn state(&self) -> PullState {
        match &*self.state {
            "open" => PullState::Open,
            _ if self.merged_at.is_some() => PullState::Merged,
            _ => PullState::Closed,
        }
    }
}

impl Forge {
    /// One that is open comes first. A fork's branch of the same name does not count.
    pub async fn find_pull(&self, branch: &str, since: DateTime<Utc>) -> Result<Option<Pull>> {
        let is_ours = |pull: &Pull| {
            let is_named = pull.head.name == branch || pull.head.label.as_deref() == Some(branch);
            is_named && pull.head.repo["id"] == pull.base.repo["id"]
        };
        let found = self.dialect().pulls_from(&self.api, branch, since).await?;
        Ok(found
            .into_iter()
            .filter(is_ours)
            .max_by_key(|pull| (pull.state() == PullState::Open, pull.number)))
    }

    pub async fn open_draft(&self, new: &NewPull) -> Result<Pull> {
        self.dialect().open_draft(&self.api, new).await
    }

    async fn edit_pull(&self, number: u64, fields: Value) -> Result<()> {
        self.api
            .write::<Value>(Method::PATCH, &format!("/pulls/{number}"), fields)
            .await
            .map(drop)
    }

    #[boxed]
    pub async fn set_pull_open(&self, number: u64, is_open: bool) -> Result<()> {
        self.edit_pull(
            number,
            json!({ "state": if is_open { "open" } else { "closed" } }),
        )
        .await
    }

    pub async fn set_pull_body(&self, number: u64, body: &str) -> Result<()> {
        self.edit_pull(number, json!({ "body": body })).await
    }

    #[boxed]
    pub async fn survey(&self, number: u64) -> Result<PullReading> {
        let pull: Pull = self.api.get(&format!("/pulls/{number}")).await?;
        let mut reviews: Vec<wire::Review> = self
            .api
            .list(&format!("/pulls/{number}/reviews"), Vec::new())
            .await?;
        // The token's own user may be writing one.
        reviews.retain(|review| review.state != "PENDING");
        let verdicts = reviews.iter().filter_map(|review| {
            let verdict = match &*review.state {
                _ if review.dismissed => ReviewState::None,
                "DISMISSED" => ReviewState::None,
                "APPROVED" => ReviewState::Approved,
                "CHANGES_REQUESTED" | "REQUEST_CHANGES" => ReviewState::ChangesRequested,
                _ => return None,
            };
            Some((review.comment.author.as_str(), verdict))
        });
        let state = pull.state();
        let review = ReviewState::of(verdicts);
        let is_merged = state == PullState::Merged;
        let standing = PullStatus {
            state,
            draft: pull.draft,
            review,
            checks: self.host_checks(&pull.head.sha).await?,
            head: Some(pull.head.sha.into()),
            base: Some(pull.base.name),
            // Before the merge, GitHub names a trial of it here.
            merge_commit: pull
                .merge_commit_sha
                .filter(|_| is_merged)
                .map(CommitId::from),
            merged_by: Some(pull.merged_by).filter(|name| is_merged && !name.is_empty()),
        };
        // What is said with an approval asks for nothing.
        let summaries = reviews.iter().filter(|review| review.state != "APPROVED");
        let mut remarks: Vec<_> = summaries
            .map(|review| review.comment.remark("review", &[]))
            .collect();
        remarks.extend(
            self.dialect()
                .line_comments(&self.api, number, &reviews)
                .await?,
        );
        remarks.extend(
            self.comments(number)
                .await?
                .iter()
                .map(|comment| comment.remark("comment", &[])),
        );
        remarks
            .retain(|remark| !remark.body.inline().is_empty() && !is_signed(remark.body.inline()));
        Ok(PullReading {
            body: pull.body,
            standing,
            remarks,
        })
    }

    async fn statuses(&self, commit: &str) -> Result<Vec<wire::Status>> {
        self.api
            .list_while(
                (&format!("/commits/{commit}/status"), "/statuses"),
                Vec::new(),
                |_| true,
            )
            .await
    }

    async fn host_checks(&self, commit: &str) -> Result<Vec<HostCheck>> {
        let theirs = self
            .statuses(commit)
            .await?
            .into_iter()
            .filter(|status| !status.context.starts_with(CONTEXT));
        let mut checks = Vec::from_iter(theirs.map(|status| {
            HostCheck {
                name: Text::short(status.context),
                state: ci_state(&status.state),
                url: status
                    .target_url
                    .filter(|url| !url.is_empty())
                    .map(Text::short),
            }
        }));
        checks.extend(self.dialect().check_runs(&self.api, commit).await?);
        // The worst come first, so that the cut cannot hide a failure.
        checks.sort_by(|a, b| {
            b.state
                .cmp(&a.state)
                .then_with(|| a.name.inline().cmp(b.name.inline()))
        });
        checks.truncate(MOST_CHECKS);
        Ok(checks)
    }

    /// Posts those that the commit does not have already.
    #[boxed]
    pub async fn set_statuses(&self, commit: &CommitId, wanted: &[Status]) -> Result<()> {
        let held = if wanted.is_empty() {
            Vec::new()
        } else {
            self.statuses(commit.as_str()).await?
        };
        for Status {
            context,
            state,
            description,
        } in wanted
        {
            // GitHub refuses a character of four bytes here.
            let description = &description.replace(|letter| letter > '\u{ffff}', "");
            let is_it = |it: &wire::Status| {
                (&it.context, ci_state(&it.state), &it.description)
                    == (context, *state, description)
            };
            if !held.iter().any(is_it) {
                let state = match state {
                    CiState::Passed => "success",
                    CiState::Pending | CiState::Unknown => "pending",
                    CiState::Failed => "failure",
                };
                let status =
                    json!({ "context": context, "state": state, "description": description });
                self.api
                    .write::<Value>(Method::POST, &format!("/statuses/{commit}"), status)
                    .await?;
            }
        }
        Ok(())
    }
}
