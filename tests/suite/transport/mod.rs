//! The ways into a real server: who gets in, plain HTTP, and the streams.

mod access;
mod http;
mod streams;

use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::component;
use crate::fixture::{Api, DEADLINE, Deck, workspace};

/// Runs a scenario of a script in `tests/node`.
async fn scenario(deck: &Deck, script: &str, arguments: &[&str]) {
    let node = component::node();
    let modules = component::node_modules();
    let mut command = std::process::Command::new(node);
    command
        .arg(workspace().join("tests/node").join(script))
        .args(arguments)
        .current_dir(&deck.repo.path)
        .env_clear();
    command.env("FLIGHTDECK_TEST_NODE_MODULES", modules);
    command
        .env("FLIGHTDECK_URL", &deck.api().url)
        .env("FLIGHTDECK_TOKEN", &deck.api().token);
    assert_eq!(Deck::run(command).await.exits(0).stdout, "passed\n");
}

async fn send(request: RequestBuilder) -> Response {
    request.timeout(DEADLINE).send().await.unwrap()
}

/// Checks that a refusal has GraphQL's shape, and gives its `extensions`.
async fn refused(response: Response, status: u16, code: &str) -> Value {
    assert_eq!(response.status(), status);
    let mut reply: Value = response.json().await.unwrap();
    let told = reply["errors"][0]["extensions"].take();
    assert_eq!(told["code"], code, "{told}");
    let message = format!(
        "{}\nhint: {}",
        told["cause"].as_str().unwrap(),
        told["hint"].as_str().unwrap()
    );
    assert_eq!(reply["errors"][0]["message"], message);
    assert_eq!(reply.get("data"), None);
    told
}

/// A request with no token.
fn get(api: &Api, path: &str) -> RequestBuilder {
    api.http.get(format!("{}{path}", api.url))
}

/// A connection on which the head of a POST has been sent, and no body yet.
async fn post_head(api: &Api, token: &str, length: usize) -> tokio::net::TcpStream {
    let address = api.url.trim_start_matches("http://");
    let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
    let head = format!(
        "POST /graphql HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    );
    tokio::io::AsyncWriteExt::write_all(&mut socket, head.as_bytes())
        .await
        .unwrap();
    socket
}

fn flight(deck: &Deck, objective: &str) -> Value {
    json!({ "title": "A Flight", "objective": objective, "projectPath": deck.repo.path })
}
