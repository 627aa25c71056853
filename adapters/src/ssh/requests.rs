//! Turns each order into a call to `host.sh`, and its output into the answer.

use std::sync::Arc;
use std::time::Duration;

use flightdeck_domain::RunId;
use tokio::time::Instant;

use super::command::Window;
use super::{Connection, ShellLine};
use crate::guard;
use crate::host::{Contact, Environment, Exec, FileInfo, FileKind, HostError, Surroundings};
use crate::remote::{Answer, Bytes, HostRequest};
use crate::runner::process::RunMark;
use crate::runner::{RunSpec, RunState, RunStatus, Spool, check_run_name};

fn paths(all: &[Bytes]) -> impl Iterator<Item = &std::path::Path> {
    all.iter().map(Bytes::path)
}

fn named(run: &RunId) -> Result<&str, HostError> {
    check_run_name(run).map(|()| run.as_str())
}

fn number(said: &[u8]) -> Result<u64, HostError> {
    String::from_utf8_lossy(said)
        .trim()
        .parse()
        .map_err(|_| HostError::garbled())
}

fn names(said: &[u8]) -> Vec<&[u8]> {
    let mut names = Vec::from_iter(
        said.split(|byte| *byte == 0)
            .filter(|name| !name.is_empty()),
    );
    names.sort();
    names
}

/// A line with a letter for each path, and then a line with the size of each file. `None` if a file vanished between.
fn infos(said: &[u8]) -> Option<Vec<Option<FileInfo>>> {
    let mut lines = str::from_utf8(said).ok()?.lines();
    let info = |kind, bytes| Some(Some(FileInfo { kind, bytes }));
    let kinds = lines.next()?.chars().map(|letter| match letter {
        '-' => Some(None),
        'f' => info(FileKind::File, lines.next()?.parse().ok()?),
        'd' => info(FileKind::Folder, 0),
        'l' => info(FileKind::Symlink, 0),
        _ => info(FileKind::Other, 0),
    });
    kinds.collect()
}

fn status(said: &[u8]) -> Option<RunStatus> {
    let said = String::from_utf8_lossy(said);
    let mut parts = said.splitn(3, '\n').map(str::trim);
    let stdout_bytes = parts.next()?.parse().ok()?;
    let stderr_bytes = parts.next()?.parse().ok()?;
    let state = match parts.next()? {
        "absent" => RunState::Absent,
        "running" => RunState::Running,
        "lost" => RunState::Lost,
        exit => RunState::Ended(exit.parse().ok()?),
    };
    Some(RunStatus {
        state,
        stdout_bytes,
        stderr_bytes,
    })
}

impl Connection {
    pub(super) async fn carry(
        self: Arc<Self>,
        epoch: Option<u64>,
        order: HostRequest,
        port: u32,
    ) -> Result<Answer, HostError> {
        let line = self
            .prelude
            .clone()
            .then("fd_enter")
            .word(epoch.unwrap_or_default().to_string())
            .then(";");
        let call = |function| line.clone().then(function);
        let sized = |line: ShellLine, bytes: &[u8]| line.word(bytes.len().to_string());
        Ok(match order {
            HostRequest::Contact => Answer::Contact(Contact {
                url: format!("http://127.0.0.1:{port}"),
                program: "flightdeck".into(),
            }),
            HostRequest::Surroundings => Answer::Surroundings(
                self.surroundings
                    .get_or_try_init(|| self.look_around(line))
                    .await?
                    .clone(),
            ),
            HostRequest::Exec(exec) => Answer::Output(self.exec(line, exec).await?),
            HostRequest::OutwaitDropped => {
                drop(self.dying.write().await);
                Answer::Done
            }
            HostRequest::FindProgram(program) => self.path(call("fd_find").word(program)).await?,
            HostRequest::Canonicalize(path) => self.path(call("fd_real").word(path.path())).await?,
            HostRequest::Stat(all) => {
                let line = call("fd_stat").words(paths(&all));
                for _ in 0..5 {
                    if let Some(infos) = infos(&self.ask(&line, &[]).await?) {
                        return Ok(Answer::Infos(infos));
                    }
                }
                return Err(HostError::garbled());
            }
            HostRequest::Read(all, limit) => {
                let end = format!("{:032x}", rand::random::<u128>());
                let limit = limit.min(1 << 40).to_string();
                let said = self
                    .ask(
                        &call("fd_read").words([&end, &limit]).words(paths(&all)),
                        &[],
                    )
                    .await?;
                let mut contents = Vec::new();
                let mut from = 0;
                for at in memchr::memmem::find_iter(&said, &end) {
                    contents.push(
                        said[from..at]
                            .strip_prefix(b"f")
                            .map(|content| Bytes(content.into())),
                    );
                    from = at + end.len();
                }
                if contents.len() == all.len() {
                    Answer::Contents(contents)
                } else {
                    return Err(HostError::garbled());
                }
            }
            HostRequest::ReadLinks(all) => {
                let said = self
                    .ask(&call("fd_read_links").words(paths(&all)), &[])
                    .await?;
                let targets = said.split(|byte| *byte == 0).take(all.len());
                Answer::Contents(
                    targets
                        .map(|line| Some(Bytes(line.strip_suffix(b"\n")?.into())))
                        .collect(),
                )
            }
            HostRequest::List(folder) => {
                let said = self.ask(&call("fd_list").word(folder.path()), &[]).await?;
                Answer::Names(
                    names(&said)
                        .into_iter()
                        .map(|name| Bytes(name.into()))
                        .collect(),
                )
            }
            HostRequest::Write(path, bytes) => {
                self.tell(
                    sized(call("fd_write").word(path.path()), &bytes.0),
                    &bytes.0,
                )
                .await?
            }
            HostRequest::WriteNew(path, bytes) => {
                let line = sized(call("fd_write_new").word(path.path()), &bytes.0);
                Answer::Flag(number(&self.ask(&line, &bytes.0).await?)? == 1)
            }
            HostRequest::CreateFolder(path) => {
                self.tell(call("fd_ok; mkdir -p --").word(path.path()), &[])
                    .await?
            }
            HostRequest::Copy { from, to, names } => {
                self.tell(
                    call("fd_copy")
                        .words([from.path(), to.path()])
                        .words(paths(&names)),
                    &[],
                )
                .await?
            }
            HostRequest::Rename { from, to } => {
                self.tell(call("fd_rename").words([from.path(), to.path()]), &[])
                    .await?
            }
            HostRequest::Remove(all) => {
                self.tell(call("fd_remove").words(paths(&all)), &[]).await?
            }
            HostRequest::RemoveEmpty(all) => {
                self.tell(call("fd_remove_empty").words(paths(&all)), &[])
                    .await?
            }
            HostRequest::Start(
                run,
                RunSpec {
                    program,
                    args,
                    cwd,
                    environment,
                    timeout,
                },
            ) => {
                let timeout = timeout
                    .map(|it| it.as_millis().min(1 << 50).to_string())
                    .unwrap_or_default();
                let line = line
                    .exporting(&environment)
                    .then("fd_start")
                    .word(named(&run)?);
                self.tell(
                    line.words([RunMark::random().to_string(), timeout])
                        .word(cwd)
                        .word(program)
                        .words(args),
                    &[],
                )
                .await?
            }
            HostRequest::Status(run) => {
                let said = self.ask(&call("fd_status").word(named(&run)?), &[]).await?;
                Answer::Status(status(&said).ok_or_else(HostError::garbled)?)
            }
            HostRequest::Send { run, number, input } => {
                let bytes = [
                    if input.last { b"last\n" } else { b"more\n" },
                    &input.bytes[..],
                ]
                .concat();
                self.tell(
                    sized(
                        call("fd_send").words([named(&run)?, &number.to_string()]),
                        &bytes,
                    ),
                    &bytes,
                )
                .await?
            }
            HostRequest::Append { run, from, bytes } => {
                let bytes = [b"more\n", &bytes.0[..]].concat();
                let line = sized(
                    call("fd_append").words([named(&run)?, &from.to_string()]),
                    &bytes,
                );
                Answer::Number(number(&self.ask(&line, &bytes).await?)?)
            }
            HostRequest::ReadSpool {
                run,
                spool,
                offset,
                limit,
            } => {
                let spool = if spool == Spool::Stdout {
                    "stdout"
                } else {
                    "stderr"
                };
                let line = call("fd_spool").words([
                    named(&run)?,
                    spool,
                    &offset.to_string(),
                    &limit.min(1 << 40).to_string(),
                ]);
                Answer::Bytes(Bytes(self.ask(&line, &[]).await?))
            }
            HostRequest::Stop(run) => {
                self.tell(call("fd_ok; fd_stop").word(named(&run)?), &[])
                    .await?
            }
            HostRequest::Discard(run) => {
                self.tell(call("fd_discard").word(named(&run)?), &[])
                    .await?
            }
            HostRequest::ListRuns => {
                let said = self.ask(&call(r#"fd_list "$fd_home/runs""#), &[]).await?;
                let runs = names(&said)
                    .into_iter()
                    .map(|name| RunId::from(&*String::from_utf8_lossy(name)));
                Answer::Runs(runs.filter(|run| check_run_name(run).is_ok()).collect())
            }
            HostRequest::Unfinished { .. } => return Err(HostError::garbled()),
        })
    }

    /// A shell cannot make the guard, so it takes a `flightdeck` on the host's PATH.
    async fn look_around(self: &Arc<Self>, line: ShellLine) -> Result<Surroundings, HostError> {
        let said = self
            .ask(
                &line
                    .clone()
                    .then("fd_surroundings")
                    .words(Surroundings::names()),
                &[],
            )
            .await?;
        let said = String::from_utf8_lossy(&said).into_owned();
        let mut values = said.split('\0').map(str::to_owned);
        let (folder, program) = values
            .next()
            .zip(values.next())
            .ok_or_else(HostError::garbled)?;
        let refusal = match &*program {
            "" => Some("the guard needs `flightdeck` on that host's PATH".into()),
            program => guard::refusal_in(&self.exec(line, guard::probe(program)).await?),
        };
        let variables = Surroundings::names()
            .map(str::to_owned)
            .zip(values)
            .filter(|(_, value)| !value.is_empty());
        let variables = Environment::inherited(variables);
        Ok(Surroundings {
            guard: refusal.map_or(Ok(program), Err),
            private: vec![folder.into()],
            variables,
            home_checkout: None,
            is_sandboxed: false,
        })
    }

    async fn ask(&self, line: &ShellLine, input: &[u8]) -> Result<Vec<u8>, HostError> {
        let _session = self.sessions.acquire().await;
        self.session.run(line, input).await
    }

    async fn tell(&self, line: ShellLine, input: &[u8]) -> Result<Answer, HostError> {
        self.ask(&line, input).await.map(|_| Answer::Done)
    }

    async fn path(&self, line: ShellLine) -> Result<Answer, HostError> {
        Ok(Answer::Path(
            self.ask(&line, &[])
                .await?
                .strip_suffix(b"\n")
                .map(|path| Bytes(path.into())),
        ))
    }

    async fn exec(
        self: &Arc<Self>,
        line: ShellLine,
        exec: Exec,
    ) -> Result<crate::host::Output, HostError> {
        let _session = self.sessions.acquire().await;
        let name = format!("{}-{:016x}", self.name, rand::random::<u64>());
        let line = line
            .exporting(&exec.environment)
            .then("fd_exec")
            .word(&name)
            .word(&exec.cwd);
        let line = line.word(&exec.program).words(&exec.args);
        let mut command = Command {
            connection: self.clone(),
            name: Some(name),
        };
        let deadline = Instant::now() + exec.timeout.min(Duration::from_secs(1 << 24));
        let window = Window {
            skip: exec.stdout_skip,
            limit: exec.stdout_limit,
            deadline,
        };
        let ran = self.session.exchange(&line, &exec.stdin, window).await?;
        if let Some(name) = command.name.take().filter(|_| ran.output.code.is_none()) {
            self.end(&name).await?;
        }
        match &*ran.verdict {
            _ if ran.is_late => {
                let stderr = String::from_utf8_lossy(&ran.output.stderr).into();
                Err(HostError::Overran {
                    program: exec.program,
                    after: exec.timeout,
                    stderr,
                })
            }
            "ok" => Ok(ran.output),
            "missing" => Err(HostError::NotInstalled {
                program: exec.program,
            }),
            _ => ran
                .into_stdout(&self.session.name)
                .and(Err(HostError::garbled())),
        }
    }

    async fn end(&self, command: &str) -> Result<(), HostError> {
        self.session
            .run(
                &self
                    .prelude
                    .clone()
                    .then("fd_ok; fd_end_command")
                    .word(command),
                &[],
            )
            .await
            .map(drop)
    }
}

/// A command outlives its session, so one that is dropped has to be ended.
struct Command {
    connection: Arc<Connection>,
    name: Option<String>,
}

impl Drop for Command {
    fn drop(&mut self) {
        let (Some(name), Ok(runtime)) = (self.name.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let connection = self.connection.clone();
        let dying = self.connection.dying.clone().try_read_owned();
        // If this fails the link is cut, and the next connection ends it.
        runtime.spawn(async move { connection.end(&name).await.map(|()| drop(dying)) });
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_a_host_says_is_read_whole_or_not_at_all(said in mangled(&["f-dlf\n12\n0\n", "10\n0\ncode 3", "1\n2\nmissing x"])) {
            if let Some(infos) = infos(said.as_bytes()) {
                prop_assert_eq!(Some(infos.len()), said.lines().next().map(|letters| letters.chars().count()));
            }
            if let Some(status) = status(said.as_bytes()) {
                prop_assert_eq!(said.lines().next().map(|line| line.trim().parse()), Some(Ok(status.stdout_bytes)));
            }
        }
    }
}
