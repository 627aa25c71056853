//! `diff`: a summary, then the patches. It holds one page of files, or one part of a long patch, at a time.

use std::io::IsTerminal;

use flightdeck_domain::Code;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Either, warn_about_work};
use crate::arguments::Globals;
use crate::client::Client;
use crate::failure::{Outcome, Refusal};
use crate::reply::{TextPart, Work};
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

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Totals {
    base: String,
    tree: String,
    file_count: u64,
    additions: u64,
    deletions: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileChange {
    path: TerminalSafe,
    old_path: Option<TerminalSafe>,
    kind: String,
    additions: u64,
    deletions: u64,
    binary: bool,
    /// Its first part, when that was fetched with the page.
    #[serde(skip_serializing)]
    patch: Option<TextPart>,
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
        view::attempt::ignored(work.snapshot()).into_iter().for_each(terminal::note);
        if globals.json { changes.print_json(!self.stat).await } else { changes.print(!self.stat).await }
    }
}

/// With a snapshot of what its folder holds now, if one can be taken.
async fn refreshed(client: &Client, mut work: Work) -> Outcome<Work> {
    if work.has_folder() && work.base_branch().is_some() {
        match client.change_work("snapshotConversation", json!({ "conversationId": work.id() })).await {
            Ok(fresh) => work = fresh,
            Err(refusal) if refusal.is(Code::Forbidden) => {}
            Err(refusal) if work.snapshot().is_none() => return Err(refusal.into()),
            Err(refusal) => terminal::warn(format!("this is the last snapshot: {}", terminal::with_hint(&refusal))),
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
        #[derive(Deserialize)]
        struct Found {
            diff: Option<Totals>,
        }
        let id = work.short_id();
        let base_branch = work.base_branch().ok_or_else(|| {
            let hint = "its changes are in the folder that it works in, where `git diff` shows them.";
            Refusal::new(Code::NoSnapshot, format!("{id} has no worktree"), hint)
        })?;
        let query = "query($id: ID!, $against: ID) { conversation(id: $id) {
            diff(against: $against) { base tree fileCount additions deletions }
        } }";
        let against = against.map(Work::short_id);
        let found: Found = client.query(query, json!({ "id": work.id(), "against": against })).await?;
        let totals = found.diff.ok_or_else(|| {
            let hint = format!("one is taken after each turn. `flightdeck show {id}` says how far it is.");
            Refusal::new(Code::NoSnapshot, format!("{id} has no snapshot yet"), hint)
        })?;
        let paths = paths.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/')).collect();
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
        let Totals { base, tree, file_count, additions, deletions } = &self.totals;
        let (id, counts) = (paint::strong(self.work.short_id()), view::line_counts(*additions, *deletions));
        let origin = paint::faint(format!("from {} at {base:.12} to tree {tree}", self.origin));
        terminal::print(format!("{id}  {} {counts}\n{origin}", counted(*file_count, "file")))?;
        let listed = self.each_file(false, async |file| terminal::print(summary_line(&file))).await?;
        if listed == 0 && !self.paths.is_empty() {
            terminal::warn("no changed file is among those paths, which are read from the top of the repository");
        }
        if !with_patches || listed == 0 {
            return Ok(());
        }

        terminal::print("")?;
        let is_for_eyes = std::io::stdout().is_terminal() || console::colors_enabled();
        let (mut painter, mut is_lossy) = (PatchPainter::default(), false);
        let mut write = |part: &TerminalSafe| {
            is_lossy |= part.raw().contains(char::REPLACEMENT_CHARACTER);
            match is_for_eyes {
                true => terminal::print_part(&painter.paint(part)),
                false => terminal::print_exactly(part.raw().as_bytes()),
            }
        };
        self.each_file(true, async |file| self.each_part(file, &mut write).await).await?;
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
    async fn each_file(&self, with_patches: bool, mut visit: impl AsyncFnMut(FileChange) -> Outcome) -> Outcome<u64> {
        const QUERY: &str = "query($id: ID!, $first: Int, $after: String, $patches: Boolean!, $against: ID) {
            conversation(id: $id) { diff(against: $against) { base tree files(first: $first, after: $after) { pageInfo { ...Paging } nodes {
                path oldPath kind additions deletions binary patch @include(if: $patches) { text nextOffset }
            } } }
        } }";
        let variables = json!({ "id": self.work.id(), "patches": with_patches, "against": self.against });
        let (mut pages, mut visited) = (self.client.pages(QUERY, variables, "/diff/files"), 0);
        while let Some(files) = pages.next::<FileChange>().await? {
            self.require_same_tree(&pages.around)?;
            for file in files.into_iter().filter(|file| self.is_wanted(file)) {
                visit(file).await?;
                visited += 1;
            }
        }
        Ok(visited)
    }

    async fn each_part(&self, file: FileChange, mut visit: impl FnMut(&TerminalSafe) -> Outcome) -> Outcome {
        const QUERY: &str = "query($id: ID!, $path: String!, $offset: BigInt, $limit: Int, $against: ID) {
            conversation(id: $id) { diff(against: $against) { base tree patch(path: $path, offset: $offset, limit: $limit) { text nextOffset } }
        } }";
        let mut part = file.patch.unwrap_or_default();
        loop {
            visit(&part.text)?;
            let Some(offset) = part.next_offset else { return Ok(()) };
            let at = json!({ "id": self.work.id(), "path": file.path, "offset": offset, "limit": TextPart::LARGEST, "against": self.against });
            let reply: Value = self.client.query(QUERY, at).await?;
            self.require_same_tree(&reply)?;
            part = TextPart::at(reply, "/diff/patch")?;
        }
    }

    fn is_wanted(&self, file: &FileChange) -> bool {
        let is_under =
            |name: &TerminalSafe, path: &str| path == "." || std::path::Path::new(name.raw()).starts_with(path);
        let names = || file.old_path.iter().chain([&file.path]);
        self.paths.is_empty() || self.paths.iter().any(|path| names().any(|name| is_under(name, path)))
    }

    /// Pages of two snapshots would make a patch that matches neither.
    fn require_same_tree(&self, reply: &Value) -> Result<(), Refusal> {
        if reply["diff"]["tree"] == self.totals.tree && reply["diff"]["base"] == self.totals.base {
            return Ok(());
        }
        let message = format!("{} got a new snapshot while its diff was being read", self.work.short_id());
        Err(Refusal::new(Code::TreeChanged, message, "run the command again."))
    }
}

fn summary_line(file: &FileChange) -> String {
    let renamed = file.old_path.as_ref().map(|old| format!("{} -> ", old.on_one_line())).unwrap_or_default();
    let size = if file.binary { paint::faint("binary") } else { view::line_counts(file.additions, file.deletions) };
    format!("  {:.1}  {renamed}{}  {size}", file.kind, file.path.on_one_line())
}
