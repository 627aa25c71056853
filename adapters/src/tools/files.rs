//! The tools that read and write files. Every path is followed through its symlinks, and must end in the folder.

use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;

use super::{LONGEST_RESULT, Told, ToolError, Workbench, clip};
use crate::host::{FileKind, resolve_inside};

const LARGEST_FILE: u64 = 8 * 1024 * 1024;
const MOST_ENTRIES: usize = 1000;

/// A change to one file that has been worked out and not yet made.
pub struct Edit {
    /// Where the file really is, relative to the folder.
    pub path: PathBuf,
    before: Option<String>,
    after: String,
}

impl Edit {
    pub fn patch(&self) -> String {
        let path = self.path.display();
        let old = if self.before.is_some() {
            format!("a/{path}")
        } else {
            "/dev/null".into()
        };
        let mut differ = similar::TextDiff::configure();
        let differ = differ.timeout(std::time::Duration::from_secs(1));
        let diff = differ.diff_lines(
            self.before.as_deref().unwrap_or_default(),
            self.after.as_str(),
        );
        diff.unified_diff()
            .header(&old, &format!("b/{path}"))
            .to_string()
    }
}

impl Workbench {
    pub(super) async fn inside(&self, path: &str) -> Told<PathBuf> {
        let inside = resolve_inside(&*self.host, &self.place.path, Path::new(path)).await?;
        inside.ok_or_else(|| {
            ToolError(format!(
                "{path} is outside the working folder, which file tools cannot leave."
            ))
        })
    }

    /// `None` when nothing is there.
    async fn text_at(&self, relative: &Path) -> Told<Option<String>> {
        let path = self.place.path.join(relative);
        let refusal = |why: &str| ToolError(format!("{} {why}.", relative.display()));
        match self.host.stat(&path).await? {
            None => Ok(None),
            Some(info) if info.kind != FileKind::File => Err(refusal("is not a file")),
            Some(info) if info.bytes > LARGEST_FILE => {
                Err(refusal("is over 8 MiB. Use grep or a command"))
            }
            Some(_) => {
                let text = self
                    .host
                    .read(&path)
                    .await?
                    .map(String::from_utf8)
                    .transpose();
                text.map_err(|_| refusal("is not UTF-8 text"))
            }
        }
    }

    /// All of a text file that must exist, and where it really is.
    #[boxed]
    pub async fn whole_file(&self, path: &str) -> Told<(PathBuf, String)> {
        let relative = self.inside(path).await?;
        let text = self
            .text_at(&relative)
            .await?
            .ok_or_else(|| ToolError(format!("{path} does not exist.")))?;
        Ok((relative, text))
    }

    pub(super) async fn read_file(
        &self,
        path: &str,
        offset: Option<usize>,
        limit: Option<usize>,
    ) -> Told {
        let (_, text) = self.whole_file(path).await?;
        let first = offset.unwrap_or(1).max(1);
        let total = text.lines().count();
        if first > total.max(1) {
            return Err(ToolError(format!("{path} has only {total} lines.")));
        }
        // Half, so that the last line and the note still fit in a result.
        let mut part = String::new();
        let mut next = first;
        let room = LONGEST_RESULT / 2;
        for line in text
            .split_inclusive('\n')
            .skip(first - 1)
            .take(limit.unwrap_or(usize::MAX).max(1))
        {
            if !part.is_empty() && part.len() + line.len() > room {
                break;
            }
            part.push_str(&clip(line, room));
            next += 1;
        }
        if next <= total {
            part.push_str(&format!(
                "[The file has {total} lines. Read on with offset {next}.]"
            ));
        }
        Ok(part)
    }

    pub(super) async fn list_directory(&self, path: &str) -> Told {
        let folder = self.place.path.join(self.inside(path).await?);
        if self
            .host
            .stat(&folder)
            .await?
            .is_none_or(|info| info.kind != FileKind::Folder)
        {
            return Err(ToolError(format!("{path} is not a folder.")));
        }
        let names = self.host.list(&folder).await?;
        let paths: Vec<_> = names
            .iter()
            .take(MOST_ENTRIES)
            .map(|name| folder.join(name))
            .collect();
        let mut listing = String::new();
        for (name, info) in names.iter().zip(self.host.stat_all(&paths).await?) {
            let mark = match info.map(|info| info.kind) {
                Some(FileKind::Folder) => "/",
                Some(FileKind::Symlink) => "@",
                _ => "",
            };
            listing.push_str(&format!("{}{mark}\n", name.display()));
        }
        if names.len() > MOST_ENTRIES {
            listing.push_str(&format!("[and {} more]", names.len() - MOST_ENTRIES));
        }
        Ok(listing)
    }

    #[boxed]
    pub async fn plan_write(&self, path: &str, content: &str) -> Told<Edit> {
        let path = self.inside(path).await?;
        Ok(Edit {
            before: self.text_at(&path).await?,
            after: content.to_owned(),
            path,
        })
    }

    pub async fn plan_replacement(
        &self,
        path: &str,
        old: &str,
        new: &str,
        all: bool,
    ) -> Told<Edit> {
        let (path, before) = self.whole_file(path).await?;
        Ok(Edit {
            after: replace(&before, old, new, all)?,
            before: Some(before),
            path,
        })
    }

    pub async fn apply(&self, edit: &Edit) -> Told {
        self.host
            .write(&self.place.path.join(&edit.path), edit.after.as_bytes())
            .await?;
        Ok(format!(
            "{} {}.",
            if edit.before.is_some() {
                "Changed"
            } else {
                "Created"
            },
            edit.path.display()
        ))
    }
}

fn replace(text: &str, old: &str, new: &str, all: bool) -> Told {
    if old.is_empty() {
        return Err(ToolError(
            "old_string is empty. To write a whole file, use write_file.".into(),
        ));
    }
    match text.matches(old).count() {
        // Models write plain newlines whatever the file has.
        0 if text.contains("\r\n") && old.contains('\n') && !old.contains('\r') => replace(
            text,
            &old.replace('\n', "\r\n"),
            &new.replace('\n', "\r\n"),
            all,
        ),
        0 => Err(ToolError(
            "old_string is not in the file. Read it again, and copy the text exactly.".into(),
        )),
        count if count > 1 && !all => Err(ToolError(format!(
            "old_string occurs {count} times. Add the text around it, or set replace_all."
        ))),
        _ => Ok(text.replace(old, new)),
    }
}

#[cfg(test)]
mod tests {
    use super::replace;

    #[test]
    fn a_replacement_must_say_which_text_it_means() {
        assert_eq!(replace("a a", "a", "b", true).unwrap(), "b b");
        assert_eq!(
            replace("a\r\nb\r\n", "a\nb", "c\nd", false).unwrap(),
            "c\r\nd\r\n"
        );
        for (old, why) in [("a", "2 times"), ("z", "not in the file"), ("", "empty")] {
            assert!(replace("a a", old, "b", false).unwrap_err().0.contains(why));
        }
    }
}
