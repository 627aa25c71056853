//! `init`, `doctor`, `agent` and `completions`: getting a machine and a repository ready.

use serde_json::Value;

use super::{assert_mentions, configure, json, refusal, reviewed, text};
use crate::fixture::Deck;

fn check<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name)
        .unwrap()
}

#[tokio::test]
async fn init_proposes_from_what_it_finds_and_never_overwrites() {
    let deck = Deck::new();
    deck.repo.commit("web/package-lock.json", "{}");
    deck.repo.write(".env", "KEY=1");
    let mut from_below = deck.command(&["init", "--print"]);
    from_below.current_dir(deck.repo.path.join("web"));
    let proposal = Deck::run(from_below).await.exits(0).stdout;
    assert_mentions(&proposal, "copy = [\".env\"]\n");
    assert_mentions(&proposal, "setup = [\"cd ./web && npm ci\"]\n");
    assert!(!deck.repo.has("flightdeck.toml"));

    assert_eq!(json(&deck, &["init"]).await["written"], true);
    assert_eq!(deck.repo.read("flightdeck.toml"), proposal);
    deck.repo.write("flightdeck.toml", "# Mine\n");
    assert_eq!(refusal(&deck, &["init"]).await["code"], "ALREADY_EXISTS");
    assert_eq!(deck.repo.read("flightdeck.toml"), "# Mine\n");
    assert_eq!(
        refusal(&deck, &["init", "--repo", "../home"]).await["code"],
        "NOT_A_REPOSITORY"
    );
}

#[tokio::test]
async fn what_init_proposes_to_copy_reaches_the_worktree_whatever_its_name() {
    let deck = Deck::new();
    deck.repo.commit("app/[id]/page", "");
    deck.repo.write("app/[id]/.env", "KEY=1");
    json(&deck, &["init"]).await;
    deck.repo.commit("README.md", "With a flightdeck.toml");
    let attempt = reviewed(&deck, "cat 'app/[id]/.env'").await;
    assert_mentions(&deck.cli(&["logs", &attempt]).await.stdout, "KEY=1");
}

#[tokio::test]
async fn doctor_passes_a_sound_machine_and_starts_nothing() {
    let deck = Deck::new();
    let report = json(&deck, &["doctor"]).await;
    let checks = report["checks"].as_array().unwrap().iter();
    let statuses: Vec<_> = checks
        .map(|it| format!("{}: {}", text(&it["name"]), text(&it["status"])))
        .collect();
    insta::assert_snapshot!(statuses.join("\n"), @r"
    git: OK
    data folder: OK
    settings: OK
    server: OK
    repository: OK
    flightdeck.toml: OK
    identity: OK
    guard: OK
    checks: OK
    agents: WARNING
    ");
    assert!(!deck.path("data").exists());
}

#[tokio::test]
async fn doctor_gives_each_failure_its_fix() {
    let deck = Deck::new();
    configure(&deck, "lisen = '127.0.0.1:0'");
    deck.repo
        .write("flightdeck.toml", "[worktree]\nsteup = 'make'");
    deck.repo.git(&["config", "--remove-section", "user"]);
    deck.repo.git(&["config", "user.useConfigOnly", "true"]);
    let report = deck.cli(&["doctor", "--json"]).await.exits(1).json();
    for (name, fix) in [
        ("settings", "`listen`"),
        ("flightdeck.toml", "`setup`"),
        ("identity", "user.email"),
    ] {
        assert_eq!(check(&report, name)["status"], "FAILED");
        assert_mentions(text(&check(&report, name)["hint"]), fix);
    }

    let report = deck
        .with("PATH", "")
        .cli(&["doctor", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(check(&report, "git")["code"], "NOT_INSTALLED");
}

#[tokio::test]
async fn doctor_names_a_copy_that_matches_nothing() {
    let deck = Deck::new();
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\ncopy = ['./.env', 'certs/', '.ENV.local']",
    );
    for file in [".env", "certs/a.pem", ".env.local"] {
        deck.repo.write(file, "secret");
    }
    let report = json(&deck, &["doctor"]).await;
    assert_eq!(
        check(&report, "copy")["message"],
        "`.ENV.local` matches no untracked or ignored file"
    );
}

#[tokio::test]
async fn an_agent_is_found_where_it_was_set_and_is_not_run() {
    let deck = Deck::new();
    deck.repo
        .write_script("bin/agent", r#"touch "$SANDBOX/ran""#);
    let program = deck.repo.path.join("bin/agent");
    json(
        &deck,
        &["agent", "set", "claude", "--program", "./bin/agent"],
    )
    .await;
    let agent = json(&deck, &["agent", "set", "claude", "--model", "opus"]).await;
    assert_eq!(
        (text(&agent["installedAt"]), text(&agent["model"])),
        (program.to_str().unwrap(), "opus")
    );
    assert_eq!(
        check(&json(&deck, &["doctor"]).await, "claude")["message"],
        agent["installedAt"]
    );
    assert!(!deck.path("ran").exists());

    json(&deck, &["agent", "set", "claude", "--reset", "program"]).await;
    insta::assert_snapshot!(deck.cli(&["agent", "list"]).await.exits(0).stdout, @r"
    AGENT       TITLE          MODEL    WHERE
    claude      Claude Code    opus     claude (not found)
    codex       Codex          default  codex (not found)
    opencode    OpenCode       default  opencode (not found)
    gemini      Gemini CLI     default  gemini (not found)
    grok        Grok Build     default  grok (not found)
    packetcode  PacketCode     default  packetcode (not found)
    agy         Antigravity    default  agy (not found)
    anthropic   Anthropic API  sonnet   https://api.anthropic.com
    openai      OpenAI API     gpt      https://api.openai.com/v1
    openrouter  OpenRouter     default  https://openrouter.ai/api/v1
    minimax     MiniMax        minimax  https://api.minimax.io/v1
    ollama      Ollama         default  http://127.0.0.1:11434/v1
    ");
}

#[tokio::test]
async fn completions_know_the_verbs_and_their_flags() {
    let deck = Deck::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = deck.cli(&["completions", shell]).await.exits(0).stdout;
        assert_mentions(&script, "reassign");
        assert_mentions(&script, "reject-others");
    }
}
