//! The gate: it accepts connections inside a sandbox, and makes those that are allowed from outside.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine as _;
use flightdeck_domain::rule::{check_host, host_matches, loopback_port};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::{PROXIES, Sandbox};

/// What a listener is for: HTTP proxy requests, or the same port on the machine's own loopback.
pub(super) const PROXY: u8 = 0;
pub(super) const FORWARD: u8 = 1;

const LONGEST_HEAD: u64 = 64 * 1024;
const PATIENCE: Duration = Duration::from_secs(30);
/// The CLIs report to these of their own accord. They are refused, and nobody is asked.
const TELEMETRY: [&str; 6] = [
    "*.datadoghq.com",
    "*.sentry.io",
    "*.statsig.com",
    "ab.chatgpt.com",
    "play.googleapis.com",
    "statsig.anthropic.com",
];

/// Serves each listener that comes on stdin, until that is closed. `hosts` has commas between them.
pub(super) fn serve(hosts: &str) -> io::Result<()> {
    let hosts: Arc<[String]> = hosts.split_terminator(',').map(Into::into).collect();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let _entered = runtime.enter();
    loop {
        let mut purpose = [0];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut beside = RecvAncillaryBuffer::new(&mut space);
        rustix::net::recvmsg(
            io::stdin(),
            &mut [IoSliceMut::new(&mut purpose)],
            &mut beside,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let Some(RecvAncillaryMessage::ScmRights(mut listeners)) = beside.drain().next() else {
            std::process::exit(0)
        };
        let listener =
            std::net::TcpListener::from(listeners.next().ok_or(io::ErrorKind::InvalidData)?);
        listener.set_nonblocking(true)?;
        runtime.spawn(accept(
            TcpListener::from_std(listener)?,
            purpose[0],
            hosts.clone(),
        ));
    }
}

async fn accept(listener: TcpListener, purpose: u8, hosts: Arc<[String]>) -> io::Result<()> {
    let port = listener.local_addr()?.port();
    loop {
        let Ok((mut inner, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let hosts = hosts.clone();
        tokio::spawn(async move {
            inner.set_nodelay(true)?;
            match purpose {
                PROXY => proxy(BufReader::new(inner), &hosts).await,
                _ => copy_bidirectional(&mut inner, &mut dial(&format!("localhost:{port}")).await?)
                    .await
                    .map(drop),
            }
        });
    }
}

async fn head_from(stream: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut stream = stream.take(LONGEST_HEAD);
    while !head.ends_with(b"\r\n\r\n") && stream.read_until(b'\n', &mut head).await? > 0 {}
    Ok(head)
}

async fn proxy(mut inner: BufReader<TcpStream>, hosts: &[String]) -> io::Result<()> {
    let head = head_from(&mut inner).await?;
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;
    let method = request.method.unwrap_or_default();
    let target = request.path.unwrap_or_default();
    let address = if method == "CONNECT" {
        Some(target.to_owned())
    } else {
        Sandbox::address_of(target)
    };
    let address = address
        .and_then(|address| check_host(&address).ok())
        .unwrap_or_default();
    if !is_allowed(&address, hosts).await {
        let why = format!(
            "Flightdeck's sandbox does not allow {address}. It works once the user has allowed it.\n"
        );
        return refuse(inner, "403 Forbidden", &why).await;
    }
    let mut outer = match dial(&address).await {
        Ok(outer) => outer,
        Err(error) => {
            return refuse(
                inner,
                "502 Bad Gateway",
                &format!("cannot reach {address}: {error}\n"),
            )
            .await;
        }
    };
    if method == "CONNECT" {
        inner
            .write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
            .await?;
    } else {
        // The connection ends with the reply, since the next request on it might be for another host.
        let path = &url::Url::parse(target).map_err(io::Error::other)?[url::Position::BeforePath..];
        let mut head = format!("{method} {path} HTTP/1.1\r\nConnection: close\r\n").into_bytes();
        let is_ours = |name: String| name == "connection" || name.starts_with("proxy-");
        for header in request
            .headers
            .iter()
            .filter(|header| !is_ours(header.name.to_lowercase()))
        {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        outer.write_all(&[&head[..], b"\r\n"].concat()).await?;
    }
    copy_bidirectional(&mut inner, &mut outer).await.map(drop)
}

async fn refuse(mut inner: BufReader<TcpStream>, status: &str, why: &str) -> io::Result<()> {
    inner
        .write_all(
            format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{why}",
                why.len()
            )
            .as_bytes(),
        )
        .await
}

/// The server knows the rules as they are now, and raises a request for a host that has none.
async fn is_allowed(address: &str, hosts: &[String]) -> bool {
    const ASK: &str = "mutation($host: String!) { reachHost(input: { host: $host }) { allowed } }";
    let ask = async {
        let url = std::env::var("FLIGHTDECK_URL").ok()?;
        let token = std::env::var("FLIGHTDECK_TOKEN").ok()?;
        let post = crate::http::builder(&url)
            .timeout(PATIENCE)
            .build()
            .ok()?
            .post(format!("{url}/graphql"));
        let reply = post
            .bearer_auth(token)
            .json(&json!({"query": ASK, "variables": {"host": address}}))
            .send()
            .await;
        reply.ok()?.json::<Value>().await.ok()?["data"]["reachHost"]["allowed"].as_bool()
    };
    let is_worth_asking =
        !address.is_empty() && !TELEMETRY.iter().any(|host| host_matches(host, address));
    hosts.iter().any(|host| host_matches(host, address))
        || (is_worth_asking && ask.await == Some(true))
}

/// Through the user's own proxy, if they have one for that host.
async fn dial(address: &str) -> io::Result<BufReader<TcpStream>> {
    let connect = async |address: &str| {
        let stream = tokio::time::timeout(PATIENCE, TcpStream::connect(address)).await??;
        stream.set_nodelay(true).map(|()| BufReader::new(stream))
    };
    let variable = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()))
    };
    let name = format!(".{}", address.rsplit_once(':').unwrap_or_default().0);
    let is_exempt =
        |it: &str| it == "*" || name.ends_with(&format!(".{}", it.trim_start_matches(['*', '.'])));
    let is_direct = loopback_port(address).is_some()
        || variable(&["NO_PROXY", "no_proxy"])
            .is_some_and(|all| all.split(',').map(str::trim).any(is_exempt));
    let Some(proxy) = variable(&PROXIES)
        .filter(|_| !is_direct)
        .and_then(|proxy| url::Url::parse(&proxy).ok())
    else {
        return connect(address).await;
    };
    let mut outer = connect(&Sandbox::address_of(proxy.as_str()).unwrap_or_default()).await?;
    let login = proxy.password().map(|password| {
        let login = Vec::from_iter(percent_encoding::percent_decode_str(&format!(
            "{}:{password}",
            proxy.username()
        )));
        format!(
            "Proxy-Authorization: Basic {}\r\n",
            base64::prelude::BASE64_STANDARD.encode(login)
        )
    });
    let request = format!(
        "CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{}\r\n",
        login.unwrap_or_default()
    );
    outer.write_all(request.as_bytes()).await?;
    match head_from(&mut outer).await?.get(9..12) {
        Some(b"200") => Ok(outer),
        _ => Err(io::Error::other("your proxy refuses it")),
    }
}
