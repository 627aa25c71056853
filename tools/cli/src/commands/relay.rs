//! `mcp` with no verb: the server's MCP endpoint on stdin and stdout, one JSON-RPC message a line.

use std::cell::RefCell;

use flightdeck_server::mcp::CONTEXT;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::arguments::{Globals, api_path};
use crate::client::Client;
use crate::failure::{Failure, Outcome, cannot};
use crate::terminal;

const AT_ONCE: usize = 16;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;
/// Since the revision of July 2026, each request names its own version here.
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

struct Relay {
    client: Client,
    /// The folder that tools take for their project. A path means nothing on another machine, unless it was given.
    project: Option<String>,
    /// What `initialize` agreed on.
    version: RefCell<Option<String>>,
}

pub async fn serve(globals: &Globals) -> Outcome {
    if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        terminal::note(
            "Serving MCP on stdin and stdout, for a client to start. `flightdeck mcp --help` lists its verbs.",
        );
    }
    let client = globals.connect().await?;
    let project = api_path(&globals.repo())
        .ok()
        .filter(|_| client.is_local() || globals.repo.is_some());
    let relay = Relay {
        client,
        project,
        version: RefCell::default(),
    };
    let lines = stream::try_unfold(
        BufReader::new(tokio::io::stdin()).split(b'\n'),
        async |mut lines| {
            Ok::<_, Failure>(
                lines
                    .next_segment()
                    .await
                    .map_err(cannot("read stdin"))?
                    .map(|line| (line, lines)),
            )
        },
    );
    lines
        .boxed_local()
        .try_for_each_concurrent(AT_ONCE, |line| relay.pass_on(line))
        .await
}

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

impl Relay {
    async fn pass_on(&self, line: Vec<u8>) -> Outcome {
        let reply = match serde_json::from_slice::<Value>(
            line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line),
        ) {
            _ if line.trim_ascii().is_empty() => None,
            Err(cause) => Some(error(
                &Value::Null,
                PARSE_ERROR,
                &format!("that line is not JSON: {cause}"),
            )),
            Ok(message) if !message.is_object() => Some(error(
                &Value::Null,
                INVALID_REQUEST,
                "send one object a line",
            )),
            // The server keeps no session and asks nothing, so a notification or a response has no effect on it.
            Ok(message) if message["id"].is_null() || !message["method"].is_string() => None,
            Ok(request) => Some(self.ask(request).await),
        };
        reply.map_or(Ok(()), |reply| {
            terminal::print_exactly(format!("{reply}\n").as_bytes())
        })
    }

    async fn ask(&self, mut request: Value) -> Value {
        let method = request["method"].as_str().unwrap_or_default().to_owned();
        let can_take_context = request["params"].is_object()
            && matches!(request["params"]["_meta"], Value::Null | Value::Object(_));
        if can_take_context && matches!(&*method, "tools/call" | "resources/read") {
            let key = ulid::Ulid::new().to_string();
            let environment = self.client.environment();
            request["params"]["_meta"][CONTEXT] = json!({ "project": self.project, "environment": environment, "idempotencyKey": key });
        }
        let params = &request["params"];
        let agreed = self
            .version
            .borrow()
            .clone()
            .filter(|_| method != "initialize");
        let headers = [
            (
                "mcp-protocol-version",
                params["_meta"][VERSION_KEY].as_str().or(agreed.as_deref()),
            ),
            ("mcp-method", Some(&*method)),
            (
                "mcp-name",
                params["name"].as_str().or(params["uri"].as_str()),
            ),
        ];
        let headers = headers
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        let headers = Vec::from_iter(
            headers.filter(|(_, value)| value.bytes().all(|byte| byte.is_ascii_graphic())),
        );
        match self.client.mcp(&request, &headers).await {
            Ok(mut reply) => {
                if let (Some(version), "initialize") =
                    (reply["result"]["protocolVersion"].as_str(), &*method)
                {
                    self.version.replace(Some(version.into()));
                }
                reply["id"] = request["id"].clone();
                reply
            }
            Err(refusal) => error(
                &request["id"],
                INTERNAL_ERROR,
                &format!(
                    "{}: {}\nhint: {}",
                    refusal.code, refusal.message, refusal.hint
                ),
            ),
        }
    }
}
