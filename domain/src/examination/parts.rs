//! Files that hold both code and what judges it, and how one version's code is joined to another's tests.

use serde_json::Value;

use super::doctests;

const PACKAGE_KEYS: [&str; 7] = ["ava", "c8", "jest", "mocha", "nyc", "scripts", "tap"];
const PYPROJECT_TOOLS: [&str; 3] = ["coverage", "pytest", "tox"];

/// A kind of file that holds both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parts {
    /// Its items under `#[cfg(test)]` or `#[test]`, and the examples in its documentation.
    Rust,
    /// The examples in its docstrings.
    Python,
    /// Its scripts, and the runners' settings.
    PackageJson,
    Pyproject,
    SetupCfg,
}

impl Parts {
    pub(super) fn of(name: &str) -> Option<Self> {
        match name {
            "package.json" => Some(Self::PackageJson),
            "pyproject.toml" => Some(Self::Pyproject),
            "setup.cfg" => Some(Self::SetupCfg),
            _ if name.ends_with(".py") => Some(Self::Python),
            _ => name.ends_with(".rs").then_some(Self::Rust),
        }
    }

    /// `code` with the tests of `tests`. `None` if it has those already, or cannot be read.
    pub fn splice(self, code: &str, tests: &str) -> Option<String> {
        match self {
            Self::Rust => {
                let documented = doctests::splice(code, tests, doctests::in_rust);
                let spliced =
                    splice_blocks(&documented, &rust_tests(&documented), &rust_tests(tests));
                spliced
                    .or(Some(documented))
                    .filter(|spliced| spliced != code)
            }
            Self::Python => Some(doctests::splice(code, tests, doctests::in_python))
                .filter(|spliced| spliced != code),
            Self::SetupCfg => splice_blocks(code, &pytest_sections(code), &pytest_sections(tests)),
            Self::PackageJson => {
                let read = |text: &str| {
                    serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok()
                };
                let before = read(code)?;
                let theirs = read(tests).unwrap_or_default();
                let mut package = before.as_object()?.clone();
                for key in PACKAGE_KEYS {
                    match theirs.get(key) {
                        Some(value) => package.insert(key.into(), value.clone()),
                        None => package.shift_remove(key),
                    };
                }
                Some(Value::Object(package))
                    .filter(|after| *after != before)
                    .map(|after| format!("{after:#}\n"))
            }
            Self::Pyproject => {
                let mut project: toml::Table = code.parse().ok()?;
                let theirs: toml::Table = tests.parse().unwrap_or_default();
                let tools = project
                    .entry("tool")
                    .or_insert(toml::Table::new().into())
                    .as_table_mut()?;
                let before = tools.clone();
                for key in PYPROJECT_TOOLS {
                    match theirs.get("tool").and_then(|tools| tools.get(key)) {
                        Some(value) => tools.insert(key.into(), value.clone()),
                        None => tools.remove(key),
                    };
                }
                (*tools != before).then(|| project.to_string())
            }
        }
    }
}

/// Blocks that both have stay where they are, since a macro must come before its uses.
fn splice_blocks(code: &str, own: &[&str], theirs: &[&str]) -> Option<String> {
    let gone = own.iter().filter(|block| !theirs.contains(block));
    let mut spliced = gone.fold(code.to_owned(), |text, block| text.replacen(block, "", 1));
    spliced.extend(
        theirs
            .iter()
            .filter(|block| !own.contains(block))
            .map(|block| format!("\n{block}\n")),
    );
    (spliced != code).then_some(spliced)
}

/// Each line with its offset, and without its line break.
fn lines_of(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    text.split_inclusive('\n').map(move |line| {
        offset += line.len();
        (offset - line.len(), line.trim_end())
    })
}

/// The top-level items that are for tests, as `rustfmt` lays them out: from the margin to the margin.
fn rust_tests(source: &str) -> Vec<&str> {
    let mut items = Vec::new();
    // Where the attributes of the present item began, and whether one of them is for tests.
    let mut open = None::<(usize, bool)>;
    let mut is_in_raw_string = false;
    for (offset, line) in lines_of(source) {
        let is_at_margin =
            !is_in_raw_string && !line.is_empty() && !line.starts_with(char::is_whitespace);
        if let Some(opening) = line
            .rfind("r#\"")
            .max(line.rfind("\"#").filter(|_| is_in_raw_string))
        {
            is_in_raw_string =
                line[opening..].starts_with('r') && !line[opening + 3..].contains("\"#");
        }
        if !is_at_margin {
            continue;
        }
        if line.starts_with("#[") || line.starts_with("///") {
            let (_, is_for_tests) = open.get_or_insert((offset, false));
            *is_for_tests |= ["#[cfg(test)]", "#[cfg(all(test", "#[test]", "#[tokio::test"]
                .iter()
                .any(|it| line.starts_with(it));
        }
        match open {
            Some((start, true)) if line.ends_with(['}', ';']) && !line.starts_with("//") => {
                items.push(&source[start..offset + line.len()]);
                open = None;
            }
            Some((_, false)) if !line.starts_with(['#', '/']) => open = None,
            _ => {}
        }
    }
    items
}

fn pytest_sections(text: &str) -> Vec<&str> {
    let starts = Vec::from_iter(
        lines_of(text)
            .filter(|(_, line)| line.starts_with('['))
            .map(|(offset, _)| offset),
    );
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let sections = starts
        .iter()
        .zip(ends)
        .map(|(start, end)| text[*start..end].trim_end());
    sections
        .filter(|section| section.starts_with("[tool:pytest]"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_keeps_its_code_and_takes_the_others_test_items() {
        let tests = |body: &str| {
            format!(
                "#[cfg(test)]\nmod tests {{\n    const A: &str = r#\"\n}}\n\"#;\n    {body}\n}}"
            )
        };
        let code = format!(
            "#[cfg(test)]\nmod more;\n\n#[inline]\nfn new() {{}}\n\n{}\n\nfn last() {{}}\n",
            tests("own")
        );
        let other = format!("fn old() {{}}\n\n{}\n", tests("theirs"));
        let expected = format!(
            "\n\n#[inline]\nfn new() {{}}\n\n\n\nfn last() {{}}\n\n{}\n",
            tests("theirs")
        );
        assert_eq!(Parts::Rust.splice(&code, &other), Some(expected));
        assert_eq!(
            Parts::Rust.splice(&other.replace("old", "new"), &other),
            None
        );
    }

    #[test]
    fn a_manifest_keeps_its_dependencies_and_takes_the_others_runner_settings() {
        let package = |test: &str, pad: u8| serde_json::json!({ "scripts": { "test": test }, "dependencies": { "pad": pad } });
        let splice = |code: Value, tests: Value| {
            Parts::PackageJson.splice(&code.to_string(), &tests.to_string())
        };
        assert_eq!(
            splice(package("true", 2), package("jest", 1)),
            Some(format!("{:#}\n", package("jest", 2)))
        );
        assert_eq!(splice(package("jest", 2), package("jest", 1)), None);

        let code =
            "[project]\nname = \"new\"\n\n[tool.pytest.ini_options]\naddopts = \"-k nothing\"\n";
        let spliced = Parts::Pyproject
            .splice(code, "[project]\nname = 'old'")
            .unwrap();
        assert!(
            spliced.contains("new") && !spliced.contains("nothing"),
            "{spliced}"
        );
        assert_eq!(
            Parts::Pyproject.splice("[project]\nname = 'new'", "[project]\nname = 'old'"),
            None
        );
        assert_eq!(
            Parts::SetupCfg
                .splice("[tool:pytest]\na = 1\n[flake8]\n", "")
                .as_deref(),
            Some("\n[flake8]\n")
        );
    }
}
