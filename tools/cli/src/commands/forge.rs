//! `forge`: connections to GitHub and Gitea, and their rules.

use cynic::QueryFragment;
use flightdeck_domain::Code;
use serde::Serialize;
use serde_json::json;

use super::launch::Behaviour;
use super::supervise::{Switch, is_on};
use crate::arguments::{Globals, api_path};
use crate::client::{Client, Mutation, VariableInput, mutations, paged_query, query};
use crate::failure::{Outcome, Refusal};
use crate::reply::enums::ForgeKind;
use crate::reply::{self, ForgeDelivery, Permissions, Trigger};
use crate::terminal::{self, TerminalSafe};
use crate::{schema, view};

#[derive(clap::Subcommand)]
pub enum Forge {
    /// Save a connection to a repository. What is left out of its address is taken from `origin`
    Add {
        /// A name for it. Its webhook is posted to `/webhooks/NAME`
        name: String,
        /// The API that it speaks
        #[arg(long, ignore_case = true)]
        kind: Option<ForgeKind>,
        /// The root of that API, such as https://api.github.com or https://git.example.com/api/v1
        #[arg(long, value_name = "API_URL")]
        url: Option<String>,
        /// The repository
        #[arg(long, value_name = "OWNER/NAME")]
        repository: Option<String>,
        /// `env:NAME`, or `file:PATH` on the server
        #[arg(long, value_name = "REF")]
        token: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// List the connections
    List,
    /// Show a connection, its rule, and the latest launches by that
    Show(Named),
    /// Ask the forge whether the token works. Exits 1 if it does not
    Check(Named),
    /// Change a connection's secrets or settings, and retry at once whatever failed on it
    Edit {
        #[command(flatten)]
        target: Named,
        /// `env:NAME`, or `file:PATH` on the server
        #[arg(long, value_name = "REF")]
        token: Option<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Launch a Flight in this repository whenever a permitted user puts a label on an issue
    Rule {
        #[command(flatten)]
        target: Named,
        #[command(flatten)]
        rule: Box<Terms>,
    },
    /// Show what its webhook has delivered, newest first
    Deliveries {
        #[command(flatten)]
        target: Named,
        /// How many
        #[arg(long, short = 'n', value_name = "N", default_value = "20")]
        limit: usize,
    },
    /// Stop its mirrors and forget its secrets. Nothing changes on the forge
    Remove(Named),
}

#[derive(clap::Args)]
pub struct Named {
    /// The connection's name
    #[arg(value_name = "NAME")]
    forge: String,
}

#[derive(clap::Args)]
pub struct Settings {
    /// The secret of the forge's webhook, as a reference too. With none, the forge is only polled
    #[arg(long, value_name = "REF")]
    webhook_secret: Option<String>,
    /// Whether new Flights open draft pull requests unless they are given `--no-pr`
    #[arg(long, value_name = "SWITCH")]
    publish: Option<Switch>,
    /// An account whose review comments go to the agent by themselves. Give it once for each, or `''` for none
    #[arg(long, value_name = "USER")]
    relay_from: Option<Vec<String>>,
}

#[derive(clap::Args)]
pub struct Terms {
    /// The label
    #[arg(long, value_name = "NAME", required_unless_present = "off")]
    label: Option<String>,
    /// An account that may put it on. Give it once for each
    #[arg(long = "allow", value_name = "USER", required_unless_present = "off")]
    users: Vec<String>,
    /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`. Give it once for each attempt
    #[arg(
        long = "agent",
        short,
        value_name = "AGENT",
        required_unless_present = "off"
    )]
    agents: Vec<String>,
    /// A shell line that each result must pass, besides those of flightdeck.toml. Give it once for each
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// Open a draft pull request for each result
    #[arg(long)]
    pr: bool,
    #[command(flatten)]
    behaviour: Behaviour,
    /// Remove the rule
    #[arg(long, conflicts_with_all = ["label", "users", "agents", "checks", "pr"])]
    off: bool,
}

#[derive(QueryFragment)]
#[cynic(graphql_type = "ForgePayload")]
struct Changed {
    forge: reply::Forge,
    warnings: Vec<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ForgeAccess")]
#[serde(rename_all = "camelCase")]
struct Access {
    repository: TerminalSafe,
    url: TerminalSafe,
    may_push: Option<bool>,
}

query!(ForgesQuery {} => forges: Vec<reply::Forge>);
query!(ForgeQuery { name: String } => forge(name: $name): Option<reply::Forge>);
query!(IdQuery { name: String } => forge(name: $name) on "Forge" { id: Option<String> });
query!(AccessQuery { name: String } => forge(name: $name) on "Forge" { access: Option<Access> });
paged_query! {
    TriggersQuery { name: String } =>
    forge(name: $name) on "Forge" {
        triggers(first: $first, after: $after) on "TriggerConnection" { nodes: Vec<Trigger> }
    }
}
paged_query! {
    DeliveriesQuery { name: String } =>
    forge(name: $name) on "Forge" {
        deliveries(first: $first, after: $after) on "ForgeDeliveryConnection" { nodes: Vec<ForgeDelivery> }
    }
}
mutations! {
    #[derive(cynic::InputObject)]
    add_forge(AddForgeInput {
        name: String, kind: Option<ForgeKind>, url: Option<String>, repository: Option<String>, project_path: String,
        token: String, webhook_secret: Option<String>, publishes: Option<bool>, relay_from: Option<Vec<String>>,
        environment: Option<Vec<VariableInput>>,
    }),
    edit_forge(EditForgeInput {
        forge: String, token: Option<String>, webhook_secret: Option<String>, publishes: Option<bool>,
        relay_from: Option<Vec<String>>, environment: Option<Vec<VariableInput>>,
    }),
    set_forge_rule(SetForgeRuleInput {
        forge: String, label: String, users: Vec<String>, agents: Vec<String>, checks: Vec<String>, publishes: bool,
        project_path: String, profile: Option<String>, permissions: Option<Permissions>,
    }),
    remove_forge_rule(RemoveForgeRuleInput { forge: String }),
    remove_forge(RemoveForgeInput { forge: String }) -> Changed;
}

impl Forge {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let mutation: Mutation<_> = match self {
            Self::List => return list(globals, &client).await,
            Self::Show(target) => return target.show(globals, &client).await,
            Self::Check(target) => return target.check(globals, &client).await,
            Self::Deliveries { target, limit } => {
                return target.deliveries(globals, &client, limit).await;
            }
            Self::Add {
                name,
                kind,
                url,
                repository,
                token,
                settings,
            } => AddForgeInput {
                name,
                kind,
                url,
                repository,
                project_path: api_path(&globals.repo())?,
                token,
                webhook_secret: settings.webhook_secret,
                publishes: is_on(settings.publish),
                relay_from: settings.relay_from,
                environment: client.environment(),
            }
            .into(),
            Self::Edit {
                target,
                token,
                settings,
            } => EditForgeInput {
                forge: target.forge,
                token,
                webhook_secret: settings.webhook_secret,
                publishes: is_on(settings.publish),
                relay_from: settings.relay_from,
                environment: client.environment(),
            }
            .into(),
            Self::Rule { target, rule } if rule.off => RemoveForgeRuleInput {
                forge: target.forge,
            }
            .into(),
            Self::Rule { target, rule } => SetForgeRuleInput {
                forge: target.forge,
                label: rule.label.unwrap_or_default(),
                users: rule.users,
                agents: rule.agents,
                checks: rule.checks,
                publishes: rule.pr,
                project_path: api_path(&globals.repo())?,
                profile: rule.behaviour.profile,
                permissions: rule.behaviour.permissions,
            }
            .into(),
            Self::Remove(target) => RemoveForgeInput {
                forge: target.forge,
            }
            .into(),
        };
        let Changed { forge, warnings } = client.mutate(mutation).await?;
        warnings.iter().for_each(terminal::warn);
        globals.report(&forge, || view::forge::page(&forge, &[]))
    }
}

async fn list(globals: &Globals, client: &Client) -> Outcome {
    let all = client.query(ForgesQuery {}).await?;
    if all.is_empty() && !globals.json {
        terminal::note("No connections. `flightdeck forge add` makes one.");
        return Ok(());
    }
    globals.report(&all, || view::forge::list(&all))
}

impl Named {
    fn not_found(&self) -> Refusal {
        let message = format!("there is no forge connection `{}`", self.forge);
        Refusal::new(
            Code::NotFound,
            message,
            "`flightdeck forge list` shows them.",
        )
    }

    async fn show(self, globals: &Globals, client: &Client) -> Outcome {
        let forge = client
            .query(ForgeQuery {
                name: self.forge.clone(),
            })
            .await?
            .ok_or_else(|| self.not_found())?;
        let triggers = client
            .pages(TriggersQuery {
                name: self.forge,
                ..Default::default()
            })
            .up_to(20)
            .await?;
        let mut whole = json!(forge);
        whole["triggers"] = json!(triggers);
        globals.report(&whole, || view::forge::page(&forge, &triggers))
    }

    async fn check(self, globals: &Globals, client: &Client) -> Outcome {
        let access = client
            .query(AccessQuery {
                name: self.forge.clone(),
            })
            .await?
            .ok_or_else(|| self.not_found())?;
        if access.may_push == Some(false) {
            terminal::warn("the token's account cannot write there, so it can only import issues");
        }
        globals.report(&access, || {
            format!(
                "The token reaches {}, at {}",
                access.repository.on_one_line(),
                access.url.on_one_line()
            )
        })
    }

    async fn deliveries(self, globals: &Globals, client: &Client, limit: usize) -> Outcome {
        client
            .query(IdQuery {
                name: self.forge.clone(),
            })
            .await?
            .ok_or_else(|| self.not_found())?;
        let all = client
            .pages(DeliveriesQuery {
                name: self.forge,
                ..Default::default()
            })
            .up_to(limit)
            .await?;
        globals.report(&all, || view::forge::deliveries(&all))
    }
}
