//! Mutations on MCP servers.

use async_graphql::{Context, ID, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_core::mcp::{probe_mcp_servers, trust_mcp_server, untrust_mcp_server};
use flightdeck_domain::ProjectId;
use flightdeck_kernel::log::Done;
use flightdeck_schema::mcp::McpProbe;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

input! {
    /// One of a repository's own servers, to trust.
    struct TrustMcpServerInput {
        /// An absolute path in the project's checkout, on the server's machine.
        project_path: String,
        /// The server.
        name: String,
        /// The digest of the definition that was reviewed. Any other is refused. Null takes the one that is there now.
        digest: Option<String>,
    }
}

input! {
    /// One of a repository's own servers, to stop trusting.
    struct UntrustMcpServerInput {
        /// An absolute path in the project's checkout, on the server's machine.
        project_path: String,
        /// The server.
        name: String,
    }
}

input! {
    /// Servers to probe. It appends no event, so a repeat simply runs again.
    struct ProbeMcpServersInput {
        /// An absolute path in the project's checkout, on the server's machine.
        project_path: String,
        /// Only this one. It is refused unless it is active.
        name: Option<String>,
        /// Laid over the server's, for HOME, PATH and the definitions' variables.
        environment: Environment,
    }
}

payload! {
    /// A change of trust.
    struct McpTrustPayload {
        /// The project that it applies to.
        project_id: ID,
    }
}

impl From<Done<ProjectId>> for McpTrustPayload {
    fn from(done: Done<ProjectId>) -> Self {
        Self {
            project_id: (&done.reply).into(),
            position: Position(done.position),
        }
    }
}

payload! {
    /// The health of a project's servers.
    struct McpProbePayload {
        /// One for each definition.
        probes: Vec<McpProbe>,
        /// The files and entries that could not be read, and why.
        warnings: Vec<String>,
    }
}

#[derive(Default)]
pub struct McpMutations;

#[Object]
impl McpMutations {
    /// Lets a server in the repository's `.mcp.json` run, as it is defined now, in conversations that open later.
    async fn trust_mcp_server(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The project and the server.")] input: TrustMcpServerInput,
    ) -> Result<McpTrustPayload> {
        let caller = caller(context, input.idempotency_key)?;
        let digest = input.digest.as_deref();
        Ok(trust_mcp_server(
            &app(context).core,
            &caller,
            &input.project_path,
            &input.name,
            digest,
        )
        .await?
        .into())
    }

    /// Withdraws trust. An agent's process that has the server keeps it until that process ends.
    async fn untrust_mcp_server(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The project and the server.")] input: UntrustMcpServerInput,
    ) -> Result<McpTrustPayload> {
        let caller = caller(context, input.idempotency_key)?;
        Ok(untrust_mcp_server(
            &app(context).core,
            &caller,
            &input.project_path,
            &input.name,
        )
        .await?
        .into())
    }

    /// Starts or connects to each active server, and asks for its tools. It needs the `OPERATE` scope.
    async fn probe_mcp_servers(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The project, and which servers.")] input: ProbeMcpServersInput,
    ) -> Result<McpProbePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let name = input.name.as_deref();
        let environment = input.environment;
        let (probes, warnings) =
            probe_mcp_servers(&app.core, &caller, &input.project_path, name, &environment).await?;
        let position = Position(app.log().head().await?.position);
        Ok(McpProbePayload {
            probes: probes.into_iter().map(Into::into).collect(),
            warnings,
            position,
        })
    }
}
