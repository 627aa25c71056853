//! A graphql-transport-ws session.
//!
//! async-graphql's own has no deadline for `connection_init`, closes with codes that the protocol does not name,
//! lets a repeated id replace an operation, and drops a mutation halfway when its client leaves.

mod message;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use flightdeck_schema::error::bad_request;
use futures::stream::{AbortHandle, BoxStream, SelectAll};
use futures::{SinkExt, StreamExt, stream};
use serde_json::{Map, Value};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};
use tracing::{Instrument, Span};

use self::message::{Ending, Incoming, Outgoing, PROTOCOL};
use super::bearer::Bearer;
use super::execution::{Reply, Update, Updates};
use super::operation::Parameters;
use super::{BODY_LIMIT, KEEP_ALIVE, Server, bearer, execution};

const INIT_DEADLINE: Duration = Duration::from_secs(5);
/// How many operations one connection may run at a time.
const OPERATION_LIMIT: usize = 1024;
/// Clients send little, and the default would set aside 128 KiB for each.
const READ_BUFFER: usize = 8 * 1024;

pub(super) fn accept(
    server: Arc<Server>,
    upgrade: WebSocketUpgrade,
    headers: &HeaderMap,
) -> Response {
    let header_token = bearer::token_in(headers).map(str::to_owned);
    let span = Span::current();
    let tracked = server.tasks.token();
    let upgrade = upgrade
        .read_buffer_size(READ_BUFFER)
        .max_message_size(BODY_LIMIT)
        .max_frame_size(BODY_LIMIT);
    upgrade
        .protocols([PROTOCOL])
        .on_upgrade(async move |socket| {
            let (running, updates) = Default::default();
            Session {
                server,
                socket,
                header_token,
                caller: None,
                running,
                updates,
            }
            .run()
            .instrument(span)
            .await;
            drop(tracked);
        })
}

struct Session {
    server: Arc<Server>,
    socket: WebSocket,
    /// The token of the upgrade request, which counts when `connection_init` has none.
    header_token: Option<String>,
    /// `None` until `connection_init`.
    caller: Option<Bearer>,
    running: HashMap<String, AbortHandle>,
    updates: SelectAll<BoxStream<'static, (String, Update)>>,
}

impl Session {
    async fn run(mut self) {
        let Err(ending) = self.converse().await;
        self.updates.clear();
        let frame = ending.frame();
        tracing::debug!(
            code = frame.as_ref().map(|frame| frame.code),
            "closing the WebSocket"
        );
        // Either may fail, since the client may be gone. `close` sends the answer to the client's own close frame.
        let _ = match frame {
            Some(frame) => self.socket.send(Message::Close(Some(frame))).await,
            None => self.socket.close().await,
        };
    }

    async fn converse(&mut self) -> Result<Infallible, Ending> {
        if self.socket.protocol().is_none() {
            return Err(Ending::WrongProtocol);
        }
        let init_deadline = Instant::now() + INIT_DEADLINE;
        let mut keep_alive = interval_at(Instant::now() + KEEP_ALIVE, KEEP_ALIVE);
        keep_alive.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                () = self.server.shutdown.cancelled() => return Err(Ending::Stopping),
                () = sleep_until(init_deadline), if self.caller.is_none() => return Err(Ending::InitTooLate),
                _ = keep_alive.tick() => self.socket.send(Message::Ping(Default::default())).await?,
                Some((id, update)) = self.updates.next() => self.relay(id, update).await?,
                message = self.socket.recv() => match message.ok_or(Ending::Gone)?? {
                    Message::Close(_) => return Err(Ending::Gone),
                    Message::Ping(_) | Message::Pong(_) => {}
                    message => self.receive(&message.into_data()).await?,
                },
            }
        }
    }

    async fn receive(&mut self, bytes: &[u8]) -> Result<(), Ending> {
        match serde_json::from_slice(bytes).map_err(|_| Ending::Malformed)? {
            Incoming::ConnectionInit { payload } => {
                self.initialise(&payload.unwrap_or_default()).await?
            }
            Incoming::Subscribe { id, payload } => self.subscribe(id, payload).await?,
            Incoming::Complete { id } => self.forget(&id),
            Incoming::Ping { payload } => self.send(Outgoing::Pong { payload }).await?,
            Incoming::Pong {} => {}
        }
        Ok(())
    }

    async fn initialise(&mut self, payload: &Map<String, Value>) -> Result<(), Ending> {
        if self.caller.is_some() {
            return Err(Ending::InitialisedTwice);
        }
        let token = message::token_in(payload).or(self.header_token.as_deref());
        self.caller = Some(Bearer::authenticate(&self.server.app, token).await?);
        self.send(Outgoing::ConnectionAck).await
    }

    async fn subscribe(&mut self, id: String, payload: Value) -> Result<(), Ending> {
        let caller = self
            .caller
            .as_ref()
            .ok_or(Ending::NotInitialised)?
            .renewed(&self.server.app)
            .await?;
        if self.running.contains_key(&id) {
            return Err(Ending::IdInUse);
        }
        let parameters = Parameters::from_json(payload).map_err(|_| Ending::Malformed)?;
        let (updates, handle) = stream::abortable(self.start(caller, parameters));
        self.running.insert(id.clone(), handle);
        self.updates
            .push(updates.map(move |update| (id.clone(), update)).boxed());
        Ok(())
    }

    fn start(&self, caller: Bearer, parameters: Parameters) -> Updates {
        if self.running.len() >= OPERATION_LIMIT {
            let cause = format!("this connection already runs {OPERATION_LIMIT} operations");
            return execution::only(Reply::refused(bad_request(
                cause,
                "complete some, or open another connection.",
            )));
        }
        match parameters.into_operation() {
            Ok(operation) => execution::start(&self.server, caller, operation),
            Err(error) => execution::only(Reply::from(*error)),
        }
    }

    async fn relay(&mut self, id: String, update: Update) -> Result<(), Ending> {
        let message = match update {
            Update::Next(Reply { data: None, errors }) => Outgoing::Error {
                id,
                payload: errors,
            },
            Update::Next(payload) => Outgoing::Next { id, payload },
            Update::Complete => Outgoing::Complete { id },
        };
        if let Outgoing::Error { id, .. } | Outgoing::Complete { id } = &message {
            self.forget(id);
        }
        self.send(message).await
    }

    /// Frees `id`. Nothing more is sent about its operation.
    fn forget(&mut self, id: &str) {
        if let Some(operation) = self.running.remove(id) {
            operation.abort();
        }
    }

    async fn send(&mut self, message: Outgoing) -> Result<(), Ending> {
        let text = serde_json::to_string(&message).map_err(axum::Error::new)?;
        Ok(self.socket.send(Message::text(text)).await?)
    }
}
