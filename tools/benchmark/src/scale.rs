//! What a long log costs: to read from, to rebuild, and to start on.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use flightdeck_adapters::store::{EventFilter, read_events};
use serde_json::{Value, json};

use crate::client::{Client, items, position};
use crate::figure::{Figure, Target, Timings, compare};
use crate::history;
use crate::server::Server;
use crate::site::Site;

const SHORT: i64 = 10_000;
const FIELDS: &str = "id title status costUsd position attempts { id agent status costUsd inputTokens outputTokens }";

pub async fn measure(site: &Site, events: i64) -> Result<()> {
    let project = site.repository(1).await?;
    // The shorter of the two that are rebuilt is long enough to fill every cache.
    let logs = [("short", SHORT), ("tenth", events / 10), ("long", events)];
    let mut rebuilds = Vec::new();
    for (data, length) in logs {
        history::make(site, data, &project, length).await?;
        let read = read_and_decode(site, data).await?;
        let began = Instant::now();
        let server = Server::start(site, data, &[]).await?;
        rebuilds.push((
            Figure::time(began.elapsed()),
            Figure::time(read),
            Figure::megabytes(server.peak()?),
        ));
        server.stop().await?;
    }
    let (_, _, smaller) = rebuilds[1];
    let (rebuilt, read, peak) = rebuilds[2];
    compare(
        &format!("Rebuild of {events} events"),
        rebuilt,
        ("reading and decoding", read),
        Target::AtMost(3.0),
    );
    compare(
        "Rebuild, peak memory",
        peak,
        ("on a tenth as many", smaller),
        Target::None,
    );
    start_up(site).await?;
    reads(site).await?;
    statements(site).await
}

async fn read_and_decode(site: &Site, data: &str) -> Result<Duration> {
    let store = history::open(&site.path(data)).await?;
    let began = Instant::now();
    let mut filter = EventFilter::default();
    loop {
        let page = read_events(&mut *store.read().await?, &filter, 1000).await?;
        page.iter().try_for_each(|stored| stored.read().map(drop))?;
        let Some(last) = page.last() else { break };
        filter.after = last.position;
    }
    let time = began.elapsed();
    store.close().await;
    Ok(time)
}

async fn start_up(site: &Site) -> Result<()> {
    Server::start(site, "empty", &[]).await?.stop().await?;
    let mut empty = Timings::default();
    let mut long = Timings::default();
    for _ in 0..9 {
        for (timings, data) in [(&mut empty, "empty"), (&mut long, "long")] {
            timings
                .time(Server::start(site, data, &[]))
                .await?
                .stop()
                .await?;
        }
    }
    compare(
        "Start-up on the long log",
        long.median(),
        ("on an empty one", empty.median()),
        Target::AtMost(2.0),
    );
    Ok(())
}

async fn page(client: &Client, size: usize) -> Result<Vec<Value>> {
    let query = format!("query($size: Int) {{ flights(first: $size) {{ nodes {{ {FIELDS} }} }} }}");
    let flights =
        items(&client.ask(&query, json!({ "size": size })).await?["flights"]["nodes"])?.clone();
    ensure!(
        flights.len() == size && flights.iter().all(is_whole),
        "the page is not whole: {:?}",
        flights.first()
    );
    Ok(flights)
}

fn is_whole(flight: &Value) -> bool {
    flight["costUsd"]
        .as_str()
        .and_then(|cost| cost.parse().ok())
        > Some(0.0)
        && flight["attempts"][1]["status"].is_string()
}

async fn reads(site: &Site) -> Result<()> {
    let servers = [
        Server::start(site, "short", &[]).await?,
        Server::start(site, "long", &[]).await?,
    ];
    let past = format!(
        "query($id: ID!, $at: Position) {{ flight(id: $id, asOf: {{ position: $at }}) {{ {FIELDS} }} }}"
    );
    let mut timings = <[[Timings; 2]; 2]>::default();
    for round in 0..300 {
        for (server, [paged, replayed]) in servers.iter().zip(&mut timings) {
            let flight = paged
                .time(page(&server.client, 50))
                .await?
                .swap_remove(round % 50);
            let moment = json!({ "id": flight["id"], "at": position(&flight)? - 1 });
            let flight = &replayed.time(server.client.ask(&past, moment)).await?["flight"];
            ensure!(is_whole(flight), "the past is not whole: {flight}");
        }
    }
    let [short, long] = timings;
    for ((work, mut long), mut short) in ["First page of 50 Flights, p50", "One Flight asOf, p50"]
        .iter()
        .zip(long)
        .zip(short)
    {
        compare(
            work,
            long.median(),
            ("at 10,000 events", short.median()),
            Target::AtMost(1.5),
        );
    }
    for server in servers {
        server.stop().await?;
    }
    Ok(())
}

/// Counts them in the server's log. A reconciler's may fall among them, so it takes the least of several counts.
async fn statements(site: &Site) -> Result<()> {
    let server = Server::start(site, "long", &[("LOG", "sqlx::query=debug")]).await?;
    let logged = || {
        Ok::<_, anyhow::Error>(
            std::fs::read_to_string(&server.log)?
                .matches("sqlx::query")
                .count(),
        )
    };
    let mut counts = [f64::MAX; 2];
    for _ in 0..9 {
        for (count, size) in counts.iter_mut().zip([5, 100]) {
            let before = logged()?;
            page(&server.client, size).await?;
            *count = count.min((logged()? - before) as f64);
        }
    }
    let [few, many] = counts.map(|count| Figure(count, "statements"));
    compare(
        "SQL for a page of 100 Flights",
        many,
        ("for 5", few),
        Target::AtMost(1.0),
    );
    server.stop().await
}
