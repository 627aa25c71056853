//! Agents' requests and questions: asked one at a time on a terminal, and elsewhere printed with their command.

use std::collections::HashSet;

use crate::client::{Client, Mutation, mutations};
use crate::failure::Refusal;
use crate::reply::enums::RuleScope;
use crate::reply::{ChangedWork, PermissionRequest, Work};
use crate::schema;
use crate::terminal::{self, Keyboard, paint};
use crate::view::permission;

#[derive(Clone, Copy, cynic::Enum, clap::ValueEnum)]
#[cynic(graphql_type = "PermissionAnswer")]
pub enum Answer {
    /// This once
    Allow,
    /// This, and every later use of the same tool by this agent. With `--for`, commands that begin so
    Always,
    /// Refuse it. The agent goes on
    Deny,
}

pub enum Response {
    Permission(Answer, Option<String>),
    /// With the beginning of the commands that it is for, unless the request's suggestion will do.
    Rule(Answer, Option<RuleScope>, Option<String>),
    /// One for each question.
    Replies(Vec<String>),
}

mutations! {
    #[derive(cynic::InputObject)]
    answer_permission(AnswerPermissionInput {
        id: String, answer: Answer, reason: Option<String>, scope: Option<RuleScope>, prefix: Option<String>,
    }),
    answer_questions(AnswerQuestionsInput { id: String, replies: Vec<String> }) -> ChangedWork;
}

impl Client {
    pub async fn respond(&self, id: &str, response: Response) -> Result<Work, Refusal> {
        let id = id.to_owned();
        let mutation: Mutation<_> = match response {
            Response::Permission(answer, reason) => AnswerPermissionInput {
                id,
                answer,
                reason,
                scope: None,
                prefix: None,
            }
            .into(),
            Response::Rule(answer, scope, prefix) => AnswerPermissionInput {
                id,
                answer,
                reason: None,
                scope,
                prefix,
            }
            .into(),
            Response::Replies(replies) => AnswerQuestionsInput { id, replies }.into(),
        };
        self.change_work(mutation).await
    }
}

#[derive(Default)]
pub struct Questions {
    shown: HashSet<String>,
    on_screen: Option<Asking>,
    never_asks: bool,
}

struct Asking {
    request: PermissionRequest,
    keyboard: Keyboard,
    replies: Vec<String>,
}

impl Asking {
    fn show(&self) {
        terminal::note(match self.request.questions.get(self.replies.len()) {
            Some(question) => permission::question(&self.request, question, true),
            None => {
                let rules = permission::rules(&self.request);
                let offer = rules.map(|it| {
                    format!("\nFor this [f]light, or this [p]roject, you can allow: {it}")
                });
                permission::request(&self.request) + &offer.unwrap_or_default()
            }
        });
        self.ask();
    }

    fn ask(&self) {
        self.keyboard.ask(&match self.request.questions.is_empty() {
            true => format!(
                "Allow it? [y]es, [n]o, [a]lways allow {}: ",
                self.request.tool.headline(30)
            ),
            false => "Your reply: ".into(),
        });
    }

    /// `None` while more must be typed.
    fn take(&mut self, typed: &str) -> Option<Response> {
        let answer = match (
            self.request.questions.get(self.replies.len()),
            &*typed.to_lowercase(),
        ) {
            (None, "y" | "yes" | "allow") => Answer::Allow,
            (None, "a" | "always") => Answer::Always,
            (None, key @ ("f" | "flight" | "p" | "project"))
                if !self.request.suggested_rules.is_empty() =>
            {
                let scope = if key.starts_with('f') {
                    RuleScope::Flight
                } else {
                    RuleScope::Project
                };
                return Some(Response::Rule(Answer::Always, Some(scope), None));
            }
            (None, "n" | "no" | "deny") => Answer::Deny,
            (None, _) | (_, "") => {
                self.ask();
                return None;
            }
            (Some(question), _) => {
                self.replies.push(question.reply_for(typed));
                if self.replies.len() < self.request.questions.len() {
                    self.show();
                    return None;
                }
                return Some(Response::Replies(std::mem::take(&mut self.replies)));
            }
        };
        Some(Response::Permission(answer, None))
    }
}

impl Questions {
    pub fn is_asking(&self) -> bool {
        self.on_screen.is_some()
    }

    pub fn has_news<'a>(&self, open: impl IntoIterator<Item = &'a PermissionRequest>) -> bool {
        open.into_iter()
            .any(|request| !self.shown.contains(&request.id))
    }

    pub fn update<'a>(&mut self, open: impl IntoIterator<Item = &'a PermissionRequest> + Clone) {
        let is_closed = |asking: &mut Asking| {
            open.clone()
                .into_iter()
                .all(|open| open.id != asking.request.id)
        };
        if let Some(Asking {
            request, keyboard, ..
        }) = self.on_screen.take_if(is_closed)
        {
            keyboard.withdraw();
            terminal::note(paint::faint(format!(
                "{} no longer waits for an answer here.",
                request.asker
            )));
        }
        for request in open {
            if self.is_asking() || !self.shown.insert(request.id.clone()) {
                continue;
            }
            match Keyboard::at_hand().filter(|_| !self.never_asks) {
                Some(keyboard) => {
                    self.on_screen
                        .insert(Asking {
                            request: request.clone(),
                            keyboard,
                            replies: Vec::new(),
                        })
                        .show();
                }
                None => terminal::note(permission::with_command(request)),
            }
        }
    }

    /// For a command that has the screen to itself: each request is printed once, and none is asked.
    pub fn printed_only() -> Self {
        Self {
            shown: HashSet::new(),
            on_screen: None,
            never_asks: true,
        }
    }

    /// The id of a request, and what was typed for it. It is never ready while no question is on screen.
    pub async fn answer(&mut self) -> (String, Response) {
        while let Some(asking) = &mut self.on_screen {
            let Some(typed) = asking.keyboard.line().await else {
                asking.keyboard.withdraw();
                terminal::note(permission::with_command(&asking.request));
                self.on_screen = None;
                self.never_asks = true;
                continue;
            };
            if let Some(response) = asking.take(&typed) {
                let id = asking.request.id.clone();
                self.on_screen = None;
                return (id, response);
            }
        }
        std::future::pending().await
    }
}

impl Drop for Questions {
    fn drop(&mut self) {
        if let Some(asking) = &self.on_screen {
            asking.keyboard.withdraw();
        }
    }
}
