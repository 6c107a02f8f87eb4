import { randomHex } from "./bytes.js";
import { AttemptError, CairnError, ignoreNotFound } from "./errors.js";
import type { SandboxInfo, Snapshot } from "./records.js";
import type { Sandbox } from "./sandbox.js";
import type { Snapshots } from "./snapshots.js";

/** A name keeps a snapshot from most rules. A pin would also keep its sandbox from being deleted. */
function needsPin({ id, retention }: SandboxInfo): boolean {
  if (retention?.include_named && retention.include_pinned) {
    const why = `the retention rule of ${id} includes named and pinned snapshots`;
    throw new CairnError(0, "unsafe_retention", `${why}, so it could delete the attempt's`);
  }
  return retention?.include_named ?? false;
}

async function discard(
  snapshots: Snapshots,
  snapshot: Snapshot,
  outcome: string,
  options?: ErrorOptions,
): Promise<void> {
  try {
    await snapshots.delete(snapshot.id, { force: snapshot.pinned }).catch(ignoreNotFound);
  } catch (why) {
    const what = `the attempt ${outcome}, but the clean-up failed`;
    throw new AttemptError("cleanup_failed", snapshot, what, why, options);
  }
}

export async function attempt<T>(
  sandbox: Sandbox,
  work: () => T | Promise<T>,
  onRestore: (record: SandboxInfo) => void,
): Promise<T> {
  const pinned = needsPin((await sandbox.refresh()).record);
  // Work that a signal has cut short is rolled back too.
  const { snapshots } = sandbox.client.withSignal(undefined);
  const tags = { pinned, autoPush: false };
  const snapshot = await snapshots.create(sandbox.id, `attempt-${randomHex(4)}`, tags);
  let result: T;
  try {
    result = await work();
  } catch (cause) {
    const restored = await snapshots.restore(snapshot.id).catch((why: unknown) => {
      throw new AttemptError("rollback_failed", snapshot, "the rollback failed", why, { cause });
    });
    onRestore(restored.sandbox);
    await discard(snapshots, snapshot, "was rolled back", { cause });
    throw cause;
  }
  await discard(snapshots, snapshot, "succeeded");
  return result;
}
