//! How soon subscribers hear of an event: one, and a thousand of which some have stopped reading.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::client::{Client, Follower};
use crate::figure::{Figure, Target, Timings, compare, report};
use crate::server::Server;
use crate::site::Site;

const SELECTION: &str = "type flightId";
const SUBSCRIBERS: usize = 1000;
const STALLED: usize = 10;
const EVENTS: usize = 400;
const BETWEEN_EVENTS: Duration = Duration::from_millis(20);
/// Those that stall start with this many events of 16 KB before them, which is more than the sockets hold.
const BACKLOG: usize = 500;

pub async fn measure(site: &Site) -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.maximum,
            ..files
        },
    )?;
    let project = site.repository(1).await?;
    let server = Server::start(site, "data", &[]).await?;
    let client = &server.client;
    for _ in 0..BACKLOG {
        let input =
            json!({ "title": "Long", "objective": "word ".repeat(3200), "projectPath": project });
        client.mutate("createFlight", input, "position").await?;
    }
    one(client, &project).await?;

    let before = server.resident()?;
    server.forget_peak()?;
    let head = client.head().await?;
    let mut readers = Vec::new();
    for _ in 0..SUBSCRIBERS - STALLED {
        readers.push(client.follow(head, SELECTION, None).await?);
    }
    let (readers, mut calm) = broadcast(client, &project, readers).await?;
    let stalled =
        try_join_all((0..STALLED).map(|_| client.follow(0, "content", Some(64 * 1024)))).await?;
    let (_readers, mut beside_stalled) = broadcast(client, &project, readers).await?;
    let each = (server.peak()? - before) as f64 / SUBSCRIBERS as f64 / 1e3;
    let head = client.head().await?;
    try_join_all(stalled.into_iter().map(|follower| hear(follower, head))).await?;

    for percent in [50, 99] {
        let work = format!("1,000 subscribers, 10 stalled, p{percent}");
        let calm = calm.percentile(percent);
        compare(
            &work,
            beside_stalled.percentile(percent),
            ("with none stalled", calm),
            Target::None,
        );
    }
    report(
        "1,000 subscribers, memory for each",
        Figure(each, "KB"),
        Target::AtMost(100.0),
    );
    server.stop().await
}

async fn one(client: &Client, project: &Path) -> Result<()> {
    let mut follower = client.follow(client.head().await?, SELECTION, None).await?;
    let mut replied = Timings::default();
    let mut heard = Timings::default();
    for _ in 0..1000 {
        futures::try_join!(
            heard.time(follower.advance()),
            replied.time(client.create_flight(project))
        )?;
    }
    compare(
        "Mutation to subscriber, p50",
        heard.median(),
        ("its reply", replied.median()),
        Target::AtMost(1.2),
    );
    Ok(())
}

/// Gives the time from when each mutation was due until each reader had its event.
async fn broadcast(
    client: &Client,
    project: &Path,
    readers: Vec<Follower>,
) -> Result<(Vec<Follower>, Timings)> {
    let last = client.head().await? + EVENTS as i64;
    let hearing = Vec::from_iter(
        readers
            .into_iter()
            .map(|reader| tokio::spawn(hear(reader, last))),
    );
    let began = Instant::now() + Duration::from_secs(1);
    let due = Vec::from_iter((0..EVENTS).map(|index| began + BETWEEN_EVENTS * index as u32));
    // None waits for the one before, so a slow server is offered the same load.
    let send = async |due: &Instant| {
        tokio::time::sleep_until((*due).into()).await;
        client.create_flight(project).await
    };
    try_join_all(due.iter().map(send)).await?;
    let mut readers = Vec::new();
    let mut delays = Timings::default();
    for heard in try_join_all(hearing).await? {
        let (reader, times) = heard?;
        times
            .iter()
            .zip(&due)
            .for_each(|(heard, due)| delays.add(*heard - *due));
        readers.push(reader);
    }
    Ok((readers, delays))
}

/// Gives when each event came.
async fn hear(mut follower: Follower, last: i64) -> Result<(Follower, Vec<Instant>)> {
    let mut times = Vec::new();
    while follower.seen < last {
        follower.advance().await?;
        times.push(Instant::now());
    }
    Ok((follower, times))
}
