//! Codex's requests, and the replies to them. Every request gets one, since Codex would wait for ever.
//!
//! The request for an edit lacks the patch, which comes a frame earlier and may not be kept in the driver's state. So
//! the question is put at that earlier frame, and the answer and the request meet here in either order.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{PendingRpc, items};
use crate::agent::fields::text;
use crate::agent::{Asked, Observation, Request};

const METHOD_NOT_FOUND: i32 = -32601;

/// The edits that have been asked about, by item.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Approvals(BTreeMap<String, Edit>);

#[derive(Serialize, Deserialize)]
enum Edit {
    Foreseen,
    Requested(Value),
    Decided(bool),
}

/// Where an answer goes: to a request by its id, or to an edit by its item.
#[derive(Serialize, Deserialize)]
enum Address {
    Approval(Value),
    Elicitation(Value),
    Edit(String),
}

impl Address {
    fn spelled(&self) -> String {
        json!(self).to_string()
    }
}

impl Approvals {
    pub fn foresee(&mut self, item: &Value, folder: &Path) -> Observation {
        let id = text(&item["id"]);
        self.0.insert(id.into(), Edit::Foreseen);
        let asked = Asked::Edit {
            patch: items::patch(item, folder),
            paths: items::paths(item).map(Into::into).collect(),
        };
        ask(
            &Address::Edit(id.into()),
            items::call(item).unwrap_or_default(),
            asked,
        )
    }

    /// The item is over, so an answer about it would come too late.
    pub fn forget(&mut self, item: &Value) -> Option<Observation> {
        let (id, _) = self.0.remove_entry(text(&item["id"]))?;
        Some(Observation::RequestWithdrawn {
            request: Address::Edit(id).spelled(),
        })
    }

    pub fn request(&mut self, method: &str, id: &Value, params: &Value) -> Vec<Observation> {
        let approval = Address::Approval(id.clone());
        match method {
            "item/commandExecution/requestApproval" => {
                let call = items::command(params);
                let wants_more = ["networkApprovalContext", "additionalPermissions"]
                    .iter()
                    .any(|it| !params[it].is_null());
                let asked = match wants_more
                    || params["kind"]
                        .as_str()
                        .is_some_and(|kind| kind != "command")
                {
                    true => Asked::Tool,
                    false => Asked::Command {
                        line: call.summary.clone(),
                        folder: text(&params["cwd"]).into(),
                    },
                };
                vec![ask(&approval, call, asked)]
            }
            "item/fileChange/requestApproval" => match self.0.remove_entry(text(&params["itemId"]))
            {
                Some((_, Edit::Decided(allow))) => {
                    vec![PendingRpc::Reply(decision(id, allow)).into()]
                }
                Some((item, _)) => {
                    self.0.insert(item, Edit::Requested(id.clone()));
                    Vec::new()
                }
                None => {
                    let summary = params["reason"]
                        .as_str()
                        .unwrap_or("an edit outside the sandbox")
                        .into();
                    vec![ask(
                        &approval,
                        items::ToolItem {
                            tool: items::EDIT.into(),
                            summary,
                            input: json!({}),
                        },
                        Asked::Tool,
                    )]
                }
            },
            "mcpServer/elicitation/request"
                if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" =>
            {
                // Only the wording of the question names the tool.
                let tool = text(&params["message"])
                    .split('"')
                    .nth(1)
                    .unwrap_or_default();
                let call = items::mcp_call(
                    text(&params["serverName"]),
                    tool,
                    &params["_meta"]["tool_params"],
                );
                vec![ask(&Address::Elicitation(id.clone()), call, Asked::Tool)]
            }
            _ => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Flightdeck cannot answer this request."});
                let notice =
                    format!("refused a request that Flightdeck cannot answer (`{method}`)");
                vec![
                    Observation::Notice(notice),
                    PendingRpc::Reply(json!({"id": id, "error": error})).into(),
                ]
            }
        }
    }

    /// The reply, unless Codex has yet to ask or no longer waits.
    pub fn decide(&mut self, request: &str, allow: bool) -> Option<Value> {
        match serde_json::from_str(request).ok()? {
            Address::Approval(id) => Some(decision(&id, allow)),
            Address::Elicitation(id) => {
                Some(json!({"id": id, "result": {"action": verdict(allow), "content": {}}}))
            }
            Address::Edit(item) => match self.0.remove(&item)? {
                Edit::Requested(id) => Some(decision(&id, allow)),
                Edit::Foreseen | Edit::Decided(_) => {
                    self.0.insert(item, Edit::Decided(allow));
                    None
                }
            },
        }
    }
}

fn ask(
    address: &Address,
    items::ToolItem {
        tool,
        summary,
        input,
    }: items::ToolItem,
    asked: Asked,
) -> Observation {
    Observation::Requested(Request {
        request: address.spelled(),
        tool,
        summary,
        input: input.to_string(),
        asked,
    })
}

fn decision(id: &Value, allow: bool) -> Value {
    json!({"id": id, "result": {"decision": verdict(allow)}})
}

fn verdict(allow: bool) -> &'static str {
    if allow { "accept" } else { "decline" }
}
