//! Enrols workers, and attends those that dial in.

use std::time::Duration;

use flightdeck_adapters::remote::{Hello, Link, Welcome, Wire};
use flightdeck_domain::host::{Host, HostCommand, HostKind};
use flightdeck_domain::token::{Grant, Scope, Token, TokenCommand};
use flightdeck_domain::{Code, HostId, Problem, TokenId, boxed, host};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::mutex::lock;
use flightdeck_kernel::reconcile::is_transient;
use flightdeck_kernel::{Actor, Caller, Origin, Result, id};
use futures::FutureExt;

use super::{host_of_kind, trouble_with};
use crate::project::check_path;
use crate::token::authenticate;
use crate::{Core, token};

/// How long a worker stays attached after its token is revoked.
const TOKEN_CHECK: Duration = Duration::from_secs(2);

/// With the secret of its token, which only the first answer has. Any earlier token of that worker is revoked.
#[boxed]
pub async fn enrol_worker(
    log: &Log,
    caller: &Caller,
    name: String,
) -> Result<(Done<HostId>, Option<String>)> {
    enrol(
        log,
        caller.origin(Scope::Admin, "enrolWorker", &name)?,
        name,
    )
    .await
}

pub(super) async fn enrol(
    log: &Log,
    origin: Origin,
    name: String,
) -> Result<(Done<HostId>, Option<String>)> {
    host::check_name(&name)?;
    let token = id::fresh::<TokenId>();
    let secret = token::fresh_secret();
    let new = token.clone();
    let its_secret = secret.clone();
    let enrol = log.submit(origin, move |unit| {
        async move {
            let id = host_of_kind(unit, name.clone(), HostKind::Worker, id::fresh()).await?;
            if let Some(old) = unit.need::<Host>(&id).await?.token {
                unit.change::<Token>(&old, TokenCommand::Revoke).await?;
            }
            let name = format!("worker:{name}-{}", &new.as_str()[new.as_str().len() - 6..]);
            unit.open::<Token>(
                &new,
                None,
                token::issued(name, Grant::Host(id.clone()), &its_secret),
            )
            .await?;
            unit.change::<Host>(&id, HostCommand::Entrust(new.clone()))
                .await
                .map(|()| (id, new))
        }
        .boxed()
    });
    let Done {
        reply: (id, issued),
        position,
    } = enrol.await?;
    Ok((
        Done {
            reply: id,
            position,
        },
        (issued == token).then_some(secret),
    ))
}

pub fn worker_of(log: &Log, actor: &Actor) -> Result<HostId> {
    log.require_active()?;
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
#[boxed]
pub async fn attend_worker(core: &Core, id: HostId, secret: &str, mut wire: Wire) {
    let Some(hello) = wire.receive::<Hello>().await else {
        return;
    };
    let name = hello.name.clone();
    match welcome(core, &id, hello).await {
        Ok(epoch) => wire.send(&Welcome::Ok(epoch)),
        Err(problem) if is_transient(&problem) => return,
        Err(problem) => {
            return wire.send(&Welcome::Err((
                problem.to_string(),
                problem.hint.inline().into(),
            )));
        }
    }
    let link = Link::open(name.clone(), wire);
    lock(&core.hosts.workers)
        .insert(id.clone(), link.clone())
        .inspect(|old| old.closed.cancel());
    tracing::info!(worker = name, "attached");
    let watch_token = async {
        loop {
            // Again and again, since a server that has lost the worker may write this after the one that has it now.
            let _ = core.log.store().attach_worker(&id, core.hosts.here()).await;
            tokio::time::sleep(TOKEN_CHECK).await;
            if authenticate(core, secret)
                .await
                .is_err_and(|problem| problem.code == Code::Unauthenticated)
            {
                break;
            }
        }
    };
    link.closed.run_until_cancelled(watch_token).await;
    link.closed.cancel();
    tracing::info!(worker = name, "detached");
}

async fn welcome(
    core: &Core,
    id: &HostId,
    Hello {
        protocol,
        name,
        facts,
    }: Hello,
) -> Result<u64> {
    if protocol != Hello::PROTOCOL {
        let message = format!(
            "the worker speaks protocol {protocol}, and the server {}",
            Hello::PROTOCOL
        );
        return Err(Problem::invalid(
            message,
            "install the server's version of Flightdeck there.",
        ));
    }
    let row = core.log.row::<Host>(id).await?;
    if !row.name.eq_ignore_ascii_case(&name) {
        return Err(Problem::invalid(
            format!("the token is that of the worker {}", row.name),
            "use that name.",
        ));
    }
    // The old link of one that has only lost its connection does not answer.
    if trouble_with(&core.hosts, &row).await.is_none() {
        return Err(Problem::invalid(
            format!("a worker named {name} is connected already"),
            "stop it, or choose another name.",
        ));
    }
    host::check_capacity(facts.capacity)?;
    check_path("worker's folder", &facts.folder)?;
    let id = id.clone();
    let origin = Origin {
        actor: format!("worker:{name}"),
        ..Origin::system()
    };
    let describe = HostCommand::Describe(host::Facts {
        folder: format!("{}/{id}", facts.folder),
        ..facts
    });
    core.log
        .submit(origin, move |unit| {
            async move { unit.change::<Host>(&id, describe).await }.boxed()
        })
        .await?;
    Ok(core.log.store().leadership().await?.epoch)
}
