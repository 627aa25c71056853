//! Which files a sandbox shows. Any file in a home folder may be a credential, so only tools and caches are.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::Sandbox;
use crate::git::state_of;
use crate::guard::Rule;

const HIDDEN: [&str; 6] = ["/home", "/media", "/mnt", "/root", "/run", "/srv"];
const SCRATCH: [&str; 3] = ["/dev", "/dev/shm", "/var/tmp"];
const DEVICES: [&str; 6] = [
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
];

/// The rest lie in the home folder.
const TOOLS: &str = ".asdf .bun/bin .cargo/bin .config/git/attributes .config/git/ignore .config/mise .deno/bin .local/lib \
    .local/share/fnm .local/share/mise .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools \
    .nvm .pyenv .rbenv .rustup .sdkman .tool-versions .volta";
const CACHES: &str = ".bun/install/cache .cache/composer .cache/deno .cache/go-build .cache/node .cache/pip .cache/pnpm \
    .cache/uv .cache/yarn .cargo/git .cargo/registry .gradle/caches .local/share/pnpm/store .m2/repository .npm go/pkg";

pub(super) fn home() -> Option<PathBuf> {
    env::var_os("HOME")
        .map(PathBuf::from)
        .filter(|home| home.parent().is_some())
}

/// The guard's `rules`, made those of the sandbox. `program` is the one that will run in the current folder.
pub(super) fn rules(
    sandbox: &Sandbox,
    rules: Vec<Rule>,
    program: &OsString,
) -> io::Result<Vec<Rule>> {
    let folder = env::current_dir()?;
    let home = home();
    let at_home = |names: &str| {
        Vec::from_iter(
            names
                .split(' ')
                .filter_map(|name| Some(home.as_ref()?.join(name))),
        )
    };
    let hidden = Vec::from_iter(HIDDEN.map(PathBuf::from).into_iter().chain(home.clone()));
    let own = Vec::from_iter(rules.iter().filter_map(|rule| {
        if let Rule::Open(at) = rule {
            Some(at.clone())
        } else {
            None
        }
    }));

    // A worktree's /tmp lasts from one command to the next, and lies where no agent can put a link in its place.
    let kept = own
        .iter()
        .filter(|at| folder.starts_with(at))
        .map(|at| state_of(at).join("tmp"))
        .find(|it| fs::create_dir(it).is_ok() || it.is_dir());
    let mut all = vec![
        kept.map_or(Rule::Scratch("/tmp".into()), |folder| Rule::Show {
            folder,
            at: "/tmp".into(),
        }),
    ];
    all.extend(rules.into_iter().map(|rule| match rule {
        // Of the user's checkout it needs only the objects, and the ignored files there may hold keys.
        Rule::ReadOnly(at) if !(at.join("HEAD").is_file() && at.join("objects").is_dir()) => {
            Rule::Hide(at)
        }
        rule => rule,
    }));
    all.extend(
        SCRATCH
            .map(PathBuf::from)
            .into_iter()
            .chain(at_home(".cache .config .local/state"))
            .map(Rule::Scratch),
    );
    all.extend(DEVICES.map(|device| Rule::Open(device.into())));

    let is_covered = |at: &PathBuf| {
        hidden.iter().any(|it| at.starts_with(it) && at != it) || at.starts_with("/tmp")
    };
    let is_foreign = |at: &PathBuf| {
        own.iter()
            .all(|it| !at.starts_with(it) && !it.starts_with(at))
            && !hidden.iter().any(|it| it.starts_with(at))
    };
    let tools = [at_home(TOOLS), installations(program)?]
        .concat()
        .into_iter()
        .filter(|at| is_covered(at) && is_foreign(at));
    all.extend(tools.map(Rule::ReadOnly));
    all.extend(at_home(CACHES).into_iter().map(|at| {
        if at.exists() {
            Rule::Open(at)
        } else {
            Rule::Scratch(at)
        }
    }));
    for state in &sandbox.state {
        fs::create_dir_all(state)?;
        all.push(Rule::Open(state.clone()));
    }
    all.extend(sandbox.private.iter().cloned().map(Rule::Scratch));
    for setting in &sandbox.settings {
        if sandbox.state.iter().any(|state| setting.starts_with(state)) && !setting.exists() {
            make_empty(setting)?;
        }
        all.push(Rule::ReadOnly(setting.clone()));
    }
    all.extend(
        hidden
            .iter()
            .cloned()
            .chain(
                sockets()?
                    .into_iter()
                    .filter(|at| !is_covered(at) && is_foreign(at)),
            )
            .map(Rule::Hide),
    );
    Ok(all)
}

fn make_empty(path: &Path) -> io::Result<()> {
    match path.to_string_lossy() {
        name if name.ends_with('/') => fs::create_dir_all(path),
        name => fs::write(path, if name.ends_with(".json") { "{}\n" } else { "" }),
    }
}

/// The folders on PATH, Flightdeck and `program`, each with what was installed beside it.
fn installations(program: &OsString) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::from_iter(
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|it| it.is_absolute()),
    );
    let is_prefix = |it: &&Path| it.join("lib").is_dir() && !it.ends_with(".local");
    found.extend(Vec::from_iter(
        found
            .iter()
            .filter_map(|bin| bin.parent().filter(is_prefix).map(PathBuf::from)),
    ));
    let programs = [
        which::which(program).ok(),
        env::current_exe().ok(),
        env::var_os("FLIGHTDECK_PROGRAM").map(Into::into),
    ];
    for program in programs.into_iter().flatten() {
        let Ok(real) = program.canonicalize() else {
            continue;
        };
        found.extend(
            real.ancestors()
                .filter(|it| it.ends_with("node_modules"))
                .last()
                .map(PathBuf::from),
        );
        found.push(program);
    }
    Ok(found)
}

/// Those that something listens on now. A read-only file system would not keep a program from connecting to one.
fn sockets() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/net/unix")?;
    Ok(String::from_utf8_lossy(&table)
        .lines()
        .filter_map(|line| Some(line[line.find(" /")? + 1..].into()))
        .collect())
}
