//! Requests for permission: what each is about, and how it is answered.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::PermissionOptionKind::{
    AllowAlways, AllowOnce, RejectAlways, RejectOnce,
};
use agent_client_protocol_schema::v1::{RequestPermissionRequest, ToolCallUpdateFields, ToolKind};
use flightdeck_domain::agent::AcpDialect;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::outgoing::Note;
use super::{Acp, Memory, tools};
use crate::agent::fields::{items, text};
use crate::agent::{Asked, Observation, Request};

/// What it takes to answer a request. Agents name their options as they please, so those are found by kind.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub id: Value,
    pub call: String,
    pub allow: Option<String>,
    pub reject: Option<String>,
}

impl Acp {
    pub(super) fn asked(
        &self,
        memory: &mut Memory,
        id: &Value,
        params: &Value,
    ) -> Vec<Observation> {
        let cancel = || Note::Cancel { id: id.clone() }.send();
        let Ok(RequestPermissionRequest {
            tool_call, options, ..
        }) = RequestPermissionRequest::deserialize(params)
        else {
            let notice = format!(
                "refused a request for permission that {} sent in an unknown form",
                self.name()
            );
            return vec![Observation::Notice(notice), cancel()];
        };
        if memory.turn.cancelled || !memory.is_in_turn() {
            return vec![cancel()];
        }
        let option = |kind| {
            Some(
                options
                    .iter()
                    .find(|option| option.kind == kind)?
                    .option_id
                    .to_string(),
            )
        };
        let allow = option(AllowOnce).or_else(|| option(AllowAlways));
        let reject = option(RejectOnce).or_else(|| option(RejectAlways));

        let turn = &mut memory.turn;
        let fields = &tool_call.fields;
        let called = self.record(turn, &tool_call);
        let call = self.open(turn, &tool_call);
        let kind = fields.kind.unwrap_or(call.kind);
        let call_kind = call.kind;
        // OpenCode asks apart about a path outside the folder. To always allow a tool is not to allow that.
        let tool = if kind == call.kind {
            call.tool.clone()
        } else {
            format!("{}:access", call.tool)
        };
        let request = id.to_string();
        let call = tool_call.tool_call_id.to_string();
        turn.tickets.insert(
            request.clone(),
            Ticket {
                id: id.clone(),
                call,
                allow,
                reject,
            },
        );
        let asked = match kind {
            ToolKind::Edit => edit(&self.start.folder, fields),
            // Only these two are known to run just what they show, where they show it.
            ToolKind::Execute if kind == call_kind && self.dialect == AcpDialect::OpenCode => {
                opencodes_command(fields).unwrap_or(Asked::Tool)
            }
            ToolKind::Execute
                if tool == "run_shell_command" && self.dialect == AcpDialect::Gemini =>
            {
                geminis_command(fields).unwrap_or(Asked::Tool)
            }
            _ => Asked::Tool,
        };
        let summary = tools::summary(fields);
        let input = tools::input(fields);
        let next = Observation::Requested(Request {
            request,
            tool,
            summary,
            input,
            asked,
        });
        called.into_iter().chain([next]).collect()
    }
}

fn opencodes_command(fields: &ToolCallUpdateFields) -> Option<Asked> {
    let input = fields.raw_input.as_ref()?;
    Some(Asked::Command {
        line: input["command"].as_str()?.into(),
        folder: text(&input["workdir"]).into(),
    })
}

/// The title is the command. The details open with its folder in brackets, and go on in the model's own words.
fn geminis_command(fields: &ToolCallUpdateFields) -> Option<Asked> {
    let details = tools::texts(fields).next()?;
    let folder = match details.strip_prefix("[in ") {
        Some(rest) => {
            rest.split_once(']')
                .filter(|(_, after)| !after.contains(']'))?
                .0
        }
        None => details
            .starts_with("[current working directory ")
            .then_some("")?,
    };
    Some(Asked::Command {
        line: fields.title.clone()?,
        folder: folder.into(),
    })
}

/// Every path that the request names is listed, since one that is not routine makes the whole edit wait.
fn edit(folder: &Path, fields: &ToolCallUpdateFields) -> Asked {
    let input = fields.raw_input.as_ref().unwrap_or(&Value::Null);
    let changed = tools::diffs(fields).map(|diff| diff.path.clone());
    let located = fields
        .locations
        .iter()
        .flatten()
        .map(|location| location.path.clone());
    // The files of OpenCode's `apply_patch`, which can move them too.
    let patched = items(&input["files"])
        .flat_map(|file| ["filePath", "movePath"].map(|name| file[name].as_str()))
        .flatten();
    let mut paths: Vec<_> = changed
        .chain(located)
        .chain(patched.map(PathBuf::from))
        .collect();
    paths.sort();
    paths.dedup();
    let patch = Some(tools::patch(folder, fields)).filter(|patch| !patch.is_empty());
    Asked::Edit {
        patch: patch.unwrap_or_else(|| text(&input["diff"]).into()),
        paths,
    }
}
