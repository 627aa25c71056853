//! Bounds how deeply a document nests, and how far its fragments expand.
//!
//! async-graphql's parser and validator recurse before they count, and a stack overflow ends the process.

use async_graphql::parser::types::{ExecutableDocument, Selection, SelectionSet};
use flightdeck_domain::Problem;
use flightdeck_schema::error::bad_request;

const LIMIT: usize = 64;
/// A few fragments that each spread the next one twice would otherwise keep a thread busy for hours.
const SELECTION_LIMIT: usize = 20_000;
/// Each can repeat a costly field, such as `verifyLog`.
const ALIAS_LIMIT: usize = 500;
/// The parser takes some 400 bytes for each, before any selection can be counted.
const TOKEN_LIMIT: usize = 100_000;
const BLOCK_QUOTE: &[u8] = br#"""""#;
const ESCAPED_BLOCK_QUOTE: &[u8] = br#"\""""#;

/// To be run before the parser.
pub(super) fn check_text(document: &str) -> Result<(), Problem> {
    let unclosed = || {
        bad_request(
            "a string in the query is not closed",
            "close it, or pass the text as a variable.",
        )
    };
    let mut rest = document.as_bytes();
    let mut depth = 0_usize;
    let mut tokens = 0;
    while let [byte, after @ ..] = rest {
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let goes_on = is_in_word(byte) && after.first().is_some_and(is_in_word);
        tokens += usize::from(!goes_on && !byte.is_ascii_whitespace() && !b",#".contains(byte));
        if tokens > TOKEN_LIMIT {
            let cause = format!("the query has more than {TOKEN_LIMIT} tokens");
            return Err(bad_request(
                cause,
                "split it into several, and pass long lists as variables.",
            ));
        }
        rest = match byte {
            b'"' => after_string(rest).ok_or_else(unclosed)?,
            b'#' => after
                .iter()
                .position(|byte| b"\r\n".contains(byte))
                .map_or(&[], |end| &after[end..]),
            _ => after,
        };
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > LIMIT {
            return Err(too_deep());
        }
    }
    Ok(())
}

/// To be run before validation, which also follows the fragments that no operation uses.
pub(super) fn check_expansion(document: &ExecutableDocument) -> Result<(), Problem> {
    let operations = document
        .operations
        .iter()
        .map(|(_, operation)| &operation.node.selection_set.node);
    let fragments = document
        .fragments
        .values()
        .map(|fragment| &fragment.node.selection_set.node);
    let mut pending: Vec<(&SelectionSet, usize)> =
        operations.chain(fragments).map(|set| (set, 0)).collect();
    let mut selections = 0;
    let mut aliases = 0;
    while let Some((set, depth)) = pending.pop() {
        if depth > LIMIT {
            return Err(too_deep());
        }
        selections += set.items.len();
        if selections > SELECTION_LIMIT {
            let cause = format!(
                "with its fragments expanded, the query has more than {SELECTION_LIMIT} selections"
            );
            return Err(bad_request(cause, "split it into several."));
        }
        let is_aliased = |selection: &Selection| matches!(selection, Selection::Field(it) if it.node.alias.is_some());
        aliases += set
            .items
            .iter()
            .filter(|selection| is_aliased(&selection.node))
            .count();
        if aliases > ALIAS_LIMIT {
            return Err(bad_request(
                format!("the query has more than {ALIAS_LIMIT} aliases"),
                "split it into several.",
            ));
        }
        let inner = set
            .items
            .iter()
            .filter_map(|selection| match &selection.node {
                Selection::Field(field) => Some(&field.node.selection_set),
                Selection::InlineFragment(fragment) => Some(&fragment.node.selection_set),
                Selection::FragmentSpread(spread) => document
                    .fragments
                    .get(&spread.node.fragment_name.node)
                    .map(|fragment| &fragment.node.selection_set),
            });
        pending.extend(inner.map(|set| (&set.node, depth + 1)));
    }
    Ok(())
}

fn too_deep() -> Problem {
    let hint = "split it into several, and check that no fragment leads back to itself.";
    bad_request(format!("the query nests more than {LIMIT} deep"), hint)
}

/// What follows the string at the start of `text`.
fn after_string(text: &[u8]) -> Option<&[u8]> {
    let is_block = text.starts_with(BLOCK_QUOTE);
    let quote = if is_block { BLOCK_QUOTE } else { b"\"" };
    let mut rest = text.strip_prefix(quote)?;
    while !rest.starts_with(quote) {
        let step = match rest.first()? {
            b'\\' if !is_block => 2,
            b'\\' if rest.starts_with(ESCAPED_BLOCK_QUOTE) => ESCAPED_BLOCK_QUOTE.len(),
            _ => 1,
        };
        rest = rest.get(step..)?;
    }
    rest.strip_prefix(quote)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_is_limited_and_breadth_is_not() {
        assert!(check_text(&"{a".repeat(LIMIT)).is_ok());
        assert!(check_text(&"{a".repeat(LIMIT + 1)).is_err());
        assert!(check_text(&"{a(b: [1])}".repeat(1000)).is_ok());
    }

    #[test]
    fn brackets_in_strings_and_comments_neither_open_nor_close() {
        for text in [
            r#""\"X\\""#,
            r#"""" " \""" X \ """"#,
            "# \" X\n",
            r#""" "X""#,
        ] {
            assert!(
                check_text(&text.replace('X', &"[".repeat(100))).is_ok(),
                "{text}"
            );
            assert!(
                check_text(&format!("[{}", text.replace('X', "]")).repeat(100)).is_err(),
                "{text}"
            );
        }
    }

    #[test]
    fn a_string_that_is_not_closed_cannot_hide_what_follows() {
        assert!(check_text(r#"{ a(b: [""" " [[["#).is_err());
    }

    #[test]
    fn fragments_may_not_chain_multiply_or_loop_without_bound() {
        let expands = |length: usize, body: &str| {
            let link = |n: usize| {
                format!(
                    "fragment F{n} on Q {{ {} }}",
                    body.replace('N', &(n + 1).to_string())
                )
            };
            let chain: String = (0..length).map(link).collect();
            check_expansion(
                &async_graphql::parser::parse_query(format!("{{ a }} {chain}")).unwrap(),
            )
            .is_ok()
        };
        assert!(expands(LIMIT, "...FN") && expands(8, "...FN ...FN"));
        assert!(!expands(LIMIT + 2, "...FN"));
        assert!(!expands(30, "...FN ...FN"));
        assert!(!expands(1, "...F0"));
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_string_hides_brackets_that_the_parser_would_see(text in mangled(&[r#""a\"b" """c\""" d""" # e"#])) {
            let deep = format!("{{ f(a: [{text}\n {}{}]) }}", "[".repeat(LIMIT), "]".repeat(LIMIT));
            let has_deep_list = |document| format!("{document:?}").contains(&"List([".repeat(LIMIT));
            prop_assert!(check_text(&deep).is_err() || !async_graphql::parser::parse_query(&deep).is_ok_and(has_deep_list));
        }
    }
}
