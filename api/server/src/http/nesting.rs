//! Bounds how deeply a document nests. The parser recurses before it counts, and a stack overflow ends the process.

use flightdeck_domain::Problem;

use crate::error::bad_request;

const LIMIT: usize = 64;
const BLOCK_QUOTE: &[u8] = br#"""""#;
const ESCAPED_BLOCK_QUOTE: &[u8] = br#"\""""#;

pub(super) fn check(document: &str) -> Result<(), Problem> {
    let unclosed = || bad_request("a string in the query is not closed", "close it, or pass the text as a variable.");
    let mut rest = document.as_bytes();
    let mut depth = 0_usize;
    while let [byte, after @ ..] = rest {
        rest = match byte {
            b'"' => after_string(rest).ok_or_else(unclosed)?,
            b'#' => after.iter().position(|byte| b"\r\n".contains(byte)).map_or(&[], |end| &after[end..]),
            _ => after,
        };
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > LIMIT {
            return Err(bad_request(format!("the query nests more than {LIMIT} deep"), "split it into several."));
        }
    }
    Ok(())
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
        assert!(check(&"{a".repeat(LIMIT)).is_ok());
        assert!(check(&"{a".repeat(LIMIT + 1)).is_err());
        assert!(check(&"{a(b: [1])}".repeat(1000)).is_ok());
    }

    #[test]
    fn brackets_in_strings_and_comments_neither_open_nor_close() {
        for text in [r#""\"X\\""#, r#"""" " \""" X \ """"#, "# \" X\n", r#""" "X""#] {
            assert!(check(&text.replace('X', &"[".repeat(100))).is_ok(), "{text}");
            assert!(check(&format!("[{}", text.replace('X', "]")).repeat(100)).is_err(), "{text}");
        }
    }

    #[test]
    fn a_string_that_is_not_closed_cannot_hide_what_follows() {
        assert!(check(r#"{ a(b: [""" " [[["#).is_err());
    }
}
