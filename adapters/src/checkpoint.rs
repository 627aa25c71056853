//! Signs checkpoints with the data folder's Ed25519 key, keeps them, and checks their signatures.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use flightdeck_domain::log::Checkpoint;
use flightdeck_domain::{Code, LogId, Problem};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

use crate::data_folder::{DataFolder, write_private};
use crate::host::HostError;

pub struct Signer {
    key: Ed25519KeyPair,
    /// The checkpoints that the server has made by itself, one a line.
    file: PathBuf,
}

impl Signer {
    pub fn open(data: &DataFolder, log: &LogId) -> Result<Self, Problem> {
        let seed = hex::decode(data.remembered("checkpoint.key", || hex::encode(rand::random::<[u8; 32]>()))?);
        let key = Ed25519KeyPair::from_seed_unchecked(&seed.unwrap_or_default()).map_err(|_| {
            let hint = "restore it from a backup, or delete it to have a new key made.";
            Problem::new(Code::InvalidConfig, "checkpoint.key in the data folder is damaged", hint)
        })?;
        Ok(Self { key, file: data.checkpoints(log) })
    }

    pub fn sign(&self, unsigned: Checkpoint) -> Checkpoint {
        let signature = hex::encode(self.key.sign(unsigned.statement().as_bytes()));
        Checkpoint { public_key: hex::encode(self.key.public_key()), signature, ..unsigned }
    }

    /// A line that a crash cut short is passed over.
    pub fn kept(&self) -> Result<Vec<Checkpoint>, HostError> {
        match std::fs::read_to_string(&self.file) {
            Ok(lines) => Ok(lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(HostError::io("read", &self.file)(error)),
        }
    }

    pub fn keep(&self, checkpoint: &Checkpoint) -> Result<(), HostError> {
        let line = format!("{}\n", serde_json::json!(checkpoint));
        match std::fs::File::options().append(true).open(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => write_private(&self.file, line.as_bytes()),
            file => {
                file.and_then(|mut file| file.write_all(line.as_bytes())).map_err(HostError::io("write", &self.file))
            }
        }
    }
}

/// With a `key`, it must have been signed by that one.
pub fn check(checkpoint: &Checkpoint, log: &LogId, key: Option<&str>) -> Result<(), Problem> {
    let (name, bytes) =
        (format!("the checkpoint at event {:.20}", checkpoint.position), |text| hex::decode(text).unwrap_or_default());
    let signer = UnparsedPublicKey::new(&ED25519, bytes(&checkpoint.public_key));
    let (code, fault) = match key {
        _ if signer.verify(checkpoint.statement().as_bytes(), &bytes(&checkpoint.signature)).is_err() => {
            (Code::LogUnreadable, "is not as it was signed".to_owned())
        }
        Some(key) if !key.trim().eq_ignore_ascii_case(&checkpoint.public_key) => {
            (Code::LogUnreadable, format!("was signed by another key, {}", checkpoint.public_key))
        }
        _ if checkpoint.log_id != *log => (Code::WrongLog, format!("is of another log than {log}")),
        _ => return Ok(()),
    };
    Err(Problem::new(
        code,
        format!("{name} {fault}"),
        "if it is the right checkpoint, do not trust this copy of the log.",
    ))
}
