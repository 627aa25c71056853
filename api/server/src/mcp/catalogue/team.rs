//! A project's team, for its roles and for an agent from outside.

use super::{AFTER, PROJECT, needs, takes};
use crate::mcp::tool::{Audience, Parameter, Shape, Tool};

const CALL: Parameter = needs("id", Shape::Text, "Such as K-7K2Q");
const TASK: Parameter = takes(
    "task",
    Shape::Text,
    "The ticket of the task that it is about",
);

pub const LIST_ROLES: Tool = Tool {
    name: "list_roles",
    about: "Lists the team's roles and peers, with what each is for, whether it can take a call, and its quota.",
    audience: Audience::Team,
    parameters: &[PROJECT],
    operation: "query($project: String) { team(project: $project) { roles {
        name kind agent responsibility availability { state problem { message } } quota { usedPercent resetsAt }
        currentCall { shortId blockedBy } queue { shortId }
    } } }",
};

pub const CALL_ROLE: Tool = Tool {
    name: "call_role",
    about: "Gives work to roles, and returns at once. A role then ends its turn, and gets the answers as its next.",
    audience: Audience::Team,
    parameters: &[
        needs("roles", Shape::Texts, "Their names. Each works by itself"),
        needs("text", Shape::Text, "All that they need to know"),
        takes(
            "kind",
            Shape::OneOf(&["DIRECT", "CONSULT", "HANDOFF", "TRANSFER"]),
            "DIRECT (the default) for work, CONSULT for an opinion, HANDOFF to give them a fixed commit, TRANSFER to give the task away with no answer",
        ),
        takes("delivery", Shape::Text, "Such as D-7K2Q. For a handoff, the default is your own files as they are now"),
        TASK,
        takes("timeout", Shape::Number, "Seconds from a role's start until you are told that it is late. The default is 1800"),
        PROJECT,
    ],
    operation: "mutation(
        $roles: [String!]!, $text: String!, $kind: CallKind, $delivery: ID, $task: ID, $timeout: Int, $project: String, $idempotencyKey: String
    ) { callRoles(input: {
        roles: $roles, text: $text, kind: $kind, deliveryId: $delivery, taskId: $task, timeoutSeconds: $timeout, project: $project,
        idempotencyKey: $idempotencyKey
    }) { calls { shortId state role { name } delivery { shortId commit } } } }",
};

pub const WAIT_FOR_CALLS: Tool = Tool {
    name: "wait_for_calls",
    about: "Says which answers you want before your next turn. Without it you get all at once. End your turn after it.",
    audience: Audience::Roles,
    parameters: &[
        takes("calls", Shape::Texts, "Such as K-7K2Q"),
        takes("note", Shape::Text, "You get this back with the answers"),
    ],
    operation: "mutation($calls: [ID!], $note: String, $idempotencyKey: String) {
        awaitCalls(input: { callIds: $calls, note: $note, idempotencyKey: $idempotencyKey }) { call { shortId } }
    }",
};

pub const READ_CALL: Tool = Tool {
    name: "read_call",
    about: "Gives a call with its whole answer.",
    audience: Audience::Team,
    parameters: &[CALL],
    operation: "query($id: ID!) { call(id: $id) {
        shortId kind state asker role { name } message { text } blockedBy answer { text delivery { shortId commit } } calls { shortId state }
    } }",
};

pub const CANCEL_CALL: Tool = Tool {
    name: "cancel_call",
    about: "Calls off a call that you made.",
    audience: Audience::Team,
    parameters: &[CALL],
    operation: "mutation($id: ID!, $idempotencyKey: String) {
        cancelCall(input: { callId: $id, idempotencyKey: $idempotencyKey }) { call { shortId state } }
    }",
};

pub const READ_CHAT: Tool = Tool {
    name: "read_chat",
    about: "Reads the project's chat, newest first.",
    audience: Audience::Team,
    parameters: &[takes("search", Shape::Text, "Words that a message must all have"), AFTER, PROJECT],
    operation: "query($search: String, $after: String, $project: String) { team(project: $project) {
        chat(search: $search, first: 15, after: $after) {
            nodes { shortId author text createdAt attachments { name bytes } delivery { shortId } } pageInfo { hasNextPage endCursor }
        }
    } }",
};

pub const POST_TO_CHAT: Tool = Tool {
    name: "post_to_chat",
    about: "Posts to the project's chat. An @name calls that role.",
    audience: Audience::Team,
    parameters: &[
        needs("text", Shape::Text, "What it says"),
        takes("blocker", Shape::Flag, "Whether you cannot go on without a person"),
        PROJECT,
    ],
    operation: "mutation($text: String!, $blocker: Boolean, $project: String, $idempotencyKey: String) {
        postToChat(input: { text: $text, blocker: $blocker, project: $project, idempotencyKey: $idempotencyKey }) {
            message { shortId calls { shortId role { name } } } warnings
        }
    }",
};

pub const DELIVER: Tool = Tool {
    name: "deliver",
    about: "Fixes your work as a commit that others can be handed, with files such as reports. It lands nothing.",
    audience: Audience::Roles,
    parameters: &[
        needs("summary", Shape::Text, "What it is. Its first line may become a commit's subject"),
        takes("commit", Shape::Text, "The default is all of your files as they are now"),
        takes("artifacts", Shape::Texts, "Paths in your folder"),
    ],
    operation: "mutation($summary: String!, $commit: String, $artifacts: [String!], $idempotencyKey: String) {
        deliver(input: { summary: $summary, commit: $commit, artifacts: $artifacts, idempotencyKey: $idempotencyKey }) {
            delivery { shortId commit files }
        }
    }",
};

pub const LIST_DELIVERIES: Tool = Tool {
    name: "list_deliveries",
    about: "Lists the project's deliveries and their artifacts, newest first.",
    audience: Audience::Team,
    parameters: &[AFTER, PROJECT],
    operation:
        "query($after: String, $project: String) { team(project: $project) { deliveries(first: 15, after: $after) {
        nodes { shortId author summary commit files artifacts { name bytes blob } } pageInfo { hasNextPage endCursor }
    } } }",
};

pub const RECORD_TASK: Tool = Tool {
    name: "record_task",
    about: "Makes a task record, or changes one. A task that you leave open comes back to its owner once.",
    audience: Audience::Team,
    parameters: &[
        takes("task", Shape::Text, "Its ticket, such as PKT-007. Leave it out to make one"),
        takes("title", Shape::Text, "One line"),
        takes("description", Shape::Text, "What is wanted"),
        takes("owner", Shape::Text, "A role's name"),
        takes("status", Shape::OneOf(&["TODO", "IN_PROGRESS", "BLOCKED", "IN_REVIEW", "DONE"]), "IN_REVIEW leaves it with the user"),
        takes("steps", Shape::Texts, "Steps to add"),
        takes("check", Shape::Numbers, "The numbers of steps that are done"),
        takes("comment", Shape::Text, "For its history"),
        PROJECT,
    ],
    operation: "mutation(
        $task: ID, $title: String, $description: String, $owner: String, $status: IssueStatus, $steps: [String!], $check: [Int!],
        $comment: String, $project: String, $idempotencyKey: String
    ) { recordTask(input: {
        taskId: $task, title: $title, description: $description, owner: $owner, status: $status, addSteps: $steps, check: $check,
        comment: $comment, project: $project, idempotencyKey: $idempotencyKey
    }) { task { ticket status owner steps { number text checked } } } }",
};

pub const PROPOSE_TEAM: Tool = Tool {
    name: "propose_team",
    about: "Asks the user to add roles. None exists until they confirm, so end your turn after it.",
    audience: Audience::Manager,
    parameters: &[
        needs("roles", Shape::Roles, "Each with a name, and an agent such as claude or codex:MODEL"),
        needs("reason", Shape::Text, "Why the work needs them"),
    ],
    operation: "mutation($roles: [ProposedRoleInput!]!, $reason: String!, $idempotencyKey: String) {
        proposeTeam(input: { roles: $roles, reason: $reason, idempotencyKey: $idempotencyKey }) { message { shortId } }
    }",
};
