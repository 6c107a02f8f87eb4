import { fieldsOf } from "./fields.js";
import type { Manifest } from "./records.js";
import type { Query } from "./transport.js";

export interface ExportOptions {
  /** Names to leave out, each a whole path segment at any depth. */
  exclude?: readonly string[];
  /** `false` for no manifest, or fields to lay over it. */
  metadata?: boolean | Manifest;
  /** Also takes the files that are still the image's. */
  wholeRoot?: boolean;
}

export interface ImportOptions {
  /** First removes the manifest's `deleted` paths. For a new sandbox of the manifest's `image`. */
  applyDeletions?: boolean;
}

export function exportQuery({ metadata = true, ...options }: ExportOptions): Query {
  return {
    ...(fieldsOf(options) as Query),
    metadata: metadata === true ? undefined : JSON.stringify(metadata),
  };
}
