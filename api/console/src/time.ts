export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Long enough to tell a selection from one that a held arrow key passes over. */
const SETTLE_MS = 200;

let lastTurn: Promise<unknown> = Promise.resolve();

/**
 * For calls that make the daemon fork. It goes on with one that is abandoned, so they are sent one
 * at a time, and only if they are still wanted when their turn comes.
 */
export async function inTurn<T>(signal: AbortSignal, call: () => Promise<T>): Promise<T> {
  await pause(SETTLE_MS);
  const result = lastTurn.then(() => {
    signal.throwIfAborted();
    return call();
  });
  lastTurn = result.catch(() => undefined);
  return result;
}
