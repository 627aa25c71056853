//! Short names for models. Each stands for the newest of its family that the price table lists.

/// The provider, the alias, what an id has before its version, and what it may have after that.
const FAMILIES: [(&str, &str, &str, &[&str]); 10] = [
    ("anthropic", "haiku", "claude-haiku-", &[""]),
    ("anthropic", "sonnet", "claude-sonnet-", &[""]),
    ("anthropic", "opus", "claude-opus-", &[""]),
    ("anthropic", "fable", "claude-fable-", &[""]),
    ("minimax", "minimax", "MiniMax-M", &[""]),
    ("openai", "gpt", "gpt-", &["", "-sol"]),
    ("openai", "astra", "gpt-", &["-astra"]),
    ("openai", "mini", "gpt-", &["-mini", "-luna"]),
    ("openai", "codex", "gpt-", &["-codex"]),
    ("openai", "spark", "gpt-", &["-codex-spark"]),
];

pub fn is_alias_of(provider: &str, model: &str) -> bool {
    FAMILIES
        .iter()
        .any(|(memory_filter, alias, ..)| (*memory_filter, *alias) == (provider, model))
}

/// Each alias of `provider`, with the one of `ids` that it stands for.
pub fn aliases<'a>(provider: &str, ids: &[&'a str]) -> Vec<(&'static str, &'a str)> {
    let families = FAMILIES
        .iter()
        .filter(|(memory_filter, ..)| *memory_filter == provider);
    let newest = families.filter_map(|(_, alias, before, after)| {
        let version = |id: &str| {
            let rest = id.strip_prefix(before)?;
            let parts = after
                .iter()
                .rev()
                .find_map(|after| rest.strip_suffix(after))?
                .split(['-', '.']);
            // A part that is larger is a date.
            parts
                .map(|part| part.parse::<u8>().ok().filter(|part| *part < 30))
                .collect::<Option<Vec<_>>>()
        };
        Some((
            *alias,
            ids.iter()
                .filter_map(|id| Some((version(id)?, *id)))
                .max()?
                .1,
        ))
    });
    newest.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_alias_is_the_highest_version_of_its_own_family() {
        let ids = [
            "gpt-5.9-mini",
            "gpt-5.10-mini",
            "gpt-4o-mini",
            "gpt-35",
            "gpt-5",
            "gpt-6-2027-01-01",
            "gpt-6-pro",
        ];
        assert_eq!(
            super::aliases("openai", &ids),
            [("gpt", "gpt-5"), ("mini", "gpt-5.10-mini")]
        );
        let ids = ["gpt-5.5", "gpt-6.1-sol", "gpt-6-astra", "gpt-6.1-terra"];
        assert_eq!(
            super::aliases("openai", &ids),
            [("gpt", "gpt-6.1-sol"), ("astra", "gpt-6-astra")]
        );
    }
}
