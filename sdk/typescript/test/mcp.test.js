import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { after, test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { KIB, cairn, sh, until } from "./support/fixtures.js";

const PROGRAM = "node_modules/.bin/cairn-mcp";

async function connect() {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: PROGRAM, env: process.env }));
  return client;
}

const client = await connect();
after(() => client.close());
// From now on the client checks each result against its tool's schema.
const { tools } = await client.listTools();

const send = (name, values, options) =>
  client.callTool({ name, arguments: values }, undefined, { timeout: 600_000, ...options });

async function call(name, values) {
  const { isError, content, structuredContent } = await send(name, values);
  assert.ok(!isError, content[0].text);
  assert.deepEqual(JSON.parse(content[0].text), structuredContent);
  assert.ok(content[0].text.length < 48 * KIB);
  return structuredContent;
}

async function refused(name, values, message) {
  const { isError, content } = await send(name, values);
  assert.ok(isError);
  assert.match(content[0].text, message);
}

/** All the parts of a result that is cut. */
async function partsOf(name, values, field) {
  const parts = [];
  for (let offset = 0; offset !== undefined;) {
    const result = await call(name, { ...values, offset });
    parts.push(result[field]);
    offset = result.next_offset;
    assert.equal("note" in result, offset !== undefined);
  }
  return parts;
}

const sandbox = "agent";
const { id } = await call("create_sandbox", { name: sandbox, vcpus: 1, ram_mb: 256, disk_gb: 2 });
const sbx = await cairn.sandboxes.get(id);
const run = (command, more) => call("run_command", { sandbox, command, ...more });
const isRunning = async (pid) => sbx.files.exists(`/proc/${pid}/exe`);

test("the tools that are marked read-only are those that change nothing", () => {
  assert.deepEqual(
    tools.filter((tool) => tool.annotations.readOnlyHint).map((tool) => tool.name),
    [
      "list_sandboxes",
      "list_images",
      "read_file",
      "list_directory",
      "list_snapshots",
      "diff_snapshot",
    ],
  );
});

test("the lists show what there is to start from, and no environment", async () => {
  await sbx.setSession({ env: { TOKEN: "hush" } });
  const listed = await call("list_sandboxes", {});
  assert.equal(listed.sandboxes[0].name, sandbox);
  assert.doesNotMatch(JSON.stringify(listed), /hush/);
  assert.equal((await call("list_images", {})).images[0].name, "default");
});

test("a failed command is a result, and what it left in the background lives on", async () => {
  const command = "nohup sleep 999 >/dev/null 2>&1 & echo $!; echo $A $PWD $(cat) >&2; exit 3";
  const result = await run(command, { cwd: "/tmp", env: { A: "a" }, stdin: "in" });
  assert.deepEqual([result.exit_code, result.stderr], [3, "a /tmp in\n"]);
  assert.ok(await isRunning(result.stdout.trim()));
});

test("long output keeps both ends, and says how much was cut", async () => {
  const { stdout, stdout_truncated, stderr_truncated } = await run("seq 100000");
  assert.deepEqual([stdout_truncated, stderr_truncated], [true, undefined]);
  const [, start, omitted, end] = /^(1\n2\n.*)\n\[(\d+) bytes cut\]\n(.*\n100000\n)$/s.exec(stdout);
  assert.equal(start.length + Number(omitted) + end.length, 588_895);
});

test("a command that takes too long is a result too", async () => {
  assert.equal((await run("sleep 999", { timeout_seconds: 0.1 })).timed_out, true);
});

for (const [ending, end] of Object.entries({
  "cancelling a call": (_client, stop) => stop.abort(),
  "closing the client": (client) => client.close(),
})) {
  test(`${ending} kills its command`, async (t) => {
    const own = await connect();
    t.after(() => own.close());
    const stop = new AbortController();
    const command = "echo $$ > pid.new; mv pid.new pid; exec sleep 999";
    const request = { name: "run_command", arguments: { sandbox, command, timeout_seconds: 999 } };
    const rejected = assert.rejects(own.callTool(request, undefined, { signal: stop.signal }));
    await until(() => sbx.files.exists("pid"));
    const pid = await sh(sbx, "cat pid; rm pid");

    await end(own, stop);
    await rejected;
    await until(async () => !(await isRunning(pid)));
  });
}

test("a large file comes in parts that split no character", async () => {
  const content = `\ufeff${"€".repeat(30_000)}`;
  await call("write_file", { sandbox, path: "/tmp/new/text", content });
  const parts = await partsOf("read_file", { sandbox, path: "/tmp/new/text" }, "content");
  assert.deepEqual([parts.length, parts.join("")], [3, content]);
});

test("a binary file is named as such, and passes as base64", async () => {
  const file = { sandbox, path: "/tmp/binary", encoding: "base64" };
  const content = Buffer.alloc(30_000, "00ff10", "hex").toString("base64");
  await call("write_file", { ...file, content, mode: "600" });
  await refused("write_file", { ...file, content: "no base64!" }, /not base64/);
  await refused("read_file", { sandbox, path: file.path }, /30000 bytes.*"base64"/);
  assert.equal((await partsOf("read_file", file, "content")).join(""), content);
});

test("a long listing comes in parts", async () => {
  await sh(sbx, "mkdir /tmp/many; cd /tmp/many; touch $(seq -f %0200g 150)");
  const parts = await partsOf("list_directory", { sandbox, path: "/tmp/many" }, "entries");
  assert.equal(parts.length, 2);
  assert.deepEqual(
    parts.flat().map((entry) => entry.name),
    await sbx.files.list("/tmp/many"),
  );
});

test("mistakes get a result that says what to do", async () => {
  await refused("read_file", { sandbox, path: "missing" }, /missing.*not_found/);
  await refused(
    "list_snapshots",
    { sandbox: "other" },
    new RegExp(`choices are: agent \\(${id}\\)`),
  );
  await refused("restore_snapshot", { sandbox, snapshot: "never" }, /no snapshot of agent "never"/);
  await refused("run_command", { sandbox, command: "true", timeout: 5 }, /timeout/);
});

test("a step is inspected, undone in part, and undone whole", async () => {
  const saved = { sandbox, snapshot: "before" };
  await sh(sbx, "echo one > a; echo one > b");
  await call("create_snapshot", { sandbox, name: "before" });
  await sh(sbx, "echo two > a; seq 9999 > b; mkdir vendor; touch vendor/noise");

  const { files } = await call("diff_snapshot", {
    ...saved,
    path: ".",
    exclude: ["vendor"],
    patch: true,
  });
  assert.deepEqual(
    files.map((file) => [file.path, file.patch_truncated]),
    [
      ["/workspace/a", undefined],
      ["/workspace/b", true],
    ],
  );
  assert.match(files[0].patch, /^-one\n\+two$/m);
  assert.equal((await call("read_file", { ...saved, path: "a" })).content, "one\n");

  await call("restore_path", { ...saved, path: "b" });
  assert.equal(await sh(sbx, "cat a b"), "two\none");
  await call("restore_snapshot", saved);
  assert.equal(await sh(sbx, "cat a b"), "one\none");
  await call("delete_snapshot", saved);
  assert.deepEqual((await call("list_snapshots", { sandbox })).snapshots, []);
});

test("neither a shared name nor another's snapshot reaches the wrong sandbox", async () => {
  const snapshot = await call("create_snapshot", { sandbox });
  const twin = await call("fork_sandbox", { sandbox, name: sandbox });
  assert.equal(twin.parent_sandbox_id, id);
  await refused("delete_sandbox", { sandbox }, new RegExp(`more than one.*${id}.*${twin.id}`));
  await refused("restore_snapshot", { sandbox: twin.id, snapshot: snapshot.id }, /not_found/);
  await call("delete_sandbox", { sandbox: twin.id });
});

test("a stopped sandbox is started, and a pin is respected", async () => {
  await (await sbx.stop()).snapshot("kept", { pinned: true });
  await refused("run_command", { sandbox, command: "true" }, /stopped.*invalid_state/);
  await refused("delete_sandbox", { sandbox }, /pinned/);
  assert.equal((await call("start_sandbox", { sandbox })).status, "running");
  await sbx.delete({ force: true });
});

test("without a key the server says so, and ends", () => {
  const env = { PATH: process.env.PATH };
  const { status, stdout, stderr } = spawnSync(PROGRAM, { env, encoding: "utf8" });
  assert.deepEqual([status, stdout], [1, ""]);
  assert.match(stderr, /^cairn-mcp: .*CAIRN_API_KEY\n$/);
});
