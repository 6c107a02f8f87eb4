export { Cairn } from "./client.js";
export { AttemptError, CairnError, CommandError, TimeoutError } from "./errors.js";
export { Sandbox } from "./sandbox.js";

export type { Data } from "./bytes.js";
export type { ExecOptions } from "./exec.js";
export type { Environment } from "./fields.js";
export type { Files, WriteOptions } from "./files.js";
export type { OutputChunk } from "./output.js";
export type * from "./records.js";
export type { ForkOptions, Session, WaitOptions } from "./sandbox.js";
export type { CreateOptions, ListOptions, Sandboxes } from "./sandboxes.js";
export type { Snapshots } from "./snapshots.js";
export type { Command, CommandHandle, SpawnOptions } from "./spawn.js";
export type { CairnOptions, Query } from "./transport.js";
