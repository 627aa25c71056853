//! Everything that is sent to the agent.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{self as acp, AGENT_METHOD_NAMES as METHODS};
use flightdeck_domain::agent::AcpDialect;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::permission::Ticket;
use super::{Acp, Memory, opencode};
use crate::agent::{Input, Observation};
use crate::mcp::{McpServer, McpTransport, OwnServer};

/// A request of ours.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum OwnRequest {
    Initialize,
    NewSession,
    /// Takes a session up again, and replays its history.
    LoadSession,
    /// The same without the replay, which not every agent offers.
    ResumeSession,
    /// Through the setting of this id, or else through the method that agents had before there were settings.
    ChooseModel {
        setting: Option<String>,
    },
    /// Has OpenCode say what the session has cost so far.
    ReadMeter,
    Prompt,
}

/// The driver's [`Frame`](crate::agent::Frame).
#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    Call(OwnRequest),
    /// Answers a request for permission that nobody will be asked about.
    Cancel {
        id: Value,
    },
    Unserved {
        id: Value,
    },
}

impl Note {
    pub fn send(self) -> Observation {
        Observation::Send(json!(self))
    }
}

impl Acp {
    pub(super) fn frames_for(
        &self,
        memory: &mut Memory,
        number: u64,
        input: &Input<'_>,
    ) -> Vec<Value> {
        match input {
            Input::Message { text } | Input::Steer { text } => {
                vec![self.prompt(memory, number, text)]
            }
            Input::Interrupt => {
                let params = acp::CancelNotification::new(memory.session.clone());
                let cancel =
                    json!({"jsonrpc": "2.0", "method": METHODS.session_cancel, "params": params});
                // The protocol has the client answer these, and Gemini CLI waits until it does.
                let open = memory
                    .turn
                    .cancel()
                    .into_iter()
                    .map(|ticket| choice(&ticket.id, None));
                [cancel].into_iter().chain(open).collect()
            }
            Input::Allow { request, .. } => Vec::from_iter(
                memory
                    .turn
                    .settle(request)
                    .map(|Ticket { id, allow, .. }| choice(&id, allow)),
            ),
            Input::Deny { request, reason } => {
                let Some(Ticket { id, reject, .. }) = memory.turn.settle(request) else {
                    return Vec::new();
                };
                // An answer has no room for a reason, so that goes as a steer, where there is such a thing.
                let reason = reason.filter(|_| self.dialect == AcpDialect::OpenCode);
                let steer = reason
                    .map(|reason| self.prompt(memory, number, &format!("I denied that: {reason}")));
                steer.into_iter().chain([choice(&id, reject)]).collect()
            }
            // This driver puts no questions.
            Input::Replies { .. } => Vec::new(),
            Input::Frame(frame) => {
                Vec::from_iter(Note::deserialize(*frame).ok().map(|note| match note {
                    Note::Call(call) => self.call(memory, number, call, &[]),
                    Note::Cancel { id } => choice(&id, None),
                    Note::Unserved { id } => {
                        json!({"jsonrpc": "2.0", "id": id, "error": acp::Error::method_not_found()})
                    }
                }))
            }
        }
    }

    /// The protocol has no settled way to add to a system prompt, so instructions lead each process's first message.
    fn prompt(&self, memory: &mut Memory, number: u64, text: &str) -> Value {
        let is_first = !std::mem::replace(&mut memory.instructed, true);
        let instructions = self
            .start
            .instructions
            .as_deref()
            .filter(|_| is_first)
            .map(crate::agent::preamble);
        let lead = instructions
            .or(Some(crate::agent::lead_for(text).to_owned()))
            .filter(|lead| !lead.is_empty());
        memory.turn.note_progress();
        self.call(
            memory,
            number,
            OwnRequest::Prompt,
            &Vec::from_iter(lead.as_deref().into_iter().chain([text])),
        )
    }

    fn call(&self, memory: &mut Memory, number: u64, call: OwnRequest, texts: &[&str]) -> Value {
        let start = &self.start;
        let session = memory.session.clone();
        let can_take = |server: &&McpServer| memory.takes_http_servers || !is_http(server);
        let own = start.own_server.as_ref().map(if memory.takes_http_servers {
            OwnServer::over_http
        } else {
            OwnServer::over_stdio
        });
        let servers = || {
            start
                .mcp
                .iter()
                .filter(can_take)
                .chain(&own)
                .map(mcp_server)
                .collect::<Vec<_>>()
        };
        let prompt = |texts: &[&str]| {
            let blocks = texts
                .iter()
                .map(|text| acp::ContentBlock::Text(acp::TextContent::new(*text)));
            (
                METHODS.session_prompt,
                json!(acp::PromptRequest::new(session.clone(), blocks.collect())),
            )
        };
        let (method, params) = match &call {
            OwnRequest::Initialize => {
                let client = acp::Implementation::new("flightdeck", env!("CARGO_PKG_VERSION"));
                (
                    METHODS.initialize,
                    json!(acp::InitializeRequest::new(ProtocolVersion::V1).client_info(client)),
                )
            }
            OwnRequest::NewSession => (
                METHODS.session_new,
                json!(acp::NewSessionRequest::new(self.folder()).mcp_servers(servers())),
            ),
            OwnRequest::LoadSession | OwnRequest::ResumeSession => {
                let method = if call == OwnRequest::LoadSession {
                    METHODS.session_load
                } else {
                    METHODS.session_resume
                };
                (
                    method,
                    json!(
                        acp::LoadSessionRequest::new(session.clone(), self.folder())
                            .mcp_servers(servers())
                    ),
                )
            }
            OwnRequest::ChooseModel {
                setting: Some(setting),
            } => (
                METHODS.session_set_config_option,
                json!({"sessionId": session, "configId": setting, "value": start.model}),
            ),
            OwnRequest::ChooseModel { setting: None } => (
                "session/set_model",
                json!({"sessionId": session, "modelId": start.model}),
            ),
            OwnRequest::ReadMeter => prompt(&[opencode::IDLE_COMMAND]),
            OwnRequest::Prompt => prompt(texts),
        };
        memory.awaited.insert(number, call);
        json!({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
    }

    /// As text, since a path that is not UTF-8 has no form in JSON.
    fn folder(&self) -> String {
        self.start.folder.to_string_lossy().into_owned()
    }
}

fn choice(id: &Value, option: Option<String>) -> Value {
    let outcome = match option {
        Some(option) => {
            acp::RequestPermissionOutcome::Selected(acp::SelectedPermissionOutcome::new(option))
        }
        None => acp::RequestPermissionOutcome::Cancelled,
    };
    json!({"jsonrpc": "2.0", "id": id, "result": acp::RequestPermissionResponse::new(outcome)})
}

pub(super) fn is_http(server: &McpServer) -> bool {
    matches!(server.transport, McpTransport::Http { .. })
}

fn mcp_server(
    McpServer {
        name, transport, ..
    }: &McpServer,
) -> acp::McpServer {
    match transport {
        McpTransport::Stdio {
            command,
            args,
            variables,
        } => {
            let variables = variables
                .iter()
                .map(|(name, value)| acp::EnvVariable::new(name, value));
            acp::McpServer::Stdio(
                acp::McpServerStdio::new(name, command)
                    .args(args.clone())
                    .env(variables.collect()),
            )
        }
        McpTransport::Http { url, headers } => {
            let headers = headers
                .iter()
                .map(|(name, value)| acp::HttpHeader::new(name, value));
            acp::McpServer::Http(acp::McpServerHttp::new(name, url).headers(headers.collect()))
        }
    }
}
