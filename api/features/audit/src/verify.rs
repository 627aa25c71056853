//! Checks the whole log against its hash chain and its checkpoints, and signs new ones.

use std::time::Duration;

use flightdeck_adapters::store::{EventFilter, Head, Indexed};
use flightdeck_adapters::texts::Texts;
use flightdeck_adapters::{checkpoint, store};
use flightdeck_core::Core;
use flightdeck_domain::log::{Checkpoint, Envelope, LogError, Stored, Verified, Verifier};
use flightdeck_domain::{Code, LogId, Position, Problem, boxed};
use flightdeck_kernel::log::{Mode, PAGE, was_redacted_after};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Result, clock};
use futures::TryStreamExt;

use crate::Context;

/// What a log is held to, besides its own chain.
#[derive(Default)]
pub struct TrustAnchors {
    pub checkpoints: Vec<Checkpoint>,
    /// The public keys, separated by commas, of which one must have signed each checkpoint and each redaction.
    pub key: Option<String>,
    /// Whether a long text whose file is gone is passed over. One that has changed never is.
    pub spares_lost_texts: bool,
}

impl TrustAnchors {
    pub(crate) fn verifier(&self, log: &LogId) -> Result<Verifier> {
        let mut verifier = Verifier::new(log, checkpoint::trust(self.key.as_deref()));
        for signed in &self.checkpoints {
            checkpoint::check(signed, log, self.key.as_deref())?;
            verifier.expect(signed);
        }
        Ok(verifier)
    }
}

/// The outcome of checking a log through one position.
pub struct Verification {
    pub position: Position,
    pub hash: String,
    /// This server's own.
    pub public_key: String,
    /// The error is the first thing that is wrong.
    pub outcome: Result<Verified>,
}

/// The checkpoints that this server has kept count too.
#[boxed]
pub async fn verify_log(context: &Context, evidence: TrustAnchors) -> Result<Verification> {
    loop {
        // Read before the head, so that none of them is past it.
        let kept = context.signer.kept()?;
        let head = context.core.log.head().await?;
        let outcome = match verify_through(&context.core, &head, &evidence, &kept).await {
            Err(problem) if !matches!(problem.code, Code::LogUnreadable | Code::WrongLog) => {
                return Err(problem);
            }
            // What vouches for the texts that it changed lies past this head.
            Err(_) if was_redacted_after(&context.core.log, head.position).await? => continue,
            outcome => outcome,
        };
        let public_key = context.signer.public_key();
        return Ok(Verification {
            position: head.position,
            hash: head.hash,
            public_key,
            outcome,
        });
    }
}

async fn verify_through(
    core: &Core,
    head: &Head,
    evidence: &TrustAnchors,
    kept: &[Checkpoint],
) -> Result<Verified> {
    let mut verifier = evidence.verifier(&head.log)?;
    for signed in kept {
        checkpoint::check(signed, &head.log, evidence.key.as_deref())?;
        verifier.expect(signed);
    }
    let filter = EventFilter {
        through: Some(head.position),
        ..EventFilter::default()
    };
    let mut pages = std::pin::pin!(core.log.pages(filter));
    let mut after = Position::START;
    while let Some(page) = pages.try_next().await? {
        let columns = store::read_indexed(&mut *core.log.read().await?, after, PAGE).await?;
        for (stored, columns) in page.iter().zip(&columns) {
            verifier.check(stored)?;
            verify_beside(&core.texts, stored, columns, evidence.spares_lost_texts).await?;
            after = stored.position;
        }
    }
    Ok(verifier.finish(head.position, &head.hash)?)
}

/// Checks what an event keeps outside its record: the columns that find it, and its files.
async fn verify_beside(
    texts: &Texts,
    stored: &Stored,
    columns: &Indexed,
    spares_lost: bool,
) -> Result<()> {
    let altered = |reason: String| {
        Err(LogError::Altered {
            position: stored.position,
            reason,
        }
        .into())
    };
    let event = stored.unfolded()?;
    if *columns != Indexed::from(&event.envelope) {
        return altered("its columns do not match its record".into());
    }
    for (field, text) in &event.content {
        if !spares_lost && texts.is_missing(text).await {
            let problem: Problem = LogError::Altered {
                position: stored.position,
                reason: format!("the file that holds its `{field}` is missing"),
            }
            .into();
            return Err(Problem {
                hint:
                    "put it back in `texts/` from a backup. Until then only that text is cut short."
                        .into(),
                ..problem
            });
        }
        if !(texts.is_intact(text).await || (spares_lost && texts.is_missing(text).await)) {
            return altered(format!("the file that holds its `{field}` has changed"));
        }
    }
    Ok(())
}

fn sign(context: &Context, position: Position, hash: String) -> Checkpoint {
    context.signer.sign(Checkpoint::unsigned(
        context.core.log.id().clone(),
        position,
        hash,
        clock::now(),
    ))
}

/// A signature must not lend a changed log the server's word, so none leaves before all of the log is verified.
pub(crate) async fn sign_if_whole(
    context: &Context,
    position: Position,
    hash: String,
) -> Result<Checkpoint> {
    let signed = sign(context, position, hash);
    let verification = verify_log(
        context,
        TrustAnchors {
            checkpoints: vec![signed.clone()],
            key: None,
            spares_lost_texts: true,
        },
    )
    .await?;
    verification
        .outcome
        .map(|_| signed)
        .map_err(|problem| problem.prevents("sign", "the log"))
}

/// Of the head, as it is now.
#[boxed]
pub async fn checkpoint(context: &Context) -> Result<Checkpoint> {
    let head = context.core.log.head().await?;
    sign_if_whole(context, head.position, head.hash).await
}

/// Adds one to the data folder's, if the log has grown. Only the events since the last are checked, so that
/// stopping takes no longer on a long log.
#[boxed]
pub async fn keep_checkpoint(context: &Context) -> Result<()> {
    if context.core.log.mode() != Mode::Active {
        return Ok(());
    }
    // A redaction would change texts under the check.
    let _alone = context.core.log.upkeep.lock().await;
    let last = context.signer.kept()?.pop();
    let head = context.core.log.head().await?;
    let trust = checkpoint::trust(None);
    let (after, mut verifier) = match &last {
        Some(last) => (last.position(), Verifier::after(last, trust)),
        None => (Position::START, Verifier::new(&head.log, trust)),
    };
    let filter = EventFilter {
        after,
        through: Some(head.position),
        ..EventFilter::default()
    };
    let mut pages = std::pin::pin!(context.core.log.pages(filter));
    while let Some(page) = pages.try_next().await? {
        page.iter().try_for_each(|stored| verifier.check(stored))?;
    }
    verifier.finish(head.position, &head.hash)?;
    if head.position > after {
        context
            .signer
            .keep(&sign(context, head.position, head.hash))?;
    }
    Ok(())
}

/// The reconciler that signs the head of the log now and then.
pub(crate) struct Checkpoints;

impl Reconciler for Checkpoints {
    const NAME: &'static str = "checkpoints";
    const EVERY: Duration = Duration::from_secs(15 * 60);

    type Context = Context;
    type Item = ();

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(_: &Context) -> Result<Vec<()>> {
        Ok(vec![()])
    }

    async fn reconcile(context: &Context, (): &()) -> Result<()> {
        keep_checkpoint(context).await
    }
}
