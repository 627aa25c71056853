//! Every tool. Their names and arguments are promised, and their descriptions are kept short, since each is sent with
//! every call to a model.

mod inbox;
mod memory;
mod operating;
mod peers;
mod team;
mod work;

use super::tool::{Parameter, Shape, Tool};

pub(super) const TOOLS: &[Tool] = &[
    work::LIST_FLIGHTS,
    work::GET_FLIGHT,
    work::LIST_TASKS,
    work::LIST_ISSUES,
    work::GET_ISSUE,
    work::REPORT_PROGRESS,
    inbox::READ_INBOX,
    inbox::ASK,
    inbox::HAND_OFF,
    inbox::ESCALATE,
    inbox::REPLY,
    inbox::ACKNOWLEDGE,
    inbox::POST_MESSAGE,
    memory::SEARCH_MEMORY,
    memory::LIST_MEMORY,
    memory::READ_MEMORY,
    memory::REMEMBER,
    memory::LIST_NOTES,
    memory::READ_NOTE,
    memory::CREATE_NOTE,
    memory::UPDATE_NOTE,
    memory::LEAVE_FEEDBACK,
    team::LIST_ROLES,
    team::CALL_ROLE,
    team::WAIT_FOR_CALLS,
    team::READ_CALL,
    team::CANCEL_CALL,
    team::READ_CHAT,
    team::POST_TO_CHAT,
    team::DELIVER,
    team::LIST_DELIVERIES,
    team::RECORD_TASK,
    team::PROPOSE_TEAM,
    peers::LIST_MODELS,
    peers::PEER_START,
    peers::SUBAGENT_RUN,
    peers::PEER_ASK,
    peers::PEER_SEND,
    peers::PEER_UPDATES,
    peers::PEER_HISTORY,
    peers::PEER_INTERRUPT,
    peers::PEER_STOP,
    operating::TRACK_RECORD,
    operating::LAUNCH_FLIGHT,
    operating::COMPARE_ATTEMPTS,
    operating::READ_DIFF,
    operating::SEND_TO_ATTEMPT,
    operating::ANSWER_PERMISSION,
    operating::ACCEPT_ATTEMPT,
    operating::REJECT_ATTEMPT,
    operating::CANCEL_ATTEMPT,
    operating::LAND_ATTEMPT,
];

const fn needs(name: &'static str, shape: Shape, about: &'static str) -> Parameter {
    Parameter {
        name,
        about,
        shape,
        is_required: true,
    }
}

const fn takes(name: &'static str, shape: Shape, about: &'static str) -> Parameter {
    Parameter {
        name,
        about,
        shape,
        is_required: false,
    }
}

const ABOUT_A_PROJECT: &str = "A project's id, or the absolute path of a folder in it. Over stdio, the default is the current one";
const PROJECT: Parameter = needs("project", Shape::Project, ABOUT_A_PROJECT);
const ANY_PROJECT: Parameter = takes("project", Shape::Project, ABOUT_A_PROJECT);
const FLIGHT: Parameter = needs(
    "flight",
    Shape::Flight,
    "Such as F-3M8X. For an agent in a Flight, the default is its own",
);
const AFTER: Parameter = takes("after", Shape::Text, "The endCursor of the page before");

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use async_graphql::Response;
    use async_graphql::extensions::{Extension, ExtensionContext, ExtensionFactory, NextExecute};

    use super::TOOLS;

    /// Lets a request through validation, and then runs none of it.
    struct OnlyValidates;

    impl ExtensionFactory for OnlyValidates {
        fn create(&self) -> Arc<dyn Extension> {
            Arc::new(Self)
        }
    }

    #[async_trait::async_trait]
    impl Extension for OnlyValidates {
        async fn execute(
            &self,
            _: &ExtensionContext<'_>,
            _: Option<&str>,
            _: NextExecute<'_>,
        ) -> Response {
            Response::default()
        }
    }

    #[tokio::test]
    async fn every_tools_operation_fits_the_schema() {
        let schema = crate::graphql::builder().extension(OnlyValidates).finish();
        for tool in TOOLS {
            assert_eq!(
                schema.execute(tool.operation).await.errors,
                [],
                "{}",
                tool.name
            );
        }
        assert!(
            schema
                .execute("{ flights { nodes { titel } } }")
                .await
                .is_err()
        );
    }
}
