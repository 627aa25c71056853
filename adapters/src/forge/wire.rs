//! What forges send, as far as it is used. Either may write null where the other leaves a field out or empty.

use chrono::{DateTime, Utc};
use flightdeck_domain::Text;
use flightdeck_domain::forge::marker::Marker;
use flightdeck_domain::mirror::Fields;
use flightdeck_domain::pull::Remark;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

fn or_default<'a, D: Deserializer<'a>, T: Deserialize<'a> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// A time that cannot be read is older than any other.
fn time<'a, D: Deserializer<'a>>(deserializer: D) -> Result<DateTime<Utc>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).unwrap_or_default())
}

/// A browser turns line ends into CRLF.
fn prose<'a, D: Deserializer<'a>>(deserializer: D) -> Result<String, D::Error> {
    Ok(or_default::<_, String>(deserializer)?.replace("\r\n", "\n"))
}

/// The name of an account. It is blank for one that was deleted.
fn login<'a, D: Deserializer<'a>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Value::deserialize(deserializer)?["login"]
        .as_str()
        .unwrap_or_default()
        .to_owned())
}

/// A repository, as its forge describes it.
#[derive(Debug, Deserialize)]
pub struct Repository {
    pub full_name: String,
    pub html_url: String,
    pub(super) clone_url: String,
    #[serde(default)]
    permissions: Value,
}

impl Repository {
    /// `None` when the forge does not say, as for the token of an app.
    pub fn may_push(&self) -> Option<bool> {
        self.permissions["push"]
            .as_bool()
            .filter(|_| self.permissions["pull"] == true)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Label {
    pub id: u64,
    pub name: String,
}

/// A milestone, as its forge describes it.
#[derive(Clone, Debug, Deserialize)]
pub struct Milestone {
    id: u64,
    number: Option<u64>,
    pub title: String,
    #[serde(default, deserialize_with = "prose")]
    description: String,
    #[serde(default, deserialize_with = "time")]
    pub updated_at: DateTime<Utc>,
}

impl Milestone {
    /// GitHub calls one by its number. Gitea's have none.
    pub fn key(&self) -> u64 {
        self.number.unwrap_or(self.id)
    }

    pub fn marker(&self) -> Option<Marker> {
        Marker::read(&self.description)
    }
}

/// An issue, as its forge describes it.
#[derive(Clone, Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    #[serde(default, deserialize_with = "prose")]
    pub body: String,
    state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) labels: Vec<Label>,
    pub milestone: Option<Milestone>,
    #[serde(rename = "user", default, deserialize_with = "login")]
    pub author: String,
    #[serde(default, deserialize_with = "time")]
    pub updated_at: DateTime<Utc>,
    pull_request: Option<Value>,
}

impl Issue {
    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|label| label.name.as_str())
    }

    pub fn fields(&self) -> Fields {
        Fields::new(&self.title, self.state == "closed", self.labels())
    }

    pub fn marker(&self) -> Option<Marker> {
        Marker::read(&self.body)
    }
}

/// An entry of an issue's history.
#[derive(Debug, Deserialize)]
pub struct Labelling {
    pub id: u64,
    #[serde(rename = "event", alias = "type")]
    pub(super) sort: String,
    #[serde(default, deserialize_with = "prose")]
    pub(super) body: String,
    #[serde(rename = "actor", alias = "user", default, deserialize_with = "login")]
    pub user: String,
    #[serde(default, deserialize_with = "time")]
    pub created_at: DateTime<Utc>,
    #[serde(default)]
    label: Value,
}

impl Labelling {
    pub fn label(&self) -> &str {
        self.label["name"].as_str().unwrap_or_default()
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    /// Gitea's `ref` stops being the branch's name once that is deleted.
    pub label: Option<String>,
    pub sha: String,
    #[serde(default)]
    pub repo: Value,
}

/// A pull request, as its forge describes it.
#[derive(Debug, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    #[serde(default, deserialize_with = "prose")]
    pub body: String,
    pub(super) state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) draft: bool,
    pub(super) merged_at: Option<String>,
    pub(super) merge_commit_sha: Option<String>,
    #[serde(default, deserialize_with = "login")]
    pub(super) merged_by: String,
    #[serde(default, deserialize_with = "time")]
    pub(super) created_at: DateTime<Utc>,
    pub(super) head: Branch,
    pub(super) base: Branch,
}

#[derive(Debug, Deserialize)]
pub(super) struct Comment {
    pub id: u64,
    #[serde(rename = "user", default, deserialize_with = "login")]
    pub author: String,
    #[serde(default, deserialize_with = "prose")]
    pub body: String,
    pub path: Option<String>,
    /// Those that tell its line, among others.
    #[serde(flatten)]
    pub rest: serde_json::Map<String, Value>,
}

impl Comment {
    /// Its line is in the first of `line_fields` that has one.
    pub fn remark(&self, sort: &str, line_fields: &[&str]) -> Remark {
        let line = line_fields
            .iter()
            .find_map(|field| self.rest.get(*field)?.as_u64().filter(|line| *line > 0));
        Remark {
            id: format!("{sort}-{}", self.id),
            author: self.author.clone(),
            path: self.path.as_deref().map(Text::from),
            line: line.and_then(|line| line.try_into().ok()),
            body: self.body.trim().into(),
        }
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct Review {
    pub state: String,
    #[serde(default)]
    pub dismissed: bool,
    #[serde(default)]
    pub comments_count: u64,
    #[serde(flatten)]
    pub comment: Comment,
}

#[derive(Debug, Deserialize)]
pub(super) struct Status {
    pub context: String,
    #[serde(alias = "status")]
    pub state: String,
    #[serde(default, deserialize_with = "prose")]
    pub description: String,
    pub target_url: Option<String>,
}
