//! The client itself, over both transports.

use std::path::Path;
use std::time::Duration;

use flightdeck_adapters::host::Environment;
use flightdeck_adapters::mcp::{Client, McpError, McpReply, McpServer, McpTransport};
use flightdeck_adapters::place::Place;
use serde_json::json;
use tempfile::TempDir;

use super::{Remote, SECRET, SERVER, greeting};
use crate::fixture::{is_running, safe_path, until};

async fn connect(transport: McpTransport, folder: &Path) -> Result<Client, McpError> {
    let environment = Environment::default()
        .with("PATH", safe_path())
        .with("SERVER", SERVER);
    let place = Place {
        path: folder.into(),
        environment,
        guard: None,
    };
    Client::connect(
        &McpServer {
            name: "test".into(),
            transport,
        },
        &place,
    )
    .await
}

fn script(line: &str) -> McpTransport {
    let variables = Environment::default().with("WORD", SECRET);
    McpTransport::Stdio {
        command: "sh".into(),
        args: vec!["-c".into(), line.into()],
        variables,
    }
}

async fn written_pid(file: &Path) -> String {
    let read = || std::fs::read_to_string(file).unwrap_or_default();
    until("the pid is written", async || read().ends_with('\n')).await;
    read()
}

#[tokio::test]
async fn tools_are_listed_and_called_over_both_transports() {
    let folder = TempDir::new().unwrap();
    let remote = Remote::start().await;
    let headers = vec![("Authorization".into(), format!("Bearer {SECRET}"))];
    for (label, transport) in [
        (
            "stdio",
            script(r#"echo "a banner that is not JSON"; exec "$SERVER" stdio starts stdio"#),
        ),
        (
            "http",
            McpTransport::Http {
                url: remote.url.clone(),
                headers,
            },
        ),
    ] {
        let client = connect(transport, folder.path()).await.unwrap();
        let tools = client.tools().await.unwrap();
        let listed: Vec<_> = tools
            .iter()
            .map(|tool| (&*tool.name, &*tool.description, tool.read_only))
            .collect();
        assert_eq!(
            listed,
            [("greet", "Greets someone", false), ("flood", "", true)]
        );
        assert_eq!(
            tools[0].input_schema["properties"]["name"]["type"],
            "string"
        );

        let call = async |tool, arguments| client.call(tool, arguments).await.unwrap();
        let failure = |text: &str| McpReply {
            text: text.into(),
            failed: true,
        };
        let greeted = McpReply {
            text: greeting("Ada", label),
            failed: false,
        };
        assert_eq!(call("greet", json!({ "name": "Ada" })).await, greeted);
        assert_eq!(call("greet", json!({})).await, failure("Greet whom?"));
        assert_eq!(call("absent", json!(null)).await, failure("no such tool"));
        assert!(call("greet", json!("Ada")).await.failed);
        let flood = call("flood", json!({})).await.text;
        assert!(
            flood.len() < 101 * 1024 && flood.ends_with("has 900000 bytes]"),
            "{} bytes",
            flood.len()
        );
    }
}

#[tokio::test]
async fn dropping_a_client_ends_the_server_and_its_children() {
    let folder = TempDir::new().unwrap();
    let line =
        r#"sleep 300 >/dev/null & echo $! >child; echo $$ >server; exec "$SERVER" stdio starts a"#;
    let client = connect(script(line), folder.path()).await.unwrap();
    let pids = [
        written_pid(&folder.path().join("child")).await,
        written_pid(&folder.path().join("server")).await,
    ];
    assert!(pids.iter().all(|pid| is_running(pid)));
    drop(client);
    until("both have ended", async || {
        !pids.iter().any(|pid| is_running(pid))
    })
    .await;
}

const SILENT: &str = "trap '' TERM; echo $$ >server; exec sleep 300";

#[tokio::test]
async fn giving_up_on_a_handshake_ends_even_a_stubborn_server() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("server");
    let pid = tokio::select! {
        connected = connect(script(SILENT), folder.path()) => panic!("{:?}", connected.err()),
        pid = written_pid(&file) => pid,
    };
    until("it has ended", async || !is_running(&pid)).await;
}

#[tokio::test]
#[ignore = "it waits out a deadline of a minute; run it with tools/test --long"]
async fn a_server_that_never_answers_times_out() {
    let folder = TempDir::new().unwrap();
    assert_eq!(
        connect(script(SILENT), folder.path()).await.err(),
        Some(McpError::TimedOut(Duration::from_secs(60)))
    );
}

#[tokio::test]
async fn a_server_that_dies_fails_its_next_call() {
    let folder = TempDir::new().unwrap();
    let client = connect(
        script(r#"echo $$ >server; exec "$SERVER" stdio starts a"#),
        folder.path(),
    )
    .await
    .unwrap();
    let pid = written_pid(&folder.path().join("server")).await;
    let process = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(process, rustix::process::Signal::KILL).unwrap();
    until("it has ended", async || !is_running(&pid)).await;
    assert_eq!(
        client.call("greet", json!({ "name": "Ada" })).await,
        Err(McpError::Closed)
    );
}
