import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Cairn } from "cairn-sdk";

export const KIB = 1024;
export const MIB = 1024 * KIB;
export const SMALL = { vcpus: 1, ramMb: 256, diskGb: 2 };
export const ONE_LINE = /^[^\n]+$/;

export const cairn = new Cairn();

/** A sandbox that goes when the test does, or with no test when the file does. */
export async function createSandbox(t, options = {}) {
  const sandbox = await cairn.sandboxes.create({ ...SMALL, ...options });
  const remove = async () => (await sandbox.refresh()).status === "deleted" || sandbox.delete();
  if (t) t.after(remove);
  else after(remove);
  return sandbox;
}

/** A script as a command that skips the slow login shell. */
export const script = (text) => ["sh", "-ec", text];

export async function sh(sandbox, text) {
  return (await sandbox.exec(script(text), { check: true, timeoutMs: 120_000 })).stdout.trim();
}

export function heldBytes() {
  globalThis.gc();
  globalThis.gc();
  return process.memoryUsage().arrayBuffers;
}

export async function until(condition) {
  while (!(await condition())) await sleep(50);
}

/** The value of a growing count, once it has started and then stood still. */
export async function plateau(count) {
  await until(count);
  for (let last, now; ; last = now) {
    now = await count();
    if (now === last) return now;
    await sleep(500);
  }
}

/** Reads a handle's output as far as `marker`. */
export async function readUntil(handle, marker) {
  let seen = "";
  for await (const { data } of handle) {
    seen += Buffer.from(data);
    if (seen.includes(marker)) return seen;
  }
  throw new Error(`the output ended without ${marker}: ${seen}`);
}

export const failure = (status, code, message = ONE_LINE) => ({ status, code, message });
export const ids = (things) => things.map((thing) => thing.id);
