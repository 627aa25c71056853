//! `memory settings` and `memory study`.

use std::time::Duration;

use serde_json::{Value, json};

use super::report;
use crate::arguments::Globals;
use crate::client::Client;
use crate::commands::Waiting;
use crate::failure::{Failure, Outcome};
use crate::reply::memory::SETTINGS;
use crate::view::memory as view;

const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Settings {
    /// The agent that writes summaries, distils patterns and organises global memory, at a cost. It gets this shell's environment
    #[arg(long, short, conflicts_with = "no_agent")]
    agent: Option<String>,
    /// Ask no model anything. Flights still leave lessons from their facts
    #[arg(long)]
    no_agent: bool,
    /// Whether agents get a brief
    #[arg(long, value_name = "on|off", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    inject: Option<bool>,
    /// The most characters in a brief: 400 to 4000
    #[arg(long, value_name = "NUMBER")]
    budget: Option<u16>,
    /// How many new summaries in a project are distilled together: 1 to 20
    #[arg(long, value_name = "NUMBER")]
    distil_after: Option<u16>,
    /// When global memory is organised each day, in UTC
    #[arg(long, value_name = "HH:MM")]
    organise_at: Option<String>,
}

async fn read(client: &Client) -> Outcome<Value> {
    Ok(client.query(&format!("{{ memorySettings {{ {SETTINGS} }} }}"), json!({})).await?)
}

impl Settings {
    pub async fn run(self, globals: &Globals, client: &Client) -> Outcome {
        let mut input = json!({
            "inject": self.inject, "budget": self.budget, "distilAfter": self.distil_after, "organiseAt": self.organise_at,
        });
        let sets_agent = self.agent.is_some() || self.no_agent;
        if sets_agent {
            (input["agent"], input["environment"]) = (json!(self.agent), client.environment());
        }
        if sets_agent || input.as_object().is_some_and(|fields| !fields.values().all(Value::is_null)) {
            client.mutate::<Value>("configureMemory", input, "position").await?;
        }
        report(globals, &read(client).await?, view::settings)
    }
}

pub async fn study(globals: &Globals, client: &Client, waiting: &Waiting) -> Outcome {
    client.mutate::<Value>("studyMemory", json!({}), "position").await?;
    let mut settings = read(client).await?;
    while !waiting.detach && settings["hasWork"] == true && settings["retriesAt"].is_null() {
        tokio::time::sleep(BETWEEN_LOOKS).await;
        settings = read(client).await?;
    }
    report(globals, &settings, view::settings)?;
    if settings["retriesAt"].is_null() { Ok(()) } else { Err(Failure::Reported) }
}
