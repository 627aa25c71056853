//! Free text: anything that a person, an agent or a program wrote.

use serde::{Deserialize, Serialize};

/// Text that may hold a secret, and so may be redacted later.
///
/// The log keeps each one apart from its event's data, under a salt of its own (see [`crate::log`]).
/// A fold may carry a `Text` along but must never branch on it, or a redaction would change history.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Text {
    #[serde(rename = "$text")]
    inline: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<Box<TextFile>>,
}

/// Where text that is too long for the log is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextFile {
    pub sha256: String,
    pub bytes: u64,
}

impl Text {
    /// The key by which serialised text is told from data.
    pub(crate) const MARKER: &'static str = "$text";
    /// The longest text that the log itself holds, in bytes.
    pub const INLINE_LIMIT: usize = 16 * 1024;
    /// How much of a longer text stays in the log as its opening, in bytes.
    pub const OPENING: usize = 2 * 1024;

    /// Text that is known to be short. Anything past [`Self::INLINE_LIMIT`] is cut off.
    pub fn short(text: impl Into<String>) -> Self {
        let mut inline = text.into();
        inline.truncate(inline.floor_char_boundary(Self::INLINE_LIMIT));
        Self { inline, file: None }
    }

    /// Text whose whole is in `file`.
    pub fn filed(whole: &str, file: TextFile) -> Self {
        Self {
            inline: whole[..whole.floor_char_boundary(Self::OPENING)].to_owned(),
            file: Some(Box::new(file)),
        }
    }

    /// A redaction of a text that the log holds whole. It is never cut, though its mask may have made it longer.
    pub fn reworded(self, inline: String) -> Self {
        Self { inline, file: None }
    }

    pub(crate) fn from_parts(inline: String, file: Option<TextFile>) -> Self {
        Self {
            inline,
            file: file.map(Box::new),
        }
    }

    pub(crate) fn into_parts(self) -> (String, Option<TextFile>) {
        (self.inline, self.file.map(|file| *file))
    }

    /// The whole text, or only its opening when it has a [`Self::file`].
    pub fn inline(&self) -> &str {
        &self.inline
    }

    pub fn file(&self) -> Option<&TextFile> {
        self.file.as_deref()
    }

    /// The length of the whole text.
    pub fn bytes(&self) -> u64 {
        self.file
            .as_ref()
            .map_or(self.inline.len() as u64, |file| file.bytes)
    }
}

/// Has JSON that an agent has a part in stored as a text, so that it can be redacted. If that breaks it, it reads as null.
pub(crate) mod json_as_text {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::Value;

    use super::Text;

    pub fn serialize<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
        (!value.is_null())
            .then(|| Text::from_parts(value.to_string(), None))
            .serialize(serializer)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Value, D::Error> {
        let text = Option::<Text>::deserialize(deserializer)?;
        Ok(text
            .and_then(|text| serde_json::from_str(text.inline()).ok())
            .unwrap_or_default())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::short(text)
    }
}

/// Trims text that must say something, in at most `limit` characters. The error completes a sentence about it.
pub(crate) fn bounded(text: &str, limit: usize) -> Result<Text, String> {
    match text.trim() {
        "" => Err("is blank".into()),
        text if text.chars().count() > limit => Err(format!("is over {limit} characters")),
        text if text.len() > Text::INLINE_LIMIT => Err("is over 16 KiB".into()),
        text => Ok(text.into()),
    }
}

/// For the names that go into URLs and commands.
pub fn check_name(what: &str, name: &str) -> Result<(), crate::Problem> {
    let is_plain = name
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
    if is_plain && name.len() <= 64 && name.bytes().any(|it| it != b'.') {
        return Ok(());
    }
    let hint = "use 1 to 64 ASCII letters, digits, `-`, `_` or `.`.";
    Err(crate::Problem::invalid(
        format!("that is not a valid name for a {what}"),
        hint,
    ))
}

/// The first line of `text` that is not blank, cut to `limit` characters, with `…` where it was cut.
pub fn headline(text: &str, limit: usize) -> String {
    let line = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or_default();
    let mut characters = line.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut head: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        head.pop();
        head.push('…');
    }
    head
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(headline("\n  🚀🚀🚀🚀🚀\nmore", 4), "🚀🚀🚀…");
        assert_eq!(headline("修复", 2), "修复");
        assert_eq!(Text::short("界".repeat(6000)).bytes(), 16_383);
    }
}
