//! The writer and its views in this process, with no HTTP or GraphQL before them.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use flightdeck_adapters::store::DatabaseUrl;
use flightdeck_app::App;
use flightdeck_core::flight::{CreateFlightInput, create_flight};
use flightdeck_core::token::{authenticate, owner_token};
use flightdeck_core::{Limits, Settings};
use flightdeck_kernel::Caller;
use futures::future::try_join_all;
use sqlx::{Connection, PgConnection};

use crate::client::brief;
use crate::figure::{Figure, Target, compare};
use crate::site::Site;

const WRITERS: usize = 64;
const ROUNDS: u32 = 2;
const ROUND: Duration = Duration::from_secs(2);

pub fn measure(site: &Site, postgres: &str) -> Result<()> {
    // On threads of its own, as in a server.
    let run = || tokio::runtime::Runtime::new()?.block_on(on_both_databases(site, postgres));
    std::thread::scope(|scope| scope.spawn(run).join())
        .map_err(|_| anyhow!("the store panicked"))?
}

async fn on_both_databases(site: &Site, postgres: &str) -> Result<()> {
    let durability = sqlx::query_scalar(
        "SELECT current_setting('fsync') || current_setting('synchronous_commit')",
    );
    let durability: String = durability
        .fetch_one(&mut PgConnection::connect(postgres).await?)
        .await?;
    ensure!(
        durability == "onon",
        "this PostgreSQL does not sync its commits"
    );

    let project = site.repository(1).await?.to_string_lossy().into_owned();
    for (name, database, gain) in [
        ("SQLite", None, 5.0),
        ("PostgreSQL", Some(DatabaseUrl::parse(postgres)?), 3.0),
    ] {
        let mut totals = [(0, Duration::ZERO); 2];
        for _ in 0..ROUNDS {
            for (total, largest_batch) in
                totals.iter_mut().zip([1, Limits::default().largest_batch])
            {
                let app = App::start(settings(site, name, database.clone(), largest_batch)).await?;
                let began = Instant::now();
                let writers =
                    (0..WRITERS).map(|_| tokio::spawn(write(app.clone(), project.clone())));
                total.0 += try_join_all(writers)
                    .await?
                    .into_iter()
                    .sum::<Result<usize>>()?;
                total.1 += began.elapsed();
                app.shut_down().await;
            }
        }
        let [single, batched] = totals.map(|(count, time)| Figure::rate(count, time));
        compare(
            &format!("The store, 64 writers, {name}"),
            batched,
            ("with no batching", single),
            Target::AtLeast(gain),
        );
    }
    Ok(())
}

fn settings(
    site: &Site,
    data: &str,
    database_url: Option<DatabaseUrl>,
    largest_batch: usize,
) -> Settings {
    Settings {
        data_dir: site.path(data),
        database_url,
        shared_dir: None,
        peer_url: None,
        terminal_programs: Vec::new(),
        url: String::new(),
        program: site.program.clone(),
        worktrees_dir: None,
        guard: true,
        read_only: false,
        limits: Limits {
            largest_batch,
            ..Limits::default()
        },
    }
}

/// Gives how many Flights it made.
async fn write(app: App, project: String) -> Result<usize> {
    let caller = Caller::new(
        authenticate(&app.core, owner_token(&app.core.keys)).await?,
        None,
    );
    let began = Instant::now();
    let mut count = 0;
    while began.elapsed() < ROUND {
        let (title, objective) = brief();
        create_flight(
            &app.core,
            &caller,
            CreateFlightInput {
                title,
                objective,
                project_path: project.clone(),
                ..Default::default()
            },
        )
        .await?;
        count += 1;
    }
    Ok(count)
}
