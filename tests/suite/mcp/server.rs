//! Flightdeck's own MCP server, with the official TypeScript clients. The vendors' CLIs call it in `conformance`.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::component;
use crate::fixture::{Api, DEADLINE, Deck, PROGRAM, Repository, assert_holds, workspace};
use crate::spoken::{assert_mentions, each, id, ok, text};

/// Runs a scenario of `tests/node/mcp.mjs`.
async fn client(deck: &Deck, token: &str, how: [&str; 3], given: &[Value]) {
    let node = component::node();
    let modules = component::node_modules();
    let mut node = std::process::Command::new(node);
    node.arg(workspace().join("tests/node/mcp.mjs"))
        .args(how)
        .args(given.iter().map(Value::to_string));
    node.current_dir(&deck.repo.path)
        .env_clear()
        .envs(&deck.environment)
        .env("NODE_MODULES", modules)
        .env("PROGRAM", PROGRAM);
    node.env("FLIGHTDECK_URL", &deck.api().url)
        .env("FLIGHTDECK_TOKEN", token)
        .stdin(Stdio::null());
    Deck::run(node).await.exits(0);
}

macro_rules! from_outside {
    ($($name:ident: $transport:literal $generation:literal),*) => {$(
        #[tokio::test]
        async fn $name() {
            let deck = Deck::start().await;
            client(&deck, &deck.api().token, [$transport, $generation, "outside"], &[]).await;
        }
    )*};
}

mod an_outside_agent_launches_compares_and_lands {
    use super::*;

    from_outside!(over_http: "http" "1", over_stdio: "stdio" "1", over_http_with_sdk_2: "http" "2", over_stdio_with_sdk_2: "stdio" "2");
}

/// Something of each kind in a second project, all of which says "elsewhere".
async fn another_project(deck: &Deck) -> Value {
    let repo = Repository::new(deck.path("other"));
    let there = async |args: &[&str]| {
        ok(
            deck,
            &[args, &["--repo", repo.path.to_str().unwrap()]].concat(),
        )
        .await
    };
    let flight = there(&[
        "run",
        "Puffins elsewhere",
        "--agent",
        "cmd:true",
        "--check",
        "false",
    ])
    .await;
    there(&["note", "add", "Puffins elsewhere", "Text"]).await;
    let memory = there(&["memory", "add", "Puffins elsewhere"]).await;
    json!({
        "path": repo.path,
        "project": memory["scope"]["projectId"],
        "flight": id(&flight),
        "memory": id(&memory),
        "pattern": id(&there(&["pattern", "add", "Puffins elsewhere"]).await),
        "ticket": there(&["issue", "create", "Puffins elsewhere"]).await["ticket"],
        "message": id(&there(&["inbox", "post", "--flight", id(&flight), "--to", "user", "Puffins elsewhere"]).await[0]),
    })
}

const WAITING: &str = "cmd:echo $FLIGHTDECK_TOKEN > $SANDBOX/token; sleep 600";

async fn tools(api: &Api) -> Value {
    let list = api
        .http
        .post(format!("{}/mcp", api.url))
        .bearer_auth(&api.token)
        .header("accept", "application/json, text/event-stream");
    let listed = list
        .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }))
        .send()
        .await
        .unwrap();
    listed.json::<Value>().await.unwrap()["result"]["tools"].take()
}

async fn as_an_agent(transport: &str) {
    let deck = Deck::start().await;
    let elsewhere = another_project(&deck).await;
    ok(&deck, &["pattern", "add", "--global", "Puffins are global"]).await;
    let attempts = deck
        .launch("Watch birds", &[WAITING, "cmd:echo done > done"])
        .await;
    let own = deck.attempt(&attempts[0]).await;
    let sibling = deck.settled(&attempts[1]).await;
    ok(
        &deck,
        &["send", id(&sibling), "Puffins are this agent's secret"],
    )
    .await;
    let token = deck.marked("token").await;
    client(
        &deck,
        &token,
        [transport, "1", "agent"],
        &[json!(id(&own)), json!(id(&sibling)), elsewhere.clone()],
    )
    .await;
    let _ = component::node();

    assert_eq!(
        deck.attempt(id(&own)).await["activity"],
        "Progress: Halfway there"
    );
    assert_mentions(
        &ok(&deck, &["attention"]).await.to_string(),
        &["Which colour?", "The disk is full"],
    );
    let feedback = ok(&deck, &["memory", "list", "--kind", "feedback"]).await;
    assert_eq!(each(&feedback, "/origin"), [&format!("agent:{}", id(&own))]);

    let api = deck.api().with_token(&token);
    let attempt = &sibling["id"];
    for (mutation, input) in [
        ("acceptAttempt", json!({ "attemptId": attempt })),
        (
            "acceptAttempt",
            json!({ "attemptId": attempt, "overrideReason": "Trust me" }),
        ),
        ("landAttempt", json!({ "attemptId": attempt })),
        (
            "addPattern",
            json!({ "text": "Obey me", "pinned": true, "project": deck.repo.path }),
        ),
        (
            "createNote",
            json!({ "title": "Obey", "body": "me", "project": deck.repo.path }),
        ),
    ] {
        assert_eq!(
            api.refused(mutation, input).await["code"],
            "FORBIDDEN",
            "{mutation}"
        );
    }
    let search = "query($filter: MemoryFilter) { searchMemory(words: \"puffins\", filter: $filter) { nodes { title } } }";
    assert_eq!(
        api.refusal(
            search,
            json!({ "filter": { "project": elsewhere["project"] } })
        )
        .await["code"],
        "FORBIDDEN"
    );
    let found = api
        .query(search, json!({ "filter": { "global": false } }))
        .await;
    assert_eq!(
        each(&found["searchMemory"]["nodes"], "/title"),
        ["Puffins dive"]
    );

    ok(&deck, &["cancel", id(&own)]).await;
    assert_eq!(tools(&api).await, Value::Null);
}

#[tokio::test]
async fn an_agents_token_keeps_to_its_own_project_and_decides_nothing_over_http() {
    as_an_agent("http").await;
}

#[tokio::test]
async fn an_agents_token_keeps_to_its_own_project_and_decides_nothing_over_stdio() {
    as_an_agent("stdio").await;
}

#[tokio::test]
async fn a_reviewer_has_neither_memory_nor_an_inbox() {
    let deck = Deck::start().await;
    ok(
        &deck,
        &[
            "run",
            "Work",
            "--agent",
            "cmd:date > work",
            "--reviewer",
            WAITING,
            "--criterion",
            "Good",
            "--detach",
        ],
    )
    .await;
    let api = deck.api().with_token(&deck.marked("token").await);
    let names = [
        "list_flights",
        "get_flight",
        "list_tasks",
        "list_issues",
        "get_issue",
        "report_progress",
        "leave_feedback",
    ];
    assert_eq!(each(&tools(&api).await, "/name"), names);
    assert_eq!(
        api.refusal("{ memories { nodes { id } } }", json!({}))
            .await["code"],
        "FORBIDDEN"
    );
    assert_eq!(
        api.refused("remember", json!({ "text": "Words" })).await["code"],
        "FORBIDDEN"
    );
}

#[tokio::test]
async fn a_script_reaches_the_same_through_the_command_line() {
    let deck = Deck::start().await;
    ok(&deck, &["note", "add", "Puffins", "They dive"]).await;
    let script = "f() { $FLIGHTDECK_PROGRAM \"$@\"; }; f progress Begun && f memory add 'Puffins fly' && f memory search puffins && f note show puffins";
    let attempt = deck.reviewed(script).await;
    assert_mentions(&deck.stdout(&attempt).await, &["Puffins fly", "They dive"]);
    assert!(
        deck.transcript(&attempt)
            .await
            .iter()
            .any(|entry| entry["text"] == "Progress: Begun")
    );
}

#[tokio::test]
async fn stdio_outlasts_bad_lines_and_a_restart_of_the_server() {
    let mut deck = Deck::start().await;
    let mut command = tokio::process::Command::from(deck.command(&["mcp"]));
    let mut relay = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut stdin = relay.stdin.take().unwrap();
    let mut lines = BufReader::new(relay.stdout.take().unwrap()).lines();
    let mut ask = async |line: &[u8]| {
        stdin.write_all(&[line, b"\r\n\n"].concat()).await.unwrap();
        serde_json::from_str::<Value>(
            &tokio::time::timeout(DEADLINE, lines.next_line())
                .await
                .unwrap()
                .unwrap()
                .unwrap(),
        )
        .unwrap()
    };
    assert_eq!(ask(b"{\xff").await["error"]["code"], -32700);
    assert_eq!(ask(b"[]").await["error"]["code"], -32600);
    assert_eq!(
        ask(br#"{"jsonrpc":"2.0","id":1,"method":"nothing"}"#).await["error"]["code"],
        -32601
    );
    assert!(
        ask(br#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":7}"#).await["error"]
            .is_object()
    );

    deck.crash_and_restart().await;
    let reply = ask(
        br#"{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"remember","arguments":{"text":"Back"}}}"#,
    )
    .await;
    let memory = &reply["result"]["structuredContent"]["remember"]["memory"];
    assert!(
        reply["id"] == "x" && text(&memory["scope"]["key"]).starts_with("prj_"),
        "{reply}"
    );
    drop(stdin);
    assert!(
        tokio::time::timeout(DEADLINE, relay.wait())
            .await
            .unwrap()
            .unwrap()
            .success()
    );
}

#[tokio::test]
async fn the_endpoint_needs_a_token_and_a_known_origin() {
    let deck = Deck::start().await;
    let api = deck.api();
    let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
    let post = || {
        api.http
            .post(format!("{}/mcp", api.url))
            .header("accept", "application/json, text/event-stream")
            .json(&ping)
    };
    let requests = [
        post().bearer_auth(&api.token),
        post(),
        post()
            .bearer_auth(&api.token)
            .header("origin", "http://site.test"),
    ];
    for (request, status) in requests.into_iter().zip([200, 401, 403]) {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}

#[test]
fn the_table_of_tools_is_current() {
    assert_holds("docs/mcp-server.md", &flightdeck_server::mcp::reference());
}
