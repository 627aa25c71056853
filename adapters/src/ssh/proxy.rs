//! Reaches a host through a program, as `ProxyJump` and `ProxyCommand` do.

use std::io;
use std::process::Stdio;

use flightdeck_domain::{Text, headline};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::task::JoinHandle;

use crate::host::Environment;

const BUFFER: usize = 256 * 1024;

/// The stream, and what the program has said once it has ended. Dropping the stream ends it.
pub(super) fn open(
    command: &[Text],
    environment: &Environment,
) -> io::Result<(DuplexStream, JoinHandle<String>)> {
    let mut child = tokio::process::Command::new(command[0].inline());
    child
        .args(command[1..].iter().map(Text::inline))
        .env_clear()
        .envs(environment.iter())
        .kill_on_drop(true);
    let mut child = child
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (Some(mut stdin), Some(mut stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::Error::other("the proxy has no pipes"));
    };
    let (ours, theirs) = tokio::io::duplex(BUFFER);
    let carry = async move {
        let (mut from, mut to) = tokio::io::split(theirs);
        let mut said = Vec::new();
        tokio::select! {
            _ = tokio::io::copy(&mut from, &mut stdin) => {}
            _ = async { tokio::join!(tokio::io::copy(&mut stdout, &mut to), async { stderr.take(BUFFER as u64).read_to_end(&mut said).await }) } => {}
        }
        let _ = (to.shutdown().await, child.kill().await);
        headline(
            String::from_utf8_lossy(&said)
                .trim()
                .replace(['\r', '\n'], " ")
                .as_str(),
            300,
        )
    };
    Ok((ours, tokio::spawn(carry)))
}
