//! One SSH connection: the host's key, signing in, and the reverse forward.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flightdeck_domain::host::SshAddress;
use flightdeck_domain::{Code, Problem, boxed};
use russh::client::{self, ChannelOpenHandle, Handle, Msg};
use russh::keys::{Algorithm, HashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Channel, Preferred};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::login::sign_in;
use crate::host::{Environment, HostError};

const CONNECTING: Duration = Duration::from_secs(10);
const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// All that it takes to sign in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub name: String,
    pub address: SshAddress,
    /// In OpenSSH's format. With none, every key is refused.
    pub key: Option<String>,
    pub secrets: Secrets,
}

/// What signing in takes beside the address.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Secrets {
    /// A password, or the passphrase of a key.
    pub phrase: Option<String>,
    /// For the agent's socket, and for a proxy.
    pub environment: Environment,
}

/// As `ssh-keygen -l` prints it.
pub fn fingerprint(key: &str) -> String {
    PublicKey::from_openssh(key)
        .map(|key| key.fingerprint(HashAlg::Sha256).to_string())
        .unwrap_or_default()
}

struct Guard {
    pinned: Option<PublicKey>,
    offered: Arc<OnceLock<PublicKey>>,
    server: Option<String>,
}

impl client::Handler for Guard {
    type Error = russh::Error;

    async fn check_server_key(
        &mut self,
        offered: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = offered else {
            return Ok(false);
        };
        self.offered.get_or_init(|| key.clone());
        Ok(self
            .pinned
            .as_ref()
            .is_some_and(|pinned| pinned.key_data() == key.key_data()))
    }

    async fn server_channel_open_forwarded_tcpip(
        &mut self,
        channel: Channel<Msg>,
        _: &str,
        _: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Self::Error> {
        if let Some(server) = self.server.clone() {
            reply.accept().await;
            tokio::spawn(async move {
                let mut theirs = channel.into_stream();
                tokio::io::copy_bidirectional(&mut theirs, &mut TcpStream::connect(server).await?)
                    .await
            });
        }
        Ok(())
    }
}

/// The connection, if the host's key is the pinned one, and else why not and the key that it offered.
async fn connect(
    to: &Destination,
    server: Option<String>,
) -> Result<Handle<Guard>, (String, Option<PublicKey>)> {
    let pinned = to
        .key
        .as_deref()
        .and_then(|key| PublicKey::from_openssh(key).ok());
    let offered = Arc::default();
    let mut preferred = Preferred::default();
    // A host has keys of several kinds, and shows the first that is asked for.
    if let Some(kind) = pinned.as_ref().map(PublicKey::algorithm) {
        let is_rsa = |algorithm: &Algorithm| matches!(algorithm, Algorithm::Rsa { .. });
        let mut kinds = preferred.key.into_owned();
        kinds.sort_by_key(|other| *other != kind && !(is_rsa(other) && is_rsa(&kind)));
        preferred.key = Cow::Owned(kinds);
    }
    let config = client::Config {
        preferred,
        keepalive_interval: Some(KEEP_ALIVE),
        nodelay: true,
        ..Default::default()
    };
    let guard = Guard {
        pinned,
        offered: Arc::clone(&offered),
        server,
    };
    let config = Arc::new(config);
    let address = &to.address;
    let connected = if address.proxy.is_empty() {
        timeout(
            CONNECTING,
            client::connect(config, (&*address.host, address.port), guard),
        )
        .await
    } else {
        let opened = super::proxy::open(&address.proxy, &to.secrets.environment);
        let (stream, said) =
            opened.map_err(|error| (format!("its proxy cannot be started: {error}"), None))?;
        match timeout(CONNECTING, client::connect_stream(config, stream, guard)).await {
            Ok(Err(error)) if offered.get().is_none() => {
                let said = timeout(KEEP_ALIVE, said)
                    .await
                    .ok()
                    .and_then(Result::ok)
                    .filter(|said| !said.is_empty());
                return Err((
                    format!("its proxy failed: {}", said.unwrap_or(error.to_string())),
                    None,
                ));
            }
            connected => connected,
        }
    };
    match connected {
        Ok(Ok(handle)) => Ok(handle),
        Ok(Err(error @ russh::Error::UnknownKey)) => {
            Err((error.to_string(), offered.get().cloned()))
        }
        Ok(Err(error)) => Err((error.to_string(), None)),
        Err(_) => Err((
            format!("it did not answer within {} seconds", CONNECTING.as_secs()),
            None,
        )),
    }
}

/// The key that a host shows, in OpenSSH's format. Nothing is sent to it that a stranger must not see.
#[boxed]
pub async fn scan(to: &Destination) -> Result<String, HostError> {
    match connect(
        &Destination {
            key: None,
            ..to.clone()
        },
        None,
    )
    .await
    {
        Err((_, Some(key))) => key.to_openssh().map_err(|_| HostError::garbled()),
        Err((why, None)) => Err(HostError::unreachable(&to.name, why)),
        Ok(_) => Err(HostError::garbled()),
    }
}

pub(crate) struct Session {
    pub name: String,
    handle: Handle<Guard>,
}

impl Session {
    /// Connections to the forwarded port go to `server`.
    #[boxed]
    pub async fn open(to: &Destination, server: Option<String>) -> Result<Self, HostError> {
        let name = &to.name;
        let refusal = |why: String, hint: String| {
            HostError::Reported(Problem::new(
                Code::HostUnreachable,
                format!("cannot use host {name}: {why}"),
                hint,
            ))
        };
        let mut handle = connect(to, server).await.map_err(|(why, offered)| match offered {
            Some(key) => refusal(
                format!("its key has changed, to {}", key.fingerprint(HashAlg::Sha256)),
                format!("someone may be in between. If the change is yours, run `flightdeck host pin {name}`."),
            ),
            None => HostError::unreachable(name, why),
        })?;
        let why = match timeout(CONNECTING * 2, sign_in(&mut handle, to)).await {
            Ok(Ok(true)) => {
                return Ok(Self {
                    name: name.clone(),
                    handle,
                });
            }
            Ok(Ok(false)) => format!(
                "it refused the {} of {}",
                to.address.login.noun(),
                to.address.user
            ),
            Ok(Err(why)) => why.to_string(),
            Err(_) => "signing in took too long".into(),
        };
        Err(refusal(
            why,
            format!("run `flightdeck host add {name}` again, with a login that works."),
        ))
    }

    pub fn is_closed(&self) -> bool {
        self.handle.is_closed()
    }

    pub fn cut(&self) -> HostError {
        HostError::unreachable(&self.name, "the link was cut")
    }

    /// A session that has just been closed may still count against the host's limit.
    #[boxed]
    pub async fn channel(&self) -> Result<Channel<Msg>, HostError> {
        for _ in 0..200 {
            match self.handle.channel_open_session().await {
                Err(russh::Error::ChannelOpenFailure(_)) => {
                    tokio::time::sleep(Duration::from_millis(25)).await
                }
                opened => return opened.map_err(|_| self.cut()),
            }
        }
        Err(HostError::unreachable(
            &self.name,
            "it allows no further session",
        ))
    }

    /// With 0, the host picks the port.
    pub async fn forward(&self, port: u32) -> Option<u32> {
        self.handle
            .tcpip_forward("127.0.0.1", port)
            .await
            .ok()
            .map(|picked| if port == 0 { picked } else { port })
    }
}
