// What loading a file and pulling from the bucket share.

import type { Cairn } from "./client.js";
import type { SandboxInfo, Snapshot } from "./records.js";
import { Sandbox } from "./sandbox.js";
import type { CallOptions } from "./transport.js";

export interface ArrivalOptions {
  /** Of the new sandbox. By default that of the one that the snapshot was taken of. */
  name?: string;
  /** If false, the new sandbox is stopped at the snapshot. */
  start?: boolean;
  /** Boots only the disk, for a snapshot whose RAM this host cannot resume. */
  cold?: boolean;
  /** Makes no sandbox, and adds the snapshot to this one of the same size. */
  sandboxId?: string;
}

export interface Arrival {
  sandbox: Sandbox;
  /** The one that the sandbox gained, or null after a cold boot. */
  snapshot: Snapshot | null;
  received_bytes: number;
}

type Reply = Omit<Arrival, "sandbox"> & { sandbox: SandboxInfo };

export async function arrive(
  client: Cairn,
  method: string,
  path: string,
  options: CallOptions,
): Promise<Arrival> {
  const reply = await client.transport.json<Reply>(method, path, { ...options, workMs: Infinity });
  return { ...reply, sandbox: new Sandbox(client, reply.sandbox) };
}
