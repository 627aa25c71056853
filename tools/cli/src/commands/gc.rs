//! `gc`: shows the space that can be reclaimed, and reclaims it.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use indicatif::HumanBytes;
use serde::Serialize;

use super::printing::report_list;
use crate::arguments::Globals;
use crate::client::{mutations, query};
use crate::failure::{Failure, Outcome, Refusal};
use crate::reply::HostName;
use crate::reply::enums::GarbageKind;
use crate::schema;
use crate::terminal::{self, Table, TerminalSafe};
use crate::view::words;

#[derive(clap::Args)]
pub struct Gc {
    /// Only what has not changed since then, such as `7d ago` or `now`. Default: 30 days ago
    #[arg(long, value_name = "WHEN", value_parser = crate::moment::since)]
    before: Option<DateTime<Utc>>,
    /// Also the snapshots of closed work that was neither landed nor accepted, and the stores of removed syncs
    #[arg(long)]
    unlanded: bool,
    /// Take it. Without this, it is only listed
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize, QueryFragment)]
struct Garbage {
    kind: GarbageKind,
    host: HostName,
    place: TerminalSafe,
    bytes: String,
    problem: Option<Refusal>,
}

query! {
    GarbageQuery { before: Option<DateTime<Utc>>, unlanded: bool } =>
    garbage(before: $before, unlanded: $unlanded): Vec<Garbage>
}
mutations! {
    #[derive(cynic::InputObject)]
    collect_garbage(CollectGarbageInput { before: Option<DateTime<Utc>>, unlanded: bool })
        -> "GarbagePayload" { garbage: Vec<Garbage> };
}

impl Gc {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let Self {
            before, unlanded, ..
        } = self;
        let found = match self.yes {
            true => {
                client
                    .mutate(CollectGarbageInput { before, unlanded })
                    .await?
            }
            false => client.query(GarbageQuery { before, unlanded }).await?,
        };
        let is_whole = found.iter().all(|it| it.problem.is_none());
        report_list(
            globals,
            found,
            |all| self.listed(all),
            "Nothing to reclaim.",
        )?;
        if is_whole || !self.yes {
            Ok(())
        } else {
            Err(Failure::Reported)
        }
    }

    fn listed(&self, all: &[Garbage]) -> String {
        let mut table = Table::new(["WHAT", "SIZE", "HOST", "WHERE"]);
        let size = |it: &Garbage| it.bytes.parse().unwrap_or(0);
        for it in all.iter().filter(|it| it.problem.is_none()) {
            let what = words(&it.kind);
            table.row([
                what,
                HumanBytes(size(it)).to_string(),
                it.host.name.to_string(),
                it.place.on_one_line(),
            ]);
        }
        let total = HumanBytes(all.iter().map(size).sum());
        let mut parts = vec![table.whole()];
        parts.extend(
            all.iter()
                .filter_map(|it| Some(terminal::with_hint(it.problem.as_ref()?))),
        );
        parts.push(match self.yes {
            true => {
                format!("Let go of {total}. Snapshots take their space until `git gc` prunes them.")
            }
            false => format!("{total} can be reclaimed. Add `--yes` to take it."),
        });
        parts.join("\n\n")
    }
}
