import { CairnError } from "./errors.js";
import type { ExecResult, Network, Snapshot } from "./records.js";
import type { Sandbox } from "./sandbox.js";
import type { Command, SpawnOptions } from "./spawn.js";

const DEFAULT_TIMEOUT_MS = 600_000;

/** As for `git bisect run`. */
const EXIT_UNTESTABLE = 125;

export interface BisectOptions extends Pick<SpawnOptions, "cwd" | "env"> {
  /** The id of the first snapshot to try. By default the root. */
  good?: string;
  /** The id of the last snapshot to try. By default the one last taken or restored. */
  bad?: string;
  /** For each run, which fails if it takes longer. By default ten minutes. */
  timeoutMs?: number;
  /** For the forks. By default the sandbox's. */
  network?: Network;
  onStep?: (step: BisectStep) => void;
}

export interface BisectStep {
  snapshot: Snapshot;
  result: ExecResult;
}

export interface Bisection {
  /** Null if the command passes in the last snapshot that can be tested. */
  firstBad: Snapshot | null;
  /** Null if it fails even in the first. */
  lastGood: Snapshot | null;
  /** Those between the two that are damaged or gave exit code 125. Any may be the first bad one. */
  untested: Snapshot[];
  steps: BisectStep[];
}

/** From `good`, or the root, to `bad`. Other branches say nothing of it. */
function lineage(all: Snapshot[], bad: string | null, good?: string): Snapshot[] {
  if (!bad) throw new CairnError(409, "invalid_state", "the sandbox has no snapshot to bisect");
  const byId = new Map<string | null, Snapshot>(all.map((each) => [each.id, each]));
  if (!byId.has(bad)) throw new CairnError(404, "not_found", `the sandbox has no snapshot ${bad}`);

  const line = [];
  for (let at = byId.get(bad); at; at = byId.get(at.parent_id)) {
    line.push(at);
    if (at.id === good) return line.reverse();
  }
  if (good === undefined) return line.reverse();
  throw new CairnError(0, "invalid_request", `snapshot ${good} is no ancestor of ${bad}`);
}

export async function bisect(
  sandbox: Sandbox,
  command: Command,
  { good, bad, network, onStep, timeoutMs = DEFAULT_TIMEOUT_MS, ...options }: BisectOptions,
): Promise<Bisection> {
  const { client } = sandbox;
  const run = async (snapshotId: string): Promise<ExecResult> => {
    // A signal must not come between making a fork and deleting it.
    const fork = await client
      .withSignal(undefined)
      .sandboxes.create({ snapshotId, network, name: "bisect" });
    try {
      return await (await client.sandboxes.get(fork.id)).exec(command, { ...options, timeoutMs });
    } finally {
      await fork.delete({ force: true });
    }
  };

  const last = bad ?? (await sandbox.refresh()).record.head_snapshot_id;
  let suspects = lineage(await sandbox.snapshots(), last, good);
  const untested = new Set(suspects.filter((snapshot) => snapshot.damage));
  const found: Omit<Bisection, "untested"> = { firstBad: null, lastGood: null, steps: [] };
  for (;;) {
    const testable = suspects.filter((snapshot) => !untested.has(snapshot));
    const snapshot = testable.at(found.firstBad ? Math.floor(testable.length / 2) : -1);
    if (!snapshot) return { ...found, untested: suspects };

    const step = { snapshot, result: await run(snapshot.id) };
    found.steps.push(step);
    onStep?.(step);
    if (step.result.exit_code === EXIT_UNTESTABLE) {
      untested.add(snapshot);
    } else if (step.result.exit_code === 0) {
      found.lastGood = snapshot;
      suspects = suspects.slice(suspects.indexOf(snapshot) + 1);
    } else {
      found.firstBad = snapshot;
      suspects = suspects.slice(0, suspects.indexOf(snapshot));
    }
  }
}
