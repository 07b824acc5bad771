// Serves a directory over HTTP and HTTPS, with git's smart protocol under /git/.
// usage: node server.js ROOT KEY CERTIFICATE
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const [root, key, cert] = process.argv.slice(2);

function git(request, response, url) {
  const backend = spawn("git", ["http-backend"], {
    env: {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "tester",
      PATH_INFO: url.pathname,
      QUERY_STRING: url.search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"] ?? "",
    },
  });
  request.pipe(backend.stdin);
  const chunks = [];
  backend.stdout.on("data", (chunk) => chunks.push(chunk));
  backend.on("close", () => {
    const output = Buffer.concat(chunks);
    const end = output.indexOf("\r\n\r\n");
    const lines = output.subarray(0, end).toString().split("\r\n");
    response.writeHead(200, lines.flatMap((line) => line.split(": ")));
    response.end(output.subarray(end + 4));
  });
}

function answer(request, response) {
  const url = new URL(request.url, "http://server");
  if (url.pathname.startsWith("/git/")) return git(request, response, url);
  const index = url.pathname.endsWith("/");
  fs.readFile(path.join(root, url.pathname, index ? "index.html" : ""), (error, content) => {
    response.writeHead(error ? 404 : 200, { "Content-Type": index ? "text/html" : "text/plain" });
    // Links in package metadata lead back by the way that the client came.
    const origin = `${request.socket.encrypted ? "https" : "http"}://${request.headers.host}`;
    response.end(error || !url.pathname.endsWith("/greeting") ? content : `${content}`.replace("ORIGIN", origin));
  });
}

require("node:http").createServer(answer).listen(80);
require("node:https").createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, answer).listen(443);
