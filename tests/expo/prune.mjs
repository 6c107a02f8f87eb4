// Imports the archive that `run` made, and compares its bundle with and without pruning.

import assert from "node:assert/strict";
import { createReadStream, readFileSync } from "node:fs";

import { Cairn, pruneExpoModules } from "../../sdk/typescript/dist/index.js";

const BUNDLE_WEB = new URL("../../sdk/typescript/guest/bundle-web.cjs", import.meta.url);
const timeoutMs = 60 * 60_000;

const log = (...words) => console.log(`${Math.round(process.uptime())} s:`, ...words);
const sbx = await new Cairn().sandboxes.create({ vcpus: 2, ramMb: 3072, diskGb: 4 });

async function run(...command) {
  return (await sbx.exec(command, { cwd: "app", timeoutMs, check: true })).stdout.trim();
}

async function report(state) {
  log(state, "bytes:", await run("du", "-sb", "node_modules"));
  const archive = await sbx.exportSnapshot({ exclude: ["usr"] });
  log(state, "archive, without node:", archive.length);
  const bundle = await run("node", "--eval", readFileSync(BUNDLE_WEB, "utf8"), "8081");
  log(state, "bundle:", bundle);
  return bundle;
}

await sbx.importSnapshot(createReadStream(process.argv[2]));
const whole = await sbx.snapshot();
log("Expo", await run("node", "--print", "require('expo/package.json').version"));

const { deleted } = await pruneExpoModules(sbx, { projectDir: "app", timeoutMs, onLog: log });
assert.ok(deleted > 0);
const pruned = await report("pruned");

// The rollback also keeps either bundle from using the other's caches.
await sbx.restore(whole);
assert.equal(pruned, await report("whole"));
log("The bundles are the same");
await sbx.delete();
