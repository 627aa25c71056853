//! Verifies, imports and restores exported logs. None of this needs a server.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use flightdeck_adapters::checkpoint;
use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_adapters::store::{DatabaseUrl, DeliveryRow, Store};
use flightdeck_adapters::texts::Texts;
use flightdeck_domain::host::Host;
use flightdeck_domain::log::{
    Checkpoint, EventLine, ExportLine, LogError, Stored, Verified, Verifier, digest,
};
use flightdeck_domain::{Code, LogId, Position, Problem, Text};
use flightdeck_kernel::log::{PAGE, rebuild};
use flightdeck_kernel::metrics::Metrics;
use flightdeck_kernel::{Result, id};
use flightdeck_projections::catalogue;

use crate::verify::TrustAnchors;

/// The names within a backup.
pub(crate) const LOG: &str = "log.jsonl";
pub(crate) const DELIVERIES: &str = "webhook-deliveries.json";

/// What a whole export says of itself.
pub struct Summary {
    pub checkpoint: Checkpoint,
    pub verified: Verified,
}

fn unreadable(path: &Path) -> impl FnOnce(std::io::Error) -> Problem {
    let path = path.display().to_string();
    move |error| Problem::invalid(format!("cannot read {path}: {error}"), "check the path.")
}

fn broken(why: impl std::fmt::Display) -> Problem {
    Problem::new(
        Code::LogUnreadable,
        why.to_string(),
        "export it again, or use another copy.",
    )
}

/// Gives the events of a file, each once it has been checked. They count only if the end is reached.
struct Reader<'a> {
    lines: BufReader<File>,
    evidence: &'a TrustAnchors,
    /// Told how many bytes have been read.
    progress: &'a dyn Fn(u64),
    number: usize,
    chain: Option<(LogId, Verifier)>,
}

enum Read {
    Event(Stored, EventLine),
    End(Summary),
}

impl<'a> Reader<'a> {
    fn open(path: &Path, evidence: &'a TrustAnchors, progress: &'a dyn Fn(u64)) -> Result<Self> {
        if path.is_dir() {
            let hint = format!(
                "`flightdeck log restore` takes a backup's folder, and its export is its {LOG}."
            );
            return Err(Problem::invalid(
                format!("{} is a folder, and no export", path.display()),
                hint,
            ));
        }
        Ok(Self {
            lines: BufReader::new(File::open(path).map_err(unreadable(path))?),
            evidence,
            progress,
            number: 0,
            chain: None,
        })
    }

    /// A byte order mark, CRLF and blank lines are what editors and mail add, and no part of what is hashed.
    fn line(&mut self) -> Result<Option<String>> {
        loop {
            let mut line = String::new();
            self.number += 1;
            let read = self
                .lines
                .read_line(&mut line)
                .map_err(|error| broken(format!("it cannot be read as UTF-8: {error}")))?;
            (self.progress)(read as u64);
            match line.trim_start_matches('\u{feff}').trim() {
                _ if read == 0 => return Ok(None),
                "" => {}
                text => return Ok(Some(text.to_owned())),
            }
        }
    }

    fn next(&mut self) -> Result<Read> {
        self.read().map_err(|it| Problem {
            message: Text::short(format!("line {}: {it}", self.number)),
            ..it
        })
    }

    fn read(&mut self) -> Result<Read> {
        let line = self
            .line()?
            .ok_or_else(|| broken("the export ends before its last line, so it was cut"))?;
        let line = ExportLine::read(&line)
            .map_err(|error| broken(format!("it is no line of an export: {error}")))?;
        let (log, mut verifier) = match (self.chain.take(), &line) {
            (Some(chain), _) => chain,
            (None, ExportLine::Event(EventLine { previous: log, .. }))
                if log.starts_with("log_") =>
            {
                (
                    log.as_str().into(),
                    self.evidence.verifier(&log.as_str().into())?,
                )
            }
            (None, _) => return Err(broken("the export does not begin with event 1")),
        };
        match line {
            ExportLine::Event(line) => {
                let stored = line.stored().map_err(broken)?;
                let previous = verifier.hash().to_owned();
                verifier.check(&stored)?;
                if line.previous != previous {
                    return Err(broken("it names another hash than that of the line before"));
                }
                check_files(&stored, &line, self.evidence.spares_lost_texts)?;
                self.chain = Some((log, verifier));
                Ok(Read::Event(stored, line))
            }
            ExportLine::Last(last) => {
                let verified = verifier.finish(last.count, &last.hash)?;
                checkpoint::check(&last.checkpoint, &log, self.evidence.key.as_deref())?;
                if (last.checkpoint.position(), &last.checkpoint.hash) != (last.count, &last.hash) {
                    return Err(broken(
                        "its checkpoint is of another end than these events have",
                    ));
                }
                match self.line()? {
                    Some(_) => Err(broken("something follows the last line")),
                    None => Ok(Read::End(Summary {
                        checkpoint: last.checkpoint,
                        verified,
                    })),
                }
            }
        }
    }
}

fn check_files(stored: &Stored, line: &EventLine, spares_lost: bool) -> Result<()> {
    for (field, text) in stored.unfolded()?.content {
        if text.file().is_some_and(|file| {
            line.files
                .get(&file.sha256)
                .map_or(!spares_lost, |whole| digest(&[whole]) != file.sha256)
        }) {
            let reason = format!("the file that holds its `{field}` is missing or changed");
            return Err(LogError::Altered {
                position: stored.position,
                reason,
            }
            .into());
        }
    }
    Ok(())
}

/// It needs to know no type of event, so it can check the log of a newer version.
pub fn verify(path: &Path, evidence: &TrustAnchors, progress: &dyn Fn(u64)) -> Result<Summary> {
    let mut reader = Reader::open(path, evidence, progress)?;
    loop {
        if let Read::End(summary) = reader.next()? {
            return Ok(summary);
        }
    }
}

/// A data folder that no server holds, and its database.
pub struct Destination<'a> {
    pub data: &'a DataFolder,
    pub database: Option<DatabaseUrl>,
}

impl Destination<'_> {
    /// The file is read twice, so that nothing is made of one that is broken.
    pub async fn import(
        &self,
        path: &Path,
        evidence: &TrustAnchors,
        progress: &dyn Fn(u64),
    ) -> Result<Summary> {
        self.fill(path, None, evidence, progress).await
    }

    pub async fn restore(
        &self,
        backup: &Path,
        evidence: &TrustAnchors,
        progress: &dyn Fn(u64),
    ) -> Result<Summary> {
        if backup.is_file() {
            let hint = "name the folder that `flightdeck log backup` wrote. `flightdeck log import` takes an export.";
            return Err(Problem::invalid(
                format!("{} is a file, and no backup", backup.display()),
                hint,
            ));
        }
        let evidence = TrustAnchors {
            checkpoints: evidence.checkpoints.clone(),
            key: evidence.key.clone(),
            spares_lost_texts: true,
        };
        self.fill(&backup.join(LOG), Some(backup), &evidence, progress)
            .await
    }

    async fn fill(
        &self,
        path: &Path,
        backup: Option<&Path>,
        evidence: &TrustAnchors,
        progress: &dyn Fn(u64),
    ) -> Result<Summary> {
        let log = verify(path, evidence, progress)?.checkpoint.log_id;
        let deliveries: Vec<DeliveryRow> = match backup.map(|backup| backup.join(DELIVERIES)) {
            Some(file) => serde_json::from_slice(&std::fs::read(&file).map_err(unreadable(&file))?)
                .map_err(broken)?,
            None => Vec::new(),
        };
        let url = self
            .database
            .clone()
            .unwrap_or_else(|| DatabaseUrl::sqlite(&self.data.database()));
        let store = Store::open(&url, id::fresh()).await?;
        let texts = Texts::new(self.data.texts());
        let mut transaction = store.begin().await?;
        if transaction.head().position != Position::START {
            let hint = "give a new `--data-dir`, and an empty database if you name one. Nothing was imported.";
            return Err(Problem::new(
                Code::AlreadyExists,
                format!("{url} holds a log already"),
                hint,
            ));
        }
        transaction.become_copy_of(&log, backup.is_none()).await?;
        let mut reader = Reader::open(path, evidence, progress)?;
        let mut page = Vec::new();
        let mut summary = None;
        let summary = loop {
            match reader.next()? {
                Read::End(end) => summary = Some(end),
                Read::Event(stored, line) => {
                    for whole in line.files.into_values() {
                        texts.keep_verbatim(whole).await?;
                    }
                    page.push((stored.read()?.envelope, stored));
                }
            }
            if page.len() == PAGE || summary.is_some() {
                transaction
                    .append(&Vec::from_iter(
                        page.iter().map(|(envelope, stored)| (envelope, stored)),
                    ))
                    .await?;
                page.clear();
            }
            if let Some(summary) = summary.take() {
                break summary;
            }
        };
        for delivery in deliveries {
            transaction.put_delivery(delivery).await?;
        }
        if let Some(backup) = backup {
            let backup = DataFolder::create(backup)?;
            backup.copy_keepsakes(self.data)?;
            backup.copy_rescued(self.data)?;
        }
        transaction.commit().await?;
        rebuild::stale(&store, &Metrics::default()).await?;

        // A log that has known one server is taken to be of this one, so that its repositories can be read.
        let mut hosts =
            catalogue::page::<Host>(&mut *store.read().await?, Position::START, 10_000).await?;
        hosts.retain(|host| host.kind == flightdeck_domain::host::HostKind::Server);
        if let [only] = &hosts[..] {
            self.data.remembered("host-id", || only.id.clone())?;
        }
        store.close().await;
        Ok(summary)
    }
}
