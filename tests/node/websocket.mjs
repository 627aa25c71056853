// The rules of graphql-transport-ws that a well-behaved client never meets, over a bare WebSocket.

import assert from "node:assert/strict";
import { on, once } from "node:events";
import { setTimeout } from "node:timers/promises";

import { createFlight, newFlight, post, require, run, socketUrl, token } from "./scenario.mjs";

const WebSocket = require("ws");

const init = { type: "connection_init", payload: { Authorization: token } };
const subscribe = (id, query) => ({ type: "subscribe", id, payload: { query } });
const EVENTS = "subscription { events { position } }";

async function open({ protocols = ["graphql-transport-ws"], headers } = {}) {
  const socket = new WebSocket(socketUrl, protocols, { headers });
  const messages = on(socket, "message");
  const closed = new Promise((resolve) => socket.on("close", resolve));
  await once(socket, "open");
  return {
    socket,
    closed,
    send: (...all) => all.forEach((one) => socket.send(typeof one === "string" ? one : JSON.stringify(one))),
    next: async () => JSON.parse((await messages.next()).value[0]),
  };
}

async function initialised(message = init, options = {}) {
  const session = await open(options);
  session.send(message);
  assert.deepEqual(await session.next(), { type: "connection_ack" });
  return session;
}

await run({
  async eachBreachHasItsCloseCode() {
    const breaches = [
      [1009, [init, "x".repeat(8 * 1024 * 1024 + 1)]],
      [4400, ["not JSON"]],
      [4400, [init, { type: "subscribe", id: "1", payload: { query: 7 } }]],
      [4401, [subscribe("1", EVENTS)]],
      [4403, [{ type: "connection_init" }]],
      [4403, [{ type: "connection_init" }], { headers: { authorization: "Bearer wrong" } }],
      [4406, [], { protocols: [] }],
      [4408, []],
      [4409, [init, subscribe("1", EVENTS), subscribe("1", EVENTS)]],
      [4429, [init, init]],
    ];
    const codes = breaches.map(async ([, messages, options]) => {
      const session = await open(options);
      session.send(...messages);
      return session.closed;
    });
    assert.deepEqual(
      await Promise.all(codes),
      breaches.map(([code]) => code),
    );
  },

  async aTokenOnTheUpgradeCounts() {
    const session = await initialised({ type: "connection_init" }, { headers: { authorization: `Bearer ${token}` } });
    session.send({ type: "ping", payload: { n: 1 } });
    assert.deepEqual(await session.next(), { type: "pong", payload: { n: 1 } });
    session.socket.close(1000);
    assert.equal(await session.closed, 1000);
  },

  async aRevokedTokenStartsNothingMore() {
    const made = await post({ query: 'mutation { createToken(input: { name: "socket", scope: READ }) { secret } }' });
    const session = await initialised({ ...init, payload: { authorization: made.createToken.secret } });
    await post({ query: 'mutation { revokeToken(input: { name: "socket" }) { position } }' });
    session.send(subscribe("1", "{ __typename }"));
    assert.equal(await session.closed, 4403);
  },

  async anIdIsFreeOnceItsOperationEnds() {
    const session = await initialised();
    session.send(subscribe("1", EVENTS), { type: "complete", id: "1" }, subscribe("1", "{"));
    assert.equal((await session.next()).type, "error");
    await createFlight("unseen by the completed subscription");
    session.send(subscribe("1", "{ __typename }"));
    assert.deepEqual(await session.next(), { type: "next", id: "1", payload: { data: { __typename: "Query" } } });
    assert.deepEqual(await session.next(), { type: "complete", id: "1" });
  },

  async aMutationOutlivesItsClient() {
    const steps = Array.from({ length: 40 }, (_, step) => `step${step}: createFlight(input: $input) { position }`);
    const payload = { ...newFlight("one of many"), query: `mutation($input: CreateFlightInput!) { ${steps} }` };
    const session = await initialised();
    // The pong shows that the server has read the message before it.
    session.send({ type: "subscribe", id: "1", payload }, { type: "ping" });
    await session.next();
    session.socket.terminate();
    const count = async () => (await post({ query: "{ flights { edges { cursor } } }" })).flights.edges.length;
    while ((await count()) < steps.length) await setTimeout(10);
  },
});
