//! MCP servers that agents may use: which definitions count, and which of a repository's own are trusted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One server that a conversation was given. Its definition may hold secrets, so the log has only its digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpGrant {
    pub name: String,
    pub digest: String,
}

/// Whose definition it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
pub enum McpScope {
    /// The user's, for every project.
    Global,
    /// The user's, for this project only.
    Local,
    /// The repository's. It runs only once it is trusted.
    Project,
}

/// All that the rules need to know of a definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpEntry {
    pub grant: McpGrant,
    pub scope: McpScope,
    pub disabled: bool,
}

/// Whether a new conversation gets a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
#[graphql(name = "McpStatus")]
pub enum McpStanding {
    /// It does.
    Active,
    /// Its definition switches it off.
    Disabled,
    /// It is the repository's, and nobody has trusted it.
    Untrusted,
    /// It is the repository's, and was edited after it was trusted.
    Changed,
    /// Another server of its name wins.
    Shadowed,
}

impl McpStanding {
    pub fn may_run(self) -> bool {
        matches!(self, Self::Active | Self::Shadowed)
    }

    pub fn needs_trust(self) -> bool {
        matches!(self, Self::Untrusted | Self::Changed)
    }
}

/// The digest that was trusted, for each of a repository's servers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpTrust(BTreeMap<String, String>);

impl McpTrust {
    pub fn covers(&self, grant: &McpGrant) -> bool {
        self.0.get(&grant.name) == Some(&grant.digest)
    }

    pub fn knows(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn give(&mut self, grant: McpGrant) {
        self.0.insert(grant.name, grant.digest);
    }

    pub(crate) fn withdraw(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Where each entry stands. Of those with one name, the last that may run wins, so a repository cannot displace
    /// or switch off a user's server without being trusted.
    pub fn standings(&self, entries: &[&McpEntry]) -> Vec<McpStanding> {
        let wins_over = |earlier: &McpEntry, later: &McpEntry| {
            later.grant.name == earlier.grant.name && self.standing_alone(later).may_run()
        };
        let standings =
            entries
                .iter()
                .enumerate()
                .map(|(index, entry)| match self.standing_alone(entry) {
                    McpStanding::Active
                        if entries[index + 1..]
                            .iter()
                            .any(|later| wins_over(entry, later)) =>
                    {
                        McpStanding::Shadowed
                    }
                    standing => standing,
                });
        standings.collect()
    }

    fn standing_alone(&self, entry: &McpEntry) -> McpStanding {
        if entry.disabled {
            McpStanding::Disabled
        } else if entry.scope != McpScope::Project || self.covers(&entry.grant) {
            McpStanding::Active
        } else if self.knows(&entry.grant.name) {
            McpStanding::Changed
        } else {
            McpStanding::Untrusted
        }
    }
}

#[cfg(test)]
mod tests {
    use super::McpStanding::*;
    use super::*;

    fn entry(scope: McpScope, digest: &str) -> McpEntry {
        McpEntry {
            grant: McpGrant {
                name: "docs".into(),
                digest: digest.into(),
            },
            scope,
            disabled: false,
        }
    }

    #[test]
    fn a_projects_server_wins_only_while_that_very_definition_is_trusted() {
        let own = entry(McpScope::Global, "a");
        let theirs = entry(McpScope::Project, "b");
        let mut trust = McpTrust::default();
        assert_eq!(trust.standings(&[&own, &theirs]), [Active, Untrusted]);
        trust.give(theirs.grant.clone());
        assert_eq!(trust.standings(&[&own, &theirs]), [Shadowed, Active]);
        assert_eq!(
            trust.standings(&[&own, &entry(McpScope::Project, "edited")]),
            [Active, Changed]
        );
        assert_eq!(
            trust.standings(&[
                &own,
                &McpEntry {
                    disabled: true,
                    ..theirs.clone()
                }
            ]),
            [Active, Disabled]
        );
        trust.withdraw("docs");
        assert_eq!(trust.standings(&[&own, &theirs]), [Active, Untrusted]);
    }
}
