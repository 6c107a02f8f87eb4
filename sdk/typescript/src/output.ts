const MAX_BACKLOG_BYTES = 1024 * 1024;

/** Roughly what a chunk costs beside its bytes, so that a flood of tiny ones is bounded too. */
const CHUNK_OVERHEAD_BYTES = 256;

export interface OutputChunk {
  stream: "stdout" | "stderr";
  data: Uint8Array;
}

/** The start of one output stream, as text. */
export class Transcript {
  truncated = false;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #room: number;
  #text = "";

  constructor(maxBytes: number) {
    this.#room = maxBytes;
  }

  add(data: Uint8Array): void {
    const kept = data.subarray(0, this.#room);
    this.#text += this.#decoder.decode(kept, { stream: true });
    this.#room -= kept.length;
    this.truncated ||= kept.length < data.length;
  }

  /** A character that the limit cut in two is left out. */
  finish(): string {
    return this.truncated ? this.#text : this.#text + this.#decoder.decode();
  }
}

/** Output that no loop has taken yet. When it is full, the producer waits. */
export class Backlog {
  readonly #chunks: OutputChunk[] = [];
  readonly #sleepers: (() => void)[] = [];
  #bytes = 0;
  #readers = 0;
  #overflows = false;
  #ended = false;
  #failure?: { error: unknown };

  async put(chunk: OutputChunk): Promise<void> {
    this.#chunks.push(chunk);
    this.#bytes += chunk.data.length + CHUNK_OVERHEAD_BYTES;
    this.#wake();
    while (this.#bytes > MAX_BACKLOG_BYTES && !this.#ended) {
      if (this.#overflows && !this.#readers) this.#take();
      else await this.#change();
    }
  }

  /** From now on, while no loop is reading, the oldest chunks make room for new ones. */
  allowOverflow(): void {
    this.#overflows = true;
    this.#wake();
  }

  /** A failure is thrown after the last chunk. Only the first end counts. */
  end(failure?: { error: unknown }): void {
    if (!this.#ended) this.#failure = failure;
    this.#ended = true;
    this.#wake();
  }

  async *read(): AsyncGenerator<OutputChunk, void> {
    this.#readers++;
    try {
      for (;;) {
        const chunk = this.#take();
        if (chunk) yield chunk;
        else if (this.#failure) throw this.#failure.error;
        else if (this.#ended) return;
        else await this.#change();
      }
    } finally {
      this.#readers--;
      this.#wake();
    }
  }

  #take(): OutputChunk | undefined {
    const chunk = this.#chunks.shift();
    if (chunk) {
      this.#bytes -= chunk.data.length + CHUNK_OVERHEAD_BYTES;
      this.#wake();
    }
    return chunk;
  }

  #change(): Promise<void> {
    return new Promise((resolve) => this.#sleepers.push(resolve));
  }

  #wake(): void {
    for (const wake of this.#sleepers.splice(0)) wake();
  }
}
