//! The Rust types that stand for the schema's scalars.

use chrono::{DateTime, SecondsFormat, Utc};
use cynic::coercions::CoercesTo;
use cynic::schema::IsScalar;
use cynic::variables::VariableType;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::schema::variable::Variable;
use crate::schema::{self, Identifier, WholeNumber};
use crate::terminal::TerminalSafe;

/// A time that serialises as the server writes it, with six decimals.
#[derive(Clone, Copy, Deserialize)]
pub struct Timestamp(pub DateTime<Utc>);

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0
            .to_rfc3339_opts(SecondsFormat::Micros, true)
            .serialize(serializer)
    }
}

/// Lets a field of a reply or of an input have any of these types.
macro_rules! fields {
    ($($scalar:ty: $($rust:ty),+;)+) => {$($(
        impl IsScalar<$scalar> for $rust {
            type SchemaType = $scalar;
        }
    )+)+};
}

fields! {
    String: TerminalSafe;
    Identifier: String, TerminalSafe;
    WholeNumber: u8, u16, u32, u64, usize, i32, i64;
    schema::BigInt: String, u64;
    schema::Position: String, TerminalSafe;
    schema::Usd: String;
    schema::DateTime: DateTime<Utc>, Timestamp, TerminalSafe;
    schema::JSON: Value, Map<String, Value>;
}

/// Lets a variable have any of these types. An operation declares its variables, so each type stands for one scalar.
macro_rules! variables {
    ($($name:literal: $rust:ty as $scalar:ty;)+) => {$(
        impl CoercesTo<$scalar> for $rust {}

        impl Variable for $rust {
            const TYPE: VariableType = VariableType::Named($name);
        }
    )+};
}

variables! {
    "ID": Id as Identifier;
    "Int": u32 as WholeNumber;
    "BigInt": BigInt as schema::BigInt;
    "Position": Position as schema::Position;
    "DateTime": DateTime<Utc> as schema::DateTime;
}

/// A variable that names something, by its id or its short id.
#[derive(Default, Serialize)]
pub struct Id(String);

impl<T: Into<String>> From<T> for Id {
    fn from(id: T) -> Self {
        Self(id.into())
    }
}

/// A variable that holds a large number, in decimal.
#[derive(Serialize)]
pub struct BigInt(pub String);

/// A variable that holds a place in the log, in decimal.
#[derive(Serialize)]
pub struct Position(pub String);
