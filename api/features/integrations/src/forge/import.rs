//! Copies issues from a forge to a project's board, one way and once.

use flightdeck_adapters::forge as host;
use flightdeck_adapters::forge::{Fetched, Forge as Client, IssueQuery};
use flightdeck_adapters::texts::Texts;
use flightdeck_core::issue::change_issue;
use flightdeck_core::project::{project_at, project_folder};
use flightdeck_domain::forge::Address;
use flightdeck_domain::issue::{
    Card, Issue, IssueChange, IssueCommand, IssueStatus, Source, Ticket,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, IssueId, Problem, ProjectId, Text, boxed, headline};
use flightdeck_kernel::log::{Done, UnitOfWork};
use flightdeck_kernel::{Caller, Result, id, input, or_default};
use flightdeck_projections::issue::IssueView;
use flightdeck_projections::{Shared, issue};
use futures::FutureExt;
use serde::{Deserialize, Serialize};

use super::client::client_of;
use super::forge_for;
use crate::Context;

/// One command holds up all others, so it makes no more cards than this.
const MOST_AT_ONCE: usize = 1000;
const MOST_NAMED: usize = 100;
const LONGEST_BODY: usize = 1 << 20;

input! {
    /// Issues to copy from a forge to a board.
    pub struct ImportIssuesInput {
        /// An absolute path in the repository.
        pub project_path: String,
        /// A connection's name or id. The default is the one that the project's `origin` leads to.
        pub forge: Option<String>,
        /// Up to 100. The default is every open issue.
        #[serde(serialize_with = "or_default")]
        pub numbers: Option<Vec<u32>>,
        /// With no `numbers`, only those that have all of these.
        #[serde(serialize_with = "or_default")]
        pub labels: Option<Vec<String>>,
        /// With no `numbers`, closed ones too.
        #[serde(serialize_with = "or_default")]
        pub closed_too: Option<bool>,
    }
}

/// What an import has copied, and what it has left.
#[derive(Default, Serialize, Deserialize)]
pub struct Imported {
    pub issues: Vec<IssueId>,
    /// How many had been imported before.
    pub skipped: usize,
    /// How many are left for another call.
    pub remaining: usize,
}

/// An issue whose texts are kept, and fit the board.
pub(super) struct Copy {
    source: Source,
    pub title: Text,
    pub description: Text,
    labels: Vec<String>,
    status: IssueStatus,
}

/// The latest, which may be deleted.
pub(super) async fn card_for(
    unit: &mut UnitOfWork,
    project: &ProjectId,
    Copy { source, .. }: &Copy,
) -> Result<Option<Shared<IssueView>>> {
    let all = issue::imported(unit.connection().await?, project, source.number).await?;
    Ok(all.into_iter().rfind(|row| {
        row.issue
            .card
            .source
            .as_ref()
            .is_some_and(|it| it.place == source.place)
    }))
}

/// `earlier` is how many this command has made already.
pub(super) async fn put_on_board(
    unit: &mut UnitOfWork,
    project: ProjectId,
    copy: Copy,
    earlier: usize,
) -> Result<IssueId> {
    let id = id::fresh();
    let Copy {
        source,
        title,
        description,
        labels,
        status,
    } = copy;
    let ticket = Ticket(issue::next_ticket(unit.connection().await?).await?.0 + earlier as u32);
    let card = Card {
        ticket,
        project,
        title,
        description,
        status,
        priority: Default::default(),
        source: Some(source),
    };
    unit.open::<Issue>(&id, None, card).await?;
    let labelled = IssueChange {
        add_labels: labels,
        ..IssueChange::default()
    };
    change_issue(unit, &id, IssueCommand::Change(Box::new(labelled)))
        .await
        .map(|()| id)
}

async fn fetch(client: &Client, number: u64) -> Result<host::Issue> {
    let why = match client.issue(number).await? {
        Fetched::Found(issue) if !issue.is_pull_request() => return Ok(*issue),
        Fetched::Found(_) => "is a pull request".to_owned(),
        Fetched::Deleted => "does not exist".to_owned(),
        Fetched::Transferred { url } => format!("was transferred to {url}"),
    };
    Err(Problem::new(
        Code::NotFound,
        format!("#{number} {why}"),
        "leave it out. Nothing was imported.",
    ))
}

pub(super) async fn copy_of(texts: &Texts, address: &Address, issue: &host::Issue) -> Result<Copy> {
    let labels = issue
        .labels()
        .map(|label| headline(label, Issue::LONGEST_NAME))
        .filter(|label| !label.is_empty());
    Ok(Copy {
        source: Source {
            place: address.place(),
            number: issue.number,
            url: issue.html_url.clone(),
        },
        title: Text::short(
            format!("[GH-{}] {}", issue.number, headline(&issue.title, 500)).trim_end(),
        ),
        description: texts
            .keep(issue.body[..issue.body.floor_char_boundary(LONGEST_BODY)].to_owned())
            .await?,
        labels: labels.take(Issue::MOST_LABELS).collect(),
        status: if issue.fields().closed {
            IssueStatus::Done
        } else {
            IssueStatus::Todo
        },
    })
}

/// One that was deleted from the board comes back only if it is named. A mirror's own issues come only then too.
#[boxed]
pub async fn import_issues(
    context: &Context,
    caller: &Caller,
    import: ImportIssuesInput,
) -> Result<Done<Imported>> {
    let origin = caller.origin(Scope::Operate, "importIssues", &import)?;
    if let Some(done) = context.core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let ImportIssuesInput {
        project_path,
        forge,
        numbers,
        labels,
        closed_too,
        ..
    } = import;
    let mut numbers = numbers.unwrap_or_default();
    if numbers.len() > MOST_NAMED {
        return Err(Problem::invalid(
            format!("over {MOST_NAMED} issues are named"),
            "choose them by `--label`.",
        ));
    }
    let folder = project_folder(
        &context.core.hosts,
        context.core.hosts.here(),
        &project_path,
    )
    .await?;
    let row = forge_for(&context.core, &folder, forge.as_deref()).await?;
    let client = client_of(context, &row.id()).await?;
    let are_named = !numbers.is_empty();
    let mut found = Vec::new();
    numbers.sort_unstable();
    numbers.dedup();
    for number in numbers {
        found.push(fetch(&client, number.into()).await?);
    }
    if !are_named {
        found = client
            .issues(&IssueQuery {
                closed_too: closed_too.unwrap_or_default(),
                labels: labels.unwrap_or_default(),
                ..IssueQuery::default()
            })
            .await?;
        found.retain(|issue| issue.marker().is_none());
    }
    let mut copies = Vec::new();
    for issue in found {
        copies.push(copy_of(&context.core.texts, &row.connection.address, &issue).await?);
    }
    let record = context.core.log.submit(origin, move |unit| {
        async move {
            let project = project_at(unit, folder).await?;
            let mut imported = Imported::default();
            for copy in copies {
                match card_for(unit, &project, &copy).await? {
                    Some(known) if !(known.issue.deleted && are_named) => imported.skipped += 1,
                    _ if imported.issues.len() == MOST_AT_ONCE => imported.remaining += 1,
                    _ => imported.issues.push(
                        put_on_board(unit, project.clone(), copy, imported.issues.len()).await?,
                    ),
                }
            }
            Ok(imported)
        }
        .boxed()
    });
    record.await
}
