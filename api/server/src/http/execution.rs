//! Runs an operation, for every transport.
//!
//! Each runs in a task of its own. So a mutation goes on when its client hangs up, and a slow reader pauses a
//! subscription only between two results, where it holds no database connection.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use async_graphql::parser::types::OperationType;
use async_graphql::{ServerError, Value};
use flightdeck_app::App;
use flightdeck_domain::{Code, Problem};
use flightdeck_schema::error::{explained, fault, request_error};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use serde::Serialize;
use tokio::sync::mpsc::{self, Sender};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Server;
use super::bearer::Bearer;
use super::operation::Operation;

/// How many results may wait for a client.
const BACKLOG: usize = 8;
/// How long a subscription may outlive its token.
const TOKEN_RECHECK: Duration = Duration::from_secs(5);

/// A GraphQL response, each of whose errors has a code and a hint.
#[derive(Serialize)]
pub(super) struct Reply {
    /// `None` when nothing was executed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<ServerError>,
}

impl Reply {
    pub fn refused(problem: Problem) -> Self {
        request_error(problem).into()
    }

    fn failed(problem: Problem) -> Self {
        Self {
            data: Some(Value::Null),
            ..Self::refused(problem)
        }
    }
}

impl From<ServerError> for Reply {
    fn from(error: ServerError) -> Self {
        Self {
            data: None,
            errors: vec![explained(error)],
        }
    }
}

impl From<async_graphql::Response> for Reply {
    fn from(response: async_graphql::Response) -> Self {
        let executed = response.data != Value::Null
            || response.errors.iter().any(|error| !error.path.is_empty());
        Self {
            data: executed.then_some(response.data),
            errors: response.errors.into_iter().map(explained).collect(),
        }
    }
}

pub(super) enum Update {
    Next(Reply),
    Complete,
}

/// Updates that end without [`Update::Complete`] were cut, and the client should come back for the rest.
pub(super) type Updates = BoxStream<'static, Update>;

pub(super) fn only(reply: Reply) -> Updates {
    stream::iter([Update::Next(reply), Update::Complete]).boxed()
}

/// Starts `operation`. Dropping the updates cancels it, unless it is a mutation.
pub(super) fn start(server: &Arc<Server>, caller: Bearer, operation: Operation) -> Updates {
    let Operation {
        kind,
        name,
        request,
    } = operation;
    let seat = || {
        (kind == OperationType::Subscription)
            .then(|| server.accounts.seat(&caller.actor))
            .transpose()
    };
    let seat = match server.accounts.charge(&caller.actor).and_then(|()| seat()) {
        Ok(seat) => seat,
        Err(problem) => return only(Reply::refused(problem)),
    };
    let (sender, mut receiver) = mpsc::channel(BACKLOG);
    let span =
        tracing::info_span!("operation", actor = %caller.actor.name, %kind, name = name.as_deref());
    let replies = replies(
        server
            .schema
            .execute_stream(request.data(caller.actor.clone())),
    );
    let tasks = &server.tasks;
    let server = Arc::clone(server);
    let run = async move {
        let started = Instant::now();
        let _seat = seat;
        match kind {
            OperationType::Mutation => forward(replies, &sender).await,
            OperationType::Query => tokio::select! {
                () = sender.closed() => {}
                () = forward(replies, &sender) => {}
            },
            OperationType::Subscription => follow(&server, &caller, replies, &sender).await,
        }
        tracing::debug!(elapsed = ?started.elapsed(), "ended");
    };
    tasks.spawn(run.instrument(span));
    stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
}

fn replies(
    responses: BoxStream<'static, async_graphql::Response>,
) -> impl Stream<Item = Reply> + Unpin {
    AssertUnwindSafe(responses)
        .catch_unwind()
        .map(|outcome| match outcome {
            Ok(response) => response.into(),
            Err(_) => Reply::failed(fault("the server panicked while it ran the operation")),
        })
}

/// Forwards a subscription while its client listens, its token works and the server runs.
async fn follow(
    server: &Server,
    caller: &Bearer,
    replies: impl Stream<Item = Reply> + Unpin,
    sender: &Sender<Update>,
) {
    tokio::select! {
        () = server.shutdown.cancelled() => {}
        () = sender.closed() => {}
        () = forward(frozen_by(&server.shutdown, replies), sender) => {}
        problem = revocation(&server.app, caller) => forward(stream::iter([Reply::refused(problem)]), sender).await,
    }
}

/// A shutdown may also end or fail a resolver's stream, and a client that heard of that would not come back.
fn frozen_by<S: Stream + Unpin>(
    shutdown: &CancellationToken,
    mut items: S,
) -> impl Stream<Item = S::Item> + Unpin {
    stream::poll_fn(move |context| {
        let next = items.poll_next_unpin(context);
        if shutdown.is_cancelled() {
            Poll::Pending
        } else {
            next
        }
    })
}

async fn forward(mut replies: impl Stream<Item = Reply> + Unpin, sender: &Sender<Update>) {
    while let Some(reply) = replies.next().await {
        // Codes only, since a message may repeat the input.
        for code in reply
            .errors
            .iter()
            .filter_map(|error| error.extensions.as_ref()?.get("code"))
        {
            tracing::debug!(%code, "told an error");
        }
        if sender.send(Update::Next(reply)).await.is_err() {
            return;
        }
    }
    let _ = sender.send(Update::Complete).await;
}

/// Waits until the caller's token stops working.
async fn revocation(app: &App, caller: &Bearer) -> Problem {
    loop {
        tokio::time::sleep(TOKEN_RECHECK).await;
        if let Err(refusal) = caller.renewed(app).await
            && refusal.problem.code == Code::Unauthenticated
        {
            return *refusal.problem;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_a_resolver_is_told_as_a_fault() {
        let told: Vec<_> = replies(stream::poll_fn(|_| panic!("a bug")).boxed())
            .collect()
            .await;
        let told = serde_json::json!(told);
        assert_eq!(told.as_array().unwrap().len(), 1);
        assert_eq!(told[0]["errors"][0]["extensions"]["code"], "INTERNAL");
    }
}
