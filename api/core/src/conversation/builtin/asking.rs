//! Gets the model's next reply, through its endpoint's passing faults, and turns it into observations.

use std::time::Instant;

use flightdeck_adapters::agent::Observation;
use flightdeck_adapters::model::{Message, ModelError, Reply, Request, ToolCall, UnfinishedUsage};
use flightdeck_adapters::tools;
use flightdeck_adapters::tools::Action;
use flightdeck_domain::conversation::{ContextFill, Conversation, Quota, Stage, Tool};
use flightdeck_domain::{Failure, FailureCategory, Usage};
use flightdeck_kernel::{Result, clock};

use super::{Loop, compaction};

const MOST_ROUNDS: u32 = 200;
const MOST_BROKEN_REPLIES: usize = 3;

pub(super) type Asked = std::result::Result<Reply, ModelError>;

fn give_up(message: String) -> Vec<Observation> {
    vec![Observation::TurnEnded(Err(Failure::of_agent(
        FailureCategory::Unknown,
        message,
    )))]
}

/// Ends the turn. The time of a reset comes first, so that whoever acts on the failure finds it.
pub(super) fn fail(error: ModelError) -> Vec<Observation> {
    let reset = error
        .retry_after
        .filter(|_| error.category == FailureCategory::RateLimit);
    let quota = reset.map(|wait| Quota {
        used_percent: Some(100),
        resets_at: Some(clock::now() + wait),
    });
    quota
        .map(Observation::Quota)
        .into_iter()
        .chain([Observation::TurnEnded(Err(error.into()))])
        .collect()
}

impl Loop<'_> {
    pub(super) async fn next_reply(&self) -> Result<Vec<Observation>> {
        if self.history.rounds >= MOST_ROUNDS {
            return Ok(give_up(format!(
                "the model was still calling tools after {MOST_ROUNDS} rounds"
            )));
        }
        if self.history.broken_replies() >= MOST_BROKEN_REPLIES {
            return Ok(give_up(format!(
                "the model's tool arguments were broken {MOST_BROKEN_REPLIES} times in a row"
            )));
        }
        // Just after a compaction there is no reply to summarise, so two cannot follow each other.
        let messages = &self.history.messages;
        let can_compact = messages
            .iter()
            .any(|message| matches!(message, Message::Assistant { .. }));
        if can_compact && self.is_nearly_full() {
            return self.compact().await;
        }

        let own = tools::ALL
            .into_iter()
            .filter(|tool| self.start.conduct.allows(*tool))
            .map(tools::spec);
        let tools: Vec<_> = own
            .chain(self.servers.iter().flat_map(|servers| servers.specs()))
            .collect();
        let show = |text| {
            self.at
                .core
                .live
                .show(&self.at.id(), self.at.core.log.known.mask(text))
        };
        match self
            .ask(
                &Request {
                    system: &self.system,
                    messages,
                    tools: &tools,
                },
                &show,
            )
            .await?
        {
            Ok(reply) => Ok(self.observe(reply)),
            Err(error) if can_compact && error.category == FailureCategory::ContextOverflow => {
                self.compact().await
            }
            Err(error) if error.is_about_thinking && self.history.has_thinking() => {
                let notice = "The endpoint no longer takes the model's earlier thinking, so it goes on without that.";
                Ok(vec![
                    Observation::ThinkingDropped,
                    Observation::Notice(notice.into()),
                ])
            }
            Err(error) => Ok(fail(error)),
        }
    }

    /// Tries again for as long as the error and the limit on stalls allow. Once the turn has ended it waits to be dropped.
    pub(super) async fn ask(
        &self,
        request: &Request<'_>,
        show: &(dyn Fn(String) + Sync),
    ) -> Result<Asked> {
        let began = Instant::now();
        let patience = self.at.core.settings.limits.stall_timeout;
        let mut retries = 0;
        loop {
            let error = match self.model.ask(request, show).await {
                Ok(reply) => return Ok(Ok(reply)),
                Err(error) => error,
            };
            self.report(self.unfinished_usage()).await?;
            // What that has cost may have reached a cap.
            if self
                .at
                .core
                .log
                .row::<Conversation>(&self.at.id())
                .await?
                .stage()
                != Some(Stage::Working)
            {
                return std::future::pending().await;
            }
            // The first retry does not count the time that a long reply took before it was cut.
            let spent = if retries == 0 {
                Default::default()
            } else {
                began.elapsed()
            };
            let Some(wait) = error.wait(retries).filter(|wait| spent + *wait < patience) else {
                return Ok(Err(error));
            };
            show(String::new());
            let notice = format!(
                "Trying again in {:.1} seconds: {}",
                wait.as_secs_f32(),
                error.message
            );
            self.report(vec![Observation::Retrying {
                category: Some(error.category),
                notice,
            }])
            .await?;
            tokio::time::sleep(wait).await;
            retries += 1;
        }
    }

    pub(super) fn used(&self, reply: &Reply) -> Vec<Observation> {
        let guess = if reply.usage.is_some() {
            Usage::default()
        } else {
            reply.guess
        };
        self.spent(UnfinishedUsage {
            reported: reply.usage,
            guess,
        })
    }

    /// What the last call has cost, if it was cut or dropped.
    pub(super) fn unfinished_usage(&self) -> Vec<Observation> {
        self.model
            .take_outlay()
            .map(|unfinished_usage| self.spent(unfinished_usage))
            .unwrap_or_default()
    }

    fn spent(&self, UnfinishedUsage { reported, guess }: UnfinishedUsage) -> Vec<Observation> {
        let model = || self.model.name.clone();
        let rest = (guess != Usage::default()).then(|| Observation::Uncounted {
            model: model(),
            guess: Some(guess),
        });
        reported
            .map(|usage| Observation::Used {
                model: model(),
                usage,
            })
            .into_iter()
            .chain(rest)
            .collect()
    }

    fn observe(&self, reply: Reply) -> Vec<Observation> {
        let mut seen = Vec::new();
        seen.extend(
            (!reply.thought.trim().is_empty()).then(|| Observation::Thought(reply.thought.clone())),
        );
        seen.extend(
            reply
                .thinking
                .iter()
                .map(|block| Observation::ThinkingKept(block.to_string())),
        );
        seen.extend((!reply.text.trim().is_empty()).then(|| Observation::Said(reply.text.clone())));
        for (index, call) in reply.calls.iter().enumerate() {
            seen.push(Observation::ToolCalled {
                call: self.id_for(call, &reply.calls[..index]),
                tool: call.tool.clone(),
                summary: summary(call).unwrap_or_default(),
                input: call.arguments.clone(),
            });
        }
        if reply.truncated && !reply.calls.is_empty() {
            seen.push(Observation::Notice(
                "The reply reached the model's limit on output, and is unfinished.".into(),
            ));
        }
        if reply.usage.is_none() && self.history.rounds == 0 {
            seen.push(Observation::Notice(
                "The endpoint gave no token counts, so the cost of this reply is an estimate."
                    .into(),
            ));
        }
        let used = match reply.usage {
            Some(usage) => usage.input_tokens().saturating_add(usage.output_tokens),
            None => compaction::estimate(&self.history.messages),
        };
        seen.push(Observation::Context(ContextFill {
            used,
            size: self.model.window,
        }));
        seen.extend(self.used(&reply));
        if reply.refused {
            seen.extend(give_up(
                "the model refused the request, or its provider's filter stopped the reply".into(),
            ));
        } else if reply.truncated && reply.calls.is_empty() {
            seen.extend(give_up(
                "the reply reached the model's limit on output before it was finished".into(),
            ));
        } else if reply.calls.is_empty() {
            seen.push(Observation::TurnEnded(Ok(())));
        }
        seen
    }

    /// The model's own id, unless that is missing, odd or taken, as it can be with local servers.
    fn id_for(&self, call: &ToolCall, earlier: &[ToolCall]) -> String {
        let is_plain = (1..=100).contains(&call.id.len())
            && call.id.bytes().all(|byte| byte.is_ascii_graphic());
        let is_taken = self.history.call_ids.contains(&call.id)
            || earlier.iter().any(|other| other.id == call.id);
        if is_plain && !is_taken {
            call.id.clone()
        } else {
            format!("call_{}", ulid::Ulid::new())
        }
    }
}

fn summary(call: &ToolCall) -> Option<String> {
    let action = Action::read(call.tool.parse::<Tool>().ok()?, call.input().ok()?).ok()?;
    Some(action.summary().to_owned())
}
