//! The TCP connections under every protocol, so that one send deadline covers responses, SSE and WebSockets alike.

use std::io;
use std::io::IoSlice;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::time::{Sleep, sleep, timeout};

/// How long a peer may take no bytes at all, while some wait for it, before it is dropped.
const SEND_DEADLINE: Duration = Duration::from_secs(30);
/// How long a refused peer may go on sending.
const LINGER: Duration = Duration::from_secs(5);

pub(super) struct Listener(pub TcpListener);

impl axum::serve::Listener for Listener {
    type Io = Socket;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Socket, SocketAddr) {
        let (stream, peer) = axum::serve::Listener::accept(&mut self.0).await;
        (Socket::new(stream, SEND_DEADLINE), peer)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

pub(super) struct Socket {
    /// `None` once the peer has been dropped.
    stream: Option<TcpStream>,
    send_deadline: Duration,
    /// Runs while a write waits.
    stall: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    fn new(stream: TcpStream, send_deadline: Duration) -> Self {
        // Without this a small event can wait 40 ms for the acknowledgement of the one before.
        if let Err(error) = stream.set_nodelay(true) {
            tracing::debug!(%error, "cannot set TCP_NODELAY");
        }
        Self {
            stream: Some(stream),
            send_deadline,
            stall: None,
        }
    }

    fn stream(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        self.stream
            .as_mut()
            .map(Pin::new)
            .ok_or_else(|| io::ErrorKind::NotConnected.into())
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream()?.poll_read(context, into)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = self.stream()?.poll_write_vectored(context, slices) {
            self.stall = None;
            return Poll::Ready(written);
        }
        let deadline = self.send_deadline;
        ready!(
            self.stall
                .get_or_insert_with(|| Box::pin(sleep(deadline)))
                .as_mut()
                .poll(context)
        );
        tracing::info!(?deadline, "dropped a client that stopped reading");
        self.stream = None;
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_shutdown(context)
    }
}

impl Drop for Socket {
    /// Closing with bytes unread resets the connection, and a peer that is refused in mid-send would never learn why.
    fn drop(&mut self) {
        let (Some(mut stream), Ok(runtime)) = (self.stream.take(), Handle::try_current()) else {
            return;
        };
        runtime.spawn(async move {
            let _ = stream.shutdown().await;
            let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        });
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    async fn connected(send_deadline: Duration) -> (Socket, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let peer = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        (
            Socket::new(listener.accept().await.unwrap().0, send_deadline),
            peer,
        )
    }

    #[tokio::test]
    async fn a_peer_that_stops_reading_is_dropped() {
        let (mut socket, _peer) = connected(Duration::from_millis(50)).await;
        let sent = timeout(
            SEND_DEADLINE,
            tokio::io::copy(&mut tokio::io::repeat(0), &mut socket),
        )
        .await;
        assert_eq!(sent.unwrap().unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[tokio::test]
    async fn progress_clears_the_deadline() {
        let (mut socket, mut peer) = connected(SEND_DEADLINE).await;
        while futures::poll!(Box::pin(socket.write(&[0; 65_536]))).is_ready()
            || socket.stall.is_none()
        {}
        tokio::spawn(async move { tokio::io::copy(&mut peer, &mut tokio::io::sink()).await });
        socket.write_all(b"more").await.unwrap();
        assert!(socket.stall.is_none());
    }

    #[tokio::test]
    async fn a_peer_that_is_refused_in_mid_send_can_finish_and_read_why() {
        let (mut socket, mut peer) = connected(SEND_DEADLINE).await;
        socket.write_all(b"too large").await.unwrap();
        drop(socket);
        peer.write_all(&vec![0; 16 << 20]).await.unwrap();
        let mut told = String::new();
        peer.read_to_string(&mut told).await.unwrap();
        assert_eq!(told, "too large");
    }
}
