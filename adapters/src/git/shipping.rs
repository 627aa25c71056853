//! Moves objects between repositories on different hosts, as packs that go through the server. No remote is needed.

use std::collections::BTreeMap;
use std::path::Path;

use super::command::Git;
use super::layout::scratch_name;
use super::{GitError, Repo};
use crate::host::Exec;

/// The most that is in memory, or on a link, at once.
const PART: usize = 4 << 20;
/// What a replica has checked out. It never gets a commit.
const NO_BRANCH: &str = "flightdeck-replica";

impl Repo {
    /// Makes this the replica of `home`, unless it is. It has no files of its own, and only what is shipped to it.
    pub async fn replicate(&self, home: &Repo) -> Result<(), GitError> {
        let done = self.root.join(".git/flightdeck-replica");
        if self.exists(&done).await? {
            return Ok(());
        }
        self.host.create_folder(&self.root).await?;
        let format = home.git().words("rev-parse --show-object-format").text().await?;
        self.git().words("init --quiet --object-format").args([&*format, "--initial-branch", NO_BRANCH]).run().await?;
        // An agent commits there as it would at home.
        for setting in ["user.name", "user.email"] {
            if let Some(value) = home.git().args(["config", setting]).optional_text().await? {
                self.git().args(["config", "--", setting, &value]).run().await?;
            }
        }
        let (theirs, ours) = (home.common_dir().await?, self.common_dir().await?);
        if let Some(content) = home.host.read(&theirs.join("shallow")).await? {
            self.host.write(&ours.join("shallow"), &content).await?;
        }
        Ok(self.host.write(&done, b"").await?)
    }

    /// Has `to` keep `object`, and all that it reaches, under `refs/flightdeck/<folder>/`.
    pub async fn ship(&self, to: &Repo, folder: &str, object: &str) -> Result<(), GitError> {
        let theirs = to.git().refs(&["refs/flightdeck", "refs/heads"]).await?;
        if !theirs.iter().any(|(_, held)| held == object) {
            let asked = String::from_iter(theirs.iter().map(|(_, held)| format!("{held}\n")));
            let shared = self.git().words("cat-file --batch-check=%(objectname)").stdin(asked).text().await?;
            let shared = shared.lines().filter(|line| !line.contains(' ')).map(|held| format!("^{held}\n"));
            let wanted = format!("{object}\n{}", String::from_iter(shared));
            self.send_pack(to, self.git().words("pack-objects --quiet --revs").stdin(wanted)).await?;
            to.git().words("rev-list --objects --quiet").arg(object).words("--not --all").run().await?;
        }
        to.keep(folder, object).await
    }

    /// What the user ignores outside any `.gitignore` must stay out of a snapshot there too.
    pub async fn ship_ignores(&self, to: &Repo) -> Result<(), GitError> {
        let gather = r#"own=$(git config --path core.excludesFile) || own=${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore
            cat "$own" 2>/dev/null; echo; cat "$(git rev-parse --git-path info/exclude)" 2>/dev/null; true"#;
        let patterns = self.shell(&self.root, gather, &[]).await?;
        Ok(to.host.write(&to.root.join(".git/info/exclude"), &patterns).await?)
    }

    /// Sets a replica's copy of a branch, and of the tags on it. It is how a snapshot there knows which commits are the base's.
    pub async fn ship_branch(&self, to: &Repo, branch: &str) -> Result<(), GitError> {
        let Some(tip) = self.branch_tip(branch).await? else { return Ok(()) };
        let mut due = self.git().refs(&[&format!("--merged={tip}"), "refs/tags"]).await?;
        due.push((format!("refs/heads/{branch}"), tip.to_string()));
        let theirs = BTreeMap::from_iter(to.git().refs(&["refs/heads", "refs/tags"]).await?);
        due.retain(|(name, object)| theirs.get(name) != Some(object));
        if due.is_empty() {
            return Ok(());
        }
        self.ship(to, "shipped", tip.as_str()).await?;
        let tags = String::from_iter(due.iter().map(|(_, object)| {
            format!(
                "{object}
"
            )
        }));
        self.send_pack(to, self.git().words("pack-objects --quiet").stdin(tags)).await?;
        // `release` may have given way to `release/1.0` at home, and git cannot have both.
        let is_within = |one: &str, other: &str| one.strip_prefix(other).is_some_and(|rest| rest.starts_with('/'));
        let stale = theirs.keys().filter(|old| due.iter().any(|(new, _)| is_within(old, new) || is_within(new, old)));
        let deletions = String::from_iter(stale.map(|name| {
            format!(
                "delete {name}
"
            )
        }));
        let updates = String::from_iter(due.iter().map(|(name, object)| {
            format!(
                "update {name} {object}
"
            )
        }));
        for orders in [deletions, updates].into_iter().filter(|orders| !orders.is_empty()) {
            to.git().words("update-ref --stdin").stdin(orders).run().await?;
        }
        Ok(())
    }

    pub(super) async fn send_pack(&self, to: &Repo, pack: Git<'_>) -> Result<(), GitError> {
        if let (whole, false) = pack.clone().arg("--stdout").window(0, PART).await? {
            return to.git().words("unpack-objects -q").stdin(whole).run().await;
        }
        let (here, there) =
            (self.common_dir().await?.join(scratch_name()), to.common_dir().await?.join(scratch_name()));
        let sent = async {
            self.host.create_folder(&here).await?;
            for name in pack.arg(here.join("pack")).text().await?.lines() {
                self.send_file(to, &here.join(format!("pack-{name}.pack")), &there).await?;
                to.shell(&there, "cat part-* | git index-pack --stdin >/dev/null && rm part-*", &[]).await?;
            }
            Ok(())
        };
        let sent = sent.await;
        let tidied = self.host.remove(&here).await.and(to.host.remove(&there).await);
        sent.and(Ok(tidied?))
    }

    /// As numbered parts in `folder`.
    async fn send_file(&self, to: &Repo, file: &Path, folder: &Path) -> Result<(), GitError> {
        for number in 0.. {
            let args = [file.to_string_lossy().into(), (number * PART + 1).to_string(), PART.to_string()];
            let part = self.shell(&self.root, r#"tail -c "+$2" "$1" | head -c "$3""#, &args).await?;
            to.host.write(&folder.join(format!("part-{number:08}")), &part).await?;
            if part.len() < PART {
                break;
            }
        }
        Ok(())
    }

    pub(super) async fn shell(&self, folder: &Path, script: &str, args: &[String]) -> Result<Vec<u8>, GitError> {
        let mut exec = Exec::new("sh", folder, self.environment.clone());
        exec.args = ["-c", script, "sh"].into_iter().chain(args.iter().map(|it| &**it)).map(Into::into).collect();
        (exec.timeout, exec.stdout_limit) = (super::command::TIMEOUT, PART);
        match self.host.exec(exec).await? {
            output if output.code == Some(0) => Ok(output.stdout),
            output => Err(GitError::Failed { command: "sh".into(), said: super::command::last_words(&output.stderr) }),
        }
    }

    /// Puts the files of `checkout` that a recipe copies into `stage`, a checkout of their own, from where they are copied as usual.
    pub async fn ship_copies(
        &self,
        checkout: &Path,
        patterns: &[String],
        to: &Repo,
        stage: &Path,
    ) -> Result<(), GitError> {
        to.host.create_folder(stage).await?;
        to.shell(stage, "git init --quiet", &[]).await?;
        let from = self.real_path(checkout).await?;
        let names = self.files_within(&from, self.matching(&from, patterns, None).await?).await?;
        for name in names {
            let content = self.host.read_all(&[from.join(&name)], u64::MAX).await?.pop().flatten();
            let Some(content) = content else { continue };
            to.host.write(&stage.join(&name), &content).await?;
            let path = [name.to_string_lossy().into()];
            let mode = self.shell(&from, r#"if [ -x "./$1" ]; then echo 700; else echo 600; fi"#, &path).await?;
            to.shell(stage, r#"chmod "$2" "./$1""#, &[path[0].clone(), super::command::text(&mode)]).await?;
        }
        Ok(())
    }
}
