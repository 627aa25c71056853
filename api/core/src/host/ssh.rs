//! Adds SSH hosts, pins their keys, and keeps one connection to each.

use std::sync::Arc;

use flightdeck_adapters::host::{Environment, HostError};
pub use flightdeck_adapters::ssh::fingerprint;
use flightdeck_adapters::ssh::{Destination, Secrets, SshHost};
use flightdeck_adapters::{credential, ssh};
use flightdeck_domain::host::{Facts, Host, HostCommand, HostKind, Login, SshAddress};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Credential, HostId, Problem, Text, boxed, host};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::mutex::lock;
use flightdeck_kernel::{Actor, Caller, Result, id};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;

use super::{host_of_kind, host_row};
use crate::Core;
use crate::project::check_path;

/// What is kept of the caller's environment, for their agent and their proxy.
const KEPT: [&str; 3] = ["HOME", "PATH", "SSH_AUTH_SOCK"];

/// What is left out comes from `~/.ssh/config`.
#[derive(Serialize)]
pub struct NewSshHost {
    pub name: String,
    /// `[USER@]HOST`. `None` is the name.
    pub destination: Option<String>,
    pub port: Option<u16>,
    pub key: Option<String>,
    pub passphrase: Option<Credential>,
    pub password: Option<Credential>,
    pub folder: Option<String>,
    pub capacity: Option<u32>,
    #[serde(skip)]
    pub environment: Environment,
}

fn address_of(host: &Host) -> Result<&SshAddress> {
    let other = || {
        Problem::new(
            Code::IllegalTransition,
            format!("{} is no SSH host", host.name),
            "name one that is.",
        )
    };
    host.ssh.as_ref().ok_or_else(other)
}

/// Adds one, or changes the one with that name. It does not connect.
#[boxed]
pub async fn set_ssh_host(core: &Core, caller: &Caller, new: NewSshHost) -> Result<Done<HostId>> {
    let origin = caller.origin(Scope::Admin, "setSshHost", &new)?;
    host::check_name(&new.name)?;
    new.key
        .iter()
        .try_for_each(|path| check_path("key", path))?;
    new.folder
        .iter()
        .try_for_each(|path| check_path("folder", path))?;
    let typed = new.destination.as_deref().unwrap_or(&new.name);
    let (user, machine) = typed
        .rsplit_once('@')
        .map_or((None, typed), |(user, machine)| (Some(user), machine));
    if machine.is_empty()
        || machine.starts_with('-')
        || machine.matches(':').count() == 1
        || typed.contains(|it: char| it.is_whitespace() || it.is_control())
    {
        return Err(Problem::invalid(
            "that is no address of a machine",
            "write it as `HOST` or `USER@HOST`, and give any port as `--port`.",
        ));
    }
    let environment = core.hosts.machine.environment_for(&new.environment);
    let known = ssh::resolve(&*core.hosts.machine, machine, &environment).await?;
    let passphrase = new.passphrase.clone();
    let login = match (new.password.clone(), new.key.clone()) {
        (Some(_), Some(_)) => {
            return Err(Problem::invalid(
                "both a key and a password are given",
                "give one.",
            ));
        }
        (Some(password), None) => Login::Password { password },
        (None, Some(path)) => Login::Key { path, passphrase },
        (None, None) => Login::Configured {
            identities: known.identities,
            passphrase,
        },
    };
    let user = user
        .map(Into::into)
        .or(known.user)
        .or(environment.get("USER").map(Into::into));
    let user =
        user.ok_or_else(|| Problem::invalid("no user is named", "write it as `USER@HOST`."))?;
    let host = known.host.unwrap_or(machine.into());
    let port = new.port.or(known.port).unwrap_or(22);
    let proxy = known
        .proxy
        .iter()
        .flat_map(|proxy| proxy.command(machine, &user, &host, port));
    let address = SshAddress {
        proxy: proxy.map(Text::short).collect(),
        host,
        port,
        user,
        login,
        folder: new.folder,
        capacity: host::check_capacity(
            new.capacity
                .unwrap_or(core.settings.limits.max_running_turns as u32),
        )?,
    };
    let wanted = match address.login.secret() {
        Some(Credential::Env(name)) => Some(name.as_str()),
        _ => None,
    };
    let kept = new
        .environment
        .iter()
        .filter(|(name, _)| KEPT.contains(name) || Some(*name) == wanted);
    let kept = kept.fold(Environment::default(), |all, (name, value)| {
        all.with(name, value)
    });
    secrets_for(&core.log, &address, &environment).await?;
    let set = core.log.submit(origin, move |unit| {
        async move {
            let id = host_of_kind(unit, new.name, HostKind::Ssh, id::fresh()).await?;
            unit.change::<Host>(&id, HostCommand::Address(address))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    let done = set.await?;
    core.environment_store
        .add(done.reply.as_str(), &kept)
        .await?;
    Ok(done)
}

/// The fingerprint of the key that it shows now.
#[boxed]
pub async fn offered_key(core: &Core, actor: &Actor, host: &Shared<Host>) -> Result<String> {
    actor.grant.require(Scope::Admin)?;
    core.log.require_active()?;
    Ok(fingerprint(
        &ssh::scan(&destination_of(core, host).await?).await?,
    ))
}

/// Pins the key that it shows if that has this fingerprint, and signs in once to see that it can be used.
#[boxed]
pub async fn pin_host(
    core: &Core,
    caller: &Caller,
    typed: &str,
    expected: &str,
) -> Result<Done<HostId>> {
    let origin = caller.origin(Scope::Admin, "pinHost", &(typed, expected))?;
    let row = host_row(core, typed).await?;
    let address = address_of(&row)?;
    let name = &row.name;
    let key = ssh::scan(&destination_of(core, &row).await?).await?;
    if fingerprint(&key).trim_start_matches("SHA256:")
        != expected.trim().trim_start_matches("SHA256:")
    {
        let hint = "compare it with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` there. Nothing was pinned.";
        return Err(Problem::new(
            Code::Forbidden,
            format!("{name} shows another key: {}", fingerprint(&key)),
            hint,
        ));
    }
    let survey = ssh::survey(&Destination {
        key: Some(key.clone()),
        ..destination_of(core, &row).await?
    })
    .await?;
    if !survey.has_git {
        return Err(Problem::new(
            Code::NotInstalled,
            format!("{name} has no git"),
            "install it there, then pin again.",
        ));
    }
    let folder = address
        .folder
        .clone()
        .unwrap_or(format!("{}/.flightdeck", survey.home));
    let folder = format!("{}/{}", folder.trim_end_matches('/'), row.id);
    let facts = Facts {
        folder,
        capacity: address.capacity,
        platform: survey.platform,
        roots: Vec::new(),
    };
    let pin = core.log.submit(origin, move |unit| {
        async move {
            if !unit.is_current::<Host>(&row).await? {
                return Err(Problem::new(
                    Code::Overtaken,
                    "the host was changed meanwhile",
                    "pin it again.",
                ));
            }
            unit.change::<Host>(&row.id(), HostCommand::Pin(key))
                .await?;
            unit.change::<Host>(&row.id(), HostCommand::Describe(facts))
                .await
                .map(|()| row.id())
        }
        .boxed()
    });
    pin.await
}

async fn secrets_for(
    log: &Log,
    address: &SshAddress,
    environment: &Environment,
) -> Result<Secrets> {
    let mut secrets = Secrets {
        phrase: None,
        environment: environment.clone(),
    };
    if let Some(reference) = address.login.secret() {
        log.known.learn(
            secrets
                .phrase
                .insert(credential::resolve(reference, environment).await?),
        );
    }
    Ok(secrets)
}

#[boxed]
pub async fn destination_of(core: &Core, host: &Shared<Host>) -> Result<Destination> {
    let address = address_of(host)?;
    let environment = core
        .hosts
        .machine
        .environment_for(&core.environment_store.get(&host.id).await?);
    let secrets = secrets_for(&core.log, address, &environment).await?;
    Ok(Destination {
        name: host.name.clone(),
        address: address.clone(),
        key: host.key.clone(),
        secrets,
    })
}

pub(super) async fn ssh_host(
    core: &Core,
    host: &Shared<Host>,
) -> std::result::Result<Arc<SshHost>, HostError> {
    let unusable = |problem: Problem| {
        HostError::Reported(Problem {
            code: Code::HostUnreachable,
            ..problem
        })
    };
    let folder = &host.require_usable().map_err(unusable)?.folder;
    let to = destination_of(core, host).await.map_err(unusable)?;
    let mut known = lock(&core.hosts.ssh);
    if let Some(open) = known.get(&host.id()).filter(|open| open.destination == to) {
        return Ok(open.clone());
    }
    let server = core.settings.url.trim_start_matches("http://").to_owned();
    let fresh = Arc::new(SshHost::new(
        to,
        folder.clone(),
        core.hosts.here().to_string(),
        server,
    ));
    known.insert(host.id(), fresh.clone());
    Ok(fresh)
}
