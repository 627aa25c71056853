//! The rows that were last read or written, so that most look-ups need no database.
//!
//! It is never behind the database: the writer withdraws a row before the commit that changes it. That holds only while
//! no other server writes, so it is used only on the data folder's own SQLite file.

use std::any::Any;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use flightdeck_projections::{Saved, Shared, View};
use lru::LruCache;

use crate::mutex::lock;

const KEPT: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");

/// The cache of rows for readers.
#[derive(Clone)]
pub(super) struct Rows {
    is_used: bool,
    kept: Arc<Mutex<Kept>>,
}

struct Kept {
    rows: LruCache<(&'static str, String), Arc<dyn Any + Send + Sync>>,
    commits: u64,
    is_committing: bool,
}

/// How many commits there had been when a look-up missed.
pub(super) struct Miss(u64);

impl Rows {
    pub fn new(is_the_only_writer: bool) -> Self {
        let kept = Kept {
            rows: LruCache::new(KEPT),
            commits: 0,
            is_committing: false,
        };
        Self {
            is_used: is_the_only_writer,
            kept: Arc::new(Mutex::new(kept)),
        }
    }

    pub fn get<V: View>(&self, id: &str) -> Result<Shared<V>, Miss> {
        let mut kept = lock(&self.kept);
        let found = kept.rows.get(&(V::TABLE, id.to_owned())).cloned();
        found
            .and_then(|row| row.downcast().ok())
            .ok_or(Miss(kept.commits))
    }

    /// Keeps what was read after a miss, unless a commit may have changed it since.
    pub fn fill<V: View>(&self, Miss(commits): Miss, row: &Shared<V>) {
        let mut kept = lock(&self.kept);
        if self.is_used && !kept.is_committing && kept.commits == commits {
            kept.rows.put((V::TABLE, row.id.clone()), row.clone());
        }
    }

    /// For before a commit. `None` is one that may change any row.
    pub fn withdraw(&self, changed: Option<&[Saved]>) {
        let mut kept = lock(&self.kept);
        kept.is_committing = true;
        match changed {
            Some(changed) => changed
                .iter()
                .for_each(|it| _ = kept.rows.pop(&(it.table, it.id.clone()))),
            None => kept.rows.clear(),
        }
    }

    /// For after it.
    pub fn publish(&self, changed: Vec<Saved>) {
        let mut kept = lock(&self.kept);
        kept.commits += 1;
        kept.is_committing = false;
        if self.is_used {
            changed
                .into_iter()
                .for_each(|it| _ = kept.rows.put((it.table, it.id), it.row));
        }
    }

    /// For when the database is not as the writer left it.
    pub fn forget(&self) {
        self.withdraw(None);
        self.publish(Vec::new());
    }
}

#[cfg(test)]
mod tests {
    use flightdeck_projections::lookup::Alias;
    use flightdeck_projections::{EventStamp, Row};

    use super::*;

    fn alias(stream: &str) -> Shared<Alias> {
        let mark = EventStamp {
            position: Default::default(),
            correlation: Default::default(),
            at: Default::default(),
        };
        let view = Alias {
            stream: stream.into(),
        };
        Arc::new(Row {
            id: "name".into(),
            flight: None,
            version: 1,
            created: mark,
            updated: mark,
            view,
        })
    }

    fn known(rows: &Rows) -> Option<String> {
        rows.get::<Alias>("name").ok().map(|row| row.stream.clone())
    }

    fn miss(rows: &Rows) -> Miss {
        rows.get::<Alias>("name").err().unwrap()
    }

    #[test]
    fn a_row_that_was_read_before_a_commit_ended_is_not_kept() {
        let rows = Rows::new(true);
        let changed = vec![Saved::from(&alias("new"))];
        rows.fill(miss(&rows), &alias("old"));
        assert_eq!(known(&rows).unwrap(), "old");

        rows.withdraw(Some(&changed));
        let slow = miss(&rows);
        rows.fill(miss(&rows), &alias("old"));
        assert_eq!(known(&rows), None);

        rows.publish(changed);
        rows.fill(slow, &alias("old"));
        assert_eq!(known(&rows).unwrap(), "new");
    }

    #[test]
    fn nothing_is_kept_where_another_server_may_write() {
        let rows = Rows::new(false);
        rows.fill(miss(&rows), &alias("old"));
        rows.publish(vec![Saved::from(&alias("new"))]);
        assert_eq!(known(&rows), None);
    }
}
