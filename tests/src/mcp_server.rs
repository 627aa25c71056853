//! A real MCP server for the tests, built on the official SDK.
//!
//! `stdio STARTS LABEL` appends its label and its pid to the file STARTS, and serves its standard streams.
//! `http` prints its URL, and serves on loopback those who send `Bearer $WORD`.

use std::error::Error;
use std::io::Write;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

struct Greeter {
    label: String,
}

fn word() -> String {
    std::env::var("WORD").unwrap_or_default()
}

impl ServerHandler for Greeter {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    /// One tool a page, so that a client has to follow the cursor.
    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let takes =
            |name: &str| json!({ "type": "object", "properties": { name: { "type": "string" } } });
        let page = match page.and_then(|page| page.cursor) {
            None => json!({ "nextCursor": "2", "tools": [
                { "name": "greet", "description": "Greets someone", "inputSchema": takes("name") },
            ] }),
            Some(_) => json!({ "tools": [
                { "name": "flood", "inputSchema": takes("text"), "annotations": { "readOnlyHint": true } },
            ] }),
        };
        serde_json::from_value(page)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = serde_json::Value::from(call.arguments.unwrap_or_default());
        let text = |text: String| vec![ContentBlock::text(text)];
        let result = match (&*call.name, arguments["name"].as_str()) {
            // Backwards, it proves that the secret arrived without putting it in a transcript.
            ("greet", Some(name)) => {
                let backwards: String = word().chars().rev().collect();
                CallToolResult::success(text(format!(
                    "Hello {name}, from {} with {backwards}",
                    self.label
                )))
            }
            ("greet", None) => CallToolResult::error(text("Greet whom?".into())),
            ("flood", _) => CallToolResult::success(text("界".repeat(300_000))),
            _ => return Err(ErrorData::invalid_params("no such tool", None)),
        };
        Ok(result.into())
    }
}

async fn guard(request: Request, next: Next) -> Response {
    match request.headers().get("authorization") {
        Some(sent) if *sent == format!("Bearer {}", word()) => next.run(request).await,
        // As careless servers do, it quotes what it refused.
        sent => (
            StatusCode::UNAUTHORIZED,
            format!("refused {sent:?} at {}", request.uri()),
        )
            .into_response(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [_, starts, label] = &arguments[..] {
        let mut starts = std::fs::File::options()
            .create(true)
            .append(true)
            .open(starts)?;
        starts.write_all(format!("{label} {}\n", std::process::id()).as_bytes())?;
        Greeter {
            label: label.clone(),
        }
        .serve(rmcp::transport::stdio())
        .await?
        .waiting()
        .await?;
        return Ok(());
    }
    let sessions = Arc::new(LocalSessionManager::default());
    let config = StreamableHttpServerConfig::default();
    let service = StreamableHttpService::new(
        || {
            Ok(Greeter {
                label: "http".into(),
            })
        },
        sessions,
        config,
    );
    let routes = axum::Router::new()
        .nest_service("/mcp", service)
        .layer(middleware::from_fn(guard));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener, routes).await?)
}
