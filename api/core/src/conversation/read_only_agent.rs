//! Opens the conversations of planners, reviewers and memory's curator, which read and report.
//!
//! The first two get a worktree each. So it sees exactly one tree whatever the builder does meanwhile, and even a `cmd:`
//! program, which nothing can keep from writing, cannot touch the result.

use flightdeck_adapters::environment_store::EnvironmentStore;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::{AgentChoice, DriverChoice};
use flightdeck_domain::conversation::{AgentPolicy, ConversationConfig, Home, Purpose, Workplace};
use flightdeck_domain::memory::brief::Brief;
use flightdeck_domain::profile::Profile;
use flightdeck_domain::worktree::{Owner, Recipe, Worktree, WorktreePlan};
use flightdeck_domain::{ConversationId, FlightId, HostId, ProjectId, Text, WorktreeId, boxed};
use flightdeck_kernel::log::UnitOfWork;
use flightdeck_kernel::{Result, id};

use super::open::open_with_message;
use crate::agent::choose_agent;
use crate::{Core, Settings};

const PLANNING: &str = "You are planning. Read enough of the code to split the work into tasks that other agents can do \
    on their own. Change nothing.";

const STUDYING: &str =
    "You keep the memory of a team of coding agents. Answer from the message alone.";

/// One that has passed every check, and has not been recorded yet.
pub struct ReadOnlyAgent {
    pub id: ConversationId,
    pub agent: AgentChoice,
    worktree: WorktreeId,
    conduct: AgentPolicy,
    purpose: Purpose,
    /// What it is told from memory.
    pub memory: Option<Brief>,
}

/// An agent that cannot be kept read-only is refused, unless it is the user's own program.
#[boxed]
pub async fn choose_reader(
    core: &Core,
    spec: &str,
    purpose: Purpose,
    host: &HostId,
    environment: &Environment,
) -> Result<ReadOnlyAgent> {
    let agent = choose_agent(core, spec, host, environment).await?;
    let reviewing = Profile::built_in_named("reviewer")
        .unwrap_or_default()
        .conduct(None);
    let conduct = match purpose {
        _ if matches!(agent.driver, DriverChoice::Command { .. }) => AgentPolicy::default(),
        Purpose::Review | Purpose::Role => reviewing,
        Purpose::Plan => AgentPolicy {
            profile: None,
            instructions: Some(PLANNING.into()),
            ..reviewing
        },
        Purpose::Study => AgentPolicy {
            profile: None,
            instructions: Some(STUDYING.into()),
            ..reviewing
        },
    };
    conduct.check(&agent)?;
    Ok(ReadOnlyAgent {
        id: id::fresh(),
        agent,
        worktree: id::fresh(),
        conduct,
        purpose,
        memory: None,
    })
}

/// To be called before it is opened, since it may start as soon as that commits.
#[boxed]
pub async fn equip_reader(
    environment_store: &EnvironmentStore,
    reader: &ReadOnlyAgent,
    environment: &Environment,
) -> Result<()> {
    Ok(environment_store
        .add(reader.worktree.as_str(), environment)
        .await?)
}

/// `plan` says what it reads. It gets no copied files, no setup and no MCP servers.
#[boxed]
pub async fn open_reader(
    unit: &mut UnitOfWork,
    settings: &Settings,
    ReadOnlyAgent {
        id,
        agent,
        worktree,
        conduct,
        purpose,
        memory,
    }: ReadOnlyAgent,
    (flight, plan): (&FlightId, WorktreePlan),
    title: Text,
    brief: Text,
) -> Result<()> {
    let owner = Owner::Conversation {
        conversation: id.clone(),
    };
    let plan = WorktreePlan {
        branch: owner.branch(),
        owner,
        recipe: Recipe::default(),
        gate: None,
        ..plan.at_home()
    };
    let project = plan.project.clone();
    let host = plan.host.clone();
    unit.open::<Worktree>(&worktree, Some(flight), plan).await?;
    let home = Home::Own {
        short_id: unit.short_id(&id).await?,
        title,
        workplace: Workplace::Worktree(worktree),
    };
    let terms = ConversationConfig {
        home,
        project,
        host,
        agent,
        conduct,
        mcp: Vec::new(),
        lineage: None,
        purpose: Some(purpose),
    };
    open_with_message(unit, settings, &id, Some(flight), terms, (memory, brief)).await
}

/// The curator works in a folder that is no project's. `project` is the one that its cost is put down to.
#[boxed]
pub async fn open_curator(
    unit: &mut UnitOfWork,
    settings: &Settings,
    ReadOnlyAgent {
        id,
        agent,
        conduct,
        purpose,
        ..
    }: ReadOnlyAgent,
    (project, host, folder): (ProjectId, HostId, String),
    title: Text,
    question: Text,
) -> Result<()> {
    let home = Home::Own {
        short_id: unit.short_id(&id).await?,
        title,
        workplace: Workplace::Folder(folder),
    };
    let terms = ConversationConfig {
        home,
        project,
        host,
        agent,
        conduct,
        mcp: Vec::new(),
        lineage: None,
        purpose: Some(purpose),
    };
    open_with_message(unit, settings, &id, None, terms, (None, question)).await
}
