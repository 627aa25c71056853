//! `open`: a one-time link that signs a browser in to the dashboard.

use std::process::{Command, Stdio};

use flightdeck_domain::Code;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::token::Scope;
use crate::arguments::Globals;
use crate::client::{Client, mutations};
use crate::failure::{Outcome, Refusal};
use crate::terminal;

#[derive(clap::Args)]
pub struct Open {
    /// A Flight, an attempt, a conversation or an issue to show
    #[arg(conflicts_with = "monitor")]
    id: Option<String>,
    /// Print the link, and open no browser
    #[arg(long)]
    print: bool,
    /// Show the monitor, for a wall screen
    #[arg(long)]
    monitor: bool,
    /// What the browser may do. Default: admin, or read with --monitor
    #[arg(long, ignore_case = true)]
    scope: Option<Scope>,
}

mutations! {
    #[derive(cynic::InputObject)]
    create_sign_in(CreateSignInInput { scope: Scope }) -> "CreateTokenPayload" { secret: Option<String> };
}

impl Open {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (page, scope) = match &self.id {
            Some(id) => (
                format!("go/{}", utf8_percent_encode(id, NON_ALPHANUMERIC)),
                Scope::Admin,
            ),
            None if self.monitor => ("monitor".to_owned(), Scope::Read),
            None => (String::new(), Scope::Admin),
        };
        let url = match link(&client, self.scope.unwrap_or(scope), &page).await {
            Err(refusal) if refusal.is(Code::ReadOnly) || refusal.is(Code::Forbidden) => {
                let token = if refusal.is(Code::ReadOnly) {
                    "the token in server.json"
                } else {
                    "your token"
                };
                terminal::warn(format!(
                    "no link can sign you in: {}. Paste {token} into the page.",
                    refusal.message
                ));
                format!("{}/#/{page}", client.url())
            }
            made => made?,
        };
        if !self.print && !globals.json && !browse(&url) {
            terminal::note("No browser could be started, so open this link yourself.");
        }
        globals.report(&json!({ "url": url }), || url)
    }
}

/// Its secret is in the fragment, which a browser sends to nobody.
pub async fn link(client: &Client, scope: Scope, page: &str) -> Result<String, Refusal> {
    let code = client.mutate(CreateSignInInput { scope }).await?;
    let lost = || {
        Refusal::new(
            Code::ServerUnavailable,
            "the reply that held the link was lost",
            "try again.",
        )
    };
    Ok(format!(
        "{}/#/sign-in/{}/{page}",
        client.url(),
        code.ok_or_else(lost)?
    ))
}

/// The browser is not waited for, since some keep running.
fn browse(url: &str) -> bool {
    let usual = if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let mut browser = Command::new(
        std::env::var_os("BROWSER")
            .filter(|it| !it.is_empty())
            .unwrap_or(usual.into()),
    );
    browser
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .is_ok()
}
