use std::sync::Arc;
use std::time::Instant;

use super::*;
use crate::runner::LocalRuns;
use crate::runner::process::ProcessId;

/// Nothing but PATH.
pub(crate) fn environment() -> Environment {
    Environment::default().with("PATH", std::env::var("PATH").unwrap())
}

/// A host for tests that start no runs.
pub(crate) fn local_host() -> LocalHost {
    LocalHost::new(
        Arc::new(LocalRuns::new("/no/runs".into(), "/no/runner".into())),
        environment(),
    )
}

fn shell(folder: &Path, script: &str) -> Exec {
    Exec {
        args: vec!["-c".into(), script.into()],
        ..Exec::new("sh", folder, environment())
    }
}

async fn until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_command_gets_its_input_and_only_its_own_environment() {
    let script = "cat; echo \"${CARGO_MANIFEST_DIR-unset}\" >&2; exit 3";
    let output = local_host()
        .exec(Exec {
            stdin: vec![7; 500_000],
            ..shell(Path::new("/"), script)
        })
        .await
        .unwrap();
    assert_eq!(
        (output.code, output.stdout, output.stderr),
        (Some(3), vec![7; 500_000], b"unset\n".to_vec())
    );
}

#[tokio::test]
async fn endless_output_is_read_through_a_window() {
    let flood = shell(
        Path::new("/"),
        "yes | head -c 1000000 >&2; echo last >&2; yes abc",
    );
    let output = local_host()
        .exec(Exec {
            stdout_skip: 4_000_001,
            stdout_limit: 5,
            ..flood
        })
        .await
        .unwrap();
    assert_eq!((&*output.stdout, output.truncated), (&b"bc\nab"[..], true));
    assert!(
        output.stderr.len() == 64 * 1024 && output.stderr.windows(4).any(|word| word == b"last")
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_leads_a_group_with_no_terminal() {
    let script = "set -- $(cat /proc/$$/stat); echo $(($5 == $$)) $7";
    let output = local_host().exec(shell(Path::new("/"), script)).await;
    assert_eq!(output.unwrap().stdout, b"1 0\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_has_no_terminal_even_if_the_server_has_one() {
    let terminal = portable_pty::native_pty_system()
        .openpty(Default::default())
        .unwrap();
    let mut test = portable_pty::CommandBuilder::new(std::env::current_exe().unwrap());
    test.arg("a_command_leads_a_group_with_no_terminal");
    let mut test = terminal.slave.spawn_command(test).unwrap();
    drop(terminal.slave);
    let mut said = Vec::new();
    // A terminal ends with an error.
    _ = std::io::copy(&mut terminal.master.try_clone_reader().unwrap(), &mut said);
    let said = String::from_utf8_lossy(&said);
    assert!(
        test.wait().unwrap().success() && said.contains(" 1 passed"),
        "{said}"
    );
}

#[tokio::test]
async fn a_timeout_or_a_drop_sends_sigterm_and_then_ends_the_whole_group() {
    let script = "trap 'touch termed; exit' TERM; echo stuck >&2
        (trap '' TERM; exec sh -c 'echo $$ > child.new; mv child.new child; exec sleep 600') & wait";
    for dropped in [false, true] {
        let host = local_host();
        let folder = tempfile::tempdir().unwrap();
        let command = shell(folder.path(), script);
        let child = folder.path().join("child");
        if dropped {
            tokio::select! {
                ended = host.exec(command) => panic!("{ended:?}"),
                () = until(|| child.exists()) => {}
            }
        } else {
            let error = host
                .exec(Exec {
                    timeout: Duration::from_secs(2),
                    ..command
                })
                .await
                .unwrap_err();
            assert!(
                matches!(&error, HostError::Overran { stderr, .. } if stderr.starts_with("stuck")),
                "{error}"
            );
        }
        let pid = std::fs::read_to_string(child).unwrap();
        let pid = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
        let is_alive = || {
            ProcessId::of(pid)
                .unwrap()
                .is_some_and(|process| process.is_alive().unwrap())
        };
        until(|| folder.path().join("termed").exists() && !is_alive()).await;
    }
}

#[tokio::test]
async fn a_background_child_that_holds_the_pipes_does_not_hold_up_the_result() {
    let output = local_host()
        .exec(shell(Path::new("/"), "sleep 600 & echo $!"))
        .await
        .unwrap();
    let end = format!("kill {}", String::from_utf8(output.stdout).unwrap());
    assert_eq!(
        (
            output.code,
            local_host()
                .exec(shell(Path::new("/"), &end))
                .await
                .unwrap()
                .code
        ),
        (Some(0), Some(0))
    );
}

#[tokio::test]
async fn a_missing_program_is_told_from_a_missing_folder() {
    let host = local_host();
    let missing = host
        .exec(Exec::new("no-such-program", "/", environment()))
        .await
        .unwrap_err();
    assert_eq!(missing.code(), Code::NotInstalled);
    assert_eq!(
        host.exec(shell(Path::new("/no/such/folder"), ""))
            .await
            .unwrap_err()
            .code(),
        Code::HostFailed
    );
    assert!(
        host.find_program("sh", &environment())
            .await
            .unwrap()
            .is_some()
    );
    assert_eq!(
        host.find_program("sh", &Environment::default().with("PATH", "/nowhere"))
            .await
            .unwrap(),
        None
    );
}

#[tokio::test]
async fn copying_overwrites_nothing_and_removing_follows_no_symlink() {
    let host = local_host();
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let setup = "mkdir -p from/d kept; echo new | tee from/d/a from/d/b kept/f; ln -s ../../kept from/d/link";
    host.exec(shell(folder.path(), setup)).await.unwrap();
    assert!(host.write_new(&at("to/d/a"), b"old").await.unwrap());
    assert!(!host.write_new(&at("to/d/a"), b"other").await.unwrap());
    host.copy(&at("from"), &at("to"), &["d".into(), "missing".into()])
        .await
        .unwrap();
    let read = host
        .read_all(&["to/d/a", "to/d/b", "to/d/link/f", "to/d"].map(at), 3)
        .await
        .unwrap();
    assert_eq!(
        read,
        [
            Some(b"old".to_vec()),
            Some(b"new".to_vec()),
            Some(b"new".to_vec()),
            None
        ]
    );
    host.exec(shell(folder.path(), "chmod 500 to/d"))
        .await
        .unwrap();
    host.remove(&at("to")).await.unwrap();
    assert_eq!(
        (
            host.stat(&at("to")).await.unwrap(),
            host.list(&at("kept")).await.unwrap()
        ),
        (None, vec!["f".into()])
    );
}
