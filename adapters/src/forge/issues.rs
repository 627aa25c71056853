//! Issues, with their labels, milestones and comments.

use chrono::{DateTime, SecondsFormat, Utc};
use flightdeck_domain::forge::marker::{self, signature};
use flightdeck_domain::mirror::{Field, Fields, fitted};
use flightdeck_domain::{Text, boxed};
use reqwest::Method;
use serde_json::{Value, json};

use super::wire::{Comment, Label};
use super::{Forge, ForgeError, Issue, Labelling, Milestone, Result};

const GREY: &str = "ededed";

/// Which of a repository's issues to list.
#[derive(Default)]
pub struct IssueQuery {
    pub closed_too: bool,
    pub milestone: Option<u64>,
    /// It has all of them.
    pub labels: Vec<String>,
    pub changed_since: Option<DateTime<Utc>>,
}

/// What a forge has under an issue's number.
pub enum Fetched {
    Found(Box<Issue>),
    /// Or hidden from the token, which a forge does not tell apart.
    Deleted,
    Transferred {
        url: String,
    },
}

/// Only what has changed is sent, since no forge can make a write depend on what it holds.
pub struct IssueWrite<'a> {
    pub fields: &'a Fields,
    pub changed: &'a [Field],
    pub milestone: Option<u64>,
    /// Whether it is closed because its task has gone.
    pub is_dropped: bool,
}

fn is_same(name: &str, other: &str) -> bool {
    name.trim().to_lowercase() == other.trim().to_lowercase()
}

impl Forge {
    /// Oldest first, and no pull requests.
    #[boxed]
    pub async fn issues(&self, query: &IssueQuery) -> Result<Vec<Issue>> {
        let mut filter = self.dialect().issue_filter(query);
        filter.push((
            "state",
            if query.closed_too { "all" } else { "open" }.into(),
        ));
        filter.extend(
            query
                .changed_since
                .map(|since| ("since", since.to_rfc3339_opts(SecondsFormat::Secs, true))),
        );
        let plain: Vec<_> = query
            .labels
            .iter()
            .filter(|label| !label.contains(','))
            .map(String::as_str)
            .collect();
        filter.extend((!plain.is_empty()).then(|| ("labels", plain.join(","))));
        let mut issues: Vec<Issue> = self.api.list("/issues", filter).await?;
        // Gitea lists everything for a label that it does not know.
        let has_labels = |issue: &Issue| {
            query
                .labels
                .iter()
                .all(|wanted| issue.labels().any(|it| is_same(it, wanted)))
        };
        issues.retain(|issue| !issue.is_pull_request() && has_labels(issue));
        issues.sort_by_key(|issue| issue.number);
        issues.dedup_by_key(|issue| issue.number);
        Ok(issues)
    }

    /// It may be a pull request.
    #[boxed]
    pub async fn issue(&self, number: u64) -> Result<Fetched> {
        match self
            .api
            .get_following::<Issue>(&format!("/issues/{number}"))
            .await
        {
            // A repository that was renamed redirects too.
            Ok((issue, true))
                if !issue
                    .html_url
                    .starts_with(&format!("{}/", self.repository().await?.html_url)) =>
            {
                Ok(Fetched::Transferred {
                    url: issue.html_url,
                })
            }
            Ok((issue, _)) => Ok(Fetched::Found(Box::new(issue))),
            Err(ForgeError::Missing(_)) => self.repository().await.map(|_| Fetched::Deleted),
            Err(error) => Err(error),
        }
    }

    /// It is made open.
    #[boxed]
    pub async fn create_issue(&self, fields: &Fields, body: &str, milestone: u64) -> Result<Issue> {
        let labels = self.label_keys(&fields.labels, &[]).await?;
        let new = json!({ "title": fields.title.inline(), "body": body, "labels": labels, "milestone": milestone });
        self.api.write(Method::POST, "/issues", new).await
    }

    pub async fn edit_issue(&self, issue: &Issue, write: IssueWrite<'_>) -> Result<Issue> {
        let mut patch = json!({});
        for field in write.changed {
            match field {
                Field::Title | Field::Milestone => {
                    patch["title"] = write.fields.title.inline().into()
                }
                Field::Labels => {
                    patch["labels"] = self
                        .label_keys(&write.fields.labels, &issue.labels)
                        .await?
                        .into()
                }
                Field::State if !write.fields.closed => patch["state"] = "open".into(),
                Field::State => {
                    patch["state"] = "closed".into();
                    patch["state_reason"] = if write.is_dropped {
                        "not_planned"
                    } else {
                        "completed"
                    }
                    .into();
                }
            }
        }
        if let Some(milestone) = write.milestone {
            patch["milestone"] = milestone.into();
        }
        self.dialect()
            .edit_issue(&self.api, issue.number, patch)
            .await
    }

    #[boxed]
    pub async fn close_as_duplicate(&self, number: u64, of: u64) -> Result<()> {
        self.comment_once(
            number,
            &format!("duplicate of {of}"),
            &format!("This was made twice. #{of} is the one that is kept."),
        )
        .await?;
        let patch = json!({ "state": "closed", "state_reason": "not_planned" });
        self.dialect()
            .edit_issue(&self.api, number, patch)
            .await
            .map(drop)
    }

    /// Makes those that are missing. Of twins, it takes the one that is `held`, or else the oldest.
    async fn label_keys(&self, names: &[Text], held: &[Label]) -> Result<Vec<Value>> {
        let find = |labels: &[Label], name: &Text| {
            labels
                .iter()
                .find(|it| is_same(&it.name, name.inline()))
                .cloned()
        };
        let _naming = self.api.naming().await;
        let mut known = held.to_vec();
        let mut keys = Vec::new();
        if names.iter().any(|name| find(held, name).is_none()) {
            let mut all = self.dialect().labels(&self.api).await?;
            all.sort_by_key(|label| label.id);
            known.extend(all);
        }
        for name in names {
            let label = match find(&known, name) {
                Some(label) => label,
                None => {
                    self.api
                        .write(
                            Method::POST,
                            "/labels",
                            json!({ "name": name.inline(), "color": GREY }),
                        )
                        .await?
                }
            };
            keys.push(self.dialect().label_key(&label));
        }
        Ok(keys)
    }

    /// Oldest first, open and closed.
    #[boxed]
    pub async fn milestones(&self) -> Result<Vec<Milestone>> {
        let mut all: Vec<Milestone> = self
            .api
            .list("/milestones", vec![("state", "all".into())])
            .await?;
        all.sort_by_key(Milestone::key);
        Ok(all)
    }

    /// The oldest with this title, or else a new one.
    #[boxed]
    pub async fn milestone_named(&self, title: &str, description: &str) -> Result<Milestone> {
        let _naming = self.api.naming().await;
        match self
            .milestones()
            .await?
            .into_iter()
            .find(|milestone| fitted(&milestone.title).inline() == title)
        {
            Some(milestone) => Ok(milestone),
            None => {
                self.api
                    .write(
                        Method::POST,
                        "/milestones",
                        json!({ "title": title, "description": description }),
                    )
                    .await
            }
        }
    }

    #[boxed]
    pub async fn rename_milestone(&self, key: u64, title: &str) -> Result<Milestone> {
        self.api
            .write(
                Method::PATCH,
                &format!("/milestones/{key}"),
                json!({ "title": title }),
            )
            .await
    }

    pub async fn labellings(&self, number: u64) -> Result<Vec<Labelling>> {
        self.dialect().labellings(&self.api, number).await
    }

    /// Whether an account can push. Gitea tells only an admin about others, so for anybody else that is a no.
    #[boxed]
    pub async fn is_writer(&self, login: &str) -> Result<bool> {
        // Only an app that the owner has installed can act under such a name.
        if login.ends_with("[bot]") || login.is_empty() {
            return Ok(!login.is_empty());
        }
        match self
            .api
            .get::<Value>(&format!("/collaborators/{login}/permission"))
            .await
        {
            Ok(answer) => Ok(matches!(
                answer["permission"].as_str(),
                Some("write" | "admin" | "owner")
            )),
            Err(ForgeError::Forbidden(_) | ForgeError::Missing(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.api
            .list(&format!("/issues/{number}/comments"), Vec::new())
            .await
    }

    /// Comments on an issue or a pull request, unless it has our comment on this `subject` already.
    #[boxed]
    pub async fn comment_once(&self, number: u64, subject: &str, text: &str) -> Result<()> {
        let signature = signature(subject);
        let is_it = |comment: &Comment| {
            marker::is_signed(&comment.body) && comment.body.trim_end().ends_with(&signature)
        };
        if !self.comments(number).await?.iter().any(is_it) {
            let body = json!({ "body": format!("{text}\n\n{signature}") });
            self.api
                .write::<Value>(Method::POST, &format!("/issues/{number}/comments"), body)
                .await?;
        }
        Ok(())
    }
}
