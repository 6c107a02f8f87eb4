import { type Page, itemsFrom } from "./pages.js";
import type { FileChange, ProcessChanges } from "./records.js";
import type { Transport } from "./transport.js";

export interface DiffOptions {
  /** The id of any other snapshot. By default the sandbox as it is now. */
  to?: string;
  /** Only this path, and what is under it. */
  path?: string;
  /** Adds a unified patch to each text file. */
  patch?: boolean;
  /** How many files one request fetches. By default, and at most, 1,000. */
  pageSize?: number;
}

export interface Diff {
  /** In the order of their paths. A loop may pause for up to 5 minutes. */
  files: AsyncIterable<FileChange>;
  processes: ProcessChanges;
}

interface DiffPage extends Page {
  files: FileChange[];
  processes: ProcessChanges;
}

export async function diff(
  transport: Transport,
  snapshotPath: string,
  { pageSize: limit, ...query }: DiffOptions,
): Promise<Diff> {
  const fetchPage = (cursor?: string) =>
    transport.json<DiffPage>("GET", `${snapshotPath}/diff`, { query: { ...query, limit, cursor } });
  const first = await fetchPage();
  return {
    files: { [Symbol.asyncIterator]: () => itemsFrom(first, (page) => page.files, fetchPage) },
    processes: first.processes,
  };
}
