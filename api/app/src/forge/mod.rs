//! Connects repositories on forges, and finds the one that a project's `origin` leads to.

mod client;
mod import;
mod inbound;
mod rounds;
mod rule;
mod trigger;

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::flight::{Flight, FlightCommand};
use flightdeck_domain::forge::{Address, Connection, Forge, ForgeCommand, ForgeKind, Remote, Users};
use flightdeck_domain::mirror::{Mirror, MirrorCommand};
use flightdeck_domain::project::Folder;
use flightdeck_domain::pull::{PullCommand, PullRequest};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Credential, ForgeId, Problem, check_name};
use flightdeck_projections::flight::FlightView;
use flightdeck_projections::{Shared, flight, forge};
use futures::FutureExt;
use serde::Serialize;

pub use self::client::Access;
pub(crate) use self::client::Lines;
pub use self::import::{Import, Imported};
pub use self::inbound::{LARGEST_BODY, Receipt};
pub use self::rounds::Pulse;
pub(crate) use self::rounds::{Follower, Outlook, Rounds, follow};
pub(crate) use self::rule::Labels;
pub use self::rule::NewRule;
pub(crate) use self::trigger::Triggers;
use crate::id::{self, not_found};
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result};

const MOST_FORGES: usize = 200;

/// What is left out of the address is worked out from the `origin` at `project_path`.
#[derive(Serialize)]
pub struct NewForge {
    pub name: String,
    pub kind: Option<ForgeKind>,
    pub url: Option<String>,
    pub repository: Option<String>,
    pub project_path: Option<String>,
    pub edit: ForgeEdit,
}

/// What is left out stays as it is.
#[derive(Serialize)]
pub struct ForgeEdit {
    pub token: Option<String>,
    /// A blank one takes it away.
    pub webhook_secret: Option<String>,
    pub publishes: Option<bool>,
    pub relay_from: Option<Vec<String>>,
    #[serde(skip)]
    pub environment: Environment,
}

impl ForgeEdit {
    fn apply(&self, old: Connection) -> Result<Connection> {
        let webhook_secret = match self.webhook_secret.as_deref() {
            None => old.webhook_secret,
            Some("") => None,
            Some(reference) => Some(reference.parse()?),
        };
        Ok(Connection {
            token: self.token.as_deref().map_or(Ok(old.token), str::parse)?,
            webhook_secret,
            publishes: self.publishes.unwrap_or(old.publishes),
            relay_from: self.relay_from.as_deref().map_or(Ok(old.relay_from), Users::typed)?,
            ..old
        })
    }

    fn references(&self) -> Vec<Credential> {
        self.token.iter().chain(&self.webhook_secret).filter_map(|reference| reference.parse().ok()).collect()
    }
}

fn named(all: Vec<Shared<Forge>>, name: &str) -> Option<Shared<Forge>> {
    all.into_iter().find(|row| row.connection.name.eq_ignore_ascii_case(name) || row.id == name)
}

fn no_such_forge(name: &str) -> Problem {
    not_found("forge connection", name, "`flightdeck forge list` shows them.")
}

impl UnitOfWork {
    /// One that is not removed, so that nothing new is started on it.
    pub(crate) async fn connection_to(&mut self, id: &ForgeId) -> Result<Connection> {
        let forge = self.need::<Forge>(id).await?;
        if forge.removed { Err(no_such_forge(&forge.connection.name)) } else { Ok(forge.connection) }
    }
}

impl App {
    /// The forge is not called. Also gives warnings.
    pub async fn add_forge(&self, caller: &Caller, new: NewForge) -> Result<(Done<ForgeId>, Vec<String>)> {
        let origin = caller.origin(Scope::Admin, "addForge", &new)?;
        let NewForge { name, kind, url, repository, project_path, edit } = new;
        check_name("forge connection", &name)?;
        let remote = match project_path.filter(|_| kind.is_none() || url.is_none() || repository.is_none()) {
            Some(path) => {
                self.origin_of(&self.project_folder(self.this_host(), &path).await?).await.unwrap_or_default()
            }
            None => Vec::new(),
        };
        let connection = edit.apply(Connection {
            name,
            address: Address::new(kind, url.as_deref(), repository.as_deref(), remote.first())?,
            token: edit.token.as_deref().unwrap_or_default().parse()?,
            webhook_secret: None,
            host: self.this_host().clone(),
            publishes: false,
            relay_from: Users::default(),
        })?;
        let add = self.log.submit(origin, move |decision| {
            async move {
                let (id, all) = (id::fresh(), forge::forges(decision.connection().await?).await?);
                if all.len() >= MOST_FORGES {
                    return Err(Problem::invalid(
                        format!("there are {MOST_FORGES} connections already"),
                        "remove one first.",
                    ));
                }
                if named(all, &connection.name).is_some() {
                    let message = format!("there is a forge connection named `{}`", connection.name);
                    return Err(Problem::new(
                        Code::AlreadyExists,
                        message,
                        "choose another name, or use `flightdeck forge edit`.",
                    ));
                }
                decision.open::<Forge>(&id, None, connection).await.map(|()| id)
            }
            .boxed()
        });
        let done = add.await?;
        let warnings = self.take_secrets(&done.reply, &edit.references(), &edit.environment).await?;
        Ok((done, warnings))
    }

    pub async fn edit_forge(
        &self,
        caller: &Caller,
        name: &str,
        edit: ForgeEdit,
    ) -> Result<(Done<ForgeId>, Vec<String>)> {
        let origin = caller.origin(Scope::Admin, "editForge", &(name, &edit))?;
        let row = self.forge_row(name).await?;
        edit.apply(row.connection.clone())?;
        // Saved first, since the change sets off a round.
        let id: ForgeId = row.id();
        let warnings = self.take_secrets(&id, &edit.references(), &edit.environment).await?;
        let change = self.log.submit(origin, move |decision| {
            async move {
                let connection = edit.apply(decision.connection_to(&id).await?)?;
                decision.change::<Forge>(&id, ForgeCommand::Change(Box::new(connection))).await.map(|()| id)
            }
            .boxed()
        });
        Ok((change.await?, warnings))
    }

    /// Its mirrors stop, and its pull requests are no longer followed. Nothing changes on the forge.
    pub async fn remove_forge(&self, caller: &Caller, name: String) -> Result<Done<ForgeId>> {
        let origin = caller.origin(Scope::Admin, "removeForge", &name)?;
        let remove = self.log.submit(origin, move |decision| {
            async move {
                let all = forge::forges(decision.connection().await?).await?;
                let id = named(all, &name).ok_or_else(|| no_such_forge(&name))?.id();
                for mirror in forge::live_on::<Mirror>(decision.connection().await?, &id).await? {
                    decision.change::<Mirror>(&mirror.id(), MirrorCommand::Stop).await?;
                }
                for pull in forge::live_on::<PullRequest>(decision.connection().await?, &id).await? {
                    decision.change::<PullRequest>(&pull.id(), PullCommand::Withdraw).await?;
                }
                for flight in flight::publishing_to(decision.connection().await?, &id).await? {
                    decision.change::<Flight>(&flight, FlightCommand::Publish(None)).await?;
                }
                decision.change::<Forge>(&id, ForgeCommand::Remove).await.map(|()| id)
            }
            .boxed()
        });
        let done: Done<ForgeId> = remove.await?;
        self.hang_up(&done.reply).await.map(|()| done)
    }

    pub async fn forges(&self) -> Result<Vec<Shared<Forge>>> {
        Ok(forge::forges(&mut *self.log.read().await?).await?)
    }

    pub async fn forge(&self, name: &str) -> Result<Option<Shared<Forge>>> {
        Ok(named(self.forges().await?, name))
    }

    pub async fn forge_row(&self, name: &str) -> Result<Shared<Forge>> {
        self.forge(name).await?.ok_or_else(|| no_such_forge(name))
    }

    async fn origin_of(&self, project: &Folder) -> Result<Vec<Remote>> {
        Ok(self.repo_at(&project.host, Path::new(&project.path), &Environment::default()).origin().await?)
    }

    /// The one with this `name`, or else the one that the project's `origin` leads to.
    pub(crate) async fn forge_for(&self, project: &Folder, name: Option<&str>) -> Result<Shared<Forge>> {
        if let Some(name) = name {
            return self.forge_row(name).await;
        }
        let (mut all, origin) = (self.forges().await?, self.origin_of(project).await?);
        all.retain(|row| origin.iter().any(|remote| row.connection.address.is_at(remote)));
        let (message, hint) = match (&all[..], origin.first()) {
            ([only], _) => return Ok(only.clone()),
            ([], None) => ("the project has no `origin` on a forge".into(), "name a connection with `--forge NAME`."),
            ([], Some(remote)) => (
                format!("no connection leads to {remote}, which is the project's `origin`"),
                "run `flightdeck forge add NAME --token REF` in the project, or name a connection with `--forge NAME`.",
            ),
            _ => {
                return Err(Problem::invalid(
                    "several connections lead to the project's `origin`",
                    "name one with `--forge NAME`.",
                ));
            }
        };
        Err(Problem::new(Code::NotFound, message, hint))
    }

    /// With no `name`, the connection that was used `before` comes first, if it is still there.
    pub(crate) async fn forge_of_flight(
        &self,
        flight: &FlightView,
        name: Option<&str>,
        before: Option<ForgeId>,
    ) -> Result<ForgeId> {
        match before.filter(|_| name.is_none()) {
            Some(before) if !self.log.row::<Forge>(&before).await?.removed => Ok(before),
            _ => {
                let (project, _) = self.home_of(&flight.flight.charter).await?;
                Ok(self.forge_for(&project, name).await?.id())
            }
        }
    }

    /// For a new Flight that does not say whether it publishes.
    pub(crate) async fn default_publishing(&self, project: &Folder) -> Result<Option<ForgeId>> {
        let mut all = self.forges().await?;
        all.retain(|row| row.connection.publishes);
        let origin = if all.is_empty() { Vec::new() } else { self.origin_of(project).await? };
        Ok(all.iter().find(|row| origin.iter().any(|remote| row.connection.address.is_at(remote))).map(|row| row.id()))
    }
}
