//! Why a server cannot be used. The libraries' own messages quote URLs and replies, which may hold secrets, so none
//! of their text is kept.

use std::io::ErrorKind;
use std::process::ExitStatus;
use std::time::Duration;

use flightdeck_domain::{Code, Explain};
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum McpError {
    #[error("its definition needs the variable {0}, which is not set")]
    Unset(String),
    #[error("its `command` is not installed, or is not on PATH")]
    NotInstalled,
    #[error("its `command` cannot be started: {0}")]
    NotStarted(ErrorKind),
    #[error("its program ended before the handshake ({0})")]
    Exited(ExitStatus),
    #[error("its `url` is not an http or https URL")]
    BadUrl,
    #[error("one of its `headers` is not valid, or is one that the protocol sets")]
    BadHeader,
    #[error("its `url` cannot be reached")]
    Unreachable,
    #[error("it wants credentials, or refused those that it was sent")]
    Unauthorised,
    #[error("it answered with HTTP status {0}")]
    Status(u16),
    #[error("it did not answer within {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("it closed the connection")]
    Closed,
    #[error("it refused the request with JSON-RPC error {0}")]
    Refused(i32),
    #[error("its answer is too large")]
    TooLarge,
    #[error("its answer is not in a version of MCP that Flightdeck speaks")]
    NotMcp,
}

impl Explain for McpError {
    fn code(&self) -> Code {
        match self {
            Self::Unset(_) => Code::CredentialMissing,
            Self::NotInstalled => Code::NotInstalled,
            Self::BadUrl | Self::BadHeader => Code::InvalidConfig,
            _ => Code::McpFailed,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Unset(name) => {
                return format!("export {name}, or give it a default as in `${{{name}:-value}}`.");
            }
            Self::NotInstalled | Self::NotStarted(_) => {
                "install the program, or correct the definition."
            }
            Self::Exited(_) | Self::Closed => {
                "run the server by hand to see why. What it prints is not kept."
            }
            Self::BadUrl | Self::BadHeader => "correct the definition.",
            Self::Unauthorised => {
                "put a token in its `headers`. Flightdeck does not sign in with OAuth."
            }
            _ => "check that the server runs, and that its definition is right.",
        }
        .into()
    }
}

impl From<DynamicTransportError> for McpError {
    fn from(error: DynamicTransportError) -> Self {
        use StreamableHttpError as Http;
        match error.error.downcast_ref::<Http<reqwest::Error>>() {
            None | Some(Http::UnexpectedEndOfStream | Http::TransportChannelClosed) => Self::Closed,
            Some(Http::Client(_)) => Self::Unreachable,
            Some(Http::AuthRequired(_) | Http::InsufficientScope(_)) => Self::Unauthorised,
            Some(Http::HttpStatus(error)) => Self::Status(error.status),
            Some(Http::ReservedHeaderConflict(_)) => Self::BadHeader,
            Some(Http::ResponseBodyTooLarge { .. }) => Self::TooLarge,
            Some(Http::UnexpectedServerResponse(text)) => {
                match text
                    .strip_prefix("HTTP ")
                    .and_then(|rest| rest.get(..3)?.parse().ok())
                {
                    Some(401 | 403) => Self::Unauthorised,
                    Some(status) => Self::Status(status),
                    None => Self::NotMcp,
                }
            }
            Some(_) => Self::NotMcp,
        }
    }
}

impl From<ClientInitializeError> for McpError {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::Cancelled => {
                Self::Closed
            }
            ClientInitializeError::JsonRpcError(error) => Self::Refused(error.code.0),
            ClientInitializeError::ResponseTooLarge { .. } => Self::TooLarge,
            _ => Self::NotMcp,
        }
    }
}

impl From<ServiceError> for McpError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed | ServiceError::Cancelled { .. } => Self::Closed,
            ServiceError::McpError(error) => Self::Refused(error.code.0),
            ServiceError::Timeout { timeout } => Self::TimedOut(timeout),
            ServiceError::ResponseTooLarge { .. } | ServiceError::ListPaginationExceeded { .. } => {
                Self::TooLarge
            }
            _ => Self::NotMcp,
        }
    }
}
