//! A server with one agent set up, its model, and one attempt.

use flightdeck_scripted_model::{ScriptedModel, Step, Usage};
use serde_json::{Value, json};

use super::rigs::Rig;
use crate::fixture::{Deck, Repository};

/// No two counts are alike, so that a mix-up shows. Not every protocol can report a write to the cache.
pub const CALL: Usage = Usage {
    input: 1000,
    cache_read: 200,
    cache_write: 0,
    output: 30,
};

pub struct Bench {
    pub deck: Deck,
    pub model: ScriptedModel,
    pub attempt: String,
    pub folder: Repository,
    capabilities: Value,
}

pub fn say(text: &str) -> Step {
    Step::text(text).using(CALL)
}

impl Bench {
    pub async fn launch<R: Rig>(permissions: &str) -> Self {
        Self::launch_on::<R>(Deck::new(), json!({ "permissions": permissions })).await
    }

    /// Launches with the prompt "Remember the albatross", and with `options` as further input.
    pub async fn launch_on<R: Rig>(deck: Deck, options: Value) -> Self {
        let (deck, model) = Self::serve::<R>(deck).await;
        Self::launch_with::<R>(deck, model, options).await
    }

    /// A server that has the agent set up, for a test that needs more before the launch.
    pub async fn serve<R: Rig>(mut deck: Deck) -> (Deck, ScriptedModel) {
        let model = ScriptedModel::start([]).await.unwrap();
        let settings = R::set_up(&mut deck, model.url());
        deck.serve().await;
        deck.api()
            .mutate("configureAgent", settings, "position")
            .await;
        (deck, model)
    }

    /// The agent is held back until [`Self::go`], because a script has to name files in its worktree.
    pub async fn launch_with<R: Rig>(deck: Deck, model: ScriptedModel, mut options: Value) -> Self {
        // A stage in the sandbox sees neither mark.
        deck.mark("held");
        let setup = "while [ -e $SANDBOX/held ] && [ ! -e $SANDBOX/go ]; do sleep 0.05; done";
        deck.repo.commit(
            "flightdeck.toml",
            &format!("[worktree]\nsetup = '{setup}'\n"),
        );
        options["prompt"] = "Remember the albatross".into();
        options["agents"] = json!([R::agent()]);
        options["projectPath"] = json!(deck.repo.path);
        let launched = deck
            .api()
            .mutate("launchFlight", options, "attempts { id }")
            .await;
        let attempt = launched["attempts"][0]["id"].as_str().unwrap().to_owned();
        let placed = deck
            .attempt_when(&attempt, |attempt| attempt["worktreePath"].is_string())
            .await;
        let agents = deck
            .api()
            .query("{ agents { name capabilities } }", json!({}))
            .await;
        let agent = agents["agents"]
            .as_array()
            .unwrap()
            .iter()
            .find(|agent| agent["name"] == R::NAME)
            .unwrap();
        let folder = Repository::at(placed["worktreePath"].as_str().unwrap());
        Self {
            capabilities: agent["capabilities"].clone(),
            deck,
            model,
            attempt,
            folder,
        }
    }

    pub fn go(&self, steps: impl IntoIterator<Item = Step>) {
        self.model.extend(steps);
        self.deck.mark("go");
    }

    pub fn can(&self, capability: &str) -> bool {
        self.capabilities
            .as_array()
            .unwrap()
            .contains(&capability.into())
    }

    pub fn write<R: Rig>(&self, name: &str, content: &str) -> Step {
        R::write(self.folder.path.join(name).to_str().unwrap(), content).using(CALL)
    }

    /// The next request for a person. It fails at once if the turn ends without one.
    pub async fn request(&self) -> Value {
        let is_asking = |attempt: &Value| attempt["permissionRequests"][0].is_object();
        let attempt = self
            .deck
            .attempt_when(&self.attempt, |attempt| {
                is_asking(attempt) || attempt["settled"] == true
            })
            .await;
        assert!(
            is_asking(&attempt),
            "{attempt:#}\n{:#?}",
            self.deck.transcript(&self.attempt).await
        );
        self.conversation("permissionRequests { id kind summary patch }")
            .await["permissionRequests"][0]
            .take()
    }

    pub async fn answer(&self, request: &Value, answer: &str) {
        self.deck
            .api()
            .mutate(
                "answerPermission",
                json!({ "id": request["id"], "answer": answer }),
                "position",
            )
            .await;
    }

    /// Waits for the attempt to settle in `status`. It fails at once if the agent asks for something instead.
    pub async fn ends(&self, status: &str) -> Value {
        let is_over = |attempt: &Value| {
            attempt["settled"] == true || attempt["permissionRequests"][0].is_object()
        };
        let attempt = self.deck.attempt_when(&self.attempt, is_over).await;
        assert_eq!(
            attempt["status"],
            status,
            "{attempt:#}\n{:#?}",
            self.deck.transcript(&self.attempt).await
        );
        attempt
    }

    /// Runs a mutation on the attempt's conversation.
    pub async fn mutate(&self, name: &str, mut input: Value, selection: &str) -> Value {
        input["conversationId"] = self.attempt.as_str().into();
        self.deck.api().mutate(name, input, selection).await
    }

    pub async fn conversation(&self, selection: &str) -> Value {
        let query = format!("query($id: ID!) {{ conversation(id: $id) {{ {selection} }} }}");
        self.deck
            .api()
            .query(&query, json!({ "id": self.attempt }))
            .await["conversation"]
            .take()
    }

    /// The texts of the transcript's entries of one kind.
    pub async fn texts(&self, kind: &str) -> Vec<String> {
        let entries = self.deck.transcript(&self.attempt).await;
        entries
            .iter()
            .filter(|entry| entry["kind"] == kind)
            .map(|entry| entry["text"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The totals are those that the model reported, or else are marked partial and are no higher.
    pub async fn assert_tokens_are_right(&self) {
        let counted = self
            .conversation("inputTokens outputTokens tokensArePartial")
            .await;
        let number = |field: &str| counted[field].as_str().unwrap().parse::<u64>().unwrap();
        let counts = (number("inputTokens"), number("outputTokens"));
        let reported = self.model.reported();
        let reported = (
            reported.input + reported.cache_read + reported.cache_write,
            reported.output,
        );
        assert_eq!(counted["tokensArePartial"], !self.can("EXACT_TOKENS"));
        if self.can("EXACT_TOKENS") {
            assert_eq!(counts, reported);
        } else {
            assert!(
                (1..=reported.0).contains(&counts.0) && (1..=reported.1).contains(&counts.1),
                "{counts:?} of {reported:?}"
            );
        }
    }
}
