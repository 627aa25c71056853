//! Draft pull requests.

use async_graphql::{Context, ID, Object, SimpleObject};
use flightdeck_domain::pull::{
    CiState, PullState as PullRequestState, ReviewState as PullRequestReview,
};
use flightdeck_domain::{PullId, ShortId, pull};
use flightdeck_integrations::forge::{RoundStatus, pulse_of};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::FlightView;

use crate::flight::Past;
use crate::loader::Loaders;
use crate::scalar::{Time, int};
use crate::text::{Problem, plain};
use crate::{Result, app};

pub struct PullRequest {
    row: Shared<pull::PullRequest>,
    /// The attempt or the Flight that it is of.
    name: ShortId,
    is_past: bool,
}

impl PullRequest {
    pub fn of(row: Shared<pull::PullRequest>, flight: &FlightView, is_past: bool) -> Self {
        let attempt = flight
            .attempts
            .iter()
            .find(|attempt| Some(&attempt.id) == row.request.attempt.as_ref());
        Self {
            name: attempt
                .map_or(&flight.flight.details.short_id, |it| &it.short_id)
                .clone(),
            row,
            is_past,
        }
    }

    pub async fn load(
        context: &Context<'_>,
        past: &Past,
        id: &PullId,
        name: &ShortId,
    ) -> Result<Option<Self>> {
        let row = match past {
            Some(past) => past.pulls.iter().find(|row| row.id == id.as_str()).cloned(),
            None => Loaders::of(context).pulls.load_one(id.to_string()).await?,
        };
        Ok(row.map(|row| Self {
            row,
            name: name.clone(),
            is_past: past.is_some(),
        }))
    }

    fn pulse(&self, context: &Context<'_>) -> RoundStatus {
        if self.is_past {
            RoundStatus::default()
        } else {
            pulse_of(&app(context).integrations, &self.row.id)
        }
    }
}

/// The pull request of an attempt, or of a cooperative Flight's integration branch.
#[Object]
impl PullRequest {
    /// The short id of that attempt or Flight.
    async fn subject(&self) -> &str {
        self.name.as_str()
    }

    /// The connection.
    async fn forge_id(&self) -> ID {
        (&self.row.request.forge).into()
    }

    /// Null until it is opened.
    async fn number(&self) -> Option<i32> {
        self.row.page.as_ref().map(|page| int(page.number))
    }

    /// Its page.
    async fn url(&self) -> Option<&str> {
        self.row.page.as_ref().map(|page| page.url.as_str())
    }

    /// As the forge last said.
    async fn state(&self) -> PullRequestState {
        self.row.standing.state
    }

    /// Whether it is still a draft. A person marks it as ready, on the forge.
    async fn draft(&self) -> bool {
        self.row.standing.draft
    }

    /// False once it is merged, its work is over here, or its connection is removed.
    async fn followed(&self) -> bool {
        self.row.is_followed()
    }

    /// Its branch on the forge.
    async fn branch(&self) -> &str {
        &self.row.request.branch
    }

    /// The branch that it would be merged into.
    async fn base_branch(&self) -> &str {
        self.row
            .standing
            .base
            .as_ref()
            .unwrap_or(&self.row.request.base_branch)
    }

    /// The commit that Flightdeck pushed last.
    async fn pushed_commit(&self) -> Option<&str> {
        self.row.pushed.as_ref().map(|head| head.commit.as_str())
    }

    /// That commit's tree, which its evidence is about.
    async fn pushed_tree(&self) -> Option<&str> {
        self.row.pushed.as_ref().map(|head| head.tree.as_str())
    }

    /// Where its branch is on the forge. It is another commit once somebody else has pushed.
    async fn head_commit(&self) -> Option<&str> {
        self.row
            .standing
            .head
            .as_ref()
            .map(|commit| commit.as_str())
    }

    /// What its reviewers on the forge say.
    async fn review(&self) -> PullRequestReview {
        self.row.standing.review
    }

    /// The worst of `checks`. Null when there are none.
    async fn ci(&self) -> Option<CiState> {
        self.row.standing.ci()
    }

    /// The statuses and check runs of its head, besides Flightdeck's own. At most 100, the worst first.
    async fn checks(&self) -> Vec<ForgeCheck> {
        let check = |it: &pull::HostCheck| ForgeCheck {
            name: plain(&it.name),
            state: it.state,
            url: it.url.as_ref().map(plain),
        };
        self.row.standing.checks.iter().map(check).collect()
    }

    /// Those that the agent has not been sent.
    async fn comments(&self) -> Vec<PullRequestComment> {
        let comment = |it: &pull::Remark| PullRequestComment {
            id: it.id.clone(),
            author: it.author.clone(),
            path: it.path.as_ref().map(plain),
            line: it.line.map(int),
            body: plain(&it.body),
        };
        self.row.remarks.iter().map(comment).collect()
    }

    /// The commit that it was merged as.
    async fn merge_commit(&self) -> Option<&str> {
        self.row
            .standing
            .merge_commit
            .as_ref()
            .map(|commit| commit.as_str())
    }

    /// The account that merged it.
    async fn merged_by(&self) -> Option<&str> {
        self.row.standing.merged_by.as_deref()
    }

    /// Why it cannot be pushed, opened or read. That is tried again by itself.
    async fn problem(&self) -> Option<Problem> {
        self.row
            .problem
            .as_ref()
            .map(|problem| Problem::about(problem, &self.name))
    }

    /// When this server last finished a round. That is no event, so it is null in the past and after a restart.
    async fn checked_at(&self, context: &Context<'_>) -> Option<Time> {
        self.pulse(context).checked_at.map(Time)
    }

    /// Whether a round is under way, or has been asked for. That is no event either.
    async fn syncing(&self, context: &Context<'_>) -> bool {
        self.pulse(context).is_syncing()
    }
}

/// A status or a check run on a forge.
#[derive(SimpleObject)]
struct ForgeCheck {
    /// Its name.
    name: String,
    /// How it stands.
    state: CiState,
    /// Its page.
    url: Option<String>,
}

/// A comment, a review's summary, or a comment on a line.
#[derive(SimpleObject)]
struct PullRequestComment {
    /// Such as `line-12`.
    id: String,
    /// The account that made it.
    author: String,
    /// The file, for a comment on a line.
    path: Option<String>,
    /// The line.
    line: Option<i32>,
    /// Its first 16 KiB, as it was when it was first read.
    body: String,
}
