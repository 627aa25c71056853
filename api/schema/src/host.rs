//! Hosts, and their files.

use async_graphql::{Context, ID, Object, SimpleObject};
use base64::prelude::{BASE64_STANDARD, Engine};
use flightdeck_adapters::host::FileKind as EntryType;
use flightdeck_adapters::ssh::fingerprint;
use flightdeck_core::agent::agents_on;
use flightdeck_core::host::{
    Opened, host_load, host_row, list_files, list_hosts, offered_key, open_file, trouble_with,
    why_unguarded,
};
use flightdeck_core::node::leader;
use flightdeck_domain::host;
use flightdeck_domain::host::HostKind;
use flightdeck_domain::project::Folder;
use flightdeck_projections::Shared;

use crate::agent::Quota;
use crate::scalar::{BigInt, int};
use crate::text::Problem;
use crate::{Result, actor, app, reader};

#[derive(Default)]
pub struct HostQueries;

#[Object]
impl HostQueries {
    /// The machines that have not been removed, oldest first.
    async fn hosts(&self, context: &Context<'_>) -> Result<Vec<Host>> {
        Ok(list_hosts(reader(context)?.log())
            .await?
            .into_iter()
            .map(Host)
            .collect())
    }

    /// One machine. An unknown one is an error.
    async fn host(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name or id, or `local`.")] name: String,
    ) -> Result<Host> {
        Ok(Host(host_row(&reader(context)?.core, &name).await?))
    }
}

pub struct Host(pub Shared<host::Host>);

impl Host {
    pub async fn of(context: &Context<'_>, id: &flightdeck_domain::HostId) -> Result<Self> {
        Ok(Self(app(context).log().row::<host::Host>(id).await?))
    }

    fn at(&self, path: String) -> Folder {
        Folder {
            host: self.0.id(),
            path,
        }
    }
}

/// A machine on which agents and git run.
#[Object]
impl Host {
    /// The id that events name it by.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// What a launch takes as `host`.
    async fn name(&self) -> &str {
        &self.0.name
    }

    /// How it is reached.
    async fn kind(&self) -> HostKind {
        self.0.kind
    }

    /// Why it cannot be used now. To find out, it is asked, which takes up to 4 seconds.
    async fn problem(&self, context: &Context<'_>) -> Option<Problem> {
        let app = app(context);
        match self
            .0
            .require_usable()
            .err()
            .or(app.log().require_active().err())
        {
            Some(problem) => Some(problem.into()),
            None => trouble_with(&app.core.hosts, &self.0).await.map(Into::into),
        }
    }

    /// Why programs run without the guard there. Null when they have it, and while the host is away.
    async fn unguarded_because(&self, context: &Context<'_>) -> Option<String> {
        let app = app(context);
        app.log().require_active().ok()?;
        why_unguarded(&app.core, &self.0.id()).await
    }

    /// Whether it is the machine of the server whose reconcilers act.
    async fn leads(&self, context: &Context<'_>) -> Result<bool> {
        Ok(leader(app(context).log()).await?.as_str() == self.0.id)
    }

    /// How many turns hold a slot.
    async fn running_turns(&self, context: &Context<'_>) -> Result<i32> {
        Ok(int(host_load(app(context).log(), &self.0.id())
            .await?
            .running_turns))
    }

    /// How many wait for one.
    async fn waiting_turns(&self, context: &Context<'_>) -> Result<i32> {
        Ok(int(host_load(app(context).log(), &self.0.id())
            .await?
            .waiting_turns))
    }

    /// How many slots there are. Null until it has been reached once.
    async fn max_running_turns(&self) -> Option<i32> {
        self.0.facts.as_ref().map(|facts| int(facts.capacity))
    }

    /// As `uname -sm` prints it.
    async fn platform(&self) -> Option<&str> {
        self.0.facts.as_ref().map(|facts| facts.platform.as_str())
    }

    /// The folders that a worker keeps to.
    async fn roots(&self) -> Vec<String> {
        self.0
            .facts
            .as_ref()
            .map(|facts| facts.roots.clone())
            .unwrap_or_default()
    }

    /// An SSH host's, as `USER@HOST:PORT`.
    async fn address(&self) -> Option<String> {
        self.0
            .ssh
            .as_ref()
            .map(|it| format!("{}@{}:{}", it.user, it.host, it.port))
    }

    /// The SHA-256 fingerprint of the key that an SSH host must show.
    async fn pinned_key(&self) -> Option<String> {
        self.0.key.as_deref().map(fingerprint)
    }

    /// That of the key which it shows now. It takes the `ADMIN` scope.
    async fn offered_key(&self, context: &Context<'_>) -> Result<String> {
        Ok(offered_key(&app(context).core, actor(context)?, &self.0).await?)
    }

    /// The agents whose programs it has. None while it cannot be reached.
    async fn agents(&self, context: &Context<'_>) -> Result<Vec<HostAgent>> {
        let found = agents_on(&app(context).core, &self.0).await?.into_iter();
        Ok(found
            .map(|(name, path, quota)| HostAgent {
                name,
                path,
                quota: quota.map(Into::into),
            })
            .collect())
    }

    /// The first 2,000 entries of a folder, by name. It takes the `OPERATE` scope.
    async fn files(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "An absolute path.")] path: String,
    ) -> Result<Vec<HostEntry>> {
        let listed = list_files(&app(context).core, actor(context)?, &self.at(path))
            .await?
            .into_iter();
        Ok(listed
            .map(|it| HostEntry {
                name: it.name,
                kind: it.info.kind,
                bytes: BigInt(it.info.bytes),
            })
            .collect())
    }

    /// A file. It takes the `OPERATE` scope.
    async fn file(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "An absolute path.")] path: String,
    ) -> Result<HostFile> {
        Ok(HostFile(
            open_file(&app(context).core, actor(context)?, &self.at(path)).await?,
        ))
    }
}

/// An agent that a host has.
#[derive(SimpleObject)]
struct HostAgent {
    /// What a launch calls it.
    name: String,
    /// Its program there.
    path: String,
    /// The last that it reported there.
    quota: Option<Quota>,
}

/// Something in a folder.
#[derive(SimpleObject)]
struct HostEntry {
    /// Its name.
    name: String,
    /// What it is.
    kind: EntryType,
    /// A file's size.
    bytes: BigInt,
}

pub struct HostFile(pub Opened);

/// The first MiB of a file.
#[Object]
impl HostFile {
    /// Null if it is binary.
    async fn text(&self) -> Option<String> {
        (!self.0.bytes.contains(&0)).then(|| String::from_utf8_lossy(&self.0.bytes).into())
    }

    /// Its bytes.
    async fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.0.bytes)
    }

    /// Whether there is more of it.
    async fn cut(&self) -> bool {
        self.0.is_cut
    }
}
