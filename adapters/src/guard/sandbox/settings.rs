//! The user's settings for git and the package managers, which a sandbox gets without their credentials.
//!
//! With none, git would know no author, and a private package's name would be looked up in a public registry.

use std::path::{Path, PathBuf};
use std::process::Command;

use flightdeck_domain::saved;
use flightdeck_domain::secret::{names_a_secret, secrets_in_settings};

const OF_PACKAGES: [&str; 9] = [
    ".bunfig.toml",
    ".cargo/config.toml",
    ".config/go/env",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".npmrc",
    ".pip/pip.conf",
    ".yarnrc",
    ".yarnrc.yml",
];
/// The sections of git's settings that hold no credential.
const OF_GIT: &str =
    r"^(alias|author|committer|core|diff|filter|init|merge|pull|rebase|safe|user)\.";

/// Each file in `home`, with the text that it has inside.
pub(super) fn copies(home: &Path) -> Vec<(PathBuf, String)> {
    let copy = |path: PathBuf| {
        let text = saved::decode(&std::fs::read(&path).ok()?).ok()?;
        Some((
            path,
            String::from_iter(text.lines().filter_map(without_credentials)),
        ))
    };
    let packages = OF_PACKAGES
        .into_iter()
        .filter_map(|name| copy(home.join(name)));
    packages
        .chain([(home.join(".gitconfig"), of_git())])
        .collect()
}

/// The URLs in a file of settings.
pub(super) fn urls_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"',=|+".contains(letter));
    words.filter(|word| word.starts_with("http"))
}

fn without_credentials(line: &str) -> Option<String> {
    let mut line = line.to_owned();
    for url in Vec::from_iter(urls_in(&line).map(String::from)) {
        if let Some(((scheme, _), (_, rest))) = url.split_once("://").zip(url.rsplit_once('@')) {
            line = line.replace(&url, &format!("{scheme}://{rest}"));
        }
    }
    let is_comment = line.trim_start().starts_with(['#', ';']);
    let mut names = line.split(|letter: char| letter.is_whitespace() || "=:".contains(letter));
    let is_login =
        names.any(|name| names_a_secret(name) || name == "_auth" || name.starts_with("npmAuth"));
    (!is_comment && !is_login && secrets_in_settings(&line).is_empty()).then(|| line + "\n")
}

/// As one file, since those that it includes are hidden. The keys are too, so nothing is signed.
fn of_git() -> String {
    let mut list = Command::new("git");
    list.args([
        "config",
        "--global",
        "--includes",
        "-z",
        "--get-regexp",
        OF_GIT,
    ])
    .current_dir("/");
    let listed = list
        .output()
        .map(|output| output.stdout)
        .unwrap_or_default();
    let quoted = |text: &str| {
        text.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
    };
    let entry = |record: &str| {
        let (key, value) = record.split_once('\n').unwrap_or((record, "true"));
        let (section, name) = key
            .rsplit_once('.')
            .filter(|_| secrets_in_settings(&format!("{key}={value}")).is_empty())?;
        let section = section
            .split_once('.')
            .map_or(section.into(), |(kind, one)| {
                format!("{kind} \"{}\"", quoted(one))
            });
        Some(format!("[{section}]\n{name} = \"{}\"\n", quoted(value)))
    };
    String::from_utf8_lossy(&listed)
        .split_terminator('\0')
        .filter_map(entry)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_registry_is_kept_and_its_login_is_not() {
        for (line, kept) in [
            (
                "@team:registry=https://npm.example/",
                Some("@team:registry=https://npm.example/\n"),
            ),
            (
                "index-url = https://me:pw@pypi.example/simple",
                Some("index-url = https://pypi.example/simple\n"),
            ),
            ("//npm.example/:_authToken=abc", None),
            ("_auth=abc", None),
            ("  npmAuthIdent: me:pw", None),
            (
                "registry = { url = 'https://npm.example', token = 'abc' }",
                None,
            ),
            ("# the old one was abc", None),
        ] {
            assert_eq!(super::without_credentials(line).as_deref(), kept);
        }
    }
}
