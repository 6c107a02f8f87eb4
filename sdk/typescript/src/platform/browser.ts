import { chunksOf } from "../bytes.js";
import { CairnError } from "../errors.js";
import { sleep } from "../timing.js";
import { sendBy } from "./fetch.js";
import type { Platform, Socket, SocketRequest } from "./types.js";

const MAX_UNSENT_BYTES = 1024 * 1024;
const DRAIN_POLL_MS = 10;

/** Browsers stream no upload over HTTP/1.1, but they can keep a large Blob on disk. */
async function fetchWithBlob(url: string, init: RequestInit): Promise<Response> {
  const { body } = init;
  const whole = body instanceof ReadableStream ? await new Response(body).blob() : body;
  return fetch(url, { ...init, body: whole });
}

async function connect({ url, ticket, signal }: SocketRequest): Promise<Socket> {
  url.searchParams.set("ticket", await ticket());
  signal.throwIfAborted();

  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  signal.addEventListener("abort", () => socket.close());
  const messages = new ReadableStream<Uint8Array>({
    start(controller) {
      socket.onmessage = ({ data }) => controller.enqueue(new Uint8Array(data as ArrayBuffer));
      socket.onclose = () => controller.close();
    },
    cancel() {
      socket.onmessage = socket.onclose = null;
    },
  });
  await new Promise((resolve, reject) => {
    socket.onopen = resolve;
    socket.onerror = () => {
      const hint = "is the sandbox running, and is the directory there or the port open?";
      reject(new CairnError(0, "attach_failed", `the WebSocket did not open; ${hint}`));
    };
  });

  return {
    messages: chunksOf(messages),
    async send(message) {
      socket.send(message);
      while (socket.readyState === WebSocket.OPEN && socket.bufferedAmount > MAX_UNSENT_BYTES) {
        await sleep(DRAIN_POLL_MS);
      }
    },
  };
}

function lacking(ability: string): () => never {
  return () => {
    throw new CairnError(0, "invalid_request", `a browser cannot ${ability}`);
  };
}

export const platform: Platform = {
  variables: {},
  send: sendBy(fetchWithBlob),
  connect,
  listen: lacking("listen on a port: use connect()"),
  readFile: lacking("open a path: pass a File"),
  saveFile: lacking("write to a path: use saveStream()"),
};
