//! Resources. Each is what one tool gives, with its arguments in the address.

use flightdeck_domain::{Code, Problem, headline};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::tool::Tool;

const SCHEME: &str = "flightdeck://";

pub(super) struct Resource {
    /// A part in braces is the argument of that name.
    pub path: &'static str,
    tool: &'static str,
}

/// Of two that match an address, the first counts.
pub(super) const RESOURCES: &[Resource] = &[
    Resource {
        path: "flights",
        tool: "list_flights",
    },
    Resource {
        path: "flights/{flight}",
        tool: "get_flight",
    },
    Resource {
        path: "flights/{flight}/tasks",
        tool: "list_tasks",
    },
    Resource {
        path: "flights/{flight}/inbox",
        tool: "read_inbox",
    },
    Resource {
        path: "flights/{flight}/ranking",
        tool: "compare_attempts",
    },
    Resource {
        path: "issues",
        tool: "list_issues",
    },
    Resource {
        path: "issues/{issue}",
        tool: "get_issue",
    },
    Resource {
        path: "memory",
        tool: "list_memory",
    },
    Resource {
        path: "memory/{id}",
        tool: "read_memory",
    },
    Resource {
        path: "projects/{project}/flights",
        tool: "list_flights",
    },
    Resource {
        path: "projects/{project}/issues",
        tool: "list_issues",
    },
    Resource {
        path: "projects/{project}/memory",
        tool: "list_memory",
    },
    Resource {
        path: "projects/{project}/notes",
        tool: "list_notes",
    },
    Resource {
        path: "projects/{project}/notes/{id}",
        tool: "read_note",
    },
];

impl Resource {
    pub fn uri(&self) -> String {
        format!("{SCHEME}{}", self.path)
    }

    pub fn is_template(&self) -> bool {
        self.path.contains('{')
    }

    pub fn tool(&self) -> &'static Tool {
        Tool::named(self.tool)
            .expect("a resource names a tool, as the page that is generated from both shows")
    }

    fn arguments(&self, path: &str) -> Option<Map<String, Value>> {
        let parts = self.path.split('/');
        let mut arguments = Map::new();
        for (part, given) in parts.clone().zip(path.split('/')) {
            match part
                .strip_prefix('{')
                .and_then(|name| name.strip_suffix('}'))
            {
                Some(name) => drop(arguments.insert(
                    name.into(),
                    percent_decode_str(given).decode_utf8_lossy().into(),
                )),
                None if part == given => {}
                None => return None,
            }
        }
        (parts.count() == path.split('/').count()).then_some(arguments)
    }
}

pub(super) fn resolve(uri: &str) -> Result<(&'static Tool, Map<String, Value>), Problem> {
    let path = uri
        .strip_prefix(SCHEME)
        .unwrap_or_default()
        .trim_end_matches('/');
    RESOURCES
        .iter()
        .find_map(|it| Some((it.tool(), it.arguments(path)?)))
        .ok_or_else(|| {
            Problem::new(
                Code::NotFound,
                format!("there is no resource at `{}`", headline(uri, 200)),
                "list the resources and their templates.",
            )
        })
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_argument_comes_only_from_the_uri(path in mangled(&["flights/F-7K2Q", "flights"])) {
            for value in resolve(&format!("{SCHEME}{path}")).into_iter().flat_map(|(_, arguments)| arguments.into_values()) {
                prop_assert!(value.as_str().is_some_and(|value| value.len() <= 3 * path.len()));
            }
        }
    }
}
