//! `flightdeck mcp`, and the API behind it.

use serde_json::{Value, json};

use super::{Remote, SECRET, assert_secret_is_kept, define, has_started, starts, stdio};
use crate::fixture::{Database, Deck, is_running, on_both_databases, until};

const PROJECT: &str = "repo/.mcp.json";

/// "name SCOPE STATUS" for each server.
async fn standings(deck: &Deck) -> Vec<String> {
    let listed = deck.cli(&["--json", "mcp", "list"]).await.exits(0).json();
    let line = |server: &Value| {
        ["name", "scope", "status"]
            .map(|field| server[field].as_str().unwrap())
            .join(" ")
    };
    listed.as_array().unwrap().iter().map(line).collect()
}

async fn refusal(deck: &Deck, args: &[&str]) -> Value {
    deck.cli(&[&["--json", "mcp"], args].concat())
        .await
        .exits(1)
        .json()["error"]
        .take()
}

#[tokio::test]
async fn a_probe_tells_what_works_and_why_the_rest_does_not_without_a_secret() {
    let deck = Deck::new()
        .with("FLIGHTDECK_LOG", "info,rmcp=trace")
        .started()
        .await;
    let remote = Remote::start().await;
    // Only the caller has it.
    let deck = deck.with("MCP_WORD", SECRET);
    // A port that is ours, and on which nothing listens.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut off = stdio(&deck, "off");
    off["disabled"] = true.into();
    define(
        &deck,
        "home/.claude/settings.json",
        json!({ "local": stdio(&deck, "local"), "off": off }),
    );
    let broken = json!({
        "remote": remote.definition(),
        "refusing": { "url": format!("{}?key={SECRET}", remote.url), "headers": { "Authorization": SECRET } },
        "down": { "url": format!("http://{}/{SECRET}", closed.local_addr().unwrap()) },
        "ftp": { "url": format!("ftp://127.0.0.1/{SECRET}") },
        "absent": { "command": SECRET },
        "dying": { "command": "sh", "args": ["-c", "echo $WORD; echo $WORD >&2; exit 3"], "env": { "WORD": SECRET } },
        "unset": { "command": "${NOT_SET}" },
    });
    define(&deck, "home/.claude.json", broken);

    let probed = deck.cli(&["--json", "mcp", "probe"]).await.exits(1);
    let line = |probe: &Value| {
        let tools: Vec<_> = probe["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap())
            .collect();
        let detail = probe["problem"]["message"]
            .as_str()
            .map_or(tools.join(","), str::to_owned);
        format!(
            "{} {} {detail}",
            probe["server"]["name"].as_str().unwrap(),
            probe["health"].as_str().unwrap()
        )
    };
    assert_eq!(
        probed
            .json()
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect::<Vec<_>>(),
        [
            "local CONNECTED greet,flood",
            "off NOT_PROBED ",
            "remote CONNECTED greet,flood",
            "refusing FAILED it wants credentials, or refused those that it was sent",
            "down FAILED its `url` cannot be reached",
            "ftp FAILED its `url` is not an http or https URL",
            "absent FAILED its `command` is not installed, or is not on PATH",
            "dying FAILED its program ended before the handshake (exit status: 3)",
            "unset FAILED its definition needs the variable NOT_SET, which is not set",
        ]
    );
    let [(_, pid)] = &starts(&deck)[..] else {
        panic!("{:?}", starts(&deck))
    };
    until("the probed server has ended", async || !is_running(pid)).await;

    let one = deck.cli(&["mcp", "probe", "remote"]).await.exits(0);
    assert!(
        one.stdout.contains("connected") && one.stdout.contains("Greets someone"),
        "{one:?}"
    );
    let listed = deck.cli(&["mcp", "list"]).await.exits(0);
    assert!(listed.stdout.contains("MCP_WORD"), "{listed:?}");
    assert_eq!(
        refusal(&deck, &["probe", "remot"]).await["hint"],
        "did you mean `remote`?"
    );
    assert_secret_is_kept(&deck, &format!("{probed:?}{one:?}{listed:?}")).await;
}

on_both_databases!(a_repositorys_server_runs_only_while_that_definition_is_trusted);
async fn a_repositorys_server_runs_only_while_that_definition_is_trusted(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    define(
        &deck,
        "home/.claude.json",
        json!({ "docs": stdio(&deck, "mine") }),
    );
    define(
        &deck,
        PROJECT,
        json!({ "docs": stdio(&deck, "theirs"), "other": stdio(&deck, "other") }),
    );
    let before = deck.repo.git(&["status", "--porcelain", "--ignored"]);
    assert_eq!(
        standings(&deck).await,
        [
            "docs GLOBAL ACTIVE",
            "docs PROJECT UNTRUSTED",
            "other PROJECT UNTRUSTED"
        ]
    );
    deck.cli(&["mcp", "probe"]).await.exits(0);
    assert_eq!(
        refusal(&deck, &["probe", "other"]).await["code"],
        "MCP_UNTRUSTED"
    );
    assert!(has_started(&deck, "mine") && !has_started(&deck, "theirs"));

    let digest = deck
        .cli(&["--json", "mcp", "trust", "docs"])
        .await
        .exits(0)
        .json()[1]["digest"]
        .take();
    let head = deck.api().head().await;
    deck.cli(&["mcp", "trust", "docs"]).await.exits(0);
    assert_eq!(deck.api().head().await, head);
    deck.cli(&["log", "rebuild"]).await.exits(0);
    assert_eq!(
        standings(&deck).await,
        [
            "docs GLOBAL SHADOWED",
            "docs PROJECT ACTIVE",
            "other PROJECT UNTRUSTED"
        ]
    );
    deck.cli(&["mcp", "probe", "docs"]).await.exits(0);
    assert!(has_started(&deck, "theirs"));

    define(&deck, PROJECT, json!({ "docs": stdio(&deck, "edited") }));
    assert_eq!(
        standings(&deck).await,
        ["docs GLOBAL ACTIVE", "docs PROJECT CHANGED"]
    );
    assert_eq!(
        refusal(
            &deck,
            &["trust", "docs", "--digest", digest.as_str().unwrap()]
        )
        .await["code"],
        "MCP_UNTRUSTED"
    );
    deck.cli(&["mcp", "probe"]).await.exits(0);

    // Trust is withdrawn while the definition is away, and stays so when it comes back.
    define(&deck, PROJECT, json!({}));
    deck.cli(&["mcp", "untrust", "docs"]).await.exits(0);
    define(&deck, PROJECT, json!({ "docs": stdio(&deck, "theirs") }));
    assert_eq!(
        standings(&deck).await,
        ["docs GLOBAL ACTIVE", "docs PROJECT UNTRUSTED"]
    );

    assert!(!has_started(&deck, "edited") && !has_started(&deck, "other"));
    assert_eq!(
        deck.repo.git(&["status", "--porcelain", "--ignored"]),
        before
    );
    let events = deck.api().events().await;
    let types = events
        .iter()
        .filter_map(|event| event["type"].as_str()?.strip_prefix("project.mcp_"));
    assert_eq!(types.collect::<Vec<_>>(), ["trusted", "untrusted"]);
    assert_secret_is_kept(&deck, "").await;
}

#[tokio::test]
async fn a_linked_worktrees_copy_does_not_count_and_a_broken_file_names_its_line() {
    let deck = Deck::start().await;
    deck.repo.git(&[
        "worktree",
        "add",
        "-q",
        "-b",
        "side",
        deck.path("side").to_str().unwrap(),
    ]);
    define(
        &deck,
        "side/.mcp.json",
        json!({ "docs": stdio(&deck, "side") }),
    );
    let side = deck.path("side");
    assert_eq!(
        refusal(&deck, &["trust", "docs", "--repo", side.to_str().unwrap()]).await["code"],
        "NOT_FOUND"
    );

    deck.repo.write(
        ".mcp.json",
        "{\n  \"mcpServers\": {\n    \"docs\": { \"command\": \"a\", }\n  }\n}\n",
    );
    let listed = deck.cli(&["mcp", "list"]).await.exits(0);
    assert!(
        listed
            .stderr
            .contains(".mcp.json is not valid JSON: trailing comma at line 3"),
        "{listed:?}"
    );
    assert!(
        refusal(&deck, &["trust", "docs"]).await["hint"]
            .as_str()
            .unwrap()
            .contains("line 3")
    );
}

#[tokio::test]
async fn a_reader_can_list_but_neither_probe_nor_trust() {
    let deck = Deck::start().await;
    define(
        &deck,
        "home/.claude.json",
        json!({ "docs": stdio(&deck, "mine") }),
    );
    let token = deck
        .api()
        .mutate(
            "createToken",
            json!({ "name": "reader", "scope": "READ" }),
            "secret",
        )
        .await;
    let reader = deck.api().with_token(token["secret"].as_str().unwrap());
    let query = "query($path: String!) { mcpServers(projectPath: $path) { servers { name } } }";
    let listed = reader.query(query, json!({ "path": deck.repo.path })).await;
    assert_eq!(listed["mcpServers"]["servers"], json!([{ "name": "docs" }]));
    for mutation in ["probeMcpServers", "trustMcpServer", "untrustMcpServer"] {
        let refused = reader
            .refused(
                mutation,
                json!({ "projectPath": deck.repo.path, "name": "docs" }),
            )
            .await;
        assert_eq!(refused["code"], "FORBIDDEN", "{mutation}");
    }
    assert_eq!(starts(&deck), []);
}
