import type { Chunks } from "./bytes.js";
import { CairnError } from "./errors.js";
import type { CairnEvent } from "./records.js";
import { follow, sleep } from "./timing.js";
import type { Transport } from "./transport.js";

/** The daemon speaks every 15 s, so a connection this quiet is dead. */
const MAX_SILENCE_MS = 45_000;
const RECONNECT_MS = 500;

export interface EventOptions {
  /** Goes on from an earlier stream's `lastEventId`. */
  after?: string;
  /** Ends the stream, as `close` does. */
  signal?: AbortSignal;
  /** Hears when the connection is lost, and when it is back. */
  onConnection?: (up: boolean) => void;
}

interface Message {
  id?: string;
  data?: string;
}

async function* messagesOf(chunks: Chunks): AsyncGenerator<Message, void> {
  const decoder = new TextDecoder();
  let message: Message = {};
  let rest = "";
  for await (const chunk of chunks) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split(/\r?\n/);
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const [, field, value] = /^(id|data): ?(.*)/s.exec(line) ?? [];
      if (field) message[field as keyof Message] = value;
      if (line) continue;
      yield message;
      message = {};
    }
  }
}

/** For `catch`: no answer is no failure, nor is what a proxy says while the daemon restarts. */
function ignorePassing(error: unknown): undefined {
  if (!(error instanceof CairnError)) throw error;
  if (error.status && error.status !== 429 && error.status < 500) throw error;
}

/** The workspace's changes, in order. After a dropped connection it goes on where it was. */
export class EventStream implements AsyncIterable<CairnEvent> {
  readonly #transport: Transport;
  readonly #life = new AbortController();
  readonly #events: AsyncGenerator<CairnEvent, void>;
  #messages?: AsyncGenerator<Message, void>;
  #lastEventId?: string;

  private constructor(transport: Transport, { after, signal, onConnection }: EventOptions) {
    this.#transport = transport;
    this.#lastEventId = after;
    this.#events = this.#read(onConnection);
    follow(this.#life, signal);
    follow(this.#life, transport.options.signal);
  }

  /** @internal */
  static async open(transport: Transport, options: EventOptions): Promise<EventStream> {
    const stream = new EventStream(transport, options);
    await stream.#connect().catch((error: unknown) => {
      stream.close();
      throw error;
    });
    return stream;
  }

  /** The place after the last event that was given. */
  get lastEventId(): string | undefined {
    return this.#lastEventId;
  }

  /** Ends the loop that reads the stream. Leaving that loop closes it too. */
  close(): void {
    this.#life.abort();
  }

  [Symbol.asyncIterator](): AsyncGenerator<CairnEvent, void> {
    return this.#events;
  }

  async #connect(): Promise<AsyncGenerator<Message, void>> {
    const messages = messagesOf(
      await this.#transport.chunks("/v1/events", {
        headers: this.#lastEventId ? { "Last-Event-ID": this.#lastEventId } : {},
        signal: this.#life.signal,
        timeoutMs: MAX_SILENCE_MS,
      }),
    );
    // The first message is no event, but names the place to resume from.
    const first = await messages.next();
    if (first.done) throw new CairnError(0, "network_error", "the event stream ended at once");
    this.#lastEventId = first.value.id;
    return (this.#messages = messages);
  }

  async *#read(onConnection?: (up: boolean) => void): AsyncGenerator<CairnEvent, void> {
    const { signal } = this.#life;
    try {
      for (;;) {
        const messages = this.#messages ?? (await this.#reconnect(onConnection));
        const next = await messages.next().catch(ignorePassing);
        signal.throwIfAborted();
        if (!next || next.done) {
          this.#messages = undefined;
        } else {
          this.#lastEventId = next.value.id ?? this.#lastEventId;
          if (next.value.data) yield JSON.parse(next.value.data) as CairnEvent;
        }
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.close();
    }
  }

  async #reconnect(onConnection?: (up: boolean) => void): Promise<AsyncGenerator<Message, void>> {
    onConnection?.(false);
    for (;;) {
      await sleep(RECONNECT_MS * (0.5 + Math.random()), this.#life.signal);
      const messages = await this.#connect().catch(ignorePassing);
      if (!messages) continue;
      onConnection?.(true);
      return messages;
    }
  }
}
