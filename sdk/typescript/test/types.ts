// Compiled against the installed package, and never run.

import {
  Cairn,
  CairnError,
  type Sandbox,
  type SandboxInfo,
  type Snapshot,
  pruneExpoModules,
  readSnapshotMetadata,
} from "cairn-sdk";

const cairn = new Cairn({ fetch, timeoutMs: 1000 });
const sbx: Sandbox = await cairn.sandboxes.create({ ramMb: 256, env: { CI: "1" } });
const snapshot: Snapshot = await sbx.snapshot();

export const restored: SandboxInfo = (await cairn.snapshots.restore(snapshot.id)).sandbox;
export const forks: Sandbox[] = await (await sbx.restore(snapshot)).forks(2);
export const code: number = await sbx.attempt(async (box) => (await box.exec(["true"])).exit_code);
export const status: number = new CairnError(404, "not_found", "gone").status;

await sbx.files.write("copy", await sbx.files.readStream("original"));
for await (const { data } of sbx.spawn("ls", { tty: true })) new TextDecoder().decode(data);

const archive = new Blob([await sbx.exportSnapshot({ metadata: { note: 1 } })]);
export const cwd: string | undefined = (await readSnapshotMetadata(archive))?.cwd;
export const freed: number = (await pruneExpoModules(sbx, { onLog: console.log })).freedBytes;
await sbx.importSnapshot(await cairn.snapshots.exportStream(snapshot.id));

for await (const event of await cairn.events())
  if (event.type !== "reset") await cairn.sandboxes.get(event.sandbox_id);
for await (const file of (await cairn.snapshots.diff(snapshot.id)).files)
  await cairn.snapshots.files(snapshot.id).restore(file);
export const reply = new Response((await sbx.connect(80)).readable);

export const loaded: Sandbox = (await cairn.sandboxes.load(archive, { cold: true })).sandbox;
export const cpu: string | undefined = (await cairn.bucket.list()).snapshots[0]?.cpu_model;

// @ts-expect-error A snapshot's files cannot be written.
await cairn.snapshots.files(snapshot.id).write("note", "");
// @ts-expect-error Options are camelCase.
await cairn.sandboxes.create({ ram_mb: 256 });
// @ts-expect-error Only exec takes check.
sbx.spawn("ls", { check: true });
