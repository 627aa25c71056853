//! `diff`: a summary, then the patches. It holds one page of files, or one part of a long patch, at a time.

use std::io::IsTerminal;

use cynic::QueryFragment;
use flightdeck_domain::Code;
use serde::Serialize;

use super::{Either, warn_about_work};
use crate::arguments::Globals;
use crate::client::{BigInt, Client, Id, PAGE, PageInfo, missing, mutations, query};
use crate::failure::{Outcome, Refusal};
use crate::reply::enums::ChangeKind;
use crate::reply::{ChangedWork, TextPart, Work};
use crate::schema;
use crate::terminal::{self, JsonSpool, TerminalSafe, counted, paint};
use crate::view::{self, patch::PatchPainter};

#[derive(clap::Args)]
pub struct Diff {
    #[command(flatten)]
    target: Either,
    /// Only these files and folders, named from the top of the repository
    paths: Vec<String>,
    /// Only the summary
    #[arg(long)]
    stat: bool,
    /// Start from the result of this attempt or conversation, not from the base
    #[arg(long, value_name = "ID")]
    against: Option<String>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Diff")]
#[serde(rename_all = "camelCase")]
struct Totals {
    base: String,
    tree: String,
    file_count: u64,
    additions: u64,
    deletions: u64,
}

#[derive(Serialize, QueryFragment)]
#[cynic(variables = "FilesQuery")]
#[serde(rename_all = "camelCase")]
struct FileChange {
    path: TerminalSafe,
    old_path: Option<TerminalSafe>,
    kind: ChangeKind,
    additions: u64,
    deletions: u64,
    binary: bool,
    /// Its first part, when that was fetched with the page.
    #[directives(include(if: $patches))]
    #[serde(skip_serializing)]
    patch: Option<TextPart>,
}

/// One page of files, with the diff that they are of.
#[derive(QueryFragment)]
#[cynic(graphql_type = "Diff", variables = "FilesQuery")]
struct FilesPage {
    base: String,
    tree: String,
    #[arguments(first: $first, after: $after)]
    files: FileChangeConnection,
}

#[derive(QueryFragment)]
#[cynic(variables = "FilesQuery")]
struct FileChangeConnection {
    page_info: PageInfo,
    nodes: Vec<FileChange>,
}

/// One part of a file's patch, with the diff that it is of.
#[derive(QueryFragment)]
#[cynic(graphql_type = "Diff", variables = "PatchQuery")]
struct PatchPart {
    base: String,
    tree: String,
    #[arguments(path: $path, offset: $offset, limit: $limit)]
    patch: Option<TextPart>,
}

query! {
    TotalsQuery { id: Id, against: Option<Id> } =>
    conversation(id: $id) on "Conversation" { diff(against: $against): Option<Totals> }
}
query! {
    FilesQuery { id: Id, against: Option<Id>, patches: bool, first: Option<u32>, after: Option<String> } =>
    conversation(id: $id) on "Conversation" { diff(against: $against): Option<FilesPage> }
}
query! {
    PatchQuery { id: Id, against: Option<Id>, path: String, offset: Option<BigInt>, limit: Option<u32> } =>
    conversation(id: $id) on "Conversation" { diff(against: $against): Option<PatchPart> }
}
mutations! {
    #[derive(cynic::InputObject)]
    snapshot_conversation(SnapshotConversationInput { conversation_id: String }) -> ChangedWork;
}

impl Diff {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, work) = self.target.find(globals).await?;
        let work = refreshed(&client, work).await?;
        let against = match &self.against {
            Some(other) => Some(refreshed(&client, client.work(other).await?).await?),
            None => None,
        };
        let changes = Changes::of(&client, (&work, against.as_ref()), &self.paths).await?;
        view::attempt::ignored(work.snapshot())
            .into_iter()
            .for_each(terminal::note);
        if globals.json {
            changes.print_json(!self.stat).await
        } else {
            changes.print(!self.stat).await
        }
    }
}

/// With a snapshot of what its folder holds now, if one can be taken.
async fn refreshed(client: &Client, mut work: Work) -> Outcome<Work> {
    if work.has_folder() && work.base_branch().is_some() {
        match client
            .change_work(SnapshotConversationInput {
                conversation_id: work.id().into(),
            })
            .await
        {
            Ok(fresh) => work = fresh,
            Err(refusal) if refusal.is(Code::Forbidden) => {}
            Err(refusal) if work.snapshot().is_none() => return Err(refusal.into()),
            Err(refusal) => terminal::warn(format!(
                "this is the last snapshot: {}",
                terminal::with_hint(&refusal)
            )),
        }
    }
    warn_about_work(&work);
    Ok(work)
}

pub(super) struct Changes<'a> {
    client: &'a Client,
    work: &'a Work,
    against: Option<&'a str>,
    /// What it starts from.
    origin: String,
    totals: Totals,
    paths: Vec<&'a str>,
}

impl<'a> Changes<'a> {
    pub async fn of(
        client: &'a Client,
        (work, against): (&'a Work, Option<&'a Work>),
        paths: &'a [String],
    ) -> Outcome<Self> {
        let id = work.short_id();
        let base_branch = work.base_branch().ok_or_else(|| {
            let hint =
                "its changes are in the folder that it works in, where `git diff` shows them.";
            Refusal::new(Code::NoSnapshot, format!("{id} has no worktree"), hint)
        })?;
        let against = against.map(Work::short_id);
        let totals = client
            .query(TotalsQuery {
                id: work.id().into(),
                against: against.map(Id::from),
            })
            .await?;
        let totals = totals.ok_or_else(|| {
            let hint =
                format!("one is taken after each turn. `flightdeck show {id}` says how far it is.");
            Refusal::new(Code::NoSnapshot, format!("{id} has no snapshot yet"), hint)
        })?;
        let paths = paths
            .iter()
            .map(|path| path.trim_start_matches("./").trim_end_matches('/'))
            .collect();
        Ok(Self {
            client,
            work,
            against,
            origin: against.map_or(base_branch.to_string(), str::to_owned),
            totals,
            paths,
        })
    }

    /// `git apply` passes over the summary, since no line of it looks like the start of a patch.
    pub async fn print(&self, with_patches: bool) -> Outcome {
        let Totals {
            base,
            tree,
            file_count,
            additions,
            deletions,
        } = &self.totals;
        let id = paint::strong(self.work.short_id());
        let counts = view::line_counts(*additions, *deletions);
        let origin = paint::faint(format!("from {} at {base:.12} to tree {tree}", self.origin));
        terminal::print(format!(
            "{id}  {} {counts}\n{origin}",
            counted(*file_count, "file")
        ))?;
        let listed = self
            .each_file(false, async |file| terminal::print(summary_line(&file)))
            .await?;
        if listed == 0 && !self.paths.is_empty() {
            terminal::warn(
                "no changed file is among those paths, which are read from the top of the repository",
            );
        }
        if !with_patches || listed == 0 {
            return Ok(());
        }

        terminal::print("")?;
        let is_for_eyes = std::io::stdout().is_terminal() || console::colors_enabled();
        let mut painter = PatchPainter::default();
        let mut is_lossy = false;
        let mut write = |part: &TerminalSafe| {
            is_lossy |= part.raw().contains(char::REPLACEMENT_CHARACTER);
            match is_for_eyes {
                true => terminal::print_part(&painter.paint(part)),
                false => terminal::print_exactly(part.raw().as_bytes()),
            }
        };
        self.each_file(true, async |file| self.each_part(file, &mut write).await)
            .await?;
        if is_lossy && !is_for_eyes {
            terminal::warn(format!(
                "a file may not be UTF-8. `git diff --binary {base} {tree}` gives its exact bytes."
            ));
        }
        Ok(())
    }

    async fn print_json(&self, with_patches: bool) -> Outcome {
        let mut spool = JsonSpool::new()?;
        spool.open_field(self.work, "diff")?;
        spool.open_list(&self.totals, "files")?;
        let spooled = self.each_file(with_patches, async |file| {
            if !with_patches {
                return spool.item(&file);
            }
            spool.open_text(&file, "patch")?;
            self.each_part(file, |part| spool.text(part.raw())).await?;
            spool.close()
        });
        spooled.await?;
        spool.print()
    }

    /// Returns how many files there were among the paths.
    async fn each_file(
        &self,
        with_patches: bool,
        mut visit: impl AsyncFnMut(FileChange) -> Outcome,
    ) -> Outcome<u64> {
        let mut visited = 0;
        let mut after = None;
        loop {
            let query = FilesQuery {
                id: self.work.id().into(),
                against: self.against.map(Id::from),
                patches: with_patches,
                first: Some(PAGE),
                after,
            };
            let Some(FilesPage { base, tree, files }) = self.client.query(query).await? else {
                return Ok(visited);
            };
            self.require_same_tree(&base, &tree)?;
            for file in files.nodes.into_iter().filter(|file| self.is_wanted(file)) {
                visit(file).await?;
                visited += 1;
            }
            if !files.page_info.has_next_page {
                return Ok(visited);
            }
            after = files.page_info.end_cursor;
        }
    }

    async fn each_part(
        &self,
        file: FileChange,
        mut visit: impl FnMut(&TerminalSafe) -> Outcome,
    ) -> Outcome {
        let mut part = file.patch.unwrap_or_default();
        loop {
            visit(&part.text)?;
            let Some(offset) = part.next_offset else {
                return Ok(());
            };
            let query = PatchQuery {
                id: self.work.id().into(),
                against: self.against.map(Id::from),
                path: file.path.raw().into(),
                offset: Some(BigInt(offset)),
                limit: Some(TextPart::LARGEST),
            };
            let PatchPart { base, tree, patch } = self
                .client
                .query(query)
                .await?
                .ok_or_else(|| self.tree_changed())?;
            self.require_same_tree(&base, &tree)?;
            part = patch.ok_or_else(|| missing("patch"))?;
        }
    }

    fn is_wanted(&self, file: &FileChange) -> bool {
        let is_under = |name: &TerminalSafe, path: &str| {
            path == "." || std::path::Path::new(name.raw()).starts_with(path)
        };
        let names = || file.old_path.iter().chain([&file.path]);
        self.paths.is_empty()
            || self
                .paths
                .iter()
                .any(|path| names().any(|name| is_under(name, path)))
    }

    /// Pages of two snapshots would make a patch that matches neither.
    fn require_same_tree(&self, base: &str, tree: &str) -> Result<(), Refusal> {
        if tree == self.totals.tree && base == self.totals.base {
            Ok(())
        } else {
            Err(self.tree_changed())
        }
    }

    fn tree_changed(&self) -> Refusal {
        let message = format!(
            "{} got a new snapshot while its diff was being read",
            self.work.short_id()
        );
        Refusal::new(Code::TreeChanged, message, "run the command again.")
    }
}

fn summary_line(file: &FileChange) -> String {
    let renamed = file
        .old_path
        .as_ref()
        .map(|old| format!("{} -> ", old.on_one_line()))
        .unwrap_or_default();
    let size = if file.binary {
        paint::faint("binary")
    } else {
        view::line_counts(file.additions, file.deletions)
    };
    format!(
        "  {:.1}  {renamed}{}  {size}",
        file.kind.as_ref(),
        file.path.on_one_line()
    )
}
