//! Prices, rollups, caps and rate limits, with the built-in loop on a scripted model.

use flightdeck_scripted_model::{Hold, ScriptedModel, Step, Usage};
use serde_json::{Value, json};

use crate::fixture::{Database, Deck, on_both_databases, until};

const SONNET: &str = "anthropic:claude-sonnet-4-6";
/// $0.00585 at that model's list price.
const CALL: Usage = Usage {
    input: 1000,
    cache_read: 2000,
    cache_write: 400,
    output: 50,
};

on_both_databases!(
    usage_is_priced_and_rolled_up_exactly,
    twenty_launches_overshoot_by_a_report_for_each_running_agent
);

async fn start(deck: Deck, steps: impl IntoIterator<Item = Step>) -> (Deck, ScriptedModel) {
    let model = ScriptedModel::start(steps).await.unwrap();
    (
        deck.with("ANTHROPIC_BASE_URL", model.url())
            .with("ANTHROPIC_API_KEY", "dummy")
            .started()
            .await,
        model,
    )
}

fn done() -> Step {
    Step::text("Done").using(CALL)
}

fn write() -> Step {
    Step::tool(
        "write_file",
        json!({ "path": "half.txt", "content": "half\n" }),
    )
    .using(CALL)
}

/// Runs a command that must succeed. Its words hold no spaces.
async fn cli(deck: &Deck, line: &str) -> String {
    deck.cli(&line.split(' ').collect::<Vec<_>>())
        .await
        .exits(0)
        .stdout
}

fn launch_input(deck: &Deck, agent: &str) -> Value {
    json!({ "prompt": "Go", "agents": [agent], "projectPath": deck.repo.path })
}

/// The settled attempt, and the launch's warnings.
async fn run(deck: &Deck, agent: &str) -> (Value, String) {
    let launched = deck
        .api()
        .mutate(
            "launchFlight",
            launch_input(deck, agent),
            "attempts { id } warnings",
        )
        .await;
    (
        deck.settled(launched["attempts"][0]["id"].as_str().unwrap())
            .await,
        launched["warnings"].to_string(),
    )
}

async fn field(deck: &Deck, attempt: &Value, name: &str) -> Value {
    let query = format!("query($id: ID!) {{ attempt(id: $id) {{ {name} }} }}");
    deck.api()
        .query(&query, json!({ "id": attempt["id"] }))
        .await["attempt"][name]
        .take()
}

async fn usage_is_priced_and_rolled_up_exactly(database: Database) {
    let (deck, model) = start(Deck::new().on(&database), vec![done(); 4]).await;
    cli(
        &deck,
        &format!("agent set lab --kind custom --base-url {}/v1", model.url()),
    )
    .await;
    let (listed, warnings) = run(&deck, SONNET).await;
    assert_eq!(
        (&listed["costUsd"], warnings.as_str()),
        (&json!("0.005850"), "[]")
    );
    let (unlisted, warnings) = run(&deck, "lab:homemade").await;
    assert!(
        unlisted["costUsd"].is_null() && warnings.contains("does not know the model `homemade`"),
        "{warnings}"
    );

    cli(
        &deck,
        "price set lab homemade --input 1 --output 10 --cache-read 0.5",
    )
    .await;
    let again = deck
        .act_with(
            "sendMessage",
            unlisted["id"].as_str().unwrap(),
            json!({ "text": "More" }),
        )
        .await;
    assert_eq!(
        (
            &again["costUsd"],
            field(&deck, &again, "unpricedTokens").await
        ),
        (&json!("0.002900"), json!("3450"))
    );

    deck.api()
        .mutate(
            "configureAgent",
            json!({ "name": "anthropic", "subscription": true }),
            "position",
        )
        .await;
    let linked = json!({ "text": "Why?", "agent": SONNET, "projectPath": deck.repo.path, "flightId": listed["flightId"] });
    deck.api()
        .mutate("startConversation", linked, "position")
        .await;
    let flight = format!(
        "subscription {{ flight(id: {}) {{ costUsd outputTokens }} }}",
        listed["flightId"]
    );
    let flight = deck
        .api()
        .subscribe(&flight, json!({}))
        .await
        .until(|it| it["outputTokens"] == "100")
        .await;
    assert_eq!(flight["costUsd"], "0.011700");

    let events = deck.api().events().await;
    let reports = events
        .iter()
        .filter(|event| event["type"] == "conversation.usage_reported");
    let prices: Vec<_> = reports.map(|event| &event["data"]["price"]).collect();
    assert_eq!(
        prices.iter().map(|it| &it["source"]).collect::<Vec<_>>(),
        ["TABLE", "UNKNOWN", "USER", "TABLE"]
    );
    assert_eq!(
        prices[0]["microUsdPerMillionTokens"]["cacheWrite"],
        3_750_000
    );

    let by_model = "key,name,inputTokens,outputTokens,unpricedTokens,costUsd,isEstimate\n\
        \"claude-sonnet-4-6\",\"claude-sonnet-4-6\",6800,100,0,0.011700,true\n\
        \"homemade\",\"homemade\",6800,100,3450,0.002900,false\n";
    assert_eq!(cli(&deck, "cost --by model --csv").await, by_model);
    cli(&deck, "log rebuild").await;
    assert_eq!(cli(&deck, "cost --by model --csv").await, by_model);
    for (by, count) in [("attempt", 3), ("flight", 2), ("project", 1), ("agent", 2)] {
        let rows = deck
            .cli(&["cost", "--json", "--by", by])
            .await
            .exits(0)
            .json();
        let costs: Vec<_> = rows
            .as_array()
            .unwrap()
            .iter()
            .map(|row| micro(&row["costUsd"]))
            .collect();
        assert_eq!((costs.len(), costs.iter().sum()), (count, 14_600), "{by}");
    }
    assert_eq!(cli(&deck, "cost --json --to 2001-01-01").await.trim(), "[]");
    deck.cli(&["cost", "--from", "yesterday"]).await.exits(1);
}

fn micro(usd: &Value) -> u64 {
    usd.as_str().unwrap().replace('.', "").parse().unwrap()
}

async fn twenty_launches_overshoot_by_a_report_for_each_running_agent(database: Database) {
    let hold = Hold::default();
    let (deck, model) = start(Deck::new().on(&database), [done()]).await;
    run(&deck, SONNET).await;
    // That leaves room for three reservations, and for less than one report.
    cli(&deck, "cap set daily 0.009").await;
    cli(&deck, "cap configure --reserve 0.001").await;
    model.extend(vec![write().held_by(&hold); 60]);

    let launches = (0..20).map(|_| {
        deck.api()
            .try_mutate("launchFlight", launch_input(&deck, SONNET))
    });
    let replies = futures::future::join_all(launches).await;
    assert_eq!(
        replies
            .iter()
            .filter(|reply| reply["errors"][0]["extensions"]["code"] == "CAP_REACHED")
            .count(),
        17
    );
    let flights = deck
        .api()
        .query("{ flights { nodes { attempts { id } } } }", json!({}))
        .await;
    let flights = flights["flights"]["nodes"].as_array().unwrap();
    assert_eq!(flights.len(), 4);
    model.wait_for_requests(4).await;
    hold.release();

    for flight in &flights[..3] {
        let stopped = deck
            .settled(flight["attempts"][0]["id"].as_str().unwrap())
            .await;
        assert_eq!(stopped["failure"]["code"], "CAP_REACHED", "{stopped:#}");
    }
    let cap = deck.cli(&["cap", "list", "--json"]).await.json()["caps"][0].take();
    assert_eq!(
        (&cap["state"], micro(&cap["reservedUsd"])),
        (&json!("REACHED"), 0)
    );
    assert!(
        (9000..=9000 + 3 * 5850).contains(&micro(&cap["spentUsd"])),
        "{cap}"
    );
    assert_eq!(model.requests().len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cap_warns_then_stops_with_the_work_saved_until_it_is_overridden() {
    let (deck, _model) = start(Deck::new(), [write(), write(), done()]).await;
    cli(&deck, "cap set conversation 0.007").await;
    let (stopped, _) = run(&deck, SONNET).await;
    let id = stopped["id"].as_str().unwrap();
    assert_eq!(
        (&stopped["failure"]["code"], &stopped["snapshot"]["files"]),
        (&json!("CAP_REACHED"), &json!(1))
    );
    let warning = "$0.005850 of the `conversation` cap of $0.007000 is spent";
    assert!(
        deck.transcript(id)
            .await
            .iter()
            .any(|entry| entry["text"] == warning)
    );
    assert_eq!(
        deck.api()
            .refused("resumeAttempt", json!({ "attemptId": id }))
            .await["code"],
        "CAP_REACHED"
    );
    assert!(
        run(&deck, "cmd:true")
            .await
            .1
            .contains("the cost of `cmd` is not fully known")
    );

    assert!(
        cli(&deck, "cap override conversation --reason Nearly")
            .await
            .contains("Nearly")
    );
    assert_eq!(deck.act("resumeAttempt", id).await["status"], "REVIEWING");
    cli(&deck, "cap remove conversation").await;
    for cap in [
        "monthly",
        "provider:anthropic",
        &format!("flight:{}", stopped["flightId"].as_str().unwrap()),
    ] {
        cli(&deck, &format!("cap set {cap} 0.01")).await;
        let refusal = deck.cli(&["send", id, "More"]).await.exits(1).stderr;
        assert!(
            refusal.contains(&format!("$0.017550 of the `{cap}` cap")),
            "{refusal}"
        );
        cli(&deck, &format!("cap remove {cap}")).await;
    }
    cli(
        &deck,
        &format!("cap set flight:{} 5", stopped["flightId"].as_str().unwrap()),
    )
    .await;
    let input = json!({ "flightId": stopped["flightId"], "prompt": "Go", "agents": ["cmd:true"] });
    assert!(
        deck.api()
            .mutate("launchAttempts", input, "warnings")
            .await
            .to_string()
            .contains("cap may not hold it")
    );
    assert!(
        deck.cli(&["cap", "set", "provider:antropic", "1"])
            .await
            .exits(1)
            .stderr
            .contains("anthropic, ")
    );
    for wrong in [["cap", "remove", "daily"], ["cap", "remove", "weekly"]] {
        deck.cli(&wrong).await.exits(1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_that_waited_while_the_cap_was_reached_fails_and_can_be_resumed() {
    let hold = Hold::default();
    let deck = Deck::new().with("FLIGHTDECK_MAX_RUNNING_TURNS", "1");
    let (deck, model) = start(deck, [write().held_by(&hold), done()]).await;
    cli(&deck, "cap set daily 0.005").await;
    cli(&deck, "cap configure --reserve 0.001").await;
    let ids = deck.launch("Go", &[SONNET, SONNET]).await;
    model.wait_for_requests(1).await;
    hold.release();
    for id in &ids {
        assert_eq!(deck.settled(id).await["failure"]["code"], "CAP_REACHED");
    }
    assert_eq!(model.requests().len(), 1);
    cli(&deck, "cap remove daily").await;
    assert_eq!(
        deck.act("resumeAttempt", &ids[1]).await["status"],
        "REVIEWING"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_to_an_unknown_model_warns_as_a_launch_would() {
    let (deck, _model) = start(Deck::new(), [done()]).await;
    let (attempt, _) = run(&deck, SONNET).await;
    cli(&deck, "cap set daily 5").await;
    let change = async |model| {
        deck.cli(&["change", attempt["id"].as_str().unwrap(), "--model", model])
            .await
            .exits(0)
    };
    assert_eq!(change("claude-haiku-4-5").await.stderr, "");
    let said = change("homemade").await.stderr;
    assert!(
        said.contains("does not know the model `homemade`") && said.contains("dearest rate"),
        "{said}"
    );
}

fn limited(seconds: u64) -> Step {
    Step::error(429, "rate limit").retry_after(seconds)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_is_waited_out_across_a_restart_unless_the_attempt_is_closed() {
    // The loop itself tries five times, unless the wait is long.
    let steps = [
        limited(3600),
        limited(0),
        limited(0),
        limited(0),
        limited(0),
        limited(3),
        done(),
    ];
    let (mut deck, _model) = start(Deck::new(), steps).await;
    deck.api()
        .mutate(
            "configureAgent",
            json!({ "name": "anthropic", "onRateLimit": "WAIT" }),
            "position",
        )
        .await;
    let (closed, _) = run(&deck, SONNET).await;
    let resumes: chrono::DateTime<chrono::Utc> =
        serde_json::from_value(field(&deck, &closed, "resumesAt").await).unwrap();
    assert!((resumes - chrono::Utc::now()).num_minutes() > 50);
    deck.act("rejectAttempt", closed["id"].as_str().unwrap())
        .await;
    assert!(field(&deck, &closed, "resumesAt").await.is_null());

    let id = deck.launch("Go", &[SONNET]).await.remove(0);
    deck.attempt_when(&id, |it| it["lastEndedTurn"] != 0).await;
    deck.crash_and_restart().await;
    assert_eq!(
        deck.attempt_when(&id, |it| it["status"] == "REVIEWING")
            .await["lastEndedTurn"],
        2
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limited_attempt_is_handed_over_once() {
    // A request whose reply was not recorded is sent again.
    let (deck, _model) = start(Deck::new(), vec![limited(3600); 12]).await;
    let settings = json!({ "name": "anthropic", "onRateLimit": "FALLBACK", "fallback": "anthropic:claude-haiku-4-5" });
    deck.api()
        .mutate("configureAgent", settings, "position")
        .await;
    let (first, _) = run(&deck, SONNET).await;
    let attempts = async || {
        let query = "{ flights { nodes { attempts { id model replacesId } } } }";
        deck.api().query(query, json!({})).await["flights"]["nodes"][0]["attempts"].take()
    };
    until("the handover", async || attempts().await[1].is_object()).await;
    let second = attempts().await[1].take();
    assert_eq!(
        (&second["model"], &second["replacesId"]),
        (&json!("claude-haiku-4-5"), &first["id"])
    );
    let gave_up = |entry: &Value| {
        entry["text"]
            .as_str()
            .unwrap()
            .starts_with("Not handed over")
    };
    until("the refusal", async || {
        deck.transcript(second["id"].as_str().unwrap())
            .await
            .iter()
            .any(gave_up)
    })
    .await;
    assert!(attempts().await[2].is_null());
}

#[tokio::test(flavor = "multi_thread")]
async fn run_follows_the_fallback_to_its_result() {
    let (deck, _model) = start(Deck::new(), [limited(3600), done()]).await;
    let settings = json!({ "name": "anthropic", "onRateLimit": "FALLBACK", "fallback": "anthropic:claude-haiku-4-5" });
    deck.api()
        .mutate("configureAgent", settings, "position")
        .await;
    let flight = deck
        .cli(&["run", "Go", "--agent", SONNET, "--json"])
        .await
        .exits(0)
        .json();
    assert_eq!(flight["attempts"][1]["status"], "REVIEWING");
}
