//! `profile list`, `show`, `set` and `delete`.

use flightdeck_domain::Code;
use flightdeck_domain::conversation::Tool;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use crate::arguments::{Globals, text_or_stdin};
use crate::failure::{Outcome, Refusal};
use crate::reply::Permissions;
use crate::terminal::{Table, TerminalSafe, paint};
use crate::view;

const FIELDS: &str = "name description builtIn instructions tools permissions model memory";

#[derive(clap::Subcommand)]
pub enum Profile {
    /// List the profiles, the built-in ones first
    List,
    /// Show a profile with its instructions
    Show {
        /// The profile, such as `scout`
        name: String,
    },
    /// Make or change a profile. What is not given stays as it is
    Set {
        /// Up to 40 letters, digits, `-` and `_`
        name: String,
        #[command(flatten)]
        traits: Box<Traits>,
    },
    /// Delete a profile. Conversations that started with it keep its settings
    Delete {
        /// The profile
        name: String,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Traits {
    /// Start from a copy of this profile
    #[arg(long, value_name = "PROFILE")]
    from: Option<String>,
    /// What it is for. The agent does not see this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Added to the agent's system prompt. `-` reads it from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    instructions: Option<String>,
    /// The only tools that the agent may use, with commas between them, such as `read_file,grep`
    #[arg(long, value_delimiter = ',', value_parser = tool)]
    tools: Option<Vec<String>>,
    /// When the agent must ask, unless a launch says otherwise
    #[arg(long, value_name = "MODE", ignore_case = true)]
    permissions: Option<Permissions>,
    /// A model that is used in place of the one that a launch chooses
    #[arg(long)]
    model: Option<String>,
    /// Whether its agents get a brief from the project's memory
    #[arg(long, value_name = "on|off", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    memory: Option<bool>,
    /// Go back to no instructions, all tools, or the launch's model
    #[arg(long, value_name = "SETTING", value_parser = ["instructions", "tools", "model"])]
    reset: Vec<String>,
}

/// Reads a tool's name, and gives it as the API spells it.
fn tool(typed: &str) -> Result<String, String> {
    let known = || Tool::iter().map(|tool| tool.to_string()).collect::<Vec<_>>().join(", ");
    let tool = typed.trim().to_lowercase().parse::<Tool>().map_err(|_| format!("the tools are {}", known()))?;
    Ok(tool.to_string().to_uppercase())
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    description: TerminalSafe,
    built_in: bool,
    instructions: Option<TerminalSafe>,
    tools: Option<Vec<String>>,
    permissions: Permissions,
    model: Option<TerminalSafe>,
    memory: bool,
}

impl Profile {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let profile: Listed = match self {
            Self::List => {
                let profiles: Vec<Listed> = client.query(&format!("{{ profiles {{ {FIELDS} }} }}"), json!({})).await?;
                return globals.report(&profiles, || table(&profiles));
            }
            Self::Delete { name } => {
                let deleted: Value = client.mutate("deleteProfile", json!({ "name": name }), "position").await?;
                return globals.report(&deleted, || format!("Deleted the profile {name}."));
            }
            Self::Show { name } => {
                let query = format!("query($name: String!) {{ profile(name: $name) {{ {FIELDS} }} }}");
                let found: Option<Listed> = client.query(&query, json!({ "name": name })).await?;
                let message = format!("there is no profile `{name}`");
                found.ok_or_else(|| Refusal::new(Code::NotFound, message, "`flightdeck profile list` shows them."))?
            }
            Self::Set { name, traits } => {
                client.mutate_for("setProfile", traits.into_input(&name)?, &format!("profile {{ {FIELDS} }}")).await?
            }
        };
        globals.report(&profile, || {
            let instructions = profile.instructions.as_ref().map(TerminalSafe::to_string).unwrap_or_default();
            view::sections([table(std::slice::from_ref(&profile)), instructions])
        })
    }
}

impl Traits {
    /// A field that is left out is kept, and a null one is reset.
    fn into_input(self, name: &str) -> Outcome<Value> {
        let mut input = json!({ "name": name, "from": self.from, "description": self.description, "permissions": self.permissions });
        for (field, value) in [
            ("instructions", json!(self.instructions.map(text_or_stdin).transpose()?)),
            ("tools", json!(self.tools)),
            ("model", json!(self.model)),
            ("memory", json!(self.memory)),
        ] {
            if !value.is_null() || self.reset.iter().any(|reset| reset == field) {
                input[field] = value;
            }
        }
        Ok(input)
    }
}

fn table(profiles: &[Listed]) -> String {
    let mut table = Table::new(["PROFILE", "PERMISSIONS", "MODEL", "TOOLS", "DESCRIPTION"]);
    for it in profiles {
        let origin = if it.built_in { paint::faint(" (built in)") } else { String::new() };
        table.row([
            paint::strong(&it.name),
            it.permissions.to_string(),
            it.model.as_ref().map_or_else(|| paint::faint("any"), TerminalSafe::on_one_line),
            it.tools.as_ref().map_or_else(|| paint::faint("all"), |tools| tools.join(",").to_lowercase()),
            it.description.on_one_line() + &origin,
        ]);
    }
    table.whole()
}
