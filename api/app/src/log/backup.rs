//! Backs a running deployment up, and wakes a copy of one.

use std::path::Path;
use std::sync::atomic::Ordering;

use flightdeck_adapters::data_folder::{DataFolder, write_private};
use flightdeck_domain::log::CustodyEvent;
use flightdeck_domain::token::Scope;
use flightdeck_domain::webhook::{Webhook, WebhookCommand};
use flightdeck_domain::{Code, Position, Problem};
use flightdeck_projections::catalogue;
use futures::FutureExt;
use tokio::io::AsyncWriteExt;

use super::archive::{DELIVERIES, LOG};
use crate::project::check_path;
use crate::{App, Caller, Mode, Result};

impl App {
    /// The log gets its name last, so a backup that was cut short cannot be restored. Also gives warnings.
    pub async fn back_up(&self, caller: &Caller, path: &str) -> Result<(Position, Vec<String>)> {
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
            return Err(Problem::new(Code::AlreadyExists, format!("{path} is not empty"), "name a new folder."));
        }
        // These point into the log, so they are taken before its head.
        let (to, deliveries) = (DataFolder::create(Path::new(path))?, self.log.store.all_deliveries().await?);
        write_private(&to.root().join(DELIVERIES), serde_json::json!(deliveries).to_string().as_bytes())?;
        self.data.copy_keepsakes(&to)?;
        if let Ok(settings) = std::fs::read(self.data.root().join("config.toml")) {
            write_private(&to.root().join("config.toml"), &settings)?;
        }
        let (head, unfinished) = (self.log.head().await?.position, to.root().join("unfinished"));
        let warnings = self.back_up_snapshots(&to).boxed().await?;
        let mut file = tokio::fs::File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&unfinished)
            .await
            .map_err(failed)?;
        let mut next = Some(Position::START);
        while let Some(after) = next {
            let page = self.export(after, head).await?;
            file.write_all(page.lines.as_bytes()).await.map_err(failed)?;
            next = page.next;
        }
        file.flush().await.and(file.sync_all().await).map_err(failed)?;
        tokio::fs::rename(unfinished, to.root().join(LOG)).await.map_err(failed).map(|()| (head, warnings))
    }

    /// Has an imported log acted on from now on. For one that is, it does nothing.
    pub async fn activate(&self, caller: &Caller) -> Result<Position> {
        let origin = caller.origin(Scope::Admin, "activateLog", &())?;
        let _alone = self.log.upkeep.lock().await;
        if self.mode() == Mode::Dormant {
            let wake = self.log.append(origin, |decision| {
                async move {
                    let tables = decision.tables().await?;
                    let (after, lacks_deliveries) = (tables.head().position, tables.wake().await?);
                    decision.record_custody(CustodyEvent::Activated {}).await?;
                    // The original has sent its own events, and without its tries the copy would send them all again.
                    if lacks_deliveries {
                        for row in catalogue::webhooks(decision.connection().await?).await? {
                            decision.change::<Webhook>(&row.id(), WebhookCommand::Redeliver { after }).await?;
                        }
                    }
                    Ok(())
                }
                .boxed()
            });
            wake.await?;
            self.log.is_dormant.store(false, Ordering::SeqCst);
            self.take_charge().await?;
        }
        self.require_active()?;
        Ok(self.log.head().await?.position)
    }
}
