//! A use case, called directly with only what it needs: no server, and no feature above it.

use flightdeck_adapters::store::DatabaseUrl;
use flightdeck_core::token::create_sign_in;
use flightdeck_domain::Code;
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_kernel::log::{Log, LogOptions};
use flightdeck_kernel::{Actor, Caller};
use tempfile::TempDir;

async fn open(folder: &TempDir) -> Log {
    let options = LogOptions {
        is_read_only: false,
        is_only_writer: true,
        largest_batch: 8,
    };
    Log::open(
        &DatabaseUrl::sqlite(&folder.path().join("log.db")),
        Default::default(),
        options,
    )
    .await
    .unwrap()
}

fn caller(scope: Scope, key: &str) -> Caller {
    Caller::new(
        Actor {
            name: "tester".into(),
            grant: Grant::Scope(scope),
        },
        Some(key.into()),
    )
}

#[tokio::test]
async fn a_use_case_on_a_bare_log_checks_its_caller_and_knows_a_repeat() {
    let folder = TempDir::new().unwrap();
    let log = open(&folder).await;
    let refused = create_sign_in(&log, &caller(Scope::Operate, "a"), Scope::Read).await;
    assert_eq!(refused.err().unwrap().code, Code::Forbidden);

    let first = create_sign_in(&log, &caller(Scope::Admin, "a"), Scope::Read)
        .await
        .unwrap();
    let repeat = create_sign_in(&log, &caller(Scope::Admin, "a"), Scope::Read)
        .await
        .unwrap();
    assert_eq!(
        (repeat.reply.id, repeat.position),
        (first.reply.id, first.position)
    );
    let other = create_sign_in(&log, &caller(Scope::Admin, "a"), Scope::Admin).await;
    assert_eq!(other.err().unwrap().code, Code::IdempotencyConflict);
    assert_eq!(log.head().await.unwrap().position, first.position);
}
