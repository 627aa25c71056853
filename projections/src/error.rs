//! Why a view could not be read or stored.

use flightdeck_domain::{Code, Explain};

#[derive(Debug, thiserror::Error)]
pub enum ViewError {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("a stored view cannot be read: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl Explain for ViewError {
    fn code(&self) -> Code {
        Code::StoreUnavailable
    }

    fn hint(&self) -> String {
        match self {
            Self::Database(_) => "check the database and its disk, then try again.",
            Self::Malformed(_) => {
                "run `flightdeck log rebuild`, which makes every view again from the log."
            }
        }
        .into()
    }
}
