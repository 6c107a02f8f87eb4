import assert from "node:assert/strict";
import { createReadStream } from "node:fs";
import { test } from "node:test";

import { Cairn } from "cairn-sdk";

import { MIB, cairn, createSandbox, failure, ids } from "./support/fixtures.js";
import { refuse, startProxy } from "./support/proxy.js";

const ARCHIVE = process.env.CAIRN_TEST_IMAGE;

test("a key works within its scope until it is revoked, and the audit log knows", async () => {
  const expiresAt = new Date("2999-01-01T00:00:00Z");
  const { id, key, expires_at } = await cairn.keys.create({ scope: "read_only", expiresAt });
  assert.equal(expires_at, "2999-01-01T00:00:00Z");
  assert.ok(ids(await cairn.keys.list()).includes(id));

  const reader = new Cairn({ apiKey: key });
  assert.equal((await reader.whoami()).scope, "read_only");
  await cairn.keys.revoke(id);
  await assert.rejects(reader.whoami(), failure(401, "unauthorized"));

  const entries = [];
  for await (const entry of cairn.audit({ pageSize: 1 })) if (entries.push(entry) === 2) break;
  assert.deepEqual([entries[0].target, entries[1].result], [id, id]);
});

test("an image is imported from a path, also after a refusal, and deleted", async (t) => {
  const { client, faults } = await startProxy(t);
  faults.push(refuse(429, "rate_limited"));
  const image = await client.images.importArchive("tiny", ARCHIVE);
  assert.deepEqual([image.kind, await cairn.images.get("tiny")], ["imported", image]);

  for (const archive of [createReadStream(ARCHIVE), new Uint8Array(32 * MIB)]) {
    await assert.rejects(cairn.images.importArchive("tiny", archive), failure(409, "name_taken"));
  }
  await cairn.images.delete("tiny");
  assert.ok(!ids(await cairn.images.list()).includes(image.id));
  await assert.rejects(cairn.images.importArchive("tiny", `${ARCHIVE}.not`), { code: "ENOENT" });
});

test("a template outlives its sandbox", async (t) => {
  const sbx = await createSandbox(t);
  await sbx.files.write("note", "kept");
  await cairn.images.commit("template", (await sbx.snapshot()).id);
  t.after(() => cairn.images.delete("template"));
  await sbx.delete();
  const copy = await createSandbox(t, { image: "template" });
  assert.equal(await copy.files.readText("note"), "kept");
});

test("the daemon judges what is to be pulled or built", async () => {
  const refusal = (message) => failure(400, "invalid_request", message);
  await assert.rejects(cairn.images.pull("app", "not a reference"), refusal(/reference/));
  await assert.rejects(cairn.images.build("app", ["not a package"]), refusal(/packages/));
});
