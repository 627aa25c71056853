//! Runs one worktree's checks with its code or its tests swapped for another's.

use flightdeck_adapters::git::{ChangeKind, FileChange, Repo};
use flightdeck_adapters::hidden;
use flightdeck_core::attempt::end_of_output;
use flightdeck_core::text::whole_text;
use flightdeck_core::worktree::{repo_of, sandboxed_author};
use flightdeck_domain::check::CheckRun;
use flightdeck_domain::examination::{
    Examination, Parts, Protection, Role, RunReport, Runs, Unseen, dependencies, is_test_file,
};
use flightdeck_domain::worktree::{BaseCheck, Worktree, WorktreeError};
use flightdeck_domain::{Code, Position, Problem, Snapshot, TreeId, headline};
use flightdeck_kernel::Result;
use flightdeck_projections::Shared;
use futures::future::try_join_all;

use super::trial::{Subject, report_of, trial};
use crate::Context;

const MOST_SETTINGS_FILES: usize = 200;

/// Runs the trials that one result's examination needs.
pub(crate) struct Examiner<'a> {
    context: &'a Context,
    row: &'a Shared<Worktree>,
    repo: Repo,
    pub protection: Protection,
    base_tree: TreeId,
    /// Whether the base has a test file.
    has_tests: bool,
    /// A trial that ended before this is run again.
    since: Position,
}

impl<'a> Examiner<'a> {
    pub async fn of(context: &'a Context, row: &'a Shared<Worktree>) -> Result<Self> {
        let repo = repo_of(&context.core, row).await?;
        let mut protection = Protection::of(&row.plan.recipe);
        // What `npm test` or `make test` runs judges a result as much as they do.
        let package = repo
            .read_file(row.base(), "package.json")
            .await?
            .unwrap_or_default();
        let package: serde_json::Value = serde_json::from_slice(&package).unwrap_or_default();
        let scripts = package["scripts"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| name.contains("test"));
        scripts
            .filter_map(|(_, line)| line.as_str())
            .for_each(|line| protection.follow(line));
        let makefile = repo
            .read_file(row.base(), "Makefile")
            .await?
            .unwrap_or_default();
        let mut is_for_tests = false;
        for line in String::from_utf8_lossy(&makefile).lines() {
            match line.starts_with('\t') {
                true if is_for_tests => protection.follow(line),
                true => {}
                false => is_for_tests = line.starts_with("test") || line.starts_with("check"),
            }
        }
        let base_tree = repo.tree_at(row.base()).await?;
        let files = repo.files_of(&base_tree).await?;
        let settings = files
            .iter()
            .filter_map(|path| path.to_str())
            .filter(|path| Protection::may_name_settings(path));
        for path in Vec::from_iter(settings.take(MOST_SETTINGS_FILES)) {
            let text = repo.read_file(row.base(), path).await?.unwrap_or_default();
            protection.follow_settings(path, &String::from_utf8_lossy(&text));
        }
        let has_tests = files
            .iter()
            .any(|path| is_test_file(&path.to_string_lossy()));
        Ok(Self {
            context,
            row,
            repo,
            protection,
            base_tree,
            has_tests,
            since: Position::START,
        })
    }

    fn result(&self) -> Result<&'a Snapshot> {
        Ok(self.row.result().ok_or(WorktreeError::NoSnapshot)?)
    }

    async fn report(&self, run: &CheckRun) -> Result<RunReport> {
        report_of(
            &self.context.core.texts,
            run,
            self.row.plan.recipe.checks.len(),
        )
        .await
    }

    /// `code` is the result whose code the tree has, if it is not the base's.
    async fn run(
        &self,
        tree: TreeId,
        code: Option<&Snapshot>,
        overlay: &[(String, Vec<u8>)],
    ) -> Result<CheckRun> {
        if let Some(own) = self
            .row
            .evidence
            .checked
            .as_ref()
            .filter(|own| own.tree == tree && overlay.is_empty())
        {
            return Ok(own.clone());
        }
        let base = self.row.base();
        let head = if tree == self.base_tree {
            base.clone()
        } else {
            self.repo.commit_on(base, &tree).await?
        };
        trial(
            self.context,
            self.row,
            &Subject {
                tree,
                head,
                nested_from: code,
                overlay,
                since: self.since,
            },
        )
        .await
    }

    /// The result's code under the tests of the tree `tests`, with `overlay` laid over them.
    pub async fn run_under(
        &self,
        tests: &TreeId,
        overlay: &[(String, Vec<u8>)],
    ) -> Result<RunReport> {
        let result = self.result()?;
        let tree = self.repo.mix(&result.tree, tests, &self.protection).await?;
        self.report(&self.run(tree, Some(result), overlay).await?)
            .await
    }

    /// How the result does on `tests`, which are laid over the base's.
    pub async fn try_unseen(&self, tests: &[(String, Vec<u8>)]) -> Result<Unseen> {
        let (without, with) = tokio::try_join!(
            self.run_under(&self.base_tree, &[]),
            self.run_under(&self.base_tree, tests)
        )?;
        Ok(Unseen::between(&without, &with))
    }

    /// A pass is worth little if the base passes too, as it does when the checks never pick them up.
    async fn try_hidden(&self, tests: &[(String, Vec<u8>)]) -> Result<Unseen> {
        let mut unseen = self.try_unseen(tests).await?;
        if unseen.failed == 0 {
            let on_base = async |overlay| {
                self.report(&self.run(self.base_tree.clone(), None, overlay).await?)
                    .await
            };
            unseen.pass_on_base =
                Unseen::between(&on_base(&[]).await?, &on_base(tests).await?).failed == 0;
        }
        Ok(unseen)
    }

    pub async fn check_base(&self) -> Result<BaseCheck> {
        let run = self.run(self.base_tree.clone(), None, &[]).await?;
        let mut problem = None;
        if let Some(stuck) = run.results.iter().find(|result| result.could_not_run()) {
            let said = end_of_output(&self.context.core.texts, stuck, 1000).await?;
            let said = said
                .trim()
                .lines()
                .next_back()
                .map(|line| format!(": {}", headline(line, 200)))
                .unwrap_or_default();
            let hint = match stuck.is_setup {
                true if sandboxed_author(&self.context.core.log, self.row)
                    .await?
                    .is_some() =>
                {
                    "it ran in the sandbox, with no credentials. If it needs a host, allow that with `flightdeck rule add --host`, as `localhost:PORT` for one here."
                }
                true => {
                    "mend flightdeck.toml or what it sets up, and commit. `flightdeck doctor` tries it."
                }
                false => {
                    "if it is mistyped, run `flightdeck check <id> --replace OLD NEW`. If the agent is to add it, all is well."
                }
            };
            let message = format!("a check cannot run on the base: {}{said}", stuck.describe());
            problem = Some(Problem::new(Code::ChecksFailed, message, hint));
        }
        Ok(BaseCheck {
            commit: self.row.base().clone(),
            passed: run.failures().next().is_none(),
            problem,
        })
    }

    pub async fn examine(mut self) -> Result<Examination> {
        if self.row.examining.is_repeat {
            self.since = self.row.updated.position;
        }
        let result = self.result()?;
        let on_base = self
            .repo
            .mix(&self.base_tree, &result.tree, &self.protection)
            .await?;
        let changes_tests = on_base != self.base_tree;
        let is_setting = |change: &FileChange| {
            !matches!(
                self.protection.role(&change.path.to_string_lossy()),
                Role::Test | Role::Mixed(Parts::Rust | Parts::Python)
            )
        };
        let changes_settings = changes_tests
            && self
                .repo
                .diff_summary(&result.base, &on_base)
                .await?
                .iter()
                .any(is_setting);
        let on_base_code = async |tree| self.report(&self.run(tree, None, &[]).await?).await;
        let hidden = async {
            let Some(tests) = &self.row.plan.hidden else {
                return Ok(None);
            };
            self.try_hidden(&hidden::unpack(
                &whole_text(&self.context.core.texts, &tests.files).await?,
            )?)
            .await
            .map(Some)
        };
        let (base, with_base_tests, on_base_code, hidden) = tokio::try_join!(
            on_base_code(self.base_tree.clone()),
            self.run_under(&self.base_tree, &[]),
            on_base_code(on_base),
            hidden
        )?;
        let runs = Runs {
            base: &base,
            own: &self
                .report(
                    self.row
                        .evidence
                        .checked
                        .as_ref()
                        .ok_or(WorktreeError::OutOfStep)?,
                )
                .await?,
            with_base_tests: &with_base_tests,
            on_base_code: &on_base_code,
            earlier: &try_join_all(Vec::from_iter(
                self.row
                    .earlier_failures(&result.tree)
                    .map(|run| self.report(run)),
            ))
            .await?,
            changes_tests,
            changes_settings,
            brought_to_life: &if changes_tests {
                self.brought_to_life(result).await?
            } else {
                Vec::new()
            },
        };
        let other_dependencies = self.other_dependencies(result).await?;
        Ok(Examination {
            hidden,
            other_dependencies,
            ..runs.examine(result.tree.clone())
        })
    }

    /// A setup installs what the result asks for. Without one, the checks have what the base asked for.
    async fn other_dependencies(&self, result: &Snapshot) -> Result<Vec<String>> {
        let staging = self
            .row
            .evidence
            .checked
            .as_ref()
            .and_then(|run| run.staging.as_ref());
        let Some(staging) =
            staging.filter(|it| !it.borrowed.is_empty() && self.row.plan.recipe.setup.is_empty())
        else {
            return Ok(Vec::new());
        };
        let mut files = Vec::new();
        for change in self.repo.diff_summary(&result.base, &result.tree).await? {
            let path = change.path.to_string_lossy();
            let name = path.rsplit('/').next().unwrap_or_default();
            let is_declaration = staging
                .borrowed
                .iter()
                .any(|folder| dependencies::declares(name, folder));
            if is_declaration
                && change.kind != ChangeKind::Added
                && self.protection.role(&path) != Role::Test
            {
                let read = async |commit| {
                    Result::Ok(
                        self.repo
                            .read_file(commit, &path)
                            .await?
                            .unwrap_or_default(),
                    )
                };
                if dependencies::differ(
                    name,
                    &read(&result.base).await?,
                    &read(&result.commit).await?,
                ) {
                    files.push(path.into_owned());
                }
            }
        }
        Ok(files)
    }

    /// The checks that name a file which the result adds. If the base has no tests and the result only adds some, it
    /// is all of them.
    async fn brought_to_life(&self, result: &Snapshot) -> Result<Vec<usize>> {
        let changes = self.repo.diff_summary(&result.base, &result.tree).await?;
        let judging = changes
            .iter()
            .filter(|it| self.protection.role(&it.path.to_string_lossy()) != Role::Code);
        let (added, changed): (Vec<_>, Vec<_>) =
            judging.partition(|change| change.kind == ChangeKind::Added);
        let only_adds = changed.iter().all(|it| {
            matches!(
                self.protection.role(&it.path.to_string_lossy()),
                Role::Mixed(_)
            )
        });
        let names_one = |check: &str| {
            added
                .iter()
                .filter_map(|change| change.path.file_name()?.to_str())
                .any(|name| check.contains(name))
        };
        let checks = self.row.plan.recipe.checks.iter().enumerate();
        let is_new =
            |check: &str| names_one(check) || (!self.has_tests && only_adds && !added.is_empty());
        Ok(checks
            .filter(|(_, check)| is_new(check.inline()))
            .map(|(index, _)| index)
            .collect())
    }
}
