// The daemon must allow CAIRN_TEST_ORIGIN, where this test serves its page.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import http from "node:http";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { chromium } from "playwright-core";

import { SMALL, createSandbox } from "./support/fixtures.js";
import { listen } from "./support/proxy.js";
import { PORTS, startServers } from "./support/servers.js";
import { MANIFEST, entry } from "./support/tar.js";

const { CAIRN_API_KEY: apiKey, CAIRN_API_URL: baseUrl } = process.env;
const DIST = new URL(".", import.meta.resolve("cairn-sdk"));
const PAGE = `<!doctype html><script type="importmap">
  {"imports": {"cairn-sdk": "/index.js", "#platform": "/platform/browser.js"}}
</script>`;

function serve(request, response) {
  if (request.url === "/") return response.setHeader("Content-Type", "text/html").end(PAGE);
  readFile(new URL(`.${request.url}`, DIST)).then(
    (module) => response.setHeader("Content-Type", "text/javascript").end(module),
    () => response.writeHead(404).end(),
  );
}

/** Runs in the page. */
async function tour({ apiKey, baseUrl, size }) {
  const { Cairn, readSnapshotMetadata } = await import("cairn-sdk");
  const codeOf = (promise) => promise.catch((error) => error.code);
  const sbx = await new Cairn({ apiKey, baseUrl }).sandboxes.create(size);
  const seen = {};

  await sbx.files.write("note", new Blob(["from the page"]).stream());
  seen.attempt = await codeOf(sbx.attempt(() => sbx.exec("rm note; false", { check: true })));
  seen.note = await new Response(await sbx.files.readStream("note")).text();
  seen.cwd = (await sbx.setSession({ cwd: "/etc" })).record.cwd;

  const archive = new Blob([await sbx.exportSnapshot({ exclude: ["node_modules"] })]);
  seen.saved = (await readSnapshotMetadata(archive)).cwd;
  await (await sbx.setSession({ cwd: "/workspace" })).files.remove("note");
  await sbx.importSnapshot(archive.stream());
  seen.imported = [sbx.record.cwd, await sbx.files.readText("/workspace/note")];

  const handle = sbx.spawn(["sh", "-c", "echo $SECRET; wc -c"], { env: { SECRET: "hush" } });
  await handle.sendStdin(new Uint8Array(4_000_000));
  handle.closeStdin();
  seen.output = "";
  for await (const { data } of handle) seen.output += new TextDecoder().decode(data);
  seen.late = (await sbx.exec(["sleep", "999"], { tty: true, timeoutMs: 100 })).timed_out;

  seen.wrongKey = await codeOf(new Cairn({ apiKey: "wrong", baseUrl }).sandboxes.list());
  await sbx.stop();
  seen.stopped = await sbx
    .spawn()
    .wait()
    .catch((error) => error.message.includes("running"));
  await sbx.delete();
  return seen;
}

/** Runs in the page. Says whether a timer got a turn while an archive in memory was searched. */
async function search(bytes) {
  const { readSnapshotMetadata } = await import("cairn-sdk");
  const archive = new Uint8Array(bytes);
  let responsive = false;
  setTimeout(() => (responsive = true));
  const found = { manifest: await readSnapshotMetadata(archive), responsive };
  const cut = await readSnapshotMetadata(archive.subarray(0, 999)).catch((error) => error.code);
  return { ...found, cut };
}

/** Runs in the page. */
async function watchAndDial({ apiKey, baseUrl, id, port }) {
  const { Cairn } = await import("cairn-sdk");
  const cairn = new Cairn({ apiKey, baseUrl });
  const sbx = await cairn.sandboxes.get(id);
  const seen = { forward: await sbx.forward(port).catch((error) => error.code) };

  const connection = await sbx.connect(port);
  await new Blob(["from the page"]).stream().pipeTo(connection.writable);
  seen.echo = await new Response(connection.readable).text();

  const first = await cairn.events();
  first.close();
  await sbx.snapshot();
  for await (const { type } of await cairn.events({ after: first.lastEventId })) {
    if (type.startsWith("snapshot")) return { ...seen, type };
  }
}

async function openPage(t) {
  const port = new URL(process.env.CAIRN_TEST_ORIGIN).port;
  const { url } = await listen(t, http.createServer(serve), port);
  const browser = await chromium.launch({ executablePath: process.env.CAIRN_TEST_CHROMIUM });
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  return page;
}

test("a page stays responsive while it searches a large archive", async (t) => {
  const files = Array(100_000).fill(entry("file", "text"));
  const archive = gzipSync(Buffer.concat([...files, entry(MANIFEST, '{"version": 1}')]));
  assert.deepEqual(await (await openPage(t)).evaluate(search, [...archive]), {
    manifest: { version: 1 },
    responsive: true,
    cut: "invalid_request",
  });
});

test("a page drives a sandbox, and no URL holds the key", async (t) => {
  const page = await openPage(t);
  const urls = [];
  const errors = [];
  page.on("request", (request) => urls.push(request.url()));
  page.on("websocket", (socket) => urls.push(socket.url()));
  page.on("pageerror", (error) => errors.push(error));

  assert.deepEqual(await page.evaluate(tour, { apiKey, baseUrl, size: SMALL }), {
    attempt: "command_failed",
    note: "from the page",
    cwd: "/etc",
    saved: "/etc",
    imported: ["/etc", "from the page"],
    output: "hush\n4000000\n",
    late: true,
    wrongKey: "unauthorized",
    stopped: true,
  });
  assert.deepEqual(errors, []);
  assert.ok(urls.some((seen) => /^ws:.*ticket=/.test(seen)));
  assert.deepEqual(
    urls.filter((seen) => seen.includes(apiKey) || seen.includes("hush")),
    [],
  );
});

test("a page reaches a guest's port, and resumes the events", async (t) => {
  const sbx = await createSandbox(t);
  await startServers(sbx);
  const given = { apiKey, baseUrl, id: sbx.id, port: PORTS.echo };
  assert.deepEqual(await (await openPage(t)).evaluate(watchAndDial, given), {
    forward: "invalid_request",
    echo: "from the page",
    type: "snapshot.created",
  });
});
