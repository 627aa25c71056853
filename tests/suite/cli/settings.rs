//! Where settings come from, and how a mistake in them is told.

use serde_json::json;

use super::{Started, assert_mentions, configure, json, refusal, text};
use crate::fixture::{Deck, until};

#[tokio::test]
async fn config_shows_each_value_with_its_source_and_no_password() {
    let deck = Deck::new()
        .with("FLIGHTDECK_MAX_RUNNING_TURNS", "3")
        .with("FLIGHTDECK_FIRST_PORT", "");
    configure(
        &deck,
        "max_running_turns = 2\nfirst_port = 30000\nworktrees_dir = '~/trees'\n\
         database_url = 'postgres://deck:s3cret@localhost/log'\nallowed_hosts = ['a.test', 'b.test']",
    );
    let shown = deck.cli(&["config"]).await.exits(0).stdout;
    insta::assert_snapshot!(shown.replace(deck.path("").to_str().unwrap(), "/"), @r"
    Data folder: /data
    File:        /data/config.toml

    SETTING                  SOURCE                        VALUE
    listen                   FLIGHTDECK_LISTEN             127.0.0.1:0
    database_url             config.toml                   postgres://deck:***@localhost/log
    allowed_hosts            config.toml                   a.test,b.test
    shared_dir               default                       unset
    peer_url                 default                       unset
    lease_seconds            default                       10
    host_timeout_seconds     default                       600
    terminal_programs        default                       bash,sh,zsh,fish,claude,codex,opencode,gemini
    worktrees_dir            config.toml                   /home/trees
    guard                    default                       true
    max_running_turns        FLIGHTDECK_MAX_RUNNING_TURNS  3
    max_running_setups       default                       4
    max_running_checks       default                       4
    max_requests_per_second  default                       20000
    max_subscriptions        default                       5000
    first_port               config.toml                   30000
    ports_per_attempt        default                       10
    snapshot_limit_mb        default                       512
    idle_timeout_seconds     default                       300
    stall_timeout_seconds    default                       600
    silence_seconds          default                       900
    commit_timeout_seconds   default                       120
    forge_poll_seconds       default                       60
    web_fetch_private_hosts  default                       unset
    ");
    let printed = json(&deck, &["config"]).await;
    assert_eq!(
        printed["settings"]["max_running_turns"],
        json!({ "value": 3, "source": "ENVIRONMENT" })
    );
    assert!(!printed.to_string().contains("s3cret"));
}

#[tokio::test]
async fn a_flag_beats_the_environment_which_beats_the_file() {
    let deck = Deck::new()
        .with("FLIGHTDECK_FIRST_PORT", "31000")
        .with("FLIGHTDECK_PORTS_PER_ATTEMPT", "3");
    configure(
        &deck,
        "first_port = 30000\nports_per_attempt = 2\nworktrees_dir = 'trees'",
    );
    let _server = Started::new(&deck, &["serve", "--first-port", "32000"]);
    until("the server is ready", async || deck.server_json().is_some()).await;

    let attempt = &json(&deck, &["run", "Nothing", "--agent", "cmd:true"]).await["attempts"][0];
    assert_eq!(attempt["ports"], json!({ "first": 32000, "last": 32002 }));
    assert_mentions(
        text(&attempt["worktreePath"]),
        deck.path("data/trees/").to_str().unwrap(),
    );
}

#[tokio::test]
async fn a_mistake_is_named_where_it_was_made() {
    let deck = Deck::new();
    for (file, expected) in [
        (
            "\nmax_runing_turns = 2",
            [
                "line 2, key `max_runing_turns`",
                "did you mean `max_running_turns`?",
            ],
        ),
        (
            "first_port = 70000",
            ["line 1, key `first_port`", "from 1 to 65535"],
        ),
        (
            "max_running_turns = '4'",
            ["line 1, key `max_running_turns`", "expected a whole number"],
        ),
        (
            "listen = 'everywhere'",
            ["line 1, key `listen`", "such as 127.0.0.1:4790"],
        ),
        (
            "\n\ndatabase_url = 'mysql://db'",
            ["line 3, key `database_url`", "postgres"],
        ),
        (
            "worktrees_dir = '$HOME/trees'",
            ["line 1, key `worktrees_dir`", "`$HOME` is not expanded"],
        ),
        (
            "allowed_hosts = ['a b']",
            ["line 1, key `allowed_hosts`", "such as deck.example.com"],
        ),
    ] {
        configure(&deck, file);
        let error = refusal(&deck, &["list"]).await;
        assert_eq!(error["code"], "INVALID_CONFIG");
        expected
            .iter()
            .for_each(|part| assert_mentions(&error.to_string(), part));
    }
    configure(&deck, "");
    assert_mentions(
        &deck
            .cli(&["serve", "--max-running-turns", "0"])
            .await
            .exits(2)
            .stderr,
        "from 1 to 10000",
    );
    let misspelt = Deck::new().with("FLIGHTDECK_MAX_RUNING_TURNS", "2");
    assert_mentions(
        text(&refusal(&misspelt, &["config"]).await["hint"]),
        "FLIGHTDECK_MAX_RUNNING_TURNS",
    );
    let deck = deck.with("FLIGHTDECK_FIRST_PORT", "low");
    assert_mentions(
        text(&refusal(&deck, &["config"]).await["message"]),
        "FLIGHTDECK_FIRST_PORT: `low`",
    );
}
