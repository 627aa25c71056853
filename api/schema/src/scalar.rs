//! Numbers that travel as strings, because GraphQL's `Int` has 32 bits and JSON's numbers lose precision.

use async_graphql::{InputValueError, InputValueResult, Scalar, ScalarType, Value};
use chrono::{DateTime, SecondsFormat, Utc};
use flightdeck_domain::MicroUsd;

/// A JSON number is taken too, where it is exact.
fn whole_number(value: &Value) -> Result<i64, &'static str> {
    let number = match value {
        Value::String(digits) => digits.parse().ok(),
        Value::Number(number) => number.as_i64(),
        _ => None,
    };
    number
        .filter(|number| *number >= 0)
        .ok_or("expected a whole number from 0 up, such as \"42\"")
}

#[derive(Clone, Copy)]
pub struct Position(pub flightdeck_domain::Position);

/// A place in the log, as a decimal string. The first event is 1, and there are no gaps.
#[Scalar]
impl ScalarType for Position {
    fn parse(value: Value) -> InputValueResult<Self> {
        Ok(Self(flightdeck_domain::Position(whole_number(&value)?)))
    }

    fn to_value(&self) -> Value {
        self.0.to_string().into()
    }
}

#[derive(Clone, Copy, Default)]
pub struct BigInt(pub u64);

/// A whole number that may exceed 32 bits, as a decimal string.
#[Scalar]
impl ScalarType for BigInt {
    fn parse(value: Value) -> InputValueResult<Self> {
        Ok(Self(whole_number(&value)?.unsigned_abs()))
    }

    fn to_value(&self) -> Value {
        self.0.to_string().into()
    }
}

#[derive(Clone, Copy)]
pub struct Usd(pub MicroUsd);

/// US dollars, as a string with six decimals.
#[Scalar]
impl ScalarType for Usd {
    fn parse(value: Value) -> InputValueResult<Self> {
        let dollars = if let Value::String(text) = &value {
            text.parse().ok()
        } else {
            None
        };
        let refusal = || {
            InputValueError::custom(format!(
                "{value} is no amount of dollars with at most six decimals"
            ))
        };
        dollars
            .and_then(MicroUsd::exactly)
            .map(Self)
            .ok_or_else(refusal)
    }

    fn to_value(&self) -> Value {
        self.0.to_string().into()
    }
}

#[derive(Clone, Copy)]
pub struct Time(pub DateTime<Utc>);

/// A moment in RFC 3339. Those that the server sends are in UTC with six decimals, so they sort as text.
#[Scalar(name = "DateTime")]
impl ScalarType for Time {
    fn parse(value: Value) -> InputValueResult<Self> {
        let time = if let Value::String(text) = &value {
            DateTime::parse_from_rfc3339(text).ok()
        } else {
            None
        };
        Ok(Self(
            time.ok_or("expected a time with its offset, such as \"2026-01-31T09:30:00Z\"")?
                .to_utc(),
        ))
    }

    fn to_value(&self) -> Value {
        self.0.to_rfc3339_opts(SecondsFormat::Micros, true).into()
    }
}

/// A count as GraphQL's `Int`, which stops at its largest value.
pub fn int(count: impl TryInto<i32>) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
