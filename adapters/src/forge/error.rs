//! The ways in which a call to a forge fails. No message holds a time or a token, so one cause always reads the same.

use flightdeck_domain::{Code, Explain, headline};

use crate::http;

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("the forge cannot be reached: {0}")]
    Unreachable(String),
    #[error("the forge's answer cannot be used: {0}")]
    Unreadable(String),
    #[error("the forge does not accept the token: {0}")]
    BadToken(String),
    #[error("the forge does not let the token do that: {0}")]
    Forbidden(String),
    #[error("the forge has no such thing, or does not show it to the token: {0}")]
    Missing(String),
    #[error("the forge's rate limit is reached")]
    Limited,
    #[error("the forge refused: {0}")]
    Refused(String),
}

impl Explain for ForgeError {
    fn code(&self) -> Code {
        match self {
            Self::Unreachable(_) | Self::Unreadable(_) => Code::ForgeUnavailable,
            Self::BadToken(_) | Self::Forbidden(_) | Self::Missing(_) => Code::ForgeDenied,
            Self::Limited => Code::ForgeRateLimited,
            Self::Refused(_) => Code::ForgeRefused,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Unreachable(_) => "check that it is up. `flightdeck forge check` tries it now.",
            Self::Unreadable(_) => {
                "check that the connection's URL is the root of the API, and that its kind is right."
            }
            Self::BadToken(_) => "put a new token in its file, or run `flightdeck forge edit NAME --token REF`.",
            Self::Forbidden(_) => {
                "give the token write access to the repository's contents, issues, pull requests and commit statuses."
            }
            Self::Missing(_) => {
                "check the repository's name, that it has issues turned on, and that the token may see it."
            }
            Self::Limited => "wait. `flightdeck forge list` says until when.",
            Self::Refused(_) => "correct what it names.",
        }
        .into()
    }
}

pub(super) fn unreachable(error: reqwest::Error) -> ForgeError {
    ForgeError::Unreachable(http::cause(error))
}

pub(super) fn unreadable(why: impl ToString) -> ForgeError {
    ForgeError::Unreadable(headline(&why.to_string(), 200))
}
