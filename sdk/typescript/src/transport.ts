import { platform } from "#platform";

import {
  type Chunks,
  type Data,
  chunksOf,
  gather,
  isWhole,
  randomHex,
  streamOf,
  toText,
} from "./bytes.js";
import { CairnError, dropped, refusal, unreachable, wasDropped } from "./errors.js";
import { type Fetch, sendBy } from "./platform/fetch.js";
import type { HttpReply, Send, Socket } from "./platform/types.js";
import { Retries } from "./retries.js";
import { Watchdog, follow } from "./timing.js";

const DEFAULT_URL = "http://127.0.0.1:7420";
const DEFAULT_TIMEOUT_MS = 30 * 60_000;

export interface CairnOptions {
  /** By default CAIRN_API_KEY. */
  apiKey?: string;
  /** By default CAIRN_API_URL, or else http://127.0.0.1:7420. */
  baseUrl?: string;
  /** The longest wait for a reply, or for a stream to move. By default 30 minutes. */
  timeoutMs?: number;
  /** Carries the HTTP calls in place of the built-in client. */
  fetch?: Fetch;
  /** When it fires, every call rejects with its reason. Work that the daemon has begun may go on. */
  signal?: AbortSignal;
}

export type Query = Record<string, string | number | boolean | readonly string[] | undefined>;

export interface CallOptions {
  query?: Query;
  json?: unknown;
  /** A function gives the same stream anew for each try. */
  data?: Data | (() => Chunks);
  /** How long the daemon was asked to work, which the time-out is added to. */
  workMs?: number;
  headers?: Record<string, string>;
  /** In place of the client's. */
  timeoutMs?: number;
  /** In place of the client's. */
  signal?: AbortSignal;
}

type Consume<T> = (body: Chunks, watchdog: Watchdog, status: number) => T | Promise<T>;

/** Makes the calls of one client: its key, time-out and retries, with streams both ways. */
export class Transport {
  readonly baseUrl: string;
  readonly #options: CairnOptions;
  readonly #authorization: string;
  readonly #send: Send;

  constructor(options: CairnOptions) {
    const key = (options.apiKey ?? platform.variables.CAIRN_API_KEY ?? "").trim();
    if (!/^[!-~]+$/.test(key)) {
      const problem = key ? "the API key has characters that no key has" : "there is no API key";
      throw new CairnError(0, "no_api_key", `${problem}: pass apiKey or set CAIRN_API_KEY`);
    }
    const url = (options.baseUrl ?? platform.variables.CAIRN_API_URL ?? "") || DEFAULT_URL;
    if (!/^https?:\/\/[^?#@]+$/.test(url) || !URL.canParse(url)) {
      throw new CairnError(0, "invalid_request", `the base URL must be like ${DEFAULT_URL}`);
    }
    this.baseUrl = url.replace(/\/$/, "");
    this.#authorization = `Bearer ${key}`;
    this.#options = { ...options, apiKey: key, baseUrl: url };
    this.#send = options.fetch ? sendBy(options.fetch) : platform.send;
  }

  /** A getter, so that printing a client does not show its key. */
  get options(): CairnOptions {
    return this.#options;
  }

  json<T>(method: string, path: string, options: CallOptions = {}): Promise<T> {
    return this.#call(method, path, options, async (body, _watchdog, status) => {
      const text = toText(await gather(body));
      try {
        return (status === 204 ? undefined : JSON.parse(text)) as T;
      } catch {
        throw refusal(status, text);
      }
    });
  }

  bytes(path: string, query: Query): Promise<Uint8Array<ArrayBuffer>> {
    return this.#call("GET", path, { query }, gather);
  }

  /** Once this has resolved, a fault is the reader's to handle and is not retried. */
  stream(path: string, query: Query): Promise<ReadableStream<Uint8Array>> {
    return this.#call("GET", path, { query }, (body, watchdog) =>
      streamOf(body, () => watchdog.abort()),
    );
  }

  /** As `stream`, for a reader that ends the call by its signal. */
  chunks(path: string, options: CallOptions): Promise<Chunks> {
    return this.#call("GET", path, options, (body) => body);
  }

  /** Retried only after a refusal, since otherwise the command may have started. */
  async socket(
    sandboxPath: string,
    route: "attach" | "forward",
    { query, env, signal }: { query: Query; env?: string[]; signal: AbortSignal },
  ): Promise<Socket> {
    const url = this.#url(`${sandboxPath}/${route}`, query);
    url.protocol = url.protocol.replace("http", "ws");
    const headers = { Authorization: this.#authorization };
    const ticket = async (): Promise<string> => {
      const path = `${sandboxPath}/tickets`;
      return (await this.json<{ ticket: string }>("POST", path, { json: { env }, signal })).ticket;
    };

    for (const retries = new Retries(signal); ;) {
      const watchdog = this.#watchdog();
      follow(watchdog, signal);
      watchdog.arm();
      try {
        return await platform.connect({ url, headers, env, ticket, signal: watchdog.signal });
      } catch (thrown) {
        watchdog.signal.throwIfAborted();
        watchdog.abort();
        const error = this.#explain("attach_failed", thrown);
        if (!error.status || !(await retries.wait(error))) throw error;
      } finally {
        watchdog.disarm();
      }
    }
  }

  async #call<T>(
    method: string,
    path: string,
    options: CallOptions,
    consume: Consume<T>,
  ): Promise<T> {
    const { query, json, signal: cancel = this.#options.signal } = options;
    const url = this.#url(path, query);
    const data = json === undefined ? options.data : JSON.stringify(json);
    const headers: Record<string, string> = {
      ...options.headers,
      Authorization: this.#authorization,
    };
    if (method !== "GET") headers["Idempotency-Key"] = randomHex(16);
    if (data !== undefined) {
      headers["Content-Type"] =
        json === undefined ? "application/octet-stream" : "application/json";
    }

    const repeatable = data === undefined || isWhole(data) || typeof data === "function";
    const retries = new Retries(cancel);
    let firstDrop: CairnError | undefined;
    for (;;) {
      const watchdog = this.#watchdog(options);
      const { signal } = watchdog;
      const part = follow(watchdog, cancel);
      let reply: HttpReply | undefined;
      watchdog.arm();
      try {
        signal.throwIfAborted();
        const body = data === undefined || isWhole(data) ? data : outgoing(data, watchdog);
        reply = await this.#send({ method, url, headers, body, signal });
        const chunks = this.#incoming(reply.body, watchdog, part);
        if (reply.status >= 300) {
          throw refusal(reply.status, toText(await gather(chunks)), reply.retryAfter);
        }
        return await consume(chunks, watchdog, reply.status);
      } catch (thrown) {
        signal.throwIfAborted();
        watchdog.abort();
        const error = this.#explain("network_error", thrown);
        const lost = error.code === "network_error";
        // A drop says more than the refused connections after it: the call may have taken effect.
        if (lost && (reply || wasDropped(thrown))) firstDrop ??= error;
        if (!repeatable || !(await retries.wait(error))) throw lost ? (firstDrop ?? error) : error;
      } finally {
        watchdog.disarm();
      }
    }
  }

  /** Time that the reader spends on a chunk is not the daemon's silence. */
  async *#incoming(body: Chunks, watchdog: Watchdog, onEnd: () => void): Chunks {
    try {
      watchdog.arm();
      for await (const chunk of body) {
        watchdog.disarm();
        yield chunk;
        watchdog.arm();
      }
      watchdog.signal.throwIfAborted();
    } catch (cause) {
      watchdog.signal.throwIfAborted();
      throw dropped("network_error", this.baseUrl, { cause });
    } finally {
      watchdog.disarm();
      onEnd();
    }
  }

  #explain(code: string, cause: unknown): CairnError {
    if (cause instanceof CairnError) return cause;
    return wasDropped(cause)
      ? dropped(code, this.baseUrl, { cause })
      : unreachable(code, this.baseUrl, cause);
  }

  #watchdog({ timeoutMs = this.#options.timeoutMs, workMs = 0 }: CallOptions = {}): Watchdog {
    return new Watchdog((timeoutMs ?? DEFAULT_TIMEOUT_MS) + workMs, `Cairn at ${this.baseUrl}`);
  }

  #url(path: string, query: Query = {}): URL {
    // The slash keeps any path from changing the host that gets the key.
    const url = new URL(`${this.baseUrl}/${path.replace(/^\//, "")}`);
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
    }
    return url;
  }
}

/** Time spent waiting for the source is not the daemon's silence, and its errors stay its own. */
async function* outgoing(data: Data | (() => Chunks), watchdog: Watchdog): Chunks {
  try {
    watchdog.disarm();
    for await (const chunk of typeof data === "function" ? data() : chunksOf(data)) {
      watchdog.arm();
      yield chunk;
      watchdog.disarm();
    }
    watchdog.arm();
  } catch (error) {
    watchdog.abort(error);
    throw error;
  }
}
