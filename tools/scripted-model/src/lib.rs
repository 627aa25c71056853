//! A model endpoint on loopback that follows a script, for tests.
//!
//! The script knows no wire format. Each protocol is a module that reads a request and writes the reply.

mod anthropic;
mod chat;
mod gemini;
mod responses;
mod script;
mod strictness;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use self::script::Script;
pub use self::script::{Fault, Hold, Request, Step, Usage};

/// Serves until it is dropped.
pub struct ScriptedModel {
    url: String,
    script: Arc<Script>,
    server: JoinHandle<io::Result<()>>,
}

impl ScriptedModel {
    /// Each request that offers tools takes the next step. One that finds none left is refused with a 400.
    pub async fn start(steps: impl IntoIterator<Item = Step>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let script = Arc::new(Script::default());
        script.extend(steps);
        let routes = Router::new().route("/v1/messages", post(anthropic::messages));
        let routes = routes.route("/v1/chat/completions", post(chat::completions));
        let upgrade = async |State(script): State<Arc<Script>>| {
            script
                .record()
                .borrow()
                .upgrade
                .unwrap_or(StatusCode::UPGRADE_REQUIRED)
        };
        let routes = routes.route("/v1/responses", post(responses::create).get(upgrade));
        let models = async || Json(json!({"data": strictness::LISTED.map(|id| json!({"id": id}))}));
        let routes = routes.route("/v1/models", get(models));
        let routes = routes.route("/v1beta/models/{call}", post(gemini::generate));
        let routes = routes
            .layer(DefaultBodyLimit::max(64 << 20))
            .with_state(script.clone());
        Ok(Self {
            url,
            script,
            server: tokio::spawn(axum::serve(listener, routes).into_future()),
        })
    }

    /// The base URL, with no path.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Adds steps to the end of the script.
    pub fn extend(&self, steps: impl IntoIterator<Item = Step>) {
        self.script.extend(steps);
    }

    /// Answers a request for a WebSocket as a strict proxy does. Otherwise the client is told to use HTTP.
    pub fn forbid_web_sockets(&self) {
        self.script.answer_upgrades(StatusCode::FORBIDDEN);
    }

    /// The requests so far, in order, without side calls.
    pub fn requests(&self) -> Vec<Request> {
        self.script.record().borrow().requests.clone()
    }

    /// Waits until `count` requests have arrived, answered or not. Panics after a minute.
    pub async fn wait_for_requests(&self, count: usize) {
        let mut record = self.script.record();
        let arrival = record.wait_for(|record| record.requests.len() >= count);
        let arrived = tokio::time::timeout(Duration::from_secs(60), arrival)
            .await
            .is_ok();
        assert!(
            arrived,
            "the model got {} requests, not {count}",
            self.requests().len()
        );
    }

    /// The sum of the usage in every reply so far.
    pub fn reported(&self) -> Usage {
        self.script.record().borrow().reported
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.abort();
    }
}
