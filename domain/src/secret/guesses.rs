//! Memory is told to every later agent, so it also refuses what only may be a secret.
//!
//! These guesses would mangle too much of a transcript or a diff.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::Problem;

/// What each shape is, and its pattern. With a group, that alone is the credential.
const SHAPES: [(&str, &str); 6] = [
    (
        "a private key",
        r"(?s)-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY.*?(?:END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-*|\z)",
    ),
    (
        "a private key",
        r"(?s)PuTTY-User-Key-File-\d.*|AGE-SECRET-KEY-1\w{20,}",
    ),
    (
        "an access token",
        r"\b(?:(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|fdk_|whsec_|AIza)[\w-]{20,}|(?:npm|hf)_[A-Za-z0-9]{30,}|AKIA[A-Z0-9]{16}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+)",
    ),
    ("a password in a URL", r"://[^\s/:@]*:([^\s/@]{4,})@"),
    (
        "a value for a key, token or password",
        r#"(?i)(?:api[ _-]?key|(?:access|secret|private)[ _-]?key|(?-i:[A-Z]_KEY)|token|secret|passw(?:or)?d|passphrase)["'`*]*[ \t]*(?::=|=>|[:=])[ \t"'`*]*([^\s"'`]{12,})"#,
    ),
    (
        "a value for a key, token or password",
        r#"(?i)(?:(?:api[ _-]?key|token|secret|passw(?:or)?d|passphrase)(?: is |[ \t]*[:=])|bearer )[ \t"'`]*([^\s"'`]*[a-z][^\s"'`]*\d[^\s"'`]*|\d[^\s"'`]*[a-z][^\s"'`]*)"#,
    ),
];
/// A value that a pattern only guesses at must be this long.
const SHORTEST: usize = 7;

static PATTERNS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    SHAPES.map(|(_, pattern)| Regex::new(pattern).expect("the patterns are constant"))
});

/// Values that say where a secret is, stand in for one, or only speak of one.
const HARMLESS: &str = r"(?x) ^(?:
    \$ (?: [({].* | [A-Z0-9_]+ | [a-z_]+ ) | [<{\[].* | [~.]?/[a-z0-9_./-]+ | (?:env|file|keyring|https?):.*
    | (?:process\.env|os\.environ).* | [A-Z]+(?:_[A-Z]+)+ | [a-z_]+(?:\.[a-z_]+)+ | [\w.:]+\(.* | [a-z]{2,4}\d+-[a-z]+ed
)[.,;)]*$";

static IS_HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(HARMLESS).expect("the pattern is constant"));

fn found_in(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let mut found = Vec::new();
    for (index, (pattern, (what, _))) in PATTERNS.iter().zip(SHAPES).enumerate() {
        let shortest = if index + 1 == SHAPES.len() {
            SHORTEST
        } else {
            0
        };
        let values = pattern.captures_iter(text).filter_map(|groups| {
            match (groups.get(0)?, groups.get(1)) {
                // A parser's "unexpected token".
                (whole, Some(_)) if text[..whole.start()].ends_with("xpected ") => None,
                (_, Some(value)) => (value.len() >= shortest
                    && !IS_HARMLESS.is_match(value.as_str()))
                .then_some(value),
                (whole, None) => Some(whole),
            }
        });
        found.extend(values.map(|value| (value.range(), what)));
    }
    found.extend(
        super::shapes::find(text.as_bytes())
            .into_iter()
            .map(|span| (span, "an access token")),
    );
    found.sort_by_key(|(range, _)| range.start);
    found
}

/// The refusal names the line, and never quotes it.
pub fn refuse(what: &str, text: &str) -> Result<(), Problem> {
    let Some((range, shape)) = found_in(text).into_iter().next() else {
        return Ok(());
    };
    let line = 1 + text[..range.start].matches('\n').count();
    Err(Problem::invalid(
        format!(
            "line {line} of the {what} holds what looks like {shape}, and memory keeps no credential"
        ),
        "say where it is kept instead, as in `env:NAME`. Nothing was written.",
    ))
}

pub fn masked(text: &str) -> String {
    let mut masked = String::new();
    let mut from = 0;
    for (range, _) in found_in(text) {
        if range.start >= from {
            masked += &text[from..range.start];
            masked += "[credential]";
        }
        from = from.max(range.end);
    }
    masked + &text[from..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_credentials_are_refused_and_masked() {
        let value = "Zq8".repeat(8);
        for shape in [
            "-----BEGIN OPENSSH PRIVATE KEY-----\n#\n-----END OPENSSH PRIVATE KEY-----",
            "-----BEGIN PRIVATE KEY-----\r\n#",
            "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n#",
            "-----BEGIN PRIVATE KEY-----\n#\nThen call load().",
            "PuTTY-User-Key-File-3: ssh-ed25519\n#\nLoad it with connect().",
            "STRIPE_KEY=#",
            "AWS_SECRET_ACCESS_KEY=/#",
            "DB_PASSWORD=$u#",
            "use sk-# here",
            "ghp_#",
            "postgres://app:#@db/app",
            "export STRIPE_API_KEY=#",
            "\"client_secret\": \"#\"",
            "**Password:** `#`",
            "the staging password is #.",
            "Authorization: Bearer #",
        ] {
            let text = format!("Notes\n{}", shape.replace('#', &value));
            let refusal = refuse("note", &text).expect_err(shape);
            assert!(
                refusal.to_string().starts_with("line 2 of")
                    && !format!("{refusal:?}").contains(&value)
            );
            assert!(
                !masked(&text).contains("Zq8") && refuse("note", &masked(&text)).is_ok(),
                "{}",
                masked(&text)
            );
        }
        assert!(refuse("note", "my password is hunter2").is_err());
    }

    #[test]
    fn talk_about_credentials_is_kept() {
        for text in [
            "The API key is in 1Password, and the token is rotated monthly",
            "password: ${DATABASE_PASSWORD}",
            "token = env:GITHUB_TOKEN, or api_key: YOUR_API_KEY_HERE",
            "secret: /run/secrets/signing",
            "let token = lexer.next_token();",
            "let token = self.current_token;",
            "The session token is base64-encoded, and the secret is sha256-hashed.",
            "Unexpected token: PunctuatorComma",
            "-----BEGIN PUBLIC KEY-----",
            "The task-runner-for-nightly-builds is at ssh://git@example.test:2222/app, and the token is utf8",
        ] {
            assert_eq!((refuse("note", text), masked(text)), (Ok(()), text.into()));
        }
    }
}
