//! Makes the client for a connection, and keeps its secrets from agents.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};
use flightdeck_adapters::credential;
use flightdeck_adapters::forge::{Forge as Client, Line};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::forge::Forge;
use flightdeck_domain::{Credential, ForgeId, Problem, is_worth_hiding};

use crate::{App, Result};

#[derive(Default)]
pub(crate) struct Lines(Mutex<HashMap<ForgeId, Line>>);

impl Lines {
    fn all(&self) -> MutexGuard<'_, HashMap<ForgeId, Line>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a forge says of the repository, and of the token's rights there.
pub struct Access {
    pub repository: String,
    pub url: String,
    pub may_push: Option<bool>,
}

impl App {
    /// It is looked up each time, so that it can be replaced in its file.
    pub(super) async fn forge_secret(&self, forge: &ForgeId, reference: &Credential) -> Result<String> {
        let servers = self.hosts.get(self.this_host()).environment().clone();
        let found =
            credential::resolve(reference, &servers.under(&self.environment_store.get(forge.as_str()).await?)).await;
        found.inspect(|secret| self.log.known.learn(secret)).map_err(|problem| match reference {
            Credential::Env(name) => {
                let hint = format!("export {name}, then give the reference again with `flightdeck forge edit`.");
                Problem { hint: hint.as_str().into(), ..problem }
            }
            Credential::File(_) => problem,
        })
    }

    /// Keeps the caller's value of a variable if the server has another, or none. Gives a warning for each secret
    /// that cannot be found.
    pub(super) async fn take_secrets(
        &self,
        forge: &ForgeId,
        references: &[Credential],
        callers: &Environment,
    ) -> Result<Vec<String>> {
        let (host, before) = (self.hosts.get(self.this_host()), self.environment_store.get(forge.as_str()).await?);
        let (mut kept, mut warnings) = (before.clone(), Vec::new());
        for reference in references {
            let Credential::Env(name) = reference else { continue };
            kept = match callers.get(name).filter(|value| host.environment().get(name) != Some(value)) {
                Some(value) => kept.with(name, value),
                None => kept.without(name),
            };
        }
        if kept != before {
            self.environment_store.forget(forge.as_str()).await?;
            self.environment_store.add(forge.as_str(), &kept).await?;
        }
        for reference in references {
            let missing = self.forge_secret(forge, reference).await.err();
            warnings.extend(missing.map(|problem| format!("{problem}: {}", problem.hint.inline())));
        }
        Ok(warnings)
    }

    pub(super) async fn hang_up(&self, forge: &ForgeId) -> Result<()> {
        self.lines.all().remove(forge);
        Ok(self.environment_store.forget(forge.as_str()).await?)
    }

    pub(crate) async fn client_of(&self, id: &ForgeId) -> Result<Client> {
        let connection = &self.log.row::<Forge>(id).await?.connection;
        let (token, known) = (self.forge_secret(id, &connection.token).await?, self.lines.all().get(id).cloned());
        let line = known.map_or_else(|| Line::to(&connection.address), Ok)?;
        Ok(Client::new(&connection.address, token, self.lines.all().entry(id.clone()).or_insert(line).clone()))
    }

    pub fn rate_limited_until(&self, forge: &ForgeId) -> Option<DateTime<Utc>> {
        self.lines.all().get(forge)?.quiet_until()
    }

    /// Calls the forge.
    pub async fn forge_access(&self, forge: &ForgeId) -> Result<Access> {
        self.require_active()?;
        let found = self.client_of(forge).await?.repository().await?;
        Ok(Access { may_push: found.may_push(), repository: found.full_name, url: found.html_url })
    }

    /// Looks each of our own secrets up, so that it is masked from the start.
    pub(crate) async fn learn_secrets(&self) -> Result<()> {
        for webhook in self.webhooks().await? {
            let _ = self.signing_key(&webhook.endpoint.secret).await;
        }
        self.without_forge_secrets(&Environment::default()).await.map(drop)
    }

    /// For an agent, and for whatever runs an agent's code.
    pub(crate) async fn without_forge_secrets(&self, environment: &Environment) -> Result<Environment> {
        let mut environment = environment.clone().without_forge_tokens();
        for row in self.forges().await? {
            for reference in [Some(&row.connection.token), row.connection.webhook_secret.as_ref()].into_iter().flatten()
            {
                if let Credential::Env(name) = reference {
                    environment = environment.without(name);
                }
                if let Some(secret) =
                    self.forge_secret(&row.id(), reference).await.ok().filter(|it| is_worth_hiding(it))
                {
                    environment = environment.without_value(&secret);
                }
            }
        }
        Ok(environment)
    }
}
