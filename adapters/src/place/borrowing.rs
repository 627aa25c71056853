//! Lends a worktree or a stage the dependencies that the user has installed, without a way back to the user's code.
//!
//! Under the guard a loan is an overlay, which costs nothing and takes every write. Without it, it is a copy. Either
//! way, the files that name the checkout, such as those of an editable install, are rewritten to name the borrower.

use std::path::{Path, PathBuf};

use flightdeck_domain::{Text, boxed};
use serde::{Deserialize, Serialize};

use super::{Moves, variables};
use crate::git::{GitError, Repo, relative_link, state_of, tools_of};
use crate::guard::Rule;
use crate::host::{Environment, FileKind};

/// A file in the state folder.
const RECORD: &str = "loans";
/// A larger file is a program, and no script.
const LARGEST_SCRIPT: u64 = 256 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct BorrowedFolder {
    pub folder: PathBuf,
    pub at: PathBuf,
    /// Of the overlay. A copy has none.
    layer: Option<PathBuf>,
}

impl BorrowedFolder {
    pub fn rule(&self) -> Option<Rule> {
        Some(Rule::Lend {
            folder: self.folder.clone(),
            layer: self.layer.clone()?,
            at: self.at.clone(),
        })
    }
}

pub(super) async fn loans(repo: &Repo, path: &Path) -> Result<Vec<BorrowedFolder>, GitError> {
    let record = repo.host().read(&state_of(path).join(RECORD)).await?;
    Ok(serde_json::from_slice(&record.unwrap_or_default()).unwrap_or_default())
}

/// Makes the loans of the folder at `path`, unless it has them, and names them. A project with a `setup` gets only
/// what that installs. A virtual environment outside the checkout is always lent, so that no setup can change it.
#[boxed]
pub async fn lend(
    repo: &Repo,
    path: &Path,
    callers: &Environment,
    setup: &[Text],
) -> Result<Vec<String>, GitError> {
    let host = repo.host();
    let source = repo.source();
    let path = &repo.real_path(path).await?;
    let mut all = loans(repo, path).await?;
    let mut wanted = Vec::new();
    for name in installed(repo).await? {
        let folder = source.join(&name);
        let at = path.join(&name);
        match host
            .stat_all(&[at.parent().unwrap_or(path).into(), at.clone()])
            .await?[..]
        {
            [Some(parent), None] if parent.kind == FileKind::Folder && setup.is_empty() => {
                wanted.push((folder, at))
            }
            // One that the recipe has copied names the checkout just the same.
            [_, Some(there)]
                if there.kind == FileKind::Folder && !all.iter().any(|loan| loan.at == at) =>
            {
                relocate(repo, &at, &at, &Moves::new([(source, &**path)])).await?;
            }
            _ => {}
        }
    }
    if let Some(active) = variables::effective(repo, callers)
        .get("VIRTUAL_ENV")
        .map(PathBuf::from)
        && host.stat(&active.join("pyvenv.cfg")).await?.is_some()
    {
        match active.strip_prefix(source) {
            Err(_) if !all.iter().any(|loan| loan.folder == active) => {
                wanted.push((active, tools_of(path).join("venv")))
            }
            Ok(name) if !setup.is_empty() => {
                start_venv(repo, &active, &path.join(name), setup).await?
            }
            _ => {}
        }
    }
    for (folder, at) in wanted {
        let layer = repo
            .guard()
            .is_ok()
            .then(|| state_of(path).join(format!("layers/{}", all.len())));
        let loan = BorrowedFolder { folder, at, layer };
        make(repo, path, &loan).await?;
        all.push(loan);
        host.write(
            &state_of(path).join(RECORD),
            serde_json::json!(all).to_string().as_bytes(),
        )
        .await?;
    }
    Ok(all
        .iter()
        .map(|it| {
            it.folder
                .strip_prefix(source)
                .unwrap_or(&it.folder)
                .to_string_lossy()
                .into()
        })
        .collect())
}

/// The folders of the user's checkout that a package manager has filled.
async fn installed(repo: &Repo) -> Result<Vec<PathBuf>, GitError> {
    let folders = repo.untracked_folders().await?;
    let sign = |name: &PathBuf| match name.file_name().and_then(|name| name.to_str()) {
        Some("node_modules") => name.clone(),
        Some("vendor") => name.join("composer"),
        _ => name.join("pyvenv.cfg"),
    };
    let signs = Vec::from_iter(folders.iter().map(|name| repo.source().join(sign(name))));
    let found = repo.host().stat_all(&signs).await?;
    Ok(folders
        .into_iter()
        .zip(found)
        .filter_map(|(name, found)| found.map(|_| name))
        .collect())
}

/// `pip install` in a setup expects the active environment. Without one in its place, it would install for the user.
async fn start_venv(repo: &Repo, theirs: &Path, at: &Path, setup: &[Text]) -> Result<(), GitError> {
    let makes_its_own = setup
        .iter()
        .any(|line| line.inline().contains("venv") || line.inline().contains("virtualenv"));
    if makes_its_own || repo.host().stat(at).await?.is_some() {
        return Ok(());
    }
    let script = r#"[ -e bin/pip ] || bare=--without-pip; bin/python -I -m venv $bare "$1" && echo '*' >"$1/.gitignore""#;
    repo.shell(theirs, script, [at]).await.map(drop)
}

async fn make(repo: &Repo, path: &Path, loan: &BorrowedFolder) -> Result<(), GitError> {
    let host = repo.host();
    if let Ok(name) = loan.at.strip_prefix(path) {
        repo.exclude(path, name).await?;
    }
    let moves = Moves::new([(&*loan.folder, &*loan.at), (repo.source(), path)]);
    if let Some(layer) = &loan.layer {
        host.create_folder(&layer.join("patched")).await?;
        relocate(repo, &loan.folder, &layer.join("patched"), &moves).await?;
        relink(repo, path, loan, &layer.join("patched")).await?;
        return Ok(host.create_folder(&loan.at).await?);
    }
    let partial = state_of(path).join("partial-loan");
    host.remove(&partial).await?;
    host.create_folder(&partial).await?;
    host.copy(&loan.folder, &partial, &host.list(&loan.folder).await?)
        .await?;
    relocate(repo, &loan.folder, &partial, &moves).await?;
    relink(repo, path, loan, &partial).await?;
    Ok(host.rename(&partial, &loan.at).await?)
}

/// Writes to `patched` the scripts and path files of `folder` that `moves` change.
async fn relocate(
    repo: &Repo,
    folder: &Path,
    patched: &Path,
    moves: &Moves,
) -> Result<(), GitError> {
    let host = repo.host();
    let mut holders = Vec::from(["bin", ".bin"].map(PathBuf::from));
    holders.extend(
        host.list(&folder.join("lib"))
            .await?
            .iter()
            .map(|it| Path::new("lib").join(it).join("site-packages")),
    );
    let mut names = Vec::new();
    for holder in holders {
        let names_paths = |name: &PathBuf| {
            let name = name.to_string_lossy();
            name.ends_with(".pth")
                || name.ends_with(".egg-link")
                || (name.starts_with('_') && name.ends_with(".py"))
        };
        let listed = host.list(&folder.join(&holder)).await?.into_iter();
        names.extend(
            listed
                .filter(|name| !holder.starts_with("lib") || names_paths(name))
                .map(|it| holder.join(it)),
        );
    }
    let found = host
        .stat_all(&Vec::from_iter(names.iter().map(|name| folder.join(name))))
        .await?;
    let scripts = names.into_iter().zip(found);
    let scripts = scripts.filter(|(_, it)| {
        it.is_some_and(|it| it.kind == FileKind::File && it.bytes < LARGEST_SCRIPT)
    });
    let (names, paths): (Vec<_>, Vec<_>) = scripts
        .map(|(name, _)| (name.clone(), folder.join(name)))
        .unzip();
    for (name, content) in names
        .into_iter()
        .zip(host.read_all(&paths, LARGEST_SCRIPT).await?)
    {
        let Some(text) = content.and_then(|content| String::from_utf8(content).ok()) else {
            continue;
        };
        let moved = with_usable_shebang(&text, moves.apply(&text));
        if moved != text {
            // The copy gives the file its mode, which writing keeps.
            host.copy(folder, patched, std::slice::from_ref(&name))
                .await?;
            host.write(&patched.join(name), moved.as_bytes()).await?;
        }
    }
    Ok(())
}

/// The system ends an interpreter's path at the first space.
fn with_usable_shebang(before: &str, after: String) -> String {
    let interpreter = |text: &str| Some(text.strip_prefix("#!")?.lines().next()?.to_owned());
    match interpreter(before).zip(interpreter(&after)) {
        Some((old, new)) if !old.contains(' ') && new.contains(' ') => {
            after.replacen(&new, &format!("/usr/bin/env -S \"{new}\""), 1)
        }
        _ => after,
    }
}

/// Has each package that is linked to the checkout by its whole path lead to the borrower instead.
async fn relink(
    repo: &Repo,
    path: &Path,
    loan: &BorrowedFolder,
    patched: &Path,
) -> Result<(), GitError> {
    let host = repo.host();
    let Ok(inside) = loan.at.strip_prefix(path) else {
        return Ok(());
    };
    let mut names = host.list(&loan.folder).await?;
    for holder in names
        .clone()
        .iter()
        .filter(|name| name.to_string_lossy().starts_with(['@', '.']))
    {
        names.extend(
            host.list(&loan.folder.join(holder))
                .await?
                .iter()
                .map(|name| holder.join(name)),
        );
    }
    let targets = host
        .read_links(&Vec::from_iter(
            names.iter().map(|name| loan.folder.join(name)),
        ))
        .await?;
    let links = names.into_iter().zip(targets).filter_map(|(name, target)| {
        Some((
            relative_link(
                &inside.join(&name),
                target?.strip_prefix(repo.source()).ok()?,
            ),
            name,
        ))
    });
    repo.make_links(patched, &Vec::from_iter(links)).await
}
