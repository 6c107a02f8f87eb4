import { TimeoutError } from "./errors.js";

/** setTimeout takes anything longer for 1 ms. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** Aborts `controller` when `signal` fires. Gives a function that parts the two. */
export function follow(controller: AbortController, signal: AbortSignal | undefined): () => void {
  const abort = () => controller.abort(signal?.reason);
  const part = () => signal?.removeEventListener("abort", abort);
  signal?.addEventListener("abort", abort);
  if (signal?.aborted) abort();
  if (controller.signal.aborted) part();
  else controller.signal.addEventListener("abort", part);
  return part;
}

export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  const alarm = new AbortController();
  const timer = setTimeout(() => alarm.abort(), ms);
  follow(alarm, signal);
  await new Promise((resolve) => alarm.signal.addEventListener("abort", resolve));
  clearTimeout(timer);
  signal?.throwIfAborted();
}

/** Lets other tasks run. A timer would take a second in a tab that is hidden. */
export async function nextTask(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  await new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
  port1.close();
}

/** Aborts with a TimeoutError when it has been armed for `ms` at a stretch. */
export class Watchdog extends AbortController {
  readonly #ms: number;
  readonly #awaited: string;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(ms: number, awaited: string) {
    super();
    this.#ms = ms;
    this.#awaited = awaited;
    this.signal.addEventListener("abort", () => this.disarm());
  }

  arm(): void {
    this.disarm();
    if (this.signal.aborted || this.#ms > MAX_DELAY_MS) return;
    this.#timer = setTimeout(() => {
      this.abort(new TimeoutError(`timed out after ${this.#ms} ms waiting for ${this.#awaited}`));
    }, this.#ms);
  }

  disarm(): void {
    clearTimeout(this.#timer);
  }
}

/** Rejects with the signal's reason when it fires. */
export async function rejection(signal: AbortSignal): Promise<never> {
  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
  throw signal.reason;
}

/** Lets a promise go unawaited without an unhandled rejection. */
export function optional<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}
