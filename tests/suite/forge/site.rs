//! One repository on a forge, and the people who use it.

use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::SECRET;
use crate::component;
use crate::fixture::{Api, Deck, safe_path, workspace};
use crate::spoken::*;

#[derive(Clone, Copy)]
pub enum User {
    Owner,
    /// Flightdeck's own account. It can push, and is no admin.
    Bot,
    /// Anybody: it can read, open issues and comment.
    Visitor,
}

pub struct Site {
    pub root: String,
    pub repository: String,
    tokens: [String; 3],
    http: reqwest::Client,
    stand_in: Option<(tokio::process::Child, TempDir)>,
}

impl Site {
    pub async fn gitea() -> Self {
        let root = component::gitea("URL");
        let name = format!("r{:016x}", rand::random::<u64>());
        let tokens = ["OWNER", "BOT", "VISITOR"].map(component::gitea);
        let site = Self {
            root,
            repository: format!("owner/{name}"),
            tokens,
            http: Api::new("", "").http,
            stand_in: None,
        };
        site.call(
            User::Owner,
            "POST",
            "~/user/repos",
            json!({ "name": name, "default_branch": "trunk" }),
        )
        .await;
        site.call(
            User::Owner,
            "PUT",
            "/collaborators/bot",
            json!({ "permission": "write" }),
        )
        .await;
        site
    }

    pub async fn github() -> Self {
        let mut node = tokio::process::Command::new(component::node());
        let folder = TempDir::new().unwrap();
        node.arg(workspace().join("tests/node/github/server.mjs"))
            .arg(folder.path().join("data"))
            .env_clear();
        node.env("PATH", safe_path())
            .env("FLIGHTDECK_TEST_NODE_MODULES", component::node_modules());
        let mut child = node
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let root = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next_line()
            .await
            .unwrap()
            .unwrap();
        let tokens = ["owner", "bot", "visitor"].map(|user| format!("token-of-{user}"));
        Self {
            root,
            repository: "acme/widgets".into(),
            tokens,
            http: Api::new("", "").http,
            stand_in: Some((child, folder)),
        }
    }

    pub fn is_gitea(&self) -> bool {
        self.stand_in.is_none()
    }

    pub fn token(&self, user: User) -> &str {
        &self.tokens[user as usize]
    }

    /// Where git reaches the repository through `root`.
    fn clone_url(&self, root: &str, user: User) -> String {
        format!(
            "{}/{}.git",
            root.replace("//", &format!("//x-access-token:{}@", self.token(user))),
            self.repository
        )
    }

    /// Pushes the project, makes this its `origin`, and keeps the secrets in `$SANDBOX/token` and `$SANDBOX/secret`.
    pub async fn host(&self, deck: &Deck, root: &str) {
        deck.repo.git(&[
            "push",
            "-q",
            &self.clone_url(&self.root, User::Owner),
            "trunk",
        ]);
        deck.repo.git(&[
            "remote",
            "add",
            "origin",
            &format!("{root}/{}.git", self.repository),
        ]);
        std::fs::write(deck.path("token"), format!("{}\n", self.token(User::Bot))).unwrap();
        std::fs::write(deck.path("secret"), SECRET).unwrap();
        // Gitea takes a first push in afterwards, and until then has no pull requests.
        crate::fixture::until("it has the push", async || {
            self.get("").await["empty"] != true
        })
        .await;
    }

    /// Starts the server, with a connection called `home` that reaches the forge through `root`.
    pub async fn connect_through(&self, deck: Deck, root: &str) -> Deck {
        let deck = deck.started().await;
        self.host(&deck, root).await;
        let [token, secret] =
            ["token", "secret"].map(|name| format!("file:{}", deck.path(name).display()));
        let kind = if self.is_gitea() { "gitea" } else { "github" };
        ok(
            &deck,
            &[
                "forge",
                "add",
                "home",
                "--kind",
                kind,
                "--url",
                root,
                "--token",
                &token,
                "--webhook-secret",
                &secret,
            ],
        )
        .await;
        deck
    }

    pub async fn connect(&self, deck: Deck) -> Deck {
        self.connect_through(deck, &self.root).await
    }

    /// Has Gitea post its webhook to the server at `url`.
    pub async fn hook(&self, url: &str, format: &str) {
        let config = json!({ "url": format!("{url}/webhooks/home"), "content_type": format, "secret": SECRET });
        let hook = json!({ "type": "gitea", "active": true, "events": ["issues", "pull_request", "status"], "config": config });
        self.call(User::Owner, "POST", "/hooks", hook).await;
    }

    /// Runs git in the project, with the repository's URL in place of `URL`.
    pub fn git(&self, deck: &Deck, args: &[&str]) -> String {
        let url = self.clone_url(&self.root, User::Owner);
        deck.repo.git(&Vec::from_iter(
            args.iter()
                .map(|arg| if *arg == "URL" { &url } else { *arg }),
        ))
    }

    /// `path` is under the repository, unless it starts with `~`.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> reqwest::RequestBuilder {
        let path = path
            .strip_prefix('~')
            .map_or(format!("/repos/{}{path}", self.repository), str::to_owned);
        let url = format!(
            "{}{}{path}",
            self.root,
            if self.is_gitea() { "/api/v1" } else { "" }
        );
        let request = self
            .http
            .request(method.parse().unwrap(), url)
            .header("user-agent", "tests");
        let request = request
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        if body.is_null() {
            request
        } else {
            request.json(body)
        }
    }

    pub async fn try_call(
        &self,
        user: User,
        method: &str,
        path: &str,
        body: Value,
    ) -> Result<Value, String> {
        let response = self
            .request(method, path, &body)
            .bearer_auth(self.token(user))
            .send()
            .await
            .unwrap();
        let status = response.status();
        let said = response.text().await.unwrap();
        status
            .is_success()
            .then(|| serde_json::from_str(&said).unwrap_or_default())
            .ok_or(format!("{method} {path}: {status} {said}"))
    }

    pub async fn call(&self, user: User, method: &str, path: &str, body: Value) -> Value {
        self.try_call(user, method, path, body).await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call(User::Owner, "GET", path, Value::Null).await
    }

    /// All of a list that is paged, oldest first.
    pub async fn all(&self, list: &str) -> Vec<Value> {
        let mut all = Vec::new();
        let size = if self.is_gitea() { "limit" } else { "per_page" };
        let state = if list == "labels" { "" } else { "&state=all" };
        for page in 1.. {
            match self
                .get(&format!("/{list}?{size}=50&page={page}{state}"))
                .await
            {
                Value::Array(items) if !items.is_empty() => all.extend(items),
                _ => break,
            }
        }
        all.retain(|item| item["pull_request"].is_null());
        all.sort_by_key(|item| item["id"].as_u64());
        all
    }

    pub async fn issue(&self, number: u64) -> Value {
        self.get(&format!("/issues/{number}")).await
    }

    pub async fn open_issue(&self, user: User, fields: Value) -> u64 {
        self.call(user, "POST", "/issues", fields).await["number"]
            .as_u64()
            .unwrap()
    }

    pub async fn edit(&self, number: u64, fields: Value) {
        self.call(User::Owner, "PATCH", &format!("/issues/{number}"), fields)
            .await;
    }

    /// These become all of its labels.
    pub async fn label(&self, user: User, number: u64, names: &[&str]) {
        let known = self.all("labels").await;
        for name in names
            .iter()
            .filter(|name| known.iter().all(|label| label["name"] != **name))
        {
            self.call(
                User::Owner,
                "POST",
                "/labels",
                json!({ "name": name, "color": "00aa00" }),
            )
            .await;
        }
        let (method, path) = if self.is_gitea() {
            ("PUT", "/labels")
        } else {
            ("PATCH", "")
        };
        self.call(
            user,
            method,
            &format!("/issues/{number}{path}"),
            json!({ "labels": names }),
        )
        .await;
    }

    pub async fn comments(&self, number: u64) -> Vec<String> {
        each(
            &self.get(&format!("/issues/{number}/comments")).await,
            "/body",
        )
        .into_iter()
        .map(|it| text(it).to_owned())
        .collect()
    }

    /// What its API calls a milestone by.
    pub fn key_of(&self, milestone: &Value) -> u64 {
        milestone[if self.is_gitea() { "id" } else { "number" }]
            .as_u64()
            .unwrap()
    }

    pub async fn delete_issue(&self, number: u64) {
        match self.is_gitea() {
            true => drop(
                self.call(
                    User::Owner,
                    "DELETE",
                    &format!("/issues/{number}"),
                    Value::Null,
                )
                .await,
            ),
            false => self.order(json!({ "deleteIssue": number })).await,
        }
    }

    /// Marks a draft as ready, and merges it.
    pub async fn merge(&self, number: u64) {
        let path = format!("/pulls/{number}");
        if !self.is_gitea() {
            self.order(json!({ "markReady": number })).await;
            return drop(
                self.call(
                    User::Owner,
                    "PUT",
                    &format!("{path}/merge"),
                    json!({ "merge_method": "squash" }),
                )
                .await,
            );
        }
        self.call(User::Owner, "PATCH", &path, json!({ "title": "Ready" }))
            .await;
        // Gitea refuses until it has looked for conflicts.
        let merge = async || {
            self.try_call(
                User::Owner,
                "POST",
                &format!("{path}/merge"),
                json!({ "Do": "squash" }),
            )
            .await
            .is_ok()
        };
        crate::fixture::until("it can be merged", merge).await;
    }

    /// Tells the stand-in how to behave.
    pub async fn order(&self, order: Value) {
        self.http
            .post(format!("{}/_control", self.root))
            .json(&order)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
    }

    /// The stand-in's `requests` and `violations`.
    pub async fn record(&self) -> Value {
        self.http
            .get(format!("{}/_control", self.root))
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    }

    pub async fn assert_conforms(&self) {
        assert_eq!(self.record().await["violations"], json!([]));
    }
}
