//! A command whose replies go wrong on their way back from a real server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{assert_mentions, json};
use crate::fixture::Deck;

/// A sandbox whose commands reach `host` through `alter`. `None` breaks the connection in place of that reply.
async fn relayed(
    host: &Deck,
    alter: impl Fn(String) -> Option<String> + Send + Sync + 'static,
) -> Deck {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = super::text(&host.server_json().unwrap()["url"]).replace("http://", "");
    let alter = Arc::new(alter);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut requests, mut to_client) = client.into_split();
            let (mut replies, mut to_server) =
                TcpStream::connect(&server).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut requests, &mut to_server).await });
            let alter = alter.clone();
            let mut buffer = vec![0; 1 << 16];
            tokio::spawn(async move {
                while let Ok(length @ 1..) = replies.read(&mut buffer).await
                    && let Some(reply) =
                        alter(String::from_utf8_lossy(&buffer[..length]).into_owned())
                    && to_client.write_all(reply.as_bytes()).await.is_ok()
                {}
            });
        }
    });
    Deck::new()
        .with("FLIGHTDECK_URL", &url)
        .with("FLIGHTDECK_TOKEN", &host.api().token)
}

#[tokio::test]
async fn a_change_whose_reply_is_lost_takes_effect_once() {
    let host = Deck::start().await;
    let replies = Arc::new(AtomicUsize::new(0));
    let counted = replies.clone();
    let lose_the_first = move |reply: String| {
        (!reply.contains("launchFlight") || counted.fetch_add(1, Ordering::SeqCst) > 0)
            .then_some(reply)
    };
    let guest = relayed(&host, lose_the_first).await;

    let flight = json(&guest, &["run", "Once", "--agent", "cmd:true"]).await;
    assert_eq!(replies.load(Ordering::SeqCst), 2);
    assert_eq!(json(&host, &["list"]).await, serde_json::json!([flight]));
}

#[tokio::test]
async fn a_server_of_another_version_is_reported_and_still_used() {
    let host = Deck::start().await;
    let own = env!("CARGO_PKG_VERSION");
    // Of the same length, so that the reply's Content-Length stays true.
    let other = move || own.replace(|c: char| c.is_ascii_digit(), "9");
    let guest = relayed(&host, move |reply| Some(reply.replace(own, &other()))).await;
    let listed = guest.cli(&["list", "--json"]).await.exits(0);
    assert_mentions(
        &listed.stderr,
        &format!(
            "the server is version {}, and this command is version {own}",
            other()
        ),
    );
    assert_mentions(
        &guest.cli(&["doctor"]).await.exits(0).stdout,
        "warning  server",
    );
}
