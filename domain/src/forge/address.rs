//! Where a repository is on a forge, and whether a git remote leads there.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Problem, headline};

const GITHUB_API: &str = "https://api.github.com";
const GITEA_PATH: &str = "/api/v1";

/// The API that a forge speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ForgeKind {
    /// GitHub or GitHub Enterprise.
    Github,
    /// Gitea or Forgejo.
    Gitea,
}

/// One repository on one forge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub kind: ForgeKind,
    /// The root of the API, with no slash at its end.
    pub url: String,
    /// `OWNER/NAME`.
    pub repository: String,
}

/// What a git remote's URL says. It keeps none of the credentials that the URL may hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    host: String,
    /// The root of the site, if the remote is reached over HTTP.
    site: Option<String>,
    repository: String,
}

impl Remote {
    /// `None` for a folder, and for anything else that names no host and repository.
    pub fn read(url: &str) -> Option<Self> {
        let url = match url.split_once(':')? {
            (_, rest) if rest.starts_with("//") => Url::parse(url).ok()?,
            (host, _) if host.contains('/') => return None,
            (host, path) => {
                Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok()?
            }
        };
        let path = url.path().trim_end_matches('/');
        let (path, name) = path.strip_suffix(".git").unwrap_or(path).rsplit_once('/')?;
        let (prefix, owner) = path.rsplit_once('/')?;
        let site = url
            .scheme()
            .starts_with("http")
            .then(|| url.origin().ascii_serialization() + prefix);
        Some(Self {
            host: site_name(url.host_str()?),
            site,
            repository: format!("{owner}/{name}"),
        })
    }

    fn kind(&self) -> Option<ForgeKind> {
        let names = |words: &[&str]| {
            self.host
                .split(['.', '-'])
                .any(|part| words.contains(&part))
        };
        let gitea = names(&["gitea", "forgejo", "codeberg"]).then_some(ForgeKind::Gitea);
        names(&["github", "ghe"])
            .then_some(ForgeKind::Github)
            .or(gitea)
    }

    fn api(&self, kind: ForgeKind) -> String {
        let site = self
            .site
            .clone()
            .unwrap_or_else(|| format!("https://{}", self.host));
        match kind {
            ForgeKind::Github if self.host == "github.com" || self.host.ends_with(".ghe.com") => {
                format!("https://api.{}", self.host)
            }
            ForgeKind::Github => format!("{site}/api/v3"),
            ForgeKind::Gitea => site,
        }
    }
}

impl std::fmt::Display for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.host, self.repository)
    }
}

/// A forge may serve its pages, its API and SSH under three names.
fn site_name(host: &str) -> String {
    let host = host.to_ascii_lowercase();
    ["api.", "ssh.", "www."]
        .iter()
        .find_map(|part| host.strip_prefix(part))
        .unwrap_or(&host)
        .to_owned()
}

impl Address {
    /// What is not given is worked out from `origin`.
    pub fn new(
        kind: Option<ForgeKind>,
        url: Option<&str>,
        repository: Option<&str>,
        origin: Option<&Remote>,
    ) -> Result<Self, Problem> {
        let missing = |flag: &str| {
            let why = origin.map_or("there is no `origin` to tell it from".into(), |it| {
                format!("{it} does not tell")
            });
            Problem::invalid(
                format!("the forge's {flag} is not given, and {why}"),
                format!("pass `--{flag}`."),
            )
        };
        let by_url = url.and_then(|url| match url.trim_end_matches('/') {
            url if url.ends_with(GITEA_PATH) => Some(ForgeKind::Gitea),
            url if url.ends_with("/api/v3") || url == GITHUB_API => Some(ForgeKind::Github),
            _ => None,
        });
        let kind = kind
            .or(by_url)
            .or(origin.and_then(Remote::kind))
            .ok_or_else(|| missing("kind"))?;
        let url = match (url, origin) {
            (Some(url), _) => url.to_owned(),
            (None, Some(origin)) => origin.api(kind),
            (None, None) if kind == ForgeKind::Github => GITHUB_API.to_owned(),
            (None, None) => return Err(missing("url")),
        };
        let repository = repository
            .or(origin.map(|origin| &*origin.repository))
            .ok_or_else(|| missing("repository"))?;
        Ok(Self {
            kind,
            url: api_root(kind, &url)?,
            repository: checked_repository(repository)?,
        })
    }

    /// A name with no dot may be an alias of `~/.ssh/config`, which says nothing of the host.
    pub fn is_at(&self, remote: &Remote) -> bool {
        let Ok(url) = Url::parse(&self.url) else {
            return false;
        };
        let is_same_site = match remote
            .site
            .as_deref()
            .and_then(|site| Url::parse(site).ok())
        {
            Some(site) if site.port() != url.port() => false,
            None if !remote.host.contains('.') => true,
            _ => url.host_str().map(site_name).as_ref() == Some(&remote.host),
        };
        is_same_site && self.repository.eq_ignore_ascii_case(&remote.repository)
    }

    /// Names the repository whichever connection reaches it, as in `github.com/owner/name`.
    pub fn place(&self) -> String {
        let host = Url::parse(&self.url)
            .ok()
            .and_then(|url| url.host_str().map(site_name))
            .unwrap_or_default();
        format!("{host}/{}", self.repository.to_ascii_lowercase())
    }

    /// The root of a Gitea's pages.
    pub fn site(&self) -> &str {
        self.url.strip_suffix(GITEA_PATH).unwrap_or(&self.url)
    }
}

/// A refusal never quotes the URL, which may hold a token.
fn api_root(kind: ForgeKind, typed: &str) -> Result<String, Problem> {
    let hint = "write it as in `https://api.github.com` or `https://git.example.com/api/v1`.";
    let refuse = |why: &str| Problem::invalid(format!("the forge's URL {why}"), hint);
    let url =
        Url::parse(typed.trim()).map_err(|error| refuse(&format!("cannot be read: {error}")))?;
    if !["http", "https"].contains(&url.scheme()) || typed.len() > 1024 {
        return Err(refuse("is not `http` or `https`, or is over 1,024 bytes"));
    }
    if !url.username().is_empty()
        || url.password().is_some()
        || url.query().is_some()
        || url.fragment().is_some()
    {
        return Err(refuse(
            "holds a user, a password, a query or a fragment, which the log would keep",
        ));
    }
    Ok(match (kind, url.as_str().trim_end_matches('/')) {
        (ForgeKind::Github, "https://github.com") => GITHUB_API.to_owned(),
        (ForgeKind::Gitea, root) if !root.ends_with(GITEA_PATH) => format!("{root}{GITEA_PATH}"),
        (_, root) => root.to_owned(),
    })
}

fn checked_repository(typed: &str) -> Result<String, Problem> {
    let is_part = |part: &str| {
        let is_plain = part
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
        is_plain && part.len() <= 100 && part.bytes().any(|it| it != b'.')
    };
    let name = typed.trim();
    match name.strip_suffix(".git").unwrap_or(name).split_once('/') {
        Some((owner, name)) if is_part(owner) && is_part(name) => Ok(format!("{owner}/{name}")),
        _ => {
            // A URL in its place may hold a token.
            let shown = if typed.contains('@') {
                "that".into()
            } else {
                format!("`{}`", headline(typed, 80))
            };
            Err(Problem::invalid(
                format!("{shown} is not a repository's name"),
                "write `OWNER/NAME`.",
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ForgeKind::*;
    use super::*;

    fn from_origin(kind: Option<ForgeKind>, url: &str) -> Address {
        Address::new(kind, None, None, Remote::read(url).as_ref()).unwrap()
    }

    #[test]
    fn a_connection_follows_from_origin() {
        for (kind, origin, expected, api) in [
            (
                None,
                "git@github.com:o/r.git",
                Github,
                "https://api.github.com",
            ),
            (
                None,
                "ssh://git@ssh.github.com:443/o/r",
                Github,
                "https://api.github.com",
            ),
            (
                None,
                "https://me:secret@GitHub.com/o/r/",
                Github,
                "https://api.github.com",
            ),
            (
                None,
                "git@github.corp.test:o/r.git",
                Github,
                "https://github.corp.test/api/v3",
            ),
            (
                None,
                "https://corp.ghe.com/o/r",
                Github,
                "https://api.corp.ghe.com",
            ),
            (
                None,
                "https://codeberg.org/o/r.git",
                Gitea,
                "https://codeberg.org/api/v1",
            ),
            (
                Some(Gitea),
                "http://code.test:3000/git/o/r.git",
                Gitea,
                "http://code.test:3000/git/api/v1",
            ),
            (
                Some(Gitea),
                "ssh://git@code.test:2222/o/r.git",
                Gitea,
                "https://code.test/api/v1",
            ),
        ] {
            let address = from_origin(kind, origin);
            assert_eq!(
                address,
                Address {
                    kind: expected,
                    url: api.into(),
                    repository: "o/r".into()
                }
            );
            assert!(address.is_at(&Remote::read(origin).unwrap()), "{origin}");
        }
    }

    #[test]
    fn only_the_same_repository_on_the_same_site_matches() {
        let address = from_origin(None, "git@github.com:o/r.git");
        let matches = |url| Remote::read(url).is_some_and(|remote| address.is_at(&remote));
        assert!(matches("work:O/R.git"));
        for other in [
            "git@gitlab.com:o/r",
            "git@github.com:o/s",
            "https://github.com:8443/o/r",
            "/o/r",
            "./a:o/r",
        ] {
            assert!(!matches(other), "{other}");
        }
    }

    #[test]
    fn a_secret_in_an_address_is_refused_and_not_repeated() {
        for (url, repository) in [
            ("https://u:hush@x.test", "o/r"),
            ("https://x.test?t=hush", "o/r"),
            ("https://x.test", "https://hush@x.test/o/r"),
        ] {
            let refusal = Address::new(Some(Gitea), Some(url), Some(repository), None).unwrap_err();
            assert!(!format!("{refusal:?}").contains("hush"));
        }
        assert!(Address::new(Some(Github), None, Some("../r"), None).is_err());
    }
}
