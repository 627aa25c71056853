//! What a host has to say about keeping its programs apart.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Environment;
use crate::guard::{Guard, Rule};

/// Whether a host has the guard, and which of its folders that has to know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Surroundings {
    /// The `flightdeck` program that guards there, or why none can.
    pub guard: Result<String, String>,
    /// Flightdeck's own folders there.
    pub private: Vec<PathBuf>,
    /// Those of its own variables that are among [`Self::VARIABLES`].
    pub variables: Environment,
    /// The user's checkout on the server's machine, which another host may turn out to share.
    #[serde(skip)]
    pub home_checkout: Option<PathBuf>,
    /// The worktree's git settings may have been written in the sandbox, so our git must start no program for them.
    #[serde(skip)]
    pub is_sandboxed: bool,
}

impl Surroundings {
    /// Each names a folder in which every build of a project would leave its results for the next.
    pub const BUILD_FOLDERS: [&str; 7] = [
        "CARGO_BUILD_BUILD_DIR",
        "CARGO_BUILD_TARGET_DIR",
        "CARGO_TARGET_DIR",
        "MIX_BUILD_PATH",
        "MIX_BUILD_ROOT",
        "PYTHONPYCACHEPREFIX",
        "UV_PROJECT_ENVIRONMENT",
    ];

    /// With those, the variables that may lead a program to other code than that of its folder. None holds a secret.
    pub const VARIABLES: [&str; 6] = [
        "CARGO_HOME",
        "HOME",
        "NODE_PATH",
        "PATH",
        "PYTHONPATH",
        "VIRTUAL_ENV",
    ];

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        Self::VARIABLES.into_iter().chain(Self::BUILD_FOLDERS)
    }

    /// Whether `folder` is or holds the home or the temp folder, without which most programs fail.
    pub(crate) fn is_needed_by_all(&self, folder: &Path) -> bool {
        self.variables
            .get("HOME")
            .into_iter()
            .chain(["/tmp"])
            .any(|needed| Path::new(needed).starts_with(folder))
    }

    /// For another host than the server's, which may be the same machine, or mount the same folders.
    pub fn beside_server(mut self, data_folder: &Path, checkout: Option<&Path>) -> Self {
        let can_be_guarded = |folder: &&Path| !self.is_needed_by_all(folder);
        let data_folder = Some(data_folder).filter(can_be_guarded).map(PathBuf::from);
        self.home_checkout = checkout.filter(can_be_guarded).map(PathBuf::from);
        self.private.extend(data_folder);
        self
    }

    /// For a user who has switched it off.
    pub fn without_guard(self) -> Self {
        Self {
            guard: Err("the setting `guard` is off".into()),
            ..self
        }
    }

    /// The guard that hides Flightdeck's own folders, or why there is none.
    pub fn guard(&self) -> Result<Guard, String> {
        if let Some(folder) = self
            .private
            .iter()
            .find(|folder| self.is_needed_by_all(folder))
        {
            return Err(format!(
                "{} cannot be hidden, so Flightdeck needs a folder of its own",
                folder.display()
            ));
        }
        Ok(Guard::new(self.guard.clone()?).with(self.private.iter().cloned().map(Rule::Hide)))
    }
}
