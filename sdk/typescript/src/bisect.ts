import { CairnError, ignoreNotFound } from "./errors.js";
import { exec } from "./exec.js";
import type { ExecResult, Network, Snapshot } from "./records.js";
import { SANDBOXES, pathOf } from "./routes.js";
import type { Sandbox } from "./sandbox.js";
import type { Command, SpawnOptions } from "./spawn.js";

const DEFAULT_TIMEOUT_MS = 600_000;
const MAX_READINGS = 3;

const FORK = {
  name: "bisect",
  // What an inherited schedule takes of the fork must not outlive it in the bucket.
  autoPush: false,
  // Should this program be killed outright, its fork at least gives its memory back.
  idleStopSeconds: 300,
};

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
  /** Those between the two that are damaged, deleted or gave 125. Any may be the first bad one. */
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

/** The head may be deleted between the two calls. */
async function readLineage(sandbox: Sandbox, bad?: string, good?: string): Promise<Snapshot[]> {
  for (let readings = 1; ; readings++) {
    const last = bad ?? (await sandbox.refresh()).record.head_snapshot_id;
    const all = await sandbox.snapshots();
    if (bad || readings === MAX_READINGS || all.some(({ id }) => id === last)) {
      return lineage(all, last, good);
    }
  }
}

export async function bisect(
  sandbox: Sandbox,
  command: Command,
  { good, bad, network, onStep, timeoutMs = DEFAULT_TIMEOUT_MS, ...options }: BisectOptions,
): Promise<Bisection> {
  const { client } = sandbox;
  /** Gives nothing if the snapshot is gone. */
  const run = async (snapshotId: string): Promise<ExecResult | undefined> => {
    // A signal must not come between making a fork and deleting it.
    const fork = await client
      .withSignal(undefined)
      .sandboxes.create({ ...FORK, snapshotId, network })
      .catch(ignoreNotFound);
    if (!fork) return undefined;
    try {
      return await exec(client.transport, pathOf(SANDBOXES, fork.id), command, {
        ...options,
        timeoutMs,
      });
    } finally {
      await fork.delete({ force: true });
    }
  };

  let suspects = await readLineage(sandbox, bad, good);
  const untested = new Set(suspects.filter((snapshot) => snapshot.damage));
  const found: Omit<Bisection, "untested"> = { firstBad: null, lastGood: null, steps: [] };
  for (;;) {
    const testable = suspects.filter((snapshot) => !untested.has(snapshot));
    const snapshot = testable.at(found.firstBad ? Math.floor(testable.length / 2) : -1);
    if (!snapshot) return { ...found, untested: suspects };

    const result = await run(snapshot.id);
    if (result) {
      found.steps.push({ snapshot, result });
      onStep?.({ snapshot, result });
    }
    if (!result || result.exit_code === EXIT_UNTESTABLE) {
      untested.add(snapshot);
    } else if (result.exit_code === 0) {
      found.lastGood = snapshot;
      suspects = suspects.slice(suspects.indexOf(snapshot) + 1);
    } else {
      found.firstBad = snapshot;
      suspects = suspects.slice(0, suspects.indexOf(snapshot));
    }
  }
}
