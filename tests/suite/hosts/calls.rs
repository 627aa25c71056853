//! The conformance suite's lower half: each call that a server can make to a host.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use flightdeck_adapters::host::{Environment, Exec, FileKind, Host, HostError, LocalHost};
use flightdeck_adapters::remote::{
    Answer, Carrier, FencedTry, Hello, HostRequest, Link, RemoteHost, Request, Welcome, Wire,
};
use flightdeck_adapters::runner::{
    Exit, LARGEST_SPOOL, LocalRuns, RunInput, RunSpec, RunState, Spool,
};
use flightdeck_adapters::ssh::{self, Destination, Secrets, SshHost};
use flightdeck_domain::RunId;
use flightdeck_domain::host::{Login, SshAddress};
use futures::{SinkExt, StreamExt, future};

use super::{AWKWARD, Kind, Sshd, Worker, on_every_host, open_folder};
use crate::fixture::{PROGRAM, is_running, safe_path, until};

on_every_host!(
    files_are_written_read_and_removed_by_their_exact_names,
    a_command_gets_its_words_and_input_as_they_are_and_ends_with_its_call,
    a_run_starts_once_takes_inputs_in_order_and_stops_with_all_that_it_started,
);

struct Rig {
    host: Arc<dyn Host>,
    folder: PathBuf,
    _keep: Box<dyn Send + Sync>,
}

struct Attached(Arc<Link>);

#[async_trait]
impl Carrier for Attached {
    async fn carry(&self, epoch: Option<u64>, order: HostRequest) -> Result<Answer, HostError> {
        self.0
            .call(Request {
                host: "hst_far".into(),
                epoch,
                order,
            })
            .await
    }
}

/// Plays the server's part of the greeting.
async fn attach() -> (Attached, Worker) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (wires, mut dialled) = tokio::sync::mpsc::unbounded_channel();
    let accept = async move |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |socket: WebSocket| {
            let (sink, stream) = socket.split();
            let sink =
                sink.with(|bytes: Vec<u8>| future::ok::<_, axum::Error>(Message::binary(bytes)));
            let stream = stream
                .filter_map(|message| future::ready(message.ok().map(|it| it.into_data().into())));
            let _ = wires.send(Wire::over(sink, stream, Duration::from_secs(60)));
        })
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(accept)).into_future());
    let worker = Worker::start("far", "any", &["--url", &url]);
    let mut wire = dialled.recv().await.unwrap();
    assert_eq!(wire.receive::<Hello>().await.unwrap().name, "far");
    wire.send(&Welcome::Ok(1));
    (Attached(Link::open("far".into(), wire)), worker)
}

impl Rig {
    async fn of(kind: Kind) -> Self {
        match kind {
            Kind::Local => {
                let folder = open_folder();
                let runs = Arc::new(LocalRuns::new(folder.path().join("runs"), PROGRAM.into()));
                let host = LocalHost::new(runs, Environment::default().with("PATH", safe_path()));
                std::fs::create_dir(folder.path().join(AWKWARD)).unwrap();
                Self {
                    host: Arc::new(host),
                    folder: folder.path().join(AWKWARD),
                    _keep: Box::new(folder),
                }
            }
            Kind::Worker => {
                let (link, worker) = attach().await;
                Self {
                    host: Arc::new(RemoteHost(link)),
                    folder: worker.root.clone(),
                    _keep: Box::new(worker),
                }
            }
            Kind::Ssh => {
                let sshd = Sshd::start().await;
                let login = Login::Key {
                    path: sshd.file("id"),
                    passphrase: None,
                };
                let address = SshAddress {
                    proxy: Vec::new(),
                    host: "127.0.0.1".into(),
                    port: sshd.port,
                    user: "worker".into(),
                    login,
                    folder: None,
                    capacity: 1,
                };
                let mut to = Destination {
                    name: "far".into(),
                    address,
                    key: None,
                    secrets: Secrets::default(),
                };
                to.key = Some(ssh::scan(&to).await.unwrap());
                let host = SshHost::new(to, sshd.file("home/own"), "test".into(), sshd.address());
                Self {
                    host: Arc::new(RemoteHost(host)),
                    folder: sshd.sandbox(),
                    _keep: Box::new(sshd),
                }
            }
        }
    }

    fn at(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn shell(&self, script: &str) -> Exec {
        let environment = self.host.environment().clone().with("WORD", AWKWARD);
        Exec {
            args: vec!["-c".into(), script.into()],
            ..Exec::new("sh", &self.folder, environment)
        }
    }

    async fn start(&self, run: &RunId, script: &str, timeout: Option<Duration>) {
        let Exec {
            program,
            cwd,
            environment,
            ..
        } = self.shell("");
        let spec = RunSpec {
            program,
            args: vec!["-c".into(), script.into()],
            cwd,
            environment,
            timeout,
        };
        self.host.runs().start(run, &spec).await.unwrap();
    }

    async fn outcome(&self, run: &RunId) -> RunState {
        let state = async || self.host.runs().status(run).await.unwrap().state;
        until("the run is over", async || {
            state().await != RunState::Running
        })
        .await;
        state().await
    }

    async fn line_in(&self, name: &str) -> String {
        let read = || std::fs::read_to_string(self.at(name)).unwrap_or_default();
        until(name, async || read().ends_with('\n')).await;
        read()
    }
}

async fn files_are_written_read_and_removed_by_their_exact_names(kind: Kind) {
    let rig = Rig::of(kind).await;
    let host = &rig.host;
    let bytes = Vec::from_iter((0..=255).cycle().take(300_000));
    let mut names =
        Vec::from_iter(["-n", ".hidden", "*", "two\nlines\n", "ü", AWKWARD].map(PathBuf::from));
    names.push(std::ffi::OsStr::from_bytes(b"\xff").into());
    names.sort();
    let paths = Vec::from_iter(names.iter().map(|name| rig.at("in/side").join(name)));
    for path in &paths {
        host.write(path, &bytes).await.unwrap();
        assert!(std::fs::read(path).unwrap() == bytes, "{path:?}");
    }
    assert_eq!(host.list(&rig.at("in/side")).await.unwrap(), names);
    assert_eq!(
        host.read_all(&[paths[0].clone(), rig.at("absent")], 3)
            .await
            .unwrap(),
        [Some(vec![0, 1, 2]), None]
    );
    assert!(
        host.read_all(&paths, u64::MAX)
            .await
            .unwrap()
            .into_iter()
            .all(|read| read.unwrap() == bytes)
    );

    symlink("in", rig.at("link")).unwrap();
    let infos = host
        .stat_all(&[
            paths[1].clone(),
            rig.at("in"),
            rig.at("link"),
            rig.at("absent/too"),
        ])
        .await
        .unwrap();
    let kinds = Vec::from_iter(infos.iter().map(|info| info.map(|it| it.kind)));
    assert_eq!(
        kinds,
        [
            Some(FileKind::File),
            Some(FileKind::Folder),
            Some(FileKind::Symlink),
            None
        ]
    );
    assert_eq!(infos[0].unwrap().bytes, 300_000);
    assert_eq!(
        host.canonicalize(&rig.at("link/side")).await.unwrap(),
        Some(rig.at("in/side"))
    );
    assert_eq!(host.canonicalize(&rig.at("absent")).await.unwrap(), None);

    let firsts = future::join_all(["a", "b", "c"].map(async |it| {
        host.write_new(&rig.at("once"), it.as_bytes())
            .await
            .unwrap()
    }));
    assert_eq!(firsts.await.iter().filter(|is_first| **is_first).count(), 1);
    std::fs::set_permissions(rig.at("once"), PermissionsExt::from_mode(0o755)).unwrap();
    host.write(&rig.at("once"), b"again").await.unwrap();
    host.copy(
        &rig.folder,
        &rig.at("copy"),
        &["in".into(), "once".into(), "absent".into()],
    )
    .await
    .unwrap();
    assert_eq!(host.list(&rig.at("copy/in/side")).await.unwrap(), names);
    host.rename(&rig.at("copy"), &rig.at("moved"))
        .await
        .unwrap();
    assert_eq!(
        std::fs::metadata(rig.at("moved/once"))
            .unwrap()
            .permissions()
            .mode()
            & 0o100,
        0o100
    );

    host.remove_empty_folders(&[rig.at("in")]).await.unwrap();
    host.remove_all(&[
        rig.at("link"),
        rig.at("moved"),
        rig.at("absent"),
        rig.at("in/side/*"),
    ])
    .await
    .unwrap();
    assert_eq!(
        host.list(&rig.at("in/side")).await.unwrap().len(),
        names.len() - 1
    );
    assert!(!rig.at("moved").exists() && !rig.at("run").exists());
    assert!(host.write(&rig.at("in"), b"").await.is_err());
}

async fn a_command_gets_its_words_and_input_as_they_are_and_ends_with_its_call(kind: Kind) {
    let rig = Rig::of(kind).await;
    let host = &rig.host;
    let stdin = Vec::from_iter((0..=255).cycle().take(3 << 20));
    let mut command = Exec {
        stdin: stdin.clone(),
        stdout_limit: stdin.len(),
        ..rig.shell(r#"cat; printf '%s|' "$0" "$@" "$WORD" "$(pwd)" >&2; exit 3"#)
    };
    command.args.extend([AWKWARD, "", "a\n"].map(Into::into));
    let output = host.exec(command).await.unwrap();
    assert!(output.code == Some(3) && output.stdout == stdin && !output.truncated);
    assert_eq!(
        String::from_utf8(output.stderr).unwrap(),
        format!("{AWKWARD}||a\n|{AWKWARD}|{}|", rig.folder.display())
    );

    let endless = Exec {
        stdout_skip: 2,
        stdout_limit: 5,
        ..rig.shell("while echo abc; do :; done")
    };
    let output = host.exec(endless).await.unwrap();
    assert_eq!(
        (&output.stdout[..], output.truncated),
        (&b"c\nabc"[..], true)
    );
    assert_eq!(host.exec(rig.shell("kill -9 $$")).await.unwrap().code, None);
    let missing = host
        .exec(Exec {
            program: "no-such-program".into(),
            ..rig.shell("")
        })
        .await;
    assert!(
        matches!(missing, Err(HostError::NotInstalled { .. })),
        "{missing:?}"
    );
    assert!(
        host.find_program("git", host.environment())
            .await
            .unwrap()
            .unwrap()
            .is_absolute()
    );
    assert_eq!(
        host.find_program("claude", host.environment())
            .await
            .unwrap(),
        None
    );

    let late = host
        .exec(Exec {
            timeout: Duration::from_secs(2),
            ..rig.shell("sleep 300 & echo $! > late; wait")
        })
        .await;
    assert!(matches!(late, Err(HostError::Overran { .. })), "{late:?}");
    let dropped = tokio::select! {
        ended = host.exec(rig.shell("sleep 300 & echo $! > dropped; wait")) => panic!("{ended:?}"),
        pid = rig.line_in("dropped") => pid,
    };
    host.outwait_dropped().await;
    assert!(
        !is_running(&dropped) && !is_running(&rig.line_in("late").await) && !rig.at("run").exists()
    );
}

async fn a_run_starts_once_takes_inputs_in_order_and_stops_with_all_that_it_started(kind: Kind) {
    let rig = Rig::of(kind).await;
    let runs = rig.host.runs();
    let [echo, tree, slow] = ["run_1", "run_2", "run_3"].map(RunId::from);
    rig.start(&slow, "sleep 300", Some(Duration::from_secs(1)))
        .await;
    let script = r#"echo started >> starts; cat; printf %s "$WORD" >&2; exit 3"#;
    future::join_all([(); 4].map(|()| rig.start(&echo, script, None))).await;
    for (number, text, last) in [
        (2, "b", false),
        (1, "a", false),
        (2, "again", true),
        (3, "\0c\n", true),
    ] {
        runs.send(
            &echo,
            number,
            &RunInput {
                bytes: text.into(),
                last,
            },
        )
        .await
        .unwrap();
    }
    assert_eq!(rig.outcome(&echo).await, RunState::Ended(Exit::Code(3)));
    rig.start(&echo, script, None).await;
    assert_eq!(
        (
            runs.status(&echo).await.unwrap().stdout_bytes,
            &*rig.line_in("starts").await
        ),
        (5, "started\n")
    );
    assert_eq!(
        runs.read(&echo, Spool::Stdout, 1, 3).await.unwrap(),
        b"b\0c"
    );
    assert_eq!(
        runs.read(&echo, Spool::Stderr, 0, usize::MAX)
            .await
            .unwrap(),
        AWKWARD.as_bytes()
    );

    rig.start(
        &tree,
        "setsid sh -c 'trap \"\" TERM; echo $$ > child; sleep 300' & cat",
        None,
    )
    .await;
    assert_eq!(
        [
            runs.append(&tree, 1, b"x").await.unwrap(),
            runs.append(&tree, 1, b"y").await.unwrap()
        ],
        [1, 2]
    );
    until("both have arrived", async || {
        runs.read(&tree, Spool::Stdout, 0, 9).await.unwrap() == b"xy"
    })
    .await;
    let child = rig.line_in("child").await;
    runs.stop(&tree).await.unwrap();
    assert_eq!(
        (rig.outcome(&tree).await, is_running(&child)),
        (RunState::Ended(Exit::Stopped), false)
    );
    assert_eq!(rig.outcome(&slow).await, RunState::Ended(Exit::TimedOut));

    runs.discard(&echo).await.unwrap();
    assert_eq!(
        (rig.outcome(&echo).await, runs.list().await.unwrap()),
        (RunState::Absent, vec![tree, slow])
    );
    assert!(runs.discard(&"..".into()).await.is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_ends_the_commands_of_a_leader_that_was_succeeded_and_takes_no_more_of_them() {
    for kind in [Kind::Worker, Kind::Ssh] {
        let rig = Rig::of(kind).await;
        let under = async |epoch, script| {
            FencedTry::run(epoch, async { Ok(rig.host.exec(rig.shell(script)).await?) }).await
        };
        let successor = async {
            let pid = rig.line_in("old").await;
            under(6, "touch new").await.unwrap();
            assert!(!is_running(&pid));
        };
        let (old, ()) = tokio::join!(under(5, "echo $$ > old; sleep 300; touch late"), successor);
        assert!(!old.is_ok_and(|output| output.code == Some(0)));
        assert!(under(5, "touch late").await.is_err());
        rig.host.exec(rig.shell("touch person")).await.unwrap();
        assert_eq!(
            ["new", "late", "person"].map(|name| rig.at(name).exists()),
            [true, false, true]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_that_prints_without_end_is_ended_by_either_runner() {
    for (kind, most) in [(Kind::Local, LARGEST_SPOOL), (Kind::Ssh, 1_100_000_000)] {
        let rig = Rig::of(kind).await;
        let run = RunId::from("run_1");
        rig.start(&run, "head -c 1100000000 /dev/zero; sleep 300", None)
            .await;
        // A busy disk takes minutes over a gigabyte, so the deadline is on each tenth of it.
        for tenths in 1..10 {
            until("the spool grows", async || {
                rig.host.runs().status(&run).await.unwrap().stdout_bytes
                    >= LARGEST_SPOOL / 10 * tenths
            })
            .await;
        }
        assert_eq!(rig.outcome(&run).await, RunState::Ended(Exit::Overflowed));
        let spooled = rig.host.runs().status(&run).await.unwrap().stdout_bytes;
        assert!(
            (LARGEST_SPOOL - (1 << 20)..=most).contains(&spooled),
            "{spooled}"
        );
    }
}
