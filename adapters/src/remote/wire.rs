//! MessagePack messages over a WebSocket, with a heartbeat. A wire that falls silent is closed.

use std::time::Duration;

use base64::Engine;
use flightdeck_domain::{Code, Problem, boxed};
use futures::{Sink, SinkExt, Stream, StreamExt, future};
use reqwest::StatusCode;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use crate::http;

pub const LARGEST_MESSAGE: usize = 128 << 20;
const HEARTBEAT: Duration = Duration::from_millis(500);
const HANDSHAKE: Duration = Duration::from_secs(5);

/// Dropping it closes the socket.
pub struct Wire {
    pub(super) sender: Sender,
    incoming: mpsc::Receiver<Vec<u8>>,
}

#[derive(Clone)]
pub(super) struct Sender(mpsc::UnboundedSender<Vec<u8>>);

impl Sender {
    /// False if it is too large. One for a closed wire is dropped.
    pub fn send(&self, message: &impl Serialize) -> bool {
        let bytes = rmp_serde::to_vec_named(message)
            .ok()
            .filter(|bytes| bytes.len() <= LARGEST_MESSAGE);
        bytes.map(|bytes| self.0.send(bytes)).is_some()
    }
}

impl Wire {
    /// `patience` is how long the other end may be silent.
    pub fn over(
        sink: impl Sink<Vec<u8>> + Send + 'static,
        stream: impl Stream<Item = Vec<u8>> + Send + 'static,
        patience: Duration,
    ) -> Self {
        let (sender, mut outgoing) = mpsc::unbounded_channel();
        let (received, incoming) = mpsc::channel(64);
        tokio::spawn(async move {
            let mut sink = Box::pin(sink);
            let mut stream = Box::pin(stream);
            let write = async {
                while let Some(message) = timeout(HEARTBEAT, outgoing.recv())
                    .await
                    .unwrap_or(Some(Vec::new()))
                {
                    sink.send(message).await.ok()?;
                }
                Some(())
            };
            let read = async {
                while let Ok(Some(message)) = timeout(patience, stream.next()).await {
                    if received.is_closed()
                        || (!message.is_empty() && received.send(message).await.is_err())
                    {
                        break;
                    }
                }
            };
            tokio::select! { _ = write => {}, () = read => {} }
        });
        Self {
            sender: Sender(sender),
            incoming,
        }
    }

    pub fn send(&self, message: &impl Serialize) {
        self.sender.send(message);
    }

    /// `None` once it is closed, or if the message is not a `T`.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        rmp_serde::from_slice(&self.incoming.recv().await?).ok()
    }
}

/// A refusal keeps the server's own code. Anything else is `HOST_UNREACHABLE`.
#[boxed]
pub async fn dial(url: &str, token: &str, patience: Duration) -> Result<Wire, Problem> {
    let away = |why: String| {
        Problem::new(
            Code::HostUnreachable,
            format!("cannot reach {url}: {why}"),
            "check that a server runs there.",
        )
    };
    let client = http::builder(url)
        .http1_only()
        .build()
        .map_err(|error| away(http::cause(error)))?;
    let request = (client
        .get(url)
        .bearer_auth(token)
        .header("connection", "upgrade")
        .header("upgrade", "websocket"))
    .header("sec-websocket-version", "13")
    .header(
        "sec-websocket-key",
        base64::prelude::BASE64_STANDARD.encode(rand::random::<[u8; 16]>()),
    );
    let upgrade = async {
        let reply = request
            .send()
            .await
            .map_err(|error| away(http::cause(error)))?;
        let code = match reply.status() {
            StatusCode::SWITCHING_PROTOCOLS => {
                return reply
                    .upgrade()
                    .await
                    .map_err(|error| away(http::cause(error)));
            }
            StatusCode::UNAUTHORIZED => Code::Unauthenticated,
            StatusCode::FORBIDDEN => Code::Forbidden,
            status => return Err(away(format!("it answered {status}"))),
        };
        let body: serde_json::Value = reply.json().await.unwrap_or_default();
        let said = |name| {
            body["errors"][0]["extensions"][name]
                .as_str()
                .unwrap_or("it refused the token")
                .to_owned()
        };
        Err(Problem::new(code, said("cause"), said("hint")))
    };
    let socket = timeout(HANDSHAKE, upgrade)
        .await
        .map_err(|_| away("it does not answer".into()))??;
    let limits = WebSocketConfig::default()
        .max_message_size(Some(LARGEST_MESSAGE))
        .max_frame_size(Some(LARGEST_MESSAGE));
    let (sink, stream) = WebSocketStream::from_raw_socket(socket, Role::Client, Some(limits))
        .await
        .split();
    let sink = sink.with(|bytes: Vec<u8>| {
        future::ok::<_, tokio_tungstenite::tungstenite::Error>(Message::binary(bytes))
    });
    let stream = stream.scan((), |(), message| {
        future::ready(message.ok().map(|it| it.into_data().into()))
    });
    Ok(Wire::over(sink, stream, patience))
}
