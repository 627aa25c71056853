//! Finds the JSON in a tagged Markdown fence, as models really write it.
//!
//! The closing fence is never looked for. A block ends where its JSON value does, so backticks in a string, or a fence
//! that is missing or on the wrong line, do no harm.

use serde::de::DeserializeOwned;
use serde_json_lenient::{Deserializer, Value};

/// Each block with this tag, oldest first. An error says what is wrong, in words that the model is told too.
pub fn read_all<T: DeserializeOwned>(tag: &str, text: &str) -> Vec<Result<T, String>> {
    let lowered = text.to_ascii_lowercase();
    let mut blocks = Vec::new();
    let mut from = 0;
    while let Some(found) = lowered[from..].find(tag) {
        let start = from + found;
        from = start + tag.len();
        if let Some(body) = body_of(&lowered[..start], &text[from..]) {
            let (block, length) = read_value(body);
            blocks.push(block);
            from = text.len() - body.len() + length;
        }
    }
    blocks
}

/// One JSON value with nothing around it. Comments and trailing commas are allowed.
pub fn read_bare<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    match read_value(text) {
        (Ok(_), length) if !text[length..].trim().is_empty() => {
            Err("there is more text after the JSON".into())
        }
        (value, _) => value,
    }
}

/// What follows a tag, if the tag opens a fence and is not merely mentioned.
fn body_of<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    let fence = before.trim_end_matches([' ', '\t', ':']);
    let fence = fence
        .strip_suffix("json")
        .unwrap_or(fence)
        .trim_end_matches([' ', '\t']);
    let line = after.split(['\n', '{']).next().unwrap_or_default();
    let is_opening = ["", "json"]
        .iter()
        .any(|rest| line.trim().eq_ignore_ascii_case(rest));
    (is_opening && (fence.ends_with("```") || fence.ends_with("~~~"))).then(|| &after[line.len()..])
}

/// Also gives the length of the value, or 0 if it is not JSON.
fn read_value<T: DeserializeOwned>(text: &str) -> (Result<T, String>, usize) {
    // Skipping a value, as `IgnoredAny` does, allows no trailing comma.
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let length = match values.next() {
        Some(Ok(_)) => values.byte_offset(),
        Some(Err(error)) => return (Err(format!("it is not JSON: {error}")), 0),
        None => return (Err("it is empty".into()), 0),
    };
    let value =
        serde_path_to_error::deserialize(&mut Deserializer::from_str(text[..length].trim_start()));
    let explain = |error: serde_path_to_error::Error<_>| match error.path().to_string().as_str() {
        "." => format!("{}", error.inner()),
        path => format!("`{path}`: {}", error.inner()),
    };
    (value.map_err(explain), length)
}

/// Reads a word of a fixed set in any letter case, with a space or a dash for an underscore.
pub(crate) fn word<T: strum::VariantArray + std::fmt::Display + Copy>(
    typed: &str,
) -> Result<T, String> {
    let plain = typed.trim().to_lowercase().replace([' ', '-'], "_");
    T::VARIANTS
        .iter()
        .copied()
        .find(|known| known.to_string() == plain)
        .ok_or_else(|| {
            let known: Vec<_> = T::VARIANTS.iter().map(T::to_string).collect();
            format!(
                "is `{}`, not one of {}",
                crate::headline(typed, 80),
                known.join(", ")
            )
        })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Vec<Result<Value, String>> {
        read_all("the-tag", text)
    }

    #[test]
    fn a_block_is_read_however_a_model_wraps_it() {
        for text in [
            "```the-tag\n{\"a\": [1]}\n```",
            "Here é you go.\r\n\r\n```the-tag\r\n{\r\n\"a\": [1]\r\n}\r\n```\r\nAnything else?",
            "  ````The-TAG  \n{\"a\": [1,],}\n````",
            "So: ```json the-tag\n// a note\n{\"a\": [1]}```",
            "~~~the-tag {\"a\": [1]}",
            "```the-tag\n{\"a\": [1]}\n```\nThat was the ```the-tag``` block, tagged the-tag\n",
        ] {
            assert_eq!(read(text), [Ok(json!({ "a": [1] }))], "{text}");
        }
    }

    #[test]
    fn a_fence_inside_a_string_neither_ends_a_block_nor_opens_one() {
        let value = json!({ "a": "use ```\n and ```the-tag {}``` too, ]" });
        assert_eq!(read(&format!("```the-tag\n{value}\n```")), [Ok(value)]);
    }

    #[test]
    fn a_broken_block_is_an_error_in_its_place() {
        let blocks = read("```the-tag\n{}\n```\n```the-tag\n{\"a\": \n```\n```the-tag\n");
        assert_eq!(
            blocks.iter().map(Result::is_ok).collect::<Vec<_>>(),
            [true, false, false]
        );
        assert_eq!(read("```the-tagged\n{}\n```\n```json\n{}\n```"), []);
    }
}
