//! `issue`: a project's board, and the work that starts from it.

use flightdeck_domain::Code;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::launch::{Behaviour, Crew};
use super::{Waiting, chat};
use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::client::Client;
use crate::failure::{Outcome, Refusal};
use crate::reply::{self, IssueChange, IssueColumn, IssueComment, Priority};
use crate::{terminal, view};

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
        crew: Box<Crew>,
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

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    Backlog,
    UpNext,
    Todo,
    InProgress,
    Blocked,
    NeedsHuman,
    InReview,
    Qa,
    Done,
}

#[derive(clap::Args)]
pub struct Details {
    /// What it is about. `-` reads it from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Where it stands
    #[arg(long, ignore_case = true)]
    status: Option<Status>,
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

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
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

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Filter {
    /// Only those with all of these words in their ticket, title, description, labels or epic
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only those with this status
    #[arg(long, ignore_case = true)]
    status: Option<Status>,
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
}

impl Details {
    /// `lists` are the input's names for the labels, the criteria, the steps and the blockers.
    fn add_to(self, mut input: Value, lists: [&str; 4]) -> Outcome<Value> {
        input["description"] = json!(self.description.map(text_or_stdin).transpose()?);
        (input["status"], input["priority"]) = (json!(self.status), json!(self.priority));
        (input["epic"], input["owner"]) = (json!(self.epic), json!(self.owner));
        for (name, list) in lists.into_iter().zip([self.labels, self.criteria, self.steps, self.blockers]) {
            input[name] = json!(list);
        }
        Ok(input)
    }
}

impl OneIssue {
    fn with(self, mut input: Value) -> Value {
        input["issueId"] = json!(self.issue);
        input
    }
}

impl Issue {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (mutation, input) = match self {
            Self::Import(import) => return import.run(globals, &client).await,
            Self::List(filter) => return list(globals, &client, json!(filter)).await,
            Self::Show(target) => return show(globals, &client, &target.issue).await,
            Self::Launch { source, crew } => {
                return crew
                    .launch(globals, &client, "launchIssue", source.target.with(json!({ "note": source.note })))
                    .await;
            }
            Self::Chat { source, agent, base, behaviour, waiting } => {
                let mut input = json!({ "note": source.note, "agent": agent, "baseBranch": base, "environment": client.environment() });
                behaviour.add_to(&mut input);
                return chat::start(globals, &client, "startIssueConversation", source.target.with(input), &waiting)
                    .await;
            }
            Self::Create { text, details } => {
                let input = json!({ "title": text, "projectPath": api_path(&globals.repo())? });
                ("createIssue", details.add_to(input, ["labels", "criteria", "steps", "blockedBy"])?)
            }
            Self::Edit { target, details, amendments } => (
                "editIssue",
                details
                    .add_to(target.with(json!(amendments)), ["addLabels", "addCriteria", "addSteps", "addBlockers"])?,
            ),
            Self::Move { target, column } => ("moveIssue", target.with(json!({ "column": column }))),
            Self::Comment { target, text } => ("commentOnIssue", target.with(json!({ "body": text_or_stdin(text)? }))),
            Self::Link { target, flight } => ("linkIssue", target.with(json!({ "flightId": flight }))),
            Self::Unlink(target) => ("unlinkIssue", target.with(json!({}))),
            Self::Delete(target) => ("deleteIssue", target.with(json!({}))),
        };
        let issue: reply::Issue = client.mutate_for(mutation, input, "issue { ...IssueParts }").await?;
        globals.report(&issue, || view::issue::page(&issue))
    }
}

async fn list(globals: &Globals, client: &Client, mut filter: Value) -> Outcome {
    const QUERY: &str = "query($first: Int, $after: String, $filter: IssueFilter) {
        issues(first: $first, after: $after, filter: $filter) { nodes { ...IssueParts } pageInfo { ...Paging } }
    }";
    if let Some(repo) = &globals.repo {
        // A folder that is no project has no issues, and no project has the empty id.
        filter["projectId"] =
            json!(super::project::at(client, repo).await?.map(|project| project.id).unwrap_or_default());
    }
    let issues: Vec<reply::Issue> = client.pages(QUERY, json!({ "filter": filter }), "").all().await?;
    if issues.is_empty() && !globals.json {
        terminal::note("No issue matches. `flightdeck issue create TITLE` makes one.");
        return Ok(());
    }
    globals.report(&issues, || view::issue::board(&issues))
}

async fn show(globals: &Globals, client: &Client, typed: &str) -> Outcome {
    let found: Option<reply::Issue> =
        client.query("query($id: ID!) { issue(id: $id) { ...IssueParts } }", json!({ "id": typed })).await?;
    let issue = found.ok_or_else(|| {
        Refusal::new(Code::NotFound, format!("there is no issue `{typed}`"), "`flightdeck issue list` shows them.")
    })?;
    let comments: Vec<IssueComment> = all_of(client, &issue.id, "comments", "at author body").await?;
    let history: Vec<IssueChange> = all_of(client, &issue.id, "history", "position at actor eventType summary").await?;
    let mut printed = json!(issue);
    (printed["comments"], printed["history"]) = (json!(comments), json!(history));
    globals.report(&printed, || {
        view::sections([
            view::issue::page(&issue),
            view::sections(comments.iter().map(view::issue::comment)),
            view::issue::history(&history),
        ])
    })
}

async fn all_of<T: DeserializeOwned>(client: &Client, id: &str, list: &str, fields: &str) -> Outcome<Vec<T>> {
    let query = format!(
        "query($id: ID!, $first: Int, $after: String) {{ issue(id: $id) {{
            {list}(first: $first, after: $after) {{ nodes {{ {fields} }} pageInfo {{ ...Paging }} }}
        }} }}"
    );
    Ok(client.pages(&query, json!({ "id": id }), &format!("/{list}")).all().await?)
}
