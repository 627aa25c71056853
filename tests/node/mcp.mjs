// The official MCP clients against Flightdeck's own server. It takes a transport, a generation of the SDK and a
// scenario. The environment has PROGRAM, FLIGHTDECK_URL and FLIGHTDECK_TOKEN, and the folder is a repository.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.NODE_MODULES}/`);
const [transport, generation, scenario, ...given] = process.argv.slice(2);
const { PROGRAM, FLIGHTDECK_URL, FLIGHTDECK_TOKEN } = process.env;

const modules = {
  1: ["index", "stdio", "streamableHttp"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`),
  2: ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"],
};
const sdk = Object.assign({}, ...modules[generation].map(require));

async function connect(token) {
  const options = generation === "2" ? { versionNegotiation: { mode: "auto" } } : {};
  const client = new sdk.Client({ name: "test", version: "1" }, options);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(
    transport === "stdio"
      ? new sdk.StdioClientTransport({ command: PROGRAM, args: ["mcp"], env: { ...process.env, FLIGHTDECK_TOKEN: token } })
      : new sdk.StreamableHTTPClientTransport(new URL(`${FLIGHTDECK_URL}/mcp`), { requestInit }),
  );
  return client;
}

const client = await connect(FLIGHTDECK_TOKEN);
const called = new Set();
const cli = (...args) => JSON.parse(execFileSync(PROGRAM, ["--json", ...args], { stdio: "pipe" }));
const offered = async (to = client) => (await to.listTools()).tools.map(({ name }) => name);
const read = async (path) => JSON.parse((await client.readResource({ uri: `flightdeck://${path}` })).contents[0].text);

async function call(name, input = {}) {
  const result = await client.callTool({ name, arguments: input });
  assert.ok(!result.isError, `${name}: ${result.content[0].text}`);
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  called.add(name);
  return result.structuredContent;
}

async function refused(pattern, name, input, by = client) {
  const result = await by.callTool({ name, arguments: input });
  assert.ok(result.isError, `${name} was not refused`);
  assert.match(result.content[0].text, pattern);
}

/** What an agent from outside does with peers of its own. */
async function lead(here) {
  const agent = 'cmd:read -r line; eval "$line"';
  assert.ok((await call("list_models", { agent: "claude" })).models.some(({ aliases }) => aliases.includes("sonnet")));
  const [{ role }] = (await call("peer_start", { prompt: "echo reviewed > review", agent, ...here })).startPeer.calls;
  const peer = { name: role.name, ...here };
  const { updates } = (await call("peer_updates", { wait: 50, ...here })).takeUpdates;
  assert.deepEqual(updates.map(({ news, call }) => [news, call.role.name]), [["ENDED", "reviewer"]]);
  assert.equal((await call("peer_ask", { message: "cat review", ...peer })).callRoles.calls[0].answer.text, "reviewed");
  const once = (await call("subagent_run", { prompt: "echo once", agent, ...here })).startPeer.calls[0];
  assert.equal((await call("read_call", { id: once.shortId })).call.answer.text, "once");
  assert.deepEqual((await call("peer_updates", here)).takeUpdates.updates, []);

  await call("peer_send", { message: "sleep 600", ...peer });
  const [queued] = (await call("call_role", { roles: role.name, text: "true", ...here })).callRoles.calls;
  assert.equal((await call("cancel_call", { id: queued.shortId })).cancelCall.call.state, "CANCELLED");
  while (!(await call("list_roles", here)).team.roles[0].currentCall);
  await call("peer_interrupt", peer);
  await refused(/did you mean `reviewer`/, "post_to_chat", { text: "@reviwer hello", ...here });
  await call("post_to_chat", { text: "That is all", ...here });
  assert.equal((await call("read_chat", here)).team.chat.nodes[0].text, "That is all");
  assert.equal((await call("record_task", { title: "Lead", steps: "Ask", ...here })).recordTask.task.steps.length, 1);
  assert.equal((await call("peer_stop", { all: true, ...here })).stopPeers.roles.length, 1);
  assert.match(JSON.stringify(await call("peer_history", peer)), /cat review/);
  assert.equal((await call("list_deliveries", here)).team.deliveries.nodes[0].author, "reviewer");
}

const scenarios = {
  async outside() {
    const here = transport === "stdio" ? {} : { project: process.cwd() };
    const agents = ["cmd:echo wrong > answer", "cmd:echo right > answer", "cmd:sleep 600"];
    const launch = { prompt: "Answer the riddle", agents: agents.slice(0, 2), checks: "grep right answer", ...here };
    const { flight, attempts } = (await call("launch_flight", launch)).launchFlight;
    const [wrong, right] = attempts.map(({ shortId }) => shortId);
    const compare = async () => (await call("compare_attempts", { flight: flight.shortId, wait: "50" })).flight;
    const { settled, ranking } = await compare();
    assert.deepEqual([settled, ...ranking.map(({ attempt }) => attempt.shortId)], [true, right, wrong]);
    assert.equal((await call("read_diff", { attempt: right })).attempt.diff.files.nodes[0].path, "answer");
    assert.match((await call("read_diff", { attempt: right, path: "answer" })).attempt.diff.patch.text, /\+right/);

    await refused(/^UNPROVEN/, "accept_attempt", { attempt: wrong });
    await refused(/`overrideReason` is no argument/, "accept_attempt", { attempt: wrong, overrideReason: "Trust me" });
    await refused(/may be `prompt`/, "launch_flight", { promt: "x" });
    await refused(/`agents` is missing/, "launch_flight", { prompt: "x", ...here });
    await refused(/^NOT_FOUND/, "read_diff", { attempt: "A-0000" });
    await refused(/^NOT_FOUND/, "answer_permission", { request: "P-0000", answer: "allow" });
    await assert.rejects(client.callTool({ name: "launch_flite" }), /did you mean `launch_flight`/);
    await call("send_to_attempt", { attempt: wrong, text: "Think again" });
    await compare();
    await call("reject_attempt", { attempt: wrong, reason: "The riddle has another answer" });
    await call("accept_attempt", { attempt: right, tree: ranking[0].attempt.snapshot.tree });
    await call("land_attempt", { attempt: right });
    assert.equal((await compare()).ranking[0].attempt.landing.state, "LANDED");
    assert.equal((await call("track_record", here)).trackRecord.length, 2);

    const idle = (await call("launch_flight", { prompt: "Wait", agents: agents[2], ...here })).launchFlight;
    const posted = await call("post_message", { flight: idle.flight.shortId, text: "Hello", kind: "finding" });
    const message = posted.postMessage.messages[0].shortId;
    await call("acknowledge", { message });
    await call("reply", { message, text: "Hello too" });
    assert.equal((await call("read_inbox", { flight: idle.flight.shortId })).inbox.nodes.length, 2);
    await call("cancel_attempt", { attempt: idle.attempts[0].shortId });

    const { note } = (await call("create_note", { title: "Riddles/1", body: "Sphinx", ...here })).createNote;
    await call("update_note", { id: note.id, revision: note.revision, tags: ["lore"], ...here });
    await refused(/^OVERTAKEN/, "update_note", { id: note.id, revision: note.revision, body: "Late", ...here });
    assert.deepEqual((await call("list_notes", here)).notes.nodes[0].tags, ["lore"]);
    assert.equal((await call("read_note", { id: note.path, ...here })).note.body, "Sphinx");
    const { memory } = (await call("remember", { text: "The sphinx sleeps", ...here })).remember;
    assert.equal((await call("read_memory", { id: memory.shortId })).memory.body, "The sphinx sleeps");
    assert.equal((await call("search_memory", { words: "sphinx", ...here })).hits.nodes.length, 2);
    assert.match(JSON.stringify(await call("list_memory", here)), /The riddle has another answer/);
    await call("leave_feedback", { text: "It works", tool: "reply" });

    const { ticket } = cli("issue", "create", "A second riddle");
    const { flights } = await call("list_flights", { search: "riddle", ...here });
    const same = {
      flights: ["list_flights"],
      [`flights/${flight.shortId}`]: ["get_flight", { flight: flight.shortId }],
      [`flights/${flight.shortId}/tasks`]: ["list_tasks", { flight: flight.shortId }],
      issues: ["list_issues"],
      [`issues/${ticket}`]: ["get_issue", { issue: ticket }],
      [`projects/${flights.nodes[0].project.id}/notes/Riddles%2F1`]: ["read_note", { id: note.id, ...here }],
    };
    cli("watch", idle.flight.shortId);
    for (const [path, tool] of Object.entries(same)) assert.deepEqual(await read(path), await call(...tool));
    for (const { uri } of (await client.listResources()).resources) await client.readResource({ uri });
    assert.ok((await client.listResourceTemplates()).resourceTemplates.length > 5);
    await assert.rejects(read("flights/F-0000"), /NOT_FOUND/);
    await lead(here);
    assert.deepEqual((await offered()).filter((name) => !called.has(name)), ["answer_permission"]);

    const reader = await connect(cli("token", "create", "reader", "--scope", "read").secret);
    assert.ok((await reader.listTools()).tools.every(({ annotations }) => annotations.readOnlyHint));
    assert.ok((await offered(reader)).includes("compare_attempts"));
    await refused(/^FORBIDDEN/, "launch_flight", launch, reader);
    cli("token", "revoke", "reader");
    await assert.rejects(reader.listTools());
    await reader.close();
    await assert.rejects(connect("wrong"));
  },

  /** It is given its own attempt, a sibling that is in review, and things of another project. */
  async agent(own, sibling, { path, project, flight, ticket, memory, pattern, message }) {
    await call("report_progress", { text: "Halfway there" });
    await call("ask", { text: "Which colour?" });
    await call("escalate", { text: "The disk is full" });
    await call("hand_off", { text: "Over to all", to: "flight" });
    await call("remember", { text: "Puffins dive" });
    await call("leave_feedback", { text: "More tools, please" });
    assert.deepEqual((await call("get_flight")).flight.attempts.map(({ shortId }) => shortId), [own, sibling]);
    assert.deepEqual((await call("read_inbox")).inbox.nodes.map(({ kind }) => kind), ["QUESTION", "BLOCKER", "HANDOFF"]);
    const titles = async (input) => (await call("search_memory", input)).hits.nodes.map(({ title }) => title).sort();
    assert.deepEqual(await titles({ words: "puffins" }), ["Puffins are global", "Puffins dive"]);

    for (const name of ["accept_attempt", "land_attempt", "reject_attempt", "read_diff", "launch_flight", "create_note"]) {
      assert.ok(!(await offered()).includes(name));
      await refused(/^FORBIDDEN/, name, { attempt: sibling });
    }
    for (const name of ["list_flights", "list_issues", "list_memory", "list_notes"]) {
      assert.doesNotMatch(JSON.stringify(await call(name)), /elsewhere/);
      for (const other of [path, project]) await refused(/^FORBIDDEN/, name, { project: other });
    }
    await refused(/^FORBIDDEN/, "search_memory", { words: "puffins", project: path });
    await refused(/^FORBIDDEN/, "remember", { text: "Planted", project });
    await refused(/^FORBIDDEN/, "read_note", { id: "Puffins elsewhere", project });
    for (const name of ["get_flight", "list_tasks", "read_inbox"]) await refused(/^NOT_FOUND/, name, { flight });
    for (const id of [memory, pattern, flight]) await refused(/^NOT_FOUND/, "read_memory", { id });
    await refused(/^NOT_FOUND/, "get_issue", { issue: ticket });
    await refused(/^NOT_FOUND/, "reply", { message, text: "Hello" });
    await assert.rejects(read(`flights/${flight}`), /NOT_FOUND/);
    await assert.rejects(read(`projects/${project}/notes`), /FORBIDDEN/);
    const _meta = { "flightdeck/context": { project: path } };
    assert.doesNotMatch(JSON.stringify(await client.callTool({ name: "list_flights", arguments: {}, _meta })), /elsewhere/);
  },
};

try {
  await scenarios[scenario](...given.map((argument) => JSON.parse(argument)));
} finally {
  await client.close();
}
