//! `profile list`, `show`, `set` and `delete`.

use cynic::QueryFragment;
use flightdeck_domain::Code;
use flightdeck_domain::conversation::Tool;
use serde::Serialize;
use serde_json::json;
use strum::IntoEnumIterator;

use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Mutation, input_field, missing, mutations, query};
use crate::failure::{Outcome, Refusal};
use crate::reply::Permissions;
use crate::reply::enums::AgentTool;
use crate::terminal::{Table, TerminalSafe, paint};
use crate::{schema, view};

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
    tools: Option<Vec<AgentTool>>,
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
    #[arg(long, value_name = "SETTING", value_parser = RESETTABLE.map(|(flag, _)| flag))]
    reset: Vec<String>,
}

const RESETTABLE: [(&str, &str); 3] = [
    ("instructions", input_field!(SetProfileInput.instructions)),
    ("tools", input_field!(SetProfileInput.tools)),
    ("model", input_field!(SetProfileInput.model)),
];

fn tool(typed: &str) -> Result<AgentTool, String> {
    let known = || {
        Tool::iter()
            .map(|tool| tool.to_string())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let tool = typed
        .trim()
        .to_lowercase()
        .parse::<Tool>()
        .map_err(|_| format!("the tools are {}", known()))?;
    Ok(tool.to_string().to_uppercase().into())
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Profile")]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    description: TerminalSafe,
    built_in: bool,
    instructions: Option<TerminalSafe>,
    tools: Option<Vec<AgentTool>>,
    permissions: Permissions,
    model: Option<TerminalSafe>,
    memory: bool,
}

query!(ProfilesQuery {} => profiles: Vec<Listed>);
query!(ProfileQuery { name: String } => profile(name: $name): Option<Listed>);
mutations! {
    #[derive(cynic::InputObject)]
    set_profile(SetProfileInput {
        name: String, from: Option<String>, description: Option<String>, permissions: Option<Permissions>,
        instructions: Option<String>, tools: Option<Vec<AgentTool>>, model: Option<String>, memory: Option<bool>,
    }) -> "ProfilePayload" { profile: Option<Listed> };
    delete_profile(DeleteProfileInput { name: String }) -> "ProfilePayload" { position: String };
}

impl Profile {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let profile = match self {
            Self::List => {
                let profiles = client.query(ProfilesQuery {}).await?;
                return globals.report(&profiles, || table(&profiles));
            }
            Self::Delete { name } => {
                let position = client
                    .mutate(DeleteProfileInput { name: name.clone() })
                    .await?;
                return globals.report(&json!({ "position": position }), || {
                    format!("Deleted the profile {name}.")
                });
            }
            Self::Show { name } => {
                let found = client.query(ProfileQuery { name: name.clone() }).await?;
                let message = format!("there is no profile `{name}`");
                found.ok_or_else(|| {
                    Refusal::new(
                        Code::NotFound,
                        message,
                        "`flightdeck profile list` shows them.",
                    )
                })?
            }
            Self::Set { name, traits } => client
                .mutate(traits.into_mutation(name)?)
                .await?
                .ok_or_else(|| missing("profile"))?,
        };
        globals.report(&profile, || {
            let instructions = profile
                .instructions
                .as_ref()
                .map(TerminalSafe::to_string)
                .unwrap_or_default();
            view::sections([table(std::slice::from_ref(&profile)), instructions])
        })
    }
}

impl Traits {
    fn into_mutation(self, name: String) -> Outcome<Mutation<Option<Listed>>> {
        let Self {
            from,
            description,
            instructions,
            tools,
            permissions,
            model,
            memory,
            reset,
        } = self;
        let instructions = instructions.map(text_or_stdin).transpose()?;
        let input = SetProfileInput {
            name,
            from,
            description,
            permissions,
            instructions,
            tools,
            model,
            memory,
        };
        let reset = RESETTABLE
            .into_iter()
            .filter(|(flag, _)| reset.iter().any(|it| it == flag));
        Ok(Mutation::from(input).resetting(reset.map(|(_, field)| field)))
    }
}

fn table(profiles: &[Listed]) -> String {
    let mut table = Table::new(["PROFILE", "PERMISSIONS", "MODEL", "TOOLS", "DESCRIPTION"]);
    for it in profiles {
        let origin = if it.built_in {
            paint::faint(" (built in)")
        } else {
            String::new()
        };
        table.row([
            paint::strong(&it.name),
            it.permissions.to_string(),
            it.model
                .as_ref()
                .map_or_else(|| paint::faint("any"), TerminalSafe::on_one_line),
            it.tools.as_ref().map_or_else(
                || paint::faint("all"),
                |tools| Vec::from_iter(tools.iter().map(view::lowercase)).join(","),
            ),
            it.description.on_one_line() + &origin,
        ]);
    }
    table.whole()
}
