//! Adds SSH hosts, pins their keys, and keeps one connection to each.

use std::sync::Arc;

use flightdeck_adapters::credential;
use flightdeck_adapters::host::{Environment, HostError};
pub use flightdeck_adapters::ssh::fingerprint;
use flightdeck_adapters::ssh::{self, Destination, Secrets, SshHost};
use flightdeck_domain::host::{self, Facts, Host, HostCommand, HostKind, Login, SshAddress};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Credential, HostId, Problem, Text};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;

use super::lock;
use crate::log::Done;
use crate::project::check_path;
use crate::{Actor, App, Caller, Result, id};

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
    let other = || Problem::new(Code::IllegalTransition, format!("{} is no SSH host", host.name), "name one that is.");
    host.ssh.as_ref().ok_or_else(other)
}

impl App {
    /// Adds one, or changes the one with that name. It does not connect.
    pub async fn set_ssh_host(&self, caller: &Caller, new: NewSshHost) -> Result<Done<HostId>> {
        let origin = caller.origin(Scope::Admin, "setSshHost", &new)?;
        host::check_name(&new.name)?;
        new.key.iter().try_for_each(|path| check_path("key", path))?;
        new.folder.iter().try_for_each(|path| check_path("folder", path))?;
        let typed = new.destination.as_deref().unwrap_or(&new.name);
        let (user, machine) = typed.rsplit_once('@').map_or((None, typed), |(user, machine)| (Some(user), machine));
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
        let environment = self.hosts.machine.environment_for(&new.environment);
        let known = ssh::resolve(&*self.hosts.machine, machine, &environment).await?;
        let passphrase = new.passphrase.clone();
        let login = match (new.password.clone(), new.key.clone()) {
            (Some(_), Some(_)) => return Err(Problem::invalid("both a key and a password are given", "give one.")),
            (Some(password), None) => Login::Password { password },
            (None, Some(path)) => Login::Key { path, passphrase },
            (None, None) => Login::Configured { identities: known.identities, passphrase },
        };
        let user = user.map(Into::into).or(known.user).or(environment.get("USER").map(Into::into));
        let user = user.ok_or_else(|| Problem::invalid("no user is named", "write it as `USER@HOST`."))?;
        let (host, port) = (known.host.unwrap_or(machine.into()), new.port.or(known.port).unwrap_or(22));
        let proxy = known.proxy.iter().flat_map(|proxy| proxy.command(machine, &user, &host, port));
        let address = SshAddress {
            proxy: proxy.map(Text::short).collect(),
            host,
            port,
            user,
            login,
            folder: new.folder,
            capacity: host::check_capacity(new.capacity.unwrap_or(self.settings.limits.max_running_turns as u32))?,
        };
        let wanted = match address.login.secret() {
            Some(Credential::Env(name)) => Some(name.as_str()),
            _ => None,
        };
        let kept = new.environment.iter().filter(|(name, _)| KEPT.contains(name) || Some(*name) == wanted);
        let kept = kept.fold(Environment::default(), |all, (name, value)| all.with(name, value));
        self.secrets_for(&address, &environment).await?;
        let set = self.log.submit(origin, move |decision| {
            async move {
                let id = decision.host_of_kind(new.name, HostKind::Ssh, id::fresh()).await?;
                decision.change::<Host>(&id, HostCommand::Address(address)).await.map(|()| id)
            }
            .boxed()
        });
        let done = set.await?;
        self.environment_store.add(done.reply.as_str(), &kept).await?;
        Ok(done)
    }

    /// The fingerprint of the key that it shows now.
    pub async fn offered_key(&self, actor: &Actor, host: &Shared<Host>) -> Result<String> {
        actor.grant.require(Scope::Admin)?;
        self.require_active()?;
        Ok(fingerprint(&ssh::scan(&self.destination_of(host).await?).await?))
    }

    /// Pins the key that it shows if that has this fingerprint, and signs in once to see that it can be used.
    pub async fn pin_host(&self, caller: &Caller, typed: &str, expected: &str) -> Result<Done<HostId>> {
        let (origin, row) = (caller.origin(Scope::Admin, "pinHost", &(typed, expected))?, self.host_row(typed).await?);
        let (address, name) = (address_of(&row)?, &row.name);
        let key = ssh::scan(&self.destination_of(&row).await?).await?;
        if fingerprint(&key).trim_start_matches("SHA256:") != expected.trim().trim_start_matches("SHA256:") {
            let hint = "compare it with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` there. Nothing was pinned.";
            return Err(Problem::new(
                Code::Forbidden,
                format!("{name} shows another key: {}", fingerprint(&key)),
                hint,
            ));
        }
        let survey = ssh::survey(&Destination { key: Some(key.clone()), ..self.destination_of(&row).await? }).await?;
        if !survey.has_git {
            return Err(Problem::new(
                Code::NotInstalled,
                format!("{name} has no git"),
                "install it there, then pin again.",
            ));
        }
        let folder = address.folder.clone().unwrap_or(format!("{}/.flightdeck", survey.home));
        let folder = format!("{}/{}", folder.trim_end_matches('/'), row.id);
        let facts = Facts { folder, capacity: address.capacity, platform: survey.platform, roots: Vec::new() };
        let pin = self.log.submit(origin, move |decision| {
            async move {
                if !decision.is_current::<Host>(&row).await? {
                    return Err(Problem::new(Code::Overtaken, "the host was changed meanwhile", "pin it again."));
                }
                decision.change::<Host>(&row.id(), HostCommand::Pin(key)).await?;
                decision.change::<Host>(&row.id(), HostCommand::Describe(facts)).await.map(|()| row.id())
            }
            .boxed()
        });
        pin.await
    }

    async fn secrets_for(&self, address: &SshAddress, environment: &Environment) -> Result<Secrets> {
        let mut secrets = Secrets { phrase: None, environment: environment.clone() };
        if let Some(reference) = address.login.secret() {
            self.log.known.learn(secrets.phrase.insert(credential::resolve(reference, environment).await?));
        }
        Ok(secrets)
    }

    pub(crate) async fn destination_of(&self, host: &Shared<Host>) -> Result<Destination> {
        let (address, environment) =
            (address_of(host)?, self.hosts.machine.environment_for(&self.environment_store.get(&host.id).await?));
        let secrets = self.secrets_for(address, &environment).await?;
        Ok(Destination { name: host.name.clone(), address: address.clone(), key: host.key.clone(), secrets })
    }

    pub(super) async fn ssh_host(&self, host: &Shared<Host>) -> std::result::Result<Arc<SshHost>, HostError> {
        let unusable = |problem: Problem| HostError::Reported(Problem { code: Code::HostUnreachable, ..problem });
        let (folder, to) =
            (&host.require_usable().map_err(unusable)?.folder, self.destination_of(host).await.map_err(unusable)?);
        let mut known = lock(&self.hosts.ssh);
        if let Some(open) = known.get(&host.id()).filter(|open| open.destination == to) {
            return Ok(open.clone());
        }
        let server = self.settings.url.trim_start_matches("http://").to_owned();
        let fresh = Arc::new(SshHost::new(to, folder.clone(), self.this_host().to_string(), server));
        known.insert(host.id(), fresh.clone());
        Ok(fresh)
    }
}
