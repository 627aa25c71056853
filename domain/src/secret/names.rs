//! Secrets that are known by the name under which they are kept.

use super::shapes;

const ANY_WORD: [&str; 5] = ["CREDENTIAL", "CREDENTIALS", "KEY", "KEYS", "SECRETS"];
const LAST_WORDS: [&str; 3] = ["PASS", "PAT", "PWD"];
/// As in `PGPASSWORD` and `OPENAI_APIKEY`.
const WORD_ENDINGS: [&str; 9] = [
    "ACCESSKEY",
    "APIKEY",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PRIVATEKEY",
    "SECRET",
    "SECRETKEY",
    "TOKEN",
];
/// A name that ends so says where a secret is, or what it is like.
const ABOUT_A_SECRET: [&str; 9] = [
    "DIR", "ENDPOINT", "FILE", "HEADER", "NAME", "PATH", "TYPE", "URI", "URL",
];
const PUBLIC: [&str; 2] = ["PUBLIC", "PUBLISHABLE"];

/// In capitals. `apiKey` and `api-key` have the same.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        spaced
            .extend((letter.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(if letter.is_alphanumeric() {
            letter
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_uppercase).collect()
}

/// Whether a variable's name, or a key in a file, says that it holds a secret.
pub fn names_a_secret(name: &str) -> bool {
    let words = words_of(name);
    let last = words.last().map_or("", String::as_str);
    let says_so = |word: &String| {
        ANY_WORD.contains(&&**word) || WORD_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    let is_public = words.iter().any(|word| PUBLIC.contains(&&**word));
    (words.iter().any(says_so) || (LAST_WORDS.contains(&last) && name != "PWD"))
        && !ABOUT_A_SECRET.contains(&last)
        && !is_public
}

/// Local servers take words such as `ollama` for a key, and some variables name the file that holds one. Masking those
/// would mangle ordinary text, and hide nothing.
pub fn is_worth_hiding(value: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| value.as_bytes().iter().any(kind);
    let shortest = match (has(u8::is_ascii_digit), has(|byte| !byte.is_ascii_digit())) {
        (true, true) => 8,
        (true, false) => 12,
        (false, _) => 16,
    };
    let is_base64 = value.len() >= 32
        && has(u8::is_ascii_uppercase)
        && !has(|byte| !byte.is_ascii_alphanumeric() && !b"+/=".contains(byte))
        && value.matches('/').count() <= 4;
    let capitals = value.to_uppercase().replace(['-', '_'], "");
    let is_placeholder = (capitals.starts_with("YOUR") && capitals.ends_with("HERE"))
        || capitals.starts_with("CHANGEME");
    value.len() >= shortest && !is_placeholder && (!value.starts_with('/') || is_base64)
}

/// The value itself and each item of a list, if the name says so, and whatever in it has a secret's shape.
pub fn secrets_of_variable<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let mut found = Vec::from_iter(
        shapes::find(value.as_bytes())
            .into_iter()
            .filter_map(|span| value.get(span)),
    );
    if names_a_secret(name) {
        found.push(value.trim());
        found.extend(
            value
                .split(',')
                .map(str::trim)
                .filter(|_| value.contains(',')),
        );
    }
    // A connection string, such as `Server=db;Password=…`.
    let pairs = value
        .split(';')
        .filter(|_| value.contains(';'))
        .filter_map(|pair| pair.split_once('='));
    found.extend(
        pairs
            .filter(|(key, _)| names_a_secret(key) || key.eq_ignore_ascii_case("pwd"))
            .map(|(_, it)| it.trim()),
    );
    found.retain(|secret| is_worth_hiding(secret));
    found
}

/// Those of a file with a key and a value on each line, as dotenv, INI, TOML, YAML and indented JSON have.
pub fn secrets_in_settings(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let line = line
            .trim_start_matches(['\u{feff}', ' ', '\t', '-'])
            .trim_start_matches("export ");
        // The keys of `.npmrc` start with an address.
        let entry = if line.starts_with("//") {
            line.split_once('=')
        } else {
            line.split_once(['=', ':'])
        };
        let Some((key, value)) = entry
            .map(|(key, value)| (key.trim(), value.trim()))
            .filter(|it| !it.0.contains(' '))
        else {
            continue;
        };
        let mut values = Vec::new();
        match ['"', '\'']
            .into_iter()
            .find_map(|quote| Some((quote, value.strip_prefix(quote)?)))
        {
            Some((quote, rest)) => {
                match (
                    rest.rsplit_once(quote),
                    lines.clone().position(|it| it.trim_end().ends_with(quote)),
                ) {
                    (Some((quoted, _)), _) => values.push(quoted),
                    (None, Some(last)) if names_a_secret(key) => {
                        let more = lines
                            .by_ref()
                            .take(last + 1)
                            .map(|it| it.trim().trim_end_matches(quote));
                        values.extend(
                            [rest]
                                .into_iter()
                                .chain(more)
                                .filter(|it| !it.starts_with("-----")),
                        );
                    }
                    (None, _) => {}
                }
            }
            None => {
                let is_plain = |value: &&str| {
                    !value.contains('(') && (!value.contains(' ') || value.contains(';'))
                };
                values.extend(value.split(" #").next().map(str::trim_end).filter(is_plain));
            }
        }
        found.extend(
            values
                .into_iter()
                .filter(|it| !it.starts_with('$'))
                .flat_map(|it| secrets_of_variable(key, it)),
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_word_by_word() {
        let secret = "PGPASSWORD MYSQL_PWD GITHUB_PAT OPENAI_APIKEY SSH_PASSPHRASE API_KEYS clientSecret _authToken db.pass";
        secret
            .split(' ')
            .for_each(|name| assert!(names_a_secret(name), "{name}"));
        let plain = "PWD OLDPWD PATH KEYBOARD MAX_TOKENS TOKEN_URL SSH_KEY_FILE STRIPE_PUBLISHABLE_KEY PASS_THROUGH MONKEY";
        plain
            .split(' ')
            .for_each(|name| assert!(!names_a_secret(name), "{name}"));
    }

    #[test]
    fn a_key_that_starts_with_a_slash_is_no_path() {
        assert!(is_worth_hiding("/q7Lm2Xv9Rt4Kp1Zs8Wd3Hn6Bc0Yf5Gj+Ua2Ne4T"));
        assert!(
            !is_worth_hiding("/Users/someone/Library/Keys/project/Main2")
                && !is_worth_hiding("20270102")
        );
    }

    #[test]
    fn a_file_of_settings_gives_its_secrets_however_it_was_saved() {
        let text = "\u{feff}export A_SECRET=dummy-0001 # old\r\nMODE=development\r\n  \"apiKey\": \"dummy 0002\",\n\
            password: 'dummy-0003'\nDB=postgres://app:dummy-0004@db/app\n//registry.test/:_authToken=dummy-0005\n\
            TOKEN=${FROM_ELSEWHERE_1}\nThe password is: argon2id hashed\nkey = read_key(\"file-0006\")\n";
        assert_eq!(
            secrets_in_settings(text),
            [
                "dummy-0001",
                "dummy 0002",
                "dummy-0003",
                "dummy-0004",
                "dummy-0005"
            ]
        );
        let text = "SIGNING_SECRET=\"dummy-0001\ndummy-0002\"\nCONN=Server=db;User Id=sa;Password=dummy-0003;\n\
            SECRET_KEY=YOURSECRETKEYGOESHERE\n";
        assert_eq!(
            secrets_in_settings(text),
            ["dummy-0001", "dummy-0002", "dummy-0003"]
        );
    }
}
