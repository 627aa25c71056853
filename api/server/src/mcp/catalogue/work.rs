//! Flights, tasks and issues. An agent runs these queries as a reader, so they must select nothing that is another
//! agent's own, such as its transcript or its diff.

use super::{AFTER, ANY_PROJECT, FLIGHT, needs, takes};
use crate::mcp::tool::{Audience, Shape, Tool};

pub const LIST_FLIGHTS: Tool = Tool {
    name: "list_flights",
    about: "Lists Flights, newest first.",
    audience: Audience::Everyone,
    parameters: &[ANY_PROJECT, takes("search", Shape::Text, "Words in the title or objective"), AFTER],
    operation: "query($projectId: ID, $search: String, $after: String) {
        flights(projectId: $projectId, search: $search, first: 20, after: $after) {
            nodes { shortId title status project { id name } updatedAt } pageInfo { hasNextPage endCursor }
        }
    }",
};

pub const GET_FLIGHT: Tool = Tool {
    name: "get_flight",
    about: "Gives a Flight's objective and checks, and how its attempts stand.",
    audience: Audience::Everyone,
    parameters: &[FLIGHT],
    operation: "query($flight: ID!) { flight(id: $flight) {
        shortId title objective status settled checks costUsd issues { ticket }
        attempts { shortId taskKey status standing checks { state } review { state } landing { state commit } }
    } }",
};

pub const LIST_TASKS: Tool = Tool {
    name: "list_tasks",
    about: "Gives the milestones and tasks of a Flight's plan.",
    audience: Audience::Everyone,
    parameters: &[FLIGHT],
    operation: "query($flight: ID!) { flight(id: $flight) { shortId plan {
        milestones { key title validationCriteria state }
        tasks { key milestoneKey title description role dependsOn ownedPaths state }
    } } }",
};

pub const LIST_ISSUES: Tool = Tool {
    name: "list_issues",
    about: "Lists the issues on the board, newest first.",
    audience: Audience::Everyone,
    parameters: &[
        ANY_PROJECT,
        takes("search", Shape::Text, "Words in the title or description"),
        AFTER,
    ],
    operation: "query($projectId: ID, $search: String, $after: String) {
        issues(filter: { projectId: $projectId, search: $search }, first: 20, after: $after) {
            nodes { ticket title status priority labels } pageInfo { hasNextPage endCursor }
        }
    }",
};

pub const GET_ISSUE: Tool = Tool {
    name: "get_issue",
    about: "Gives an issue, with its criteria, steps and comments.",
    audience: Audience::Everyone,
    parameters: &[needs("issue", Shape::Issue, "Its ticket"), AFTER],
    operation: "query($issue: ID!, $after: String) { issue(id: $issue) {
        ticket title description status priority labels owner deleted criteria { text checked } steps { text checked }
        blockedBy { ticket } comments(first: 20, after: $after) { nodes { author at body } pageInfo { hasNextPage endCursor } }
    } }",
};

pub const REPORT_PROGRESS: Tool = Tool {
    name: "report_progress",
    about: "Shows the user one line on how your work goes. It interrupts nobody.",
    audience: Audience::Agents,
    parameters: &[needs("text", Shape::Text, "Up to 500 characters")],
    operation: "mutation($text: String!, $idempotencyKey: String) {
        reportProgress(input: { text: $text, idempotencyKey: $idempotencyKey }) { position }
    }",
};
