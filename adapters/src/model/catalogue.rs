//! What an endpoint says of its models.

use std::time::Duration;

use flightdeck_domain::boxed;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Model, ModelError, text};
use crate::http;

const MOST_NAMED: usize = 25;
const LARGEST_LIST: usize = 8 << 20;
const LISTING: Duration = Duration::from_secs(10);

async fn answer(request: RequestBuilder) -> Option<Value> {
    let response = request.send().await.ok()?.error_for_status().ok()?;
    serde_json::from_slice(&http::opening_of(response, LARGEST_LIST).await.ok()?).ok()
}

impl Model {
    /// Adds the models that the endpoint has to its refusal of this one. Those most like it come first.
    pub(super) async fn explain(&self, mut error: ModelError) -> ModelError {
        let (true, Ok(request)) = (error.may_lack_model, self.call(Method::GET, "/models")) else {
            return error;
        };
        let listed = answer(request.timeout(LISTING)).await.unwrap_or_default();
        let mut names = Vec::from_iter(
            listed["data"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|model| text(&model["id"])),
        );
        if names.contains(&&*self.name) || (names.is_empty() && !error.message.contains(&self.name))
        {
            return error;
        }
        let shared = |name: &&str| {
            name.bytes()
                .zip(self.name.bytes())
                .take_while(|(one, other)| one == other)
                .count()
        };
        names.sort_by_key(|name| std::cmp::Reverse(shared(name)));
        let list = match names.len() {
            0 => String::new(),
            1..=MOST_NAMED => format!(". It lists {}", names.join(", ")),
            all => format!(
                ". It lists {} and {} more",
                names[..MOST_NAMED].join(", "),
                all - MOST_NAMED
            ),
        };
        error.message = format!(
            "there is no such model as `{}` ({}){list}",
            self.name, error.message
        );
        error
    }

    /// The context that Ollama has loaded the model with, in tokens. That goes by the machine's memory and not by the
    /// model, and Ollama drops the oldest messages of a longer prompt without a word.
    #[boxed]
    pub async fn loaded_window(&self) -> Option<u64> {
        if self.provider != "ollama" {
            return None;
        }
        let call = |method, path| Some(self.call(method, path).ok()?.timeout(self.patience));
        // A request with no prompt only loads the model.
        answer(
            call(Method::POST, "/../api/generate")?
                .json(&json!({"model": self.name, "stream": false})),
        )
        .await?;
        let loaded = answer(call(Method::GET, "/../api/ps")?).await?;
        let names = [self.name.clone(), format!("{}:latest", self.name)];
        let is_ours = |model: &&Value| {
            names
                .iter()
                .any(|name| name.eq_ignore_ascii_case(text(&model["name"])))
        };
        loaded["models"].as_array()?.iter().find(is_ours)?["context_length"]
            .as_u64()
            .filter(|tokens| *tokens > 0)
    }
}
