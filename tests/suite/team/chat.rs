//! Whom a post reaches, and how the chat is read.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::{add, ask, set_clock, team_of, until_quiet, with_clock};
use crate::fixture::{Database, Deck, on_both_databases};
use crate::spoken::{assert_mentions, each, id, ok, refused, text};

/// The roles that a post calls, once they have answered.
async fn reached(deck: &Deck, args: &[&str]) -> Value {
    let posted = ok(deck, &[&["team", "post"], args].concat()).await;
    until_quiet(deck).await;
    json!(each(&posted["calls"], "/role/name"))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_post_goes_to_its_mentions_its_quote_the_last_to_answer_or_the_manager() {
    let deck = team_of(with_clock(Deck::new()), &["dev", "qa"]).await;
    assert_mentions(
        &deck.cli(&["team", "post", "Anyone?"]).await.exits(0).stderr,
        &["no role was called"],
    );
    add(&deck, "lead", &["--template", "manager"]).await;

    assert_eq!(
        reached(&deck, &["@QA and @dev, and @qa again\n$ echo here"]).await,
        json!(["qa", "dev"])
    );
    let answer = ask(&deck, "qa", "echo tested").await["answer"].take();
    ask(&deck, "dev", "echo built").await;
    assert_eq!(
        reached(&deck, &["Write to a@qa.com about `@qa`\n$ echo ok"]).await,
        json!(["dev"])
    );
    assert_eq!(
        reached(&deck, &["Why?\n$ echo so", "--quote", id(&answer)]).await,
        json!(["qa"])
    );
    assert_eq!(
        reached(&deck, &["@qa is not meant\n$ echo me", "--to", "dev"]).await,
        json!(["dev"])
    );

    assert_eq!(reached(&deck, &["@everyone is only told"]).await, json!([]));

    set_clock(&deck, &(Utc::now() + TimeDelta::minutes(29)).to_rfc3339());
    assert_eq!(reached(&deck, &["$ echo still"]).await, json!(["dev"]));
    set_clock(
        &deck,
        &(Utc::now() + TimeDelta::minutes(29 + 31)).to_rfc3339(),
    );
    assert_eq!(reached(&deck, &["$ echo late"]).await, json!(["lead"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_role_that_cannot_answer_refuses_the_whole_post() {
    let deck = team_of(Deck::new(), &["dev", "qa"]).await;
    ok(&deck, &["role", "disable", "qa"]).await;
    assert_mentions(
        &refused(&deck, "NOT_FOUND", &["team", "post", "@dev @devv hi"]).await,
        &["`devv`", "`dev`?"],
    );
    let refusal = refused(&deck, "ROLE_UNAVAILABLE", &["team", "post", "@dev @qa hi"]).await;
    assert_mentions(&refusal, &["@qa", "disabled", "role enable qa"]);
    refused(&deck, "INVALID_INPUT", &["team", "post", " \n"]).await;

    // The real program, with no key and no login.
    let program = crate::component::claude();
    deck.api()
        .mutate(
            "configureAgent",
            json!({ "name": "claude", "program": program }),
            "position",
        )
        .await;
    let mut add = deck.command(&["role", "add", "writer", "--agent", "claude"]);
    add.envs(crate::component::claude_environment(
        "http://127.0.0.1:9",
        &deck.path("home"),
    ));
    add.env_remove("ANTHROPIC_API_KEY");
    Deck::run(add).await.exits(0);
    let refusal = refused(
        &deck,
        "ROLE_UNAVAILABLE",
        &["team", "post", "@dev @writer hi"],
    )
    .await;
    assert_mentions(&refusal, &["@writer", "signed out"]);
    assert_eq!(
        ok(&deck, &["role", "show", "writer"]).await["availability"]["state"],
        "SIGNED_OUT"
    );
    assert_eq!(
        (
            ok(&deck, &["team", "chat"]).await,
            ok(&deck, &["team", "calls"]).await
        ),
        (json!([]), json!([]))
    );
    ok(&deck, &["role", "enable", "qa"]).await;
    assert_eq!(ask(&deck, "qa", "echo back").await["reply"], "back");
}

async fn the_chat_is_searched_paged_and_followed_and_keeps_attachments(database: Database) {
    let deck = Deck::new().on(&database).started().await;
    ok(&deck, &["role", "add", "echo", "--agent", "cmd:cat"]).await;
    let subscription =
        "subscription($project: String) { chat(project: $project, after: \"0\") { author text } }";
    let mut follower = deck
        .api()
        .subscribe(subscription, json!({ "project": deck.repo.path }))
        .await;
    let mut posts = Vec::new();
    for words in ["100% of Terns", "100 terns dive", "Über gulls"] {
        posts.push(ok(&deck, &["team", "post", words]).await);
        assert_eq!(follower.next().await["text"], words);
    }
    let found = async |args: &[&str]| {
        json!(each(
            &ok(&deck, &[&["team", "chat"], args].concat()).await,
            "/text"
        ))
    };
    assert_eq!(
        found(&["--search", "TERNS 100"]).await,
        json!(["100% of Terns", "100 terns dive"])
    );
    assert_eq!(found(&["--search", "100%"]).await, json!(["100% of Terns"]));
    assert_eq!(found(&["--search", "über"]).await, json!(["Über gulls"]));
    assert_eq!(
        found(&["-n", "1", "--before", id(&posts[2])]).await,
        json!(["100 terns dive"])
    );

    let notes = deck.path("my notes.txt");
    let picture = deck.path("picture.bin");
    std::fs::write(&notes, "Puffins too").unwrap();
    std::fs::write(&picture, [0, 159, 146]).unwrap();
    let files = [
        "--attach",
        notes.to_str().unwrap(),
        "--attach",
        picture.to_str().unwrap(),
    ];
    let post = [
        "team",
        "post",
        "@echo look",
        "--wait",
        "--quote",
        id(&posts[2]),
    ];
    let call = ok(&deck, &[&post[..], &files].concat()).await[0].take();
    assert_mentions(
        text(&call["answer"]["text"]),
        &["> Über gulls", "Puffins too", "fetches its 3 bytes"],
    );
    deck.repo.git(&["gc", "--quiet", "--prune=now"]);
    ok(
        &deck,
        &["team", "download", id(&call["message"]), "picture.bin"],
    )
    .await;
    assert_eq!(
        std::fs::read(deck.repo.path.join("picture.bin")).unwrap(),
        [0, 159, 146]
    );
    assert_mentions(
        &deck.cli(&["team", "chat"]).await.exits(0).stdout,
        &["my notes.txt", "echo"],
    );
}

on_both_databases!(the_chat_is_searched_paged_and_followed_and_keeps_attachments);
