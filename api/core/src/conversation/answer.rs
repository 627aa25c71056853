//! Answers what an agent has asked.

use flightdeck_adapters::shell;
use flightdeck_domain::conversation::{
    Answer, Conversation, ConversationCommand, ConversationError, Prompt, Subject,
};
use flightdeck_domain::rule::{Allowance, RuleTerms};
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{Code, ConversationId, Problem, PromptId, ShortId, boxed};
use flightdeck_kernel::id::{alias, not_found};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Caller, Result, id};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;

use super::converse;
use super::query::{find_conversation, name_of};
use crate::Core;
use crate::rule::{RuleScope, Typed, add_rules, terms_for};
use crate::text::{keep_message, keep_optional_message};

/// A person's answer to an agent's request.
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

/// `typed` names the prompt, or an attempt or a conversation that has just one open.
#[boxed]
pub async fn answer_request(
    core: &Core,
    caller: &Caller,
    typed: &str,
    response: Response,
) -> Result<Done<ConversationId>> {
    let origin = caller.origin(Scope::Operate, "answer", &(typed, &response))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let (row, asked) = open_prompt(&core.log, typed).await?;
    let rules = rules_from(&core.log, &row, &asked, &response)
        .await
        .map_err(|it| it.prevents("answer", &asked.short_id))?;
    let conversation = row.id::<ConversationId>();
    let Prompt {
        id: prompt,
        short_id,
        ..
    } = asked;
    let command = match response {
        Response::Permission { answer, reason } => ConversationCommand::Answer {
            prompt,
            answer,
            reason: keep_optional_message(&core.texts, "reason", reason).await?,
        },
        Response::Rule { .. } => ConversationCommand::Answer {
            prompt,
            answer: Answer::Allow,
            reason: None,
        },
        Response::Replies(replies) => {
            let replies = replies
                .into_iter()
                .map(|reply| keep_message(&core.texts, "reply", reply));
            ConversationCommand::Reply {
                prompt,
                replies: futures::future::try_join_all(replies).await?,
            }
        }
    };
    let record = core.log.submit(origin, move |unit| {
        async move {
            converse(unit, &conversation, command).await?;
            add_rules(unit, &rules).await.map(|()| conversation)
        }
        .boxed()
    });
    record
        .await
        .map_err(|problem| problem.prevents("answer", &short_id))
}

/// The rules that an answer adds. A host and a check are asked about once in a Flight, however they are allowed.
async fn rules_from(
    log: &Log,
    row: &Shared<Conversation>,
    asked: &Prompt,
    response: &Response,
) -> Result<Vec<RuleTerms>> {
    let (scope, allowances) = match (response, &asked.subject) {
        (
            Response::Rule {
                scope,
                prefix: Some(prefix),
            },
            Subject::Command { parts },
        ) => {
            let rule = Typed::Command(prefix.clone()).read()?;
            if !parts.iter().any(|part| rule.covers(part)) {
                return Err(Problem::invalid(
                    "none of its commands begins so",
                    "give the first words of one.",
                ));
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
        (
            Response::Permission {
                answer: Answer::Deny,
                ..
            }
            | Response::Replies(_),
            _,
        ) => return Ok(Vec::new()),
        (_, Subject::Command { parts }) => {
            let Some(worktree) = row.terms.worktree() else {
                return Ok(Vec::new());
            };
            let checks = log
                .row::<Worktree>(worktree)
                .await?
                .plan
                .recipe
                .checks
                .clone();
            let rules = checks
                .iter()
                .filter_map(|check| shell::parts(check.inline()))
                .flat_map(Allowance::for_check);
            (
                RuleScope::Flight,
                rules
                    .filter(|rule| parts.iter().any(|part| rule.covers(part)))
                    .collect(),
            )
        }
        _ => (RuleScope::Flight, Allowance::suggested_by(asked)),
    };
    Ok(allowances
        .into_iter()
        .map(|allows| terms_for(row, scope, allows))
        .collect())
}

async fn open_prompt(log: &Log, typed: &str) -> Result<(Shared<Conversation>, Prompt)> {
    let name = id::full::<PromptId>(typed).map_or_else(
        || ShortId::typed::<PromptId>(typed).to_string(),
        |id| id.to_string(),
    );
    if let Some(id) = alias::<ConversationId>(log, &name).await? {
        let conversation = log.row::<Conversation>(&id).await?;
        let open = conversation
            .requests()
            .find(|open| open.id.as_str() == name || open.short_id.as_str() == name);
        let closed = || Problem::from(ConversationError::PromptClosed).prevents("answer", &name);
        return Ok((conversation.clone(), open.ok_or_else(closed)?.clone()));
    }
    let hint = "`flightdeck attention` lists the open requests, whose ids look like P-7K2Q.";
    let row = find_conversation(log, typed)
        .await?
        .ok_or_else(|| not_found("request", typed, hint))?
        .conversation;
    match &Vec::from_iter(row.requests())[..] {
        [only] => Ok((row.clone(), (*only).clone())),
        open => {
            let message = format!(
                "{} has {} open requests",
                name_of(log, &row).await?,
                open.len()
            );
            Err(Problem::new(Code::IllegalTransition, message, hint))
        }
    }
}
