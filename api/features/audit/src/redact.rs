//! Scrubs a secret from the log and from all that is kept beside it.
//!
//! The texts, the event that vouches for them and the views change in one transaction. The files follow, and a second
//! run finishes whatever a crash left of that.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use flightdeck_adapters::store;
use flightdeck_adapters::store::{AnyConnection, EventFilter};
use flightdeck_adapters::texts::Texts;
use flightdeck_domain::log::{LogAuditEvent, RedactionReceipt, Scrubber, Stored};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Event, Position, Problem, Text, boxed};
use flightdeck_kernel::log::{Done, PAGE, rebuild};
use flightdeck_kernel::{Caller, Result};
use flightdeck_projections::Projection;
use futures::FutureExt;
use serde::{Deserialize, Serialize};

use crate::Context;

/// A long text is on disk before the command that names it is appended. This is for those commands to get there.
const SETTLING: Duration = Duration::from_secs(1);
const MOST_NAMED: usize = 100;

/// Where a secret was found.
#[derive(Default, Serialize, Deserialize)]
pub struct Redaction {
    pub events: usize,
    pub texts: usize,
    pub files: usize,
    /// The first events that hold it in their hashed part, as in a path, where it must stay.
    pub unreachable: Vec<Position>,
}

struct Edit {
    stored: Stored,
    /// What its texts are to become.
    texts: Vec<(String, Text)>,
    /// Those of them that were tampered with. They are scrubbed, but to vouch for them would hide that.
    doubted: Vec<String>,
}

/// All that earlier redactions have vouched for.
async fn vouched(connection: &mut AnyConnection) -> Result<BTreeSet<RedactionReceipt>> {
    let filter = EventFilter {
        types: vec!["log.redacted"],
        ..EventFilter::default()
    };
    let mut all = BTreeSet::new();
    for stored in store::read_events(connection, &filter, u32::MAX as usize).await? {
        if let Event::LogAudit(LogAuditEvent::Redacted { fields, .. }) = stored.read()?.event {
            all.extend(fields);
        }
    }
    Ok(all)
}

/// With `keeps`, the long texts that it gives are on disk.
async fn search(
    connection: &mut AnyConnection,
    texts: &Texts,
    scrubber: &Scrubber,
    keeps: bool,
) -> Result<(Vec<Edit>, Redaction)> {
    let mut filter = EventFilter::default();
    let mut edits = Vec::new();
    let mut found = Redaction::default();
    let vouched = vouched(connection).await?;
    loop {
        let page = store::read_events(connection, &filter, PAGE).await?;
        let Some(last) = page.last() else {
            return Ok((edits, found));
        };
        filter.after = last.position;
        for stored in page {
            if found.unreachable.len() < MOST_NAMED && scrubber.finds(&stored.record) {
                found.unreachable.push(stored.position);
            }
            let mut changed = Vec::new();
            let mut doubted = Vec::new();
            for (field, text) in stored.unfolded()?.content {
                let Some(scrubbed) = scrubber.scrub(&texts.whole(&text).await?) else {
                    continue;
                };
                if !texts.is_intact(&text).await {
                    doubted.push(field.clone());
                }
                let is_filed = text.file().is_some() && keeps;
                changed.push((
                    field,
                    if is_filed {
                        texts.keep_verbatim(scrubbed).await?
                    } else {
                        text.reworded(scrubbed)
                    },
                ));
            }
            if !changed.is_empty() {
                found.events += 1;
                found.texts += changed.len();
                let unvouched = stored
                    .receipts_due()?
                    .into_iter()
                    .filter(|due| !vouched.contains(due));
                doubted.extend(unvouched.map(|due| due.field));
                edits.push(Edit {
                    stored,
                    texts: changed,
                    doubted,
                });
            }
        }
    }
}

/// A `dry_run` only counts. The secret is in no event, and no part of what makes a request a repeat.
#[boxed]
pub async fn redact(
    context: &Context,
    caller: &Caller,
    secret: &str,
    reason: &str,
    dry_run: bool,
) -> Result<Done<Redaction>> {
    let origin = caller.origin(Scope::Admin, "redact", &reason)?;
    let scrubber = Scrubber::of(secret)?;
    if reason.trim().is_empty() {
        return Err(Problem::invalid(
            "the reason is blank",
            "say what leaked, without repeating it.",
        ));
    }
    if dry_run {
        let (_, found) = search(
            &mut *context.core.log.read().await?,
            &context.core.texts,
            &scrubber,
            false,
        )
        .await?;
        let files = context.core.data.scrub(scrubber, None).await?;
        return Ok(Done {
            reply: Redaction { files, ..found },
            position: context.core.log.head().await?.position,
        });
    }
    context.core.environment_store.ban(secret).await?;
    let _alone = context.core.log.upkeep.lock().await;
    let began = SystemTime::now();
    tokio::time::sleep(SETTLING).await;
    let core = context.core.clone();
    let signer = context.signer.clone();
    let own = scrubber.clone();
    let reason = Text::short(scrubber.scrub(reason).unwrap_or(reason.into()).trim());
    let rewrite = context.core.log.submit(origin, move |unit| {
        async move {
            // Whatever else can fail does so before the first row is changed.
            let tables = unit.tables().await?;
            let (edits, found) = search(tables.connection(), &core.texts, &own, true).await?;
            let head = tables.head().clone();
            let mut fields = Vec::new();
            for Edit {
                mut stored,
                texts,
                doubted,
            } in edits
            {
                let receipts = stored.redact(texts, head.position.next(), rand::random)?;
                fields.extend(
                    receipts
                        .into_iter()
                        .filter(|it| !doubted.contains(&it.field)),
                );
                tables.rewrite_content(&stored).await?;
            }
            if found.texts > 0 {
                rebuild::refill(tables, Projection::ALL, &core.log.metrics).await?;
            }
            let signature = signer.signature(&RedactionReceipt::statement(&head.hash, &fields));
            let event = LogAuditEvent::Redacted {
                reason,
                fields,
                public_key: signer.public_key(),
                signature,
            };
            unit.record_log_audit(event).await.map(|()| found)
        }
        .boxed()
    });
    let mut done: Done<Redaction> = rewrite.await?;
    context.core.log.forget_recent();
    context
        .core
        .log
        .store()
        .scrub_side_tables(|doc| scrubber.finds(doc).then(|| scrubber.scrub(doc)).flatten())
        .await?;
    done.reply.files = context
        .core
        .data
        .scrub(scrubber, Some(began + SETTLING / 10))
        .await?;
    if !context.core.log.store().purge().await? {
        let message =
            "the log is redacted, but a reader keeps old pages in SQLite's write-ahead log";
        return Err(Problem::new(
            Code::Overtaken,
            message,
            "close other programs that have the database open, and redact again.",
        ));
    }
    Ok(done)
}
