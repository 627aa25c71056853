//! The policy against a world that does whatever it likes.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;
use crate::attempt::{AttemptStatus, AttemptSummary, LandingProgress};
use crate::flight::{Flight, FlightCommand, FlightDetails, FlightState, Priority};
use crate::review::Gate;
use crate::worktree::{ProofKind, ProofMark, ProofState, Remedy};
use crate::{Entity, FailureCategory, Usage};

#[derive(Clone, Debug)]
enum Happening {
    /// One of the busy attempts comes to rest, in one of the ways that there are.
    Settles(usize, u8),
    Spends(u64),
    Seconds(i64),
    EditsByHand(usize),
    Pause,
    Stop,
    Play,
}

/// It keeps its own books, so that a fault in the policy's counters cannot hide itself.
struct World {
    flight: Flight,
    policy: Policy,
    attempts: Vec<AttemptSummary>,
    spent: u64,
    now: DateTime<Utc>,
    seconds_running: i64,
    /// For each attempt, the task or the line of relaunches that it belongs to.
    lines: Vec<String>,
    counts: BTreeMap<(String, &'static str), u32>,
    seen: Vec<String>,
}

impl World {
    fn new(policy: Policy, is_cooperative: bool) -> Self {
        let (title, objective) = Default::default();
        let details = FlightDetails {
            short_id: "F".into(),
            project: "p".into(),
            folder: "/r".into(),
            title,
            objective,
            priority: Priority::Low,
        };
        let mut flight = Flight::begin(Created(details)).unwrap();
        flight.standards.gate = Some(Gate {
            reviewers: vec!["r".into()],
            criteria: vec![],
        });
        if is_cooperative {
            let tasks: [(_, &[_], &[_]); 5] = [
                ("a", &[], &["a"]),
                ("b", &[], &["b"]),
                ("c", &[], &["c"]),
                ("d", &[], &["d"]),
                ("e", &["a", "b"], &["e"]),
            ];
            flight.plan = Some(crate::plan::tests::plan(&tasks));
            flight.integration = Some("w".into());
        }
        let (attempts, lines, counts, seen) = Default::default();
        let now = DateTime::UNIX_EPOCH;
        let mut world = Self {
            flight,
            policy: policy.clone(),
            attempts,
            spent: 0,
            now,
            seconds_running: 0,
            lines,
            counts,
            seen,
        };
        for n in (0..policy.max_concurrent_agents).filter(|_| !is_cooperative) {
            world.launch(format!("line {n}"), None, None);
        }
        let mandate = SupervisionPolicy {
            mode: Mode::Yolo,
            policy: Some(policy),
            host: "h".into(),
        };
        world.command(SupervisionCommand::Set { mandate, at: now });
        world.command(SupervisionCommand::Play { at: now });
        world
    }

    fn command(&mut self, command: SupervisionCommand) {
        self.flight
            .decide(FlightCommand::Supervise(command))
            .unwrap()
            .into_iter()
            .for_each(|it| self.flight.evolve(it));
    }

    fn launch(&mut self, line: String, task: Option<&str>, replaces: Option<AttemptId>) {
        let id = format!("att_{}", self.attempts.len());
        self.attempts.push(AttemptSummary {
            replaces,
            ..AttemptSummary::sample(&id, task, AttemptStatus::Running)
        });
        self.lines.push(line);
    }

    fn busy(&mut self) -> Vec<&mut AttemptSummary> {
        self.attempts
            .iter_mut()
            .filter(|attempt| !attempt.settled)
            .collect()
    }

    fn stop(&mut self, hard_stop: Option<HardStop>) {
        let halt = |attempt: &mut AttemptSummary| {
            attempt.status = AttemptStatus::Interrupted;
            attempt.settled = true;
            attempt.id.clone()
        };
        let halted = self.busy().into_iter().map(halt).collect();
        self.command(SupervisionCommand::Stop {
            at: self.now,
            hard_stop,
            halted,
        });
    }

    fn happen(&mut self, happening: Happening) {
        let at = self.now;
        match happening {
            Happening::Settles(which, how) => {
                let mut busy = self.busy();
                let count = busy.len().max(1);
                busy.get_mut(which % count)
                    .into_iter()
                    .for_each(|attempt| settle(attempt, how));
            }
            Happening::Spends(amount) => self.spent += amount,
            Happening::Seconds(seconds) => {
                self.now += TimeDelta::seconds(seconds);
                self.seconds_running +=
                    seconds * i64::from(self.flight.supervision.runtime == Runtime::Running);
            }
            Happening::EditsByHand(which) => {
                if let Some(attempt) = self.attempts.get_mut(which) {
                    attempt.evidence = evidence([
                        (ProofState::Missing, Some(Remedy::Check)),
                        PASSED,
                        (ProofState::Missing, Some(Remedy::Review)),
                    ]);
                }
            }
            Happening::Pause => self.command(SupervisionCommand::Pause {
                at,
                by_restart: true,
            }),
            Happening::Stop => self.stop(None),
            Happening::Play => self.command(SupervisionCommand::Play { at }),
        }
    }

    fn is_within_bounds(&self) -> bool {
        self.spent < self.policy.max_total_cost.0
            && self.seconds_running < 60 * i64::from(self.policy.max_duration_minutes)
    }

    /// Carries out every step that the policy has now.
    fn obey(&mut self) {
        for _ in 0..100 {
            let linked = Usage {
                cost: Some(MicroUsd(self.spent)),
                ..Usage::default()
            };
            let board = FlightState {
                flight: &self.flight,
                attempts: &self.attempts,
                delivery: &LandingProgress::None,
                linked,
                issues: &[],
            };
            match board.next_step("/r", self.now) {
                Step::Act(action) => self.act(action),
                Step::Stop(stop) => {
                    self.seen.push(format!("{:?}", stop.cause));
                    self.stop(Some(stop));
                }
                Step::Complete => {
                    self.seen.push("Complete".into());
                    self.command(SupervisionCommand::Complete { at: self.now });
                }
                Step::Wait(_) => {
                    let is_running = self.flight.supervision.runtime == Runtime::Running;
                    return assert!(
                        !is_running || self.is_within_bounds() || self.busy().is_empty(),
                        "works on past a bound"
                    );
                }
            }
        }
        panic!("the policy never comes to rest");
    }

    fn act(&mut self, action: PolicyAction) {
        use ActionKind::*;
        assert!(
            self.is_within_bounds() && self.flight.supervision.runtime == Runtime::Running,
            "{action:?}"
        );
        self.seen.push(format!("{:?}", action.kind));
        match self
            .attempts
            .iter()
            .position(|it| Some(&it.id) == action.attempt.as_ref())
        {
            None => {
                assert!(!self.lines.contains(&action.subject), "launched twice");
                self.launch(action.subject.clone(), Some(&action.subject), None);
            }
            Some(index) => {
                let old = self.attempts[index].clone();
                let line = self.lines[index].clone();
                let (counter, most) = match action.kind {
                    RecoverAttempt | ResolveConflict => {
                        ("retries", self.policy.max_retries_per_task)
                    }
                    ReviewRemediation => ("rounds", self.policy.max_review_rounds),
                    RunChecks | RetryReview => ("reviews", self.policy.max_retries_per_task),
                    _ => ("free", u32::MAX),
                };
                let count = self.counts.entry((line.clone(), counter)).or_default();
                *count += 1;
                assert!(*count <= most, "{counter} of {line}");
                assert!(!matches!(
                    old.failure,
                    Some(FailureCategory::Auth | FailureCategory::Billing)
                ));
                assert!(action.kind != AcceptReviewPass || old.evidence == evidence([PASSED; 3]));
                let status = if action.kind == AcceptReviewPass {
                    AttemptStatus::Completed
                } else {
                    AttemptStatus::Running
                };
                match old.failure {
                    Some(_) => self.launch(line, old.task.as_deref(), Some(old.id)),
                    None => {
                        self.attempts[index] = AttemptSummary {
                            status,
                            settled: false,
                            delivery: LandingProgress::None,
                            ..old
                        }
                    }
                }
            }
        }
        assert!(
            self.busy().len() <= self.policy.max_concurrent_agents as usize,
            "too many agents"
        );
        self.command(SupervisionCommand::Act(ActionRecord {
            action,
            at: self.now,
            spent: MicroUsd(0),
            failed: false,
        }));
    }
}

const PASSED: (ProofState, Option<Remedy>) = (ProofState::Passed, None);

/// Of the checks, the tests and the review.
fn evidence(findings: [(ProofState, Option<Remedy>); 3]) -> Vec<ProofMark> {
    let kinds = [ProofKind::Checks, ProofKind::Tests, ProofKind::Review];
    kinds
        .into_iter()
        .zip(findings)
        .map(|(kind, (state, remedy))| ProofMark {
            kind,
            state,
            remedy,
        })
        .collect()
}

fn settle(attempt: &mut AttemptSummary, how: u8) {
    use AttemptStatus::*;
    let failed = (ProofState::Failed, Some(Remedy::Fix));
    attempt.settled = true;
    match (attempt.status, how) {
        (Completed, _) if attempt.task.is_none() => {}
        (Completed, 0..=2) => attempt.delivery = LandingProgress::Failed(Code::MergeConflict),
        (Completed, _) => attempt.delivery = LandingProgress::Landed("c".into()),
        (_, 0) => (attempt.status, attempt.failure) = (Failed, Some(FailureCategory::Auth)),
        (_, 1..=3) => (attempt.status, attempt.failure) = (Failed, Some(FailureCategory::Timeout)),
        (_, 4) => attempt.status = Interrupted,
        _ => {
            attempt.status = Reviewing;
            attempt.evidence = evidence(match how {
                5 => [failed, PASSED, PASSED],
                6 => [PASSED, failed, PASSED],
                7..=8 => [PASSED, PASSED, failed],
                9..=10 => [PASSED, PASSED, (ProofState::Error, Some(Remedy::Review))],
                _ => [PASSED; 3],
            });
        }
    }
}

#[test]
fn no_sequence_of_events_takes_the_policy_past_a_bound() {
    let policy = (1..400u64, 1..6u32, 0..4u32, 0..4u32, 1..5u32).prop_map(
        |(cost, minutes, retries, rounds, agents)| Policy {
            max_total_cost: MicroUsd(cost),
            max_duration_minutes: minutes,
            max_retries_per_task: retries,
            max_review_rounds: rounds,
            max_concurrent_agents: agents,
            allowed_roots: vec!["/".into()],
            allowed_hosts: vec!["h".into()],
            ..Policy::default()
        },
    );
    let happening = prop_oneof![
        12 => (0..8usize, 0..18u8).prop_map(|(which, how)| Happening::Settles(which, how)),
        3 => (0..20u64).prop_map(Happening::Spends),
        3 => (0..20i64).prop_map(Happening::Seconds),
        1 => (0..6usize).prop_map(Happening::EditsByHand),
        1 => prop_oneof![Just(Happening::Pause), Just(Happening::Stop)],
        3 => Just(Happening::Play),
    ];
    let seen = std::cell::RefCell::new(std::collections::BTreeSet::new());
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(4790),
        failure_persistence: None,
        ..Config::default()
    };
    let cases = (
        policy,
        any::<bool>(),
        proptest::collection::vec(happening, 0..120),
    );
    let outcome = TestRunner::new(config).run(&cases, |(policy, is_cooperative, happenings)| {
        let mut world = World::new(policy, is_cooperative);
        for happening in happenings {
            world.happen(happening);
            world.obey();
        }
        seen.borrow_mut().extend(world.seen);
        Ok(())
    });
    outcome.unwrap();
    // The sequences must have driven it to every action, and up against every bound.
    let all = "AcceptReviewPass Complete Continue Cost LaunchReadyTask NeedsPerson RecoverAttempt ResolveConflict Retries \
               RetryReview ReviewRemediation ReviewerRetries Rounds RunChecks Time";
    assert_eq!(Vec::from_iter(seen.into_inner()).join(" "), all);
}

#[test]
fn a_root_is_allowed_by_whole_names_and_the_default_is_copied_as_it_is() {
    let policy = Policy {
        allowed_roots: vec!["/src/app".into()],
        allowed_hosts: vec!["h".into()],
        ..Policy::default()
    };
    let default = SupervisionDefault {
        autonomous: true,
        policy,
    };
    let allows = |mode, root, host: &str| {
        SupervisionPolicy::new(
            mode,
            &PolicyChange::default(),
            None,
            &default,
            (root, &host.into()),
        )
        .is_ok()
    };
    assert!(allows(Mode::SettingsDefault, "/src/app/x", "h") && allows(Mode::Yolo, "/other", "g"));
    assert!(
        !allows(Mode::SettingsDefault, "/src/apple", "h")
            && !allows(Mode::SettingsDefault, "/src/app", "g")
    );
}
