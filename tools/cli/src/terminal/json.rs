//! The one JSON value that `--json` prints.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use serde::Serialize;

use super::terminal_safe::is_unseen_control;
use super::{print_exactly, unwritable};
use crate::failure::Outcome;

pub fn print_json(value: &impl Serialize) -> Outcome {
    print_exactly(format!("{}\n", written(serde_json::to_string_pretty(value))?).as_bytes())
}

/// For a command that prints one value after another.
pub fn print_json_line(value: &impl Serialize) -> Outcome {
    print_exactly(format!("{}\n", written(serde_json::to_string(value))?).as_bytes())
}

/// JSON lets some control characters stand unescaped, and a terminal would obey them.
fn written(json: serde_json::Result<String>) -> Outcome<String> {
    let json = json.map_err(|error| unwritable(error.into()))?;
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unseen_control(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)))
        } else {
            safe.push(c)
        }
    }
    Ok(safe)
}

/// A value that may be too large for memory. It is built in a file, so that a failure halfway prints none of it.
pub struct JsonSpool {
    file: BufWriter<File>,
    /// What will close each thing that is open, the innermost last.
    closers: Vec<&'static str>,
    needs_comma: bool,
}

impl JsonSpool {
    pub fn new() -> Outcome<Self> {
        let file = BufWriter::new(tempfile::tempfile().map_err(unwritable)?);
        Ok(Self {
            file,
            closers: Vec::new(),
            needs_comma: false,
        })
    }

    /// Opens `object` with one more field, `key`, which holds whatever is written next.
    pub fn open_field(&mut self, object: &impl Serialize, key: &str) -> Outcome {
        self.open(object, key, "", "}")
    }

    /// Opens `object` with one more field, `key`, which lists whatever is written next.
    pub fn open_list(&mut self, object: &impl Serialize, key: &str) -> Outcome {
        self.open(object, key, "[", "]}")
    }

    /// Opens `object` with one more field, `key`, which is a string that [`Self::text`] adds to.
    pub fn open_text(&mut self, object: &impl Serialize, key: &str) -> Outcome {
        self.open(object, key, "\"", "\"}")
    }

    fn open(
        &mut self,
        object: &impl Serialize,
        key: &str,
        opener: &str,
        closer: &'static str,
    ) -> Outcome {
        self.item_from(
            |json| {
                format!(
                    "{},\"{key}\":{opener}",
                    json.strip_suffix('}').unwrap_or(json)
                )
            },
            object,
        )?;
        self.closers.push(closer);
        self.needs_comma = false;
        Ok(())
    }

    pub fn item(&mut self, value: &impl Serialize) -> Outcome {
        self.item_from(str::to_owned, value)
    }

    fn item_from(&mut self, shape: impl FnOnce(&str) -> String, value: &impl Serialize) -> Outcome {
        let comma = if std::mem::replace(&mut self.needs_comma, true) {
            ","
        } else {
            ""
        };
        self.write(&format!(
            "{comma}{}",
            shape(&written(serde_json::to_string(value))?)
        ))
    }

    pub fn text(&mut self, piece: &str) -> Outcome {
        let quoted = written(serde_json::to_string(piece))?;
        self.write(&quoted[1..quoted.len() - 1])
    }

    /// Closes what was opened last.
    pub fn close(&mut self) -> Outcome {
        self.needs_comma = true;
        let closer = self.closers.pop().unwrap_or_default();
        self.write(closer)
    }

    fn write(&mut self, text: &str) -> Outcome {
        self.file.write_all(text.as_bytes()).map_err(unwritable)
    }

    /// Closes all that is still open, and prints the value.
    pub fn print(mut self) -> Outcome {
        while !self.closers.is_empty() {
            self.close()?;
        }
        self.write("\n")?;
        let copied = self
            .file
            .rewind()
            .and_then(|()| io::copy(self.file.get_mut(), &mut io::stdout().lock()));
        copied.map(drop).map_err(unwritable)
    }
}
