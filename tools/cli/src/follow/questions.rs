//! Agents' requests for permission: asked one at a time on a terminal, and elsewhere printed with their command.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::json;

use crate::client::Client;
use crate::failure::Refusal;
use crate::reply::{Attempt, PermissionRequest};
use crate::terminal::{self, Keyboard, paint};
use crate::view::permission;

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Answer {
    /// This once
    Allow,
    /// This, and every later use of the same tool by this agent
    Always,
    /// Refuse it. The agent goes on
    Deny,
}

impl Client {
    pub async fn answer(&self, id: &str, answer: Answer, reason: Option<String>) -> Result<Attempt, Refusal> {
        self.change_attempt("answerPermission", json!({ "id": id, "answer": answer, "reason": reason })).await
    }
}

#[derive(Default)]
pub struct Questions {
    shown: HashSet<String>,
    on_screen: Option<(PermissionRequest, Keyboard)>,
    never_asks: bool,
}

fn question(request: &PermissionRequest) -> String {
    format!("Allow it? [y]es, [n]o, [a]lways allow {}: ", request.tool.headline(30))
}

fn requests(attempts: &[Attempt]) -> impl Iterator<Item = &PermissionRequest> {
    attempts.iter().flat_map(|attempt| &attempt.permission_requests)
}

impl Questions {
    pub fn is_asking(&self) -> bool {
        self.on_screen.is_some()
    }

    pub fn has_news(&self, attempts: &[Attempt]) -> bool {
        requests(attempts).any(|request| !self.shown.contains(&request.id))
    }

    pub fn update(&mut self, attempts: &[Attempt]) {
        let is_closed = |(asked, _): &mut (PermissionRequest, _)| requests(attempts).all(|open| open.id != asked.id);
        if let Some((asked, keyboard)) = self.on_screen.take_if(is_closed) {
            keyboard.withdraw();
            terminal::note(paint::faint(format!("{} no longer waits for an answer here.", asked.asker)));
        }
        for request in requests(attempts) {
            if self.is_asking() || !self.shown.insert(request.id.clone()) {
                continue;
            }
            match Keyboard::at_hand().filter(|_| !self.never_asks) {
                Some(keyboard) => {
                    terminal::note(permission::request(request));
                    keyboard.ask(&question(request));
                    self.on_screen = Some((request.clone(), keyboard));
                }
                None => terminal::note(permission::with_command(request)),
            }
        }
    }

    /// For a command that has the screen to itself: each request is printed once, and none is asked.
    pub fn printed_only() -> Self {
        Self { shown: HashSet::new(), on_screen: None, never_asks: true }
    }

    /// The id of a request, and what was typed for it. It is never ready while no question is on screen.
    pub async fn answer(&mut self) -> (String, Answer) {
        while let Some((request, keyboard)) = &self.on_screen {
            let answer = match keyboard.answer().await.as_deref() {
                Some("y" | "yes" | "allow") => Answer::Allow,
                Some("a" | "always") => Answer::Always,
                Some("n" | "no" | "deny") => Answer::Deny,
                Some(_) => {
                    keyboard.ask(&question(request));
                    continue;
                }
                None => {
                    keyboard.withdraw();
                    terminal::note(permission::with_command(request));
                    (self.on_screen, self.never_asks) = (None, true);
                    continue;
                }
            };
            let id = request.id.clone();
            self.on_screen = None;
            return (id, answer);
        }
        std::future::pending().await
    }
}

impl Drop for Questions {
    fn drop(&mut self) {
        if let Some((_, keyboard)) = &self.on_screen {
            keyboard.withdraw();
        }
    }
}
