//! Replaces secrets with masks, and masks with the secrets that they stand for.

use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};

use super::shapes;
use crate::log::{digest, forms_of};
use crate::token;

const OPENING: &str = "[key:";
const ID_LENGTH: usize = 10;

/// Whose a secret is. Of two kinds for one value, the later wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A user's. Its mask has an id, by which whoever was given the value gets it back.
    Users,
    /// One of Flightdeck's own credentials, which no agent is ever to get.
    Own,
    Redacted,
}

/// Knows some secrets by their values, and others by their shapes. Not `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub struct Masker {
    /// Ids are made with it, so that none gives a weak password away.
    key: String,
    /// Each value, also as JSON would escape it.
    kinds: HashMap<Vec<u8>, Kind>,
    finder: Option<AhoCorasick>,
}

impl Masker {
    pub fn keyed(self, key: String) -> Self {
        Self { key, ..self }
    }

    pub fn knows(&self, secret: &str, kind: Kind) -> bool {
        self.kinds.get(secret.as_bytes()) >= Some(&kind)
    }

    pub fn with<'a>(mut self, secrets: impl IntoIterator<Item = &'a str>, kind: Kind) -> Self {
        for form in secrets.into_iter().flat_map(forms_of) {
            let known = self.kinds.entry(form.into_bytes()).or_insert(kind);
            *known = kind.max(*known);
        }
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(self.kinds.keys());
        Self {
            finder: finder.ok(),
            ..self
        }
    }

    /// Without the users' secrets.
    pub fn only_own(&self) -> Self {
        let kinds = self
            .kinds
            .clone()
            .into_iter()
            .filter(|(_, kind)| *kind != Kind::Users)
            .collect();
        Self {
            key: self.key.clone(),
            kinds,
            finder: None,
        }
        .with([], Kind::Own)
    }

    /// In order. Two that overlap count as one, so that no part of either shows.
    pub fn spans(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = shapes::find(text);
        found.extend(
            self.finder
                .iter()
                .flat_map(|finder| finder.find_iter(text))
                .map(|it| it.range()),
        );
        found.extend(token::secrets_in(text));
        found.sort_by_key(|span| span.start);
        found.dedup_by(|next, last| {
            let overlaps = next.start < last.end;
            last.end = if overlaps {
                last.end.max(next.end)
            } else {
                last.end
            };
            overlaps
        });
        found
    }

    fn kind_of(&self, secret: &str) -> Kind {
        let is_token = token::secrets_in(secret.as_bytes()).next().is_some();
        self.kinds
            .get(secret.as_bytes())
            .copied()
            .unwrap_or(Kind::Users)
            .max(if is_token { Kind::Own } else { Kind::Users })
    }

    pub fn id_of(&self, secret: &str) -> String {
        digest(&[&self.key, secret])[..ID_LENGTH].to_owned()
    }

    pub fn finds(&self, text: &str) -> bool {
        !self.spans(text.as_bytes()).is_empty()
    }

    /// The secrets in `text` that [`reveal`] can put back.
    pub fn revealable<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let found = self
            .spans(text.as_bytes())
            .into_iter()
            .filter_map(|span| text.get(span));
        found
            .filter(|secret| self.kind_of(secret) == Kind::Users)
            .collect()
    }

    pub fn mask(&self, mut text: String) -> String {
        let spans = self.spans(text.as_bytes());
        if spans.is_empty() {
            return text;
        }
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for span in spans {
            let Some((before, secret)) = text.get(done..span.start).zip(text.get(span.clone()))
            else {
                continue;
            };
            masked += before;
            masked += &match self.kind_of(secret) {
                Kind::Users => format!("{OPENING}{}]", self.id_of(secret)),
                Kind::Own => "[key]".into(),
                Kind::Redacted => "[redacted]".into(),
            };
            done = span.end;
        }
        masked + &text.split_off(done)
    }

    /// For output that is read by offset: each secret becomes as many `*`.
    pub fn fill(&self, bytes: &mut [u8]) {
        self.spans(bytes)
            .into_iter()
            .for_each(|span| bytes[span].fill(b'*'));
    }
}

pub fn holds_mask(text: &str) -> bool {
    text.contains(OPENING)
}

/// A mask whose id `secret_of` does not know stays as it is.
pub fn reveal<'a>(text: &str, secret_of: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut parts = text.split(OPENING);
    let mut revealed = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part
            .split_once(']')
            .and_then(|(id, rest)| Some([secret_of(id)?, rest]))
        {
            Some(pieces) => revealed.extend(pieces),
            None => revealed.extend([OPENING, part]),
        }
    }
    revealed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_secret_comes_back_for_who_has_it_and_our_own_never_does() {
        let masker = Masker::default()
            .with(["dummy-\"0001", "dummy-0002"], Kind::Users)
            .with(["dummy-0002"], Kind::Own);
        let text = format!(
            r#"界 dummy-"0001 {{"a":"dummy-\"0001"}} dummy-0002 fdk_{} [key:other]"#,
            "0f".repeat(32)
        );
        let masked = masker.mask(text.clone());
        assert!(
            !masked.contains("dummy") && !masked.contains("fdk_"),
            "{masked}"
        );
        let given = HashMap::<_, _>::from_iter(
            masker
                .revealable(&text)
                .into_iter()
                .map(|it| (masker.id_of(it), it)),
        );
        let revealed = reveal(&masked, |id| given.get(id).copied());
        assert_eq!(
            revealed,
            r#"界 dummy-"0001 {"a":"dummy-\"0001"} [key] [key] [key:other]"#
        );
        assert_ne!(
            masker.id_of("a"),
            masker.clone().keyed("other".into()).id_of("a")
        );
    }

    #[test]
    fn secrets_that_overlap_are_hidden_whole() {
        let mut bytes = b"db://u:hunter2-extra@h \xff".to_vec();
        Masker::default()
            .with(["extra@h"], Kind::Users)
            .fill(&mut bytes);
        assert_eq!(bytes, b"db://u:*************** \xff");
    }
}
