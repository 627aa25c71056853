//! Projects, hosts, agents, tokens, and the server itself.

use async_graphql::{ID, SimpleObject};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{project, token};
use flightdeck_kernel::log::Mode as ServerMode;
use flightdeck_projections::Shared;

use crate::conversation::Conversation;
use crate::page::connection;
use crate::scalar::{BigInt, Position, Time};

/// A repository, wherever its folder is. A subfolder, a symlink or a linked worktree belongs to the same project.
#[derive(SimpleObject)]
pub struct Project {
    /// It stays the same when the folder moves.
    id: ID,
    /// The name of the folder in which it was first seen.
    name: String,
    /// Where it is on each host.
    folders: Vec<ProjectFolder>,
}

/// A project's main checkout on one host.
#[derive(SimpleObject)]
struct ProjectFolder {
    /// The host.
    host_id: ID,
    /// The checkout's root.
    path: String,
}

impl From<Shared<project::Project>> for Project {
    fn from(row: Shared<project::Project>) -> Self {
        let folders = row.folders.iter().map(|(host, path)| ProjectFolder {
            host_id: host.into(),
            path: path.clone(),
        });
        Self {
            id: row.id(),
            name: row.name.clone(),
            folders: folders.collect(),
        }
    }
}

connection!(ProjectConnection, ProjectEdge, Project);

/// Has the secrets in a caller's environment masked from now on.
pub fn learn_secrets(context: &async_graphql::Context<'_>, environment: &Environment) {
    // Whoever could name any text a secret could have it masked for everybody.
    if let Ok(app) = crate::app_for(context, flightdeck_domain::token::Scope::Operate) {
        app.log().known.learn_from(environment);
    }
}

/// A credential for a person or a program. Only a digest of its secret is stored.
#[derive(SimpleObject)]
pub struct Token {
    /// The id of its stream.
    id: ID,
    /// The actor of every event that it causes.
    name: String,
    /// What it may do. Null for an agent's own token, and for a worker's.
    scope: Option<Scope>,
    /// Whether it was revoked.
    revoked: bool,
    /// When it stops working, or did. Null for never.
    expires_at: Option<Time>,
    /// When it was made.
    created_at: Time,
}

pub fn scope_of(grant: &Grant) -> Option<Scope> {
    match grant {
        Grant::Scope(scope) => Some(*scope),
        Grant::Conversation(_) | Grant::SignIn(_) | Grant::Host(_) => None,
    }
}

impl From<Shared<token::Token>> for Token {
    fn from(row: Shared<token::Token>) -> Self {
        let name = row.issued.name.clone();
        let scope = scope_of(&row.issued.grant);
        Self {
            id: row.id(),
            name,
            scope,
            revoked: row.revoked,
            expires_at: row.issued.expires_at.map(Time),
            created_at: Time(row.created.at),
        }
    }
}

connection!(TokenConnection, TokenEdge, Token);

/// The holder of the request's token.
#[derive(SimpleObject)]
pub struct Viewer {
    /// The token's name.
    pub name: String,
    /// What it may do. Null for an agent, which can only read its own attempt and conversation.
    pub scope: Option<Scope>,
    /// An agent's own conversation.
    pub conversation: Option<Conversation>,
}

/// The server that answers.
#[derive(SimpleObject)]
pub struct Server {
    /// Flightdeck's version.
    pub version: &'static str,
    /// Tells this log from any other. Keep it with a position, and pass both to resume.
    pub log_id: ID,
    /// The head of the log.
    pub position: Position,
    /// The machine that it runs on.
    pub host_id: ID,
    /// Whether it acts on its log.
    pub mode: ServerMode,
    /// How many events a rebuild has yet to fold. Null unless one is under way.
    pub events_left_to_rebuild: Option<BigInt>,
}
