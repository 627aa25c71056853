//! Builds `web/` with npm and Vite, and lists the result for `lib.rs` to embed.
//!
//! It writes only in `OUT_DIR`, npm's cache included. A failure of npm costs the dashboard, and not the build.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

const SOURCES: [&str; 6] = [
    "package.json",
    "package-lock.json",
    "vite.config.js",
    "index.html",
    "public",
    "src",
];
const LINES_OF_A_FAILURE: usize = 12;

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    let site = out.join("site");
    for source in SOURCES {
        println!("cargo::rerun-if-changed=web/{source}");
    }
    if let Err(cause) = bundle(&out.join("web"), &site) {
        println!(
            "cargo::warning=Flightdeck will have no dashboard. That needs Node.js 20.19 or later, with npm."
        );
        cause
            .to_string()
            .lines()
            .for_each(|line| println!("cargo::warning={line}"));
        println!("cargo::rerun-if-env-changed=PATH");
        remove(&site)?;
        copy(Path::new("missing.html"), &site.join("index.html"))?;
    }
    let mut list = String::new();
    for file in files_in(&site)? {
        let name = file.strip_prefix(&site).map_err(io::Error::other)?;
        writeln!(list, "({name:?}, include_bytes!({file:?})),").map_err(io::Error::other)?;
    }
    fs::write(out.join("files.rs"), format!("[\n{list}]"))
}

fn bundle(web: &Path, site: &Path) -> io::Result<()> {
    for source in SOURCES {
        remove(&web.join(source))?;
        copy(&Path::new("web").join(source), &web.join(source))?;
    }
    let (lock, installed) = (
        web.join("package-lock.json"),
        web.join("node_modules/installed-lock.json"),
    );
    if fs::read(&installed).ok() != Some(fs::read(&lock)?) {
        npm(
            web,
            &[
                "ci",
                "--omit=dev",
                "--include=optional",
                "--ignore-scripts",
                "--no-audit",
                "--fetch-retries=1",
            ],
        )?;
        copy(&lock, &installed)?;
    }
    remove(site)?;
    npm(web, &["run", "build", "--", "--outDir=../site"])?;
    remove(&web.join("cache"))?;
    fs::metadata(site.join("index.html")).map(drop)
}

fn npm(web: &Path, arguments: &[&str]) -> io::Result<()> {
    let mut command = Command::new("npm");
    command
        .args(arguments)
        .current_dir(web)
        .stdin(Stdio::null())
        .env("NODE_ENV", "production");
    command
        .env("npm_config_cache", web.join("cache"))
        .env("npm_config_update_notifier", "false");
    command
        .env("NODE_DISABLE_COMPILE_CACHE", "1")
        .env("NO_COLOR", "1");
    let output = command
        .output()
        .map_err(|error| io::Error::other(format!("npm cannot be run: {error}")))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = said
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("npm warn"))
        .collect();
    let cause = lines[..lines.len().min(LINES_OF_A_FAILURE)].join("\n");
    Err(io::Error::other(format!(
        "`npm {}` failed:\n{cause}",
        arguments.join(" ")
    )))
}

/// `path` itself if it is a file. They are in order, so that the same input gives the same binary.
fn files_in(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        files.extend(files_in(&entry?.path())?);
    }
    files.sort();
    Ok(files)
}

/// By content, since a source may be read-only, and its copy must not be.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        return fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|it| copy(&it.path(), &to.join(it.file_name()))));
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(to, fs::read(from)?)
}

fn remove(path: &Path) -> io::Result<()> {
    match if path.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
