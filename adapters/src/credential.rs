//! Looks up the secret that a reference names.

use flightdeck_domain::{Code, Credential, Problem, boxed, saved};

use crate::host::Environment;

/// White space at its ends is dropped, since files of keys usually end in a newline.
#[boxed]
pub async fn resolve(
    credential: &Credential,
    environment: &Environment,
) -> Result<String, Problem> {
    let (found, hint) = match credential {
        Credential::Env(name) => (
            environment.get(name).map(str::to_owned),
            format!("export {name}, then try again."),
        ),
        Credential::File(path) => {
            let hint = "put it in that file, readable by the server's user.";
            let unreadable = |error| {
                Problem::new(
                    Code::CredentialMissing,
                    format!("`{credential}` holds no secret: {error}"),
                    hint,
                )
            };
            let text = saved::decode(&tokio::fs::read(path).await.map_err(unreadable)?);
            (
                Some(text.map_err(|fault| {
                    fault.refusal(Code::CredentialMissing, &format!("`{credential}`"))
                })?),
                hint.into(),
            )
        }
    };
    let secret = found
        .map(|secret| secret.trim().to_owned())
        .filter(|secret| !secret.is_empty());
    secret.ok_or_else(|| {
        Problem::new(
            Code::CredentialMissing,
            format!("`{credential}` holds no secret"),
            hint,
        )
    })
}
