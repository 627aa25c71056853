//! From `launchFlight` until every agent runs, against git's own part of that.

use std::fs;
use std::path::Path;

use anyhow::Result;
use futures::future::try_join_all;

use crate::figure::{Target, Timings, compare};
use crate::server::{Server, until};
use crate::site::Site;

const FILES: usize = 5000;

pub async fn measure(site: &Site) -> Result<()> {
    let project = site.repository(FILES).await?;
    let server = Server::start(site, "data", &[]).await?;
    for (attempts, rounds) in [(1, 9), (8, 5)] {
        let mut bare = Timings::default();
        let mut launched = Timings::default();
        for round in 0..rounds {
            let name = format!("round-{attempts}-{round}");
            // Neither is to pay for writing out the files of the other.
            rustix::fs::sync();
            bare.time(add_worktrees(site, &project, &name, attempts))
                .await?;
            rustix::fs::sync();

            let marks = site.folder(&name)?;
            let done = site.path(&format!("{name}.done"));
            let line = format!(
                "cmd:: > '{}'/$$; until [ -e '{}' ]; do sleep 0.5; done",
                marks.display(),
                done.display()
            );
            let launch = async {
                let flight = server
                    .client
                    .launch(&project, &vec![line.as_str(); attempts])
                    .await?;
                until(async || Ok((fs::read_dir(&marks)?.count() == attempts).then_some(())))
                    .await
                    .map(|()| flight)
            };
            let flight = launched.time(launch).await?;
            fs::write(done, "")?;
            server.client.results(&flight).await?;
        }
        let work = format!("Launch to agents running, 5,000 files, {attempts} at once");
        compare(
            &work,
            launched.median(),
            ("bare git worktree add", bare.median()),
            Target::AtMost(1.15),
        );
    }
    server.stop().await
}

async fn add_worktrees(site: &Site, project: &Path, name: &str, count: usize) -> Result<()> {
    let add = async |number| {
        let branch = format!("{name}-{number}");
        let path = format!("../bare/{name}-{number}");
        site.git(
            project,
            &["worktree", "add", "--quiet", "-b", &branch, &path],
        )
        .await
    };
    try_join_all((0..count).map(add)).await.map(drop)
}
