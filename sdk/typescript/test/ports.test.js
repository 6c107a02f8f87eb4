import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import { buffer, text } from "node:stream/consumers";
import { test } from "node:test";

import { MIB, createSandbox, failure, until } from "./support/fixtures.js";
import { PORTS, startServers } from "./support/servers.js";

const sbx = await createSandbox();
await startServers(sbx);

async function forward(t, port) {
  const errors = [];
  const listener = await sbx.forward(port, { onError: (error) => errors.push(error) });
  t.after(() => listener.close());
  const dial = () => net.connect({ host: listener.host, port: listener.port, allowHalfOpen: true });
  return { listener, errors, dial };
}

/** Gives a connection that has been seen to work. */
async function echoing(dial) {
  const socket = dial();
  socket.write("ping");
  assert.equal(String(await once(socket, "data")), "ping");
  return socket;
}

test("a connection carries bytes both ways, and each way ends by itself", async () => {
  const data = randomBytes(MIB + 1);
  const connection = await sbx.connect(PORTS.digest);
  await new Blob([data]).stream().pipeTo(connection.writable);
  assert.equal(
    await text(connection.readable),
    `${createHash("md5").update(data).digest("hex")}  -\n`,
  );
  await connection.closed;
});

test("a closed port is refused, and a reset is no clean end", async () => {
  await assert.rejects(sbx.connect(PORTS.closed), failure(409, "invalid_state", /nothing listens/));
  const connection = await sbx.connect(PORTS.resetter);
  await connection.writable.getWriter().write("x");
  await assert.rejects(text(connection.readable), failure(0, "connection_reset"));
});

test("a listener keeps its connections apart", async (t) => {
  const { dial, listener, errors } = await forward(t, PORTS.echo);
  assert.equal(listener.host, "127.0.0.1");
  const sent = [randomBytes(MIB), randomBytes(9), Buffer.alloc(0)];
  assert.deepEqual(await Promise.all(sent.map((data) => buffer(dial().end(data)))), sent);
  assert.deepEqual(errors, []);
});

test("a local client can still send after the server has ended", async (t) => {
  const socket = (await forward(t, PORTS.greeter)).dial();
  await once(socket.resume(), "end");
  socket.end("late");
  await until(async () => (await sbx.files.readText("/tmp/heard").catch(() => "")) === "late");
});

test("a restore cuts the connections, and the listener goes on", async (t) => {
  const snapshot = await sbx.snapshot();
  const { dial, errors } = await forward(t, PORTS.echo);
  const cut = once(await echoing(dial), "error");
  await sbx.restore(snapshot);
  assert.equal((await cut)[0].code, "ECONNRESET");
  assert.equal(errors[0].code, "session_error");
  assert.equal(await text(dial().end("again")), "again");
});

test("closing a listener cuts its connections and frees its port", async (t) => {
  const { dial, listener, errors } = await forward(t, PORTS.echo);
  const again = () => sbx.forward(PORTS.echo, { localPort: listener.port });
  await assert.rejects(again(), failure(0, "listen_failed", /EADDRINUSE/));

  const cut = once(await echoing(dial), "error");
  await listener.close();
  assert.equal((await cut)[0].code, "ECONNRESET");
  await (await again()).close();
  assert.deepEqual(errors, []);
});
