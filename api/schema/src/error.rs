//! How a [`Problem`] looks to a GraphQL client, and how async-graphql's own errors are made to look the same.

use async_graphql::{ErrorExtensionValues, ServerError};
use flightdeck_domain::{Code, Problem};

/// The message holds the hint too, because most clients show nothing else.
pub(crate) fn graphql_error(problem: Problem) -> async_graphql::Error {
    let cause = problem.message.inline();
    let hint = problem.hint.inline();
    let mut extensions = ErrorExtensionValues::default();
    extensions.set("code", problem.code.to_string());
    extensions.set("cause", cause);
    extensions.set("hint", hint);
    if let Some(remedy) = problem.remedy() {
        extensions.set("remedy", remedy);
    }
    async_graphql::Error {
        message: format!("{cause}\nhint: {hint}"),
        source: None,
        extensions: Some(extensions),
    }
}

/// An error about the request as a whole.
pub fn request_error(problem: Problem) -> ServerError {
    let async_graphql::Error {
        message,
        extensions,
        ..
    } = graphql_error(problem);
    ServerError {
        extensions,
        ..ServerError::new(message, None)
    }
}

pub fn bad_request(cause: impl Into<String>, hint: impl Into<String>) -> Problem {
    Problem::new(Code::BadRequest, cause, hint)
}

pub fn fault(cause: impl Into<String>) -> Problem {
    Problem::new(
        Code::Internal,
        cause,
        "this is a fault in Flightdeck. Please report it, with the server's log.",
    )
}

/// Gives a code and a hint to an error that has none.
pub fn explained(error: ServerError) -> ServerError {
    if error
        .extensions
        .as_ref()
        .is_some_and(|extensions| extensions.get("code").is_some())
    {
        return error;
    }
    let problem = match error.source::<Problem>() {
        Some(problem) => problem.clone(),
        None if blames_the_request(&error) => bad_request(
            without_value(&error.message),
            "correct the request. The schema can be browsed at /graphiql, or fetched by introspection.",
        ),
        None => fault(&error.message),
    };
    ServerError {
        locations: error.locations,
        path: error.path,
        ..request_error(problem)
    }
}

const WRONG_TYPE: &str = "Expected input type ";
const UNPARSABLE: &str = "Failed to parse ";

/// async-graphql's errors have no kind. Those of validation have no path, and those of coercion have set openings.
fn blames_the_request(error: &ServerError) -> bool {
    let from_coercion = [WRONG_TYPE, UNPARSABLE]
        .iter()
        .any(|opening| error.message.starts_with(opening));
    error.source.is_none() && (error.path.is_empty() || from_coercion)
}

/// A value of the wrong type is quoted whole. It may be the caller's environment, and clients print and log errors.
fn without_value(message: &str) -> String {
    let quoting = [(WRONG_TYPE, ", found "), (UNPARSABLE, ": invalid type: ")];
    let cut = quoting.iter().find_map(|(opening, quote)| {
        message
            .split_once(quote)
            .filter(|_| message.starts_with(opening))
    });
    cut.map_or_else(
        || message.to_owned(),
        |(kept, _)| format!("{kept}: the value has another type"),
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use async_graphql::{InputType, PathSegment, Pos, value};
    use serde_json::json;

    use super::*;

    fn in_a_field(error: ServerError) -> serde_json::Value {
        json!(explained(
            error.with_path(vec![PathSegment::Field("flight".into())])
        ))
    }

    #[test]
    fn a_problem_keeps_its_code_and_place_however_a_resolver_returns_it() {
        let problem = Problem::new(Code::NotFound, "no such Flight", "list them.");
        for error in [graphql_error(problem.clone()), problem.into()] {
            let expected = json!({
                "message": "no such Flight\nhint: list them.",
                "locations": [{ "line": 1, "column": 3 }],
                "path": ["flight"],
                "extensions": { "cause": "no such Flight", "code": "NOT_FOUND", "hint": "list them." },
            });
            assert_eq!(
                in_a_field(error.into_server_error(Pos { line: 1, column: 3 })),
                expected
            );
        }
    }

    #[test]
    fn a_resolvers_unexplained_error_is_our_fault() {
        for error in [
            std::fmt::Error.into(),
            async_graphql::Error::new("Data `Actor` does not exist."),
        ] {
            assert_eq!(
                in_a_field(error.into_server_error(Pos::default()))["extensions"]["code"],
                "INTERNAL"
            );
        }
    }

    #[test]
    fn a_value_that_cannot_be_coerced_is_not_quoted() {
        let given = || Some(value!({ "KEY": ["hunter2"] }));
        let errors = [
            Vec::<String>::parse(given())
                .unwrap_err()
                .into_server_error(Pos::default()),
            BTreeMap::<String, Vec<i32>>::parse(given())
                .unwrap_err()
                .into_server_error(Pos::default()),
        ];
        for error in errors {
            assert!(error.message.contains("hunter2"), "{error}");
            let told = in_a_field(error);
            assert_eq!(told["extensions"]["code"], "BAD_REQUEST");
            assert!(!told.to_string().contains("hunter2"), "{told}");
        }
    }
}
