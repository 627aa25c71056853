//! The loop's own tools, and the limits that they keep to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::response::{Html, Redirect};
use axum::routing::get;
use flightdeck_scripted_model::Step;
use serde_json::json;

use super::{ANTHROPIC, OPENAI, Rig, assert_hold, bash, done, folder};
use crate::fixture::Deck;

#[tokio::test(flavor = "multi_thread")]
async fn several_calls_in_one_reply_are_all_answered_in_order() {
    let rig = Rig::on(Deck::new()).await;
    rig.deck.repo.commit(".gitignore", "ignored.sh\n");
    for agent in [ANTHROPIC, OPENAI] {
        let calls = Step::tool(
            "write_file",
            json!({ "path": "bin/run.sh", "content": "#!/bin/sh\necho cod\n" }),
        )
        .and_tool(
            "bash",
            json!({ "command": "chmod +x bin/run.sh; echo eel | tee bin/ignored.sh > bin/notes" }),
        )
        .and_tool(
            "edit_file",
            json!({ "path": "bin/run.sh", "old_string": "cod", "new_string": "eel" }),
        )
        .and_tool("read_file", json!({ "path": "bin/run.sh", "limit": 1 }))
        .and_tool("list_directory", json!({ "path": "." }))
        .and_tool("grep", json!({ "pattern": "e{2}l", "include": "*.sh" }))
        .and_tool("grep", json!({ "pattern": "eel", "path": "bin/notes" }))
        .and_tool(
            "bash",
            json!({ "command": "bin/run.sh; echo oops >&2; exit 3" }),
        )
        .and_tool("bash", json!({ "command": "seq 100000" }));
        let attempt = rig.run(agent, [calls, done()]).await;
        let results = rig.texts(&attempt, "TOOL_RESULT").await;
        let expected = [
            "Created bin/run.sh",
            "No output",
            "Changed bin/run.sh",
            "#!/bin/sh\n[The file has 2 lines. Read on with offset 2.]",
            "bin/\n",
            "",
            "bin/notes:1:eel",
            "!eel\noops\n\n[Exit code 3.]",
            "1\n2\n",
        ];
        assert_hold(&results, &expected);
        assert_eq!(results[5], "bin/run.sh:2:echo eel\n");
        let request = rig.model.requests().pop().unwrap();
        assert!(request.mentions("bytes left out") && request.mentions("99999\n100000"));
    }
    let attempt = rig
        .run(
            OPENAI,
            [
                Step::tool("bash", json!({ "command": "sleep 60", "timeout": 1 })),
                done(),
            ],
        )
        .await;
    assert_hold(&rig.texts(&attempt, "TOOL_RESULT").await, &["!timeout"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn file_tools_stay_inside_the_folder() {
    let rig = Rig::on(Deck::new()).await;
    let outside = rig.deck.path("home/diary");
    std::fs::write(&outside, "walrus").unwrap();
    let calls = bash("ln -s $HOME out; ln -s $HOME/new dangling")
        .and_tool("read_file", json!({ "path": outside }))
        .and_tool("read_file", json!({ "path": "out/diary" }))
        .and_tool("list_directory", json!({ "path": ".." }))
        .and_tool("grep", json!({ "pattern": "wal", "path": "out" }))
        .and_tool("write_file", json!({ "path": "dangling", "content": "x" }))
        .and_tool(
            "edit_file",
            json!({ "path": "out/diary", "old_string": "wal", "new_string": "x" }),
        )
        .and_tool("grep", json!({ "pattern": "wal" }));
    let attempt = rig.run(ANTHROPIC, [calls, done()]).await;
    let expected = [
        &["No output"],
        ["!outside the working folder"; 6].as_slice(),
        &["No matches"],
    ]
    .concat();
    assert_hold(&rig.texts(&attempt, "TOOL_RESULT").await, &expected);
    assert!(!rig.deck.path("home/new").exists() && !rig.model.requests()[1].mentions("walrus"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subagent_can_only_read_and_its_tokens_count() {
    let rig = Rig::on(Deck::new()).await;
    rig.deck.repo.commit("nest", "one egg");
    let steps = [
        Step::tool("spawn_subagent", json!({ "task": "Count the eggs" })),
        Step::tool("read_file", json!({ "path": "nest" }))
            .and_tool("bash", json!({ "command": "touch made" }))
            .and_tool("write_file", json!({ "path": "made", "content": "" })),
        Step::text("There is one"),
        done(),
    ];
    let attempt = rig.run(ANTHROPIC, steps).await;
    let requests = rig.model.requests();
    assert_eq!(requests[1].tools, ["read_file", "list_directory", "grep"]);
    assert!(
        requests[2].mentions("one egg")
            && !requests[2].mentions("puffin")
            && !requests[3].mentions("one egg")
    );
    assert_eq!(rig.texts(&attempt, "TOOL_RESULT").await, ["There is one"]);
    assert!(
        attempt["outputTokens"] == "40" && !folder(&attempt).has("made"),
        "{attempt:#}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_private_address_is_fetched_only_under_a_name_that_is_allowed() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let visits = Arc::new(AtomicUsize::new(0));
    let counted = visits.clone();
    let by_name = format!("http://localhost:{port}/page");
    let page = async move || {
        Html(format!(
            "<p>Visit {}</p>",
            counted.fetch_add(1, Ordering::SeqCst) + 1
        ))
    };
    let site = axum::Router::new()
        .route("/page", get(page))
        .route("/near", get(Redirect::temporary("/page")))
        .route("/away", get(Redirect::temporary(&by_name)));
    let site = tokio::spawn(axum::serve(listener, site).into_future());
    let fetch = |url: &str| Step::tool("web_fetch", json!({ "url": url }));
    let by_number = |path| fetch(&format!("http://127.0.0.1:{port}/{path}"));

    let rig = Rig::on(Deck::new()).await;
    let attempt = rig
        .run(OPENAI, [by_number("page"), fetch(&by_name), done()])
        .await;
    assert_hold(
        &rig.texts(&attempt, "TOOL_RESULT").await,
        &["!private address"; 2],
    );

    let rig = Rig::on(Deck::new().with("FLIGHTDECK_WEB_FETCH_PRIVATE_HOSTS", "127.0.0.1")).await;
    let attempt = rig
        .run(OPENAI, [by_number("away"), by_number("near"), done()])
        .await;
    assert_hold(
        &rig.texts(&attempt, "TOOL_RESULT").await,
        &["!localhost is a private address", "Visit 1"],
    );
    assert_eq!(visits.load(Ordering::SeqCst), 1);
    site.abort();
}

#[tokio::test(flavor = "multi_thread")]
async fn subagents_take_turns() {
    let rig = Rig::on(Deck::new()).await;
    let task = |name: &str| json!({ "task": format!("Count the {name}") });
    let look = || Step::tool("list_directory", json!({ "path": "." }));
    let both = Step::tool("spawn_subagent", task("eggs")).and_tool("spawn_subagent", task("fish"));
    let attempt = rig
        .run(
            ANTHROPIC,
            [
                both,
                look(),
                Step::text("One"),
                look(),
                Step::text("Two"),
                done(),
            ],
        )
        .await;
    let about_eggs: Vec<_> = rig.model.requests()[1..5]
        .iter()
        .map(|request| request.mentions("eggs"))
        .collect();
    assert_eq!(about_eggs, [true, true, false, false]);
    assert_eq!(rig.texts(&attempt, "TOOL_RESULT").await, ["One", "Two"]);
}
