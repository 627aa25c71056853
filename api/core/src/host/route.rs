//! Takes a request to its host: straight to a worker that is attached here or over SSH, and else through the server
//! that has it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use flightdeck_adapters::host::HostError;
use flightdeck_adapters::remote;
use flightdeck_adapters::remote::{Answer, Bytes, Carrier, HostRequest, Link, Request, Wire};
use flightdeck_domain::host::{Host, HostKind};
use flightdeck_domain::{HostId, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::mutex::lock;

use super::Hosts;
use super::ssh::ssh_host;
use crate::node::step_down;
use crate::{Core, Parts, Settings};

/// The way from this server to one other host.
pub(super) struct Route {
    pub core: Weak<Parts>,
    pub host: HostId,
}

#[async_trait]
impl Carrier for Route {
    async fn carry(
        &self,
        epoch: Option<u64>,
        order: HostRequest,
    ) -> std::result::Result<Answer, HostError> {
        let core = Core::of(&self.core)
            .ok_or_else(|| HostError::unreachable(self.host.as_str(), "the server is stopping"))?;
        let request = Request {
            host: self.host.clone(),
            epoch,
            order,
        };
        if let Some(link) = attached(&core.hosts, &self.host) {
            return link.call(request).await;
        }
        // Not knowing the way says as little about the work as a link that is cut.
        let lost = |problem| HostError::unreachable(self.host.as_str(), problem);
        let host = core.log.row::<Host>(&self.host).await.map_err(lost)?;
        let node = match host.kind {
            _ if host.removed => {
                return Err(HostError::unreachable(&host.name, "it has been removed"));
            }
            HostKind::Ssh => {
                return ssh_host(&core, &host)
                    .await?
                    .carry(epoch, request.order)
                    .await;
            }
            HostKind::Server => Some(self.host.clone()),
            HostKind::Worker => core
                .log
                .store()
                .node_of_worker(&self.host)
                .await
                .map_err(|it| lost(it.into()))?,
        };
        let node = node.filter(|node| node != core.hosts.here());
        let node =
            node.ok_or_else(|| HostError::unreachable(&host.name, "its worker is not connected"))?;
        peer(&core, &node)
            .await
            .map_err(|why| HostError::unreachable(&host.name, why))?
            .call(request)
            .await
    }
}

pub(super) fn attached(hosts: &Hosts, worker: &HostId) -> Option<Arc<Link>> {
    lock(&hosts.workers)
        .get(worker)
        .filter(|link| !link.closed.is_cancelled())
        .cloned()
}

/// How long the other end of a link may be silent.
pub fn link_patience(settings: &Settings) -> Duration {
    settings.limits.lease.max(Duration::from_secs(5))
}

pub(crate) async fn peer(core: &Core, node: &HostId) -> Result<Arc<Link>> {
    let known = || {
        lock(&core.hosts.peers)
            .get(node)
            .filter(|link| !link.closed.is_cancelled())
            .cloned()
    };
    if let Some(link) = known() {
        return Ok(link);
    }
    let found = core
        .log
        .store()
        .nodes()
        .await?
        .into_iter()
        .find(|it| it.host == *node);
    let found = found.ok_or_else(|| {
        flightdeck_domain::Problem::invalid("its server is not running", "start it.")
    })?;
    let wire = remote::dial(
        &format!("{}/peer", found.url),
        &core.keys.peer_secret(),
        link_patience(&core.settings),
    )
    .await?;
    Ok(known().unwrap_or_else(|| {
        let link = Link::open(found.url, wire);
        lock(&core.hosts.peers).insert(node.clone(), link.clone());
        link
    }))
}

pub fn is_peer(core: &Core, secret: &str) -> bool {
    use flightdeck_domain::log::digest;
    digest(&[secret]) == digest(&[&core.keys.peer_secret()]) && core.log.require_active().is_ok()
}

/// Answers another server's requests, for this machine and for the workers that are attached here.
#[boxed]
pub async fn serve_peer(core: &Core, wire: Wire) {
    remote::serve(wire, |request| {
        let core = core.clone();
        async move { answer_peer(&core, request).await }
    })
    .await;
}

async fn answer_peer(core: &Core, request: Request) -> std::result::Result<Answer, HostError> {
    if let HostRequest::Unfinished {
        conversation,
        known,
    } = &request.order
    {
        return Ok(Answer::Bytes(Bytes(
            core.live.changed(conversation, known).await.into(),
        )));
    }
    if request.host == *core.hosts.here() {
        let work = remote::carry_out(&*core.hosts.machine, request.order);
        return core
            .node
            .fence
            .pass(request.epoch, step_down(core), work)
            .await;
    }
    match attached(&core.hosts, &request.host) {
        Some(link) => link.call(request).await,
        None => {
            let name = core
                .log
                .row::<Host>(&request.host)
                .await
                .map(|host| host.name.clone())
                .unwrap_or_default();
            Err(HostError::unreachable(&name, "its worker is not connected"))
        }
    }
}
