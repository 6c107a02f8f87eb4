import { fieldsOf } from "./fields.js";
import type { PruneResult } from "./records.js";
import { type Command, type SpawnOptions, programOf } from "./spawn.js";
import type { Transport } from "./transport.js";

const DEFAULT_TIMEOUT_MS = 600_000;

export interface PruneOptions extends Pick<SpawnOptions, "cwd" | "env"> {
  /** What to prune: absolute, or relative to the session's directory. */
  directory: string;
  /** Names of files or directories to keep, at any depth. */
  keep?: readonly string[];
  /** Only counts. */
  dryRun?: boolean;
  /** How long the command may take. By default ten minutes. */
  timeoutMs?: number;
}

export async function prune(
  transport: Transport,
  sandboxPath: string,
  command: Command,
  { timeoutMs = DEFAULT_TIMEOUT_MS, ...options }: PruneOptions,
): Promise<PruneResult> {
  return transport.json("POST", `${sandboxPath}/prune`, {
    json: fieldsOf({ ...programOf(command), ...options, timeoutMs: Math.ceil(timeoutMs) }),
    workMs: timeoutMs,
  });
}
