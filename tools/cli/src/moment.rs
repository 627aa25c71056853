//! Times as people type them. One with no offset is in this machine's zone, and one that could mean two things is refused.

use chrono::{
    DateTime, Local, LocalResult, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc,
};
use cynic::InputObject;

use crate::schema;

const FORMS: &str =
    "write it as in `2026-03-01`, `2026-03-01 14:30`, `2026-03-01T14:30+01:00` or `2h ago`";

/// What a date alone stands for.
#[derive(Clone, Copy)]
enum Edge {
    Start,
    End,
}

fn span(typed: &str) -> Option<TimeDelta> {
    TimeDelta::from_std(humantime::parse_duration(typed.trim()).ok()?).ok()
}

fn read<Z: TimeZone>(typed: &str, edge: Edge, now: DateTime<Z>) -> Result<DateTime<Utc>, String> {
    let text = typed.trim().to_ascii_lowercase();
    if let Some(ago) = text.strip_suffix("ago") {
        return span(ago)
            .and_then(|ago| now.to_utc().checked_sub_signed(ago))
            .ok_or_else(|| format!("that is no length of time; {FORMS}"));
    }
    let day = match &*text {
        "now" => return Ok(now.to_utc()),
        "today" => Some(now.date_naive()),
        "yesterday" => now.date_naive().pred_opt(),
        // Fewer digits could be a day or a month.
        _ if !text.bytes().take(4).all(|byte| byte.is_ascii_digit()) => {
            return Err(format!("that could mean several things; {FORMS}"));
        }
        _ => NaiveDate::parse_from_str(&text, "%Y-%m-%d").ok(),
    };
    let text = text
        .replace(" utc", "z")
        .replacen('t', " ", 1)
        .replace('z', "+00:00");
    let forms = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"];
    if let Some(time) = forms
        .iter()
        .find_map(|form| DateTime::parse_from_str(&text, &format!("{form} %#z")).ok())
    {
        return Ok(time.to_utc());
    }
    let (local, back) = match (day, edge) {
        (Some(day), Edge::Start) => (Some(day.and_time(NaiveTime::MIN)), 0),
        (Some(day), Edge::End) => (day.succ_opt().map(|next| next.and_time(NaiveTime::MIN)), 1),
        (None, _) => (
            forms
                .iter()
                .find_map(|form| NaiveDateTime::parse_from_str(&text, form).ok()),
            0,
        ),
    };
    match now.timezone().from_local_datetime(&local.ok_or_else(|| format!("that is no time; {FORMS}"))?) {
        LocalResult::Single(time) => Ok(time.to_utc() - TimeDelta::microseconds(back)),
        _ => Err("the clocks changed then, so that time came twice or never; add its offset, as in `+01:00`".into()),
    }
}

/// A date is its first moment.
pub fn since(typed: &str) -> Result<DateTime<Utc>, String> {
    read(typed, Edge::Start, Local::now())
}

/// A date is its last moment.
pub fn until(typed: &str) -> Result<DateTime<Utc>, String> {
    read(typed, Edge::End, Local::now())
}

/// Also takes a length of time from now.
pub fn expiry(typed: &str) -> Result<DateTime<Utc>, String> {
    span(typed)
        .and_then(|span| Utc::now().checked_add_signed(span))
        .map_or_else(|| until(typed), Ok)
}

/// A point in the log's past, named by one of its fields.
#[derive(Clone, InputObject)]
pub struct AsOf {
    pub position: Option<String>,
    pub time: Option<DateTime<Utc>>,
}

/// A number is a position. A day that is not over stands for now.
pub fn as_of(typed: &str) -> Result<AsOf, String> {
    if let Ok(position) = typed.trim().parse::<u64>() {
        return Ok(AsOf {
            position: Some(position.to_string()),
            time: None,
        });
    }
    let start = since(typed)?;
    let end = until(typed)?;
    let now = Utc::now();
    Ok(AsOf {
        position: None,
        time: Some(if start <= now { end.min(now) } else { end }),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_people_type_it_or_refused() {
        let now = DateTime::parse_from_rfc3339("2026-03-10T12:00:00+02:00").unwrap();
        let at = |typed: &str, edge| {
            read(typed, edge, now).map(|time| time.format("%d %T%.f").to_string())
        };
        for (typed, expected) in [
            ("2026-03-01", "28 22:00:00"),
            ("2026-03-01 14:30", "01 12:30:00"),
            ("2026-03-01T14:30:05.250Z", "01 14:30:05.250"),
            ("2026-03-01 14:30 UTC", "01 14:30:00"),
            ("2026-03-01T14:30-05:00", "01 19:30:00"),
            (" 2026-03-01 14:30 +01", "01 13:30:00"),
            ("2h ago", "10 08:00:00"),
            ("1 day 30 minutes ago", "09 09:30:00"),
            ("Yesterday", "08 22:00:00"),
        ] {
            assert_eq!(at(typed, Edge::Start).as_deref(), Ok(expected), "{typed}");
        }
        assert_eq!(at("2026-03-01", Edge::End).unwrap(), "01 21:59:59.999999");
        for typed in [
            "03/04/2026",
            "01-02-03",
            "14:30",
            "2h",
            "2026-02-30",
            "2026-03-01 14:30 EST",
            "soon ago",
            "",
        ] {
            assert!(at(typed, Edge::Start).is_err(), "{typed}");
        }
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_day_never_ends_before_it_starts(text in mangled(&["2026-03-01", "2026-03-01 14:30 +02:00", "90d ago"])) {
            let now = DateTime::parse_from_rfc3339("2026-03-10T12:00:00+02:00").unwrap();
            if let (Ok(start), Ok(end)) = (read(&text, Edge::Start, now), read(&text, Edge::End, now)) {
                prop_assert!(start <= end);
            }
        }
    }
}
