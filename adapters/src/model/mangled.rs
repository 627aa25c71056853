//! Feeds each protocol's decoder frames that are nearly right.

use flightdeck_mangling::{mangled_frames, seeded};
use proptest::prelude::*;

use super::{Decoder, Reply, anthropic, chat, responses};

const FRAMES: &str = r#"
    {"type": "message_start", "message": {"usage": {"input_tokens": 9, "cache_read_input_tokens": 2}}}
    {"type": "content_block_start", "content_block": {"type": "thinking", "thinking": ""}}
    {"type": "content_block_start", "content_block": {"type": "tool_use", "id": "c", "name": "bash"}}
    {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm"}}
    {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": "{"}}
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}}
    {"choices": [{"delta": {"content": "a", "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "b"}]}}]}
    {"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "bash", "arguments": "{"}}]}}]}
    {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 9, "completion_tokens": 3,
        "prompt_tokens_details": {"cached_tokens": 2}, "cost": 0.1}}
    {"type": "response.output_item.done", "item": {"type": "reasoning", "summary": [{"text": "Hm"}], "encrypted_content": "e"}}
    {"type": "response.output_item.done", "item": {"type": "function_call", "call_id": "c", "name": "bash", "arguments": "{"}}
    {"type": "response.completed", "response": {"usage": {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 2}}}}
"#;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_reply_is_whole_only_once_the_endpoint_gave_a_reason(frames in mangled_frames(FRAMES)) {
        let has_reason = frames.iter().any(|frame| frame.to_string().contains("_reason\":\"") || frame["type"] == "response.completed");
        for decoder in [&mut anthropic::Frames::default() as &mut dyn Decoder, &mut chat::Frames::default(), &mut responses::Frames::default()] {
            let mut reply = Reply::default();
            let _ = frames.iter().try_for_each(|frame| decoder.take(frame, &mut reply));
            prop_assert!(has_reason || !decoder.is_whole());
        }
    }
}
