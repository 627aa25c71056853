//! What agents' output costs the server. This program plays the agents too, since a shell's loop would cost more.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::client::{Client, items, text};
use crate::figure::{Figure, Target, compare, report};
use crate::server::{Server, private, until_every};
use crate::site::Site;
use crate::writing::create_flights;

const PLAY: &str = "--play-agent";
const LINE_BYTES: usize = 100;
const FLOOD_LINES: usize = 200_000_000 / LINE_BYTES;
const CHATTER: Duration = Duration::from_millis(100);
/// An agent that the benchmark has abandoned ends by itself.
const LONGEST_LIFE: Duration = Duration::from_secs(300);
const CROWD: usize = 200;
const IN_A_FLIGHT: usize = 8;
const LOOK: Duration = Duration::from_millis(100);

fn line(number: usize) -> String {
    format!(
        "{number:010} {:.<width$}\n",
        "compiling",
        width = LINE_BYTES - 12
    )
}

/// Writes `burst` numbered lines, leaves its runner's id in `marks`, and goes on at ten lines a second until there is
/// a `stop` beside that folder. Its last line says how many came before.
pub fn play_if_asked() -> Option<Result<()>> {
    let words = Vec::from_iter(std::env::args());
    let [_, verb, burst, marks] = &words[..] else {
        return None;
    };
    (verb == PLAY).then(|| {
        let marks = Path::new(marks);
        let mut count = burst.parse()?;
        let began = Instant::now();
        let mut output = BufWriter::new(std::io::stdout().lock());
        (0..count).try_for_each(|number| output.write_all(line(number).as_bytes()))?;
        fs::write(
            marks.join(std::os::unix::process::parent_id().to_string()),
            "",
        )?;
        while !marks.with_file_name("stop").exists() && began.elapsed() < LONGEST_LIFE {
            output
                .write_all(line(count).as_bytes())
                .and_then(|()| output.flush())?;
            count += 1;
            std::thread::sleep(CHATTER);
        }
        Ok(write!(output, "{count}").and_then(|()| output.flush())?)
    })
}

fn agent(site: &Site, burst: usize) -> Result<String> {
    Ok(format!(
        "cmd:exec '{}' {PLAY} {burst} '{}'",
        std::env::current_exe()?.display(),
        site.folder("marks")?.display()
    ))
}

/// Waits until so many agents run, and gives their runners.
async fn runners(site: &Site, count: usize) -> Result<Vec<u32>> {
    until_every(LOOK, async || {
        let marks = fs::read_dir(site.path("marks"))?
            .map(|mark| Ok(mark?.file_name().to_string_lossy().parse()?));
        Ok(Some(marks.collect::<Result<Vec<_>>>()?).filter(|runners| runners.len() == count))
    })
    .await
}

pub async fn measure_memory(site: &Site) -> Result<()> {
    let project = site.repository(1).await?;
    let server = Server::start(site, "data", &[]).await?;
    // Long enough for each reconciler to have looked twice.
    tokio::time::sleep(Duration::from_secs(6)).await;
    let idle = server.resident()?;
    report(
        "Memory, idle",
        Figure::megabytes(idle),
        Target::AtMost(30.0),
    );
    report(
        "Memory, idle, without mapped files",
        Figure::megabytes(server.anonymous()?),
        Target::None,
    );

    server.forget_peak()?;
    let flight = server
        .client
        .launch(&project, &[&agent(site, FLOOD_LINES)?])
        .await?;
    let runner = private(runners(site, 1).await?[0])?;
    fs::write(site.path("stop"), "")?;
    let attempts = server.client.results(&flight).await?;
    report(
        "Memory that 200 MB of output adds",
        Figure::megabytes(server.peak()? - idle),
        Target::AtMost(30.0),
    );
    report(
        "Memory of a runner, private",
        Figure::megabytes(runner),
        Target::AtMost(5.0),
    );
    ensure!(
        lines_kept(&server.client, &attempts[0]).await? >= FLOOD_LINES,
        "the flood was cut short"
    );
    server.stop().await
}

pub async fn measure_crowd(site: &Site) -> Result<()> {
    let project = site.repository(1).await?;
    let server = Server::start(site, "data", &[("MAX_RUNNING_TURNS", &CROWD.to_string())]).await?;
    let client = &server.client;
    let agent = agent(site, 0)?;
    let mut idle = create_flights(client, &project, Duration::from_secs(3)).await?;
    let mut flights = Vec::new();
    for _ in 0..CROWD / IN_A_FLIGHT {
        flights.push(
            client
                .launch(&project, &[agent.as_str(); IN_A_FLIGHT])
                .await?,
        );
    }
    runners(site, CROWD).await?;
    let mut busy = create_flights(client, &project, Duration::from_secs(8)).await?;
    fs::write(site.path("stop"), "")?;
    let mut lines = 0;
    for flight in flights {
        for attempt in client.results(&flight).await? {
            lines += lines_kept(client, &attempt).await?;
        }
    }
    compare(
        "createFlight among 200 chatty agents, p50",
        busy.median(),
        ("when idle", idle.median()),
        Target::AtMost(3.0),
    );
    report(
        "Their output, all found in the transcripts",
        Figure(lines as f64, "lines"),
        Target::None,
    );
    server.stop().await
}

/// Fails unless the transcript holds all that the agent wrote, in order.
async fn lines_kept(client: &Client, attempt: &str) -> Result<usize> {
    let query = "query($id: ID!, $after: String) { attempt(id: $id) { conversation { transcript(first: 8, after: $after) \
                 { nodes { kind part(limit: 1048576) { text nextOffset } } pageInfo { endCursor } } } } }";
    let mut after = json!(null);
    let mut count = 0;
    let mut rest = String::new();
    loop {
        let mut reply = client
            .ask(query, json!({ "id": attempt, "after": after }))
            .await?;
        let mut page = reply["attempt"]["conversation"]["transcript"].take();
        for entry in items(&page["nodes"])?
            .iter()
            .filter(|entry| entry["kind"] == "STDOUT")
        {
            ensure!(
                entry["part"]["nextOffset"].is_null(),
                "an entry is longer than one part"
            );
            rest.push_str(text(&entry["part"]["text"])?);
            for kept in rest.as_bytes().chunks_exact(LINE_BYTES) {
                ensure!(
                    kept == line(count).as_bytes(),
                    "line {count} of {attempt} is lost"
                );
                count += 1;
            }
            rest.drain(..rest.len() / LINE_BYTES * LINE_BYTES);
        }
        after = page["pageInfo"]["endCursor"].take();
        if after.is_null() {
            return rest
                .parse()
                .ok()
                .filter(|written| *written == count)
                .with_context(|| format!("{attempt} lost its end"));
        }
    }
}
