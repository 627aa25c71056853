//! Makes a long log. One Flight is really flown, and its events are then repeated under new ids.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use flightdeck_adapters::store::{DatabaseUrl, EventFilter, Store, read_events};
use flightdeck_domain::Position;
use flightdeck_domain::log::Stored;
use flightdeck_scripted_model::{ScriptedModel, Step, Usage};
use regex_lite::{Captures, Regex};
use serde_json::json;

use crate::server::{Server, until_every};
use crate::site::Site;

const TOOL_CALLS: usize = 8;
/// What every Flight shares keeps its id.
const FRESH_IDS: &str = r"\b(flt|att|cnv|wkt|run|tok|mem)_([0-9a-z]{26})|\b([FAR])-([0-9A-Z]{4})\b";

pub async fn open(data: &Path) -> Result<Store> {
    Ok(Store::open(
        &DatabaseUrl::sqlite(&data.join("flightdeck.db")),
        "log_unused".into(),
    )
    .await?)
}

/// Leaves a log of about `length` events in `data`, with no views.
pub async fn make(site: &Site, data: &str, project: &Path, length: i64) -> Result<()> {
    let after = fly(site, data, project).await?;
    let store = open(&site.path(data)).await?;
    let filter = EventFilter {
        after,
        ..EventFilter::default()
    };
    let flown = read_events(&mut *store.read().await?, &filter, 10_000).await?;
    let ids = Regex::new(FRESH_IDS)?;
    let mut transaction = store.begin().await?;
    let stencils = Vec::from_iter(flown.iter().map(|it| {
        (
            Stencil::cut(&it.record, &ids),
            Stencil::cut(&it.content, &ids),
        )
    }));
    while transaction.head().position.0 < length {
        let head = transaction.head().clone();
        let mut names = HashMap::new();
        let mut copy = Vec::<(_, Stored)>::new();
        let shift = |position: &mut Position| {
            position.0 += if *position > after {
                head.position.0 - after.0
            } else {
                0
            }
        };
        for (original, (record, content)) in flown.iter().zip(&stencils) {
            let record = record.fill(&mut names);
            let content = content.fill(&mut names);
            let mut event = Stored {
                record,
                content,
                hash: String::new(),
                position: original.position,
            }
            .read()?;
            let envelope = &mut event.envelope;
            [&mut envelope.position, &mut envelope.correlation]
                .into_iter()
                .chain(&mut envelope.causation)
                .for_each(shift);
            envelope.at = head.at;
            let sealed = event.seal(
                copy.last().map_or(&head.hash, |(_, last)| &last.hash),
                rand::random,
            )?;
            copy.push((event.envelope, sealed));
        }
        transaction
            .append(&Vec::from_iter(
                copy.iter().map(|(envelope, stored)| (envelope, stored)),
            ))
            .await?;
    }
    sqlx::query("DELETE FROM projections")
        .execute(transaction.connection())
        .await?;
    transaction.commit().await?;
    store.close().await;
    Ok(())
}

/// Two agents of the built-in loop each write some files. One is landed, and the other rejected.
/// Gives the position before the launch.
async fn fly(site: &Site, data: &str, project: &Path) -> Result<Position> {
    let server = Server::start(site, data, &[]).await?;
    let client = &server.client;
    let mut models = Vec::new();
    for name in ["first", "second"] {
        let usage = Usage {
            input: 900,
            cache_read: 12_000,
            cache_write: 0,
            output: 150,
        };
        let write = |number| {
            let content = format!(
                "pub fn {data}_{name}_{number}() -> Duration {{\n    Duration::from_secs({number})\n}}\n"
            );
            Step::tool(
                "write_file",
                json!({ "path": format!("src/retry_{number}.rs"), "content": content.repeat(4) }),
            )
        };
        let reply = Step::text(
            "Uploads are now tried three times, with a pause that doubles. The new test passes.",
        );
        let model = ScriptedModel::start(
            (0..TOOL_CALLS)
                .map(write)
                .chain([reply])
                .map(|step| step.using(usage)),
        )
        .await?;
        let url = model.url();
        let key = format!("file:{}", site.path("key").display());
        std::fs::write(site.path("key"), "no-real-key")?;
        let agent = json!({ "name": name, "kind": "anthropic", "baseUrl": url, "key": key, "model": "claude-sonnet-4-6" });
        client.mutate("configureAgent", agent, "position").await?;
        models.push(model);
    }
    client.create_flight(project).await?;
    let before = client.head().await?;
    let flight = client.launch(project, &["first", "second"]).await?;
    let results = client.results(&flight).await?;
    let [winner, loser] = results.first_chunk().context("an attempt is missing")?;
    client
        .mutate("rejectAttempt", json!({ "attemptId": loser }), "position")
        .await?;
    for mutation in ["acceptAttempt", "landAttempt"] {
        client
            .mutate(mutation, json!({ "attemptId": winner }), "position")
            .await?;
    }
    // Until the landing, the removals and the Flight's memory have all been recorded.
    let mut seen = 0;
    let is_quiet = async || {
        client
            .head()
            .await
            .map(|head| (std::mem::replace(&mut seen, head) == head).then_some(()))
    };
    until_every(Duration::from_secs(1), is_quiet).await?;
    server.stop().await.map(|()| Position(before))
}

/// A text with its ids cut out: each stretch, and the id that follows it.
struct Stencil(Vec<(String, Option<Slot>)>);

struct Slot {
    was: String,
    is_short: bool,
}

impl Stencil {
    fn cut(text: &str, ids: &Regex) -> Self {
        let mut pieces = Vec::new();
        let mut from = 0;
        for found in ids
            .captures_iter(text)
            .filter_map(|found: Captures<'_>| found.get(2).or(found.get(4)))
        {
            let slot = Slot {
                was: found.as_str().to_owned(),
                is_short: found.len() < ulid::ULID_LEN,
            };
            pieces.push((text[from..found.start()].to_owned(), Some(slot)));
            from = found.end();
        }
        pieces.push((text[from..].to_owned(), None));
        Self(pieces)
    }

    /// `names` holds the new id for each old one.
    fn fill(&self, names: &mut HashMap<String, String>) -> String {
        let mut text = String::new();
        for (stretch, slot) in &self.0 {
            text.push_str(stretch);
            if let Some(Slot { was, is_short }) = slot {
                text.push_str(names.entry(was.clone()).or_insert_with(|| {
                    match ulid::Ulid::new().to_string() {
                        id if *is_short => id[ulid::ULID_LEN - 8..].to_owned(),
                        id => id.to_lowercase(),
                    }
                }));
            }
        }
        text
    }
}
