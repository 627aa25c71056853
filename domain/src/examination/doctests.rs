//! The examples in a source file's documentation, which Cargo, pytest and doctest run as tests.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

/// A docstring, after the definition that it belongs to if it has one.
static PYTHON: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?ms)^[ \t]*(?:async )?(?:def|class) (?<owner>\w+)|(?<text>""".*?"""|'''.*?''')"#)
        .ok()
});
/// A run of documentation comments, and the item that follows it.
static RUST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?m)(?<text>(?:^[ \t]*//[/!].*\n)+)(?:[ \t]*#\[.*\n)*(?<owner>[\w \t]*(?:\) [\w ]*)?)",
    )
    .ok()
});

/// A piece of documentation that has examples.
pub(super) struct Documentation<'a> {
    owner: &'a str,
    span: Range<usize>,
    examples: Vec<&'a str>,
}

type Find = fn(&str) -> Vec<Documentation<'_>>;

pub(super) fn in_python(source: &str) -> Vec<Documentation<'_>> {
    let mut owner = "";
    let mut found = Vec::new();
    for part in PYTHON
        .iter()
        .flat_map(|python| python.captures_iter(source))
    {
        owner = part.name("owner").map_or(owner, |name| name.as_str());
        let Some(text) = part.name("text") else {
            continue;
        };
        let mut is_in_example = false;
        let mut examples = Vec::from_iter(
            text.as_str()
                .trim_matches(['"', '\''])
                .lines()
                .map(str::trim),
        );
        examples.retain(|line| {
            is_in_example = line.starts_with(">>>") || (is_in_example && !line.is_empty());
            is_in_example
        });
        found.extend((!examples.is_empty()).then(|| Documentation {
            owner,
            span: text.range(),
            examples,
        }));
    }
    found
}

pub(super) fn in_rust(source: &str) -> Vec<Documentation<'_>> {
    let parts = RUST.iter().flat_map(|rust| rust.captures_iter(source));
    let documentation = parts.filter_map(|part| {
        let text = part.name("text")?;
        let mut is_in_fence = false;
        let mut examples = Vec::from_iter(
            text.as_str()
                .lines()
                .map(|line| line.trim().trim_start_matches(['/', '!', ' '])),
        );
        examples.retain(|line| {
            is_in_fence ^= line.starts_with("```");
            is_in_fence
        });
        let owner = part
            .name("owner")?
            .as_str()
            .split_whitespace()
            .next_back()
            .unwrap_or_default();
        (!examples.is_empty()).then(|| Documentation {
            owner,
            span: text.range(),
            examples,
        })
    });
    documentation.collect()
}

/// `code`, with the other side's documentation wherever both have examples for one item and those differ.
pub(super) fn splice(code: &str, tests: &str, find: Find) -> String {
    let own = find(code);
    let theirs = find(tests);
    let mut spliced = code.to_owned();
    for (index, documentation) in own.iter().enumerate().rev() {
        let is_namesake = |other: &&Documentation| other.owner == documentation.owner;
        let namesakes = Vec::from_iter(theirs.iter().filter(is_namesake));
        // Where one side has more items of that name, their order does not tell which is which.
        if namesakes.len() == own.iter().filter(is_namesake).count()
            && let other = namesakes[own[..index].iter().filter(is_namesake).count()]
            && other.examples != documentation.examples
        {
            spliced.replace_range(documentation.span.clone(), &tests[other.span.clone()]);
        }
    }
    spliced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_takes_the_other_sides_examples_and_keeps_its_own_prose() {
        let python = |prose: &str, example: &str, body: &str| {
            format!(
                "def other():\n    '''Plain'''\n\ndef one(a):\n    \"\"\"{prose}\n\n    >>> one(1)\n    {example}\n    \"\"\"\n    {body}\n"
            )
        };
        let rust = |prose: &str, example: &str, body: &str| {
            format!(
                "/// {prose}\n/// ```\n/// {example}\n/// ```\n#[inline]\npub(crate) fn one() {{ {body} }}\n"
            )
        };
        let check = |source: &dyn Fn(&str, &str, &str) -> String, find: Find| {
            let code = source("New", "2", "new");
            assert_eq!(
                splice(&code, &source("Old", "3", "old"), find),
                source("Old", "3", "new")
            );
            assert_eq!(splice(&code, &source("Old", "2", "old"), find), code);
            assert_eq!(splice(&code, "", find), code);
        };
        check(&python, in_python);
        check(&rust, in_rust);
    }
}
