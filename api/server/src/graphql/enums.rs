//! The schema's enums. Each mirrors one of the domain's, so that renaming one there cannot change the API.

use async_graphql::Enum;

/// Where a Flight stands. It is computed from its attempts, and never set.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::flight::FlightStatus")]
pub enum FlightStatus {
    /// Nothing has been launched.
    Draft,
    /// Its plan is being worked out.
    Planning,
    /// It has a plan, and nothing is under way.
    Ready,
    /// An attempt is queued, provisioning or running.
    Active,
    /// It waits for a person: an attempt was interrupted, all were cancelled, a task conflicts, or its policy is held up.
    Paused,
    /// A result waits to be accepted or rejected, and no attempt is live.
    Review,
    /// Every attempt is over, and at least one was accepted. A cooperative Flight is done once it has landed.
    Done,
    /// Every attempt is over, none was accepted, and at least one failed or was rejected.
    Failed,
    /// The Flight itself was called off.
    Cancelled,
}

/// A section of the sidebar.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::flight::FlightGroup")]
pub enum FlightGroup {
    /// Failed, paused, or held up by a permission request.
    Attention,
    /// Active or in review.
    Active,
    /// Not launched yet.
    Drafting,
    /// Over.
    Recent,
}

/// How urgent a Flight is. When turns must queue, those of a higher priority start first.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::flight::Priority")]
pub enum Priority {
    /// P3.
    Low,
    /// P2, the default.
    Medium,
    /// P1.
    High,
    /// P0.
    Critical,
}

/// Where an attempt stands.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::attempt::AttemptStatus")]
pub enum AttemptStatus {
    /// It waits for a slot on its host.
    Queued,
    /// Its worktree is being made and set up.
    Provisioning,
    /// Its agent is working, or that work is being saved.
    Running,
    /// Its turn was interrupted, or its agent's process vanished. It can be resumed.
    Interrupted,
    /// Its last turn ended well, and the result is in a snapshot.
    Reviewing,
    /// It was accepted.
    Completed,
    /// It failed, or was rejected.
    Failed,
    /// It was called off.
    Cancelled,
}

/// Why an attempt failed.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::FailureCategory")]
pub enum FailureCategory {
    /// The agent is not signed in, or its key was refused.
    Auth,
    /// The account has no credit or quota left.
    Billing,
    /// The provider is limiting requests.
    RateLimit,
    /// The conversation no longer fits the model.
    ContextOverflow,
    /// The provider did not answer in time.
    Timeout,
    /// The provider failed.
    ServerError,
    /// A program could not be found or run.
    NotInstalled,
    /// Anything else.
    Unknown,
}

/// When an agent must ask before it uses a tool.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::conversation::Permissions")]
pub enum Permissions {
    /// Edits and commands that only read go ahead inside the worktree. All else asks, unless a rule allows it.
    Ask,
    /// Nothing asks.
    Auto,
    /// Nothing asks, and the sandbox keeps the agent from all but its worktree, caches and some hosts.
    Sandbox,
    /// Each edit waits for approval too.
    Manual,
    /// The agent may only read. Whatever would change something is refused.
    Plan,
}

/// An answer to a permission request.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::conversation::Answer")]
pub enum PermissionAnswer {
    /// Allow this use.
    Allow,
    /// Allow this use, and every later use of the same tool in this conversation.
    Always,
    /// Refuse. The agent is told, and goes on.
    Deny,
}

/// What a token may do. Each scope includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::token::Scope")]
pub enum Scope {
    /// Queries and subscriptions.
    Read,
    /// Also Flights and attempts, which means running programs as the server's user.
    Operate,
    /// Also tokens, agents' settings and rebuilds.
    Admin,
}

/// How Flightdeck reaches a host.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::host::HostKind")]
pub enum HostKind {
    /// It is the machine of a Flightdeck server.
    Server,
    /// The server signs in to it.
    Ssh,
    /// It dials the server.
    Worker,
}

/// What happened to a file.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_app::attempt::ChangeKind")]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content, mode or type changed.
    Modified,
    /// It is gone.
    Deleted,
    /// It was moved, and may have changed too.
    Renamed,
}

/// What an entry of a transcript is.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_projections::transcript::EntryKind")]
pub enum TranscriptEntryKind {
    /// A message for the agent, at the moment it was queued.
    UserMessage,
    /// A whole message from the agent.
    AgentMessage,
    /// A piece of a `cmd:` agent's reply. Pieces join with nothing between them.
    Stdout,
    /// A piece of what the agent's program wrote to stderr.
    Stderr,
    /// The agent's reasoning.
    Thought,
    /// The agent called a tool. `text` is the command or the path.
    ToolCall,
    /// What a tool returned.
    ToolResult,
    /// The agent asked to use a tool.
    PermissionRequest,
    /// The answer to such a request.
    PermissionAnswer,
    /// A remark from the driver, such as a retry.
    Notice,
    /// A turn ended, and how.
    TurnEnd,
}

/// What an entry of a timeline tells of.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_projections::timeline::TimelineKind")]
pub enum TimelineKind {
    /// The Flight was created.
    Created,
    /// Its title, objective or priority changed.
    Edited,
    /// An attempt was launched.
    Launched,
    /// An attempt took over from another, a plan was applied, or a message was posted.
    Handoff,
    /// An agent was given a message.
    Message,
    /// A turn got a slot.
    TurnStarted,
    /// A turn ended well, or was stopped.
    TurnEnded,
    /// An agent asked to use a tool.
    PermissionRequested,
    /// Such a request was answered.
    PermissionAnswered,
    /// An attempt was accepted.
    Accepted,
    /// An attempt was rejected.
    Rejected,
    /// An attempt was cancelled.
    Cancelled,
    /// An attempt was resumed.
    Resumed,
    /// A worktree was removed.
    WorktreeRemoved,
    /// A snapshot was written to a folder.
    Restored,
    /// An attempt landed.
    Landed,
    /// A turn, setup, snapshot, teardown or landing failed.
    Problem,
    /// Planning started, or a task was changed.
    Planned,
    /// A check ended, or a landing's checks did.
    Checked,
    /// A tree was put up for review.
    ReviewRequested,
    /// A reviewer gave a verdict, or failed to.
    ReviewResolved,
    /// A person let something through that was not proven.
    Overridden,
    /// An attempt was rewound, or updated from its base.
    Reworked,
    /// An attempt changes files that another Flight or task changes too.
    CollisionWarning,
    /// A policy was set, played, paused or stopped, or acted.
    Supervision,
    /// A hard stop, a stuck Flight, a silent agent or a blocker.
    Escalation,
    /// An issue was linked to the Flight.
    Linked,
    /// That link was removed.
    Unlinked,
    /// Its mirror started, stopped, recovered, or found a conflict.
    Mirror,
    /// A pull request was pushed, opened, reviewed, commented on, closed or merged.
    PullRequest,
}
