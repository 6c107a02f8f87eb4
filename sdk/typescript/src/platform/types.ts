// What the SDK needs of Node or a browser. package.json picks one of them as "#platform".

import type { Chunks, Whole } from "../bytes.js";
import type { Connection } from "../ports.js";

export interface HttpRequest {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body?: Whole | Chunks;
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  retryAfter?: string | null;
  body: Chunks;
}

export type Send = (request: HttpRequest) => Promise<HttpReply>;

export interface SocketRequest {
  url: URL;
  headers: Record<string, string>;
  env?: string[];
  /** Gets a ticket that stands for `headers` and `env`. */
  ticket: () => Promise<string>;
  /** Closes the socket, whenever it fires. */
  signal: AbortSignal;
}

export interface Socket {
  /** Ends when the socket closes, for any reason. */
  messages: Chunks;
  /** Resolves when there is room for more, or the socket has closed. */
  send(message: Uint8Array<ArrayBuffer>): Promise<void>;
}

export interface ListenRequest {
  host: string;
  port: number;
  /** Makes the far end for a connection that has come in. */
  open: () => Promise<Connection>;
  onError?: (error: unknown) => void;
  /** Closes the listener, whenever it fires. */
  signal?: AbortSignal;
}

export interface Listener {
  readonly host: string;
  readonly port: number;
  /** Stops listening, and cuts the connections that are open. */
  close(): Promise<void>;
}

export interface Platform {
  variables: Record<string, string | undefined>;
  send: Send;
  connect: (request: SocketRequest) => Promise<Socket>;
  listen: (request: ListenRequest) => Promise<Listener>;
  readFile: (path: string) => Chunks;
  /** Writes a private file that gets its name only when it is whole. Gives its size. */
  saveFile: (path: string, download: () => Promise<Chunks>) => Promise<number>;
}
