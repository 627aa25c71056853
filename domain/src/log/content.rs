//! The one mechanism that parts free text from data, for every event.
//!
//! The chain covers a salted digest of each text and not the text itself. So a text can be scrubbed later, with
//! nothing left to guess it from, while the rest of its event stays provable.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::digest;
use crate::{Position, Text, TextFile};

pub type Salt = [u8; 16];

/// Texts by their place in the event: a JSON Pointer without its first slash.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Content(BTreeMap<String, Field>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Field {
    salt: String,
    text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<TextFile>,
    /// The event that vouches for it, once it is no longer as it was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    redacted_by: Option<Position>,
}

impl Field {
    fn digest(&self) -> String {
        let file = self
            .file
            .as_ref()
            .map(|file| format!("{} {}", file.sha256, file.bytes))
            .unwrap_or_default();
        digest(&[&self.salt, &file, &self.text])
    }
}

impl Content {
    /// Takes every text out of `fields`. One in a list leaves a null, so that the other items keep their places.
    pub fn split_off(fields: &mut Value, mut salt: impl FnMut() -> Salt) -> Self {
        let mut content = Self::default();
        content.take_from(fields, "", &mut salt);
        content
    }

    fn take_from(&mut self, parent: &mut Value, prefix: &str, salt: &mut impl FnMut() -> Salt) {
        let mut took = |key: &str, child: &mut Value| {
            if !child.is_object() && !child.is_array() {
                return false;
            }
            let place = format!("{prefix}{}", key.replace('~', "~0").replace('/', "~1"));
            let Some(text) = child
                .get(Text::MARKER)
                .and_then(|_| Text::deserialize(&*child).ok())
            else {
                self.take_from(child, &format!("{place}/"), salt);
                return false;
            };
            let (text, file) = text.into_parts();
            self.0.insert(
                place,
                Field {
                    salt: hex::encode(salt()),
                    text,
                    file,
                    redacted_by: None,
                },
            );
            true
        };
        match parent {
            Value::Object(children) => children.retain(|key, child| !took(key, child)),
            Value::Array(children) => {
                for (index, child) in children.iter_mut().enumerate() {
                    if took(&index.to_string(), child) {
                        *child = Value::Null;
                    }
                }
            }
            _ => {}
        }
    }

    pub fn put_back(self, fields: &mut Value) -> serde_json::Result<()> {
        for (place, text) in self.into_texts() {
            let pointer = format!("/{place}");
            let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
            let slot = match fields.pointer_mut(parent) {
                Some(Value::Object(children)) => Some(
                    children
                        .entry(key.replace("~1", "/").replace("~0", "~"))
                        .or_insert(Value::Null),
                ),
                Some(Value::Array(children)) => key
                    .parse()
                    .ok()
                    .and_then(|index: usize| children.get_mut(index)),
                _ => None,
            };
            let slot = slot
                .ok_or_else(|| serde_json::Error::custom(format!("text `{place}` has no place")))?;
            *slot = serde_json::to_value(text)?;
        }
        Ok(())
    }

    pub fn digests(&self) -> BTreeMap<String, String> {
        self.0
            .iter()
            .map(|(place, field)| (place.clone(), field.digest()))
            .collect()
    }

    pub fn redacted_by(&self, place: &str) -> Option<Position> {
        self.0.get(place)?.redacted_by
    }

    pub fn redactions(&self) -> BTreeMap<String, Position> {
        self.0
            .iter()
            .filter_map(|(place, field)| Some((place.clone(), field.redacted_by?)))
            .collect()
    }

    /// Gives the new digest.
    pub fn replace(&mut self, place: &str, text: Text, by: Position, salt: Salt) -> String {
        let (text, file) = text.into_parts();
        let field = Field {
            salt: hex::encode(salt),
            text,
            file,
            redacted_by: Some(by),
        };
        self.0
            .entry(place.to_owned())
            .insert_entry(field)
            .get()
            .digest()
    }

    pub fn mask(&mut self, masker: &crate::secret::Masker) {
        for field in self.0.values_mut().filter(|field| field.file.is_none()) {
            field.text = masker.mask(std::mem::take(&mut field.text));
        }
    }

    /// Whether no part of a field could pass for another, which its digest would not show.
    pub fn is_well_formed(&self) -> bool {
        let is_hex = |text: &str, length| {
            text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        self.0.values().all(|field| {
            is_hex(&field.salt, 32) && field.file.iter().all(|file| is_hex(&file.sha256, 64))
        })
    }

    pub fn into_texts(self) -> BTreeMap<String, Text> {
        self.0
            .into_iter()
            .map(|(place, field)| (place, Text::from_parts(field.text, field.file)))
            .collect()
    }
}
