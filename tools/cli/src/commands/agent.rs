//! `agent list` and `agent set`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::arguments::{Globals, api_path};
use crate::client::Client;
use crate::failure::{Outcome, Refusal};
use crate::terminal::{self, Inert, Table, paint};

const FIELDS: &str = "name title program model installedAt";

#[derive(clap::Subcommand)]
pub enum Agent {
    /// Show each agent's program and model, and where it is installed. No agent is run
    List,
    /// Set the program or the default model of an agent
    Set {
        /// The agent, such as `claude`
        name: String,
        #[command(flatten)]
        changes: Changes,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Changes {
    /// A path, or a name to find on PATH
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::ExecutablePath)]
    program: Option<String>,
    /// The model for launches that name none
    #[arg(long)]
    model: Option<String>,
    /// Go back to the usual program
    #[arg(long, conflicts_with = "program")]
    reset_program: bool,
    /// Leave the choice of model to the agent again
    #[arg(long, conflicts_with = "model")]
    reset_model: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listed {
    pub name: String,
    title: String,
    pub program: Inert,
    model: Option<Inert>,
    pub installed_at: Option<Inert>,
}

impl Agent {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let Self::Set { name, changes } = self else {
            let agents = all(&client).await?;
            return globals.report(&agents, || table(&agents));
        };
        let mut input = json!({ "name": name });
        let program = changes.program.map(|it| if it.contains('/') { api_path(it.as_ref()) } else { Ok(it) });
        for (field, value, reset) in
            [("program", program.transpose()?, changes.reset_program), ("model", changes.model, changes.reset_model)]
        {
            // A field that is left out is kept, and a null one is reset.
            if value.is_some() || reset {
                input[field] = Value::from(value);
            }
        }
        let set: Listed = client.mutate_for("configureAgent", input, &format!("agent {{ {FIELDS} }}")).await?;
        // The payload looks on the server's PATH, and a launch from here would look on ours.
        let agent = all(&client).await?.into_iter().find(|agent| agent.name == set.name).unwrap_or(set);
        if agent.installed_at.is_none() {
            terminal::warn(format!("`{}` was not found, so a launch would be refused", agent.program));
        }
        globals.report(&agent, || table(std::slice::from_ref(&agent)))
    }
}

pub(super) async fn all(client: &Client) -> Result<Vec<Listed>, Refusal> {
    let query = format!("query($environment: [VariableInput!]) {{ agents(environment: $environment) {{ {FIELDS} }} }}");
    client.query(&query, json!({ "environment": client.environment() })).await
}

fn table(agents: &[Listed]) -> String {
    let mut table = Table::new(["AGENT", "TITLE", "MODEL", "PROGRAM"]);
    for agent in agents {
        let missing = || format!("{} {}", agent.program.on_one_line(), paint::bad("(not found)"));
        table.row([
            paint::strong(&agent.name),
            agent.title.clone(),
            agent.model.as_ref().map_or_else(|| paint::faint("default"), Inert::on_one_line),
            agent.installed_at.as_ref().map_or_else(missing, Inert::on_one_line),
        ]);
    }
    table.whole()
}
