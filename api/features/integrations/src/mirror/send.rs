//! Tells the forge what has changed here.
//!
//! No forge can make a write depend on what it holds. So an issue is read and merged again just before it is written,
//! and only the fields that differ are sent.

use flightdeck_adapters::forge::{ForgeError, Issue, IssueWrite};
use flightdeck_core::text::whole_text;
use flightdeck_domain::mirror::{
    Agreement, Field, Fields, MirrorCommand, Subject, Trouble, TroubleKind,
};
use flightdeck_domain::{Code, Problem};
use flightdeck_kernel::Result;

use super::round::Round;

/// GitHub takes 65,536 characters, the marker among them.
const LONGEST_BODY: usize = 60_000;

fn refused(task: &Subject, problem: Option<Problem>) -> MirrorCommand {
    MirrorCommand::NoteTrouble(
        task.clone(),
        problem.map(|problem| Trouble {
            kind: TroubleKind::Refused,
            problem,
        }),
    )
}

impl Round<'_> {
    /// `issue` is as this round found it.
    pub(super) async fn send(&mut self, task: &Subject, issue: Option<&Issue>) -> Result<()> {
        let is_dropped = self.mirror.source(&self.flight.board(), task).is_none();
        let made = match (issue, self.mirror.agreed(task)) {
            (None, _) if is_dropped => {
                return self.record(vec![MirrorCommand::Retire(task.clone())]).await;
            }
            (None, Some(_)) => return Ok(()),
            (None, None) => self.create(task).await?,
            (Some(_), _) => None,
        };
        let Some(issue) = issue.or(made.as_ref()) else {
            return Ok(());
        };
        let is_behind = self.mirror.is_behind_on(&self.flight.board(), task)
            || self.new_home(task, issue).is_some();
        if is_behind && !self.update(task, issue.number, is_dropped).await? {
            return Ok(());
        }
        if is_dropped
            || self
                .mirror
                .record(task)
                .is_some_and(|record| record.trouble.is_some())
        {
            self.record(vec![if is_dropped {
                MirrorCommand::Retire(task.clone())
            } else {
                refused(task, None)
            }])
            .await?;
        }
        Ok(())
    }

    /// What the forge says against one issue must not hold up the others.
    async fn unless_refused(
        &mut self,
        task: &Subject,
        written: std::result::Result<Issue, ForgeError>,
    ) -> Result<Option<Issue>> {
        match written {
            Err(error @ ForgeError::Refused(_)) => self
                .record(vec![refused(task, Some(error.into()))])
                .await
                .map(|()| None),
            written => Ok(Some(written?)),
        }
    }

    async fn body(&self, task: &Subject) -> Result<String> {
        let flight = self.flight.flight();
        let (text, footer) = match task {
            Some(key) => (
                &flight.require_plan()?.task(key)?.description,
                format!("Task `{key}` of Flight"),
            ),
            None => (&flight.details.objective, "Flight".to_owned()),
        };
        let text: String = whole_text(&self.context.core.texts, text)
            .await?
            .chars()
            .take(LONGEST_BODY)
            .collect();
        Ok(self
            .marker(task)
            .put_on(&format!("{text}\n\n_{footer} {}_", flight.details.short_id)))
    }

    async fn create(&mut self, task: &Subject) -> Result<Option<Issue>> {
        let wanted = self
            .mirror
            .wanted(&self.flight.board(), task)
            .zip(self.mirror.milestone.as_ref().map(|it| it.id));
        let Some((wanted, milestone)) = wanted else {
            return Ok(None);
        };
        let fields = Fields {
            closed: false,
            ..wanted
        };
        let body = self.body(task).await?;
        self.record(vec![MirrorCommand::BeginWrite(
            task.clone(),
            fields.clone(),
        )])
        .await?;
        let written = self.client.create_issue(&fields, &body, milestone).await;
        let Some(issue) = self.unless_refused(task, written).await? else {
            return Ok(None);
        };
        let agree = MirrorCommand::Agree {
            task: task.clone(),
            issue: self.reading(task, &issue),
            is_settled: true,
        };
        self.record(vec![agree]).await.map(|()| Some(issue))
    }

    /// Whether the issue now says all that it should.
    async fn update(&mut self, task: &Subject, number: u64, is_dropped: bool) -> Result<bool> {
        let Some(issue) = self.fetch(task, number).await? else {
            return Ok(false);
        };
        self.take_in(&[(task.clone(), issue.clone())]).await?;
        let wanted = self.mirror.wanted(&self.flight.board(), task);
        let agreed = self.mirror.agreed(task).cloned();
        let Some((
            wanted,
            Agreement {
                fields: mut held, ..
            },
        )) = wanted.zip(agreed)
        else {
            return Ok(false);
        };
        let changed = held.differences(&wanted);
        let milestone = self.new_home(task, &issue);
        if changed.is_empty() && milestone.is_none() {
            return Ok(true);
        }
        self.record(vec![MirrorCommand::BeginWrite(
            task.clone(),
            wanted.clone(),
        )])
        .await?;
        let written = self
            .client
            .edit_issue(
                &issue,
                IssueWrite {
                    fields: &wanted,
                    changed: &changed,
                    milestone,
                    is_dropped,
                },
            )
            .await;
        let Some(issue) = self.unless_refused(task, written).await? else {
            return Ok(false);
        };

        // What else the answer holds may be somebody's edit of a moment ago, which the next round must still see as one.
        let reading = self.reading(task, &issue);
        let mut ignored = Vec::new();
        for field in changed {
            match reading.fields.differences(&wanted).contains(&field) {
                true => ignored.push(field),
                false => held.take(&wanted, field),
            }
        }
        ignored.extend(
            milestone
                .filter(|id| reading.milestone != Some(*id) || issue.milestone.is_none())
                .map(|_| Field::Milestone),
        );
        let is_settled = ignored.is_empty();
        let agree = MirrorCommand::Agree {
            task: task.clone(),
            issue: Agreement {
                fields: held,
                ..reading
            },
            is_settled,
        };
        let trouble = ignored.first().map(|field| {
            let hint = "a forge drops what the token may not set, and labels that exclude each other. It is sent again at each poll.";
            refused(task, Some(Problem::new(Code::ForgeRefused, format!("issue #{number} did not take the {field}"), hint)))
        });
        self.record([agree].into_iter().chain(trouble).collect())
            .await
            .map(|()| is_settled)
    }
}
