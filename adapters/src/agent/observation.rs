//! What an agent did, in the one shape that all drivers share.

use std::path::PathBuf;

use flightdeck_domain::conversation::{ContextFill, Question, Quota};
use flightdeck_domain::{Failure, FailureCategory, Usage};

use super::Frame;

/// What a driver has made of a stretch of output.
#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub consumed: usize,
    pub observations: Vec<Observation>,
    /// The text so far of a message that is still being written. It is shown live and not recorded. Its frames are
    /// left unconsumed until it is whole, so that the driver's state never holds text.
    pub unfinished: String,
    /// Where the last frame starts that shows the model at work without giving an observation yet.
    pub pulse: Option<usize>,
}

/// One thing that an agent said, did or asked for.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// A whole message.
    Said(String),
    /// A piece of raw output. Pieces join with nothing between them.
    Wrote(String),
    Thought(String),
    /// A model's thinking in its endpoint's own form, as JSON. Only the built-in loop keeps it.
    ThinkingKept(String),
    /// The endpoint has refused that, so it must be forgotten.
    ThinkingDropped,
    /// The summary that the built-in loop's history starts from now.
    Compacted(String),
    /// `summary` is the command or the path, and `input` is the arguments as JSON.
    ToolCalled {
        call: String,
        tool: String,
        summary: String,
        input: String,
    },
    ToolReturned {
        call: String,
        output: String,
        failed: bool,
    },
    Requested(Request),
    RequestWithdrawn {
        request: String,
    },
    /// Something worth telling that is not the agent's own speech, such as a frame that was skipped.
    Notice(String),
    /// A model call failed and will be tried again. That is no progress; if the turn stalls, this is its category.
    Retrying {
        category: Option<FailureCategory>,
        notice: String,
    },
    SessionOpened {
        session: String,
    },
    /// The session that the run was told to take up no longer exists. The turn then ends as failed.
    SessionLost,
    /// What was used since the last report, never a running total.
    Used {
        model: String,
        usage: Usage,
    },
    /// One call's tokens, from an agent whose next [`Self::Used`] will count them again.
    UsedSoFar {
        model: String,
        usage: Usage,
    },
    /// A model call gave no token counts, or not all. With no `guess`, it is taken to have read the whole context.
    Uncounted {
        model: String,
        guess: Option<Usage>,
    },
    Context(ContextFill),
    Quota(Quota),
    /// The driver wants this sent.
    Send(Frame),
    TurnEnded(Result<(), Failure>),
}

/// Something that the agent waits to hear back on.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Whatever the driver needs to address its answer. It is stored as data: no free text.
    pub request: String,
    pub tool: String,
    pub summary: String,
    pub input: String,
    pub asked: Asked,
}

/// What a request to a person is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Asked {
    Tool,
    /// A shell line, which starts in `folder`. That may be relative to the agent's own.
    Command {
        line: String,
        folder: PathBuf,
    },
    /// `patch` shows the change. An agent that asks about every edit lists the files in `paths`, so that routine
    /// edits can be let through. One that has already judged the edit to need a person leaves it empty.
    Edit {
        patch: String,
        paths: Vec<PathBuf>,
    },
    Questions(Vec<Question>),
}

impl Observation {
    pub(super) fn of_rerouting(from: &serde_json::Value, to: &serde_json::Value) -> Self {
        let [from, to] = [from, to].map(|model| model.as_str().unwrap_or("another model"));
        Self::Notice(format!("its provider has {to} answer in place of {from}"))
    }

    /// An agent's own list of steps. Each has a `status`, and its wording under `field`.
    pub(super) fn of_plan(steps: &serde_json::Value, field: &str) -> Option<Self> {
        let line = |step: &serde_json::Value| {
            let mark = match step["status"].as_str() {
                Some("completed") => 'x',
                Some("in_progress" | "inProgress") => '>',
                _ => ' ',
            };
            Some(format!(
                "\n[{mark}] {}",
                flightdeck_domain::headline(step[field].as_str()?, 200)
            ))
        };
        let lines = String::from_iter(steps.as_array()?.iter().filter_map(line));
        (!lines.is_empty()).then(|| Self::Notice(format!("its plan:{lines}")))
    }
}
