//! An endpoint's key, and how it is kept out of whatever is shown or recorded.

const MASK: &str = "[key]";

/// Local servers take words such as `ollama` or `lm-studio`. Masking those would mangle ordinary text, and hide nothing.
fn is_placeholder(key: &str) -> bool {
    key.len() < if key.bytes().any(|byte| byte.is_ascii_digit()) { 8 } else { 16 }
}

#[derive(Clone, Default)]
pub struct Secret(Option<String>);

impl Secret {
    pub fn new(key: Option<String>) -> Self {
        Self(key)
    }

    pub fn expose(&self) -> Option<&str> {
        self.0.as_deref()
    }

    fn worth_hiding(&self) -> Option<&str> {
        self.expose().filter(|key| !is_placeholder(key))
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.worth_hiding().is_some_and(|key| text.contains(key))
    }

    pub fn hide_in(&self, text: &str) -> String {
        self.worth_hiding().map_or_else(|| text.to_owned(), |key| text.replace(key, MASK))
    }

    /// Also holds back an ending that the next piece could complete to the key.
    pub(super) fn hide_in_unfinished(&self, text: &str) -> String {
        let (text, key) = (self.hide_in(text), self.worth_hiding().unwrap_or_default());
        let mut openings = (1..key.len()).rev().filter_map(|length| key.get(..length));
        openings.find_map(|opening| text.strip_suffix(opening)).unwrap_or(&text).to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_and_a_placeholder_is_not() {
        let hidden = |key: &str| Secret::new(Some(key.into())).hide_in(key) == MASK;
        assert_eq!(["sk-12345", "onlylettersbutverylong"].map(hidden), [true; 2]);
        assert_eq!(["ollama", "lm-studio", "not-needed", "sk-1"].map(hidden), [false; 4]);
    }
}
