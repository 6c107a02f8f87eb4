import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { Readable } from "node:stream";
import { test } from "node:test";

import { Cairn } from "cairn-sdk";

import { KIB, MIB, createSandbox, failure, heldBytes, plateau, sh } from "./support/fixtures.js";

const sbx = await createSandbox();
const { files } = sbx;

test("paths and text arrive as they are", async () => {
  const names = ["-dash", ".hidden", "a b+c&d=e%2F?#", "line\nbreak", "ünï"];
  for (const name of names) await files.write(`odd/deep/${name}`, `\ufeff${name}`);
  assert.deepEqual(await files.list("/workspace/odd/deep"), names);
  for (const name of names) assert.equal(await files.readText(`odd/deep/${name}`), `\ufeff${name}`);
});

test("stat, entries, makeDir, exists and remove", async () => {
  await files.makeDir("tree/branch");
  await files.makeDir("tree/branch");
  await files.write("tree/run", "#!/bin/sh\n", { mode: 0o750 });
  await sh(sbx, "ln -s run tree/link; ln -s nowhere dangling");

  const { type, size, mode } = await files.stat("tree/link", { follow: true });
  assert.deepEqual([type, size, mode], ["file", 10, "750"]);
  assert.equal((await files.stat("tree/link")).target, "run");
  const types = (await files.entries("tree")).map((entry) => entry.type);
  assert.deepEqual(types, ["directory", "symlink", "file"]);
  const found = ["tree", "dangling"].map((path) => files.exists(path));
  assert.deepEqual(await Promise.all(found), [true, false]);

  await files.remove("tree");
  await files.remove("tree");
  assert.equal(await files.exists("tree"), false);
  for (const method of ["read", "readStream", "stat", "list"]) {
    await assert.rejects(files[method]("tree"), failure(404, "not_found"));
  }
});

test("nothing exists below a regular file", async () => {
  assert.equal(await files.exists("/etc/passwd/below"), false);
});

test("a stopped sandbox is not taken for a missing file", async (t) => {
  await sbx.stop();
  t.after(() => sbx.start());
  await assert.rejects(files.exists("any"), failure(409, "invalid_state"));
  await assert.rejects(files.remove("any"), failure(409, "invalid_state"));
  await assert.rejects(files.write("any", Buffer.alloc(64 * MIB)), failure(409, "invalid_state"));
});

for (const [carrier, options] of Object.entries({ "node:http": {}, fetch: { fetch } })) {
  const { files } = await new Cairn(options).sandboxes.get(sbx.id);

  test(`every kind of data goes by ${carrier}`, async () => {
    const content = randomBytes(MIB + 1);
    const kinds = [
      content,
      new Blob([content]),
      new Blob([content]).stream(),
      Readable.from([content.subarray(0, 5), Buffer.alloc(0), content.subarray(5)]),
    ];
    for (const data of kinds) {
      await files.write("data", "");
      assert.equal((await files.read("data")).length, 0);
      await files.write("data", data);
      assert.ok(content.equals(await files.read("data")));
    }
  });

  test(`a source that fails by ${carrier} leaves the old file`, async () => {
    await files.write("precious", "old");
    const mistake = new Error("the source broke");
    async function* broken() {
      yield "new";
      throw mistake;
    }
    await assert.rejects(files.write("precious", broken()), mistake);
    await assert.rejects(files.write("precious", createReadStream("missing")), { code: "ENOENT" });
    for (const notData of [undefined, null, 7, { json: true }]) {
      await assert.rejects(files.write("precious", notData), failure(0, "invalid_request"));
    }
    assert.equal(await files.readText("precious"), "old");
  });
}

test("a disk that fills during an upload is named", async () => {
  await sh(sbx, "mkdir /small; mount -t tmpfs -o size=1M none /small");
  const upload = files.write("/small/file", Buffer.alloc(32 * MIB));
  await assert.rejects(upload, failure(507, "storage_full"));
});

test("a large file streams both ways in constant memory", async () => {
  const size = 96 * MIB;
  const limit = heldBytes() + size / 6;
  const sent = createHash("sha1");
  async function* source() {
    for (let done = 0; done < size; done += 256 * KIB) {
      if (done % (16 * MIB) === 0) assert.ok(heldBytes() < limit);
      const chunk = randomBytes(256 * KIB);
      sent.update(chunk);
      yield chunk;
    }
  }
  await files.write("large", source());

  const stream = await files.readStream("large");
  assert.ok((await plateau(() => Math.ceil(heldBytes() / MIB))) < limit / MIB);
  const received = createHash("sha1");
  for await (const chunk of stream) received.update(chunk);
  assert.equal(received.digest("hex"), sent.digest("hex"));
});

test("a stream copies between sandboxes, and one left unread can be cancelled", async (t) => {
  const other = await createSandbox(t);
  await other.files.write("copy", await files.readStream("/etc/passwd"));
  assert.equal(await sh(other, "cat copy"), await sh(sbx, "cat /etc/passwd"));

  await sh(sbx, "truncate -s 1G sparse");
  await (await files.readStream("sparse")).cancel();
  assert.equal((await files.stat("sparse")).size, 1024 * MIB);
});

test("a stream can be cancelled just as its last bytes come", async () => {
  await sbx.files.write("short", new Uint8Array(30_000));
  for (let round = 0; round < 20; round++) {
    const reader = (await sbx.files.readStream("short")).getReader();
    await reader.read();
    await reader.cancel();
  }
  assert.equal((await sbx.files.read("short")).length, 30_000);
});
