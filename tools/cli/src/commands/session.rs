//! `session list`.

use cynic::QueryFragment;
use serde::Serialize;

use crate::arguments::{Globals, api_path};
use crate::client::{VariableInput, query};
use crate::failure::Outcome;
use crate::schema;
use crate::terminal::{Table, TerminalSafe};

#[derive(clap::Subcommand)]
pub enum Session {
    /// List the sessions that were begun in this folder, the newest first
    List {
        /// Only this agent's, such as `claude` or `codex`
        #[arg(long, short)]
        agent: Option<String>,
    },
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "NativeSession")]
#[serde(rename_all = "camelCase")]
struct Listed {
    session_id: TerminalSafe,
    agent: TerminalSafe,
    started_at: TerminalSafe,
    title: TerminalSafe,
}

query! {
    SessionsQuery { path: String, agent: Option<String>, environment: Option<Vec<VariableInput>> } =>
    native_sessions(projectPath: $path, agent: $agent, environment: $environment): Vec<Listed>
}

impl Session {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let Self::List { agent } = self;
        let path = api_path(globals.repo.as_deref().unwrap_or(".".as_ref()))?;
        let client = globals.connect().await?;
        let sessions = client
            .query(SessionsQuery {
                path: path.clone(),
                agent,
                environment: client.environment(),
            })
            .await?;
        globals.report(&sessions, || {
            if sessions.is_empty() {
                return format!(
                    "No sessions were begun in {}.",
                    TerminalSafe::from(path.as_str()).on_one_line()
                );
            }
            let mut table = Table::new(["SESSION", "AGENT", "STARTED", "FIRST MESSAGE"]);
            for Listed {
                session_id,
                agent,
                started_at,
                title,
            } in &sessions
            {
                table.row([session_id, agent, started_at, title].map(TerminalSafe::on_one_line));
            }
            table.whole()
        })
    }
}
