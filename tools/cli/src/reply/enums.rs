//! The API's enums that a reply may have a new value of. Such a value is shown as it came.

/// Each enum's `as_ref` and `from` use the API's spelling, such as `TIMED_OUT`. As an argument it is `timed-out`.
macro_rules! enums {
    ($($name:ident { $($(#[$about:meta])* $value:ident),+ $(,)? })+) => {$(
        #[derive(Clone, PartialEq, clap::ValueEnum, cynic::Enum, strum::AsRefStr)]
        #[cynic(schema_module = "crate::schema", non_exhaustive)]
        #[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
        pub enum $name {
            $($(#[$about])* $value,)+
            /// A value that a newer server has.
            #[cynic(fallback)]
            #[strum(transparent)]
            #[value(skip)]
            Unlisted(String),
        }

        impl From<String> for $name {
            fn from(name: String) -> Self {
                [$(Self::$value),+].into_iter().find(|value| value.as_ref() == name).unwrap_or(Self::Unlisted(name))
            }
        }
    )+};
}

enums! {
    AgentTool { ReadFile, ListDirectory, Grep, WriteFile, EditFile, Bash, WebFetch, SpawnSubagent }
    AttemptAction {
        Send, Accept, Reject, Cancel, Resume, Reassign, Check, Review, Rewind, Fork, Update, Land, PrOpen, Restore, Clean,
    }
    AttentionKind {
        Permission, Edit, Questions, Review, Failed, Interrupted, LandingFailed, WorktreeKept, CheckoutChanged,
        CheckCannotRun, Silent, Supervision, ReadyToLand, Message, Mirror, PullRequest,
    }
    AttentionState { Open, Snoozed, Acknowledged }
    AuthorKind { User, Role, Platform }
    Availability { Ready, Busy, Disabled, Removed, SignedOut, OutOfQuota, Unusable }
    BriefLineKind { Pattern, Pitfall, Lesson, Summary, Note }
    CallKind { Post, Consult, Direct, Handoff, Transfer, Reminder, Return }
    CallNews { Ended, Blocked, Overdue }
    CallState { Queued, Running, Waiting, Succeeded, Failed, Cancelled }
    CapState { Ok, Warning, Reached, Overridden }
    Capability {
        Steer, Interrupt, Resume, AskPermission, ApproveEdits, AskQuestions, ReadOnly, LimitTools, Instructions, Mcp,
        SideQuestions, ExactTokens, Effort,
    }
    CellOutcome { Passed, Failed, NotApplicable }
    ChangeKind { Added, Modified, Deleted, Renamed }
    CheckOutcome { Passed, Failed, TimedOut, Void, Error }
    CheckState { Unchecked, Pending, Running, Passed, Failed, Stale }
    CiState { Passed, Unknown, Pending, Failed }
    Effort { Low, Medium, High }
    EntryType { File, Folder, Symlink, Other }
    EvidenceKind { Conflicts, Checks, Rules, Tests, HiddenTests, Dependencies, Secrets, Review }
    EvidenceState { Missing, Running, Passed, Flaky, Failed, NeedsPerson, Error, Overridden }
    FailureCategory { Auth, Billing, RateLimit, ContextOverflow, Timeout, ServerError, NotInstalled, Unknown }
    FlightOutcome { Open, Succeeded, Failed, Cancelled }
    ForgeKind {
        /// GitHub or GitHub Enterprise
        Github,
        /// Gitea or Forgejo
        #[value(alias = "forgejo")]
        Gitea,
    }
    GarbageKind { Snapshots, Terminal, Replica, SyncStore }
    GateState { Off, Pending, Running, Passed, ChangesRequested, Blocked, Error, Overridden, Stale }
    HostKind { Server, Ssh, Worker }
    IntegrationState { Open, Integrating, NeedsAttention, Ready, Landing, Landed }
    IssueStatus { Backlog, UpNext, Todo, InProgress, Blocked, NeedsHuman, InReview, Qa, Done }
    McpHealth { Connected, Failed, NotProbed }
    McpScope { Global, Local, Project }
    McpStatus { Active, Disabled, Untrusted, Changed, Shadowed }
    McpTransport { Stdio, Http }
    MemoryKind { Flight, Conversation, Manual, Feedback }
    MessageKind { Instruction, Question, Answer, Blocker, Finding, Handoff, Artifact }
    MessageState { Queued, Delivered, Acknowledged, Failed, Archived }
    MilestoneState { Pending, Active, Done, Failed }
    MirrorField { Title, State, Labels, Milestone }
    MirrorSide { Local, Host }
    MirrorState { InSync, Pending, Degraded, Failing, Stopped }
    MirroredIssueState { InSync, Pending, Deleted, Transferred, Refused }
    OnRateLimit { Fail, Wait, Fallback }
    PaneKind { Terminal, Conversation, File }
    PatternCategory { Architecture, Convention, Preference, Pitfall, Decision, Environment, Procedure, Personal, Other }
    PlanFlawKind { MissingAssignment, MissingOwnedPaths, OwnershipConflict }
    PolicyActionKind {
        Continue, RecoverAttempt, ResolveConflict, ReviewRemediation, RunChecks, RetryReview, AcceptReviewPass,
        LaunchReadyTask,
    }
    PullRequestReview { None, Approved, ChangesRequested }
    PullRequestState { Pending, Open, Closed, Merged }
    RankingBasis { Run, Read, Nothing }
    Readiness { Ready, Unverified, LoginRequired, MissingKey, NotInstalled, Broken }
    RecipientKind { Flight, User, Role, Task, Attempt, Conversation }
    Remedy { Wait, Check, Review, Fix, ResolveConflicts, Confirm }
    RequestKind { Tool, Host, Edit, Questions }
    ReviewVerdict { Pass, ChangesRequested, Blocked }
    RoleKind { Member, Peer, OneOff }
    RoleTemplate { Manager, Planner, Developer, Reviewer, Tester }
    RuleKind { Command, Host }
    RuleScope {
        /// Every agent of this Flight
        Flight,
        /// Every agent in this project, from now on
        Project,
    }
    SearchKind { Lesson, Memory, Manual, Feedback, Pattern, Note, Flight, Issue, Prompt, Reply, Message }
    Severity { Info, Warning, Error }
    StopCause { Cost, Time, NotAllowed, Retries, Rounds, ReviewerRetries, ActionFailed, NeedsPerson }
    SupervisionMode {
        /// You launch, retry and accept
        Assisted,
        /// As `flightdeck supervise default` says
        #[value(name = "default")]
        SettingsDefault,
        /// Within the bounds below, which start from the default ones
        Yolo,
    }
    SupervisionState { Idle, Running, Paused, Stopped, NeedsAttention, Completed }
    SyncSide {
        /// The project's own folder
        Home,
        /// The other one
        Away,
    }
    TaskRole { Builder, Scout, Reviewer, Coordinator }
    TaskState { Blocked, Ready, Failed, Closed, Interrupted, Running, Review, Conflicted, Integrating, Integrated }
    TaskType { Implementation, Testing, Review, Validation, Research, Refactor, Documentation }
    TerminalState { Starting, Running, Ended }
    TestChange { Untouched, Added, Extended, Weakened }
    TestVerdict { Weakened, Vanished, Skipped, Broken, Changed, Flaky, Fixed, Telling, NewFailing, FailingAlready, New }
    TimelineKind {
        Created, Edited, Launched, Handoff, Message, TurnStarted, TurnEnded, PermissionRequested, PermissionAnswered,
        Accepted, Rejected, Cancelled, Resumed, WorktreeRemoved, Restored, Landed, Problem, Planned, Checked,
        ReviewRequested, ReviewResolved, Overridden, Reworked, CollisionWarning, Supervision, Escalation, Linked,
        Unlinked, Mirror, PullRequest,
    }
    ToolPosture { ApprovalGated, AllowInProject }
    TranscriptEntryKind {
        UserMessage, AgentMessage, Stdout, Stderr, Thought, ToolCall, ToolResult, PermissionRequest, PermissionAnswer,
        Notice, TurnEnd,
    }
    TurnOutcome { Completed, Failed, Interrupted, Stopped }
    WebhookState { Active, Failing, Paused, Removed }
    Weekday { Mon, Tue, Wed, Thu, Fri, Sat, Sun }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_printed_as_it_came_even_if_it_is_new() {
        for name in ["TIMED_OUT", "POSTPONED"] {
            let outcome: CheckOutcome = serde_json::from_value(json!(name)).unwrap();
            assert!(outcome == CheckOutcome::from(name.to_owned()));
            assert_eq!((outcome.as_ref(), json!(outcome)), (name, json!(name)));
        }
    }
}
