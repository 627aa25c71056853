//! Turns the guard's rules into mounts, in a namespace that no other process sees.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};
use nix::sys::statvfs::{FsFlags, statvfs};
use rustix::fs::{Mode, OFlags};

use super::{HIDDEN_MARK, Rule};

pub(super) const NONE: Option<&str> = None;

/// The flags that a mount made outside the namespace must keep.
const KEPT_FLAGS: [(FsFlags, MsFlags); 3] = [
    (FsFlags::ST_NOSUID, MsFlags::MS_NOSUID),
    (FsFlags::ST_NODEV, MsFlags::MS_NODEV),
    (FsFlags::ST_NOEXEC, MsFlags::MS_NOEXEC),
];

enum Mount {
    /// The folder is held open, since another mount may cover its path first.
    Bind {
        folder: File,
        is_read_only: bool,
    },
    Empty,
    Scratch,
}

/// `files` are written where a rule has hidden the user's own.
pub(super) fn apply(rules: Vec<Rule>, files: &[(PathBuf, String)]) -> io::Result<()> {
    detach()?;
    let others = mount_points()?;
    let folder = std::env::current_dir()?;
    let is_sandbox = rules.iter().any(|rule| matches!(rule, Rule::Sandbox(_)));
    let links = if is_sandbox {
        links_on_the_way(&rules)
    } else {
        Vec::new()
    };
    let mut planned = Vec::new();
    let nothing = handle_on("/dev/null".as_ref())?;
    for rule in rules {
        let (folder, at, is_read_only) = match &rule {
            Rule::Sandbox(_) => continue,
            Rule::Scratch(at) => {
                planned.push((at.canonicalize().unwrap_or(at.clone()), Mount::Scratch));
                continue;
            }
            Rule::Hide(at) => {
                planned.extend(at.canonicalize().ok().map(|at| (at, Mount::Empty)));
                continue;
            }
            Rule::Lend { folder, layer, at } => {
                lend(folder, layer, at).map_err(about(at))?;
                continue;
            }
            Rule::ReadOnly(at) => (at, at, true),
            Rule::Open(at) => (at, at, false),
            Rule::Show { folder, at } => (folder, at, false),
        };
        if let (Ok(folder), Ok(at)) = (handle_on(folder), at.canonicalize()) {
            planned.push((
                at,
                Mount::Bind {
                    folder,
                    is_read_only,
                },
            ));
        }
    }
    planned.sort_by_key(|(at, mount)| (at.components().count(), matches!(mount, Mount::Empty)));
    if is_sandbox {
        // This is what must not fail. One that another mount covers cannot be reached.
        make_read_only("/".as_ref())?;
        others
            .iter()
            .filter(|it| !it.starts_with("/proc"))
            .for_each(|other| _ = make_read_only(other));
    }
    let mut hidden = Vec::new();
    for (at, mount) in planned {
        match mount {
            Mount::Bind {
                folder,
                is_read_only,
            } => {
                bind(&folder, &at).map_err(about(&at))?;
                if is_read_only {
                    make_read_only(&at).map_err(about(&at))?;
                    // One that another mount covers cannot be reached, by us or by the program.
                    others
                        .iter()
                        .filter(|it| it.starts_with(&at))
                        .for_each(|inner| _ = make_read_only(inner));
                } else if is_sandbox {
                    // It stays read-only if it was so for the user.
                    _ = remount(&at, MsFlags::empty());
                }
            }
            Mount::Scratch => _ = fs::create_dir_all(&at).and_then(|()| empty(&at)),
            // In the sandbox's own /tmp it would otherwise be made, and writable.
            Mount::Empty
                if (at.is_dir()
                    || (is_sandbox
                        && at.starts_with("/tmp")
                        && fs::create_dir_all(&at).is_ok()))
                    && !hidden.contains(&at) =>
            {
                empty(&at)
                    .and_then(|()| fs::write(at.join(HIDDEN_MARK), ""))
                    .map_err(about(&at))?;
                hidden.push(at);
            }
            Mount::Empty if is_sandbox && at.exists() && !at.is_dir() => {
                bind(&nothing, &at).map_err(about(&at))?
            }
            Mount::Empty => {}
        }
    }
    for (link, target) in links {
        _ = fs::create_dir_all(link.parent().unwrap_or(&link))
            .and_then(|()| std::os::unix::fs::symlink(target, &link));
    }
    for (at, text) in files {
        _ = fs::create_dir_all(at.parent().unwrap_or(at))
            .and_then(|()| File::create_new(at)?.write_all(text.as_bytes()));
    }
    // One that a later mount has covered is gone.
    hidden
        .iter()
        .filter(|at| at.exists())
        .try_for_each(|at| make_read_only(at).map_err(about(at)))?;
    // The old handle on the folder would lead past the mounts.
    std::env::set_current_dir(folder)
}

/// It opens nothing, so it does for a device too.
fn handle_on(path: &Path) -> io::Result<File> {
    Ok(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Each link on the way to what is shown, with its target. In a hidden folder it has to be made again.
fn links_on_the_way(rules: &[Rule]) -> Vec<(PathBuf, PathBuf)> {
    let shown = rules.iter().filter_map(|rule| {
        if let Rule::ReadOnly(at) | Rule::Open(at) | Rule::Scratch(at) = rule {
            Some(at)
        } else {
            None
        }
    });
    let link = |it: &Path| {
        Some((
            it.parent()?.canonicalize().ok()?.join(it.file_name()?),
            it.canonicalize().ok()?,
        ))
    };
    shown
        .flat_map(|at| at.ancestors())
        .filter(|it| it.is_symlink())
        .filter_map(link)
        .collect()
}

/// Makes each kind of mount once.
pub(super) fn try_out() -> io::Result<()> {
    let top = Path::new("/tmp");
    let refused = |error| io::Error::other(format!("the system refuses mounts ({error})"));
    let [folder, layer, at] = ["folder", "layer", "at"].map(|name| top.join(name));
    detach().and_then(|()| empty(top)).map_err(refused)?;
    [&folder, &layer.join("patched"), &at]
        .into_iter()
        .try_for_each(fs::create_dir_all)?;
    lend(&folder, &layer, &at)
        .and_then(|()| make_read_only(top))
        .map_err(refused)
}

/// What is mounted outside still shows here, and nothing mounted here shows outside.
fn detach() -> io::Result<()> {
    Ok(mount(
        NONE,
        "/",
        NONE,
        MsFlags::MS_REC | MsFlags::MS_SLAVE,
        NONE,
    )?)
}

fn bind(folder: &File, at: &Path) -> io::Result<()> {
    if folder.metadata()?.is_dir() {
        fs::create_dir_all(at)?;
    } else if !at.exists() {
        fs::create_dir_all(at.parent().unwrap_or(at)).and_then(|()| File::create(at))?;
    }
    Ok(mount(
        Some(&*path_of(folder)),
        at,
        NONE,
        MsFlags::MS_BIND | MsFlags::MS_REC,
        NONE,
    )?)
}

fn empty(at: &Path) -> io::Result<()> {
    Ok(mount(
        Some("tmpfs"),
        at,
        Some("tmpfs"),
        MsFlags::empty(),
        Some("mode=755"),
    )?)
}

pub(super) fn make_read_only(at: &Path) -> io::Result<()> {
    remount(at, MsFlags::MS_RDONLY)
}

fn remount(at: &Path, access: MsFlags) -> io::Result<()> {
    let present = statvfs(at)?.flags();
    let kept = KEPT_FLAGS
        .into_iter()
        .filter(|(flag, _)| present.contains(*flag))
        .map(|(_, flag)| flag);
    let flags = MsFlags::MS_BIND | MsFlags::MS_REMOUNT | access | kept.collect();
    Ok(mount(NONE, at, NONE, flags, NONE)?)
}

fn lend(folder: &Path, layer: &Path, at: &Path) -> io::Result<()> {
    // An agent may have put a link in the way, or the user may have removed what was lent.
    let (Ok(folder), true) = (
        File::open(folder),
        at.canonicalize().is_ok_and(|real| real == at),
    ) else {
        return Ok(());
    };
    let patched = File::open(layer.join("patched"))?;
    let overlay = || {
        // Two programs may have the overlay at once, and each mount clears its work folder.
        let written = layer.join("written");
        let work = layer.join(format!("work/{}", std::process::id()));
        [&written, &work]
            .into_iter()
            .try_for_each(fs::create_dir_all)?;
        let written = File::open(written)?;
        let work = File::open(work)?;
        let [patched, folder, written, work] = [&patched, &folder, &written, &work].map(path_of);
        let options =
            format!("lowerdir={patched}:{folder},upperdir={written},workdir={work},userxattr");
        io::Result::Ok(mount(
            Some("overlay"),
            at,
            Some("overlay"),
            MsFlags::empty(),
            Some(&*options),
        )?)
    };
    // NFS, and a container's own overlay, cannot hold an overlay's writes. Memory then does, for this one program.
    overlay().or_else(|_| empty(layer).and_then(|()| overlay()))
}

/// It has no character that a mount's options would need quoted.
fn path_of(folder: &File) -> String {
    format!("/proc/self/fd/{}", folder.as_raw_fd())
}

fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mounts")?;
    let escapes = [
        (r"\040", " "),
        (r"\011", "\t"),
        (r"\012", "\n"),
        (r"\134", "\\"),
    ];
    let plain = |field: &str| {
        escapes
            .iter()
            .fold(field.to_owned(), |text, (from, to)| text.replace(from, to))
    };
    Ok(String::from_utf8_lossy(&table)
        .lines()
        .filter_map(|line| Some(plain(line.split(' ').nth(1)?).into()))
        .collect())
}

fn about(path: &Path) -> impl FnOnce(io::Error) -> io::Error + use<'_> {
    move |error| io::Error::other(format!("{}: {error}", path.display()))
}
