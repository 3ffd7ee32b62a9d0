// A reverse proxy that ends TLS, and serves a loopback server under /router/. Usage: tls_proxy.cjs PORT TARGET_PORT CERT KEY

const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");

const [port, target, cert, key] = process.argv.slice(2);

const server = https.createServer({ cert: fs.readFileSync(cert), key: fs.readFileSync(key) }, (request, response) => {
  const { method, headers } = request;
  const upstream = http.request({ host: "127.0.0.1", port: target, path: request.url.replace(/^\/router/, ""), method, headers, agent: false });
  upstream.on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
  upstream.on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502, { "content-type": "text/html" }).end("<h1>502 Bad Gateway</h1>")));
  request.pipe(upstream);
});
server.listen(port, "127.0.0.1");
