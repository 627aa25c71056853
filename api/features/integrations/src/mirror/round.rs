//! One round of a mirror: read the milestone and its issues, take in what changed there, then send what changed here.
//!
//! It keeps no cursor, and reads the whole milestone each time. So a missed webhook or a crash loses nothing.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use flightdeck_adapters::forge::{Fetched, Forge as Client, Issue, IssueQuery};
use flightdeck_core::flight::flight_view;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::forge::Topic;
use flightdeck_domain::forge::marker::Marker;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::mirror::{
    Agreement, Clock, Intake, Mirror, MirrorCommand, Subject, Trouble, TroubleKind,
};
use flightdeck_domain::{Code, MirrorId, Problem};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Origin, Result, clock};
use flightdeck_projections::flight::FlightView;
use flightdeck_projections::{Shared, forge};
use futures::FutureExt;
use serde_json::json;

use crate::Context;
use crate::forge::{Follower, RoundInputs, client_of, follow};

/// The reconciler that keeps tasks and their issues the same.
pub(crate) struct Mirrors;

impl Reconciler for Mirrors {
    const NAME: &'static str = "mirrors";

    type Context = Context;
    type Item = MirrorId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "mirror.started"
    }

    async fn pending(context: &Context) -> Result<Vec<MirrorId>> {
        Ok(forge::kept_by::<Mirror, _>(&mut *context.core.log.read().await?).await?)
    }

    async fn reconcile(context: &Context, id: &MirrorId) -> Result<()> {
        follow(context, id, MirrorFollower { context, id }).await
    }
}

struct MirrorFollower<'a> {
    context: &'a Context,
    id: &'a MirrorId,
}

impl Follower for MirrorFollower<'_> {
    async fn look(&mut self) -> Result<Option<RoundInputs>> {
        let mirror = self.context.core.log.row::<Mirror>(self.id).await?;
        let flight = self
            .context
            .core
            .log
            .row::<Flight>(&mirror.target.flight)
            .await?;
        let board = flight.board();
        let wanted = Vec::from_iter(
            mirror
                .subjects(&board)
                .into_iter()
                .map(|it| (mirror.wanted(&board, &it), it)),
        );
        let abandoned: usize = mirror
            .records
            .iter()
            .map(|record| record.abandoned.len())
            .sum();
        let numbers = mirror
            .records
            .iter()
            .filter_map(|record| Some(Topic::Numbered(record.agreed.as_ref()?.number)));
        Ok((!mirror.stopped).then(|| RoundInputs {
            forge: mirror.target.forge.clone(),
            flight: Some(flight.id()),
            gist: json!([flight.flight().details.title, wanted, abandoned]),
            topics: Some(numbers.chain([Topic::Grouping]).collect()),
        }))
    }

    async fn round(&mut self, is_hinted: bool) -> Result<()> {
        let context = self.context;
        let mirror = self.context.core.log.row::<Mirror>(self.id).await?;
        let client = client_of(context, &mirror.target.forge).await?;
        let flight = context
            .core
            .log
            .row::<Flight>(&mirror.target.flight)
            .await?;
        Round {
            context,
            client,
            mirror,
            flight,
        }
        .run(is_hinted)
        .boxed()
        .await
    }

    async fn note(&mut self, problem: Option<Problem>) -> Result<()> {
        let id = self.id.clone();
        let note = self.context.core.log.submit(Origin::system(), move |unit| {
            async move {
                unit.change::<Mirror>(&id, MirrorCommand::NoteHealth(problem))
                    .await
            }
            .boxed()
        });
        note.await.map(drop)
    }
}

/// The two rows are read again after each command.
pub(super) struct Round<'a> {
    pub context: &'a Context,
    pub client: Client,
    pub mirror: Shared<Mirror>,
    pub flight: Shared<FlightView>,
}

impl Round<'_> {
    async fn run(mut self, is_hinted: bool) -> Result<()> {
        let milestone = self.settle_milestone().await?;
        let query = IssueQuery {
            closed_too: true,
            milestone: Some(milestone),
            ..IssueQuery::default()
        };
        let mut listed: HashMap<_, _> = self
            .client
            .issues(&query)
            .await?
            .into_iter()
            .map(|it| (it.number, it))
            .collect();
        let mut found = Vec::new();
        let mut unknown = Vec::new();
        let mut gone = Vec::new();
        for task in self.mirror.subjects(&self.flight.board()) {
            let Some(number) = self.mirror.agreed(&task).map(|agreed| agreed.number) else {
                unknown.push(task);
                continue;
            };
            match listed.remove(&number) {
                Some(issue) => found.push((task, issue)),
                None => match self.fetch(&task, number).await? {
                    Some(issue) => found.push((task, issue)),
                    None => gone.push(task),
                },
            }
        }
        self.close_duplicates(listed.into_values().collect())
            .await?;
        found.extend(self.adopt(&unknown).await?);
        self.take_in(&found).await?;
        self.follow_issues_elsewhere(&found).await?;

        let found: HashMap<_, _> = found.into_iter().collect();
        for task in self.mirror.subjects(&self.flight.board()) {
            let is_troubled = self
                .mirror
                .record(&task)
                .is_some_and(|record| record.trouble.is_some());
            // A task that came after the search for markers waits for the next round, which its coming has set off.
            let was_looked_for =
                found.contains_key(&task) || unknown.contains(&task) || gone.contains(&task);
            if was_looked_for && !(is_hinted && is_troubled) {
                self.send(&task, found.get(&task)).await?;
            }
        }
        Ok(())
    }

    /// Decides against the mirror and its Flight as they stand under the writer's lock. So an edit that was made here
    /// while the forge was being read is merged, and never overwritten.
    pub async fn decide(
        &mut self,
        decide: impl FnOnce(&Mirror, &Shared<FlightView>) -> Vec<Intake> + Send + 'static,
    ) -> Result<()> {
        let id = self.mirror.id::<MirrorId>();
        let target = self.mirror.target.clone();
        let submitted = self.context.core.log.submit(Origin::system(), move |unit| {
            async move {
                let mirror = unit.need::<Mirror>(&id).await?;
                let flight = flight_view(unit, &target.flight).await?;
                if mirror.target != target || mirror.stopped {
                    return Err(Problem::new(
                        Code::Overtaken,
                        "the mirror was stopped or moved",
                        "nothing is needed.",
                    ));
                }
                for intake in decide(&mirror, &flight) {
                    for command in intake.mirror {
                        unit.change::<Mirror>(&id, command).await?;
                    }
                    if let Some(command) = intake.flight {
                        unit.change::<Flight>(&target.flight, command).await?;
                    }
                }
                Ok(())
            }
            .boxed()
        });
        submitted.await?;
        let mirror = self.mirror.id();
        let flight = self.flight.id();
        self.mirror = self.context.core.log.row::<Mirror>(&mirror).await?;
        self.flight = self.context.core.log.row::<Flight>(&flight).await?;
        Ok(())
    }

    pub async fn record(&mut self, commands: Vec<MirrorCommand>) -> Result<()> {
        self.decide(|_, _| {
            vec![Intake {
                flight: None,
                mirror: commands,
            }]
        })
        .await
    }

    pub fn marker(&self, task: &Subject) -> Marker {
        Marker {
            flight: self.flight.id(),
            task: task.clone(),
        }
    }

    /// `None` for one that has gone, which is then its trouble.
    pub async fn fetch(&mut self, task: &Subject, number: u64) -> Result<Option<Issue>> {
        let (kind, what) = match self.client.issue(number).await? {
            Fetched::Found(issue) => return Ok(Some(*issue)),
            Fetched::Deleted => (TroubleKind::Deleted, "was deleted".to_owned()),
            Fetched::Transferred { url } => (
                TroubleKind::Transferred,
                format!("was transferred to {url}"),
            ),
        };
        let hint = "`flightdeck mirror recreate <id>` makes a new one, with all that has changed here since.";
        let problem = Problem::new(Code::NotFound, format!("issue #{number} {what}"), hint);
        self.record(vec![MirrorCommand::NoteTrouble(
            task.clone(),
            Some(Trouble { kind, problem }),
        )])
        .await
        .map(|()| None)
    }

    /// A forge cannot refuse a server that has been succeeded, so an issue may be made twice. `others` are no task's.
    async fn close_duplicates(&self, others: Vec<Issue>) -> Result<()> {
        for issue in others.iter().filter(|issue| !issue.fields().closed) {
            let marker = issue
                .marker()
                .filter(|it| it.flight.as_str() == self.flight.id);
            let Some(record) = marker.and_then(|it| self.mirror.record(&it.task)) else {
                continue;
            };
            if let Some(kept) = record
                .agreed
                .as_ref()
                .filter(|it| it.number != issue.number && !record.abandoned.contains(&issue.number))
                && self.client.is_writer(&issue.author).await?
            {
                self.client
                    .close_as_duplicate(issue.number, kept.number)
                    .await?;
            }
        }
        Ok(())
    }

    /// Anybody can copy a marker into an issue of their own, so only one whose author can push is adopted.
    async fn adopt(&self, tasks: &[Subject]) -> Result<Vec<(Subject, Issue)>> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        // A marker names the Flight, so it is no older than that. The day allows for the forge's clock.
        let changed_since = Some(self.flight.created.at - TimeDelta::days(1));
        let issues = self
            .client
            .issues(&IssueQuery {
                closed_too: true,
                changed_since,
                ..IssueQuery::default()
            })
            .await?;
        let mut adopted = Vec::<(Subject, Issue)>::new();
        let mut writers = HashMap::new();
        for issue in issues {
            let Some(Marker { task, .. }) = issue
                .marker()
                .filter(|it| it.flight.as_str() == self.flight.id)
            else {
                continue;
            };
            let is_taken = self.mirror.records.iter().any(|record| {
                record.abandoned.contains(&issue.number)
                    || record
                        .agreed
                        .as_ref()
                        .is_some_and(|it| it.number == issue.number)
            });
            if is_taken || !tasks.contains(&task) || adopted.iter().any(|(other, _)| *other == task)
            {
                continue;
            }
            if !writers.contains_key(&issue.author) {
                writers.insert(
                    issue.author.clone(),
                    self.client.is_writer(&issue.author).await?,
                );
            }
            if writers[&issue.author] {
                adopted.push((task, issue));
            }
        }
        Ok(adopted)
    }

    pub fn reading(&self, task: &Subject, issue: &Issue) -> Agreement {
        let ours = self.mirror.milestone.as_ref().map(|it| it.id);
        let its = issue.milestone.as_ref().map(|it| it.key());
        let milestone = self
            .mirror
            .agreed(task)
            .filter(|_| its != ours)
            .map_or(its, |agreed| agreed.milestone);
        let number = issue.number;
        let url = issue.html_url.clone();
        Agreement {
            number,
            url,
            fields: issue.fields(),
            fence: issue.updated_at,
            milestone,
        }
    }

    pub async fn take_in(&mut self, found: &[(Subject, Issue)]) -> Result<()> {
        let readings: Vec<_> = found
            .iter()
            .map(|(task, issue)| (task.clone(), self.reading(task, issue)))
            .collect();
        self.decide(move |mirror, flight| {
            let intake = |(task, issue): (Subject, Agreement)| {
                let clock = clock(flight, &task, issue.fence);
                mirror.take_in_issue(&flight.board(), &task, issue, clock)
            };
            readings.into_iter().map(intake).collect()
        })
        .await
    }
}

pub(super) fn clock(
    flight: &Shared<FlightView>,
    task: &Subject,
    edited_there: DateTime<Utc>,
) -> Clock {
    Clock {
        edited_here: flight.edited_at(task.as_deref()),
        edited_there,
        now: clock::now(),
    }
}
