//! Tells what a shell line would do, as far as that can be told without running it.

mod parse;
mod reading;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use flightdeck_domain::rule::Part;
use flightdeck_domain::{Text, boxed};

use self::parse::{Simple, parse};
use crate::host::{Host, resolve_inside};

/// Each takes calls to the host. A command with more is asked about.
const MOST_WORDS: usize = 200;
const MOST_FOLDERS: usize = 8;

impl From<&Simple> for Part {
    fn from(simple: &Simple) -> Self {
        Self {
            words: simple
                .words
                .iter()
                .map(|word| Text::short(&word.text))
                .collect(),
            is_whole: simple.is_whole,
        }
    }
}

/// Every command of `line`. `None` if it does more than run commands, or is not understood.
pub fn parts(line: &str) -> Option<Vec<Part>> {
    Some(parse(line)?.iter().map(Part::from).collect())
}

/// The same, without those that only read inside `top`. The line starts in the folder `from`.
#[boxed]
pub async fn parts_that_act(
    host: &dyn Host,
    top: &Path,
    from: &Path,
    line: &str,
) -> Option<Vec<Part>> {
    // A `cd` may fail or end with its subshell, so a later command may run in any of these.
    let mut site = Site {
        host,
        top,
        folders: vec![top.join(from)],
    };
    site.inside(top, from).await?;
    let mut acting = Vec::new();
    for simple in parse(line)? {
        match &simple.words[..] {
            [program, to]
                if program.text == "cd"
                    && simple.is_whole
                    && !to.is_pattern
                    && !to.text.starts_with('-') =>
            {
                site.enter(to.text.as_ref()).await?
            }
            [program, ..] if ["cd", "pushd", "popd"].contains(&&*program.text) => return None,
            _ if site.only_reads(&simple).await.is_some() => {}
            _ => acting.push(Part::from(&simple)),
        }
    }
    Some(acting)
}

struct Site<'a> {
    host: &'a dyn Host,
    top: &'a Path,
    folders: Vec<PathBuf>,
}

impl Site<'_> {
    async fn inside(&self, folder: &Path, path: &Path) -> Option<PathBuf> {
        resolve_inside(self.host, self.top, &folder.join(path))
            .await
            .ok()?
    }

    async fn enter(&mut self, to: &Path) -> Option<()> {
        // The shell takes `..` by the name that it came by, and the system by where a link led.
        if to
            .components()
            .any(|part| part == std::path::Component::ParentDir)
            || self.folders.len() > MOST_FOLDERS
        {
            return None;
        }
        for folder in self.folders.clone() {
            let entered = self.top.join(self.inside(&folder, to).await?);
            self.folders
                .extend(Some(entered).filter(|it| !self.folders.contains(it)));
        }
        Some(())
    }

    async fn only_reads(&self, simple: &Simple) -> Option<()> {
        simple.is_whole.then_some(())?;
        for folder in &self.folders {
            let words = self.expand(folder, simple).await?;
            let words = Vec::from_iter(words.iter().map(String::as_str));
            for path in reading::paths_read_by(&words)? {
                self.inside(folder, path.as_ref()).await?;
            }
            // Plain files can make a folder a bare repository, whose settings would have git start a program.
            let below = self.inside(folder, "".as_ref()).await?;
            for part in below
                .ancestors()
                .filter(|part| words[0] == "git" && *part != Path::new(""))
            {
                self.host
                    .stat(&self.top.join(part).join("HEAD"))
                    .await
                    .ok()?
                    .is_none()
                    .then_some(())?;
            }
        }
        Some(())
    }

    /// A pattern may match a link that leads outside, or a file that is named like a flag.
    async fn expand(&self, folder: &Path, simple: &Simple) -> Option<Vec<String>> {
        let mut words = Vec::new();
        for word in &simple.words {
            let before = words.len();
            if word.is_pattern {
                let (parent, name) = word
                    .text
                    .split_at(word.text.rfind('/').map_or(0, |at| at + 1));
                (!parent.contains(['*', '?']) && !name.starts_with('.') && before > 0)
                    .then_some(())?;
                let pattern = glob::Pattern::new(name).ok()?;
                let listed = self
                    .host
                    .list(&self.top.join(self.inside(folder, parent.as_ref()).await?))
                    .await
                    .ok()?;
                for entry in listed {
                    let entry = entry.to_str()?;
                    words.extend(pattern.matches(entry).then(|| format!("{parent}{entry}")));
                }
                // Their order is the locale's, so none may be taken for a command's first argument.
                if words.len() > before + 1 {
                    words.push(words[before].clone());
                }
            }
            if words.len() == before {
                words.push(word.text.clone());
            }
        }
        (words.len() <= MOST_WORDS).then_some(words)
    }
}
