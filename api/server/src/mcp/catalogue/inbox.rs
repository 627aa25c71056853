//! A Flight's inbox.

use super::{AFTER, FLIGHT, needs, takes};
use crate::mcp::tool::{Audience, Parameter, Shape, Tool};

const TEXT: Parameter = needs("text", Shape::Text, "What it says");
const TO: Parameter = takes(
    "to",
    Shape::Recipient,
    "user (the default), flight, task:KEY, role:ROLE or an attempt's id",
);
const MESSAGE: Parameter = needs("message", Shape::Text, "Such as M-7K2Q");

/// `postMessage`, with further variables and the fields of its input that they go to.
macro_rules! post {
    ($variables:literal, $fields:literal) => {
        concat!(
            "mutation($text: String!, $idempotencyKey: String, ",
            $variables,
            ") { postMessage(input: { body: $text, idempotencyKey: $idempotencyKey, ",
            $fields,
            " }) { messages { shortId state recipient { kind id } problem { message } } } }"
        )
    };
}

pub const READ_INBOX: Tool = Tool {
    name: "read_inbox",
    about: "Lists a Flight's messages, oldest first. An agent gets those from it, to it and to all.",
    audience: Audience::Inbox,
    parameters: &[FLIGHT, AFTER],
    operation: "query($flight: ID, $after: String) { inbox(flightId: $flight, first: 20, after: $after) {
        nodes { shortId kind state sender recipient { kind id } body artifacts { label uri } createdAt }
        pageInfo { hasNextPage endCursor }
    } }",
};

pub const ASK: Tool = Tool {
    name: "ask",
    about: "Puts a question to the user or another agent. It returns at once, and the answer comes later as a message.",
    audience: Audience::Crew,
    parameters: &[TEXT, TO],
    operation: post!("$to: [RecipientInput!]", "kind: QUESTION, to: $to"),
};

pub const HAND_OFF: Tool = Tool {
    name: "hand_off",
    about: "Passes work on, with what the next one needs to know. A task gets it once it has an agent.",
    audience: Audience::Crew,
    parameters: &[TEXT, TO],
    operation: post!("$to: [RecipientInput!]", "kind: HANDOFF, to: $to"),
};

pub const ESCALATE: Tool = Tool {
    name: "escalate",
    about: "Tells the user that you cannot go on, and why. It is listed for their attention.",
    audience: Audience::Crew,
    parameters: &[TEXT],
    operation: post!("", "kind: BLOCKER, to: [{ kind: USER }]"),
};

pub const REPLY: Tool = Tool {
    name: "reply",
    about: "Answers a message in the inbox.",
    audience: Audience::Inbox,
    parameters: &[MESSAGE, TEXT],
    operation: post!("$message: ID!", "replyToId: $message"),
};

pub const ACKNOWLEDGE: Tool = Tool {
    name: "acknowledge",
    about: "Notes that you have seen a message which needs no answer.",
    audience: Audience::Inbox,
    parameters: &[MESSAGE],
    operation: "mutation($message: ID!, $idempotencyKey: String) {
        acknowledgeMessage(input: { messageId: $message, idempotencyKey: $idempotencyKey }) { message { shortId state } }
    }",
};

pub const POST_MESSAGE: Tool = Tool {
    name: "post_message",
    about: "Posts an instruction or a finding. It joins the turn of each agent that it is for.",
    audience: Audience::Inbox,
    parameters: &[
        FLIGHT,
        TEXT,
        TO,
        takes(
            "kind",
            Shape::OneOf(&["INSTRUCTION", "FINDING"]),
            "The default is INSTRUCTION",
        ),
    ],
    operation: post!(
        "$flight: ID, $to: [RecipientInput!], $kind: MessageKind",
        "flightId: $flight, to: $to, kind: $kind"
    ),
};
