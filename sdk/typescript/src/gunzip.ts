import { type Chunks, chunksOf } from "./bytes.js";
import { CairnError } from "./errors.js";
import { nextTask } from "./timing.js";

const GZIP_FIRST_BYTE = 0x1f;

/** A piece is inflated in one go, and may grow a thousandfold. */
const PIECE_BYTES = 16 * 1024;
const TURN_MS = 10;

export function damaged(why: string, options?: ErrorOptions): CairnError {
  return new CairnError(0, "invalid_request", `the archive is damaged or no tar: ${why}`, options);
}

/** Small pieces, with pauses in which a page can paint and take input. */
async function* paced(chunks: Chunks): AsyncGenerator<Uint8Array<ArrayBuffer>, void> {
  let turnStart = performance.now();
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; start += PIECE_BYTES) {
      yield new Uint8Array(chunk.subarray(start, start + PIECE_BYTES));
      if (performance.now() - turnStart > TURN_MS) {
        await nextTask();
        turnStart = performance.now();
      }
    }
  }
}

/** Inflates only as fast as it is read. What is not gzip passes through. */
export async function* gunzip(chunks: Chunks): AsyncGenerator<Uint8Array, void> {
  const pieces = paced(chunks);
  try {
    const first = await pieces.next();
    if (first.done) throw damaged("it is empty");
    if (first.value[0] === GZIP_FIRST_BYTE) {
      yield* inflate(first.value, pieces);
    } else {
      yield first.value;
      yield* pieces;
    }
  } finally {
    // Not awaited: a source that has stalled must not hold back what was already read from it.
    pieces.return().catch(() => undefined);
  }
}

async function* inflate(first: BufferSource, rest: AsyncIterator<BufferSource, void>): Chunks {
  const { readable, writable } = new DecompressionStream("gzip");
  const writer = writable.getWriter();
  let sourceFailure: { error: unknown } | undefined;
  const next = () =>
    rest.next().catch((error: unknown) => {
      sourceFailure = { error };
      throw error;
    });

  // Not pipeTo, which in Node would read thousands of pieces ahead.
  async function feed(): Promise<void> {
    await writer.write(first);
    for (let piece; !(piece = await next()).done;) await writer.write(piece.value);
    await writer.close();
  }
  feed()
    .catch((error: unknown) => writer.abort(error))
    .catch(() => undefined);

  try {
    yield* chunksOf(readable);
  } catch (cause) {
    throw sourceFailure ? sourceFailure.error : damaged("its gzip is cut or corrupt", { cause });
  }
}
