//! A worker: this machine, offered to a server. It keeps no state of its own but its runs' folders, whose output the
//! server reads by offset. So nothing is lost or sent twice when the link is cut.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flightdeck_domain::Problem;
use flightdeck_domain::host::Facts;
use serde::{Deserialize, Serialize};

use super::roots::Roots;
use super::{Answer, Fence, HostRequest, Request, Wire, carry_out, serve};
use crate::host::{Contact, Host, HostError, LocalHost};

/// A worker's first message.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub name: String,
    pub facts: Facts,
}

impl Hello {
    pub const PROTOCOL: u32 = 2;
}

/// The server's answer: the present leader's epoch, or why it will not have the worker.
pub type Welcome = Result<u64, (String, String)>;

/// Carries out a server's requests on this machine, within its roots.
pub struct Worker {
    host: LocalHost,
    roots: Roots,
    fence: Fence,
}

impl Worker {
    /// How long a server may be silent before the next is tried.
    pub const PATIENCE: Duration = Duration::from_secs(10);

    pub fn new(host: LocalHost, roots: Vec<PathBuf>) -> Arc<Self> {
        Arc::new(Self {
            host,
            roots: Roots(roots),
            fence: Fence::default(),
        })
    }

    /// Serves the server at `url` until the wire closes, and then ends the commands that it left.
    pub async fn attend(
        self: &Arc<Self>,
        mut wire: Wire,
        url: &str,
        hello: &Hello,
        joined: impl FnOnce(),
    ) -> Result<(), Problem> {
        wire.send(hello);
        let Some(welcome) = wire.receive::<Welcome>().await else {
            return Ok(());
        };
        let epoch = welcome.map_err(|(message, hint)| Problem::invalid(message, hint))?;
        self.fence
            .advance_to(epoch, self.host.outwait_dropped())
            .await;
        joined();
        let contact = Contact {
            url: url.into(),
            ..self.host.contact.clone()
        };
        serve(wire, |request| {
            self.clone().answer(request, contact.clone())
        })
        .await;
        self.host.outwait_dropped().await;
        Ok(())
    }

    async fn answer(
        self: Arc<Self>,
        request: Request,
        contact: Contact,
    ) -> Result<Answer, HostError> {
        let Request {
            epoch, mut order, ..
        } = request;
        let this = self.clone();
        let order =
            crate::data_folder::blocking(move || this.roots.admit(&mut order).map(|()| order))
                .await?;
        let work = async {
            if let HostRequest::Contact = order {
                Ok(Answer::Contact(contact))
            } else {
                carry_out(&self.host, order).await
            }
        };
        self.fence
            .pass(epoch, self.host.outwait_dropped(), work)
            .await
    }
}
