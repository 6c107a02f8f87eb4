import { TimeoutError } from "./errors.js";

/** setTimeout takes anything longer for 1 ms. */
const MAX_DELAY_MS = 2 ** 31 - 1;

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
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
