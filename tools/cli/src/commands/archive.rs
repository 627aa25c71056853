//! `log verify --file`, `log import` and `log restore`: the commands that work on an export, with no server.

use std::path::{Path, PathBuf};

use flightdeck_adapters::data_folder::{DataFolder, write_private};
use flightdeck_app::log::Evidence;
use flightdeck_app::log::archive::{self, Destination, Summary};
use flightdeck_domain::Problem;
use serde_json::json;

use crate::arguments::Globals;
use crate::failure::{Outcome, cannot};
use crate::server::Tenancy;
use crate::settings::{Layer, Settings};
use crate::terminal::{self, counted};

#[derive(clap::Args)]
pub struct Witnesses {
    /// A file of checkpoints that was kept elsewhere, to hold the log to. Give it once for each
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
    /// The public key that must have signed every checkpoint
    #[arg(long, value_name = "HEX")]
    key: Option<String>,
}

impl Witnesses {
    pub fn read(&self) -> Result<Evidence, Problem> {
        let mut checkpoints = Vec::new();
        for path in &self.checkpoints {
            let text = std::fs::read_to_string(path).map_err(cannot(format!("read {}", path.display())))?;
            let hint = "it holds what `flightdeck log checkpoint` printed, once or several times.";
            let refuse = |why: String| Problem::invalid(format!("{} {why}", path.display()), hint);
            let found = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
            let found: Vec<_> =
                found.collect::<Result<_, _>>().map_err(|error| refuse(format!("cannot be read: {error}")))?;
            if found.is_empty() {
                return Err(refuse("is empty".into()));
            }
            checkpoints.extend(found);
        }
        Ok(Evidence { checkpoints, key: self.key.clone() })
    }
}

pub fn is_whole(position: &str, hash: &str, checkpoints: usize, redactions: usize) -> String {
    let held =
        format!("It matches {}, and has had {}.", counted(checkpoints, "checkpoint"), counted(redactions, "redaction"));
    format!("The log is whole up to event {position}, whose hash is {hash}\n{held}")
}

fn report(globals: &Globals, Summary { checkpoint: end, verified }: Summary, next: &str) -> Outcome {
    let (checkpoints, redactions) = (verified.checkpoints, verified.redactions);
    let printed = json!({
        "logId": end.log_id, "position": end.position, "hash": end.hash, "checkpoints": checkpoints,
        "redactions": redactions, "publicKey": end.public_key, "problem": null,
    });
    globals.report(&printed, || {
        format!(
            "{}\nIts end was signed by {}{next}",
            is_whole(&end.position, &end.hash, checkpoints, redactions),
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
    report(globals, summary, "")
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
        let (evidence, data) = (self.witnesses.read()?, DataFolder::create(&globals.data_dir()?)?);
        let settings =
            Settings::with_flags(data.root(), Layer { database_url: self.database_url, ..Layer::default() })?;
        let _tenancy = Tenancy::take(data.root())?;
        let to = Destination { data: &data, database: settings.values.database_url.url() };
        let bar = terminal::progress(
            "Importing",
            2 * size_of(&if is_backup { source.join("log.jsonl") } else { source.into() }),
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
        report(globals, summary, "\nIt can be read now. Nothing acts on it until you run `flightdeck log activate`.")
    }
}

/// Without their database, which is the original's. Settings that are there already stay.
fn restore_settings(backup: &Path, data_dir: &Path) -> Result<(), Problem> {
    let file = Settings::file(data_dir);
    let Some(bytes) = std::fs::read(Settings::file(backup)).ok().filter(|_| !file.exists()) else { return Ok(()) };
    let mut settings: toml::Table = flightdeck_domain::settings_file::parse("the backup's config.toml", &bytes)?;
    settings.remove("database_url");
    Ok(write_private(&file, settings.to_string().as_bytes())?)
}
