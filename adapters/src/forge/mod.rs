//! The REST APIs of forges, and the deliveries of their webhooks.
//!
//! Gitea's API was modelled on GitHub's, so one client speaks to both, and a [`Dialect`] holds all in which they differ.

mod api;
mod connection;
mod error;
mod gitea;
mod github;
pub mod inbound;
mod issues;
mod limits;
mod pulls;
mod reply;
mod wire;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use flightdeck_domain::forge::{Address, ForgeKind};
use flightdeck_domain::pull::{HostCheck, Remark};
use flightdeck_domain::{Problem, boxed};
use serde_json::Value;

use self::api::Api;
pub use self::connection::ForgeConnection;
pub use self::error::ForgeError;
pub use self::issues::{Fetched, IssueQuery, IssueWrite};
pub use self::pulls::{NewPull, PullReading};
pub use self::wire::{Issue, Labelling, Milestone, Pull, Repository};
use crate::git::PushTarget;

type Result<T> = std::result::Result<T, ForgeError>;
type Query = Vec<(&'static str, String)>;

#[async_trait]
trait Dialect: Send + Sync {
    fn headers(&self, token: &str) -> Query;

    /// Asks for the largest page that it gives.
    fn first_page(&self) -> Query;

    fn issue_filter(&self, query: &IssueQuery) -> Query;

    /// The labels that can be put on the repository's issues.
    async fn labels(&self, api: &Api) -> Result<Vec<wire::Label>>;

    /// What stands for a label in a request.
    fn label_key(&self, label: &wire::Label) -> Value;

    /// `fields` are those of a PATCH, and may hold `labels` and `state_reason`.
    async fn edit_issue(&self, api: &Api, number: u64, fields: Value) -> Result<Issue>;

    /// Each time that a label was put on, oldest first.
    async fn labellings(&self, api: &Api, number: u64) -> Result<Vec<Labelling>>;

    /// The pull requests from `branch`, and perhaps others. None is older than `since`.
    async fn pulls_from(&self, api: &Api, branch: &str, since: DateTime<Utc>) -> Result<Vec<Pull>>;

    async fn open_draft(&self, api: &Api, new: &NewPull) -> Result<Pull>;

    async fn line_comments(
        &self,
        api: &Api,
        number: u64,
        reviews: &[wire::Review],
    ) -> Result<Vec<Remark>>;

    /// What CI says of a commit other than by its statuses.
    async fn check_runs(&self, api: &Api, commit: &str) -> Result<Vec<HostCheck>>;

    async fn clone_url(&self, api: &Api) -> Result<String>;
}

/// One repository, with one token.
pub struct Forge {
    api: Api,
}

impl Forge {
    /// `line` outlives this, since a token is looked up afresh for each round of work.
    pub fn new(address: &Address, token: String, line: ForgeConnection) -> Self {
        let dialect: &'static dyn Dialect = match address.kind {
            ForgeKind::Github => &github::GitHub,
            ForgeKind::Gitea => &gitea::Gitea,
        };
        Self {
            api: Api::new(address.clone(), dialect, token, line),
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        self.api.dialect
    }

    #[boxed]
    pub async fn repository(&self) -> Result<Repository> {
        self.api.get("").await
    }

    pub async fn push_target(&self) -> std::result::Result<PushTarget, Problem> {
        let url = self.dialect().clone_url(&self.api).await?;
        let is_as_safe = url.starts_with("https://")
            || [&url, &self.api.address.url]
                .iter()
                .all(|it| it.starts_with("http://"));
        if !is_as_safe {
            return Err(ForgeError::Unreadable("its clone URL is not HTTPS".into()).into());
        }
        Ok(PushTarget {
            url,
            token: self.api.token.clone(),
        })
    }
}
