//! A machine's settings: a flag beats the environment, which beats `config.toml` in the data folder.

mod table;
mod value;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use flightdeck_adapters::data_folder::write_private;
use flightdeck_domain::{Code, Problem, settings_file};
use serde::{Deserialize, Serialize};

pub use self::table::{Layer, Values, variable, variable_for};
pub use self::value::{Database, in_home};
use crate::failure::cannot;

const FILE: &str = "config.toml";
const LAST_DATABASE: &str = "last-database.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Source {
    Default,
    File,
    /// The flag or variable that the last server was started with.
    LastServer,
    Environment,
    Flag,
}

pub struct Settings {
    pub data_dir: PathBuf,
    pub values: Values,
    /// Only a flag of `serve` says this, so no later server is read-only by surprise.
    pub read_only: bool,
    sources: HashMap<&'static str, Source>,
    /// What the file names, whether or not that won.
    database_in_file: Option<Database>,
}

/// It lapses when the file's own choice changes, since that is the newer wish.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LastDatabase {
    used: Option<Database>,
    in_file: Option<Database>,
}

impl Settings {
    /// For a server that somebody starts with these `flags`.
    pub fn with_flags(data_dir: &Path, flags: Layer) -> Result<Self, Problem> {
        let mut settings = Self::from_file(data_dir)?;
        settings.lay(
            Source::Environment,
            Layer::from_environment()?.anchored(&current_folder()),
        );
        settings.lay(Source::Flag, flags.anchored(&current_folder()));
        Ok(settings)
    }

    /// For a server that a command starts in the background. It goes on with the database of the last one.
    pub fn for_background(data_dir: &Path) -> Result<Self, Problem> {
        let mut settings = Self::with_flags(data_dir, Layer::default())?;
        let path = data_dir.join(LAST_DATABASE);
        if let Some(bytes) = read_if_present(&path)?
            && settings.source("database_url") != Source::Environment
        {
            let last: LastDatabase = serde_json::from_slice(&bytes).map_err(|_| {
                let hint = "remove it, and name the database in config.toml if it is not the built-in one.";
                Problem::new(Code::InvalidConfig, format!("{} is damaged", path.display()), hint)
            })?;
            if last.in_file == settings.database_in_file {
                settings.lay(
                    Source::LastServer,
                    Layer {
                        database_url: last.used,
                        ..Layer::default()
                    },
                );
            }
        }
        Ok(settings)
    }

    /// Ignores the environment.
    pub fn from_file(data_dir: &Path) -> Result<Self, Problem> {
        let path = Self::file(data_dir);
        let bytes = read_if_present(&path)?.unwrap_or_default();
        let layer =
            settings_file::parse::<Layer>(&path.display().to_string(), &bytes)?.anchored(data_dir);
        let mut settings = Self {
            data_dir: data_dir.to_owned(),
            values: Values::default(),
            read_only: false,
            sources: HashMap::new(),
            database_in_file: layer.database_url.clone(),
        };
        settings.lay(Source::File, layer);
        Ok(settings)
    }

    pub fn file(data_dir: &Path) -> PathBuf {
        data_dir.join(FILE)
    }

    fn lay(&mut self, source: Source, layer: Layer) {
        self.sources
            .extend(self.values.take(layer).into_iter().map(|key| (key, source)));
    }

    pub fn source(&self, key: &str) -> Source {
        self.sources.get(key).copied().unwrap_or(Source::Default)
    }

    /// Keeps the database for [`Self::for_background`], unless that would come to the same one anyway.
    pub fn remember_database(&self) -> Result<(), Problem> {
        let is_implied = matches!(self.source("database_url"), Source::Default | Source::File);
        let used = (!is_implied).then(|| self.values.database_url.clone());
        let last = serde_json::json!(LastDatabase {
            used,
            in_file: self.database_in_file.clone()
        });
        Ok(write_private(
            &self.data_dir.join(LAST_DATABASE),
            last.to_string().as_bytes(),
        )?)
    }
}

/// The folder that `--data-dir` or `FLIGHTDECK_DATA_DIR` names, or else the platform's. It may not exist yet.
pub fn data_dir(flag: Option<&Path>) -> Result<PathBuf, Problem> {
    let named = flag
        .map(Path::to_owned)
        .or_else(|| variable("data_dir").map(PathBuf::from));
    named
        .map(|path| absolute(&path))
        .or_else(|| Some(dirs::data_dir()?.join("flightdeck")))
        .ok_or_else(|| {
            Problem::new(
                Code::InvalidConfig,
                "there is no home folder to keep data in",
                "set FLIGHTDECK_DATA_DIR.",
            )
        })
}

/// A path that a person typed, as a process in any other folder would have to write it.
pub fn absolute(path: &Path) -> PathBuf {
    value::anchor(path, &current_folder())
}

/// A removed worktree leaves a shell with no folder, and `PWD` as the only record of where it was.
fn current_folder() -> PathBuf {
    std::env::current_dir().unwrap_or_else(|_| std::env::var_os("PWD").unwrap_or_default().into())
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>, Problem> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read
            .map(Some)
            .map_err(cannot(format!("read {}", path.display()))),
    }
}
