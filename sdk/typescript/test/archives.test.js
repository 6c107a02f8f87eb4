import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { beforeEach, test } from "node:test";

import { Sandbox as Lifo } from "@lifo-sh/core";
import { readSnapshotMetadata } from "cairn-sdk";

import { cairn, createSandbox, failure, sh } from "./support/fixtures.js";
import { MANIFEST } from "./support/tar.js";

const sbx = await createSandbox();
const blank = await sbx.snapshot();
beforeEach(() => sbx.restore(blank));

const names = (input) =>
  String(execFileSync("tar", ["tz"], { input }))
    .trim()
    .split("\n");

async function createLifo(t, options) {
  const lifo = await Lifo.create(options);
  t.after(() => lifo.destroy());
  return lifo;
}

test("files, session and deletions go out and come back", async () => {
  await sh(sbx, "mkdir app; echo text >app/file; rm /etc/issue");
  await sbx.setSession({ cwd: "/workspace/app", env: { A: "b=c" } });
  const archive = await sbx.exportSnapshot({ metadata: { note: "a&b=ü" } });
  const manifest = await readSnapshotMetadata(archive);
  assert.deepEqual([manifest.env, manifest.note], [{ A: "b=c" }, "a&b=ü"]);

  await sbx.restore(blank);
  await assert.rejects(
    sbx.importSnapshot(archive.subarray(0, -1)),
    failure(400, "invalid_request"),
  );
  await assert.rejects(sbx.importSnapshot(), failure(0, "invalid_request"));
  assert.deepEqual(await sbx.importSnapshot(archive), manifest);
  assert.deepEqual([sbx.record.cwd, sbx.record.env], ["/workspace/app", ["A=b=c"]]);
  assert.equal(await sh(sbx, "cat file; ls /etc/issue"), "text\n/etc/issue");

  await sbx.importSnapshot(new Blob([archive]), { applyDeletions: true });
  assert.equal(await sbx.files.exists("/etc/issue"), false);
});

test("options, snapshots by id, and streams", async () => {
  await sh(sbx, "mkdir .git node_modules; head -c 3000000 /dev/urandom >big");
  const sum = await sh(sbx, "md5sum big");
  const { id } = await sbx.snapshot();
  await sh(sbx, "mv big later");

  const options = { exclude: ["node_modules", ".git"], metadata: false };
  const filesOnly = await cairn.snapshots.export(id, options);
  assert.deepEqual(names(filesOnly), ["workspace/", "workspace/big"]);
  assert.equal(await readSnapshotMetadata(filesOnly), null);

  assert.equal(await sbx.importSnapshot(await cairn.snapshots.exportStream(id, options)), null);
  assert.equal(await sh(sbx, "md5sum big"), sum);

  const root = await sbx.exportSnapshotStream({
    wholeRoot: true,
    exclude: ["usr", "var", "big", "later"],
  });
  const listed = names(await buffer(root));
  assert.ok(listed[0] === MANIFEST && listed.includes("etc/passwd"));
  assert.equal((await readSnapshotMetadata(await sbx.exportSnapshotStream())).cwd, "/workspace");
  await assert.rejects(sbx.exportSnapshot({ exclude: ["a/b"] }), failure(400, "invalid_request"));
});

test("Lifo reads our archive", async (t) => {
  const noise = randomBytes(200_000);
  await sbx.files.write("deep/er/noise", noise);
  await sh(sbx, "echo text >語.txt; ln 語.txt twin; mkdir empty");

  const lifo = await createLifo(t);
  await lifo.importSnapshot(await sbx.exportSnapshot());
  assert.deepEqual(Buffer.from(await lifo.fs.readFile("/workspace/deep/er/noise", null)), noise);
  assert.equal((await lifo.commands.run("cd /workspace; cat 語.txt twin")).stdout, "text\ntext\n");
  assert.deepEqual(await lifo.fs.readdir("/workspace/empty"), []);
});

test("we read Lifo's archive, and the sandbox works as before", async (t) => {
  const system = async () => {
    const probe = `echo "$PATH $HOME $PS1"; stat -c '%A %N' /bin /tmp /usr/bin; hostname
      cat /etc/hostname /etc/profile`;
    const { stdout, stderr } = await sbx.exec(probe, { check: true, timeoutMs: 120_000 });
    return stdout + stderr;
  };
  const before = await system();
  assert.match(before, /^lrwxrwxrwx '\/bin' -> .*\ndrwxrwxrwt '\/tmp'$/m);

  const noise = new Uint8Array(randomBytes(200_000));
  const files = { "/home/user/app/語.txt": "from Lifo", "/home/user/app/noise": noise };
  const archive = await (await createLifo(t, { files })).exportSnapshot();
  assert.ok(names(archive).some((name) => name.endsWith("etc/profile")));
  assert.equal(await readSnapshotMetadata(archive), null);
  assert.equal(await sbx.importSnapshot(archive), null);

  assert.equal(await sbx.files.readText("/home/user/app/語.txt"), "from Lifo");
  assert.deepEqual(await sbx.files.read("/home/user/app/noise"), noise);
  assert.equal(await system(), before);
});
