//! Which server a command talks to, and how it gets back to one that has gone away.

use std::path::{Path, PathBuf};
use std::time::Duration;

use flightdeck_domain::{Code, Problem};
use reqwest::Url;

use super::http::{Endpoint, is_loopback};
use crate::failure::Refusal;
use crate::server::{Announcement, Presence, background};
use crate::settings::variable;

/// Whoever runs a server, a person or a service manager, gets this long to bring it back with their own flags.
const OWNERS_TURN: Duration = Duration::from_secs(3);

/// The server that `FLIGHTDECK_URL` names.
pub struct Remote(Url);

impl Remote {
    pub fn from_environment() -> Result<Option<Self>, Problem> {
        let Some(text) = variable("url") else {
            return Ok(None);
        };
        let url = Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(|url| Some(Self(url))).ok_or_else(|| {
            let hint =
                "write it as in `http://127.0.0.1:4790`, or unset it to use this machine's server.";
            Problem::new(
                Code::InvalidConfig,
                "FLIGHTDECK_URL is not an http or https URL",
                hint,
            )
        })
    }

    fn url(&self) -> String {
        let path = self
            .0
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/graphql");
        format!("{}{path}", self.0.origin().ascii_serialization())
    }

    pub fn is_at(&self, url: &str) -> bool {
        self.url() == url
    }
}

pub enum Route {
    /// The server of a data folder, whichever process that is.
    Folder(PathBuf),
    /// One address, at which we never start a server.
    Fixed { is_local: bool },
}

impl Route {
    /// Takes `FLIGHTDECK_URL` if it is set, and else the server of `data_dir`, which is started if need be.
    pub async fn find(
        data_dir: impl FnOnce() -> Result<PathBuf, Problem>,
    ) -> Result<(Self, Endpoint), Refusal> {
        let Some(remote) = Remote::from_environment()? else {
            let data_dir = data_dir()?;
            if flightdeck_adapters::guard::hides(&data_dir) {
                let hint = "an agent uses FLIGHTDECK_URL and FLIGHTDECK_TOKEN. Run this from a shell of your own.";
                return Err(Refusal::new(
                    Code::Forbidden,
                    "the guard hides the data folder from this program",
                    hint,
                ));
            }
            let endpoint = announced(&background::find_or_start(&data_dir).await?)?;
            return Ok((Self::Folder(data_dir), endpoint));
        };
        let token = chosen_token()?.ok_or_else(|| {
            let hint = "set it to a token from `flightdeck token create`, or to the one in the server's server.json.";
            Problem::new(Code::Unauthenticated, "FLIGHTDECK_URL is set, but FLIGHTDECK_TOKEN is not", hint)
        })?;
        let is_local = is_loopback(&remote.0);
        Ok((
            Self::Fixed { is_local },
            Endpoint::new(&remote.url(), &token, is_local)?,
        ))
    }

    pub fn is_local(&self) -> bool {
        !matches!(self, Self::Fixed { is_local: false })
    }

    /// Where to try next, when the server has been out of reach for `away`. `None` is the same place.
    pub async fn find_again(&self, away: Duration) -> Result<Option<Endpoint>, Refusal> {
        let Self::Folder(data_dir) = self else {
            return Ok(None);
        };
        let announcement = wait_for_return(
            data_dir,
            tokio::time::Instant::now() + OWNERS_TURN.saturating_sub(away),
        );
        Ok(Some(announced(&announcement.await?)?))
    }
}

async fn wait_for_return(
    data_dir: &Path,
    our_turn: tokio::time::Instant,
) -> Result<Announcement, Refusal> {
    loop {
        match Presence::of(data_dir)? {
            Presence::Ready(announcement) => return Ok(announcement),
            Presence::InTransit => {}
            _ if tokio::time::Instant::now() < our_turn => {}
            Presence::Killed => return background::find_or_start(data_dir).await,
            Presence::Stopped => {
                let hint = "agents at work keep running. Any command, such as `flightdeck list`, starts it again.";
                return Err(Refusal::new(
                    Code::ServerUnavailable,
                    "the server was stopped",
                    hint,
                ));
            }
        }
        tokio::time::sleep(background::POLL).await;
    }
}

/// A token that the user has chosen wins over the owner's, which may do more than they meant to allow.
fn announced(announcement: &Announcement) -> Result<Endpoint, Problem> {
    Endpoint::new(
        &announcement.url,
        chosen_token()?.as_ref().unwrap_or(&announcement.token),
        true,
    )
}

fn chosen_token() -> Result<Option<String>, Problem> {
    match variable("token").map(|token| token.trim().to_owned()) {
        Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            let hint = "copy the token again, with nothing around it.";
            Err(Problem::new(
                Code::Unauthenticated,
                "FLIGHTDECK_TOKEN holds a character that no token has",
                hint,
            ))
        }
        token => Ok(token),
    }
}
