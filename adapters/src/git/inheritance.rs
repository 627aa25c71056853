//! What a repository of ours takes over from the user's: its settings, hooks, ignore rules and keys, as copies.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::command::{path, records, text, under};
use super::layout::checkout_at;
use super::{GitError, Repo};

/// These describe the user's own git folder, or have been resolved already.
const NEVER: [&str; 13] = [
    "core.bare",
    "core.fsmonitor",
    "core.repositoryformatversion",
    "core.sharedrepository",
    "core.splitindex",
    "core.worktree",
    "extensions.compatobjectformat",
    "extensions.refstorage",
    "extensions.relativeworktrees",
    "extensions.worktreeconfig",
    "include.",
    "includeif.",
    "maintenance.",
];

/// These mean the same on any machine, and hold no secret.
const PORTABLE: [&str; 15] = [
    "branch.",
    "core.autocrlf",
    "core.eol",
    "core.hookspath",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "extensions.objectformat",
    "filter.git-crypt",
    "filter.lfs.",
    "lfs.url",
    "remote.",
    "submodule.",
    "user.email",
    "user.name",
    "diff.git-crypt",
];

/// Objects that are borrowed must stay where they are, so nothing tidies up by itself.
const OURS: [(&str, &str); 5] = [
    ("core.repositoryformatversion", "1"),
    ("core.bare", "false"),
    ("extensions.worktreeconfig", "true"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

/// A hook's `git init` sets `core.bare` in `config`. This file outranks that one.
const WORKTREE_CONFIG: &[u8] = b"[core]\n\tbare = false\n";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CopyKind {
    /// A worktree on the same host.
    Worktree,
    /// A stage for checks, which is never sparse.
    WholeTree,
    /// A replica, on a host with a user and global settings of its own.
    Replica,
}

#[derive(Debug)]
pub(super) struct Inheritance {
    settings: Settings,
    /// By their paths in the git folder.
    files: Vec<(PathBuf, Vec<u8>)>,
    /// Those of them that are hooks to run, or keys.
    private: Vec<PathBuf>,
    /// Whether a setting of any scope may name hooks.
    may_set_hooks: bool,
}

type Settings = Vec<(String, Vec<u8>)>;

impl Inheritance {
    pub fn setting(&self, name: &str) -> Option<String> {
        self.settings
            .iter()
            .rfind(|(key, _)| key == name)
            .map(|(_, value)| text(value))
    }

    /// False only if there is certainly no such hook.
    pub fn may_have_hook(&self, name: &str) -> bool {
        self.may_set_hooks || self.files.iter().any(|(path, _)| path.ends_with(name))
    }

    pub fn is_partial(&self) -> bool {
        self.settings
            .iter()
            .any(|(name, _)| name.ends_with(".promisor"))
    }

    pub fn digest(&self) -> Vec<u8> {
        Sha256::digest(format!("{self:?}")).to_vec()
    }

    fn config(&self) -> Vec<u8> {
        let ours = OURS.map(|(name, value)| (name.to_owned(), value.into()));
        let mut file = Vec::new();
        for (name, value) in self.settings.iter().chain(&ours) {
            let Some((group, key)) = name.rsplit_once('.') else {
                continue;
            };
            let header = match group.split_once('.') {
                Some((section, inner)) => [
                    b"[",
                    section.as_bytes(),
                    b" ",
                    &quoted(inner.as_bytes()),
                    b"]",
                ]
                .concat(),
                None => format!("[{group}]").into(),
            };
            file.extend(
                [
                    &header[..],
                    b"\n\t",
                    key.as_bytes(),
                    b" = ",
                    &quoted(value),
                    b"\n",
                ]
                .concat(),
            );
        }
        file
    }
}

fn quoted(plain: &[u8]) -> Vec<u8> {
    let escaped = plain.iter().flat_map(|byte| match byte {
        b'"' | b'\\' | b'\n' => byte.escape_ascii().collect(),
        _ => vec![*byte],
    });
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}

fn is_among(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

/// What the heir gets for one of the user's settings. `checkout` is what a relative path starts from.
fn adapted(name: &str, value: &[u8], copy_kind: CopyKind, checkout: &Path) -> Option<Vec<u8>> {
    let is_url = name.ends_with(".url") || name.ends_with(".pushurl");
    let is_partial = name.ends_with(".promisor") || name.ends_with(".partialclonefilter");
    let is_absolute = value.starts_with(b"/") || value.starts_with(b"~");
    match copy_kind {
        _ if is_among(name, &NEVER)
            || name.ends_with(".mirror")
            || (name == "lfs.storage" && !is_absolute) =>
        {
            None
        }
        CopyKind::WholeTree if is_among(name, &["core.sparsecheckout", "index.sparse"]) => None,
        CopyKind::Replica
            if !is_among(name, &PORTABLE)
                || is_partial
                || (name == "core.hookspath" && is_absolute) =>
        {
            None
        }
        CopyKind::Replica if is_url => Some(match reqwest::Url::parse(&text(value)) {
            Ok(mut url) if url.scheme().starts_with("http") => {
                let _ = (url.set_username(""), url.set_password(None));
                String::from(url).into()
            }
            _ => value.into(),
        }),
        _ if is_url && name.starts_with("remote.") && value.starts_with(b".") => Some(
            super::layout::tidy(&checkout.join(path(value)))
                .into_os_string()
                .into_encoded_bytes(),
        ),
        _ => Some(value.into()),
    }
}

impl Repo {
    pub(super) async fn inheritance(&self, copy_kind: CopyKind) -> Result<Inheritance, GitError> {
        let common = self.common_dir().await?;
        let own = checkout_at(&*self.host, &self.source)
            .await?
            .map_or(common.clone(), |checkout| checkout.git_dir);
        let ((settings, may_set_hooks), mut private) =
            tokio::try_join!(self.settings_for(copy_kind), self.hooks_and_keys(&common))?;

        let mut names =
            Vec::from(["info/exclude", "info/attributes", "shallow"].map(PathBuf::from));
        names.extend(private.iter().map(|(name, _)| name.clone()));
        let mut paths = under(&common, &names);
        names.push("info/sparse-checkout".into());
        paths.push(own.join("info/sparse-checkout"));
        let contents = self.host.read_all(&paths, u64::MAX).await?;
        let mut files = Vec::from_iter(
            names
                .into_iter()
                .zip(contents)
                .filter_map(|(name, it)| Some((name, it?))),
        );
        if copy_kind == CopyKind::Replica {
            // What the user ignores everywhere must stay out of a snapshot there too.
            let gather = r#"own=$(git config --path core.excludesFile) || own=${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore
                cat "$own" 2>/dev/null; echo; cat "$1/info/exclude" 2>/dev/null; true"#;
            files.retain(|(name, _)| name != Path::new("info/exclude"));
            files.push((
                "info/exclude".into(),
                self.shell(&self.source, gather, [&common]).await?,
            ));
        }
        private
            .retain(|(name, is_private)| *is_private && files.iter().any(|(read, _)| read == name));
        Ok(Inheritance {
            may_set_hooks,
            settings,
            files,
            private: private.into_iter().map(|(name, _)| name).collect(),
        })
    }

    /// Links are followed, since a relative one would lead nowhere from another git folder.
    async fn hooks_and_keys(&self, common: &Path) -> Result<Vec<(PathBuf, bool)>, GitError> {
        let hooks = common.join("hooks");
        let keys = common.join("git-crypt");
        let (hooks, keys) = tokio::try_join!(self.host.list(&hooks), self.host.list(&keys))?;
        if keys.is_empty()
            && hooks
                .iter()
                .all(|hook| hook.extension().is_some_and(|it| it == "sample"))
        {
            return Ok(Vec::new());
        }
        let find = r"find -L hooks git-crypt -type f ! -name '*.sample' \( \( -perm -100 -o -path 'git-crypt/*' \) \
            -exec printf 'x%s\0' {} + -o -exec printf ' %s\0' {} + \) 2>/dev/null; true";
        let listing = self.shell(common, find, [""; 0]).await?;
        let mut found =
            Vec::from_iter(records(&listing).map(|record| (path(&record[1..]), record[0] == b'x')));
        found.sort();
        Ok(found)
    }

    /// Also gives [`Inheritance::may_set_hooks`].
    async fn settings_for(&self, copy_kind: CopyKind) -> Result<(Settings, bool), GitError> {
        let git = if self.git_dir.is_some() {
            self.git()
        } else {
            self.git_at(&self.source)
        };
        let listing = git
            .words("config -z --list --show-scope --show-origin")
            .bytes()
            .await?;
        let records = Vec::from_iter(records(&listing));
        let entries = Vec::from_iter(records.chunks_exact(3).map(|entry| {
            let mut parts = entry[2].splitn(2, |byte| *byte == b'\n');
            (
                entry[0],
                entry[1],
                text(parts.next().unwrap_or_default()),
                parts.next().unwrap_or(b"true"),
            )
        }));
        // A file that is included for the checkout's folder is not included for ours.
        let global = || entries.iter().filter(|(scope, ..)| *scope == b"global");
        let includer = global()
            .find(|(_, _, name, _)| name.starts_with("includeif."))
            .map(|(_, origin, ..)| *origin);
        let included =
            global().filter(|(_, origin, ..)| includer.is_some_and(|includer| includer != *origin));
        let included: HashSet<_> = included.map(|(_, _, name, _)| name).collect();
        let wanted = entries.iter().filter(|(scope, _, name, _)| match *scope {
            b"local" | b"worktree" => true,
            b"global" | b"system" => copy_kind == CopyKind::Replica || included.contains(name),
            _ => false,
        });
        let adapt = |(_, _, name, value): &(_, _, String, &[u8])| {
            Some((name.clone(), adapted(name, value, copy_kind, &self.source)?))
        };
        let is_about_hooks = |name: &str| {
            ["core.hookspath", "hook.", "includeif."]
                .iter()
                .any(|it| name.starts_with(it))
        };
        Ok((
            wanted.filter_map(adapt).collect(),
            // Our own command line has switched them off.
            entries
                .iter()
                .any(|(scope, _, name, _)| *scope != b"command" && is_about_hooks(name)),
        ))
    }

    /// Writes it to a git folder on this host, in place of the settings and hooks that are there.
    pub(super) async fn bequeath(
        &self,
        inheritance: &Inheritance,
        git_dir: &Path,
    ) -> Result<(), GitError> {
        self.host
            .remove_all(&under(git_dir, ["hooks", "info", "git-crypt"]))
            .await?;
        self.host.create_folder(&git_dir.join("hooks")).await?;
        let config = [
            ("config".into(), inheritance.config()),
            ("config.worktree".into(), WORKTREE_CONFIG.into()),
        ];
        let writes = config.iter().chain(&inheritance.files);
        let write = async |(name, content): &(PathBuf, Vec<u8>)| {
            self.host.write(&git_dir.join(name), content).await
        };
        futures::future::try_join_all(Vec::from_iter(writes.map(write))).await?;
        if !inheritance.private.is_empty() {
            self.shell(git_dir, r#"chmod 700 "$@""#, &inheritance.private)
                .await?;
        }
        Ok(())
    }

    /// Makes `git_dir` a repository with `branch` checked out, unless it is one. `git init` would take longer.
    pub(super) async fn found(&self, git_dir: &Path, branch: &str) -> Result<(), GitError> {
        self.host.create_folder(&git_dir.join("refs/heads")).await?;
        self.host
            .create_folder(&git_dir.join("objects/pack"))
            .await?;
        self.host
            .write_new(
                &git_dir.join("HEAD"),
                format!("ref: refs/heads/{branch}\n").as_bytes(),
            )
            .await?;
        Ok(())
    }
}
