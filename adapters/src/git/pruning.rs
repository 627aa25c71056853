//! Lets go of what was kept for worktrees that are over. Git itself frees the space, when it next prunes.

use super::{GitError, Repo};

/// The folders of `refs/flightdeck/` that have one folder for each worktree or its owner.
const OWNED: [&str; 4] = ["snapshots", "landings", "before-setup", "undone"];

/// Refs that can go, and about how much only they hold.
pub struct UnneededRefs {
    /// Each with its commit.
    pub refs: Vec<(String, String)>,
    /// What only they reach, as it is stored.
    pub bytes: u64,
}

impl Repo {
    /// `is_surplus` is asked about each ref's owner and commit.
    pub async fn surplus(
        &self,
        is_surplus: impl Fn(&str, &str) -> bool,
    ) -> Result<UnneededRefs, GitError> {
        let is_chosen = |(name, commit): &(String, String)| match Vec::from_iter(name.split('/'))[..]
        {
            ["refs", "flightdeck", folder, owner, _] => {
                OWNED.contains(&folder) && is_surplus(owner, commit)
            }
            _ => false,
        };
        let (refs, others): (Vec<_>, Vec<_>) =
            self.git().refs(&[]).await?.into_iter().partition(is_chosen);
        if refs.is_empty() {
            return Ok(UnneededRefs { refs, bytes: 0 });
        }
        let tips = refs
            .iter()
            .map(|it| format!("{}\n", it.1))
            .chain(others.iter().map(|it| format!("^{}\n", it.1)));
        let usage = self
            .git()
            .words("rev-list --objects --disk-usage --stdin")
            .stdin(String::from_iter(tips));
        Ok(UnneededRefs {
            bytes: usage.text().await?.parse().unwrap_or_default(),
            refs,
        })
    }

    pub async fn let_go(&self, surplus: &UnneededRefs) -> Result<(), GitError> {
        let orders = String::from_iter(
            surplus
                .refs
                .iter()
                .map(|(name, commit)| format!("delete {name} {commit}\n")),
        );
        self.git()
            .words("update-ref --stdin")
            .stdin(orders)
            .run()
            .await
    }
}
