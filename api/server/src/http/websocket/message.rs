//! The vocabulary of the graphql-transport-ws protocol: its messages, and its reasons to close.

use async_graphql::ServerError;
use axum::extract::ws::CloseFrame;
use flightdeck_domain::Code;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::http::execution::Reply;
use crate::http::refusal::Refusal;
use crate::http::{BODY_LIMIT_MIB, bearer};

pub(super) const PROTOCOL: &str = "graphql-transport-ws";

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Incoming {
    ConnectionInit { payload: Option<Map<String, Value>> },
    Subscribe { id: String, payload: Value },
    Complete { id: String },
    Ping { payload: Option<Value> },
    Pong {},
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Outgoing {
    ConnectionAck,
    Next {
        id: String,
        payload: Reply,
    },
    Error {
        id: String,
        payload: Vec<ServerError>,
    },
    Complete {
        id: String,
    },
    Pong {
        #[serde(skip_serializing_if = "Option::is_none")]
        payload: Option<Value>,
    },
}

/// The token in the payload of `connection_init`.
pub(super) fn token_in(payload: &Map<String, Value>) -> Option<&str> {
    let credentials = payload
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case("authorization"))?
        .1
        .as_str()?;
    Some(bearer::token_of(credentials).unwrap_or(credentials.trim()))
}

/// Why a session ends.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    /// The client closed, vanished or stopped reading, so there is nobody to tell.
    Gone,
    Stopping,
    TooLarge,
    StoreUnavailable,
    Malformed,
    NotInitialised,
    BadToken,
    WrongProtocol,
    InitTooLate,
    IdInUse,
    InitialisedTwice,
}

impl Ending {
    pub fn frame(self) -> Option<CloseFrame> {
        let too_large = format!("the message is larger than {BODY_LIMIT_MIB} MiB");
        let (number, code, cause, hint) = match self {
            Self::Gone => return None,
            Self::Stopping => (
                1001,
                Code::ServerUnavailable,
                "the server is stopping",
                "reconnect, and resume",
            ),
            Self::TooLarge => (1009, Code::BadRequest, too_large.as_str(), "send less"),
            Self::StoreUnavailable => (
                1013,
                Code::StoreUnavailable,
                "the database cannot be reached",
                "try again",
            ),
            Self::Malformed => (
                4400,
                Code::BadRequest,
                "the message is not valid",
                "follow graphql-transport-ws",
            ),
            Self::NotInitialised => (
                4401,
                Code::Unauthenticated,
                "the connection is not initialised",
                "send connection_init first",
            ),
            Self::BadToken => (
                4403,
                Code::Unauthenticated,
                "the token is missing, unknown or revoked",
                "send a valid one as `authorization` in connection_init",
            ),
            Self::WrongProtocol => (
                4406,
                Code::BadRequest,
                "no known subprotocol",
                "offer graphql-transport-ws",
            ),
            Self::InitTooLate => (
                4408,
                Code::BadRequest,
                "connection_init did not come in time",
                "send it at once",
            ),
            Self::IdInUse => (
                4409,
                Code::BadRequest,
                "an operation with this id is running",
                "use a new id",
            ),
            Self::InitialisedTwice => (
                4429,
                Code::BadRequest,
                "connection_init came twice",
                "send it once",
            ),
        };
        Some(CloseFrame {
            code: number,
            reason: format!("{code}: {cause}\nhint: {hint}.").into(),
        })
    }
}

impl From<Refusal> for Ending {
    fn from(refusal: Refusal) -> Self {
        if refusal.problem.code == Code::Unauthenticated {
            Self::BadToken
        } else {
            Self::StoreUnavailable
        }
    }
}

impl From<axum::Error> for Ending {
    fn from(error: axum::Error) -> Self {
        match error.into_inner().downcast_ref() {
            Some(tungstenite::Error::Capacity(_)) => Self::TooLarge,
            Some(tungstenite::Error::Utf8(_)) => Self::Malformed,
            _ => Self::Gone,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Ending::*;
    use super::*;

    #[test]
    fn the_token_may_come_under_a_key_in_any_case_and_without_its_scheme() {
        for payload in [
            json!({ "authorization": "t" }),
            json!({ "x": 1, "Authorization": "Bearer t" }),
        ] {
            assert_eq!(token_in(payload.as_object().unwrap()), Some("t"));
        }
        assert_eq!(
            token_in(json!({ "authorization": 7 }).as_object().unwrap()),
            None
        );
    }

    #[test]
    fn every_reason_fits_in_a_close_frame() {
        let by_the_server = [Stopping, StoreUnavailable, InitTooLate];
        let by_the_client = [
            TooLarge,
            Malformed,
            NotInitialised,
            BadToken,
            WrongProtocol,
            IdInUse,
            InitialisedTwice,
        ];
        for ending in by_the_server.into_iter().chain(by_the_client) {
            let reason = ending.frame().unwrap().reason;
            assert!(reason.len() <= 123, "{reason}");
        }
    }
}
