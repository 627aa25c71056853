//! What only the built-in loop does, through the real server. What every agent does is in `conformance`.

mod endpoint;
mod llama;
mod memory;
mod tools;

use flightdeck_scripted_model::{ScriptedModel, Step};
use serde_json::{Value, json};

use crate::fixture::{Deck, Repository};

const KEY: &str = "sk-dummy-8c41d09a";
const ANTHROPIC: &str = "anthropic:claude-sonnet-4-6";
const OPENAI: &str = "openai:gpt-4o";

/// A server whose two protocols both lead to one scripted model.
struct Rig {
    deck: Deck,
    model: ScriptedModel,
}

impl Rig {
    async fn on(deck: Deck) -> Self {
        let model = ScriptedModel::start([]).await.unwrap();
        let deck = deck
            .with("ANTHROPIC_BASE_URL", model.url())
            .with("OPENAI_BASE_URL", &format!("{}/v1", model.url()));
        Self {
            deck: deck
                .with("ANTHROPIC_API_KEY", KEY)
                .with("OPENAI_API_KEY", KEY)
                .started()
                .await,
            model,
        }
    }

    async fn launch(
        &self,
        agent: &str,
        permissions: &str,
        steps: impl IntoIterator<Item = Step>,
    ) -> String {
        self.model.extend(steps);
        launch(&self.deck, agent, permissions, "Feed the puffin").await
    }

    /// Runs one attempt that never asks, until it has settled.
    async fn run(&self, agent: &str, steps: impl IntoIterator<Item = Step>) -> Value {
        self.deck
            .settled(&self.launch(agent, "AUTO", steps).await)
            .await
    }

    /// The texts of an attempt's entries of one kind. That of a failed one starts with `!`.
    async fn texts(&self, attempt: &Value, kind: &str) -> Vec<String> {
        let entries = self.deck.transcript(attempt["id"].as_str().unwrap()).await;
        let text = |it: &Value| {
            format!(
                "{}{}",
                if it["failed"] == true { "!" } else { "" },
                it["text"].as_str().unwrap()
            )
        };
        entries
            .iter()
            .filter(|entry| entry["kind"] == kind)
            .map(text)
            .collect()
    }

    fn last_body(&self) -> Value {
        self.model.requests().pop().unwrap().body
    }
}

async fn launch(deck: &Deck, agent: &str, permissions: &str, prompt: &str) -> String {
    let input = json!({ "prompt": prompt, "agents": [agent], "projectPath": deck.repo.path, "permissions": permissions });
    deck.api()
        .mutate("launchFlight", input, "attempts { id }")
        .await["attempts"][0]["id"]
        .as_str()
        .unwrap()
        .into()
}

fn folder(attempt: &Value) -> Repository {
    Repository::at(attempt["worktreePath"].as_str().unwrap())
}

fn bash(command: &str) -> Step {
    Step::tool("bash", json!({ "command": command }))
}

fn done() -> Step {
    Step::text("Done")
}

#[track_caller]
fn assert_hold(texts: &[String], parts: &[&str]) {
    let holds = |(text, part): (&String, &&str)| {
        text.starts_with('!') == part.starts_with('!')
            && text.contains(part.trim_start_matches('!'))
    };
    assert!(
        texts.len() == parts.len() && texts.iter().zip(parts).all(holds),
        "{texts:#?}\nshould hold {parts:#?}"
    );
}
