//! `chat` and `aside`: the verbs that start a conversation on its own, and how any of its turns is heard out.

use std::io::IsTerminal;

use cynic::QueryFragment;
use serde_json::{Value, json};

use super::launch::Behaviour;
use super::{Either, Waiting, turn, warn_about_work};
use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::client::{Client, Mutation, VariableInput, mutations};
use crate::failure::{Failure, Outcome, Refusal};
use crate::follow::interrupts;
use crate::reply::{Conversation, Permissions};
use crate::terminal::{self, Keyboard, TerminalSafe, paint};
use crate::{schema, view};

#[derive(clap::Args)]
pub struct Chat {
    /// The first message. `-` reads it from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`
    #[arg(long, short)]
    agent: String,
    /// Work in a worktree, to land or discard. Without it, the agent changes this folder itself
    #[arg(long, short)]
    worktree: bool,
    /// The branch that the worktree starts from and lands on. Default: the one that is checked out
    #[arg(long, value_name = "BRANCH", requires = "worktree")]
    base: Option<String>,
    /// The machine that has the worktree. Default: the project's
    #[arg(long, value_name = "NAME", requires = "worktree")]
    host: Option<String>,
    /// A Flight to link it to
    #[arg(long)]
    flight: Option<String>,
    /// Go on with a session that was begun in the agent's own CLI
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    behaviour: Behaviour,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct Aside {
    #[command(flatten)]
    target: Either,
    /// The question. `-` reads it from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    waiting: Waiting,
}

/// A turn that has been asked for.
#[derive(QueryFragment)]
#[cynic(graphql_type = "ResumeConversationPayload")]
pub(super) struct Said {
    conversation: Conversation,
    /// The reply comes after this.
    position: String,
    pub turn: Option<u32>,
}

/// A conversation whose first turn has been asked for.
#[derive(QueryFragment)]
#[cynic(graphql_type = "StartConversationPayload")]
pub(super) struct Started {
    conversation: Conversation,
    position: String,
    warnings: Vec<TerminalSafe>,
}

#[derive(QueryFragment)]
struct MessagePayload {
    conversation: Conversation,
    position: String,
    turn: u32,
    steered: bool,
}

#[derive(QueryFragment)]
struct ConversationPayload {
    conversation: Conversation,
    position: String,
}

mutations! {
    #[derive(cynic::InputObject)]
    start_conversation(StartConversationInput {
        text: String, agent: String, project_path: String, worktree: bool, base_branch: Option<String>,
        host: Option<String>, flight_id: Option<String>, session_id: Option<String>, profile: Option<String>,
        permissions: Option<Permissions>, environment: Option<Vec<VariableInput>>,
    }) -> Started;
    send_to_conversation(SendToConversationInput {
        conversation_id: String, text: String, steer: bool, environment: Option<Vec<VariableInput>>,
    }) -> MessagePayload;
    ask_aside(AskAsideInput { conversation_id: String, text: String, environment: Option<Vec<VariableInput>> })
        -> ConversationPayload;
}

impl Said {
    pub async fn to(
        client: &Client,
        id: &str,
        text: String,
        steer: bool,
        environment: Option<Vec<VariableInput>>,
    ) -> Outcome<Self> {
        let input = SendToConversationInput {
            conversation_id: id.into(),
            text,
            steer,
            environment,
        };
        let MessagePayload {
            conversation,
            position,
            turn,
            steered,
        } = client.mutate(input).await?;
        if steer && !steered {
            terminal::note(
                "There is no turn that it could join, so the message gets one of its own.",
            );
        }
        Ok(Self {
            conversation,
            position,
            turn: Some(turn),
        })
    }

    /// Prints the reply, unless that is for `--json`. Gives the result as it is to be printed, and any setback.
    async fn hear(
        self,
        globals: &Globals,
        client: &Client,
    ) -> Outcome<(Conversation, Value, Option<Refusal>)> {
        let (conversation, reply) = globals
            .follower(client)
            .listen(self.conversation, self.position, self.turn)
            .await?;
        warn_about_work(&conversation.clone().into());
        let by_turn = match self.turn {
            Some(turn) => client.setback_of_turn(&conversation.short_id, turn).await?,
            None => None,
        };
        let is_latest = self
            .turn
            .is_none_or(|turn| turn >= conversation.last_ended_turn);
        let setback = conversation
            .failure
            .clone()
            .filter(|_| is_latest)
            .or(by_turn);
        let mut printed = json!(conversation);
        printed["turn"] = json!(self.turn);
        printed["reply"] = json!(reply);
        Ok((conversation, printed, setback))
    }

    /// stdout holds the reply and nothing else, so how the conversation stands goes to stderr.
    pub async fn see_through(
        self,
        globals: &Globals,
        client: &Client,
        waiting: &Waiting,
    ) -> Outcome {
        if waiting.detach {
            return globals.report(&self.conversation, || {
                view::conversation::summary(&self.conversation)
            });
        }
        let (conversation, printed, setback) = self.hear(globals, client).await?;
        if let Some(setback) = setback {
            return turn::report_setback(globals, printed, &setback);
        }
        if !globals.json && conversation.aside_of_id.is_none() {
            terminal::note(format!("\n{}", view::conversation::summary(&conversation)));
        }
        globals.report(&printed, String::new)
    }
}

impl Chat {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let text = text_or_stdin(self.text)?;
        let path = api_path(&globals.repo())?;
        let client = globals.connect().await?;
        let input = StartConversationInput {
            text,
            agent: self.agent,
            project_path: path,
            worktree: self.worktree,
            base_branch: self.base,
            host: self.host,
            flight_id: self.flight,
            session_id: self.session,
            profile: self.behaviour.profile,
            permissions: self.behaviour.permissions,
            environment: client.environment(),
        };
        start(globals, &client, input.into(), &self.waiting).await
    }
}

pub(super) async fn start(
    globals: &Globals,
    client: &Client,
    mutation: Mutation<Started>,
    waiting: &Waiting,
) -> Outcome {
    let Started {
        conversation,
        position,
        warnings,
    } = client.mutate(mutation).await?;
    warnings.iter().for_each(terminal::warn);
    let said = Said {
        conversation,
        position,
        turn: Some(1),
    };
    let is_interactive = !waiting.detach && !globals.json && std::io::stdout().is_terminal();
    match Keyboard::at_hand().filter(|_| is_interactive) {
        Some(keyboard) => converse(globals, client, &keyboard, said).await,
        None => said.see_through(globals, client, waiting).await,
    }
}

/// Takes turns with the person at the terminal. It ends as the last turn did.
async fn converse(
    globals: &Globals,
    client: &Client,
    keyboard: &Keyboard,
    mut said: Said,
) -> Outcome {
    terminal::note(paint::faint(format!(
        "{}. Ctrl-D leaves it.",
        said.conversation.short_id
    )));
    loop {
        let (conversation, _, setback) = said.hear(globals, client).await?;
        setback.iter().for_each(terminal::refuse);
        let mut interrupts = interrupts()?;
        said = loop {
            terminal::note_part(&paint::strong("> "));
            let typed = tokio::select! {
                typed = keyboard.lines() => typed,
                _ = interrupts.recv() => None,
            };
            let Some(text) = typed else {
                terminal::note(format!("\n{}", view::conversation::summary(&conversation)));
                return if setback.is_some() {
                    Err(Failure::Reported)
                } else {
                    Ok(())
                };
            };
            if text.is_empty() {
                continue;
            }
            match Said::to(client, &conversation.id, text, false, client.environment()).await {
                Err(Failure::Refused(refusal)) => terminal::refuse(&refusal),
                said => break said?,
            }
        };
    }
}

impl Aside {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let text = text_or_stdin(self.text)?;
        let (client, work) = self.target.find(globals).await?;
        let input = AskAsideInput {
            conversation_id: work.id().into(),
            text,
            environment: client.environment(),
        };
        let ConversationPayload {
            conversation,
            position,
        } = client.mutate(input).await?;
        Said {
            conversation,
            position,
            turn: Some(1),
        }
        .see_through(globals, &client, &self.waiting)
        .await
    }
}
