//! Bounds the size of an answer. A short query can go round in circles through lists, so only counting tells.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use async_graphql::extensions::{
    Extension, ExtensionContext, ExtensionFactory, NextExecute, NextResolve, ResolveInfo,
};
use async_graphql::{Response, ServerError, ServerResult, Value, async_trait};
use flightdeck_schema::error::{bad_request, request_error};

/// Fields, and items of lists.
const MOST_VALUES: usize = 250_000;
/// Those that wait at one time. Each holds some kilobytes, and so they bound the memory.
const MOST_UNFINISHED: usize = 20_000;
const MOST_TEXT_MIB: usize = 128;

#[derive(Default)]
pub(super) struct Budget {
    values: AtomicUsize,
    bytes: AtomicUsize,
    unfinished: AtomicUsize,
}

impl Budget {
    fn is_spent(&self) -> bool {
        self.values.load(Relaxed) > MOST_VALUES || self.bytes.load(Relaxed) > MOST_TEXT_MIB << 20
    }
}

impl ExtensionFactory for Budget {
    fn create(&self) -> Arc<dyn Extension> {
        Arc::new(Self::default())
    }
}

#[async_trait::async_trait]
impl Extension for Budget {
    /// This runs anew for each result of a subscription.
    async fn execute(
        &self,
        context: &ExtensionContext<'_>,
        name: Option<&str>,
        next: NextExecute<'_>,
    ) -> Response {
        self.values.store(0, Relaxed);
        self.bytes.store(0, Relaxed);
        self.unfinished.store(0, Relaxed);
        let response = next.run(context, name).await;
        if !self.is_spent() {
            return response;
        }
        let cause = format!(
            "the answer is too large: the limits are {MOST_VALUES} values, {MOST_UNFINISHED} of them under way at \
             once, and {MOST_TEXT_MIB} MiB of text"
        );
        let hint = "select less, or ask for smaller pages. A mutation may have taken effect.";
        Response::from_errors(vec![request_error(bad_request(cause, hint))])
    }

    async fn resolve(
        &self,
        context: &ExtensionContext<'_>,
        info: ResolveInfo<'_>,
        next: NextResolve<'_>,
    ) -> ServerResult<Option<Value>> {
        let is_crowded = self.unfinished.fetch_add(1, Relaxed) > MOST_UNFINISHED;
        self.values
            .fetch_add(if is_crowded { MOST_VALUES } else { 1 }, Relaxed);
        if self.is_spent() {
            return Err(ServerError::new("", None));
        }
        let value = next.run(context, info).await;
        self.unfinished.fetch_sub(1, Relaxed);
        if let Ok(Some(Value::String(text))) = &value {
            self.bytes.fetch_add(text.len(), Relaxed);
        }
        value
    }
}
