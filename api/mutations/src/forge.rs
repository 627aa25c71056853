//! Mutations on forge connections, and the import of their issues.

use async_graphql::{Context, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_app::App;
use flightdeck_domain::forge::ForgeKind;
use flightdeck_domain::{ForgeId, forge};
use flightdeck_integrations::forge::{
    ForgeEdit, ImportIssuesInput, NewForge, SetForgeRuleInput, add_forge, edit_forge,
    import_issues, remove_forge, set_forge_rule,
};
use flightdeck_kernel::log::Done;
use flightdeck_schema::forge::Forge;
use flightdeck_schema::issue::Issue;
use flightdeck_schema::scalar::{Position, int};
use flightdeck_schema::{Result, app};

use crate::{caller, input, inputs_on, payload};

input! {
    /// A repository to connect.
    struct AddForgeInput {
        /// 1 to 64 ASCII letters, digits, `-`, `_` or `.`.
        name: String,
        /// The API that it speaks.
        kind: Option<ForgeKind>,
        /// The root of that API.
        url: Option<String>,
        /// `OWNER/NAME`.
        repository: Option<String>,
        /// A project whose `origin` gives whichever of those three is left out.
        project_path: Option<String>,
        /// `env:NAME` or `file:PATH`.
        token: String,
        /// Likewise. With none, the forge is only polled.
        webhook_secret: Option<String>,
        /// Whether new Flights of its projects publish pull requests unless they say otherwise. The default is no.
        publishes: Option<bool>,
        /// The accounts whose review comments go to the agent by themselves. The default is none.
        relay_from: Option<Vec<String>>,
        /// Where an `env:` reference is looked up before the server's own. Only those variables are kept.
        environment: Environment,
    }
}

inputs_on! {
    forge: "The connection's name or id.";

    /// Changes to a connection. What is left out stays as it is.
    struct EditForgeInput {
        /// `env:NAME` or `file:PATH`.
        token: Option<String>,
        /// Likewise. An empty one takes it away.
        webhook_secret: Option<String>,
        /// Whether new Flights of its projects publish pull requests unless they say otherwise.
        publishes: Option<bool>,
        /// The accounts whose review comments go to the agent by themselves.
        relay_from: Option<Vec<String>>,
        /// Where an `env:` reference is looked up before the server's own. Only those variables are kept.
        environment: Environment,
    }
    /// A connection to remove.
    struct RemoveForgeInput {}
    /// A rule to remove.
    struct RemoveForgeRuleInput {}
}

payload! {
    /// A connection after a change.
    struct ForgePayload {
        /// The connection.
        forge: Forge,
        /// The secrets that cannot be found yet.
        warnings: Vec<String>,
    }
}

payload! {
    /// What an import has made.
    struct ImportIssuesPayload {
        /// The new cards, up to 1,000.
        issues: Vec<Issue>,
        /// How many had been imported before.
        skipped: i32,
        /// How many are left for another call.
        remaining: i32,
    }
}

impl ForgePayload {
    async fn of(app: &App, (done, warnings): (Done<ForgeId>, Vec<String>)) -> Result<Self> {
        let forge = Forge(app.log().row::<forge::Forge>(&done.reply).await?);
        Ok(Self {
            forge,
            warnings,
            position: Position(done.position),
        })
    }
}

#[derive(Default)]
pub struct ForgeMutations;

#[Object]
impl ForgeMutations {
    /// Saves a connection. The forge is not called, so it need not be up. It needs the `ADMIN` scope.
    async fn add_forge(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The connection.")] input: AddForgeInput,
    ) -> Result<ForgePayload> {
        let AddForgeInput {
            name,
            kind,
            url,
            repository,
            project_path,
            token,
            webhook_secret,
            publishes,
            relay_from,
            ..
        } = input;
        let edit = ForgeEdit {
            token: Some(token),
            webhook_secret,
            publishes,
            relay_from,
            environment: input.environment,
        };
        let new = NewForge {
            name,
            kind,
            url,
            repository,
            project_path,
            edit,
        };
        ForgePayload::of(
            app(context),
            add_forge(
                &app(context).core,
                &caller(context, input.idempotency_key)?,
                new,
            )
            .await?,
        )
        .await
    }

    /// Changes a connection's secrets or settings, and has all that failed on it tried at once. It needs the `ADMIN` scope.
    async fn edit_forge(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The changes.")] input: EditForgeInput,
    ) -> Result<ForgePayload> {
        let EditForgeInput {
            forge,
            token,
            webhook_secret,
            publishes,
            relay_from,
            ..
        } = input;
        let app = app(context);
        let edit = ForgeEdit {
            token,
            webhook_secret,
            publishes,
            relay_from,
            environment: input.environment,
        };
        ForgePayload::of(
            app,
            edit_forge(
                &app.core,
                &caller(context, input.idempotency_key)?,
                &forge,
                edit,
            )
            .await?,
        )
        .await
    }

    /// Stops its mirrors, and no longer follows its pull requests. Nothing changes on the forge. It needs the `ADMIN` scope.
    async fn remove_forge(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The connection.")] input: RemoveForgeInput,
    ) -> Result<ForgePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        ForgePayload::of(
            app,
            (
                remove_forge(&app.integrations, &caller, input.forge.0).await?,
                Vec::new(),
            ),
        )
        .await
    }

    /// Has a label launch a Flight. It needs the `ADMIN` scope.
    async fn set_forge_rule(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The rule.")] input: SetForgeRuleInput,
    ) -> Result<ForgePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key.clone())?;
        ForgePayload::of(
            app,
            (
                set_forge_rule(&app.core, &caller, &input.forge.clone(), Some(input)).await?,
                Vec::new(),
            ),
        )
        .await
    }

    /// Has no label launch one any more. It needs the `ADMIN` scope.
    async fn remove_forge_rule(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The connection.")] input: RemoveForgeRuleInput,
    ) -> Result<ForgePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        ForgePayload::of(
            app,
            (
                set_forge_rule(&app.core, &caller, &input.forge, None).await?,
                Vec::new(),
            ),
        )
        .await
    }

    /// Copies issues to a project's board, one way. None is copied twice.
    async fn import_issues(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Which ones.")] input: ImportIssuesInput,
    ) -> Result<ImportIssuesPayload> {
        let Done { reply, position } = import_issues(
            &app(context).integrations,
            &caller(context, input.idempotency_key.clone())?,
            input,
        )
        .await?;
        let issues = Issue::load(context, &reply.issues).await?;
        let position = Position(position);
        Ok(ImportIssuesPayload {
            issues,
            skipped: int(reply.skipped),
            remaining: int(reply.remaining),
            position,
        })
    }
}
