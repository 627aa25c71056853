//! Turns text into terms. A change here changes the index, and so the version of the search projection.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// In bytes. The start of a hash still finds it.
const LONGEST_TERM: usize = 40;

/// In order. Negations are not among them, since they turn a lesson round.
const FUNCTION_WORDS: [&str; 50] = [
    "about", "an", "and", "are", "as", "at", "be", "been", "but", "by", "can", "do", "does", "for",
    "from", "had", "has", "have", "how", "if", "in", "into", "is", "it", "its", "me", "my", "of",
    "on", "or", "our", "so", "than", "that", "the", "their", "then", "there", "these", "they",
    "this", "to", "was", "we", "were", "what", "when", "which", "with", "you",
];

/// Scripts that put no space between words, and Korean, which joins particles to them.
fn is_unspaced(letter: char) -> bool {
    matches!(letter as u32,
        0x0e00..=0x0eff | 0x3040..=0x30ff | 0x3400..=0x9fff | 0xac00..=0xd7af | 0xf900..=0xfaff | 0x20000..=0x323af)
}

/// Unspaced text gives each pair of characters, and each character.
pub fn to_index(text: &str) -> Vec<String> {
    terms(text, true)
}

/// Unspaced text gives a character only if it stands alone.
pub fn to_seek(text: &str) -> Vec<String> {
    terms(text, false)
}

fn terms(text: &str, gives_characters: bool) -> Vec<String> {
    let plain: Vec<char> = match text.is_ascii() {
        true => text.chars().collect(),
        false => text
            .nfkd()
            .filter(|letter| !is_combining_mark(*letter))
            .nfc()
            .collect(),
    };
    let class = |letter: &char| letter.is_alphanumeric().then(|| is_unspaced(*letter));
    let stemmer = Stemmer::create(Algorithm::English);
    let mut terms = Vec::new();
    for run in plain.chunk_by(|a, b| class(a) == class(b)) {
        match class(&run[0]) {
            None => {}
            Some(true) => {
                terms.extend(run.windows(2).map(String::from_iter));
                terms.extend(
                    run.iter()
                        .filter(|_| gives_characters || run.len() == 1)
                        .map(char::to_string),
                );
            }
            Some(false) => terms.extend(
                with_humps(run)
                    .into_iter()
                    .filter_map(|word| term(word, &stemmer)),
            ),
        }
    }
    terms
}

/// A word, and its parts if it is in camel case.
fn with_humps(word: &[char]) -> Vec<&[char]> {
    let is_lower = |index: usize| word.get(index).is_some_and(|letter| letter.is_lowercase());
    // The `S` of `HTTPServer` starts a part. The `L` of `URLs` does not.
    let starts_part = |at: &usize| {
        word[*at].is_uppercase() && (is_lower(at - 1) || (is_lower(at + 1) && is_lower(at + 2)))
    };
    let mut all = vec![word];
    let mut start = 0;
    for end in (1..word.len()).filter(starts_part) {
        all.push(&word[std::mem::replace(&mut start, end)..end]);
    }
    all.extend((start > 0).then(|| &word[start..]));
    all
}

fn term(word: &[char], stemmer: &Stemmer) -> Option<String> {
    let mut term = String::new();
    for letter in word.iter().flat_map(|letter| letter.to_lowercase()) {
        // Unicode does not take these apart into a letter and an accent.
        match letter {
            'ß' => term.push_str("ss"),
            'æ' => term.push_str("ae"),
            'œ' => term.push_str("oe"),
            'ø' => term.push('o'),
            'ł' => term.push('l'),
            'đ' => term.push('d'),
            'ı' => term.push('i'),
            'ς' => term.push('σ'),
            letter => term.push(letter),
        }
    }
    term.truncate(term.floor_char_boundary(LONGEST_TERM));
    if word.len() < 2 || FUNCTION_WORDS.binary_search(&term.as_str()).is_ok() {
        return None;
    }
    Some(if term.bytes().all(|byte| byte.is_ascii_lowercase()) {
        stemmer.stem(&term).into_owned()
    } else {
        term
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn function_words_are_in_the_order_that_their_look_up_needs() {
        assert!(super::FUNCTION_WORDS.is_sorted());
    }
}
