//! The links between notes: `[[wiki links]]`, and Markdown links to `.md` files.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};
use unicode_normalization::UnicodeNormalization;

use super::{Flaw, Note, Warning, distinct};

/// What is in code is no link.
pub(super) fn targets(body: &str) -> Vec<String> {
    distinct(
        Parser::new_ext(body, Options::ENABLE_WIKILINKS).filter_map(|event| {
            let Event::Start(Tag::Link {
                link_type,
                dest_url,
                ..
            }) = event
            else {
                return None;
            };
            let target = dest_url.split('#').next()?;
            match link_type {
                LinkType::WikiLink { .. } => Some(target.to_owned()),
                _ if target.contains(':') || !target.to_ascii_lowercase().ends_with(".md") => None,
                _ => Some(percent_decode_str(target).decode_utf8_lossy().into_owned()),
            }
        }),
    )
}

/// The first heading of the top level.
pub(super) fn heading(body: &str) -> Option<String> {
    let events = Parser::new(body).skip_while(|it| {
        !matches!(
            it,
            Event::Start(Tag::Heading {
                level: HeadingLevel::H1,
                ..
            })
        )
    });
    let parts = events.take_while(|it| !matches!(it, Event::End(TagEnd::Heading(_))));
    let words = parts.filter_map(|it| {
        if let Event::Text(text) | Event::Code(text) = it {
            Some(text.to_string())
        } else {
            None
        }
    });
    Some(String::from_iter(words)).filter(|title| !title.trim().is_empty())
}

/// A file's name, without its folder or its extension.
pub(super) fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.')
        .filter(|(_, extension)| ["md", "markdown"].contains(&&*extension.to_ascii_lowercase()))
        .map_or(name, |(stem, _)| stem)
}

/// macOS keeps a file's accents apart from their letters, and a keyboard does not.
fn key(name: &str) -> String {
    name.trim().nfc().collect::<String>().to_lowercase()
}

/// Each is the index of a note.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    pub outbound: Vec<usize>,
    pub inbound: Vec<usize>,
    /// What names no note, or several.
    pub broken: Vec<String>,
}

/// Finds notes by id, then path, title and the file's name, in any letter case.
pub struct Web([HashMap<String, Vec<usize>>; 4]);

impl Web {
    pub fn of(notes: &[&Note]) -> Self {
        let mut names: [HashMap<String, Vec<usize>>; 4] = Default::default();
        for (index, note) in notes.iter().enumerate() {
            for (names, name) in
                names
                    .iter_mut()
                    .zip([&note.id, &note.path, &note.title, stem(&note.path)])
            {
                names.entry(key(name)).or_default().push(index);
            }
        }
        Self(names)
    }

    pub fn named(&self, name: &str) -> &[usize] {
        let name = name.trim_start_matches("./");
        let mut tried = self.0.iter().zip([name, name, name, stem(name)]);
        tried
            .find_map(|(names, name)| names.get(&key(name)))
            .map_or(&[], Vec::as_slice)
    }

    /// A path is taken from the linking note's own folder first, and one that leaves the notes names none.
    fn linked(&self, from: &str, target: &str) -> &[usize] {
        let mut parts = Vec::from_iter(from.split('/'));
        parts.pop();
        for part in target.split('/').filter(|part| *part != ".") {
            match part {
                ".." if parts.pop().is_none() => return &[],
                ".." => {}
                name => parts.push(name),
            }
        }
        self.0[1]
            .get(&key(&parts.join("/")))
            .map_or_else(|| self.named(target), Vec::as_slice)
    }

    /// Those of each of the notes that it was made of, and a warning for each link that could mean several.
    pub fn links(&self, notes: &[&Note]) -> (Vec<Links>, Vec<Warning>) {
        let mut links = vec![Links::default(); notes.len()];
        let mut warnings = Vec::new();
        for (from, note) in notes.iter().enumerate() {
            for target in &note.targets {
                match self.linked(&note.path, target) {
                    &[to] if to == from || links[from].outbound.contains(&to) => {}
                    &[to] => {
                        links[from].outbound.push(to);
                        links[to].inbound.push(from);
                    }
                    [] => links[from].broken.push(target.clone()),
                    several => {
                        let cause = format!(
                            "links to `{}`, which names {} notes. Use an id",
                            crate::headline(target, 80),
                            several.len()
                        );
                        warnings.push(Warning::new(&note.path, Flaw::AmbiguousLink, cause));
                        links[from].broken.push(target.clone());
                    }
                }
            }
        }
        (links, warnings)
    }
}
