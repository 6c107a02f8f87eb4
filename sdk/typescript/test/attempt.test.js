import assert from "node:assert/strict";
import { test } from "node:test";

import { AttemptError } from "cairn-sdk";

import { cairn, createSandbox, ids, sh } from "./support/fixtures.js";
import { pass, refuse, startProxy } from "./support/proxy.js";

const sbx = await createSandbox();
const mistake = new Error("the work went wrong");

/** Runs an attempt whose calls after the work meet `after`, and gives its error. */
async function failedAttempt(t, after, work) {
  const { client, faults } = await startProxy(t);
  const proxied = await client.sandboxes.get(sbx.id);
  const error = await proxied
    .attempt(async () => {
      faults.push(...after);
      await work();
    })
    .catch((thrown) => thrown);

  assert.ok(error instanceof AttemptError);
  t.after(() => cairn.snapshots.delete(error.snapshot.id));
  assert.deepEqual(ids(await sbx.snapshots()), [error.snapshot.id]);
  assert.match(error.message, new RegExp(`refused by the proxy.*${error.snapshot.id}`));
  return error;
}

async function spoil() {
  await sh(sbx, "echo spoiled > state");
  throw mistake;
}

test("work that returns is kept, and its snapshot is deleted", async () => {
  assert.equal(await sbx.attempt((box) => sh(box, "echo good | tee state")), "good");
  assert.equal(await sh(sbx, "cat state"), "good");
  assert.deepEqual(await sbx.snapshots(), []);
});

test("work that throws is undone, and its error is rethrown", async () => {
  await sh(sbx, "echo good > state");
  await assert.rejects(sbx.attempt(spoil), (error) => error === mistake);
  assert.equal(await sh(sbx, "cat state"), "good");
  assert.deepEqual(await sbx.snapshots(), []);
});

test("an inner attempt is undone alone", async () => {
  await sbx.attempt(async () => {
    await sh(sbx, "echo outer > state");
    await assert.rejects(sbx.attempt(spoil), mistake);
  });
  assert.equal(await sh(sbx, "cat state"), "outer");
  assert.deepEqual(await sbx.snapshots(), []);
});

test("a failed rollback keeps the snapshot and names it", async (t) => {
  await sh(sbx, "echo good > state");
  const error = await failedAttempt(t, [refuse(502, "node_error")], spoil);
  assert.deepEqual([error.code, error.cause], ["rollback_failed", mistake]);

  await sbx.restore(error.snapshot);
  assert.equal(await sh(sbx, "cat state"), "good");
});

test("a failed clean-up says that the work succeeded", async (t) => {
  const error = await failedAttempt(t, [refuse(500, "internal")], () => {});
  assert.deepEqual([error.code, error.cause], ["cleanup_failed", undefined]);
  assert.match(error.message, /succeeded/);
});

test("a failed clean-up after a rollback keeps the work's error", async (t) => {
  const error = await failedAttempt(t, [pass, refuse(500, "internal")], spoil);
  assert.deepEqual([error.code, error.cause], ["cleanup_failed", mistake]);
  assert.match(error.message, /rolled back/);
});

test("a retention rule spares the attempt's snapshot, or else the attempt is refused", async (t) => {
  const ruled = await createSandbox(t, { retention: { keepLast: 1, includeNamed: true } });
  let last;
  const work = async () => {
    await ruled.snapshot();
    last = await ruled.snapshot();
    throw mistake;
  };
  await assert.rejects(ruled.attempt(work), (error) => error === mistake);
  assert.deepEqual(ids(await ruled.snapshots()), [last.id]);

  await ruled.setPolicy({ retention: { keepLast: 1, includeNamed: true, includePinned: true } });
  await assert.rejects(ruled.attempt(work), { code: "unsafe_retention" });
});

test("work that a signal cuts short is undone", async () => {
  const stop = new AbortController();
  const box = await cairn.withSignal(stop.signal).sandboxes.get(sbx.id);
  const work = async () => {
    await box.files.write("half-done", "");
    stop.abort(mistake);
    await box.files.write("done", "");
  };
  await assert.rejects(box.attempt(work), (error) => error === mistake);
  assert.deepEqual([await sbx.files.exists("half-done"), await sbx.snapshots()], [false, []]);
});

test("work may delete its own sandbox", async (t) => {
  const doomed = await createSandbox(t);
  assert.equal(await doomed.attempt(() => doomed.delete().then(() => "done")), "done");
});
