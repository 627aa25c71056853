//! Finds the secrets that a worktree was provided with, and those that its result would add to the repository.

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::project::Folder;
use flightdeck_domain::secret::{Kind, Masker, secrets_in_settings};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{CommitId, Snapshot, TreeId, is_worth_hiding};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;
use flightdeck_projections::Shared;

use super::place::{repo_of, site_repo};
use super::{carry_on, site_of};
use crate::Core;
use crate::host::glance;
use crate::project::repo_at;

/// Learns the secrets in the files that a launch would copy, since its prompt or its checks may quote one.
pub(crate) async fn learn_copied_secrets(core: &Core, project: &Folder) {
    let repo = repo_at(
        &core.hosts,
        &project.host,
        project.path.as_ref(),
        &Environment::default(),
    );
    // What is wrong with the project is told by the launch itself.
    let files = glance(async { Ok(repo.settings_to_copy().await?) })
        .await
        .unwrap_or_default();
    core.log.known.learn_all(
        files.iter().flat_map(|text| secrets_in_settings(text)),
        Kind::Users,
    );
}

pub fn masked(log: &Log, text: String) -> String {
    log.known.mask(text)
}

/// Those in the files that were copied there, or that setup wrote.
pub(super) async fn learn_provided_secrets(core: &Core, worktree: &Shared<Worktree>) -> Result<()> {
    let learn = async {
        let files = site_repo(core, worktree)
            .await?
            .provided_settings(Path::new(&site_of(worktree)?.path))
            .await?;
        let secrets = files.iter().flat_map(|text| secrets_in_settings(text));
        Ok(core
            .environment_store
            .add(
                &worktree.id,
                &core.log.known.confide(Environment::default(), secrets),
            )
            .await?)
    };
    carry_on(
        learn.await,
        "the secrets in its provided files are not known",
    )
}

/// Knows the secrets that this one worktree could have been given. Another project's may be an ordinary word here.
fn masker_for(core: &Core, callers: &Environment) -> Masker {
    let secrets = [callers, core.hosts.machine.environment()]
        .into_iter()
        .flat_map(Environment::secrets);
    core.log.known.now().only_own().with(
        secrets.filter(|secret| is_worth_hiding(secret)),
        Kind::Users,
    )
}

/// The file and the line of each that `tree` has and `base` has not.
pub(super) async fn added_secrets(
    core: &Core,
    worktree: &Shared<Worktree>,
    callers: &Environment,
    base: &CommitId,
    tree: &TreeId,
) -> Result<Vec<String>> {
    let places = repo_of(core, worktree)
        .await?
        .added_secrets(base, tree, &masker_for(core, callers))
        .await?;
    Ok(places
        .into_iter()
        .map(|place| masked(&core.log, place))
        .collect())
}

/// The commit that an ordinary ref may show of `result`. `None` if the result itself holds a secret. If only the
/// agent's commits do, or they hold a copied file, it is one commit without them.
pub(super) async fn commit_to_show(
    core: &Core,
    worktree: &Shared<Worktree>,
    result: &Snapshot,
) -> Result<Option<CommitId>> {
    if !result.secrets.is_empty() {
        return Ok(None);
    }
    let home = repo_of(core, worktree).await?;
    let masker = masker_for(core, &core.environment_store.get(&worktree.id).await?);
    Ok(Some(
        match home
            .has_private_history(result, &worktree.plan.recipe.copy, &masker)
            .await?
        {
            true => home.commit_on(&result.base, &result.tree).await?,
            false => home.commit_of(result).await?,
        },
    ))
}
