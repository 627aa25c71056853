//! `serve`, `stop` and `config`: the server of this machine, and its settings.

use std::path::Path;
use std::time::{Duration, Instant};

use flightdeck_domain::{Code, Problem};
use rustix::io::Errno;
use rustix::process::{Signal, kill_process};
use serde_json::{Map, Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::arguments::Globals;
use crate::client::Remote;
use crate::failure::{Outcome, cannot};
use crate::server::{Announcement, BusyPort, Holder, Presence, Running, background};
use crate::settings::{self, Layer, Settings, Source};
use crate::terminal::{self, Table, TerminalSafe, paint};

const LONGEST_STOP: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    settings: Layer,
    /// Answer queries, and append and do nothing: for an auditor to browse an import
    #[arg(long)]
    read_only: bool,
    /// Another command started this server, and will not stay with it
    #[arg(long, hide = true)]
    pub background: bool,
    /// Stop after this many seconds, as the demo's server does
    #[arg(long, hide = true, value_name = "SECONDS")]
    stop_after: Option<u64>,
}

impl Serve {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let data_dir = globals.data_dir()?;
        let (mut settings, busy) = match self.background {
            true => (Settings::for_background(&data_dir)?, BusyPort::TakeAnother),
            false => (
                Settings::with_flags(&data_dir, self.settings)?,
                BusyPort::Refuse,
            ),
        };
        settings.read_only = self.read_only;
        if self.background {
            // Only now, since the settings may have held paths relative to the caller's folder.
            std::env::set_current_dir("/").map_err(cannot("leave the caller's folder"))?;
        }
        log_to_stderr()?;
        let listen = |kind| signal(kind).map_err(cannot("listen for signals"));
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let time_is_up =
            tokio::time::sleep(self.stop_after.map_or(Duration::MAX, Duration::from_secs));
        let mut asked_to_stop = std::pin::pin!(async {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {}, () = time_is_up => {} }
            tracing::info!("stopping; agents keep running");
        });

        let server = tokio::select! {
            server = Running::start(&settings, busy) => server.map_err(|problem| with_origin(problem, &settings))?,
            () = &mut asked_to_stop => return Ok(()),
        };
        let Announcement { url, pid, .. } = &server.announcement;
        tracing::info!(%url, pid, data_dir = %data_dir.display(), version = crate::VERSION, "ready");
        // A closed stdout is no reason to stop serving.
        let _ = globals.report(&json!({ "url": url, "pid": pid }), String::new);
        Ok(server.serve_until(asked_to_stop).await?)
    }
}

/// A database that is only remembered appears in no setting, so nobody would know where to correct it.
fn with_origin(problem: Problem, settings: &Settings) -> Problem {
    if problem.code != Code::StoreUnavailable
        || settings.source("database_url") != Source::LastServer
    {
        return problem;
    }
    let origin = "It is the one that the last server used; `flightdeck serve` starts on the configured one instead.";
    Problem::new(
        problem.code,
        problem.message.inline(),
        format!("{} {origin}", problem.hint.inline()),
    )
}

fn log_to_stderr() -> Result<(), Problem> {
    let filter = settings::variable("log").unwrap_or_else(|| "warn,flightdeck=info".into());
    // rmcp quotes its servers' URLs and messages, which may hold secrets.
    let filter = EnvFilter::try_new(format!("{filter},rmcp=off")).map_err(|error| {
        let hint = "write it as in `debug` or `warn,flightdeck_core=debug`.";
        Problem::new(
            Code::InvalidConfig,
            format!("FLIGHTDECK_LOG: {error}"),
            hint,
        )
    })?;
    let format = tracing_subscriber::fmt()
        .with_ansi(console::colors_enabled_stderr())
        .log_internal_errors(false);
    let format = format.with_env_filter(filter).with_writer(std::io::stderr);
    match settings::variable("log_format").as_deref() {
        None | Some("text") => format.init(),
        Some("json") => format.with_ansi(false).json().flatten_event(true).init(),
        Some(_) => {
            return Err(Problem::new(
                Code::InvalidConfig,
                "FLIGHTDECK_LOG_FORMAT is neither `text` nor `json`",
                "set it to one of those.",
            ));
        }
    }
    Ok(())
}

pub async fn stop(globals: &Globals) -> Outcome {
    let data_dir = globals.data_dir()?;
    let presence = Presence::of(&data_dir)?;
    if let Some(remote) = Remote::from_environment()?
        && !matches!(&presence, Presence::Ready(own) if remote.is_at(&own.url))
    {
        let message = format!(
            "FLIGHTDECK_URL names another server than that of {}",
            data_dir.display()
        );
        return Err(
            Problem::invalid(message, "stop it where it runs, or unset FLIGHTDECK_URL.").into(),
        );
    }
    let Some(holder) = Holder::of(&data_dir)? else {
        if matches!(presence, Presence::Killed) {
            // Left there, it would tell a command that is still following to start the server again.
            Announcement::withdraw(&data_dir);
        }
        return globals.report(&json!({ "stopped": false }), || {
            "No server is running.".into()
        });
    };
    end(holder, &data_dir).await?;
    globals.report(&json!({ "stopped": true }), || {
        "Stopped the server. Agents at work keep running.".into()
    })
}

async fn end(holder: Holder, data_dir: &Path) -> Result<(), Problem> {
    let unavailable =
        |message: String, hint: String| Problem::new(Code::ServerUnavailable, message, hint);
    let pid = holder.pid.ok_or_else(|| {
        unavailable(
            "the server runs in another container, or on another machine".into(),
            "stop it there.".into(),
        )
    })?;
    match kill_process(pid, Signal::TERM) {
        Ok(()) | Err(Errno::SRCH) => {}
        Err(error) => {
            return Err(unavailable(
                format!("cannot signal {pid}: {error}"),
                "stop it as its user.".into(),
            ));
        }
    }
    let began = Instant::now();
    while Holder::of(data_dir)? == Some(holder) {
        if began.elapsed() > LONGEST_STOP {
            let message = format!(
                "the server has not stopped after {} seconds",
                LONGEST_STOP.as_secs()
            );
            return Err(unavailable(
                message,
                format!("`kill -9 {pid}` ends it, and loses no work."),
            ));
        }
        tokio::time::sleep(background::POLL).await;
    }
    Ok(())
}

pub fn config(globals: &Globals) -> Outcome {
    let data_dir = globals.data_dir()?;
    let settings = Settings::for_background(&data_dir)?;
    let file = Settings::file(&data_dir);
    let mut listed = Map::new();
    let mut table = Table::new(["SETTING", "SOURCE", "VALUE"]);
    for row in settings.values.rows() {
        let source = settings.source(row.key);
        let named = match source {
            Source::Default => paint::faint("default"),
            Source::File => "config.toml".into(),
            Source::LastServer => "the last server".into(),
            Source::Environment => settings::variable_for(row.key),
            Source::Flag => "a flag".into(),
        };
        table.row([
            row.key.to_owned(),
            named,
            TerminalSafe::from(&*in_words(&row.value)).to_string(),
        ]);
        listed.insert(
            row.key.into(),
            json!({ "value": row.value, "source": source }),
        );
    }
    let data_dir = data_dir.to_string_lossy();
    let file = file.to_string_lossy();
    globals.report(
        &json!({ "dataDir": data_dir, "file": file, "settings": listed }),
        || {
            format!(
                "Data folder: {data_dir}\nFile:        {file}\n\n{}",
                table.whole()
            )
        },
    )?;
    if !globals.json && matches!(Presence::of(&settings.data_dir)?, Presence::Ready(_)) {
        terminal::note(
            "\nThe running server keeps the settings that it started with, until `flightdeck stop`.",
        );
    }
    Ok(())
}

/// A setting's value as a flag would give it.
pub fn in_words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(in_words).collect::<Vec<_>>().join(",")
        }
        Value::Array(_) | Value::Null => "unset".into(),
        other => other.to_string(),
    }
}
