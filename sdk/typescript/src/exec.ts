import { toBytes } from "./bytes.js";
import { CommandError } from "./errors.js";
import { fieldsOf } from "./fields.js";
import type { ExecResult } from "./records.js";
import { type Command, CommandHandle, type SpawnOptions, programOf } from "./spawn.js";
import type { Transport } from "./transport.js";

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_TIMEOUT_MS = 24 * 60 * 60_000;
const MAX_STDIN_BYTES = 1024 * 1024;

export interface ExecOptions extends SpawnOptions {
  /** Throws CommandError unless the exit code is 0. */
  check?: boolean;
}

/** One request is preferred to a WebSocket, because it can be retried. */
function fitsOneRequest(options: SpawnOptions): boolean {
  const { stdin = "", timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  return (
    !options.onStdout &&
    !options.onStderr &&
    !options.tty &&
    options.maxOutputBytes === undefined &&
    timeoutMs <= MAX_TIMEOUT_MS &&
    typeof stdin === "string" &&
    toBytes(stdin).length <= MAX_STDIN_BYTES
  );
}

export async function exec(
  transport: Transport,
  sandboxPath: string,
  command: Command,
  options: ExecOptions,
): Promise<ExecResult> {
  const { cwd, env, stdin, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const result = fitsOneRequest(options)
    ? await transport.json<ExecResult>("POST", `${sandboxPath}/exec`, {
        json: fieldsOf({ ...programOf(command), cwd, env, stdin, timeoutMs: Math.ceil(timeoutMs) }),
        workMs: timeoutMs,
      })
    : await new CommandHandle(transport, sandboxPath, command, {
        ...options,
        stdin: stdin ?? "",
      }).wait();
  if (options.check && result.exit_code !== 0) throw new CommandError(result);
  return result;
}
