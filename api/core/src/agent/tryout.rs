//! Has an agent do one tiny task with the user's real account, to see that all of it works.

use std::collections::BTreeMap;
use std::time::Duration;

use flightdeck_adapters::agent::PAID_BY;
use flightdeck_adapters::host::{Environment, Exec};
use flightdeck_adapters::store::EventFilter;
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::{Answer, Conversation, ConversationState, Permissions};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, ConversationId, FailureCategory, Problem, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result, internal};
use flightdeck_projections::Shared;
use flightdeck_projections::conversation::ConversationRows;
use flightdeck_projections::transcript::{Entry, EntryKind};

use crate::Core;
use crate::conversation::{
    NewConversation, Response, answer_request, conversation_rows, discard_conversation, name_of,
    open_conversation, transcript,
};
use crate::flight::LaunchOptions;
use crate::project::path_text;

const TASK: &str = "This is a test of your tools. Read word.txt. Write its one word to a new file, answer.txt, with your \
    tool for editing files. Run the command `wc -c answer.txt`. Then say that you are done.";
const DENIAL: &str = "Use only the tools and the command that the task names.";
const WORD: &str = "cormorant";
const MAKE_REPOSITORY: &str = r#"git init -q -b main && echo "$1" >word.txt && git add word.txt &&
    { git diff --cached --quiet || git -c user.name=Flightdeck -c user.email=flightdeck@localhost commit -qm Word; }"#;
const PATIENCE: Duration = Duration::from_secs(240);
const MOST_ENTRIES: usize = 500;

/// How an agent did at its tiny task.
pub struct Tryout {
    pub conversation: Shared<Conversation>,
    pub payer: String,
    /// Each tool that it called, and whether a call succeeded.
    pub tools: BTreeMap<String, bool>,
    /// Why the task was not done.
    pub problem: Option<Problem>,
}

/// It returns when the agent has ended. The transcript and the cost stay, as those of a discarded conversation.
#[boxed]
pub async fn try_agent(
    core: &Core,
    caller: &Caller,
    agent: String,
    environment: Environment,
) -> Result<Done<Tryout>> {
    let origin = caller.origin(Scope::Operate, "testAgent", &agent)?;
    let id = match core.log.previous_reply::<ConversationId>(&origin).await? {
        Some(done) => done.reply,
        None => {
            let launch_options = LaunchOptions {
                agents: vec![agent],
                permissions: Some(Permissions::Ask),
                environment,
                ..LaunchOptions::default()
            };
            let title = Some("Test of the agent".into());
            let project_path = scratch_repository(core).await?;
            let new = NewConversation {
                text: TASK.into(),
                title,
                project_path,
                worktree: true,
                flight: None,
                session: None,
                launch_options,
            };
            open_conversation(core, origin, new, None).await?.0.reply
        }
    };
    // A client that leaves must not leave the agent waiting for an answer.
    let core = core.clone();
    let caller = Caller::new(caller.actor.clone(), None);
    tokio::spawn(async move { see_through(&core, &caller, &id).await })
        .await
        .map_err(internal)?
}

async fn scratch_repository(core: &Core) -> Result<String> {
    let host = &core.hosts.machine;
    let folder = core.data.root().join("agent-test");
    host.create_folder(&folder).await?;
    let plain = host
        .environment()
        .clone()
        .with("GIT_CONFIG_GLOBAL", "/dev/null")
        .with("GIT_CONFIG_NOSYSTEM", "1");
    let args = ["-c", MAKE_REPOSITORY, "sh", WORD].map(Into::into).into();
    // If this fails, the launch says what the folder lacks.
    host.exec(Exec {
        args,
        ..Exec::new("/bin/sh", &folder, plain)
    })
    .await?;
    path_text(folder)
}

async fn see_through(core: &Core, caller: &Caller, id: &ConversationId) -> Result<Done<Tryout>> {
    let ended = tokio::time::timeout(PATIENCE, until_at_rest(core, caller, id))
        .await
        .ok()
        .transpose()?;
    let rows = conversation_rows(&core.log, id.as_str()).await?;
    let name = name_of(&core.log, &rows.conversation).await?;
    let failed = |why: &str| {
        Some(Problem::new(
            Code::AgentFailed,
            why,
            format!("`flightdeck logs {name}` shows what it did."),
        ))
    };
    let answer = match rows.folder() {
        Some(folder) => core
            .hosts
            .machine
            .read(format!("{folder}/answer.txt").as_ref())
            .await?
            .unwrap_or_default(),
        None => Vec::new(),
    };
    let entries = transcript(&core.log, id, EventFilter::default(), MOST_ENTRIES).await?;
    let problem = match standing(&rows) {
        _ if ended.is_none() => failed("it did not end within four minutes"),
        ConversationState::Failed(failure) if failure.category == FailureCategory::Auth => {
            let hint = "sign in to the agent or export a valid key, then test it again.".into();
            Some(Problem {
                hint,
                ..failure.problem.clone()
            })
        }
        ConversationState::Failed(failure) => Some(Problem {
            hint: format!("mend that, then test it again. `flightdeck logs {name}` shows more.")
                .as_str()
                .into(),
            ..failure.problem.clone()
        }),
        _ if String::from_utf8_lossy(&answer).contains(WORD) => None,
        _ if entries.iter().any(|it| it.text.inline().contains(DENIAL)) => failed(
            "it asked for a command that the task does not name, which was denied, and did not finish",
        ),
        _ => failed("it ended without writing the word to answer.txt"),
    };
    let done = discard_conversation(core, caller, id.as_str()).await?;
    let payer = payer(&rows.conversation, &entries);
    Ok(done.with(Tryout {
        conversation: rows.conversation.clone(),
        payer,
        tools: tools(&entries),
        problem,
    }))
}

/// The task needs nothing that asks, so whatever does is denied.
async fn until_at_rest(core: &Core, caller: &Caller, id: &ConversationId) -> Result<()> {
    loop {
        let mut watch = core.log.watch();
        let rows = conversation_rows(&core.log, id.as_str()).await?;
        for prompt in &rows.conversation.requests.prompts {
            let reason = Some(DENIAL.into());
            let _ = answer_request(
                core,
                caller,
                prompt.id.as_str(),
                Response::Permission {
                    answer: Answer::Deny,
                    reason,
                },
            )
            .await;
        }
        if !matches!(
            standing(&rows),
            ConversationState::Queued
                | ConversationState::Provisioning
                | ConversationState::Running
        ) {
            return Ok(());
        }
        watch.until(|_| true).await;
    }
}

fn standing(rows: &ConversationRows) -> ConversationState {
    rows.conversation
        .standing(rows.worktree.as_ref().map(|row| &row.view))
}

fn payer(conversation: &Conversation, entries: &[Entry]) -> String {
    let agent = &conversation.terms.agent;
    let notices = entries
        .iter()
        .filter(|entry| entry.kind == EntryKind::Notice);
    match (
        &agent.driver,
        notices
            .filter_map(|entry| entry.text.inline().strip_prefix(PAID_BY))
            .next(),
    ) {
        (_, Some(told)) => told.trim().into(),
        (DriverChoice::Api(endpoint), _) => match &endpoint.key {
            Some(key) => format!("the API key in {key}, at {}", endpoint.base_url.inline()),
            None => format!("no key, at {}", endpoint.base_url.inline()),
        },
        _ if agent.subscription || conversation.quota.is_some() => {
            "the subscription that its CLI is signed in to".into()
        }
        // A subscription reports its quota with every reply.
        (DriverChoice::Codex { .. }, _) if conversation.usage().output_tokens > 0 => {
            "the API key that Codex is set up with, and no subscription".into()
        }
        _ => "the account or the key that its CLI is set up with".into(),
    }
}

fn tools(entries: &[Entry]) -> BTreeMap<String, bool> {
    let mut tools = BTreeMap::new();
    for call in entries
        .iter()
        .filter(|entry| entry.kind == EntryKind::ToolCall)
    {
        let is_success = |it: &Entry| {
            it.kind == EntryKind::ToolResult && it.reference == call.reference && !it.failed
        };
        *tools
            .entry(call.tool.clone().unwrap_or_default())
            .or_default() |= entries.iter().any(is_success);
    }
    tools
}
