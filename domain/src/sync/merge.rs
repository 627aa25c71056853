//! Compares two sides with what they last agreed on. Only content decides, and never a time.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Code, Problem};

pub const LARGEST_FILE: u64 = 20 << 20;

/// As `.gitignore` has them: what is likely to be a secret, a dependency, or a build's output.
pub const EXCLUDED: [&str; 26] = [
    ".env",
    ".env.*",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "id_rsa*",
    "id_ecdsa*",
    "id_ed25519*",
    ".netrc",
    ".npmrc",
    ".pypirc",
    "credentials.json",
    ".ssh/",
    ".aws/",
    ".claude/",
    ".codex/",
    ".flightdeck/",
    ".flightdeck-*",
    ".pkt-worktrees/",
    "node_modules/",
    ".venv/",
    "__pycache__/",
    "target/",
    "build/",
    "dist/",
];

/// One state of a synced file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// That of its git blob, by SHA-256.
    pub hash: String,
    pub is_executable: bool,
}

pub type Base = BTreeMap<String, Version>;

/// The files on one side of a sync.
#[derive(Default)]
pub struct Listing {
    pub files: Base,
    /// Nothing is known of these, so they are neither changed nor taken for deleted.
    pub left_out: BTreeSet<String>,
}

/// One side of a synchronisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "SyncSide")]
pub enum Side {
    /// The project's own folder.
    Home,
    /// The other one.
    Away,
}

/// `None` is a file that is not there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    pub path: String,
    pub home: Option<Version>,
    pub away: Option<Version>,
}

/// What is to become of one file, given both sides and what they last agreed on.
#[derive(Debug, PartialEq, Eq)]
pub enum FileMerge {
    Agreed,
    /// This side's version goes to the other.
    Keep(Side),
    Conflict,
}

/// Refuses to take it for a deletion when one side has lost every file of a scope's folder. Each side has its path.
pub fn require_presence(
    base: &Base,
    scopes: &[String],
    sides: [(&str, &Listing); 2],
) -> Result<(), Problem> {
    for folder in scopes
        .iter()
        .map(|scope| format!("{scope}/"))
        .chain(scopes.is_empty().then(String::new))
    {
        let fills = |files: &Base| {
            files
                .range(folder.clone()..)
                .next()
                .is_some_and(|(name, _)| name.starts_with(&folder))
        };
        if let [(root, _)] =
            Vec::from_iter(sides.iter().filter(|(_, listing)| !fills(&listing.files)))[..]
            && fills(base)
        {
            let message =
                format!("{root}/{folder} is empty or gone, as a disk that is not mounted would be");
            let hint =
                "put its files back, or delete them on the other side too. Nothing was deleted.";
            return Err(Problem::new(Code::HostFailed, message, hint));
        }
    }
    Ok(())
}

/// Every file that is not as it was on both sides.
pub fn compare(
    base: &Base,
    home: &Listing,
    away: &Listing,
    choices: &[(Conflict, Side)],
) -> Vec<(Conflict, FileMerge)> {
    let names = BTreeSet::from_iter(
        base.keys()
            .chain(home.files.keys())
            .chain(away.files.keys()),
    );
    let known = names
        .into_iter()
        .filter(|name| !home.left_out.contains(*name) && !away.left_out.contains(*name));
    let judged = known.filter_map(|path| {
        let before = base.get(path);
        let ours = home.files.get(path);
        let theirs = away.files.get(path);
        let pair = (ours != before || theirs != before).then(|| Conflict {
            path: path.clone(),
            home: ours.cloned(),
            away: theirs.cloned(),
        })?;
        let verdict = match choices.iter().find(|(chosen, _)| *chosen == pair) {
            _ if ours == theirs => FileMerge::Agreed,
            _ if ours == before => FileMerge::Keep(Side::Away),
            _ if theirs == before => FileMerge::Keep(Side::Home),
            Some((_, keep)) => FileMerge::Keep(*keep),
            None => FileMerge::Conflict,
        };
        Some((pair, verdict))
    });
    judged.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(hash: &str) -> Listing {
        let version = Version {
            hash: hash.into(),
            is_executable: false,
        };
        let left_out = BTreeSet::from_iter((hash == "?").then(|| "f".to_owned()));
        Listing {
            files: Base::from_iter((!matches!(hash, "-" | "?")).then(|| ("f".into(), version))),
            left_out,
        }
    }

    #[test]
    fn only_a_side_that_has_not_changed_is_overwritten() {
        use FileMerge::*;
        for (base, home, away, expected) in [
            ("a", "a", "a", None),
            ("a", "b", "a", Some(Keep(Side::Home))),
            ("a", "a", "-", Some(Keep(Side::Away))),
            ("-", "-", "b", Some(Keep(Side::Away))),
            ("a", "b", "b", Some(Agreed)),
            ("a", "b", "c", Some(Conflict)),
            ("a", "-", "c", Some(Conflict)),
            ("-", "b", "c", Some(Conflict)),
            ("a", "?", "a", None),
        ] {
            let verdict = compare(&with(base).files, &with(home), &with(away), &[])
                .pop()
                .map(|it| it.1);
            assert_eq!(verdict, expected, "{base} {home} {away}");
        }
    }

    #[test]
    fn a_choice_does_not_cover_a_later_edit() {
        let judge = |away, choices: &[_]| {
            compare(&with("a").files, &with("b"), &with(away), choices).remove(0)
        };
        let choices = [(judge("c", &[]).0, Side::Home)];
        assert_eq!(
            [judge("c", &choices).1, judge("d", &choices).1],
            [FileMerge::Keep(Side::Home), FileMerge::Conflict]
        );
    }
}
