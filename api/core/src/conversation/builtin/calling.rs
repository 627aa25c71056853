//! Carries out the model's tool calls: asks for permission where it must, and does nothing twice.

use flightdeck_adapters::agent::{Asked, Observation, Request};
use flightdeck_adapters::guard::Sandbox;
use flightdeck_adapters::model::ToolCall;
use flightdeck_adapters::runner::{Pace, RunState};
use flightdeck_adapters::tools::{Action, Edit, LONGEST_RESULT, Told, ToolError, clip};
use flightdeck_domain::RunId;
use flightdeck_domain::conversation::{Answer, Cursor, Permissions, Stage, Tool};
use flightdeck_domain::rule::check_host;
use flightdeck_kernel::{Origin, Result};
use futures::future::try_join_all;
use serde_json::{Map, Value};

use super::history::OpenCall;
use super::{Loop, discard_commands};
use crate::rule::ask_for_host;
use crate::text::whole_text;

const MOST_AT_ONCE: usize = 8;
const UNCERTAIN: &str =
    "Flightdeck restarted during this call, and did not repeat it. Check whether it took effect.";

/// What a call comes to.
pub(super) enum Job {
    Own(Action),
    Edit(Edit),
    Mcp(Map<String, Value>),
}

impl Job {
    /// Whether doing it again after a restart does no harm. A command is found by its run's id, not started again.
    fn can_be_taken_up(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Self::Own(ReadFile { .. } | ListDirectory { .. } | Grep { .. } | Bash { .. })
        )
    }
}

/// These need no permission and cannot disturb each other, so they run side by side.
/// Sub-agents take turns, so that a conversation has one model call under way, as the bound on a cap assumes.
fn only_looks(call: &ToolCall) -> bool {
    matches!(
        call.tool.parse(),
        Ok(Tool::ReadFile | Tool::ListDirectory | Tool::Grep)
    )
}

impl Loop<'_> {
    /// Takes one step with the first open call, and with those that can run beside it.
    pub(super) async fn attend_calls(&mut self) -> Result<()> {
        let count = self
            .history
            .open
            .iter()
            .take_while(|open| only_looks(&open.call))
            .count()
            .clamp(1, MOST_AT_ONCE);
        let mark = Value::from(self.history.open[0].position.0);
        let was_begun = self.at.run.cursor.driver == mark;
        let mut jobs = Vec::new();
        for open in &self.history.open[..count] {
            let job = self.job(&open.call).await;
            jobs.push(
                if was_begun && !job.as_ref().is_ok_and(Job::can_be_taken_up) {
                    Err(ToolError(UNCERTAIN.into()))
                } else {
                    job
                },
            );
        }

        let first = &self.history.open[0];
        if let Ok(job) = &jobs[0]
            && let Some(request) = self.request(first, job).await?
        {
            match self.history.answers.get(&request.request) {
                Some((Answer::Deny, reason)) => {
                    let reason =
                        whole_text(&self.at.core.texts, &reason.clone().unwrap_or_default())
                            .await?;
                    jobs[0] = Err(ToolError(
                        format!("The user denied this. {reason}").trim_end().into(),
                    ));
                }
                Some(_) => {}
                None if self.at.row.requests.prompts.is_empty() => {
                    return self.report(vec![Observation::Requested(request)]).await;
                }
                None => {
                    self.at.changed().await;
                    return Ok(());
                }
            }
        }

        if jobs.iter().flatten().any(|job| !job.can_be_taken_up()) {
            self.report_at(
                Cursor {
                    driver: mark,
                    ..self.at.run.cursor.clone()
                },
                Vec::new(),
            )
            .await?;
            if !self.at.refresh().await? || self.at.row.stage() != Some(Stage::Working) {
                return Ok(());
            }
        }
        let all = try_join_all(
            self.history
                .open
                .iter()
                .zip(jobs)
                .map(|(open, job)| self.finish(open, job)),
        );
        // An interrupt ends a command at the next step.
        let Some(results) = self.unless_disturbed(all).await? else {
            return self.report(self.unfinished_usage()).await;
        };
        self.report(results).await?;
        discard_commands(&self.at).await
    }

    pub(super) async fn job(&self, call: &ToolCall) -> Told<Job> {
        let tool = call
            .tool
            .parse()
            .ok()
            .filter(|tool| self.start.conduct.allows(*tool));
        if tool.is_none()
            && !self
                .servers
                .as_ref()
                .is_some_and(|servers| servers.has(&call.tool))
        {
            return Err(ToolError(format!(
                "The tool `{}` is not available in this conversation.",
                call.tool
            )));
        }
        let broken = |error| {
            ToolError(format!(
                "The arguments are not a JSON object: {error}. Nothing was done."
            ))
        };
        let secrets = self
            .at
            .revealing_secrets(&self.start)
            .await
            .map_err(|problem| ToolError(problem.to_string()))?;
        let input = ToolCall {
            arguments: secrets.unseal(&call.arguments),
            ..call.clone()
        }
        .input()
        .map_err(broken)?;
        let Some(tool) = tool else {
            return Ok(Job::Mcp(input));
        };
        Ok(match Action::read(tool, input)? {
            Action::WriteFile { path, content } => {
                Job::Edit(self.bench.plan_write(&path, &content).await?)
            }
            Action::EditFile {
                path,
                old_string,
                new_string,
                replace_all,
            } => {
                let all = replace_all.unwrap_or(false);
                Job::Edit(
                    self.bench
                        .plan_replacement(&path, &old_string, &new_string, all)
                        .await?,
                )
            }
            action => Job::Own(action),
        })
    }

    /// `None` when the conversation's permissions let the job go ahead.
    async fn request(
        &self,
        OpenCall { call, position }: &OpenCall,
        job: &Job,
    ) -> Result<Option<Request>> {
        let conduct = &self.start.conduct;
        // A read-only conversation has only the tools that it may use freely.
        let is_flightdecks = self
            .servers
            .as_ref()
            .is_some_and(|servers| servers.is_flightdecks(&call.tool));
        if only_looks(call) || is_flightdecks || conduct.never_asks() || conduct.is_read_only() {
            return Ok(None);
        }
        let (summary, asked) = match job {
            Job::Own(Action::Bash { command, .. }) => (
                command.clone(),
                Asked::Command {
                    line: command.clone(),
                    folder: Default::default(),
                },
            ),
            Job::Own(action) => (action.summary().to_owned(), Asked::Tool),
            Job::Mcp(_) => (call.arguments.clone(), Asked::Tool),
            Job::Edit(edit) => {
                let paths = vec![edit.path.clone()];
                if conduct.permissions == Permissions::Ask
                    && self.at.are_routine(&paths, &self.start.folder).await?
                {
                    return Ok(None);
                }
                (
                    edit.path.display().to_string(),
                    Asked::Edit {
                        patch: self.model.key.hide_in(&edit.patch()),
                        paths,
                    },
                )
            }
        };
        let tool = call.tool.clone();
        let input = call.arguments.clone();
        Ok(Some(Request {
            request: position.to_string(),
            tool,
            summary,
            input,
            asked,
        }))
    }

    async fn finish(
        &self,
        OpenCall { call, position }: &OpenCall,
        job: Told<Job>,
    ) -> Result<Observation> {
        let told = match job {
            Err(refusal) => Err(refusal),
            Ok(Job::Edit(edit)) => self.bench.apply(&edit).await,
            Ok(Job::Mcp(input)) => match &self.servers {
                Some(servers) => servers.call(&call.tool, input).await,
                None => Err(ToolError("No MCP server is connected.".into())),
            },
            Ok(Job::Own(Action::Bash { command, timeout })) => {
                self.run_command(
                    &format!("{}-{position}", self.at.run.id).into(),
                    &command,
                    timeout,
                )
                .await
            }
            Ok(Job::Own(Action::WebFetch { url })) if !self.may_fetch(&url).await? => {
                Err(ToolError(
                    "The sandbox does not allow that host. It works once the user has allowed it."
                        .into(),
                ))
            }
            Ok(Job::Own(Action::WebFetch { url })) => {
                flightdeck_adapters::tools::fetch(
                    &url,
                    &self.at.core.settings.limits.web_fetch_private_hosts,
                )
                .await
            }
            Ok(Job::Own(Action::SpawnSubagent { task })) => self.delegate(task).await?,
            Ok(Job::Own(action)) => self.bench.look(&action).await,
        };
        let (output, failed) = self.tell(told);
        Ok(Observation::ToolReturned {
            call: call.id.clone(),
            output,
            failed,
        })
    }

    /// The server itself fetches, outside any sandbox.
    async fn may_fetch(&self, url: &str) -> Result<bool> {
        if self.start.conduct.permissions != Permissions::Sandbox {
            return Ok(true);
        }
        let Some(address) = Sandbox::address_of(url).filter(|it| check_host(it).is_ok()) else {
            return Ok(false);
        };
        Ok(ask_for_host(
            &self.at.core.log,
            Origin::following(self.at.row.updated),
            self.at.id(),
            &address,
        )
        .await?
        .reply)
    }

    /// A result as the model gets it, and whether it failed. It takes about a quarter of a small window at most.
    pub(super) fn tell(&self, told: Told) -> (String, bool) {
        let (output, failed) =
            told.map_or_else(|ToolError(why)| (why, true), |output| (output, false));
        let output = clip(
            &self.model.key.hide_in(&output),
            LONGEST_RESULT.min(self.room() as usize),
        );
        (
            if output.trim().is_empty() {
                "[No output.]".into()
            } else {
                output
            },
            failed,
        )
    }

    async fn run_command(&self, run: &RunId, command: &str, timeout: Option<u64>) -> Told {
        self.bench.start_command(run, command, timeout).await?;
        let mut pace = Pace::default();
        loop {
            let status = self.at.host.runs().status(run).await?;
            if status.state != RunState::Running {
                return self.bench.command_result(run, &status).await;
            }
            pace.rest().await;
        }
    }
}
