//! What the runner promises only on Linux, or what only /proc can show: that no child escapes, and what it costs.

use rustix::process::kill_process;

use super::rig::pid;
use super::*;

/// Leaves five children that each try to get away, and then runs whatever follows.
const FUGITIVES: &str = r#"
    stay='echo $$ >> fugitives; exec sleep 300'
    : > fugitives
    sh -c "$stay" &
    setsid sh -c "$stay" &
    (sh -c "$stay" &)
    sh -c "trap '' TERM HUP; $stay" &
    (env -i setsid sh -c "trap '' TERM; $stay" > /dev/null 2>&1 &)
    until [ "$(wc -l < fugitives)" = 5 ]; do sleep 0.01; done
    echo up
"#;

fn status_field(process: Pid, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.as_raw_nonzero())).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next())
        .map(String::from)
}

fn fugitives_alive(rig: &Rig) -> usize {
    let fugitives = fs::read_to_string(rig.path("fugitives")).unwrap();
    assert_eq!(fugitives.lines().count(), 5);
    fugitives
        .lines()
        .filter_map(|line| status_field(pid(line), "State:"))
        .filter(|state| state != "Z")
        .count()
}

async fn with_fugitives() -> Rig {
    let rig = Rig::running(&format!("{FUGITIVES} wait")).await;
    rig.wait_for_output("up").await;
    assert_eq!(fugitives_alive(&rig), 5);
    rig
}

#[tokio::test]
async fn the_exit_is_recorded_only_when_the_whole_tree_has_ended() {
    let rig = Rig::running(FUGITIVES).await;
    assert_eq!((rig.outcome().await, fugitives_alive(&rig)), (SUCCESS, 0));
}

#[tokio::test]
async fn a_stop_ends_the_whole_tree_and_no_other() {
    let rig = with_fugitives().await;
    let other = with_fugitives().await;
    rig.runs.stop(&rig.run).await.unwrap();
    assert_eq!(
        (
            fugitives_alive(&rig),
            rig.state().await,
            fugitives_alive(&other)
        ),
        (0, STOPPED, 5)
    );
}

#[tokio::test]
async fn a_stop_ends_the_whole_tree_after_the_runner_was_killed() {
    let rig = with_fugitives().await;
    rig.kill_runner().await;
    assert_eq!(fugitives_alive(&rig), 5);
    rig.runs.stop(&rig.run).await.unwrap();
    assert_eq!(fugitives_alive(&rig), 0);
}

#[tokio::test]
async fn a_stop_is_obeyed_by_a_suspended_runner() {
    let rig = with_fugitives().await;
    kill_process(rig.runner(), Signal::STOP).unwrap();
    rig.runs.stop(&rig.run).await.unwrap();
    assert_eq!((fugitives_alive(&rig), rig.state().await), (0, STOPPED));
}

#[tokio::test]
async fn a_signal_to_the_runner_ends_the_whole_tree() {
    let rig = with_fugitives().await;
    kill_process(rig.runner(), Signal::TERM).unwrap();
    assert_eq!((rig.outcome().await, fugitives_alive(&rig)), (STOPPED, 0));
}

#[tokio::test]
async fn deleting_the_folder_by_hand_ends_the_whole_tree() {
    let rig = with_fugitives().await;
    fs::remove_dir_all(rig.path("runs")).unwrap();
    until("the tree has ended", async || fugitives_alive(&rig) == 0).await;
}

#[tokio::test]
async fn a_timeout_ends_the_whole_tree() {
    let rig = Rig::new();
    let spec = shell(&format!("{FUGITIVES} wait"), rig.folder.path());
    rig.runs
        .start(
            &rig.run,
            &RunSpec {
                timeout: Some(Duration::from_secs(4)),
                ..spec
            },
        )
        .await
        .unwrap();
    assert_eq!(
        (rig.outcome().await, fugitives_alive(&rig)),
        (RunState::Ended(Exit::TimedOut), 0)
    );
}

#[tokio::test]
async fn a_stranger_that_holds_a_pipe_does_not_hold_up_the_exit() {
    let rig = Rig::running("echo $$; cat").await;
    rig.wait_for_output("\n").await;
    let program = rig.output(Spool::Stdout).await;
    let _held = fs::File::options()
        .write(true)
        .open(format!("/proc/{}/fd/1", program.trim()))
        .unwrap();
    rig.send(1, "bye", true).await;
    assert_eq!(
        (rig.outcome().await, rig.output(Spool::Stdout).await),
        (SUCCESS, program + "bye")
    );
}

#[tokio::test]
async fn the_runner_stays_small_through_200_megabytes_of_output() {
    const BYTES: u64 = 200_000_000;
    let rig = Rig::running(&format!("read go; head -c {BYTES} /dev/zero; cat")).await;
    let kilobytes = || {
        status_field(rig.runner(), "RssAnon:")
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let at_first = kilobytes();
    let mut most_kilobytes = 0;
    rig.send(1, "go\n", false).await;
    until("all of it is spooled", async || {
        let is_done = rig.runs.status(&rig.run).await.unwrap().stdout_bytes == BYTES;
        most_kilobytes = kilobytes().max(most_kilobytes);
        is_done
    })
    .await;
    println!("the runner's private memory peaked at {most_kilobytes} kB");
    assert!(
        most_kilobytes < 5000 && most_kilobytes < at_first + 500,
        "it began with {at_first} kB"
    );
    rig.send(2, "end", true).await;
    assert_eq!(rig.outcome().await, SUCCESS);
    assert_eq!(
        rig.runs
            .read(&rig.run, Spool::Stdout, BYTES - 1, 99)
            .await
            .unwrap(),
        b"\0end"
    );
}
