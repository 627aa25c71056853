//! Launching, comparing and deciding, for an agent from outside. None of these can override a check or a review.

use super::{FLIGHT, PROJECT, needs, takes};
use crate::mcp::tool::{Audience, Parameter, Shape, Tool};

const ATTEMPT: Parameter = needs("attempt", Shape::Text, "Such as A-7K2Q");

pub const TRACK_RECORD: Tool = Tool {
    name: "track_record",
    about: "Tells how each agent and model has done in the project, with sample sizes.",
    audience: Audience::Outside,
    parameters: &[PROJECT],
    operation: "query($project: String!) { trackRecord(project: $project) {
        agent model decided accepted acceptedShare landed costPerLandedUsd pricedLandings medianSeconds timedAttempts
    } }",
};

pub const LAUNCH_FLIGHT: Tool = Tool {
    name: "launch_flight",
    about: "Starts agents on one task, each in its own worktree, at a cost. It returns at once: follow with compare_attempts.",
    audience: Audience::Outside,
    parameters: &[
        needs("prompt", Shape::Text, "What the agents are to do"),
        needs("agents", Shape::Texts, "One for each attempt: NAME, NAME:MODEL or cmd:SHELL LINE, such as claude or codex"),
        takes("checks", Shape::Texts, "Shell lines that each result must pass"),
        takes("judge", Shape::Text, "An agent that decides between the best results when running their tests does not"),
        takes("permissions", Shape::OneOf(&["ASK", "AUTO", "MANUAL", "PLAN"]), "The default, ASK, has each command wait for an answer"),
        takes("base", Shape::Text, "The branch to start from. The default is the one that is checked out"),
        takes("title", Shape::Text, "The default is the prompt's first line"),
        PROJECT,
    ],
    operation: "mutation(
        $prompt: String!, $agents: [String!]!, $checks: [String!], $permissions: Permissions, $base: String, $title: String,
        $judge: String, $projectPath: String!, $environment: [VariableInput!], $idempotencyKey: String
    ) { launchFlight(input: {
        prompt: $prompt, agents: $agents, checks: $checks, permissions: $permissions, baseBranch: $base, title: $title,
        judge: $judge, projectPath: $projectPath, environment: $environment, idempotencyKey: $idempotencyKey
    }) { flight { shortId status } attempts { shortId agent status } warnings } }",
};

pub const COMPARE_ATTEMPTS: Tool = Tool {
    name: "compare_attempts",
    about: "Ranks a Flight's attempts by their evidence, and says why. The ranking is final once it has settled.",
    audience: Audience::Outside,
    parameters: &[FLIGHT, takes("wait", Shape::Number, "First wait up to this many seconds, 50 at most, for it to settle or ask")],
    operation: "query($flight: ID!) { flight(id: $flight) { shortId status settled ranking {
        rank summary reason basis tests changedTests conflicts judgement { place reason } attempt {
            shortId standing evidence { kind state remedy } agent model status activity costUsd unproven { message } failure { message hint } snapshot { tree files }
            checks { state run { results { summary tail } } } review { state } landing { state commit problem { message hint } }
            permissionRequests { shortId tool summary }
        }
    } } }",
};

pub const READ_DIFF: Tool = Tool {
    name: "read_diff",
    about: "Lists the files that an attempt changed, with the patch of the one that is named.",
    audience: Audience::Outside,
    parameters: &[
        ATTEMPT,
        takes("path", Shape::Text, "The file whose patch to give"),
        takes("offset", Shape::Number, "The nextOffset of the part before"),
        super::AFTER,
    ],
    operation: "query($attempt: ID!, $path: String = \"\", $offset: BigInt, $after: String) { attempt(id: $attempt) { diff {
        tree fileCount files(first: 100, after: $after) { nodes { path kind additions deletions } pageInfo { hasNextPage endCursor } }
        patch(path: $path, offset: $offset, limit: 32768) { text nextOffset }
    } } }",
};

pub const SEND_TO_ATTEMPT: Tool = Tool {
    name: "send_to_attempt",
    about: "Gives an attempt's agent another turn.",
    audience: Audience::Outside,
    parameters: &[ATTEMPT, needs("text", Shape::Text, "What it is to do")],
    operation: "mutation($attempt: ID!, $text: String!, $idempotencyKey: String) {
        sendToConversation(input: { conversationId: $attempt, text: $text, idempotencyKey: $idempotencyKey }) { position }
    }",
};

pub const ANSWER_PERMISSION: Tool = Tool {
    name: "answer_permission",
    about: "Answers an agent's request to use a tool.",
    audience: Audience::Outside,
    parameters: &[
        needs("request", Shape::Text, "Such as P-7K2Q"),
        needs("answer", Shape::OneOf(&["ALLOW", "ALWAYS", "DENY"]), "ALWAYS allows that tool from now on"),
    ],
    operation: "mutation($request: ID!, $answer: PermissionAnswer!, $idempotencyKey: String) {
        answerPermission(input: { id: $request, answer: $answer, idempotencyKey: $idempotencyKey }) { position }
    }",
};

pub const ACCEPT_ATTEMPT: Tool = Tool {
    name: "accept_attempt",
    about: "Takes an attempt's work as the result, if it is proven. That lands nothing.",
    audience: Audience::Outside,
    parameters: &[ATTEMPT, takes("tree", Shape::Text, "The tree that you read. Any other is refused")],
    operation: "mutation($attempt: ID!, $tree: String, $idempotencyKey: String) {
        acceptAttempt(input: { attemptId: $attempt, expectedTree: $tree, idempotencyKey: $idempotencyKey }) { attempt { shortId status } }
    }",
};

pub const REJECT_ATTEMPT: Tool = Tool {
    name: "reject_attempt",
    about: "Turns an attempt down. Its work stays in a snapshot, and the reason becomes a lesson.",
    audience: Audience::Outside,
    parameters: &[ATTEMPT, takes("reason", Shape::Text, "What was wrong with it")],
    operation: "mutation($attempt: ID!, $reason: String, $idempotencyKey: String) {
        rejectAttempt(input: { attemptId: $attempt, reason: $reason, idempotencyKey: $idempotencyKey }) { attempt { shortId status } }
    }",
};

pub const CANCEL_ATTEMPT: Tool = Tool {
    name: "cancel_attempt",
    about: "Stops an attempt's agent. Its work stays in a snapshot.",
    audience: Audience::Outside,
    parameters: &[ATTEMPT],
    operation: "mutation($attempt: ID!, $idempotencyKey: String) {
        cancelAttempt(input: { attemptId: $attempt, idempotencyKey: $idempotencyKey }) { attempt { shortId status } }
    }",
};

pub const LAND_ATTEMPT: Tool = Tool {
    name: "land_attempt",
    about: "Begins to put an accepted attempt on its base branch, as one commit. compare_attempts shows how that ends.",
    audience: Audience::Outside,
    parameters: &[ATTEMPT, takes("rejectOthers", Shape::Flag, "Whether to close its Flight's other attempts once it has landed")],
    operation: "mutation($attempt: ID!, $rejectOthers: Boolean, $environment: [VariableInput!], $idempotencyKey: String) {
        landAttempt(input: { attemptId: $attempt, rejectOthers: $rejectOthers, environment: $environment, idempotencyKey: $idempotencyKey }) {
            attempt { shortId landing { state } }
        }
    }",
};
