//! `sync`: parts of the project's folder, kept the same as a folder on another host.

use std::time::Duration;

use flightdeck_domain::{Code, Problem};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::host::print_file;
use super::printing::{here, report, report_list};
use crate::arguments::Globals;
use crate::failure::{Failure, Outcome, Refusal};
use crate::terminal::{self, TerminalSafe, counted, indented, paint};

const FIELDS: &str = "id shortId projectId host { name } folder scopes paused settled files conflicts { path deleted } leftOut \
                      problem { ...ProblemParts }";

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
        side: Side,
    },
    /// End a conflict, by giving both sides the version of one
    Resolve {
        #[command(flatten)]
        file: InConflict,
        /// Which
        #[arg(long)]
        keep: Side,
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

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Side {
    /// The project's own folder
    Home,
    /// The other one
    Away,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    short_id: String,
    host: crate::reply::team::Named,
    folder: TerminalSafe,
    paused: bool,
    files: u64,
    conflicts: Vec<Conflict>,
    left_out: Vec<TerminalSafe>,
    problem: Option<Refusal>,
}

#[derive(Deserialize)]
struct Conflict {
    path: TerminalSafe,
    deleted: Option<String>,
}

fn sync(it: &Shown) -> String {
    let (id, paused) = (&it.short_id, if it.paused { ", paused" } else { "" });
    let mut lines = Vec::from_iter(it.problem.iter().map(terminal::with_hint));
    lines.extend(it.conflicts.iter().map(|conflict| {
        let how = conflict.deleted.as_ref().map_or("changed on both sides".into(), |side| {
            format!("changed, and deleted on the {} side", side.to_lowercase())
        });
        format!("conflict  {}: {how}", conflict.path.on_one_line())
    }));
    lines.extend(it.left_out.iter().map(|path| format!("left out  {}", path.on_one_line())));
    lines.extend(
        it.conflicts
            .first()
            .map(|_| format!("`flightdeck sync resolve {id} PATH --keep home` or `away` ends a conflict.")),
    );
    let head = format!(
        "{}  {}:{}  {} agreed{paused}",
        paint::strong(id),
        it.host.name,
        it.folder.on_one_line(),
        counted(it.files, "file")
    );
    format!("{head}\n{}", indented(lines.join("\n"))).trim_end().into()
}

impl Sync {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let is_judged = matches!(self, Self::Add { .. } | Self::Now(_));
        let (mutation, input) = match self {
            Self::List => {
                let all = client.query(&format!("{{ syncs {{ {FIELDS} }} }}"), json!({})).await?;
                let each = |all: &[Shown]| Vec::from_iter(all.iter().map(sync)).join("\n\n");
                return report_list(
                    globals,
                    all,
                    each,
                    "No syncs. `flightdeck sync add HOST DIR --scope PATH` starts one.",
                );
            }
            Self::Show { file, side } => {
                let query = "query($id: ID!, $path: String!, $side: SyncSide!) { sync(id: $id) { conflict(path: $path) { version(side: $side) { base64 cut } } } }";
                let shown: Value =
                    client.query(query, json!({ "id": file.target.sync, "path": file.path, "side": side })).await?;
                let version = Some(&shown["conflict"]["version"]).filter(|it| !it.is_null());
                let missing = || {
                    Problem::new(
                        Code::NotFound,
                        "that side has no such file in conflict",
                        "`flightdeck sync list` shows them.",
                    )
                };
                return print_file(globals, version.ok_or_else(missing)?);
            }
            Self::Add { host, folder, scopes } => (
                "startSync",
                json!({ "projectPath": here(globals)?, "host": host, "folder": folder, "scopes": scopes }),
            ),
            Self::Now(it) => ("runSync", json!({ "syncId": it.sync })),
            Self::Resolve { file, keep } => {
                ("resolveSyncConflict", json!({ "syncId": file.target.sync, "path": file.path, "keep": keep }))
            }
            Self::Pause(it) => ("pauseSync", json!({ "syncId": it.sync, "paused": true })),
            Self::Resume(it) => ("pauseSync", json!({ "syncId": it.sync, "paused": false })),
            Self::Remove(it) => ("removeSync", json!({ "syncId": it.sync })),
        };
        let mut shown: Value = client.mutate_for(mutation, input, &format!("sync {{ {FIELDS} }}")).await?;
        while shown["settled"] == false {
            tokio::time::sleep(Duration::from_millis(100)).await;
            shown = client
                .query(&format!("query($id: ID!) {{ sync(id: $id) {{ {FIELDS} }} }}"), json!({ "id": shown["id"] }))
                .await?;
        }
        report(globals, &shown, sync)?;
        let is_clean = shown["problem"].is_null() && shown["conflicts"] == json!([]);
        if is_clean || !is_judged { Ok(()) } else { Err(Failure::Reported) }
    }
}
