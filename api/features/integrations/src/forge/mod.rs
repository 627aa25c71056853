//! Connects repositories on forges, and finds the one that a project's `origin` leads to.

mod client;
mod import;
mod inbound;
mod rounds;
mod rule;
mod trigger;

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::flight::{connection_to, home_of, no_such_forge};
use flightdeck_core::host::Hosts;
use flightdeck_core::project::{project_folder, repo_at};
use flightdeck_domain::flight::{Flight, FlightCommand};
use flightdeck_domain::forge::{
    Address, Connection, Forge, ForgeCommand, ForgeKind, Remote, Users,
};
use flightdeck_domain::mirror::{Mirror, MirrorCommand};
use flightdeck_domain::project::Folder;
use flightdeck_domain::pull::{PullCommand, PullRequest};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Credential, ForgeId, Problem, boxed, check_name};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Caller, Result, id};
use flightdeck_projections::flight::FlightView;
use flightdeck_projections::{Shared, flight, forge};
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::client::{ForgeConnections, client_of};
pub use self::client::{forge_access, learn_secrets, rate_limited_until, without_forge_secrets};
use self::client::{hang_up, take_secrets};
pub use self::import::{ImportIssuesInput, import_issues};
pub use self::inbound::{Receipt, receive_delivery, received};
pub(crate) use self::rounds::{Follower, RoundInputs, Rounds, follow};
pub use self::rounds::{RoundStatus, pulse_of};
pub(crate) use self::rule::Labels;
pub use self::rule::{SetForgeRuleInput, set_forge_rule};
pub(crate) use self::trigger::Triggers;
pub use self::trigger::triggers;
use crate::Context;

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
            relay_from: self
                .relay_from
                .as_deref()
                .map_or(Ok(old.relay_from), Users::typed)?,
            ..old
        })
    }

    fn references(&self) -> Vec<Credential> {
        self.token
            .iter()
            .chain(&self.webhook_secret)
            .filter_map(|reference| reference.parse().ok())
            .collect()
    }
}

fn named(all: Vec<Shared<Forge>>, name: &str) -> Option<Shared<Forge>> {
    all.into_iter()
        .find(|row| row.connection.name.eq_ignore_ascii_case(name) || row.id == name)
}

/// The forge is not called. Also gives warnings.
#[boxed]
pub async fn add_forge(
    core: &Core,
    caller: &Caller,
    new: NewForge,
) -> Result<(Done<ForgeId>, Vec<String>)> {
    let origin = caller.origin(Scope::Admin, "addForge", &new)?;
    let NewForge {
        name,
        kind,
        url,
        repository,
        project_path,
        edit,
    } = new;
    check_name("forge connection", &name)?;
    let remote =
        match project_path.filter(|_| kind.is_none() || url.is_none() || repository.is_none()) {
            Some(path) => origin_of(
                &core.hosts,
                &project_folder(&core.hosts, core.hosts.here(), &path).await?,
            )
            .await
            .unwrap_or_default(),
            None => Vec::new(),
        };
    let connection = edit.apply(Connection {
        name,
        address: Address::new(kind, url.as_deref(), repository.as_deref(), remote.first())?,
        token: edit.token.as_deref().unwrap_or_default().parse()?,
        webhook_secret: None,
        host: core.hosts.here().clone(),
        publishes: false,
        relay_from: Users::default(),
    })?;
    let add = core.log.submit(origin, move |unit| {
        async move {
            let id = id::fresh();
            let all = forge::forges(unit.connection().await?).await?;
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
            unit.open::<Forge>(&id, None, connection).await.map(|()| id)
        }
        .boxed()
    });
    let done = add.await?;
    let warnings = take_secrets(core, &done.reply, &edit.references(), &edit.environment).await?;
    Ok((done, warnings))
}

#[boxed]
pub async fn edit_forge(
    core: &Core,
    caller: &Caller,
    name: &str,
    edit: ForgeEdit,
) -> Result<(Done<ForgeId>, Vec<String>)> {
    let origin = caller.origin(Scope::Admin, "editForge", &(name, &edit))?;
    let row = forge_row(&core.log, name).await?;
    edit.apply(row.connection.clone())?;
    // Saved first, since the change sets off a round.
    let id: ForgeId = row.id();
    let warnings = take_secrets(core, &id, &edit.references(), &edit.environment).await?;
    let change = core.log.submit(origin, move |unit| {
        async move {
            let connection = edit.apply(connection_to(unit, &id).await?)?;
            unit.change::<Forge>(&id, ForgeCommand::Change(Box::new(connection)))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    Ok((change.await?, warnings))
}

/// Its mirrors stop, and its pull requests are no longer followed. Nothing changes on the forge.
#[boxed]
pub async fn remove_forge(
    context: &Context,
    caller: &Caller,
    name: String,
) -> Result<Done<ForgeId>> {
    let origin = caller.origin(Scope::Admin, "removeForge", &name)?;
    let remove = context.core.log.submit(origin, move |unit| {
        async move {
            let all = forge::forges(unit.connection().await?).await?;
            let id = named(all, &name).ok_or_else(|| no_such_forge(&name))?.id();
            for mirror in forge::live_on::<Mirror>(unit.connection().await?, &id).await? {
                unit.change::<Mirror>(&mirror.id(), MirrorCommand::Stop)
                    .await?;
            }
            for pull in forge::live_on::<PullRequest>(unit.connection().await?, &id).await? {
                unit.change::<PullRequest>(&pull.id(), PullCommand::Withdraw)
                    .await?;
            }
            for flight in flight::publishing_to(unit.connection().await?, &id).await? {
                unit.change::<Flight>(&flight, FlightCommand::Publish(None))
                    .await?;
            }
            unit.change::<Forge>(&id, ForgeCommand::Remove)
                .await
                .map(|()| id)
        }
        .boxed()
    });
    let done: Done<ForgeId> = remove.await?;
    hang_up(context, &done.reply).await.map(|()| done)
}

#[boxed]
pub async fn list_forges(log: &Log) -> Result<Vec<Shared<Forge>>> {
    Ok(forge::forges(&mut *log.read().await?).await?)
}

pub async fn find_forge(log: &Log, name: &str) -> Result<Option<Shared<Forge>>> {
    Ok(named(list_forges(log).await?, name))
}

#[boxed]
pub async fn forge_row(log: &Log, name: &str) -> Result<Shared<Forge>> {
    find_forge(log, name)
        .await?
        .ok_or_else(|| no_such_forge(name))
}

async fn origin_of(hosts: &Hosts, project: &Folder) -> Result<Vec<Remote>> {
    Ok(repo_at(
        hosts,
        &project.host,
        Path::new(&project.path),
        &Environment::default(),
    )
    .origin()
    .await?)
}

/// The one with this `name`, or else the one that the project's `origin` leads to.
#[boxed]
pub async fn forge_for(core: &Core, project: &Folder, name: Option<&str>) -> Result<Shared<Forge>> {
    if let Some(name) = name {
        return forge_row(&core.log, name).await;
    }
    let mut all = list_forges(&core.log).await?;
    let origin = origin_of(&core.hosts, project).await?;
    all.retain(|row| {
        origin
            .iter()
            .any(|remote| row.connection.address.is_at(remote))
    });
    let (message, hint) = match (&all[..], origin.first()) {
        ([only], _) => return Ok(only.clone()),
        ([], None) => (
            "the project has no `origin` on a forge".into(),
            "name a connection with `--forge NAME`.",
        ),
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
    core: &Core,
    flight: &FlightView,
    name: Option<&str>,
    before: Option<ForgeId>,
) -> Result<ForgeId> {
    match before.filter(|_| name.is_none()) {
        Some(before) if !core.log.row::<Forge>(&before).await?.removed => Ok(before),
        _ => {
            let (project, _) = home_of(core, &flight.flight.details).await?;
            Ok(forge_for(core, &project, name).await?.id())
        }
    }
}

/// For a new Flight that does not say whether it publishes.
#[boxed]
pub async fn default_publishing(core: &Core, project: &Folder) -> Result<Option<ForgeId>> {
    let mut all = list_forges(&core.log).await?;
    all.retain(|row| row.connection.publishes);
    let origin = if all.is_empty() {
        Vec::new()
    } else {
        origin_of(&core.hosts, project).await?
    };
    Ok(all
        .iter()
        .find(|row| {
            origin
                .iter()
                .any(|remote| row.connection.address.is_at(remote))
        })
        .map(|row| row.id()))
}
