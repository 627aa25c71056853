//! Enrols workers, and attends those that dial in.

use std::time::Duration;

use flightdeck_adapters::remote::{Hello, Link, Welcome, Wire};
use flightdeck_domain::host::{self, Host, HostCommand, HostKind};
use flightdeck_domain::token::{Grant, Scope, Token, TokenCommand};
use flightdeck_domain::{Code, HostId, Problem, TokenId};
use futures::FutureExt;

use super::lock;
use crate::caller::Origin;
use crate::log::Done;
use crate::project::check_path;
use crate::{Actor, App, Caller, Result, id, token};

/// How long a worker stays attached after its token is revoked.
const TOKEN_CHECK: Duration = Duration::from_secs(2);

impl App {
    /// With the secret of its token, which only the first answer has. Any earlier token of that worker is revoked.
    pub async fn enrol_worker(&self, caller: &Caller, name: String) -> Result<(Done<HostId>, Option<String>)> {
        self.enrol(caller.origin(Scope::Admin, "enrolWorker", &name)?, name).await
    }

    pub(super) async fn enrol(&self, origin: Origin, name: String) -> Result<(Done<HostId>, Option<String>)> {
        host::check_name(&name)?;
        let (token, secret) = (id::fresh::<TokenId>(), token::fresh_secret());
        let (new, its_secret) = (token.clone(), secret.clone());
        let enrol = self.log.submit(origin, move |decision| {
            async move {
                let id = decision.host_of_kind(name.clone(), HostKind::Worker, id::fresh()).await?;
                if let Some(old) = decision.need::<Host>(&id).await?.token {
                    decision.change::<Token>(&old, TokenCommand::Revoke).await?;
                }
                let name = format!("worker:{name}-{}", &new.as_str()[new.as_str().len() - 6..]);
                decision.open::<Token>(&new, None, token::issued(name, Grant::Host(id.clone()), &its_secret)).await?;
                decision.change::<Host>(&id, HostCommand::Entrust(new.clone())).await.map(|()| (id, new))
            }
            .boxed()
        });
        let Done { reply: (id, issued), position } = enrol.await?;
        Ok((Done { reply: id, position }, (issued == token).then_some(secret)))
    }

    pub fn worker_of(&self, actor: &Actor) -> Result<HostId> {
        self.require_active()?;
        let Grant::Host(id) = &actor.grant else {
            return Err(Problem::new(
                Code::Forbidden,
                "the token is not a worker's",
                "`flightdeck host enrol NAME` makes one.",
            ));
        };
        Ok(id.clone())
    }

    /// Returns when the link is cut, or `secret` no longer works.
    pub async fn attend_worker(&self, id: HostId, secret: &str, mut wire: Wire) {
        let Some(hello) = wire.receive::<Hello>().await else { return };
        let name = hello.name.clone();
        match self.welcome(&id, hello).await {
            Ok(epoch) => wire.send(&Welcome::Ok(epoch)),
            Err(problem) if crate::reconcile::is_transient(&problem) => return,
            Err(problem) => return wire.send(&Welcome::Err((problem.to_string(), problem.hint.inline().into()))),
        }
        let link = Link::open(name.clone(), wire);
        lock(&self.hosts.workers).insert(id.clone(), link.clone()).inspect(|old| old.closed.cancel());
        tracing::info!(worker = name, "attached");
        let watch_token = async {
            loop {
                // Again and again, since a server that has lost the worker may write this after the one that has it now.
                let _ = self.log.store().attach_worker(&id, self.this_host()).await;
                tokio::time::sleep(TOKEN_CHECK).await;
                if self.authenticate(secret).await.is_err_and(|problem| problem.code == Code::Unauthenticated) {
                    break;
                }
            }
        };
        link.closed.run_until_cancelled(watch_token).await;
        link.closed.cancel();
        tracing::info!(worker = name, "detached");
    }

    async fn welcome(&self, id: &HostId, Hello { protocol, name, facts }: Hello) -> Result<u64> {
        if protocol != Hello::PROTOCOL {
            let message = format!("the worker speaks protocol {protocol}, and the server {}", Hello::PROTOCOL);
            return Err(Problem::invalid(message, "install the server's version of Flightdeck there."));
        }
        let row = self.log.row::<Host>(id).await?;
        if !row.name.eq_ignore_ascii_case(&name) {
            return Err(Problem::invalid(format!("the token is that of the worker {}", row.name), "use that name."));
        }
        // The old link of one that has only lost its connection does not answer.
        if self.trouble_with(&row).await.is_none() {
            return Err(Problem::invalid(
                format!("a worker named {name} is connected already"),
                "stop it, or choose another name.",
            ));
        }
        host::check_capacity(facts.capacity)?;
        check_path("worker's folder", &facts.folder)?;
        let (id, origin) = (id.clone(), Origin { actor: format!("worker:{name}"), ..Origin::system() });
        let describe = HostCommand::Describe(host::Facts { folder: format!("{}/{id}", facts.folder), ..facts });
        self.log
            .submit(origin, move |decision| async move { decision.change::<Host>(&id, describe).await }.boxed())
            .await?;
        Ok(self.log.store().leadership().await?.epoch)
    }
}
