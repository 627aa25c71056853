//! The verbs. Each translates its arguments into requests, waits for their effect, and reports it.

mod agent;
mod archive;
mod attention;
mod budget;
mod chat;
mod check;
mod comment;
mod compare;
mod conversation;
mod cost;
mod delete;
mod demo;
mod diff;
mod doctor;
mod events;
mod flight;
mod forge;
mod gc;
mod host;
mod import;
mod inbox;
mod init;
mod issue;
mod land;
mod launch;
mod log;
mod logs;
mod mcp;
mod memory;
mod mirror;
mod open;
mod plan;
mod pr;
mod printing;
mod profile;
mod project;
mod relay;
mod review;
mod rework;
mod rule;
pub mod server;
mod session;
mod show;
mod subject;
mod supervise;
mod sync;
mod task;
mod team;
mod token;
mod turn;
mod verdict;
mod webhook;
mod why;
mod worker;
mod workspace;

use clap::CommandFactory;

use self::subject::{Either, OneFlight, Target, Waiting, warn_about, warn_about_work};
use crate::arguments::{Arguments, Globals};
use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Launch a Flight, and follow it until its attempts and their checks settle. Exits 1 if none reached review
    Run(launch::Run),
    /// Talk with one agent, and print its reply. On a terminal, go on until Ctrl-D
    Chat(chat::Chat),
    /// Record a Flight as a draft, to launch later
    Create(flight::Create),
    /// Launch a draft, or add attempts to a Flight, and follow them
    Launch(launch::Launch),
    /// Change a Flight's title, objective or priority
    Edit(flight::Edit),
    /// List Flights, those that need you first
    List(flight::List),
    /// List all that waits for you: requests, questions, results to review, and failures
    Attention(attention::Attention),
    /// Take an item off that list
    Ack(attention::Ack),
    /// Take an item off that list for a while
    Snooze(attention::Snooze),
    /// Show a Flight with its attempts and timeline, one attempt, or a conversation
    Show(show::Show),
    /// Tell a Flight's history event by event, with each change of status
    Replay(events::Replay),
    /// Trace a landed commit, or a line, to its prompt, agent, evidence, cost and acceptance
    Why(why::Why),
    /// Follow a Flight, an attempt or a conversation until it settles
    Watch(show::Subject),
    /// Delete a Flight: stop its agents, snapshot their work and remove their worktrees
    Delete(delete::Delete),
    /// Show what an attempt or a conversation changed. Piped, the output suits `git apply`
    Diff(diff::Diff),
    /// Show the transcript of an attempt or a conversation
    Logs(logs::Logs),
    /// Give an agent another turn, and wait for it to end
    Send(turn::Send),
    /// Answer an agent's request for permission
    Answer(turn::Reply),
    /// Reply to an agent's questions
    Reply(turn::Replies),
    /// List, add and remove the rules that let commands go ahead, and let the sandbox reach hosts
    #[command(subcommand)]
    Rule(rule::Rule),
    /// End an agent's running turn. Its work, its session and any waiting messages remain
    Interrupt(Either),
    /// Change an agent's model or permissions, from its next turn on
    Change(conversation::Change),
    /// Put a question to a read-only copy of an agent's session, which itself stays as it was
    Aside(chat::Aside),
    /// Stop a conversation's agent, and remove its worktree. Its work stays in a snapshot
    Discard(conversation::Discard),
    /// Run an attempt's checks on what it holds now. Exits 1 if one does not pass
    Check(check::Check),
    /// Have an attempt reviewed, retry its review, or override that. Exits 1 unless it is let through
    Review(review::Review),
    /// Hand an attempt's failed checks and its reviewers' findings to its agent, and wait for that turn
    Fix(review::Fix),
    /// Rank a Flight's attempts by their evidence, and say why
    Compare(compare::Compare),
    /// Comment on lines of an attempt, and send the comments to its agent together
    #[command(subcommand)]
    Comment(comment::Comment),
    /// List the turns that an attempt can be rewound to, or forked at
    Turns(Target),
    /// Take an attempt's files and its agent's memory back to the end of a turn
    Rewind(rework::Rewind),
    /// Start a new attempt from one turn of another
    Fork(rework::Fork),
    /// Merge an attempt's base branch into it, and have its agent resolve any conflicts
    Update(rework::Update),
    /// Have an agent plan a Flight, apply a plan, or show it
    #[command(subcommand)]
    Plan(plan::Plan),
    /// Edit, assign and launch the tasks of a plan
    #[command(subcommand)]
    Task(task::Task),
    /// Have a Flight carry out its plan task by task, on an integration branch
    Cooperate(plan::Cooperate),
    /// Let a Flight run by itself within bounds, and play, pause or stop that
    #[command(subcommand)]
    Supervise(supervise::Supervise),
    /// Read and post a Flight's coordination messages. Agents can too
    #[command(subcommand)]
    Inbox(inbox::Inbox),
    /// Keep a board of issues, and start work from them
    #[command(subcommand)]
    Issue(issue::Issue),
    /// Add, change and list the roles of the project's team
    #[command(subcommand)]
    Role(team::role::Role),
    /// Give a role a message, wait for its answer, and print that
    Ask(team::Ask),
    /// Read and post to the project's chat, call roles, and keep task records. Roles can too
    #[command(subcommand)]
    Team(team::Team),
    /// List the commits that roles hand on, fetch their artifacts, and adopt one to land it
    #[command(subcommand)]
    Delivery(team::delivery::Delivery),
    /// Have Flightdeck post in the project's chat, or call a role, at set times
    #[command(subcommand)]
    Reminder(team::reminder::Reminder),
    /// Start, ask and stop long-lived agents
    #[command(subcommand)]
    Peer(team::peer::Peer),
    /// List the machines that agents can run on, add one by SSH, and look at their files
    #[command(subcommand)]
    Host(host::Host),
    /// Join the server at FLIGHTDECK_URL as a host. FLIGHTDECK_TOKEN is the worker's, or an admin's to enrol it with
    Worker(worker::Worker),
    /// Keep parts of the project's folder the same as a folder on another host
    #[command(subcommand)]
    Sync(sync::Sync),
    /// Join this terminal to one of Flightdeck's, or to a new one in an attempt's worktree
    Attach(workspace::attach::Attach),
    /// Start, list, type into and kill terminals that outlive the server
    #[command(subcommand)]
    Terminal(workspace::terminals::Terminal),
    /// Keep layouts of terminals, conversations and files, for the dashboard
    #[command(subcommand)]
    Workspace(workspace::Workspace),
    /// List models, and their aliases
    Models(team::peer::Models),
    /// Search what earlier work has left, and see what agents are told of it
    #[command(subcommand)]
    Memory(memory::Memory),
    /// List, add, pin and retire what holds beyond one Flight
    #[command(subcommand)]
    Pattern(memory::pattern::Pattern),
    /// Read and write the project's notes in .agents/memory
    #[command(subcommand)]
    Note(memory::note::Note),
    /// For an agent: say in one line how its work goes
    Progress {
        /// Up to 500 characters
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Connect repositories on GitHub, Gitea or Forgejo, and launch Flights by a label
    #[command(subcommand)]
    Forge(forge::Forge),
    /// Keep a Flight's tasks the same as issues on a forge
    #[command(subcommand)]
    Mirror(mirror::Mirror),
    /// Open and follow draft pull requests
    #[command(subcommand)]
    Pr(pr::Pr),
    /// Take an attempt's work if it is proven, and remove its worktree. A task's is then integrated
    Accept(verdict::Accept),
    /// Turn an attempt down, and remove its worktree. Its work stays in a snapshot
    Reject(verdict::Reject),
    /// Stop an attempt's agent, and remove its worktree. Its work stays in a snapshot
    Cancel(Target),
    /// Take up an interrupted, failed, rejected, or accepted but unlanded attempt again, or a conversation
    Resume(turn::Resume),
    /// Start afresh with another agent, in place of a failed, interrupted or cancelled attempt
    Reassign(launch::Reassign),
    /// Put an accepted attempt, a cooperative Flight or a conversation's worktree on its base branch, as one commit
    Land(land::Land),
    /// Write the latest snapshot of an attempt or a conversation to a new folder, even after its Flight was deleted
    Restore(verdict::Restore),
    /// Try again to remove a closed attempt's worktree that had to be kept
    Clean(Target),
    /// List the agents that Flightdeck can drive, set one up, or test it
    #[command(subcommand)]
    Agent(agent::Agent),
    /// List the sessions that Claude Code and Codex keep, to go on with one here
    #[command(subcommand)]
    Session(session::Session),
    /// Serve Flightdeck's MCP tools on stdin and stdout. With a verb, list, probe and trust the servers that agents are given
    Mcp {
        #[command(subcommand)]
        verb: Option<mcp::Mcp>,
    },
    /// List conversations
    #[command(subcommand)]
    Conversation(conversation::Conversation),
    /// List, make and delete profiles, which say how an agent behaves
    #[command(subcommand)]
    Profile(profile::Profile),
    /// Show what was spent, by day, attempt, Flight, project, agent, provider or model
    Cost(cost::Cost),
    /// Limit what agents may spend
    #[command(subcommand)]
    Cap(budget::Cap),
    /// Set your own prices for models, or update the price table
    #[command(subcommand)]
    Price(budget::Price),
    /// Make, list and revoke tokens for the API
    #[command(subcommand)]
    Token(token::Token),
    /// Have events posted to other programs
    #[command(subcommand)]
    Webhook(webhook::Webhook),
    /// List projects, or say where one has moved to
    #[command(subcommand)]
    Project(project::Project),
    /// Read, verify, export, back up, redact or rebuild the event log
    #[command(subcommand)]
    Log(log::Log),
    /// Open the dashboard in a browser, with a link that signs it in once
    Open(open::Open),
    /// Race three scripts on a sample repository, check and rank their results, and land the winner
    Demo(demo::Demo),
    /// Propose a flightdeck.toml from what the repository holds
    Init(init::Init),
    /// List the space that can be reclaimed, or reclaim it. Unlanded work is taken only if you ask
    Gc(gc::Gc),
    /// Check git, the settings, the server, the guard, the repository and the agents, and run the checks on a stage
    Doctor(doctor::Doctor),
    /// Show each setting, and where its value comes from
    Config,
    /// Run the server in the foreground. Other commands start one in the background when none runs
    Serve(server::Serve),
    /// End this machine's server. Agents keep running, and the next server takes them up
    Stop,
    /// Print a completion script for a shell
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
}

impl Verb {
    pub async fn run(self, globals: &Globals) -> Outcome {
        match self {
            Self::Run(it) => it.run(globals).await,
            Self::Create(it) => it.run(globals).await,
            Self::Launch(it) => it.run(globals).await,
            Self::Edit(it) => it.run(globals).await,
            Self::List(it) => it.run(globals).await,
            Self::Show(it) => it.run(globals).await,
            Self::Replay(it) => it.run(globals).await,
            Self::Why(it) => it.run(globals).await,
            Self::Watch(it) => it.watch(globals).await,
            Self::Delete(it) => it.run(globals).await,
            Self::Diff(it) => it.run(globals).await,
            Self::Logs(it) => it.run(globals).await,
            Self::Send(it) => it.run(globals).await,
            Self::Answer(it) => it.run(globals).await,
            Self::Reply(it) => it.run(globals).await,
            Self::Rule(it) => it.run(globals).await,
            Self::Chat(it) => it.run(globals).await,
            Self::Change(it) => it.run(globals).await,
            Self::Aside(it) => it.run(globals).await,
            Self::Discard(it) => it.run(globals).await,
            Self::Conversation(it) => it.run(globals).await,
            Self::Profile(it) => it.run(globals).await,
            Self::Attention(it) => it.run(globals).await,
            Self::Ack(it) => it.run(globals).await,
            Self::Snooze(it) => it.run(globals).await,
            Self::Interrupt(it) => conversation::interrupt(&it, globals).await,
            Self::Check(it) => it.run(globals).await,
            Self::Review(it) => it.run(globals).await,
            Self::Fix(it) => it.run(globals).await,
            Self::Compare(it) => it.run(globals).await,
            Self::Comment(it) => it.run(globals).await,
            Self::Rewind(it) => it.run(globals).await,
            Self::Fork(it) => it.run(globals).await,
            Self::Update(it) => it.run(globals).await,
            Self::Plan(it) => it.run(globals).await,
            Self::Task(it) => it.run(globals).await,
            Self::Cooperate(it) => it.run(globals).await,
            Self::Supervise(it) => it.run(globals).await,
            Self::Inbox(it) => it.run(globals).await,
            Self::Issue(it) => it.run(globals).await,
            Self::Forge(it) => it.run(globals).await,
            Self::Mirror(it) => it.run(globals).await,
            Self::Pr(it) => it.run(globals).await,
            Self::Turns(it) => rework::turns(&it, globals).await,
            Self::Accept(it) => it.run(globals).await,
            Self::Reject(it) => it.run(globals).await,
            Self::Cancel(it) => verdict::cancel(&it, globals).await,
            Self::Resume(it) => it.run(globals).await,
            Self::Reassign(it) => it.run(globals).await,
            Self::Land(it) => it.run(globals).await,
            Self::Restore(it) => it.run(globals).await,
            Self::Clean(it) => verdict::clean(&it, globals).await,
            Self::Agent(it) => it.run(globals).await,
            Self::Session(it) => it.run(globals).await,
            Self::Mcp { verb: Some(it) } => it.run(globals).await,
            Self::Mcp { verb: None } => relay::serve(globals).await,
            Self::Role(it) => it.run(globals).await,
            Self::Ask(it) => it.run(globals).await,
            Self::Team(it) => it.run(globals).await,
            Self::Delivery(it) => it.run(globals).await,
            Self::Reminder(it) => it.run(globals).await,
            Self::Peer(it) => it.run(globals).await,
            Self::Host(it) => it.run(globals).await,
            Self::Worker(it) => it.run(globals).await,
            Self::Sync(it) => it.run(globals).await,
            Self::Attach(it) => it.run(globals).await,
            Self::Terminal(it) => it.run(globals).await,
            Self::Workspace(it) => it.run(globals).await,
            Self::Models(it) => it.run(globals).await,
            Self::Memory(it) => it.run(globals).await,
            Self::Pattern(it) => it.run(globals).await,
            Self::Note(it) => it.run(globals).await,
            Self::Progress { text } => conversation::progress(text, globals).await,
            Self::Cost(it) => it.run(globals).await,
            Self::Cap(it) => it.run(globals).await,
            Self::Price(it) => it.run(globals).await,
            Self::Token(it) => it.run(globals).await,
            Self::Webhook(it) => it.run(globals).await,
            Self::Project(it) => it.run(globals).await,
            Self::Log(it) => it.run(globals).await,
            Self::Open(it) => it.run(globals).await,
            Self::Demo(it) => it.run(globals).await,
            Self::Init(it) => it.run(globals),
            Self::Gc(it) => it.run(globals).await,
            Self::Doctor(it) => it.run(globals).await,
            Self::Config => server::config(globals),
            Self::Serve(it) => it.run(globals).await,
            Self::Stop => server::stop(globals).await,
            Self::Completions { shell } => completions(shell, globals),
        }
    }
}

fn completions(shell: clap_complete::Shell, globals: &Globals) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "flightdeck", &mut script);
    let script = String::from_utf8_lossy(&script);
    globals.report(&serde_json::json!({ "script": script }), || {
        script.trim_end().to_owned()
    })
}
