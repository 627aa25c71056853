//! The GraphQL client. Every request outlasts a restart of the server, and none takes effect twice.

mod http;
mod operation;
mod paging;
mod route;
mod scalar;
mod subscription;

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use flightdeck_adapters::host::Environment;
use flightdeck_domain::{Code, Problem, is_worth_hiding, names_a_secret};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::http::Endpoint;
pub use self::operation::{Mutation, Operation, Request};
pub(crate) use self::operation::{
    input_field, mutations, operation, paged_query, query, select, subscription,
};
pub use self::paging::{PAGE, Page, PageInfo, Pages};
pub use self::route::Remote;
use self::route::Route;
pub use self::scalar::{BigInt, Id, Position, Timestamp};
pub use self::subscription::Subscription;
use crate::failure::Refusal;
use crate::schema;
use crate::server::Announcement;
use crate::terminal::{self, TerminalSafe};

const LONGEST_GREETING: Duration = Duration::from_secs(20);
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);
const BETWEEN_TRIES: Duration = Duration::from_millis(200);
/// Shorter outages are not worth a word.
const NOTICED_OUTAGE: Duration = Duration::from_secs(1);

pub struct Client {
    route: Route,
    endpoint: RefCell<Endpoint>,
}

/// A spell in which the server has not been answering.
#[derive(Default)]
struct Outage {
    began: Option<Instant>,
    is_told: bool,
}

/// One variable of this process's environment.
#[derive(cynic::InputObject)]
pub struct VariableInput {
    name: String,
    value: String,
}

query!(VersionQuery {} => server on "Server" { version: TerminalSafe });

impl Client {
    pub async fn find(
        data_dir: impl FnOnce() -> Result<PathBuf, Problem>,
    ) -> Result<Self, Refusal> {
        let (route, endpoint) = Route::find(data_dir).await?;
        Ok(Self {
            route,
            endpoint: endpoint.into(),
        })
    }

    /// For a server in this process, whatever the environment says.
    pub fn of(server: &Announcement) -> Result<Self, Refusal> {
        let endpoint = Endpoint::new(&server.url, &server.token, true)?;
        Ok(Self {
            route: Route::Fixed { is_local: true },
            endpoint: endpoint.into(),
        })
    }

    fn endpoint(&self) -> Endpoint {
        self.endpoint.borrow().clone()
    }

    pub fn url(&self) -> String {
        self.endpoint().url
    }

    pub fn is_local(&self) -> bool {
        self.route.is_local()
    }

    /// Checks that the server answers, and says so if it is of another version. A wrong address fails at once.
    pub async fn greet(&self) -> Result<Option<Refusal>, Refusal> {
        let endpoint = self.endpoint();
        let request = VersionQuery {}.request();
        let reply = tokio::time::timeout(LONGEST_GREETING, endpoint.request(&request.body)).await;
        let version: TerminalSafe = match (
            reply.map_err(|elapsed| endpoint.lost(&elapsed))?,
            &self.route,
        ) {
            (Ok(server), _) => typed(request.wanted(server))?,
            // An agent's token may read nothing but its own attempt.
            (Err(refusal), _) if refusal.is(Code::Forbidden) => return Ok(None),
            (Err(refusal), Route::Folder(_)) if refusal.is(Code::ServerUnavailable) => {
                self.query(VersionQuery {}).await?
            }
            (Err(refusal), _) => return Err(refusal),
        };
        let hint = match self.route {
            Route::Folder(_) => {
                "run `flightdeck stop`; the next command starts this version. Agents keep running."
            }
            Route::Fixed { .. } => "install the same version on both sides.",
        };
        let message = format!(
            "the server is version {version}, and this command is version {}",
            crate::VERSION
        );
        Ok((version.raw() != crate::VERSION)
            .then(|| Refusal::new(Code::ServerUnavailable, message, hint)))
    }

    pub async fn query<Q: Operation<schema::Query>>(&self, query: Q) -> Result<Q::Reply, Refusal> {
        typed(self.send(&query.request()).await?)
    }

    pub async fn mutate<T: DeserializeOwned>(
        &self,
        mutation: impl Into<Mutation<T>>,
    ) -> Result<T, Refusal> {
        typed(self.send(&mutation.into().with_new_key()).await?)
    }

    /// This process's variables, for an `environment` argument. They hold keys, so they never leave the machine.
    pub fn environment(&self) -> Option<Vec<VariableInput>> {
        let own = Environment::of_this_process();
        let variables = own.iter().map(|(name, value)| VariableInput {
            name: name.to_owned(),
            value: value.to_owned(),
        });
        self.is_local().then(|| variables.collect())
    }

    /// Only the variables whose secrets `text` quotes, so that the server knows what to mask.
    pub fn secrets_quoted_in(&self, text: &str) -> Option<Vec<VariableInput>> {
        let mut variables = self.environment()?;
        variables.retain(|it| {
            names_a_secret(&it.name) && is_worth_hiding(&it.value) && text.contains(&it.value)
        });
        Some(variables)
    }

    /// The reply to one JSON-RPC request at `/mcp`.
    pub async fn mcp(&self, request: &Value, headers: &[(&str, &str)]) -> Result<Value, Refusal> {
        self.persist(async |endpoint| endpoint.mcp(request, headers).await)
            .await
    }

    /// The content at one of the server's own paths.
    pub async fn fetch(&self, path: &str) -> Result<Vec<u8>, Refusal> {
        self.persist(async |endpoint| endpoint.fetch(path).await)
            .await
    }

    async fn send(&self, request: &Request) -> Result<Value, Refusal> {
        Ok(request.wanted(
            self.persist(async |endpoint| endpoint.request(&request.body).await)
                .await?,
        ))
    }

    async fn persist<T>(
        &self,
        ask: impl AsyncFn(Endpoint) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut outage = Outage::default();
        loop {
            match ask(self.endpoint()).await {
                Err(refusal) => self.recover_from(refusal, &mut outage).await?,
                reply => return reply,
            }
        }
    }

    /// Returns when it is worth trying again. Any refusal but the server's absence is final.
    async fn recover_from(&self, refusal: Refusal, outage: &mut Outage) -> Result<(), Refusal> {
        let away = outage.began.get_or_insert_with(Instant::now).elapsed();
        if !refusal.is(Code::ServerUnavailable) || away > LONGEST_OUTAGE {
            return Err(refusal);
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
        if let Some(endpoint) = self.route.find_again(away).await? {
            self.endpoint.replace(endpoint);
        }
        if away > NOTICED_OUTAGE && !std::mem::replace(&mut outage.is_told, true) {
            terminal::warn(format!("{}. Trying again.", refusal.message));
        }
        Ok(())
    }
}

fn typed<T: DeserializeOwned>(reply: Value) -> Result<T, Refusal> {
    serde_json::from_value(reply).map_err(http::unreadable)
}

/// For a `field` that the schema lets be null, but that this reply should have had.
pub fn missing(field: &'static str) -> Refusal {
    http::unreadable(serde::de::Error::missing_field(field))
}
