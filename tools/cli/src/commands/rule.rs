//! `rule list`, `add` and `remove`.

use cynic::QueryFragment;
use serde::Serialize;
use serde_json::json;

use crate::arguments::{Globals, api_path};
use crate::client::{mutations, query};
use crate::failure::Outcome;
use crate::reply::enums::{RuleKind, RuleScope};
use crate::schema;
use crate::terminal::{Table, TerminalSafe};
use crate::view::lowercase;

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

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Rule")]
struct Listed {
    id: String,
    kind: RuleKind,
    allows: TerminalSafe,
    scope: RuleScope,
    within: TerminalSafe,
}

query!(RulesQuery { path: String } => rules(projectPath: $path): Vec<Listed>);
mutations! {
    #[derive(cynic::InputObject)]
    add_rule(AddRuleInput {
        project_path: Option<String>, flight_id: Option<String>, command: Option<String>, host: Option<String>,
    }) -> "RulePayload" { rule: Listed };
    remove_rule(RemoveRuleInput { id: String }) -> "RemoveRulePayload" { position: String };
}

impl Rule {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let path = api_path(&globals.repo())?;
        match self {
            Self::List => {
                let rules = client.query(RulesQuery { path }).await?;
                globals.report(&rules, || {
                    if rules.is_empty() {
                        "This project has no rules.".into()
                    } else {
                        table(&rules)
                    }
                })
            }
            Self::Add {
                command,
                host,
                flight,
            } => {
                let project_path = flight.is_none().then_some(path);
                let rule = client
                    .mutate(AddRuleInput {
                        project_path,
                        flight_id: flight,
                        command,
                        host,
                    })
                    .await?;
                globals.report(&rule, || table(std::slice::from_ref(&rule)))
            }
            Self::Remove { id } => {
                let position = client.mutate(RemoveRuleInput { id }).await?;
                globals.report(&json!({ "position": position }), || {
                    "Removed the rule.".into()
                })
            }
        }
    }
}

fn table(rules: &[Listed]) -> String {
    let mut table = Table::new(["RULE", "IN", "KIND", "ALLOWS"]);
    for rule in rules {
        table.row([
            rule.id.clone(),
            rule.within.on_one_line(),
            lowercase(&rule.kind),
            rule.allows.on_one_line(),
        ]);
    }
    table.whole()
}
