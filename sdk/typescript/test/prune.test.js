import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { pruneExpoModules } from "cairn-sdk";

import { MIB, createSandbox, failure, script, sh } from "./support/fixtures.js";

const MODULES = fileURLToPath(new URL("../node_modules", import.meta.url));
const ESBUILD = `@esbuild/linux-${process.arch}`;
const BUNDLE = `node_modules/${ESBUILD}/bin/esbuild main.js --bundle --platform=node`;

const sbx = await createSandbox();

test("a project bundles to the same bytes after pruning", async () => {
  const options = ["--dereference", "--transform=s,^,workspace/app/node_modules/,"];
  const ws = ["-C", "cairn-sdk/node_modules", "ws"];
  const tar = ["c", "-C", MODULES, ...options, ESBUILD, "@lifo-sh/core", ...ws];
  await sbx.importSnapshot(execFileSync("tar", tar, { maxBuffer: 64 * MIB }));
  await sbx.files.write("app/main.js", 'import { WebSocket } from "ws"; console.log(WebSocket);');
  const bundle = () => sh(sbx, `cd app; ${BUNDLE}`);
  const files = async () => (await sh(sbx, "cd app/node_modules; find * -type f")).split("\n");
  const whole = { bundle: await bundle(), files: await files() };
  assert.match(whole.bundle, /Sec-WebSocket-Key/);

  const pruning = { directory: "app/node_modules", cwd: "app", keep: ["LICENSE"] };
  const forecast = await sbx.prune(script(BUNDLE), { ...pruning, dryRun: true });
  assert.deepEqual(await files(), whole.files);
  const result = await sbx.prune(script(BUNDLE), pruning);
  assert.deepEqual(result, forecast);

  const left = await files();
  assert.deepEqual([result.before, result.after], [whole.files.length, left.length]);
  assert.ok(left.includes("ws/LICENSE"));
  for (const unused of ["ws/README.md", "ws/browser.js", "@lifo-sh/core/dist/index.js"]) {
    assert.ok(whole.files.includes(unused) && !left.includes(unused), unused);
  }
  assert.equal(await bundle(), whole.bundle);
});

test("without Node, pruneExpoModules says so and removes nothing", async () => {
  await sbx.files.write("my app/node_modules/unread", "text");
  await assert.rejects(
    pruneExpoModules(sbx, { projectDir: "my app" }),
    failure(400, "invalid_request", /node: command not found/),
  );
  assert.ok(await sbx.files.exists("my app/node_modules/unread"));
});
