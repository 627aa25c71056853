//! Works behind PgBouncer.

use std::io;
use std::net::Ipv4Addr;

use sqlx::any::AnyConnectOptions;
use sqlx::{AnyConnection, Connection, Row};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::StoreError;

/// sqlx sends this at every start, with no way to leave it out through `Any`, and PgBouncer refuses it as it comes.
pub(super) const REFUSED: &str = "extra_float_digits";
const SETTING: &[u8] = b"extra_float_digits\x002\0";
const LONGEST_START: u32 = 10_000;
/// A request for TLS has only its length and its code.
const TLS_REQUEST: u32 = 8;

/// The options for a way to the same database, through a relay in this process that takes that setting out.
pub(super) async fn relayed(options: &AnyConnectOptions) -> io::Result<AnyConnectOptions> {
    let mut options = options.clone();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = &mut options.database_url;
    let address = format!(
        "{}:{}",
        url.host_str().unwrap_or("localhost"),
        url.port().unwrap_or(5432)
    );
    url.query_pairs_mut()
        .append_pair("hostaddr", "127.0.0.1")
        .append_pair("port", &listener.local_addr()?.port().to_string());
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((client, _)) => drop(tokio::spawn(relay(client, address.clone()))),
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
        }
    });
    Ok(options)
}

/// What is encrypted passes as it is.
async fn relay(mut client: TcpStream, address: String) -> io::Result<()> {
    let mut server = TcpStream::connect(address).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    loop {
        let length = client.read_u32().await?.clamp(TLS_REQUEST, LONGEST_START);
        let mut body = vec![0; length as usize - 4];
        client.read_exact(&mut body).await?;
        if let Some(at) = memchr::memmem::find(&body, SETTING) {
            body.drain(at..at + SETTING.len());
        }
        server
            .write_all(&[&(body.len() as u32 + 4).to_be_bytes()[..], &body].concat())
            .await?;
        if length != TLS_REQUEST {
            break;
        }
        let answer = server.read_u8().await?;
        client.write_u8(answer).await?;
        if answer != b'N' {
            break;
        }
    }
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// Prepared statements, locks and notifications all need a session. Two connections that share a backend have none.
pub(super) async fn require_sessions(
    first: &mut AnyConnection,
    options: &AnyConnectOptions,
) -> Result<(), StoreError> {
    const BACKEND: &str = "SELECT pg_backend_pid()";
    let mut second = AnyConnection::connect_with(options).await?;
    let one: i32 = sqlx::raw_sql(BACKEND).fetch_one(first).await?.try_get(0)?;
    let other: i32 = sqlx::raw_sql(BACKEND)
        .fetch_one(&mut second)
        .await?
        .try_get(0)?;
    second.close().await?;
    if one == other {
        Err(StoreError::TransactionPool)
    } else {
        Ok(())
    }
}
