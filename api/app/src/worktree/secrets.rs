//! Finds the secrets that a worktree was provided with, and those that its result would add to the repository.

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::project::Folder;
use flightdeck_domain::secret::{Kind, Masker, secrets_in_settings};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{CommitId, Snapshot, TreeId, is_worth_hiding};
use flightdeck_projections::Shared;

use super::{carry_on, site_of};
use crate::{App, Result};

impl App {
    /// Learns the secrets in the files that a launch would copy, since its prompt or its checks may quote one.
    pub(crate) async fn learn_copied_secrets(&self, project: &Folder) {
        let repo = self.repo_at(&project.host, project.path.as_ref(), &Environment::default());
        // What is wrong with the project is told by the launch itself.
        let files = self.glance(async { Ok(repo.settings_to_copy().await?) }).await.unwrap_or_default();
        self.log.known.learn_all(files.iter().flat_map(|text| secrets_in_settings(text)), Kind::Users);
    }

    pub fn masked(&self, text: String) -> String {
        self.log.known.mask(text)
    }

    /// Those in the files that were copied there, or that setup wrote.
    pub(super) async fn learn_provided_secrets(&self, worktree: &Shared<Worktree>) -> Result<()> {
        let learn = async {
            let files = self.site_repo(worktree).await?.provided_settings(Path::new(&site_of(worktree)?.path)).await?;
            let secrets = files.iter().flat_map(|text| secrets_in_settings(text));
            Ok(self
                .environment_store
                .add(&worktree.id, &self.log.known.confide(Environment::default(), secrets))
                .await?)
        };
        carry_on(learn.await, "the secrets in its provided files are not known")
    }

    /// Knows the secrets that this one worktree could have been given. Another project's may be an ordinary word here.
    fn masker_for(&self, callers: &Environment) -> Masker {
        let secrets = [callers, self.hosts.machine.environment()].into_iter().flat_map(Environment::secrets);
        self.log.known.now().only_own().with(secrets.filter(|secret| is_worth_hiding(secret)), Kind::Users)
    }

    /// The file and the line of each that `tree` has and `base` has not.
    pub(super) async fn added_secrets(
        &self,
        worktree: &Shared<Worktree>,
        callers: &Environment,
        base: &CommitId,
        tree: &TreeId,
    ) -> Result<Vec<String>> {
        let places = self.repo_of(worktree).await?.added_secrets(base, tree, &self.masker_for(callers)).await?;
        Ok(places.into_iter().map(|place| self.masked(place)).collect())
    }

    /// The commit that an ordinary ref may show of `result`. `None` if the result itself holds a secret. If only the
    /// agent's commits do, or they hold a copied file, it is one commit without them.
    pub(super) async fn commit_to_show(
        &self,
        worktree: &Shared<Worktree>,
        result: &Snapshot,
    ) -> Result<Option<CommitId>> {
        if !result.secrets.is_empty() {
            return Ok(None);
        }
        let home = self.repo_of(worktree).await?;
        let masker = self.masker_for(&self.environment_store.get(&worktree.id).await?);
        Ok(Some(match home.has_private_history(result, &worktree.plan.recipe.copy, &masker).await? {
            true => home.commit_on(&result.base, &result.tree).await?,
            false => home.commit_of(result).await?,
        }))
    }
}
