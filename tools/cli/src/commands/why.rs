//! `why`: from landed code to the work, the evidence and the people behind it.

use std::path::Path;

use flightdeck_domain::{Code, Problem};

use crate::arguments::Globals;
use crate::client::{Id, query};
use crate::failure::{Outcome, Refusal};
use crate::reply::Provenance;
use crate::{git, view};

#[derive(clap::Args)]
pub struct Why {
    /// A commit, as git takes one, or `FILE:LINE` of the checkout
    #[arg(value_name = "COMMIT|FILE:LINE")]
    what: String,
    /// Print Markdown
    #[arg(long)]
    markdown: bool,
}

query! {
    ProvenanceQuery { commit: String, trailer: Option<Id> } =>
    provenance(commit: $commit, trailer: $trailer): Option<Provenance>
}

impl Why {
    /// Where there is no repository, as for an auditor with only the log, the digits of a commit do.
    fn commit(&self, repo: &Path) -> Result<String, Problem> {
        let line = self
            .what
            .rsplit_once(':')
            .filter(|(file, line)| line.parse::<u32>().is_ok() && !file.is_empty());
        if let Some((file, line)) = line {
            let blamed = git::text(
                repo,
                &[
                    "blame",
                    "--porcelain",
                    "-L",
                    &format!("{line},{line}"),
                    "--",
                    file,
                ],
            )?;
            let commit = blamed.split(' ').next().unwrap_or_default();
            let uncommitted = || {
                Problem::new(
                    Code::NotFound,
                    format!("{} is not committed", self.what),
                    "ask about a line that is.",
                )
            };
            return commit
                .bytes()
                .any(|digit| digit != b'0')
                .then(|| commit.to_owned())
                .ok_or_else(uncommitted);
        }
        match git::text(
            repo,
            &[
                "rev-parse",
                "--verify",
                "--end-of-options",
                &format!("{}^{{commit}}", self.what),
            ],
        ) {
            Err(_) if self.what.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Ok(self.what.clone())
            }
            Err(_) => Err(Problem::new(
                Code::NotFound,
                format!("`{}` is no commit here", self.what),
                "give a commit, or `FILE:LINE`.",
            )),
            found => found,
        }
    }

    pub async fn run(self, globals: &Globals) -> Outcome {
        let commit = self.commit(&globals.repo())?.trim().to_owned();
        let trailers = "--format=%(trailers:key=Flightdeck-Attempt,key=Flightdeck-Conversation,key=Flightdeck-Flight,valueonly)";
        let trailers =
            git::text(&globals.repo(), &["log", "-1", trailers, &commit, "--"]).unwrap_or_default();
        let trailer = trailers.split_whitespace().next_back().map(Id::from);
        let found = globals
            .connect()
            .await?
            .query(ProvenanceQuery {
                commit: commit.clone(),
                trailer,
            })
            .await?;
        let hint = "a person may have made it, or it may be in another log. `git show` says who.";
        let found = found.ok_or_else(|| {
            Refusal::new(
                Code::NotFound,
                format!("Flightdeck did not land {commit:.12}"),
                hint,
            )
        })?;
        globals.report(&found, || view::provenance::page(&found, self.markdown))
    }
}
