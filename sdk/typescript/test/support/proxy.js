import { once } from "node:events";
import http from "node:http";
import net from "node:net";

import { Cairn } from "cairn-sdk";

const daemon = new URL(process.env.CAIRN_API_URL);

/** Serves on loopback until the test ends. */
export async function listen(t, server, port = 0) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(port, "127.0.0.1"), "listening");
  const cutAll = () => sockets.forEach((socket) => socket.destroy());
  const close = () => {
    server.close();
    cutAll();
  };
  t.after(close);
  return { url: `http://127.0.0.1:${server.address().port}`, sockets, cutAll, close };
}

/**
 * Stands between a client and the daemon. Each request takes the first of `faults`, if any is left,
 * and `seen` lists the requests.
 */
export async function startProxy(t, options = {}) {
  const faults = [];
  const seen = [];
  const server = http.createServer((request, response) => {
    seen.push({
      line: `${request.method} ${request.url}`,
      key: request.headers["idempotency-key"],
    });
    (faults.shift() ?? pass)(request, response);
  });
  server.on("upgrade", (request, socket) => {
    seen.push({ line: `${request.method} ${request.url}` });
    if (faults.length) {
      const response = new http.ServerResponse(request);
      response.assignSocket(socket);
      return faults.shift()(request, response);
    }
    const upstream = net.connect(daemon.port, daemon.hostname).on("error", () => socket.destroy());
    const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET ${request.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
    socket.on("close", () => upstream.destroy());
    socket.pipe(upstream).pipe(socket);
  });

  const listener = await listen(t, server);
  return { ...listener, faults, seen, client: new Cairn({ baseUrl: listener.url, ...options }) };
}

function forward(request, response, onReply) {
  const { method, url: path, headers } = request;
  const upstream = http.request(daemon, { method, path, headers, agent: false }, onReply);
  upstream.on("error", () => response.destroy());
  response.on("close", () => upstream.destroy());
  request.pipe(upstream);
}

export function pass(request, response) {
  forward(request, response, (reply) => {
    reply.pipe(response.writeHead(reply.statusCode, reply.headers));
  });
}

/** The daemon does the work, and the client never hears of it. */
export function loseReply(request, response) {
  forward(request, response, () => response.destroy());
}

function beginReply(then) {
  return (request, response) =>
    forward(request, response, (reply) => {
      reply.once("readable", () => {
        response.writeHead(reply.statusCode, reply.headers);
        response.write(reply.read(1), () => then(response));
      });
    });
}

export const cutReply = beginReply((response) => response.destroy());
export const stallReply = beginReply(() => {});
export const ignore = () => {};

export function refuse(status, code, headers = {}) {
  const body = JSON.stringify({ error: { code, message: "refused by the proxy" } });
  return (_request, response) => response.writeHead(status, headers).end(body);
}
