//! The public API, over HTTP and WebSockets.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::{TcpSocket, TcpStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::server::until_every;

const TITLE: &str = "Retry uploads that time out";
const OBJECTIVE: &str =
    "An upload that times out is lost. Retry it three times with a pause, and add a test.";

/// Each has connections of its own.
pub struct Client {
    http: reqwest::Client,
    announced: Value,
    endpoint: reqwest::Url,
    token: String,
}

pub fn text(value: &Value) -> Result<&str> {
    value
        .as_str()
        .with_context(|| format!("{value} is no text"))
}

pub fn items(value: &Value) -> Result<&Vec<Value>> {
    value
        .as_array()
        .with_context(|| format!("{value} is no list"))
}

pub fn position(value: &Value) -> Result<i64> {
    Ok(text(&value["position"])?.parse()?)
}

/// The title and the objective of a Flight. Each has a word that no other has.
pub fn brief() -> (String, String) {
    (
        format!("{TITLE} {:08x}", rand::random::<u32>()),
        OBJECTIVE.to_owned(),
    )
}

impl Client {
    /// `announced` is a `server.json`.
    pub fn new(announced: &Value) -> Result<Self> {
        let url = text(&announced["url"])?;
        Ok(Self {
            http: flightdeck_adapters::http::builder(url).build()?,
            endpoint: format!("{url}/graphql").parse()?,
            token: text(&announced["token"])?.to_owned(),
            announced: announced.clone(),
        })
    }

    pub fn another(&self) -> Result<Self> {
        Self::new(&self.announced)
    }

    pub async fn ask(&self, query: &str, variables: Value) -> Result<Value> {
        let request = self
            .http
            .post(self.endpoint.clone())
            .bearer_auth(&self.token);
        let mut reply: Value = request
            .json(&json!({ "query": query, "variables": variables }))
            .send()
            .await?
            .json()
            .await?;
        ensure!(reply["errors"].is_null(), "{query}: {}", reply["errors"]);
        Ok(reply["data"].take())
    }

    /// Gives `selection` of the payload.
    pub async fn mutate(&self, name: &str, input: Value, selection: &str) -> Result<Value> {
        let input_type = format!("{}{}Input", name[..1].to_uppercase(), &name[1..]);
        let mutation = format!(
            "mutation($input: {input_type}!) {{ {name}(input: $input) {{ {selection} }} }}"
        );
        Ok(self.ask(&mutation, json!({ "input": input })).await?[name].take())
    }

    pub async fn head(&self) -> Result<i64> {
        position(&self.ask("{ server { position } }", json!({})).await?["server"])
    }

    /// Gives its position.
    pub async fn create_flight(&self, project: &Path) -> Result<i64> {
        let (title, objective) = brief();
        let input = json!({ "title": title, "objective": objective, "projectPath": project });
        position(
            &self
                .mutate("createFlight", input, "position flight { id }")
                .await?,
        )
    }

    /// Gives the Flight's id.
    pub async fn launch(&self, project: &Path, agents: &[&str]) -> Result<String> {
        let input = json!({ "prompt": OBJECTIVE, "title": TITLE, "projectPath": project, "agents": agents, "permissions": "AUTO" });
        Ok(
            text(&self.mutate("launchFlight", input, "flight { id }").await?["flight"]["id"])?
                .to_owned(),
        )
    }

    /// Waits until nothing more will happen in a Flight, and gives the ids of its attempts, which must be in review.
    pub async fn results(&self, flight: &str) -> Result<Vec<String>> {
        let query = "query($id: ID!) { flight(id: $id) { settled attempts { id status failure { message } } } }";
        let settled = until_every(Duration::from_millis(50), async || {
            Ok(
                Some(self.ask(query, json!({ "id": flight })).await?["flight"].take())
                    .filter(|it| it["settled"] == true),
            )
        });
        let id = |attempt: &Value| {
            ensure!(
                attempt["status"] == "REVIEWING" || attempt["status"] == "COMPLETED",
                "an attempt failed: {attempt}"
            );
            Ok(text(&attempt["id"])?.to_owned())
        };
        items(&settled.await?["attempts"])?.iter().map(id).collect()
    }

    /// Follows the log on a connection of its own. A small `window` makes a reader that stalls felt soon.
    pub async fn follow(
        &self,
        after: i64,
        selection: &str,
        window: Option<u32>,
    ) -> Result<Follower> {
        let socket = TcpSocket::new_v4()?;
        window
            .into_iter()
            .try_for_each(|bytes| socket.set_recv_buffer_size(bytes))?;
        let address: SocketAddr = self.endpoint.authority().parse()?;
        let request = ClientRequestBuilder::new(format!("ws://{address}/graphql").parse()?);
        let request = request.with_sub_protocol("graphql-transport-ws");
        let stream = socket.connect(address).await?;
        let config = WebSocketConfig::default().read_buffer_size(4096);
        let (mut socket, _) =
            tokio_tungstenite::client_async_with_config(request, stream, Some(config)).await?;
        let query = format!("subscription {{ events(after: {after}) {{ position {selection} }} }}");
        let message = |value: Value| Message::text(value.to_string());
        socket
            .send(message(
                json!({ "type": "connection_init", "payload": { "authorization": format!("Bearer {}", self.token) } }),
            ))
            .await?;
        let answer = socket
            .next()
            .await
            .context("a subscriber got no answer")??;
        ensure!(
            answer.to_text()?.contains("connection_ack"),
            "a subscriber was told {answer}"
        );
        socket
            .send(message(
                json!({ "type": "subscribe", "id": "1", "payload": { "query": query } }),
            ))
            .await?;
        Ok(Follower {
            socket,
            seen: after,
        })
    }
}

pub struct Follower {
    socket: WebSocketStream<TcpStream>,
    pub seen: i64,
}

impl Follower {
    /// Waits for the next event, and fails if that leaves a gap.
    pub async fn advance(&mut self) -> Result<()> {
        while let Some(message) = self.socket.next().await {
            let Message::Text(message) = message? else {
                continue;
            };
            // Parsing all of each message would take a thousand readers more time than it takes the server.
            let Some((_, rest)) = message.split_once(r#""position":""#) else {
                bail!("a subscriber was told {message}");
            };
            self.seen += 1;
            let heard: i64 = rest.split('"').next().unwrap_or_default().parse()?;
            ensure!(
                heard == self.seen,
                "a subscriber was due event {}, and got {heard}",
                self.seen
            );
            return Ok(());
        }
        bail!("a subscriber was cut off after event {}", self.seen)
    }
}
