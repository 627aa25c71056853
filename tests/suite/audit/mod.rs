//! What an auditor relies on: the past, proof against tampering, copies of the log, redaction and provenance.

mod copies;
mod operation;
mod outside;
mod past;
mod provenance;
mod redaction;
mod scopes;
mod tampering;

use std::fs;

use serde_json::{Value, json};

use crate::component;
use crate::fixture::{Api, Database, Deck, Ran, examples, on_both_databases, until};
use crate::log::{draft, position, sql, store};
use crate::spoken::*;

/// Too long for the log itself, and with all that JSON escapes or that could pass for the end of a line.
fn long_text() -> String {
    "A \"long\" text\\ with é, 界, 🚀, \u{2028}, } and\r\n".repeat(600) + "its end"
}

/// Writes a file in the sandbox, and gives its path.
fn file(deck: &Deck, name: &str, bytes: impl AsRef<[u8]>) -> String {
    fs::write(deck.path(name), bytes).unwrap();
    deck.path(name).to_str().unwrap().to_owned()
}

async fn printed(deck: &Deck, args: &[&str]) -> String {
    deck.cli(args).await.exits(0).stdout
}

async fn export(deck: &Deck) -> String {
    printed(deck, &["log", "export"]).await
}

/// `log redact`, with the secret on stdin as `echo` would put it there.
async fn redact(deck: &Deck, secret: &str, flags: &[&str]) -> Ran {
    let mut command =
        deck.command(&[&["--json", "log", "redact", "--reason", "It leaked"], flags].concat());
    command.stdin(fs::File::open(file(deck, "stdin", format!("{secret}\n"))).unwrap());
    Deck::run(command).await
}

async fn token(deck: &Deck, name: &str, flags: &[&str]) -> Api {
    deck.api().with_token(text(
        &ok(deck, &[&["token", "create", name], flags].concat()).await["secret"],
    ))
}

async fn server(deck: &Deck) -> Value {
    deck.api()
        .query("{ server { logId position mode } }", json!({}))
        .await["server"]
        .take()
}

fn with_hook(deck: Deck) -> Deck {
    deck.with("HOOK", "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=")
}

/// The least that a type of the schema takes.
fn least(of: &Value, types: &[Value]) -> Value {
    let named = || types.iter().find(|it| it["name"] == of["name"]).unwrap();
    match (text(&of["kind"]), of["name"].as_str()) {
        ("NON_NULL", _) => least(&of["ofType"], types),
        ("LIST", _) => json!([least(&of["ofType"], types)]),
        ("ENUM", _) => named()["enumValues"][0]["name"].clone(),
        ("INPUT_OBJECT", _) => {
            let required = named()["inputFields"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["type"]["kind"] == "NON_NULL");
            required
                .map(|it| (text(&it["name"]), least(&it["type"], types)))
                .collect()
        }
        (_, Some("Int" | "Float")) => json!(1),
        (_, Some("Boolean")) => json!(true),
        (_, Some("DateTime")) => json!("2999-01-01T00:00:00Z"),
        _ => json!("1"),
    }
}

/// Tries every mutation of the schema but those `spared`, and checks that each is refused with `code`.
async fn assert_no_mutation_runs(api: &Api, code: &str, spared: &[&str]) {
    const SCHEMA: &str = "
        fragment Name on __Type { kind name ofType { kind name ofType { kind name ofType { kind name } } } }
        { __schema { mutationType { fields { name args { type { ...Name } } } }
            types { name enumValues { name } inputFields { name type { ...Name } } } } }";
    let schema = api.query(SCHEMA, json!({})).await["__schema"].take();
    let head = api.head().await;
    let mutations = schema["mutationType"]["fields"].as_array().unwrap();
    let mut wrong = Vec::new();
    assert!(mutations.len() > 90);
    for mutation in mutations
        .iter()
        .filter(|it| !spared.contains(&text(&it["name"])))
    {
        let input = least(
            &mutation["args"][0]["type"],
            schema["types"].as_array().unwrap(),
        );
        let reply = api.try_mutate(text(&mutation["name"]), input).await;
        if reply["errors"][0]["extensions"]["code"] != code {
            wrong.push(format!("{}: {reply}", mutation["name"]));
        }
    }
    assert!(wrong.is_empty(), "not {code}:\n{}", wrong.join("\n"));
    assert_eq!(api.head().await, head);
}

fn pid(deck: &Deck) -> rustix::process::Pid {
    rustix::process::Pid::from_raw(deck.server_pid() as i32).unwrap()
}
