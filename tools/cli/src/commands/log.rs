//! `log verify` and `log rebuild`.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::arguments::Globals;
use crate::failure::{Outcome, Refusal};

#[derive(clap::Subcommand)]
pub enum Log {
    /// Check every event against the hash chain. Exits 1 at the first that does not match
    Verify,
    /// Build every view again from the events
    Rebuild,
}

#[derive(Serialize, Deserialize)]
struct Verification {
    position: String,
    hash: String,
    problem: Option<Refusal>,
}

impl Log {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        match self {
            Self::Verify => {
                let query = "{ verifyLog { position hash problem { ...ProblemParts } } }";
                let checked: Verification = client.query(query, json!({})).await?;
                if let Some(problem) = checked.problem {
                    return Err(problem.into());
                }
                let Verification { position, hash, .. } = &checked;
                globals.report(&checked, || format!("The log is whole up to event {position}, whose hash is {hash}"))
            }
            Self::Rebuild => {
                let position: String = client.mutate_for("rebuildViews", json!({}), "position").await?;
                globals
                    .report(&json!({ "position": position }), || format!("Rebuilt the views up to event {position}."))
            }
        }
    }
}
