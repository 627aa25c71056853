//! `team`: a project's chat, its calls, and its task records. A role's own token is enough for its own project.

mod answers;
mod content;
pub mod delivery;
pub mod peer;
pub mod reminder;
pub mod role;
mod settings;
mod task;

use std::path::PathBuf;

use cynic::QueryFragment;
use serde::Serialize;

pub use self::answers::Ask;
use self::content::{Content, Kind, call_roles, post};
use super::printing::{found, here, report, report_list};
use crate::arguments::{Globals, api_path};
use crate::client::{Client, Id, Position, mutations, paged_query, query, subscription};
use crate::failure::Outcome;
use crate::reply::team::{Call, Message};
use crate::schema;
use crate::terminal::TerminalSafe;
use crate::view::team as view;

#[derive(clap::Subcommand)]
pub enum Team {
    /// Post to the chat. Each @name calls that role; with none, the role that answered last or the manager is called
    Post {
        #[command(flatten)]
        content: Content,
        /// A role to call, in place of any that the text mentions. Give it once for each
        #[arg(long, value_name = "ROLE")]
        to: Vec<String>,
        /// A message to quote, such as M-7K2Q. If no role is named, its role is called
        #[arg(long, value_name = "MESSAGE")]
        quote: Option<String>,
        /// For a role: say that it cannot go on without a person
        #[arg(long)]
        blocker: bool,
        /// Wait for the answers, and print them
        #[arg(long, short)]
        wait: bool,
    },
    /// Show the latest messages of the chat, oldest first
    Chat {
        /// Only those that have each of these words
        #[arg(long, value_name = "WORDS")]
        search: Option<String>,
        /// Only those before this one
        #[arg(long, value_name = "MESSAGE")]
        before: Option<String>,
        /// How many to show
        #[arg(long, short = 'n', default_value_t = 60)]
        limit: usize,
        /// Go on to print each new one, until Ctrl-C
        #[arg(long, short, conflicts_with_all = ["search", "before", "json"])]
        follow: bool,
    },
    /// Give roles work, and return at once. A role gets the answers as its next turn
    Call {
        #[command(flatten)]
        content: Content,
        /// A role to call. Give it once for each
        #[arg(long = "role", short, value_name = "ROLE", required = true)]
        roles: Vec<String>,
        /// What sort of request it is. Default: direct
        #[arg(long, ignore_case = true)]
        kind: Option<Kind>,
        /// The commit that their folders are to hold, such as D-7K2Q. Default for a role's handoff: its own work
        #[arg(long)]
        delivery: Option<String>,
        /// When the caller is told that one is late, counted from its start. Default: 1800
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<u32>,
    },
    /// Wait for calls to end, and print their answers. Exits 1 unless all succeeded
    Wait {
        /// Such as K-7K2Q
        #[arg(required = true)]
        calls: Vec<String>,
    },
    /// For a role: say which answers it wants before its next turn. Then it ends this one
    Expect {
        /// Some of its calls. Default: all
        calls: Vec<String>,
        /// It gets this back with the answers
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// List calls, newest first
    Calls {
        /// Only those to this role
        #[arg(long)]
        role: Option<String>,
        /// Only those that have not ended
        #[arg(long)]
        open: bool,
        /// How many to list
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
    },
    /// Show a call, with its answer and the calls that it made
    Show(OneCall),
    /// Cancel a call, and those that it waits for
    Cancel(OneCall),
    /// List, make and change task records, which are issues
    #[command(subcommand)]
    Task(task::Task),
    /// Save an attachment of a message, or an artifact of a delivery
    Download(delivery::Download),
    /// Give the project further repositories that its roles can work in
    #[command(subcommand)]
    Repository(Repository),
}

#[derive(clap::Subcommand)]
pub enum Repository {
    /// List them
    List,
    /// Add one
    Add {
        /// What `role add --repository` calls it
        name: String,
        /// A folder in it
        dir: PathBuf,
    },
    /// Take one away. Its files stay
    Remove {
        /// Its name
        name: String,
    },
}

#[derive(clap::Args)]
pub struct OneCall {
    /// A call's id, such as K-7K2Q
    call: String,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct TeamRepository {
    name: TerminalSafe,
    project_id: String,
}

paged_query! {
    ChatQuery { project: String, search: Option<String> } =>
    team(project: $project) on "Team" {
        chat(first: $first, after: $after, search: $search) on "ChatMessageConnection" { nodes: Vec<Message> }
    }
}
paged_query! {
    CallsQuery { project: String, role: Option<String>, open: bool } =>
    team(project: $project) on "Team" {
        calls(first: $first, after: $after, role: $role, open: $open) on "CallConnection" { nodes: Vec<Call> }
    }
}
query!(CallQuery { id: Id } => call(id: $id): Option<Call>);
query!(PositionQuery { id: Id } => chat_message(id: $id) on "ChatMessage" { position: Option<String> });
query! {
    RepositoriesQuery { project: String } =>
    team(project: $project) on "Team" { repositories: Vec<TeamRepository> }
}
subscription! {
    ChatSubscription { project: String, after: Option<Position> } =>
    chat(project: $project, after: $after): Message
}
mutations! {
    #[derive(cynic::InputObject)]
    await_calls(AwaitCallsInput { call_ids: Vec<String>, note: Option<String> }),
    cancel_call(CancelCallInput { call_id: String }) -> "CallPayload" { call: Call };
    set_repository(SetRepositoryInput { project: String, name: String, path: Option<String> })
        -> "TeamPayload" { position: String };
}

impl Team {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        match self {
            Self::Post {
                content,
                to,
                quote,
                blocker,
                wait,
            } => {
                let message = post(&client, content.post(globals, to, quote, blocker)?).await?;
                if wait {
                    let ids = Vec::from_iter(message.calls.into_iter().map(|call| call.short_id));
                    answers::print_all(globals, &client, &ids).await
                } else {
                    report(globals, &message, view::message)
                }
            }
            Self::Chat {
                search,
                before,
                limit,
                follow,
            } => chat(globals, &client, (search, before), limit, follow).await,
            Self::Call {
                content,
                roles,
                kind,
                delivery,
                timeout,
            } => {
                let calls = call_roles(
                    &client,
                    content.call(globals, roles, kind, delivery, timeout)?,
                )
                .await?;
                globals.report(&calls, || view::calls(&calls))
            }
            Self::Wait { calls } => answers::print_all(globals, &client, &calls).await,
            Self::Expect { calls, note } => {
                let call = client
                    .mutate(AwaitCallsInput {
                        call_ids: calls,
                        note,
                    })
                    .await?;
                globals.report(&call, || {
                    "End this turn. The answers come as the next.".into()
                })
            }
            Self::Calls { role, open, limit } => {
                let query = CallsQuery {
                    project: here(globals)?,
                    role,
                    open,
                    ..Default::default()
                };
                let calls = client.pages(query).up_to(limit).await?;
                report_list(
                    globals,
                    calls,
                    view::calls,
                    "No calls. `flightdeck ask ROLE TEXT` makes one.",
                )
            }
            Self::Show(OneCall { call }) => {
                let shown = client
                    .query(CallQuery {
                        id: Id::from(&call),
                    })
                    .await?;
                report(
                    globals,
                    &found(shown, "call", &call, "team calls")?,
                    view::call,
                )
            }
            Self::Cancel(OneCall { call }) => report(
                globals,
                &client.mutate(CancelCallInput { call_id: call }).await?,
                view::call,
            ),
            Self::Task(task) => task.run(globals, &client).await,
            Self::Download(download) => download.run(globals, &client).await,
            Self::Repository(verb) => verb.run(globals, &client).await,
        }
    }
}

async fn chat(
    globals: &Globals,
    client: &Client,
    (search, before): (Option<String>, Option<String>),
    limit: usize,
    follow: bool,
) -> Outcome {
    let mut after = None;
    if let Some(id) = before {
        after = Some(found(
            client.query(PositionQuery { id: Id::from(&id) }).await?,
            "message",
            &id,
            "team chat",
        )?);
    }
    let query = ChatQuery {
        project: here(globals)?,
        search,
        first: None,
        after,
    };
    let mut messages = client.pages(query).up_to(limit).await?;
    let last = messages
        .first()
        .map_or("0".into(), |newest| newest.position.clone());
    messages.reverse();
    report_list(
        globals,
        messages,
        view::chat,
        "No messages. `flightdeck team post TEXT` writes one.",
    )?;
    if !follow {
        return Ok(());
    }
    let start = ChatSubscription {
        project: here(globals)?,
        after: Some(Position(last)),
    };
    let mut new = client.subscribe(start, |last, from| {
        from.after = Some(Position(last.position.clone()))
    });
    loop {
        report(globals, &new.next().await?, |message| {
            format!("\n{}", view::message(message))
        })?;
    }
}

impl Repository {
    async fn run(self, globals: &Globals, client: &Client) -> Outcome {
        let project = here(globals)?;
        let change = match self {
            Self::List => None,
            Self::Add { name, dir } => Some((name, Some(api_path(&dir)?))),
            Self::Remove { name } => Some((name, None)),
        };
        if let Some((name, path)) = change {
            client
                .mutate(SetRepositoryInput {
                    project: project.clone(),
                    name,
                    path,
                })
                .await?;
        }
        let all = client.query(RepositoriesQuery { project }).await?;
        let names = |all: &[TeamRepository]| {
            Vec::from_iter(all.iter().map(|it| it.name.on_one_line())).join("\n")
        };
        report_list(
            globals,
            all,
            names,
            "The project has only its own repository.",
        )
    }
}
