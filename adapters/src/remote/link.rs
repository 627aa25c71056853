//! Requests and their answers over one wire, many at a time. One that its caller drops is dropped at the other end too,
//! as are all when the wire closes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use flightdeck_domain::{Code, HostId, Problem, boxed};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::wire::Sender;
use super::{Answer, HostRequest, LARGEST_MESSAGE, Wire};
use crate::host::HostError;

/// A [`HostRequest`], addressed to a host.
#[derive(Serialize, Deserialize)]
pub struct Request {
    /// A server passes on those for its workers.
    pub host: HostId,
    pub epoch: Option<u64>,
    pub order: HostRequest,
}

#[derive(Serialize, Deserialize)]
enum Ask {
    Begin(u64, Box<Request>),
    Drop(u64),
}

/// The errors that callers tell apart.
#[derive(Serialize, Deserialize)]
enum Fault {
    NotInstalled(String),
    Overran(String, Duration, String),
    Other(Code, String, String),
}

type Reply = Result<Answer, Fault>;

impl From<HostError> for Fault {
    fn from(error: HostError) -> Self {
        match error {
            HostError::NotInstalled { program } => Self::NotInstalled(program),
            HostError::Overran {
                program,
                after,
                stderr,
            } => Self::Overran(program, after, stderr),
            other => {
                let Problem {
                    code,
                    message,
                    hint,
                    ..
                } = other.into();
                Self::Other(code, message.inline().into(), hint.inline().into())
            }
        }
    }
}

impl From<Fault> for HostError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NotInstalled(program) => Self::NotInstalled { program },
            Fault::Overran(program, after, stderr) => Self::Overran {
                program,
                after,
                stderr,
            },
            Fault::Other(code, message, hint) => Self::Reported(Problem::new(code, message, hint)),
        }
    }
}

fn too_large() -> Fault {
    let message = format!(
        "a message to or from a host is over {} MiB",
        LARGEST_MESSAGE >> 20
    );
    Fault::Other(
        Code::HostFailed,
        message,
        "do this on the server's own machine.".into(),
    )
}

/// The end that asks.
pub struct Link {
    name: String,
    sender: Sender,
    next: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Reply>>>,
    pub closed: CancellationToken,
}

impl Link {
    /// `name` is that of the other end, for errors.
    pub fn open(name: String, mut wire: Wire) -> Arc<Self> {
        let sender = wire.sender.clone();
        let closed = CancellationToken::new();
        let link = Arc::new(Self {
            name,
            sender,
            next: 0.into(),
            waiting: Mutex::default(),
            closed,
        });
        let own = link.clone();
        tokio::spawn(async move {
            while let Some(Some((id, reply))) = own
                .closed
                .run_until_cancelled(wire.receive::<(u64, Reply)>())
                .await
            {
                own.waiting().remove(&id).map(|caller| caller.send(reply));
            }
            own.closed.cancel();
        });
        link
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, oneshot::Sender<Reply>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[boxed]
    pub async fn call(&self, request: Request) -> Result<Answer, HostError> {
        let call = PendingAnswer(self, self.next.fetch_add(1, Ordering::Relaxed));
        let (answer, answered) = oneshot::channel();
        self.waiting().insert(call.1, answer);
        if !self.sender.send(&Ask::Begin(call.1, Box::new(request))) {
            return Err(too_large().into());
        }
        match self.closed.run_until_cancelled(answered).await {
            Some(Ok(reply)) => Ok(reply?),
            _ => Err(HostError::unreachable(&self.name, "the link was cut")),
        }
    }
}

struct PendingAnswer<'a>(&'a Link, u64);

impl Drop for PendingAnswer<'_> {
    fn drop(&mut self) {
        if self.0.waiting().remove(&self.1).is_some() {
            self.0.sender.send(&Ask::Drop(self.1));
        }
    }
}

/// The end that answers, until the wire closes.
pub async fn serve<F>(mut wire: Wire, answer: impl Fn(Request) -> F)
where
    F: Future<Output = Result<Answer, HostError>> + Send + 'static,
{
    let mut tasks = JoinSet::new();
    let mut under_way = HashMap::new();
    loop {
        tokio::select! {
            Some(Ok(id)) = tasks.join_next() => drop(under_way.remove(&id)),
            asked = wire.receive() => match asked {
                Some(Ask::Begin(id, request)) => {
                    let (sender, work) = (wire.sender.clone(), answer(*request));
                    let task = tasks.spawn(async move {
                        if !sender.send(&(id, work.await.map_err(Fault::from))) {
                            sender.send(&(id, Reply::Err(too_large())));
                        }
                        id
                    });
                    under_way.insert(id, task);
                }
                Some(Ask::Drop(id)) => {
                    under_way.remove(&id).inspect(|task| task.abort());
                    // So that a request to outwait it finds it dropped.
                    tokio::task::yield_now().await;
                }
                None => return tasks.shutdown().await,
            },
        }
    }
}
