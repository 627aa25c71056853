//! Starts work from an issue, and closes the issues that a landing fixes.

use flightdeck_domain::issue::{Issue, IssueCommand, IssueError, IssueEvent, IssueStatus, ItemKind, Link, Mention};
use flightdeck_domain::project::Project;
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Owner, Worktree};
use flightdeck_domain::{CommitId, ConversationId, FlightId, IssueId, Problem, Text, WorktreeId};
use flightdeck_projections::Shared;
use flightdeck_projections::issue::{self, IssueFilter, IssueView};

use crate::conversation::NewConversation;
use crate::flight::{FlightLaunch, LaunchChecks, LaunchOptions, Launched};
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result};

/// The latest so many go into the brief.
const MOST_COMMENTS: usize = 20;
/// A landing names at most so many issues by itself.
const MOST_NAMED: usize = 1000;

/// What an issue gives the work that is started from it.
struct Brief {
    prompt: String,
    project_path: String,
    warnings: Vec<String>,
}

fn refusal<'a>(verb: &'a str, issue: &Issue) -> impl FnOnce(Problem) -> Problem + 'a {
    let ticket = issue.card.ticket;
    move |problem| problem.prevents(verb, ticket)
}

impl App {
    /// Launches a Flight that is linked to the issue. Any reviewers are held to its criteria too.
    pub async fn launch_issue(
        &self,
        caller: &Caller,
        typed: &str,
        note: Option<String>,
        (crew, mut oversight): (LaunchOptions, LaunchChecks),
    ) -> Result<Done<Launched>> {
        let origin = caller.origin(Scope::Operate, "launchIssue", &(typed, &note, &crew, &oversight))?;
        if let Some(done) = self.recall_launch(&origin).await? {
            return Ok(done);
        }
        let row = self.issue_row(typed).await?;
        let launch = async {
            let (issue, card) = (&row.issue, &row.issue.card);
            if issue.link.is_some() {
                return Err(IssueError::Linked.into());
            }
            let Brief { prompt, project_path, warnings } = self.brief(&row, note).await?;
            if !oversight.gate.reviewers.is_empty() {
                oversight
                    .gate
                    .criteria
                    .extend(issue.items_of(ItemKind::Criterion).map(|item| item.text.inline().to_owned()));
            }
            let (title, priority) = (Some(card.title_for_work()), Some(card.priority));
            let launch = FlightLaunch { prompt, project_path, title, priority, crew, oversight };
            let mut done = self.launch_new(origin, launch, Some(row.id())).await?;
            done.reply.warnings.extend(warnings);
            Ok(done)
        };
        launch.await.map_err(refusal("launch", &row.issue))
    }

    /// Starts a conversation in a worktree. It belongs to the issue's Flight, if that has one.
    pub async fn start_issue_conversation(
        &self,
        caller: &Caller,
        typed: &str,
        note: Option<String>,
        crew: LaunchOptions,
    ) -> Result<(Done<ConversationId>, Vec<String>)> {
        let origin = caller.origin(Scope::Operate, "startIssueConversation", &(typed, &note, &crew))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok((done, Vec::new()));
        }
        let row = self.issue_row(typed).await?;
        let start = async {
            let Brief { prompt: text, project_path, warnings } = self.brief(&row, note).await?;
            let (title, flight) = (Some(row.issue.card.title_for_work()), row.issue.flight().map(FlightId::to_string));
            let new = NewConversation { text, title, project_path, worktree: true, flight, session: None, crew };
            let (done, more) = self.open_conversation(origin, new, Some(row.id())).await?;
            Ok((done, [more, warnings].concat()))
        };
        start.await.map_err(refusal("start", &row.issue))
    }

    async fn brief(&self, row: &Shared<IssueView>, note: Option<String>) -> Result<Brief> {
        let (issue, card) = (&row.issue, &row.issue.card);
        issue.ensure_present()?;
        let checklist = |kind| {
            let line = |item: &flightdeck_domain::issue::Item| {
                format!("- [{}] {}", if item.checked { 'x' } else { ' ' }, item.text.inline())
            };
            issue.items_of(kind).map(line).collect::<Vec<_>>().join("\n")
        };
        let (said, mut comments) = (self.log.history(&row.id, &["issue.commented"], None).await?, Vec::new());
        for recorded in &said[said.len().saturating_sub(MOST_COMMENTS)..] {
            if let flightdeck_domain::Event::Issue(IssueEvent::Commented { body }) = &recorded.event {
                comments.push(format!("{}: {}", recorded.envelope.actor, body.inline()));
            }
        }
        let parts = [
            ("", format!("{}: {}", card.ticket, card.title.inline())),
            ("", self.whole_text(&card.description).await?),
            ("## Acceptance criteria\n\n", checklist(ItemKind::Criterion)),
            ("## Steps\n\n", checklist(ItemKind::Step)),
            ("## Comments\n\n", comments.join("\n\n")),
            ("", note.unwrap_or_default()),
        ];
        let parts = parts
            .iter()
            .filter(|(_, text)| !text.trim().is_empty())
            .map(|(head, text)| format!("{head}{}", text.trim()));

        let blockers = self.log.views::<IssueView>(&issue.blocked_by).await?;
        let open = blockers.iter().filter(|row| row.issue.is_open());
        let project = self.log.row::<Project>(&card.project).await?;
        Ok(Brief {
            prompt: Vec::from_iter(parts).join("\n\n"),
            project_path: project.home().path,
            warnings: open
                .map(|row| format!("{} is blocked by {}, which is not done", card.ticket, row.issue.card.ticket))
                .collect(),
        })
    }
}

impl UnitOfWork {
    pub(crate) async fn launch_from(&mut self, issue: &IssueId, flight: FlightId) -> Result<()> {
        self.change_issue(issue, IssueCommand::Link(Link { flight, launched: true })).await?;
        self.change_issue(issue, IssueCommand::Move(IssueStatus::InProgress)).await
    }

    pub(crate) async fn converse_from(&mut self, issue: &IssueId, conversation: ConversationId) -> Result<()> {
        self.change_issue(issue, IssueCommand::StartConversation(conversation)).await?;
        self.change_issue(issue, IssueCommand::Move(IssueStatus::InProgress)).await
    }

    /// The message of a landing that was given none: its title, and the open issues that it was started from.
    pub(crate) async fn message_for(&mut self, id: &WorktreeId, title: Text) -> Result<Text> {
        let filter = match self.need::<Worktree>(id).await?.plan.owner {
            Owner::Conversation { conversation } => {
                IssueFilter { conversation: Some(conversation), ..IssueFilter::default() }
            }
            Owner::Attempt { .. } | Owner::Integration { .. } => {
                let Some(flight) = self.flight_of_stream::<Worktree>(id).await? else { return Ok(title) };
                IssueFilter { flight: Some(flight), ..IssueFilter::default() }
            }
        };
        let mut issues = filter.page(self.connection().await?, None, MOST_NAMED).await?;
        let is_source =
            |issue: &Issue| filter.flight.is_none() || issue.link.as_ref().is_some_and(|link| link.launched);
        issues.retain(|row| row.issue.is_open() && is_source(&row.issue));
        let fixes: String = issues.iter().map(|row| row.issue.card.closing_lines()).collect();
        Ok(Text::short(title.inline().to_owned() + &fixes))
    }

    /// An issue of another project, or one that is done or gone, is passed over.
    pub(crate) async fn close_fixed(
        &mut self,
        worktree: &Worktree,
        mentions: Vec<Mention>,
        commit: &CommitId,
    ) -> Result<()> {
        let mut rows = Vec::new();
        for mention in mentions {
            rows.extend(issue::mentioned(self.connection().await?, &worktree.plan.project, mention).await?);
        }
        for row in rows {
            // A message may name one issue in both ways.
            if !self.need::<Issue>(&row.id()).await?.is_open() {
                continue;
            }
            let note = Text::short(format!("Fixed by {commit} on {}.", worktree.plan.base_branch));
            self.change_issue(&row.id(), IssueCommand::Comment(note)).await?;
            self.change_issue(&row.id(), IssueCommand::Move(IssueStatus::Done)).await?;
        }
        Ok(())
    }
}
