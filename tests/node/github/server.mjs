// A stand-in for GitHub: its REST API, checked against the official description, and git over HTTP.
//
// `node server.mjs DIR` prints its URL, keeps git data in DIR, and exits when stdin closes. It starts with one empty
// repository, acme/widgets. state.mjs lists the tokens, and control.mjs says how a test steers and inspects it.

import { createServer } from "node:http";
import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";

import { serveApi } from "./api.mjs";
import { serveControl } from "./control.mjs";
import { isGitRequest, serveGit } from "./smart-http.mjs";
import { createRepository, site } from "./state.mjs";

if (process.argv.length !== 3) {
  console.error("usage: node server.mjs DIR");
  process.exit(2);
}

async function serve(incoming) {
  const at = Date.now();
  const { method, headers } = incoming;
  const request = { at, method, headers, url: new URL(site.url + incoming.url), bytes: await buffer(incoming) };
  if (request.url.pathname === "/_control") return serveControl(request);
  return isGitRequest(request) ? serveGit(request) : serveApi(request);
}

function send(outgoing, { status, headers, body }) {
  if (body === undefined || Buffer.isBuffer(body)) return outgoing.writeHead(status, headers).end(body);
  outgoing.writeHead(status, { "content-type": "application/json; charset=utf-8", ...headers });
  outgoing.end(JSON.stringify(body));
}

const server = createServer(async (incoming, outgoing) => {
  try {
    send(outgoing, await serve(incoming));
  } catch (error) {
    console.error(error);
    outgoing.destroy();
  }
});
// Closing an idle connection races with a client that reuses it.
server.keepAliveTimeout = 0;

site.directory = resolve(process.argv[2]);
createRepository("widgets");
server.listen(0, "127.0.0.1", () => {
  site.url = `http://127.0.0.1:${server.address().port}`;
  console.log(site.url);
});
process.stdin.on("end", () => process.exit(0)).resume();
