//! What each driver can do. The conformance tests hold every driver to its row, and to the fallback where it says no.

use super::{AcpDialect, DriverChoice};

/// Something that a driver can do.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::EnumMessage, async_graphql::Enum,
)]
pub enum Capability {
    /// A message can join the running turn. Otherwise it is queued as the next.
    Steer,
    /// A turn can be ended while the process lives on. Otherwise the process is ended.
    Interrupt,
    /// A later process takes up the session.
    Resume,
    /// It asks before it runs a command.
    AskPermission,
    /// It can ask before each edit too.
    ApproveEdits,
    /// It can put questions to the user.
    AskQuestions,
    /// It can be kept from changing anything.
    ReadOnly,
    /// It can be held to any list of tools.
    LimitTools,
    /// It takes a profile's instructions.
    Instructions,
    /// It can use MCP servers.
    Mcp,
    /// It takes side questions.
    SideQuestions,
    /// Its token counts cover every model call.
    ExactTokens,
    /// It takes a role's reasoning effort.
    Effort,
}

impl DriverChoice {
    pub fn can(&self, capability: Capability) -> bool {
        use Capability::*;
        let among = |capabilities: &[Capability]| capabilities.contains(&capability);
        match self {
            Self::Command { .. } => false,
            Self::ClaudeCode { .. } => true,
            Self::Codex { .. } => !among(&[LimitTools]),
            Self::Acp {
                dialect: AcpDialect::OpenCode,
                ..
            } => !among(&[AskQuestions, LimitTools, SideQuestions, ExactTokens, Effort]),
            Self::Acp {
                dialect: AcpDialect::Gemini,
                ..
            } => !among(&[Steer, AskQuestions, LimitTools, SideQuestions, Effort]),
            Self::Acp {
                dialect: AcpDialect::Plain,
                ..
            } => among(&[Interrupt, Resume, AskPermission, Instructions, Mcp]),
            Self::Antigravity { .. } => among(&[Resume, Instructions]),
            Self::Api(_) => !among(&[AskQuestions]),
        }
    }
}
