//! Answers what an agent has asked.

use flightdeck_adapters::shell;
use flightdeck_domain::conversation::{Answer, Conversation, ConversationCommand, ConversationError, Prompt, Subject};
use flightdeck_domain::rule::{Allowance, RuleTerms};
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{Code, ConversationId, Problem, PromptId, ShortId};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;

use crate::id::{self, not_found};
use crate::log::Done;
use crate::rule::{RuleScope, Typed, terms_for};
use crate::{App, Caller, Result};

#[derive(Serialize)]
pub enum Response {
    Permission {
        answer: Answer,
        reason: Option<String>,
    },
    /// Allows it, and adds rules: for commands with this beginning, or else those that the request suggests.
    Rule {
        scope: RuleScope,
        prefix: Option<String>,
    },
    /// One for each question.
    Replies(Vec<String>),
}

impl App {
    /// `typed` names the prompt, or an attempt or a conversation that has just one open.
    pub async fn answer(&self, caller: &Caller, typed: &str, response: Response) -> Result<Done<ConversationId>> {
        let origin = caller.origin(Scope::Operate, "answer", &(typed, &response))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let (row, asked) = self.open_prompt(typed).await?;
        let rules =
            self.rules_from(&row, &asked, &response).await.map_err(|it| it.prevents("answer", &asked.short_id))?;
        let (conversation, Prompt { id: prompt, short_id, .. }) = (row.id::<ConversationId>(), asked);
        let command = match response {
            Response::Permission { answer, reason } => {
                ConversationCommand::Answer { prompt, answer, reason: self.optional_message("reason", reason).await? }
            }
            Response::Rule { .. } => ConversationCommand::Answer { prompt, answer: Answer::Allow, reason: None },
            Response::Replies(replies) => {
                let replies = replies.into_iter().map(|reply| self.message("reply", reply));
                ConversationCommand::Reply { prompt, replies: futures::future::try_join_all(replies).await? }
            }
        };
        let record = self.log.submit(origin, move |decision| {
            async move {
                decision.converse(&conversation, command).await?;
                decision.add_rules(&rules).await.map(|()| conversation)
            }
            .boxed()
        });
        record.await.map_err(|problem| problem.prevents("answer", &short_id))
    }

    /// The rules that an answer adds. A host and a check are asked about once in a Flight, however they are allowed.
    async fn rules_from(
        &self,
        row: &Shared<Conversation>,
        asked: &Prompt,
        response: &Response,
    ) -> Result<Vec<RuleTerms>> {
        let (scope, allowances) = match (response, &asked.subject) {
            (Response::Rule { scope, prefix: Some(prefix) }, Subject::Command { parts }) => {
                let rule = Typed::Command(prefix.clone()).read()?;
                if !parts.iter().any(|part| rule.covers(part)) {
                    return Err(Problem::invalid("none of its commands begins so", "give the first words of one."));
                }
                (*scope, vec![rule])
            }
            (Response::Rule { scope, prefix }, _) => match Allowance::suggested_by(asked) {
                rules if rules.is_empty() || prefix.is_some() => {
                    let hint = "allow it once. A rule is for a host, or for plain commands, whose first words `--prefix` gives.";
                    return Err(Problem::invalid("no rule can be made of it", hint));
                }
                rules => (*scope, rules),
            },
            (Response::Permission { answer: Answer::Deny, .. } | Response::Replies(_), _) => return Ok(Vec::new()),
            (_, Subject::Command { parts }) => {
                let Some(worktree) = row.terms.worktree() else { return Ok(Vec::new()) };
                let checks = self.log.row::<Worktree>(worktree).await?.plan.recipe.checks.clone();
                let rules =
                    checks.iter().filter_map(|check| shell::parts(check.inline())).flat_map(Allowance::for_check);
                (RuleScope::Flight, rules.filter(|rule| parts.iter().any(|part| rule.covers(part))).collect())
            }
            _ => (RuleScope::Flight, Allowance::suggested_by(asked)),
        };
        Ok(allowances.into_iter().map(|allows| terms_for(row, scope, allows)).collect())
    }

    async fn open_prompt(&self, typed: &str) -> Result<(Shared<Conversation>, Prompt)> {
        let name = id::full::<PromptId>(typed)
            .map_or_else(|| ShortId::typed::<PromptId>(typed).to_string(), |id| id.to_string());
        if let Some(id) = self.alias::<ConversationId>(&name).await? {
            let conversation = self.log.row::<Conversation>(&id).await?;
            let open = conversation.requests().find(|open| open.id.as_str() == name || open.short_id.as_str() == name);
            let closed = || Problem::from(ConversationError::PromptClosed).prevents("answer", &name);
            return Ok((conversation.clone(), open.ok_or_else(closed)?.clone()));
        }
        let hint = "`flightdeck attention` lists the open requests, whose ids look like P-7K2Q.";
        let row = self.conversation(typed).await?.ok_or_else(|| not_found("request", typed, hint))?.conversation;
        match &Vec::from_iter(row.requests())[..] {
            [only] => Ok((row.clone(), (*only).clone())),
            open => {
                let message = format!("{} has {} open requests", self.name_of(&row).await?, open.len());
                Err(Problem::new(Code::IllegalTransition, message, hint))
            }
        }
    }
}
