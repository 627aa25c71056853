//! A GraphQL request, read the same way from a body, a query string or a WebSocket message.
//!
//! No refusal here quotes a variable or the document: either may hold the caller's environment.

use async_graphql::parser::parse_query;
use async_graphql::parser::types::{
    ExecutableDocument, OperationDefinition, OperationType, Selection,
};
use async_graphql::{Name, Request, ServerError, Variables, parser};
use flightdeck_domain::Problem;
use flightdeck_schema::error::{bad_request, request_error};
use serde_json::{Map, Value};

use super::nesting;

/// A request of the right shape, whose document has not been looked at.
pub(super) struct Parameters {
    query: String,
    operation_name: Option<String>,
    variables: Variables,
}

impl Parameters {
    pub fn from_body(body: &[u8]) -> Result<Self, Problem> {
        Self::from_json(parse_json("the body", body)?)
    }

    pub fn from_query_string(pairs: Vec<(String, String)>) -> Result<Self, Problem> {
        let fields = pairs
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| {
                let value = match name.as_str() {
                    "variables" | "extensions" => {
                        parse_json(&format!("`{name}`"), text.as_bytes())?
                    }
                    _ => Value::String(text),
                };
                Ok((name, value))
            });
        Self::from_json(Value::Object(fields.collect::<Result<_, Problem>>()?))
    }

    pub fn from_json(request: Value) -> Result<Self, Problem> {
        let mut fields = match request {
            Value::Object(fields) => fields,
            Value::Array(_) => return Err(misshapen("batches of requests are not supported")),
            _ => return Err(misshapen("the request is not a JSON object")),
        };
        let query = take::<String>(&mut fields, "query", "a string")?;
        let operation_name = take::<String>(&mut fields, "operationName", "a string")?;
        let variables = take::<Map<_, _>>(&mut fields, "variables", "an object")?;
        take::<Map<_, _>>(&mut fields, "extensions", "an object")?;
        Ok(Self {
            query: query.ok_or_else(|| misshapen("the request has no `query`"))?,
            operation_name: operation_name.filter(|name| !name.is_empty()),
            variables: Variables::from_json(Value::Object(variables.unwrap_or_default())),
        })
    }

    /// Parses the document, and picks the operation to run.
    pub fn into_operation(self) -> Result<Operation, Box<ServerError>> {
        nesting::check_text(&self.query).map_err(request_error)?;
        let document = parse_query(&self.query).map_err(syntax_error)?;
        nesting::check_expansion(&document).map_err(request_error)?;
        let (name, definition) =
            select(&document, self.operation_name.as_deref()).map_err(request_error)?;
        require_variables(definition, &self.variables).map_err(request_error)?;
        require_plain_root(definition).map_err(request_error)?;
        let name = name.cloned();
        let kind = definition.ty;

        let mut request = Request::new(self.query).variables(self.variables);
        request.operation_name = self.operation_name;
        request.set_parsed_query(document);
        Ok(Operation {
            kind,
            name,
            request,
        })
    }
}

pub(super) struct Operation {
    pub kind: OperationType,
    pub name: Option<Name>,
    pub request: Request,
}

fn misshapen(cause: impl Into<String>) -> Problem {
    bad_request(
        cause,
        r#"send one request, such as {"query": "{ __typename }", "variables": {}}."#,
    )
}

fn parse_json(what: &str, bytes: &[u8]) -> Result<Value, Problem> {
    serde_json::from_slice(bytes).map_err(|error| misshapen(format!("{what} is not JSON: {error}")))
}

fn take<T: serde::de::DeserializeOwned>(
    fields: &mut Map<String, Value>,
    name: &str,
    shape: &str,
) -> Result<Option<T>, Problem> {
    serde_json::from_value(fields.remove(name).unwrap_or_default())
        .map_err(|_| misshapen(format!("`{name}` is not {shape}")))
}

fn syntax_error(error: parser::Error) -> ServerError {
    let message = error.to_string();
    let cause = match &error {
        // The parser draws the line at fault, and then says what it expected.
        parser::Error::Syntax { start, .. } => {
            let expected = message
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches([' ', '=']);
            format!(
                "syntax error at line {}, column {}: {expected}",
                start.line, start.column
            )
        }
        _ => message,
    };
    let problem = bad_request(
        cause,
        "correct the query. The editor at /graphiql marks mistakes as you type.",
    );
    ServerError {
        locations: error.positions().collect(),
        ..request_error(problem)
    }
}

fn select<'a>(
    document: &'a ExecutableDocument,
    wanted: Option<&str>,
) -> Result<(Option<&'a Name>, &'a OperationDefinition), Problem> {
    let mut candidates = document
        .operations
        .iter()
        .filter(|(name, _)| wanted.is_none() || name.map(Name::as_str) == wanted);
    let hint = "set `operationName` to the name of an operation in the query.";
    match (candidates.next(), candidates.next()) {
        (Some((name, definition)), None) => Ok((name, &definition.node)),
        (Some(_), Some(_)) => Err(bad_request("the query has several operations", hint)),
        (None, _) => Err(bad_request(
            format!("no operation is named `{}`", wanted.unwrap_or_default()),
            hint,
        )),
    }
}

/// async-graphql misses a variable only on reaching its field, when a mutation's earlier fields have already run.
fn require_variables(operation: &OperationDefinition, given: &Variables) -> Result<(), Problem> {
    let mut definitions = operation
        .variable_definitions
        .iter()
        .map(|definition| &definition.node);
    match definitions.find(|variable| {
        variable.default_value().is_none() && !given.contains_key(&variable.name.node)
    }) {
        Some(missing) => Err(bad_request(
            format!(
                "the variable `${}` of type `{}` has no value",
                missing.name.node, missing.var_type.node
            ),
            "give it one in `variables`.",
        )),
        None => Ok(()),
    }
}

/// async-graphql skips a fragment at the root of a subscription, which would then complete without a word.
fn require_plain_root(operation: &OperationDefinition) -> Result<(), Problem> {
    let mut root = operation.selection_set.node.items.iter();
    if operation.ty == OperationType::Subscription
        && root.any(|it| !matches!(it.node, Selection::Field(_)))
    {
        return Err(bad_request(
            "a subscription cannot have a fragment at its root",
            "select its field directly.",
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(request: Value) -> Result<OperationType, String> {
        let parameters = Parameters::from_json(request).map_err(|problem| problem.to_string())?;
        parameters
            .into_operation()
            .map(|operation| operation.kind)
            .map_err(|error| error.message)
    }

    #[test]
    fn the_named_operation_decides_the_kind() {
        let named = |name| {
            read(json!({ "query": "query A { a } mutation B { b }", "operationName": name }))
        };
        assert_eq!(named("A"), Ok(OperationType::Query));
        assert_eq!(named("B"), Ok(OperationType::Mutation));
        assert!(
            named("C")
                .unwrap_err()
                .starts_with("no operation is named `C`")
        );
        assert!(
            named("")
                .unwrap_err()
                .starts_with("the query has several operations")
        );
    }

    #[test]
    fn a_variable_is_required_unless_it_is_nullable_or_has_a_default() {
        let query = "query($a: Int, $b: Int! = 1, $c: ID!) { a }";
        assert!(read(json!({ "query": query, "variables": { "c": "1" } })).is_ok());
        assert!(
            read(json!({ "query": query }))
                .unwrap_err()
                .starts_with("the variable `$c` of type `ID!`")
        );
    }

    #[test]
    fn only_a_subscription_may_not_have_a_fragment_at_its_root() {
        assert!(read(json!({ "query": "query { ... { a } }" })).is_ok());
        assert!(read(json!({ "query": "subscription { a { ... { b } } }" })).is_ok());
        assert!(read(json!({ "query": "subscription { ... { a } }" })).is_err());
    }

    #[test]
    fn a_refusal_quotes_neither_the_variables_nor_the_document() {
        let encoded_twice =
            read(json!({ "query": "{ a }", "variables": r#"{"KEY": "hunter2"}"# })).unwrap_err();
        assert_eq!(encoded_twice, "`variables` is not an object");
        let cut_short = read(json!({ "query": r#"{ a(key: "hunter2") "# })).unwrap_err();
        assert!(
            cut_short.starts_with("syntax error at line 1, column 21: expected "),
            "{cut_short}"
        );
        assert!(!cut_short.contains("hunter2"), "{cut_short}");
    }
}
