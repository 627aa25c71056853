//! Terminals, workspaces and `attach`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Kind, Machine, ends, launch, on_every_host};
use crate::cli::terminal::OnTerminal;
use crate::fixture::{Deck, is_running, until};
use crate::spoken::{assert_mentions, each, id, ok, refused, text};

on_every_host!(a_terminal_is_typed_into_resized_and_watched_and_outlives_the_server);

async fn shows(deck: &Deck, terminal: &str, part: &str) {
    until(part, async || {
        text(&ok(deck, &["terminal", "transcript", terminal]).await["text"]).contains(part)
    })
    .await;
}

async fn ended(deck: &Deck, terminal: &str) -> Value {
    let query = "query($id: ID!) { terminal(id: $id) { state exitCode statusLine } }";
    let look = async || deck.api().query(query, json!({ "id": terminal })).await["terminal"].take();
    until("it has ended", async || look().await["state"] == "ENDED").await;
    look().await
}

/// What a viewer who joins now is sent, up to `part`.
async fn watch(deck: &Deck, terminal: &str, part: &str) -> String {
    let subscription = "subscription($id: ID!) { terminalOutput(id: $id) { base64 } }";
    let mut output = deck
        .api()
        .subscribe(subscription, json!({ "id": terminal }))
        .await;
    let mut seen = String::new();
    while !seen.contains(part) {
        seen += &String::from_utf8_lossy(
            &BASE64_STANDARD
                .decode(text(&output.next().await["base64"]))
                .unwrap(),
        );
    }
    seen
}

async fn a_terminal_is_typed_into_resized_and_watched_and_outlives_the_server(kind: Kind) {
    let (mut deck, far) = Machine::with_deck(kind).await;
    let attempt = launch(&deck, &far.name, &["echo albatross > made"])
        .await
        .remove(0);
    let worktree = ends(&deck, &attempt, "REVIEWING").await["worktreePath"].take();
    let terminal = id(&ok(
        &deck,
        &["terminal", "open", "--beside", &attempt, "--", "sh"],
    )
    .await)
    .to_owned();
    ok(&deck, &["terminal", "resize", &terminal, "101", "31"]).await;
    let typed = async {
        ok(
            &deck,
            &[
                "terminal",
                "write",
                &terminal,
                "kept=4; cat made; pwd; stty size",
            ],
        )
        .await
    };
    let (one, other, _) = tokio::join!(
        watch(&deck, &terminal, "31 101"),
        watch(&deck, &terminal, "31 101"),
        typed
    );
    [one, other]
        .iter()
        .for_each(|seen| assert_mentions(seen, &["albatross", text(&worktree)]));

    far.restart_server(&mut deck).await;
    super::until_reached(&deck, &far.name, true).await;
    ok(
        &deck,
        &[
            "terminal",
            "write",
            &terminal,
            &format!("echo ${{kept}}2; sleep 300 & echo $! > {}", far.word("pid")),
        ],
    )
    .await;
    assert_mentions(&watch(&deck, &terminal, "42").await, &["albatross"]);
    let child = far.marked("pid").await;
    ok(&deck, &["terminal", "kill", &terminal]).await;
    assert_mentions(
        text(&ended(&deck, &terminal).await["statusLine"]),
        &["sh · killed", text(&worktree)],
    );
    until("what it started has ended", async || !is_running(&child)).await;
    shows(&deck, &terminal, "31 101").await;
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["terminal", "write", &terminal, "late"],
    )
    .await;

    let open = [
        "terminal",
        "open",
        "--host",
        &far.name,
        "--folder",
        far.folder.to_str().unwrap(),
        "--",
    ];
    let brief = ok(
        &deck,
        &[
            &open[..],
            &["sh", "-c", r#"printf '[%s]' "$0"; exit 7"#, super::AWKWARD],
        ]
        .concat(),
    )
    .await;
    assert_eq!(ended(&deck, id(&brief)).await["exitCode"], 7);
    shows(&deck, id(&brief), &format!("[{}]", super::AWKWARD)).await;
    for program in ["cat", "/bin/sh", "./sh"] {
        assert_mentions(
            &refused(&deck, "FORBIDDEN", &[&open[..], &[program]].concat()).await,
            &["terminal_programs"],
        );
    }
    ok(&deck, &["terminal", "remove", id(&brief)]).await;
    assert_eq!(
        each(&ok(&deck, &["terminal", "list"]).await, "/shortId"),
        [&json!(terminal)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workspace_is_dormant_until_opened_and_a_pane_that_loses_its_conversation_becomes_a_terminal()
 {
    let mut deck = Deck::start().await;
    let attempt = deck.reviewed("touch new").await;
    ok(&deck, &["workspace", "create", "Desk"]).await;
    ok(
        &deck,
        &["workspace", "add", "Desk", "--conversation", &attempt],
    )
    .await;
    ok(&deck, &["workspace", "add", "Desk", "--file", "README.md"]).await;
    ok(
        &deck,
        &[
            "workspace",
            "add",
            "Desk",
            "--",
            "sh",
            "-c",
            "echo $$ > $SANDBOX/pid; exec sleep 300",
        ],
    )
    .await;
    refused(
        &deck,
        "INVALID_INPUT",
        &["workspace", "add", "Desk", "--file", "../data/server.json"],
    )
    .await;
    refused(
        &deck,
        "FORBIDDEN",
        &["workspace", "add", "Desk", "--", "cat"],
    )
    .await;
    ok(
        &deck,
        &["workspace", "arrange", "Desk", "3", "2", "--columns", "3"],
    )
    .await;
    deck.crash_and_restart().await;
    assert_eq!(ok(&deck, &["terminal", "list"]).await, json!([]));

    let open = ok(&deck, &["workspace", "open", "Desk"]).await;
    assert_eq!(
        json!(each(&open["panes"], "/kind")),
        json!(["FILE", "CONVERSATION", "TERMINAL", "TERMINAL"])
    );
    let pid = deck.marked("pid").await;
    assert_eq!(
        (
            &open["columns"],
            ok(&deck, &["workspace", "open", "Desk"]).await["panes"][3]["terminal"]["id"].take()
        ),
        (&json!(3), open["panes"][3]["terminal"]["id"].clone())
    );
    let read = deck
        .api()
        .query(
            r#"{ workspace(id: "Desk") { panes { file { text } } } }"#,
            json!({}),
        )
        .await;
    assert_eq!(
        read["workspace"]["panes"][0]["file"]["text"],
        "one\ntwo\nthree\n"
    );
    ok(&deck, &["workspace", "close", "Desk"]).await;
    until("its terminals have ended", async || !is_running(&pid)).await;

    deck.act("rejectAttempt", &attempt).await;
    ok(&deck, &["workspace", "drop", "Desk", "4"]).await;
    let panes = ok(&deck, &["workspace", "open", "Desk"]).await["panes"].take();
    assert_eq!(
        json!(each(&panes, "/kind")),
        json!(["FILE", "TERMINAL", "TERMINAL"])
    );
    ok(
        &deck,
        &["terminal", "write", id(&panes[1]["terminal"]), "pwd"],
    )
    .await;
    shows(
        &deck,
        id(&panes[1]["terminal"]),
        &format!("{}\n", deck.repo.path.display()),
    )
    .await;
    ok(&deck, &["workspace", "remove", "Desk"]).await;
    assert_eq!(ok(&deck, &["workspace", "list"]).await, json!([]));
    // The one that the second opening replaced keeps its transcript.
    assert_eq!(
        json!(each(&ok(&deck, &["terminal", "list"]).await, "/state")),
        json!(["ENDED"])
    );
    deck.cli(&["log", "rebuild", "--check"]).await.exits(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_inbox_message_is_typed_but_not_entered_and_a_reader_cannot_type() {
    let deck = Deck::start().await;
    let flight = deck.attempt(&deck.reviewed("true").await).await["flightId"].take();
    let message = ok(
        &deck,
        &[
            "inbox",
            "post",
            "--flight",
            text(&flight),
            "touch early\n\x1b[2Jand more",
        ],
    )
    .await;
    let reads = [
        "terminal",
        "open",
        "--",
        "sh",
        "-c",
        r#"read -r line; echo "$line" > $SANDBOX/line"#,
    ];
    let terminal = id(&ok(&deck, &reads).await).to_owned();
    ok(
        &deck,
        &[
            "terminal",
            "send",
            &terminal,
            id(message.get(0).unwrap_or(&message)),
        ],
    )
    .await;
    let reader = deck.api().with_token(text(
        &ok(&deck, &["token", "create", "eyes", "--scope", "read"]).await["secret"],
    ));
    assert_eq!(
        reader
            .refused(
                "writeTerminal",
                json!({ "terminalId": terminal, "text": "\r" })
            )
            .await["code"],
        "FORBIDDEN"
    );
    ok(&deck, &["terminal", "write", &terminal, "!"]).await;
    let line = deck.marked("line").await;
    assert!(
        line.starts_with("touch early") && line.ends_with("and more!") && !line.contains('\x1b'),
        "{line:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn attach_detaches_returns_to_the_scrollback_and_ends_with_its_program() {
    let deck = Deck::start().await;
    let mut first = OnTerminal::new(&deck, &["attach", "--", "sh"]);
    first.shows("Ctrl-] detaches", 1).await;
    first.types("echo $((6 * 7))x");
    first.shows("42x", 1).await;
    first.types("\x1d");
    let terminal = id(&ok(&deck, &["terminal", "list"]).await[0]).to_owned();
    assert_mentions(
        &first.exits(0).await,
        &[&format!("flightdeck attach {terminal}")],
    );

    let mut second = OnTerminal::new(&deck, &["attach", &terminal]);
    second.shows("42x", 1).await;
    second.types("exit 3");
    assert_mentions(&second.exits(1).await, &["exited with 3"]);
}
