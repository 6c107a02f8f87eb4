import { once } from "node:events";
import net from "node:net";

import { chunksOf } from "../bytes.js";
import { CairnError, reasonOf } from "../errors.js";
import type { Connection } from "../ports.js";
import { follow } from "../timing.js";
import type { ListenRequest, Listener } from "./types.js";

async function upload(local: net.Socket, far: Connection): Promise<void> {
  const writer = far.writable.getWriter();
  for await (const chunk of local.iterator({ destroyOnReturn: false })) {
    await writer.write(chunk as Buffer);
  }
  await writer.close();
}

async function download(local: net.Socket, far: Connection): Promise<void> {
  for await (const chunk of chunksOf(far.readable)) {
    await new Promise((resolve) => local.write(chunk, resolve));
  }
  local.end();
  await far.closed;
}

async function carry(local: net.Socket, open: ListenRequest["open"]): Promise<void> {
  const far = await open();
  // The other direction reports the failure, after the bytes that came before it.
  upload(local, far).catch(() => undefined);
  const cutIfBroken = () => {
    if (!local.readableEnded || !local.writableFinished) far.abort();
  };
  if (local.destroyed) cutIfBroken();
  local.once("close", cutIfBroken);
  await download(local, far);
}

/** An orderly end would let half of a reply pass for all of it. */
function cut(local: net.Socket): void {
  if (local.writableEnded) local.destroy();
  else if (!local.destroyed) local.resetAndDestroy();
}

export async function listen({
  host,
  port,
  open,
  onError,
  signal,
}: ListenRequest): Promise<Listener> {
  const connections = new Set<net.Socket>();
  const server = net.createServer({ allowHalfOpen: true, noDelay: true }, (local) => {
    connections.add(local);
    local.on("error", () => undefined).on("close", () => connections.delete(local));
    carry(local, open).catch((error: unknown) => {
      if (local.destroyed) return;
      cut(local);
      onError?.(error);
    });
  });
  try {
    await once(server.listen(port, host), "listening");
  } catch (cause) {
    throw new CairnError(0, "listen_failed", reasonOf(cause), { cause });
  }
  server.on("error", (error) => onError?.(error));

  const address = server.address() as net.AddressInfo;
  const closed = new Promise<void>((resolve) => server.once("close", resolve));
  const life = new AbortController();
  life.signal.addEventListener("abort", () => {
    server.close();
    connections.forEach(cut);
  });
  follow(life, signal);
  return {
    host: address.address,
    port: address.port,
    close() {
      life.abort();
      return closed;
    },
  };
}
