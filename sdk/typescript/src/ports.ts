import { platform } from "#platform";

import { type Chunks, streamOf, toBytes } from "./bytes.js";
import { CairnError, dropped } from "./errors.js";
import { inputMessages, messageOf, receive } from "./messages.js";
import { Backlog } from "./output.js";
import type { Listener, Socket } from "./platform/types.js";
import { follow, rejection } from "./timing.js";
import type { Transport } from "./transport.js";

/** One TCP connection to a server in the guest. Each direction ends by itself. */
export interface Connection {
  /** What the server sends. Cancelling it cuts the connection. */
  readonly readable: ReadableStream<Uint8Array>;
  /** Closing it tells the server that nothing more comes. Aborting it cuts the connection. */
  readonly writable: WritableStream<string | Uint8Array>;
  /** Resolves when both directions have ended, and rejects if the connection was cut. */
  readonly closed: Promise<void>;
  /** Cuts the connection. What is still on its way is lost. */
  abort(): void;
}

export interface ForwardOptions {
  /** By default any free one. */
  localPort?: number;
  /** By default 127.0.0.1. Whoever can reach this address needs no key. */
  host?: string;
  /** Hears why a connection was refused or cut. The listener goes on. */
  onError?: (error: unknown) => void;
}

/** Passes on what the server sends, as fast as it is read, until the connection is over. */
async function download(socket: Socket, backlog: Backlog, baseUrl: string): Promise<void> {
  const exit = await receive(socket, async (type, data) => {
    if (type === "o") await backlog.put({ stream: "stdout", data });
    if (type === "e") backlog.end();
  });
  if (!exit) throw dropped("attach_closed", baseUrl);
  if (exit.exit_code) {
    const message = `the connection broke in the guest (errno ${exit.exit_code})`;
    throw new CairnError(0, "connection_reset", message);
  }
}

/** What came before a failure is given before it. */
async function* dataOf(backlog: Backlog): Chunks {
  for await (const { data } of backlog.read()) yield data;
}

export async function connect(
  transport: Transport,
  sandboxPath: string,
  port: number,
): Promise<Connection> {
  const life = new AbortController();
  const abort = () => life.abort(new CairnError(0, "attach_closed", "the connection is closed"));
  follow(life, transport.options.signal);
  const socket = await transport
    .socket(sandboxPath, "forward", { query: { port }, signal: life.signal })
    .catch((error: unknown) => {
      abort();
      throw error;
    });

  const backlog = new Backlog();
  const closed = Promise.race([
    rejection(life.signal),
    download(socket, backlog, transport.baseUrl),
  ]);
  closed.then(
    () => {
      backlog.end();
      abort();
    },
    (error: unknown) => {
      backlog.end({ error });
      life.abort(error);
    },
  );

  const writable = new WritableStream<string | Uint8Array>({
    async write(chunk) {
      for (const message of inputMessages(toBytes(chunk))) await socket.send(message);
      life.signal.throwIfAborted();
    },
    close: () => socket.send(messageOf("e")),
    abort,
  });
  return { readable: streamOf(dataOf(backlog), abort), writable, closed, abort };
}

export async function forward(
  transport: Transport,
  sandboxPath: string,
  guestPort: number,
  { localPort: port = 0, host = "127.0.0.1", onError }: ForwardOptions,
): Promise<Listener> {
  // Otherwise only the first connection would hear of it.
  if (!Number.isInteger(guestPort) || guestPort < 1 || guestPort > 65535) {
    throw new CairnError(0, "invalid_request", "the port must be from 1 to 65535");
  }
  const { signal } = transport.options;
  const open = () => connect(transport, sandboxPath, guestPort);
  return platform.listen({ host, port, open, onError, signal });
}
