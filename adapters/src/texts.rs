//! Text that is too long for the log. It is kept in files named by their digest, and read by offset.

use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use flightdeck_domain::log::digest;
use flightdeck_domain::{Text, TextFile, boxed};

use crate::data_folder::{blocking, write_private};
use crate::host::HostError;
use crate::secrets::KnownSecrets;

/// What is read in place of the rest of a text whose file has been lost.
const MISSING: &str = "\n[The rest of this text is missing. `flightdeck log verify` names it.]";

/// The folder of long texts.
#[derive(Clone)]
pub struct Texts {
    folder: PathBuf,
    pub known: KnownSecrets,
}

/// A stretch of a text. It starts and ends between characters.
#[derive(Debug, PartialEq, Eq)]
pub struct TextPart {
    pub text: String,
    /// Where the next part starts, unless this one reaches the end.
    pub next_offset: Option<u64>,
}

impl Texts {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            known: KnownSecrets::default(),
        }
    }

    /// A long text is on disk before this returns, so no event ever names a file that a crash could take back.
    #[boxed]
    pub async fn keep(&self, text: String) -> Result<Text, HostError> {
        self.keep_verbatim(self.known.mask(text)).await
    }

    #[boxed]
    pub async fn keep_verbatim(&self, text: String) -> Result<Text, HostError> {
        if text.len() <= Text::INLINE_LIMIT {
            return Ok(Text::short(text));
        }
        let this = self.clone();
        blocking(move || {
            let file = TextFile {
                sha256: digest(&[&text]),
                bytes: text.len() as u64,
            };
            let path = this.path(&file);
            // Its time tells a redaction that an event may be about to name it.
            if std::fs::File::open(&path)
                .and_then(|file| file.set_modified(std::time::SystemTime::now()))
                .is_err()
            {
                write_private(&path, text.as_bytes())?;
            }
            Ok(Text::filed(&text, file))
        })
        .await
    }

    #[boxed]
    pub async fn whole(&self, text: &Text) -> Result<String, HostError> {
        Ok(self.part(text, 0, usize::MAX).await?.text)
    }

    /// About `limit` bytes from `offset` on: fewer if that would split a character, but always at least one character.
    #[boxed]
    pub async fn part(
        &self,
        text: &Text,
        offset: u64,
        limit: usize,
    ) -> Result<TextPart, HostError> {
        let window = (limit as u64).saturating_add(8);
        let bytes = match text.file() {
            None => text
                .inline()
                .bytes()
                .skip(offset as usize)
                .take(window as usize)
                .collect(),
            Some(file) => {
                let path = self.path(file);
                let read = move || {
                    let mut file = std::fs::File::open(&path)?;
                    let mut bytes = Vec::new();
                    file.seek(SeekFrom::Start(offset))?;
                    file.take(window).read_to_end(&mut bytes)?;
                    Ok(bytes)
                };
                let failed = HostError::io("read", &self.path(file));
                match blocking(move || read().map_err(failed)).await {
                    Err(HostError::Io { source, .. })
                        if source.kind() == std::io::ErrorKind::NotFound =>
                    {
                        let opening = if offset == 0 { text.inline() } else { "" };
                        return Ok(TextPart {
                            text: format!("{opening}{MISSING}"),
                            next_offset: None,
                        });
                    }
                    read => read?,
                }
            }
        };
        let starts_character =
            |index: &usize| bytes.get(*index).is_none_or(|byte| byte & 0xc0 != 0x80);
        let start = (0..).find(starts_character).unwrap_or_default();
        let end =
            (start + 1..=start.saturating_add(limit).min(bytes.len())).rfind(starts_character);
        let end = end
            .or_else(|| (start + 1..).find(starts_character))
            .unwrap_or_default()
            .min(bytes.len());
        let next = offset.saturating_add(end as u64);
        let part = String::from_utf8_lossy(&bytes[start..end]).into_owned();
        Ok(TextPart {
            text: part,
            next_offset: (next < text.bytes()).then_some(next),
        })
    }

    #[boxed]
    pub async fn is_missing(&self, text: &Text) -> bool {
        let Some(file) = text.file() else {
            return false;
        };
        tokio::fs::try_exists(self.path(file))
            .await
            .is_ok_and(|is_there| !is_there)
    }

    /// Checks that a text's file is there, and is the one that its event names.
    #[boxed]
    pub async fn is_intact(&self, text: &Text) -> bool {
        let Some(file) = text.file() else { return true };
        self.whole(text)
            .await
            .is_ok_and(|whole| digest(&[&whole]) == file.sha256)
    }

    /// The name comes from the database, so only hexadecimal digits of it are trusted with a path.
    fn path(&self, file: &TextFile) -> PathBuf {
        let name: String = file
            .sha256
            .chars()
            .filter(char::is_ascii_hexdigit)
            .collect();
        self.folder
            .join(name.get(..2).unwrap_or_default())
            .join(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn parts_join_to_the_whole_and_split_no_character() {
        let folder = tempfile::tempdir().unwrap();
        let texts = Texts::new(folder.path().into());
        for (whole, limit) in [
            ("a界🚀".repeat(5000), 4099),
            ("a界🚀".repeat(3), 1),
            (String::new(), 9),
        ] {
            let text = texts.keep(whole.clone()).await.unwrap();
            assert_eq!(text.file().is_some(), whole.len() > Text::INLINE_LIMIT);
            let mut joined = String::new();
            let mut offset = Some(0);
            while let Some(from) = offset {
                let part = texts.part(&text, from, limit).await.unwrap();
                joined = joined + &part.text;
                offset = part.next_offset;
            }
            assert_eq!(joined, whole);
            assert_eq!(
                texts.part(&text, 1 << 40, 9).await.unwrap(),
                TextPart {
                    text: String::new(),
                    next_offset: None
                }
            );
        }
    }

    #[tokio::test]
    async fn an_edited_file_is_not_intact() {
        let folder = tempfile::tempdir().unwrap();
        let texts = Texts::new(folder.path().into());
        let text = texts.keep("x".repeat(20_000)).await.unwrap();
        assert!(texts.is_intact(&text).await);
        std::fs::write(texts.path(text.file().unwrap()), "y".repeat(20_000)).unwrap();
        assert!(!texts.is_intact(&text).await);
    }
}
