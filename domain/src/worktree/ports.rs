//! Port ranges, so that two attempts that each start a server do not want the same port.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Code, Problem};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PortRange {
    pub first: u16,
    pub last: u16,
}

/// The ports from `first` up, in ranges of `size`.
#[derive(Clone, Copy, Debug)]
pub struct PortPool {
    pub first: u16,
    pub size: u16,
}

impl PortPool {
    /// The lowest range that overlaps none of `taken`, which may date from other settings.
    pub fn allocate(self, taken: &BTreeSet<PortRange>) -> Result<PortRange, Problem> {
        let size = self.size.max(1);
        let starts = (self.first..=u16::MAX).step_by(size.into());
        let mut ranges = starts.filter_map(|first| {
            Some(PortRange {
                first,
                last: first.checked_add(size - 1)?,
            })
        });
        let free = ranges.find(|range| {
            taken
                .iter()
                .all(|held| held.last < range.first || range.last < held.first)
        });
        free.ok_or_else(|| {
            let hint = "accept, reject or cancel some attempts, or lower the `first_port` setting.";
            Problem::new(Code::NoFreePorts, "every port range is in use", hint)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_free_range_is_given() {
        let taken = BTreeSet::from([
            PortRange {
                first: 100,
                last: 109,
            },
            PortRange {
                first: 115,
                last: 120,
            },
        ]);
        assert_eq!(
            PortPool {
                first: 100,
                size: 10
            }
            .allocate(&taken),
            Ok(PortRange {
                first: 130,
                last: 139
            })
        );
    }

    #[test]
    fn a_range_never_runs_past_the_last_port() {
        let taken = BTreeSet::from([PortRange {
            first: 65520,
            last: 65529,
        }]);
        assert_eq!(
            PortPool {
                first: 65520,
                size: 10
            }
            .allocate(&taken)
            .unwrap_err()
            .code,
            Code::NoFreePorts
        );
    }
}
