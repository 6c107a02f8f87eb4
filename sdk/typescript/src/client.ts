import { Sandboxes } from "./sandboxes.js";
import { Snapshots } from "./snapshots.js";
import { type CairnOptions, type Query, Transport } from "./transport.js";

/** A client of one daemon, with one key. */
export class Cairn {
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  /** @internal */
  readonly transport: Transport;

  constructor(options: CairnOptions = {}) {
    this.transport = new Transport(options);
    this.sandboxes = new Sandboxes(this);
    this.snapshots = new Snapshots(this.transport);
  }

  /** Calls any JSON route, with the same retries and errors as the other methods. */
  request<T = unknown>(method: string, path: string, body?: unknown, query?: Query): Promise<T> {
    return this.transport.json(method, path, { json: body, query });
  }
}
