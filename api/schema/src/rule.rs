//! Rules, which answer agents' requests.

use async_graphql::{Context, Enum, ID, Object};
use flightdeck_core::project::project_with_path;
use flightdeck_core::rule::{RuleScope, name_of_scope, rules};
use flightdeck_domain::rule;
use flightdeck_domain::rule::Allowance;
use flightdeck_projections::Shared;

use crate::{Result, app, reader};

/// What a rule is about.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum RuleKind {
    /// Commands that go ahead unasked.
    Command,
    /// A host that the sandbox may reach.
    Host,
}

pub struct Rule(pub Shared<rule::Rule>);

/// A standing answer to requests.
#[Object]
impl Rule {
    /// Its id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// What it is about.
    async fn kind(&self) -> RuleKind {
        if let Allowance::Host { .. } = self.0.terms.allows {
            RuleKind::Host
        } else {
            RuleKind::Command
        }
    }

    /// The host, or the command's words. Those end in `…` if more may follow.
    async fn allows(&self) -> String {
        self.0.terms.allows.to_string()
    }

    /// How far it holds.
    async fn scope(&self) -> RuleScope {
        if self.0.terms.within.is_some() {
            RuleScope::Flight
        } else {
            RuleScope::Project
        }
    }

    /// The name of that project, or the short id of that Flight or conversation.
    async fn within(&self, context: &Context<'_>) -> Result<String> {
        Ok(name_of_scope(app(context).log(), &self.0.terms).await?)
    }
}

#[derive(Default)]
pub struct RuleQueries;

#[Object]
impl RuleQueries {
    /// Those of whole projects, and then the newest of Flights, up to 1,000.
    async fn rules(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "A path in the one project whose rules are wanted.")] project_path: Option<
            String,
        >,
    ) -> Result<Vec<Rule>> {
        let app = reader(context)?;
        let project = match project_path {
            Some(path) => match project_with_path(&app.core, &path).await? {
                Some(project) => Some(project.id()),
                None => return Ok(Vec::new()),
            },
            None => None,
        };
        Ok(rules(app.log(), project.as_ref())
            .await?
            .into_iter()
            .map(Rule)
            .collect())
    }
}
