//! Makes the client for a connection, and keeps its secrets from agents.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};
use flightdeck_adapters::credential;
use flightdeck_adapters::forge::{Forge as Client, ForgeConnection};
use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_domain::forge::Forge;
use flightdeck_domain::{Credential, ForgeId, Problem, boxed, is_worth_hiding};
use flightdeck_kernel::Result;

use super::list_forges;
use crate::Context;
use crate::webhook::{list_webhooks, signing_key};

/// The HTTP client and the rate limit of each forge.
#[derive(Default)]
pub(crate) struct ForgeConnections(Mutex<HashMap<ForgeId, ForgeConnection>>);

impl ForgeConnections {
    fn all(&self) -> MutexGuard<'_, HashMap<ForgeId, ForgeConnection>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a forge says of the repository, and of the token's rights there.
pub struct Access {
    pub repository: String,
    pub url: String,
    pub may_push: Option<bool>,
}

/// It is looked up each time, so that it can be replaced in its file.
pub(super) async fn forge_secret(
    core: &Core,
    forge: &ForgeId,
    reference: &Credential,
) -> Result<String> {
    let servers = core.hosts.get(core.hosts.here()).environment().clone();
    let found = credential::resolve(
        reference,
        &servers.under(&core.environment_store.get(forge.as_str()).await?),
    )
    .await;
    found
        .inspect(|secret| core.log.known.learn(secret))
        .map_err(|problem| match reference {
            Credential::Env(name) => {
                let hint = format!(
                    "export {name}, then give the reference again with `flightdeck forge edit`."
                );
                Problem {
                    hint: hint.as_str().into(),
                    ..problem
                }
            }
            Credential::File(_) => problem,
        })
}

/// Keeps the caller's value of a variable if the server has another, or none. Gives a warning for each secret
/// that cannot be found.
pub(super) async fn take_secrets(
    core: &Core,
    forge: &ForgeId,
    references: &[Credential],
    callers: &Environment,
) -> Result<Vec<String>> {
    let host = core.hosts.get(core.hosts.here());
    let before = core.environment_store.get(forge.as_str()).await?;
    let mut kept = before.clone();
    let mut warnings = Vec::new();
    for reference in references {
        let Credential::Env(name) = reference else {
            continue;
        };
        kept = match callers
            .get(name)
            .filter(|value| host.environment().get(name) != Some(value))
        {
            Some(value) => kept.with(name, value),
            None => kept.without(name),
        };
    }
    if kept != before {
        core.environment_store.forget(forge.as_str()).await?;
        core.environment_store.add(forge.as_str(), &kept).await?;
    }
    for reference in references {
        let missing = forge_secret(core, forge, reference).await.err();
        warnings.extend(missing.map(|problem| format!("{problem}: {}", problem.hint.inline())));
    }
    Ok(warnings)
}

pub(super) async fn hang_up(context: &Context, forge: &ForgeId) -> Result<()> {
    context.lines.all().remove(forge);
    Ok(context
        .core
        .environment_store
        .forget(forge.as_str())
        .await?)
}

pub(crate) async fn client_of(context: &Context, id: &ForgeId) -> Result<Client> {
    let connection = &context.core.log.row::<Forge>(id).await?.connection;
    let token = forge_secret(&context.core, id, &connection.token).await?;
    let known = context.lines.all().get(id).cloned();
    let line = known.map_or_else(|| ForgeConnection::to(&connection.address), Ok)?;
    Ok(Client::new(
        &connection.address,
        token,
        context
            .lines
            .all()
            .entry(id.clone())
            .or_insert(line)
            .clone(),
    ))
}

pub fn rate_limited_until(context: &Context, forge: &ForgeId) -> Option<DateTime<Utc>> {
    context.lines.all().get(forge)?.quiet_until()
}

/// Calls the forge.
#[boxed]
pub async fn forge_access(context: &Context, forge: &ForgeId) -> Result<Access> {
    context.core.log.require_active()?;
    let found = client_of(context, forge).await?.repository().await?;
    Ok(Access {
        may_push: found.may_push(),
        repository: found.full_name,
        url: found.html_url,
    })
}

/// Looks each of our own secrets up, so that it is masked from the start.
#[boxed]
pub async fn learn_secrets(core: &Core) -> Result<()> {
    for webhook in list_webhooks(&core.log).await? {
        let _ = signing_key(core, &webhook.endpoint.secret).await;
    }
    without_forge_secrets(core, &Environment::default())
        .await
        .map(drop)
}

/// For an agent, and for whatever runs an agent's code.
#[boxed]
pub async fn without_forge_secrets(core: &Core, environment: &Environment) -> Result<Environment> {
    let mut environment = environment.clone().without_forge_tokens();
    for row in list_forges(&core.log).await? {
        for reference in [
            Some(&row.connection.token),
            row.connection.webhook_secret.as_ref(),
        ]
        .into_iter()
        .flatten()
        {
            if let Credential::Env(name) = reference {
                environment = environment.without(name);
            }
            if let Some(secret) = forge_secret(core, &row.id(), reference)
                .await
                .ok()
                .filter(|it| is_worth_hiding(it))
            {
                environment = environment.without_value(&secret);
            }
        }
    }
    Ok(environment)
}
