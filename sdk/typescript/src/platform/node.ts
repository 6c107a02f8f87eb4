// Node's fetch gives up on a reply after 300 s, which a first create or a long command can pass,
// so requests go through node:http. Its global agents keep connections alive.

import { createReadStream } from "node:fs";
import http from "node:http";
import https from "node:https";
import type net from "node:net";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

import { type Chunks, chunksOf } from "../bytes.js";
import { refusal } from "../errors.js";
import { listen } from "./listener.js";
import { saveFile } from "./save.js";
import type { HttpReply, HttpRequest, Platform, Socket, SocketRequest } from "./types.js";

const MAX_EAGER_LENGTH = 1024 * 1024;

function send({ url, body = "", signal, ...options }: HttpRequest): Promise<HttpReply> {
  return new Promise((resolve, reject) => {
    const eager =
      (typeof body === "string" || body instanceof Uint8Array) && body.length <= MAX_EAGER_LENGTH;
    const request = (url.protocol === "https:" ? https : http).request(url, options);
    // With an error, as by Node's own `signal`, destroying a reply that has just ended can crash.
    signal.addEventListener("abort", () => request.destroy());
    request.on("error", reject).on("response", (reply) => {
      // A refusal can come before the upload is over.
      if (!request.writableEnded) reply.once("end", () => request.destroy());
      const retryAfter = reply.headers["retry-after"];
      resolve({ status: reply.statusCode ?? 0, retryAfter, body: reply });
    });
    if (eager) request.end(body);
    else upload(request, chunksOf(body));
  });
}

/** Asks first: the daemon cuts off a large upload that it has refused, and the reason is lost. */
function upload(request: http.ClientRequest, chunks: Chunks): void {
  const staged = new PassThrough();
  pipeline(chunks, staged).catch(() => request.destroy());
  request.once("continue", () => staged.pipe(request)).once("close", () => staged.destroy());
  request.setHeader("Expect", "100-continue").flushHeaders();
}

async function connect({ url, headers, env, signal }: SocketRequest): Promise<Socket> {
  // Loaded here, so that a program with no live commands starts sooner.
  const { WebSocket, createWebSocketStream } = await import("ws");
  signal.throwIfAborted();

  const socket = new WebSocket(url, {
    headers: {
      ...headers,
      "X-Zode-Env": Buffer.from(JSON.stringify(env ?? [])).toString("base64url"),
    },
    perMessageDeflate: false,
  });
  const messages = createWebSocketStream(socket, { readableObjectMode: true });
  let plain: net.Socket | undefined;
  signal.addEventListener("abort", () => {
    // An ordinary close would wait behind any stdin that the command is not reading.
    if (plain?.writable) plain.resetAndDestroy();
    messages.destroy();
  });
  await new Promise((resolve, reject) => {
    messages.on("error", reject).on("close", reject);
    socket.on("open", resolve).on("upgrade", (reply) => {
      if (url.protocol === "ws:") plain = reply.socket;
    });
    socket.on("unexpected-response", (_request, reply) => {
      const { statusCode = 0, headers } = reply;
      text(reply).then((body) => reject(refusal(statusCode, body, headers["retry-after"])), reject);
    });
  });

  return {
    messages,
    send: (message) => new Promise((resolve) => socket.send(message, () => resolve())),
  };
}

export const platform: Platform = {
  variables: process.env,
  send,
  connect,
  listen,
  readFile: (path) => createReadStream(path),
  saveFile,
};
