//! Where a submodule can be had from, and cloning it.
//!
//! Each submodule is cloned from the user's own copy when there is one, so it needs no network and may be pinned to
//! a commit that was never pushed. `git submodule update --init` would need both, and writes to the user's config.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::command::{Git, path, records, text};
use super::layout::{Checkout, READY, checkout_at};
use super::nested::BORROWED;
use super::{GitError, Repo};

/// A submodule's entry in `.gitmodules`.
#[derive(Clone, Default)]
pub(super) struct Declared {
    pub name: String,
    url: String,
    /// It says `update = none`.
    unwanted: bool,
}

impl Repo {
    /// Every checkout that is not one of ours, and the shared git folder, which a bare repository has too.
    pub(super) async fn user_checkouts(&self) -> Result<Vec<Checkout>, GitError> {
        let mut all = vec![Checkout {
            path: self.root.clone(),
            git_dir: self.common_dir().await?,
        }];
        all.extend(self.registered().await?);
        // A worktree of format 1 is registered until it is next opened.
        let marks: Vec<_> = all
            .iter()
            .map(|checkout| checkout.git_dir.join(READY))
            .collect();
        let marks = self.host.stat_all(&marks).await?;
        Ok(all
            .into_iter()
            .zip(marks)
            .filter(|(_, ours)| ours.is_none())
            .map(|(checkout, _)| checkout)
            .collect())
    }

    /// The copies that the checkouts `outer` have of the submodule at `at`.
    pub(super) async fn submodule_sources(
        &self,
        outer: &[Checkout],
        at: &Path,
        declared: Option<&Declared>,
    ) -> Result<Vec<Checkout>, GitError> {
        let mut sources = Vec::new();
        for outer in outer {
            let path = outer.path.join(at);
            let live = checkout_at(&*self.host, &path)
                .await?
                .map(|checkout| checkout.git_dir);
            let stored =
                declared.map(|declared| outer.git_dir.join("modules").join(&declared.name));
            for git_dir in live.into_iter().chain(stored) {
                // One with that file is a clone of ours, in a worktree that is still being made.
                let usable = self.exists(&git_dir.join("HEAD")).await?
                    && !self.exists(&git_dir.join(BORROWED)).await?;
                let source = Checkout {
                    path: path.clone(),
                    git_dir,
                };
                if usable && !sources.contains(&source) {
                    sources.push(source);
                }
            }
        }
        Ok(sources)
    }

    /// git in a source's git folder. Its checkout may be missing, or on a branch that lacks the submodule.
    fn git_of(&self, source: &Checkout) -> Git<'_> {
        self.git_in(&Checkout {
            path: source.git_dir.clone(),
            git_dir: source.git_dir.clone(),
        })
    }

    pub(super) async fn source_with<'a>(
        &self,
        sources: &'a [Checkout],
        commit: &str,
    ) -> Result<Option<&'a Checkout>, GitError> {
        for source in sources {
            if matches!(self.git_of(source).resolve([commit]).await, Ok([Some(_)])) {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    pub(super) async fn clone_source(
        &self,
        source: &Checkout,
        folder: &Path,
        pin: &str,
    ) -> Result<(), GitError> {
        self.clone_at(
            |git| git.config("protocol.file.allow=always"),
            &source.git_dir,
            folder,
            pin,
        )
        .await?;
        // A push from the worktree must go where the user's would, not into the user's copy.
        match self.git_of(source).setting("remote.origin.url").await? {
            Some(url) => {
                self.git_at(folder)
                    .words("config -- remote.origin.url")
                    .arg(url)
                    .run()
                    .await
            }
            None => {
                self.git_at(folder)
                    .words("config --remove-section remote.origin")
                    .run()
                    .await
            }
        }
    }

    pub(super) async fn clone_upstream(
        &self,
        outer: &Checkout,
        declared: Option<&Declared>,
        folder: &Path,
        pin: &str,
    ) -> Result<(), GitError> {
        let Some(declared) = declared.filter(|declared| !declared.unwanted) else {
            return Err(GitError::Failed {
                command: "clone".into(),
                said: format!("no repository has commit {pin}"),
            });
        };
        let outer = self.git_in(outer);
        let url = match outer
            .clone()
            .setting(&format!("submodule.{}.url", declared.name))
            .await?
        {
            Some(url) => url,
            None => resolve_url(
                &outer
                    .setting("remote.origin.url")
                    .await?
                    .unwrap_or_default(),
                &declared.url,
            ),
        };
        // As for `git submodule`, a URL from a repository's files may not use every protocol.
        self.clone_at(
            |git| git.env("GIT_PROTOCOL_FROM_USER", "0"),
            Path::new(&url),
            folder,
            pin,
        )
        .await
    }

    async fn clone_at(
        &self,
        permit: fn(Git<'_>) -> Git<'_>,
        from: &Path,
        folder: &Path,
        pin: &str,
    ) -> Result<(), GitError> {
        permit(self.git_at(&self.root))
            .words("clone --quiet --no-checkout --origin=origin --")
            .args([from, folder])
            .run()
            .await?;
        if self.git_at(folder).resolve([pin]).await? == [None] {
            permit(self.git_at(folder))
                .words("fetch --quiet origin")
                .arg(pin)
                .run()
                .await?;
        }
        let refs = self.git_at(folder).refs(&[]).await?;
        let tips: String = refs.iter().map(|(_, tip)| format!("{tip}\n")).collect();
        Ok(self
            .host
            .write(
                &folder.join(".git").join(BORROWED),
                format!("{pin}\n{tips}").as_bytes(),
            )
            .await?)
    }
}

impl Git<'_> {
    /// The submodules that the `.gitmodules` of `tree` declares, by path.
    pub async fn declared_submodules(
        self,
        tree: &str,
    ) -> Result<BTreeMap<PathBuf, Declared>, GitError> {
        // A file that is missing or malformed declares nothing.
        let listing = self
            .words("config -z --list --blob")
            .arg(format!("{tree}:.gitmodules"))
            .output()
            .await?
            .stdout;
        let mut by_name = BTreeMap::<String, (PathBuf, Declared)>::new();
        for record in records(&listing) {
            let mut parts = record.splitn(2, |byte| *byte == b'\n');
            let setting = text(parts.next().unwrap_or_default());
            let value = parts.next().unwrap_or_default();
            let Some((name, field)) = setting
                .strip_prefix("submodule.")
                .and_then(|rest| rest.rsplit_once('.'))
            else {
                continue;
            };
            // The name becomes part of a path.
            if Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
            {
                let (at, declared) = by_name.entry(name.into()).or_default();
                declared.name = name.into();
                match field {
                    "path" => *at = path(value),
                    "url" => declared.url = text(value),
                    "update" => declared.unwanted = value == b"none",
                    _ => {}
                }
            }
        }
        Ok(by_name.into_values().collect())
    }
}

/// A submodule's URL may be relative to that of the repository which holds it.
pub(super) fn resolve_url(outer: &str, url: &str) -> String {
    if outer.is_empty() || !(url.starts_with("./") || url.starts_with("../")) {
        return url.to_owned();
    }
    let mut base = format!("{}/", outer.trim_end_matches('/'));
    let mut rest = url.trim_start_matches("./");
    while let Some(shorter) = rest.strip_prefix("../") {
        base.truncate(
            base.trim_end_matches('/')
                .rfind(['/', ':'])
                .map_or(0, |separator| separator + 1),
        );
        rest = shorter;
    }
    base + rest
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_a_relative_url_is_changed(outer in mangled(&["git@host:a/b.git", "/a/b/"]), url in mangled(&["../.././c"])) {
            let resolved = resolve_url(&outer, &url);
            prop_assert!(url.starts_with('.') || resolved == url);
        }
    }
}
