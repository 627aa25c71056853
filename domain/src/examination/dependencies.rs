//! Tells whether a change asks for other dependencies than those that are installed.

use serde_json::Value;

const NODE_LOCKS: [&str; 5] = [
    "bun.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
];
const PYTHON_LOCKS: [&str; 4] = ["Pipfile.lock", "pdm.lock", "poetry.lock", "uv.lock"];
const PACKAGE_LISTS: [&str; 5] = [
    "/dependencies",
    "/devDependencies",
    "/optionalDependencies",
    "/overrides",
    "/resolutions",
];
const PYPROJECT_LISTS: [&str; 5] = [
    "/dependency-groups",
    "/project/dependencies",
    "/project/optional-dependencies",
    "/tool/poetry/dependencies",
    "/tool/poetry/group",
];

/// Whether the file called `name` says what belongs in the folder of dependencies called `folder`.
pub fn declares(name: &str, folder: &str) -> bool {
    match folder.rsplit('/').next() {
        Some("node_modules") => name == "package.json" || NODE_LOCKS.contains(&name),
        Some("vendor") => name == "composer.lock",
        _ => {
            let is_list = name.starts_with("requirements") && name.ends_with(".txt");
            is_list || name == "pyproject.toml" || PYTHON_LOCKS.contains(&name)
        }
    }
}

/// Whether two versions of such a file differ in that.
pub fn differ(name: &str, before: &[u8], after: &[u8]) -> bool {
    let declared = |content: &[u8]| {
        let (file, lists): (Option<Value>, _) = match name {
            "package.json" => (serde_json::from_slice(content).ok(), PACKAGE_LISTS),
            "pyproject.toml" => (toml::from_slice(content).ok(), PYPROJECT_LISTS),
            _ => return None,
        };
        Some(lists.map(|list| file.as_ref()?.pointer(list).cloned()))
    };
    declared(before).map_or(before != after, |declared_before| {
        Some(declared_before) != declared(after)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lists_of_a_manifest_count() {
        let before = br#"{ "version": "1", "dependencies": { "pad": "1" } }"#;
        assert!(!differ(
            "package.json",
            before,
            br#"{ "dependencies": { "pad": "1" }, "version": "2" }"#
        ));
        assert!(differ("package.json", before, br#"{ "version": "1" }"#));
        assert!(differ(
            "pyproject.toml",
            b"[project]\nname = 'a'",
            b"[project]\ndependencies = ['pad']"
        ));
        assert!(
            differ("uv.lock", b"1", b"2")
                && declares("uv.lock", ".venv")
                && !declares("uv.lock", "a/node_modules")
        );
    }
}
