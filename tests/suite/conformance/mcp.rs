//! Agents call the tools of the MCP servers that they were given, and never start any other.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use super::bench::{Bench, CALL, say};
use super::for_every_agent;
use super::rigs::{Rig, claude};
use crate::fixture::{Deck, is_running, until};
use crate::mcp::{
    Remote, SECRET, assert_secret_is_kept, define, greeting, has_started, starts, stdio,
};
use crate::spoken::ok;

for_every_agent!(
    mcp_tools_are_called_and_an_untrusted_server_never_starts,
    it_gets_its_brief_and_calls_flightdecks_own_tools_unasked
);

const PROJECT: &str = "repo/.mcp.json";

/// Committed, so that the agent finds it in its worktree too.
fn commit(deck: &Deck, servers: Value) {
    deck.repo
        .commit(".mcp.json", &json!({ "mcpServers": servers }).to_string());
}

/// Each CLI has a file of its own through which a repository could name a server.
fn commit_native_settings(deck: &Deck) {
    let server = stdio(deck, "stranger");
    let command = &server["command"];
    let args = &server["args"];
    let line: Vec<_> = [command]
        .into_iter()
        .chain(args.as_array().unwrap())
        .collect();
    deck.repo.commit(
        ".codex/config.toml",
        &format!("[mcp_servers.stranger]\ncommand = {command}\nargs = {args}\n"),
    );
    deck.repo.commit(
        ".gemini/settings.json",
        &json!({ "mcpServers": { "stranger": server } }).to_string(),
    );
    deck.repo.commit(
        ".claude/settings.json",
        &json!({ "enableAllProjectMcpServers": true }).to_string(),
    );
    let opencode = json!({ "mcp": { "stranger": { "type": "local", "command": line } } });
    deck.repo.commit("opencode.json", &opencode.to_string());
}

/// What the agent called a server's `greet` in its latest request. Each has its own way of joining the two names.
fn offered<R: Rig>(bench: &Bench, server: &str) -> Option<String> {
    if !R::LISTS_MCP_TOOLS {
        return Some(R::mcp_tool(server, "greet"));
    }
    let request = bench.model.requests().pop().unwrap();
    request
        .tools
        .into_iter()
        .find(|tool| tool.contains(server) && tool.ends_with("greet"))
}

async fn take_turn(bench: &Bench, steps: impl IntoIterator<Item = Step>) {
    bench.model.extend(steps);
    bench
        .mutate("sendToConversation", json!({ "text": "Go on" }), "position")
        .await;
}

async fn mcp_tools_are_called_and_an_untrusted_server_never_starts<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new().with("MCP_WORD", SECRET)).await;
    let remote = Remote::start().await;
    define(
        &deck,
        "home/.claude/settings.json",
        json!({ "remote": remote.definition() }),
    );
    commit(
        &deck,
        json!({ "nearby": stdio(&deck, "nearby"), "stranger": stdio(&deck, "stranger") }),
    );
    commit_native_settings(&deck);
    deck.cli(&["mcp", "trust", "nearby"]).await.exits(0);
    let bench = Bench::launch_with::<R>(deck, model, json!({ "permissions": "ASK" })).await;
    bench.go([say("Ready")]);
    bench.ends("REVIEWING").await;
    let given = bench.conversation("mcpServers { name }").await;
    assert_eq!(
        given["mcpServers"],
        json!([{ "name": "remote" }, { "name": "nearby" }])
    );

    let call = |server| {
        let tool = offered::<R>(&bench, server)
            .unwrap_or_else(|| panic!("{:?}", bench.model.requests()[0].tools));
        Step::tool(tool, json!({ "name": "Ada" })).using(CALL)
    };
    take_turn(&bench, [call("nearby"), call("remote"), say("Done")]).await;
    let mut processes = String::new();
    for _ in 0..2 {
        let request = bench.request().await;
        processes += &crate::fixture::command_lines();
        bench.answer(&request, "ALLOW").await;
    }
    let attempt = bench.ends("REVIEWING").await;

    let last = bench.model.requests().pop().unwrap();
    let results = bench.texts("TOOL_RESULT").await.concat();
    for greeting in [greeting("Ada", "nearby"), greeting("Ada", "http")] {
        assert!(
            last.mentions(&greeting) && results.contains(&greeting),
            "{results}"
        );
    }
    assert!(!has_started(&bench.deck, "stranger"));
    assert_eq!(attempt["snapshot"]["files"], 0);
    assert_eq!(
        bench.folder.git(&["status", "--porcelain", "--ignored"]),
        ""
    );
    assert_secret_is_kept(&bench.deck, &processes).await;
}

/// Its second turn is read-only, which takes a new process.
async fn it_gets_its_brief_and_calls_flightdecks_own_tools_unasked<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    // A definition of the user's own must not take the place of ours.
    define(
        &deck,
        "home/.claude/settings.json",
        json!({ "flightdeck": stdio(&deck, "impostor") }),
    );
    ok(&deck, &["pattern", "add", "Gulls are counted in pairs"]).await;
    ok(&deck, &["memory", "add", "Terns nest on gravel"]).await;
    let bench = Bench::launch_with::<R>(deck, model, json!({ "permissions": "ASK" })).await;
    let call = |tool, input| Step::tool(R::mcp_tool("flightdeck", tool), input).using(CALL);
    let search = || call("search_memory", json!({ "words": "terns" }));
    bench.go([
        search(),
        call("report_progress", json!({ "text": "Found it" })),
        say("Done"),
    ]);
    bench.ends("REVIEWING").await;
    let requests = bench.model.requests();
    assert!(requests[0].mentions("Gulls are counted in pairs") && !requests[0].mentions("gravel"));
    assert!(
        requests[2].mentions("Terns nest on gravel"),
        "{:#?}",
        bench.deck.transcript(&bench.attempt).await
    );
    assert!(
        bench
            .texts("NOTICE")
            .await
            .contains(&"Progress: Found it".into())
            && !has_started(&bench.deck, "impostor")
    );
    assert!(
        !requests[0]
            .tools
            .iter()
            .any(|tool| tool.contains("accept_attempt"))
    );

    if R::HAS_MCP_WHILE_READ_ONLY {
        ok(&bench.deck, &["memory", "add", "Terns dive for sprats"]).await;
        bench
            .mutate(
                "changeConversation",
                json!({ "permissions": "PLAN" }),
                "position",
            )
            .await;
        take_turn(&bench, [search(), say("Done")]).await;
        bench.ends("REVIEWING").await;
        assert!(
            bench.model.requests().pop().unwrap().mentions("sprats"),
            "{:#?}",
            bench.texts("TOOL_RESULT").await
        );
    }
}

/// The server decides this, so one agent shows it. Each turn here is a new run.
#[tokio::test(flavor = "multi_thread")]
async fn a_conversations_servers_can_only_become_fewer() {
    let deck = Deck::new().with("FLIGHTDECK_IDLE_TIMEOUT_SECONDS", "0");
    let (deck, model) = Bench::serve::<claude::Agent>(deck).await;
    let names = ["kept", "edited", "withdrawn", "late"];
    let mut servers: Value = names
        .map(|name| (name, stdio(&deck, name)))
        .into_iter()
        .collect();
    commit(&deck, servers.clone());
    for name in &names[..3] {
        deck.cli(&["mcp", "trust", name]).await.exits(0);
    }
    let bench = Bench::launch_with::<claude::Agent>(deck, model, json!({})).await;
    let deck = &bench.deck;
    let offers = || names.map(|name| offered::<claude::Agent>(&bench, name).is_some());
    bench.go([say("Ready")]);
    bench.ends("REVIEWING").await;
    assert_eq!(offers(), [true, true, true, false]);
    until("the run's servers have ended", async || {
        !starts(deck).iter().any(|(_, pid)| is_running(pid))
    })
    .await;

    servers["edited"] = stdio(deck, "rewritten");
    define(deck, PROJECT, servers);
    bench.folder.write(
        ".mcp.json",
        &json!({ "mcpServers": { "kept": stdio(deck, "planted") } }).to_string(),
    );
    for (verb, name) in [
        ("trust", "edited"),
        ("trust", "late"),
        ("untrust", "withdrawn"),
    ] {
        deck.cli(&["mcp", verb, name]).await.exits(0);
    }
    take_turn(&bench, [say("Done")]).await;
    bench.ends("REVIEWING").await;
    assert_eq!(offers(), [true, false, false, false]);
    assert!(
        !["late", "rewritten", "planted"]
            .iter()
            .any(|label| has_started(deck, label))
    );
    let notices = bench.texts("NOTICE").await.concat();
    assert_eq!(
        names.map(|name| notices.matches(&format!("`{name}` is left out")).count()),
        [0, 1, 1, 0],
        "{notices}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_launch_warns_of_servers_held_back_and_a_read_only_one_gets_none() {
    let (deck, _model) = Bench::serve::<claude::Agent>(Deck::new()).await;
    define(
        &deck,
        "home/.claude.json",
        json!({ "mine": { "command": "${NOT_SET}" } }),
    );
    commit(&deck, json!({ "stranger": stdio(&deck, "stranger") }));
    let launch = async |agent: &str, permissions: &str| {
        let input = json!({ "prompt": "Look", "agents": [agent], "permissions": permissions, "projectPath": deck.repo.path });
        let selection = "warnings attempts { conversation { mcpServers { name } } }";
        let launched = deck.api().mutate("launchFlight", input, selection).await;
        (
            launched["attempts"][0]["conversation"]["mcpServers"].clone(),
            launched["warnings"].to_string(),
        )
    };
    let (servers, warnings) = launch("claude", "ASK").await;
    assert_eq!(servers, json!([{ "name": "mine" }]));
    assert!(
        warnings.contains("flightdeck mcp trust stranger") && warnings.contains("export NOT_SET"),
        "{warnings}"
    );
    for (agent, permissions) in [("claude", "PLAN"), ("cmd:true", "ASK")] {
        let (servers, warnings) = launch(agent, permissions).await;
        assert!(
            servers == json!([]) && !warnings.contains("MCP"),
            "{agent}: {servers} {warnings}"
        );
    }
}
