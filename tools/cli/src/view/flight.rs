//! A Flight as a page, and many as a list.

use chrono::Utc;

use super::{Step, attempt, dollars, duration, evidence, next_steps, plan, sections, supervision};
use crate::reply::enums::{IntegrationState, SupervisionState};
use crate::reply::{Attempt, AttemptStatus, Flight, FlightStatus, LandingState, Plan, Priority};
use crate::terminal::{Table, paint};

fn status(flight: &Flight) -> String {
    match flight.status {
        _ if flight.open_permission_requests > 0 => paint::waiting("asking"),
        status @ (FlightStatus::Review | FlightStatus::Done) => paint::good(status),
        status @ FlightStatus::Active => paint::busy(status),
        status @ FlightStatus::Paused => paint::waiting(status),
        status @ FlightStatus::Failed => paint::bad(status),
        status => paint::faint(status),
    }
}

/// A `+` says that some attempts' costs are not in the sum.
fn cost(flight: &Flight) -> String {
    match flight.attempts_with_unknown_cost {
        0 => dollars(&flight.cost_usd),
        unknown if unknown == flight.attempts.len() => "unknown".into(),
        _ => format!("{}+", dollars(&flight.cost_usd)),
    }
}

pub fn heading(flight: &Flight) -> String {
    format!(
        "{}  {}  {}",
        paint::strong(&flight.short_id),
        status(flight),
        flight.title.headline(200)
    )
}

pub fn summary(flight: &Flight) -> String {
    sections([heading(flight), attempts(flight), next_steps(steps(flight))])
}

pub fn page(flight: &Flight, plan: Option<&Plan>, timeline: String) -> String {
    let facts = format!(
        "{}, {} priority, cost {}",
        flight.project_path.on_one_line(),
        flight.priority,
        cost(flight)
    );
    let objective = if flight.objective == flight.title {
        String::new()
    } else {
        flight.objective.to_string()
    };
    let head = format!("{}\n{}", heading(flight), paint::faint(facts));
    let (tasks, steps) = plan.map_or_else(
        || (String::new(), steps(flight)),
        |it| (plan::table(flight, it), plan::steps(flight, it)),
    );
    let issues = if flight.issues.is_empty() {
        String::new()
    } else {
        format!(
            "issues: {}",
            super::issue::linked(flight.issues.iter().map(|it| (&it.ticket, &it.status)))
        )
    };
    sections([
        head,
        objective.trim().to_owned(),
        issues,
        tasks,
        attempts(flight),
        timeline,
        next_steps(steps),
    ])
}

fn attempts(flight: &Flight) -> String {
    // What went wrong for one that has been taken over from is in its own page.
    let current = flight.attempts.iter().filter(|it| {
        flight
            .attempts
            .iter()
            .all(|other| other.replaces_id.as_ref() != Some(&it.id))
    });
    let mirror = flight.mirror.iter().map(|it| {
        format!(
            "mirror: {} ({})",
            it.repository.on_one_line(),
            super::state(&it.state)
        )
    });
    let forge = flight
        .pull_request
        .iter()
        .map(super::forge::pull_line)
        .chain(mirror);
    let whole = flight
        .integration
        .iter()
        .map(plan::integration)
        .chain(forge)
        .chain([supervision::line(&flight.supervision)]);
    let mut by_rank = Vec::from_iter(&flight.attempts);
    by_rank.sort_by_key(|it| it.rank.unwrap_or(u32::MAX));
    let standings = by_rank.iter().filter_map(|it| {
        Some(format!(
            "{} {}",
            paint::strong(&it.short_id),
            evidence::standing(it)?
        ))
    });
    let standings = Vec::from_iter(standings).join("\n");
    sections(
        [attempt::table(&flight.attempts), standings]
            .into_iter()
            .chain(current.map(attempt::concerns))
            .chain(whole),
    )
}

/// The steps for the attempt that is furthest along.
pub(super) fn steps(flight: &Flight) -> Vec<Step> {
    let id = &flight.short_id;
    let first = |status| {
        flight
            .attempts
            .iter()
            .find(|it| it.status == status && !it.rejected)
    };
    let is_held = matches!(
        flight.supervision.state,
        SupervisionState::Paused | SupervisionState::Stopped | SupervisionState::NeedsAttention
    );
    let open = |it: &&Attempt| {
        it.landing_state() != Some(LandingState::Landed) && !attempt::steps(it).is_empty()
    };
    match flight.integration.as_ref().map(|it| &it.state) {
        Some(IntegrationState::Landed) => return vec![],
        Some(IntegrationState::Ready) => {
            return vec![(
                format!("land {id}"),
                "check the whole, and commit it to its base branch",
            )];
        }
        _ if is_held && flight.status != FlightStatus::Done => {
            let is_stopped_hard = flight.supervision.hard_stop.is_some();
            return if is_stopped_hard {
                vec![]
            } else {
                vec![(format!("supervise play {id}"), "let its policy go on")]
            };
        }
        _ if flight
            .integration
            .as_ref()
            .and_then(|it| it.landing.as_ref())
            .is_some_and(|it| it.problem.is_some())
            && flight.attempts.iter().all(|it| it.worktree_path.is_none()) =>
        {
            return vec![];
        }
        Some(_) if flight.settled => {
            let waiting = flight
                .attempts
                .iter()
                .filter(open)
                .find(|it| it.has_result());
            return waiting.map_or_else(
                || {
                    vec![(
                        format!("task launch {id}"),
                        "launch the tasks that are ready",
                    )]
                },
                attempt::steps,
            );
        }
        _ => {}
    }
    if flight.integration.is_none()
        && flight
            .attempts
            .iter()
            .any(|it| it.landing_state() == Some(LandingState::Landed))
    {
        let left = flight
            .attempts
            .iter()
            .filter(|it| it.settled && it.worktree_path.is_some() && !it.rejected);
        let open = left.filter(|it| {
            !matches!(
                it.status,
                AttemptStatus::Completed | AttemptStatus::Cancelled
            )
        });
        return open
            .map(|it| {
                (
                    format!("reject {}", it.short_id),
                    "close it, and remove its worktree",
                )
            })
            .collect();
    }
    if !flight.settled {
        return vec![(format!("watch {id}"), "follow it")];
    }
    let accepted = flight
        .attempts
        .iter()
        .filter(|it| it.status == AttemptStatus::Completed)
        .count();
    if accepted != 1 && flight.attempts.iter().filter(|it| it.has_result()).count() > 1 {
        return vec![(format!("compare {id}"), "rank them by their evidence")];
    }
    if let Some(agent) = flight
        .stuck
        .as_ref()
        .and_then(|stuck| stuck.suggested_agent.as_ref())
    {
        let untried = (
            format!("launch {id} --agent {agent}"),
            "try an agent that has not been tried",
        );
        return first(AttemptStatus::Failed)
            .into_iter()
            .flat_map(attempt::steps)
            .chain([untried])
            .collect();
    }
    let order = [
        AttemptStatus::Completed,
        AttemptStatus::Reviewing,
        AttemptStatus::Interrupted,
        AttemptStatus::Failed,
    ];
    let launch = || vec![(format!("launch {id} --agent NAME"), "start an attempt")];
    order
        .into_iter()
        .find_map(first)
        .map_or_else(launch, attempt::steps)
}

/// One table, with a section for each group that has any Flights.
pub fn list(flights: &[Flight]) -> String {
    let mut sorted: Vec<_> = flights.iter().collect();
    sorted.sort_by_key(|flight| flight.group);
    let mut table = Table::new([
        "FLIGHT", "STATUS", "ATTEMPTS", "COST", "AGE", "PROJECT", "TITLE",
    ]);
    for flight in &sorted {
        let project = flight
            .project_path
            .headline(4096)
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned();
        let urgency = match flight.priority {
            priority @ (Priority::High | Priority::Critical) => {
                paint::waiting(format!("[{priority}] "))
            }
            Priority::Low | Priority::Medium => String::new(),
        };
        table.row([
            paint::strong(&flight.short_id),
            status(flight),
            flight.attempts.len().to_string(),
            cost(flight),
            duration(Utc::now() - flight.created_at),
            project,
            format!("{urgency}{}", flight.title.headline(200)),
        ]);
    }
    let table = table.fitted();
    let mut rows = table.lines();
    let header = rows.next().unwrap_or_default().to_owned();
    let groups = sorted.chunk_by(|a, b| a.group == b.group).map(|group| {
        let rows: Vec<_> = rows.by_ref().take(group.len()).collect();
        format!(
            "{}\n{}",
            paint::strong(format!("{} ({})", group[0].group, group.len())),
            rows.join("\n")
        )
    });
    sections([header].into_iter().chain(groups))
}
