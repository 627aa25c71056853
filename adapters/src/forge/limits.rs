//! Keeps to a forge's rate limits, as GitHub lays them down. Gitea has none, though a proxy in front of it may.

use flightdeck_domain::Backoff;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::http;

/// For a refusal that does not say how long to wait.
const AFTER_A_STRIKE: Backoff = Backoff {
    first: Duration::from_mins(1),
    longest: Duration::from_mins(64),
};

const LONGEST_WAIT: TimeDelta = TimeDelta::hours(1);

#[derive(Default)]
pub(super) struct Limits {
    pub quiet_until: Option<DateTime<Utc>>,
    /// Whether it has said that it has limits. Writes are then a second apart.
    pub are_on: bool,
    /// The refusals in a row that named no time.
    strikes: u32,
}

impl Limits {
    /// Whether this reply is a refusal for a rate limit. `said` is its message.
    pub fn note(
        &mut self,
        status: StatusCode,
        headers: &HeaderMap,
        said: &str,
        now: DateTime<Utc>,
    ) -> bool {
        let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
        let remaining = number("x-ratelimit-remaining");
        let asked = http::retry_after(headers);
        let is_hinted =
            asked.is_some() || remaining == Some(0) || said.to_lowercase().contains("rate limit");
        let is_refusal = status == StatusCode::TOO_MANY_REQUESTS
            || (status == StatusCode::FORBIDDEN && is_hinted);
        self.are_on |= remaining.is_some();

        // The reset is by its clock, which may not agree with ours.
        let its_now = headers
            .get("date")
            .and_then(|date| DateTime::parse_from_rfc2822(date.to_str().ok()?).ok());
        let reset = number("x-ratelimit-reset").filter(|_| remaining == Some(0));
        let reset = reset.and_then(|at| {
            Some(DateTime::from_timestamp(at, 0)? - its_now.map_or(now, |it| it.to_utc()))
        });
        let wait = match asked
            .filter(|_| is_refusal)
            .and_then(|asked| TimeDelta::from_std(asked).ok())
            .or(reset)
        {
            None if is_refusal => TimeDelta::from_std(AFTER_A_STRIKE.after(self.strikes)).ok(),
            wait => wait,
        };
        self.strikes = if is_refusal { self.strikes + 1 } else { 0 };
        let until = wait.map(|wait| now + wait.clamp(TimeDelta::seconds(1), LONGEST_WAIT));
        self.quiet_until = self.quiet_until.max(until);
        is_refusal
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(
        limits: &mut Limits,
        status: u16,
        headers: &[(&'static str, &str)],
        said: &str,
    ) -> (bool, Option<i64>) {
        let headers = headers
            .iter()
            .map(|&(name, value)| (name.try_into().unwrap(), value.try_into().unwrap()));
        let refused = limits.note(
            status.try_into().unwrap(),
            &headers.collect(),
            said,
            DateTime::UNIX_EPOCH,
        );
        (
            refused,
            limits.quiet_until.take().map(|until| until.timestamp()),
        )
    }

    #[test]
    fn retry_after_comes_first_then_the_reset_then_a_minute_that_doubles() {
        let limits = &mut Limits::default();
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "700")];
        assert_eq!(
            wait(limits, 403, &[spent[0], spent[1], ("retry-after", "7")], ""),
            (true, Some(7))
        );
        assert_eq!(
            wait(
                limits,
                429,
                &[
                    spent[0],
                    spent[1],
                    ("date", "Thu, 01 Jan 1970 00:10:00 GMT")
                ],
                ""
            ),
            (true, Some(100))
        );
        assert_eq!(wait(limits, 200, &spent, ""), (false, Some(700)));
        assert_eq!(
            wait(limits, 403, &[], "You have exceeded a secondary rate limit"),
            (true, Some(60))
        );
        assert_eq!(wait(limits, 429, &[], ""), (true, Some(120)));
        assert_eq!(
            wait(
                limits,
                403,
                &[("x-ratelimit-remaining", "9"), spent[1]],
                "Not accessible"
            ),
            (false, None)
        );
    }
}
