//! Signs in to a host.

use std::sync::Arc;

use flightdeck_domain::host::{Identities, Login};
use russh::client::{Handle, Handler};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{
    Certificate, PrivateKeyWithHashAlg, load_openssh_certificate, load_public_key, load_secret_key,
};

use super::Destination;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// False if the host has refused all that there is. If something could not be tried, the error says what.
pub(super) async fn sign_in<H: Handler>(
    handle: &mut Handle<H>,
    to: &Destination,
) -> Result<bool, Failure> {
    let identities = match &to.address.login {
        Login::Password { .. } => {
            let password = to.secrets.phrase.as_deref().unwrap_or_default();
            return Ok(handle
                .authenticate_password(&to.address.user, password)
                .await?
                .success());
        }
        Login::Key { path, .. } => Identities {
            keys: vec![path.clone()],
            only: true,
            ..Identities::default()
        },
        Login::Agent => Identities::default(),
        Login::Configured { identities, .. } => identities.clone(),
    };
    let beside_keys = identities.keys.iter().map(|key| format!("{key}-cert.pub"));
    let paths = identities.certificates.iter().cloned().chain(beside_keys);
    let certificates = Vec::from_iter(paths.filter_map(|path| load_openssh_certificate(path).ok()));

    let mut outcome = match identities
        .agent
        .as_deref()
        .or(to.secrets.environment.get("SSH_AUTH_SOCK"))
    {
        None | Some("none") if identities.keys.is_empty() => {
            Err("there is no key, and no SSH agent runs".into())
        }
        None | Some("none") => Ok(false),
        Some(socket) => by_agent(handle, to, socket, &identities, &certificates).await,
    };
    for path in &identities.keys {
        if !matches!(outcome, Ok(true)) {
            outcome = match by_file(handle, to, path, &certificates).await {
                Ok(false) => outcome,
                other => other,
            };
        }
    }
    outcome
}

async fn by_agent<H: Handler>(
    handle: &mut Handle<H>,
    to: &Destination,
    socket: &str,
    identities: &Identities,
    certificates: &[Certificate],
) -> Result<bool, Failure> {
    let mut agent = AgentClient::connect_uds(socket)
        .await
        .map_err(|error| format!("the SSH agent: {error}"))?;
    let user = &to.address.user;
    let hash = handle.best_supported_rsa_hash().await?.flatten();
    let halves = identities
        .keys
        .iter()
        .flat_map(|path| [format!("{path}.pub"), path.clone()]);
    let named = Vec::from_iter(
        halves.filter_map(|path| Some(load_public_key(path).ok()?.key_data().clone())),
    );
    let data_of = |identity: &AgentIdentity| match identity {
        AgentIdentity::PublicKey { key, .. } => key.key_data().clone(),
        AgentIdentity::Certificate { certificate, .. } => certificate.public_key().clone(),
    };
    // A host allows only a few tries, so the keys that are named go first.
    let mut held = agent.request_identities().await?;
    held.retain(|identity| !identities.only || named.contains(&data_of(identity)));
    held.sort_by_key(|identity| !named.contains(&data_of(identity)));
    for identity in held {
        let outcome = match identity {
            AgentIdentity::Certificate { certificate, .. } => {
                handle
                    .authenticate_certificate_with(user, certificate, hash, &mut agent)
                    .await?
            }
            AgentIdentity::PublicKey { key, .. } => {
                for certificate in certificates
                    .iter()
                    .filter(|it| it.public_key() == key.key_data())
                {
                    let signed = handle
                        .authenticate_certificate_with(user, certificate.clone(), hash, &mut agent)
                        .await;
                    if signed.is_ok_and(|outcome| outcome.success()) {
                        return Ok(true);
                    }
                }
                handle
                    .authenticate_publickey_with(user, key, hash, &mut agent)
                    .await?
            }
        };
        if outcome.success() {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn by_file<H: Handler>(
    handle: &mut Handle<H>,
    to: &Destination,
    path: &str,
    certificates: &[Certificate],
) -> Result<bool, Failure> {
    let key = load_secret_key(path, None)
        .or_else(|_| load_secret_key(path, to.secrets.phrase.as_deref()));
    let user = &to.address.user;
    let key = Arc::new(key.map_err(|error| format!("{path}: {error}"))?);
    let hash = handle.best_supported_rsa_hash().await?.flatten();
    let signer = || PrivateKeyWithHashAlg::new(key.clone(), hash);
    for certificate in certificates
        .iter()
        .filter(|it| it.public_key() == key.public_key().key_data())
    {
        if handle
            .authenticate_openssh_cert(user, signer(), certificate.clone())
            .await?
            .success()
        {
            return Ok(true);
        }
    }
    Ok(handle
        .authenticate_publickey(user, signer())
        .await?
        .success())
}
