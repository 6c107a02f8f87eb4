import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";

import { Cairn, CairnError } from "cairn-sdk";

import { createSandbox, failure, readUntil, script, sh } from "./support/fixtures.js";
import { cutReply, ignore, loseReply, refuse, stallReply, startProxy } from "./support/proxy.js";

const DOWN = /^cannot reach Cairn at http:\S+ \(ECONNREFUSED\).*$/;
const DROPPED = /^the connection to Cairn at http:\S+ dropped.*$/;

const direct = await createSandbox();

async function throughProxy(t, options) {
  const proxy = await startProxy(t, options);
  const sbx = await proxy.client.sandboxes.get(direct.id);
  proxy.seen.length = 0;
  return { ...proxy, sbx };
}

test("bad settings are refused at once", () => {
  for (const apiKey of ["", "two\nlines"]) {
    assert.throws(() => new Cairn({ apiKey }), failure(0, "no_api_key"));
  }
  for (const baseUrl of ["localhost:7420", "http://", "http://127.0.0.1:port"]) {
    assert.throws(() => new Cairn({ baseUrl }), failure(0, "invalid_request"));
  }
});

test("printing a client or a sandbox does not show the key", () => {
  assert.ok(!inspect(direct, { depth: null }).includes(process.env.CAIRN_API_KEY));
});

test("a snapshot and a restore are one request each, on one connection", async (t) => {
  const { sbx, seen, sockets } = await throughProxy(t);
  const snapshot = await sbx.snapshot("counted");
  await assert.rejects(sbx.snapshot("counted"), failure(409, "name_taken"));
  await assert.rejects(sbx.restore({ ...snapshot, sandbox_id: "other" }), CairnError);
  await sbx.restore(snapshot);
  assert.deepEqual(
    seen.map(({ line }) => line),
    ["POST /v1/snapshots", "POST /v1/snapshots", `POST /v1/snapshots/${snapshot.id}/restore`],
  );
  assert.equal(new Set(seen.map(({ key }) => key)).size, 3);
  assert.equal(sockets.length, 1);
});

for (const [carrier, options] of Object.entries({ "node:http": {}, fetch: { fetch } })) {
  test(`${carrier}: a wrong key is named, and not retried`, async (t) => {
    const { client, seen } = await startProxy(t, { ...options, apiKey: "wrong" });
    await assert.rejects(client.sandboxes.list(), failure(401, "unauthorized", /^.*API key.*$/));
    assert.equal(seen.length, 1);
  });

  test(`${carrier}: a daemon that is down is named`, async (t) => {
    const { client, close } = await startProxy(t, options);
    close();
    await assert.rejects(client.sandboxes.list(), failure(0, "network_error", DOWN));
  });

  test(`${carrier}: lost replies repeat no work`, async (t) => {
    const { sbx, faults, seen, client } = await throughProxy(t, options);
    const before = await direct.snapshots();
    faults.push(loseReply, cutReply, refuse(503, "no_capacity"), refuse(429, "rate_limited"));
    const snapshot = await sbx.snapshot();
    assert.deepEqual(await direct.snapshots(), [snapshot, ...before]);
    assert.deepEqual([seen.length, new Set(seen.map(({ key }) => key)).size], [5, 1]);

    faults.push(loseReply);
    assert.equal(await sh(sbx, "echo ran >> runs; cat runs"), "ran");
    assert.equal(await sh(sbx, "cat runs; rm runs"), "ran");

    faults.push(loseReply);
    await client.snapshots.delete(snapshot.id);
    assert.deepEqual(await direct.snapshots(), before);
  });

  test(`${carrier}: whole files are retried, and streams are not`, async (t) => {
    const { sbx, faults, seen } = await throughProxy(t, options);
    faults.push(loseReply);
    await sbx.files.write("file", new Blob([carrier]));
    faults.push(cutReply);
    assert.equal(await sbx.files.readText("file"), carrier);
    assert.equal(seen.length, 4);

    const drop = failure(0, "network_error", DROPPED);
    faults.push(loseReply, cutReply);
    await assert.rejects(sbx.files.write("file", Readable.from(["once"])), drop);
    await assert.rejects(buffer(await sbx.files.readStream("file")), drop);
    assert.equal(seen.length, 6);
  });

  test(`${carrier}: silence times out, before a reply and within one`, async (t) => {
    const { client, faults, seen } = await startProxy(t, { ...options, timeoutMs: 300 });
    faults.push(ignore, stallReply);
    const collecting = setInterval(() => globalThis.gc(), 50);
    t.after(() => clearInterval(collecting));
    await assert.rejects(client.sandboxes.list(), failure(0, "timeout"));
    await assert.rejects(client.sandboxes.list(), failure(0, "timeout"));
    assert.ok(seen.length <= 2);
  });
}

test("a drop is still reported when the daemon stays down", async (t) => {
  const { sbx, faults, close } = await throughProxy(t);
  faults.push(close);
  await assert.rejects(sbx.snapshot(), failure(0, "network_error", DROPPED));
  await assert.rejects(sbx.spawn(["true"]).wait(), failure(0, "attach_failed", DOWN));
});

test("retries end, and a long Retry-After is left to the caller", async (t) => {
  const { sbx, faults, seen } = await throughProxy(t);
  faults.push(refuse(429, "rate_limited", { "Retry-After": "3600" }));
  await assert.rejects(sbx.refresh(), failure(429, "rate_limited"));
  faults.push(...Array(9).fill(refuse(503, "no_capacity")));
  await assert.rejects(sbx.refresh(), failure(503, "no_capacity"));
  assert.equal(seen.length, 1 + 5);
});

test("a rate limit is waited out, also when the tries are used up or by a WebSocket", async (t) => {
  const { sbx, faults, seen } = await throughProxy(t);
  const limited = refuse(429, "rate_limited", { "Retry-After": "1" });
  faults.push(...Array(4).fill(refuse(503, "no_capacity")), limited);
  await sbx.refresh();
  faults.push(limited);
  assert.equal((await sbx.spawn(["true"]).wait()).exit_code, 0);
  assert.equal(seen.length, 6 + 2);
});

test("a reply that is not Cairn's becomes one line", async (t) => {
  const { sbx, faults } = await throughProxy(t);
  for (const status of [200, 302, 502]) {
    faults.push((_request, response) => response.writeHead(status).end("<h1>\nGateway\n</h1>"));
    await assert.rejects(sbx.refresh(), failure(status, "http_error", /^.*Gateway.*$/));
  }
});

test("the time-out spares a long command, a slow source and a slow reader", async (t) => {
  const { sbx } = await throughProxy(t, { timeoutMs: 3000 });
  const pause = () => sleep(3500);
  async function* slowSource() {
    yield "slow";
    await pause();
  }
  const slowRead = async () => {
    const reader = (await sbx.files.readStream("/bin/bash")).getReader();
    let size = (await reader.read()).value.length;
    await pause();
    for (let read; !(read = await reader.read()).done;) size += read.value.length;
    return size;
  };
  const [size] = await Promise.all([
    slowRead(),
    sbx.exec(["sleep", "3.5"], { check: true }),
    sbx.exec(["sleep", "3.5"], { check: true, tty: true }),
    sbx.files.write("slow", slowSource()),
  ]);
  assert.equal(size, (await direct.files.stat("/bin/bash")).size);
});

test("a dropped WebSocket is an error, and the command is not run again", async (t) => {
  const { sbx, seen, cutAll } = await throughProxy(t);
  const handle = sbx.spawn(script("echo up; exec sleep 999"));
  await readUntil(handle, "up");
  cutAll();
  await assert.rejects(readUntil(handle, "never"), failure(0, "attach_closed", DROPPED));
  assert.equal(seen.length, 1);
});
