import type { ExecResult, Snapshot } from "./records.js";

const MAX_QUOTED_CHARACTERS = 200;

/** Any failure of the SDK. `status` is the HTTP status, or 0 if the daemon gave none. */
export class CairnError extends Error {
  override name = "CairnError";
  /** How long the daemon asked to be left alone. */
  declare retryAfterMs?: number;

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    // A message may quote the guest, which must not add lines or escape codes to a log.
    super(message.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ").trim(), options);
  }
}

export class TimeoutError extends CairnError {
  override name = "TimeoutError";

  constructor(message: string) {
    super(0, "timeout", message);
  }
}

/** A command run with `check` did not exit with 0. */
export class CommandError extends CairnError {
  override name = "CommandError";
  readonly exitCode: number;
  readonly stderr: string;

  constructor(readonly result: ExecResult) {
    const said = result.stderr.trim().slice(-MAX_QUOTED_CHARACTERS);
    super(0, "command_failed", `the command ${ending(result)}${said && `: ${said}`}`);
    this.exitCode = result.exit_code;
    this.stderr = result.stderr;
  }
}

/** `attempt` left its snapshot behind. `cause` is what the attempt threw, if it did. */
export class AttemptError extends CairnError {
  override name = "AttemptError";

  constructor(
    code: "rollback_failed" | "cleanup_failed",
    readonly snapshot: Snapshot,
    what: string,
    why: unknown,
    options?: ErrorOptions,
  ) {
    const kept = `snapshot ${snapshot.id} (${snapshot.name}) is kept`;
    super(0, code, `${what} (${reasonOf(why)}); ${kept}`, options);
  }
}

function ending(result: ExecResult): string {
  if (result.timed_out) return "timed out";
  return result.signal ? `was killed by ${result.signal}` : `exited with ${result.exit_code}`;
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The error in a reply, which a proxy may have written in place of the daemon. */
function errorIn(status: number, body: string): CairnError {
  try {
    const { error } = JSON.parse(body) as { error: { code: string; message: string } };
    return new CairnError(status, error.code, error.message);
  } catch {
    const quoted = body.slice(0, MAX_QUOTED_CHARACTERS);
    return new CairnError(status, "http_error", `unexpected HTTP ${status} reply: ${quoted}`);
  }
}

export function refusal(status: number, body: string, retryAfter?: string | null): CairnError {
  const retryAfterMs = Number(retryAfter) * 1000;
  return Object.assign(errorIn(status, body), retryAfterMs > 0 && { retryAfterMs });
}

/** The system's name for a network fault. Node's fetch wraps it, and browsers withhold it. */
function faultOf(error: unknown): string {
  const { code, cause } = error as { code?: unknown; cause?: unknown };
  if (typeof code === "string") return code;
  return cause ? faultOf(cause) : reasonOf(error);
}

export function wasDropped(error: unknown): boolean {
  return ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"].includes(faultOf(error));
}

export function unreachable(code: string, host: string, cause: unknown): CairnError {
  const message = `cannot reach Cairn at ${host} (${faultOf(cause)}); is the daemon running?`;
  return new CairnError(0, code, message, { cause });
}

export function dropped(code: string, host: string, options?: ErrorOptions): CairnError {
  const message = `the connection to Cairn at ${host} dropped before the reply was complete`;
  return new CairnError(0, code, message, options);
}

/** For `catch`, where a missing thing is no failure. */
export function ignoreNotFound(error: unknown): undefined {
  if (!(error instanceof CairnError && error.code === "not_found")) throw error;
}
