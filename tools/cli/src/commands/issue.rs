//! `issue`: a project's board, and the work that starts from it.

use cynic::InputObject;
use flightdeck_domain::Code;
use serde_json::json;

use super::chat::Started;
use super::launch::{Behaviour, LaunchOptions, Subject};
use super::{Waiting, chat};
use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::client::{Client, Id, Mutation, VariableInput, mutations, paged_query, query};
use crate::failure::{Outcome, Refusal};
use crate::reply::enums::IssueStatus;
use crate::reply::{self, IssueChange, IssueColumn, IssueComment, Permissions, Priority};
use crate::{schema, terminal, view};

#[derive(clap::Subcommand)]
pub enum Issue {
    /// Put an issue on this repository's board
    Create {
        /// One line
        #[arg(value_name = "TITLE", allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        details: Box<Details>,
    },
    /// Copy issues from a forge to this repository's board. None is copied twice
    Import(super::import::Import),
    /// Show the board, column by column. Default: of every project
    List(Filter),
    /// Show an issue with its comments and its history
    Show(OneIssue),
    /// Change an issue. What is left out stays as it is
    Edit {
        #[command(flatten)]
        target: OneIssue,
        #[command(flatten)]
        details: Box<Details>,
        #[command(flatten)]
        amendments: Box<Amendments>,
    },
    /// Move an issue to a column
    Move {
        #[command(flatten)]
        target: OneIssue,
        /// The column
        #[arg(ignore_case = true)]
        column: IssueColumn,
    },
    /// Remark on an issue
    Comment {
        #[command(flatten)]
        target: OneIssue,
        /// The remark. `-` reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Link an issue to a Flight, in place of any other
    Link {
        #[command(flatten)]
        target: OneIssue,
        /// A Flight's id, such as F-3M9X
        flight: String,
    },
    /// Remove an issue's link to its Flight
    Unlink(OneIssue),
    /// Launch a Flight from an issue, and follow it. Landing its result closes the issue
    Launch {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        options: Box<LaunchOptions>,
    },
    /// Work on an issue with one agent, in a worktree. Landing that closes the issue
    Chat {
        #[command(flatten)]
        source: Source,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`
        #[arg(long, short)]
        agent: String,
        /// The branch to start from and land on. Default: the one that is checked out in the project's folder
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
        #[command(flatten)]
        behaviour: Behaviour,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Take an issue off the board. Its history remains
    Delete(OneIssue),
}

#[derive(clap::Args)]
pub struct OneIssue {
    /// A ticket, such as PKT-007 or 7
    issue: String,
}

#[derive(clap::Args)]
pub struct Source {
    #[command(flatten)]
    target: OneIssue,
    /// Something to tell the agent besides the issue
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
}

#[derive(clap::Args)]
pub struct Details {
    /// What it is about. `-` reads it from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Where it stands
    #[arg(long, ignore_case = true)]
    status: Option<IssueStatus>,
    /// How urgent it is
    #[arg(long, ignore_case = true)]
    priority: Option<Priority>,
    /// The larger piece of work that it belongs to, or `''` for none
    #[arg(long, value_name = "NAME")]
    epic: Option<String>,
    /// Whoever answers for it, or `''` for nobody
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// A label to add. Give it once for each
    #[arg(long = "label", value_name = "NAME")]
    labels: Vec<String>,
    /// An acceptance criterion to add. Give it once for each
    #[arg(long = "criterion", value_name = "TEXT", allow_hyphen_values = true)]
    criteria: Vec<String>,
    /// A step to add. Give it once for each
    #[arg(long = "step", value_name = "TEXT", allow_hyphen_values = true)]
    steps: Vec<String>,
    /// An issue that it waits for. Give it once for each
    #[arg(long = "blocked-by", value_name = "ISSUE")]
    blockers: Vec<String>,
}

#[derive(clap::Args)]
pub struct Amendments {
    /// A new title
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// A label to take away
    #[arg(long = "remove-label", value_name = "NAME")]
    remove_labels: Vec<String>,
    /// An issue to wait for no longer
    #[arg(long = "remove-blocker", value_name = "ISSUE")]
    remove_blockers: Vec<String>,
    /// The number of a criterion or a step to tick off
    #[arg(long, value_name = "N")]
    check: Vec<u32>,
    /// One to open again
    #[arg(long, value_name = "N")]
    uncheck: Vec<u32>,
    /// One to take out
    #[arg(long = "remove-item", value_name = "N")]
    remove_items: Vec<u32>,
    /// Refuse the edit if the issue is at another revision
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
}

#[derive(clap::Args, Default, InputObject)]
#[cynic(graphql_type = "IssueFilter")]
pub struct Filter {
    /// Only those with all of these words in their ticket, title, description, labels or epic
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only those with this status
    #[arg(long, ignore_case = true)]
    status: Option<IssueStatus>,
    /// Only those in this column
    #[arg(long, ignore_case = true)]
    column: Option<IssueColumn>,
    /// Only those with this priority
    #[arg(long, ignore_case = true)]
    priority: Option<Priority>,
    /// Only those with this label. Give it once for each
    #[arg(long = "label", value_name = "NAME")]
    labels: Vec<String>,
    /// Only those of this epic
    #[arg(long, value_name = "NAME")]
    epic: Option<String>,
    /// Only those of this owner
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// Only those that are linked to this Flight
    #[arg(long = "flight", value_name = "FLIGHT")]
    flight_id: Option<String>,
    #[arg(skip)]
    project_id: Option<String>,
}

query!(IssueQuery { id: Id } => issue(id: $id): Option<reply::Issue>);
paged_query! {
    IssuesQuery { filter: Filter } =>
    issues(first: $first, after: $after, filter: $filter) on "IssueConnection" { nodes: Vec<reply::Issue> }
}
paged_query! {
    CommentsQuery { id: Id } =>
    issue(id: $id) on "Issue" {
        comments(first: $first, after: $after) on "IssueCommentConnection" { nodes: Vec<IssueComment> }
    }
}
paged_query! {
    HistoryQuery { id: Id } =>
    issue(id: $id) on "Issue" {
        history(first: $first, after: $after) on "IssueChangeConnection" { nodes: Vec<IssueChange> }
    }
}
mutations! {
    #[derive(cynic::InputObject)]
    create_issue(CreateIssueInput {
        title: String, project_path: String, description: Option<String>, status: Option<IssueStatus>,
        priority: Option<Priority>, epic: Option<String>, owner: Option<String>, labels: Vec<String>,
        criteria: Vec<String>, steps: Vec<String>, blocked_by: Vec<String>,
    }),
    edit_issue(EditIssueInput {
        issue_id: String, revision: Option<u32>, title: Option<String>, description: Option<String>,
        status: Option<IssueStatus>, priority: Option<Priority>, epic: Option<String>, owner: Option<String>,
        add_labels: Vec<String>, remove_labels: Vec<String>, add_criteria: Vec<String>, add_steps: Vec<String>,
        check: Vec<u32>, uncheck: Vec<u32>, remove_items: Vec<u32>, add_blockers: Vec<String>,
        remove_blockers: Vec<String>,
    }),
    move_issue(MoveIssueInput { issue_id: String, column: IssueColumn }),
    comment_on_issue(CommentOnIssueInput { issue_id: String, body: String }),
    link_issue(LinkIssueInput { issue_id: String, flight_id: String }),
    unlink_issue(UnlinkIssueInput { issue_id: String }),
    delete_issue(DeleteIssueInput { issue_id: String }) -> "IssuePayload" { issue: reply::Issue };
    start_issue_conversation(StartIssueConversationInput {
        issue_id: String, note: Option<String>, agent: String, base_branch: Option<String>, profile: Option<String>,
        permissions: Option<Permissions>, environment: Option<Vec<VariableInput>>,
    }) -> Started;
}

impl Details {
    fn create(self, title: String, project_path: String) -> Outcome<CreateIssueInput> {
        Ok(CreateIssueInput {
            title,
            project_path,
            description: self.description.map(text_or_stdin).transpose()?,
            status: self.status,
            priority: self.priority,
            epic: self.epic,
            owner: self.owner,
            labels: self.labels,
            criteria: self.criteria,
            steps: self.steps,
            blocked_by: self.blockers,
        })
    }

    fn edit(self, issue_id: String, amendments: Amendments) -> Outcome<EditIssueInput> {
        let Amendments {
            title,
            remove_labels,
            remove_blockers,
            check,
            uncheck,
            remove_items,
            revision,
        } = amendments;
        Ok(EditIssueInput {
            issue_id,
            revision,
            title,
            description: self.description.map(text_or_stdin).transpose()?,
            status: self.status,
            priority: self.priority,
            epic: self.epic,
            owner: self.owner,
            add_labels: self.labels,
            remove_labels,
            add_criteria: self.criteria,
            add_steps: self.steps,
            check,
            uncheck,
            remove_items,
            add_blockers: self.blockers,
            remove_blockers,
        })
    }
}

impl Issue {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let mutation: Mutation<_> = match self {
            Self::Import(import) => return import.run(globals, &client).await,
            Self::List(filter) => return list(globals, &client, filter).await,
            Self::Show(target) => return show(globals, &client, &target.issue).await,
            Self::Launch { source, options } => {
                let subject = Subject::Issue {
                    issue_id: source.target.issue,
                    note: source.note,
                };
                return options.launch(globals, &client, subject).await;
            }
            Self::Chat {
                source,
                agent,
                base,
                behaviour,
                waiting,
            } => {
                let input = StartIssueConversationInput {
                    issue_id: source.target.issue,
                    note: source.note,
                    agent,
                    base_branch: base,
                    profile: behaviour.profile,
                    permissions: behaviour.permissions,
                    environment: client.environment(),
                };
                return chat::start(globals, &client, input.into(), &waiting).await;
            }
            Self::Create { text, details } => {
                details.create(text, api_path(&globals.repo())?)?.into()
            }
            Self::Edit {
                target,
                details,
                amendments,
            } => details.edit(target.issue, *amendments)?.into(),
            Self::Move { target, column } => MoveIssueInput {
                issue_id: target.issue,
                column,
            }
            .into(),
            Self::Comment { target, text } => CommentOnIssueInput {
                issue_id: target.issue,
                body: text_or_stdin(text)?,
            }
            .into(),
            Self::Link { target, flight } => LinkIssueInput {
                issue_id: target.issue,
                flight_id: flight,
            }
            .into(),
            Self::Unlink(target) => UnlinkIssueInput {
                issue_id: target.issue,
            }
            .into(),
            Self::Delete(target) => DeleteIssueInput {
                issue_id: target.issue,
            }
            .into(),
        };
        let issue = client.mutate(mutation).await?;
        globals.report(&issue, || view::issue::page(&issue))
    }
}

async fn list(globals: &Globals, client: &Client, mut filter: Filter) -> Outcome {
    if let Some(repo) = &globals.repo {
        // A folder that is no project has no issues, and no project has the empty id.
        filter.project_id = Some(
            super::project::at(client, repo)
                .await?
                .map(|project| project.id)
                .unwrap_or_default(),
        );
    }
    let issues = client
        .pages(IssuesQuery {
            filter,
            ..Default::default()
        })
        .all()
        .await?;
    if issues.is_empty() && !globals.json {
        terminal::note("No issue matches. `flightdeck issue create TITLE` makes one.");
        return Ok(());
    }
    globals.report(&issues, || view::issue::board(&issues))
}

async fn show(globals: &Globals, client: &Client, typed: &str) -> Outcome {
    let found = client.query(IssueQuery { id: typed.into() }).await?;
    let issue = found.ok_or_else(|| {
        Refusal::new(
            Code::NotFound,
            format!("there is no issue `{typed}`"),
            "`flightdeck issue list` shows them.",
        )
    })?;
    let comments = client
        .pages(CommentsQuery {
            id: Id::from(&issue.id),
            ..Default::default()
        })
        .all()
        .await?;
    let history = client
        .pages(HistoryQuery {
            id: Id::from(&issue.id),
            ..Default::default()
        })
        .all()
        .await?;
    let mut printed = json!(issue);
    printed["comments"] = json!(comments);
    printed["history"] = json!(history);
    globals.report(&printed, || {
        view::sections([
            view::issue::page(&issue),
            view::sections(comments.iter().map(view::issue::comment)),
            view::issue::history(&history),
        ])
    })
}
