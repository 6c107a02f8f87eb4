import bundleWeb from "./guest/bundle-web.cjs.js";
import markProbes from "./guest/mark-probes.cjs.js";
import readImports from "./guest/read-imports.cjs.js";
import type { Sandbox } from "./sandbox.js";

const DEFAULT_PORT = 8081;

// A new TMPDIR keeps Metro from its caches, which would spare it the reading.
const TRACE = `set -e
TMPDIR=$(mktemp -d); export TMPDIR
printf %s "$1" >"$TMPDIR/preload.cjs"
NODE_OPTIONS="$NODE_OPTIONS --require \\"$TMPDIR/preload.cjs\\"" node --eval "$2" "$4"
node --eval "$3" "$TMPDIR/preload.cjs"`;

export interface PruneExpoOptions {
  /** Holds the app and its node_modules. By default the session's directory. */
  projectDir?: string;
  /** For Expo's server, in the throwaway fork. By default 8081; if it is taken, any free one. */
  port?: number;
  /** By default ten minutes. */
  timeoutMs?: number;
  /** Gets a line at the start, and one with the outcome. */
  onLog?: (line: string) => void;
}

export interface PruneExpoResult {
  before: number;
  after: number;
  deleted: number;
  freedBytes: number;
}

/** Removes from an Expo project's node_modules the files that its web bundle does not need. */
export async function pruneExpoModules(
  sandbox: Sandbox,
  { projectDir = ".", port = DEFAULT_PORT, timeoutMs, onLog }: PruneExpoOptions = {},
): Promise<PruneExpoResult> {
  const directory = `${projectDir}/node_modules`;
  onLog?.(`Bundling for the web in a fork, to see what is needed of ${directory}`);
  const { freed_bytes: freedBytes, ...counts } = await sandbox.prune(
    ["bash", "-lc", TRACE, "bash", markProbes, bundleWeb, readImports, String(port)],
    { directory, cwd: projectDir, keep: ["package.json", ".bin"], timeoutMs },
  );
  onLog?.(`Kept ${counts.after} of ${counts.before} files, and freed ${freedBytes} bytes`);
  return { ...counts, freedBytes };
}
