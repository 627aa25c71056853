//! The runner, with real processes.

#[cfg(target_os = "linux")]
mod linux;
pub mod rig;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use flightdeck_adapters::runner::{Exit, LocalRuns, RunSpec, RunState, Runs, Spool};
use rustix::process::{Pid, Signal, kill_process_group};

use self::rig::{PROGRAM, Rig, shell, until};

const COUNT_START: &str = "echo started >> starts";
const SUCCESS: RunState = RunState::Ended(Exit::Code(0));
const STOPPED: RunState = RunState::Ended(Exit::Stopped);

#[tokio::test]
async fn a_run_records_its_output_and_exit_and_leaves_no_zombie() {
    let rig = Rig::running(
        "echo one; echo two > /dev/stdout; echo bad >&2; echo worse > /dev/stderr; exit 3",
    )
    .await;
    assert_eq!(rig.outcome().await, RunState::Ended(Exit::Code(3)));
    assert_eq!(
        [
            rig.output(Spool::Stdout).await,
            rig.output(Spool::Stderr).await
        ],
        ["one\ntwo\n", "bad\nworse\n"]
    );
    assert_eq!(
        rig.runs.read(&rig.run, Spool::Stdout, 4, 2).await.unwrap(),
        b"tw"
    );
    assert_eq!(
        rig.runs.read(&rig.run, Spool::Stdout, 99, 2).await.unwrap(),
        b""
    );
    until("the runner is reaped", async || {
        rustix::process::test_kill_process(rig.runner()).is_err()
    })
    .await;
}

#[tokio::test]
async fn a_signal_to_the_programs_own_group_is_recorded_and_spares_the_runner() {
    assert_eq!(
        Rig::running("kill -9 0").await.outcome().await,
        RunState::Ended(Exit::Signal(9))
    );
}

#[tokio::test]
async fn the_environment_reaches_the_program_but_not_the_disk() {
    let rig = Rig::new();
    let mut spec = shell(
        r#"test -z "$CARGO" && printf %s "$KEY" | tr a-z A-Z"#,
        rig.folder.path(),
    );
    spec.environment = spec.environment.with("KEY", "hunter2");
    rig.runs.start(&rig.run, &spec).await.unwrap();
    assert_eq!(
        (
            rig.outcome().await,
            rig.output(Spool::Stdout).await.as_str()
        ),
        (SUCCESS, "HUNTER2")
    );
    let search = Command::new("grep")
        .args(["-rq", "hunter2"])
        .arg(rig.path("runs"))
        .status()
        .unwrap();
    assert_eq!(search.code(), Some(1));
    for folder in [rig.path("runs"), rig.run_file(""), rig.run_file("input")] {
        assert_eq!(
            fs::metadata(folder).unwrap().permissions().mode() & 0o777,
            0o700
        );
    }
}

#[tokio::test]
async fn a_missing_program_is_told_from_a_missing_folder() {
    for (program, cwd, is_missing) in [
        ("no-such-program", "", true),
        ("sh", "no-such-folder", false),
    ] {
        let rig = Rig::new();
        rig.runs
            .start(
                &rig.run,
                &RunSpec {
                    program: program.into(),
                    ..shell("", &rig.path(cwd))
                },
            )
            .await
            .unwrap();
        let RunState::Ended(Exit::NotStarted { reason, missing }) = rig.outcome().await else {
            panic!("it started")
        };
        assert!(
            missing == is_missing && reason.contains("no-such-"),
            "{reason}"
        );
    }
}

#[tokio::test]
async fn inputs_arrive_in_order_and_once() {
    let rig = Rig::running("cat").await;
    rig.send(2, "b", false).await;
    rig.send(1, "a", false).await;
    rig.wait_for_output("ab").await;
    rig.send(2, "again", true).await;
    rig.send(3, "last\nc", true).await;
    assert_eq!(
        (
            rig.outcome().await,
            rig.output(Spool::Stdout).await.as_str()
        ),
        (SUCCESS, "ablast\nc")
    );
}

#[tokio::test]
async fn a_program_that_never_reads_blocks_nothing() {
    let rig = Rig::running("echo up; exec sleep 300").await;
    rig.send(1, &"x".repeat(4 << 20), false).await;
    rig.send(2, "more", true).await;
    rig.wait_for_output("up").await;
    rig.runs.stop(&rig.run).await.unwrap();
    assert_eq!(rig.state().await, STOPPED);
}

#[tokio::test]
async fn a_program_starts_once_however_often_it_is_asked_to() {
    let rig = Rig::new();
    futures::future::join_all((0..8).map(|_| rig.start(COUNT_START))).await;
    assert_eq!(rig.outcome().await, SUCCESS);
    rig.start(COUNT_START).await;
    assert!(
        Command::new(PROGRAM)
            .arg("runner")
            .arg(rig.run_file(""))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(fs::read_to_string(rig.path("starts")).unwrap(), "started\n");
}

#[tokio::test]
async fn a_start_that_was_cut_short_is_finished_by_the_next() {
    let rig = Rig::unclaimed(COUNT_START).await;
    assert_eq!(rig.state().await, RunState::Absent);
    rig.start(COUNT_START).await;
    assert_eq!(
        (rig.outcome().await, rig.path("starts").exists()),
        (SUCCESS, true)
    );
}

#[tokio::test]
async fn a_runner_that_arrives_after_a_stop_starts_nothing() {
    let rig = Rig::unclaimed(COUNT_START).await;
    rig.runs.stop(&rig.run).await.unwrap();
    rig.start(COUNT_START).await;
    assert_eq!(
        (rig.outcome().await, rig.path("starts").exists()),
        (STOPPED, false)
    );
}

#[tokio::test]
async fn a_lost_run_is_not_started_again() {
    let script = format!("{COUNT_START}; echo up; exec sleep 300");
    let rig = Rig::running(&script).await;
    rig.wait_for_output("up").await;
    rig.kill_runner().await;
    rig.start(&script).await;
    rig.runs.stop(&rig.run).await.unwrap();
    assert_eq!(
        (
            rig.state().await,
            fs::read_to_string(rig.path("starts")).unwrap()
        ),
        (RunState::Lost, "started\n".into())
    );
}

#[tokio::test]
async fn a_program_starts_at_most_once_whenever_its_runner_is_killed() {
    for moment in (0..40).map(|step| Duration::from_micros(step * 250)) {
        let rig = Rig::unclaimed(COUNT_START).await;
        let mut runner = Command::new(PROGRAM)
            .arg("runner")
            .arg(rig.run_file(""))
            .spawn()
            .unwrap();
        std::thread::sleep(moment);
        runner.kill().unwrap();
        runner.wait().unwrap();
        rig.start(COUNT_START).await;
        let outcome = rig.outcome().await;
        rig.runs.stop(&rig.run).await.unwrap();
        let starts = fs::read_to_string(rig.path("starts"))
            .unwrap_or_default()
            .lines()
            .count();
        assert!(
            matches!((&outcome, starts), (&SUCCESS, 1) | (RunState::Lost, 0 | 1)),
            "{outcome:?}, {starts} starts"
        );
    }
}

/// The server is this same test, run again in a process group of its own.
#[tokio::test]
async fn a_run_outlives_the_server_and_its_process_group() {
    const SERVE: &str = "FLIGHTDECK_TEST_SERVE_RUNS_IN";
    if let Some(folder) = std::env::var_os(SERVE).map(PathBuf::from) {
        let runs = LocalRuns::new(folder.join("runs"), PROGRAM.into());
        runs.start(&"run_1".into(), &shell("echo up; cat; exit 7", &folder))
            .await
            .unwrap();
        std::io::read_to_string(std::io::stdin()).unwrap();
        return;
    }
    let rig = Rig::new();
    let mut server = Command::new(std::env::current_exe().unwrap());
    server
        .args([
            "--exact",
            "runner::a_run_outlives_the_server_and_its_process_group",
        ])
        .env(SERVE, rig.folder.path());
    let mut server = server
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    rig.wait_for_output("up").await;
    kill_process_group(Pid::from_child(&server), Signal::KILL).unwrap();
    assert!(!server.wait().unwrap().success());

    rig.send(1, "still here", true).await;
    assert_eq!(rig.outcome().await, RunState::Ended(Exit::Code(7)));
    assert_eq!(rig.output(Spool::Stdout).await, "up\nstill here");
}

#[tokio::test]
async fn a_stranger_with_the_runners_pid_is_not_taken_for_it() {
    let rig = Rig::running("").await;
    rig.outcome().await;
    let mut stranger = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let claim = fs::read_to_string(rig.run_file("pid")).unwrap();
    // A digit is added to the start, since both processes may have begun within one tick of the clock.
    let start = claim.trim().split_once(' ').unwrap().1;
    fs::write(rig.run_file("pid"), format!("{} {start}0\n", stranger.id())).unwrap();
    fs::remove_file(rig.run_file("exit")).unwrap();

    assert_eq!(rig.state().await, RunState::Lost);
    rig.runs.stop(&rig.run).await.unwrap();
    assert!(stranger.wait().unwrap().success());
}

#[tokio::test]
async fn a_runner_that_is_a_zombie_counts_as_gone() {
    let rig = Rig::unclaimed(&format!(
        "{COUNT_START}; if [ -e wait ]; then echo up; cat; fi"
    ))
    .await;
    fs::write(rig.path("wait"), "").unwrap();
    let mut runner = Command::new(PROGRAM)
        .arg("runner")
        .arg(rig.run_file(""))
        .spawn()
        .unwrap();
    rig.wait_for_output("up").await;
    rig.kill_runner().await;
    runner.wait().unwrap();
}

#[tokio::test]
async fn a_folder_of_a_newer_version_is_refused_and_kept() {
    let rig = Rig::running("").await;
    rig.outcome().await;
    fs::write(rig.run_file("version"), "2\n").unwrap();
    for error in [
        rig.runs.status(&rig.run).await.unwrap_err(),
        rig.runs.discard(&rig.run).await.unwrap_err(),
    ] {
        assert!(
            error
                .to_string()
                .contains("a newer Flightdeck made this run (protocol 2"),
            "{error}"
        );
    }
    assert_eq!(rig.runs.list().await.unwrap(), ["run_1".into()]);
}

#[tokio::test]
async fn a_discarded_run_is_stopped_and_forgotten() {
    let rig = Rig::running("trap 'echo > ended; exit' TERM; echo up; cat").await;
    rig.wait_for_output("up").await;
    for _ in 0..2 {
        rig.runs.discard(&rig.run).await.unwrap();
    }
    assert!(rig.path("ended").exists());
    assert_eq!(
        (
            rig.state().await,
            fs::read_dir(rig.path("runs")).unwrap().count()
        ),
        (RunState::Absent, 0)
    );
    assert!(rig.runs.discard(&"..".into()).await.is_err());
}

#[tokio::test]
async fn runs_go_on_and_start_after_an_upgrade_replaces_the_program() {
    let mut rig = Rig::new();
    let program = rig.path("flightdeck");
    // By another process, since a file that any thread here had open for writing may be too busy to run.
    let install = || {
        assert!(
            Command::new("cp")
                .arg(PROGRAM)
                .arg(&program)
                .status()
                .unwrap()
                .success()
        )
    };
    install();
    rig.runs = LocalRuns::new(rig.path("runs"), program.clone());
    rig.start("cat").await;
    fs::remove_file(&program).unwrap();
    install();
    rig.send(1, "", true).await;
    assert_eq!(rig.outcome().await, SUCCESS);
    rig.run = "run_2".into();
    rig.start("").await;
    assert_eq!(rig.outcome().await, SUCCESS);
}
