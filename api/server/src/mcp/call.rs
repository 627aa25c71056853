//! Holds a call to what its token may do, and runs it.

use std::time::Duration;

use async_graphql::{Request, Variables};
use flightdeck_core::flight::{find_flight, follow_flight};
use flightdeck_core::issue::find_issue;
use flightdeck_core::project_access::{find_site, own_conversation};
use flightdeck_domain::conversation::{Conversation, Purpose};
use flightdeck_domain::message::typed_recipient;
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{Code, Problem, headline};
use flightdeck_kernel::{Actor, Result};
use flightdeck_projections::Shared;
use flightdeck_schema::error::{explained, fault};
use flightdeck_team::own_role;
use futures::TryStreamExt;
use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::Handler;
use super::tool::{Audience, Parameter, Shape, Tool};

/// Many clients give up on a call after a minute.
const LONGEST_WAIT: u64 = 50;

pub(super) struct Session<'a> {
    handler: &'a Handler,
    /// Set for an agent's token.
    own: Option<Shared<Conversation>>,
    is_a_managers: bool,
    /// See [`super::CONTEXT`].
    context: Value,
}

fn is_a_role(conversation: &Conversation) -> bool {
    conversation.terms.purpose == Some(Purpose::Role)
}

fn not_found(what: &str, typed: &str) -> Problem {
    let message = format!(
        "there is no {what} `{}` that this token can see",
        headline(typed, 80)
    );
    Problem::new(
        Code::NotFound,
        message,
        "list or search them, and use an id from that.",
    )
}

impl<'a> Session<'a> {
    pub async fn open(handler: &'a Handler, context: Value) -> Result<Self> {
        let own = own_conversation(handler.app.log(), &handler.actor).await?;
        let role = if own.as_deref().is_some_and(|it| is_a_role(it)) {
            own_role(handler.app.log(), &handler.actor).await?
        } else {
            None
        };
        Ok(Self {
            own,
            is_a_managers: role.is_some_and(|role| role.is_manager()),
            handler,
            context,
        })
    }

    pub fn is_an_agents(&self) -> bool {
        self.own.is_some()
    }

    /// The API checks each operation too. This keeps a tool that it would refuse off the list.
    pub fn admit(&self, tool: &Tool) -> Result<()> {
        let refuse = |why: &str| {
            Err(Problem::new(
                Code::Forbidden,
                format!("`{}` is {why}", tool.name),
                "use a tool that is listed.",
            ))
        };
        let Some(own) = &self.own else {
            return match tool.audience {
                Audience::Agents | Audience::Crew | Audience::Roles | Audience::Manager => {
                    refuse("only for an agent that Flightdeck has started")
                }
                _ => self.handler.actor.grant.require(if tool.is_read_only() {
                    Scope::Read
                } else {
                    Scope::Operate
                }),
            };
        };
        let is_reviewer = own.terms.purpose == Some(Purpose::Review);
        match tool.audience {
            _ if own.terms.purpose == Some(Purpose::Study) => refuse("not for memory's curator"),
            Audience::Outside => refuse("not for an agent's token"),
            Audience::Memory | Audience::Inbox | Audience::Crew if is_reviewer => {
                refuse("not for a reviewer")
            }
            Audience::Team | Audience::Roles if !is_a_role(own) => {
                refuse("only for a role of a team")
            }
            Audience::Manager if !self.is_a_managers => refuse("only for a team's manager"),
            Audience::Inbox | Audience::Crew if own.flight.is_none() => {
                refuse("only for an agent in a Flight")
            }
            _ => Ok(()),
        }
    }

    pub async fn call(&self, tool: &Tool, arguments: Map<String, Value>) -> Result<Value> {
        self.admit(tool)?;
        let mut variables = tool.read(arguments)?;
        for parameter in tool.parameters {
            self.bind(parameter, &mut variables).await?;
            if parameter.is_required && !variables.contains_key(parameter.name) {
                return Err(tool.misused(format!("`{}` is missing", parameter.name)));
            }
        }
        if let (Some(seconds), Some(flight)) = (
            variables.get("wait").and_then(Value::as_u64),
            variables.get("flight"),
        ) {
            self.wait_for(flight.as_str().unwrap_or_default(), seconds)
                .await?;
        }
        let sought = variables
            .get("id")
            .or(variables.get("attempt"))
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned();
        variables.extend(
            ["idempotencyKey", "environment"].map(|name| (name.into(), self.context[name].clone())),
        );

        let request = Request::new(tool.operation)
            .variables(Variables::from_json(variables.into()))
            .data(self.actor_for(tool));
        let mut response = self.handler.schema.execute(request).await;
        if let Some(error) = response.errors.pop() {
            return Err(problem_of(&json!(explained(error))["extensions"]));
        }
        let mut found = if let Value::Object(fields) = json!(response.data) {
            fields
        } else {
            Map::new()
        };
        found.retain(|_, value| !value.is_null());
        if found.is_empty() {
            Err(not_found("id", &sought))
        } else {
            Ok(found.into())
        }
    }

    /// In the API an agent reads no Flight or issue, since those lead to other agents' conversations. These
    /// operations select nothing of that, and [`Self::bind`] has held them to its project, so they run as a reader's.
    fn actor_for(&self, tool: &Tool) -> Actor {
        let actor = self.handler.actor.clone();
        match self.is_an_agents() && tool.audience == Audience::Everyone && tool.is_read_only() {
            true => Actor {
                grant: Grant::Scope(Scope::Read),
                ..actor
            },
            false => actor,
        }
    }

    async fn bind(&self, parameter: &Parameter, variables: &mut Map<String, Value>) -> Result<()> {
        let app = &self.handler.app;
        let name = parameter.name.to_owned();
        let typed = variables
            .get(&name)
            .and_then(Value::as_str)
            .map(str::to_owned);
        let is_visible = |project| {
            self.own
                .as_ref()
                .is_none_or(|own| own.terms.project == project)
        };
        match (parameter.shape, typed) {
            (Shape::Project, typed) => {
                let typed = typed.or(self.context["project"]
                    .as_str()
                    .filter(|_| !self.is_an_agents())
                    .map(str::to_owned));
                if typed.is_some() || self.is_an_agents() {
                    let site = find_site(&app.core, &self.handler.actor, typed.as_deref()).await?;
                    // A launch takes its base from the very folder that was named.
                    let path = typed
                        .filter(|typed| typed.starts_with('/'))
                        .unwrap_or(site.folder.path);
                    let id = site.project.map(|id| id.to_string());
                    variables.insert(name, json!(id.as_ref().unwrap_or(&path)));
                    variables.extend([
                        ("projectId".into(), json!(id.unwrap_or_default())),
                        ("projectPath".into(), json!(path)),
                    ]);
                }
            }
            (Shape::Flight, None) => variables.extend(
                self.own
                    .as_ref()
                    .and_then(|own| own.flight.as_ref())
                    .map(|id| (name, json!(id))),
            ),
            (Shape::Flight, Some(typed)) => {
                let row = find_flight(app.log(), &typed)
                    .await?
                    .filter(|row| is_visible(row.flight().details.project.clone()));
                variables.insert(
                    name,
                    json!(row.ok_or_else(|| not_found("Flight", &typed))?.id),
                );
            }
            (Shape::Issue, Some(typed)) => {
                let row = find_issue(app.log(), &typed)
                    .await?
                    .filter(|row| is_visible(row.issue.card.project.clone()));
                variables.insert(
                    name,
                    json!(row.ok_or_else(|| not_found("issue", &typed))?.id),
                );
            }
            (Shape::Recipient, typed) => {
                let recipient = typed_recipient(typed.as_deref().unwrap_or("user"));
                let (kind, id) = recipient
                    .map_err(|hint| Problem::invalid("that is no recipient", format!("{hint}.")))?;
                variables.insert(name, json!([{ "kind": kind, "id": id }]));
            }
            _ => {}
        }
        Ok(())
    }

    /// Until it has settled, or an agent of it waits for an answer.
    async fn wait_for(&self, flight: &str, seconds: u64) -> Result<()> {
        let states = follow_flight(self.handler.app.log(), flight).await?;
        let mut at_rest = std::pin::pin!(states.try_filter(|row| std::future::ready(
            row.board().is_settled() || row.open_prompts() > 0
        )));
        let _ = tokio::time::timeout(
            Duration::from_secs(seconds.min(LONGEST_WAIT)),
            at_rest.try_next(),
        )
        .await;
        Ok(())
    }
}

fn problem_of(extensions: &Value) -> Problem {
    let text = |name: &str| extensions[name].as_str().unwrap_or_default();
    match Code::iter().find(|code| <&str>::from(code) == text("code")) {
        Some(code) => Problem::new(code, text("cause"), text("hint")),
        None => fault(text("cause")),
    }
}
