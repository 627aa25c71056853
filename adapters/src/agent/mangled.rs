//! Feeds each driver frames that are nearly right.

use flightdeck_domain::agent::{AcpDialect, DriverChoice};
use flightdeck_mangling::{mangled_frames, seeded};
use proptest::prelude::*;
use serde_json::Value;

use super::tests::observe;
use super::{Start, driver};

const CLAUDE: &str = r#"
    {"type": "system", "subtype": "init", "session_id": "s", "model": "m"}
    {"type": "assistant", "message": {"id": "1", "usage": {"input_tokens": 9, "cache_read_input_tokens": 1},
        "content": [{"type": "tool_use", "id": "c", "name": "Edit", "input": {"file_path": "a", "old_string": "b"}}]}}
    {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"text": "a"}]}]}}
    {"type": "control_request", "request_id": "r", "request": {"subtype": "can_use_tool", "tool_name": "AskUserQuestion",
        "input": {"questions": [{"question": "Q", "options": [{"label": "A"}]}]}}}
    {"type": "result", "subtype": "success", "modelUsage": {"m": {"inputTokens": 9, "outputTokens": 3, "costUSD": 0.1}}}
"#;
const CODEX: &str = r#"
    {"id": "thread/start 2", "result": {"thread": {"id": "t"}, "model": "m"}}
    {"id": "turn/start 3", "result": {"turn": {"id": "1"}}}
    {"method": "item/started", "params": {"item": {"type": "fileChange", "id": "e",
        "changes": [{"path": "a", "kind": {"type": "update"}, "diff": "@@"}]}}}
    {"method": "item/completed", "params": {"threadId": "t", "item": {"type": "agentMessage", "id": "m", "text": "a"}}}
    {"method": "item/commandExecution/requestApproval", "id": 0, "params": {"itemId": "e", "command": "ls"}}
    {"method": "thread/tokenUsage/updated", "params": {"threadId": "t", "turnId": "1",
        "tokenUsage": {"total": {"inputTokens": 9, "cachedInputTokens": 1}, "last": {"inputTokens": 9, "totalTokens": 9}}}}
    {"method": "account/rateLimits/updated", "params": {"rateLimits": {"primary": {"usedPercent": 5, "resetsAt": 9}}}}
    {"method": "turn/plan/updated", "params": {"threadId": "t", "plan": [{"step": "A", "status": "pending"}]}}
    {"method": "turn/completed", "params": {"threadId": "t", "turn": {"id": "1", "status": "failed", "error": {"message": "a"}}}}
"#;
const ACP: &str = r#"
    {"id": 1, "result": {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn", "usage": {"inputTokens": 9}}}
    {"id": 2, "error": {"code": 429, "message": "a"}}
    {"method": "session/update", "params": {"sessionId": "s", "update": {"sessionUpdate": "agent_thought_chunk",
        "content": {"type": "text", "text": "[Retry 1/10] {\"error\":{\"code\":429}}. Retrying"}}}}
    {"method": "session/update", "params": {"sessionId": "s", "update": {"sessionUpdate": "tool_call", "toolCallId": "c",
        "title": "T", "status": "completed", "content": [{"type": "diff", "path": "/a", "newText": "b"}]}}}
    {"method": "session/update", "params": {"sessionId": "s", "update": {"sessionUpdate": "usage_update", "used": 1,
        "size": 2, "cost": {"amount": 0.1, "currency": "USD"}}}}
    {"id": 0, "method": "session/request_permission", "params": {"sessionId": "s", "toolCall": {"toolCallId": "c"},
        "options": [{"optionId": "y", "name": "Y", "kind": "allow_once"}]}}
"#;
const ANTIGRAVITY: &str = r#"
    {"event": "init", "conversation_id": "c"}
    {"event": "step_update", "step_update": {"step_type": "tool", "state": "DONE", "step_index": 2, "tool_name": "a"}}
    {"event": "result", "result": {"status": "SUCCESS", "usage": {"input_tokens": 9, "output_tokens": 1}}}
"#;

/// Whatever it is told, it reads to the end, and reads the same as if a server had restarted after each frame.
fn reads_to_the_end(choice: DriverChoice, frames: &[Value]) -> Result<(), TestCaseError> {
    let driver = driver(&choice, Start::default()).unwrap();
    let mut stdout = String::new();
    let mut ends = Vec::new();
    for frame in frames {
        stdout += &format!("{frame}\n");
        ends.push(stdout.len());
    }
    prop_assert_eq!(
        observe(&*driver, stdout.as_bytes(), &ends),
        observe(&*driver, stdout.as_bytes(), &[])
    );
    Ok(())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn claude(frames in mangled_frames(CLAUDE)) {
        reads_to_the_end(DriverChoice::ClaudeCode { program: "claude".into() }, &frames)?;
    }

    #[test]
    fn codex(frames in mangled_frames(CODEX)) {
        reads_to_the_end(DriverChoice::Codex { program: "codex".into() }, &frames)?;
    }

    #[test]
    fn acp(frames in mangled_frames(ACP)) {
        for dialect in [AcpDialect::Plain, AcpDialect::Gemini, AcpDialect::OpenCode] {
            reads_to_the_end(DriverChoice::Acp { program: "agent".into(), args: Vec::new(), dialect }, &frames)?;
        }
    }

    #[test]
    fn antigravity(frames in mangled_frames(ANTIGRAVITY)) {
        reads_to_the_end(DriverChoice::Antigravity { program: "agy".into() }, &frames)?;
    }
}
