//! Puts exactly one tree on a stage, and tells what has been edited there since.

use std::path::{Path, PathBuf};

use flightdeck_domain::{CommitId, Snapshot, TreeId, boxed};

use super::command::{Git, fields_and_path, joined, path, records, under};
use super::error::shown;
use super::inheritance::CopyKind;
use super::layout::Checkout;
use super::nested::Manifest;
use super::objects::SYMLINK;
use super::workdir::{Head, state_of};
use super::{GitError, Repo};

/// What a stage shows.
#[derive(Clone, Debug)]
pub struct StageContent {
    /// The name of the branch that is checked out, and its commit.
    pub branch: String,
    pub head: CommitId,
    pub base_branch: String,
    /// The files, which are staged too.
    pub tree: TreeId,
    /// The snapshot that keeps its nested repositories, if one does.
    pub nested_from: Option<Snapshot>,
    /// Whether it leaves out what the user's sparse checkout does.
    pub is_sparse: bool,
}

impl Repo {
    /// Makes a stage at `path`, in place of any that is there. [`Repo::remove_worktree`] removes it.
    #[boxed]
    pub async fn add_stage(
        &self,
        path: &Path,
        stage_content: &StageContent,
    ) -> Result<(), GitError> {
        let path = self.real_path(path).await?;
        self.hide_parent(&path).await?;
        self.remove_worktree(&path).await?;
        let stage = Checkout {
            git_dir: path.join(".git"),
            path,
        };
        let head = Head {
            branch: &stage_content.branch,
            commit: stage_content.head.as_str(),
            base_branch: &stage_content.base_branch,
        };
        let copy_kind = if stage_content.is_sparse {
            CopyKind::Worktree
        } else {
            CopyKind::WholeTree
        };
        let (repo, inheritance) = self.start_workdir(&stage, &head, copy_kind).await?;
        if !stage_content.is_sparse && inheritance.is_partial() {
            self.download(&stage_content.tree).await?;
        }
        repo.check_out(stage_content.tree.as_str()).await?;
        let manifest = match &stage_content.nested_from {
            Some(snapshot) => self.manifest(snapshot).await?,
            None => Manifest::default(),
        };
        repo.fill(&stage, stage_content.tree.as_str(), &manifest)
            .await?;
        // Edits are found by a copy of the index, which nothing on the stage can reach.
        self.host
            .copy(&stage.git_dir, &state_of(&stage.path), &["index".into()])
            .await?;
        self.mark_ready(&stage.path).await
    }

    /// The remote from which a partial clone gets what it lacks.
    pub(super) async fn promisor(&self) -> Result<Option<String>, GitError> {
        let found = self
            .git()
            .words(r"config --type=bool --get-regexp ^remote\..*\.promisor$ true")
            .optional_text();
        Ok(found.await?.and_then(|found| {
            Some(
                found
                    .strip_prefix("remote.")?
                    .split_once(".promisor ")?
                    .0
                    .into(),
            )
        }))
    }

    /// Has a partial clone fetch the files of `tree` once, so that no stage needs to.
    async fn download(&self, tree: &TreeId) -> Result<(), GitError> {
        let listing = self
            .git()
            .words("rev-list --objects --quiet --missing=print")
            .arg(tree.as_str())
            .text()
            .await?;
        let missing = String::from_iter(
            listing
                .lines()
                .filter_map(|line| Some(format!("{}\n", line.strip_prefix('?')?))),
        );
        let Some(remote) = self.promisor().await?.filter(|_| !missing.is_empty()) else {
            return Ok(());
        };
        let fetch = self.git().config("fetch.negotiationAlgorithm=noop");
        let fetch = fetch
            .words("fetch --quiet --no-tags --no-write-fetch-head --filter=blob:none --stdin --");
        fetch.arg(remote).stdin(missing).run().await
    }

    fn on_own_index(&self) -> Git<'_> {
        self.git()
            .index(&state_of(&self.root).join("index"))
            .config("core.ignoreStat=false")
    }

    /// Lays `files` over the stage, as if its tree had them. Their content enters no repository but the stage's own.
    pub(crate) async fn lay_over(
        &self,
        stage: &Path,
        files: &[(String, Vec<u8>)],
    ) -> Result<(), GitError> {
        let (repo, _) = self.open(stage).await?;
        let git = repo.on_own_index();
        for (name, content) in files {
            let object = git
                .clone()
                .words("hash-object -w --no-filters --stdin")
                .stdin(content.clone())
                .text()
                .await?;
            let mode = if content.starts_with(b"#!") {
                "100755"
            } else {
                "100644"
            };
            git.clone()
                .words("update-index --add --replace --cacheinfo")
                .args([mode, &object, name])
                .run()
                .await?;
        }
        // git writes through no link that the result may have put in the way.
        git.words("checkout-index --force -u -z --stdin")
            .records(files.iter().map(|(name, _)| name))
            .run()
            .await
    }

    /// The files on the stage that `patterns` match, and that its tree does not hold.
    pub(crate) async fn written_on(
        &self,
        stage: &Path,
        patterns: &[String],
    ) -> Result<Vec<PathBuf>, GitError> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let (repo, _) = self.open(stage).await?;
        let globs = patterns
            .iter()
            .flat_map(|glob| [format!(":(glob){glob}"), format!(":(glob){glob}/**")]);
        Ok(under(
            stage,
            repo.on_own_index()
                .words("ls-files -z --others --")
                .args(globs)
                .listed()
                .await?,
        ))
    }

    /// The files of its tree that the stage no longer holds as they were. With `is_to_restore`, they are put back.
    #[boxed]
    pub async fn edited_on(
        &self,
        stage: &Path,
        is_to_restore: bool,
    ) -> Result<Vec<String>, GitError> {
        let (repo, _) = self.open(stage).await?;
        let git = repo.on_own_index();
        git.clone()
            .words("update-index -q --ignore-submodules --refresh")
            .answer()
            .await?;
        let listing = git
            .clone()
            .words("diff-files -z --raw --no-abbrev --ignore-submodules=all")
            .bytes()
            .await?;
        let records = Vec::from_iter(records(&listing));
        let mut edited = Vec::new();
        for pair in records.chunks_exact(2) {
            let record = [pair[0], b"\t", pair[1]].concat();
            let Some((fields, name)) = fields_and_path(&record) else {
                continue;
            };
            // A file that was committed before the attribute that would convert it differs, though nobody touched it.
            let is_untouched = match fields[..] {
                [was, mode, object, _, "M"]
                    if was[1..] == *mode && mode != SYMLINK && edited.len() < MOST_COMPARED =>
                {
                    git.clone()
                        .words("hash-object --no-filters")
                        .arg(joined("./", &name))
                        .text()
                        .await?
                        == object
                }
                _ => false,
            };
            edited.extend((!is_untouched).then(|| path(pair[1])));
        }
        if is_to_restore && !edited.is_empty() {
            git.words("checkout-index --force -u -z --stdin")
                .records(&edited)
                .run()
                .await?;
        }
        Ok(edited.iter().map(|name: &PathBuf| shown(name)).collect())
    }
}

/// Once this many files are known to be edited, the rest need no second look.
const MOST_COMPARED: usize = 20;
