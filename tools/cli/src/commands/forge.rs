//! `forge`: connections to GitHub and Gitea, and their rules.

use flightdeck_domain::Code;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::launch::Behaviour;
use super::supervise::{Switch, is_on};
use crate::arguments::{Globals, api_path};
use crate::client::Client;
use crate::failure::{Outcome, Refusal};
use crate::reply::{self, ForgeDelivery, Trigger};
use crate::terminal::{self, TerminalSafe};
use crate::view;

#[derive(clap::Subcommand)]
pub enum Forge {
    /// Save a connection to a repository. What is left out of its address is taken from `origin`
    Add {
        /// A name for it. Its webhook is posted to `/webhooks/NAME`
        name: String,
        /// The API that it speaks
        #[arg(long, ignore_case = true)]
        kind: Option<Kind>,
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

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Kind {
    /// GitHub or GitHub Enterprise
    Github,
    /// Gitea or Forgejo
    #[value(alias = "forgejo")]
    Gitea,
}

#[derive(clap::Args, Serialize)]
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
    #[arg(long = "agent", short, value_name = "AGENT", required_unless_present = "off")]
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

impl Settings {
    fn add_to(self, mut input: Value, client: &Client) -> Value {
        (input["webhookSecret"], input["publishes"]) = (json!(self.webhook_secret), json!(is_on(self.publish)));
        (input["relayFrom"], input["environment"]) = (json!(self.relay_from), client.environment());
        input
    }
}

#[derive(Deserialize)]
struct Changed {
    forge: reply::Forge,
    warnings: Vec<TerminalSafe>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Access {
    repository: TerminalSafe,
    url: TerminalSafe,
    may_push: Option<bool>,
}

impl Forge {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (mutation, input) = match self {
            Self::List => return list(globals, &client).await,
            Self::Show(target) => return target.show(globals, &client).await,
            Self::Check(target) => return target.check(globals, &client).await,
            Self::Deliveries { target, limit } => return target.deliveries(globals, &client, limit).await,
            Self::Add { name, kind, url, repository, token, settings } => {
                let path = api_path(&globals.repo())?;
                let input = json!({ "name": name, "kind": kind, "url": url, "repository": repository, "projectPath": path, "token": token });
                ("addForge", settings.add_to(input, &client))
            }
            Self::Edit { target, token, settings } => {
                ("editForge", settings.add_to(json!({ "forge": target.forge, "token": token }), &client))
            }
            Self::Rule { target, rule } if rule.off => ("removeForgeRule", json!(target)),
            Self::Rule { target, rule } => {
                let mut input = json!({
                    "forge": target.forge, "label": rule.label, "users": rule.users, "agents": rule.agents,
                    "checks": rule.checks, "publishes": rule.pr, "projectPath": api_path(&globals.repo())?,
                });
                rule.behaviour.add_to(&mut input);
                ("setForgeRule", input)
            }
            Self::Remove(target) => ("removeForge", json!(target)),
        };
        let Changed { forge, warnings } = client.mutate(mutation, input, "forge { ...ForgeParts } warnings").await?;
        warnings.iter().for_each(terminal::warn);
        globals.report(&forge, || view::forge::page(&forge, &[]))
    }
}

async fn list(globals: &Globals, client: &Client) -> Outcome {
    let all: Vec<reply::Forge> = client.query("{ forges { ...ForgeParts } }", json!({})).await?;
    if all.is_empty() && !globals.json {
        terminal::note("No connections. `flightdeck forge add` makes one.");
        return Ok(());
    }
    globals.report(&all, || view::forge::list(&all))
}

impl Named {
    async fn find<T: serde::de::DeserializeOwned>(&self, client: &Client, selection: &str) -> Outcome<T> {
        let query = format!("query($forge: String!) {{ forge(name: $forge) {{ {selection} }} }}");
        let message = format!("there is no forge connection `{}`", self.forge);
        let found: Option<T> = client.query(&query, json!(self)).await?;
        Ok(found.ok_or_else(|| Refusal::new(Code::NotFound, message, "`flightdeck forge list` shows them."))?)
    }

    async fn show(self, globals: &Globals, client: &Client) -> Outcome {
        const QUERY: &str = "query($forge: String!, $first: Int, $after: String) { forge(name: $forge) {
            triggers(first: $first, after: $after) {
                nodes { at number user issueId flightId problem { ...ProblemParts } } pageInfo { ...Paging }
            }
        } }";
        let forge: reply::Forge = self.find(client, "...ForgeParts").await?;
        let triggers: Vec<Trigger> = client.pages(QUERY, json!(self), "/triggers").up_to(20).await?;
        let mut whole = json!(forge);
        whole["triggers"] = json!(triggers);
        globals.report(&whole, || view::forge::page(&forge, &triggers))
    }

    async fn check(self, globals: &Globals, client: &Client) -> Outcome {
        #[derive(Deserialize)]
        struct Found {
            access: Access,
        }
        let Found { access } = self.find(client, "access { repository url mayPush }").await?;
        if access.may_push == Some(false) {
            terminal::warn("the token's account cannot write there, so it can only import issues");
        }
        globals.report(&access, || {
            format!("The token reaches {}, at {}", access.repository.on_one_line(), access.url.on_one_line())
        })
    }

    async fn deliveries(self, globals: &Globals, client: &Client, limit: usize) -> Outcome {
        const QUERY: &str = "query($forge: String!, $first: Int, $after: String) { forge(name: $forge) {
            deliveries(first: $first, after: $after) { nodes { id at event action number sender ignored } pageInfo { ...Paging } }
        } }";
        self.find::<Value>(client, "id").await?;
        let all: Vec<ForgeDelivery> = client.pages(QUERY, json!(self), "/deliveries").up_to(limit).await?;
        globals.report(&all, || view::forge::deliveries(&all))
    }
}
