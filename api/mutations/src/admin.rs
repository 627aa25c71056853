//! Mutations on projects and tokens.

use async_graphql::{Context, ID, Object};
use flightdeck_app::App;
use flightdeck_core::project::move_project;
use flightdeck_core::token::{NewToken, create_sign_in, create_token, revoke_token, sign_in};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{project, token};
use flightdeck_kernel::log::Done;
use flightdeck_schema::catalogue::{Project, Token};
use flightdeck_schema::scalar::{Position, Time};
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

input! {
    /// Where a project has gone.
    struct MoveProjectInput {
        /// The project.
        project_id: ID,
        /// An absolute path in its checkout, on the server's machine.
        path: String,
    }
}

input! {
    /// A token to make.
    struct CreateTokenInput {
        /// The actor of its events. A name can be given out only once.
        name: String,
        /// What it may do.
        scope: Scope,
        /// When it stops working. The default is never.
        expires_at: Option<Time>,
    }
}

input! {
    /// A sign-in link to make.
    struct CreateSignInInput {
        /// What the browser that uses it may do.
        scope: Scope,
    }
}

input! {
    /// A sign-in. It cannot be repeated, with or without a key.
    struct SignInInput {}
}

input! {
    /// A token to revoke.
    struct RevokeTokenInput {
        /// Its name.
        name: String,
    }
}

payload! {
    /// A project after a change.
    struct ProjectPayload {
        /// The project.
        project: Project,
    }
}

payload! {
    /// A new token.
    struct CreateTokenPayload {
        /// The token.
        token: Token,
        /// Send it as `Authorization: Bearer SECRET`. It is stored nowhere, so a repeat gets null.
        secret: Option<String>,
    }
}

payload! {
    /// A token after a change.
    struct TokenPayload {
        /// The token.
        token: Token,
    }
}

async fn created(
    app: &App,
    Done { reply, position }: Done<NewToken>,
) -> Result<CreateTokenPayload> {
    let token = app.log().row::<token::Token>(&reply.id).await?.into();
    Ok(CreateTokenPayload {
        token,
        secret: reply.secret,
        position: Position(position),
    })
}

#[derive(Default)]
pub struct AdminMutations;

#[Object]
impl AdminMutations {
    /// Tells Flightdeck where a project's folder has gone. No files are moved.
    async fn move_project(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The project and its new path.")] input: MoveProjectInput,
    ) -> Result<ProjectPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let Done { reply, position } =
            move_project(&app.core, &caller, &input.project_id, &input.path).await?;
        Ok(ProjectPayload {
            project: app.log().row::<project::Project>(&reply).await?.into(),
            position: Position(position),
        })
    }

    /// Makes a token. It needs the `ADMIN` scope.
    async fn create_token(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name and scope.")] input: CreateTokenInput,
    ) -> Result<CreateTokenPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        created(
            app,
            create_token(
                app.log(),
                &caller,
                input.name,
                input.scope,
                input.expires_at.map(|it| it.0),
            )
            .await?,
        )
        .await
    }

    /// Makes the secret of a one-time link: a token that can only call `signIn`, within ten minutes. It needs the
    /// `ADMIN` scope.
    async fn create_sign_in(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The scope.")] input: CreateSignInInput,
    ) -> Result<CreateTokenPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        created(app, create_sign_in(app.log(), &caller, input.scope).await?).await
    }

    /// Exchanges the bearer token, which must be a sign-in link's, for one that works for 30 days.
    async fn sign_in(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Nothing is required.")] input: SignInInput,
    ) -> Result<CreateTokenPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        created(app, sign_in(app.log(), &caller).await?).await
    }

    /// Refuses a token from now on, and ends its subscriptions within seconds. It needs the `ADMIN` scope.
    async fn revoke_token(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The token.")] input: RevokeTokenInput,
    ) -> Result<TokenPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let Done { reply, position } = revoke_token(app.log(), &caller, input.name).await?;
        Ok(TokenPayload {
            token: app.log().row::<token::Token>(&reply).await?.into(),
            position: Position(position),
        })
    }
}
