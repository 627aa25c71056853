//! Finds a secret in the forms in which programs write it, and takes it out.

use std::fmt::Write as _;

use crate::{Problem, token};

/// Anything shorter is found in ordinary text too.
const SHORTEST: usize = 8;
const LONGEST: usize = 64 * 1024;
/// JSON inside JSON inside JSON, as with a tool's arguments in an agent's frame.
const DEEPEST_ESCAPE: usize = 3;

/// Not `Debug`, so that it cannot reach a log. Unless it is [for a redaction](Self::of), it finds every token too.
#[derive(Clone, Default)]
pub struct Scrubber {
    /// The longest first, since one may hold another.
    forms: Vec<String>,
    /// Set when parts of it count too, at the ends of a text.
    whole: Option<String>,
}

/// As serde writes it, with what is not ASCII escaped too, and with slashes escaped too.
fn escapes(text: &str) -> [String; 3] {
    let quoted = serde_json::Value::from(text).to_string();
    let (plain, mut ascii) = (&quoted[1..quoted.len() - 1], String::new());
    for unit in plain.encode_utf16() {
        let _ = if unit < 0x80 { ascii.write_char(char::from(unit as u8)) } else { write!(ascii, "\\u{unit:04x}") };
    }
    [plain.to_owned(), ascii, plain.replace('/', "\\/")]
}

impl Scrubber {
    /// For a redaction. A refusal never quotes the secret.
    pub fn of(secret: &str) -> Result<Self, Problem> {
        if secret.trim().len() < SHORTEST || secret.len() > LONGEST || "[redacted]".contains(secret) {
            let hint =
                "give the whole secret. A shorter text would be scrubbed from places that have nothing to do with it.";
            return Err(Problem::invalid(format!("a secret has {SHORTEST} bytes to 64 KiB"), hint));
        }
        Ok(Self { whole: Some(secret.to_owned()), ..Self::default() }.with(secret))
    }

    pub fn with(mut self, secret: &str) -> Self {
        let mut layer = vec![secret.to_owned()];
        for _ in 0..=DEEPEST_ESCAPE {
            layer.retain(|form| !self.forms.contains(form));
            layer.sort();
            layer.dedup();
            self.forms.extend(layer.iter().cloned());
            layer = layer.iter().flat_map(|form| escapes(form)).collect();
        }
        self.forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        self
    }

    pub fn forms(&self) -> &[String] {
        &self.forms
    }

    pub fn finds(&self, text: &str) -> bool {
        self.sought_in(text).any(|form| text.contains(form))
    }

    fn sought_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let tokens = token::secrets_in(if self.whole.is_none() { text } else { "" });
        self.forms.iter().map(String::as_str).chain(tokens)
    }

    /// `None` when there is nothing to take out.
    pub fn scrub(&self, text: &str) -> Option<String> {
        let mask = if self.whole.is_some() { "[redacted]" } else { "[key]" };
        let mut scrubbed = self.sought_in(text).fold(text.to_owned(), |text, form| text.replace(form, mask));
        if let Some(secret) = &self.whole {
            // A title is cut from a prompt, and output is recorded in pieces.
            let lengths = || (SHORTEST..secret.len().min(text.len() + 1)).rev();
            let end = scrubbed.trim_end_matches('…').len();
            if let Some(cut) = lengths().find(|n| secret.get(..*n).is_some_and(|it| scrubbed[..end].ends_with(it))) {
                scrubbed.replace_range(end - cut..end, mask);
            }
            if let Some(cut) =
                lengths().find(|n| secret.get(secret.len() - n..).is_some_and(|it| scrubbed.starts_with(it)))
            {
                scrubbed.replace_range(..cut, mask);
            }
        }
        (scrubbed != text).then_some(scrubbed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SECRET: &str = "pä/ss\"wo\\rd\n🔑-1234567890";

    #[test]
    fn a_secret_is_found_however_it_was_escaped() {
        let scrubber = Scrubber::of(SECRET).unwrap();
        let nested = |inner: &str| json!({ "frame": json!({ "arguments": inner }).to_string() }).to_string();
        assert_eq!(scrubber.scrub(&nested(SECRET)), Some(nested("[redacted]")));
        assert_eq!(scrubber.scrub(r#"a p\u00e4/ss\"wo\\rd\n\ud83d\udd11-1234567890 b"#).unwrap(), "a [redacted] b");
        assert_eq!(scrubber.scrub("nothing here"), None);
    }

    #[test]
    fn masking_knows_a_token_by_its_shape_and_a_redaction_takes_only_its_own_secret() {
        let token = format!("fdk_{}", "0f".repeat(32));
        let text = format!("fdk_{token}, fdk_0f0f and fdk_{}", "界".repeat(30));
        assert_eq!(Scrubber::default().scrub(&text), Some(text.replace(&token, "[key]")));
        assert_eq!(Scrubber::of(SECRET).unwrap().scrub(&text), None);
    }

    #[test]
    fn a_part_counts_only_where_a_text_was_cut() {
        let scrubber = Scrubber::of("sk-abcdefghij-0123456789").unwrap();
        assert_eq!(scrubber.scrub("Use sk-abcdefgh…").unwrap(), "Use [redacted]…");
        assert_eq!(scrubber.scrub("0123456789 is the rest").unwrap(), "[redacted] is the rest");
        assert_eq!(["sk-abcd", "a sk-abcdefgh b"].map(|text| scrubber.scrub(text)), [None, None]);
        assert!(Scrubber::of("seven77").is_err() && Scrubber::of("         ").is_err());
    }
}
