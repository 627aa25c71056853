//! Reads the fields of an agent's frames leniently: one that is missing, or of another type, is empty.

use serde_json::Value;

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A string, or a list of blocks. A block that is not text, such as an image, is only named.
pub(super) fn content(value: &Value) -> String {
    let describe = |block: &Value| {
        block["text"]
            .as_str()
            .map_or_else(|| format!("[{}]", text(&block["type"])), Into::into)
    };
    value.as_str().map_or_else(
        || Vec::from_iter(items(value).map(describe)).join("\n"),
        Into::into,
    )
}

/// Lays `over` on `base`. Lists are joined.
pub(super) fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(name, value)| merge(base.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(over)) => base.extend(over),
        (base, over) => *base = over,
    }
}
