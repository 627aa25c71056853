//! A server in this process, from taking its data folder to giving it up.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_app::App;
use flightdeck_domain::{Code, Problem};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::presence::{Announcement, Tenancy};
use crate::failure::cannot;
use crate::settings::Settings;

/// How long requests under way get to finish. A client that is cut off repeats its request under the same key.
const LAST_REQUESTS: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BusyPort {
    Refuse,
    TakeAnother,
}

pub struct Running {
    pub announcement: Announcement,
    app: App,
    serving: JoinHandle<std::io::Result<()>>,
    shutdown: CancellationToken,
    tenancy: Tenancy,
}

impl Running {
    pub async fn start(settings: &Settings, busy: BusyPort) -> Result<Self, Problem> {
        let folder = DataFolder::create(&settings.data_dir)?;
        let values = &settings.values;
        let tenancy = Tenancy::take(folder.root())?;
        let listener = bind(values.listen.0, busy).await?;
        let url = url_of(
            listener
                .local_addr()
                .map_err(cannot("read the server's address"))?,
        );
        let app = App::start(flightdeck_core::Settings {
            data_dir: folder.root().to_owned(),
            database_url: values.database_url.url(),
            url: url.clone(),
            shared_dir: values.shared_dir.0.clone(),
            peer_url: values.peer_url.0.clone(),
            terminal_programs: values.terminal_programs.0.clone(),
            program: super::program()?,
            worktrees_dir: values.worktrees_dir.0.clone(),
            guard: values.guard.0,
            read_only: settings.read_only,
            limits: values.limits(),
        })
        .await?;

        let announcement = Announcement {
            url,
            token: flightdeck_core::token::owner_token(&app.core.keys).to_owned(),
            pid: std::process::id(),
        };
        let options = flightdeck_server::Options {
            allowed_hosts: values.allowed_hosts.0.clone(),
            dashboard: flightdeck_dashboard::FILES,
            allowance: values.allowance(),
        };
        let shutdown = CancellationToken::new();
        let serving = tokio::spawn(flightdeck_server::serve(
            app.clone(),
            listener,
            options,
            shutdown.clone(),
        ));
        settings.remember_database()?;
        tenancy.announce(&announcement)?;
        Ok(Self {
            announcement,
            app,
            serving,
            shutdown,
            tenancy,
        })
    }

    /// Serves until `until` is ready, and then stops in good order. Agents go on under their runners.
    pub async fn serve_until<T>(mut self, until: impl Future<Output = T>) -> Result<T, Problem> {
        let ended = tokio::select! {
            value = until => Ok(value),
            ended = &mut self.serving => Err(ended),
        };
        self.tenancy.withdraw();
        self.shutdown.cancel();
        if ended.is_ok()
            && tokio::time::timeout(LAST_REQUESTS, &mut self.serving)
                .await
                .is_err()
        {
            self.serving.abort();
        }
        self.app.shut_down().await;
        ended.map_err(|cause| {
            Problem::new(
                Code::Internal,
                format!("the server stopped serving: {cause:?}"),
                "start it again.",
            )
        })
    }
}

async fn bind(address: SocketAddr, busy: BusyPort) -> Result<TcpListener, Problem> {
    let bound = match TcpListener::bind(address).await {
        Err(error) if error.kind() == ErrorKind::AddrInUse && busy == BusyPort::TakeAnother => {
            tracing::warn!(%address, "the address is in use, so a free port is taken");
            TcpListener::bind((address.ip(), 0)).await
        }
        bound => bound,
    };
    bound.map_err(|error| {
        let hint = "choose another address with `--listen` or the `listen` setting. Port 0 picks a free one.";
        Problem::new(Code::ServerUnavailable, format!("cannot listen on {address}: {error}"), hint)
    })
}

/// A server that listens on every address is reached from this machine by loopback.
fn url_of(mut address: SocketAddr) -> String {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("http://{address}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_announced_url_is_one_that_can_be_dialled() {
        let urls = ["0.0.0.0:80", "[::]:80", "192.0.2.1:80"]
            .map(|address| super::url_of(address.parse().unwrap()));
        assert_eq!(
            urls,
            [
                "http://127.0.0.1:80",
                "http://[::1]:80",
                "http://192.0.2.1:80"
            ]
        );
    }
}
