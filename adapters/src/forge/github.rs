//! GitHub and GitHub Enterprise.

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use flightdeck_domain::Text;
use flightdeck_domain::pull::{CiState, HostCheck, Remark};
use reqwest::Method;
use serde_json::Value;

use super::api::Api;
use super::pulls::ci_state;
use super::wire::{Comment, Label, Review};
use super::{
    Dialect, ForgeError, Issue, IssueQuery, Labelling, NewPull, Pull, Query, Repository, Result,
};

const API_VERSION: &str = "2022-11-28";
const UNREADABLE: &str = "GitHub Actions, which the token may not read";

pub(super) struct GitHub;

#[async_trait]
impl Dialect for GitHub {
    fn headers(&self, token: &str) -> Query {
        vec![
            ("authorization", format!("Bearer {token}")),
            ("accept", "application/vnd.github+json".into()),
            ("x-github-api-version", API_VERSION.into()),
        ]
    }

    fn first_page(&self) -> Query {
        vec![("per_page", "100".into())]
    }

    fn issue_filter(&self, query: &IssueQuery) -> Query {
        Vec::from_iter(
            query
                .milestone
                .map(|number| ("milestone", number.to_string())),
        )
    }

    async fn labels(&self, api: &Api) -> Result<Vec<Label>> {
        api.list("/labels", Vec::new()).await
    }

    fn label_key(&self, label: &Label) -> Value {
        label.name.as_str().into()
    }

    async fn edit_issue(&self, api: &Api, number: u64, fields: Value) -> Result<Issue> {
        api.write(Method::PATCH, &format!("/issues/{number}"), fields)
            .await
    }

    async fn labellings(&self, api: &Api, number: u64) -> Result<Vec<Labelling>> {
        let mut events: Vec<Labelling> = api
            .list(&format!("/issues/{number}/events"), Vec::new())
            .await?;
        events.retain(|event| event.sort == "labeled");
        Ok(events)
    }

    async fn pulls_from(&self, api: &Api, branch: &str, _: DateTime<Utc>) -> Result<Vec<Pull>> {
        // The repository may have changed hands since it was connected.
        let name = api.get::<Repository>("").await?.full_name;
        let owner = name.split('/').next().unwrap_or_default();
        api.list(
            "/pulls",
            vec![
                ("state", "all".into()),
                ("head", format!("{owner}:{branch}")),
            ],
        )
        .await
    }

    async fn open_draft(&self, api: &Api, new: &NewPull) -> Result<Pull> {
        let mut draft = new.fields("");
        draft["draft"] = true.into();
        match api.write(Method::POST, "/pulls", draft).await {
            // Some plans have no drafts in private repositories.
            Err(ForgeError::Refused(why))
                if why.contains("Draft pull requests are not supported") =>
            {
                api.write(Method::POST, "/pulls", new.fields("WIP: ")).await
            }
            opened => opened,
        }
    }

    async fn line_comments(
        &self,
        api: &Api,
        number: u64,
        reviews: &[Review],
    ) -> Result<Vec<Remark>> {
        let mut comments: Vec<Comment> = api
            .list(&format!("/pulls/{number}/comments"), Vec::new())
            .await?;
        comments.retain(|comment| {
            let review = comment
                .rest
                .get("pull_request_review_id")
                .and_then(Value::as_u64);
            review.is_none_or(|id| reviews.iter().any(|review| review.comment.id == id))
        });
        Ok(comments
            .iter()
            .map(|comment| comment.remark("line", &["line", "original_line"]))
            .collect())
    }

    async fn check_runs(&self, api: &Api, commit: &str) -> Result<Vec<HostCheck>> {
        let path = format!("/commits/{commit}/check-runs");
        let runs: Vec<Value> = match api
            .list_while((&path, "/check_runs"), Vec::new(), |_| true)
            .await
        {
            // A fine-grained token cannot read them, but may be able to read those of Actions.
            Err(ForgeError::Forbidden(_)) => {
                let query = vec![("head_sha", commit.to_owned())];
                match api
                    .list_while(("/actions/runs", "/workflow_runs"), query, |_| true)
                    .await
                {
                    Err(ForgeError::Forbidden(_) | ForgeError::Missing(_)) => {
                        return Ok(vec![HostCheck {
                            name: UNREADABLE.into(),
                            state: CiState::Unknown,
                            url: None,
                        }]);
                    }
                    runs => runs?,
                }
            }
            runs => runs?,
        };
        let check = |run: &Value| HostCheck {
            name: run["name"].as_str().unwrap_or_default().into(),
            state: ci_state(run["conclusion"].as_str().unwrap_or_default()),
            url: run["html_url"].as_str().map(Text::from),
        };
        Ok(runs.iter().map(check).collect())
    }

    async fn clone_url(&self, api: &Api) -> Result<String> {
        Ok(api.get::<Repository>("").await?.clone_url)
    }
}
