//! A server behind PgBouncer, with the settings that it comes with.

use crate::component;
use crate::fixture::{Database, Deck, unprivileged, until};
use crate::spoken::assert_mentions;

#[tokio::test(flavor = "multi_thread")]
async fn it_works_behind_a_session_pool_and_refuses_a_transaction_pool() {
    let program = component::pgbouncer();
    let Database::Postgres { url } = Database::postgres().await else {
        unreachable!()
    };
    let mut url = reqwest::Url::parse(&url).unwrap();
    let folder = crate::hosts::open_folder();
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let here = folder.path().display();
    let database = format!(
        "host=127.0.0.1 port={} dbname={}",
        url.port().unwrap(),
        &url.path()[1..]
    );
    let settings = format!(
        "[databases]\nsessions = {database}\ntransactions = {database} pool_mode=transaction\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_file = {here}/users\n"
    );
    std::fs::write(
        folder.path().join("users"),
        format!("{:?} {:?}\n", url.username(), url.password().unwrap()),
    )
    .unwrap();
    std::fs::write(folder.path().join("settings"), settings).unwrap();
    let mut pool = unprivileged(program.join("usr/sbin/pgbouncer"));
    pool.args(["-q", &format!("{here}/settings")])
        .env("LD_LIBRARY_PATH", crate::hosts::libraries_in(&program));
    let _pool = tokio::process::Command::from(pool)
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    until("it listens", async || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
    .await;
    url.set_port(Some(port)).unwrap();

    url.set_path("transactions");
    let refused = Deck::new()
        .on(&Database::Postgres {
            url: url.to_string(),
        })
        .cli(&["serve"])
        .await
        .exits(1);
    assert_mentions(
        &refused.stderr,
        &["transaction mode", "pool_mode = session"],
    );
    url.set_path("sessions");
    let deck = Deck::new()
        .on(&Database::Postgres { url: url.into() })
        .started()
        .await;
    deck.reviewed("touch new").await;
    deck.cli(&["log", "verify"]).await.exits(0);
}
