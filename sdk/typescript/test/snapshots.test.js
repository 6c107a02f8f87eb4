import assert from "node:assert/strict";
import { afterEach, test } from "node:test";

import { Cairn, CairnError } from "cairn-sdk";

import { cairn, createSandbox, failure, ids, sh } from "./support/fixtures.js";

const ODD_NAMES = [
  "two words",
  "a/b",
  "..",
  "%2F",
  `"double" 'single'`,
  "<img src=x>&amp;",
  "-rf",
  "12345",
  "snp_aaaaaaaaaaaaaaaa",
  "🪨".repeat(64),
];

const sbx = await createSandbox(undefined, { name: "subject" });

afterEach(async () => {
  for (const { id } of await cairn.snapshots.list()) await cairn.snapshots.delete(id);
});

test("a restore brings back the disk and the processes", async () => {
  const pid = await sh(sbx, "echo v1 > schema; setsid sleep 999 >/dev/null 2>&1 & echo $!");
  const saved = await sbx.snapshot("schema-v1");
  const { sandbox_id, sandbox_name, name, include_ram } = saved;
  assert.deepEqual(
    [sandbox_id, sandbox_name, name, include_ram],
    [sbx.id, "subject", "schema-v1", true],
  );

  await sbx.exec(`echo v2 > schema; kill ${pid}`, { timeoutMs: 90_000, check: true });
  assert.equal(await sbx.restore(saved), sbx);
  assert.equal(sbx.record.head_snapshot_id, saved.id);
  assert.equal(await sh(sbx, `cat schema /proc/${pid}/comm`), "v1\nsleep");
});

test("a stopped sandbox is restored by id, and stays stopped", async () => {
  await sh(sbx, "echo then > moment");
  const saved = await sbx.snapshot();
  await sh(sbx, "echo now > moment");
  await sbx.stop();
  const later = await sbx.snapshot();
  assert.match(later.name, /^snapshot-\d{8}-\d{6}/);

  assert.equal((await sbx.restore(saved.id)).status, "stopped");
  assert.equal(await sh(await sbx.start(), "cat moment"), "then");
  assert.deepEqual(ids(await sbx.snapshots()), [later.id, saved.id]);
});

test("another sandbox's snapshot is refused, except on the client", async (t) => {
  const other = await createSandbox(t);
  const own = await sbx.snapshot();
  const foreign = await cairn.snapshots.create(other.id, "foreign");
  await sh(other, "touch since");

  for (const given of [foreign, foreign.id]) {
    await assert.rejects(sbx.restore(given), CairnError);
    await assert.rejects(sbx.restore(given), failure(0, "wrong_sandbox"));
  }
  await assert.rejects(sbx.restore("snp_aaaaaaaaaaaaaaaa"), failure(404, "not_found"));
  assert.equal(await sh(other, "ls"), "since");
  assert.deepEqual(await cairn.snapshots.list(), [foreign, own]);
  assert.deepEqual(await cairn.snapshots.list(other.id), [foreign]);

  const { snapshot, sandbox } = await cairn.snapshots.restore(foreign.id);
  assert.deepEqual([snapshot.id, sandbox.id], [foreign.id, other.id]);
  assert.equal(await sh(other, "ls"), "");

  await other.delete();
  assert.deepEqual(await cairn.snapshots.list(), [own]);
});

test("a deleted snapshot is gone", async () => {
  const { id } = await sbx.snapshot();
  assert.equal(await cairn.snapshots.delete(id), undefined);
  await assert.rejects(cairn.snapshots.get(id), failure(404, "not_found"));
  await assert.rejects(cairn.snapshots.delete(id), failure(404, "not_found"));
});

test("odd names are kept as given, up to the limit", async (t) => {
  await sbx.stop();
  t.after(() => sbx.start());
  for (const name of ODD_NAMES) {
    const snapshot = await sbx.snapshot(name);
    assert.equal((await sbx.restore(snapshot.id)).record.head_snapshot_id, snapshot.id);
    await assert.rejects(sbx.snapshot(name), failure(409, "name_taken"));
  }
  assert.deepEqual((await sbx.snapshots()).map(({ name }) => name).reverse(), ODD_NAMES);

  for (const name of ["", "x".repeat(65), "two\nlines"]) {
    await assert.rejects(sbx.snapshot(name), failure(400, "invalid_request"));
  }
  for (let count = ODD_NAMES.length; count < 20; count++) await sbx.snapshot();
  await assert.rejects(sbx.snapshot(), failure(409, "limit_reached"));
});

test("the bucket's snapshots of one second keep their order", async () => {
  const snapshots = [2, 1, 3].map((sequence) => ({ created_at: "2030-01-01T00:00:00Z", sequence }));
  const fetch = async () => Response.json({ snapshots, unreadable: [], next_cursor: null });
  const listing = await new Cairn({ fetch }).bucket.list();
  assert.deepEqual(
    listing.snapshots.map(({ sequence }) => sequence),
    [3, 2, 1],
  );
});
