//! The handshake: agree on a version, open or take up a session, and choose its model.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::InitializeResponse;
use flightdeck_domain::agent::AcpDialect;
use flightdeck_domain::{Failure, FailureCategory, headline};
use serde::Deserialize;
use serde_json::Value;

use super::outgoing::{Note, OwnRequest, is_http};
use super::{Acp, Memory, failure, opencode};
use crate::agent::Observation::{self, Notice, SessionLost, SessionOpened, TurnEnded};
use crate::agent::fields::items;

impl Acp {
    pub(super) fn responded(
        &self,
        memory: &mut Memory,
        call: OwnRequest,
        reply: Result<&Value, &Value>,
    ) -> Vec<Observation> {
        let failed = |doing: &str, error| {
            failure::of_error(&format!("{} could not {doing}", self.name()), error)
        };
        match (call, reply) {
            (OwnRequest::Prompt, reply) => self.prompt_returned(memory, reply),
            (OwnRequest::Initialize, Ok(result)) => self.initialized(memory, result),
            (OwnRequest::NewSession, Ok(result)) => {
                let Some(session) = result["sessionId"].as_str() else {
                    return self.give_up("opened a session without an id");
                };
                session.clone_into(&mut memory.session);
                memory.meter.start_from_zero();
                [
                    vec![SessionOpened {
                        session: session.into(),
                    }],
                    self.opened(memory, result),
                ]
                .concat()
            }
            (OwnRequest::LoadSession | OwnRequest::ResumeSession, Ok(result)) => {
                self.opened(memory, result)
            }
            (OwnRequest::ChooseModel { .. }, Ok(_)) => self.model_chosen(memory),
            (OwnRequest::ReadMeter, _) => {
                memory.ready = true;
                Vec::new()
            }
            (OwnRequest::LoadSession | OwnRequest::ResumeSession, Err(error)) => {
                let failure = failed("take up its session", error);
                // Agents have no common way to say that a session is gone, so it is unless another cause shows.
                let lost = (failure.category == FailureCategory::Unknown).then_some(SessionLost);
                lost.into_iter().chain([TurnEnded(Err(failure))]).collect()
            }
            (OwnRequest::Initialize | OwnRequest::NewSession, Err(error)) => {
                vec![TurnEnded(Err(failed("start", error)))]
            }
            (OwnRequest::ChooseModel { .. }, Err(error)) => {
                vec![TurnEnded(Err(failed("use that model", error)))]
            }
        }
    }

    fn initialized(&self, memory: &mut Memory, result: &Value) -> Vec<Observation> {
        let response = InitializeResponse::deserialize(result).ok();
        let Some(response) =
            response.filter(|response| response.protocol_version == ProtocolVersion::V1)
        else {
            return self.give_up("does not speak version 1 of the Agent Client Protocol");
        };
        if self.dialect == AcpDialect::OpenCode && opencode::users_config(&self.start).is_none() {
            return self.give_up(&format!(
                "cannot be configured, since {} is not a JSON object",
                opencode::CONFIG
            ));
        }
        let can = response.agent_capabilities;
        let name = self.name();
        memory.takes_http_servers = can.mcp_capabilities.http;
        let left_out = self
            .start
            .mcp
            .iter()
            .filter(|server| is_http(server) && !can.mcp_capabilities.http);
        let mut seen: Vec<_> = left_out
            .map(|server| {
                Notice(format!(
                    "{name} takes no MCP server over HTTP, so `{}` is left out",
                    server.name
                ))
            })
            .collect();

        memory.session = self.start.session.clone().unwrap_or_default();
        let call = match &self.start.session {
            None => OwnRequest::NewSession,
            Some(_) if can.session_capabilities.resume.is_some() => OwnRequest::ResumeSession,
            Some(_) if can.load_session => OwnRequest::LoadSession,
            Some(_) => {
                seen.push(Notice(format!(
                    "{name} cannot take up a session, so it starts without the earlier turns"
                )));
                OwnRequest::NewSession
            }
        };
        seen.push(Note::Call(call).send());
        seen
    }

    /// A session that is taken up has the model that it last had, whatever the process was started with.
    fn opened(&self, memory: &mut Memory, result: &Value) -> Vec<Observation> {
        let setting =
            items(&result["configOptions"]).find(|setting| setting["category"] == "model");
        let current = setting
            .map_or(
                &result["models"]["currentModelId"],
                |setting| &setting["currentValue"],
            )
            .as_str();
        memory.model = current.map(|model| headline(model, 200));
        // Gemini CLI was given the model as an argument, and reports the name that it resolves to.
        let wanted = self
            .start
            .model
            .as_deref()
            .filter(|_| self.dialect != AcpDialect::Gemini);
        match (wanted, current) {
            (Some(wanted), Some(current)) if wanted != current => {
                memory.model = Some(wanted.into());
                let setting = setting
                    .and_then(|setting| setting["id"].as_str())
                    .map(String::from);
                vec![Note::Call(OwnRequest::ChooseModel { setting }).send()]
            }
            (Some(_), None) => {
                let notice = Notice(format!(
                    "{} offers no choice of model, so it uses its own",
                    self.name()
                ));
                [vec![notice], self.model_chosen(memory)].concat()
            }
            _ => self.model_chosen(memory),
        }
    }

    fn model_chosen(&self, memory: &mut Memory) -> Vec<Observation> {
        memory.ready = self.dialect != AcpDialect::OpenCode || memory.meter.has_baseline();
        Vec::from_iter((!memory.ready).then(|| Note::Call(OwnRequest::ReadMeter).send()))
    }

    fn give_up(&self, reason: &str) -> Vec<Observation> {
        vec![TurnEnded(Err(Failure::of_agent(
            FailureCategory::Unknown,
            format!("{} {reason}", self.name()),
        )))]
    }
}
