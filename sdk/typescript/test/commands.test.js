import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { test } from "node:test";

import { CommandError } from "cairn-sdk";

import {
  KIB,
  MIB,
  createSandbox,
  failure,
  plateau,
  readUntil,
  script,
  sh,
  until,
} from "./support/fixtures.js";

const sbx = await createSandbox();
const gone = (pid) => until(async () => !(await sbx.files.exists(`/proc/${pid.trim()}`)));

for (const [way, base] of Object.entries({ buffered: {}, streamed: { maxOutputBytes: MIB } })) {
  test(`${way} exec takes a script, a directory, variables and stdin`, async () => {
    const options = { ...base, cwd: "/etc", env: { WORD: "ü + &=?>>" }, stdin: "\ufeffin\0put" };
    const result = await sbx.exec('cat; echo "$PWD $WORD" >&2; exit 3', options);
    const { duration_ms, ...rest } = result;
    assert.deepEqual(rest, { exit_code: 3, stdout: "\ufeffin\0put", stderr: "/etc ü + &=?>>\n" });
    assert.ok(Number.isInteger(duration_ms));
  });

  test(`${way} exec passes arguments untouched, and closes stdin`, async () => {
    const words = ["a b", "", "$HOME", "1+1&x=%20", "é"];
    const { stdout } = await sbx.exec([...script('cat; printf "[%s]" "$@"'), "sh", ...words], base);
    assert.equal(stdout, words.map((word) => `[${word}]`).join(""));
    await assert.rejects(sbx.exec([], base), failure(0, "invalid_request"));
  });

  test(`${way} exec reports a time-out, and check throws`, async () => {
    const late = await sbx.exec(["sleep", "999"], { ...base, timeoutMs: 200 });
    assert.deepEqual([late.exit_code, late.timed_out], [-1, true]);

    const checked = sbx.exec(script("printf 'one\\ntwo' >&2; exit 9"), { ...base, check: true });
    await assert.rejects(checked, CommandError);
    await assert.rejects(checked, {
      ...failure(0, "command_failed", /exited with 9: one two$/),
      exitCode: 9,
      stderr: "one\ntwo",
    });
  });

  test(`${way} exec refuses a stopped sandbox`, async (t) => {
    await sbx.stop();
    t.after(() => sbx.start());
    await assert.rejects(sbx.exec(["true"], base), failure(409, "invalid_state"));
  });
}

test("callbacks see every byte, and the result keeps its share", async () => {
  const stdin = randomBytes(3 * MIB);
  const chunks = [];
  const onStdout = (chunk) => chunks.push(chunk);
  const result = await sbx.exec(["cat"], { stdin, onStdout, maxOutputBytes: 0 });
  assert.ok(Buffer.concat(chunks).equals(stdin));
  assert.deepEqual([result.stdout, result.stdout_truncated], ["", true]);

  const cut = await sbx.exec(["printf", "ééé"], { maxOutputBytes: 5 });
  assert.deepEqual(
    [cut.stdout, cut.stdout_truncated, cut.stderr_truncated],
    ["éé", true, undefined],
  );
});

test("text too long for one request is streamed", async () => {
  const { stdout } = await sbx.exec(["wc", "-c"], { stdin: "é".repeat(MIB) });
  assert.equal(Number(stdout), 2 * MIB);
});

test("a handle converses, and a loop can be left and resumed", async () => {
  const handle = sbx.spawn(script('read a; echo "got $a"; cat >&2'));
  handle.sendStdin("first\n");
  await handle.ready();
  await readUntil(handle, "got first\n");

  handle.sendStdin(Uint8Array.of(255));
  handle.closeStdin();
  assert.throws(() => handle.sendStdin("more"), failure(0, "stdin_closed"));
  const rest = [];
  for await (const { stream, data } of handle) rest.push([stream, ...data]);
  assert.deepEqual(rest, [["stderr", 255]]);
  assert.equal((await handle.wait()).stdout, "got first\n");
});

test("the default shell has a terminal that can be resized", async () => {
  const shell = sbx.spawn(undefined, { tty: true, rows: 31, cols: 97 });
  shell.sendStdin("stty size\n");
  await readUntil(shell, "31 97");
  shell.resize(50, 132);
  shell.sendStdin("stty size; exit 4\n");
  const { stdout, exit_code } = await shell.wait();
  assert.match(stdout, /50 132/);
  assert.equal(exit_code, 4);
});

test("a signal reaches the command", async () => {
  const handle = sbx.spawn(script("echo up; exec sleep 999"));
  await readUntil(handle, "up");
  handle.kill("TERM");
  const { exit_code, signal } = await handle.wait();
  assert.deepEqual([exit_code, signal], [-1, "TERM"]);
  await assert.rejects(handle.sendStdin("late"), failure(0, "stdin_closed"));
});

test("kill before the start leaves no error unhandled", async () => {
  const handle = sbx.spawn(["sleep", "999"], { stdin: "unread" });
  handle.resize(1, 1);
  handle.kill();
  await assert.rejects(handle.ready(), failure(0, "attach_closed"));
  await assert.rejects(handle.wait(), failure(0, "attach_closed"));
});

test("a command that reads nothing holds stdin back, and kill still ends it", async () => {
  const handle = sbx.spawn(script("echo $$; exec sleep 999"));
  const pid = await readUntil(handle, "\n");
  let taken = 0;
  const writing = handle.sendStdin(
    (async function* () {
      for (; taken < 256 * MIB; taken += 64 * KIB) yield Buffer.alloc(64 * KIB);
    })(),
  );
  assert.ok((await plateau(() => taken)) < 64 * MIB);

  handle.kill();
  await assert.rejects(writing, failure(0, "stdin_closed"));
  await assert.rejects(handle.wait(), failure(0, "attach_closed"));
  await gone(pid);
});

test("unread output holds the command back, and none is lost", async () => {
  const size = 64 * MIB;
  const handle = sbx.spawn(script("echo $$; read go; exec dd if=/dev/zero bs=1M count=64"));
  const pid = parseInt(await readUntil(handle, "\n"));
  handle.sendStdin("go\n");
  const written = async () => Number(await sh(sbx, `sed -n 's/wchar: //p' /proc/${pid}/io`));
  assert.ok((await plateau(written)) < size);

  let received = 0;
  for await (const { stream, data } of handle) if (stream === "stdout") received += data.length;
  assert.equal(received, size);
});

test("a stream goes in while a slow callback takes the output", async () => {
  const content = randomBytes(4 * MIB);
  const hash = createHash("sha256");
  const onStdout = async (chunk) => hash.update(await new Promise((go) => setImmediate(go, chunk)));
  await sbx.exec(["cat"], { stdin: new Blob([content]).stream(), onStdout, check: true });
  assert.equal(hash.digest("hex"), createHash("sha256").update(content).digest("hex"));
});

test("a failing source or callback ends the command with its error", async () => {
  const mistake = new Error("broken");
  const stdin = new ReadableStream({ pull: (controller) => controller.error(mistake) });
  await assert.rejects(sbx.exec(script("cat; touch finished"), { stdin }), mistake);
  assert.equal(await sbx.files.exists("finished"), false);

  let pid;
  const onStdout = (chunk) => {
    pid = String(Buffer.from(chunk));
    throw mistake;
  };
  await assert.rejects(sbx.exec(script("echo $$; exec sleep 999"), { onStdout }), mistake);
  await gone(pid);
});

test("a restore under a command is an error, never an exit", async () => {
  const snapshot = await sbx.snapshot();
  const handle = sbx.spawn(["sleep", "999"]);
  await handle.ready();
  await sbx.restore(snapshot);
  await assert.rejects(readUntil(handle, "never"), failure(0, "session_error"));
  await assert.rejects(handle.wait(), failure(0, "session_error"));
});
