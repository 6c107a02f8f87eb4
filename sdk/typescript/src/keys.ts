import { fieldsOf } from "./fields.js";
import type { Key, NewKey, Role, Scope } from "./records.js";
import { pathOf } from "./routes.js";
import type { Transport } from "./transport.js";

const ROUTE = "/v1/keys";

export interface KeyOptions {
  name?: string;
  /** By default "full". */
  scope?: Scope;
  /** The member, who is added if new. By default the caller; another needs an owner. */
  email?: string;
  role?: Role;
  /** A name, which is made if new. By default the caller's; another needs an operator. */
  workspace?: string;
  operator?: boolean;
  /** At the latest, and by default, when the caller's key does. */
  expiresAt?: Date | string;
}

export class Keys {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Those that the caller may revoke, oldest first. */
  async list(): Promise<Key[]> {
    return (await this.#transport.json<{ keys: Key[] }>("GET", ROUTE)).keys;
  }

  create(options: KeyOptions = {}): Promise<NewKey> {
    return this.#transport.json("POST", ROUTE, { json: fieldsOf(options) });
  }

  /** Also ends the key's connections. */
  revoke(keyId: string): Promise<void> {
    return this.#transport.json("DELETE", pathOf(ROUTE, keyId));
  }
}
