//! Memory and notes. An agent writes a note as a file in its worktree, so that it lands with its work or not at all.

use super::{AFTER, ANY_PROJECT, PROJECT, needs, takes};
use crate::mcp::tool::{Audience, Parameter, Shape, Tool};

const NOTE: Parameter = needs("id", Shape::Text, "The note's id, path or title");
const TAGS: Parameter = takes("tags", Shape::Texts, "A few words to find it by");

pub const SEARCH_MEMORY: Tool = Tool {
    name: "search_memory",
    about: "Searches the project's lessons, patterns, notes, Flights and issues, and global memory. Best first.",
    audience: Audience::Memory,
    parameters: &[
        needs("words", Shape::Text, "A few keywords"),
        ANY_PROJECT,
        takes("global", Shape::Flag, "True for only global memory, false for none of it"),
        AFTER,
    ],
    operation: "query($words: String!, $project: String, $global: Boolean, $after: String) {
        hits: searchMemory(words: $words, filter: { project: $project, global: $global }, first: 10, after: $after) {
            nodes { kind name title excerpt at } pageInfo { hasNextPage endCursor } warnings { message }
        }
    }",
};

pub const LIST_MEMORY: Tool = Tool {
    name: "list_memory",
    about: "Gives the project's newest patterns and memories.",
    audience: Audience::Memory,
    parameters: &[ANY_PROJECT],
    operation: "query($project: String) {
        patterns(filter: { project: $project, global: false }, first: 30) { nodes { shortId category text confidence pinned } }
        memories(filter: { project: $project, global: false }, first: 10) { nodes { shortId kind origin title lessons } }
    }",
};

pub const READ_MEMORY: Tool = Tool {
    name: "read_memory",
    about: "Gives the whole of a memory or a pattern.",
    audience: Audience::Memory,
    parameters: &[needs("id", Shape::Text, "Such as R-7K2Q or L-7K2Q")],
    operation: "query($id: ID!) {
        memory(id: $id) { shortId kind origin outcome title asked body summary { text } lessons tags forgotten createdAt }
        pattern(id: $id) { shortId category text confidence pinned retired }
    }",
};

pub const REMEMBER: Tool = Tool {
    name: "remember",
    about: "Keeps something that you found out, for later searches. Never give it a credential.",
    audience: Audience::Memory,
    parameters: &[needs("text", Shape::Text, "Up to 4,000 characters"), TAGS, PROJECT],
    operation: "mutation($text: String!, $tags: [String!], $project: String, $idempotencyKey: String) {
        remember(input: { text: $text, tags: $tags, project: $project, idempotencyKey: $idempotencyKey }) { memory { shortId scope { key } } }
    }",
};

pub const LIST_NOTES: Tool = Tool {
    name: "list_notes",
    about: "Lists the project's notes, which are the files in .agents/memory.",
    audience: Audience::Memory,
    parameters: &[PROJECT, AFTER],
    operation: "query($project: String, $after: String) { notes(project: $project, after: $after) {
        nodes { path title tags } pageInfo { hasNextPage endCursor } warnings { message }
    } }",
};

pub const READ_NOTE: Tool = Tool {
    name: "read_note",
    about: "Gives a note, with its links.",
    audience: Audience::Memory,
    parameters: &[NOTE, PROJECT],
    operation: "query($id: ID!, $project: String) { note(project: $project, id: $id) {
        id path revision title body tags archived links { path title } backlinks { path title } brokenLinks
    } }",
};

pub const CREATE_NOTE: Tool = Tool {
    name: "create_note",
    about: "Writes a new note in the project's main checkout.",
    audience: Audience::Outside,
    parameters: &[needs("title", Shape::Text, "One line"), needs("body", Shape::Text, "Markdown"), TAGS, PROJECT],
    operation: "mutation($title: String!, $body: String!, $tags: [String!], $project: String!, $idempotencyKey: String) {
        createNote(input: { title: $title, body: $body, tags: $tags, project: $project, idempotencyKey: $idempotencyKey }) {
            note { id path revision }
        }
    }",
};

pub const UPDATE_NOTE: Tool = Tool {
    name: "update_note",
    about: "Changes or archives a note, unless it has changed since you read it.",
    audience: Audience::Outside,
    parameters: &[
        NOTE,
        needs("revision", Shape::Text, "The one that read_note gave"),
        takes("title", Shape::Text, "One line"),
        takes("body", Shape::Text, "All of its text"),
        TAGS,
        takes("archived", Shape::Flag, "Whether it is left out of searches and briefs"),
        PROJECT,
    ],
    operation: "mutation(
        $id: ID!, $revision: String!, $title: String, $body: String, $tags: [String!], $archived: Boolean, $project: String!,
        $idempotencyKey: String
    ) { updateNote(input: {
        noteId: $id, expectedRevision: $revision, title: $title, body: $body, tags: $tags, archived: $archived,
        project: $project, idempotencyKey: $idempotencyKey
    }) { note { id path revision archived } } }",
};

pub const LEAVE_FEEDBACK: Tool = Tool {
    name: "leave_feedback",
    about: "Tells whoever runs this server that one of these tools is wrong, unclear or missing.",
    audience: Audience::Everyone,
    parameters: &[
        needs("text", Shape::Text, "What you tried, and what would have helped"),
        takes("tool", Shape::Text, "Its name"),
    ],
    operation: "mutation($text: String!, $tool: String, $idempotencyKey: String) {
        leaveFeedback(input: { text: $text, tool: $tool, idempotencyKey: $idempotencyKey }) { memory { shortId } }
    }",
};
