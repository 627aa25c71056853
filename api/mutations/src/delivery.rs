//! Mutations on deliveries.

use async_graphql::{Context, ID, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_core::flight::LaunchChecks;
use flightdeck_domain::team;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::team::Delivery;
use flightdeck_schema::{Result, app};
use flightdeck_team::{Adoption, DeliverInput, adopt_delivery, make_delivery};

use crate::launch::{LaunchPayload, gate_input};
use crate::{caller, input, payload};

input! {
    /// A delivery to make an attempt of.
    struct AdoptDeliveryInput {
        /// The delivery.
        delivery_id: ID,
        /// The Flight's title, and the message of its landing. The default is the summary's first line.
        title: Option<String>,
        /// The branch to land it on. The default is the one that it builds on.
        base_branch: Option<String>,
        /// For any later turn. The default is that of the role which made the delivery.
        agent: Option<String>,
        /// Shell lines that it must pass, besides those of `flightdeck.toml`.
        checks: Option<Vec<String>>,
        /// The absolute path of the folder in the checkout that `checks` are to run in. The default is the top.
        check_folder: Option<String>,
        /// Agents that must each pass it before it can be accepted.
        reviewers: Option<Vec<String>>,
        /// What the reviewers hold it to.
        criteria: Option<Vec<String>>,
        /// Laid over the role's, for its commands. They are never logged.
        #[graphql(secret)]
        environment: Environment,
    }
}

payload! {
    /// A delivery that was made.
    struct DeliveryPayload {
        /// The delivery.
        delivery: Delivery,
    }
}

#[derive(Default)]
pub struct DeliveryMutations;

#[Object]
impl DeliveryMutations {
    /// Fixes a commit, so that it can be handed off. A role may do this for its own work.
    async fn deliver(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The work.")] input: DeliverInput,
    ) -> Result<DeliveryPayload> {
        let done = make_delivery(
            &app(context).core,
            &caller(context, input.idempotency_key.clone())?,
            input,
        )
        .await?;
        let delivery = Delivery(
            app(context)
                .log()
                .row::<team::Delivery>(&done.reply)
                .await?,
        );
        Ok(DeliveryPayload {
            delivery,
            position: Position(done.position),
        })
    }

    /// Makes a Flight whose one attempt has the delivery for its result, and runs no agent. It is checked and reviewed
    /// as any attempt is, and lands only once it has been accepted. No role's token can do this.
    async fn adopt_delivery(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The delivery.")] input: AdoptDeliveryInput,
    ) -> Result<LaunchPayload> {
        let launch_checks = LaunchChecks {
            checks: input.checks.unwrap_or_default(),
            check_folder: input.check_folder,
            gate: gate_input(input.reviewers, input.criteria),
            ..LaunchChecks::default()
        };
        let asked = Adoption {
            agent: input.agent,
            title: input.title,
            base_branch: input.base_branch,
            launch_checks,
            environment: input.environment,
        };
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        LaunchPayload::of(
            app,
            adopt_delivery(&app.core, &caller, &input.delivery_id, asked).await?,
        )
        .await
    }
}
