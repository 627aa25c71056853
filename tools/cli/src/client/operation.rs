//! Operations as types, which `cynic` checks against the schema at compile time.
//!
//! Most operations descend through single fields to the one value that is wanted. The macros here write the structs of
//! that path, and the client gives only the value at its end. A selection with several fields is a struct of its own.

use std::collections::HashSet;
use std::marker::PhantomData;

use cynic::queries::{OperationType, build_executable_document};
use cynic::{QueryFragment, QueryVariables};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The variables of a query or a subscription, with what it selects. `Root` is the schema's type for its kind.
pub trait Operation<Root>: Serialize {
    type Reply: DeserializeOwned;

    fn request(&self) -> Request;
}

/// An operation without its types, as the transport takes it.
pub struct Request {
    pub(super) body: Value,
    /// How many single fields lie between the root's field and the value that is wanted.
    depth: usize,
}

impl Request {
    pub fn new<Root: QueryFragment, V: QueryVariables + Serialize>(
        kind: OperationType,
        variables: &V,
        depth: usize,
    ) -> Self {
        Self::erased(
            build_executable_document::<Root, V>(kind, None, HashSet::new(), None),
            json!(variables),
            depth,
        )
    }

    fn erased(document: String, mut variables: Value, depth: usize) -> Self {
        remove_nulls(&mut variables);
        Self {
            body: json!({ "query": document, "variables": variables }),
            depth,
        }
    }

    /// The value that is wanted, out of the root's `field`. It is null if anything on the way to it is.
    pub(super) fn wanted(&self, field: Value) -> Value {
        (0..self.depth).fold(field, |value, _| match value {
            Value::Object(fields) => fields.into_values().next().unwrap_or_default(),
            _ => Value::Null,
        })
    }
}

/// A `None` is left out, since some inputs take null to mean a reset.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

/// Any mutation whose reply is a `T`, with its input. Each input that [`mutations`] declares converts into one.
pub struct Mutation<T> {
    request: Request,
    /// The input's field for the idempotency key.
    key_field: &'static str,
    reply: PhantomData<T>,
}

impl<T> Mutation<T> {
    pub fn new(request: Request, key_field: &'static str) -> Self {
        Self {
            request,
            key_field,
            reply: PhantomData,
        }
    }

    /// Sends null for each of the input's `fields` that has no value, which resets it. [`input_field`] names them.
    pub fn resetting(mut self, fields: impl IntoIterator<Item = &'static str>) -> Self {
        if let Some(input) = self.request.body["variables"]["input"].as_object_mut() {
            fields
                .into_iter()
                .for_each(|field| _ = input.entry(field).or_insert(Value::Null));
        }
        self
    }

    pub(super) fn with_new_key(mut self) -> Request {
        self.request.body["variables"]["input"][self.key_field] =
            ulid::Ulid::new().to_string().into();
        self.request
    }
}

/// Declares a query: a struct of its variables, and then its path. `on` names the type that a field leads to.
///
/// ```text
/// query!(PlanQuery { id: Id } => flight(id: $id) on "Flight" { plan: Option<Plan> });
/// let plan = client.query(PlanQuery { id: id.into() }).await?;
/// ```
macro_rules! query {
    ($($declaration:tt)+) => { $crate::client::operation!(Query "Query" [] $($declaration)+); };
}

/// Declares a subscription, as [`query`] does a query.
macro_rules! subscription {
    ($($declaration:tt)+) => { $crate::client::operation!(Subscription "Subscription" [] $($declaration)+); };
}

/// Declares a query for `Client::pages`. It also has the variables `first` and `after`, and its path ends in `nodes`.
macro_rules! paged_query {
    ($name:ident { $($variable:ident: $type:ty),* } => $($path:tt)+) => {
        $crate::client::operation!(
            Query "Query" [derive(Default)]
            $name { $($variable: $type,)* first: Option<u32>, after: Option<String> } => $($path)+
        );
    };
}

/// Declares mutations, each with its input. Those before an arrow share the selection after it, which is either a
/// fragment on their payload, or the payload's name and one of its fields.
///
/// ```text
/// mutations! {
///     #[derive(cynic::InputObject)]
///     pause_sync(PauseSyncInput { sync_id: String, paused: bool }),
///     remove_sync(RemoveSyncInput { sync_id: String }) -> "SyncPayload" { sync: Shown };
/// }
/// let sync = client.mutate(RemoveSyncInput { sync_id }).await?;
/// ```
///
/// The caller writes the `derive`, since what that generates compiles only in the macro scope of the fields' names.
macro_rules! mutations {
    (#$derive:tt $($($field:ident($name:ident $fields:tt)),+ -> $payload:tt $({ $($path:tt)+ })?;)+) => {$(
        $(
            #$derive
            #[cynic(schema_module = "crate::schema")]
            struct $name $fields
        )+

        const _: () = {
            $crate::client::select!(payload $payload $($($path)+)?);
            $(const _: () = {
                #[derive(cynic::QueryVariables)]
                #[cynic(schema_module = "crate::schema")]
                struct Variables {
                    input: $name,
                }

                $crate::client::select!(level [Variables] Root "Mutation" $field(input: $input) Payload);

                impl From<$name> for $crate::client::Mutation<Selected> {
                    fn from(input: $name) -> Self {
                        let kind = cynic::queries::OperationType::Mutation;
                        let request = $crate::client::Request::new::<Root, _>(kind, &Variables { input }, DEPTH);
                        Self::new(request, $crate::client::input_field!($name.idempotencyKey))
                    }
                }
            };)+
        };
    )+};
}

/// The name of a field that the schema's input has, as in `input_field!(ConfigureAgentInput.baseUrl)`.
macro_rules! input_field {
    ($input:ident.$field:ident) => {
        <$crate::schema::__fields::$input::$field as cynic::schema::Field>::NAME
    };
}

/// Writes the variables of a query or a subscription, and makes them an [`Operation`].
macro_rules! operation {
    (
        $root:ident $type:tt [$($derive:meta)?]
        $vis:vis $name:ident { $($variable:ident: $rust:ty),* } => $($path:tt)+
    ) => {
        $(#[$derive])?
        #[derive(cynic::QueryVariables)]
        #[cynic(schema_module = "crate::schema")]
        $vis struct $name {
            $($variable: $rust),*
        }

        const _: () = {
            $crate::client::select!(path [$name] [Root Second Third Fourth Fifth] 0, $type $($path)+);

            impl $crate::client::Operation<$crate::schema::$root> for $name {
                type Reply = Selected;

                fn request(&self) -> $crate::client::Request {
                    $crate::client::Request::new::<Root, _>(cynic::queries::OperationType::$root, self, DEPTH)
                }
            }
        };
    };
}

/// Writes a fragment for each level of a path, named from a list. `Selected` is the type at the path's end, and
/// `DEPTH` is the depth of its [`Request`].
macro_rules! select {
    (payload $fragment:ident) => {
        type Payload = $fragment;
        type Selected = $fragment;
        const DEPTH: usize = 0;
    };
    (payload $type:tt $($path:tt)+) => {
        $crate::client::select!(path [] [Payload] 1, $type $($path)+);
    };
    (level [$($variables:ident)?] $this:ident $type:tt $field:ident $(($($arguments:tt)+))? $next:ident) => {
        #[allow(dead_code)]
        #[derive(cynic::QueryFragment)]
        #[cynic(schema_module = "crate::schema", graphql_type = $type, no_deserialize $(, variables = $variables)?)]
        struct $this {
            $(#[arguments($($arguments)+)])?
            $field: Option<$next>,
        }
    };
    (
        path $variables:tt [$this:ident $next:ident $($names:ident)*] $depth:expr,
        $type:tt $field:ident $(($($arguments:tt)+))? on $inner:tt { $($path:tt)+ }
    ) => {
        $crate::client::select!(level $variables $this $type $field $(($($arguments)+))? $next);
        $crate::client::select!(path $variables [$next $($names)*] $depth + 1, $inner $($path)+);
    };
    (
        path $variables:tt [$this:ident $($names:ident)*] $depth:expr,
        $type:tt nodes: Vec<$node:ty> $(, $more:ident: Vec<$item:ty>)?
    ) => {
        #[allow(dead_code)]
        #[derive(cynic::QueryFragment)]
        #[cynic(schema_module = "crate::schema", graphql_type = $type, no_deserialize)]
        struct $this {
            nodes: Vec<$node>,
            page_info: crate::client::PageInfo,
            $($more: Vec<$item>,)?
        }

        type Selected = $crate::client::Page<$node>;
        const DEPTH: usize = $depth - 1;
    };
    (
        path [$($variables:ident)?] [$this:ident $($names:ident)*] $depth:expr,
        $type:tt $field:ident $(($($arguments:tt)+))?: $($selected:tt)+
    ) => {
        // What the derive generates compiles only if the type's first token is from this macro, so it gets a prefix.
        #[allow(unused_imports)]
        mod caller {
            pub(super) use std::prelude::rust_2024::*;

            pub(super) use super::*;
        }

        #[allow(dead_code)]
        #[derive(cynic::QueryFragment)]
        #[cynic(schema_module = "crate::schema", graphql_type = $type, no_deserialize $(, variables = $variables)?)]
        struct $this {
            $(#[arguments($($arguments)+)])?
            $field: caller::$($selected)+,
        }

        type Selected = $($selected)+;
        const DEPTH: usize = $depth;
    };
}

pub(crate) use {input_field, mutations, operation, paged_query, query, select, subscription};

#[cfg(test)]
mod tests {
    use super::*;

    mutations! {
        #[derive(cynic::InputObject)]
        set_profile(SetProfileInput {
            name: String, model: Option<String>, instructions: Option<String>, description: Option<String>,
        }) -> "ProfilePayload" { position: String };
    }

    fn set_model() -> Mutation<String> {
        SetProfileInput {
            name: "scout".into(),
            model: Some("small".into()),
            instructions: None,
            description: None,
        }
        .into()
    }

    #[test]
    fn a_field_with_no_value_is_left_out_unless_it_is_reset() {
        let reset = [
            input_field!(SetProfileInput.model),
            input_field!(SetProfileInput.instructions),
        ];
        let input = &set_model().resetting(reset).request.body["variables"]["input"];
        assert_eq!(
            input,
            &json!({ "name": "scout", "model": "small", "instructions": null })
        );
    }

    #[test]
    fn each_mutation_has_a_key_of_its_own() {
        let key = || set_model().with_new_key().body["variables"]["input"]["idempotencyKey"].take();
        assert!(key().is_string());
        assert_ne!(key(), key());
    }

    #[test]
    fn a_path_ends_in_null_if_anything_on_it_is_null() {
        let request = Request::erased(String::new(), json!({}), 2);
        assert_eq!(request.wanted(json!({ "entry": { "part": 7 } })), 7);
        assert_eq!(request.wanted(json!({ "entry": null })), Value::Null);
    }
}
