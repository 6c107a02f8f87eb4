import assert from "node:assert/strict";
import { test } from "node:test";

import { Cairn } from "cairn-sdk";

import { cairn, createSandbox, failure, ids, sh } from "./support/fixtures.js";

const sbx = await createSandbox();
await sh(sbx, "mkdir src; echo one > src/changed; echo old > src/gone");
const before = await sbx.snapshot();
await sh(sbx, "echo two > src/changed; rm src/gone; echo new > src/new; sleep 4321 >&- 2>&- &");

test("a diff gives the files of all its pages, and the processes", async () => {
  const diff = await cairn.snapshots.diff(before.id, { path: "src", patch: true, pageSize: 2 });
  const files = [];
  for await (const file of diff.files) files.push(file);
  assert.deepEqual(
    files.map((file) => `${file.change} ${file.path}`),
    ["modified /workspace/src/changed", "deleted /workspace/src/gone", "added /workspace/src/new"],
  );
  assert.match(files[0].patch, /^-one\n\+two$/m);
  assert.ok(diff.processes.started.some(({ command }) => command === "sleep 4321"));
});

test("a snapshot's files are read as they were", async () => {
  const files = cairn.snapshots.files(before.id);
  assert.deepEqual(await files.list("src"), ["changed", "gone"]);
  assert.equal(await files.readText("src/changed"), "one\n");
  assert.equal((await files.stat("src/gone")).size, 4);
  await assert.rejects(files.read("src/new"), failure(404, "not_found"));
});

test("one path is restored, and the others are left", async () => {
  const reply = await cairn.snapshots.files(before.id).restore("src/gone");
  assert.deepEqual(reply, { path: "/workspace/src/gone", restored: 1, removed: 0 });
  assert.equal(await sh(sbx, "cat src/*"), "two\nold\nnew");
});

test("bisect follows one line of descent, and leaves no fork", async () => {
  const take = async (state) => {
    await sbx.files.write("state", state);
    return sbx.snapshot();
  };
  const good = await take("exit 0");
  const aside = await take("exit 1");
  await sbx.restore(good);
  const [unsure, firstBad] = [await take("exit 125"), await take("exit 1")];

  const command = ["sh", "state"];
  const found = await sbx.bisect(command, { good: good.id, network: "none" });
  assert.deepEqual([found.lastGood, found.untested, found.firstBad], [good, [unsure], firstBad]);
  assert.deepEqual(ids(await cairn.sandboxes.list()), [sbx.id]);
  await assert.rejects(
    sbx.bisect(command, { good: aside.id }),
    failure(0, "invalid_request", /ancestor/),
  );
});

test("bisect passes over snapshots that are deleted meanwhile", async () => {
  const taken = [];
  for (let count = 0; count < 3; count++) taken.push(await sbx.snapshot());
  const [good, lost, head] = taken;

  const doomed = { "GET /v1/snapshots": head, "POST /v1/sandboxes": lost };
  const meddling = async (url, init) => {
    const line = `${init.method} ${new URL(url).pathname}`;
    if (doomed[line]) await cairn.snapshots.delete(doomed[line].id);
    delete doomed[line];
    return fetch(url, init);
  };
  const watched = await new Cairn({ fetch: meddling }).sandboxes.get(sbx.id);
  const found = await watched.bisect(["true"], { good: good.id });
  assert.deepEqual([found.lastGood, found.untested, found.firstBad], [good, [lost], null]);
});
