import { Bucket } from "./bucket.js";
import { type EventOptions, EventStream } from "./events.js";
import { Images } from "./images.js";
import { Keys } from "./keys.js";
import { type Page, itemsFrom } from "./pages.js";
import type { AuditEntry, Identity, Status, Usage } from "./records.js";
import { Sandboxes } from "./sandboxes.js";
import { Snapshots } from "./snapshots.js";
import { type CairnOptions, type Query, Transport } from "./transport.js";

/** A client of one daemon, with one key. */
export class Cairn {
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  readonly bucket: Bucket;
  readonly images: Images;
  readonly keys: Keys;
  /** @internal */
  readonly transport: Transport;

  constructor(options: CairnOptions = {}) {
    this.transport = new Transport(options);
    this.sandboxes = new Sandboxes(this);
    this.snapshots = new Snapshots(this.transport);
    this.bucket = new Bucket(this);
    this.images = new Images(this.transport);
    this.keys = new Keys(this.transport);
  }

  /** The same client, but whose calls, and those of its sandboxes, end when `signal` fires. */
  withSignal(signal: AbortSignal | undefined): Cairn {
    return new Cairn({ ...this.transport.options, signal });
  }

  status(): Promise<Status> {
    return this.request("GET", "/v1/status");
  }

  whoami(): Promise<Identity> {
    return this.request("GET", "/v1/whoami");
  }

  /** The space that deleting each sandbox, or any one snapshot, would free. */
  usage(): Promise<Usage> {
    return this.request("GET", "/v1/usage");
  }

  /** Who did what, newest first. Each page is fetched when the loop reaches it. */
  async *audit({ pageSize: limit }: { pageSize?: number } = {}): AsyncGenerator<AuditEntry, void> {
    const fetchPage = (cursor?: string) =>
      this.request<Page & { entries: AuditEntry[] }>("GET", "/v1/audit", undefined, {
        limit,
        cursor,
      });
    yield* itemsFrom(await fetchPage(), (page) => page.entries, fetchPage);
  }

  /** Resolves once subscribed, so that a list read afterwards misses no change. */
  events(options: EventOptions = {}): Promise<EventStream> {
    return EventStream.open(this.transport, options);
  }

  /** Calls any JSON route, with the same retries and errors as the other methods. */
  request<T = unknown>(method: string, path: string, body?: unknown, query?: Query): Promise<T> {
    return this.transport.json(method, path, { json: body, query });
  }
}
