//! `/webhooks/NAME`. No forge is needed, since a delivery is only stored.

use ring::hmac;

use super::*;
use crate::fixture::{Database, on_both_databases};

on_both_databases!(a_delivery_is_checked_then_stored_once);

fn tag(secret: &str, body: &[u8]) -> String {
    hex::encode(hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        body,
    ))
}

async fn connected(deck: Deck, repository: &str) -> Deck {
    let deck = deck.with("HOOK", SECRET).started().await;
    let secrets = ["--token", "env:UNSET", "--webhook-secret", "env:HOOK"];
    ok(
        &deck,
        &[
            &[
                "forge",
                "add",
                "home",
                "--kind",
                "github",
                "--url",
                "http://127.0.0.1:1",
                "--repository",
                repository,
            ],
            &secrets[..],
        ]
        .concat(),
    )
    .await;
    deck
}

/// Gives the status, and what the answer says of the delivery.
async fn post(deck: &Deck, name: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, String) {
    let request = deck
        .api()
        .http
        .post(format!("{}/webhooks/{name}", deck.api().url))
        .body(body.to_vec());
    let response = headers
        .iter()
        .fold(request, |request, (name, value)| {
            request.header(*name, *value)
        })
        .send()
        .await
        .unwrap();
    let (status, said): (_, Value) = (response.status().as_u16(), response.json().await.unwrap());
    (
        status,
        said["status"].as_str().unwrap_or_default().to_owned(),
    )
}

async fn as_github(
    deck: &Deck,
    event: &str,
    id: &str,
    content_type: &str,
    body: &[u8],
) -> (u16, String) {
    let signature = format!("sha256={}", tag(SECRET, body));
    let headers = [
        ("x-github-event", event),
        ("x-github-delivery", id),
        ("x-hub-signature-256", &signature),
        ("content-type", content_type),
    ];
    post(deck, "home", &headers, body).await
}

fn form(json: &str) -> Vec<u8> {
    reqwest::Url::parse_with_params("http://127.0.0.1", [("payload", json)])
        .unwrap()
        .query()
        .unwrap()
        .into()
}

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

async fn a_delivery_is_checked_then_stored_once(database: Database) {
    let mut deck = connected(Deck::new().on(&database), "o/r").await;
    let head = deck.api().head().await;
    let said = |status: u16, word: &str| (status, word.to_owned());
    let about = |repository: &str| {
        json!({ "action": "a+b 界\0", "issue": { "number": 7 }, "repository": { "full_name": repository } }).to_string()
    };
    let body = about("O/R");
    let right = tag(SECRET, body.as_bytes());
    let wrong = tag("another", body.as_bytes());
    for signature in [
        format!("sha256={wrong}"),
        format!("sha256={}", &right[..62]),
        "sha256=".into(),
        "nonsense".into(),
    ] {
        assert_eq!(
            post(
                &deck,
                "home",
                &[
                    ("x-github-event", "issues"),
                    ("x-hub-signature-256", &signature)
                ],
                body.as_bytes()
            )
            .await
            .0,
            401
        );
    }
    assert_eq!(post(&deck, "home", &[], body.as_bytes()).await.0, 401);
    assert_eq!(post(&deck, "other", &[], body.as_bytes()).await.0, 404);
    assert_eq!(
        as_github(&deck, "issues", "broken", JSON, b"{").await.0,
        400
    );
    let padded = |size: usize| [body.as_bytes(), &vec![b' '; size - body.len()]].concat();
    assert_eq!(
        as_github(&deck, "issues", "large", JSON, &padded((25 << 20) + 1))
            .await
            .0,
        413
    );
    assert_eq!(ok(&deck, &["forge", "deliveries", "home"]).await, json!([]));

    assert_eq!(
        as_github(&deck, "issues", "1", JSON, &padded(25 << 20)).await,
        said(200, "accepted")
    );
    assert_eq!(
        as_github(&deck, "issues", "2", FORM, &form(&body)).await,
        said(200, "accepted")
    );
    let forgejo = [
        ("x-forgejo-event", "issues"),
        ("x-forgejo-delivery", "3"),
        ("x-forgejo-signature", &right),
        ("content-type", FORM),
    ];
    assert_eq!(
        post(&deck, "home", &forgejo, &form(&body)).await,
        said(200, "accepted")
    );
    assert_eq!(
        as_github(&deck, "sponsorship", "4", JSON, body.as_bytes()).await,
        said(200, "ignored")
    );
    assert_eq!(
        as_github(&deck, "issues", "5", JSON, about("o/other").as_bytes()).await,
        said(200, "ignored")
    );
    deck.crash_and_restart().await;
    assert_eq!(
        as_github(&deck, "issues", "1", JSON, body.as_bytes()).await,
        said(200, "repeated")
    );
    assert_eq!(
        each(&ok(&deck, &["forge", "deliveries", "home"]).await, "/id"),
        ["5", "4", "3", "2", "1"]
    );
    assert_eq!(deck.api().head().await, head);

    // With no secret, not even the signature that an empty one gives is good.
    ok(&deck, &["forge", "edit", "home", "--webhook-secret", ""]).await;
    assert_eq!(
        post(
            &deck,
            "home",
            &[("x-gitea-signature", &tag("", body.as_bytes()))],
            body.as_bytes()
        )
        .await
        .0,
        401
    );
}

#[tokio::test]
async fn every_example_of_githubs_is_accepted() {
    let events = std::fs::read_dir(crate::component::github_payloads()).unwrap();
    let deck = connected(Deck::new(), "Codertocat/Hello-World").await;
    let mut accepted = 0;
    for event in events
        .map(|entry| entry.unwrap())
        .filter(|entry| entry.path().is_dir())
    {
        let name = event.file_name().into_string().unwrap();
        for file in std::fs::read_dir(event.path())
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let json = std::fs::read_to_string(&file).unwrap();
            let is_ours = serde_json::from_str::<Value>(&json).unwrap()["repository"]["full_name"]
                == "Codertocat/Hello-World";
            let expected = if is_ours && name != "ping" {
                "accepted"
            } else {
                "ignored"
            };
            for (content_type, body) in [(FORM, form(&json)), (JSON, json.into_bytes())] {
                accepted += 1;
                let answer =
                    as_github(&deck, &name, &accepted.to_string(), content_type, &body).await;
                assert_eq!(answer, (200, expected.to_owned()), "{}", file.display());
            }
        }
    }
    println!("{} payloads", accepted / 2);
    assert!(accepted > 0);
}
