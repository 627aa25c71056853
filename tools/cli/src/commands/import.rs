//! `issue import`: copies issues from a forge.

use cynic::QueryFragment;

use crate::arguments::{Globals, api_path};
use crate::client::{Client, mutations};
use crate::failure::Outcome;
use crate::reply::Issue;
use crate::{schema, terminal, view};

#[derive(clap::Args)]
pub struct Import {
    /// Their numbers on the forge. Default: every open issue
    #[arg(value_name = "NUMBER", value_parser = number, conflicts_with_all = ["labels", "closed"])]
    numbers: Vec<u32>,
    /// Only those with this label. Give it once for each
    #[arg(long = "label", value_name = "NAME")]
    labels: Vec<String>,
    /// Closed ones too
    #[arg(long)]
    closed: bool,
    /// The connection. Default: the one that `origin` leads to
    #[arg(long, value_name = "NAME")]
    forge: Option<String>,
}

fn number(typed: &str) -> Result<u32, std::num::ParseIntError> {
    typed.trim_start_matches('#').parse()
}

#[derive(QueryFragment)]
#[cynic(graphql_type = "ImportIssuesPayload")]
struct Batch {
    issues: Vec<Issue>,
    skipped: usize,
    remaining: usize,
}

mutations! {
    #[derive(Clone, cynic::InputObject)]
    import_issues(ImportIssuesInput {
        project_path: String, forge: Option<String>, numbers: Vec<u32>, labels: Vec<String>, closed_too: bool,
    }) -> Batch;
}

impl Import {
    pub async fn run(self, globals: &Globals, client: &Client) -> Outcome {
        let input = ImportIssuesInput {
            project_path: api_path(&globals.repo())?,
            forge: self.forge,
            numbers: self.numbers,
            labels: self.labels,
            closed_too: self.closed,
        };
        let mut issues = Vec::new();
        let skipped = loop {
            let batch = client.mutate(input.clone()).await?;
            let skipped = batch.skipped.saturating_sub(issues.len());
            issues.extend(batch.issues);
            if batch.remaining == 0 {
                break skipped;
            }
        };
        terminal::note(format!(
            "Imported {}, and passed over {skipped} from before.",
            terminal::counted(issues.len(), "issue")
        ));
        globals.report(&issues, || {
            if issues.is_empty() {
                String::new()
            } else {
                view::issue::board(&issues)
            }
        })
    }
}
