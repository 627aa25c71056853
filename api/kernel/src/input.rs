//! A mutation's input, which its use case takes as it is.

use serde::{Serialize, Serializer};

/// Declares a mutation's input, with the field that every one of them has.
///
/// One that is `pub` is a use case's own. Its JSON form is what a retry is known by, and digests of that are stored, so
/// a field keeps its place and its name there.
#[macro_export]
macro_rules! input {
    ($(#[$doc:meta])* struct $name:ident { $($fields:tt)* }) => {
        $crate::input! { @declare [$(#[$doc])*] [] [] $name { $($fields)* } }
    };
    ($(#[$doc:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $crate::input! { @declare [#[derive(Default, serde::Serialize)] $(#[$doc])*] [pub] [#[serde(skip)]] $name { $($fields)* } }
    };
    (@declare [$($about:tt)*] [$($open:tt)*] [$($skip:tt)*] $name:ident { $($fields:tt)* }) => {
        #[derive(async_graphql::InputObject)]
        $($about)*
        $($open)* struct $name {
            $($fields)*
            /// Makes a retry safe: a repeat by the same token gets the first answer, and the same key with other
            /// input is `IDEMPOTENCY_CONFLICT`. A refusal is not remembered.
            $($skip)*
            $($open)* idempotency_key: Option<String>,
        }
    };
}

/// For a field that means the same whether it is left out or empty, so that a retry may have either.
pub fn or_default<T: Default + Serialize, S: Serializer>(
    field: &Option<T>,
    to: S,
) -> Result<S::Ok, S::Error> {
    field.as_ref().unwrap_or(&T::default()).serialize(to)
}
