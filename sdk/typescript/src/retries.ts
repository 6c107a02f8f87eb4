import type { CairnError } from "./errors.js";
import { sleep } from "./timing.js";

const DELAYS_MS = [50, 200, 500, 1000];
const MAX_ASKED_MS = 60_000;

/** The pauses between the tries of one call. */
export class Retries {
  readonly #delays = [...DELAYS_MS];
  readonly #signal?: AbortSignal;
  #askedMs = 0;

  constructor(signal?: AbortSignal) {
    this.#signal = signal;
  }

  /** Waits until another try is due, or gives false if there is to be none. */
  async wait(error: CairnError): Promise<boolean> {
    const { status, code, retryAfterMs = 0 } = error;
    if (status !== 429 && status !== 503 && code !== "network_error") return false;

    // A rate limit uses up no try, since it ends for sure. The jitter spreads out a crowd.
    const delay = status === 429 && retryAfterMs ? retryAfterMs : this.#delays.shift();
    this.#askedMs += retryAfterMs;
    if (!delay || this.#askedMs > MAX_ASKED_MS) return false;
    await sleep(Math.max(retryAfterMs, delay * (0.5 + Math.random())), this.#signal);
    return true;
  }
}
