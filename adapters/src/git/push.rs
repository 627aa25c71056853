//! Puts a result on a forge's branch, for a pull request.
//!
//! A snapshot's own commit is never pushed: it reaches copied files, such as `.env`, that are no part of the result.

use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use flightdeck_domain::forge::Remote;
use flightdeck_domain::{Code, CommitId, Problem, Snapshot, TreeId, boxed};

use super::command::{last_words, text};
use super::commit::trailer;
use super::{GitError, Repo};

const PUSH_TIMEOUT: Duration = Duration::from_secs(600);

/// A forge's repository, with the token that may push to it.
pub struct PushTarget {
    pub url: String,
    pub token: String,
}

impl Repo {
    /// The remote `origin` as it is written, and as git rewrites it. Neither is there if it leads to no forge.
    #[boxed]
    pub async fn origin(&self) -> Result<Vec<Remote>, GitError> {
        let Some(written) = self
            .git()
            .words("config --get remote.origin.url")
            .optional_text()
            .await?
        else {
            return Ok(Vec::new());
        };
        let rewritten = self.git().words("remote get-url origin").text().await?;
        Ok([rewritten, written]
            .iter()
            .filter_map(|url| Remote::read(url))
            .collect())
    }

    #[boxed]
    pub async fn tree_of(&self, commit: &CommitId) -> Result<TreeId, GitError> {
        Ok(self.untouched(commit).await?.tree)
    }

    /// A commit of exactly the result's tree, in the user's name. It follows the one `before`, so no push is forced.
    #[boxed]
    pub async fn commit_result(
        &self,
        result: &Snapshot,
        before: Option<&CommitId>,
        (owner, message): (&str, &str),
        timeout: Duration,
    ) -> Result<CommitId, GitError> {
        let own = self.raw_changes(&result.base, &result.tree).await?;
        self.check_gitlinks(result, &result.tree, &own).await?;
        self.require_identity().await?;
        let parents = match before {
            Some(before) if self.reaches(before, &result.base).await? => vec![before],
            before => before.into_iter().chain([&result.base]).collect(),
        };
        let message = format!(
            "{}\n\n{}: {owner}\n",
            message.replace('\0', " "),
            trailer(owner)
        );
        let commit = self
            .commit_as_user(&result.tree, &parents)
            .await?
            .stdin(message)
            .timeout(timeout)
            .text()
            .await?;
        self.keep(&format!("pulls/{owner}"), &commit)
            .await
            .map(|()| commit.into())
    }

    /// It runs the user's `pre-push` hook, which is also how Git LFS sends its files. The token is in no argument.
    #[boxed]
    pub async fn push(
        &self,
        target: &PushTarget,
        commit: &CommitId,
        branch: &str,
    ) -> Result<(), Problem> {
        let basic = BASE64_STANDARD.encode(format!("x-access-token:{}", target.token));
        let next: usize = self
            .environment
            .get("GIT_CONFIG_COUNT")
            .and_then(|count| count.parse().ok())
            .unwrap_or(0);
        let push = (self.git().with_hooks().timeout(PUSH_TIMEOUT))
            .env("GIT_CONFIG_COUNT", (next + 1).to_string())
            .env(
                &format!("GIT_CONFIG_KEY_{next}"),
                format!("http.{}.extraHeader", target.url),
            )
            .env(
                &format!("GIT_CONFIG_VALUE_{next}"),
                format!("Authorization: Basic {basic}"),
            )
            .env("GIT_ASKPASS", "")
            .env("LC_ALL", "C")
            .config("credential.helper=")
            .config("http.followRedirects=false")
            .words("push --porcelain --no-follow-tags --no-recurse-submodules --");
        let output = push
            .args([&target.url, &format!("{commit}:refs/heads/{branch}")])
            .output()
            .await?;
        if output.code == Some(0) {
            return Ok(());
        }
        let verdict = text(&output.stdout);
        let said = last_words(&output.stderr);
        // The line of a refused ref ends with the forge's reason.
        let reason = verdict
            .lines()
            .filter(|line| line.starts_with('!'))
            .filter_map(|line| line.rsplit('\t').next());
        let said = Vec::from_iter(reason.chain([&*said])).join(": ");
        let said = said
            .replace(&target.token, "[token]")
            .replace(&basic, "[token]");
        let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
        let (code, hint) = if verdict.contains("[rejected]") {
            let hint = "Flightdeck never forces a push. Carry on in the pull request, or take those commits off the branch.";
            return Err(Problem::new(
                Code::ForgeRefused,
                format!("{branch} has commits on the forge that are not ours"),
                hint,
            ));
        } else if has(&[
            "could not read Username",
            "Authentication failed",
            "error: 403",
        ]) {
            (
                Code::ForgeDenied,
                "give the token write access to the repository's contents.",
            )
        } else if has(&["`workflow` scope", "`workflows` permission"]) {
            (
                Code::ForgeDenied,
                "give the token the `workflow` scope, which a change under .github/workflows needs.",
            )
        } else if has(&["unable to access", "RPC failed"]) {
            (Code::ForgeUnavailable, "check that the forge is up.")
        } else {
            (
                Code::ForgeRefused,
                "fix what the forge or your `pre-push` hook reports. It is tried again by itself.",
            )
        };
        Err(Problem::new(
            code,
            format!("{branch} cannot be pushed: {said}"),
            hint,
        ))
    }
}
