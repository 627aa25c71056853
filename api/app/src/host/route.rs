//! Takes an order to its host: straight to a worker that is attached here or over SSH, and else through the server
//! that has it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use flightdeck_adapters::host::HostError;
use flightdeck_adapters::remote::{self, Answer, Bytes, Carrier, Link, Order, Request, Wire};
use flightdeck_domain::HostId;
use flightdeck_domain::host::{Host, HostKind};

use super::lock;
use crate::app::Parts;
use crate::{App, Result};

pub(super) struct Route {
    pub app: Weak<Parts>,
    pub host: HostId,
}

#[async_trait]
impl Carrier for Route {
    async fn carry(&self, epoch: Option<u64>, order: Order) -> std::result::Result<Answer, HostError> {
        let app =
            App::of(&self.app).ok_or_else(|| HostError::unreachable(self.host.as_str(), "the server is stopping"))?;
        let request = Request { host: self.host.clone(), epoch, order };
        if let Some(link) = app.attached(&self.host) {
            return link.call(request).await;
        }
        // Not knowing the way says as little about the work as a link that is cut.
        let lost = |problem| HostError::unreachable(self.host.as_str(), problem);
        let host = app.log.row::<Host>(&self.host).await.map_err(lost)?;
        let node = match host.kind {
            _ if host.removed => return Err(HostError::unreachable(&host.name, "it has been removed")),
            HostKind::Ssh => return app.ssh_host(&host).await?.carry(epoch, request.order).await,
            HostKind::Server => Some(self.host.clone()),
            HostKind::Worker => app.log.store().node_of_worker(&self.host).await.map_err(|it| lost(it.into()))?,
        };
        let node = node.filter(|node| node != app.this_host());
        let node = node.ok_or_else(|| HostError::unreachable(&host.name, "its worker is not connected"))?;
        app.peer(&node).await.map_err(|why| HostError::unreachable(&host.name, why))?.call(request).await
    }
}

impl App {
    pub(super) fn attached(&self, worker: &HostId) -> Option<Arc<Link>> {
        lock(&self.hosts.workers).get(worker).filter(|link| !link.closed.is_cancelled()).cloned()
    }

    /// How long the other end of a link may be silent.
    pub fn link_patience(&self) -> Duration {
        self.settings.limits.lease.max(Duration::from_secs(5))
    }

    pub(crate) async fn peer(&self, node: &HostId) -> Result<Arc<Link>> {
        let known = || lock(&self.hosts.peers).get(node).filter(|link| !link.closed.is_cancelled()).cloned();
        if let Some(link) = known() {
            return Ok(link);
        }
        let found = self.log.store().nodes().await?.into_iter().find(|it| it.host == *node);
        let found =
            found.ok_or_else(|| flightdeck_domain::Problem::invalid("its server is not running", "start it."))?;
        let wire = remote::dial(&format!("{}/peer", found.url), &self.keys.peer_secret(), self.link_patience()).await?;
        Ok(known().unwrap_or_else(|| {
            let link = Link::open(found.url, wire);
            lock(&self.hosts.peers).insert(node.clone(), link.clone());
            link
        }))
    }

    pub fn is_peer(&self, secret: &str) -> bool {
        use flightdeck_domain::log::digest;
        digest(&[secret]) == digest(&[&self.keys.peer_secret()]) && self.require_active().is_ok()
    }

    /// Answers another server's orders, for this machine and for the workers that are attached here.
    pub async fn serve_peer(&self, wire: Wire) {
        remote::serve(wire, |request| self.clone().answer_peer(request)).await;
    }

    async fn answer_peer(self, request: Request) -> std::result::Result<Answer, HostError> {
        if let Order::Unfinished { conversation, known } = &request.order {
            return Ok(Answer::Bytes(Bytes(self.live.changed(conversation, known).await.into())));
        }
        if request.host == *self.this_host() {
            let work = remote::carry_out(&*self.hosts.machine, request.order);
            return self.node.fence.pass(request.epoch, self.step_down(), work).await;
        }
        match self.attached(&request.host) {
            Some(link) => link.call(request).await,
            None => {
                let name = self.log.row::<Host>(&request.host).await.map(|host| host.name.clone()).unwrap_or_default();
                Err(HostError::unreachable(&name, "its worker is not connected"))
            }
        }
    }
}
