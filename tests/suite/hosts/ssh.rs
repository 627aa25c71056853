//! What is an SSH host's own: its key, and the ways to sign in.

use std::process::Stdio;

use serde_json::json;

use super::sshd::PASSWORD;
use super::{Kind, Machine, Sshd, ends, launch, of_host, open_to_all, until_reached};
use crate::fixture::{Deck, until};
use crate::spoken::{assert_mentions, each, ok, refused};

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_is_not_pinned_or_has_changed_is_refused() {
    let deck = Deck::new()
        .with("FLIGHTDECK_HOST_TIMEOUT_SECONDS", "1")
        .started()
        .await;
    let mut far = Machine::add(&deck, Kind::Ssh, "far").await;
    let sshd = far.sshd.as_mut().unwrap();
    let port = far.link.port.to_string();
    ok(
        &deck,
        &[
            "host",
            "add",
            "new",
            "worker@127.0.0.1",
            "-p",
            &port,
            "-i",
            &sshd.file("id"),
        ],
    )
    .await;
    let unpinned = refused(
        &deck,
        "HOST_FAILED",
        &["run", "Work", "--agent", "cmd:true", "--host", "new"],
    )
    .await;
    assert_mentions(&unpinned, &["flightdeck host pin new"]);
    let first = sshd.fingerprint();
    assert_mentions(
        &refused(&deck, "INVALID_INPUT", &["host", "pin", "new"]).await,
        &[&first],
    );

    sshd.change_key().await;
    far.link.cut();
    far.link.lead_to(&sshd.address());
    until_reached(&deck, "far", false).await;
    far.link.restore();
    let problem = async || {
        of_host(&deck, "far", "problem { message hint }")
            .await
            .to_string()
    };
    until("it is noticed", async || {
        problem().await.contains("its key has changed")
    })
    .await;
    let attempts = launch(&deck, "far,local", &["true", "true"]).await;
    assert_mentions(
        &ends(&deck, &attempts[0], "FAILED").await["failure"].to_string(),
        &[&sshd.fingerprint()],
    );
    ends(&deck, &attempts[1], "REVIEWING").await;

    refused(
        &deck,
        "FORBIDDEN",
        &["host", "pin", "far", "--fingerprint", &first],
    )
    .await;
    assert_eq!(
        ok(
            &deck,
            &["host", "pin", "far", "--fingerprint", &sshd.fingerprint()]
        )
        .await["problem"],
        json!(null)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn it_signs_in_by_agent_key_password_or_the_users_ssh_config() {
    let sshd = Sshd::start().await;
    let socket = sshd.file("agent");
    let locked = sshd.file("other");
    let port = sshd.port.to_string();
    sshd.tool(
        "ssh-keygen",
        &["-q", "-t", "ecdsa", "-N", "open sesame", "-f", &locked],
    );
    let mut agent = tokio::process::Command::from(sshd.command("ssh-agent"));
    let _agent = agent
        .args(["-D", "-a", &socket])
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let add_key = || {
        sshd.command("ssh-add")
            .env("SSH_AUTH_SOCK", &socket)
            .arg(sshd.file("id"))
            .output()
            .unwrap()
    };
    until("the agent has the key", async || add_key().status.success()).await;

    let mut deck = Deck::start().await;
    let config = format!(
        "Host named\n  HostName 127.0.0.1\n  Port {port}\n  User worker\n  IdentityFile {}\n",
        sshd.file("id")
    );
    std::fs::create_dir(deck.path("home/.ssh")).unwrap();
    std::fs::write(deck.path("home/.ssh/config"), config).unwrap();
    ok(&deck, &["host", "add", "named"]).await;
    // Only the caller has these.
    let secrets = [
        ("SSH_AUTH_SOCK", &*socket),
        ("WORD", PASSWORD),
        ("PHRASE", "open sesame"),
        ("WRONG", "not the one"),
    ];
    deck.environment
        .extend(secrets.map(|(name, value)| (name.into(), value.into())));
    for (name, flags) in [
        ("agent", &[][..]),
        ("word", &["--password", "env:WORD"]),
        ("key", &["-i", &locked, "--passphrase", "env:PHRASE"]),
        ("wrong", &["--password", "env:WRONG"]),
    ] {
        ok(
            &deck,
            &[
                &["host", "add", name, "worker@127.0.0.1", "-p", &port],
                flags,
            ]
            .concat(),
        )
        .await;
    }
    let wrong = refused(
        &deck,
        "HOST_UNREACHABLE",
        &["host", "pin", "wrong", "--fingerprint", &sshd.fingerprint()],
    )
    .await;
    assert_mentions(&wrong, &["refused the password of worker"]);
    let plain = deck
        .cli(&[
            "host",
            "add",
            "plain",
            "worker@127.0.0.1",
            "--password",
            PASSWORD,
        ])
        .await
        .exits(1);
    assert!(
        plain.stderr.contains("env:") && !plain.stderr.contains(PASSWORD),
        "{plain:?}"
    );
    for name in ["named", "agent", "word", "key"] {
        ok(
            &deck,
            &["host", "pin", name, "--fingerprint", &sshd.fingerprint()],
        )
        .await;
    }

    secrets
        .iter()
        .for_each(|(name, _)| drop(deck.environment.remove(*name)));
    deck.crash_and_restart().await;
    // It is only looked for, and never run.
    std::fs::write(sshd.file("bin/codex"), "#!/bin/sh\nexit 1\n").unwrap();
    open_to_all(sshd.file("bin/codex").as_ref());
    for name in ["named", "agent", "word", "key"] {
        let host = of_host(&deck, name, "problem { message } agents { name }").await;
        assert_eq!(
            (&host["problem"], each(&host["agents"], "/name")),
            (&json!(null), vec![&json!("codex")]),
            "{name}"
        );
    }
    let log = json!(deck.api().events().await).to_string();
    assert!(log.contains("PHRASE") && !log.contains(PASSWORD) && !log.contains("sesame"));
}

#[tokio::test(flavor = "multi_thread")]
async fn it_signs_in_wherever_ssh_does() {
    let sshd = Sshd::start().await;
    let file = |name: &str| sshd.file(name);
    for key in ["stranger", "certified", "authority"] {
        sshd.tool(
            "ssh-keygen",
            &["-q", "-t", "ed25519", "-N", "", "-f", &file(key)],
        );
    }
    sshd.tool(
        "ssh-keygen",
        &[
            "-q",
            "-s",
            &file("authority"),
            "-I",
            "mine",
            "-n",
            "worker",
            &file("certified.pub"),
        ],
    );
    std::fs::write(
        file("other.pub"),
        format!(
            "cert-authority {}",
            std::fs::read_to_string(file("authority.pub")).unwrap()
        ),
    )
    .unwrap();
    let _agents = ["empty", "full"].map(|socket| {
        let mut agent = tokio::process::Command::from(sshd.command("ssh-agent"));
        agent
            .args(["-D", "-a", &file(socket)])
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    });
    let add_key = || {
        sshd.command("ssh-add")
            .env("SSH_AUTH_SOCK", file("full"))
            .arg(file("id"))
            .output()
            .unwrap()
    };
    until("the agent has the key", async || add_key().status.success()).await;

    let deck = Deck::new()
        .with("SSH_AUTH_SOCK", &file("empty"))
        .started()
        .await;
    let key = format!("IdentityFile {}", file("id"));
    let config = deck.path("home/.ssh/config");
    let hosts = [
        (
            "second",
            format!("IdentityFile {}\n{key}", file("stranger")),
        ),
        ("vault", format!("IdentityAgent {}", file("full"))),
        ("certified", format!("IdentityFile {}", file("certified"))),
        ("jumped", format!("{key}\nProxyJump vault,second")),
        (
            "piped",
            format!(
                "{key}\nProxyCommand ssh -F {} -W %h:%p second",
                config.display()
            ),
        ),
        ("cut", format!("{key}\nProxyJump nobody@second")),
    ];
    let shared = format!(
        "Host *\nHostName 127.0.0.1\nPort {}\nUser worker\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n",
        sshd.port
    );
    std::fs::create_dir(deck.path("home/.ssh")).unwrap();
    std::fs::write(
        &config,
        String::from_iter(
            hosts
                .iter()
                .map(|(name, lines)| format!("Host {name}\n{lines}\n")),
        ) + &shared,
    )
    .unwrap();
    for (name, _) in &hosts {
        ok(&deck, &["host", "add", name]).await;
        let pin = ["host", "pin", name, "--fingerprint", &sshd.fingerprint()];
        match *name {
            "cut" => assert_mentions(
                &refused(&deck, "HOST_UNREACHABLE", &pin).await,
                &["its proxy failed", "Permission denied"],
            ),
            _ => assert_eq!(ok(&deck, &pin).await["problem"], json!(null)),
        }
    }
    ends(
        &deck,
        &launch(&deck, "jumped", &["touch far"]).await[0],
        "REVIEWING",
    )
    .await;
}
