// An agent's context is small, so every result is bounded, and says when it was cut.

import { z } from "zod";

import { toText } from "../bytes.js";

export const MAX_RESULT_BYTES = 32 * 1024;

export const offset = z
  .int()
  .min(0)
  .default(0)
  .describe("The next_offset of a result that was cut");

export const cut = {
  next_offset: z.int().optional().describe("Only if the result was cut: the offset of the rest"),
  note: z.string().optional(),
};

export function cutAt(next: number): { next_offset: number; note: string } {
  return { next_offset: next, note: `Cut short. For the rest, call again with offset ${next}.` };
}

/** As many items from `start` on as fit in a result, and at least one. */
export async function fitting<T>(
  all: Iterable<T> | AsyncIterable<T>,
  start: number,
): Promise<[T[], ReturnType<typeof cutAt>?]> {
  const items: T[] = [];
  let index = 0;
  let size = 0;
  for await (const item of all) {
    if (index++ < start) continue;
    size += Buffer.byteLength(JSON.stringify(item));
    if (size > MAX_RESULT_BYTES && items.length) return [items, cutAt(start + items.length)];
    items.push(item);
  }
  return [items];
}

/** The start and the end of any amount of text. A command often says last what went wrong. */
export class Excerpt {
  readonly #half: number;
  #kept = Buffer.alloc(0);
  #omitted = 0;

  constructor(maxBytes: number) {
    this.#half = maxBytes / 2;
  }

  get truncated(): boolean {
    return this.#omitted > 0;
  }

  add(data: Uint8Array): this {
    const all = Buffer.concat([this.#kept, data]);
    const excess = Math.max(all.length - 2 * this.#half, 0);
    this.#kept = Buffer.concat([all.subarray(0, this.#half), all.subarray(this.#half + excess)]);
    this.#omitted += excess;
    return this;
  }

  toString(): string {
    if (!this.truncated) return toText(this.#kept);
    const [start, end] = [this.#kept.subarray(0, this.#half), this.#kept.subarray(this.#half)];
    return `${toText(start)}\n[${this.#omitted} bytes cut]\n${toText(end)}`;
  }
}
