//! Gitea and Forgejo.

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use flightdeck_domain::pull::{HostCheck, Remark};
use reqwest::Method;
use serde_json::{Value, json};

use super::api::Api;
use super::wire::{Comment, Label, Review};
use super::{
    Dialect, ForgeError, Issue, IssueQuery, Labelling, NewPull, Pull, Query, Repository, Result,
};

pub(super) struct Gitea;

#[async_trait]
impl Dialect for Gitea {
    fn headers(&self, token: &str) -> Query {
        vec![
            ("authorization", format!("token {token}")),
            ("accept", "application/json".into()),
        ]
    }

    fn first_page(&self) -> Query {
        vec![("limit", "50".into()), ("page", "1".into())]
    }

    fn issue_filter(&self, query: &IssueQuery) -> Query {
        let milestone = query.milestone.map(|id| ("milestones", id.to_string()));
        milestone
            .into_iter()
            .chain([("type", "issues".into())])
            .collect()
    }

    async fn labels(&self, api: &Api) -> Result<Vec<Label>> {
        let mut labels = api.list("/labels", Vec::new()).await?;
        match api
            .list(&format!("~/orgs/{}/labels", api.owner()), Vec::new())
            .await
        {
            // The owner is a person, or the token may not ask.
            Err(ForgeError::Missing(_) | ForgeError::Forbidden(_)) => {}
            shared => labels.extend(shared?),
        }
        Ok(labels)
    }

    fn label_key(&self, label: &Label) -> Value {
        label.id.into()
    }

    /// A PATCH would ignore the labels, and say nothing.
    async fn edit_issue(&self, api: &Api, number: u64, fields: Value) -> Result<Issue> {
        let path = format!("/issues/{number}");
        let mut fields = fields.as_object().cloned().unwrap_or_default();
        fields.remove("state_reason");
        if let Some(labels) = fields.remove("labels") {
            api.write::<Value>(
                Method::PUT,
                &format!("{path}/labels"),
                json!({ "labels": labels }),
            )
            .await?;
        }
        if fields.is_empty() {
            api.get(&path).await
        } else {
            api.write(Method::PATCH, &path, fields.into()).await
        }
    }

    /// Asked for no page, it gives the whole timeline. Its pages would not say whether more follow.
    async fn labellings(&self, api: &Api, number: u64) -> Result<Vec<Labelling>> {
        let timeline: Option<Vec<Labelling>> =
            api.get(&format!("/issues/{number}/timeline")).await?;
        Ok(timeline
            .into_iter()
            .flatten()
            .filter(|entry| entry.sort == "label" && entry.body == "1")
            .collect())
    }

    /// It cannot be asked for one branch. The newest come first.
    async fn pulls_from(&self, api: &Api, _: &str, since: DateTime<Utc>) -> Result<Vec<Pull>> {
        api.list_while(
            ("/pulls", ""),
            vec![("state", "all".into())],
            |pull: &Pull| pull.created_at >= since,
        )
        .await
    }

    async fn open_draft(&self, api: &Api, new: &NewPull) -> Result<Pull> {
        api.write(Method::POST, "/pulls", new.fields("WIP: ")).await
    }

    async fn line_comments(
        &self,
        api: &Api,
        number: u64,
        reviews: &[Review],
    ) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        for review in reviews.iter().filter(|review| review.comments_count > 0) {
            let path = format!("/pulls/{number}/reviews/{}/comments", review.comment.id);
            let comments: Vec<Comment> = api.get::<Option<_>>(&path).await?.unwrap_or_default();
            remarks.extend(
                comments
                    .iter()
                    .map(|comment| comment.remark("line", &["position", "original_position"])),
            );
        }
        Ok(remarks)
    }

    async fn check_runs(&self, _: &Api, _: &str) -> Result<Vec<HostCheck>> {
        Ok(Vec::new())
    }

    /// The URL that it gives out is its public one, which need not be the one in use.
    async fn clone_url(&self, api: &Api) -> Result<String> {
        Ok(format!(
            "{}/{}.git",
            api.address.site(),
            api.get::<Repository>("").await?.full_name
        ))
    }
}
