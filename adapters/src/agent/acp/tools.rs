//! Tool calls. Each arrives as a series of partial updates, and is recorded as one call and one result.

use std::path::Path;

use agent_client_protocol_schema::v1::{
    ContentBlock, Diff, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
    ToolKind,
};
use flightdeck_domain::agent::AcpDialect;
use flightdeck_domain::headline;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Acp;
use super::turn::Turn;
use crate::agent::{Observation, patch};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OpenCall {
    pub tool: String,
    pub kind: ToolKind,
    recorded: bool,
}

impl Acp {
    /// `is_new` says that the agent announces the call with this. Otherwise one that is not open has already ended.
    pub(super) fn tool_updated(
        &self,
        turn: &mut Turn,
        update: &ToolCallUpdate,
        is_new: bool,
    ) -> Vec<Observation> {
        let id = update.tool_call_id.to_string();
        let fields = &update.fields;
        turn.note_progress();
        turn.has_called = true;
        if !is_new && !turn.calls.contains_key(&id) {
            return Vec::new();
        }
        // OpenCode announces a call before the model has written its arguments.
        if self.dialect == AcpDialect::OpenCode
            && matches!(fields.status, None | Some(ToolCallStatus::Pending))
        {
            self.open(turn, update);
            return Vec::new();
        }
        let mut seen = Vec::from_iter(self.record(turn, update));
        if let Some(status @ (ToolCallStatus::Completed | ToolCallStatus::Failed)) = fields.status {
            turn.calls.remove(&id);
            // OpenCode rejects every open request when one is rejected.
            let moot = turn.tickets.extract_if(.., |_, ticket| ticket.call == id);
            seen.extend(moot.map(|(request, _)| Observation::RequestWithdrawn { request }));
            let exit = fields
                .raw_output
                .as_ref()
                .and_then(|output| output["metadata"]["exit"].as_i64());
            let failed = status == ToolCallStatus::Failed || exit.is_some_and(|code| code != 0);
            seen.push(Observation::ToolReturned {
                call: id,
                output: output(&self.start.folder, fields),
                failed,
            });
        }
        seen
    }

    /// The call, unless it has been recorded.
    pub(super) fn record(&self, turn: &mut Turn, update: &ToolCallUpdate) -> Option<Observation> {
        let call = self.open(turn, update);
        (!std::mem::replace(&mut call.recorded, true)).then(|| Observation::ToolCalled {
            call: update.tool_call_id.to_string(),
            tool: call.tool.clone(),
            summary: summary(&update.fields),
            input: input(&update.fields),
        })
    }

    pub(super) fn open<'a>(&self, turn: &'a mut Turn, update: &ToolCallUpdate) -> &'a mut OpenCall {
        let kind = update.fields.kind.unwrap_or_default();
        let open = || OpenCall {
            tool: headline(&self.tool_name(update, kind), 200),
            kind,
            recorded: false,
        };
        turn.calls
            .entry(update.tool_call_id.to_string())
            .or_insert_with(open)
    }

    /// "Always allow" goes by this, so tools of no known kind must not share a name.
    fn tool_name(
        &self,
        ToolCallUpdate {
            tool_call_id,
            fields,
            ..
        }: &ToolCallUpdate,
        kind: ToolKind,
    ) -> String {
        let title = fields.title.as_deref();
        let name = fields.name.as_deref().or(match self.dialect {
            AcpDialect::OpenCode => title,
            AcpDialect::Gemini => tool_call_id.0.rsplit_once("__").map(|(name, _)| name),
            AcpDialect::Plain => None,
        });
        let name = name.or(title.filter(|_| kind == ToolKind::Other));
        name.or(json!(kind).as_str()).unwrap_or_default().to_owned()
    }
}

pub(super) fn summary(fields: &ToolCallUpdateFields) -> String {
    let argument = |name: &str| Some(fields.raw_input.as_ref()?[name].as_str()?.to_owned());
    let is_about_a_file = matches!(
        fields.kind,
        Some(ToolKind::Read | ToolKind::Edit | ToolKind::Delete)
    );
    let path = fields
        .locations
        .iter()
        .flatten()
        .next()
        .filter(|_| is_about_a_file);
    let path = path.map(|location| location.path.display().to_string());
    let found = argument("command")
        .or(path)
        .or_else(|| argument("pattern"))
        .or_else(|| argument("url"));
    found.or_else(|| fields.title.clone()).unwrap_or_default()
}

/// Gemini CLI gives no arguments, only words about them.
pub(super) fn input(fields: &ToolCallUpdateFields) -> String {
    let described =
        || json!({"title": fields.title, "details": texts(fields).collect::<Vec<_>>()}).to_string();
    fields
        .raw_input
        .as_ref()
        .map_or_else(described, Value::to_string)
}

fn output(folder: &Path, fields: &ToolCallUpdateFields) -> String {
    let shown = Some(texts(fields).collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty());
    let shown = shown.or_else(|| Some(patch(folder, fields)).filter(|patch| !patch.is_empty()));
    shown.unwrap_or_else(|| match &fields.raw_output {
        Some(Value::String(text)) => text.clone(),
        Some(raw) => raw["output"]
            .as_str()
            .map_or_else(|| raw.to_string(), String::from),
        None => String::new(),
    })
}

pub(super) fn texts(fields: &ToolCallUpdateFields) -> impl Iterator<Item = &str> {
    fields
        .content
        .iter()
        .flatten()
        .filter_map(|content| match content {
            ToolCallContent::Content(content) => match &content.content {
                ContentBlock::Text(block) => Some(block.text.as_str()),
                _ => None,
            },
            _ => None,
        })
}

pub(super) fn diffs(fields: &ToolCallUpdateFields) -> impl Iterator<Item = &Diff> {
    fields
        .content
        .iter()
        .flatten()
        .filter_map(|content| match content {
            ToolCallContent::Diff(diff) => Some(diff),
            _ => None,
        })
}

pub(super) fn patch(folder: &Path, fields: &ToolCallUpdateFields) -> String {
    let unified = |diff: &Diff| {
        let path = diff.path.to_string_lossy();
        let old = diff.old_text.as_deref().unwrap_or_default();
        patch::heading(folder, &path, &path) + &patch::hunks(old, &diff.new_text)
    };
    diffs(fields).map(unified).collect()
}
