//! The fields that a task and its issue share, and their three-way merge.

use serde::{Deserialize, Serialize};

use crate::Text;

/// Gitea cuts a title at 255 columns and says nothing, so none is sent that it would cut.
const WIDEST_TITLE: usize = 250;

/// A title as both forges keep it. Both sides are compared in this form.
pub fn fitted(title: &str) -> Text {
    let words = title
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty());
    let line = Vec::from_iter(words).join(" ");
    let end_at = |most: usize| {
        let mut width = 0;
        line.find(|c: char| {
            width += if c.is_ascii() { 1 } else { 2 };
            width > most
        })
    };
    match end_at(WIDEST_TITLE).and(end_at(WIDEST_TITLE - 2)) {
        Some(end) => Text::short(format!("{}…", &line[..end])),
        None => Text::short(line),
    }
}

/// What a task and its issue both have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fields {
    pub title: Text,
    pub closed: bool,
    /// Sorted, with none twice.
    pub labels: Vec<Text>,
}

/// What a mirror keeps the same.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
#[graphql(name = "MirrorField")]
pub enum Field {
    /// The title.
    Title,
    /// Open or closed.
    State,
    /// The labels, as a set.
    Labels,
    /// The Flight's title, and the name of its milestone.
    Milestone,
}

/// One side of a mirror.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "MirrorSide")]
pub enum Side {
    /// Flightdeck.
    Local,
    /// The forge.
    Host,
}

impl Fields {
    pub fn new<'a>(title: &str, closed: bool, labels: impl IntoIterator<Item = &'a str>) -> Self {
        let mut labels: Vec<Text> = labels
            .into_iter()
            .map(|label| label.trim().into())
            .collect();
        labels.sort_by_key(|label| label.inline().to_lowercase());
        labels.dedup_by_key(|label| label.inline().to_lowercase());
        Self {
            title: fitted(title),
            closed,
            labels,
        }
    }

    /// A forge spells a label as it first met it, so letter case is no difference.
    fn agrees_on(&self, other: &Self, field: Field) -> bool {
        let lowered =
            |it: &Self| Vec::from_iter(it.labels.iter().map(|label| label.inline().to_lowercase()));
        match field {
            Field::Title | Field::Milestone => self.title == other.title,
            Field::State => self.closed == other.closed,
            Field::Labels => lowered(self) == lowered(other),
        }
    }

    pub fn differences(&self, other: &Self) -> Vec<Field> {
        Vec::from_iter(
            [Field::Title, Field::State, Field::Labels]
                .into_iter()
                .filter(|it| !self.agrees_on(other, *it)),
        )
    }

    pub fn take(&mut self, from: &Self, field: Field) {
        match field {
            Field::Title | Field::Milestone => self.title = from.title.clone(),
            Field::State => self.closed = from.closed,
            Field::Labels => self.labels = from.labels.clone(),
        }
    }

    pub fn show(&self, field: Field) -> Text {
        match field {
            Field::Title | Field::Milestone => self.title.clone(),
            Field::State => (if self.closed { "closed" } else { "open" }).into(),
            Field::Labels => {
                Text::short(Vec::from_iter(self.labels.iter().map(Text::inline)).join(", "))
            }
        }
    }
}

/// The fields after a merge, and those that both sides had changed.
#[derive(Debug, PartialEq)]
pub struct Merge {
    /// What both sides are to hold.
    pub fields: Fields,
    /// Those that both sides changed, each in its own way.
    pub conflicts: Vec<Field>,
}

impl Merge {
    /// `base` is what the two last agreed on. `sent` is a write of ours that may or may not have arrived: where it
    /// has, that is our echo and no change on the host.
    pub fn of(
        base: &Fields,
        sent: Option<&Fields>,
        local: &Fields,
        host: &Fields,
        newer: Side,
    ) -> Self {
        let mut fields = local.clone();
        let mut conflicts = Vec::new();
        for field in local.differences(host) {
            let is_blank = field == Field::Title && host.title.inline().is_empty();
            if is_blank
                || host.agrees_on(base, field)
                || sent.is_some_and(|sent| host.agrees_on(sent, field))
            {
                continue;
            }
            let is_conflict = !local.agrees_on(base, field);
            conflicts.extend(is_conflict.then_some(field));
            if !is_conflict || newer == Side::Host {
                fields.take(host, field);
            }
        }
        Self { fields, conflicts }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fields() -> impl Strategy<Value = Fields> {
        ("[abc]", any::<bool>(), prop::collection::vec("[xXy]", 0..3)).prop_map(
            |(title, closed, labels)| {
                Fields::new(&title, closed, labels.iter().map(String::as_str))
            },
        )
    }

    proptest! {
        #![proptest_config(flightdeck_mangling::seeded())]

        #[test]
        fn a_change_is_kept_or_else_it_is_the_loser_of_a_conflict(base in fields(), local in fields(), host in fields(), host_wins: bool) {
            let merge = Merge::of(&base, None, &local, &host, if host_wins { Side::Host } else { Side::Local });
            for (side, wins) in [(&local, !host_wins), (&host, host_wins)] {
                for field in side.differences(&base) {
                    prop_assert_eq!(merge.fields.agrees_on(side, field), wins || !merge.conflicts.contains(&field));
                }
            }
            let again = Merge::of(&host, None, &merge.fields, &host, Side::Host);
            prop_assert_eq!(again, Merge { fields: merge.fields, conflicts: vec![] });
        }

        #[test]
        fn a_title_that_was_fitted_stays_as_it_is(title in "[a界 \r\n]{0,400}") {
            let once = fitted(&title);
            prop_assert!(once.inline().chars().count() <= WIDEST_TITLE);
            prop_assert_eq!(fitted(once.inline()), once);
        }
    }

    #[test]
    fn an_edit_that_is_taken_back_is_not_undone_by_its_own_echo() {
        let [first, sent] = ["First", "Sent"].map(|title| Fields::new(title, false, []));
        let merge = Merge::of(&first, Some(&sent), &first, &sent, Side::Host);
        assert_eq!(
            merge,
            Merge {
                fields: first,
                conflicts: vec![]
            }
        );
    }
}
