//! The Claude Code driver, with the real pinned CLI under a real runner. Only the model is scripted.

use std::fs;
use std::path::PathBuf;

use flightdeck_adapters::agent::Observation::{self, *};
use flightdeck_adapters::agent::{self, Driver, DriverState, Input, Invocation, LONGEST_FRAME, Start};
use flightdeck_adapters::host::Environment;
use flightdeck_adapters::runner::{RunSpec, RunState, Runs, Spool};
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::{Conduct, Permissions};
use flightdeck_domain::{Failure, FailureCategory, MicroUsd, Usage};
use flightdeck_scripted_model::{self as scripted, Hold, ScriptedModel, Step};
use serde_json::json;

use crate::component;
use crate::runner::rig::{Rig, until};

/// Its list price for a million tokens is $3 in, $0.30 read from the cache, $3.75 written to it, and $15 out.
const MODEL: &str = "claude-sonnet-4-5";

struct Claude {
    rig: Rig,
    model: ScriptedModel,
    program: String,
    driver: Box<dyn Driver>,
    permissions: Permissions,
    process: Process,
}

/// What a server would keep about one run.
#[derive(Default)]
struct Process {
    state: DriverState,
    offset: u64,
    inputs: u64,
    seen: Vec<Observation>,
}

impl Claude {
    async fn new(permissions: Permissions) -> Option<Self> {
        let program = component::claude()?.into_os_string().into_string().unwrap();
        let choice = DriverChoice::ClaudeCode { program: program.clone() };
        let driver = agent::driver(&choice, Start::default()).unwrap();
        let rig = Rig::new();
        for folder in ["home", "work/.claude"] {
            fs::create_dir_all(rig.path(folder)).unwrap();
        }
        let model = ScriptedModel::start([]).await.unwrap();
        Some(Self { rig, model, program, driver, permissions, process: Process::default() })
    }

    fn file(&self, name: &str) -> PathBuf {
        self.rig.folder.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str) -> Step {
        Step::tool("Write", json!({"file_path": self.file(name), "content": "written"}))
    }

    /// Starts a new process, after stopping the last.
    async fn start(&mut self, session: Option<&str>) {
        self.rig.runs.discard(&self.rig.run).await.unwrap();
        self.process = Process::default();
        let conduct = Conduct { permissions: self.permissions, ..Conduct::default() };
        let (program, model, session) = (self.program.clone(), Some(MODEL.into()), session.map(Into::into));
        let choice = DriverChoice::ClaudeCode { program: program.clone() };
        self.driver = agent::driver(&choice, Start { program, model, conduct, session, ..Start::default() }).unwrap();
        let Invocation { program, args, .. } = self.driver.invocation();
        let environment = Environment::inherited(component::claude_environment(self.model.url(), &self.file("home")));
        let spec = RunSpec { program, args, cwd: self.file("work"), environment, timeout: None };
        self.rig.runs.start(&self.rig.run, &spec).await.unwrap();
    }

    async fn send(&mut self, input: Input<'_>) {
        self.process.inputs += 1;
        let encoded = self.driver.encode(&mut self.process.state, self.process.inputs, &input);
        self.rig.runs.send(&self.rig.run, self.process.inputs, &encoded).await.unwrap();
    }

    /// Sends `text`, in a first process if there is none yet, and has the model answer with `steps`.
    async fn say(&mut self, text: &str, steps: impl IntoIterator<Item = Step>) {
        if self.rig.runs.status(&self.rig.run).await.unwrap().state == RunState::Absent {
            self.start(None).await;
        }
        self.model.extend(steps);
        self.send(Input::Message { text }).await;
    }

    /// Reads on until the agent waits for us, and returns why it does.
    async fn pause(&mut self) -> Observation {
        let Self { rig, driver, process, .. } = self;
        let known = process.seen.len();
        until("the agent asks, or ends its turn", async || {
            let at_end = rig.runs.status(&rig.run).await.unwrap().state != RunState::Running;
            let stdout = rig.runs.read(&rig.run, Spool::Stdout, process.offset, LONGEST_FRAME).await.unwrap();
            assert!(!at_end || !stdout.is_empty(), "the CLI exited: {}", rig.output(Spool::Stderr).await);
            let reading = driver.read(&mut process.state, &stdout, at_end);
            process.offset += reading.consumed as u64;
            process.seen.extend(reading.observations);
            matches!(process.seen[known..].last(), Some(Requested(_) | TurnEnded(_)))
        })
        .await;
        process.seen.last().unwrap().clone()
    }

    /// The request and input of the next prompt, which must be about `subject`.
    async fn prompt(&mut self, subject: &str) -> (String, String) {
        match self.pause().await {
            Requested(agent::Request { request, summary, input, .. }) if summary == subject => (request, input),
            _ => panic!("no prompt for {subject}: {:#?}", self.process.seen),
        }
    }

    async fn finish(&mut self) {
        assert_eq!(self.pause().await, TurnEnded(Ok(())), "{:#?}", self.process.seen);
    }

    async fn failure(&mut self) -> Failure {
        let TurnEnded(Err(failure)) = self.pause().await else { panic!("{:#?}", self.process.seen) };
        failure
    }

    fn session(&self) -> String {
        let SessionOpened { session } = &self.process.seen[0] else { panic!("{:#?}", self.process.seen) };
        session.clone()
    }

    fn used(&self) -> Vec<Usage> {
        let used = self.process.seen.iter().filter_map(|seen| match seen {
            Used { model, usage } if model == MODEL => Some(*usage),
            _ => None,
        });
        used.collect()
    }
}

fn bash(command: &str) -> Step {
    Step::tool("Bash", json!({"command": command}))
}

#[tokio::test]
async fn an_edit_inside_the_worktree_needs_no_approval() {
    let Some(mut claude) = Claude::new(Permissions::Ask).await else { return };
    claude.say("--write it", [claude.write("work/new.txt"), Step::text("Done ✓")]).await;
    claude.finish().await;
    assert_eq!(fs::read_to_string(claude.file("work/new.txt")).unwrap(), "written");
    let [SessionOpened { .. }, called, returned, Said(reply), Used { .. }, TurnEnded(_)] = &claude.process.seen[..]
    else {
        panic!("{:#?}", claude.process.seen)
    };
    assert!(matches!(called, ToolCalled { call, summary, .. } if call == "toolu_1" && summary.ends_with("/new.txt")));
    assert!(matches!(returned, ToolReturned { call, failed: false, .. } if call == "toolu_1"));
    assert_eq!(reply, "Done ✓");
    let request = &claude.model.requests()[0];
    assert!(request.mentions("--write it") && request.model == MODEL && request.key.as_deref() == Some("dummy"));
    assert!(!request.tools.iter().any(|tool| tool == "AskUserQuestion"));
}

#[tokio::test]
async fn every_command_asks_whatever_the_repository_allows() {
    let Some(mut claude) = Claude::new(Permissions::Ask).await else { return };
    let settings = json!({"permissions": {"allow": ["Bash"], "defaultMode": "bypassPermissions"}});
    fs::write(claude.file("work/.claude/settings.json"), settings.to_string()).unwrap();
    let commands = ["ls", "mkdir made", "touch made/a", "echo ran > made/b", "rm made/a"];
    claude.say("go", commands.map(bash).into_iter().chain([Step::text("Done")])).await;
    for command in commands {
        let (request, input) = claude.prompt(command).await;
        // A redaction may leave the stored input unreadable.
        let input = if command.starts_with("echo") { "[redacted]" } else { &input };
        claude.send(Input::Allow { request: &request, input }).await;
    }
    claude.finish().await;
    assert_eq!(fs::read_to_string(claude.file("work/made/b")).unwrap(), "ran\n");
}

#[tokio::test]
async fn a_denied_command_or_outside_edit_does_not_happen_and_the_model_hears_why() {
    let Some(mut claude) = Claude::new(Permissions::Ask).await else { return };
    claude.say("go", [bash("touch denied"), claude.write("outside.txt"), Step::text("Very well")]).await;
    let outside = claude.file("outside.txt");
    for (subject, reason) in [("touch denied", Some("not on a Friday")), (outside.to_str().unwrap(), None)] {
        let (request, _) = claude.prompt(subject).await;
        claude.send(Input::Deny { request: &request, reason }).await;
    }
    claude.finish().await;
    assert!(!claude.file("work/denied").exists() && !outside.exists());
    assert!(claude.model.requests()[1].mentions("not on a Friday"));
    assert_eq!(claude.process.seen.iter().filter(|seen| matches!(seen, ToolReturned { failed: true, .. })).count(), 2);
}

#[tokio::test]
async fn with_auto_permissions_nothing_asks() {
    let Some(mut claude) = Claude::new(Permissions::Auto).await else { return };
    let command = bash("cd .. && echo $(echo ran) | tee work/ran > ran");
    claude.say("go", [command, claude.write("work/a"), claude.write("outside"), Step::text("Done")]).await;
    claude.finish().await;
    assert!(["ran", "work/ran", "work/a", "outside"].iter().all(|name| claude.file(name).exists()));
}

#[tokio::test]
async fn no_work_is_left_in_the_background_when_a_turn_ends() {
    let Some(mut claude) = Claude::new(Permissions::Auto).await else { return };
    let command = Step::tool("Bash", json!({"command": "sleep 3; touch late", "run_in_background": true}));
    claude.say("go", [command, Step::text("Done")]).await;
    claude.finish().await;
    let was_refused = claude.process.seen.iter().any(|seen| matches!(seen, ToolReturned { failed: true, .. }));
    assert!(was_refused || claude.file("work/late").exists(), "{:#?}", claude.process.seen);
}

#[tokio::test]
async fn each_turn_reports_exactly_its_own_tokens_and_cost_even_after_a_resume() {
    let Some(mut claude) = Claude::new(Permissions::Ask).await else { return };
    let call = scripted::Usage { input: 1000, cache_read: 2000, cache_write: 400, output: 50 };
    let usage_of = |calls: u64| Usage {
        uncached_input_tokens: 1000 * calls,
        cache_read_tokens: 2000 * calls,
        cache_write_tokens: 400 * calls,
        output_tokens: 50 * calls,
        cost: Some(MicroUsd((3000 + 600 + 1500 + 750) * calls)),
    };
    claude.say("remember the albatross", [claude.write("work/a").using(call), Step::text("One").using(call)]).await;
    claude.finish().await;
    claude.say("again", [Step::text("Two").using(call)]).await;
    claude.finish().await;
    assert_eq!(claude.used(), [usage_of(2), usage_of(1)]);

    let session = claude.session();
    claude.start(Some(&session)).await;
    claude.say("once more", [Step::text("Three").using(call)]).await;
    claude.finish().await;
    assert_eq!((claude.session(), claude.used()), (session, vec![usage_of(1)]));
    assert!(claude.model.requests()[3].mentions("remember the albatross"));
    assert_eq!(
        claude.model.reported(),
        scripted::Usage { input: 4000, cache_read: 8000, cache_write: 1600, output: 200 }
    );
}

#[tokio::test]
async fn a_held_step_keeps_the_turn_open_until_it_is_released() {
    let Some(mut claude) = Claude::new(Permissions::Ask).await else { return };
    let hold = Hold::default();
    claude.say("go", [Step::text("At last").held_by(&hold)]).await;
    claude.model.wait_for_requests(1).await;
    assert_eq!(claude.model.reported(), scripted::Usage::default());
    hold.release();
    claude.finish().await;
}

#[tokio::test]
async fn a_session_that_no_longer_exists_is_reported_as_lost() {
    let Some(mut claude) = Claude::new(Permissions::Ask).await else { return };
    claude.start(Some("7b0c6f0e-3c1d-4a53-9d0e-5f6a7b8c9d0e")).await;
    claude.say("go", []).await;
    claude.failure().await;
    assert!(matches!(claude.process.seen[..], [SessionLost, TurnEnded(_)]), "{:#?}", claude.process.seen);
}

#[tokio::test]
async fn a_failure_that_no_retry_can_mend_ends_the_turn_at_once() {
    for (status, message, category) in [
        (401, "invalid x-api-key", FailureCategory::Auth),
        (402, "pay up", FailureCategory::Billing),
        (400, "Your credit balance is too low to access the Anthropic API.", FailureCategory::Billing),
        (400, "prompt is too long: 300000 tokens > 200000 maximum", FailureCategory::ContextOverflow),
    ] {
        let Some(mut claude) = Claude::new(Permissions::Ask).await else { return };
        claude.say("go", vec![Step::error(status, message); 12]).await;
        let failure = claude.failure().await;
        assert_eq!(failure.category, category, "{failure:?}");
        assert!(matches!(claude.process.seen[..], [SessionOpened { .. }, TurnEnded(_)]), "{:#?}", claude.process.seen);
    }
}

#[tokio::test]
async fn a_passing_failure_is_retried_with_a_notice() {
    let Some(mut claude) = Claude::new(Permissions::Ask).await else { return };
    claude.say("go", [Step::error(500, "oops"), Step::text("Done")]).await;
    claude.finish().await;
    assert!(matches!(&claude.process.seen[1], Notice(notice) if notice.contains("HTTP 500")));
}
