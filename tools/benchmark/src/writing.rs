//! `createFlight`, against the least that a durable write can cost.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;

use crate::client::Client;
use crate::figure::{Figure, Target, Timings, compare};
use crate::server::Server;
use crate::site::Site;

/// The work and its baseline take turns, since a disk's speed drifts.
const ROUNDS: u32 = 3;
const ROUND: Duration = Duration::from_secs(2);
const CLIENTS: usize = 64;

pub async fn measure(site: &Site) -> Result<()> {
    let project = site.repository(1).await?;
    let server = Server::start(site, "data", &[]).await?;
    let clients: Vec<_> = (0..CLIENTS)
        .map(|_| server.client.another())
        .collect::<Result<_>>()?;
    try_join_all(clients.iter().map(|client| client.create_flight(&project))).await?;
    let [mut bare, mut alone, mut crowded] = <[Timings; 3]>::default();
    let mut crowded_for = Duration::ZERO;
    for _ in 0..ROUNDS {
        bare.absorb(bare_commits(&site.path("bare.db"))?);
        alone.absorb(create_flights(&server.client, &project, ROUND).await?);
        let began = Instant::now();
        for timings in try_join_all(
            clients
                .iter()
                .map(|client| create_flights(client, &project, ROUND)),
        )
        .await?
        {
            crowded.absorb(timings);
        }
        crowded_for += began.elapsed();
    }
    compare(
        "createFlight, 1 client, p50",
        alone.median(),
        ("a bare commit", bare.median()),
        Target::AtMost(3.0),
    );
    let rate = Figure::rate(crowded.count(), crowded_for);
    let bare_rate = Figure::rate(bare.count(), ROUND * ROUNDS);
    compare(
        "createFlight, 64 clients",
        rate,
        ("bare commits", bare_rate),
        Target::AtLeast(1.5),
    );
    compare(
        "createFlight, 64 clients, p99",
        crowded.percentile(99),
        ("its p50", crowded.median()),
        Target::AtMost(5.0),
    );
    server.stop().await
}

/// One after another, for `time`. An error ends the benchmark.
pub async fn create_flights(client: &Client, project: &Path, time: Duration) -> Result<Timings> {
    let mut timings = Timings::default();
    let began = Instant::now();
    while began.elapsed() < time {
        timings.time(client.create_flight(project)).await?;
    }
    Ok(timings)
}

/// A row of 300 bytes to each commit, straight through SQLite's own interface.
fn bare_commits(file: &Path) -> Result<Timings> {
    let database = rusqlite::Connection::open(file)?;
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
    database.execute_batch(
        "CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY, body TEXT NOT NULL)",
    )?;
    let mut insert = database.prepare("INSERT INTO rows (body) VALUES (?1)")?;
    let body = "x".repeat(300);
    let mut timings = Timings::default();
    let began = Instant::now();
    while began.elapsed() < ROUND {
        let before = Instant::now();
        insert.execute([&body])?;
        timings.add(before.elapsed());
    }
    Ok(timings)
}
