//! Keeps what runs in a worktree or on a stage away from the user's repository, and from every other worktree.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;
use tokio::sync::Mutex;

use super::command::{joined, records, under};
use super::workdir::{state_of, tools_of};
use super::{FORMAT_1_FOLDER, GitError, Repo};
use crate::guard::{Guard, Rule};
use crate::host::Exec;
use crate::place::Place;

/// The settings by which the commands that we use can be made to start a program. Hooks and the monitor are always off.
const STARTS_PROGRAMS: &str = r"^(filter\.|lfs\.(extension|customtransfer|standalonetransferagent)|credential\..*helper$|protocol\.|core\.(sshcommand|gitproxy|askpass|alternaterefscommand)$|remote\..*\.(uploadpack|vcs)$)";

/// What the user's checkout looks like to a program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// It can be read.
    Working,
    /// The program's own folder is in its place, so whatever leads to the checkout leads to the result.
    Checking,
}

/// How the git of a worktree or a stage is kept from doing harm.
pub(super) struct Confinement {
    /// The repository whose objects it borrows.
    pub lender: Repo,
    guard: Option<Guard>,
    /// With no guard: the options that undo an agent's settings, by the folder that git runs in.
    mutings: Mutex<HashMap<PathBuf, Vec<OsString>>>,
}

impl Repo {
    /// The guard that hides only Flightdeck's own folders, or why there is none.
    pub fn guard(&self) -> Result<Guard, String> {
        let surroundings = self
            .surroundings
            .as_ref()
            .ok_or("the guard was not asked for")?;
        if surroundings.is_needed_by_all(&self.root) || surroundings.is_needed_by_all(&self.source)
        {
            return Err("the checkout holds the home folder, which agents must write to".into());
        }
        Ok(surroundings
            .guard()?
            .with([Rule::Hide(self.root.join(FORMAT_1_FOLDER))]))
    }

    /// The guard of a program in the worktree or on the stage at `path`.
    #[boxed]
    pub async fn guard_at(&self, path: &Path, view: View) -> Result<Option<Guard>, GitError> {
        let Ok(guard) = self.guard() else {
            return Ok(None);
        };
        let common = self.common_dir().await?;
        let mut checkouts = Vec::from_iter(
            self.user_checkouts()
                .await?
                .into_iter()
                .map(|checkout| checkout.path),
        );
        checkouts.extend(self.sources().map(PathBuf::from));
        checkouts.sort();
        checkouts.dedup_by(|inner, outer| inner.starts_with(outer));
        let mut rules = Vec::from_iter(checkouts.into_iter().map(|at| match view {
            View::Checking if at.starts_with(&common) => Rule::ReadOnly(at),
            // A folder cannot be shown in place of one that holds it.
            View::Checking if path.starts_with(&at) => Rule::Hide(at),
            View::Checking => Rule::Show {
                folder: path.into(),
                at,
            },
            View::Working => Rule::ReadOnly(at),
        }));
        rules.extend(
            under(&common, ["refs/flightdeck", "refs/heads/pkt"])
                .into_iter()
                .map(Rule::Hide),
        );
        rules.push(Rule::ReadOnly(common));
        rules.push(Rule::Hide(state_of(path)));
        rules.extend([path.into(), state_of(path).join("git"), tools_of(path)].map(Rule::Open));
        Ok(Some(guard.with(rules)))
    }

    /// The repository of the worktree or the stage at `path`, which borrows from this one.
    pub(super) async fn borrower(&self, path: &Path, git_dir: PathBuf) -> Result<Self, GitError> {
        let guard = self.guard_at(path, View::Working).await?;
        let guard = guard.map(|guard| {
            guard
                .without(&Rule::Hide(state_of(path)))
                .with([Rule::Open(state_of(path))])
        });
        let confinement = Confinement {
            lender: self.clone(),
            guard,
            mutings: Mutex::default(),
        };
        Ok(Self {
            root: path.into(),
            git_dir: Some(git_dir),
            confinement: Some(confinement.into()),
            ..self.clone()
        })
    }

    /// This worktree's or stage's repository, for a git that is to see what any other program there does.
    pub(super) fn in_place(&self, place: &Place) -> Self {
        let confinement = Confinement {
            lender: self.lender().clone(),
            guard: place.guard.clone(),
            mutings: Mutex::default(),
        };
        Self {
            environment: place.environment.clone(),
            confinement: Some(confinement.into()),
            ..self.clone()
        }
    }

    pub(super) fn unguarded(&self) -> Self {
        Self {
            surroundings: None,
            ..self.clone()
        }
    }

    /// The user's repository, or its replica.
    pub(super) fn lender(&self) -> &Self {
        self.confinement
            .as_ref()
            .map_or(self, |confinement| &confinement.lender)
    }

    /// A hook in the user's own checkout may write there, as it does for the user.
    pub(super) fn confine(&self, exec: Exec, runs_hooks: bool) -> Exec {
        match (&self.confinement, self.guard()) {
            (Some(confinement), _) => confinement
                .guard
                .iter()
                .fold(exec, |exec, guard| guard.around(exec)),
            (None, Ok(guard)) if runs_hooks => {
                guard.with([Rule::Open(self.root.clone())]).around(exec)
            }
            (None, _) => exec,
        }
    }

    /// The options that keep an unguarded `git` from starting any program but those that the user has set.
    pub(super) async fn muting(
        &self,
        git: &Exec,
        options: &[OsString],
    ) -> Result<Vec<OsString>, GitError> {
        let is_sandboxed = self.surroundings.as_ref().is_some_and(|it| it.is_sandboxed);
        let Some(confinement) = self
            .confinement
            .as_ref()
            .filter(|it| it.guard.is_none() || is_sandboxed)
        else {
            return Ok(vec![]);
        };
        let mut known = confinement.mutings.lock().await;
        if let Some(muting) = known.get(&git.cwd) {
            return Ok(muting.clone());
        }
        let programs_in = async |cwd: &Path, options: &[OsString]| {
            let args = ["config", "-z", "--get-regexp", STARTS_PROGRAMS].map(OsString::from);
            let list = Exec::new("git", cwd, git.environment.clone());
            let listing = self
                .host
                .exec(Exec {
                    args: [options, &args].concat(),
                    ..list
                })
                .await?
                .stdout;
            let settings = records(&listing).map(|record| {
                let mut parts = record
                    .splitn(2, |byte| *byte == b'\n')
                    .map(|part| OsStr::from_bytes(part).to_owned());
                (
                    parts.next().unwrap_or_default(),
                    parts.next().unwrap_or_else(|| "true".into()),
                )
            });
            Ok::<BTreeMap<_, _>, GitError>(settings.collect())
        };
        let found = programs_in(&git.cwd, options).await?;
        let users = if found.is_empty() {
            found.clone()
        } else {
            programs_in(&self.source, &[]).await?
        };
        let mut muting = Vec::new();
        for (name, _) in found
            .iter()
            .filter(|(name, value)| users.get(*name) != Some(value))
        {
            // `-c` would end the name at its first `=`, and so mute another.
            if name.as_bytes().contains(&b'=') {
                let said = format!(
                    "the worktree's setting `{}` cannot be switched off",
                    name.display()
                );
                return Err(GitError::Failed {
                    command: "config".into(),
                    said,
                });
            }
            let unset = if name.as_bytes().starts_with(b"protocol.") {
                "never"
            } else {
                ""
            };
            muting.extend([
                "-c".into(),
                joined(
                    joined(name, "="),
                    users.get(name).map_or(unset.as_ref(), |it| &**it),
                ),
            ]);
        }
        known.insert(git.cwd.clone(), muting.clone());
        Ok(muting)
    }
}
