//! The variables of a worktree or a stage: those that tell a program where it is, and the caller's, which must lead
//! neither to the user's checkout nor to a build that rivals share.

use std::path::{Path, PathBuf};

use flightdeck_domain::Text;
use flightdeck_domain::worktree::PortRange;

use super::Moves;
use super::borrowing::BorrowedFolder;
use crate::git::{GitError, Repo, View, tidy, tools_of};
use crate::host::{Environment, Surroundings};

/// The keys under `[build]` in Cargo's settings that name such a folder, each with the variable that outranks it.
const CARGO_FOLDERS: [(&str, &str); 2] = [
    ("target-dir", "CARGO_TARGET_DIR"),
    ("build-dir", "CARGO_BUILD_BUILD_DIR"),
];

/// Linux starts no program with a variable of over 128 KiB.
const LONGEST_VARIABLE: usize = 64 << 10;

/// What a program is told about its worktree or its stage.
pub struct PlaceFacts<'a> {
    pub path: &'a Path,
    /// The user's checkout.
    pub source: &'a Path,
    pub base_branch: &'a str,
    pub owner: &'a str,
    pub ports: PortRange,
    pub checks: &'a [Text],
}

impl PlaceFacts<'_> {
    pub fn added_to(&self, environment: Environment) -> Environment {
        let checks = Vec::from_iter(self.checks.iter().map(Text::inline)).join("\n");
        environment
            .with("PORT", self.ports.first.to_string())
            .with("FLIGHTDECK_PORT_FIRST", self.ports.first.to_string())
            .with("FLIGHTDECK_PORT_LAST", self.ports.last.to_string())
            .with("FLIGHTDECK_WORKTREE", self.path.to_string_lossy())
            .with("FLIGHTDECK_PROJECT", self.source.to_string_lossy())
            .with("FLIGHTDECK_BASE_BRANCH", self.base_branch)
            .with(
                "FLIGHTDECK_CHECKS",
                &checks[..checks.floor_char_boundary(LONGEST_VARIABLE)],
            )
            .with("FLIGHTDECK_ATTEMPT_ID", self.owner)
    }
}

/// The variables that the host and the caller give a program, as far as they are known here.
pub(super) fn effective(repo: &Repo, callers: &Environment) -> Environment {
    repo.surroundings()
        .map(|host| host.variables.clone())
        .unwrap_or_default()
        .for_caller(callers)
}

pub(super) async fn reroute(
    repo: &Repo,
    path: &Path,
    loans: &[BorrowedFolder],
    mut environment: Environment,
    view: View,
) -> Result<Environment, GitError> {
    let given = effective(repo, &environment);
    let checkouts = repo.sources().map(|source| (source, path));
    let moves = Moves::new(
        loans
            .iter()
            .map(|loan| (&*loan.folder, &*loan.at))
            .chain(checkouts),
    );
    let own_folder = |name: &str| {
        tools_of(path)
            .join(name.to_lowercase())
            .to_string_lossy()
            .into_owned()
    };
    for (name, value) in given.iter() {
        let is_build_folder = Surroundings::BUILD_FOLDERS.contains(&name);
        // An agent may be told where the user's files are. Only what finds code for it is moved.
        let finds_code = name.ends_with("PATH") || name == "VIRTUAL_ENV" || is_build_folder;
        let mut moved = if finds_code || (view == View::Checking && name != "HOME") {
            moves.apply(value)
        } else {
            value.into()
        };
        if is_build_folder && !tidy(&path.join(&moved)).starts_with(path) {
            moved = own_folder(name);
        }
        if moved != value {
            environment = environment.with(name, moved);
        }
    }
    for name in shared_by_cargo(repo, path, &given).await? {
        environment = environment.with(name, own_folder(name));
    }
    Ok(environment)
}

/// The variables to set, since a settings file of Cargo's names a folder outside `path`.
async fn shared_by_cargo(
    repo: &Repo,
    path: &Path,
    given: &Environment,
) -> Result<Vec<&'static str>, GitError> {
    let home = given
        .get("CARGO_HOME")
        .map(PathBuf::from)
        .or(given.get("HOME").map(|it| Path::new(it).join(".cargo")));
    let folders = path
        .ancestors()
        .map(|folder| folder.join(".cargo"))
        .chain(home);
    let files = Vec::from_iter(
        folders.flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name))),
    );
    // They may lie outside a worker's roots, where only a program can read them.
    let contents = repo
        .shell(
            path,
            r#"for file; do [ ! -f "$file" ] || cat "$file"; printf '\0'; done"#,
            &files,
        )
        .await?;
    let tables = files
        .iter()
        .zip(contents.split(|byte| *byte == 0))
        .filter_map(|(file, content)| {
            Some((
                file.parent()?.parent()?,
                toml::from_slice::<toml::Table>(content).ok()?,
            ))
        });
    let tables = Vec::from_iter(tables);
    let is_shared = |key: &str| {
        let nearest = tables
            .iter()
            .find_map(|(top, table)| Some(top.join(table.get("build")?.get(key)?.as_str()?)));
        nearest.is_some_and(|folder| !tidy(&folder).starts_with(path))
    };
    Ok(CARGO_FOLDERS
        .into_iter()
        .filter(|(key, name)| given.get(name).is_none() && is_shared(key))
        .map(|it| it.1)
        .collect())
}
