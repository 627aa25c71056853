//! A connection to one MCP server, in bounded time and memory.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use flightdeck_domain::{boxed, headline};
use process_wrap::tokio::{CommandWrap, ProcessSession};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
    Implementation, ProtocolVersion,
};
use rmcp::service::{RunningService, ServiceError};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tokio::process::Command;
use tokio::time::timeout;

use super::{McpError, McpServer, McpTransport};
use crate::host::Group;
use crate::place::Place;

/// Long enough for `npx` to fetch a server.
const TO_CONNECT: Duration = Duration::from_secs(60);
const TO_LIST: Duration = Duration::from_secs(30);
const TO_CALL: Duration = Duration::from_secs(600);
/// How long a program whose output has ended is given to leave an exit code.
const TO_EXIT: Duration = Duration::from_secs(1);
const MOST_PAGES: usize = 50;
const LONGEST_REPLY: usize = 100 * 1024;

type Session = RunningService<RoleClient, ClientConfig>;

/// Dropping it ends the session, and a stdio server's whole process group.
pub struct Client {
    session: Session,
    _group: Option<Group>,
}

/// A tool that an MCP server offers.
#[derive(Clone, Debug, PartialEq)]
pub struct McpTool {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    /// The server's own claim that the tool changes nothing.
    pub read_only: bool,
}

/// What a tool gave back, as text for a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpReply {
    pub text: String,
    pub failed: bool,
}

impl Client {
    /// A stdio server runs in `place`, with its own variables laid over those of that.
    #[boxed]
    pub async fn connect(server: &McpServer, place: &Place) -> Result<Self, McpError> {
        match &server.transport {
            McpTransport::Stdio {
                command,
                args,
                variables,
            } => {
                let run = place.run(command, args.clone(), None);
                let mut command = Command::new(run.program);
                command.args(run.args).current_dir(run.cwd);
                command
                    .env_clear()
                    .envs(run.environment.iter())
                    .envs(variables.iter());
                within(TO_CONNECT, Self::over_stdio(command)).await?
            }
            McpTransport::Http { url, headers } => {
                within(TO_CONNECT, Self::over_http(url, headers)).await?
            }
        }
    }

    async fn over_stdio(mut command: Command) -> Result<Self, McpError> {
        // A server that fails often prints its settings, secrets included.
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let spawned = CommandWrap::from(command).wrap(ProcessSession).spawn();
        let mut child = spawned.map_err(|error| match error.kind() {
            ErrorKind::NotFound => McpError::NotInstalled,
            kind => McpError::NotStarted(kind),
        })?;
        let group = Group::led_by(child.id());
        let pipes = child
            .stdout()
            .take()
            .zip(child.stdin().take())
            .ok_or(McpError::Closed)?;
        match greeting().serve(pipes).await {
            Ok(session) => Ok(Self {
                session,
                _group: Some(group),
            }),
            Err(error) => Err(
                match (
                    error.into(),
                    timeout(TO_EXIT, child.inner_mut().wait()).await,
                ) {
                    (McpError::Closed, Ok(Ok(status))) => McpError::Exited(status),
                    (error, _) => error,
                },
            ),
        }
    }

    async fn over_http(url: &str, headers: &[(String, String)]) -> Result<Self, McpError> {
        let parsed = reqwest::Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed = parsed.ok_or(McpError::BadUrl)?;
        let mut sent = HashMap::new();
        for (name, value) in headers {
            let header = HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or(McpError::BadHeader)?;
            value.set_sensitive(true);
            sent.insert(name, value);
        }
        let http = crate::http::builder(parsed.as_str())
            .build()
            .map_err(|_| McpError::Unreachable)?;
        let config =
            StreamableHttpClientTransportConfig::with_uri(parsed.as_str()).custom_headers(sent);
        let session = greeting()
            .serve(StreamableHttpClientTransport::with_client(http, config))
            .await?;
        Ok(Self {
            session,
            _group: None,
        })
    }

    #[boxed]
    pub async fn tools(&self) -> Result<Vec<McpTool>, McpError> {
        if self
            .session
            .peer_info()
            .is_some_and(|server| server.capabilities.tools.is_none())
        {
            return Ok(Vec::new());
        }
        let listed = within(
            TO_LIST,
            self.session.list_all_tools_with_max_pages(MOST_PAGES),
        )
        .await??;
        let tools = listed.items.into_iter().map(|tool| McpTool {
            name: tool.name.into_owned(),
            description: tool.description.unwrap_or_default().into_owned(),
            input_schema: Value::Object((*tool.input_schema).clone()),
            read_only: tool
                .annotations
                .and_then(|hints| hints.read_only_hint)
                .unwrap_or(false),
        });
        Ok(tools.collect())
    }

    /// A call that the server refuses is a failed reply, so that a model can correct it.
    #[boxed]
    pub async fn call(&self, name: &str, arguments: Value) -> Result<McpReply, McpError> {
        let request = CallToolRequestParams::new(name.to_owned());
        let request = match arguments {
            Value::Object(arguments) => request.with_arguments(arguments),
            Value::Null => request,
            _ => {
                return Ok(McpReply::new(
                    "a tool's arguments must be a JSON object".into(),
                    true,
                ));
            }
        };
        match within(TO_CALL, self.session.call_tool(request)).await? {
            Ok(result) => Ok(result.into()),
            Err(ServiceError::McpError(refusal)) => {
                Ok(McpReply::new(refusal.message.into_owned(), true))
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn greeting() -> ClientConfig {
    ClientConfig::new(
        ClientCapabilities::default(),
        Implementation::new("flightdeck", env!("CARGO_PKG_VERSION")),
    )
    .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

async fn within<T>(deadline: Duration, work: impl Future<Output = T>) -> Result<T, McpError> {
    timeout(deadline, work)
        .await
        .map_err(|_| McpError::TimedOut(deadline))
}

impl McpReply {
    fn new(mut text: String, failed: bool) -> Self {
        let whole = text.len();
        if whole > LONGEST_REPLY {
            text.truncate(text.floor_char_boundary(LONGEST_REPLY));
            text += &format!("\n[cut here: the whole reply has {whole} bytes]");
        }
        Self { text, failed }
    }
}

impl From<CallToolResult> for McpReply {
    fn from(result: CallToolResult) -> Self {
        let mut parts: Vec<String> = result.content.into_iter().map(text_of).collect();
        if parts.is_empty() {
            parts.extend(result.structured_content.as_ref().map(Value::to_string));
        }
        Self::new(parts.join("\n"), result.is_error.unwrap_or(false))
    }
}

fn text_of(block: ContentBlock) -> String {
    if let ContentBlock::Text(block) = block {
        return block.text;
    }
    let block = serde_json::to_value(block).unwrap_or_default();
    let field = |path| block.pointer(path).and_then(Value::as_str);
    match field("/resource/text").or(field("/uri")) {
        Some(text) => text.to_owned(),
        None => format!(
            "[{} left out]",
            headline(field("/type").unwrap_or("content"), 40)
        ),
    }
}
