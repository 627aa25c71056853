//! One round of a pull request: read what has happened to it, push a new result, and say what was proven of that.
//!
//! A commit is recorded before it is pushed, and a pull request is looked for by its branch before it is opened.

use chrono::TimeDelta;
use flightdeck_adapters::forge::{Forge as Client, ForgeError, NewPull, Pull};
use flightdeck_core::worktree::{refresh_snapshot, repo_of};
use flightdeck_domain::forge::{Forge, Topic};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::mirror::fitted;
use flightdeck_domain::pull::{Head, Page, PullCommand, PullRequest, PullState, Remark};
use flightdeck_domain::{Code, Problem, PullId, Text};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::{Shared, forge};
use futures::FutureExt;
use serde_json::json;

use super::merge::take_in_merge;
use super::relay;
use super::work::{Ending, Outcome, Work};
use crate::Context;
use crate::forge::{Follower, RoundInputs, client_of, follow};

/// The reconciler that pushes results, and follows their pull requests.
pub(crate) struct PullRequests;

impl Reconciler for PullRequests {
    const NAME: &'static str = "pull requests";

    type Context = Context;
    type Item = PullId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "pull_request.requested"
    }

    async fn pending(context: &Context) -> Result<Vec<PullId>> {
        Ok(forge::kept_by::<PullRequest, _>(&mut *context.core.log.read().await?).await?)
    }

    async fn reconcile(context: &Context, id: &PullId) -> Result<()> {
        follow(
            context,
            id,
            PullFollower {
                context,
                row: context.core.log.row::<PullRequest>(id).await?,
            },
        )
        .await
    }
}

struct PullFollower<'a> {
    context: &'a Context,
    /// It is read again after each command.
    row: Shared<PullRequest>,
}

impl Follower for PullFollower<'_> {
    async fn look(&mut self) -> Result<Option<RoundInputs>> {
        self.row = self
            .context
            .core
            .log
            .row::<PullRequest>(&self.row.id())
            .await?;
        let row = &self.row;
        let work = Work::of(&self.context.core.log, &self.row).await?;
        Ok(row.is_followed().then(|| RoundInputs {
            forge: row.request.forge.clone(),
            flight: Some(row.request.flight.clone()),
            gist: json!([
                work.gist(),
                row.is_reopening,
                row.standing.state == PullState::Merged
            ]),
            topics: Some(
                row.page
                    .iter()
                    .map(|page| Topic::Numbered(page.number))
                    .chain([Topic::Checks])
                    .collect(),
            ),
        }))
    }

    async fn round(&mut self, is_hinted: bool) -> Result<()> {
        let work = Work::of(&self.context.core.log, &self.row).await?;
        let client = client_of(self.context, &self.row.request.forge).await?;
        if self.row.page.is_none()
            && self.row.built.is_some()
            && let Some(found) = self.find(&client).await?
        {
            self.record_page(found).await?;
        }
        let mut body = self.observe(&client).await?;
        if self.row.standing.state == PullState::Merged {
            return self.take_in_merge(&work).await;
        }
        if let Some(ending) = work.ending() {
            return self.withdraw(&client, ending).await;
        }
        if let Some(page) = self
            .row
            .page
            .as_ref()
            .filter(|_| self.row.is_reopening && self.row.standing.state == PullState::Closed)
        {
            // A forge closes it when its branch is deleted.
            if let Some(head) = self
                .row
                .pushed
                .as_ref()
                .filter(|it| self.row.standing.head.as_ref() == Some(&it.commit))
            {
                self.push(&client, &work, head).await?;
            }
            client.set_pull_open(page.number, true).await?;
            body = self.observe(&client).await?;
        }
        if matches!(
            self.row.standing.state,
            PullState::Closed | PullState::Merged
        ) || self.relay(&work).await?
        {
            return Ok(());
        }
        let Some(outcome) = work.outcome() else {
            return Ok(());
        };
        work.worktree.require_fit_to_push()?;
        let head = self.build(&work, outcome).boxed().await?;
        let is_new = self.row.pushed.as_ref() != Some(&head);
        if is_new {
            self.push(&client, &work, &head).await?;
            self.record(vec![PullCommand::RecordPush(head.clone())])
                .await?;
        }
        let reported = if is_new || !is_hinted {
            self.report(&client, &work, &head, body).await
        } else {
            Ok(())
        };
        if is_new || self.row.standing.state == PullState::Pending {
            self.observe(&client).await?;
        }
        reported
    }

    async fn note(&mut self, problem: Option<Problem>) -> Result<()> {
        let problem = problem.filter(|_| self.row.is_followed());
        self.record(vec![PullCommand::NoteHealth(problem)]).await
    }
}

impl PullFollower<'_> {
    async fn record(&mut self, commands: Vec<PullCommand>) -> Result<()> {
        let id = self.row.id::<PullId>();
        let record =
            self.context
                .core
                .log
                .submit(Origin::following(self.row.updated), move |unit| {
                    async move {
                        for command in commands {
                            unit.change::<PullRequest>(&id, command).await?;
                        }
                        Ok(())
                    }
                    .boxed()
                });
        record.await?;
        self.row = self
            .context
            .core
            .log
            .row::<PullRequest>(&self.row.id())
            .await?;
        Ok(())
    }

    async fn push(&self, client: &Client, work: &Work, head: &Head) -> Result<()> {
        let repo = repo_of(&self.context.core, &work.worktree).await?;
        repo.push(
            &client.push_target().await?,
            &head.commit,
            &self.row.request.branch,
        )
        .await
    }

    /// Edits by hand are saved first, since they make the result another than what was merged.
    async fn take_in_merge(&mut self, work: &Work) -> Result<()> {
        let origin = Origin::following(self.row.updated);
        let id = self.row.id::<PullId>();
        if work.is_settled() && work.ending().is_none() {
            refresh_snapshot(&self.context.core, &origin, &work.worktree).await?;
        }
        self.context
            .core
            .log
            .submit(origin, move |unit| {
                async move { take_in_merge(unit, &id).await }.boxed()
            })
            .await?;
        self.record(Vec::new()).await
    }

    async fn find(&self, client: &Client) -> Result<Option<Pull>> {
        Ok(client
            .find_pull(
                &self.row.request.branch,
                self.row.created.at - TimeDelta::days(1),
            )
            .await?)
    }

    async fn record_page(&mut self, pull: Pull) -> Result<()> {
        self.record(vec![PullCommand::RecordPage(Page {
            number: pull.number,
            url: pull.html_url,
        })])
        .await
    }

    /// Gives its body, if it is on the forge.
    async fn observe(&mut self, client: &Client) -> Result<Option<String>> {
        let Some(page) = &self.row.page else {
            return Ok(None);
        };
        let survey = match client.survey(page.number).await {
            // If its work is over too, there is nothing left to follow.
            Err(ForgeError::Missing(_))
                if Work::of(&self.context.core.log, &self.row)
                    .await?
                    .ending()
                    .is_some() =>
            {
                return self
                    .record(vec![PullCommand::Withdraw])
                    .await
                    .map(|()| None);
            }
            // A token that has lost the repository gets the same answer, but then the search fails too.
            Err(ForgeError::Missing(_)) if self.find(client).await?.is_none() => {
                return self
                    .record(vec![PullCommand::RecordLoss])
                    .await
                    .map(|()| None);
            }
            survey => survey?,
        };
        let heard = survey
            .remarks
            .into_iter()
            .filter(|remark| self.row.is_new_to_it(remark))
            .map(PullCommand::Hear);
        self.record(
            heard
                .chain([PullCommand::Observe(survey.standing)])
                .collect(),
        )
        .await
        .map(|()| Some(survey.body))
    }

    async fn withdraw(&mut self, client: &Client, ending: Ending) -> Result<()> {
        if let (Ending::Close(why), Some(page), true) = (ending, &self.row.page, self.row.is_open())
        {
            client.comment_once(page.number, "closed", &why).await?;
            client.set_pull_open(page.number, false).await?;
            self.observe(client).await?;
        }
        self.record(vec![PullCommand::Withdraw]).await
    }

    /// Whether the agent was given comments, and so has more to do.
    async fn relay(&self, work: &Work) -> Result<bool> {
        let forge = self
            .context
            .core
            .log
            .row::<Forge>(&self.row.request.forge)
            .await?;
        let is_trusted = |remark: &Remark| forge.connection.relay_from.has(&remark.author);
        if !work.can_be_sent_to() || !self.row.remarks.iter().any(is_trusted) {
            return Ok(false);
        }
        relay(
            &self.context.core,
            Origin::following(self.row.updated),
            &self.row,
            is_trusted,
        )
        .await
        .map(|_| true)
    }

    async fn build(&mut self, work: &Work, outcome: Outcome<'_>) -> Result<Head> {
        let repo = repo_of(&self.context.core, &work.worktree).await?;
        let before = self.row.built.clone();
        let head = match (outcome, before) {
            (Outcome::Attempt(result), Some(before)) if before.tree == result.tree => {
                return Ok(before);
            }
            (Outcome::Integration(commit), Some(before)) if before.commit == *commit => {
                return Ok(before);
            }
            (Outcome::Integration(commit), _) => Head {
                commit: commit.clone(),
                tree: repo.tree_of(commit).await?,
            },
            (Outcome::Attempt(result), before) => {
                let about = (
                    work.worktree.plan.owner.id(),
                    work.flight.flight().details.title.inline(),
                );
                let before = before.map(|before| before.commit);
                let timeout = self.context.core.settings.limits.commit_timeout;
                let commit = repo
                    .commit_result(result, before.as_ref(), about, timeout)
                    .await
                    .map_err(Problem::from);
                let commit = commit.map_err(|problem| match problem.code {
                    Code::IdentityMissing => Problem {
                        hint: "set both with `git config`. It is tried again by itself.".into(),
                        ..problem
                    },
                    _ => problem,
                })?;
                Head {
                    commit,
                    tree: result.tree.clone(),
                }
            }
        };
        self.record(vec![PullCommand::RecordBuild(head.clone())])
            .await
            .map(|()| head)
    }

    /// Opens it if it has no `body` yet.
    async fn report(
        &mut self,
        client: &Client,
        work: &Work,
        head: &Head,
        body: Option<String>,
    ) -> Result<()> {
        let tasks = work.integrated(&self.context.core.log).await?;
        let evidence = work.evidence(
            head,
            &tasks,
            work.fixes(&self.context.core.log, &self.row).await?,
        );
        // A token that may not post them can still open the pull request. Their refusal is then its only problem.
        let posted = client
            .set_statuses(&head.commit, &evidence.statuses())
            .await;
        let refusal = match posted {
            Err(error @ (ForgeError::Forbidden(_) | ForgeError::Refused(_))) => {
                let problem = Problem::from(error);
                Err(Problem {
                    message: Text::short(format!(
                        "its evidence is not posted as statuses: {problem}"
                    )),
                    ..problem
                })
            }
            posted => Ok(posted?),
        };
        let current = evidence.written_into(body.as_deref().unwrap_or_default());
        let Some(page) = &self.row.page else {
            let branch = self.row.request.branch.clone();
            let base_branch = self.row.request.base_branch.clone();
            let title = fitted(work.flight.flight().details.title.inline())
                .inline()
                .to_owned();
            return match client
                .open_draft(&NewPull {
                    title,
                    body: current,
                    branch,
                    base_branch,
                })
                .await
            {
                Err(error @ (ForgeError::Refused(_) | ForgeError::Missing(_))) => {
                    let hint = format!(
                        "check that the forge has the branch {}. It is tried again by itself.",
                        self.row.request.base_branch
                    );
                    Err(Problem::new(
                        Code::ForgeRefused,
                        format!("the pull request cannot be opened: {error}"),
                        hint,
                    ))
                }
                opened => self.record_page(opened?).await.and(refusal),
            };
        };
        if body.is_some_and(|body| body.trim() != current.trim()) {
            client.set_pull_body(page.number, &current).await?;
        }
        refusal
    }
}
