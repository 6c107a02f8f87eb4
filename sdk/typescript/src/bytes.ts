import { CairnError } from "./errors.js";

export type Chunks = AsyncIterable<Uint8Array>;

/** Can be read again, so a call that sends it can be retried. */
export type Whole = string | Uint8Array | Blob;

/** Content for a file or for stdin. Text is sent as UTF-8. */
export type Data = Whole | ReadableStream<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

const encoder = new TextEncoder();

export function toBytes(data: string | Uint8Array): Uint8Array {
  return typeof data === "string" ? encoder.encode(data) : data;
}

export function toText(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}

export function isWhole(data: unknown): data is Whole {
  return typeof data === "string" || data instanceof Uint8Array || data instanceof Blob;
}

/** For callers without types, whose `undefined` would otherwise empty a file. */
export function checkData(data: unknown): void {
  if (isWhole(data) || data instanceof ReadableStream || Symbol.asyncIterator in Object(data))
    return;
  throw new CairnError(0, "invalid_request", "data must be a string, Uint8Array, Blob or stream");
}

export async function* chunksOf(data: Data): AsyncGenerator<Uint8Array, void> {
  if (typeof data === "string" || data instanceof Uint8Array) {
    yield toBytes(data);
  } else if (data instanceof Blob) {
    yield* chunksOf(data.stream());
  } else if ("getReader" in data) {
    // Not every browser can iterate a ReadableStream.
    const reader = data.getReader();
    try {
      for (let read; !(read = await reader.read()).done;) yield toBytes(read.value);
    } finally {
      await reader.cancel();
    }
  } else {
    for await (const chunk of data) yield toBytes(chunk);
  }
}

/** Stays one chunk ahead of its reader, so a source that fails at once is heard. */
export function streamOf(chunks: Chunks, onCancel?: () => void): ReadableStream<Uint8Array> {
  const iterator = chunks[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const next = await iterator.next();
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
    async cancel() {
      onCancel?.();
      await iterator.return?.();
    },
  });
}

export async function gather(chunks: Chunks): Promise<Uint8Array<ArrayBuffer>> {
  const parts: Uint8Array[] = [];
  for await (const chunk of chunks) parts.push(chunk);

  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

/** crypto.randomUUID is missing on pages served over plain HTTP. */
export function randomHex(size: number): string {
  const bytes = crypto.getRandomValues(new Uint8Array(size));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
