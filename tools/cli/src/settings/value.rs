//! The kinds of value that settings take, read in the same way from a flag, a variable or the file.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use flightdeck_adapters::store::DatabaseUrl;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub trait Value: FromStr<Err = String> {
    /// For people to see: a password is hidden. Null stands for a default that depends on where it is used.
    fn shown(&self) -> serde_json::Value;

    /// Makes a relative path start at `folder`.
    fn anchored(self, _folder: &Path) -> Self {
        self
    }
}

/// Gives a type that is written as a string the same rules in TOML as on the command line.
macro_rules! written_as_string {
    ($($name:ident),*) => {$(
        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}
written_as_string!(Address, Database, Folder);

/// `path` with `~` as the home folder, starting at `folder` if it is relative.
pub fn anchor(path: &Path, folder: &Path) -> PathBuf {
    in_home(path)
        .unwrap_or_else(|| folder.join(path))
        .components()
        .collect()
}

/// `None` unless it starts with `~`.
pub fn in_home(path: &Path) -> Option<PathBuf> {
    Some(dirs::home_dir()?.join(path.strip_prefix("~").ok()?))
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub SocketAddr);

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let loopback = || {
            Some(
                (
                    Ipv4Addr::LOCALHOST,
                    text.strip_prefix("localhost:")?.parse().ok()?,
                )
                    .into(),
            )
        };
        let address = text.parse().ok().or_else(loopback);
        address.map(Self).ok_or_else(|| {
            format!("`{text}` is not an address with a port, such as 127.0.0.1:4790")
        })
    }
}

impl Value for Address {
    fn shown(&self) -> serde_json::Value {
        json!(self.0)
    }
}

/// A URL that [`DatabaseUrl`] takes, or none for SQLite in the data folder. It serialises with its password.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Database(Option<String>);

impl Database {
    pub fn url(&self) -> Option<DatabaseUrl> {
        DatabaseUrl::parse(self.0.as_ref()?).ok()
    }
}

impl FromStr for Database {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        DatabaseUrl::parse(text.trim()).map_err(|error| error.to_string())?;
        Ok(Self(Some(text.trim().to_owned())))
    }
}

impl Value for Database {
    fn shown(&self) -> serde_json::Value {
        json!(self.url().map(|url| url.to_string()))
    }

    fn anchored(self, folder: &Path) -> Self {
        let Some(file) = self.0.as_ref().and_then(|url| url.strip_prefix("sqlite:")) else {
            return self;
        };
        let file = file.strip_prefix("//").unwrap_or(file);
        if file.starts_with('/') {
            return self;
        }
        // `file` is percent-encoded already, and may end in parameters, so only the folder is encoded.
        let (start, file) = file
            .strip_prefix("~/")
            .map_or((".", file), |rest| ("~", rest));
        Self(Some(format!(
            "{}/{file}",
            DatabaseUrl::sqlite(&anchor(start.as_ref(), folder))
        )))
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct Switch(pub bool);

impl FromStr for Switch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.trim().to_lowercase() {
            "true" | "on" | "yes" | "1" => Ok(Self(true)),
            "false" | "off" | "no" | "0" => Ok(Self(false)),
            _ => Err(format!("`{text}` is neither true nor false")),
        }
    }
}

impl Value for Switch {
    fn shown(&self) -> serde_json::Value {
        json!(self.0)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Folder(pub Option<PathBuf>);

impl FromStr for Folder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split('/').next().unwrap_or_default() {
            _ if text.trim().is_empty() => Err("the path is empty".into()),
            first if first.starts_with(['$', '~']) && first != "~" => Err(format!(
                "`{first}` is not expanded here; write the whole path, or start it with `~/`"
            )),
            _ => Ok(Self(Some(text.into()))),
        }
    }
}

impl Value for Folder {
    fn shown(&self) -> serde_json::Value {
        json!(self.0.as_ref().map(|path| path.to_string_lossy()))
    }

    fn anchored(self, folder: &Path) -> Self {
        Self(self.0.map(|path| anchor(&path, folder)))
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "WrittenNames")]
pub struct HostNames(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum WrittenNames {
    Joined(String),
    Listed(Vec<String>),
}

impl TryFrom<WrittenNames> for HostNames {
    type Error = String;

    fn try_from(names: WrittenNames) -> Result<Self, String> {
        match names {
            WrittenNames::Joined(names) => names.parse(),
            WrittenNames::Listed(names) => names.join(",").parse(),
        }
    }
}

impl FromStr for HostNames {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let check =
            |name: &str| flightdeck_server::check_allowed_host(name).map(|()| name.to_owned());
        text.split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(check)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl Value for HostNames {
    fn shown(&self) -> serde_json::Value {
        json!(self.0)
    }
}

/// A whole number from `LEAST` to `MOST`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "WrittenNumber")]
pub struct Whole<const LEAST: u64, const MOST: u64>(pub u64);

/// Only here so that a mistake is not told as "expected i64".
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number, without quotes")]
enum WrittenNumber {
    Integer(i64),
}

impl<const LEAST: u64, const MOST: u64> TryFrom<WrittenNumber> for Whole<LEAST, MOST> {
    type Error = String;

    fn try_from(WrittenNumber::Integer(number): WrittenNumber) -> Result<Self, String> {
        number.to_string().parse()
    }
}

impl<const LEAST: u64, const MOST: u64> FromStr for Whole<LEAST, MOST> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text
            .trim()
            .parse()
            .ok()
            .filter(|number| (LEAST..=MOST).contains(number));
        number
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a whole number from {LEAST} to {MOST}"))
    }
}

impl<const LEAST: u64, const MOST: u64> Value for Whole<LEAST, MOST> {
    fn shown(&self) -> serde_json::Value {
        json!(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_relative_sqlite_file_is_moved_into_the_folder() {
        for (written, meant) in [
            (
                "sqlite:log.db?mode=rw",
                "sqlite:///my%20data/log.db?mode=rw",
            ),
            ("sqlite://sub/log.db", "sqlite:///my%20data/sub/log.db"),
            ("sqlite:///var/log.db", "sqlite:///var/log.db"),
            ("postgres://db/log", "postgres://db/log"),
        ] {
            let database = written
                .parse::<Database>()
                .unwrap()
                .anchored("/my data".as_ref());
            assert_eq!(database.0.unwrap(), meant);
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Url(pub Option<String>);

written_as_string!(Url);

impl FromStr for Url {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = reqwest::Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("write it as in `http://10.0.0.5:4790`")?;
        Ok(Self(Some(url.as_str().trim_end_matches('/').into())))
    }
}

impl Value for Url {
    fn shown(&self) -> serde_json::Value {
        json!(self.0)
    }
}

#[derive(Clone, Deserialize)]
#[serde(from = "WrittenNames")]
pub struct Programs(pub Vec<String>);

impl Default for Programs {
    fn default() -> Self {
        Self(
            [
                "bash", "sh", "zsh", "fish", "claude", "codex", "opencode", "gemini",
            ]
            .map(Into::into)
            .into(),
        )
    }
}

impl From<WrittenNames> for Programs {
    fn from(names: WrittenNames) -> Self {
        match names {
            WrittenNames::Joined(names) => Self(
                names
                    .split(',')
                    .map(str::trim)
                    .filter(|name| !name.is_empty())
                    .map(Into::into)
                    .collect(),
            ),
            WrittenNames::Listed(names) => Self(names),
        }
    }
}

impl FromStr for Programs {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(WrittenNames::Joined(text.into()).into())
    }
}

impl Value for Programs {
    fn shown(&self) -> serde_json::Value {
        json!(self.0)
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_setting_is_refused_or_within_its_bounds(text in mangled(&["localhost:80", "sqlite:~/a?b", "http://a.test/,b", "12"])) {
            let _ = (text.parse::<Address>(), text.parse::<HostNames>(), text.parse::<Url>(), text.parse::<Programs>());
            let _ = text.parse::<Database>().map(|database| database.anchored("/data".as_ref()).url());
            prop_assert!(text.parse::<Whole<1, 99>>().ok().is_none_or(|number| (1..=99).contains(&number.0)));
            let folder = text.parse::<Folder>().ok().and_then(|folder| folder.anchored("/data".as_ref()).0);
            prop_assert!(folder.is_none_or(|folder| folder.is_absolute()));
        }
    }
}
