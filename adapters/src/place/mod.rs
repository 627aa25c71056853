//! A place is a folder in which programs run, with their environment and their guard.

mod borrowing;
mod variables;

use std::path::{Path, PathBuf};
use std::time::Duration;

use flightdeck_domain::boxed;

pub use self::borrowing::lend;
pub use self::variables::PlaceFacts;
use crate::git::{FORMAT_1_FOLDER, GitError, Repo, View};
use crate::guard::{Guard, Rule};
use crate::host::{Environment, Exec, Surroundings};
use crate::runner::RunSpec;

/// A folder, with the environment and the guard of the programs that run there.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub path: PathBuf,
    pub environment: Environment,
    pub guard: Option<Guard>,
}

impl Place {
    /// The worktree or the stage at `path`. What would lead from `environment` to the user's checkout, or to a build
    /// that others share, leads to its own files.
    #[boxed]
    pub async fn of_workdir(
        repo: &Repo,
        path: &Path,
        environment: Environment,
        view: View,
    ) -> Result<Self, GitError> {
        let path = repo.real_path(path).await?;
        let (loans, guard) =
            tokio::try_join!(borrowing::loans(repo, &path), repo.guard_at(&path, view))?;
        let environment = variables::reroute(repo, &path, &loans, environment, view).await?;
        let guard =
            guard.map(|guard| guard.with(loans.iter().filter_map(borrowing::BorrowedFolder::rule)));
        Ok(Self {
            path,
            environment,
            guard,
        })
    }

    /// A folder of the user's choice, which its programs may write to.
    pub fn of_folder(surroundings: &Surroundings, path: &Path, environment: Environment) -> Self {
        let rules = [
            Rule::Open(path.into()),
            Rule::Hide(path.join(FORMAT_1_FOLDER)),
        ];
        Self {
            path: path.into(),
            environment,
            guard: surroundings.guard().ok().map(|guard| guard.with(rules)),
        }
    }

    pub fn run(&self, program: &str, args: Vec<String>, timeout: Option<Duration>) -> RunSpec {
        let environment = self.environment.clone();
        let spec = RunSpec {
            program: program.into(),
            args,
            cwd: self.path.clone(),
            environment,
            timeout,
        };
        self.guard
            .iter()
            .fold(spec, |spec, guard| guard.around_run(spec))
    }

    pub fn exec<'a>(&self, program: &str, args: impl IntoIterator<Item = &'a str>) -> Exec {
        let args = args.into_iter().map(Into::into).collect();
        let exec = Exec {
            args,
            ..Exec::new(program, &self.path, self.environment.clone())
        };
        self.guard
            .iter()
            .fold(exec, |exec, guard| guard.around(exec))
    }
}

/// Folders that stand in for others: each is given after the one that it stands for.
struct Moves(Vec<(String, String)>);

impl Moves {
    fn new<'a>(pairs: impl IntoIterator<Item = (&'a Path, &'a Path)>) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(from, to)| (from.to_string_lossy().into(), to.to_string_lossy().into()))
                .collect(),
        )
    }

    /// `text`, with each path in one of the folders leading to its stand-in. `/a/app2` is not in `/a/app`.
    fn apply(&self, text: &str) -> String {
        let continues_a_name = |letter: char| letter.is_alphanumeric() || "._-+@".contains(letter);
        let mut moved = String::new();
        let mut rest = text;
        while let Some(letter) = rest.chars().next() {
            let is_here = |folder: &str| {
                rest.strip_prefix(folder)
                    .is_some_and(|after| !after.starts_with(continues_a_name))
            };
            // A stand-in may lie inside the folder that it stands for, and a path in it has been moved already.
            let found = self
                .0
                .iter()
                .find_map(|(from, to)| [to, from].into_iter().find(|it| is_here(it)).zip(Some(to)));
            match found.filter(|_| {
                !moved.ends_with(continues_a_name) || moved.ends_with("-I") || moved.ends_with("-L")
            }) {
                Some((from, to)) => (moved, rest) = (moved + to, &rest[from.len()..]),
                None => {
                    moved.push(letter);
                    rest = &rest[letter.len_utf8()..];
                }
            }
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_in_the_folder_are_moved() {
        let moves = Moves::new([(Path::new("/a/app"), Path::new("/a/app/w/1"))]);
        assert_eq!(
            moves.apply("/a/app/src:/a/app2:/b/a/app:'/a/app' -I/a/app /a/app/w/1/x"),
            "/a/app/w/1/src:/a/app2:/b/a/app:'/a/app/w/1' -I/a/app/w/1 /a/app/w/1/x"
        );
    }
}
