//! The one way from a role's work to the base: a person makes a delivery the attempt of a new Flight, which is then
//! checked, reviewed, accepted and landed as any other.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::Problem;
use flightdeck_domain::team::Role;
use flightdeck_domain::token::Scope;
use serde::Serialize;

use crate::flight::{FlightLaunch, Forking, LaunchChecks, LaunchOptions, Launched, Source};
use crate::log::Done;
use crate::{App, Caller, Result};

#[derive(Serialize)]
pub struct Adoption {
    /// For any later turn. `None` is that of the role which delivered it.
    pub agent: Option<String>,
    pub title: Option<String>,
    /// `None` is the one that it builds on.
    pub base_branch: Option<String>,
    pub oversight: LaunchChecks,
    #[serde(skip)]
    pub environment: Environment,
}

impl App {
    /// No agent is run for it.
    pub async fn adopt_delivery(&self, caller: &Caller, typed: &str, wish: Adoption) -> Result<Done<Launched>> {
        let origin = caller.origin(Scope::Operate, "adoptDelivery", &(typed, &wish))?;
        if let Some(done) = self.recall_launch(&origin).await? {
            return Ok(done);
        }
        let row = self.delivery_row(&caller.actor, typed).await?;
        let (parcel, mut agent, mut environment) = (&row.parcel, wish.agent, wish.environment);
        if let Some(role) = &parcel.role {
            agent = agent.or(Some(self.whole_text(&self.log.row::<Role>(role).await?.settings.agent).await?));
            environment = self.environment_store.get(role.as_str()).await?.under(&environment);
        }
        let missing = || {
            Problem::invalid(
                "no role made that delivery",
                "name the agent that is to mend it if need be, with `--agent`.",
            )
        };
        let crew = LaunchOptions {
            agents: vec![agent.ok_or_else(missing)?],
            base_branch: wish.base_branch.or(Some(parcel.base_branch.clone())),
            environment,
            ..LaunchOptions::default()
        };
        let summary = self.whole_text(&parcel.summary).await?;
        let prompt = format!(
            "{summary}\n\nDelivered by {} as {}, commit {}.",
            parcel.author, parcel.short_id, parcel.result.commit
        );
        let recap =
            self.texts.keep(format!("The files hold work that was done in another session:\n\n{prompt}")).await?;
        let forking =
            Forking { source: Source::Delivery(row.id(), parcel.short_id.clone()), seed: parcel.result.clone(), recap };
        let project_path = self.folder_of(&parcel.repository).await?.path;
        let launch =
            FlightLaunch { prompt, project_path, title: wish.title, priority: None, crew, oversight: wish.oversight };
        self.launch_from(origin, launch, (None, Some(forking)))
            .await
            .map_err(|problem| problem.prevents("adopt", &parcel.short_id))
    }
}
