//! Peers, for an agent from outside that leads them.

use super::{PROJECT, needs, takes};
use crate::mcp::tool::{Audience, Parameter, Shape, Tool};

const NAME: Parameter = needs("name", Shape::Text, "The peer, or any role");
const MESSAGE: Parameter = needs("message", Shape::Text, "What it is to do");
const PROMPT: Parameter = needs("prompt", Shape::Text, "What it is to do");
const AGENT: Parameter = needs(
    "agent",
    Shape::Text,
    "NAME or NAME:MODEL, such as claude:sonnet or codex",
);
const PERMISSIONS: Parameter = takes(
    "permissions",
    Shape::OneOf(&["ASK", "AUTO", "MANUAL", "PLAN"]),
    "The default, ASK, has each command wait for an answer",
);
const SHARED: Parameter = takes(
    "shared",
    Shape::Flag,
    "Whether it works in the project's own checkout, in place of a worktree",
);
const WAIT: Parameter = takes(
    "wait",
    Shape::Number,
    "Seconds to wait for its answer. The default, and the most, is 50",
);

/// An operation that ends in what a leader needs of a call.
macro_rules! with_call {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            "{ shortId state role { name } blockedBy permissionRequests { shortId tool summary } problem { message hint }
               answer { text delivery { shortId commit } } }",
            $after
        )
    };
}

pub const LIST_MODELS: Tool = Tool {
    name: "list_models",
    about: "Lists models and their aliases. Any other name is passed on to the agent.",
    audience: Audience::Outside,
    parameters: &[
        takes("agent", Shape::Text, "Such as claude or codex"),
        takes("all", Shape::Flag, "Also those with no alias"),
    ],
    operation: "query($agent: String, $all: Boolean) { models(agent: $agent, all: $all) { provider id aliases contextWindow } }",
};

pub const PEER_START: Tool = Tool {
    name: "peer_start",
    about: "Starts a long-lived agent on a prompt, at a cost, and returns at once. peer_updates tells of its outcome.",
    audience: Audience::Outside,
    parameters: &[
        PROMPT,
        AGENT,
        takes("name", Shape::Text, "The default is one after the prompt"),
        takes("instructions", Shape::Text, "What holds for all of its turns"),
        takes("host", Shape::Text, "Where it runs. The default is the project's own machine"),
        takes("repository", Shape::Text, "Another of the project's repositories to work in"),
        PERMISSIONS,
        SHARED,
        PROJECT,
    ],
    operation: "mutation(
        $prompt: String!, $agent: String!, $name: String, $permissions: Permissions, $shared: Boolean, $project: String!,
        $instructions: String, $host: String, $repository: String, $environment: [VariableInput!], $idempotencyKey: String
    ) { startPeer(input: {
        prompt: $prompt, agent: $agent, name: $name, permissions: $permissions, shared: $shared, project: $project,
        instructions: $instructions, host: $host, repository: $repository,
        environment: $environment, idempotencyKey: $idempotencyKey
    }) { calls { shortId state role { name } } warnings } }",
};

pub const SUBAGENT_RUN: Tool = Tool {
    name: "subagent_run",
    about: "Runs an agent on one prompt, at a cost, and then stops it. An answer that is late comes by peer_updates.",
    audience: Audience::Outside,
    parameters: &[PROMPT, AGENT, PERMISSIONS, SHARED, WAIT, PROJECT],
    operation: with_call!(
        "mutation(
            $prompt: String!, $agent: String!, $permissions: Permissions, $shared: Boolean, $wait: Int = 50, $project: String!,
            $environment: [VariableInput!], $idempotencyKey: String
        ) { startPeer(input: {
            prompt: $prompt, agent: $agent, oneOff: true, permissions: $permissions, shared: $shared, waitSeconds: $wait,
            project: $project, environment: $environment, idempotencyKey: $idempotencyKey
        }) { warnings calls ",
        " } }"
    ),
};

pub const PEER_ASK: Tool = Tool {
    name: "peer_ask",
    about: "Queues a message for a peer, and waits for the answer. One that is late comes by peer_updates.",
    audience: Audience::Outside,
    parameters: &[NAME, MESSAGE, WAIT, PROJECT],
    operation: with_call!(
        "mutation($name: String!, $message: String!, $wait: Int = 50, $project: String, $idempotencyKey: String) {
            callRoles(input: { roles: [$name], text: $message, waitSeconds: $wait, project: $project, idempotencyKey: $idempotencyKey }) { calls ",
        " } }"
    ),
};

pub const PEER_SEND: Tool = Tool {
    name: "peer_send",
    about: "Queues a message for a peer, and returns at once. peer_updates tells of its outcome.",
    audience: Audience::Outside,
    parameters: &[NAME, MESSAGE, PROJECT],
    operation: "mutation($name: String!, $message: String!, $project: String, $idempotencyKey: String) {
        callRoles(input: { roles: [$name], text: $message, project: $project, idempotencyKey: $idempotencyKey }) { calls { shortId state } }
    }",
};

pub const PEER_UPDATES: Tool = Tool {
    name: "peer_updates",
    about: "Tells, once each, which of your calls have ended, are blocked or are overdue.",
    audience: Audience::Outside,
    parameters: &[takes("wait", Shape::Number, "First wait up to this many seconds, 50 at most, for there to be any"), PROJECT],
    operation: with_call!(
        "mutation($wait: Int, $project: String, $idempotencyKey: String) {
            takeUpdates(input: { waitSeconds: $wait, project: $project, idempotencyKey: $idempotencyKey }) { updates { news call ",
        " } } }"
    ),
};

pub const PEER_HISTORY: Tool = Tool {
    name: "peer_history",
    about: "Reads a peer's transcript from its end, also after it has been stopped.",
    audience: Audience::Outside,
    parameters: &[
        NAME,
        takes("before", Shape::Text, "The startCursor of the page after"),
        takes("limit", Shape::Number, "Up to 100 entries. The default is 20"),
        PROJECT,
    ],
    operation: "query($name: String!, $before: String, $limit: Int = 20, $project: String) { team(project: $project) { role(name: $name) {
        name conversation { transcript(last: $limit, before: $before) { nodes { kind tool text } pageInfo { hasPreviousPage startCursor } } }
    } } }",
};

pub const PEER_INTERRUPT: Tool = Tool {
    name: "peer_interrupt",
    about: "Ends a peer's running turn. It goes on with its queue.",
    audience: Audience::Outside,
    parameters: &[NAME, PROJECT],
    operation: "mutation($name: String!, $project: String!, $idempotencyKey: String) {
        interruptRole(input: { name: $name, project: $project, idempotencyKey: $idempotencyKey }) { role { name } }
    }",
};

pub const PEER_STOP: Tool = Tool {
    name: "peer_stop",
    about: "Stops peers for good. The work of each stays in a delivery.",
    audience: Audience::Outside,
    parameters: &[takes("names", Shape::Texts, "The peers"), takes("all", Shape::Flag, "Every peer of the project, in place of names"), PROJECT],
    operation: "mutation($names: [String!], $all: Boolean, $project: String!, $idempotencyKey: String) {
        stopPeers(input: { names: $names, all: $all, project: $project, idempotencyKey: $idempotencyKey }) { roles { name } }
    }",
};
