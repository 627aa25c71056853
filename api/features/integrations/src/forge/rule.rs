//! A forge's rule, and the watch for its label.
//!
//! Who put a label on is read from the issue's history on the forge. A delivery is not believed even for that.

use std::collections::HashMap;

use async_graphql::ID;
use chrono::{DateTime, Utc};
use flightdeck_adapters::forge::{Issue as HostIssue, IssueQuery, Labelling};
use flightdeck_core::Core;
use flightdeck_core::flight::{
    LaunchOptions, checks_given_in, flight_view, resolve_agents, resolve_base,
};
use flightdeck_core::host::locate_project;
use flightdeck_core::issue::change_issue;
use flightdeck_core::project::{project_at, project_folder};
use flightdeck_domain::conversation::Permissions;
use flightdeck_domain::forge::{
    Forge, ForgeCommand, LabelEvent, Rule, Trigger, TriggerCommand, Users,
};
use flightdeck_domain::issue::IssueCommand;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, ForgeId, Problem, Text, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Caller, Origin, Result, clock, input, or_default};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde_json::Value;

use super::client::client_of;
use super::import::{card_for, copy_of, put_on_board};
use super::rounds::{Follower, RoundInputs, follow};
use super::{forge_row, list_forges};
use crate::Context;

input! {
    /// A rule, in place of any before.
    pub struct SetForgeRuleInput {
        /// The connection's name or id.
        #[serde(skip)]
        pub forge: ID,
        /// The label that launches a Flight.
        pub label: String,
        /// The accounts that may put it on. At least one.
        pub users: Vec<String>,
        /// An absolute path in the repository.
        pub project_path: String,
        /// One attempt for each. They get the server's environment.
        pub agents: Vec<String>,
        /// Shell lines that each result must pass, besides those of `flightdeck.toml`.
        #[serde(serialize_with = "or_default")]
        pub checks: Option<Vec<String>>,
        /// How the agents behave.
        pub profile: Option<String>,
        /// The default is the profile's.
        pub permissions: Option<Permissions>,
        /// Whether each result gets a draft pull request. The default is no.
        #[serde(serialize_with = "or_default")]
        pub publishes: Option<bool>,
    }
}

pub(super) fn crew_of(rule: &Rule) -> LaunchOptions {
    let agents = rule
        .agents
        .iter()
        .map(|agent| agent.inline().to_owned())
        .collect();
    LaunchOptions {
        agents,
        profile: rule.profile.clone(),
        permissions: rule.permissions,
        ..LaunchOptions::default()
    }
}

/// `None` takes it away.
#[boxed]
pub async fn set_forge_rule(
    core: &Core,
    caller: &Caller,
    name: &str,
    new: Option<SetForgeRuleInput>,
) -> Result<Done<ForgeId>> {
    let origin = caller.origin(Scope::Admin, "setForgeRule", &(name, &new))?;
    let id: ForgeId = forge_row(&core.log, name).await?.id();
    let rule = match new {
        Some(new) => Some(Box::new(check_rule(core, new).await?)),
        None => None,
    };
    let set = core.log.submit(origin, move |unit| {
        async move {
            unit.change::<Forge>(&id, ForgeCommand::SetRule(rule))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    set.await
}

/// What would refuse each of its launches refuses it now, while somebody is there to hear.
async fn check_rule(core: &Core, new: SetForgeRuleInput) -> Result<Rule> {
    let SetForgeRuleInput {
        label,
        users,
        project_path,
        agents,
        checks,
        profile,
        permissions,
        publishes,
        ..
    } = new;
    let checks = checks.unwrap_or_default();
    let publishes = publishes.unwrap_or_default();
    if agents.iter().any(|agent| agent.len() > Text::INLINE_LIMIT) {
        return Err(Problem::invalid(
            "an agent's line is over 16 KiB",
            "put it in a script.",
        ));
    }
    let label = Rule::label(&label)?;
    let users = Users::typed(&users)?;
    if users.0.is_empty() {
        return Err(Problem::invalid(
            "the rule permits nobody",
            "name each account with `--allow USER`.",
        ));
    }
    let project = project_folder(&core.hosts, core.hosts.here(), &project_path).await?;
    let agents = agents.into_iter().map(Text::short).collect();
    let checks = checks_given_in(&core.hosts, &project, project_path.as_ref(), &checks).await?;
    let since = clock::now();
    let project_path = project.path.clone();
    let rule = Rule {
        label,
        users,
        since,
        project_path,
        agents,
        checks,
        profile,
        permissions,
        publishes,
    };
    resolve_agents(core, &project, &crew_of(&rule), None).await?;
    resolve_base(
        &core.hosts,
        &project,
        project.path.as_ref(),
        &crew_of(&rule),
    )
    .await
    .map(|_| rule)
}

/// The reconciler that looks for issues with a rule's label.
pub(crate) struct Labels;

impl Reconciler for Labels {
    const NAME: &'static str = "label rules";

    type Context = Context;
    type Item = ForgeId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "forge.rule_set"
    }

    async fn pending(context: &Context) -> Result<Vec<ForgeId>> {
        let is_ours = |row: &&Shared<Forge>| row.rule.is_some();
        Ok(list_forges(&context.core.log)
            .await?
            .iter()
            .filter(is_ours)
            .map(|row| row.id())
            .collect())
    }

    async fn reconcile(context: &Context, id: &ForgeId) -> Result<()> {
        follow(
            context,
            id,
            Watcher {
                context,
                id,
                read: HashMap::new(),
            },
        )
        .await
    }
}

struct Watcher<'a> {
    context: &'a Context,
    id: &'a ForgeId,
    /// When each edition's history was first read, and whether that was done again a second later. Two changes in one
    /// second share a time, so only then is it sure to be whole.
    read: HashMap<Edition, (DateTime<Utc>, bool)>,
}

/// The version of the connection, an issue's number, and its time of change.
type Edition = (i64, u64, DateTime<Utc>);

impl Follower for Watcher<'_> {
    async fn look(&mut self) -> Result<Option<RoundInputs>> {
        let row = self.context.core.log.row::<Forge>(self.id).await?;
        Ok(row.rule.as_ref().map(|_| RoundInputs {
            forge: row.id(),
            flight: None,
            gist: Value::Null,
            topics: None,
        }))
    }

    async fn round(&mut self, _: bool) -> Result<()> {
        let row = self.context.core.log.row::<Forge>(self.id).await?;
        let client = client_of(self.context, self.id).await?;
        let Some(rule) = &row.rule else { return Ok(()) };
        let labels = vec![rule.label.inline().to_owned()];
        let changed_since = Some(rule.since - chrono::TimeDelta::minutes(1));
        let mut read = HashMap::new();
        for issue in client
            .issues(&IssueQuery {
                labels,
                changed_since,
                ..IssueQuery::default()
            })
            .await?
        {
            let key = (row.version, issue.number, issue.updated_at);
            let now = clock::now();
            let (first, is_final) = self.read.get(&key).copied().unwrap_or((now, false));
            // A mirror labels its issues with the token, whose owner may well be permitted.
            if !is_final && issue.marker().is_none() {
                let latest = client
                    .labellings(issue.number)
                    .await?
                    .into_iter()
                    .rfind(|it| rule.is_about(it.label()));
                if let Some(labelling) =
                    latest.filter(|it| rule.is_set_off_by(&it.user, it.created_at))
                {
                    self.notice(&row, rule, &issue, labelling).await?;
                }
            }
            read.insert(key, (first, (now - first).num_seconds() >= 1));
        }
        self.read = read;
        Ok(())
    }

    async fn note(&mut self, _: Option<Problem>) -> Result<()> {
        Ok(())
    }
}

impl Watcher<'_> {
    /// Readies the issue's card for a launch, in the command that records the labelling.
    async fn notice(
        &self,
        row: &Shared<Forge>,
        rule: &Rule,
        issue: &HostIssue,
        labelling: Labelling,
    ) -> Result<()> {
        let context = self.context;
        let id = Trigger::id(self.id, labelling.id);
        if context
            .core
            .log
            .view::<Trigger>(id.as_str())
            .await?
            .is_some()
        {
            return Ok(());
        }
        let folder = locate_project(&context.core, None, &rule.project_path).await?;
        let copy = copy_of(&context.core.texts, &row.connection.address, issue).await?;
        let forge = row.id();
        let number = issue.number;
        let reader = context.clone();
        let notice = context.core.log.submit(Origin::system(), move |unit| {
            async move {
                if unit.state::<Trigger>(&id).await?.is_some() {
                    return Ok(());
                }
                let project = project_at(unit, folder).await?;
                let mut busy = None;
                let issue = match card_for(unit, &project, &copy)
                    .await?
                    .filter(|card| !card.issue.deleted)
                {
                    None => put_on_board(unit, project, copy, 0).await?,
                    Some(card) => {
                        if let Some(flight) = card.issue.flight() {
                            busy = Some(flight_view(unit, flight).await?)
                                .filter(|it| !it.board().is_settled());
                        }
                        if busy.is_none() {
                            let edit = IssueCommand::Edit {
                                title: Some(copy.title),
                                description: Some(copy.description),
                            };
                            change_issue(unit, &card.id(), IssueCommand::Unlink).await?;
                            let edits = reader
                                .core
                                .log
                                .history(&card.id, &["issue.edited"], None)
                                .await?;
                            if edits
                                .iter()
                                .all(|edit| edit.envelope.actor == Origin::system().actor)
                            {
                                change_issue(unit, &card.id(), edit).await?;
                            }
                        }
                        card.id()
                    }
                };
                unit.open::<Trigger>(
                    &id,
                    None,
                    LabelEvent {
                        forge,
                        number,
                        user: labelling.user,
                        issue,
                    },
                )
                .await?;
                let Some(flight) = busy else { return Ok(()) };
                let message = format!(
                    "{} is still at work on it",
                    flight.flight().details.short_id
                );
                let refusal = Problem::new(
                    Code::IllegalTransition,
                    message,
                    "put the label on again once that has settled.",
                );
                unit.change::<Trigger>(&id, TriggerCommand::Conclude(Err(refusal)))
                    .await
            }
            .boxed()
        });
        notice.await.map(drop)
    }
}
