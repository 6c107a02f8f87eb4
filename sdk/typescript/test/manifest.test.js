import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { CairnError, readSnapshotMetadata } from "cairn-sdk";

import { KIB, MIB, failure, heldBytes, until } from "./support/fixtures.js";
import { END, MANIFEST, entry, header, longName, pax, seal } from "./support/tar.js";

const WANTED = { cwd: "/größe" };
const TEXT = JSON.stringify(WANTED);
const DECOY = '{"decoy": true}';
const REAL = entry(MANIFEST, TEXT);
const DAMAGED = failure(0, "invalid_request", /damaged/);

const read = (...parts) => readSnapshotMetadata(gzipSync(Buffer.concat([...parts, END])));

/** Entries that a careless reader takes for the manifest, or loses its place in. */
const DECOYS = [
  [entry(`/${MANIFEST}`, DECOY)],
  [entry(`sub/${MANIFEST}`, DECOY)],
  [entry(MANIFEST, DECOY, { prefix: "sub" })],
  [header(MANIFEST, 0, { type: "2" })],
  [header(MANIFEST, 4096, { type: "5" })],
  [entry("inner.tar", entry(MANIFEST, DECOY))],
  [longName(`${MANIFEST}.old`), entry(MANIFEST, DECOY)],
  [longName("other"), longName(MANIFEST, "K"), entry(MANIFEST, DECOY)],
  [pax({ path: "語", comment: `\n27 path=${MANIFEST}` }), entry(MANIFEST, DECOY)],
  [pax({ size: 1024 }), entry("sized", entry(MANIFEST, DECOY), { size: 0 })],
  [entry("binary", entry(MANIFEST, DECOY), { size: [0x80, ...Array(9).fill(0), 4, 0] })],
  [pax({ comment: "commit" }, "g")],
].map((parts) => Buffer.concat(parts));

const SPELLINGS = [
  [REAL],
  [entry(`./${MANIFEST}`, `\ufeff${TEXT}`)],
  [entry(MANIFEST, TEXT, { type: "\0", magic: "" })],
  [entry(MANIFEST, TEXT, { magic: "ustar  ", prefix: "14540000000" })],
  [longName("./".repeat(60) + MANIFEST), entry("cut", TEXT)],
  [pax({ path: MANIFEST }), entry("other", TEXT)],
].map((parts) => Buffer.concat(parts));

test("only a top-level file of that name is the manifest, however it is spelled", async () => {
  for (const decoy of DECOYS) assert.equal(await read(decoy), null);
  for (const real of SPELLINGS) assert.deepEqual(await read(...DECOYS, real), WANTED);
});

test("a manifest that is no JSON object is null", async () => {
  for (const text of ["", "{", "[]", "null", "7", Buffer.from('{"a": "\xff"}', "latin1")]) {
    assert.equal(await read(entry(MANIFEST, text)), null);
  }
});

test("it is found at the end of what GNU tar and bsdtar write", async (t) => {
  const cwd = mkdtempSync(`${tmpdir()}/cairn-`);
  t.after(() => rmSync(cwd, { recursive: true }));
  const shell = (command) => execSync(command, { cwd, maxBuffer: 64 * MIB });
  shell(`mkdir d; echo '${TEXT}' >${MANIFEST}; cd d; long=${"ü".repeat(100)}
    echo text >$long; ln $long twin; ln -s $long link
    for n in $(seq 40); do echo x | dd of=holes bs=64K seek=$n status=none; done`);
  for (const tar of [
    "tar cz --sparse --format=gnu",
    "tar cz --sparse --format=posix",
    "tar c",
    "bsdtar czf - --format=pax",
  ]) {
    assert.deepEqual(await readSnapshotMetadata(shell(`${tar} d ./${MANIFEST}`)), WANTED, tar);
  }
});

test("a damaged archive is an error, and so is a failing source", async () => {
  const whole = gzipSync(Buffer.concat([entry("big", randomBytes(100 * KIB)), REAL]));
  for (const archive of [
    "",
    "box.tar.gz",
    whole.subarray(0, 50 * KIB),
    gzipSync("x".repeat(999)),
  ]) {
    await assert.rejects(readSnapshotMetadata(archive), DAMAGED);
  }
  await assert.rejects(read(header("cut", MIB)), DAMAGED);
  await assert.rejects(read(entry("pax", "0 path=x\n", { type: "x" })), DAMAGED);
  for (const type of ["0", "L", "x"]) {
    await assert.rejects(read(header(MANIFEST, 9 * MIB, { type })), failure(0, "too_large"));
  }
  await assert.rejects(readSnapshotMetadata(undefined), failure(0, "invalid_request"));

  const own = new Error("the source's own");
  async function* failing() {
    yield whole.subarray(0, 50 * KIB);
    throw own;
  }
  await assert.rejects(readSnapshotMetadata(failing()), (error) => error === own);
});

test("it stops at the manifest, whether the source is endless or has stalled", async () => {
  const filler = gzipSync(entry("filler", randomBytes(MIB)));
  let pulls = 0;
  let cancelled = false;
  const endless = new ReadableStream({
    pull: (controller) => controller.enqueue(pulls++ ? filler : gzipSync(REAL)),
    cancel: () => void (cancelled = true),
  });
  assert.deepEqual(await readSnapshotMetadata(endless), WANTED);
  await until(() => cancelled);
  assert.ok(pulls <= 3);

  const stalled = new ReadableStream({ start: (controller) => controller.enqueue(gzipSync(REAL)) });
  assert.deepEqual(await readSnapshotMetadata(stalled), WANTED);
});

test("a large archive takes constant memory", async () => {
  const zeros = gzipSync(Buffer.alloc(32 * MIB));
  const noise = gzipSync(randomBytes(32 * MIB), { level: 0 });
  const limit = heldBytes() + 24 * MIB;
  async function* source() {
    yield gzipSync(header("large", 8 * 32 * MIB));
    for (const part of [zeros, zeros, noise, noise, zeros, zeros, noise, noise]) {
      yield part;
      assert.ok(heldBytes() < limit);
    }
    yield gzipSync(REAL);
  }
  assert.deepEqual(await readSnapshotMetadata(source()), WANTED);
});

const seed = Number(process.env.CAIRN_FUZZ_SEED ?? 1);

test(`fuzz, seed ${seed}: sound archives are read, and broken ones fail cleanly`, async () => {
  let state = seed;
  const below = (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = (items) => items[below(items.length)];
  async function* inPieces(tar) {
    const bytes = below(4) ? tar : gzipSync(tar);
    for (let at = 0; at < bytes.length;) yield bytes.subarray(at, (at += below(pick([9, 3000]))));
  }

  const outcomes = new Set();
  for (let round = 0; round < 1000; round++) {
    const decoys = Array.from({ length: below(5) }, () => pick(DECOYS));
    const tar = Buffer.concat([...decoys, pick(SPELLINGS), END]);
    assert.deepEqual(await readSnapshotMetadata(inPieces(tar)), WANTED, `round ${round}`);

    for (let count = 1 + below(4); count--;) {
      const block = tar.subarray(512 * below(tar.length / 512)).subarray(0, 512);
      const isHeader = block.includes("ustar");
      const place = pick([below(30), 124 + below(12), 156, 482, below(512)]);
      block[place] = pick([0, 0x80, 0xff, below(256), pick(Buffer.from("0179 -\nLKxgS"))]);
      // Or the checksum would stop nearly every change at the door.
      if (isHeader && below(8)) seal(block);
    }
    const broken = tar.subarray(0, below(4) ? tar.length : below(tar.length));
    outcomes.add(
      await readSnapshotMetadata(inPieces(broken)).then(
        (manifest) => (manifest === null ? "none" : manifest.constructor.name),
        (error) => (error instanceof CairnError ? error.code : error),
      ),
    );
  }
  assert.deepEqual([...outcomes].sort(), ["Object", "invalid_request", "none", "too_large"]);
});
