//! What each frame of Codex's output means, and when a turn is over. Frames that we do not know are passed over.

use std::collections::BTreeSet;

use flightdeck_domain::Failure;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::approval::Approvals;
use super::usage::{self, Meter};
use super::{PendingRpc, failure, items, thread};
use crate::agent::fields::text;
use crate::agent::lines::{FrameKind, Stream};
use crate::agent::{Observation, Start};

/// The driver's state. A newer server reads what an older one stored, so every field has a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Memory {
    pub skipping: bool,
    pub thread: Option<String>,
    /// Codex's running turn. One of ours may span several, when a steer comes late.
    pub turn: Option<String>,
    pub last_turn: Option<String>,
    /// Messages of which Codex has not yet said which turn took them.
    pub unplaced: u32,
    pub phase: Phase,
    pub interrupting: bool,
    pub approvals: Approvals,
    /// Its questions that wait for a person, by item. Our turn lasts until they are answered.
    pub questions: BTreeSet<String>,
    /// While there is none, a running turn waits for its model.
    pub open_calls: u32,
    pub meter: Meter,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Phase {
    #[default]
    Idle,
    Working,
    /// Commands outlive a turn, even an interrupted one, and would write on after its snapshot.
    EndingCommands,
}

impl Memory {
    pub fn expect_work(&mut self) {
        self.phase = Phase::Working;
        self.unplaced += 1;
        self.interrupting = false;
    }

    pub fn interpret(&mut self, frame: &Value, start: &Start) -> FrameKind {
        let params = &frame["params"];
        // Sub-agents have threads of their own.
        let is_own = params["threadId"]
            .as_str()
            .is_none_or(|thread| Some(thread) == self.thread.as_deref());
        let observations = match (frame["method"].as_str(), frame.get("id")) {
            (None, _) => self.response(frame),
            (Some(method), Some(id)) => self.approvals.request(method, id, params),
            (Some("item/agentMessage/delta"), _) if is_own => {
                return FrameKind::Piece(Stream::Preview, text(&params["delta"]).into());
            }
            (Some(method), _) if method.starts_with("item/reasoning/") => return FrameKind::Pulse,
            (Some("item/started"), _) if params["item"]["type"] == "reasoning" => {
                return FrameKind::Pulse;
            }
            (Some("model/rerouted"), _) => {
                self.meter.model = text(&params["toModel"]).into();
                vec![Observation::of_rerouting(
                    &params["fromModel"],
                    &params["toModel"],
                )]
            }
            (Some("item/started"), _) => {
                let item = &params["item"];
                self.open_calls += u32::from(items::call(item).is_some());
                let asks = item["type"] == "fileChange" && thread::always_asks(start);
                items::started(item)
                    .into_iter()
                    .chain(asks.then(|| self.approvals.foresee(item, &start.folder)))
                    .collect()
            }
            (Some("item/completed"), _) => {
                let withdrawn = self.approvals.forget(&params["item"]);
                self.open_calls = self
                    .open_calls
                    .saturating_sub(items::call(&params["item"]).is_some().into());
                let asked = items::questions(&params["item"])
                    .filter(|it| self.questions.insert(it.request.clone()));
                let seen = asked
                    .map(Observation::Requested)
                    .or_else(|| items::completed(&params["item"], is_own));
                withdrawn.into_iter().chain(seen).collect()
            }
            (Some("thread/tokenUsage/updated"), _) => {
                let is_repeat = is_own && params["turnId"].as_str() != self.turn.as_deref();
                let used = self.meter.read(params, is_repeat);
                used.into_iter()
                    .chain(is_own.then(|| usage::fill(params)))
                    .collect()
            }
            (Some("account/rateLimits/updated"), _) => {
                Vec::from_iter(usage::quota(&params["rateLimits"]))
            }
            (Some("turn/plan/updated"), _) if is_own => {
                Vec::from_iter(Observation::of_plan(&params["plan"], "step"))
            }
            (Some("turn/started"), _) if is_own => {
                self.turn = params["turn"]["id"].as_str().map(Into::into);
                Vec::from_iter(self.interrupting.then(|| PendingRpc::Interrupt.into()))
            }
            (Some("turn/completed"), _) if is_own => self.turn_completed(&params["turn"]),
            (Some("error"), _) if is_own => {
                let next = match failure::retry(&params["error"]) {
                    _ if params["willRetry"] != true => Vec::new(),
                    Ok(retrying) => vec![retrying],
                    Err(hopeless) => self.end(Err(hopeless)),
                };
                failure::was_cut(&params["error"])
                    .then(|| self.uncounted())
                    .into_iter()
                    .chain(next)
                    .collect()
            }
            (Some("warning"), _) => vec![Observation::Notice(text(&params["message"]).into())],
            (Some("mcpServer/startupStatus/updated"), _) if params["status"] == "failed" => {
                vec![Observation::Notice(format!(
                    "the MCP server `{}` did not start",
                    text(&params["name"])
                ))]
            }
            _ => return FrameKind::Filler,
        };
        observations.into()
    }

    fn response(&mut self, frame: &Value) -> Vec<Observation> {
        let method = text(&frame["id"]).split(' ').next().unwrap_or_default();
        let result = &frame["result"];
        match (method, frame.get("error")) {
            ("thread/backgroundTerminals/clean", _) if self.phase == Phase::EndingCommands => {
                self.end(Ok(()))
            }
            (
                "initialize" | "thread/start" | "thread/resume" | "thread/fork" | "turn/start",
                Some(error),
            ) => {
                let lost = text(&error["message"])
                    .contains("no rollout found")
                    .then_some(Observation::SessionLost);
                lost.into_iter()
                    .chain(self.end(Err(failure::of(error))))
                    .collect()
            }
            ("initialize", _) => vec![PendingRpc::OpenThread.into()],
            ("thread/start" | "thread/resume" | "thread/fork", _) => {
                self.meter.model = text(&result["model"]).into();
                self.thread = result["thread"]["id"].as_str().map(Into::into);
                Vec::from_iter(
                    self.thread
                        .clone()
                        .map(|session| Observation::SessionOpened { session }),
                )
            }
            ("turn/start", _) => {
                self.unplaced = self.unplaced.saturating_sub(1);
                let turn = result["turn"]["id"].as_str().map(Into::into);
                if turn != self.last_turn {
                    self.turn = turn;
                }
                self.close()
            }
            _ => Vec::new(),
        }
    }

    fn uncounted(&self) -> Observation {
        Observation::Uncounted {
            model: self.meter.model.clone(),
            guess: None,
        }
    }

    /// The model call under way, if there is one. Codex never reports one that it gives up.
    pub fn abandoned(&self) -> Option<Observation> {
        (self.turn.is_some() && self.open_calls == 0).then(|| self.uncounted())
    }

    fn turn_completed(&mut self, turn: &Value) -> Vec<Observation> {
        let abandoned = self.abandoned().filter(|_| turn["status"] == "interrupted");
        self.open_calls = 0;
        self.last_turn = turn["id"].as_str().map(Into::into);
        self.turn.take_if(|running| turn["id"] == **running);
        if turn["status"] == "failed" && self.phase == Phase::Working {
            return self.end(Err(failure::of(&turn["error"])));
        }
        abandoned.into_iter().chain(self.close()).collect()
    }

    pub fn close(&mut self) -> Vec<Observation> {
        if self.phase != Phase::Working
            || self.turn.is_some()
            || self.unplaced > 0
            || !self.questions.is_empty()
        {
            return Vec::new();
        }
        self.phase = Phase::EndingCommands;
        vec![PendingRpc::EndCommands.into()]
    }

    fn end(&mut self, result: Result<(), Failure>) -> Vec<Observation> {
        self.phase = Phase::Idle;
        self.unplaced = 0;
        self.approvals = Approvals::default();
        self.questions.clear();
        vec![Observation::TurnEnded(result)]
    }
}
