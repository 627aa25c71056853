//! `log verify --file`, `log import` and `log restore`: the commands that work on an export, with no server.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use flightdeck_adapters::data_folder::{DataFolder, write_private};
use flightdeck_audit::TrustAnchors;
use flightdeck_audit::archive::{self, Destination, Summary};
use flightdeck_domain::Problem;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::arguments::Globals;
use crate::failure::{Outcome, cannot};
use crate::schema;
use crate::server::Tenancy;
use crate::settings::{Layer, Settings};
use crate::terminal::{self, TerminalSafe, counted};
use crate::view::listed;

const MOST_NAMED: usize = 10;

#[derive(clap::Args)]
pub struct Witnesses {
    /// A file of checkpoints that was kept elsewhere, to hold the log to. Give it once for each
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
    /// The public key that must have signed every checkpoint and redaction. Separate several by commas
    #[arg(long, value_name = "HEX")]
    key: Option<String>,
}

impl Witnesses {
    pub fn read(&self) -> Result<TrustAnchors, Problem> {
        let mut checkpoints = Vec::new();
        for path in &self.checkpoints {
            let text = crate::arguments::text_in(path)?;
            let hint = "it holds what `flightdeck log checkpoint` printed, once or several times.";
            let refuse = |why: String| Problem::invalid(format!("{} {why}", path.display()), hint);
            let found = serde_json::Deserializer::from_str(&text).into_iter();
            let found: Vec<_> = found
                .collect::<Result<_, _>>()
                .map_err(|error| refuse(format!("cannot be read: {error}")))?;
            if found.is_empty() {
                return Err(refuse("is empty".into()));
            }
            checkpoints.extend(found);
        }
        Ok(TrustAnchors {
            spares_lost_texts: false,
            checkpoints,
            key: self.key.clone(),
        })
    }
}

/// A log that has been found whole.
#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "LogVerification")]
#[serde(rename_all = "camelCase")]
pub struct Whole {
    position: String,
    hash: String,
    checkpoints: usize,
    redactions: usize,
    redacted: Vec<Redacted>,
    /// The server's, or the one that signed the end of the export.
    public_key: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct Redacted {
    position: String,
    at: DateTime<Utc>,
    actor: TerminalSafe,
    reason: TerminalSafe,
    events: Vec<TerminalSafe>,
    public_key: TerminalSafe,
}

impl Redacted {
    fn told(&self) -> String {
        let (named, more) = self.events.split_at(self.events.len().min(MOST_NAMED));
        let changed = match (named, more) {
            ([], _) => "no text".into(),
            (_, []) => format!(
                "texts of {} ({})",
                counted(named.len(), "event"),
                listed(named)
            ),
            _ => format!(
                "texts of {} events ({}, …)",
                self.events.len(),
                listed(named)
            ),
        };
        let actor = self.actor.on_one_line();
        let at = self.at.format("%F %T UTC");
        let reason = self.reason.on_one_line();
        format!(
            "\n  Event {}, by {actor} at {at}, changed {changed}: {reason}",
            self.position
        )
    }
}

impl Whole {
    /// With no `--key`, anybody's signature on a redaction was taken. So one by a stranger is pointed out.
    pub fn told(&self, witnesses: &Witnesses) -> String {
        let checkpoints = counted(self.checkpoints, "checkpoint");
        let redactions = counted(self.redactions, "redaction");
        let mut told = format!(
            "The log is whole up to event {}, whose hash is {}\n",
            self.position, self.hash
        );
        told += &format!("It matches {checkpoints}, and has had {redactions}.");
        for it in &self.redacted {
            told += &it.told();
            if witnesses.key.is_none() && it.public_key.raw() != self.public_key.raw() {
                let key = it.public_key.on_one_line();
                told += &format!(
                    "\n    Caution: another key signed it, {key}. Unless you know that key, it is forged."
                );
            }
        }
        told
    }
}

fn report(globals: &Globals, summary: Summary, witnesses: &Witnesses, next: &str) -> Outcome {
    let Summary {
        checkpoint: end,
        verified,
    } = summary;
    let redacted = Vec::from_iter(verified.redactions.iter().map(|it| {
        json!({
            "position": it.envelope.position.to_string(), "at": it.envelope.at, "actor": it.envelope.actor,
            "reason": it.reason.inline(), "events": Vec::from_iter(it.events.iter().map(ToString::to_string)),
            "publicKey": it.public_key,
        })
    }));
    let printed = json!({
        "logId": end.log_id, "position": end.position, "hash": end.hash, "checkpoints": verified.checkpoints,
        "redactions": redacted.len(), "redacted": redacted, "publicKey": end.public_key, "problem": null,
    });
    let whole =
        Whole::deserialize(&printed).map_err(|error| cannot("describe the log")(error.into()))?;
    globals.report(&printed, || {
        format!(
            "{}\nIts end was signed by {}{next}",
            whole.told(witnesses),
            end.public_key
        )
    })
}

fn size_of(path: &Path) -> u64 {
    std::fs::metadata(path).map_or(0, |file| file.len())
}

pub fn verify(globals: &Globals, file: &Path, witnesses: &Witnesses) -> Outcome {
    let bar = terminal::progress("Verifying", size_of(file));
    let summary = archive::verify(file, &witnesses.read()?, &|bytes| bar.inc(bytes))?;
    drop(bar);
    report(globals, summary, witnesses, "")
}

#[derive(clap::Args)]
pub struct Intake {
    /// The empty database to fill. Default: as for `serve`
    #[arg(long, value_name = "URL")]
    database_url: Option<crate::settings::Database>,
    #[command(flatten)]
    witnesses: Witnesses,
}

impl Intake {
    pub async fn run(self, globals: &Globals, source: &Path, is_backup: bool) -> Outcome {
        let evidence = self.witnesses.read()?;
        let data = DataFolder::create(&globals.data_dir()?)?;
        let settings = Settings::with_flags(
            data.root(),
            Layer {
                database_url: self.database_url,
                ..Layer::default()
            },
        )?;
        let _tenancy = Tenancy::take(data.root())?;
        let data = data.sharing(settings.values.shared_dir.0.as_deref())?;
        let to = Destination {
            data: &data,
            database: settings.values.database_url.url(),
        };
        let bar = terminal::progress(
            "Importing",
            2 * size_of(&if is_backup {
                source.join("log.jsonl")
            } else {
                source.into()
            }),
        );
        let advance = |bytes| bar.inc(bytes);
        let summary = match is_backup {
            true => to.restore(source, &evidence, &advance).await?,
            false => to.import(source, &evidence, &advance).await?,
        };
        drop(bar);
        if is_backup {
            restore_settings(source, data.root())?;
        }
        settings.remember_database()?;
        let next =
            "\nIt can be read now. Nothing acts on it until you run `flightdeck log activate`.";
        report(globals, summary, &self.witnesses, next)
    }
}

/// Without their database, which is the original's. Settings that are there already stay.
fn restore_settings(backup: &Path, data_dir: &Path) -> Result<(), Problem> {
    let file = Settings::file(data_dir);
    let Some(bytes) = std::fs::read(Settings::file(backup))
        .ok()
        .filter(|_| !file.exists())
    else {
        return Ok(());
    };
    let mut settings: toml::Table =
        flightdeck_domain::settings_file::parse("the backup's config.toml", &bytes)?;
    settings.remove("database_url");
    Ok(write_private(&file, settings.to_string().as_bytes())?)
}
