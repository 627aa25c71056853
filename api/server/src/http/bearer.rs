//! Whoever presents a token, and the actor that it names.

use axum::http::{HeaderMap, StatusCode, header};
use flightdeck_app::App;
use flightdeck_core::RUN_HEADER;
use flightdeck_core::token::{authenticate, refuse_owner_inside_run};
use flightdeck_domain::{Code, Problem};
use flightdeck_kernel::Actor;

use super::refusal::Refusal;

/// Not `Debug`, so that the token cannot reach a log.
pub(super) struct Bearer {
    pub actor: Actor,
    token: String,
}

impl Bearer {
    pub async fn authenticate(app: &App, token: Option<&str>) -> Result<Self, Refusal> {
        let token = token.ok_or_else(|| {
            let hint = "send the header `Authorization: Bearer TOKEN`. There is a token in server.json in the data \
                        folder, and `flightdeck token create NAME` makes another.";
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                Problem::new(Code::Unauthenticated, "the request has no token", hint),
            )
        })?;
        match authenticate(&app.core, token).await {
            Ok(actor) => Ok(Self {
                actor,
                token: token.to_owned(),
            }),
            Err(problem) if problem.code == Code::Unauthenticated => {
                Err(Refusal::new(StatusCode::UNAUTHORIZED, problem))
            }
            Err(problem) => Err(Refusal::store_unavailable(problem)),
        }
    }

    pub async fn of_request(app: &App, headers: &HeaderMap) -> Result<Self, Refusal> {
        let bearer = Self::authenticate(app, token_in(headers)).await?;
        if let Some(mark) = headers.get(RUN_HEADER).and_then(|mark| mark.to_str().ok()) {
            let checked = refuse_owner_inside_run(&app.core, &bearer.actor, mark).await;
            checked.map_err(|problem| Refusal::new(StatusCode::FORBIDDEN, problem))?;
        }
        Ok(bearer)
    }

    /// Checks the token again, since a connection may outlast it.
    pub async fn renewed(&self, app: &App) -> Result<Self, Refusal> {
        Self::authenticate(app, Some(&self.token)).await
    }
}

pub(super) fn token_in(headers: &HeaderMap) -> Option<&str> {
    token_of(headers.get(header::AUTHORIZATION)?.to_str().ok()?)
}

/// The token in `Bearer TOKEN`.
pub(super) fn token_of(credentials: &str) -> Option<&str> {
    let (scheme, token) = credentials.trim().split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| token.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bearer_scheme_carries_a_token() {
        assert_eq!(["Bearer t", "bearer  t "].map(token_of), [Some("t"); 2]);
        assert_eq!(
            ["t", "Basic t", "Bearer", "Bearer ", ""].map(token_of),
            [None; 5]
        );
    }
}
