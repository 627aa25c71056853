//! One round of a synchronisation. What the sides agree on is written after each part, so a round can stop anywhere.

use std::collections::BTreeSet;
use std::time::Duration;

use flightdeck_adapters::git::SyncSide;
use flightdeck_adapters::remote::FencedTry;
use flightdeck_core::Core;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::sync::{
    Base, Conflict, FileMerge, Side, SourceSync, SyncCommand, SyncStatus, compare, require_presence,
};
use flightdeck_domain::{Code, Problem, SyncId};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::Shared;
use futures::FutureExt;

use super::{home_of_sync, store_of, syncs};

const FILES_IN_A_PART: usize = 1000;

/// The reconciler that brings both sides of each sync to the same files.
pub(crate) struct Rounds;

impl Reconciler for Rounds {
    const NAME: &'static str = "source sync";
    const EVERY: Duration = Duration::from_secs(10);
    type Context = Core;
    type Item = SyncId;

    fn wakes_on(event: &Envelope) -> bool {
        matches!(
            &*event.type_name,
            "sync.started" | "sync.requested" | "sync.chosen"
        )
    }

    async fn pending(core: &Core) -> Result<Vec<SyncId>> {
        Ok(syncs(&core.log)
            .await?
            .iter()
            .filter(|row| !row.paused || !row.is_settled())
            .map(|row| row.id())
            .collect())
    }

    async fn reconcile(core: &Core, id: &SyncId) -> Result<()> {
        let row = core.log.row::<SourceSync>(id).await?;
        let mut moved = [0, 0];
        let standing = match FencedTry::aside(round(core, &row, &mut moved)).await {
            Err(problem) if problem.code == Code::StoreUnavailable => return Err(problem),
            ended => ended.unwrap_or_else(|problem| SyncStatus {
                problem: Some(problem),
                ..row.standing.clone()
            }),
        };
        let id = id.clone();
        let record = SyncCommand::Record {
            covers: row.requests,
            to_home: moved[0],
            to_away: moved[1],
            standing,
        };
        let record = core
            .log
            .submit(Origin::following(row.updated), move |unit| {
                async move {
                    let is_removed = unit.need::<SourceSync>(&id).await?.removed;
                    if is_removed {
                        Ok(())
                    } else {
                        unit.change::<SourceSync>(&id, record).await
                    }
                }
                .boxed()
            });
        record.await.map(drop)
    }
}

fn agree(base: &mut Base, path: &str, version: Option<&flightdeck_domain::sync::Version>) {
    match version {
        Some(version) => base.insert(path.into(), version.clone()),
        None => base.remove(path),
    };
}

/// `moved` counts the files that it has changed at home and away.
async fn round(core: &Core, row: &Shared<SourceSync>, moved: &mut [u64; 2]) -> Result<SyncStatus> {
    let folder = home_of_sync(&core.log, row).await?;
    let terms = &row.terms;
    let home = SyncSide::open(
        store_of(core, row, &folder.host, Side::Home).await?,
        folder.path.as_ref(),
    )
    .await?;
    let away = SyncSide::open(
        store_of(core, row, &terms.away.host, Side::Away).await?,
        terms.away.path.as_ref(),
    )
    .await?;
    let damaged = |_| {
        Problem::new(
            Code::HostFailed,
            "what the sides last agreed on cannot be read",
            "remove the sync, and add it again.",
        )
    };
    let mut base: Base = home
        .agreement()
        .await?
        .map_or(Ok(Base::new()), |json| serde_json::from_slice(&json))
        .map_err(damaged)?;
    let (ours, mut theirs) = futures::try_join!(
        home.scan(&terms.scopes, &base),
        away.scan(&terms.scopes, &base)
    )?;
    // The other side may have none of the project's ignore rules.
    let new = theirs
        .files
        .keys()
        .filter(|name| !base.contains_key(*name) && !ours.files.contains_key(*name));
    for name in home.ignored_among(new.cloned().collect()).await? {
        theirs.files.remove(&name);
    }

    require_presence(
        &base,
        &terms.scopes,
        [(&folder.path, &ours), (&terms.away.path, &theirs)],
    )?;
    let judged = compare(&base, &ours, &theirs, &row.choices);
    let mut left_out = &ours.left_out | &theirs.left_out;
    let with = |verdict: FileMerge| {
        Vec::from_iter(judged.iter().filter(|it| it.1 == verdict).map(|it| &it.0))
    };
    let save = async |base: &Base| {
        home.keep_agreement(serde_json::json!(base).to_string().as_bytes())
            .await
    };
    if !with(FileMerge::Agreed).is_empty() {
        with(FileMerge::Agreed)
            .iter()
            .for_each(|pair| agree(&mut base, &pair.path, pair.home.as_ref()));
        save(&base).await?;
    }
    for (keep, from, to, count) in [(Side::Away, &away, &home, 0), (Side::Home, &home, &away, 1)] {
        let mut changes = Vec::from_iter(with(FileMerge::Keep(keep)).into_iter().map(
            |Conflict { path, home, away }| match keep {
                Side::Home => (path.as_str(), away.as_ref(), home.as_ref()),
                Side::Away => (path.as_str(), home.as_ref(), away.as_ref()),
            },
        ));
        changes.retain(|change| row.may_change(change.0));
        // A file may be giving way to a folder.
        changes.sort_by_key(|change| change.2.is_some());
        for part in changes.chunks(FILES_IN_A_PART) {
            from.send(
                to,
                &Vec::from_iter(part.iter().filter_map(|change| change.2)),
            )
            .await?;
            let (done, barred) = to.apply(from, part).await?;
            done.iter()
                .for_each(|(path, _, version)| agree(&mut base, path, *version));
            moved[count] += done.len() as u64;
            left_out.extend(barred);
            save(&base).await?;
        }
    }
    let conflicts = Vec::from_iter(
        with(FileMerge::Conflict)
            .into_iter()
            .take(SyncStatus::LISTED)
            .cloned(),
    );
    let new = conflicts
        .iter()
        .filter(|conflict| !row.standing.conflicts.contains(conflict));
    away.send(
        &home,
        &Vec::from_iter(new.filter_map(|conflict| conflict.away.as_ref())),
    )
    .await?;
    let left_out = BTreeSet::into_iter(left_out)
        .take(SyncStatus::LISTED)
        .collect();
    Ok(SyncStatus {
        files: base.len() as u64,
        conflicts,
        left_out,
        problem: None,
    })
}
