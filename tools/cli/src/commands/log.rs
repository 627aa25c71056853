//! `log`: verifying, moving, redacting and rebuilding the event log.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use cynic::{InputObject, QueryFragment};
use flightdeck_domain::{Code, Problem};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::archive::{self, Intake, Whole, Witnesses};
use crate::arguments::{Globals, api_path};
use crate::client::{Client, Mutation, Position, mutations, query};
use crate::failure::{Outcome, Refusal, cannot};
use crate::schema;
use crate::terminal::{self, TerminalSafe, counted};

const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

#[derive(clap::Subcommand)]
pub enum Log {
    /// List events, oldest first
    Events(super::events::Events),
    /// Check every event against the hash chain and the checkpoints. Exits 1 at the first that does not match
    Verify {
        /// Check this export, with no server
        #[arg(long, value_name = "FILE")]
        file: Option<PathBuf>,
        #[command(flatten)]
        witnesses: Witnesses,
    },
    /// Verify the log, and print a signed checkpoint of its head, on one line, to keep elsewhere
    Checkpoint,
    /// Print the whole log as JSON Lines
    Export,
    /// Fill an empty store from an export, with no server. Nothing acts on it until it is activated
    Import {
        /// The export
        file: PathBuf,
        #[command(flatten)]
        intake: Intake,
    },
    /// Write the log, its files, unlanded work and the server's keys to a new folder on its machine, while work goes on
    Backup {
        /// The folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Fill an empty data folder from a backup, with no server. Nothing acts on it until it is activated
    Restore {
        /// The backup
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        intake: Intake,
    },
    /// Have an imported or restored log acted on. Stop the server of the original first
    Activate,
    /// Scrub the secret on stdin from the log and the data folder, for good
    Redact {
        /// Why. It is recorded
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// Only count where it is
        #[arg(long)]
        dry_run: bool,
    },
    /// Build views again from the events
    Rebuild {
        /// Default: all
        #[arg(value_name = "PROJECTION", ignore_case = true)]
        projections: Vec<Projection>,
        /// Only compare the result with the live views. Exits 1 if they differ
        #[arg(long)]
        check: bool,
    },
}

#[derive(Clone, Copy, clap::ValueEnum, cynic::Enum)]
pub enum Projection {
    Work,
    Catalogue,
    Lookups,
    Search,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "LogPayload")]
struct Reached {
    position: String,
    warnings: Vec<TerminalSafe>,
}

#[derive(Serialize, Deserialize, QueryFragment)]
#[cynic(graphql_type = "LogVerification", no_deserialize)]
struct Verification {
    #[cynic(spread)]
    #[serde(flatten)]
    whole: Whole,
    problem: Option<Refusal>,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct Checkpoint {
    log_id: String,
    position: String,
    hash: String,
    at: String,
    public_key: String,
    signature: String,
}

#[derive(InputObject)]
struct CheckpointInput {
    log_id: String,
    position: String,
    hash: String,
    at: String,
    public_key: String,
    signature: String,
}

#[derive(QueryFragment)]
struct Server {
    position: String,
    events_left_to_rebuild: Option<String>,
}

#[derive(QueryFragment)]
struct LogExport {
    lines: String,
    next: Option<String>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "RedactPayload")]
struct Found {
    events: usize,
    texts: usize,
    files: usize,
    unreachable: Vec<String>,
    position: String,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "RebuildPayload")]
struct Rebuilt {
    position: String,
    differing: usize,
    examples: Vec<TerminalSafe>,
}

query!(CheckpointQuery {} => checkpoint: Checkpoint);
query!(ServerQuery {} => server: Server);
query! {
    VerifyQuery { checkpoints: Option<Vec<CheckpointInput>>, key: Option<String> } =>
    verify_log(checkpoints: $checkpoints, publicKey: $key): Verification
}
query! {
    ExportQuery { through: Position, after: Option<Position> } =>
    log_export(through: $through, after: $after): LogExport
}
mutations! {
    #[derive(cynic::InputObject)]
    back_up(BackUpInput { path: String }),
    activate_log(ActivateLogInput {}) -> Reached;
    redact(RedactInput { secret: String, reason: String, dry_run: bool }) -> Found;
    rebuild_views(RebuildViewsInput { projections: Vec<Projection>, check: bool }) -> Rebuilt;
}

impl Log {
    pub async fn run(self, globals: &Globals) -> Outcome {
        match self {
            Self::Verify {
                file: Some(file),
                witnesses,
            } => archive::verify(globals, &file, &witnesses),
            Self::Import { file, intake } => intake.run(globals, &file, false).await,
            Self::Restore { folder, intake } => intake.run(globals, &folder, true).await,
            Self::Events(events) => events.run(globals).await,
            Self::Verify { witnesses, .. } => verify(globals, &witnesses).await,
            Self::Checkpoint => terminal::print(json!(
                globals.connect().await?.query(CheckpointQuery {}).await?
            )),
            Self::Export => export(&globals.connect().await?).await,
            Self::Backup { folder } => {
                let done = format!("Backed up to {}, as far as event", folder.display());
                reach(
                    globals,
                    BackUpInput {
                        path: api_path(&folder)?,
                    }
                    .into(),
                    &done,
                )
                .await
            }
            Self::Activate => {
                reach(
                    globals,
                    ActivateLogInput {}.into(),
                    "The log is acted on. Its head is event",
                )
                .await
            }
            Self::Redact { reason, dry_run } => redact(globals, reason, dry_run).await,
            Self::Rebuild { projections, check } => rebuild(globals, projections, check).await,
        }
    }
}

async fn reach(globals: &Globals, mutation: Mutation<Reached>, done: &str) -> Outcome {
    let reached = globals.connect().await?.mutate(mutation).await?;
    reached.warnings.iter().for_each(terminal::warn);
    globals.report(&reached, || format!("{done} {}.", reached.position))
}

async fn verify(globals: &Globals, witnesses: &Witnesses) -> Outcome {
    let evidence = witnesses.read()?;
    let checkpoints = evidence.checkpoints.into_iter().map(|it| CheckpointInput {
        log_id: it.log_id.to_string(),
        position: it.position,
        hash: it.hash,
        at: it.at,
        public_key: it.public_key,
        signature: it.signature,
    });
    let query = VerifyQuery {
        checkpoints: Some(checkpoints.collect()),
        key: evidence.key,
    };
    match globals.connect().await?.query(query).await? {
        Verification {
            problem: Some(problem),
            ..
        } => Err(problem.into()),
        it => globals.report(&it, || it.whole.told(witnesses)),
    }
}

/// The head of the log, and how many events a rebuild has yet to fold.
async fn standing(client: &Client) -> Result<(u64, Option<u64>), Refusal> {
    let server = client.query(ServerQuery {}).await?;
    Ok((
        server.position.parse().unwrap_or_default(),
        server
            .events_left_to_rebuild
            .and_then(|left| left.parse().ok()),
    ))
}

async fn export(client: &Client) -> Outcome {
    let head = standing(client).await?.0;
    let mut next = Some("0".to_owned());
    let bar = terminal::progress("Exporting", head);
    while let Some(after) = next {
        bar.set_position(after.parse().unwrap_or_default());
        let part = client
            .query(ExportQuery {
                through: Position(head.to_string()),
                after: Some(Position(after)),
            })
            .await?;
        bar.suspend(|| terminal::print_content(part.lines.as_bytes()))?;
        next = part.next;
    }
    Ok(())
}

async fn redact(globals: &Globals, reason: String, dry_run: bool) -> Outcome {
    let mut bytes = Vec::new();
    if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        terminal::note("Paste the secret, then press Enter and Ctrl-D.");
    }
    std::io::stdin()
        .read_to_end(&mut bytes)
        .map_err(cannot("read stdin"))?;
    let typed = String::from_utf8(bytes).map_err(|_| {
        Problem::invalid(
            "the secret is not UTF-8",
            "the log holds only text that is.",
        )
    })?;
    let secret = typed
        .strip_suffix("\r\n")
        .or(typed.strip_suffix('\n'))
        .unwrap_or(&typed);
    let found = globals
        .connect()
        .await?
        .mutate(RedactInput {
            secret: secret.into(),
            reason,
            dry_run,
        })
        .await?;
    if !found.unreachable.is_empty() {
        terminal::warn(format!(
            "it stays in the hashed part of these events: {}",
            found.unreachable.join(", ")
        ));
    }
    globals.report(&found, || {
        let places = format!(
            "{} of {}, and {}",
            counted(found.texts, "text"),
            counted(found.events, "event"),
            counted(found.files, "file")
        );
        match dry_run {
            true => format!("It is in {places}. Nothing was changed."),
            false => {
                format!("Scrubbed {places}. Revoke it too: git objects, backups and whoever has read it still have it.")
            }
        }
    })
}

async fn rebuild(globals: &Globals, projections: Vec<Projection>, check: bool) -> Outcome {
    let client = globals.connect().await?;
    let mut rebuilding = std::pin::pin!(client.mutate(RebuildViewsInput { projections, check }));
    let bar = terminal::progress("Rebuilding", 1);
    let rebuilt = loop {
        if let Ok(rebuilt) = tokio::time::timeout(BETWEEN_LOOKS, &mut rebuilding).await {
            break rebuilt?;
        }
        if let Ok((head, Some(left))) = standing(&client).await {
            bar.set_length(head);
            bar.set_position(head.saturating_sub(left));
        }
    };
    drop(bar);
    if rebuilt.differing > 0 {
        let message = format!(
            "the live views differ from the log in {}: {}",
            counted(rebuilt.differing, "row"),
            crate::view::listed(&rebuilt.examples)
        );
        return Err(Refusal::new(
            Code::LogUnreadable,
            message,
            "run `flightdeck log verify`, and then `flightdeck log rebuild`.",
        )
        .into());
    }
    let done = if check {
        "The live views are what the log gives"
    } else {
        "Rebuilt the views"
    };
    globals.report(&rebuilt, || {
        format!("{done} up to event {}.", rebuilt.position)
    })
}
