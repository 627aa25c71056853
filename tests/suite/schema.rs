//! What the GraphQL schema promises as a whole.

use serde_json::{Value, json};

use crate::fixture::Deck;

const INTROSPECTION: &str = "
    fragment Name on __Type { kind name ofType { kind name ofType { kind name ofType { kind name } } } }
    { __schema { types { name description enumValues { name description } inputFields { name description type { ...Name } }
        fields { name description type { ...Name } args { name description type { ...Name } } } } } }";

/// The names that outside scripts rely on. `Type.field(argument)` is an argument, and an enum's value has no type.
const CONTRACT: &str = "
    Query.flight=Flight Query.flight(id)=ID! Query.flight(asOf)=AsOf
    Query.flights=FlightConnection! Query.flights(first)=Int Query.flights(after)=String
    Mutation.createFlight=FlightPayload! Mutation.createFlight(input)=CreateFlightInput!
    Subscription.events=Event! Subscription.events(after)=Position Subscription.events(flightId)=ID
    Subscription.events(logId)=ID Subscription.flight=Flight! Subscription.flight(id)=ID!
    AsOf.position=Position AsOf.time=DateTime
    CreateFlightInput.title=String! CreateFlightInput.objective=String! CreateFlightInput.projectPath=String!
    CreateFlightInput.idempotencyKey=String FlightPayload.flight=Flight! FlightPayload.position=Position!
    Flight.id=ID! Flight.title=String! Flight.objective=String! Flight.status=FlightStatus! Flight.costUsd=Usd!
    Flight.attempts=[Attempt!]!
    Attempt.id=ID! Attempt.status=AttemptStatus! Attempt.branch=String! Attempt.baseBranch=String!
    Attempt.worktreePath=String Attempt.failureCategory=FailureCategory Attempt.inputTokens=BigInt!
    Attempt.outputTokens=BigInt! Attempt.costUsd=Usd
    Event.position=Position! Event.type=String! Event.streamId=ID! Event.flightId=ID Event.at=DateTime!
    Event.actor=String! Event.data=JSON! Event.content=JSON!
    FlightConnection.edges=[FlightEdge!]! FlightConnection.pageInfo=PageInfo! FlightEdge.cursor=String!
    FlightEdge.node=Flight! PageInfo.hasNextPage=Boolean! PageInfo.endCursor=String
    FlightStatus.DRAFT= FlightStatus.PLANNING= FlightStatus.READY= FlightStatus.ACTIVE= FlightStatus.PAUSED=
    FlightStatus.REVIEW= FlightStatus.DONE= FlightStatus.FAILED= FlightStatus.CANCELLED=
    AttemptStatus.QUEUED= AttemptStatus.PROVISIONING= AttemptStatus.RUNNING= AttemptStatus.INTERRUPTED=
    AttemptStatus.REVIEWING= AttemptStatus.COMPLETED= AttemptStatus.FAILED= AttemptStatus.CANCELLED=
    FailureCategory.AUTH= FailureCategory.BILLING= FailureCategory.RATE_LIMIT= FailureCategory.CONTEXT_OVERFLOW=
    FailureCategory.TIMEOUT= FailureCategory.SERVER_ERROR= FailureCategory.NOT_INSTALLED= FailureCategory.UNKNOWN=";

struct Member {
    path: String,
    type_name: String,
    described: bool,
}

fn type_name(of: &Value) -> String {
    match of["kind"].as_str() {
        Some("NON_NULL") => format!("{}!", type_name(&of["ofType"])),
        Some("LIST") => format!("[{}]", type_name(&of["ofType"])),
        _ => of["name"].as_str().unwrap_or_default().to_owned(),
    }
}

/// Every type, field, argument and enum value.
async fn members() -> Vec<Member> {
    let schema = Deck::start()
        .await
        .api()
        .query(INTROSPECTION, json!({}))
        .await;
    let list = |of: &Value, key: &str| of[key].as_array().cloned().unwrap_or_default();
    let name = |of: &Value| of["name"].as_str().unwrap().to_owned();
    let mut members = Vec::new();
    let mut add = |path: String, of: &Value| {
        members.push(Member {
            path,
            type_name: type_name(&of["type"]),
            described: of["description"].is_string(),
        });
    };
    for parent in list(&schema["__schema"], "types")
        .iter()
        .filter(|it| !name(it).starts_with("__") && it["name"] != "ID")
    {
        add(name(parent), parent);
        for field in ["fields", "inputFields", "enumValues"]
            .into_iter()
            .flat_map(|key| list(parent, key))
        {
            let path = format!("{}.{}", name(parent), name(&field));
            list(&field, "args")
                .iter()
                .for_each(|argument| add(format!("{path}({})", name(argument)), argument));
            add(path, &field);
        }
    }
    members
}

#[tokio::test]
async fn the_schema_holds_the_contract_and_asks_for_no_more() {
    let members = members().await;
    let signatures: Vec<_> = members
        .iter()
        .map(|member| format!("{}={}", member.path, member.type_name))
        .collect();
    let contract: Vec<_> = CONTRACT.split_whitespace().collect();
    for promised in &contract {
        assert!(
            signatures.iter().any(|signature| signature == promised),
            "{promised}"
        );
    }
    for required in signatures
        .iter()
        .filter(|signature| signature.ends_with('!'))
    {
        let owner = required
            .split_once('(')
            .map(|(field, _)| format!("{field}="));
        let is_promised_input =
            owner.is_some_and(|owner| contract.iter().any(|promised| promised.starts_with(&owner)));
        if is_promised_input
            || required.starts_with("CreateFlightInput.")
            || required.starts_with("AsOf.")
        {
            assert!(
                contract.contains(&required.as_str()),
                "{required} would break a script that does not send it"
            );
        }
    }
}

#[tokio::test]
async fn everything_is_described() {
    let undescribed: Vec<_> = members()
        .await
        .into_iter()
        .filter(|member| !member.described)
        .map(|member| member.path)
        .collect();
    assert_eq!(undescribed, Vec::<String>::new());
}

#[tokio::test]
async fn every_mutation_takes_an_idempotency_key_and_returns_its_position() {
    let members = members().await;
    let has = |parent: &Member, field: &str| {
        members
            .iter()
            .any(|it| it.path == format!("{}.{field}", parent.type_name.trim_end_matches('!')))
    };
    let mutations: Vec<_> = members
        .iter()
        .filter(|member| member.path.starts_with("Mutation."))
        .collect();
    assert!(mutations.len() > 20);
    for member in mutations {
        assert!(
            has(
                member,
                if member.path.ends_with("(input)") {
                    "idempotencyKey"
                } else {
                    "position"
                }
            ),
            "{}",
            member.path
        );
    }
}
