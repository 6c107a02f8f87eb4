export { Cairn } from "./client.js";
export { AttemptError, CairnError, CommandError, TimeoutError } from "./errors.js";
export { pruneExpoModules } from "./expo.js";
export { snapshotTree } from "./history.js";
export { readSnapshotMetadata } from "./manifest.js";
export { Sandbox } from "./sandbox.js";

export type { ExportOptions, ImportOptions } from "./archives.js";
export type { Arrival, ArrivalOptions } from "./arrival.js";
export type { BisectOptions, BisectStep, Bisection } from "./bisect.js";
export type { Bucket, Recovery } from "./bucket.js";
export type { Data } from "./bytes.js";
export type { Diff, DiffOptions } from "./diff.js";
export type { EventOptions, EventStream } from "./events.js";
export type { ExecOptions } from "./exec.js";
export type { PruneExpoOptions, PruneExpoResult } from "./expo.js";
export type { Environment } from "./fields.js";
export type { Files, ReadableFiles, SnapshotFiles, WriteOptions } from "./files.js";
export type { SnapshotNode } from "./history.js";
export type { Images, PullOptions } from "./images.js";
export type { KeyOptions, Keys } from "./keys.js";
export type { OutputChunk } from "./output.js";
export type { Listener } from "./platform/types.js";
export type { Connection, ForwardOptions } from "./ports.js";
export type { PruneOptions } from "./prune.js";
export type * from "./records.js";
export type { ForkOptions, Policy, RetentionOptions, Session, WaitOptions } from "./sandbox.js";
export type { CreateOptions, ListOptions, Sandboxes } from "./sandboxes.js";
export type {
  DeleteOptions,
  SaveOptions,
  SnapshotFilter,
  SnapshotTags,
  Snapshots,
} from "./snapshots.js";
export type { Command, CommandHandle, SpawnOptions } from "./spawn.js";
export type { CairnOptions, Query } from "./transport.js";
