//! Backs a running deployment up.

use std::path::Path;

use flightdeck_adapters::data_folder::{DataFolder, write_private};
use flightdeck_core::project::check_path;
use flightdeck_core::worktree::back_up_snapshots;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Position, Problem, boxed};
use flightdeck_kernel::{Caller, Result};
use futures::FutureExt;
use tokio::io::AsyncWriteExt;

use crate::Context;
use crate::archive::{DELIVERIES, LOG};
use crate::export::export;

/// The log gets its name last, so a backup that was cut short cannot be restored. Also gives warnings.
#[boxed]
pub async fn back_up(
    context: &Context,
    caller: &Caller,
    path: &str,
) -> Result<(Position, Vec<String>)> {
    caller.origin(Scope::Admin, "backUp", &path)?;
    check_path("backup's path", path)?;
    let failed = |error: std::io::Error| {
        Problem::new(
            Code::HostFailed,
            format!("cannot write the backup to {path}: {error}"),
            "check that folder and its disk.",
        )
    };
    if std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::new(
            Code::AlreadyExists,
            format!("{path} is not empty"),
            "name a new folder.",
        ));
    }
    // These point into the log, so they are taken before its head.
    let to = DataFolder::create(Path::new(path))?;
    let deliveries = context.core.log.store().all_deliveries().await?;
    write_private(
        &to.root().join(DELIVERIES),
        serde_json::json!(deliveries).to_string().as_bytes(),
    )?;
    context.core.data.copy_keepsakes(&to)?;
    if let Ok(settings) = std::fs::read(context.core.data.root().join("config.toml")) {
        write_private(&to.root().join("config.toml"), &settings)?;
    }
    let head = context.core.log.head().await?.position;
    let unfinished = to.root().join("unfinished");
    let warnings = back_up_snapshots(&context.core, &to).boxed().await?;
    let mut file = tokio::fs::File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&unfinished)
        .await
        .map_err(failed)?;
    let mut next = Some(Position::START);
    while let Some(after) = next {
        let page = export(context, after, head).await?;
        file.write_all(page.lines.as_bytes())
            .await
            .map_err(failed)?;
        next = page.next;
    }
    file.flush()
        .await
        .and(file.sync_all().await)
        .map_err(failed)?;
    tokio::fs::rename(unfinished, to.root().join(LOG))
        .await
        .map_err(failed)
        .map(|()| (head, warnings))
}
