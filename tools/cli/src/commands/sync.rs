//! `sync`: parts of the project's folder, kept the same as a folder on another host.

use std::time::Duration;

use cynic::QueryFragment;
use flightdeck_domain::{Code, Problem};
use serde::Serialize;

use super::host::{HostFile, print_file};
use super::printing::{here, report, report_list};
use crate::arguments::Globals;
use crate::client::{Id, Mutation, mutations, query};
use crate::failure::{Failure, Outcome, Refusal};
use crate::reply::HostName;
use crate::reply::enums::SyncSide;
use crate::schema;
use crate::terminal::{self, TerminalSafe, counted, indented, paint};
use crate::view::lowercase;

#[derive(clap::Subcommand)]
pub enum Sync {
    /// List the syncs, with their conflicts
    List,
    /// Start one, and wait for its first round. Exits 1 if that leaves a conflict or stops
    Add {
        /// The other side's machine
        host: String,
        /// The folder there
        folder: String,
        /// A file or a folder to keep the same, or `.` for all. Give it once for each
        #[arg(long = "scope", value_name = "PATH", required = true)]
        scopes: Vec<String>,
    },
    /// Run a round now, and wait for it. Exits 1 if it leaves a conflict or stops
    Now(One),
    /// Print one side's version of a file that is in conflict
    Show {
        #[command(flatten)]
        file: InConflict,
        /// Which
        #[arg(long)]
        side: SyncSide,
    },
    /// End a conflict, by giving both sides the version of one
    Resolve {
        #[command(flatten)]
        file: InConflict,
        /// Which
        #[arg(long)]
        keep: SyncSide,
    },
    /// Have one run only when it is asked to
    Pause(One),
    /// Have one run by itself again
    Resume(One),
    /// End one. Both folders stay as they are
    Remove(One),
}

#[derive(clap::Args)]
pub struct One {
    /// A sync's id, such as Y-7K2Q
    sync: String,
}

#[derive(clap::Args)]
pub struct InConflict {
    #[command(flatten)]
    target: One,
    /// The file, from the project's top
    path: String,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "SourceSync")]
#[serde(rename_all = "camelCase")]
struct Shown {
    id: String,
    short_id: String,
    project_id: String,
    host: HostName,
    folder: TerminalSafe,
    scopes: Vec<TerminalSafe>,
    paused: bool,
    settled: bool,
    files: u64,
    conflicts: Vec<Conflict>,
    left_out: Vec<TerminalSafe>,
    problem: Option<Refusal>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "SyncConflict")]
struct Conflict {
    path: TerminalSafe,
    deleted: Option<SyncSide>,
}

query!(SyncsQuery {} => syncs: Vec<Shown>);
query!(SyncQuery { id: Id } => sync(id: $id): Shown);
query! {
    VersionQuery { id: Id, path: String, side: SyncSide } =>
    sync(id: $id) on "SourceSync" { conflict(path: $path) on "SyncConflict" { version(side: $side): Option<HostFile> } }
}
mutations! {
    #[derive(cynic::InputObject)]
    start_sync(StartSyncInput { project_path: String, host: String, folder: String, scopes: Vec<String> }),
    run_sync(RunSyncInput { sync_id: String }),
    resolve_sync_conflict(ResolveSyncConflictInput { sync_id: String, path: String, keep: SyncSide }),
    pause_sync(PauseSyncInput { sync_id: String, paused: bool }),
    remove_sync(RemoveSyncInput { sync_id: String }) -> "SyncPayload" { sync: Shown };
}

fn sync(it: &Shown) -> String {
    let id = &it.short_id;
    let paused = if it.paused { ", paused" } else { "" };
    let mut lines = Vec::from_iter(it.problem.iter().map(terminal::with_hint));
    lines.extend(it.conflicts.iter().map(|conflict| {
        let how = conflict
            .deleted
            .as_ref()
            .map_or("changed on both sides".into(), |side| {
                format!("changed, and deleted on the {} side", lowercase(side))
            });
        format!("conflict  {}: {how}", conflict.path.on_one_line())
    }));
    lines.extend(
        it.left_out
            .iter()
            .map(|path| format!("left out  {}", path.on_one_line())),
    );
    lines.extend(it.conflicts.first().map(|_| {
        format!("`flightdeck sync resolve {id} PATH --keep home` or `away` ends a conflict.")
    }));
    let head = format!(
        "{}  {}:{}  {} agreed{paused}",
        paint::strong(id),
        it.host.name,
        it.folder.on_one_line(),
        counted(it.files, "file")
    );
    format!("{head}\n{}", indented(lines.join("\n")))
        .trim_end()
        .into()
}

impl Sync {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let is_judged = matches!(self, Self::Add { .. } | Self::Now(_));
        let mutation: Mutation<_> = match self {
            Self::List => {
                let all = client.query(SyncsQuery {}).await?;
                let each = |all: &[Shown]| Vec::from_iter(all.iter().map(sync)).join("\n\n");
                return report_list(
                    globals,
                    all,
                    each,
                    "No syncs. `flightdeck sync add HOST DIR --scope PATH` starts one.",
                );
            }
            Self::Show { file, side } => {
                let version = client
                    .query(VersionQuery {
                        id: file.target.sync.into(),
                        path: file.path,
                        side,
                    })
                    .await?;
                let missing = || {
                    Problem::new(
                        Code::NotFound,
                        "that side has no such file in conflict",
                        "`flightdeck sync list` shows them.",
                    )
                };
                return print_file(globals, &version.ok_or_else(missing)?);
            }
            Self::Add {
                host,
                folder,
                scopes,
            } => StartSyncInput {
                project_path: here(globals)?,
                host,
                folder,
                scopes,
            }
            .into(),
            Self::Now(it) => RunSyncInput { sync_id: it.sync }.into(),
            Self::Resolve { file, keep } => ResolveSyncConflictInput {
                sync_id: file.target.sync,
                path: file.path,
                keep,
            }
            .into(),
            Self::Pause(it) => PauseSyncInput {
                sync_id: it.sync,
                paused: true,
            }
            .into(),
            Self::Resume(it) => PauseSyncInput {
                sync_id: it.sync,
                paused: false,
            }
            .into(),
            Self::Remove(it) => RemoveSyncInput { sync_id: it.sync }.into(),
        };
        let mut shown = client.mutate(mutation).await?;
        while !shown.settled {
            tokio::time::sleep(Duration::from_millis(100)).await;
            shown = client
                .query(SyncQuery {
                    id: shown.id.into(),
                })
                .await?;
        }
        report(globals, &shown, sync)?;
        let is_clean = shown.problem.is_none() && shown.conflicts.is_empty();
        if is_clean || !is_judged {
            Ok(())
        } else {
            Err(Failure::Reported)
        }
    }
}
