// Needs a daemon with a bucket, and a small snapshot that has /dev/shm/note.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtemp, readFile, readdir, rm, stat, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Cairn } from "cairn-sdk";

import { MIB, cairn, failure, ids, sh, until } from "./support/fixtures.js";
import { cutReply, loseReply, pass, stallReply, startProxy } from "./support/proxy.js";

const seed = process.env.CAIRN_TEST_SNAPSHOT;

async function scratch(t) {
  const directory = await mkdtemp(join(tmpdir(), "cairn-"));
  t.after(() => rm(directory, { recursive: true }));
  const file = join(directory, "file");
  await writeFile(file, "older");
  return { directory, file };
}

test("a saved file is private, and loads once though the reply is lost", async (t) => {
  const { directory, file } = await scratch(t);
  await symlink(file, join(directory, "link"));
  const size = await cairn.snapshots.save(seed, join(directory, "link"));
  const saved = await stat(file);
  assert.deepEqual([saved.size, saved.mode & 0o777], [size, 0o600]);
  assert.deepEqual(await readdir(directory), ["file", "link"]);

  const proxy = await startProxy(t, { apiKey: (await cairn.keys.create({ scope: "fleet" })).key });
  proxy.faults.push(loseReply);
  const { sandbox, snapshot } = await proxy.client.sandboxes.load(file, { name: "loaded" });
  assert.equal(proxy.seen.length, 2);
  assert.deepEqual(ids(await cairn.sandboxes.list()).slice(1), [sandbox.id]);
  assert.deepEqual([sandbox.name, snapshot.name], ["loaded", "first"]);
  assert.equal(await sh(sandbox, "cat /dev/shm/note"), "in RAM");
  await sandbox.delete();
});

test("a failed save leaves what was there", async (t) => {
  const { directory, file } = await scratch(t);
  const proxy = await startProxy(t);
  const { snapshots } = proxy.client;
  proxy.faults.push(cutReply);
  await assert.rejects(snapshots.save(seed, file), failure(0, "network_error"));
  await assert.rejects(snapshots.save(seed, directory), failure(0, "invalid_request"));
  await assert.rejects(snapshots.save(seed, join(directory, "missing/file")), { code: "ENOENT" });
  assert.equal(proxy.seen.length, 1);

  proxy.faults.push(stallReply);
  const impatient = proxy.client.withSignal(AbortSignal.timeout(500));
  await assert.rejects(impatient.snapshots.save(seed, file), { name: "TimeoutError" });
  assert.deepEqual([await readdir(directory), await readFile(file, "utf8")], [["file"], "older"]);
});

test("a saved disk is a qcow2", async (t) => {
  const { file } = await scratch(t);
  await writeFile(file, await cairn.snapshots.saveStream(seed, { disk: true }));
  assert.match(String(execFileSync("qemu-img", ["check", "-f", "qcow2", file])), /No errors/);
});

test("a refused load says why", async () => {
  const plain = new Cairn({ apiKey: (await cairn.keys.create({ scope: "full" })).key });
  const zeros = new Uint8Array(8 * MIB);
  await assert.rejects(plain.sandboxes.load(zeros), failure(403, "token_scope", /fleet/));
  await assert.rejects(cairn.sandboxes.load(zeros), failure(400, "invalid_request"));
  await assert.rejects(cairn.sandboxes.load("missing"), { code: "ENOENT" });
});

test("through the bucket, however slow it is", async (t) => {
  const proxy = await startProxy(t, { timeoutMs: 100 });
  const hasty = proxy.client;
  const late = (request, response) => sleep(200).then(() => pass(request, response));
  proxy.faults.push(late, late, late);

  const { snapshot } = await hasty.snapshots.push(seed, { verify: true });
  assert.deepEqual(snapshot.bucket, { id: seed, state: "pushed", error: null });
  const { sandbox } = await hasty.bucket.pull(seed, { name: "pulled", start: false });
  assert.deepEqual([sandbox.name, sandbox.status], ["pulled", "stopped"]);

  const pulled = await cairn.sandboxes.get(sandbox.id);
  assert.equal((await pulled.setPolicy({ autoPush: true })).record.auto_push, true);
  const second = await pulled.snapshot("second");
  await until(async () => (await cairn.snapshots.get(second.id)).bucket.state === "pushed");
  assert.deepEqual(ids((await cairn.bucket.list({ pageSize: 1 })).snapshots), [second.id, seed]);
  assert.equal(await pulled.attempt(async () => (await pulled.snapshots())[0].bucket), null);
  await pulled.bisect(["true"]);
  const { value: last } = await cairn.audit({ pageSize: 1 }).next();
  const fork = await cairn.sandboxes.get(last.target);
  assert.deepEqual([fork.name, fork.record.auto_push], ["bisect", false]);

  await pulled.delete();
  assert.deepEqual((await hasty.bucket.recover({ region: "elsewhere" })).sandboxes, []);
  const { sandboxes, recovered, left } = await cairn.bucket.recover();
  assert.deepEqual([sandboxes.length, recovered, left], [1, 1, []]);
  assert.equal((await sandboxes[0].snapshots())[0].bucket.id, second.id);

  await cairn.bucket.delete(second.id);
  await assert.rejects(cairn.bucket.pull(second.id), failure(404, "not_found"));
});
