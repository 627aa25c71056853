//! `memory settings` and `memory study`.

use std::time::Duration;

use super::report;
use crate::arguments::Globals;
use crate::client::{Client, Mutation, VariableInput, input_field, mutations, query};
use crate::commands::Waiting;
use crate::failure::{Failure, Outcome};
use crate::reply::memory;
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

query!(SettingsQuery {} => memory_settings: memory::Settings);
mutations! {
    #[derive(cynic::InputObject)]
    configure_memory(ConfigureMemoryInput {
        agent: Option<String>, inject: Option<bool>, budget: Option<u16>, distil_after: Option<u16>,
        organise_at: Option<String>, environment: Option<Vec<VariableInput>>,
    }),
    study_memory(StudyMemoryInput {}) -> "MemorySettingsPayload" { position: String };
}

impl Settings {
    pub async fn run(self, globals: &Globals, client: &Client) -> Outcome {
        let Self {
            agent,
            no_agent,
            inject,
            budget,
            distil_after,
            organise_at,
        } = self;
        let sets_agent = agent.is_some() || no_agent;
        if sets_agent
            || inject.is_some()
            || budget.is_some()
            || distil_after.is_some()
            || organise_at.is_some()
        {
            let environment = client.environment().filter(|_| sets_agent);
            let input = ConfigureMemoryInput {
                agent,
                inject,
                budget,
                distil_after,
                organise_at,
                environment,
            };
            let reset = no_agent.then_some(input_field!(ConfigureMemoryInput.agent));
            client
                .mutate(Mutation::from(input).resetting(reset))
                .await?;
        }
        report(
            globals,
            &client.query(SettingsQuery {}).await?,
            view::settings,
        )
    }
}

pub async fn study(globals: &Globals, client: &Client, waiting: &Waiting) -> Outcome {
    client.mutate(StudyMemoryInput {}).await?;
    let mut settings = client.query(SettingsQuery {}).await?;
    while !waiting.detach && settings.has_work && settings.retries_at.is_none() {
        tokio::time::sleep(BETWEEN_LOOKS).await;
        settings = client.query(SettingsQuery {}).await?;
    }
    report(globals, &settings, view::settings)?;
    if settings.retries_at.is_none() {
        Ok(())
    } else {
        Err(Failure::Reported)
    }
}
