//! Reads a note as people and their editors save it.

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use sha2::{Digest, Sha256};
use yaml_serde::{Mapping, Value};

use super::{BY_PATH, FOLDER, LARGEST, LONGEST_TITLE, Note, UNMANAGED, distinct, links};
use crate::{headline, saved};

/// As milliseconds, anything less would be before 1974.
const LAST_IN_SECONDS: i64 = 100_000_000_000;
const TIMES: [&str; 4] = [
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M",
    "%Y-%m-%d %H:%M",
];
const DATES: [&str; 4] = ["%Y-%m-%d", "%Y/%m/%d", "%B %d, %Y", "%d %B %Y"];

/// What can be wrong with a note. With all but the last two, it is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
#[graphql(name = "NoteFlaw")]
pub enum Flaw {
    /// The file or folder cannot be opened.
    Unreadable,
    /// It is a symlink.
    Symlink,
    /// It is over 256 KiB.
    Oversized,
    /// It is not text.
    Binary,
    /// It holds nothing.
    Empty,
    /// It is neither UTF-8 nor UTF-16.
    InvalidEncoding,
    /// Its frontmatter is not closed, or is not YAML.
    MalformedFrontmatter,
    /// Its `schemaVersion` is not 1.
    UnsupportedSchema,
    /// A known key has a value of the wrong sort.
    InvalidMetadata,
    /// The folder holds over 2,000 notes.
    CountLimit,
    /// An earlier file has its id.
    DuplicateId,
    /// One of its links names several notes.
    AmbiguousLink,
}

/// What is wrong with the file of one note.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// Within the folder of notes.
    pub path: String,
    pub flaw: Flaw,
    /// It completes a sentence about the file.
    pub cause: String,
}

impl Warning {
    pub fn new(path: &str, flaw: Flaw, cause: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            flaw,
            cause: cause.into(),
        }
    }
}

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{FOLDER}/{} {}", self.path, self.cause)
    }
}

type Read<T> = Result<T, (Flaw, String)>;

impl Note {
    pub fn revision_of(bytes: &[u8]) -> String {
        hex::encode(Sha256::digest(bytes))
    }

    pub fn read(path: &str, bytes: &[u8]) -> Result<Self, Warning> {
        let note = decode(bytes).and_then(|text| parse(path, &text));
        let note = note
            .map_err(|(flaw, cause)| Warning::new(path, flaw, format!("is left out: {cause}")))?;
        Ok(Self {
            revision: Self::revision_of(bytes),
            targets: links::targets(&note.body),
            ..note
        })
    }
}

fn decode(bytes: &[u8]) -> Read<String> {
    if bytes.len() > LARGEST {
        return Err((Flaw::Oversized, "it is over 256 KiB. Split it".into()));
    }
    // UTF-16 with no byte order mark, if it starts with ASCII as Markdown nearly always does.
    let mark: &[u8] = match bytes {
        [1..=127, 0, _, 0, ..] => &[0xff, 0xfe],
        [0, 1..=127, 0, _, ..] => &[0xfe, 0xff],
        _ => &[],
    };
    let binary = || (Flaw::Binary, "it is not text".to_owned());
    let text = saved::decode(&[mark, bytes].concat()).map_err(|fault| match fault {
        saved::NotText::Malformed(line) if !bytes.contains(&0) => (
            Flaw::InvalidEncoding,
            format!("line {line} is not UTF-8. Save it as UTF-8"),
        ),
        _ => binary(),
    })?;
    match text.replace("\r\n", "\n").replace('\r', "\n") {
        text if text.contains('\0') => Err(binary()),
        text if text.trim().is_empty() => Err((Flaw::Empty, "it is empty".into())),
        text => Ok(text),
    }
}

/// The frontmatter, if there is any, and the body.
fn split(text: &str) -> Read<(Option<Mapping>, &str)> {
    let malformed = |why: String| (Flaw::MalformedFrontmatter, format!("its frontmatter {why}"));
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line.trim_end(), *end - line.len(), *end))
    });
    let Some(("---", ..)) = lines.find(|(line, ..)| !line.is_empty()) else {
        return Ok((None, text));
    };
    let closing = lines.find(|(line, ..)| matches!(*line, "---" | "..."));
    let (_, end, body) = closing.ok_or_else(|| malformed("has no closing `---` line".into()))?;
    // From the file's start, so that the line in an error is the file's.
    match yaml_serde::from_str(&text[..end]) {
        Ok(Value::Mapping(keys)) => Ok((Some(keys), &text[body..])),
        Ok(Value::Null) => Ok((Some(Mapping::new()), &text[body..])),
        Ok(_) => Err(malformed("is not a list of `key: value` lines".into())),
        Err(error) => Err(malformed(format!(
            "is not YAML: {}",
            headline(&error.to_string(), 200)
        ))),
    }
}

/// Each top-level key of a frontmatter, with the lines that belong to it.
fn entries(frontmatter: &str) -> Vec<String> {
    let mut entries = Vec::<String>::new();
    for line in frontmatter
        .lines()
        .filter(|line| !matches!(line.trim_end(), "---" | "..."))
    {
        match entries
            .last_mut()
            .filter(|_| line.is_empty() || line.starts_with([' ', '-', '#']))
        {
            Some(entry) => *entry += &format!("{line}\n"),
            None => entries.push(format!("{line}\n")),
        }
    }
    entries
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

/// A time with no offset is in UTC. One that cannot be read costs the note nothing but its date.
fn time(text: &str) -> Option<DateTime<Utc>> {
    if let Ok(number) = text.parse::<f64>().map(|number| number as i64) {
        return DateTime::from_timestamp_millis(if number < LAST_IN_SECONDS {
            number.checked_mul(1000)?
        } else {
            number
        });
    }
    let with_offset = text.parse().ok().or_else(|| {
        DateTime::parse_from_rfc2822(text)
            .ok()
            .map(|time| time.to_utc())
    });
    let with_time = || {
        TIMES
            .iter()
            .find_map(|format| NaiveDateTime::parse_from_str(text, format).ok())
    };
    let date = || {
        DATES
            .iter()
            .find_map(|format| NaiveDate::parse_from_str(text, format).ok())
            .map(Into::into)
    };
    with_offset.or_else(|| Some(with_time().or_else(date)?.and_utc()))
}

/// Takes the keys that it knows out of a frontmatter, in any letter case and with or without underscores.
struct Keys(Mapping);

impl Keys {
    fn take(&mut self, name: &str) -> Option<Value> {
        let is_named = |key: &&Value| {
            key.as_str()
                .is_some_and(|key| key.replace('_', "").eq_ignore_ascii_case(name))
        };
        let key = self.0.keys().find(is_named)?.clone();
        self.0.shift_remove(&key).filter(|value| !value.is_null())
    }

    fn text(&mut self, name: &str) -> Read<Option<String>> {
        let text = self
            .take(name)
            .map(|value| scalar(&value).ok_or_else(|| invalid(name, "one value")));
        Ok(text.transpose()?.filter(|text| !text.is_empty()))
    }

    fn list(&mut self, name: &str) -> Read<Vec<String>> {
        let items = match self.take(name) {
            None => Some(Vec::new()),
            Some(Value::Sequence(items)) => items
                .iter()
                .filter(|item| !item.is_null())
                .map(scalar)
                .collect(),
            Some(one) => scalar(&one).map(|text| text.split(',').map(str::to_owned).collect()),
        };
        items
            .map(distinct)
            .ok_or_else(|| invalid(name, "a list of words"))
    }
}

fn invalid(key: &str, wanted: &str) -> (Flaw, String) {
    (
        Flaw::InvalidMetadata,
        format!("`{key}` in its frontmatter is not {wanted}"),
    )
}

fn parse(path: &str, text: &str) -> Read<Note> {
    let (keys, body) = split(text)?;
    let is_managed = keys.is_some();
    let mut keys = Keys(keys.unwrap_or_default());
    if let Some(version) = keys
        .text("schemaVersion")?
        .filter(|version| version.parse() != Ok(1.0))
    {
        return Err((
            Flaw::UnsupportedSchema,
            format!(
                "its `schemaVersion` is {}, and not 1",
                headline(&version, 20)
            ),
        ));
    }
    let archived = match keys
        .text("archived")?
        .unwrap_or_default()
        .to_lowercase()
        .as_str()
    {
        "" | "false" | "no" | "off" | "0" => false,
        "true" | "yes" | "on" | "1" => true,
        _ => return Err(invalid("archived", "true or false")),
    };
    let title = keys
        .text("title")?
        .or_else(|| links::heading(body))
        .unwrap_or_else(|| links::stem(path).to_owned());
    let title = headline(&title, LONGEST_TITLE);
    let created = keys.text("createdAt")?;
    if let Some(unread) = created.as_deref().filter(|it| time(it).is_none()) {
        keys.0.insert("createdAt".into(), unread.into());
    }
    Ok(Note {
        id: keys
            .text("id")?
            .unwrap_or_else(|| format!("{BY_PATH}{path}")),
        path: path.into(),
        title: title[..title.floor_char_boundary(LONGEST_TITLE)].into(),
        body: body.trim_start_matches('\n').trim_end().into(),
        tags: if is_managed {
            keys.list("tags")?
        } else {
            vec![UNMANAGED.into()]
        },
        provenance: keys.list("provenanceIds")?,
        archived,
        created: created.as_deref().and_then(time),
        updated: keys.text("updatedAt")?.as_deref().and_then(time),
        foreign: keys.0,
        entries: entries(&text[..text.len() - body.len()]),
        ..Note::default()
    })
}
