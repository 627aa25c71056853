//! Forge connections, their rules, and what their webhooks have delivered.

use async_graphql::{Context, ID, Object, SimpleObject};
use flightdeck_domain::conversation::Permissions;
use flightdeck_domain::forge;
use flightdeck_domain::forge::{Connection, ForgeKind};
use flightdeck_domain::token::Scope;
use flightdeck_integrations::forge::{
    forge_access, pulse_of, rate_limited_until, received, triggers,
};
use flightdeck_projections::Shared;

use crate::page::{Page, connection};
use crate::scalar::{Time, int};
use crate::text::{Problem, plain, plain_list};
use crate::{Result, app, app_for};

pub struct Forge(pub Shared<forge::Forge>);

impl Forge {
    fn it(&self) -> &Connection {
        &self.0.connection
    }
}

/// A connection to one repository on GitHub, GitHub Enterprise, Gitea or Forgejo.
#[Object]
impl Forge {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// The name that it was added with. Its webhook is posted to `/webhooks/` and this.
    async fn name(&self) -> &str {
        &self.it().name
    }

    /// The API that it speaks.
    async fn kind(&self) -> ForgeKind {
        self.it().address.kind
    }

    /// The root of that API.
    async fn url(&self) -> &str {
        &self.it().address.url
    }

    /// `OWNER/NAME`.
    async fn repository(&self) -> &str {
        &self.it().address.repository
    }

    /// Where its token is kept: `env:NAME` or `file:PATH`.
    async fn token(&self) -> String {
        self.it().token.to_string()
    }

    /// Likewise for the secret of its webhook. With none, no delivery is accepted.
    async fn webhook_secret(&self) -> Option<String> {
        self.it().webhook_secret.as_ref().map(ToString::to_string)
    }

    /// Whether new Flights of its projects publish pull requests unless they say otherwise.
    async fn publishes(&self) -> bool {
        self.it().publishes
    }

    /// The accounts whose review comments go to the agent by themselves.
    async fn relay_from(&self) -> &[String] {
        &self.it().relay_from.0
    }

    /// Whether it has been removed.
    async fn removed(&self) -> bool {
        self.0.removed
    }

    /// Set while a rate limit holds its requests back.
    async fn rate_limited_until(&self, context: &Context<'_>) -> Option<Time> {
        rate_limited_until(&app(context).integrations, &self.0.id()).map(Time)
    }

    /// What a label on one of its issues launches.
    async fn rule(&self, context: &Context<'_>) -> Option<ForgeRule> {
        let rule = self.0.rule.as_ref()?;
        let pulse = pulse_of(&app(context).integrations, &self.0.id);
        Some(ForgeRule {
            label: plain(&rule.label),
            users: rule.users.0.clone(),
            since: Time(rule.since),
            project_path: rule.project_path.clone(),
            agents: plain_list(&rule.agents),
            checks: plain_list(&rule.checks),
            profile: rule.profile.clone(),
            permissions: rule.permissions,
            publishes: rule.publishes,
            checked_at: pulse.checked_at.map(Time),
            problem: pulse.problem.map(Into::into),
        })
    }

    /// What the forge says of the repository now. This calls it, so it needs the `OPERATE` scope.
    async fn access(&self, context: &Context<'_>) -> Result<ForgeAccess> {
        let it = forge_access(
            &app_for(context, Scope::Operate)?.integrations,
            &self.0.id(),
        )
        .await?;
        Ok(ForgeAccess {
            repository: it.repository,
            url: it.url,
            may_push: it.may_push,
        })
    }

    /// The latest 5,000 that its webhook has sent with a good signature, newest first.
    async fn deliveries(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<ForgeDeliveryConnection> {
        let page = Page::new(first, after)?;
        let found = received(app(context).log(), &self.0.id(), page.after, page.limit()).await?;
        Ok(ForgeDeliveryConnection(page.fill(
            found.into_iter().map(|(number, it)| (number, it.into())),
        )))
    }

    /// Each time that a permitted user has put its rule's label on an issue, newest first.
    async fn triggers(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<TriggerConnection> {
        let page = Page::new(first, after)?;
        let found = triggers(
            app(context).log(),
            &self.0.id(),
            page.after.map(flightdeck_domain::Position),
            page.limit(),
        )
        .await?;
        Ok(TriggerConnection(
            page.fill(
                found
                    .iter()
                    .map(|row| (row.created.position.0, Trigger::of(row))),
            ),
        ))
    }
}

/// A repository, as its forge shows it to the token.
#[derive(SimpleObject)]
struct ForgeAccess {
    /// Its name now, which differs from the connection's after a rename.
    repository: String,
    /// Its page.
    url: String,
    /// Whether the token's account can write to it. Null when the forge does not say.
    may_push: Option<bool>,
}

/// Launches a Flight when a permitted user puts a label on an open issue.
#[derive(SimpleObject)]
struct ForgeRule {
    /// The label.
    label: String,
    /// The permitted accounts.
    users: Vec<String>,
    /// A label that was put on before this launches nothing.
    since: Time,
    /// The project. The base is the branch that is checked out there.
    project_path: String,
    /// One attempt for each.
    agents: Vec<String>,
    /// Besides those of `flightdeck.toml`.
    checks: Vec<String>,
    /// Null for the default one.
    profile: Option<String>,
    /// Null for the profile's.
    permissions: Option<Permissions>,
    /// Whether each result gets a draft pull request.
    publishes: bool,
    /// When this server last read the labelled issues.
    checked_at: Option<Time>,
    /// Why it could not, the last time that it tried.
    problem: Option<Problem>,
}

/// One delivery of a forge's webhook. It is only a hint to look.
#[derive(SimpleObject)]
pub struct ForgeDelivery {
    /// The forge's id for it.
    id: String,
    /// When it came.
    at: Time,
    /// Such as `issues`.
    event: String,
    /// Such as `edited`.
    action: Option<String>,
    /// Of the issue or the pull request.
    number: Option<i32>,
    /// The account that caused it.
    sender: Option<String>,
    /// Why nothing followed from it. Null when it was used.
    ignored: Option<String>,
}

impl From<forge::InboundDelivery> for ForgeDelivery {
    fn from(
        forge::InboundDelivery {
            id,
            at,
            event,
            action,
            number,
            sender,
            ignored,
            ..
        }: forge::InboundDelivery,
    ) -> Self {
        Self {
            id,
            at: Time(at),
            event,
            action,
            number: number.map(int),
            sender,
            ignored,
        }
    }
}

/// One time that a rule's label was put on an issue.
#[derive(SimpleObject)]
pub struct Trigger {
    /// When it was noticed.
    at: Time,
    /// The issue's number on the forge.
    number: i32,
    /// Who put the label on.
    user: String,
    /// The issue's copy on the board.
    issue_id: ID,
    /// The Flight that was launched.
    flight_id: Option<ID>,
    /// Why none was.
    problem: Option<Problem>,
}

impl Trigger {
    fn of(row: &Shared<forge::Trigger>) -> Self {
        Self {
            at: Time(row.created.at),
            number: int(row.sighting.number),
            user: row.sighting.user.clone(),
            issue_id: (&row.sighting.issue).into(),
            flight_id: row
                .outcome
                .clone()
                .and_then(|outcome| outcome.ok())
                .map(ID::from),
            problem: row
                .outcome
                .clone()
                .and_then(|outcome| outcome.err())
                .map(Into::into),
        }
    }
}

connection!(ForgeDeliveryConnection, ForgeDeliveryEdge, ForgeDelivery);
connection!(TriggerConnection, TriggerEdge, Trigger);
