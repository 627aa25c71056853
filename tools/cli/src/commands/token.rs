//! `token create`, `token list` and `token revoke`.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use flightdeck_domain::Code;
use serde::Serialize;

use crate::arguments::Globals;
use crate::client::{Client, mutations, paged_query};
use crate::failure::{Outcome, Refusal};
use crate::terminal::{self, Table, TerminalSafe, paint};
use crate::{schema, view};

#[derive(clap::Subcommand)]
pub enum Token {
    /// Make a token, and print its secret. It cannot be shown again
    Create {
        /// It is recorded as the actor of whatever the token does
        name: String,
        /// Each scope includes those before it
        #[arg(long, ignore_case = true, default_value = "read")]
        scope: Scope,
        /// When it stops working: after a while, such as `30d`, or at a time. Default: never
        #[arg(long, value_name = "WHEN", value_parser = crate::moment::expiry)]
        expires: Option<DateTime<Utc>>,
    },
    /// List the tokens, without their secrets
    List,
    /// Make a token stop working
    Revoke {
        /// The name that it was made with
        name: String,
    },
}

#[derive(Clone, Copy, cynic::Enum, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    Read,
    Operate,
    Admin,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Token")]
#[serde(rename_all = "camelCase")]
struct Listed {
    id: String,
    name: TerminalSafe,
    /// An agent's token has none.
    scope: Option<Scope>,
    revoked: bool,
    expires_at: Option<DateTime<Utc>>,
    created_at: DateTime<Utc>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "CreateTokenPayload")]
struct Created {
    token: Listed,
    secret: Option<String>,
}

paged_query!(TokensQuery {} => tokens(first: $first, after: $after) on "TokenConnection" { nodes: Vec<Listed> });
mutations! {
    #[derive(cynic::InputObject)]
    create_token(CreateTokenInput { name: String, scope: Scope, expires_at: Option<DateTime<Utc>> }) -> Created;
    revoke_token(RevokeTokenInput { name: String }) -> "TokenPayload" { token: Listed };
}

impl Token {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        match self {
            Self::Create {
                name,
                scope,
                expires,
            } => create(globals, &client, &name, scope, expires).await,
            Self::List => list(globals, &client).await,
            Self::Revoke { name } => {
                let token = client.mutate(RevokeTokenInput { name }).await?;
                globals.report(&token, || format!("Revoked {}.", token.name))
            }
        }
    }
}

async fn create(
    globals: &Globals,
    client: &Client,
    name: &str,
    scope: Scope,
    expires: Option<DateTime<Utc>>,
) -> Outcome {
    let created = client
        .mutate(CreateTokenInput {
            name: name.into(),
            scope,
            expires_at: expires,
        })
        .await?;
    let Some(secret) = &created.secret else {
        let message = "the token was made, but the reply that held its secret was lost";
        let hint = format!("run `flightdeck token revoke {name}`, and make another.");
        return Err(Refusal::new(Code::ServerUnavailable, message, hint).into());
    };
    terminal::note(format!(
        "Made the {scope} token {name}. Pass it as FLIGHTDECK_TOKEN; it cannot be shown again."
    ));
    globals.report(&created, || secret.clone())
}

async fn list(globals: &Globals, client: &Client) -> Outcome {
    let tokens = client.pages(TokensQuery::default()).all().await?;
    let mut table = Table::new(["TOKEN", "SCOPE", "STATE", "CREATED"]);
    for token in &tokens {
        table.row([
            token.name.on_one_line(),
            token
                .scope
                .map_or("worker".into(), |scope| scope.to_string()),
            match token.expires_at {
                _ if token.revoked => paint::faint("revoked"),
                Some(end) if end <= Utc::now() => paint::faint("expired"),
                Some(end) => paint::good(format!("valid until {}", view::local_time(end))),
                None => paint::good("valid"),
            },
            view::local_time(token.created_at),
        ]);
    }
    globals.report(&tokens, || table.whole())
}
