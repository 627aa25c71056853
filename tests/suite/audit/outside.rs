//! The verifier that the manual prints, which shares no code with Flightdeck.

use super::tampering::{changes, drafts, forge_redaction, unvouched};
use super::*;

#[tokio::test]
async fn the_manuals_script_takes_a_whole_export_and_names_the_line_of_any_change() {
    let node = component::node();
    let deck = Deck::start().await;
    let script = file(&deck, "verify.mjs", examples("verifying.md", "js").concat());
    let verify = async |lines: &str, key: &[&str]| {
        let mut node = std::process::Command::new(&node);
        node.arg(&script)
            .arg(file(&deck, "log.jsonl", lines))
            .args(key)
            .env_clear();
        Deck::run(node).await
    };
    let at = drafts(
        &deck,
        &["Alpha", "Beta", "first-secret second-secret", "Delta"],
    )
    .await[1];
    let good = export(&deck).await;
    let end = ok(&deck, &["log", "checkpoint"]).await;
    for lines in [
        &*good,
        &format!("\u{feff}{}\r\n", good.replace('\n', "\r\n")),
        good.trim_end(),
    ] {
        assert_mentions(
            &verify(lines, &[text(&end["publicKey"])])
                .await
                .exits(0)
                .stdout,
            &[text(&end["hash"])],
        );
    }
    assert_mentions(
        &verify(&good, &[&"ab".repeat(32)]).await.exits(1).stderr,
        &["another key"],
    );
    for (what, lines, line, _) in changes(&good, at) {
        let ran = verify(&lines, &[]).await;
        assert!(
            ran.code == 1 && ran.stderr.starts_with(&format!("line {line}:")),
            "{what}: {ran:?}"
        );
    }
    assert_mentions(
        &verify(&unvouched(&good, at), &[]).await.exits(1).stderr,
        &[&format!("line {at}:"), "vouches"],
    );

    for secret in ["first-secret", "second-secret"] {
        redact(&deck, secret, &[]).await.exits(0);
        verify(&export(&deck).await, &[text(&end["publicKey"])])
            .await
            .exits(0);
    }
    verify(
        &export(&deck).await.replacen("[redacted]", "other words", 1),
        &[],
    )
    .await
    .exits(1);

    let forged = Deck::start().await;
    forge_redaction(&forged, drafts(&forged, &["Alpha"]).await[0]).await;
    let lines = export(&forged).await;
    let end = ok(&forged, &["log", "checkpoint"]).await;
    assert_mentions(&verify(&lines, &[]).await.exits(0).stdout, &["redaction"]);
    assert_mentions(
        &verify(&lines, &[text(&end["publicKey"])])
            .await
            .exits(1)
            .stderr,
        &["another key"],
    );
}
