//! Measures a Flightdeck server, and prints each figure beside a baseline from the same run.
//!
//! `tools/bench` builds and starts it. `docs/performance.md` gives the method. It reads `/proc`, so it needs Linux.

mod agents;
mod client;
mod figure;
mod following;
mod history;
mod launch;
mod scale;
mod server;
mod site;
mod store;
mod writing;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use futures::FutureExt;

use self::site::Site;

/// A part that takes longer has hung.
const DEADLINE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// `createFlight` from 1 client and from 64
    Writing,
    /// The writer with and without batching, on both databases
    Store,
    /// One subscriber, and a thousand
    Following,
    /// Reading, rebuilding and starting on a long log
    Scale,
    /// From a launch to its agents
    Launch,
    /// When idle, and under a flood of output
    Memory,
    /// 200 agents at once
    Crowd,
}

#[derive(Parser)]
#[command(name = "tools/bench")]
struct Arguments {
    /// The `flightdeck` program to measure
    #[arg(long)]
    program: PathBuf,
    /// Where to work. It must be on the disk that is to be measured
    #[arg(long)]
    folder: PathBuf,
    /// An empty PostgreSQL database
    #[arg(long, env = "FLIGHTDECK_TEST_POSTGRES_URL", hide_env_values = true)]
    postgres: String,
    /// The length of the long log
    #[arg(long, default_value_t = 1_000_000)]
    events: i64,
    /// The default is all
    parts: Vec<Part>,
}

fn main() -> Result<()> {
    if let Some(played) = agents::play_if_asked() {
        return played;
    }
    let Arguments {
        program,
        folder,
        postgres,
        events,
        parts,
    } = Arguments::parse();
    // The clients share the machine with the server, so they keep to one thread.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    for part in if parts.is_empty() {
        Part::value_variants()
    } else {
        &parts
    } {
        let site = Site::new(&program, &folder)?;
        let measured = match part {
            Part::Writing => writing::measure(&site).boxed_local(),
            Part::Store => async { store::measure(&site, &postgres) }.boxed_local(),
            Part::Following => following::measure(&site).boxed_local(),
            Part::Scale => scale::measure(&site, events).boxed_local(),
            Part::Launch => launch::measure(&site).boxed_local(),
            Part::Memory => agents::measure_memory(&site).boxed_local(),
            Part::Crowd => agents::measure_crowd(&site).boxed_local(),
        };
        let bounded = async { tokio::time::timeout(DEADLINE, measured).await };
        runtime
            .block_on(bounded)?
            .with_context(|| format!("cannot measure {part:?}"))?;
    }
    Ok(())
}
