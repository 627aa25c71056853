//! `rule list`, `add` and `remove`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::arguments::{Globals, api_path};
use crate::failure::Outcome;
use crate::terminal::{Table, TerminalSafe};

const FIELDS: &str = "id kind allows scope within";

#[derive(clap::Subcommand)]
pub enum Rule {
    /// List the rules of this project and of its Flights
    List,
    /// Allow the commands that begin with some words, or a host, in this project
    Add {
        /// Those words, in quotes, such as "npm test"
        #[arg(required_unless_present = "host", conflicts_with = "host")]
        command: Option<String>,
        /// A host for the sandbox: NAME, *.NAME or NAME:PORT
        #[arg(long)]
        host: Option<String>,
        /// Only in this Flight
        #[arg(long, value_name = "ID")]
        flight: Option<String>,
    },
    /// Remove a rule
    Remove {
        /// Its id
        id: String,
    },
}

#[derive(Serialize, Deserialize)]
struct Listed {
    id: String,
    kind: String,
    allows: TerminalSafe,
    scope: String,
    within: TerminalSafe,
}

impl Rule {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, path) = (globals.connect().await?, api_path(&globals.repo())?);
        match self {
            Self::List => {
                let query = format!("query($path: String) {{ rules(projectPath: $path) {{ {FIELDS} }} }}");
                let rules: Vec<Listed> = client.query(&query, json!({ "path": path })).await?;
                globals.report(&rules, || {
                    if rules.is_empty() { "This project has no rules.".into() } else { table(&rules) }
                })
            }
            Self::Add { command, host, flight } => {
                let input = json!({ "projectPath": flight.is_none().then_some(path), "flightId": flight, "command": command, "host": host });
                let rule: Listed = client.mutate_for("addRule", input, &format!("rule {{ {FIELDS} }}")).await?;
                globals.report(&rule, || table(std::slice::from_ref(&rule)))
            }
            Self::Remove { id } => {
                let removed: Value = client.mutate("removeRule", json!({ "id": id }), "position").await?;
                globals.report(&removed, || "Removed the rule.".into())
            }
        }
    }
}

fn table(rules: &[Listed]) -> String {
    let mut table = Table::new(["RULE", "IN", "KIND", "ALLOWS"]);
    for rule in rules {
        table.row([rule.id.clone(), rule.within.on_one_line(), rule.kind.to_lowercase(), rule.allows.on_one_line()]);
    }
    table.whole()
}
