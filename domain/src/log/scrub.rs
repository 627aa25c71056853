//! Finds a secret in the forms in which programs write it, and takes it out.

use std::fmt::Write as _;

use crate::Problem;

const MASK: &str = "[redacted]";
/// Anything shorter is found in ordinary text too.
const SHORTEST: usize = 8;
const LONGEST: usize = 64 * 1024;
/// JSON inside JSON inside JSON, as with a tool's arguments in an agent's frame.
const DEEPEST_ESCAPE: usize = 3;

/// A redaction's. Not `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Scrubber {
    forms: Vec<String>,
    secret: String,
}

/// As serde writes it, with what is not ASCII escaped too, and with slashes escaped too.
fn escapes(text: &str) -> [String; 3] {
    let quoted = serde_json::Value::from(text).to_string();
    let plain = &quoted[1..quoted.len() - 1];
    let mut ascii = String::new();
    for unit in plain.encode_utf16() {
        let _ = if unit < 0x80 {
            ascii.write_char(char::from(unit as u8))
        } else {
            write!(ascii, "\\u{unit:04x}")
        };
    }
    [plain.to_owned(), ascii, plain.replace('/', "\\/")]
}

/// The secret as it is, and escaped. The longest comes first, since one may hold another.
pub(crate) fn forms_of(secret: &str) -> Vec<String> {
    let mut forms = vec![secret.to_owned()];
    for _ in 0..DEEPEST_ESCAPE {
        forms.extend(Vec::from_iter(forms.iter().flat_map(|form| escapes(form))));
        forms.sort_by(|one, other| other.len().cmp(&one.len()).then(one.cmp(other)));
        forms.dedup();
    }
    forms
}

impl Scrubber {
    /// A refusal never quotes the secret.
    pub fn of(secret: &str) -> Result<Self, Problem> {
        if secret.trim().len() < SHORTEST || secret.len() > LONGEST || MASK.contains(secret) {
            let hint = "give the whole secret. A shorter text would be scrubbed from places that have nothing to do with it.";
            return Err(Problem::invalid(
                format!("a secret has {SHORTEST} bytes to 64 KiB"),
                hint,
            ));
        }
        Ok(Self {
            forms: forms_of(secret),
            secret: secret.to_owned(),
        })
    }

    pub fn forms(&self) -> &[String] {
        &self.forms
    }

    pub fn finds(&self, text: &str) -> bool {
        self.forms.iter().any(|form| text.contains(form))
    }

    /// `None` when there is nothing to take out.
    pub fn scrub(&self, text: &str) -> Option<String> {
        let secret = &self.secret;
        let mut scrubbed = self
            .forms
            .iter()
            .fold(text.to_owned(), |text, form| text.replace(form, MASK));
        // A title is cut from a prompt, and output is recorded in pieces.
        let lengths = || (SHORTEST..secret.len().min(text.len() + 1)).rev();
        let end = scrubbed.trim_end_matches('…').len();
        if let Some(cut) = lengths().find(|n| {
            secret
                .get(..*n)
                .is_some_and(|it| scrubbed[..end].ends_with(it))
        }) {
            scrubbed.replace_range(end - cut..end, MASK);
        }
        if let Some(cut) = lengths().find(|n| {
            secret
                .get(secret.len() - n..)
                .is_some_and(|it| scrubbed.starts_with(it))
        }) {
            scrubbed.replace_range(..cut, MASK);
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
        let nested =
            |inner: &str| json!({ "frame": json!({ "arguments": inner }).to_string() }).to_string();
        assert_eq!(scrubber.scrub(&nested(SECRET)), Some(nested("[redacted]")));
        assert_eq!(
            scrubber
                .scrub(r#"a p\u00e4/ss\"wo\\rd\n\ud83d\udd11-1234567890 b"#)
                .unwrap(),
            "a [redacted] b"
        );
        assert_eq!(scrubber.scrub("nothing here"), None);
    }

    #[test]
    fn a_part_counts_only_where_a_text_was_cut() {
        let scrubber = Scrubber::of("sk-abcdefghij-0123456789").unwrap();
        assert_eq!(
            scrubber.scrub("Use sk-abcdefgh…").unwrap(),
            "Use [redacted]…"
        );
        assert_eq!(
            scrubber.scrub("0123456789 is the rest").unwrap(),
            "[redacted] is the rest"
        );
        assert_eq!(
            ["sk-abcd", "a sk-abcdefgh b"].map(|text| scrubber.scrub(text)),
            [None, None]
        );
        assert!(Scrubber::of("seven77").is_err() && Scrubber::of("         ").is_err());
    }
}
