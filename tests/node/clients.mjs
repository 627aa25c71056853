// The stock graphql-ws and graphql-sse clients. Each scenario takes the name of one.

import assert from "node:assert/strict";

import { assertExplained, createFlight, newFlight, require, run, socketUrl, token, url } from "./scenario.mjs";

const clients = {
  "graphql-ws": (authorization) =>
    require("graphql-ws").createClient({
      url: socketUrl,
      webSocketImpl: require("ws"),
      connectionParams: { authorization },
      retryAttempts: 0,
    }),
  "graphql-sse": (authorization) =>
    require("graphql-sse").createClient({ url, headers: { authorization }, retryAttempts: 0 }),
};

const connect = (name, secret = token) => clients[name](`Bearer ${secret}`);

function events(client, after) {
  const query = "subscription($after: Position) { events(after: $after) { position flightId } }";
  return client.iterate({ query, variables: { after } });
}

/** Reads up to the event at `position`, leaving the subscription open. */
async function readTo(subscription, position) {
  const seen = [];
  while (seen.at(-1)?.position !== position) {
    seen.push((await subscription.next()).value.data.events);
  }
  return seen;
}

function assertGapless(seen, after) {
  assert.deepEqual(
    seen.map(({ position }) => position),
    seen.map((_, index) => String(Number(after) + index + 1)),
  );
}

async function results(client, request) {
  const all = [];
  for await (const result of client.iterate(request)) all.push(result);
  return all;
}

await run({
  async followsLiveAndResumes(name) {
    const first = await createFlight("before the subscription");
    const subscription = events(connect(name), "0");
    const history = await readTo(subscription, first.position);

    const live = await createFlight("during it");
    const followed = await readTo(subscription, live.position);
    assertGapless([...history, ...followed], "0");
    assert.equal(followed.at(-1).flightId, live.flight.id);
    await subscription.return();

    const missed = await createFlight("after it");
    const resumed = await readTo(events(connect(name), live.position), missed.position);
    assertGapless(resumed, live.position);
    assert.equal(resumed.at(-1).flightId, missed.flight.id);
  },

  async runsMutationsAndQueries(name) {
    const client = connect(name);
    const [created, ...more] = await results(client, newFlight("über 🚀\nstreams"));
    assert.deepEqual(more, []);
    const { id } = created.data.createFlight.flight;
    assert.deepEqual(await results(client, { query: `{ flight(id: "${id}") { objective } }` }), [
      { data: { flight: { objective: "über 🚀\nstreams" } } },
    ]);
  },

  async isRefusedWithABadToken(name) {
    const refusal = await results(connect(name, "wrong"), { query: "{ __typename }" }).then(assert.fail, (why) => why);
    if (name === "graphql-ws") {
      assert.equal(refusal.code, 4403);
      assert.match(refusal.reason, /^UNAUTHENTICATED: .+\nhint: /);
    } else {
      assert.equal(refusal.response.status, 401);
      assertExplained((await refusal.response.json()).errors[0], "UNAUTHENTICATED");
    }
  },

  async getsErrorsWithTheirCodes(name) {
    const client = connect(name);
    const [pastHead] = await results(client, { query: 'subscription { events(after: "999999") { position } }' });
    assertExplained(pastHead.errors[0], "POSITION_PAST_HEAD");

    for (const query of ["subscription {", "subscription { noSuchField }"]) {
      // What could not be executed is an `error` message in one protocol, and a result without data in the other.
      const outcome = results(client, { query });
      const [result] = await (name === "graphql-ws" ? outcome.then(assert.fail, (errors) => [{ errors }]) : outcome);
      assert.deepEqual(Object.keys(result), ["errors"]);
      assertExplained(result.errors[0], "BAD_REQUEST");
    }
  },

  async isCutWhenTheServerStops(name, serverPid) {
    const { position } = await createFlight("before the stop");
    const subscription = events(connect(name), "0");
    await readTo(subscription, position);
    process.kill(Number(serverPid), "SIGTERM");
    const cut = await readTo(subscription, "never").then(assert.fail, (why) => why);
    // Both are what makes the client try again, when it may.
    if (name === "graphql-ws") assert.equal(cut.code, 1001);
    else assert.ok(cut instanceof require("graphql-sse").NetworkError, cut);
  },
});
