//! The Claude Code driver: the vendor's CLI, one process for many turns, speaking stream-json on stdin and stdout.

mod frames;
mod usage;

use flightdeck_domain::Failure;
use flightdeck_domain::conversation::Permissions;
use serde::Deserialize;
use serde_json::{Value, json};

use self::frames::Memory;
use super::{Driver, DriverState, Input, Invocation, Reading, Start, exit, lines};
use crate::runner::{Exit, RunInput};

const PROTOCOL: [&str; 5] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--permission-prompt-tool=stdio",
];

/// Tools that need an answer that we cannot give, schedule turns that nobody asked for, change the permission mode, or
/// leave the attempt's worktree.
const WITHHELD_TOOLS: &str = "AskUserQuestion,CronCreate,ScheduleWakeup,EnterPlanMode,EnterWorktree";

const COMMAND_TOOLS: [&str; 3] = ["Bash", "Monitor", "PowerShell"];
const OTHER_ASKING_TOOLS: [&str; 6] = ["Edit", "NotebookEdit", "Read", "WebFetch", "WebSearch", "Write"];

pub(super) struct ClaudeCode {
    pub start: Start,
}

impl Driver for ClaudeCode {
    fn invocation(&self) -> Invocation {
        let start = &self.start;
        let mut args = Vec::from(PROTOCOL.map(String::from));
        // Each value is joined to its flag, so that one which starts with a dash stays a value.
        args.push(format!("--disallowedTools={WITHHELD_TOOLS}"));
        args.push("--permission-mode=acceptEdits".into());
        args.push(format!("--settings={}", settings(start.conduct.permissions)));
        args.extend(start.model.as_ref().map(|model| format!("--model={model}")));
        args.extend(start.session.as_ref().map(|session| format!("--resume={session}")));
        Invocation { program: start.program.clone(), args, variables: Default::default() }
    }

    fn encode(&self, _: &mut DriverState, _: u64, input: &Input<'_>) -> RunInput {
        let frame = match input {
            Input::Message { text } | Input::Steer { text } => {
                json!({"type": "user", "message": {"role": "user", "content": text}})
            }
            Input::Interrupt => {
                json!({"type": "control_request", "request_id": "interrupt", "request": {"subtype": "interrupt"}})
            }
            Input::Frame(frame) => (*frame).clone(),
            Input::Allow { request, input } | Input::Replies { request, input, .. } => {
                // An input that no longer parses, after a redaction, is left empty: the CLI then keeps its own copy.
                let input: serde_json::Map<_, _> = serde_json::from_str(input).unwrap_or_default();
                answer(request, json!({"behavior": "allow", "updatedInput": input}))
            }
            Input::Deny { request, reason } => {
                answer(request, json!({"behavior": "deny", "message": reason.unwrap_or("The user denied this.")}))
            }
        };
        RunInput { bytes: format!("{frame}\n").into_bytes(), last: false }
    }

    fn read(&self, state: &mut DriverState, stdout: &[u8], at_end: bool) -> Reading {
        let mut memory = Memory::deserialize(&*state).unwrap_or_default();
        let mut skipping = memory.skipping;
        let reading = lines::read(stdout, at_end, &mut skipping, |frame| memory.interpret(frame));
        memory.skipping = skipping;
        *state = json!(memory);
        reading
    }

    fn exited(&self, exit: &Exit, stderr: &str) -> Result<(), Failure> {
        Err(exit::failure("Claude Code", exit, stderr))
    }
}

/// Rules on top of `acceptEdits`, which allows edits inside the working folder.
fn settings(permissions: Permissions) -> Value {
    let mut settings = match permissions {
        // Only an `ask` rule outranks the commands that the CLI, or the repository's settings, would let through.
        Permissions::Ask | Permissions::Manual | Permissions::Plan => {
            json!({"permissions": {"ask": COMMAND_TOOLS}, "sandbox": {"autoAllowBashIfSandboxed": false}})
        }
        // Not `bypassPermissions`, which the CLI refuses to root.
        Permissions::Auto => {
            let tools = [&COMMAND_TOOLS[..], &OTHER_ASKING_TOOLS].concat();
            json!({"permissions": {"allow": tools}})
        }
    };
    // A background task works on after its turn has ended and been snapshotted, and then starts a turn by itself.
    settings["env"] = json!({"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"});
    settings
}

fn answer(request: &str, response: Value) -> Value {
    json!({"type": "control_response", "response": {"subtype": "success", "request_id": request, "response": response}})
}
