//! Secrets that are known by their shape: a vendor's key, a private key, or the password in a URL.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// How each kind of key starts, and what follows. The formats are those of the gitleaks rule set.
const VENDORS: [(&str, &str); 24] = [
    ("A(?:KIA|SIA|BIA|CCA)", "[A-Z0-9]{16}"),
    ("AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    ("AIza", r"[\w-]{35}"),
    ("GOCSPX-", r"[\w-]{28}"),
    (r"SG\.", r"[\w-]{22}\.[\w-]{43}"),
    ("dapi", "[a-f0-9]{32}"),
    ("do[opr]_v1_", "[a-f0-9]{64}"),
    (r"dp\.pt\.", "[[:alnum:]]{43}"),
    ("gh[opsru]_", "[[:alnum:]]{36,}"),
    ("github_pat_", r"\w{82,}"),
    ("gl(?:pat|rt|dt)-", r"[\w-]{20,}"),
    ("hf_", "[[:alpha:]]{34}"),
    (r"hvs\.", r"[\w-]{90,}"),
    ("lin_api_", "[[:alnum:]]{40}"),
    ("npm_", "[[:alnum:]]{36}"),
    ("pplx-", "[[:alnum:]]{48}"),
    ("pypi-AgEIcHlwaS5vcmc", r"[\w-]{50,}"),
    ("shp(?:at|ca|pa|ss)_", "[[:xdigit:]]{32}"),
    ("sk-", "[[:alnum:]]{20}T3BlbkFJ[[:alnum:]]{20}"),
    ("sk-(?:ant|proj|svcacct|admin|or)-", r"[\w-]{32,}"),
    ("[sr]k_(?:live|test|prod)_", "[[:alnum:]]{16,}"),
    ("xapp-", r"\d-[\w-]{30,}"),
    ("xox[abeprs]-", r"\d[\w-]{20,}"),
    (r"hooks\.slack\.com/(?:services|workflows)/", r"[\w/]{40,}"),
];
/// The end may be missing, where output was cut. The body may be escaped, or lie in a diff.
const PRIVATE_KEY: &str = r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\+[nr]|[-+]|[\w-]+: [\w,.-]+)*[[:alnum:]+/]{40}[[:alnum:]+/=\s\\]*(?:-----END [A-Z ]*-----)?";
const URL_LOGIN: &str = r#"://([^\s/:@"'\\]*):([^\s/@"'\\<>{}\[\]$*`]{6,})@([\w\[][\w.-]*)"#;
/// A password that is one of these, with some digits, is a sample.
const SAMPLE_PASSWORDS: [&str; 5] = ["pass", "passwd", "password", "secret", "test"];
/// What manuals put where a key would be.
const PLACEHOLDERS: [&str; 4] = ["EXAMPLE", "XXXXXXXX", "xxxxxxxx", "00000000000"];
const LONGEST_OPENING: usize = 512;

fn compiled(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).unicode(false).build().ok()
}

static KEYS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(&format!(
        "{}|{PRIVATE_KEY}",
        VENDORS
            .map(|(start, rest)| format!("{start}{rest}"))
            .join("|")
    ))
});
static LOGINS: LazyLock<Option<Regex>> = LazyLock::new(|| compiled(URL_LOGIN));
static OPENINGS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(&format!(
        r"(?:\b(?:{})[\w./-]*|://[^\s/:@]*:[^\s/@]*)\z",
        VENDORS.map(|it| it.0).join("|")
    ))
});

/// Whether a word starts at `at`. One does after an escape, such as `\n`.
fn starts_a_word(text: &[u8], at: usize) -> bool {
    !matches!(text[..at], [.., last] if last.is_ascii_alphanumeric())
        || matches!(text[..at], [.., b'\\', _])
}

/// Where they are in `text`.
pub(super) fn find(text: &[u8]) -> Vec<Range<usize>> {
    let is_real = |span: &Range<usize>| {
        let found = String::from_utf8_lossy(&text[span.clone()]);
        !PLACEHOLDERS
            .iter()
            .any(|placeholder| found.contains(placeholder))
    };
    let keys = KEYS
        .iter()
        .flat_map(|keys| keys.find_iter(text))
        .map(|found| found.range())
        .filter(|span| {
            starts_a_word(text, span.start)
                && text
                    .get(span.end)
                    .is_none_or(|next| !next.is_ascii_alphanumeric())
        });
    let passwords = LOGINS
        .iter()
        .flat_map(|logins| logins.captures_iter(text))
        .filter_map(|login| {
            let password = login
                .get(2)
                .filter(|password| password.as_bytes() != &login[1])?;
            let is_a_word = password
                .as_bytes()
                .iter()
                .all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(byte));
            let word = String::from_utf8_lossy(password.as_bytes())
                .trim_end_matches(char::is_numeric)
                .to_lowercase();
            // These names are set aside for documentation.
            let domain = login[3]
                .rsplit(|byte| *byte == b'.')
                .take(2)
                .collect::<Vec<_>>();
            let is_sample = SAMPLE_PASSWORDS.contains(&&*word)
                || matches!(domain[..], [b"com" | b"net" | b"org", b"example"]);
            (!is_sample && (!is_a_word || password.len() >= 16)).then(|| password.range())
        });
    keys.chain(passwords).filter(is_real).collect()
}

/// How many bytes at the end of a piece of output may be the start of one, which the next piece completes.
pub fn unfinished_length(piece: &[u8]) -> usize {
    let end = &piece[piece.len().saturating_sub(LONGEST_OPENING)..];
    OPENINGS
        .as_ref()
        .and_then(|openings| openings.find(end))
        .map_or(0, |found| found.len())
}

/// The parts of a webhook's URL that may be all that lets a sender in: a login, and a long word in the path or the query.
pub fn secrets_in_address(url: &str) -> Vec<&str> {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (authority, rest) = after_scheme
        .split_once(['/', '?'])
        .unwrap_or((after_scheme, ""));
    let words = rest
        .split(['/', '?', '&', '=', '#'])
        .filter(|word| word.len() >= 12 && super::is_worth_hiding(word));
    let login = authority
        .rsplit_once('@')
        .and_then(|(login, _)| login.rsplit(':').next());
    login
        .filter(|login| super::is_worth_hiding(login))
        .into_iter()
        .chain(words)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<&str> {
        find(text.as_bytes())
            .into_iter()
            .map(|span| &text[span])
            .collect()
    }

    #[test]
    fn a_key_is_found_by_its_format_also_after_an_escape() {
        let body = "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF".repeat(2);
        let private = format!(
            "-----BEGIN RSA PRIVATE KEY-----\n{body}\n{body}==\n-----END RSA PRIVATE KEY-----"
        );
        for key in [
            format!("ghp_{}", &body[..36]),
            format!("AKIA{}", "Q7".repeat(8)),
            format!("sk-ant-api03-{body}"),
            private,
        ] {
            assert_eq!(found(&format!(r#"use "{key}", or\n{key}."#)), [&key, &key]);
        }
        assert_eq!(
            found("postgres://app:hunter2@db/app and redis://:p%40ssw0rd@[::1]"),
            ["hunter2", "p%40ssw0rd"]
        );
    }

    #[test]
    fn prose_code_and_placeholders_are_no_secrets() {
        for text in [
            "The password is argon2id hashed, and the task-proj-list-of-all-the-things-that-are-to-do is long",
            "AKIAIOSFODNN7EXAMPLE ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
            "postgres://user:password@host postgres://app1234:app1234@db https://me:${TOKEN_1}@host http://host:8080/a@b",
            "https://alice:s3cretpass@example.com/x mongodb://admin:password123@localhost",
            r#"if pem.starts_with("-----BEGIN PRIVATE KEY-----") { return parse_the_key_and_all_that_follows_it(pem) }"#,
        ] {
            assert_eq!(found(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn the_start_of_a_key_is_held_back_and_a_webhooks_token_is_found() {
        assert_eq!(
            [&b"it is ghp_aB3"[..], b"it is ghp_aB3\n", b"a task-list"].map(unfinished_length),
            [7, 0, 0]
        );
        assert_eq!(
            secrets_in_address("https://ci.test/hooks/flightdeck?token=dummy-0001-a1b2"),
            ["dummy-0001-a1b2"]
        );
    }
}
