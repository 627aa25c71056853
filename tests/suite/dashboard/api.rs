//! What the server and the command line do for the dashboard: links, files, and transcripts from their end.

use serde_json::{Value, json};

use crate::fixture::{Api, Database, Deck, on_both_databases, until};
use crate::spoken::{assert_mentions, each, ok, text};

on_both_databases!(
    a_link_signs_in_once_and_can_do_nothing_else,
    a_transcript_is_paged_from_its_end
);

/// The API, with a link's secret for its token.
fn holder_of(link: &str) -> Api {
    let (url, rest) = link.split_once("/#/sign-in/").unwrap();
    Api::new(url, rest.split('/').next().unwrap())
}

async fn signed_in(link: &str) -> Api {
    let holder = holder_of(link);
    holder.with_token(text(
        &holder.mutate("signIn", json!({}), "secret").await["secret"],
    ))
}

async fn a_link_signs_in_once_and_can_do_nothing_else(database: Database) {
    let mut deck = Deck::new().on(&database).started().await;
    let link = deck
        .cli(&["open", "--print", "--scope", "operate"])
        .await
        .exits(0)
        .stdout;
    assert_eq!(
        holder_of(&link)
            .refusal("{ flights { totalCount } }", json!({}))
            .await["code"],
        "FORBIDDEN"
    );
    assert_eq!(
        holder_of(&link)
            .refused("createSignIn", json!({ "scope": "READ" }))
            .await["code"],
        "FORBIDDEN"
    );

    let old = deck.api().url.clone();
    deck.crash_and_restart().await;
    let holder = holder_of(&link.replace(&old, &deck.api().url));
    let sign_in = || {
        holder.reply(
            "mutation { signIn(input: { idempotencyKey: \"same\" }) { secret } }",
            json!({}),
        )
    };
    let replies = futures::future::join_all([sign_in(), sign_in(), sign_in(), sign_in()]).await;
    let secrets = Vec::from_iter(
        replies
            .iter()
            .filter_map(|reply| reply["data"]["signIn"]["secret"].as_str()),
    );
    assert_eq!(secrets.len(), 1, "{replies:#?}");

    let browser = holder.with_token(secrets[0]);
    let viewer = browser.query("{ viewer { name scope } }", json!({})).await["viewer"].take();
    let listed = ok(&deck, &["token", "list"]).await[1].take();
    assert_eq!(
        (&viewer["scope"], &viewer["name"]),
        (&json!("OPERATE"), &listed["name"])
    );
    assert!(listed["expiresAt"].is_string());
    assert_eq!(
        browser.refused("signIn", json!({})).await["code"],
        "FORBIDDEN"
    );
    assert_eq!(
        browser
            .refused("createSignIn", json!({ "scope": "ADMIN" }))
            .await["code"],
        "FORBIDDEN"
    );
}

#[tokio::test]
async fn open_starts_a_browser_and_says_what_to_do_where_it_can_make_no_link() {
    let deck = Deck::start().await;
    deck.repo
        .write_script("../browser", "echo \"$1\" > $SANDBOX/opened");
    let browser = deck.path("browser");
    let mut deck = deck.with("BROWSER", browser.to_str().unwrap());
    let link = deck.cli(&["open", "--monitor"]).await.exits(0).stdout;
    assert_eq!(deck.marked("opened").await, link.trim_end());
    assert_eq!(
        signed_in(&link)
            .await
            .query("{ viewer { scope } }", json!({}))
            .await["viewer"]["scope"],
        "READ"
    );

    deck.kill();
    deck.serve_as(deck.command(&["serve", "--read-only"])).await;
    let ran = deck.cli(&["open", "--print"]).await.exits(0);
    assert_eq!(ran.stdout, format!("{}/#/\n", deck.api().url));
    assert_mentions(
        &ran.stderr,
        &["read-only", "Paste the token in server.json"],
    );
}

#[tokio::test]
async fn the_demo_prints_a_link_that_works() {
    let deck = Deck::new().with("FLIGHTDECK_DATABASE_URL", "not the demo's");
    let story = deck
        .cli(&["demo", "--dir", "../tour"])
        .await
        .exits(0)
        .stdout;
    // As the deck's own data folder, its server is ended even if this test fails.
    std::os::unix::fs::symlink(deck.path("tour/data"), deck.path("data")).unwrap();
    let link = story
        .lines()
        .find(|line| line.contains("/#/sign-in/"))
        .unwrap()
        .trim();
    let flights = signed_in(link)
        .await
        .query("{ flights { nodes { shortId status } } }", json!({}))
        .await;
    assert_eq!(
        flights["flights"]["nodes"],
        json!([{ "shortId": link.rsplit('/').next(), "status": "DONE" }])
    );
    assert_mentions(&crate::fixture::command_lines(), &["--stop-after=1800"]);
}

#[tokio::test]
async fn a_server_with_a_time_limit_stops_by_itself() {
    let mut deck = Deck::new();
    deck.serve_as(deck.command(&["serve", "--stop-after=8"]))
        .await;
    until("it has stopped", async || deck.server_json().is_none()).await;
}

async fn a_transcript_is_paged_from_its_end(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    let attempt = deck.reviewed("cat").await;
    let then = deck.api().head().await;
    deck.act_with("sendMessage", &attempt, json!({ "text": "More" }))
        .await;
    let whole = deck.transcript(&attempt).await;

    let query = "query($id: ID!, $before: String, $at: AsOf) { attempt(id: $id, asOf: $at) { conversation {
        transcript(last: 4, before: $before) { nodes { position } pageInfo { hasPreviousPage hasNextPage startCursor } } } } }";
    let page = async |before: &Value, at: Value| {
        let variables = json!({ "id": attempt, "before": before, "at": at });
        deck.api().query(query, variables).await["attempt"]["conversation"]["transcript"].take()
    };
    let positions = |entries: &[Value]| {
        json!(Vec::from_iter(
            entries
                .iter()
                .map(|it| json!({ "position": it["position"] }))
        ))
    };
    let end = page(&Value::Null, Value::Null).await;
    assert_eq!((whole.len(), &end["nodes"]), (6, &positions(&whole[2..])));
    let start = page(&end["pageInfo"]["startCursor"], Value::Null).await;
    assert_eq!(start["nodes"], positions(&whole[..2]));
    assert_eq!(
        each(&json!([end, start]), "/pageInfo/hasPreviousPage"),
        [true, false]
    );
    assert_eq!(
        page(&Value::Null, json!({ "position": then.to_string() })).await["nodes"],
        positions(&whole[..3])
    );

    let both = "query($id: ID!) { conversation(id: $id) { transcript(first: 1, last: 1) { nodes { kind } } } }";
    assert_eq!(
        deck.api().refusal(both, json!({ "id": attempt })).await["code"],
        "INVALID_INPUT"
    );
}

#[tokio::test]
async fn a_file_comes_from_the_folder_for_an_operator_and_else_from_the_snapshot() {
    let deck = Deck::start().await;
    let script = "echo saved > note; echo secret > .env; printf 'a\\0b' > binary; head -c 5000000 /dev/zero > large
        ln -s $SANDBOX/data/server.json escape; mkfifo pipe.log; mkdir folder; touch folder/file";
    let attempt = deck.reviewed(script).await;
    let folder = text(&deck.attempt(&attempt).await["worktreePath"]).to_owned();
    let then = deck.api().head().await;
    std::fs::write(format!("{folder}/note"), "by hand\n").unwrap();
    let reader = deck.api().with_token(text(
        &ok(&deck, &["token", "create", "wall"]).await["secret"],
    ));

    let query =
        "query($id: ID!, $path: String!, $at: AsOf) { attempt(id: $id, asOf: $at) { conversation {
        file(path: $path) { path text base64 truncated } } } }";
    let file_at = async |api: &Api, path: &str, at: Value| {
        api.query(query, json!({ "id": attempt, "path": path, "at": at }))
            .await["attempt"]["conversation"]["file"]
            .take()
    };
    let file = async |api: &Api, path: &str| file_at(api, path, Value::Null).await;
    let whole = format!("{folder}/folder/../note");
    assert_eq!(file(deck.api(), &whole).await["text"], "by hand\n");
    assert_eq!(file(&reader, &whole).await["text"], "saved\n");
    assert_eq!(
        file_at(deck.api(), "note", json!({ "position": then.to_string() })).await["text"],
        "saved\n"
    );
    assert_eq!(
        (
            &file(deck.api(), ".env").await["text"],
            file(&reader, ".env").await
        ),
        (&json!("secret\n"), Value::Null)
    );
    assert_eq!(file(deck.api(), "escape").await, Value::Null);
    assert_eq!(
        file(&reader, "escape").await["text"],
        json!(deck.path("data/server.json"))
    );
    for api in [deck.api(), &reader] {
        assert_eq!(
            file(api, "./binary").await,
            json!({ "path": "binary", "text": null, "base64": "YQBi", "truncated": false })
        );
        assert_eq!(file(api, "large").await["truncated"], true);
        for path in [
            "",
            "folder",
            "pipe.log",
            "nothing",
            "note/under",
            "a\0b",
            "*",
            "../../README.md",
            deck.path("data/server.json").to_str().unwrap(),
        ] {
            assert_eq!(file(api, path).await, Value::Null, "{path}");
        }
    }
    deck.act("rejectAttempt", &attempt).await;
    assert_eq!(file(deck.api(), &whole).await["text"], "by hand\n");
}
