import type { Data } from "./bytes.js";
import { fieldsOf } from "./fields.js";
import type { Image } from "./records.js";
import { pathOf } from "./routes.js";
import type { CallOptions, Transport } from "./transport.js";
import { uploadOf } from "./uploads.js";

const ROUTE = "/v1/images";

export interface PullOptions {
  username?: string;
  /** Or a token. The daemon does not keep it. */
  password?: string;
}

/** What sandboxes are made from. Adding one can take minutes, and has no time-out. */
export class Images {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The default image and the workspace's own, oldest first. */
  async list(): Promise<Image[]> {
    return (await this.#transport.json<{ images: Image[] }>("GET", ROUTE)).images;
  }

  get(nameOrId: string): Promise<Image> {
    return this.#transport.json("GET", pathOf(ROUTE, nameOrId));
  }

  /** Takes an OCI or Docker archive, in constant memory. A string is the path of a local file. */
  async importArchive(name: string, archive: Data): Promise<Image> {
    return this.#add("PUT", "archive", { query: { name }, data: uploadOf(archive) });
  }

  /** Fetches `[HOST[:PORT]/]PATH[:TAG][@DIGEST]` from its registry. */
  pull(name: string, reference: string, options: PullOptions = {}): Promise<Image> {
    return this.#add("POST", "pull", { json: fieldsOf({ ...options, name, reference }) });
  }

  /** Makes the default image with more Debian packages. */
  build(name: string, packages: readonly string[]): Promise<Image> {
    return this.#add("POST", "build", { json: { name, packages } });
  }

  /** Makes a snapshot a template, running processes included, that outlives its sandbox. */
  commit(name: string, snapshotId: string): Promise<Image> {
    return this.#add("POST", "commit", { json: { name, snapshot_id: snapshotId } });
  }

  /** Its sandboxes and their snapshots are unharmed. */
  delete(nameOrId: string): Promise<void> {
    return this.#transport.json("DELETE", pathOf(ROUTE, nameOrId));
  }

  #add(method: string, route: string, options: CallOptions): Promise<Image> {
    return this.#transport.json(method, `${ROUTE}/${route}`, { ...options, workMs: Infinity });
  }
}
