//! Caps on spending: what each covers, and when it warns, refuses and stops.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Code, FlightId, MicroUsd, Problem, Text, headline};

/// Days and months are those of UTC.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CapScope {
    Daily,
    Monthly,
    /// Each conversation by itself.
    Conversation,
    /// What is paid to one provider in a month.
    Provider(String),
    Flight(FlightId),
}

impl CapScope {
    /// A Flight's id is left as it was typed.
    pub fn parse(typed: &str) -> Result<Self, Problem> {
        match typed.split_once(':').unwrap_or((typed, "")) {
            ("daily", "") => Ok(Self::Daily),
            ("monthly", "") => Ok(Self::Monthly),
            ("conversation", "") => Ok(Self::Conversation),
            ("provider", name) if crate::agent::check_model(name).is_ok() => {
                Ok(Self::Provider(name.to_lowercase()))
            }
            ("flight", id) if !id.is_empty() => Ok(Self::Flight(id.into())),
            _ => Err(Problem::invalid(
                format!("`{}` is not the name of a cap", headline(typed, 80)),
                "use `daily`, `monthly`, `conversation`, `provider:NAME` or `flight:ID`.",
            )),
        }
    }

    pub fn covers(&self, provider: &str, flight: Option<&FlightId>) -> bool {
        match self {
            Self::Daily | Self::Monthly | Self::Conversation => true,
            Self::Provider(capped) => capped == provider,
            Self::Flight(capped) => Some(capped) == flight,
        }
    }
}

impl fmt::Display for CapScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Daily => f.write_str("daily"),
            Self::Monthly => f.write_str("monthly"),
            Self::Conversation => f.write_str("conversation"),
            Self::Provider(name) => write!(f, "provider:{name}"),
            Self::Flight(id) => write!(f, "flight:{id}"),
        }
    }
}

/// A limit on spending.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cap {
    pub scope: CapScope,
    pub limit: MicroUsd,
    /// The latest override, which may have expired.
    pub lifted: Option<Override>,
}

/// A person's leave to pass a cap for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub until: DateTime<Utc>,
    pub reason: Text,
}

/// How caps reserve money, and when they warn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    /// Held for each conversation that has a turn running or waiting.
    pub reservation: MicroUsd,
    pub warn_at_percent: u8,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            reservation: MicroUsd(250_000),
            warn_at_percent: 80,
        }
    }
}

/// Where spending stands against a cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
pub enum CapState {
    /// Below the threshold.
    Ok,
    /// At the threshold, or past it.
    Warning,
    /// No turn runs under it.
    Reached,
    /// It has been lifted for a time.
    Overridden,
}

/// A cap, and what has been spent under it at one moment.
#[derive(Clone, Debug)]
pub struct Gauge {
    pub cap: Cap,
    pub policy: Policy,
    pub spent: MicroUsd,
    pub now: DateTime<Utc>,
}

impl Gauge {
    pub fn state(&self) -> CapState {
        let threshold = u128::from(self.cap.limit.0) * u128::from(self.policy.warn_at_percent);
        match &self.cap.lifted {
            Some(lifted) if self.now < lifted.until => CapState::Overridden,
            _ if self.spent >= self.cap.limit => CapState::Reached,
            _ if u128::from(self.spent.0) * 100 >= threshold => CapState::Warning,
            _ => CapState::Ok,
        }
    }

    /// A conversation shares its cap with nobody, so nothing need be held for it.
    pub fn reserved_for(&self, turns: usize) -> MicroUsd {
        let each = if self.cap.scope == CapScope::Conversation {
            0
        } else {
            self.policy.reservation.0
        };
        MicroUsd(each.saturating_mul(turns as u64))
    }

    /// Whether there is room for `turns` in all: those under way, and those that are asked for.
    pub fn admit(&self, turns: usize) -> Result<(), Problem> {
        let needed = self.reserved_for(turns);
        match self.state() {
            CapState::Reached => Err(self.reached()),
            CapState::Ok | CapState::Warning
                if self.spent.0.saturating_add(needed.0) > self.cap.limit.0 =>
            {
                Err(self.refusal(format!(
                    "{self}, which leaves too little to reserve ${needed} for running and new turns"
                )))
            }
            _ => Ok(()),
        }
    }

    pub fn reached(&self) -> Problem {
        self.refusal(self.to_string())
    }

    fn refusal(&self, message: String) -> Problem {
        let scope = &self.cap.scope;
        let hint = format!(
            "raise it with `flightdeck cap set {scope} USD`, or run `flightdeck cap override {scope} --reason TEXT`. \
             Then try again, or resume what was stopped."
        );
        Problem::new(Code::CapReached, message, hint)
    }
}

impl fmt::Display for Gauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "${} of the `{}` cap of ${} is spent",
            self.spent, self.cap.scope, self.cap.limit
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gauge(spent: u64) -> Gauge {
        let cap = Cap {
            scope: CapScope::Daily,
            limit: MicroUsd(1_000_000),
            lifted: None,
        };
        Gauge {
            cap,
            policy: Policy::default(),
            spent: MicroUsd(spent),
            now: DateTime::UNIX_EPOCH,
        }
    }

    #[test]
    fn a_cap_warns_at_its_threshold_and_admits_only_what_it_can_reserve_for() {
        let states = [799_999, 800_000, 1_000_000].map(|spent| gauge(spent).state());
        assert_eq!(states, [CapState::Ok, CapState::Warning, CapState::Reached]);
        assert_eq!(
            [2, 3].map(|turns| gauge(500_000).admit(turns).is_ok()),
            [true, false]
        );
    }

    #[test]
    fn an_override_ends_when_it_expires() {
        let mut gauge = gauge(2_000_000);
        let until = gauge.now + chrono::TimeDelta::hours(1);
        gauge.cap.lifted = Some(Override {
            until,
            reason: "release day".into(),
        });
        assert_eq!(gauge.admit(9), Ok(()));
        gauge.now = until;
        assert_eq!(gauge.admit(1).unwrap_err().code, Code::CapReached);
    }
}
