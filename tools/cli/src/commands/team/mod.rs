//! `team`: a project's chat, its calls, and its task records. A role's own token is enough for its own project.

mod answers;
pub mod delivery;
pub mod peer;
pub mod reminder;
pub mod role;
mod task;

use std::path::PathBuf;

use base64::Engine;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::answers::Ask;
use super::printing::{found, here, report, report_list};
use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::client::Client;
use crate::failure::{Outcome, cannot};
use crate::reply::team::Message;
use crate::terminal::{self, TerminalSafe};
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

#[derive(clap::Args)]
pub struct Content {
    /// What it says. `-` reads it from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// A file that goes with it. Give it once for each
    #[arg(long = "attach", value_name = "FILE")]
    attachments: Vec<PathBuf>,
    /// The issue that it is about
    #[arg(long, value_name = "TICKET")]
    task: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Kind {
    /// For a piece of work
    Direct,
    /// For an opinion, so an empty answer is a failure
    Consult,
    /// For work on one fixed commit
    Handoff,
    /// The task is the other role's from now on, and no answer comes back
    Transfer,
}

/// In base64 they must fit in one request.
const MOST_ATTACHED: u64 = 5 << 20;

impl Content {
    /// `input`, with these fields and the project.
    fn added_to(self, globals: &Globals, mut input: Value) -> Outcome<Value> {
        let (mut attachments, mut room) = (Vec::new(), MOST_ATTACHED);
        for path in &self.attachments {
            let unreadable = || cannot(format!("read {}", path.display()));
            room = room.checked_sub(path.metadata().map_err(unreadable())?.len()).ok_or_else(|| {
                flightdeck_domain::Problem::invalid(
                    "the attachments are over 5 MiB together",
                    "say where the file lies instead.",
                )
            })?;
            let content = base64::prelude::BASE64_STANDARD.encode(std::fs::read(path).map_err(unreadable())?);
            attachments
                .push(json!({ "name": path.file_name().unwrap_or_default().to_string_lossy(), "base64": content }));
        }
        (input["project"], input["text"]) = (json!(here(globals)?), json!(text_or_stdin(self.text)?));
        (input["attachments"], input["taskId"]) = (json!(attachments), json!(self.task));
        Ok(input)
    }
}

/// Runs a mutation whose payload has `warnings`, and gives its one other field.
async fn warned(client: &Client, mutation: &str, input: Value, (field, selection): (&str, &str)) -> Outcome<Value> {
    let mut payload: Value = client.mutate(mutation, input, &format!("{field} {{ {selection} }} warnings")).await?;
    let warnings = payload["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
    warnings.for_each(|warning| terminal::warn(TerminalSafe::from(warning)));
    Ok(payload[field].take())
}

/// Up to `limit` nodes of one of the team's lists. `arguments` are its own, each with its type and value.
async fn listed(
    (globals, client): (&Globals, &Client),
    (field, selection): (&str, &str),
    arguments: &[(&str, &str, Value)],
    limit: usize,
) -> Outcome<Vec<Value>> {
    let (mut declared, mut passed, mut variables) =
        (String::new(), String::new(), json!({ "project": here(globals)? }));
    for (name, kind, value) in arguments {
        variables[*name] = value.clone();
        if *name != "after" {
            declared += &format!(", ${name}: {kind}");
            passed += &format!(", {name}: ${name}");
        }
    }
    let query = format!(
        "query($project: String, $first: Int, $after: String{declared}) {{ team(project: $project) {{
            {field}(first: $first, after: $after{passed}) {{ nodes {{ {selection} }} pageInfo {{ ...Paging }} }}
        }} }}"
    );
    Ok(client.pages(&query, variables, &format!("/{field}")).up_to(limit).await?)
}

/// `selection` of the team.
async fn read(globals: &Globals, client: &Client, selection: &str) -> Outcome<Value> {
    let query = format!("query($project: String) {{ team(project: $project) {{ {selection} }} }}");
    Ok(client.query(&query, json!({ "project": here(globals)? })).await?)
}

fn ids_of(calls: &Value) -> Vec<String> {
    calls.as_array().into_iter().flatten().filter_map(|call| call["shortId"].as_str()).map(Into::into).collect()
}

impl Team {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        match self {
            Self::Post { content, to, quote, blocker, wait } => {
                let input = content.added_to(globals, json!({ "to": to, "quoteId": quote, "blocker": blocker }))?;
                let message = warned(&client, "postToChat", input, ("message", "...ChatParts")).await?;
                if wait {
                    answers::print_all(globals, &client, &ids_of(&message["calls"])).await
                } else {
                    report(globals, &message, view::message)
                }
            }
            Self::Chat { search, before, limit, follow } => {
                chat(globals, &client, (search, before), limit, follow).await
            }
            Self::Call { content, roles, kind, delivery, timeout } => {
                let input = json!({ "roles": roles, "kind": kind, "deliveryId": delivery, "timeoutSeconds": timeout });
                let calls =
                    warned(&client, "callRoles", content.added_to(globals, input)?, ("calls", "...CallParts")).await?;
                report(globals, &calls, |calls: &Vec<_>| view::calls(calls))
            }
            Self::Wait { calls } => answers::print_all(globals, &client, &calls).await,
            Self::Expect { calls, note } => {
                let call: Value = client
                    .mutate_for("awaitCalls", json!({ "callIds": calls, "note": note }), "call { ...CallParts }")
                    .await?;
                globals.report(&call, || "End this turn. The answers come as the next.".into())
            }
            Self::Calls { role, open, limit } => {
                let arguments = [("role", "String", json!(role)), ("open", "Boolean", json!(open))];
                let calls = listed((globals, &client), ("calls", "...CallParts"), &arguments, limit).await?;
                report_list(globals, calls, view::calls, "No calls. `flightdeck ask ROLE TEXT` makes one.")
            }
            Self::Show(OneCall { call }) => {
                let shown =
                    client.query("query($id: ID!) { call(id: $id) { ...CallParts } }", json!({ "id": call })).await?;
                report(globals, &found(shown, "call", &call, "team calls")?, view::call)
            }
            Self::Cancel(OneCall { call }) => report(
                globals,
                &client.mutate_for("cancelCall", json!({ "callId": call }), "call { ...CallParts }").await?,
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
    let mut after = Value::Null;
    if let Some(id) = before {
        let message =
            client.query("query($id: ID!) { chatMessage(id: $id) { position } }", json!({ "id": id })).await?;
        after = found(message, "message", &id, "team chat")?["position"].take();
    }
    let arguments = [("search", "String", json!(search)), ("after", "String", after)];
    let mut messages = listed((globals, client), ("chat", "...ChatParts"), &arguments, limit).await?;
    let last = messages.first().map_or(json!("0"), |newest| newest["position"].clone());
    messages.reverse();
    report_list(globals, messages, view::chat, "No messages. `flightdeck team post TEXT` writes one.")?;
    if !follow {
        return Ok(());
    }
    let subscription =
        "subscription($project: String, $after: Position) { chat(project: $project, after: $after) { ...ChatParts } }";
    let variables = json!({ "project": here(globals)?, "after": last });
    let mut new = client.subscribe(subscription, variables, |message: &Value, variables| {
        variables["after"] = message["position"].clone()
    });
    loop {
        report(globals, &new.next().await?, |message: &Message| format!("\n{}", view::message(message)))?;
    }
}

impl Repository {
    async fn run(self, globals: &Globals, client: &Client) -> Outcome {
        let (project, selection) = (here(globals)?, "repositories { name projectId }");
        let change = match self {
            Self::List => None,
            Self::Add { name, dir } => Some(json!({ "project": project, "name": name, "path": api_path(&dir)? })),
            Self::Remove { name } => Some(json!({ "project": project, "name": name })),
        };
        if let Some(input) = change {
            client.mutate::<Value>("setRepository", input, "position").await?;
        }
        let all = read(globals, client, selection).await?["repositories"].as_array().cloned().unwrap_or_default();
        let names =
            |all: &[crate::reply::team::Named]| Vec::from_iter(all.iter().map(|it| it.name.on_one_line())).join("\n");
        report_list(globals, all, names, "The project has only its own repository.")
    }
}
