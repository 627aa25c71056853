use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::flight::{FlightEvent, Priority};
use crate::{LogId, TextFile};

fn recorded(position: i64, event: impl Into<Event>) -> Recorded {
    let event = event.into();
    let envelope = Envelope {
        position: Position(position),
        stream: "flt_1".into(),
        stream_version: position,
        type_name: event.type_name(),
        type_version: 1,
        at: DateTime::UNIX_EPOCH,
        actor: "owner".into(),
        causation: None,
        correlation: Position(position),
        flight: Some("flt_1".into()),
        idempotency: None,
    };
    Recorded { envelope, event }
}

fn retitled(position: i64, title: &str) -> Recorded {
    recorded(
        position,
        FlightEvent::Edited {
            title: Some(title.into()),
            objective: None,
        },
    )
}

fn chain(length: i64) -> Vec<Stored> {
    let mut stored: Vec<Stored> = Vec::new();
    for position in 1..=length {
        let previous = stored.last().map_or("log_1", |event| &event.hash);
        stored.push(
            retitled(position, "a title")
                .seal(previous, || [position as u8; 16])
                .unwrap(),
        );
    }
    stored
}

fn first_bad_position(events: &[Stored], head: &Stored) -> Option<i64> {
    let holds =
        |statement: &str, key: &str, signature: &str| digest(&[key, statement]) == signature;
    let mut verifier = Verifier::new(
        &LogId::from("log_1"),
        Trust {
            keys: Some("old, ours".into()),
            holds,
        },
    );
    let checked = events.iter().try_for_each(|event| verifier.check(event));
    match checked.and_then(|()| verifier.finish(head.position, &head.hash).map(drop)) {
        Ok(()) => None,
        Err(LogError::Altered { position, .. }) => Some(position.0),
        Err(other) => panic!("{other}"),
    }
}

/// The expected digests were computed with `sha256sum`, from the description in `docs/verifying.md`.
#[test]
fn the_stored_format_is_fixed() {
    let stored = retitled(1, "hunter2").seal("log_1", || [0xab; 16]).unwrap();
    assert_eq!(
        stored.record,
        concat!(
            r#"{"envelope":{"position":1,"stream":"flt_1","streamVersion":1,"type":"flight.edited","typeVersion":1,"#,
            r#""at":"1970-01-01T00:00:00Z","actor":"owner","causation":null,"correlation":1,"flight":"flt_1"},"#,
            r#""data":{"objective":null},"#,
            r#""digests":{"title":"9d87d2122dfdf34bd1a34a6735dfe305c1efdba5a3ff9b195032a7e6ec90f840"}}"#,
        )
    );
    assert_eq!(
        stored.content,
        r#"{"title":{"salt":"abababababababababababababababab","text":"hunter2"}}"#
    );
    assert_eq!(
        stored.hash,
        "e86becbe2b0969891815649bfecfd7e6f5f9ef6517fd7d9542506a5b28ef78c3"
    );
}

#[test]
fn texts_are_split_off_at_any_depth_and_put_back() {
    let filed = Text::filed(
        "long",
        TextFile {
            sha256: "0".repeat(64),
            bytes: 20_000,
        },
    );
    let whole = json!({"n": 1, "a/b": {"list": [Text::from("one"), 2, {"deep": filed}]}, "odd": {"$text": 1}});
    let mut data = whole.clone();
    let content = Content::split_off(&mut data, || [0; 16]);
    assert_eq!(
        data,
        json!({"n": 1, "a/b": {"list": [null, 2, {}]}, "odd": {"$text": 1}})
    );
    assert_eq!(
        content.digests().into_keys().collect::<Vec<_>>(),
        ["a~1b/list/0", "a~1b/list/2/deep"]
    );
    content.put_back(&mut data).unwrap();
    assert_eq!(data, whole);
}

#[test]
fn each_kind_of_tampering_is_caught_at_its_position() {
    let whole = chain(4);
    let tampered = |tamper: fn(&mut Vec<Stored>)| {
        let mut events = whole.clone();
        tamper(&mut events);
        first_bad_position(&events, &whole[3])
    };
    assert_eq!(tampered(|_| {}), None);
    assert_eq!(
        tampered(|events| events[1].record = events[1].record.replace("owner", "other")),
        Some(2)
    );
    assert_eq!(
        tampered(|events| events[2].content = events[2].content.replace("a title", "a lie")),
        Some(3)
    );
    assert_eq!(tampered(|events| events[2].content = "{}".into()), Some(3));
    assert_eq!(tampered(|events| drop(events.remove(1))), Some(2));
    assert_eq!(tampered(|events| events.swap(0, 1)), Some(1));
    assert_eq!(tampered(|events| events.truncate(3)), Some(4));
}

#[test]
fn a_redaction_counts_only_if_a_trusted_key_signed_those_words_at_that_place() {
    let redacted = |key: &str, statement: fn(&[Stored], &[RedactionReceipt]) -> String| {
        let mut events = chain(3);
        let fields = events[1]
            .redact(
                vec![("title".into(), "other words".into())],
                Position(4),
                || [9; 16],
            )
            .unwrap();
        let signature = digest(&[key, &statement(&events, &fields)]);
        let event = LogAuditEvent::Redacted {
            reason: "A leak".into(),
            fields,
            public_key: key.into(),
            signature,
        };
        events.push(
            recorded(4, event)
                .seal(&events[2].hash, || [4; 16])
                .unwrap(),
        );
        first_bad_position(&events, &events[3])
    };
    let faithful = |events: &[Stored], fields: &[RedactionReceipt]| {
        RedactionReceipt::statement(&events[2].hash, fields)
    };
    assert_eq!(
        ["old", "ours", "theirs"].map(|key| redacted(key, faithful)),
        [None, None, Some(2)]
    );
    assert_eq!(
        redacted("ours", |events, _| RedactionReceipt::statement(
            &events[2].hash,
            &[]
        )),
        Some(2)
    );
    assert_eq!(
        redacted("ours", |events, fields| RedactionReceipt::statement(
            &events[1].hash,
            fields
        )),
        Some(2)
    );
}

#[test]
fn an_old_version_is_upcast_through_each_later_step() {
    const STEPS: Upcasters = Upcasters(&[
        ("flight.prioritised", |fields| {
            fields["level"] = fields["rank"].take()
        }),
        ("flight.edited", |fields| *fields = Value::Null),
        ("flight.prioritised", |fields| {
            fields["priority"] = fields["level"].take()
        }),
    ]);
    let current = recorded(
        1,
        FlightEvent::Prioritised {
            priority: Priority::High,
        },
    );
    let stored = current.seal("log_1", || [0; 16]).unwrap();
    assert_eq!(STEPS.version_of("flight.prioritised"), 3);
    for (version, field) in [(1, "rank"), (2, "level"), (3, "priority")] {
        let record = stored
            .record
            .replace(r#""priority":"#, &format!(r#""{field}":"#));
        let record = record.replace(r#""typeVersion":1"#, &format!(r#""typeVersion":{version}"#));
        assert_eq!(
            Stored {
                record,
                ..stored.clone()
            }
            .read_with(&STEPS)
            .unwrap()
            .event,
            current.event
        );
    }
}

#[test]
fn an_event_from_a_newer_version_is_refused() {
    let mut newer = retitled(7, "title");
    newer.envelope.type_version = 2;
    let error = newer.seal("log_1", || [0; 16]).unwrap().read().unwrap_err();
    assert_eq!(
        error,
        LogError::TooNew {
            position: Position(7),
            type_name: "flight.edited".into(),
            version: 2
        }
    );
}

#[test]
fn every_event_type_is_described() {
    let undescribed: Vec<_> = Event::types()
        .into_iter()
        .filter(|t| t.description.is_empty())
        .map(|t| t.name)
        .collect();
    assert_eq!(undescribed, Vec::<String>::new());
}

proptest! {
    #![proptest_config(flightdeck_mangling::seeded())]

    #[test]
    fn any_text_reads_back_and_is_stored_without_a_nul(title in any::<String>(), nul in any::<bool>()) {
        let event = retitled(1, &if nul { format!("\0{title}") } else { title });
        let stored = event.seal("log_1", || [7; 16]).unwrap();
        prop_assert!(!stored.content.contains('\0'));
        prop_assert_eq!(stored.read().unwrap(), event);
    }
}
