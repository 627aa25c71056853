//! An environment as the API takes it: a list of variables, which may be left out.

use std::borrow::Cow;

use async_graphql::registry::Registry;
use async_graphql::{InputObject, InputType, InputValueError, InputValueResult, Value};

use super::Environment;

/// An environment variable. It never enters the log, or the server's own logging.
#[derive(InputObject)]
struct VariableInput {
    /// Its name. Those that start with `FLIGHTDECK_`, or that would point git at another repository, are dropped.
    name: String,
    /// Its value.
    #[graphql(secret)]
    value: String,
}

type Variables = Option<Vec<VariableInput>>;

impl InputType for Environment {
    type RawValueType = Self;

    fn type_name() -> Cow<'static, str> {
        Variables::type_name()
    }

    fn qualified_type_name() -> String {
        Variables::qualified_type_name()
    }

    fn create_type_info(registry: &mut Registry) -> String {
        Variables::create_type_info(registry)
    }

    fn parse(value: Option<Value>) -> InputValueResult<Self> {
        let variables = Variables::parse(value).map_err(InputValueError::propagate)?;
        Ok(Self::inherited(
            variables
                .into_iter()
                .flatten()
                .map(|it| (it.name, it.value)),
        ))
    }

    /// It is never printed.
    fn to_value(&self) -> Value {
        Value::Null
    }

    fn as_raw_value(&self) -> Option<&Self> {
        Some(self)
    }
}
