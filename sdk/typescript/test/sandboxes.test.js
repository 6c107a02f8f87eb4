import assert from "node:assert/strict";
import { test } from "node:test";

import { Sandbox, TimeoutError } from "cairn-sdk";

import { SMALL, cairn, createSandbox, failure, ids, sh } from "./support/fixtures.js";
import { startProxy } from "./support/proxy.js";

test("options are camelCase, and the record is the API's", async (t) => {
  const labels = { name: "labelled", gitRepo: "acme/shop", gitBranch: "cart", prNumber: 7 };
  const sbx = await createSandbox(t, labels);
  const { git_repo, git_branch, pr_number, ram_mb } = sbx.record;
  assert.deepEqual(
    [sbx.name, sbx.status, git_repo, git_branch, pr_number, ram_mb],
    ["labelled", "running", "acme/shop", "cart", 7, 256],
  );

  sbx.record.name = "only a copy";
  const served = await cairn.request("GET", `/v1/sandboxes/${sbx.id}`);
  assert.deepEqual(sbx.record, served);
  assert.deepEqual(JSON.parse(JSON.stringify(sbx)), served);
});

test("bad options and ids are refused", async () => {
  const create = (options) => cairn.sandboxes.create({ ...SMALL, ...options });
  await assert.rejects(create({ ramGb: 1 }), failure(400, "bad_request", /ram_gb/));
  await assert.rejects(create({ name: "No Good" }), failure(400, "invalid_request"));
  await assert.rejects(create({ env: { "A=B": "c" } }), failure(0, "invalid_request", /A=B/));
  await assert.rejects(cairn.sandboxes.get("?status=running"), failure(404, "not_found"));
});

test("stop, start and delete update the record and the list", async (t) => {
  const sbx = await createSandbox(t);
  const other = await cairn.sandboxes.get(sbx.id);
  assert.ok(other instanceof Sandbox);

  await sbx.stop();
  assert.deepEqual([sbx.status, other.status], ["stopped", "running"]);
  assert.equal((await other.refresh()).status, "stopped");
  assert.deepEqual(await cairn.sandboxes.list({ status: "running" }), []);
  assert.deepEqual(ids(await cairn.sandboxes.list({ status: ["error", "stopped"] })), [sbx.id]);
  await assert.rejects(sbx.stop(), failure(409, "invalid_state"));
  await assert.rejects(sbx.waitUntilRunning(), failure(409, "invalid_state", /stopped/));

  assert.equal((await sbx.start()).status, "running");
  assert.equal((await other.waitUntilRunning()).status, "running");
  await sbx.delete();
  assert.equal(sbx.status, "deleted");
  assert.deepEqual(await cairn.sandboxes.list(), []);
});

test("waitUntilRunning polls, and gives up in the end", async (t) => {
  const { client, faults } = await startProxy(t);
  const sbx = await client.sandboxes.get((await createSandbox(t)).id);
  const starting = (_request, response) =>
    response.end(JSON.stringify({ ...sbx.record, status: "starting" }));

  faults.push(starting, starting);
  assert.equal((await sbx.waitUntilRunning({ intervalMs: 1 })).status, "running");
  assert.equal(faults.length, 0);

  faults.push(...Array(100).fill(starting));
  await assert.rejects(sbx.waitUntilRunning({ timeoutMs: 20 }), TimeoutError);
});

test("the session is set, restored and forked", async (t) => {
  const sbx = await createSandbox(t, { cwd: "/etc", env: { camelCase: "a=b" } });
  const session = (box) => sh(box, 'echo "$PWD|$camelCase|$LATER"');
  const snapshot = await sbx.snapshot();

  await sbx.setSession({ env: { LATER: "yes" } });
  assert.deepEqual([sbx.record.cwd, sbx.record.env], ["/etc", ["LATER=yes"]]);
  await sbx.setSession({ cwd: "/var" });
  const child = await sbx.fork({ name: "child" });
  t.after(() => child.delete());
  assert.deepEqual([child.name, child.record.parent_sandbox_id], ["child", sbx.id]);
  assert.equal(await session(child), "/var||yes");

  await sbx.restore(snapshot);
  assert.equal(sbx.record.cwd, "/etc");
  assert.equal(await session(sbx), "/etc|a=b|");
});

test("forks and snapshotId make independent copies", async (t) => {
  const sbx = await createSandbox(t);
  await sh(sbx, "echo early > note");
  const snapshot = await sbx.snapshot();
  await sh(sbx, "echo late > note");

  const copies = await sbx.forks(2, { gitBranch: "trial" });
  copies.push(await cairn.sandboxes.create({ snapshotId: snapshot.id }));
  t.after(() => Promise.all(copies.map((copy) => copy.delete())));
  assert.equal(copies[1].record.git_branch, "trial");
  await sh(copies[0], "echo mine > note");
  const notes = await Promise.all([sbx, ...copies].map((box) => sh(box, "cat note")));
  assert.deepEqual(notes, ["late", "mine", "late", "early"]);
});
