import { platform } from "#platform";

import { type Data, checkData } from "./bytes.js";
import type { CallOptions } from "./transport.js";

/** The body for a call in which a string is the path of a local file. */
export function uploadOf(source: Data): CallOptions["data"] {
  checkData(source);
  return typeof source === "string" ? () => platform.readFile(source) : source;
}
