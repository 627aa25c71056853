//! Adds, lists and removes rules, and answers the requests that they cover.

use std::collections::BTreeMap;

use flightdeck_adapters::shell;
use flightdeck_domain::conversation::{Answer, Conversation, ConversationCommand, Prompt, Subject};
use flightdeck_domain::flight::Flight;
use flightdeck_domain::project::Project;
use flightdeck_domain::rule::{Allowance, Rule, RuleEvent, RuleTerms, check_host};
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{
    Code, ConversationId, FlightId, Id, Problem, ProjectId, PromptId, RuleId, Text, boxed, headline,
};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Caller, Origin, Result, id};
use flightdeck_projections::{Shared, attention, cost, rule};
use futures::FutureExt;
use serde::Serialize;

use crate::Core;
use crate::conversation::{converse, name_of};
use crate::flight::flight_row;
use crate::host::locate_project;
use crate::project::project_at;

const MOST_LISTED: i64 = 1000;

/// How far a rule holds.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, async_graphql::Enum)]
pub enum RuleScope {
    /// In one Flight, or in one conversation that belongs to none.
    Flight,
    /// In the whole project.
    Project,
}

/// What a new rule is to allow, as it was typed.
#[derive(Serialize)]
pub enum Typed {
    /// The first words of commands.
    Command(String),
    Host(String),
}

impl Typed {
    pub fn read(&self) -> Result<Allowance> {
        match self {
            Self::Host(name) => Ok(Allowance::Host {
                name: Text::short(check_host(name)?),
            }),
            Self::Command(line) => match shell::parts(line.trim_end_matches(['…', ' '])).as_deref()
            {
                Some([part])
                    if part.is_whole
                        && part.words.iter().all(|word| !word.inline().ends_with('*')) =>
                {
                    Ok(Allowance::Command {
                        words: part.words.clone(),
                        is_exact: false,
                    })
                }
                _ => Err(Problem::invalid(
                    format!(
                        "`{}` is not the beginning of one plain command",
                        headline(line, 80)
                    ),
                    "give its first words with no `*`, such as `npm test`. Each part of a compound command takes a rule.",
                )),
            },
        }
    }
}

/// The Flight, or else the conversation itself.
fn circle_of(row: &Shared<Conversation>) -> &str {
    row.flight.as_ref().map_or(&row.id, FlightId::as_str)
}

pub(crate) fn terms_for(
    row: &Shared<Conversation>,
    scope: RuleScope,
    allows: Allowance,
) -> RuleTerms {
    let within = (scope == RuleScope::Flight).then(|| circle_of(row).to_owned());
    RuleTerms {
        project: row.terms.project.clone(),
        within,
        allows,
    }
}

#[boxed]
pub async fn rules(log: &Log, project: Option<&ProjectId>) -> Result<Vec<Shared<Rule>>> {
    Ok(rule::latest(&mut *log.read().await?, project, MOST_LISTED).await?)
}

/// The project's name, or the short id of the Flight or the conversation, that a rule holds in.
#[boxed]
pub async fn name_of_scope(log: &Log, terms: &RuleTerms) -> Result<String> {
    Ok(match terms.within.as_deref() {
        None => log.row::<Project>(&terms.project).await?.name.clone(),
        Some(id) if id.starts_with(FlightId::PREFIX) => log
            .row::<Flight>(&id.into())
            .await?
            .flight()
            .details
            .short_id
            .to_string(),
        Some(id) => name_of(log, &*log.row::<Conversation>(&id.into()).await?)
            .await?
            .to_string(),
    })
}

/// For a Flight, or else for the project at `path`.
#[boxed]
pub async fn add_rule(
    core: &Core,
    caller: &Caller,
    (path, flight): (Option<&str>, Option<&str>),
    typed: Typed,
) -> Result<Done<RuleId>> {
    let origin = caller.origin(Scope::Operate, "addRule", &(path, flight, &typed))?;
    let allows = typed.read()?;
    let (folder, flight) = match (path, flight) {
        (None, Some(typed)) => {
            let row = flight_row(&core.log, typed).await?;
            (
                core.log
                    .row::<Project>(&row.flight().details.project)
                    .await?
                    .home(),
                Some(row.id.clone()),
            )
        }
        (Some(path), None) => (locate_project(core, None, path).await?, None),
        _ => {
            return Err(Problem::invalid(
                "a rule is for one project or for one Flight",
                "name one of them.",
            ));
        }
    };
    let add = core.log.submit(origin, move |unit| {
        async move {
            let terms = RuleTerms {
                project: project_at(unit, folder).await?,
                within: flight,
                allows,
            };
            add_rules(unit, std::slice::from_ref(&terms))
                .await
                .map(|()| terms.id())
        }
        .boxed()
    });
    add.await
}

#[boxed]
pub async fn remove_rule(log: &Log, caller: &Caller, typed: &str) -> Result<Done<()>> {
    let origin = caller.origin(Scope::Operate, "removeRule", &typed)?;
    let id = RuleId::from(typed.trim().to_ascii_lowercase());
    if !id.as_str().bytes().all(|byte| byte.is_ascii_graphic())
        || log.view::<Rule>(id.as_str()).await?.is_none()
    {
        return Err(not_found(
            "rule",
            typed,
            "`flightdeck rule list` shows them.",
        ));
    }
    log.submit(origin, move |unit| {
        async move { unit.change::<Rule>(&id, RuleEvent::Removed {}).await }.boxed()
    })
    .await
}

async fn allowances_of(log: &Log, row: &Shared<Conversation>) -> Result<Vec<Allowance>> {
    let rules = rule::binding(&mut *log.read().await?, &row.terms.project, circle_of(row)).await?;
    Ok(rules.iter().map(|rule| rule.terms.allows.clone()).collect())
}

/// Those that rules let its sandbox reach.
pub(crate) async fn hosts_for(log: &Log, row: &Shared<Conversation>) -> Result<Vec<String>> {
    let hosts = allowances_of(log, row)
        .await?
        .into_iter()
        .filter(|it| matches!(it, Allowance::Host { .. }));
    Ok(hosts.map(|host| host.to_string()).collect())
}

/// Whether the caller's sandbox may connect to `HOST:PORT`. If not, a person is asked, once.
pub async fn reach_host(log: &Log, caller: &Caller, address: &str) -> Result<Done<bool>> {
    let Grant::Conversation(id) = &caller.actor.grant else {
        let hint = "to allow a host, use `flightdeck rule add --host`.";
        return Err(Problem::new(
            Code::Forbidden,
            "only an agent's sandbox asks for a host, with its own token",
            hint,
        ));
    };
    ask_for_host(
        log,
        caller.origin_or_agent("reachHost", &address)?,
        id.clone(),
        address,
    )
    .await
}

pub(crate) async fn ask_for_host(
    log: &Log,
    origin: Origin,
    id: ConversationId,
    address: &str,
) -> Result<Done<bool>> {
    let address = check_host(address)?;
    if address.starts_with('*') || !address.contains(':') {
        return Err(Problem::invalid(
            "that is not the address of one host",
            "write it as `HOST:PORT`.",
        ));
    }
    let row = log.row::<Conversation>(&id).await?;
    let is_allowed = allowances_of(log, &row)
        .await?
        .iter()
        .any(|rule| rule.reaches(&address));
    let ask = log.submit(origin, move |unit| {
        async move {
            if is_allowed
                || !unit
                    .need::<Conversation>(&id)
                    .await?
                    .would_ask_for_host(&address)
            {
                return Ok(is_allowed);
            }
            let rivals = asking(unit)
                .await?
                .into_iter()
                .filter(|other| circle_of(other) == circle_of(&row));
            let is_open = |other: Shared<Conversation>| {
                other
                    .requests
                    .wanted_hosts
                    .iter()
                    .any(|it| it.summary.inline() == address)
            };
            if !rivals.into_iter().any(is_open) {
                let prompt = id::fresh::<PromptId>();
                let input = serde_json::json!({ "host": address }).to_string();
                let prompt = Prompt {
                    short_id: unit.short_id(&prompt).await?,
                    id: prompt,
                    request: String::new(),
                    tool: "network".into(),
                    summary: Text::short(address),
                    input: Text::short(input),
                    subject: Subject::Host,
                };
                converse(unit, &id, ConversationCommand::RequestPermission(prompt)).await?;
            }
            Ok(false)
        }
        .boxed()
    });
    ask.await
}

/// Every conversation that may have an open request.
async fn asking(unit: &mut UnitOfWork) -> Result<Vec<Shared<Conversation>>> {
    let waiting = attention::waiting(unit.connection().await?, false).await?;
    let waiting = waiting
        .into_iter()
        .filter_map(|(_, rows)| Some(rows?.conversation));
    let all = cost::under_way(unit.connection().await?)
        .await?
        .into_iter()
        .chain(waiting);
    let asking = all.filter(|row| row.requests().next().is_some());
    Ok(BTreeMap::from_iter(asking.map(|row| (row.id.clone(), row)))
        .into_values()
        .collect())
}

/// Also answers each open request that they complete the cover of.
pub(crate) async fn add_rules(unit: &mut UnitOfWork, all: &[RuleTerms]) -> Result<()> {
    for terms in all {
        let flight = terms
            .within
            .as_deref()
            .filter(|id| id.starts_with(FlightId::PREFIX))
            .map(FlightId::from);
        match unit.state::<Rule>(&terms.id()).await? {
            Some(_) => {
                unit.change::<Rule>(&terms.id(), RuleEvent::Added(terms.clone()))
                    .await?
            }
            None => {
                unit.open::<Rule>(&terms.id(), flight.as_ref(), terms.clone())
                    .await?
            }
        }
    }
    for row in if all.is_empty() {
        Vec::new()
    } else {
        asking(unit).await?
    } {
        let binds = |terms: &&RuleTerms| {
            terms.project == row.terms.project
                && terms
                    .within
                    .as_deref()
                    .is_none_or(|it| it == circle_of(&row))
        };
        let new = Vec::from_iter(all.iter().filter(binds).map(|terms| terms.allows.clone()));
        if !new.is_empty() {
            apply_rules(unit, &row, new).await?;
        }
    }
    Ok(())
}

/// Allows what the rules cover of a conversation's open requests. `new` are those that this command has added.
pub(crate) async fn apply_rules(
    unit: &mut UnitOfWork,
    row: &Shared<Conversation>,
    mut new: Vec<Allowance>,
) -> Result<()> {
    let id: ConversationId = row.id();
    let open = Vec::from_iter(unit.need::<Conversation>(&id).await?.requests().cloned());
    if !open.is_empty() {
        let rules =
            rule::binding(unit.connection().await?, &row.terms.project, circle_of(row)).await?;
        new.extend(rules.iter().map(|rule| rule.terms.allows.clone()));
    }
    for prompt in open
        .into_iter()
        .filter(|prompt| Allowance::answer(&new, prompt))
    {
        let reason = Some("a rule covers it".into());
        converse(
            unit,
            &id,
            ConversationCommand::Answer {
                prompt: prompt.id,
                answer: Answer::Allow,
                reason,
            },
        )
        .await?;
    }
    Ok(())
}
