import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";

import { cairn, createSandbox, failure, ids, until } from "./support/fixtures.js";
import { ignore, refuse, startProxy } from "./support/proxy.js";

// A stopped sandbox takes snapshots at no cost.
const sbx = await (await createSandbox()).stop();

async function snapshot(t, name, tags) {
  const taken = await sbx.snapshot(name, tags);
  t.after(() => cairn.snapshots.delete(taken.id, { force: true }));
  return taken;
}

async function nextOf(events, type) {
  const iterator = events[Symbol.asyncIterator]();
  for (;;) {
    const { value } = await iterator.next();
    if (value.type === type) return value;
  }
}

test("labels select snapshots, and keep their spelling", async (t) => {
  const labels = { buildId: "a=b&c", env: "ci" };
  const tagged = await snapshot(t, "tagged", { labels });
  await snapshot(t, "other", { labels: { env: "ci" } });
  assert.deepEqual(tagged.labels, labels);
  assert.deepEqual(ids(await sbx.snapshots({ labels })), [tagged.id]);
});

test("an update changes only what it names, and null clears", async (t) => {
  const expiresAt = new Date("2999-01-02T03:04:05Z");
  const { id } = await snapshot(t, undefined, { labels: { a: "b" }, expiresAt });
  const pinned = await cairn.snapshots.update(id, { pinned: true, labels: null });
  assert.deepEqual(
    [pinned.pinned, pinned.labels, pinned.expires_at],
    [true, {}, "2999-01-02T03:04:05Z"],
  );
  await assert.rejects(
    cairn.snapshots.update(id, { expiresAt: new Date("soon") }),
    failure(400, "invalid_request", /expires_at/),
  );
  assert.equal((await cairn.snapshots.update(id, { expiresAt: null })).expires_at, null);
});

test("a pin refuses deletion without force", async (t) => {
  const { id } = await snapshot(t, undefined, { pinned: true });
  await assert.rejects(cairn.snapshots.delete(id), { status: 409 });
  await assert.rejects(sbx.delete(), { status: 409 });
});

test("a policy is set field by field", async () => {
  await sbx.setPolicy({ retention: { keepLast: 5, includeNamed: true }, idleStopSeconds: 600 });
  assert.deepEqual(sbx.record.retention, {
    keep_last: 5,
    max_age_seconds: null,
    include_named: true,
    include_pinned: false,
  });
  const { record } = await sbx.setPolicy({ retention: null });
  assert.deepEqual([record.retention, record.idle_stop_seconds], [null, 600]);
});

test("usage lists each snapshot under its sandbox", async (t) => {
  const { id } = await snapshot(t);
  const { sandboxes } = await cairn.usage();
  assert.deepEqual(ids(sandboxes.find((each) => each.id === sbx.id).snapshots), [id]);
});

test("the history branches where a snapshot was restored", async (t) => {
  const root = await snapshot(t, "root");
  await snapshot(t, "left");
  await snapshot(t, "leaf");
  await sbx.restore(root);
  await snapshot(t, "right");
  const shape = (node) => [node.snapshot.name, ...node.children.map(shape)];
  assert.deepEqual((await sbx.history()).map(shape), [["root", ["left", ["leaf"]], ["right"]]]);
});

test("events that come while the connection is down are not lost", async (t) => {
  const proxy = await startProxy(t);
  const states = [];
  const events = await proxy.client.events({ onConnection: (up) => states.push(up) });
  t.after(() => events.close());

  proxy.faults.push(refuse(502, "node_error"));
  proxy.cutAll();
  const missed = await snapshot(t);
  assert.equal((await nextOf(events, "snapshot.created")).snapshot_id, missed.id);
  assert.deepEqual(states, [false, true]);
});

test("a new stream goes on after an old one's last event", async (t) => {
  const old = await cairn.events();
  await snapshot(t);
  const second = await snapshot(t);
  for await (const { type } of old) if (type === "snapshot.created") break;

  const events = await cairn.events({ after: old.lastEventId });
  t.after(() => events.close());
  assert.equal((await nextOf(events, "snapshot.created")).snapshot_id, second.id);
});

test("a signal ends the loop and the connection", async (t) => {
  const proxy = await startProxy(t);
  const stop = new AbortController();
  const events = await proxy.client.events({ signal: stop.signal });
  const waiting = events[Symbol.asyncIterator]().next();
  stop.abort();
  assert.equal((await waiting).done, true);
  await until(() => proxy.sockets.every((socket) => socket.destroyed));
});

test("a refusal on reconnecting ends the stream with its error", async (t) => {
  const proxy = await startProxy(t);
  const events = await proxy.client.events();
  proxy.faults.push(refuse(401, "unauthorized"));
  proxy.cutAll();
  await assert.rejects(nextOf(events, "reset"), failure(401, "unauthorized"));
});

test("a client's signal ends a call, and the wait before a retry", async (t) => {
  const proxy = await startProxy(t);
  for (const fault of [ignore, refuse(429, "rate_limited", { "Retry-After": "59" })]) {
    const stop = new AbortController();
    proxy.faults.push(fault);
    const call = proxy.client.withSignal(stop.signal).usage();
    await until(() => !proxy.faults.length);
    stop.abort(new Error("enough"));
    await assert.rejects(call, /enough/);
  }
  assert.equal(proxy.seen.length, 2);
});

test("calls that are over leave nothing on the signal", async () => {
  const { signal } = new AbortController();
  const client = cairn.withSignal(signal);
  await client.whoami();
  await assert.rejects(client.snapshots.get("snp_none"), { status: 404 });
  (await client.events()).close();
  assert.deepEqual(getEventListeners(signal, "abort"), []);
});
