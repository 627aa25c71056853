//! Mutations on hosts.

use async_graphql::{Context, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_core::host::{
    InstallWorkerInput, NewSshHost, enrol_worker, install_worker, pin_host, remove_host,
    set_ssh_host,
};
use flightdeck_domain::HostId;
use flightdeck_kernel::log::Done;
use flightdeck_schema::host::Host;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

input! {
    /// An SSH host. What is left out comes from `~/.ssh/config` on the server's machine.
    struct SetSshHostInput {
        /// 1 to 64 letters, digits, `.`, `_` and `-`.
        name: String,
        /// `[USER@]HOST`. The default is its name.
        destination: Option<String>,
        /// The default is 22.
        port: Option<u16>,
        /// The path of a private key on the server's machine. With no key and no password, the SSH agent is used.
        key: Option<String>,
        /// That key's, as `env:NAME` or `file:PATH`.
        passphrase: Option<String>,
        /// In the same form.
        password: Option<String>,
        /// Where Flightdeck keeps its things there. The default is `~/.flightdeck`.
        folder: Option<String>,
        /// How many turns it runs at once. The default is the server's own number.
        capacity: Option<u32>,
        /// Laid over the server's, for `HOME`, the agent's socket and the secret. They are never logged.
        #[graphql(secret)]
        environment: Environment,
    }
}

input! {
    /// An SSH host's key to trust.
    struct PinHostInput {
        /// The host.
        name: String,
        /// What `ssh-keygen -l` prints for it there, and `Host.offeredKey` here.
        fingerprint: String,
    }
}

input! {
    /// A worker to make a token for.
    struct EnrolWorkerInput {
        /// 1 to 64 letters, digits, `.`, `_` and `-`.
        name: String,
    }
}

input! {
    /// A host to take away.
    struct RemoveHostInput {
        /// The host.
        name: String,
        /// Also if it still has worktrees, as one that is gone for good may.
        force: Option<bool>,
    }
}

payload! {
    /// A host after a change.
    struct HostPayload {
        /// The host.
        host: Host,
    }
}

payload! {
    /// A worker, and its token.
    struct WorkerEnrolled {
        /// The worker.
        host: Host,
        /// It is stored nowhere, so a repeat does not have it.
        secret: Option<String>,
    }
}

impl HostPayload {
    async fn of(context: &Context<'_>, done: Done<HostId>) -> Result<Self> {
        Ok(Self {
            host: Host::of(context, &done.reply).await?,
            position: Position(done.position),
        })
    }
}

#[derive(Default)]
pub struct HostMutations;

#[Object]
impl HostMutations {
    /// Adds an SSH host, or sets anew how one is reached. It cannot be used until its key is pinned.
    async fn set_ssh_host(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The host.")] input: SetSshHostInput,
    ) -> Result<HostPayload> {
        let reference = |typed: Option<String>| typed.as_deref().map(str::parse).transpose();
        let new = NewSshHost {
            name: input.name,
            destination: input.destination,
            port: input.port,
            key: input.key,
            passphrase: reference(input.passphrase)?,
            password: reference(input.password)?,
            folder: input.folder,
            capacity: input.capacity,
            environment: input.environment,
        };
        HostPayload::of(
            context,
            set_ssh_host(
                &app(context).core,
                &caller(context, input.idempotency_key)?,
                new,
            )
            .await?,
        )
        .await
    }

    /// Pins the key that an SSH host shows, if it has that fingerprint, and signs in once.
    async fn pin_host(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The key.")] input: PinHostInput,
    ) -> Result<HostPayload> {
        let caller = caller(context, input.idempotency_key)?;
        HostPayload::of(
            context,
            pin_host(&app(context).core, &caller, &input.name, &input.fingerprint).await?,
        )
        .await
    }

    /// Makes a token that is good only for joining as this worker, and revokes its earlier one.
    async fn enrol_worker(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The worker.")] input: EnrolWorkerInput,
    ) -> Result<WorkerEnrolled> {
        let (done, secret) = enrol_worker(
            app(context).log(),
            &caller(context, input.idempotency_key)?,
            input.name,
        )
        .await?;
        Ok(WorkerEnrolled {
            host: Host::of(context, &done.reply).await?,
            secret,
            position: Position(done.position),
        })
    }

    /// Copies the server's program to an SSH host of the same platform, and starts it as a worker. It returns once that has connected.
    async fn install_worker(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The worker.")] input: InstallWorkerInput,
    ) -> Result<HostPayload> {
        HostPayload::of(
            context,
            install_worker(
                &app(context).core,
                &caller(context, input.idempotency_key.clone())?,
                input,
            )
            .await?,
        )
        .await
    }

    /// Takes a host away, and revokes a worker's token. Its files stay.
    async fn remove_host(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The host.")] input: RemoveHostInput,
    ) -> Result<HostPayload> {
        let caller = caller(context, input.idempotency_key)?;
        HostPayload::of(
            context,
            remove_host(
                &app(context).core,
                &caller,
                &input.name,
                input.force == Some(true),
            )
            .await?,
        )
        .await
    }
}
