//! A forge's rule, and the watch for its label.
//!
//! Who put a label on is read from the issue's history on the forge. A delivery is not believed even for that.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use flightdeck_adapters::forge::{Issue as HostIssue, IssueQuery, Labelling};
use flightdeck_domain::conversation::Permissions;
use flightdeck_domain::forge::{Forge, ForgeCommand, LabelEvent, Rule, Trigger, TriggerCommand, Users};
use flightdeck_domain::issue::IssueCommand;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, ForgeId, Problem, Text};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;
use serde_json::Value;

use super::{Follower, Outlook, follow};
use crate::caller::Origin;
use crate::flight::LaunchOptions;
use crate::log::Done;
use crate::reconcile::Reconciler;
use crate::{App, Caller, Result};

#[derive(Serialize)]
pub struct NewRule {
    pub label: String,
    pub users: Vec<String>,
    pub project_path: String,
    pub agents: Vec<String>,
    pub checks: Vec<String>,
    pub profile: Option<String>,
    pub permissions: Option<Permissions>,
    pub publishes: bool,
}

pub(super) fn crew_of(rule: &Rule) -> LaunchOptions {
    let agents = rule.agents.iter().map(|agent| agent.inline().to_owned()).collect();
    LaunchOptions { agents, profile: rule.profile.clone(), permissions: rule.permissions, ..LaunchOptions::default() }
}

impl App {
    /// `None` takes it away.
    pub async fn set_forge_rule(&self, caller: &Caller, name: &str, new: Option<NewRule>) -> Result<Done<ForgeId>> {
        let origin = caller.origin(Scope::Admin, "setForgeRule", &(name, &new))?;
        let id: ForgeId = self.forge_row(name).await?.id();
        let rule = match new {
            Some(new) => Some(Box::new(self.check_rule(new).await?)),
            None => None,
        };
        let set = self.log.submit(origin, move |decision| {
            async move { decision.change::<Forge>(&id, ForgeCommand::SetRule(rule)).await.map(|()| id) }.boxed()
        });
        set.await
    }

    /// What would refuse each of its launches refuses it now, while somebody is there to hear.
    async fn check_rule(&self, new: NewRule) -> Result<Rule> {
        let NewRule { label, users, project_path, agents, checks, profile, permissions, publishes } = new;
        if agents.iter().any(|agent| agent.len() > Text::INLINE_LIMIT) {
            return Err(Problem::invalid("an agent's line is over 16 KiB", "put it in a script."));
        }
        let (label, users) = (Rule::label(&label)?, Users::typed(&users)?);
        if users.0.is_empty() {
            return Err(Problem::invalid("the rule permits nobody", "name each account with `--allow USER`."));
        }
        let (project, agents) = (
            self.project_folder(self.this_host(), &project_path).await?,
            agents.into_iter().map(Text::short).collect(),
        );
        let checks = self.checks_given_in(&project, project_path.as_ref(), &checks).await?;
        let (since, project_path) = (Utc::now(), project.path.clone());
        let rule = Rule { label, users, since, project_path, agents, checks, profile, permissions, publishes };
        self.resolve_agents(&project, &crew_of(&rule), None).await?;
        self.base(&project, project.path.as_ref(), &crew_of(&rule)).await.map(|_| rule)
    }
}

pub(crate) struct Labels;

impl Reconciler for Labels {
    const NAME: &'static str = "label rules";

    type Item = ForgeId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "forge.rule_set"
    }

    async fn pending(app: &App) -> Result<Vec<ForgeId>> {
        let is_ours = |row: &&Shared<Forge>| row.rule.is_some();
        Ok(app.forges().await?.iter().filter(is_ours).map(|row| row.id()).collect())
    }

    async fn reconcile(app: &App, id: &ForgeId) -> Result<()> {
        follow(app, id, Watcher { app, id, read: HashMap::new() }).await
    }
}

struct Watcher<'a> {
    app: &'a App,
    id: &'a ForgeId,
    /// When each edition's history was first read, and whether that was done again a second later. Two changes in one
    /// second share a time, so only then is it sure to be whole.
    read: HashMap<Edition, (DateTime<Utc>, bool)>,
}

/// The version of the connection, an issue's number, and its time of change.
type Edition = (i64, u64, DateTime<Utc>);

impl Follower for Watcher<'_> {
    async fn look(&mut self) -> Result<Option<Outlook>> {
        let row = self.app.log.row::<Forge>(self.id).await?;
        Ok(row.rule.as_ref().map(|_| Outlook { forge: row.id(), flight: None, gist: Value::Null, topics: None }))
    }

    async fn round(&mut self, _: bool) -> Result<()> {
        let (row, client) = (self.app.log.row::<Forge>(self.id).await?, self.app.client_of(self.id).await?);
        let Some(rule) = &row.rule else { return Ok(()) };
        let (labels, changed_since) =
            (vec![rule.label.inline().to_owned()], Some(rule.since - chrono::TimeDelta::minutes(1)));
        let mut read = HashMap::new();
        for issue in client.issues(&IssueQuery { labels, changed_since, ..IssueQuery::default() }).await? {
            let (key, now) = ((row.version, issue.number, issue.updated_at), Utc::now());
            let (first, is_final) = self.read.get(&key).copied().unwrap_or((now, false));
            // A mirror labels its issues with the token, whose owner may well be permitted.
            if !is_final && issue.marker().is_none() {
                let latest = client.labellings(issue.number).await?.into_iter().rfind(|it| rule.is_about(it.label()));
                if let Some(labelling) = latest.filter(|it| rule.is_set_off_by(&it.user, it.created_at)) {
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
    async fn notice(&self, row: &Shared<Forge>, rule: &Rule, issue: &HostIssue, labelling: Labelling) -> Result<()> {
        let (app, id) = (self.app, Trigger::id(self.id, labelling.id));
        if app.log.view::<Trigger>(id.as_str()).await?.is_some() {
            return Ok(());
        }
        let folder = app.locate_project(None, &rule.project_path).await?;
        let (copy, forge, number) = (app.copy_of(&row.connection.address, issue).await?, row.id(), issue.number);
        let reader = app.clone();
        let notice = app.log.submit(Origin::system(), move |decision| {
            async move {
                if decision.state::<Trigger>(&id).await?.is_some() {
                    return Ok(());
                }
                let (project, mut busy) = (decision.project_at(folder).await?, None);
                let issue = match decision.card_for(&project, &copy).await?.filter(|card| !card.issue.deleted) {
                    None => decision.put_on_board(project, copy, 0).await?,
                    Some(card) => {
                        if let Some(flight) = card.issue.flight() {
                            busy = Some(decision.flight_view(flight).await?).filter(|it| !it.board().is_settled());
                        }
                        if busy.is_none() {
                            let edit =
                                IssueCommand::Edit { title: Some(copy.title), description: Some(copy.description) };
                            decision.change_issue(&card.id(), IssueCommand::Unlink).await?;
                            let edits = reader.log.history(&card.id, &["issue.edited"], None).await?;
                            if edits.iter().all(|edit| edit.envelope.actor == Origin::system().actor) {
                                decision.change_issue(&card.id(), edit).await?;
                            }
                        }
                        card.id()
                    }
                };
                decision.open::<Trigger>(&id, None, LabelEvent { forge, number, user: labelling.user, issue }).await?;
                let Some(flight) = busy else { return Ok(()) };
                let message = format!("{} is still at work on it", flight.flight().charter.short_id);
                let refusal =
                    Problem::new(Code::IllegalTransition, message, "put the label on again once that has settled.");
                decision.change::<Trigger>(&id, TriggerCommand::Conclude(Err(refusal))).await
            }
            .boxed()
        });
        notice.await.map(drop)
    }
}
