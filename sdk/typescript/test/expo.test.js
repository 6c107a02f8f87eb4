// The guest's image has no Node, so the scripts that pruneExpoModules sends run on the host here,
// around a stand-in for Expo. tests/expo/run shows the real one in a real guest.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { pruneExpoModules } from "cairn-sdk";

import { listen } from "./support/proxy.js";

const EXPO = `
  const fs = require("fs");
  const at = (name) => "node_modules/" + name;
  for (const name of fs.readdirSync(at("lib"))) require("metro-file-map/src/worker")(at("lib/" + name));
  fs.existsSync(at("lib/probed" + ".txt"));
  require.resolve("lib/" + "resolved");
  require("http").createServer((request, response) => {
    if (request.url === "/") return response.end('<script src="/app.bundle?a&amp;b"></script>');
    if (request.url !== "/app.bundle?a&b" || fs.existsSync("broken")) response.statusCode = 500;
    response.end(fs.readFileSync(at("lib/bundled.js")));
  }).listen(process.argv.at(-1), "localhost");`;

const NEEDED = {
  "expo/bin/cli": EXPO,
  "metro-file-map/src/worker.js": `const fs = require("fs");
    module.exports = (file) => fs.lstatSync(file) && fs.readFileSync(file);`,
  "lib/probed.txt": "text",
  "lib/resolved.js": "",
  "lib/bundled.js": 'import a from "./typed"; if (rare) require("lib/lazy"); require("missing");',
  "lib/typed.web.tsx": 'export * from "./bundled.js";',
  "lib/lazy.js": "import('./deeper.json')",
  "lib/deeper.json": "{}",
  "lib/program": 'require("./helper")',
  "lib/helper.js": "",
};
const UNUSED = { "lib/crawled.js": 'require("./beyond")', "lib/beyond.js": "" };

/** Gives a project, and a sandbox that notes which of its files a command reads. */
function createProject(t) {
  // A tmpfs keeps access times, however the disks are mounted.
  const projectDir = fs.mkdtempSync("/dev/shm/cairn app-");
  t.after(() => fs.rmSync(projectDir, { recursive: true }));
  const at = (name) => path.join(projectDir, "node_modules", name);
  const files = { ...NEEDED, ...UNUSED };
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(at(name)), { recursive: true });
    fs.writeFileSync(at(name), `${text}\n`);
    fs.utimesSync(at(name), 0, 0);
  }
  fs.mkdirSync(at(".bin"));
  fs.symlinkSync("../lib/program", at(".bin/program"));

  const sandbox = {
    async prune([shell, , ...script], { cwd }) {
      const env = { ...process.env, TMPDIR: projectDir };
      await promisify(execFile)(shell, ["-c", ...script], { cwd, env });
      this.read = Object.keys(files).filter((name) => fs.statSync(at(name)).atimeMs > 0);
      return { before: 3, after: 2, deleted: 1, freed_bytes: 9 };
    },
  };
  return { projectDir, sandbox };
}

test("what Expo reads, looks for or may import counts, and what it crawls does not", async (t) => {
  const { projectDir, sandbox } = createProject(t);
  const taken = Number(new URL((await listen(t, net.createServer())).url).port);
  const lines = [];
  const options = { projectDir, port: taken, onLog: (line) => lines.push(line) };
  const result = await pruneExpoModules(sandbox, options);
  assert.deepEqual(sandbox.read, Object.keys(NEEDED));
  assert.deepEqual(result, { before: 3, after: 2, deleted: 1, freedBytes: 9 });
  assert.match(lines.at(-1), /2 of 3/);
});

test("a bundle that fails, or an Expo that ends, fails the command", async (t) => {
  const { projectDir, sandbox } = createProject(t);
  const prune = () => pruneExpoModules(sandbox, { projectDir, port: 0 });
  fs.writeFileSync(`${projectDir}/broken`, "");
  await assert.rejects(prune(), { stderr: /app.bundle gave 500/ });
  fs.writeFileSync(`${projectDir}/node_modules/expo/bin/cli`, "");
  await assert.rejects(prune(), { stderr: /Expo ended/ });
});
