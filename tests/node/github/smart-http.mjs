// Clones, fetches and pushes, served by `git http-backend` to those who give `x-access-token:TOKEN`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";

import { GIT_ENVIRONMENT } from "./git.mjs";
import { followBranches } from "./merging.mjs";
import { canWrite, findRepository, loginOf } from "./state.mjs";

const GIT_PATH = /^\/([^/]+)\/([^/]+?)(?:\.git)?(\/(?:info\/refs|git-upload-pack|git-receive-pack))$/;

export const isGitRequest = ({ url }) => GIT_PATH.test(url.pathname);

function plain(status, text, headers) {
  return { status, headers: { "content-type": "text/plain", ...headers }, body: Buffer.from(`${text}\n`) };
}

function basicLogin(authorization) {
  const credentials = Buffer.from(/^Basic (.*)$/i.exec(authorization)?.[1] ?? "", "base64").toString();
  return loginOf(/^x-access-token:(.*)$/.exec(credentials)?.[1]);
}

function fromCgi(output) {
  const end = output.indexOf("\r\n\r\n");
  const lines = output.subarray(0, end).toString().split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(/: (.*)/)));
  return { status: parseInt(Status), headers, body: output.subarray(end + 4) };
}

export async function serveGit({ method, url, headers, bytes }) {
  const [, owner, name, service] = GIT_PATH.exec(url.pathname);
  const login = basicLogin(headers.authorization);
  if (!login) return plain(401, "Invalid username or token.", { "www-authenticate": 'Basic realm="GitHub"' });
  const repository = findRepository(owner, name);
  if (!repository) return plain(404, "Repository not found.");
  const pushing = service === "/git-receive-pack" || url.searchParams.get("service") === "git-receive-pack";
  if (pushing && !canWrite(login)) return plain(403, `Permission to ${owner}/${name}.git denied to ${login}.`);

  const env = {
    ...GIT_ENVIRONMENT,
    GIT_PROJECT_ROOT: repository.git.directory,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: headers["git-protocol"],
    REMOTE_USER: login,
    REQUEST_METHOD: method,
    PATH_INFO: service,
    QUERY_STRING: url.search.slice(1),
    CONTENT_TYPE: headers["content-type"],
    CONTENT_LENGTH: bytes.length,
    HTTP_CONTENT_ENCODING: headers["content-encoding"],
  };
  const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "inherit"] });
  // It may refuse a request without reading it, and its reply then says why.
  backend.stdin.on("error", () => {}).end(bytes);
  const [output] = await Promise.all([buffer(backend.stdout), once(backend, "close")]);
  if (pushing) followBranches(repository, login);
  return fromCgi(output);
}
