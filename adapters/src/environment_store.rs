//! The environments that callers hand to their attempts.
//!
//! A queued attempt or a later turn needs its environment after a restart, so it must be on disk. It holds keys, so it
//! stays out of the log, and is encrypted so that a search or a partial copy of the data folder does not expose it.
//! Whoever can read the whole folder can read it.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::Duration;

use flightdeck_domain::secret::Kind;
use flightdeck_domain::{LogId, boxed};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use crate::data_folder::{DataFolder, blocking, write_private};
use crate::host::{Environment, HostError};
use crate::secrets::KnownSecrets;

/// The entry that holds what has been redacted.
const REDACTED: &str = "redacted";
/// An agent can print any number of things that look like keys.
const MOST_CONFIDED: usize = 2000;

/// Callers' environments, each in an encrypted file.
pub struct EnvironmentStore {
    folder: PathBuf,
    key: LessSafeKey,
    /// Keeps an entry from being written by two at once, or between the look at its age and its removal.
    sweep: Mutex<()>,
    known: KnownSecrets,
}

impl EnvironmentStore {
    pub fn open(data: &DataFolder, log: &LogId, known: KnownSecrets) -> Result<Self, HostError> {
        let secret = data.remembered("environments.key", || {
            hex::encode(rand::random::<[u8; 32]>())
        })?;
        known.change(|masker| masker.keyed(secret.clone()));
        let key = UnboundKey::new(&CHACHA20_POLY1305, &Sha256::digest(secret));
        let key = key.map_err(|_| {
            HostError::io("use the key in", data.root())(ErrorKind::InvalidData.into())
        })?;
        Ok(Self {
            folder: data.environments(log),
            key: LessSafeKey::new(key),
            sweep: Mutex::default(),
            known,
        })
    }

    /// Has every secret that is kept here masked from now on.
    #[boxed]
    pub async fn learn_all(&self) -> Result<(), HostError> {
        for name in self.names().await? {
            self.get(&name).await?;
        }
        Ok(())
    }

    /// Keeps a secret only so that it is masked if it is ever said again.
    #[boxed]
    pub async fn ban(&self, secret: &str) -> Result<(), HostError> {
        self.known.learn_all([secret], Kind::Redacted);
        self.add(
            REDACTED,
            &self.known.confide(Environment::default(), [secret]),
        )
        .await
    }

    /// Keeps the secrets in `texts` under `name`, so that its programs get them and not their masks.
    #[boxed]
    pub async fn confide(&self, name: &str, texts: &[&str]) -> Result<(), HostError> {
        self.add(
            name,
            &self
                .known
                .confide_from(Environment::default(), texts.iter().copied()),
        )
        .await
    }

    /// Forgets all that is kept under `name`, except the secrets whose masks are in `text`.
    #[boxed]
    pub async fn forget_all_but(&self, name: &str, text: &str) -> Result<(), HostError> {
        let _alone = self.sweep.lock().await;
        match self.get(name).await?.only_to_reveal(text) {
            kept if kept.is_empty() => self.forget(name).await,
            kept => self.put(name, &kept).await,
        }
    }

    async fn put(&self, name: &str, environment: &Environment) -> Result<(), HostError> {
        let path = self.folder.join(name);
        let sealed = self
            .seal(environment)
            .map_err(HostError::io("encrypt", &path))?;
        blocking(move || write_private(&path, &sealed)).await
    }

    /// Lays `environment` over whatever is kept under `name`.
    #[boxed]
    pub async fn add(&self, name: &str, environment: &Environment) -> Result<(), HostError> {
        if environment.is_empty() {
            return Ok(());
        }
        self.known.learn_from(environment);
        let _alone = self.sweep.lock().await;
        let before = self.get(name).await?;
        let after = self
            .known
            .confide(before.clone().under(environment), environment.secrets());
        let has_variables = environment.iter().next().is_some();
        if !has_variables
            && (after == before || (before.confided().count() >= MOST_CONFIDED && name != REDACTED))
        {
            return Ok(());
        }
        self.put(name, &after).await
    }

    /// Empty when nothing was handed over, or when the key has been replaced since.
    #[boxed]
    pub async fn get(&self, name: &str) -> Result<Environment, HostError> {
        let path = self.folder.join(name);
        let environment = match tokio::fs::read(&path).await {
            Ok(sealed) => self.unseal(sealed).unwrap_or_else(|| {
                tracing::warn!(
                    name,
                    "the saved environment cannot be decrypted, so the server's own is used"
                );
                Environment::default()
            }),
            Err(error) if error.kind() == ErrorKind::NotFound => Environment::default(),
            Err(error) => return Err(HostError::io("read", &path)(error)),
        };
        self.known.learn_all(
            environment.secrets(),
            if name == REDACTED {
                Kind::Redacted
            } else {
                Kind::Users
            },
        );
        Ok(environment)
    }

    #[boxed]
    pub async fn forget(&self, name: &str) -> Result<(), HostError> {
        let path = self.folder.join(name);
        match tokio::fs::remove_file(&path).await {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(HostError::io("remove", &path)(error))
            }
            _ => Ok(()),
        }
    }

    /// Spares an entry that was written within `age`.
    #[boxed]
    pub async fn forget_if_older(&self, name: &str, age: Duration) -> Result<(), HostError> {
        let _sweep = self.sweep.lock().await;
        let written = tokio::fs::metadata(self.folder.join(name))
            .await
            .and_then(|file| file.modified());
        if written.is_ok_and(|written| written.elapsed().is_ok_and(|elapsed| elapsed > age)) {
            self.forget(name).await?;
        }
        Ok(())
    }

    #[boxed]
    pub async fn names(&self) -> Result<Vec<String>, HostError> {
        let folder = self.folder.clone();
        blocking(move || match std::fs::read_dir(&folder) {
            Ok(entries) => Ok(entries
                .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
                .collect()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(HostError::io("list", &folder)(error)),
        })
        .await
    }

    fn seal(&self, environment: &Environment) -> io::Result<Vec<u8>> {
        let nonce = rand::random::<[u8; NONCE_LEN]>();
        let mut bytes = serde_json::to_vec(environment)?;
        let sealed = self.key.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut bytes,
        );
        sealed.map_err(|_| ErrorKind::InvalidInput)?;
        Ok([&nonce[..], &bytes].concat())
    }

    fn unseal(&self, mut sealed: Vec<u8>) -> Option<Environment> {
        let (nonce, bytes) = sealed.split_first_chunk_mut::<NONCE_LEN>()?;
        let plain = self
            .key
            .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), bytes)
            .ok()?;
        serde_json::from_slice(plain).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_environment_survives_a_restart_and_cannot_be_searched_for() {
        let folder = tempfile::tempdir().unwrap();
        let data = DataFolder::create(folder.path()).unwrap();
        let log = LogId::from("log_1");
        let first = Environment::default()
            .with("KEY", "old-secret")
            .with("PATH", "/bin");
        EnvironmentStore::open(&data, &log, KnownSecrets::default())
            .unwrap()
            .add("wkt_1", &first)
            .await
            .unwrap();

        let environment_store =
            EnvironmentStore::open(&data, &log, KnownSecrets::default()).unwrap();
        environment_store
            .add("wkt_1", &Environment::default().with("KEY", "new-secret"))
            .await
            .unwrap();
        assert_eq!(
            environment_store.get("wkt_1").await.unwrap(),
            first.with("KEY", "new-secret")
        );
        let stored = std::fs::read(data.environments(&log).join("wkt_1")).unwrap();
        assert!(!String::from_utf8_lossy(&stored).contains("secret"));

        environment_store.forget("wkt_1").await.unwrap();
        assert!(environment_store.get("wkt_1").await.unwrap().is_empty());
    }
}
