//! Signs checkpoints and redactions with the data folder's Ed25519 key, keeps checkpoints, and checks signatures.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use flightdeck_domain::log::{Checkpoint, Trust};
use flightdeck_domain::{Code, LogId, Problem};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

use crate::data_folder::{DataFolder, write_private};
use crate::host::HostError;

/// The data folder's signing key.
pub struct Signer {
    key: Ed25519KeyPair,
    /// The checkpoints that the server has made by itself, one a line.
    file: PathBuf,
}

impl Signer {
    pub fn open(data: &DataFolder, log: &LogId) -> Result<Self, Problem> {
        let seed = hex::decode(
            data.remembered("checkpoint.key", || hex::encode(rand::random::<[u8; 32]>()))?,
        );
        let key = Ed25519KeyPair::from_seed_unchecked(&seed.unwrap_or_default()).map_err(|_| {
            let hint = "restore it from a backup, or delete it to have a new key made.";
            Problem::new(
                Code::InvalidConfig,
                "checkpoint.key in the data folder is damaged",
                hint,
            )
        })?;
        Ok(Self {
            key,
            file: data.checkpoints(log),
        })
    }

    pub fn public_key(&self) -> String {
        hex::encode(self.key.public_key())
    }

    pub fn signature(&self, statement: &str) -> String {
        hex::encode(self.key.sign(statement.as_bytes()))
    }

    pub fn sign(&self, unsigned: Checkpoint) -> Checkpoint {
        Checkpoint {
            public_key: self.public_key(),
            signature: self.signature(&unsigned.statement()),
            ..unsigned
        }
    }

    /// A line that a crash cut short is passed over.
    pub fn kept(&self) -> Result<Vec<Checkpoint>, HostError> {
        match std::fs::read_to_string(&self.file) {
            Ok(lines) => Ok(lines
                .lines()
                .filter_map(|line| serde_json::from_str(line).ok())
                .collect()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(HostError::io("read", &self.file)(error)),
        }
    }

    pub fn keep(&self, checkpoint: &Checkpoint) -> Result<(), HostError> {
        let line = format!("{}\n", serde_json::json!(checkpoint));
        match std::fs::File::options().append(true).open(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                write_private(&self.file, line.as_bytes())
            }
            file => file
                .and_then(|mut file| file.write_all(line.as_bytes()))
                .map_err(HostError::io("write", &self.file)),
        }
    }
}

/// In these keys, or with none in any.
pub fn trust(keys: Option<&str>) -> Trust {
    let holds = |statement: &str, key: &str, signature: &str| {
        let bytes = |text| hex::decode(text).unwrap_or_default();
        UnparsedPublicKey::new(&ED25519, bytes(key))
            .verify(statement.as_bytes(), &bytes(signature))
            .is_ok()
    };
    Trust {
        keys: keys.map(str::to_owned),
        holds,
    }
}

/// With `keys`, it must have been signed by one of those.
pub fn check(checkpoint: &Checkpoint, log: &LogId, keys: Option<&str>) -> Result<(), Problem> {
    let name = format!("the checkpoint at event {:.20}", checkpoint.position);
    let (code, fault) = match trust(keys).fault(
        &checkpoint.statement(),
        &checkpoint.public_key,
        &checkpoint.signature,
    ) {
        Some(fault) => (Code::LogUnreadable, fault),
        _ if checkpoint.log_id != *log => (Code::WrongLog, format!("is of another log than {log}")),
        _ => return Ok(()),
    };
    Err(Problem::new(
        code,
        format!("{name} {fault}"),
        "if it is the right checkpoint, do not trust this copy of the log.",
    ))
}
